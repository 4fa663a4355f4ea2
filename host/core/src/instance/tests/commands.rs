//! Uncaught errors, suspension and resuming.

use super::children::{awaiting, invoking};
use super::*;

const UNDOABLE: &str = "- a: {call: a, metadata: {compensate: [{u: {call: undo}}]}}";

#[test]
fn an_uncaught_defect_suspends_before_anything_is_undone() {
    let stalled = || {
        let body = "- t: {try: [{b: {call: b, with: {fails: 2, error: defect}}}], catch: {retry: {limit: {attempt: {count: 1}}}}}";
        run(&format!("{UNDOABLE}\n{body}"))
    };
    assert_eq!((&*stalled().failure(), &*stalled().trace()), ("suspended runtime 500 /do/1/t/try/0/b", "a@0 b@0 b@1"));
    let (mut resumed, mut cancelled) = (stalled(), stalled());
    assert_eq!(resumed.crash(0).command(RESUME).run().trace(), "a@0 b@0 b@1 b@1");
    assert_eq!(cancelled.crash(0).command(Command::Cancel).run().trace(), "a@0 b@0 b@1 undo@1");
    assert_eq!((resumed.status(), cancelled.status()), (Status::Completed, Status::Cancelled));
}

#[test]
fn a_defect_that_is_caught_does_not_suspend() {
    assert_eq!(run("- t: {try: [{b: {call: b, with: {fails: 1, error: defect}}}], catch: {}}").output(), "{}");
}

#[test]
fn one_resume_repeats_every_call_that_hit_the_defect() {
    let mut world = run("
        - each: {for: {in: '[1, 2, 3]'}, metadata: {concurrency: 3}, do: [{a: {call: a, with: {fails: 3, error: defect}}}]}");
    assert_eq!(world.crash(0).command(RESUME).run().output(), "[{},{},{}]");
    let mut keys = world.keys();
    keys.sort_unstable();
    assert_eq!(keys, [0, 0, 1, 1, 2, 2]);
}

#[test]
fn on_fault_suspend_does_that_for_every_error() {
    let mut world = run(&format!("metadata: {{onFault: suspend}}\n{UNDOABLE}\n- b: {{call: b, with: {{fails: 1}}}}"));
    assert_eq!(world.failure(), "suspended communication 503 /do/1/b");
    let stored = &world.stored["main"];
    let [task] = &stored.snapshot().active_tasks(&stored.definition)[..] else { panic!("one task is active") };
    assert_eq!((&*task.task, &*task.waits_for, &task.input), ("/do/1/b", "operator", &Some(json(r#"{"fails":1}"#))));
    assert_eq!((&*world.command(RESUME).run().trace(), world.status()), ("a@0 b@0 b@0", Status::Completed));
}

#[test]
fn resuming_does_not_repeat_a_body_that_completed() {
    let mut world = run("- a: {call: a, output: {as: 'if now > 1893456000 then 1 else error end'}}");
    assert_eq!(world.status(), Status::Faulted);
    assert_eq!((&*world.crash(5).command(RESUME).run().output(), &*world.trace()), ("1", "a@0"));
}

#[test]
fn a_fault_that_undid_nothing_can_be_resumed_with_its_other_branches() {
    let mut world = run("
        - a: {call: a, export: {as: '{n: 1}'}}
        - all:
            fork:
              branches:
                - timer: {wait: PT9S}
                - event: {listen: {to: {one: {with: {type: x}}}}}
                - b: {call: b, with: {fails: 1}}
        - read: {set: '[., $context]'}");
    assert!(world.stored["main"].snapshot().can_resume_fault());
    world.crash(0).command(RESUME).run_until(1).broadcast("x", "7").run();
    assert_eq!((&*world.output(), &*world.trace(), world.second()), (r#"[[{},[7],{}],{"n":1}]"#, "a@0 b@0 b@0", 9));
}

#[test]
fn a_fault_that_undid_something_or_has_a_waiting_parent_stays() {
    let failing = "- b: {call: b, with: {fails: 1}}";
    let mut undone = run(&format!("{UNDOABLE}\n{failing}"));
    assert!(!undone.stored["main"].snapshot().can_resume_fault());
    assert_eq!((&*undone.command(RESUME).run().trace(), undone.status()), ("a@0 b@0 undo@0", Status::Faulted));

    for (task, expected) in [(awaiting("child"), "faulted faulted"), (invoking("child"), "completed completed")] {
        let mut world = World::of(&format!("- c: {{{task}}}")).with("child", failing);
        let child = world.run().id(1);
        assert_eq!(world.post(&child, Message::Command(RESUME)).run().statuses(), expected);
    }
}

#[test]
fn a_fault_beside_a_compensation_under_way_stays() {
    let mut world = run("
        - both:
            fork:
              branches:
                - t:
                    try:
                      - a: {set: '1', metadata: {compensate: [{u: {call: undo, with: {takes: 5}}}]}}
                      - b: {set: '1 + {}'}
                    catch: {}
                - c: {call: c, with: {takes: 1, fails: 1}}");
    assert_eq!((&*world.command(RESUME).run().trace(), world.status()), ("c@0 undo@0", Status::Faulted));
}

#[test]
fn call_suspend_waits_for_an_operator() {
    let mut world = run("- a: {set: '1'}\n- hold: {call: suspend}\n- b: {set: '[.]'}");
    assert_eq!((world.status(), world.stored["main"].wake_at), (Status::Suspended, None));
    assert_eq!(world.crash(0).command(RESUME).run().output(), "[1]");
}

#[test]
fn a_suspended_instance_saves_the_result_of_its_call_and_does_no_more() {
    let mut world = World::of("- a: {call: a, with: {takes: 5}}\n- b: {call: b}");
    assert_eq!(world.run_until(1).command(Command::Suspend).run_until(9).trace(), "a@0");
    assert_eq!(world.crash(0).command(RESUME).run().trace(), "a@0 b@9");
}

#[test]
fn the_host_can_suspend_an_instance_at_its_call() {
    let mut world = World::of("- a: {call: a, with: {takes: 5}}");
    let now = world.run_until(1).crash(0).now();
    world.instance("main").suspend_with(Problem::new(ErrorKind::Runtime, "it takes its host down"), now);
    assert_eq!((&*world.run().failure(), &*world.trace()), ("suspended runtime 500 /do/0/a", "a@0"));
    assert_eq!((world.command(RESUME).run().keys(), world.status()), (vec![0, 0], Status::Completed));
}

#[test]
fn commands_leave_an_ended_instance_alone() {
    let mut world = run("- a: {set: '1'}");
    for command in [Command::Cancel, Command::Terminate, Command::Suspend, RESUME] {
        assert_eq!(world.command(command).run().output(), "1");
    }
    assert!(world.stored["main"].inbox.is_empty());
}

#[test]
fn terminating_interrupts_a_call() {
    let mut world = World::of("- a: {call: a, with: {takes: 5}}");
    assert_eq!((world.run_until(1).command(Command::Terminate).run().second(), world.status()), (1, Status::Cancelled));
    assert_eq!(world.tasks_with(Happening::OutcomeUnknown), ["/do/0/a"]);
}
