//! Deadlines, and the order of timers and letters.

use super::children::awaiting;
use super::*;

#[test]
fn a_deadline_is_saved_and_downtime_counts() {
    let body = "- a: {do: [{pause: {wait: PT60S}}], timeout: {after: PT10S}}";
    assert_eq!(World::of(body).run_until(3).crash(4).run().second(), 10);
    let mut late = World::of(body);
    assert_eq!(late.run_until(3).crash(100).run().failure(), "faulted timeout 408 /do/0/a");
    assert_eq!(late.problem().detail(), "the task did not end within its `timeout` of 10s");
}

#[test]
fn a_timeout_cancels_everything_below_before_it_raises() {
    let body = format!(
        "
        - t:
            try:
              - all:
                  fork: {{branches: [{{c: {{{}}}}}, {{a: {{call: a, with: {{takes: 60}}}}}}, {{w: {{wait: PT60S}}}}]}}
                  timeout: {{after: PT5S}}
            catch: {{do: [{{h: {{call: h, with: '${{ $error.status }}'}}}}]}}",
        awaiting("child")
    );
    let child = "- a: {set: '1', metadata: {compensate: [{u: {call: undo, with: {takes: 2}}}]}}\n- w: {wait: PT60S}";
    let mut world = World::of(&body).with("child", child);
    assert_eq!((&*world.run().trace(), &*world.output()), ("a@0 undo@5 h@7", "408"));
    assert_eq!((&*world.statuses(), world.second()), ("completed cancelled", 7));
}

#[test]
fn the_workflow_has_a_timeout_too() {
    let world = run("timeout: {after: PT5S}\ndo: [{pause: {wait: PT60S}}]");
    assert_eq!((&*world.failure(), world.second()), ("faulted timeout 408 /", 5));
}

#[test]
fn a_timeout_interrupts_a_call_that_a_cancel_was_waiting_for() {
    let mut world = World::of("- a: {call: a, with: {takes: 60}, timeout: {after: PT5S}}");
    assert_eq!((world.run_until(1).command(Command::Cancel).run().second(), world.status()), (5, Status::Cancelled));
    assert_eq!(world.tasks_with(Happening::OutcomeUnknown), ["/do/0/a"]);
}

#[test]
fn an_event_stored_before_a_deadline_beats_it_after_downtime_too() {
    for (sent, expected) in [(9, "[[1]]"), (11, "[{},[1]]")] {
        let mut world = World::of(
            "
            - t:
                try: [{first: {listen: {to: {one: {with: {type: x}}}}, timeout: {after: PT10S}, output: {as: '[.]'}}}]
                catch: {do: [{second: {listen: {to: {one: {with: {type: x}}}}, output: {as: '[$input, .]'}}}]}",
        );
        assert_eq!(world.run_until(0).crash(sent).send("x", "1").crash(100).run().output(), expected);
    }
}

#[test]
fn timers_that_are_overdue_fire_in_order() {
    let mut world = World::of(
        "- pick: {fork: {compete: true, branches: [{a: {wait: PT9S, output: {as: '9'}}}, {b: {wait: PT3S, output: {as: '3'}}}]}}",
    );
    assert_eq!(world.run_until(0).crash(100).run().output(), "3");
}
