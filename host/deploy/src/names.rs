//! What ids and names may look like. They go into keys, URLs, logs and terminals.

use crate::{Error, Result};

const ID_BYTES: usize = 255;
const NAME_BYTES: usize = 64;

fn check(subject: &str, text: &str, most_bytes: usize, is_allowed: impl Fn(char) -> bool) -> Result<()> {
    let cause = match text.chars().find(|letter| !is_allowed(*letter)) {
        _ if text.is_empty() => "is empty".into(),
        _ if text.len() > most_bytes => format!("is {} bytes; the limit is {most_bytes}", text.len()),
        _ if text == "." || text == ".." => format!("cannot be `{text}`, which no URL can hold"),
        Some(letter) => format!("cannot hold {letter:?}"),
        None => return Ok(()),
    };
    Err(Error::Invalid(format!("{subject} {cause}")))
}

/// Checks that `id` can be an instance's: 1 to 255 bytes, with no control characters.
///
/// # Errors
/// [`Error::Invalid`], with the cause.
pub fn check_instance_id(id: &str) -> Result<()> {
    // That of an earlier run has its time of start added.
    let most_bytes = if id.starts_with('$') { 2 * ID_BYTES } else { ID_BYTES };
    check("an instance id", id, most_bytes, |letter| !letter.is_control())
}

/// Like [`check_instance_id`], for a start: ids that begin with `$` are the runtime's own.
///
/// # Errors
/// As there.
pub fn check_new_instance_id(id: &str) -> Result<()> {
    check_instance_id(id)?;
    if id.starts_with('$') { Err(Error::Invalid("an instance id cannot start with `$`".into())) } else { Ok(()) }
}

pub fn check_host_id(id: &str) -> Result<()> {
    check("a host id", id, ID_BYTES, |letter| !letter.is_control())
}

/// Checks that `name` can be a tenant's: up to 64 bytes of letters, digits, `-`, `_` and `.`.
///
/// # Errors
/// [`Error::Invalid`], with the cause.
pub fn check_tenant(name: &str) -> Result<()> {
    check("a tenant's name", name, NAME_BYTES, |letter| letter.is_alphanumeric() || "-_.".contains(letter))
}

pub fn check_bucket(name: &str) -> Result<()> {
    check("a bucket's name", name, NAME_BYTES, |letter| letter.is_alphanumeric() || "-_.".contains(letter))
}

pub fn check_project(name: &str) -> Result<()> {
    check("a project's name", name, ID_BYTES, |letter| !letter.is_control())
}

pub fn check_worker_activity(name: &str) -> Result<()> {
    check("the name of a worker's activity", name, ID_BYTES, |letter| {
        letter.is_alphanumeric() || "-_.".contains(letter)
    })
}
