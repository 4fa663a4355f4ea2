//! sled itself, used so that a power cut cannot take what it was given, and so that it opens quickly. No other file
//! knows sled.
//!
//! - `flush` only starts the write-out, so the file is synced after it.
//! - A page over 128 KiB becomes a blob file that sled never syncs, so values must be small.
//! - sled builds on what it has written out: it reuses the segments that pages left, and notes how far its log is
//!   whole. So whatever it has written out is synced before it does anything more.
//! - It writes a snapshot only when it opens, and next time reads all that came after. So it is reopened now and then.
//! - In that reading it takes a segment that it cannot read for the end of its log, and erases everything newer. So
//!   those bytes are read here first, where an error stops the opening with nothing changed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use windlass_platform::files::sync_folder;
use windlass_store::{StoreError, StoreResult};

use crate::journal::unreadable;
use crate::{retry, stopped};

/// sled's cache takes several times its stated size.
const CACHE_BYTES: u64 = 4 << 20;
/// Readers wait while sled reopens, for a time that grows with what was written and with the file.
const BYTES_BETWEEN_SNAPSHOTS: u64 = 128 << 20;
const SNAPSHOTS_FOR_EACH_FILE_SIZE: u64 = 4;
/// With less, the next opening is quick as it is.
const BYTES_FOR_A_LAST_SNAPSHOT: u64 = 1 << 20;
const SEGMENT_BYTES: u64 = 512 << 10;
/// A checksum, the segment's place in the log, and one more number.
const SEGMENT_HEADER_BYTES: u64 = 20;
/// The store's own lock is held, so only a handle that this process has just dropped can still have sled's.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const DAMAGED: &str = "its pages are damaged";

/// A value, without a copy.
pub(crate) struct Held(sled::IVec);

impl std::ops::Deref for Held {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

type Entry = (Vec<u8>, Held);

/// Keys that cannot be read, between two that can.
#[derive(Clone)]
pub(crate) struct Gap {
    pub after: Vec<u8>,
    /// Absent if none comes later.
    pub before: Option<Vec<u8>>,
}

/// An ordered map. Any thread may read it, and one at a time may write.
pub(crate) struct Tree {
    folder: PathBuf,
    /// Absent if reopening has failed.
    sled: RwLock<Option<sled::Db>>,
    file: File,
    /// How much of sled's log is durable. A failure stays, since the system reports it only once.
    synced_bytes: Mutex<StoreResult<u64>>,
    /// How much of the log the last snapshot covers.
    snapshot_bytes: AtomicU64,
    gaps: RwLock<Vec<Gap>>,
}

/// Has sled allocate its 20 MB of unused statistics now. At the start of a process those pages are never touched, but
/// later the allocator may have to clear them.
pub fn allocate_statistics() {
    // The profile is empty, and nothing is printed.
    drop(sled::Config::new().print_profile_on_drop(true));
}

/// sled passes an error between its threads as debugging text.
fn explained(error: sled::Error) -> StoreError {
    let text = error.to_string();
    let code = text.split_once("Os { code: ").and_then(|(_, rest)| rest.split_once(',')?.0.parse().ok());
    match (code, error) {
        (Some(code), _) => stopped(io::Error::from_raw_os_error(code)),
        (None, sled::Error::Io(error)) if error.raw_os_error().is_some() => stopped(error),
        // A damaged length leads past the end of the file, and a damaged kind to a blob file that is not there.
        (None, sled::Error::Io(_) | sled::Error::Corruption { .. }) => StoreError::damaged(DAMAGED),
        // This is what it makes of damage to its settings, or to the links between its pages.
        (None, sled::Error::Unsupported(_) | sled::Error::ReportableBug(_)) => StoreError::damaged(DAMAGED),
        (None, error) => stopped(error),
    }
}

/// sled panics on some damage.
fn guarded<T>(operation: impl FnOnce() -> sled::Result<T>) -> StoreResult<T> {
    catch_unwind(AssertUnwindSafe(operation)).map_err(|_| StoreError::damaged(DAMAGED))?.map_err(explained)
}

/// How much of its log sled has written out, since the store was created.
fn written_bytes(sled: &sled::Db) -> u64 {
    (sled.context.pagecache.log.stable_offset() + 1).unsigned_abs()
}

fn open_sled(folder: &Path) -> StoreResult<sled::Db> {
    if folder.exists() {
        read_what_recovery_will(folder).map_err(stopped)?;
    }
    windlass_platform::files::create_private_folder(folder).map_err(stopped)?;
    // Its own flusher would move pages and reuse segments between our syncs.
    let open = || sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
    let is_locked = |error: &sled::Error| error.to_string().contains("could not acquire lock");
    let sled = guarded(|| retry(LOCK_WAIT, open, is_locked));
    let sled = sled.map_err(|error| if error.is_damage() { stopped(DAMAGED) } else { error })?;
    sync_folder(folder).map_err(stopped)?;
    Ok(sled)
}

fn read_what_recovery_will(folder: &Path) -> io::Result<()> {
    let snapshot = last_snapshot(folder)?;
    let mut file = File::open(Tree::data_file(folder))?;
    let length = file.metadata()?.len();
    let mut read = |start, most| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        (&file).take(most).read_to_end(&mut bytes).map_err(|error| unreadable("sled/db", &error))?;
        io::Result::Ok(bytes)
    };
    for start in (0..length).step_by(SEGMENT_BYTES as usize) {
        let place = place_in_log(&read(start, SEGMENT_HEADER_BYTES)?);
        if place.is_some_and(|place| place / SEGMENT_BYTES >= snapshot / SEGMENT_BYTES) {
            read(start, SEGMENT_BYTES)?;
        }
    }
    Ok(())
}

/// Where in the log the newest snapshot ends. One that a crash left unfinished is removed, or sled would choose it.
fn last_snapshot(folder: &Path) -> io::Result<u64> {
    let mut last = 0;
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        match name.to_string_lossy().strip_prefix("snap.").map(|place| u64::from_str_radix(place, 16)) {
            Some(Ok(place)) => last = last.max(place),
            Some(Err(_)) => fs::remove_file(folder.join(name))?,
            None => {}
        }
    }
    Ok(last)
}

/// Absent for a segment that is not in use.
fn place_in_log(header: &[u8]) -> Option<u64> {
    let (checksum, numbers) = header.split_first_chunk()?;
    let place = u64::from_le_bytes(*numbers.first_chunk()?) ^ (u64::MAX >> 1);
    (crc32fast::hash(numbers) == !u32::from_le_bytes(*checksum)).then_some(place)
}

impl Tree {
    pub fn open(folder: &Path) -> StoreResult<Self> {
        let sled = open_sled(folder)?;
        let written = written_bytes(&sled);
        Ok(Self {
            folder: folder.into(),
            sled: RwLock::new(Some(sled)),
            file: File::options().write(true).open(Self::data_file(folder)).map_err(stopped)?,
            synced_bytes: Mutex::new(Ok(written)),
            snapshot_bytes: written.into(),
            gaps: RwLock::default(),
        })
    }

    /// The file that has the keys and values of the tree in `folder`.
    pub fn data_file(folder: &Path) -> PathBuf {
        folder.join("db")
    }

    /// Makes a new tree's other files durable, which sled does not.
    pub fn sync_settings(&self) -> io::Result<()> {
        File::open(self.folder.join("conf"))?.sync_all()?;
        sync_folder(&self.folder)
    }

    /// Even a read can make sled write, so each operation begins with any sync that is due.
    fn with<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> StoreResult<T> {
        let sled = self.sled.read();
        let sled = sled.as_ref().ok_or_else(|| stopped("sled could not be reopened"))?;
        self.sync_up_to(written_bytes(sled))?;
        guarded(|| operation(sled))
    }

    fn sync_up_to(&self, written: u64) -> StoreResult<()> {
        let mut synced = self.synced_bytes.lock();
        if synced.as_ref().is_ok_and(|synced| *synced < written) {
            *synced = self.file.sync_data().map(|()| written).map_err(stopped);
        }
        synced.clone().map(drop)
    }

    /// From now on, reads find nothing in these gaps.
    pub fn pass_over(&self, gaps: Vec<Gap>) {
        *self.gaps.write() = gaps;
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.read().is_empty()
    }

    /// The gap that `key` is in, or at the end of.
    fn gap_up_to(&self, key: &[u8]) -> Option<Gap> {
        let holds = |gap: &&Gap| *gap.after < *key && gap.before.as_deref().is_none_or(|before| key <= before);
        self.gaps.read().iter().find(holds).cloned()
    }

    fn entry(&self, key: Option<Vec<u8>>) -> StoreResult<Option<Entry>> {
        let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(None) };
        Ok(self.with(|sled| sled.get(&key))?.map(|value| (key, Held(value))))
    }

    pub fn get(&self, key: &[u8]) -> StoreResult<Option<Held>> {
        if self.gap_up_to(key).is_some_and(|gap| gap.before.as_deref() != Some(key)) {
            return Ok(None);
        }
        Ok(self.with(|sled| sled.get(key))?.map(Held))
    }

    pub fn first_from(&self, key: &[u8]) -> StoreResult<Option<Entry>> {
        if let Some(gap) = self.gap_up_to(key) {
            return self.entry(gap.before);
        }
        Ok(self.with(|sled| sled.range(key..).next().transpose())?.map(|(key, value)| (key.to_vec(), Held(value))))
    }

    pub fn last_before(&self, key: &[u8]) -> StoreResult<Option<Entry>> {
        if let Some(gap) = self.gap_up_to(key) {
            return self.entry(Some(gap.after));
        }
        Ok(self.with(|sled| sled.get_lt(key))?.map(|(key, value)| (key.to_vec(), Held(value))))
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
            *sled = Some(open_sled(&self.folder)?);
        }
        Ok(())
    }
}
