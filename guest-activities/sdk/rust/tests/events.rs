//! Which `listen` gets which event.

use std::time::Duration;

use futures::future::select;
use futures::{FutureExt, select};
use serde_json::{Value, json};
use windlass_guest::testing::{self, End, WorkflowTest};
use windlass_guest::{Failure, flow};

windlass_guest::export!();
windlass_guest::workflows!(kept, kept_twice, never_read, restarting, matching, either);

type Outcome<T = Value> = Result<T, Failure>;

const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn shop() -> WorkflowTest {
    WorkflowTest::new("shop", &WORKFLOWS)
}

/// Listens for ten seconds, and reads nothing after the first.
async fn overlook(listener: impl Future + Unpin) -> Outcome<()> {
    let loser = select(listener, flow::sleep(secs(1))).await;
    flow::sleep(secs(9)).await?;
    drop(loser);
    Ok(())
}

async fn kept(_: ()) -> Outcome<[Value; 4]> {
    overlook(flow::listen("x")).await?;
    Ok([
        flow::listen("y").await?.data()?,
        flow::listen("x").subject("bob").await?.data()?,
        flow::listen("x").matching(json!({"n": 3})).await?.data()?,
        flow::listen("x").subject("ada").matching(json!({"n": 1})).await?.data()?,
    ])
}

#[test]
fn an_event_that_a_dropped_listener_took_goes_to_the_next_that_fits() {
    let run = shop()
        .event(secs(5), json!({"type": "x", "subject": "ada", "data": {"n": 1}}))
        .event(secs(20), json!({"type": "y", "data": "other"}))
        .event(secs(20), json!({"type": "x", "subject": "bob", "data": {"n": 2}}))
        .event(secs(20), json!({"type": "x", "data": {"n": 3}}))
        .run("kept", ());
    assert_eq!(*run.output(), json!(["other", {"n": 2}, {"n": 3}, {"n": 1}]));
    assert_eq!(testing::take_log(), []);
}

async fn kept_twice(_: ()) -> Outcome<[Value; 3]> {
    let mut first = flow::listen("x");
    let mut second = flow::listen("x");
    overlook(select(&mut first, &mut second)).await?;
    drop(second);
    drop(first);
    Ok([flow::listen("x").await?.data()?, flow::listen("x").await?.data()?, flow::listen("x").await?.data()?])
}

#[test]
fn events_that_are_given_back_keep_their_order() {
    let test = (1..=3).fold(shop(), |test, number| test.event(secs(2 + number), json!({"type": "x", "data": number})));
    assert_eq!(*test.run("kept_twice", ()).output(), json!([1, 2, 3]));
}

async fn never_read(_: ()) -> Outcome<()> {
    overlook(flow::listen("x")).await
}

#[test]
fn an_event_that_is_never_read_is_left_to_the_host_to_name() {
    shop().event(secs(5), json!({"type": "x"})).run("never_read", ()).output();
    assert_eq!(testing::take_log(), []);
}

async fn restarting(pass: u32) -> Outcome<Vec<Value>> {
    match pass {
        0 => overlook(select(flow::listen("x"), flow::listen("x"))).await?,
        1 => {}
        2 => flow::label("first", flow::listen("x").await?.data::<Value>()?),
        _ => return Ok(vec![flow::listen("x").await?.data()?, flow::listen("x").await?.data()?]),
    }
    flow::restart(pass + 1).await
}

#[test]
fn unread_events_outlive_restarts_and_are_read_once() {
    let test = (1..=3).fold(shop(), |test, number| test.event(secs(2 + number), json!({"type": "x", "data": number})));
    let run = test.run("restarting", 0);
    assert_eq!(*run.output(), json!([2, 3]));
    assert_eq!(run.labels["first"], 1);
    assert_eq!(testing::take_log(), []);
}

async fn matching(members: Value) -> Outcome {
    flow::listen("x").matching(members).await?.data()
}

#[test]
fn data_matches_as_it_does_on_the_host() {
    let cases = [
        (json!({"a": 1}), json!({"a": 1.0}), true),
        (json!({"a": [1]}), json!({"a": [1.0]}), true),
        (json!({"a": {"b": 1}}), json!({"a": {"b": 1, "c": 2}}), true),
        (json!({"a": null}), json!({"a": null}), true),
        (json!(null), json!({"a": 1}), true),
        (json!({"a": null}), json!({"b": 1}), false),
        (json!({"a": 1}), json!({"a": "1"}), false),
        (json!({"a": u64::MAX}), json!({"a": u64::MAX - 1}), false),
        (json!({"a": [1]}), json!({"a": [1, 2]}), false),
        (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 1, "c": 2}]}), false),
        (json!({}), json!(5), false),
    ];
    for (members, data, is_taken) in cases {
        let run = shop().event(secs(1), json!({"type": "x", "data": data})).run("matching", &members);
        assert_eq!(run.end != End::Waiting, is_taken, "{members} in {data}");
    }
}

async fn either(_: ()) -> Outcome<Vec<String>> {
    let mut types = Vec::new();
    while types.len() < 8 {
        let event = select! {
            event = flow::listen("x").fuse() => event?,
            event = flow::listen("y").fuse() => event?,
        };
        types.push(event.event_type);
    }
    Ok(types)
}

#[test]
fn events_of_one_moment_come_in_the_order_in_which_they_were_sent() {
    let types = ["y", "y", "x", "y", "x", "x", "x", "y"];
    let test = types.iter().fold(shop(), |test, event_type| test.event(secs(1), json!({"type": event_type})));
    assert_eq!(*test.run("either", ()).output(), json!(types));
}
