//! Test files with requests, queries, callback links, migrations and reruns.

use windlass_test_support::{Finished, Folder, workflow};

use crate::observing::{Observing, assert_mentions};
use crate::ways::with_metadata;

fn run_tests(folder: &Folder, tests: &str) -> Finished {
    folder.write("w.test.yaml", format!("workflow: w.yaml\ntests:{tests}")).run(&["test"])
}

#[track_caller]
fn assert_passes(folder: &Folder, tests: &str) {
    let finished = run_tests(folder, tests);
    assert_eq!(finished.status, Some(0), "{}\n{}", finished.stdout, finished.stderr);
}

fn subscription() -> Folder {
    let metadata = "labels: {plan: '${ $context.plan }', seats: 3}, queries: {plan: '${ $context.plan }'}";
    let tasks = "
  - take: {listen: {to: {one: {with: {type: change}}}}, output: {as: '.[0]'}}
  - check: {if: '. == \"tin\"', call: reply, with: {problem: {detail: no such plan}}, then: take}
  - think: {wait: PT10S, export: {as: '{plan: .}'}}
  - answer: {call: reply, with: {now: '${ . }'}, then: take}";
    let folder = Folder::new();
    folder.write("w.yaml", with_metadata("w", metadata, tasks));
    folder
}

#[test]
fn requests_are_answered_in_virtual_time() {
    let tests = "
  - name: changes of plan
    requests:
      - {after: P2D, type: change, data: tin}
      - {after: P1D, type: change, data: silver}
      - {after: P3D, type: other}
      - {after: P4D, type: change, data: gold, wait: PT5S}
    expect:
      status: waiting
      answers: [{problem: {status: 422, type: validation}}, {reply: {now: silver}}, notTaken, taken]
      context: {plan: gold}
      labels: {plan: gold, seats: 3, absent: null}
      queries: {plan: gold}
  - name: the test goes on while a request waits
    requests: [{after: P1D, type: change, data: gold}, {after: P2D, type: change, data: gold}]
    actions: [{after: P1DT1S, action: terminate}]
    expect: {status: cancelled, answers: [unanswered, notTaken]}";
    assert_passes(&subscription(), tests);
}

#[test]
fn each_difference_is_named() {
    let tests = "
  - name: all wrong
    requests: [{type: change, data: gold}, {after: P1D, type: change, data: gold}]
    expect:
      status: waiting
      answers: [notTaken, {problem: {}}, taken]
      context: {}
      labels: {plan: tin}
      queries: {plan: tin, pan: 1}
      unmoved: anything";
    let failed = run_tests(&subscription(), tests);
    assert_eq!(failed.status, Some(1), "{}", failed.stderr);
    let differences = [
        "answers: expected 3, got 2",
        r#"answer 1: expected "notTaken", got {"reply":{"now":"gold"}}"#,
        "answer 2: expected a problem",
        r#"context: expected {}, got {"plan":"gold"}"#,
        r#"label plan: expected "tin", got "gold""#,
        r#"query plan: expected "tin", got "gold""#,
        "query pan: the workflow has none of that name",
        "unmoved: expected a migration to be refused",
    ];
    assert_mentions(failed.stdout, &differences);
}

#[test]
fn a_callback_uses_the_link_that_a_mock_was_given() {
    let tasks = "
  - each:
      for: {in: [1, 2]}
      metadata: {concurrency: 2}
      do:
        - link: {call: callback, with: {type: decided, choices: [approve, reject]}}
        - mail: {call: mail.send, with: {text: '${ \"Open \" + .url + \".\" }'}}
        - decision: {listen: {to: {one: {with: {type: decided}}}}, output: {as: '.[0].choice'}}";
    let folder = Folder::new();
    folder.workflow("w", tasks);
    let test = |callbacks: &str| {
        format!(
            "\n  - {{name: t, mocks: {{mail.send: [{{}}]}}, callbacks: [{callbacks}], expect: {{output: [approve, reject]}}}}"
        )
    };
    let newest_twice = "{data: {choice: reject}}, {after: P1D, data: {choice: approve}}";
    assert_passes(&folder, &test(&format!("{newest_twice}, {{after: P2D, link: 1, data: {{choice: approve}}}}")));
    assert_mentions(run_tests(&folder, &test("{link: 3}")).stderr, &["has been given callback link 3"]);
    assert_mentions(run_tests(&folder, &test("{data: {choice: maybe}}")).stderr, &["`choice` must be one of"]);
}

#[test]
fn an_instance_is_migrated_or_rerun_with_an_edited_file() {
    let folder = Folder::new();
    folder.workflow("w", "  - charge: {call: pay.charge}\n  - hold: {wait: P30D}\n  - divide: {set: '${ 6 / .typo }'}");
    let mended = "  - charge: {call: pay.charge}\n  - pause: {wait: P3D}\n  - divide: {set: '${ 6 / .n }'}";
    folder.write("mended/w.yaml", workflow("w", mended));
    let test = |action: &str, expected: &str| {
        let mocks = "{pay.charge: [{output: {n: 2}}]}";
        format!(
            "\n  - {{name: t, mocks: {mocks}, actions: [{action}], expect: {{calls: {{pay.charge: 1}}, {expected}}}}}"
        )
    };
    let unmapped = "{after: P1D, action: migrate, to: mended/w.yaml}";
    let passing = [
        test("{after: P1D, action: migrate, to: mended/w.yaml, map: {hold: pause}}", "output: 3, elapsed: P3D"),
        test(unmapped, "unmoved: hold, error: {type: expression}"),
        test("{after: P31D, action: rerun, from: divide, to: mended/w.yaml}", "output: 3, elapsed: P31D"),
        test("{after: P30D, action: rerun, from: hold}", "error: {type: expression}, elapsed: P60D"),
    ];
    assert_passes(&folder, &passing.concat());

    let said = |action: &str| run_tests(&folder, &test(action, "status: faulted"));
    assert_mentions(said(unmapped).stdout, &["the migration was refused: `/do/1/hold`"]);
    assert_mentions(said("{after: P1D, action: rerun, from: hold}").stderr, &["only one that has ended can be rerun"]);
    assert_mentions(said("{after: P1D, action: migrate}").stderr, &["`migrate` needs `to`", "w.test.yaml"]);
    assert_mentions(said("{after: P1D, action: migrate, to: absent.yaml}").stderr, &["absent.yaml"]);
}
