//! CallWorkflow and InvokeWorkflow.

use super::*;

pub fn awaiting(name: &str) -> String {
    format!("run: {{workflow: {{namespace: test, name: {name}, version: latest}}}}")
}

pub fn invoking(name: &str) -> String {
    format!("run: {{await: false, workflow: {{namespace: test, name: {name}, version: latest}}}}")
}

#[test]
fn a_child_gets_the_input_and_returns_its_output() {
    let body = "
        - start: {set: {name: child}}
        - implied: {run: {workflow: {namespace: test, name: '${ .name }', version: '1.0.0'}}}
        - given: {run: {workflow: {namespace: test, name: child, version: latest, input: {first: '${ . }'}}}}";
    assert_eq!(World::of(body).with("child", "- a: {set: '[.]'}").run().output(), r#"[{"first":[{"name":"child"}]}]"#);
}

#[test]
fn a_child_raises_its_error_in_the_parent() {
    let mut world =
        World::of(&format!("- c: {{{}}}", awaiting("child"))).with("child", "- a: {call: a, with: {fails: 1}}");
    assert_eq!(world.run().failure(), "faulted communication 503 /do/0/a");
    assert_eq!(world.problem().text("child"), &*world.id(1));
    assert_eq!(run(&format!("- c: {{{}}}", awaiting("missing"))).failure(), "faulted configuration 400 /do/0/c");
}

#[test]
fn an_invoked_child_runs_on_its_own_and_task_child_names_it() {
    let body = format!(
        "- c: {{{}, output: {{as: '[., $task.child]'}}, export: {{as: '{{id: $task.child}}'}}}}\n- read: {{set: '. + [$context.id]'}}",
        invoking("child")
    );
    let mut world = World::of(&body).with("child", "- pause: {wait: PT5S}");
    assert_eq!(world.run_until(0).statuses(), "completed waiting");
    assert_eq!(world.output(), format!(r#"[{{}},"{0}","{0}"]"#, world.id(1)));
    assert_eq!(world.run().statuses(), "completed completed");
}

#[test]
fn latest_is_resolved_when_the_child_starts() {
    let mut world =
        World::of(&format!("- pause: {{wait: PT5S}}\n- c: {{{}}}", awaiting("child"))).with("child", "- a: {set: '1'}");
    world.run_until(1).deploy("child", "- a: {set: '2'}");
    assert_eq!(world.run().output(), "2");
}

#[test]
fn a_crash_at_any_moment_leaves_one_child_and_wakes_the_parent_once() {
    for child in ["- a: {set: '1'}", "- a: {call: a}\n- b: {set: '1'}"] {
        for (task, expected) in [(awaiting("child"), "[1]"), (invoking("child"), "[{}]")] {
            for steps in 1..30 {
                let mut world = World::of(&format!("- c: {{{task}}}\n- after: {{set: '[.]'}}")).with("child", child);
                world.catalog.is_impatient = true;
                (0..steps).for_each(|_| _ = world.step(Time::MAX_UTC));
                assert_eq!((&*world.crash(0).run().output(), &*world.statuses()), (expected, "completed completed"));
            }
        }
    }
}

/// `main` awaits `a`, which invokes `free` and awaits `b`, which awaits `leaf`.
pub fn chain(leaf: &str) -> World {
    let mut world = World::of(&format!("- c: {{{}}}", awaiting("a")))
        .with("a", &format!("- f: {{{}}}\n- c: {{{}}}", invoking("free"), awaiting("b")))
        .with("free", "- pause: {wait: PT100S}")
        .with("b", &format!("- c: {{{}}}", awaiting("leaf")))
        .with("leaf", leaf);
    world.run_until(1);
    world
}

const UNDOABLE_LEAF: &str = "- a: {set: '1', metadata: {compensate: [{u: {call: undo}}]}}\n- pause: {wait: PT50S}";

#[test]
fn cancelling_reaches_every_awaited_descendant_whenever_the_host_dies() {
    for steps in 0..15 {
        let mut world = chain(UNDOABLE_LEAF);
        world.command(Command::Cancel);
        (0..steps).for_each(|_| _ = world.step(world.now()));
        assert_eq!(world.crash(0).run_until(1).statuses(), "cancelled cancelled waiting cancelled cancelled");
        assert_eq!(world.keys().last(), Some(&0));
    }
}

#[test]
fn terminating_reaches_them_too_and_undoes_nothing() {
    let mut world = chain(UNDOABLE_LEAF);
    assert_eq!(world.command(Command::Terminate).run().statuses(), "cancelled cancelled completed cancelled cancelled");
    assert_eq!(world.trace(), "");
}

#[test]
fn suspending_and_resuming_reach_them_too() {
    let mut world = chain(UNDOABLE_LEAF);
    assert_eq!(world.command(Command::Suspend).run().statuses(), "suspended suspended completed suspended suspended");
    assert_eq!(world.crash(0).command(RESUME).run().statuses(), "completed completed completed completed completed");
}

#[test]
fn a_parent_keeps_waiting_for_a_child_with_a_defect_and_resumes_it() {
    let mut world = chain("- a: {call: a, with: {fails: 1, error: defect}}");
    assert_eq!(world.run().statuses(), "waiting waiting completed waiting suspended");
    assert_eq!(world.command(RESUME).run().status(), Status::Completed);
}

#[test]
fn a_child_that_an_operator_cancels_raises_in_the_parent() {
    let mut world = chain(UNDOABLE_LEAF);
    let leaf = world.id(4);
    world.post(&leaf, Message::Command(Command::Cancel)).run();
    assert_eq!(world.failure(), "faulted runtime 499 /do/0/c");
}

#[test]
fn a_cancel_wakes_a_suspended_child_of_a_compensation() {
    let body = format!(
        "- a: {{set: '1', metadata: {{compensate: [{{u: {{{}}}}}]}}}}\n- b: {{set: '1 + {{}}'}}",
        awaiting("undo")
    );
    let mut world = World::of(&body).with("undo", "- pause: {wait: PT5S}");
    assert_eq!(world.run_until(1).command(Command::Suspend).run().statuses(), "suspended suspended");
    assert_eq!(world.command(Command::Cancel).run().statuses(), "faulted completed");
}
