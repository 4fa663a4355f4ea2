//! Why a file or deployment was refused: the place, the cause and the way out.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in a file. Both numbers count from 1, the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// One reason for a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// The cause.
    pub message: String,
    /// The file, as the user named it.
    pub file: Option<String>,
    /// The place in that file.
    pub position: Option<Position>,
    /// The way out.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A diagnostic with only a cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), file: None, position: None, help: None }
    }

    /// Names the place.
    #[must_use]
    pub fn at(self, file: impl Into<String>, position: impl Into<Option<Position>>) -> Self {
        Self { file: Some(file.into()), position: position.into(), ..self }
    }

    /// Names the way out.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Points out a character that looks like a space, if `source` has one on this line or the one before.
    #[must_use]
    pub fn noting_odd_spaces(self, source: &str) -> Self {
        let last = self.position.map_or(0, |position| position.line as usize);
        let odd = source.lines().zip(1..=last).skip(last.saturating_sub(2)).find_map(|(line, number)| {
            let is_odd = |letter: &char| !letter.is_ascii() && letter.is_whitespace() || *letter == '\u{200b}';
            let (letter, column) = line.chars().zip(1..).find(|(letter, _)| is_odd(letter))?;
            Some(format!("line {number} has U+{:04X} at column {column}, which is not a plain space", letter as u32))
        });
        Self { help: odd.into_iter().chain(self.help).reduce(|odd, help| format!("{odd}; {help}")), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", self.message)?;
        if let Some(file) = &self.file {
            write!(f, "\n  --> {file}")?;
            if let Some(Position { line, column }) = self.position {
                write!(f, ":{line}:{column}")?;
            }
        }
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `word` is probably a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = (word.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Names in a sentence: "`a`, `b` and `c`". A long list is cut short.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    if let more @ 1.. = names.count() {
        shown.push(format!("{more} more"));
    }
    match shown.split_last() {
        None => "nothing".into(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}
