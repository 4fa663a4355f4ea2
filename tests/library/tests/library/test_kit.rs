//! The test kit, as an application's own tests would use it.

use std::time::Duration;

use serde_json::json;
use windlass::testing::{Answer, WorkflowTest};
use windlass::{Action, CloudEvent, Status};

use crate::setup::*;

const DAY: Duration = Duration::from_secs(24 * 3600);
const APPROVAL: &str = "
  - hold: {call: reserve, metadata: {compensate: [undo: {call: release}]}}
  - decide: {listen: {to: {one: {with: {type: approved}}}}, timeout: {after: P3D}}";

fn approval() -> WorkflowTest {
    WorkflowTest::new(flows(&[("a", APPROVAL)])).mock("reserve", [Answer::output("r-1")]).mock("release", [])
}

#[test]
fn an_injected_event_ends_a_wait_of_days() {
    let outcome =
        approval().event(2 * DAY, CloudEvent::new("approved", "/", "yes".into()).unwrap()).run("a", &()).unwrap();
    assert_eq!((json!(outcome.instance.output), outcome.elapsed), (json!(["yes"]), 2 * DAY));
}

#[test]
fn a_deadline_of_days_passes_and_compensates() {
    let outcome = approval().run("a", &()).unwrap();
    let release = outcome.calls_of("release").next().unwrap();
    assert_eq!(
        (json!(release.input), release.after, outcome.instance.error.as_ref().unwrap().status()),
        (json!("r-1"), 3 * DAY, 408)
    );
}

#[test]
fn an_operator_can_be_played_and_a_horizon_set() {
    assert_eq!(approval().act(DAY, Action::Cancel).run("a", &()).unwrap().instance.status, Status::Cancelled);
    assert_eq!(approval().horizon(DAY).run("a", &()).unwrap().instance.status, Status::Waiting);
}

#[tokio::test]
async fn real_components_run_and_nothing_reaches_outside() {
    let tasks = "  - a: {call: probe.failUntil, with: {attempt: 1}}\n  - b: {call: http, with: {method: get, endpoint: 'http://127.0.0.1:9'}}";
    let outcome =
        WorkflowTest::new(flows(&[("a", tasks)]).component("probe", component("probe"))).run("a", &()).unwrap();
    assert_eq!(outcome.calls_of("probe.failUntil").count(), 1);
    assert_eq!(outcome.instance.error.unwrap().detail(), "a test sends no HTTP; mock `http`");
}
