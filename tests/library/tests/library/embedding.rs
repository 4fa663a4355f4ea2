//! An application that embeds the runtime.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass::builder::*;
use windlass::{CloudEvent, Error, Happening, MemoryStore, Native, Problem, Selector, Status, Throttle};
use windlass_test_support::Folder;

use crate::setup::*;

#[tokio::test]
async fn a_workflow_built_in_rust_mixes_components_natives_and_children() {
    let (folder, tracked) = (Folder::new(), Arc::new(Mutex::new(Vec::new())));
    let seen = tracked.clone();
    let runtime = on_sled(&folder)
        .host_id("web-1")
        .component("probe", component("probe"))
        .activity("double", |_, n: u64| async move { Ok::<_, std::io::Error>(2 * n) })
        .workflow(Workflow::new("ship").then(Assign::new("${ .attempt }")).then(call("double")))
        .workflow(
            Workflow::new("order")
                .then(Retry::new(call("probe.failUntil")).count(10).interval(Duration::from_millis(1)).exponential())
                .then(PersistencePoint)
                .then(CallWorkflow::new("ship"))
                .then(call("double")),
        )
        .track(move |tracked| {
            seen.lock()
                .extend(tracked.lifecycle_type().filter(|_| &*tracked.key.id == "o-1" && tracked.entry.task.is_none()))
        })
        .start()
        .await
        .unwrap();
    let order = runtime.start_with_id("order", "o-1", &json!({"attempt": 3})).await.unwrap();
    assert_eq!(order.output::<u64>().await.unwrap(), 12);
    assert_eq!(
        entries(&order, Happening::Retrying).await.iter().map(|retry| retry["delayMs"].clone()).collect::<Vec<_>>(),
        [1, 2]
    );
    assert_eq!(
        *tracked.lock(),
        ["io.serverlessworkflow.workflow.started.v1", "io.serverlessworkflow.workflow.completed.v1"]
    );
    assert_eq!(runtime.host_id(), "web-1");
}

#[tokio::test]
async fn a_native_activity_gets_every_digit() {
    const LONG: u128 = 123_456_789_012_345_678_901_234;
    let folder = Folder::new();
    let runtime = on_sled(&folder)
        .activity("next", |_, n: u128| async move { Ok::<_, std::io::Error>(n + 1) })
        .workflow(Workflow::new("count").then(call("next")))
        .start()
        .await
        .unwrap();
    assert_eq!(runtime.start("count", &LONG).await.unwrap().output::<u128>().await.unwrap(), LONG + 1);
}

#[tokio::test]
async fn a_start_can_be_repeated_and_bad_ones_leave_nothing() {
    let (folder, step) = (Folder::new(), Turnstile::open());
    let runtime = on_sled(&folder)
        .native(step.native())
        .bundle(flows(&[("a", "  - it: {call: step}"), ("b", "  - it: {call: step}")]))
        .start()
        .await
        .unwrap();
    let (input, reordered) = (json!({"x": 1, "y": 2}), json!({"y": 2, "x": 1}));
    let starts = futures_util::future::join_all((0..20).map(|_| runtime.start_with_id("a", "same", &input))).await;
    assert_eq!(starts.iter().filter(|start| start.as_ref().unwrap().is_new()).count(), 1);
    assert_eq!(runtime.start_with_id("a", "same", &reordered).await.unwrap().output::<Value>().await.unwrap(), input);

    let message =
        async |workflow, id, input: Value| runtime.start_with_id(workflow, id, &input).await.unwrap_err().to_string();
    assert!(message("a", "same", json!(1)).await.starts_with("instance `same` exists with other input"));
    assert!(message("b", "same", input).await.starts_with("instance `same` exists as an instance of `test.a`"));
    assert_eq!(message("a", "x\0", json!(1)).await, "an instance id cannot hold '\\0'");
    assert_eq!(
        message("a", "big", json!("x".repeat((16 << 20) - 1))).await,
        "the input is 16777217 bytes; the limit is 16777216"
    );
    assert_eq!(message("aa", "new", json!(1)).await, "no workflow `aa`; did you mean `a`?");
    assert_eq!(
        (runtime.list(&Selector::default(), None, 9).await.unwrap().instances.len(), step.calls().len()),
        (1, 1)
    );
}

#[tokio::test]
async fn a_native_activity_fails_its_call_only() {
    let runtime = builder()
        .store(MemoryStore::new())
        .activity("divide", |_, n: u64| async move {
            if n == 1 { Err(std::io::Error::other("one is no fun")) } else { Ok(12 / n) }
        })
        .bundle(flows(&[("a", "  - it: {call: divide}")]))
        .start()
        .await
        .unwrap();
    let failure = async |input: Value| match runtime.start("a", &input).await.unwrap().output::<u64>().await {
        Err(Error::NoOutput { status, problem: Some(problem), .. }) => {
            (status, problem.detail().to_owned(), problem.is_permanent())
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(
        failure(json!(0)).await,
        (Status::Suspended, "`divide` panicked: attempt to divide by zero".into(), false)
    );
    assert_eq!(failure(json!(1)).await, (Status::Faulted, "one is no fun".into(), false));
    assert_eq!(
        failure(json!("x")).await,
        (Status::Faulted, "the input does not fit: invalid type: string \"x\", expected u64".into(), true)
    );
    assert_eq!(run(&runtime, "a", json!(4)).await, 3);
}

#[tokio::test]
async fn outside_calls_in_a_row_cost_one_save_more_than_their_number() {
    let tasks = "  - a: {call: step}\n  - pure: {set: {n: 1}}\n  - b: {call: step}\n  - c: {call: step}";
    let runtime = builder()
        .store(MemoryStore::new())
        .native(Turnstile::open().native())
        .bundle(flows(&[("a", tasks)]))
        .start()
        .await
        .unwrap();
    run(&runtime, "a", json!({})).await;
    assert_eq!(runtime.load().counters.saves, 4);
}

#[tokio::test]
async fn with_room_for_one_a_chain_of_ten_children_completes() {
    let chain = "  - deeper: {if: '.n < 10', run: {workflow: {namespace: test, name: chain, version: latest, input: {n: '${ .n + 1 }'}}}}\n  - it: {call: probe.echo}";
    let (folder, bundle) = (Folder::new(), flows(&[("chain", chain)]).component("probe", component("probe")));
    let runtime = on_sled(&folder).max_running(1).sandbox_slots(1).bundle(bundle).start().await.unwrap();
    assert_eq!(run(&runtime, "chain", json!({"n": 0})).await, json!({"n": 10}));
}

#[tokio::test(start_paused = true)]
async fn overdue_timers_fire_once_each_within_the_hosts_capacity() {
    const TIMERS: usize = 50_000;
    let (store, present) = (MemoryStore::new(), Arc::new(Mutex::new((0, 0, 0))));
    let bundle = flows(&[("a", "  - sleep: {wait: PT1H}\n  - it: {call: step}")]);
    let first = builder().store(store.clone()).native(Turnstile::open().native()).bundle(bundle).start().await.unwrap();
    for _ in 0..TIMERS {
        first.start("a", &0).await.unwrap();
    }
    first.shutdown().await;
    tokio::time::advance(Duration::from_secs(7200)).await;

    let counted = present.clone();
    let step = Native::new("step", move |_, _: Value| {
        let present = counted.clone();
        async move {
            present.lock().0 += 1;
            tokio::time::sleep(Duration::from_millis(10)).await;
            let (now, most, all) = &mut *present.lock();
            (*most, *now, *all) = (*now.max(most), *now - 1, *all + 1);
            Ok::<_, Problem>(())
        }
    });
    let second = builder().store(store).max_running(50).native(step).start().await.unwrap();
    eventually(async || (second.load().counters.instances_completed == TIMERS as u64).then_some(())).await;
    let (_, most, all) = *present.lock();
    assert!(all == TIMERS && most <= 50, "{all} calls, {most} at once");
}

#[tokio::test(start_paused = true)]
async fn a_queued_call_uses_no_attempt_time_and_holds_up_nobody() {
    let step = Turnstile::closed();
    let limited = "  - it: {try: [call: {call: step}], catch: {retry: {limit: {attempt: {count: 0, duration: PT2S}}}}}";
    let bundle = flows(&[("limited", limited), ("other", "  - nap: {wait: PT0.1S}")]);
    let runtime = builder()
        .store(MemoryStore::new())
        .max_running(4)
        .native(step.native().throttle(Throttle::new().concurrency(1)))
        .bundle(bundle)
        .start()
        .await
        .unwrap();
    let waiting = futures_util::future::try_join_all((0..20).map(|_| runtime.start("limited", &0))).await.unwrap();
    assert_eq!(run(&runtime, "other", json!(7)).await, 7);
    for turn in 1..=20 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(step.calls().len(), turn);
        step.let_through(1);
    }
    for instance in waiting {
        assert_eq!(instance.wait().await.unwrap().status, Status::Completed);
    }
}

#[tokio::test]
async fn a_workflow_can_listen_for_another_ones_lifecycle() {
    let watcher = "  - it:\n      listen: {to: {one: {with: {type: io.serverlessworkflow.workflow.completed.v1, subject: watched}}}}";
    let runtime = builder()
        .store(MemoryStore::new())
        .bundle(flows(&[("watcher", watcher), ("a", "  - it: {set: {n: 1}}")]))
        .start()
        .await
        .unwrap();
    let watcher = runtime.start("watcher", &0).await.unwrap();
    runtime.start_with_id("a", "watched", &0).await.unwrap();
    assert_eq!(watcher.output::<Value>().await.unwrap()[0]["output"], json!({"n": 1}));
    let late = watcher.send(&CloudEvent::new("x", "/", windlass::Value::Null).unwrap()).await;
    assert!(matches!(late, Err(Error::Conflict(_))), "{late:?}");
}

#[tokio::test(start_paused = true)]
async fn retention_purges_what_has_ended_and_nothing_else() {
    let bundle = flows(&[("quick", "  - it: {set: {n: 1}}"), ("slow", "  - it: {wait: P1D}")]);
    let runtime =
        builder().store(MemoryStore::new()).retention(Duration::from_secs(100)).bundle(bundle).start().await.unwrap();
    let (quick, slow) = (runtime.start("quick", &0).await.unwrap(), runtime.start("slow", &0).await.unwrap());
    tokio::time::sleep(Duration::from_secs(99)).await;
    assert!(quick.summary().await.is_ok());
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert!(matches!(quick.summary().await, Err(Error::NotFound(_))) && slow.summary().await.is_ok());
}
