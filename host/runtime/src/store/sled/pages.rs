//! sled itself, used so that a power cut cannot take what it was given.
//!
//! - `flush` only starts the write-out, so the file is synced after it.
//! - A page over 128 KiB becomes a blob file that sled never syncs, so values are stored in small chunks.
//! - sled reuses a segment once it has flushed the pages that moved out of it, so syncs come more often than segments.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use windlass_core::saved::FormatError;

use crate::store::local::Layer;
use crate::store::{StoreError, StoreResult};

/// The most that one sled value holds.
pub(crate) const CHUNK_BYTES: usize = 4 << 10;
/// sled writes each byte a few times, and its segments are 512 KiB.
const BYTES_BETWEEN_SYNCS: usize = 128 << 10;
/// sled's cache takes several times its stated size.
const CACHE_BYTES: u64 = 8 << 20;

/// The first byte of a stored value: the rest is the value, or the number of its chunks.
const WHOLE: u8 = 0;
const CHUNKED: u8 = 1;

#[derive(Clone)]
pub(crate) struct Pages {
    tree: sled::Db,
    file: Arc<File>,
}

pub(super) fn stopped(error: impl std::fmt::Display) -> StoreError {
    StoreError::Stopped(error.to_string())
}

fn failed(error: sled::Error) -> StoreError {
    if let sled::Error::Io(error) = error { stopped(error) } else { stopped(error) }
}

fn chunk_key(key: &[u8], index: u32) -> Vec<u8> {
    [b"~", key, &index.to_be_bytes()].concat()
}

fn chunk_count(stored: &[u8]) -> u32 {
    match stored {
        [CHUNKED, a, b, c, d] => u32::from_be_bytes([*a, *b, *c, *d]),
        _ => 0,
    }
}

impl Pages {
    pub(super) fn open(folder: &Path) -> sled::Result<Self> {
        // Its own flusher would move pages and reuse segments between our syncs.
        let open = || sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
        let tree = std::panic::catch_unwind(open)
            .unwrap_or_else(|_| Err(std::io::Error::other("its pages are damaged").into()))?;
        Ok(Self { tree, file: Arc::new(File::options().write(true).open(folder.join("db"))?) })
    }

    pub fn get(&self, key: &[u8]) -> StoreResult<Option<Vec<u8>>> {
        self.tree.get(key).map_err(failed)?.map(|stored| self.whole(key, &stored)).transpose()
    }

    /// Keys with their values as stored, for [`whole`](Self::whole).
    pub fn range(
        &self,
        from: &[u8],
        to: &[u8],
    ) -> impl DoubleEndedIterator<Item = StoreResult<(sled::IVec, sled::IVec)>> + use<> {
        self.tree.range(from..to).map(|entry| entry.map_err(failed))
    }

    pub fn whole(&self, key: &[u8], stored: &[u8]) -> StoreResult<Vec<u8>> {
        if let [WHOLE, value @ ..] = stored {
            return Ok(value.to_vec());
        }
        let mut value = Vec::new();
        for index in 0..chunk_count(stored) {
            let chunk = self.tree.get(chunk_key(key, index)).map_err(failed)?;
            value.extend_from_slice(&chunk.ok_or_else(|| FormatError::Damaged("a chunk is missing".into()))?);
        }
        Ok(value)
    }

    /// Writes a layer durably. It need not be atomic, since the journal holds it until this returns.
    pub(super) fn write(&self, layer: &Layer) -> StoreResult<()> {
        let mut unsynced = 0;
        for (key, slot) in layer {
            self.set(&key.0, slot.value.as_deref(), &mut unsynced)?;
        }
        self.sync()
    }

    pub(super) fn put_durably(&self, key: &[u8], value: &[u8]) -> StoreResult<()> {
        self.set(key, Some(value), &mut 0)?;
        self.sync()
    }

    fn set(&self, key: &[u8], value: Option<&[u8]>, unsynced: &mut usize) -> StoreResult<()> {
        let mut chunks = 0;
        let Some(value) = value else {
            // The chunks go first: after a crash, only the value leads to them.
            let Some(old) = self.tree.get(key).map_err(failed)? else { return Ok(()) };
            (0..chunk_count(&old)).try_for_each(|index| self.swap(&chunk_key(key, index), None, unsynced).map(drop))?;
            return self.swap(key, None, unsynced).map(drop);
        };
        let stored = if value.len() > CHUNK_BYTES {
            for chunk in value.chunks(CHUNK_BYTES) {
                self.swap(&chunk_key(key, chunks), Some(chunk), unsynced)?;
                chunks += 1;
            }
            [&[CHUNKED][..], &chunks.to_be_bytes()].concat()
        } else {
            [&[WHOLE], value].concat()
        };
        let old = self.swap(key, Some(&stored), unsynced)?;
        let surplus = chunks..old.map_or(0, |old| chunk_count(&old));
        surplus.into_iter().try_for_each(|index| self.swap(&chunk_key(key, index), None, unsynced).map(drop))
    }

    fn swap(&self, key: &[u8], stored: Option<&[u8]>, unsynced: &mut usize) -> StoreResult<Option<sled::IVec>> {
        let old = match stored {
            Some(stored) => self.tree.insert(key, stored),
            None => self.tree.remove(key),
        };
        let old = old.map_err(failed)?;
        *unsynced += key.len() + stored.or(old.as_deref()).map_or(0, <[u8]>::len);
        if *unsynced >= BYTES_BETWEEN_SYNCS {
            *unsynced = 0;
            self.sync()?;
        }
        Ok(old)
    }

    fn sync(&self) -> StoreResult<()> {
        self.tree.flush().map_err(failed)?;
        self.file.sync_data().map_err(stopped)
    }
}
