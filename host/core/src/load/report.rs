//! Collects the faults of one file.

use std::collections::BTreeMap;

use crate::Diagnostic;
use crate::diagnostic::{Position, listed, nearest};
use crate::problem::shortened;

/// Looking for a likely spelling takes time for each fault, and nobody reads on past this many.
const SHOWN: usize = 100;
/// Help may list the user's own names, which can be of any length.
const HELP_BYTES: usize = 1000;

/// Faults by position and message, with their help. Text that is used in several places is reported once.
#[derive(Default)]
pub(super) struct Report {
    faults: BTreeMap<(Position, String), String>,
    first_left_out: Option<Position>,
    count: usize,
    /// The text is stored already, so only what makes it unreadable counts.
    is_lenient: bool,
}

impl Report {
    pub fn lenient() -> Self {
        Self { is_lenient: true, ..Self::default() }
    }

    pub fn is_lenient(&self) -> bool {
        self.is_lenient
    }

    /// Reports a fault that an earlier release let through. The loader must go on as that release did.
    pub fn object(&mut self, position: Position, message: impl Into<String>, help: impl Into<String>) {
        if !self.is_lenient {
            self.add(position, message, help);
        }
    }

    pub fn add(&mut self, position: Position, message: impl Into<String>, help: impl Into<String>) {
        self.count += 1;
        let key = (position, message.into());
        if self.faults.len() < SHOWN {
            self.faults.insert(key, shortened(&help.into(), HELP_BYTES));
        } else if !self.faults.contains_key(&key) {
            self.first_left_out.get_or_insert(position);
        }
    }

    /// Grows with every fault, repeated or not.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn has_fault_at(&self, position: Position) -> bool {
        self.faults.range((position, String::new())..).next().is_some_and(|((found, _), _)| *found == position)
    }

    /// Help for a `word` that is none of `known`: the likely one, or else all of them after `introduction`.
    pub fn suggest<'a>(&self, word: &str, introduction: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
        if self.first_left_out.is_some() {
            return String::new();
        }
        match nearest(&shortened(word, crate::limits::NAME_BYTES), known.clone()) {
            Some(likely) => format!("did you mean `{likely}`?"),
            None => format!("{introduction} {}", listed(known)),
        }
    }

    pub fn into_diagnostics(self, file: &str, source: &str) -> Vec<Diagnostic> {
        let rest = self.first_left_out.map(|position| {
            ((position, format!("there are more than {SHOWN} errors")), "correct these to see the rest".to_owned())
        });
        let faults = self.faults.into_iter().chain(rest);
        faults
            .map(|((position, message), help)| {
                Diagnostic::new(message).at(file, position).help(help).noting_odd_spaces(source)
            })
            .collect()
    }
}

/// The user's text in a message.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 80).replace(char::is_control, " "))
}
