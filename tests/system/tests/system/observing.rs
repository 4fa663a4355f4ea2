//! Setting a folder up with workflows, and seeing what became of them.

use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde_json::Value;
use windlass_test_support::{Finished, Folder, workflow};

/// A task that waits for an event of type `go`, and outputs its data.
pub const AWAIT_GO: &str = "  - go: {listen: {to: {one: {with: {type: go}}}}, output: {as: '.[0]'}}";

pub trait Observing {
    /// Writes `NAME.yaml`.
    fn workflow(&self, name: &str, tasks: &str) -> &Self;

    /// Runs a command that must succeed.
    fn succeed(&self, arguments: &[&str]) -> Finished;

    /// What a command prints with `--json`.
    #[track_caller]
    fn ask(&self, arguments: &[&str]) -> Value {
        self.succeed(&[arguments, &["--json"]].concat()).json(0)
    }

    /// The entries of an instance's history that record `event`.
    #[track_caller]
    fn entries(&self, id: &str, event: &str) -> Vec<Value> {
        items(&self.ask(&["history", id])).iter().filter(|entry| entry["event"] == event).cloned().collect()
    }
}

impl Observing for Folder {
    fn workflow(&self, name: &str, tasks: &str) -> &Self {
        self.write(&format!("{name}.yaml"), workflow(name, tasks))
    }

    #[track_caller]
    fn succeed(&self, arguments: &[&str]) -> Finished {
        let finished = self.run(arguments);
        assert_eq!(finished.status, Some(0), "{arguments:?}\n{}\n{}", finished.stdout, finished.stderr);
        finished
    }
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list"))
}

/// One member of each item, as text.
#[track_caller]
pub fn column<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| item[member].as_str().unwrap_or_default()).collect()
}

#[track_caller]
pub fn time(text: &Value) -> DateTime<Utc> {
    text.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| panic!("{text} is no time"))
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// Everything in a folder, at any depth, in order.
pub fn tree(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| [vec![path.clone()], tree(&path)].concat()).collect()
}
