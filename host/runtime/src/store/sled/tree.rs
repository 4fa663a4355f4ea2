//! sled itself, used so that a power cut cannot take what it was given, and so that it opens quickly.
//!
//! - `flush` only starts the write-out, so the file is synced after it.
//! - A page over 128 KiB becomes a blob file that sled never syncs, so values must be small.
//! - sled builds on what it has written out: it reuses the segments that pages left, and notes how far its log is
//!   whole. So whatever it has written out is synced before it does anything more.
//! - It writes a snapshot only when it opens, and next time reads all that came after. So it is reopened now and then.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use sled::IVec;

use super::journal::sync_folder;
use super::{LOCK_WAIT, recovery, retry};
use crate::store::{StoreError, StoreResult};

/// sled's cache takes several times its stated size.
const CACHE_BYTES: u64 = 4 << 20;
/// Readers wait while sled reopens, for a time that grows with what was written and with the file.
const BYTES_BETWEEN_SNAPSHOTS: u64 = 128 << 20;
const SNAPSHOTS_FOR_EACH_FILE_SIZE: u64 = 4;
/// With less, the next opening is quick as it is.
const BYTES_FOR_A_LAST_SNAPSHOT: u64 = 1 << 20;

/// Any thread may read it, and one at a time may write.
pub(super) struct Tree {
    folder: PathBuf,
    /// Absent if reopening has failed.
    sled: RwLock<Option<sled::Db>>,
    file: File,
    /// How much of sled's log is durable. A failure stays, since the system reports it only once.
    synced_bytes: Mutex<StoreResult<u64>>,
    /// How much of the log the last snapshot covers.
    snapshot_bytes: AtomicU64,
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

/// How much of its log sled has written out, since the store was created.
fn written_bytes(sled: &sled::Db) -> u64 {
    (sled.context.pagecache.log.stable_offset() + 1).unsigned_abs()
}

fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    if folder.exists() {
        recovery::prepare(folder)?;
    } else {
        // The store's own folder may have been made by someone else, for all to read.
        crate::private_files::create_folder(folder)?;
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
        let sled = open_sled(folder)?;
        let (file, written) = (File::options().write(true).open(folder.join("db"))?, written_bytes(&sled));
        let (synced_bytes, snapshot_bytes) = (Mutex::new(Ok(written)), written.into());
        Ok(Self { folder: folder.into(), sled: RwLock::new(Some(sled)), file, synced_bytes, snapshot_bytes })
    }

    /// Even a read can make sled write, so each operation begins with any sync that is due.
    fn with<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> StoreResult<T> {
        let sled = self.sled.read();
        let sled = sled.as_ref().ok_or_else(|| stopped("sled could not be reopened"))?;
        self.sync_up_to(written_bytes(sled))?;
        operation(sled).map_err(plain).map_err(stopped)
    }

    fn sync_up_to(&self, written: u64) -> StoreResult<()> {
        let mut synced = self.synced_bytes.lock();
        if synced.as_ref().is_ok_and(|synced| *synced < written) {
            *synced = self.file.sync_data().map(|()| written).map_err(stopped);
        }
        synced.clone().map(drop)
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
        self.with(|sled| sled.insert(key, value).map(drop))
    }

    pub fn remove(&self, key: &[u8]) -> StoreResult<()> {
        self.with(|sled| sled.remove(key).map(drop))
    }

    pub fn sync(&self) -> StoreResult<()> {
        self.sync_up_to(self.with(|sled| sled.flush().map(|_| written_bytes(sled)))?)
    }

    /// Keeps down what the next opening must read. All must be synced.
    pub fn snapshot_if_due(&self, is_closing: bool) -> StoreResult<()> {
        let share = self.file.metadata().map_err(stopped)?.len() / SNAPSHOTS_FOR_EACH_FILE_SIZE;
        let due = if is_closing { BYTES_FOR_A_LAST_SNAPSHOT } else { BYTES_BETWEEN_SNAPSHOTS.max(share) };
        let written = self.with(|sled| Ok(written_bytes(sled)))?;
        if written >= self.snapshot_bytes.load(Relaxed) + due {
            self.snapshot_bytes.store(written, Relaxed);
            let mut sled = self.sled.write();
            *sled = None;
            *sled = Some(open_sled(&self.folder).map_err(stopped)?);
        }
        Ok(())
    }
}
