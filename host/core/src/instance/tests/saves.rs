//! When an instance is saved. [`World`] also checks that a save guards each outside call of every test.

use super::*;

fn repeated(count: usize, task: &str) -> String {
    (0..count).map(|n| format!("- t{n}: {{{task}}}\n")).collect()
}

#[test]
fn n_outside_calls_cost_one_save_more_and_pure_steps_none() {
    for count in [1, 2, 10] {
        assert_eq!(run(&repeated(count, "call: a")).saves(), count + 1);
        assert_eq!(run(&repeated(count, "do: [{a: {set: '1'}}, {b: {call: a}}, {c: {set: '2'}}]")).saves(), count + 1);
        assert_eq!(run(&repeated(count, "set: '1'")).saves(), 1);
        assert_eq!(run(&repeated(count, "call: pure")).saves(), 2);
    }
}

#[test]
fn repeatable_leaves_out_the_saves_around_the_calls_in_a_task() {
    let world = run("- all: {for: {in: '[range(9)]'}, do: [{a: {call: a}}], metadata: {repeatable: true}}");
    assert_eq!((world.calls.len(), world.saves()), (9, 2));
    assert!(world.calls.iter().all(|(call, _)| call.repeatable));
    let after_guarded = "- a: {call: a}\n- b: {call: b, with: {takes: 5}, metadata: {repeatable: true}}";
    assert_eq!(World::of(after_guarded).run_until(1).crash(0).run().trace(), "a@0 b@0 b@1");
}

/// The calls of a workflow that is killed during its last task.
fn trace_around(task: &str) -> String {
    let body = format!("- first: {{call: pure}}\n- middle: {{{task}}}\n- last: {{call: pure, with: {{takes: 5}}}}");
    World::of(&body).run_until(1).crash(0).run().trace()
}

#[test]
fn steps_before_a_requested_save_do_not_run_again() {
    assert_eq!(trace_around("set: '1'"), "pure@0 pure@0 pure@1 pure@1");
    assert_eq!(trace_around("call: persistencePoint"), "pure@0 pure@0 pure@1");
    assert_eq!(trace_around("set: '1', metadata: {persistOnClose: true}"), "pure@0 pure@0 pure@1");
    assert_eq!(trace_around("call: pure, metadata: {persistOnClose: true}"), "pure@0 pure@0 pure@0 pure@1");
    assert_eq!(trace_around("call: declared"), "pure@0 declared@0 pure@0 pure@1");
}

#[test]
fn persist_on_close_adds_no_save_to_an_outside_call() {
    assert_eq!(run(&repeated(3, "call: a, metadata: {persistOnClose: true}")).saves(), 4);
}

#[test]
fn an_idle_instance_is_saved_as_waiting_wherever_its_turn_ended() {
    for is_impatient in [false, true] {
        let mut world = World::of("- pause: {wait: PT5S}");
        world.catalog.is_impatient = is_impatient;
        assert_eq!(world.run_until(0).status(), Status::Waiting);
        assert_eq!(world.stored["main"].wake_at, Some(world::START + chrono::TimeDelta::seconds(5)));
    }
}

#[test]
fn loading_an_idle_instance_saves_nothing() {
    let mut world = World::of("- pause: {wait: PT5S}");
    assert_eq!(world.run_until(0).send("x", "1").run_until(1).crash(0).run_until(2).saves(), 1);
}

fn spinning(timeout: &str) -> World {
    let mut world = World::of(&format!("- spin: {{do: [{{again: {{set: '. + {{}}', then: again}}}}], {timeout}}}"));
    (0..3).for_each(|_| assert!(world.step(world::START)));
    assert_eq!((world.status(), world.saves()), (Status::Running, 3));
    world
}

#[test]
fn a_pure_endless_loop_yields_so_that_it_can_be_cancelled_or_time_out() {
    assert_eq!(spinning("").command(Command::Cancel).run().status(), Status::Cancelled);
    let mut world = spinning("timeout: {after: PT5S}");
    world.elapsed = chrono::TimeDelta::seconds(5);
    assert_eq!(world.run().failure(), "faulted timeout 408 /do/0/spin");
}

#[test]
fn history_cuts_large_data_between_characters() {
    let world = run(r#"- a: {set: '"😀" * 1000'}"#);
    let entry = world.stored["main"].history.iter().find(|entry| entry.event == Happening::Completed).unwrap();
    let start = format!("\"{}", "😀".repeat(63));
    assert_eq!(entry.data, Some(Value::object([("truncated", 4002.into()), ("start", start.into())])));
}
