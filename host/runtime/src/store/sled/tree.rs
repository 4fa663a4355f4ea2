//! sled itself, used so that a power cut cannot take what it was given, and so that it opens quickly.
//!
//! - `flush` only starts the write-out, so the file is synced after it.
//! - A page over 128 KiB becomes a blob file that sled never syncs, so values must be small.
//! - sled reuses a segment once it has flushed the pages that moved out of it, so syncs come more often than segments.
//! - It writes a snapshot only when it opens, and next time reads all that came after. So it is reopened now and then.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;
use sled::IVec;

use super::journal::sync_folder;
use super::{LOCK_WAIT, recovery, retry};
use crate::store::{StoreError, StoreResult};

/// sled writes each byte a few times, and its segments are 512 KiB.
const BYTES_BETWEEN_SYNCS: u64 = 128 << 10;
/// sled's cache takes several times its stated size.
const CACHE_BYTES: u64 = 4 << 20;
/// Readers wait while sled reopens, for a time that grows with what was written and with the file.
const BYTES_BETWEEN_SNAPSHOTS: u64 = 32 << 20;
const SNAPSHOTS_FOR_EACH_FILE_SIZE: u64 = 16;
/// With less, the next opening is quick as it is.
const BYTES_FOR_A_LAST_SNAPSHOT: u64 = 1 << 20;

/// Any thread may read it, and one at a time may write.
pub(super) struct Tree {
    folder: PathBuf,
    /// Absent if reopening has failed.
    sled: RwLock<Option<sled::Db>>,
    file: File,
    unsynced_bytes: AtomicU64,
    bytes_since_snapshot: AtomicU64,
}

pub(super) fn stopped(error: impl std::fmt::Display) -> StoreError {
    StoreError::Stopped(error.to_string())
}

/// sled passes an error between its threads as debugging text.
fn plain(error: sled::Error) -> io::Error {
    let text = error.to_string();
    let code = text.split_once("Os { code: ").and_then(|(_, rest)| rest.split_once(',')?.0.parse().ok());
    match (code, error) {
        (Some(code), _) => io::Error::from_raw_os_error(code),
        (None, sled::Error::Io(error)) => error,
        (None, sled::Error::Corruption { .. }) => io::Error::other("its pages are damaged"),
        (None, error) => io::Error::other(error),
    }
}

fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    if folder.exists() {
        recovery::prepare(folder)?;
    }
    // Its own flusher would move pages and reuse segments between our syncs.
    let open = || sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
    let open =
        || std::panic::catch_unwind(open).unwrap_or_else(|_| Err(io::Error::other("its pages are damaged").into()));
    // The store's own lock is held, so only a handle that this process has just dropped can still have sled's.
    let sled = retry(LOCK_WAIT, open, |error| error.to_string().contains("could not acquire lock")).map_err(plain)?;
    sync_folder(folder)?;
    Ok(sled)
}

impl Tree {
    pub fn open(folder: &Path) -> io::Result<Self> {
        // The process may change its directory before sled is reopened.
        let folder = std::path::absolute(folder)?;
        let sled = RwLock::new(Some(open_sled(&folder)?));
        let file = File::options().write(true).open(folder.join("db"))?;
        Ok(Self { folder, sled, file, unsynced_bytes: 0.into(), bytes_since_snapshot: 0.into() })
    }

    fn with<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> StoreResult<T> {
        let sled = self.sled.read();
        operation(sled.as_ref().ok_or_else(|| stopped("sled could not be reopened"))?).map_err(plain).map_err(stopped)
    }

    pub fn get(&self, key: &[u8]) -> StoreResult<Option<IVec>> {
        self.with(|sled| sled.get(key))
    }

    pub fn first_from(&self, key: &[u8]) -> StoreResult<Option<(IVec, IVec)>> {
        self.with(|sled| sled.range(key..).next().transpose())
    }

    pub fn last_before(&self, key: &[u8]) -> StoreResult<Option<(IVec, IVec)>> {
        self.with(|sled| sled.get_lt(key))
    }

    pub fn insert(&self, key: &[u8], value: &[u8]) -> StoreResult<()> {
        self.with(|sled| sled.insert(key, value))?;
        self.count(key.len() + value.len())
    }

    pub fn remove(&self, key: &[u8]) -> StoreResult<()> {
        let old = self.with(|sled| sled.remove(key))?;
        self.count(key.len() + old.map_or(0, |old| old.len()))
    }

    fn count(&self, bytes: usize) -> StoreResult<()> {
        self.bytes_since_snapshot.fetch_add(bytes as u64, Relaxed);
        let unsynced = self.unsynced_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        if unsynced >= BYTES_BETWEEN_SYNCS { self.sync() } else { Ok(()) }
    }

    pub fn sync(&self) -> StoreResult<()> {
        self.unsynced_bytes.store(0, Relaxed);
        self.with(|sled| sled.flush())?;
        self.file.sync_data().map_err(stopped)
    }

    /// Keeps down what the next opening must read. All must be synced.
    pub fn snapshot_if_due(&self, is_closing: bool) -> StoreResult<()> {
        let share = self.file.metadata().map_err(stopped)?.len() / SNAPSHOTS_FOR_EACH_FILE_SIZE;
        let due = if is_closing { BYTES_FOR_A_LAST_SNAPSHOT } else { BYTES_BETWEEN_SNAPSHOTS.max(share) };
        if self.bytes_since_snapshot.load(Relaxed) >= due {
            self.bytes_since_snapshot.store(0, Relaxed);
            let mut sled = self.sled.write();
            *sled = None;
            *sled = Some(open_sled(&self.folder).map_err(stopped)?);
        }
        Ok(())
    }
}
