//! `inspect`, `test`, `graph` and `completions`.

use windlass_test_support::{Folder, Process, guest, or_skip, program};

use super::examples::example;
use crate::observing::{Observing, assert_mentions, column};

#[test]
fn inspect_shows_functions_and_the_grants_that_they_can_use() {
    let folder = example("order");
    let interface = folder.ask(&["inspect", "shop"]);
    assert_eq!(column(&interface["functions"], "name"), ["reserve", "release", "charge", "ship", "notify"]);
    assert_eq!(interface["grants"], serde_json::json!(["databases"]));
    let shown = folder.succeed(&["inspect", guest("probe").to_str().unwrap()]).stdout;
    assert_mentions(
        shown,
        &["  echo\n      Returns its input.", r#"input: {"type":"object""#, "windlass:activity/sql@"],
    );
    assert_eq!(folder.run(&["inspect", "order.yaml"]).status, Some(2));
}

#[test]
fn test_runs_days_in_virtual_time_and_says_how_a_case_differs() {
    let folder = Folder::new();
    folder.workflow("slow", "  - rest: {wait: P3D}\n  - end: {set: {n: 1}}").write(
        "slow.test.yaml",
        "workflow: slow.yaml
tests:
  - {name: right, expect: {output: {n: 1}, elapsed: P3D}}
  - {name: wrong, expect: {output: {n: 2}}}",
    );
    let finished = folder.run(&["test"]);
    let report = r#"ok    slow.test.yaml: right
FAIL  slow.test.yaml: wrong
      output: expected {"n":2}, got {"n":1}
1 passed, 1 failed
"#;
    assert_eq!((finished.status, &*finished.stdout), (Some(1), report));
}

#[test]
fn test_keeps_every_digit_of_what_it_gives_and_expects() {
    const LONG: &str = "123456789012345678901234";
    let folder = Folder::new();
    folder.workflow(
        "w",
        "  - go: {listen: {to: {one: {with: {type: go}}}}}
  - pay: {call: pay, with: {event: '${ .[0] }', input: '${ $workflow.input }'}}",
    );
    let case = |name: &str, output: &str| {
        let given = format!("input: {LONG}, events: [{{type: go, data: {LONG}}}], mocks: {{pay: [output: {LONG}]}}");
        let calls = format!("calls: {{pay: [{{event: {LONG}, input: {LONG}}}]}}");
        format!("{{name: {name}, {given}, expect: {{output: {output}, {calls}}}}}")
    };
    let cases = [case("same", LONG), case("other", "123456789012345678901235")].join(", ");
    let report = folder.write("w.test.yaml", format!("{{workflow: w.yaml, tests: [{cases}]}}")).run(&["test"]).stdout;
    assert_mentions(report, &["ok    w.test.yaml: same", &format!("901235, got {LONG}\n1 passed, 1 failed")]);
}

#[test]
fn test_refuses_to_pass_when_it_would_check_nothing() {
    let folder = Folder::new();
    let none = folder.workflow("w", "  - end: {set: {n: 1}}").run(&["test"]);
    assert_eq!(none.status, Some(2));
    assert_mentions(none.stderr, &["there are no tests"]);
    let misspelt =
        folder.write("w.test.yaml", "{workflow: w.yaml, tests: [{name: a, expect: {outptu: 1}}]}").run(&["test"]);
    assert_eq!(misspelt.status, Some(2));
    assert_mentions(misspelt.stderr, &["tests[0].expect", "`outptu`", "--> w.test.yaml"]);
    let late = "{workflow: w.yaml, tests: [{name: a, events: [{type: go, afetr: PT1H}], expect: {}}]}";
    assert_mentions(folder.write("w.test.yaml", late).run(&["test"]).stderr, &["`afetr`", "did you mean `after`?"]);
}

#[test]
fn test_names_a_component_that_is_needed_and_not_built() {
    let folder = Folder::new();
    folder
        .workflow("w", "  - pay: {call: shop.charge}")
        .write("windlass.toml", "activities.shop.component = 'shop.wasm'");
    let refused = folder.write("w.test.yaml", "{workflow: w.yaml, tests: [{name: a, expect: {}}]}").run(&["test"]);
    assert!(refused.status == Some(2) && !refused.stderr.contains("no activity"), "{refused:?}");
    assert_mentions(refused.stderr, &["shop.wasm", "`windlass build`"]);
}

#[test]
fn graph_draws_the_tasks_in_order() {
    let folder = Folder::new();
    folder.workflow("w", "  - rest: {wait: PT1H}\n  - charge: {call: shop.charge}");
    let chart = folder.succeed(&["graph", "w.yaml"]).stdout;
    assert!(chart.starts_with("flowchart TD\n"), "{chart}");
    let nodes = [r#"t1["rest: Delay"]"#, r#"t2["charge: shop.charge"]"#];
    assert_mentions(chart, &[nodes[0], nodes[1], "start --> t1\n  t1 --> t2\n  t2 --> finish"]);
}

#[test]
fn completions_know_the_commands_and_work_in_bash() {
    let folder = Folder::new();
    for shell in ["zsh", "fish", "powershell"] {
        assert_mentions(folder.succeed(&["completions", shell]).stdout, &["terminate", "dry-run"]);
    }
    let Some(bash) = or_skip(program("bash"), "bash is not installed") else { return };
    folder.write("completions", folder.succeed(&["completions", "bash"]).stdout);
    let script = "source ./completions; COMP_WORDS=(windlass res); COMP_CWORD=1
                  _windlass windlass res windlass; echo $COMPREPLY";
    assert_eq!(Process::spawn(folder.program(bash).args(["-c", script])).finish().stdout, "resume\n");
}
