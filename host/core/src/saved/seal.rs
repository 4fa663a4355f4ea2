//! The checksum at the end of a record.

use std::sync::LazyLock;

use crc32fast::Hasher;

use super::{Decoded, FORMAT_VERSION, FormatError};

const SEAL_BYTES: usize = 4;

/// The version takes part, so that a record of a later format is not taken for a damaged one of this.
fn seal_of(body: &[u8]) -> [u8; SEAL_BYTES] {
    // Making one looks at what the processor can do.
    static BEGUN: LazyLock<Hasher> = LazyLock::new(|| Hasher::new_with_initial(FORMAT_VERSION.into()));
    let mut hasher = BEGUN.clone();
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Ends the record whose version is at `start`.
pub(super) fn close(bytes: &mut Vec<u8>, start: usize) {
    let seal = seal_of(&bytes[start + 1..]);
    bytes.extend(seal);
}

/// Checks the seal after the first `length` bytes, and returns what follows it.
pub(super) fn check(bytes: &[u8], length: usize) -> Decoded<&[u8]> {
    let (body, rest) = bytes.split_at(length);
    match rest.split_first_chunk() {
        Some((seal, rest)) if *seal == seal_of(body) => Ok(rest),
        _ => Err(FormatError::damaged("its checksum is wrong")),
    }
}

/// The body of a record that nothing follows.
pub(super) fn open(bytes: &[u8]) -> Decoded<&[u8]> {
    let length = bytes.len().saturating_sub(SEAL_BYTES);
    check(bytes, length)?;
    Ok(&bytes[..length])
}

/// Whether `bytes` begin with a record of this format, whatever its type.
pub(super) fn is_whole(bytes: &[u8]) -> bool {
    let mut cbor = minicbor::Decoder::new(bytes);
    cbor.skip().is_ok() && check(bytes, cbor.position()).is_ok()
}

/// Damage can look like the work of a later release.
pub(super) fn blame(bytes: &[u8], error: FormatError) -> FormatError {
    match error {
        FormatError::UnknownVariant { .. } if !is_whole(bytes) => FormatError::damaged("its checksum is wrong"),
        error => error,
    }
}

/// Makes the checksum fit again, so that a test of damage reaches what lies behind it.
#[cfg(test)]
pub(crate) fn mend(bytes: &mut Vec<u8>) {
    if bytes.len() > SEAL_BYTES {
        bytes.truncate(bytes.len() - SEAL_BYTES);
        close(bytes, 0);
    }
}
