//! The stored form of state, letters and history: postcard, after one byte of format version.

mod parts;
mod pile;
pub mod stamp;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use parts::PartChanges;
pub(crate) use parts::{Parts, deserialize_value, serialize_value};
pub(crate) use pile::Pile;

/// The version of everything that windlass stores.
pub const FORMAT_VERSION: u8 = 1;

/// Why stored bytes cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// A later release wrote them.
    #[error("it is in format version {0}, and this windlass reads up to {FORMAT_VERSION}; use a newer windlass")]
    Newer(u8),
    /// They are not what was written.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl From<postcard::Error> for FormatError {
    fn from(error: postcard::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// Encodes a record.
pub fn encode<T: Serialize + ?Sized>(record: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    append(record, &mut bytes);
    bytes
}

/// Encodes a record after those already in `bytes`.
pub fn append<T: Serialize + ?Sized>(record: &T, bytes: &mut Vec<u8>) {
    bytes.push(FORMAT_VERSION);
    postcard::to_io(record, bytes).expect("records have a postcard form");
}

/// Decodes a record.
///
/// # Errors
/// If it is damaged or of a newer format.
pub fn decode<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T, FormatError> {
    take(&mut bytes)
}

/// Decodes the first of several records, and moves past it.
///
/// # Errors
/// If it is damaged or of a newer format.
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, FormatError> {
    match bytes.split_first() {
        Some((&FORMAT_VERSION, body)) => {
            let (record, rest) = postcard::take_from_bytes(body)?;
            *bytes = rest;
            Ok(record)
        }
        Some((&version, _)) if version > FORMAT_VERSION => Err(FormatError::Newer(version)),
        _ => Err(FormatError::Damaged("it has no format version".into())),
    }
}
