//! What saves cost as loops get long.

use super::*;

/// The bytes of each save.
fn saves(body: &str, items: usize) -> Vec<usize> {
    let mut world = World::of(&body.replace("ITEMS", &items.to_string()));
    world.skips_audits = true;
    assert!(world.run().status().has_ended());
    world.stored["main"].audit(world.now());
    world.stored["main"].saves.clone()
}

#[test]
fn a_checkpoint_stays_flat_over_a_long_loop() {
    let body = "
        - add: {set: {n: '${ .n + 1 }'}}
        - again: {switch: [{more: {when: '.n < ITEMS', then: add}}]}";
    let saves = saves(body, 100_000);
    assert!(saves.len() > 10 && saves.iter().all(|bytes| *bytes < 300), "{saves:?}");
}

#[test]
fn so_does_one_whose_calls_fail_within_a_retry() {
    let body = "
        - t:
            try:
              - add: {set: {n: '${ .n + 1 }'}}
              - i: {try: [{a: {call: a, with: {fails: true}}}], catch: {}}
              - again: {switch: [{more: {when: '.n < ITEMS', then: add}}]}
            catch: {retry: {}}";
    let [few, many] = [100, 1000].map(|items| saves(body, items).into_iter().max().unwrap());
    assert!(many < 1000 && many < few + 20, "{few} and {many} bytes");
}

#[track_caller]
fn assert_linear(body: &str) {
    let (few, many) = (saves(body, 400), saves(body, 4000));
    assert!(many.len() > 4000);
    let (few, many) = (few.iter().sum::<usize>(), many.iter().sum::<usize>());
    assert!(many <= 12 * few, "{few} bytes, and {many} for ten times the items");
}

const LIST: &str = r#"for: {in: '[range(ITEMS) | {id: ., name: "some item"}]'}"#;
const CALL: &str = "call: a, with: '${ $item }'";

#[test]
fn bytes_saved_are_linear_in_a_for() {
    assert_linear(&format!("- each: {{{LIST}, do: [{{a: {{{CALL}}}}}]}}"));
}

#[test]
fn bytes_saved_are_linear_in_a_parallel_for() {
    assert_linear(&format!("- each: {{{LIST}, metadata: {{concurrency: 4}}, do: [{{a: {{{CALL}}}}}]}}"));
}

#[test]
fn bytes_saved_are_linear_in_arming_and_running_compensations() {
    let undo = "metadata: {compensate: [{u: {call: undo}}]}";
    assert_linear(&format!("- each: {{{LIST}, do: [{{a: {{{CALL}, {undo}}}}}]}}\n- fail: {{set: '1 + {{}}'}}"));
}

#[test]
fn bytes_saved_are_linear_in_the_keys_that_a_retry_keeps() {
    let failing = "{i: {try: [{a: {call: a, with: {fails: true}}}], catch: {}}}";
    assert_linear(&format!("- t: {{try: [{{each: {{{LIST}, do: [{failing}]}}}}], catch: {{retry: {{}}}}}}"));
}

#[test]
fn a_large_value_is_written_once_even_across_a_restore() {
    let mut world = World::of(
        r#"
        - big: {set: {text: '${ "x" * 100000 }'}, export: {as: '{kept: .text}'}}
        - each: {for: {in: '[range(5)]'}, do: [{w: {wait: PT1S, export: {as: '$context | .n += 1'}}}]}
        - small: {set: '1', export: {as: '{}'}}"#,
    );
    let stored = &world.run_until(2).crash(0).run().stored["main"];
    assert_eq!(stored.saves.iter().filter(|bytes| **bytes > 1000).count(), 1);
    assert!(stored.parts.is_empty());
}

#[track_caller]
fn assert_linear_in_width(body: impl Fn(usize) -> String) {
    let [few, many] = [100, 1000].map(|width| {
        let mut world = World::default().with("child", "- w: {wait: {seconds: '${ . }'}}").with("main", &body(width));
        world.skips_audits = true;
        world.start("main", json("{}"));
        assert_eq!(world.run().status(), Status::Completed);
        assert!(world.saves() > width);
        world.stored["main"].audit(world.now());
        world.stored["main"].saves.iter().sum::<usize>()
    });
    assert!(many <= 12 * few, "{few} bytes, and {many} for ten times the width");
}

#[test]
fn bytes_saved_are_linear_in_a_fork_whose_branches_end_one_by_one() {
    assert_linear_in_width(|width| {
        let branches: Vec<_> = (1..=width).map(|n| format!("b{n}: {{call: a, with: {{takes: {n}}}}}")).collect();
        format!("- f: {{fork: {{branches: [{}]}}}}", branches.join(", "))
    });
}

#[test]
fn bytes_saved_are_linear_in_children_that_are_awaited_together() {
    assert_linear_in_width(|width| {
        let child = "{namespace: test, name: child, version: latest, input: '${ $item + 1 }'}";
        let body = format!("do: [{{c: {{run: {{workflow: {child}}}}}}}]");
        format!("- each: {{for: {{in: '[range({width})]'}}, metadata: {{concurrency: {width}}}, {body}}}")
    });
}

#[test]
fn bytes_saved_are_linear_in_a_context_that_grows() {
    assert_linear_in_width(|passes| {
        let export = r#"export: {as: '$context | .log += [{n: $item, note: ("x" * 200)}]'}"#;
        format!("- each: {{for: {{in: '[range({passes})]'}}, do: [{{a: {{call: a, {export}}}}}]}}")
    });
}

#[test]
fn a_wide_tree_is_restored_from_its_pages_at_every_save() {
    let pass = "do: [{a: {call: a, with: {takes: '${ $item % 7 }', n: '${ $item }'}}}]";
    let mut world = World::of(&format!(
        "- each: {{for: {{in: '[range(90)]'}}, metadata: {{concurrency: 40}}, {pass}, output: {{as: 'map(.n) | add'}}}}"
    ));
    world.restores_always = true;
    assert_eq!(world.run().output(), "4005");
}
