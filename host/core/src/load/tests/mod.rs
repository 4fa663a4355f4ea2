mod definitions;
mod docs;
mod endpoints;
mod examples;
mod files;
mod fuzz;
mod refusals;
mod schedules;
mod sizes;
mod stored;

use super::*;

pub(crate) const HEADER: &str = "document: {dsl: '1.0.3', namespace: test, name: sample, version: '1.0.0'}\n";

/// Loads a whole file that must have no errors.
#[track_caller]
pub(crate) fn accepted(source: &str) -> Definition {
    let loaded = load("w.yaml", source);
    let Some(definition) = loaded.definition else { panic!("{}\n{source}", printed(&loaded)) };
    definition
}

/// Loads `body` under [`HEADER`].
#[track_caller]
pub(crate) fn workflow(body: &str) -> Definition {
    accepted(&format!("{HEADER}{body}"))
}

/// Each diagnostic on one line.
fn printed(loaded: &Loaded) -> String {
    let lines = loaded.diagnostics.iter().map(|diagnostic| {
        let Position { line, column } = diagnostic.position.unwrap();
        format!("{line}:{column} {} | {}", diagnostic.message, diagnostic.help.as_ref().unwrap())
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The standard's schema, examples and conformance kit. Without them a test is skipped, which CI does not allow.
pub(crate) fn standard_folder() -> Option<std::path::PathBuf> {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/spec");
    let folder = std::path::PathBuf::from(std::env::var_os("WINDLASS_SPEC").unwrap_or(beside.into()));
    if folder.is_dir() {
        return Some(folder);
    }
    assert!(std::env::var_os("CI").is_none(), "set WINDLASS_SPEC to a checkout of the Open Workflow specification");
    // Written directly, since the test harness hides what a passing test prints.
    let notice = b"skipped: WINDLASS_SPEC does not name a checkout of the Open Workflow specification\n";
    std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    None
}

/// The diagnostics for `body` under [`HEADER`].
fn refusal(body: &str) -> String {
    printed(&load("w.yaml", &format!("{HEADER}{body}")))
}

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

struct NoVariables;

impl crate::expression::Scope for NoVariables {
    fn variable(&self, _: &str) -> Value {
        Value::Null
    }

    fn now(&self) -> crate::Time {
        crate::Time::UNIX_EPOCH
    }
}

/// The same cases on every run; `PROPTEST_CASES` says how many.
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
