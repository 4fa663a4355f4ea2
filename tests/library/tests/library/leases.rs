//! Two runtimes on one sled store: ownership, takeover and shutdown.

use std::time::Duration;

use serde_json::{Value, json};
use windlass::store::StoreError;
use windlass::{CloudEvent, Error, Happening, Runtime, RuntimeBuilder, SledStore, Status};
use windlass_test_support::Folder;

use crate::setup::*;

const TWO_STEPS: &str =
    "  - it: {try: [first: {call: step}, second: {call: step}], catch: {retry: {limit: {attempt: {count: 0}}}}}";
const HOUR: Duration = Duration::from_secs(3600);

fn host(store: &SledStore, id: &str, step: &Turnstile) -> RuntimeBuilder {
    builder().store(store.clone()).host_id(id).native(step.native()).bundle(flows(&[("a", TWO_STEPS)]))
}

/// A runtime that is in the second call of instance `x`.
async fn in_second_step(builder: RuntimeBuilder, step: &Turnstile) -> Runtime {
    let runtime = builder.start().await.unwrap();
    runtime.start_with_id("a", "x", &7).await.unwrap();
    step.let_through(1);
    step.until_calls(2).await;
    runtime
}

async fn assert_continued(runtime: &Runtime, before: &Turnstile, after: &Turnstile) {
    assert_eq!(patiently(runtime.instance("x").output::<u64>()).await.unwrap(), 7);
    let (interrupted, repeated) = (&before.calls()[1], after.calls());
    assert_eq!(repeated.len(), 1);
    assert_eq!(
        (repeated[0].task(), repeated[0].idempotency_key(), repeated[0].attempt()),
        (interrupted.task(), interrupted.idempotency_key(), 1)
    );
}

#[tokio::test]
async fn a_running_host_takes_over_when_a_lease_expires() {
    let folder = Folder::new();
    let (store, stuck, free) = (SledStore::open(folder.path()).unwrap(), Turnstile::closed(), Turnstile::open());
    let first = in_second_step(host(&store, "h1", &stuck).lease(Duration::from_secs(3)), &stuck).await;
    let second = host(&store, "h2", &free).start().await.unwrap();
    drop(first);
    let owned = second.instance("x").summary().await.unwrap();
    assert_continued(&second, &stuck, &free).await;

    let history = second.instance("x").history(0, 100).await.unwrap().entries;
    let claim = history.iter().find(|entry| entry.event == Happening::Claimed).unwrap();
    assert_eq!((owned.owner_id.as_deref(), json!(claim.data)["ownerId"].as_str()), (Some("h1"), Some("h2")));
    assert!(claim.at >= owned.owned_until.unwrap() - Duration::from_millis(50), "it was taken before the lease ended");
    let ended = second.instance("x").summary().await.unwrap();
    assert_eq!((ended.owner_id, ended.owned_until), (None, None));
}

#[tokio::test]
async fn a_restarted_host_does_not_wait_for_its_own_lease() {
    let folder = Folder::new();
    let (store, stuck, free) = (SledStore::open(folder.path()).unwrap(), Turnstile::closed(), Turnstile::open());
    drop(in_second_step(host(&store, "h1", &stuck).lease(HOUR), &stuck).await);
    assert_continued(&host(&store, "h1", &free).start().await.unwrap(), &stuck, &free).await;
}

#[tokio::test]
async fn a_second_host_with_a_live_id_is_refused() {
    let folder = Folder::new();
    let (store, step) = (SledStore::open(folder.path()).unwrap(), Turnstile::closed());
    let first = in_second_step(host(&store, "h1", &step).lease(HOUR), &step).await;
    let refused = host(&store, "h1", &step).lease(Duration::from_secs(1)).start().await.unwrap_err();
    assert!(matches!(refused, Error::Store(StoreError::HostIdInUse(_))), "{refused}");
    step.let_through(1);
    assert_eq!((first.instance("x").output::<u64>().await.unwrap(), step.calls().len()), (7, 2));
}

#[tokio::test]
async fn a_shutdown_hands_over_at_once_and_uses_no_attempt() {
    let folder = Folder::new();
    let (store, stuck, free) = (SledStore::open(folder.path()).unwrap(), Turnstile::closed(), Turnstile::open());
    let first =
        in_second_step(host(&store, "h1", &stuck).lease(HOUR).shutdown_grace(Duration::from_millis(50)), &stuck).await;
    let second = host(&store, "h2", &free).start().await.unwrap();
    first.shutdown().await;
    assert_continued(&second, &stuck, &free).await;
    assert!(matches!(first.start("a", &0).await, Err(Error::ShutDown)));
}

#[tokio::test]
async fn a_shutdown_lets_a_call_settle_and_begins_no_other() {
    let (folder, step) = (Folder::new(), Turnstile::closed());
    let first = host(&SledStore::open(folder.path()).unwrap(), "h1", &step).shutdown_grace(HOUR).start().await.unwrap();
    first.start_with_id("a", "x", &7).await.unwrap();
    step.until_calls(1).await;
    let let_it_end = async {
        first.shutting_down().await;
        step.let_through(2);
    };
    patiently(async { tokio::join!(first.shutdown(), let_it_end) }).await;
    drop(first);
    assert_eq!(step.calls().len(), 1);

    let second = host(&SledStore::open(folder.path()).unwrap(), "h1", &step).start().await.unwrap();
    assert_eq!(second.instance("x").output::<u64>().await.unwrap(), 7);
    assert_eq!(
        step.calls().iter().map(|call| call.task().rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>(),
        ["first", "second"]
    );
}

#[tokio::test]
async fn a_shutdown_from_the_completion_notice_loses_nothing() {
    let (folder, step, (completed, mut notices)) =
        (Folder::new(), Turnstile::open(), tokio::sync::mpsc::unbounded_channel());
    let notify = move |tracked: &windlass::Tracked| {
        if tracked.entry.event == Happening::Completed && tracked.entry.task.is_none() {
            completed.send(()).unwrap();
        }
    };
    let first = host(&SledStore::open(folder.path()).unwrap(), "h1", &step).track(notify).start().await.unwrap();
    first.start_with_id("a", "x", &7).await.unwrap();
    notices.recv().await;
    first.shutdown().await;
    drop(first);
    let second = host(&SledStore::open(folder.path()).unwrap(), "h1", &step).start().await.unwrap();
    assert_eq!((second.instance("x").summary().await.unwrap().status, step.calls().len()), (Status::Completed, 2));
}

#[tokio::test]
async fn an_idle_instance_stays_warm_and_is_then_unloaded() {
    let (folder, listening) = (Folder::new(), flows(&[("a", "  - it: {listen: {to: {one: {with: {type: go}}}}}")]));
    let store = SledStore::open(folder.path()).unwrap();
    let warm = builder().store(store.clone()).unload_after(HOUR).bundle(listening).start().await.unwrap();
    let kept = warm.start("a", &0).await.unwrap();
    assert_eq!(until_status(&kept, Status::Waiting).await.owner_id.as_deref(), Some(warm.host_id()));

    let brief = builder().store(store).unload_after(Duration::from_millis(20)).start().await.unwrap();
    let unloaded = brief.start("a", &0).await.unwrap();
    eventually(async || {
        (unloaded.summary().await.unwrap().owner_id.is_none() && brief.load().loaded == 0).then_some(())
    })
    .await;
    assert_eq!(brief.broadcast(&CloudEvent::new("go", "/", 1.into()).unwrap()).await.unwrap(), Some(2));
    for instance in [kept, unloaded] {
        assert_eq!(patiently(instance.output::<Value>()).await.unwrap(), json!([1]));
    }
}

#[tokio::test]
async fn a_sled_store_remembers_a_host_id() {
    let (folder, mut ids) = (Folder::new(), Vec::new());
    for _ in 0..2 {
        let runtime = on_sled(&folder).start().await.unwrap();
        let host = runtime.hosts().await.unwrap().remove(0);
        ids.push((host.id, host.epoch));
        runtime.shutdown().await;
    }
    assert_eq!((&ids[0].0, ids[0].1 + 1), (&ids[1].0, ids[1].1));
}
