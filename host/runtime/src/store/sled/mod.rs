//! The default store: sled, behind a journal that makes each group of commits durable with one sync.

mod journal;
mod pages;
mod recovery;
mod tree;
mod writer;

use std::error::Error;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub(crate) use pages::{CHUNK_BYTES, Pages, Stored};
use windlass_core::saved;

use self::journal::{Journals, sync_folder};
use self::writer::{Writer, checkpointed_key, mark_checkpoint};
use super::local::{Database, Executor, Hosts, Job, LocalStore, Tables};
use super::{StoreError, StoreResult, Watchers};

/// How long opening waits for a process that is on its way out.
const LOCK_WAIT: Duration = Duration::from_secs(2);
/// Marks a folder as a store, and holds its format version and the secret of its journals.
const MARKER: &str = "windlass-store";
const LOCK: &str = "lock";

/// A store in a folder. One process holds it; clones of the handle share it, and it closes with the last.
pub type SledStore = LocalStore<OnDisk>;

/// Hands operations to the writer thread.
pub struct OnDisk {
    folder: PathBuf,
    jobs: Option<mpsc::Sender<Job>>,
    writer: Option<JoinHandle<()>>,
    failure: Arc<OnceLock<StoreError>>,
}

impl SledStore {
    /// Opens the store in `folder`, and creates it if there is none.
    ///
    /// # Errors
    /// If another process still holds it after two seconds, or it is damaged, of a newer format, or no store.
    pub fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        Self::open_within(folder.as_ref(), LOCK_WAIT)
    }

    /// Like [`open`](Self::open), with another wait for a process that holds the store.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_within(folder: &Path, wait: Duration) -> StoreResult<Self> {
        open(folder, wait).map_err(|error| match error.downcast() {
            Ok(error) if matches!(*error, StoreError::InUse(_)) => *error,
            Ok(error) => StoreError::CannotOpen(format!("`{}`: {error}", folder.display())),
            Err(error) => StoreError::CannotOpen(format!("`{}`: {error}", folder.display())),
        })
    }

    /// Whether `folder` holds a store.
    pub fn exists(folder: &Path) -> bool {
        folder.join(MARKER).exists()
    }
}

fn open(named: &Path, wait: Duration) -> Result<SledStore, Box<dyn Error>> {
    let lock = lock(named, wait)?;
    // The process may change its directory while the store is open.
    let folder = &std::path::absolute(named)?;
    let salt =
        if SledStore::exists(folder) { saved::decode(&fs::read(folder.join(MARKER))?)? } else { create(folder)? };
    let journals = Journals { folder: folder.join("journal"), salt };
    if !journals.folder.exists() {
        crate::private_files::create_folder(&journals.folder)?;
        sync_folder(folder)?;
    }
    // A clean close leaves one empty journal, whose name tells how far the pages must have come.
    let (generations, unused) = (journals.generations()?, journals.unused()?);
    if generations.len() > unused.iter().len() {
        journals.settle()?;
        journal::settle(&folder.join("sled/db"))?;
    }
    let pages = Pages::open(&folder.join("sled"))?;

    let checkpointed = pages.get(&checkpointed_key())?.map_or(Ok(0), |bytes| saved::decode::<u64>(&bytes))?;
    let (mut tables, mut last) = (Tables::over(pages.clone()), checkpointed);
    for generation in generations.into_iter().filter(|generation| *generation > checkpointed) {
        if generation != last + 1 {
            return Err(format!("it is damaged: neither its pages nor a file hold journal {}", last + 1).into());
        }
        if Some(generation) != unused {
            tables.replay(&journals.read(generation)?)?;
            last = generation;
        }
    }

    let (hosts, watchers, failure) = (Arc::new(Hosts::new(None)), Arc::<Watchers>::default(), Arc::default());
    let mut database = Database::new(tables, hosts.clone());
    database.recall_hosts()?;
    if fs::read(folder.join(MARKER))?.first() != Some(&saved::FORMAT_VERSION) {
        // Older records are read where they are. This only keeps an older release out.
        write_marker(folder, salt)?;
    }
    let journal = journals.begin(last + 1)?;
    let mut writer =
        Writer { database, pages, journals, journal, checkpoint: None, watchers: watchers.clone(), failure };
    if last > checkpointed {
        writer.begin_checkpoint(last)?;
    }
    let (failure, (jobs, queue)) = (writer.failure.clone(), mpsc::channel());
    let thread = std::thread::Builder::new().name("windlass-store".into()).spawn(move || {
        writer.run(&queue);
        drop(lock);
    })?;
    let executor = OnDisk { folder: named.into(), jobs: Some(jobs), writer: Some(thread), failure };
    Ok(SledStore::over(executor, hosts, watchers))
}

fn retry<T, E>(wait: Duration, attempt: impl Fn() -> Result<T, E>, may_pass: impl Fn(&E) -> bool) -> Result<T, E> {
    let deadline = Instant::now() + wait;
    loop {
        match attempt() {
            Err(error) if may_pass(&error) && Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            result => return result,
        }
    }
}

fn lock(folder: &Path, wait: Duration) -> Result<File, Box<dyn Error>> {
    crate::private_files::create_folder(folder)?;
    let is_foreign =
        |entry: fs::DirEntry| !["lost+found", "token", ".gitignore"].iter().any(|name| entry.file_name() == *name);
    if fs::read_dir(folder)?.flatten().any(is_foreign) && !folder.join(LOCK).exists() && !SledStore::exists(folder) {
        return Err("it holds other files; name an empty folder or a new one".into());
    }
    let file = File::options().write(true).create(true).truncate(false).open(folder.join(LOCK))?;
    match retry(wait, || file.try_lock(), |error| matches!(error, TryLockError::WouldBlock)) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse(folder.display().to_string()).into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Makes the files of a new store durable, the marker last, and returns its secret.
fn create(folder: &Path) -> Result<u64, Box<dyn Error>> {
    let (pages, journal) = (folder.join("sled"), folder.join("journal"));
    if journal.exists() {
        return Err(format!("its file `{MARKER}` is missing").into());
    }
    if pages.exists() {
        // With no journal folder it was never written to: a crash interrupted this function.
        fs::remove_dir_all(&pages)?;
    }
    mark_checkpoint(&Pages::open(&pages)?, 0)?;
    File::open(pages.join("conf"))?.sync_all()?;
    sync_folder(&pages)?;
    let salt = uuid::Uuid::new_v4().as_u64_pair().1;
    write_marker(folder, salt)?;
    Ok(salt)
}

/// The marker has the format version. A crash leaves the old one or the new.
fn write_marker(folder: &Path, salt: u64) -> std::io::Result<()> {
    let unfinished = folder.join("new");
    fs::write(&unfinished, saved::encode(&salt))?;
    File::open(&unfinished)?.sync_all()?;
    fs::rename(unfinished, folder.join(MARKER))?;
    fs::canonicalize(folder)?.ancestors().take(2).try_for_each(sync_folder)
}

impl Executor for OnDisk {
    fn submit(&self, job: Job) {
        // A job that cannot be sent is dropped, which its caller sees.
        let _ = self.jobs.as_ref().map(|jobs| jobs.send(job));
    }

    fn failure(&self) -> Option<StoreError> {
        self.failure.get().cloned()
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }
}

impl Drop for OnDisk {
    fn drop(&mut self) {
        self.jobs = None;
        // A watcher that held the last handle drops it on the writer's own thread.
        if let Some(writer) = self.writer.take().filter(|writer| writer.thread().id() != std::thread::current().id()) {
            let _ = writer.join();
        }
    }
}
