//! Payloads as the tables hold them: the bytes themselves, or the digest of bytes that are stored once.

use bytes::Bytes;
use uuid::Uuid;

use super::keys::{self, Key};
use super::{Database, Tables};
use crate::{Payload, StoreError, StoreResult};

const OWN: u8 = 0;
const SHARED: u8 = 1;

fn digest_in(held: &[u8]) -> Option<Uuid> {
    match held {
        [SHARED, digest @ ..] => Uuid::from_slice(digest).ok(),
        _ => None,
    }
}

impl Tables {
    /// The payload that `held` stands for.
    pub(super) fn payload(&self, held: Bytes) -> StoreResult<Payload> {
        let Some(digest) = digest_in(&held) else { return Ok(held.slice(held.len().min(1)..).into()) };
        let bytes = self.get(&keys::shared(digest))?.ok_or_else(|| StoreError::damaged("a shared value is missing"))?;
        Ok(Payload { bytes: bytes.into(), digest: Some(digest) })
    }
}

impl Database {
    /// What stands for `payload` until it is let go.
    pub(super) fn hold(&mut self, payload: &Payload) -> StoreResult<Vec<u8>> {
        let Some(digest) = payload.digest else { return Ok([&[OWN], &payload.bytes[..]].concat()) };
        let references: u64 = self.tables.record(&keys::references(digest))?.unwrap_or(0);
        if references == 0 {
            self.tables.add(keys::shared(digest), &payload.bytes[..]);
        }
        self.tables.put_record(keys::references(digest), &(references + 1));
        Ok([&[SHARED], &digest.as_bytes()[..]].concat())
    }

    pub(super) fn let_go(&mut self, held: &[u8]) -> StoreResult<()> {
        digest_in(held).map_or(Ok(()), |digest| self.drop_reference(digest))
    }

    fn drop_reference(&mut self, digest: Uuid) -> StoreResult<()> {
        match self.tables.record::<u64>(&keys::references(digest))? {
            Some(references @ 2..) => self.tables.put_record(keys::references(digest), &(references - 1)),
            _ => {
                self.tables.remove(keys::references(digest));
                self.tables.remove(keys::shared(digest));
            }
        }
        Ok(())
    }

    pub(super) fn add_payload(&mut self, key: Key, payload: &Payload) -> StoreResult<()> {
        let held = self.hold(payload)?;
        self.tables.add(key, held);
        Ok(())
    }

    pub(super) fn remove_payload(&mut self, key: Key) -> StoreResult<()> {
        if let Some(digest) = self.tables.with(&key, digest_in)?.flatten() {
            self.drop_reference(digest)?;
        }
        self.tables.remove(key);
        Ok(())
    }
}
