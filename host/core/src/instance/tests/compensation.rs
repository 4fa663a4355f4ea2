//! Compensation, and calls that are cancelled under way.

use super::*;

/// A task that calls `name` with this input, and is undone by `un-NAME`.
fn undoable(name: &str, with: &str) -> String {
    format!("{{{name}: {{call: {name}, with: {{{with}}}, metadata: {{compensate: [{{undo: {{call: un-{name}}}}}]}}}}}}")
}

const FAIL: &str = "{fail: {call: fail, with: {fails: 1}}}";

#[test]
fn handlers_run_in_reverse_order_of_completion_on_their_tasks_output() {
    let (a, b, c) = (undoable("a", "n: 1, takes: 2"), undoable("b", "n: 2, takes: 1"), undoable("c", "fails: 1"));
    let world = run(&format!("do: [{{both: {{fork: {{branches: [{a}, {b}]}}}}}}, {c}]"));
    assert_eq!(world.trace(), "a@0 b@0 c@2 un-a@2 un-b@2");
    assert!(world.inputs().ends_with(r#"{"n":1} {"n":2}"#));
    assert_eq!(world.status(), Status::Faulted);
}

#[test]
fn a_handler_sees_the_variables_of_its_task() {
    let world = run(&format!(
        "
        - each:
            for: {{in: '[7, 8]'}}
            do: [{{a: {{set: '0', metadata: {{compensate: [{{undo: {{call: undo, with: '${{ [$index, $item] }}'}}}}]}}}}}}]
        - {FAIL}"
    ));
    assert_eq!(world.inputs(), r#"{"fails":1} [1,8] [0,7]"#);
}

#[test]
fn handlers_run_before_a_retry_or_a_catch_and_only_those_of_the_body() {
    let (a, b) = (undoable("a", ""), undoable("b", ""));
    let with = |catch| run(&format!("do: [{a}, {{t: {{try: [{b}, {FAIL}], catch: {{{catch}}}}}}}]")).trace();
    assert_eq!(with("retry: {}"), "a@0 b@0 fail@0 un-b@0 b@1 fail@1");
    assert_eq!(with("do: [{h: {call: h}}]"), "a@0 b@0 fail@0 un-b@0 h@0");
    assert_eq!(with("when: 'false'"), "a@0 b@0 fail@0 un-b@0 un-a@0");
}

#[test]
fn the_handlers_of_a_try_that_succeeds_pass_on_and_a_childs_end_with_it() {
    let (a, b) = (undoable("a", ""), undoable("b", ""));
    let child = "{child: {run: {workflow: {namespace: test, name: child, version: latest}}}}";
    let body = format!("do: [{{t: {{try: [{a}], catch: {{}}}}}}, {child}, {FAIL}]");
    assert_eq!(World::of(&body).with("child", &format!("- {b}")).run().trace(), "a@0 b@0 fail@0 un-a@0");
}

fn waiting_after(tasks: &str) -> World {
    let mut world = World::of(&format!("do: [{tasks}, {{pause: {{wait: PT60S}}}}]"));
    world.run_until(1);
    world
}

#[test]
fn cancelling_runs_handlers_also_after_a_crash_and_terminating_or_completing_none() {
    let a = undoable("a", "");
    let mut cancelled = waiting_after(&a);
    assert_eq!(cancelled.crash(0).command(Command::Cancel).run().trace(), "a@0 un-a@1");
    let mut terminated = waiting_after(&a);
    assert_eq!(terminated.command(Command::Terminate).run().trace(), "a@0");
    assert_eq!((cancelled.status(), terminated.status()), (Status::Cancelled, Status::Cancelled));
    assert_eq!(waiting_after(&a).run().trace(), "a@0");
}

#[test]
fn a_crash_during_compensation_repeats_only_the_handler_under_way() {
    let slow = "{b: {set: '1', metadata: {compensate: [{undo: {call: un-b, with: {takes: 5}}}]}}}";
    let mut world = waiting_after(&format!("{}, {slow}, {}", undoable("a", ""), undoable("c", "")));
    world.command(Command::Cancel).run_until(2).crash(0).run();
    assert_eq!(world.trace(), "a@0 c@0 un-c@1 un-b@1 un-b@2 un-a@7");
    assert_eq!(world.keys(), [0, 1, 2, 3, 3, 5]);
}

#[test]
fn a_handler_that_fails_suspends_the_instance_even_inside_a_try() {
    let broken = "{b: {set: '1', metadata: {compensate: [{undo: {call: un-b, with: {fails: 1}}}]}}}";
    let mut world = run(&format!("- t: {{try: [{}, {broken}, {FAIL}], catch: {{}}}}", undoable("a", "")));
    assert_eq!(world.failure(), "suspended communication 503 /do/0/t/try/1/b/metadata/compensate/0/undo");
    assert_eq!(world.crash(0).command(RESUME).run().trace(), "a@0 fail@0 un-b@0 un-b@0 un-a@0");
    assert_eq!(world.status(), Status::Completed);
}

#[test]
fn a_handler_whose_retry_runs_out_of_time_while_winding_up_suspends_too() {
    let world = run(&format!(
        "
        - a:
            set: '1'
            metadata:
              compensate:
                - t:
                    try: [{{both: {{fork: {{branches: [{{slow: {{call: slow, with: {{takes: 9}}}}}}, {FAIL}]}}}}}}]
                    catch: {{retry: {{delay: PT2S, limit: {{duration: PT10S}}}}}}
        - {FAIL}"
    ));
    assert_eq!((world.status(), world.second()), (Status::Suspended, 9));
}

#[test]
fn a_cancel_lets_an_outside_call_settle_and_undoes_it() {
    let mut world = waiting_after(&undoable("a", "takes: 5"));
    assert_eq!(world.command(Command::Cancel).run().trace(), "a@0 un-a@5");
    let mut pure = waiting_after("{a: {call: pure, with: {takes: 5}}}");
    assert_eq!((pure.command(Command::Cancel).run().second(), pure.status()), (1, Status::Cancelled));
    let mut queued = waiting_after(&undoable("a", "queued: 5"));
    assert_eq!((&*queued.command(Command::Cancel).run().trace(), queued.second()), ("a@0", 1));
}

#[test]
fn a_call_from_before_a_crash_is_repeated_to_learn_what_a_cancel_must_undo() {
    let mut world = waiting_after(&undoable("a", "queued: 1, takes: 5"));
    assert_eq!(world.crash(0).command(Command::Cancel).run().trace(), "a@0 a@1 un-a@7");
}

#[test]
fn an_unknown_outcome_shows_in_history_and_is_undone_only_if_asked() {
    for call in ["with: {n: 1, takes: 9}, timeout: {after: PT2S}", "with: {n: 1, takes: 2, fails: 1, error: unknown}"] {
        for (if_attempted, trace) in [(false, "a@0"), (true, "a@0 undo@2")] {
            let metadata = format!(
                "compensateIfAttempted: {if_attempted}, compensate: [{{u: {{call: undo, with: '${{ .n }}'}}}}]"
            );
            let world = run(&format!("- a: {{call: a, {call}, metadata: {{{metadata}}}}}"));
            assert_eq!((&*world.trace(), world.status()), (trace, Status::Faulted));
            assert_eq!(world.inputs().ends_with(" 1"), if_attempted);
            assert_eq!(world.tasks_with(Happening::OutcomeUnknown), ["/do/0/a"]);
        }
    }
}

#[test]
fn a_call_whose_output_cannot_be_shaped_is_undone() {
    let world = run("- a: {call: a, with: {n: 1}, output: {as: '. + 1'}, metadata: {compensate: [{u: {call: undo}}]}}");
    assert_eq!((&*world.trace(), &*world.inputs()), ("a@0 undo@0", r#"{"n":1} {"n":1}"#));
}
