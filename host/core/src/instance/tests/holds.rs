//! Delayed starts, queues by key, and calls that wait in a line.

use chrono::TimeDelta;

use super::*;

const QUEUED: &str = "metadata: {queue: {key: '${ .customer }'}}\n- a: {call: a, with: '${ . + {takes: 2} }'}";

fn queued(inputs: &[&str]) -> World {
    let mut world = World::default();
    let definition = world.deploy("main", QUEUED);
    for (number, input) in inputs.iter().enumerate() {
        world.create(format!("i{number}").into(), definition.clone(), json(input), None);
    }
    world
}

#[test]
fn instances_of_one_key_run_in_turn_and_hold_up_no_other() {
    let mut world = queued(&[r#"{"customer": 1}"#, r#"{"customer": "1"}"#, r#"{"customer": 2}"#, r#"{"customer": 1}"#]);
    assert_eq!(world.run_until(1).statuses(), "running pending running pending");
    assert_eq!(world.stored["i1"].wake_at, None);
    assert_eq!(world.run().trace(), "a@0 a@0 a@2 a@4");
    let waited = world.stored["i3"].history.iter().find(|entry| entry.event == Happening::Dequeued).unwrap();
    assert_eq!(waited.data, Some(json(r#"{"queuedMs": 4000}"#)));
}

#[test]
fn one_that_is_cancelled_or_faults_makes_room_and_a_resumed_one_queues_again() {
    let mut world = queued(&[r#"{"customer": 1, "fails": 1}"#, r#"{"customer": 1}"#, r#"{"customer": 1}"#]);
    world.run_until(1).post("i1", Message::Command(Command::Cancel)).run_until(3);
    assert_eq!(world.statuses(), "faulted cancelled running");
    assert_eq!(world.post("i0", Message::Command(RESUME)).run().trace(), "a@0 a@2 a@4");
}

#[test]
fn an_input_without_the_key_is_refused() {
    let definition = World::default().deploy("main", QUEUED);
    let refusal = definition.check_input("a", &json("{}"), world::START).unwrap_err();
    assert_eq!(refusal.detail(), "the key of the workflow's queue is null; check that the input has what it reads");
    assert_eq!(queued(&["{}"]).run().statuses(), "faulted");
}

#[test]
fn a_delayed_start_keeps_its_events_and_starts_its_clock_then() {
    let mut world = World::default();
    let definition =
        world.deploy("main", "timeout: {after: PT5S}\ndo: [l: {listen: {to: {one: {with: {type: x}}}}}, a: {call: a}]");
    let start = Start {
        not_before: Some(world.now() + TimeDelta::seconds(60)),
        ..world.start_of("main", &definition, json("{}"))
    };
    world.host(Instance::start(definition, start, world.now()));
    assert_eq!(world.run_until(1).send("x", "1").run_until(2).crash(0).status(), Status::Pending);
    assert_eq!((world.run().trace(), world.output()), ("a@60".into(), "[1]".into()));
}

#[test]
fn a_call_waits_in_a_line_without_using_its_attempt() {
    let mut world = World::of(
        "- t: {try: [a: {call: a, with: {takes: 1}}], catch: {retry: {limit: {attempt: {count: 0, duration: PT5S}}}}}",
    );
    world.catalog.crowded = Some("a");
    world.run_until(30).crash(0).run_until(60);
    let stored = &world.stored["main"];
    assert_eq!((stored.status, stored.line.as_deref(), stored.wake_at), (Status::Waiting, Some("a"), None));

    world.catalog.crowded = None;
    assert_eq!(world.crash(0).run().trace(), "a@60");
    assert_eq!((world.status(), world.tasks_with(Happening::Repeated).len()), (Status::Completed, 0));
    let waited = world.stored["main"].history.iter().find(|entry| entry.event == Happening::Dequeued).unwrap();
    assert_eq!(waited.data, Some(json(r#"{"queuedMs": 60000}"#)));
}

#[test]
fn a_call_in_a_line_is_cancelled_without_being_made() {
    let mut world = World::of("- a: {call: a}");
    world.catalog.crowded = Some("a");
    world.run().crash(0).command(Command::Cancel).run();
    assert_eq!((world.status(), world.trace(), &world.stored["main"].line), (Status::Cancelled, String::new(), &None));
}
