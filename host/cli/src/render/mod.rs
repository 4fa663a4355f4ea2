//! Text for people. Whatever came from a workflow or plugin is made safe for a terminal first.

pub mod history;
pub mod instance;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;
use windlass::Time;

/// A line on standard output.
pub fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{line}")
}

/// A line on standard error. If nobody reads it, the work goes on.
pub fn note(line: impl Display) {
    drop(io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// JSON on standard output: indented for a terminal, and one line for a program.
pub fn say_json(value: &impl Serialize) -> io::Result<()> {
    say(if io::stdout().is_terminal() {
        safe_lines(&serde_json::to_string_pretty(value)?)
    } else {
        serde_json::to_string(value)?
    })
}

/// With control characters spelled out, so that it stays on its line and cannot steer the terminal.
pub fn safe(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

pub fn safe_lines(text: &str) -> String {
    itertools::join(text.lines().map(safe), "\n")
}

pub fn time(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// Enough of a digest to name its deployment by.
pub fn short_digest(digest: &str) -> &str {
    digest.get(..12).unwrap_or(digest)
}

pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rows in aligned columns.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| safe(&cell))).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        itertools::join(cells, "  ").trim_end().to_owned()
    };
    itertools::join(rows.iter().map(line), "\n")
}

pub fn table_under<const COLUMNS: usize>(
    heading: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    table(std::iter::once(heading.map(String::from)).chain(rows))
}

/// Says how long work is going, once a second. Short work says nothing.
pub struct Progress(Mutex<Instant>);

impl Progress {
    pub fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub fn update(&self, line: impl FnOnce() -> String) {
        if let Ok(mut last) = self.0.lock()
            && last.elapsed() >= Duration::from_secs(1)
        {
            *last = Instant::now();
            note(line());
        }
    }
}

/// Says what is being waited for, if that takes a while.
pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(Duration::from_secs(2), &mut work).await {
        return result;
    }
    note(format!("{what}…"));
    work.await
}
