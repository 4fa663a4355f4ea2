//! The stored form of records: one byte of format version, CBOR with numbered fields and variants, and a checksum.
//!
//! A reader skips a field that it does not know, and gives one that is absent its empty value. So a field can be added
//! under a new number. What an older host must not pass over is added as a variant, which it refuses as newer.

mod archive;
mod bag;
mod codec;
mod format1;
mod layout;
mod packing;
mod parts;
mod pieces;
mod pile;
mod primitives;
mod scroll;
mod seal;
#[cfg(test)]
mod tests;

pub use archive::Archive;
pub(crate) use bag::Bag;
pub use codec::{Reader, Stored, Writer};
pub use format1::Format1;
pub(crate) use packing::Packer;
pub use parts::{PartChanges, StoredPart};
pub(crate) use parts::{PartId, Parts};
pub(crate) use pile::Pile;
pub(crate) use scroll::Scroll;
#[cfg(test)]
pub(crate) use seal::mend as mend_seal;

/// The version of everything that windlass stores.
pub const FORMAT_VERSION: u8 = 2;

/// Why stored bytes cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// A later release wrote them.
    #[error("it is in format version {0}, and this windlass reads up to {FORMAT_VERSION}; use a newer windlass")]
    Newer(u8),
    /// They hold a variant that a later release added.
    #[error("it has a kind of {subject} (number {number}) that this windlass does not know; use a newer windlass")]
    UnknownVariant {
        /// The type.
        subject: &'static str,
        /// The variant.
        number: u32,
    },
    /// They are not what was written.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl FormatError {
    /// Bytes that are not what was written.
    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<minicbor::decode::Error> for FormatError {
    fn from(error: minicbor::decode::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<postcard::Error> for FormatError {
    fn from(error: postcard::Error) -> Self {
        Self::damaged(error)
    }
}

/// What reading gives.
pub type Decoded<T> = Result<T, FormatError>;

/// Something that is stored by itself, after a format version.
pub trait Record: Stored {
    /// Reads it as format 1 had it.
    ///
    /// # Errors
    /// If it is damaged, or that format had no such record.
    fn from_format_1(_: &mut Format1<'_>) -> Decoded<Self> {
        Err(FormatError::damaged("format 1 has no such record"))
    }
}

/// Encodes a record.
pub fn encode(record: &impl Record) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    append(record, &mut bytes);
    bytes
}

/// Encodes a record after those already in `bytes`.
pub fn append(record: &impl Record, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.push(FORMAT_VERSION);
    record.write(&mut Writer::new(bytes, None));
    seal::close(bytes, start);
}

/// Decodes a record.
///
/// # Errors
/// If it is damaged or of a newer format.
pub fn decode<T: Record>(mut bytes: &[u8]) -> Decoded<T> {
    take(&mut bytes)
}

/// Decodes the first of several records, and moves past it.
///
/// # Errors
/// If it is damaged or of a newer format.
pub fn take<T: Record>(bytes: &mut &[u8]) -> Decoded<T> {
    let (record, _) = take_among(bytes, &mut parts::Shelf::default())?;
    Ok(record)
}

/// Decodes a record that may refer to parts, and says which it refers to.
fn take_among<'a, T: Record>(bytes: &mut &'a [u8], shelf: &mut parts::Shelf<'a>) -> Decoded<(T, Vec<PartId>)> {
    match bytes.split_first() {
        Some((&FORMAT_VERSION, body)) => {
            let mut reader = Reader::new(body, shelf);
            let record = T::read(&mut reader).map_err(|error| seal::blame(body, error))?;
            *bytes = seal::check(body, body.len() - reader.rest().len())?;
            Ok((record, reader.into_links()))
        }
        Some((1, body)) => {
            let mut reader = Format1::new(body, shelf.parts());
            let record = T::from_format_1(&mut reader)?;
            *bytes = &body[body.len() - reader.unread_bytes()..];
            Ok((record, reader.into_links()))
        }
        Some((_, body)) if seal::is_whole(body) => Err(FormatError::damaged("its format version has changed")),
        Some((&version, _)) if version > FORMAT_VERSION => Err(FormatError::Newer(version)),
        _ => Err(FormatError::damaged("it has no format version")),
    }
}
