//! A store's folder: its lock, the marker that says what it holds, and the swap of its files for rebuilt ones.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use windlass_core::saved::{self, Decoded, Format1};
use windlass_core::stored_struct;
use windlass_platform::files::{create_private_folder, sync_folder};
use windlass_store::{StoreError, StoreResult};

use crate::files::{JOURNALS, PAGES, create_files};
use crate::{retry, stopped};

const MARKER: &str = "windlass-store";
const LOCK: &str = "lock";
/// Holds the files that are to replace the store's.
const REBUILT: &str = "rebuilt";
/// Holds the pages in which damage was last found, for whoever wants to look into it.
const DAMAGED: &str = "damaged";
/// Holds what lasts no longer than the process.
const SCRATCH: &str = "scratch";

/// Its first byte is the store's format version, which keeps older releases out.
struct Marker {
    /// The secret of the journals.
    salt: u64,
    /// The store's files are those in [`REBUILT`], as far as they are still there.
    is_swapping: bool,
}

stored_struct!(Marker { 1 salt, 2 is_swapping });

impl saved::Record for Marker {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self { salt: old.plain()?, is_swapping: false })
    }
}

/// A folder that this process holds.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub format: u8,
    pub salt: u64,
    _lock: File,
}

fn fresh_salt() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().1
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

fn lock(folder: &Path, wait: Duration) -> StoreResult<File> {
    create_private_folder(folder).map_err(stopped)?;
    let is_foreign =
        |entry: fs::DirEntry| !["lost+found", "token", ".gitignore"].iter().any(|name| entry.file_name() == *name);
    let has_foreign_files = fs::read_dir(folder).map_err(stopped)?.flatten().any(is_foreign);
    if has_foreign_files && !folder.join(LOCK).exists() && !Folder::holds_a_store(folder) {
        return Err(stopped("it holds other files; name an empty folder or a new one"));
    }
    let file = File::options().write(true).create(true).truncate(false).open(folder.join(LOCK)).map_err(stopped)?;
    match retry(wait, || file.try_lock(), |error| matches!(error, TryLockError::WouldBlock)) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse(folder.display().to_string())),
        Err(TryLockError::Error(error)) => Err(stopped(error)),
    }
}

impl Folder {
    pub fn holds_a_store(folder: &Path) -> bool {
        folder.join(MARKER).exists()
    }

    /// Creates the store if there is none, and finishes what a crash interrupted.
    pub fn hold(named: &Path, wait: Duration) -> StoreResult<Self> {
        let _lock = lock(named, wait)?;
        // The process may change its directory while the store is open.
        let path = std::path::absolute(named).map_err(stopped)?;
        let mut folder = Self { path, format: saved::FORMAT_VERSION, salt: fresh_salt(), _lock };
        if !Self::holds_a_store(&folder.path) {
            folder.create()?;
            return Ok(folder);
        }
        let bytes = fs::read(folder.path.join(MARKER)).map_err(stopped)?;
        let marker: Marker = saved::decode(&bytes)?;
        folder.format = bytes[0];
        folder.salt = marker.salt;
        if marker.is_swapping {
            folder.finish_swap().map_err(stopped)?;
        }
        folder.forget_rebuilt().map_err(stopped)?;
        remove_folder(&folder.scratch()).map_err(stopped)?;
        Ok(folder)
    }

    /// Makes the files of a new store durable, the marker last.
    fn create(&self) -> StoreResult<()> {
        if self.path.join(JOURNALS).exists() {
            return Err(stopped(format!("its file `{MARKER}` is missing")));
        }
        // With no journal folder it was never written to: a crash interrupted this function.
        remove_folder(&self.path.join(PAGES)).map_err(stopped)?;
        create_files(&self.path)?;
        self.write_marker(false).map_err(stopped)
    }

    /// A crash leaves the old marker or the new.
    fn write_marker(&self, is_swapping: bool) -> io::Result<()> {
        let unfinished = self.path.join("new");
        fs::write(&unfinished, saved::encode(&Marker { salt: self.salt, is_swapping }))?;
        File::open(&unfinished)?.sync_all()?;
        fs::rename(unfinished, self.path.join(MARKER))?;
        fs::canonicalize(&self.path)?.ancestors().take(2).try_for_each(sync_folder)
    }

    pub fn scratch(&self) -> PathBuf {
        self.path.join(SCRATCH)
    }

    pub fn rebuilt(&self) -> PathBuf {
        self.path.join(REBUILT)
    }

    pub fn forget_rebuilt(&self) -> io::Result<()> {
        remove_folder(&self.rebuilt())
    }

    /// Makes the rebuilt files, which are durable, the store's. Writing the marker is the step that decides it.
    pub fn swap(&mut self, keeps_old_pages: bool) -> io::Result<()> {
        remove_folder(&self.path.join(DAMAGED))?;
        sync_folder(&self.path)?;
        self.salt = fresh_salt();
        self.format = saved::FORMAT_VERSION;
        self.write_marker(true)?;
        if keeps_old_pages {
            fs::rename(self.path.join(PAGES), self.path.join(DAMAGED))?;
        }
        self.finish_swap()
    }

    fn finish_swap(&self) -> io::Result<()> {
        remove_folder(&self.path.join(JOURNALS))?;
        if self.rebuilt().join(PAGES).exists() {
            remove_folder(&self.path.join(PAGES))?;
            fs::rename(self.rebuilt().join(PAGES), self.path.join(PAGES))?;
        }
        self.forget_rebuilt()?;
        sync_folder(&self.path)?;
        self.write_marker(false)
    }
}
