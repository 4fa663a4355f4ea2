//! No workflow, tenant or dead service takes all of a host, and no failure is silent.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use windlass::store::{Record, STORED_BYTES, Store};
use windlass::{
    Action, Error, Happening, MemoryStore, PostgresStore, Problem, Runtime, Selector, Status, TenantPolicy, Throttle,
    TroubleKind,
};
use windlass_test_support::{Folder, Postgres};

use crate::setup::*;
use crate::stores::*;

const QUICK: (&str, &str) = ("quick", "- say: {set: {}}");
const CALLS: (&str, &str) = ("calls", "- it: {call: step, output: {as: '0'}}");

fn with_status(status: Status) -> Selector {
    Selector { statuses: vec![status], ..Selector::default() }
}

async fn until_count(host: &windlass::Tenant, status: Status, count: u64) {
    eventually(async || (host.count(&with_status(status)).await.unwrap() == count).then_some(())).await;
}

async fn start_many(host: &Runtime, workflow: &str, count: usize, input: impl Fn(usize) -> Value) {
    for first in (0..count).step_by(50) {
        let inputs: Vec<_> = (first..count.min(first + 50)).map(&input).collect();
        join_all(inputs.iter().map(async |input| host.start(workflow, input).await.unwrap())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_calls_leave_room_for_other_workflows() {
    on_both_stores(async |store| {
        let stalled = Turnstile::closed();
        let bundle = flows(&[QUICK, CALLS, ("also", CALLS.1), ("third", CALLS.1)]);
        let host = store.builder().max_running(64).native(stalled.native()).bundle(bundle).start().await.unwrap();
        for workflow in ["calls", "also", "third"] {
            start_many(&host, workflow, 100, |_| json!({})).await;
        }
        assert_eq!(run(&host, "quick", json!({})).await, json!({}));
        stalled.let_through(300);
        until_count(&host, Status::Completed, 301).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_queue_behind_a_throttle_waits_in_the_store() {
    on_both_stores(async |store| {
        let step = Turnstile::closed();
        let throttled = step.native().throttle(Throttle::new().concurrency(8));
        let host = store.builder().native(throttled).bundle(flows(&[CALLS])).start().await.unwrap();
        start_many(&host, "calls", 1500, |n| json!(n)).await;
        eventually(async || (host.load().loaded < 600).then_some(())).await;
        assert_eq!(step.until_calls(8).await.len(), 8);

        step.let_through(1500);
        until_count(&host, Status::Completed, 1500).await;
        assert_eq!(step.calls().len(), 1500);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_that_does_not_fit_the_budget_waits_in_the_store_also_after_a_restart() {
    on_both_stores(async |store| {
        let step = Turnstile::closed();
        let builder = || store.builder().memory(32 << 20).native(step.native()).shutdown_grace(Duration::ZERO);
        let first = builder().bundle(flows(&[QUICK, CALLS])).start().await.unwrap();
        start_many(&first, "calls", 200, |n| json!({"n": n, "text": "x".repeat(100_000)})).await;
        first.shutdown().await;

        let made = step.calls().len();
        let second = builder().start().await.unwrap();
        step.until_calls(made + 10).await;
        assert_eq!(run(&second, "quick", json!({})).await, json!({}));
        let load = second.load();
        assert!(made < 150 && load.loaded < 150 && load.instance_bytes < load.memory_budget / 2, "{made} {load:?}");
        step.let_through(1000);
        until_count(&second, Status::Completed, 201).await;
    })
    .await;
}

#[tokio::test]
async fn children_that_each_make_a_large_value_are_not_all_held_for_their_parents_commit() {
    let hoarder = r#"- it: {set: '${ "x" * 2000000 }'}"#;
    let brood = "
- each:
    for: {in: '${ [range(20)] }'}
    metadata: {concurrency: 20}
    do: [it: {run: {await: false, workflow: {namespace: test, name: hoarder, version: latest}}}]";
    on_both_stores(async |store| {
        let host = store.builder().bundle(flows(&[("hoarder", hoarder), ("brood", brood)])).start().await.unwrap();
        run(&host, "brood", json!({})).await;
        until_count(&host, Status::Completed, 21).await;
        // A child that ends within its parent's commit has no save of its own.
        let children = Selector { workflow: Some("hoarder".into()), ..Selector::default() };
        let children = store.0.list("default", &children, None, 100).await.unwrap().heads;
        assert!(children.iter().filter(|child| child.summary.revision == 1).count() <= 3);
    })
    .await;
}

#[tokio::test]
async fn a_polling_loop_keeps_the_start_and_end_of_its_history_and_all_of_its_state() {
    let tasks = r#"
- poll: {set: {n: '${ .n + 1 }', page: '${ "\(.n) " * 2000 }'}, metadata: {persistOnClose: true}}
- again: {if: '.n < 1500', set: {n: '${ .n }'}, then: poll}
- done: {set: '${ .n }'}"#;
    on_both_stores(async |store| {
        let host = store.builder().history_size(64 << 10).bundle(flows(&[("poller", tasks)])).start().await.unwrap();
        let instance = host.start("poller", &json!({"n": 0})).await.unwrap();
        assert_eq!(patiently(instance.output::<u32>()).await.unwrap(), 1500);
        assert!(store.0.tally("default", STORED_BYTES).await.unwrap() < 1 << 20);

        let mut history = Vec::new();
        let mut page = instance.full_history(0, 1000).await.unwrap();
        while !page.entries.is_empty() {
            history.extend(page.entries.clone());
            page = instance.full_history(page.next(), 1000).await.unwrap();
        }
        let gaps: Vec<_> = history.iter().filter(|entry| entry.event == Happening::Dropped).collect();
        assert_eq!(gaps.len(), 1);
        assert_eq!(json!(gaps[0].data)["count"], json!(page.total + 1 - history.len() as u64));
        assert_eq!((history[0].event, history[history.len() - 2].event), (Happening::Started, Happening::Completed));
        let last_poll = history.iter().rfind(|entry| entry.task.as_deref() == Some("/do/0/poll")).unwrap();
        assert_eq!(json!(last_poll.data)["page"], json!("1499 ".repeat(2000)));
    })
    .await;
}

#[tokio::test]
async fn ten_times_the_work_saves_at_most_twelve_times_the_bytes() {
    let appends = r#"- each: {for: {in: '${ [range(.n)] }'}, do: [add: {set: {}, export: {as: '{log: ($context.log + ["\($item)" + "x" * 200])}'}, metadata: {persistOnClose: true}}]}"#;
    let branches = "- each: {for: {in: '${ [range(.n)] }'}, metadata: {concurrency: 5000}, do: [it: {wait: {milliseconds: '${ $item * 5 }'}}]}";
    let children = "- each: {for: {in: '${ [range(.n)] }'}, metadata: {concurrency: 5000}, do: [it: {run: {workflow: {namespace: test, name: sleeper, version: latest, input: '${ $item }'}}}]}";
    let sleeper = "- it: {wait: {milliseconds: '${ . * 5 }'}}";
    let quick_children = children.replace("5000", "10000").replace("$item", "0");
    let cases = [
        ("appends", appends, 150),
        ("branches", branches, 150),
        ("children", children, 150),
        ("quick", &quick_children, 1000),
    ];
    tokio::time::pause();
    let bundle = flows(&[&cases.map(|(name, tasks, _)| (name, tasks))[..], &[("sleeper", sleeper)]].concat());
    let host = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
    for (workflow, _, few) in cases {
        let mut saved = Vec::new();
        for n in [few, 10 * few] {
            let before = host.load().counters.saved_bytes;
            run(&host, workflow, json!({"n": n})).await;
            saved.push(host.load().counters.saved_bytes - before);
        }
        println!("figure: {workflow} saves {saved:?} bytes");
        assert!(saved[1] <= 12 * saved[0], "{workflow}: {saved:?}");
    }
}

#[tokio::test]
async fn an_id_in_an_error_type_makes_no_group_for_each_fault() {
    let tasks = r#"- fail: {raise: {error: {type: '${ "https://shop.example/\(.)" }', status: 409}}}"#;
    on_both_stores(async |store| {
        let host = store.host(flows(&[("fails", tasks)])).await;
        start_many(&host, "fails", 400, |n| json!(n)).await;
        until_count(&host, Status::Faulted, 400).await;
        assert!(host.counts().await.unwrap().len() <= 260);
        let last = Selector { error_type: Some("https://shop.example/399".into()), ..Selector::default() };
        assert_eq!(host.list(&last, None, 10).await.unwrap().instances[0].error_type, last.error_type);
    })
    .await;
}

#[tokio::test]
async fn a_tenant_that_has_stored_its_quota_is_stopped_until_it_purges() {
    let tasks =
        r#"- grow: {set: '${ {n: (.n + 1), page: ("\(.n) " * 5000)} }', metadata: {persistOnClose: true}, then: grow}"#;
    on_both_stores(async |store| {
        let host = store.builder().tenant("acme", TenantPolicy::new().stored_size(1 << 20)).start().await.unwrap();
        let acme = host.tenant("acme");
        acme.deploy(flows(&[QUICK, ("grows", tasks)])).await.unwrap();
        let instance = acme.start("grows", &json!({"n": 0})).await.unwrap();
        let stopped = until_status(&instance, Status::Suspended).await;
        assert_eq!(
            stopped.error.unwrap().detail(),
            "tenant `acme` has stored its 1MiB; purge instances that have ended, or remove other data"
        );
        assert!(store.0.tally("acme", STORED_BYTES).await.unwrap() < 2 << 20);
        assert!(matches!(acme.start("quick", &json!({})).await, Err(Error::Quota(_))));

        instance.terminate().await.unwrap();
        until_status(&instance, Status::Cancelled).await;
        instance.act(Action::Purge, false).await.unwrap();
        assert_eq!(run(&acme, "quick", json!({})).await, json!({}));
    })
    .await;
}

async fn records_of(store: &dyn Store) -> Vec<Record> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(10_000);
    store.export(sender).await.unwrap();
    std::iter::from_fn(|| receiver.try_recv().ok()).collect()
}

#[tokio::test]
async fn a_schedule_whose_removal_a_crash_cut_short_stops_at_the_next_start() {
    let keepers =
        Selector { workflow: Some("$schedule".into()), statuses: vec![Status::Waiting], ..Selector::default() };
    on_both_stores(async |store| {
        let bundle = flows(&[("nightly", "- say: {set: {}}\nschedule: {every: {hours: 1}}")]);
        let before = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
        eventually(async || (before.count(&keepers).await.unwrap() == 1).then_some(())).await;
        let mut records = records_of(&**before.store()).await;
        before.undeploy("nightly", false).await.unwrap();
        records.extend(
            records_of(&**before.store()).await.into_iter().filter(|record| matches!(record, Record::Register(..))),
        );
        for record in records {
            store.0.import(vec![record]).await.unwrap();
        }
        assert_eq!(store.0.count("default", &keepers).await.unwrap(), 1);

        let host = store.builder().start().await.unwrap();
        let live = Selector { statuses: vec![Status::Pending, Status::Running, Status::Waiting], ..keepers.clone() };
        eventually(async || (host.count(&live).await.unwrap() == 0).then_some(())).await;
    })
    .await;
}

/// A copy of the store in which the state of one instance has a flipped bit.
async fn copy_with_damage(from: &dyn Store, to: &dyn Store, id: &str) {
    let mut records = records_of(from).await;
    for record in &mut records {
        if let Record::Instance(instance) = record
            && *instance.summary.key.id == *id
        {
            instance.state[20] ^= 4;
        }
    }
    to.import(records).await.unwrap();
}

#[tokio::test]
async fn a_damaged_instance_is_set_aside_and_terminating_it_frees_its_parent() {
    let parent = "- it: {try: [child: {run: {workflow: {namespace: test, name: child, version: latest}}}], catch: {do: [say: {set: '${ $error.status }'}]}}";
    let bundle = flows(&[("parent", parent), ("child", "- hear: {listen: {to: {one: {with: {type: go}}}}}")]);
    on_both_stores(async |store| {
        let sound = builder().store(MemoryStore::new()).bundle(bundle.clone()).start().await.unwrap();
        let waiting =
            until_status(&sound.start_with_id("parent", "p", &json!({})).await.unwrap(), Status::Waiting).await;
        sound.start_with_id("child", "other", &json!({})).await.unwrap();
        until_count(&sound, Status::Waiting, 3).await;
        sound.shutdown().await;
        let child = waiting.waiting_for[0].child.clone().unwrap();
        copy_with_damage(&**sound.store(), &*store.0, &child).await;

        let host = store.builder().start().await.unwrap();
        assert_eq!(host.broadcast(&event("go", 1, json!(0))).await.unwrap(), Some(2));
        assert_eq!(patiently(host.instance("other").wait()).await.unwrap().status, Status::Completed);
        let damaged = until_status(&host.instance(&child), Status::Suspended).await;
        assert_eq!(damaged.error_type.as_deref(), Some("damaged"));
        assert_eq!(host.load().counters.instances_set_aside, 1);

        host.instance(&child).terminate().await.unwrap();
        assert_eq!(patiently(host.instance("p").output::<u16>()).await.unwrap(), 499);
        host.instance(&child).act(Action::Purge, false).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn saves_that_the_database_refuses_are_reported_and_succeed_later() {
    let Some(postgres) = Postgres::start() else { return };
    let store = PostgresStore::connect(&postgres.url()).await.unwrap();
    let step = Turnstile::closed();
    let host = builder().store(store).native(step.native()).bundle(flows(&[CALLS])).start().await.unwrap();
    let instance = host.start("calls", &json!({})).await.unwrap();
    step.until_calls(1).await;

    postgres.sql("ALTER TABLE windlass.history ADD CONSTRAINT refuses CHECK (false) NOT VALID");
    step.let_through(100);
    let trouble = eventually(async || host.load().troubles.pop()).await;
    assert!(
        trouble.kind == TroubleKind::Saves && trouble.stops_work && trouble.message.contains("refuses"),
        "{trouble:?}"
    );
    assert!(eventually(async || instance.summary().await.unwrap().blocked).await.starts_with("it cannot be saved"));

    postgres.sql("ALTER TABLE windlass.history DROP CONSTRAINT refuses");
    assert_eq!(patiently(instance.output::<u32>()).await.unwrap(), 0);
    assert!(host.load().troubles.iter().all(|trouble| !trouble.stops_work));
}

#[tokio::test]
async fn a_host_without_a_tenants_policy_leaves_its_instances_to_others() {
    let folder = Folder::new();
    let store = Shared(Arc::new(windlass::SledStore::open(folder.join("store")).unwrap()));
    let policy =
        || TenantPolicy::new().native(windlass::Native::new("step", |_, _: Value| async { Ok::<_, Problem>(1) }));
    let deployer = store.builder().hosting(windlass::Hosting::Nothing).tenant("acme", policy()).start().await.unwrap();
    deployer.tenant("acme").deploy(flows(&[QUICK])).await.unwrap();
    let instance = deployer.tenant("acme").start("quick", &json!({})).await.unwrap();

    let host = store.builder().start().await.unwrap();
    let reason = eventually(async || instance.summary().await.unwrap().blocked).await;
    assert_eq!(reason, "it waits for a host that has the policy of tenant `acme`");
    host.tenant("acme").configure(policy()).unwrap();
    assert_eq!(patiently(instance.wait()).await.unwrap().status, Status::Completed);
}

#[tokio::test]
async fn configuring_a_tenant_again_keeps_its_limit_on_calls() {
    let step = Turnstile::closed();
    let policy = || TenantPolicy::new().concurrent_calls(2).native(step.native());
    let host = builder().store(MemoryStore::new()).tenant("acme", policy()).start().await.unwrap();
    assert_eq!(host.tenants().await.unwrap(), ["acme", "default"]);
    let acme = host.tenant("acme");
    acme.deploy(flows(&[CALLS])).await.unwrap();
    for _ in 0..10 {
        acme.configure(policy()).unwrap();
        acme.start("calls", &json!({})).await.unwrap();
    }
    eventually(async || (host.load().loaded - host.load().running == 8).then_some(())).await;
    assert_eq!(step.calls().len(), 2);
    step.let_through(10);
    until_count(&acme, Status::Completed, 10).await;
}
