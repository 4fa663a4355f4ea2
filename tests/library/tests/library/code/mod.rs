//! Workflows in code, in each language. The probes' workflow `script` does what its input says.

mod bodies;
mod steps;

use std::time::Duration;

use serde_json::{Value, json};
use windlass::testing::{Answer, Outcome, WorkflowTest};
use windlass::{Bundle, Component, ErrorKind, Native, Problem};
use windlass_test_support::optional_guest;

use crate::setup::*;

/// Makes a test of each `check(Component)` for each language.
macro_rules! in_each_language {
    ($($check:ident),+ $(,)?) => {
        $(mod $check {
            fn check(language: &str) {
                crate::code::probe(language).into_iter().for_each(super::$check);
            }

            #[test]
            fn rust() {
                check("rust");
            }

            #[test]
            fn python() {
                check("python");
            }

            #[test]
            fn typescript() {
                check("typescript");
            }
        })+
    };
}
use in_each_language;

fn probe(language: &str) -> Option<Component> {
    Some(Component::from_file(optional_guest(&format!("{language}-probe"))?).unwrap())
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn with_probe(probe: Component) -> Bundle {
    let twice = "- it: {set: '${ . * 2 }'}";
    let parent = "- it: {run: {workflow: {namespace: probe, name: script, version: latest}}}";
    flows(&[("twice", twice), ("parent", parent)]).component("probe", probe)
}

/// `echo` returns its input, `slow` does so after a minute, and `broken` always fails.
fn test_of(probe: Component) -> WorkflowTest {
    let slow = |_, input: Value| async {
        tokio::time::sleep(seconds(60)).await;
        Ok::<_, Problem>(input)
    };
    WorkflowTest::new(with_probe(probe))
        .compile_cache(Some(compile_cache()))
        .mock("echo", [])
        .native(Native::new("slow", slow))
        .mock("broken", [down()])
}

fn down() -> Answer {
    Answer::error(Problem::new(ErrorKind::Communication, "it is down"))
}

fn call(name: &str, input: impl Into<Value>) -> Value {
    json!({"op": "call", "name": name, "input": input.into()})
}

fn script(test: WorkflowTest, ops: Value) -> Outcome {
    test.run("probe.script", &json!({ "ops": ops })).unwrap()
}

#[track_caller]
fn output(outcome: &Outcome) -> Value {
    assert_eq!(outcome.instance.status, windlass::Status::Completed, "{:?}", outcome.instance.error);
    json!(outcome.instance.output)
}

/// Each call of a mock, as `ACTIVITY INPUT@SECONDS`.
fn trace(outcome: &Outcome) -> String {
    let calls = outcome.calls.iter().filter(|call| !call.activity.starts_with("probe."));
    let calls = calls.map(|call| format!("{} {}@{}", call.activity, json!(call.input), call.after.as_secs()));
    calls.collect::<Vec<_>>().join(", ")
}
