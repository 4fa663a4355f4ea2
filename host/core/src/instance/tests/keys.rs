//! Idempotency keys.

use super::*;

fn retried(tasks: &str) -> World {
    run(&format!("- t: {{try: [{tasks}], catch: {{retry: {{}}}}}}"))
}

#[test]
fn a_call_keeps_its_key_through_a_crash() {
    let mut world = World::of("- a: {call: a, with: {takes: 5}}\n- b: {call: a}");
    assert_eq!(world.run_until(1).crash(0).run().keys(), [0, 0, 2]);
}

#[test]
fn a_retry_keeps_the_key_of_the_failed_call_even_with_other_input_and_renews_the_rest() {
    let world = retried("{a: {call: a}}, {b: {call: b, with: {fails: 2, n: '${ $task.attempt }'}}}");
    assert_eq!(world.keys(), [0, 1, 2, 1, 4, 1]);
    assert_eq!(world.calls[5].0.input, json(r#"{"fails":2,"n":3}"#));
}

#[test]
fn a_key_outlasts_an_attempt_that_does_not_reach_or_skips_its_call() {
    let failing = "{b: {call: b, with: {fails: 1}}}";
    let blocked = retried(&format!("{{a: {{call: a, with: {{fails: '${{ $task.attempt == 2 }}'}}}}}}, {failing}"));
    assert_eq!(blocked.keys(), [0, 1, 2, 2, 1]);
    let skipped =
        retried("{b: {call: b, if: '$task.attempt != 2', with: {fails: 1}}}, {c: {call: c, with: {fails: 1}}}");
    assert_eq!(skipped.keys(), [0, 1, 0, 1]);
}

#[test]
fn an_outer_retry_keeps_the_key_that_an_inner_one_gave_up_on() {
    let inner = "{i: {try: [{a: {call: a, with: {fails: 3}}}], catch: {retry: {limit: {attempt: {count: 1}}}}}}";
    assert_eq!(retried(inner).keys(), [0, 0, 0, 0]);
}

#[test]
fn each_item_has_a_key_of_its_own() {
    let world = retried(
        "{each: {for: {in: '[0, 1]'}, do: [{a: {call: a, with: {fails: '${ $item == 1 and $task.attempt == 1 }'}}}]}}",
    );
    assert_eq!(world.keys(), [0, 1, 2, 1]);
}

#[test]
fn many_open_keys_survive_restores() {
    let mut world = World::of(
        "
        - t:
            try:
              - each: {for: {in: '[range(60)]'}, do: [{i: {try: [{a: {call: a, with: {fails: true}}}], catch: {}}}]}
              - b: {call: b, with: {fails: 2}}
            catch: {retry: {}}",
    );
    world.restores_always = true;
    assert_eq!(world.run().keys(), (0..61).cycle().take(3 * 61).collect::<Vec<_>>());
}

#[test]
fn an_interrupted_call_keeps_its_key_unless_it_was_undone() {
    let slow = "call: a, with: {takes: '${ 10 - 9 * ($task.attempt - 1) }'}, timeout: {after: PT5S}";
    assert_eq!(retried(&format!("{{a: {{{slow}}}}}")).keys(), [0, 0]);
    let undone = "metadata: {compensateIfAttempted: true, compensate: [{undo: {call: undo, with: {}}}]}";
    assert_eq!(retried(&format!("{{a: {{{slow}, {undone}}}}}")).keys(), [0, 1, 2]);
}

#[test]
fn an_operator_repeats_a_call_under_its_key() {
    for error in ["defect", "permanent"] {
        let mut world = run(&format!("- a: {{call: a, with: {{fails: 1, error: {error}}}}}"));
        assert_eq!(world.crash(0).command(RESUME).run().keys(), [0, 0]);
    }
    let mut world = run("- all: {do: [{a: {call: a}}, {b: {call: b, with: {takes: 9}}}], timeout: {after: PT5S}}");
    assert_eq!(world.crash(0).command(RESUME).run().keys(), [0, 1, 2, 1]);
}

#[test]
fn expressions_see_the_key_and_it_does_not_derive_from_the_id() {
    let world = run("- a: {call: a, with: {key: '${ $task.idempotencyKey }'}}");
    let (call, _) = &world.calls[0];
    assert_eq!(call.input.get("key"), Some(&call.key.to_string().into()));

    let stored = &world.stored["main"];
    let identity = Identity { run: uuid::Uuid::max(), ..stored.snapshot().identity().clone() };
    let mut namesake = Instance::start(stored.definition.clone(), Start::new(identity, json("{}")), world.now());
    assert_ne!(namesake.advance(world.now(), &world.catalog).calls[0].key.to_string(), call.key.to_string());
}

fn request(failures: &str) -> String {
    format!("call: http, with: {{method: post, endpoint: 'https://psp.example', body: [{failures}]}}")
}

#[test]
fn a_definite_refusal_renews_the_key_unless_an_earlier_attempt_is_in_doubt() {
    for (failures, keys) in [
        ("402, 402", [0, 1, 2]),
        ("429, 402", [0, 0, 2]),
        ("unreachable, 400", [0, 0, 2]),
        ("408, 409", [0, 0, 0]),
        ("425, 500", [0, 0, 0]),
        ("503, 402", [0, 0, 0]),
        ("lost, 402", [0, 0, 0]),
        ("402, lost", [0, 1, 1]),
    ] {
        let world = run(&format!("- t: {{try: [{{a: {{{}}}}}], catch: {{retry: {{}}}}}}", request(failures)));
        assert_eq!(world.keys(), keys, "{failures}");
    }
}

#[test]
fn a_crash_during_a_request_keeps_its_key_past_a_refusal() {
    let mut world = World::of(&format!("- t: {{try: [{{a: {{{}}}}}], catch: {{retry: {{}}}}}}", request("402, 402")));
    world.step(world::START);
    assert_eq!(world.crash(0).run().keys(), [0, 0, 0]);
}

#[test]
fn resuming_after_a_definite_refusal_uses_a_new_key() {
    assert_eq!(run(&format!("- a: {{{}}}", request("402"))).command(RESUME).run().keys(), [0, 1]);
    assert_eq!(
        run(&format!("- a: {{{}}}", request("500, 402"))).command(RESUME).run().command(RESUME).run().keys(),
        [0; 3]
    );
}
