//! The limits that only a run can reach.

use super::children::awaiting;
use super::*;
use crate::limits::{VALUE_BYTES, VALUE_DEPTH};

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| vec![inner].into())
}

#[test]
fn an_input_one_byte_or_level_over_the_limit_is_refused() {
    let definition = World::default().deploy("main", "- a: {set: '1'}");
    let text = |bytes: usize| Value::from("x".repeat(bytes - 2));
    let refusal =
        |input| definition.check_input("a", &input, world::START).err().map(|problem| problem.detail().to_owned());
    assert_eq!((refusal(text(VALUE_BYTES)), refusal(nested(VALUE_DEPTH))), (None, None));
    assert_eq!(refusal(text(VALUE_BYTES + 1)).unwrap(), "the input is 16777217 bytes; the limit is 16777216");
    assert_eq!(refusal(nested(VALUE_DEPTH + 1)).unwrap(), "the input nests 101 deep; the limit is 100");
}

/// Answers the first call of `body` with `output`, and returns the instance's problem.
fn problem_after(body: &str, output: Value) -> Problem {
    let mut world = World::of(body);
    let frame = world.run_until(0).calls[0].0.frame;
    world.instance("main").settle(frame, Ok(output));
    assert_eq!(world.run().calls.len(), 1);
    world.problem()
}

#[test]
fn an_oversized_output_fails_its_step_once() {
    let body =
        "- t: {try: [{a: {call: a, with: {takes: 1}, metadata: {compensate: [{u: {set: '1'}}]}}}], catch: {retry: {}}}";
    let problem = problem_after(body, "x".repeat(VALUE_BYTES - 1).into());
    assert_eq!((problem.detail(), problem.status()), ("the output is 16777217 bytes; the limit is 16777216", 413));
}

#[test]
fn an_output_that_nests_too_deep_leaves_a_state_that_can_be_loaded() {
    for depth in [150, 500] {
        let problem = problem_after("- a: {call: a, with: {takes: 1}}", nested(depth));
        assert_eq!(problem.detail(), format!("the output nests {depth} deep; the limit is 100"));
    }
}

#[test]
fn data_that_grows_in_a_loop_stops_at_the_limit() {
    assert_eq!(run("- wrap: {set: {inner: '${ . }'}, then: wrap}").problem().status(), 413);
    let gathered = "- each: {for: {in: '[range(9999)]'}, metadata: {concurrency: 2}, do: [{a: {set: '$context'}}]}";
    let world = run(&format!("- big: {{set: '1', export: {{as: '\"x\" * 100000'}}}}\n{gathered}"));
    assert_eq!(world.failure(), "faulted runtime 413 /do/1/each");
}

#[test]
fn awaited_children_nest_a_hundred_deep() {
    let world = run(&format!("- again: {{{}}}", awaiting("main")));
    assert_eq!((world.stored.len(), world.problem().detail()), (101, "awaited children can nest 100 deep"));
}

#[test]
fn concurrency_has_a_limit() {
    let world = run("- each: {for: {in: '[1]'}, metadata: {concurrency: '${ 10001 }'}, do: [{a: {set: '1'}}]}");
    assert_eq!(world.problem().detail(), "`concurrency` must be a whole number from 1 to 10000, not 10001");
}

#[test]
fn forks_within_forks_stop_at_the_limit_on_active_tasks() {
    let wide = |body: &str| {
        format!("{{each: {{for: {{in: '[range(1000)]'}}, metadata: {{concurrency: 1000}}, do: [{body}]}}}}")
    };
    let mut world = World::of(&format!("- {}", wide(&wide("{w: {wait: PT1S}}"))));
    world.skips_audits = true;
    assert_eq!(world.run().problem().detail(), "an instance can have 50000 tasks under way at once");
}

#[test]
fn the_widest_for_runs_and_is_cancelled() {
    let body = "- each: {for: {in: '[range(10000)]'}, metadata: {concurrency: 10000}, do: [{w: {wait: PT5S}}]}";
    for (command, status) in [(RESUME, Status::Completed), (Command::Cancel, Status::Cancelled)] {
        let mut world = World::of(body);
        world.skips_audits = true;
        assert_eq!(world.run_until(1).command(command).run().status(), status);
        assert!(world.saves() < 10);
    }
}
