//! Reading a user's files, within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use windlass_core::diagnostic::Position;
use windlass_core::{Diagnostic, limits};

pub fn refusal(path: &Path, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).at(path.display().to_string(), None)
}

/// Reads a file of at most `limit` bytes.
///
/// # Errors
/// If it cannot be read, or is larger.
pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|error| refusal(path, format!("cannot read the file: {error}")))? {
        length if length > limit => Err(refusal(path, format!("the file is over the limit of {limit} bytes"))),
        _ => Ok(bytes),
    }
}

/// Reads a workflow, settings or test file as text.
///
/// # Errors
/// If it cannot be read, is over 4 MiB, or is not UTF-8.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    as_text(&path.display().to_string(), read_file(path, limits::DEFINITION_BYTES)?)
}

/// The bytes of a file as text.
///
/// # Errors
/// If they are not UTF-8.
pub fn as_text(file: &str, bytes: Vec<u8>) -> Result<String, Diagnostic> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
        Diagnostic::new("the file is not UTF-8").at(file, position(&valid, valid.len())).help("save it as UTF-8")
    })
}

pub fn position(text: &str, offset: usize) -> Position {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
    Position { line: before.matches('\n').count() as u32 + 1, column: line.chars().count() as u32 + 1 }
}
