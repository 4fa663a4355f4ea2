//! The types of the events that say what happens to instances.

use crate::history::{Entry, Happening};

/// How every such type begins.
pub const PREFIX: &str = "io.serverlessworkflow.";

/// Each change that is told, and whether it is told of workflows and of tasks.
const CHANGES: [(Happening, &str, &[&str]); 7] = [
    (Happening::Started, "started", &["workflow", "task"]),
    (Happening::Completed, "completed", &["workflow", "task"]),
    (Happening::Faulted, "faulted", &["workflow", "task"]),
    (Happening::Cancelled, "cancelled", &["workflow", "task"]),
    (Happening::Suspended, "suspended", &["workflow"]),
    (Happening::Resumed, "resumed", &["workflow"]),
    (Happening::Retrying, "retried", &["task"]),
];

fn spelled(subject: &str, change: &str) -> String {
    format!("{PREFIX}{subject}.{change}.v1")
}

/// The type of the event that an entry of history is, if it is one.
pub fn type_of(entry: &Entry) -> Option<String> {
    let (_, change, _) = CHANGES.iter().find(|(happening, ..)| *happening == entry.event)?;
    Some(spelled(if entry.task.is_some() { "task" } else { "workflow" }, change))
}

/// Every type that is ever sent.
pub(crate) fn types() -> Vec<String> {
    CHANGES.iter().flat_map(|(_, change, subjects)| subjects.iter().map(|subject| spelled(subject, change))).collect()
}

/// Whether this text, which may be a regular expression or jq, is after lifecycle events.
pub(crate) fn is_mentioned_in(text: &str) -> bool {
    let text = text.replace('\\', "").replace("[.]", ".");
    text.split(PREFIX.trim_end_matches('.')).skip(1).any(|rest| {
        let next_word: String = rest.chars().skip(1).take_while(char::is_ascii_alphabetic).collect();
        ["", "workflow", "task"].contains(&next_word.as_str())
    })
}
