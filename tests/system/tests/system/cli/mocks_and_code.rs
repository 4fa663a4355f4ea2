//! Mocks of children, names that stand for nothing, and what the commands say of workflows in code.

use serde_json::json;
use windlass_test_support::{Finished, Folder, guest};

use crate::observing::{Observing, assert_mentions};

fn with_code() -> Folder {
    let folder = Folder::new();
    folder.write("windlass.toml", format!("activities.probe.component = {:?}", guest("rust-probe")));
    folder
}

fn test(folder: &Folder, workflow: &str, case: &str) -> Finished {
    folder.write("w.test.yaml", format!("workflow: {workflow}\ntests: [{{name: t, {case}}}]")).run(&["test"])
}

#[track_caller]
fn assert_ends(finished: Finished, status: i32, parts: &[&str]) {
    let said = finished.stdout + &finished.stderr;
    assert_eq!(finished.status, Some(status), "{said}");
    assert_mentions(said, parts);
}

#[test]
fn a_name_that_stands_for_nothing_fails_the_test() {
    let folder = with_code();
    let script = |rest: &str| {
        test(&folder, "probe.script", &format!("input: {{ops: [{{op: call, name: probe.mirror, input: 1}}]}}, {rest}"))
    };
    let slip = ["no activity or workflow `probe.miror`; did you mean `probe.mirror`?"];
    assert_ends(script("mocks: {probe.miror: [{output: 1}]}, expect: {output: [1]}"), 1, &slip);
    assert_ends(script("expect: {calls: {probe.miror: 0}}"), 1, &slip);
    assert_ends(script("mocks: {probe.mirror: [{output: 2}], probe.echo: [{}]}, expect: {output: [2]}"), 0, &[]);

    let own = "input: {ops: [{op: call, name: charge}]}, mocks: {charge: [{output: 3}]}, expect: {output: [3]}";
    assert_ends(test(&folder, "probe.script", own), 0, &[]);
}

#[test]
fn a_child_can_be_mocked() {
    let folder = with_code();
    folder.workflow("ship", "  - real: {set: {real: true}}");
    let children = "{ops: [{op: child, name: test.ship, input: 1}, {op: child, name: probe.chance, input: 2}]}";
    let mocks = "{test.ship: [{output: a, takes: P1D}], probe.chance: [{output: b}]}";
    let expected = "{output: [a, b], elapsed: P1D, calls: {test.ship: [1], 'workflow:probe.chance': 1}}";
    assert_ends(
        test(&folder, "probe.script", &format!("input: {children}, mocks: {mocks}, expect: {expected}")),
        0,
        &[],
    );

    folder.workflow("w", "  - a: {run: {workflow: {namespace: other, name: bill, version: '2.0.0'}}}");
    let failing = "mocks: {other.bill: [{error: {detail: no}}]}, expect: {error: {detail: no}}";
    assert_ends(test(&folder, "w.yaml", failing), 0, &[]);
    assert_ends(test(&folder, "ship.yaml", "mocks: {test.ship: [{}]}, expect: {}"), 2, &["is the workflow under test"]);
}

#[test]
fn code_that_traps_is_explained() {
    let folder = with_code();
    let input = json!({"ops": [{"op": "bug"}]}).to_string();
    let problem = folder.run(&["run", "probe.script", "--id", "a", "--input", &input]).json(3);
    let traceback: Vec<_> = problem["traceback"].as_str().unwrap().lines().collect();
    assert!(!traceback.is_empty());
    assert_ends(test(&folder, "probe.script", &format!("input: {input}, expect: {{}}")), 1, &traceback);
    assert_mentions(folder.succeed(&["show", "a"]).stdout, &["`windlass resume` at"]);
}

#[test]
fn graph_says_where_code_is_drawn() {
    for workflow in ["probe.script", "app.py"] {
        assert_ends(with_code().run(&["graph", workflow]), 2, &["is in code", "the console draws"]);
    }
}

#[test]
fn a_test_of_code_that_is_not_built_says_so() {
    let folder = Folder::new();
    folder.write("windlass.toml", "activities.shop.component = 'shop.wasm'");
    assert_ends(test(&folder, "shop.order", "expect: {}"), 2, &["shop.wasm", "`windlass build`"]);
}
