//! The exact text of each refusal.

use super::*;

/// Cases apart by a blank line: a file, then its diagnostics on lines that start with `! `. A file with no `document`
/// gets [`HEADER`] as its first line.
pub(super) fn cases() -> impl Iterator<Item = (String, String)> {
    include_str!("refusals.txt").trim_end().split("\n\n").map(|case| {
        let (source, expected) = case.split_once("\n! ").unwrap();
        let header = if source.starts_with("document") { "" } else { HEADER };
        (format!("{header}{source}\n"), expected.replace("\n! ", "\n"))
    })
}

#[test]
fn each_refusal_names_the_place_the_cause_and_the_way_out() {
    for (source, expected) in cases() {
        let loaded = load("w.yaml", &source);
        assert_eq!(printed(&loaded), expected, "\n{source}");
        assert!(loaded.definition.is_none());
    }
}

#[test]
fn a_diagnostic_names_its_file() {
    let loaded = load("order.yaml", &format!("{HEADER}do:\n  - nap: {{wait: 5s}}\n"));
    assert_eq!(
        loaded.diagnostics[0].to_string(),
        "error: `5s` is not a duration such as `PT5S` or `{seconds: 5}`\n  --> order.yaml:3:17\nhelp: write `wait: PT5S`"
    );
}

#[test]
fn what_is_no_workflow_says_so() {
    let help = "start with `document: {dsl: '1.0.3', namespace: default, name: my-workflow, version: '1.0.0'}`";
    for (source, kind) in [("", "empty"), ("- a", "a list"), ("hello", "a string")] {
        let expected =
            format!("1:1 a workflow is an object with `document` and `do`, but this file is {kind} | {help}");
        assert_eq!(printed(&load("w.yaml", source)), expected);
    }
}
