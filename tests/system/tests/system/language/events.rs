//! Events are stored, wait for their listener, and count once.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, Mock, Reply, eventually};

use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, items};

const AWAIT_TWO: &str = "
  - first: {listen: {to: {one: {with: {type: go}}}}, export: {as: '{first: .[0]}'}}
  - second: {listen: {to: {one: {with: {type: go}}}}, output: {as: '[$context.first, .[0]]'}}";

fn go(id: &str) -> Value {
    json!({"id": id, "source": "/test", "type": "go", "data": id})
}

fn until_at_task(api: &Api, id: &str, task: &str) {
    eventually(&format!("{id} waits at {task}"), || (api.until_status(id, "waiting")["task"] == task).then_some(()));
}

#[test]
fn an_event_that_overtakes_the_reply_goes_to_the_next_listen_alone() {
    let api = Arc::<OnceLock<Api>>::default();
    let callback = api.clone();
    let mock =
        Mock::start(move |_| Reply::text(callback.wait().post("/v1/instances/a/events", go("early")).status, ""));
    let folder = Folder::new();
    folder.workflow(
        "w",
        &format!("  - ask: {{call: http, with: {{method: post, endpoint: '{}/'}}}}{AWAIT_TWO}", mock.url),
    );
    let server = folder.serve(&[]);
    api.get_or_init(|| server.api.clone()).post("/v1/workflows/w/instances?id=a", "").json(201);
    until_at_task(&server.api, "a", "/do/2/second");
    server.api.post("/v1/instances/a/events", go("late")).json(202);
    assert_eq!(server.api.until_status("a", "completed")["output"], json!(["early", "late"]));
}

#[test]
fn an_instance_takes_an_event_once_across_kills() {
    let folder = Folder::new();
    let mut server = folder.workflow("w", AWAIT_TWO).serve(&[]);
    folder.succeed(&["start", "w", "--id", "a"]);
    let send = |id: &str| folder.ask(&["send", "a", "--event", &go(id).to_string()])["duplicate"].clone();
    assert_eq!(send("one"), false);
    server.kill();
    assert_eq!(send("one"), true, "with no host");
    let mut server = folder.serve(&[]);
    until_at_task(&server.api, "a", "/do/1/second");
    assert_eq!(send("one"), true, "once it is consumed");
    assert_eq!(send("two"), false);
    server.kill();
    assert_eq!(folder.serve(&[]).api.until_status("a", "completed")["output"], json!(["one", "two"]));

    let late = folder.run(&["send", "a", "--type", "go"]);
    assert_eq!(late.status, Some(2));
    assert_mentions(late.stderr, &["instance `a` has ended"]);
}

#[test]
fn an_event_starts_one_run_though_it_comes_before_during_and_after_it() {
    let folder = Folder::new();
    folder.workflow("w", &format!("{AWAIT_GO}\nschedule: {{on: {{one: {{with: {{type: ordered}}}}}}}}"));
    let order =
        |id: &str| folder.ask(&["send", "--type", "ordered", "--event-id", id, "--data", &json!(id).to_string()]);
    let runs = |count: usize| {
        eventually("it has started", || Some(folder.ask(&["list"])).filter(|runs| items(runs).len() >= count))
    };
    let mut server = folder.serve(&[]);
    assert_eq!(order("first")["duplicate"], false);
    server.kill();

    let mut server = folder.serve(&[]);
    let id = column(&runs(1), "id")[0].to_owned();
    assert_eq!(order("first")["duplicate"], true);
    folder.succeed(&["send", &id, "--type", "go"]);
    assert_eq!(server.api.until_status(&id, "completed")["input"], json!(["first"]));
    server.kill();

    let _server = folder.serve(&[]);
    assert_eq!(order("first")["duplicate"], true);
    order("second");
    assert_eq!(folder.ask(&["show", column(&runs(2), "id")[0]])["input"], json!(["second"]));
    assert_eq!(items(&runs(2)).len(), 2);
}

#[test]
fn an_emitted_event_reaches_the_instance_that_it_correlates_with_after_a_kill() {
    let folder = Folder::new();
    let pay = "
  - paid:
      emit: {event: {with: {type: paid, source: 'https://shop.example', subject: '${ .order }', data: 12}}}";
    let order = "
  - paid:
      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .subject, expect: '${ $workflow.id }'}}}}}";
    folder.workflow("pay", pay).workflow("order", order);
    let mut server = folder.serve(&[]);
    for id in ["a", "b"] {
        folder.succeed(&["start", "order", "--id", id]);
        server.api.until_status(id, "waiting");
    }
    server.kill();

    let server = folder.serve(&[]);
    folder.succeed(&["start", "pay", "--input", r#"{"order": "b"}"#, "--wait"]);
    assert_eq!(server.api.until_status("b", "completed")["output"], json!([12]));
    let other = folder.ask(&["show", "a"]);
    assert_eq!((&other["status"], &other["hasMail"]), (&json!("waiting"), &json!(false)));
}
