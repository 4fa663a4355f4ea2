//! Files at and over the limits.

use super::*;

fn messages(body: &str) -> Vec<String> {
    load("w.yaml", &format!("{HEADER}{body}")).diagnostics.into_iter().map(|found| found.message).collect()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

#[test]
fn tasks() {
    let tasks = |count| format!("do:\n{}", lines(count, |n| format!("- t{n}: {{set: .a + {n}, then: t{}}}", n / 2)));
    assert_eq!(workflow(&tasks(limits::TASKS)).tasks.len(), limits::TASKS + 1);
    assert_eq!(messages(&tasks(limits::TASKS + 5)), ["the workflow has more than 20000 tasks"]);
}

#[test]
fn tasks_within_tasks() {
    let nested = |depth| format!("do: {}[]{}", "[a: {fork: {branches: ".repeat(depth), "}}]".repeat(depth));
    let nested = |depth: usize| nested(depth - 1).replace("[]", "[leaf: {set: .}]");
    assert!(crate::graph::mermaid(&workflow(&nested(limits::TASK_DEPTH))).contains("leaf"));
    assert_eq!(messages(&nested(limits::TASK_DEPTH + 1)), ["tasks nest more than 32 deep"]);
}

#[test]
fn functions_count_towards_the_depth() {
    let chain = |count| {
        let functions = lines(count, |n| format!("    f{n}: {{call: f{}}}", n + 1));
        format!("do: [a: {{call: f0}}]\nuse:\n  functions:\n{functions}")
    };
    workflow(&chain(limits::TASK_DEPTH - 1));
    for count in [limits::TASK_DEPTH, 10_000] {
        assert_eq!(messages(&chain(count))[0], "through this call, tasks nest more than 32 deep");
    }
}

#[test]
fn branches() {
    let fork =
        |count| format!("do:\n- a:\n   fork:\n    branches:\n{}", lines(count, |n| format!("    - b{n}: {{set: .}}")));
    workflow(&fork(limits::FAN_OUT));
    assert_eq!(messages(&fork(limits::FAN_OUT + 1)), ["`fork` has 10001 branches; the limit is 10000"]);
}

#[test]
fn bytes() {
    let padding = "#".repeat(limits::DEFINITION_BYTES + 1 - HEADER.len());
    assert_eq!(messages(&padding), ["the file is 4194305 bytes; the limit is 4194304"]);
    assert_eq!(
        messages(&format!("do: [{}: {{set: .}}]", "n".repeat(257))),
        ["a task's name must be 1 to 256 bytes long"]
    );
}

#[test]
fn nesting_in_the_file() {
    let through_aliases = lines(300, |n| format!("- &a{} [*a{n}]", n + 1));
    let deep = ["[".repeat(100_000), "[".repeat(100_000) + &"]".repeat(100_000), "- ".repeat(100_000)];
    for source in deep.into_iter().chain([format!("- &a0 x\n{through_aliases}")]) {
        assert_eq!(parse_data("d", &source).unwrap_err().message, "lists and objects nest more than 200 deep");
    }
    let deepest = "[".repeat(limits::FILE_DEPTH) + &"]".repeat(limits::FILE_DEPTH);
    assert_eq!(parse_data("d", &deepest).unwrap().depth(), limits::FILE_DEPTH);
}

#[test]
fn expansion() {
    let doubling = lines(60, |n| format!("a{}: &a{0} [*a{n}, *a{n}]", n + 1));
    assert_eq!(
        messages(&format!("a0: &a0 x\n{doubling}")),
        ["with its aliases expanded, the file is over the limit of 4194304 bytes"]
    );
    let large = format!("use: {{errors: {{e: {{status: 1, type: {}}}}}}}\n", "x".repeat(100_000));
    let uses = lines(200, |n| format!("- t{n}: {{raise: {{error: e}}}}"));
    assert_eq!(
        messages(&format!("{large}do:\n{uses}")),
        ["the parts taken from `use` add up to more than 16777216 bytes"]
    );
}

#[test]
fn errors() {
    let found = messages(&format!("do:\n{}", lines(500, |n| format!("- t{n}: {{set: ., then: nowhere}}"))));
    assert_eq!((found.len(), &*found[100]), (101, "there are more than 100 errors"));
}
