//! The one thread that changes a sled store. It applies a group of operations, syncs once, and only then answers.

use std::sync::{Arc, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use tokio::sync::oneshot;
use windlass_core::saved;
use windlass_store::local::{Answer, Database, Hosts, Job, Shared, Tables};
use windlass_store::{Notice, Progress, StoreError, StoreResult};

use crate::files::{Files, Replayed, mark_checkpoint};
use crate::folder::Folder;
use crate::gathering::Gathering;
use crate::journal::Journal;
use crate::snapshot::Snapshot;
use crate::{rebuild, reserve, stopped};

/// A group ends at this size, so that its first commit does not wait long for its last.
const GROUP_BYTES: usize = 1 << 20;
const GROUP_JOBS: usize = 1024;
/// A checkpoint starts when the journal has this much. Saves that overwrite each other meanwhile never reach sled.
const CHECKPOINT_BYTES: u64 = 16 << 20;
/// With this much, commits wait for the checkpoint under way.
const BACKLOG_BYTES: u64 = 2 * CHECKPOINT_BYTES;
/// A store that finds damage this often stops, since its disk is failing.
const MOST_MENDINGS: u32 = 5;

pub(crate) enum Request {
    Job(Job),
    Snapshot(oneshot::Sender<StoreResult<Tables>>),
    Compact(oneshot::Sender<StoreResult<()>>),
    /// A reader met damage at this time.
    Mend(Instant),
}

pub(crate) struct Writer {
    pub shared: Arc<Shared>,
    files: Files,
    journal: Journal,
    /// What earlier journals hold that is not in the pages, since the disk had no room for it.
    postponed_bytes: Option<u64>,
    checkpoint: Option<JoinHandle<StoreResult<()>>>,
    snapshots: Vec<Weak<Snapshot>>,
    mendings: u32,
    rebuilt_at: Instant,
    gathering: Gathering,
    // Last, so that its lock outlasts the files.
    folder: Folder,
}

/// The database over the files, and what was replayed for it.
fn load(files: &Files, hosts: Arc<Hosts>) -> StoreResult<(Database, Replayed)> {
    files.blocks.finish_split()?;
    let mut replayed = files.replay(Arc::new(files.blocks.clone()))?;
    let tables = std::mem::replace(&mut replayed.tables, Tables::in_memory());
    Ok((Database::open(tables, hosts)?, replayed))
}

impl Writer {
    pub fn open(mut folder: Folder, progress: Progress<'_>) -> StoreResult<Self> {
        let is_disk_full = reserve::spend_if_needed(&folder.path);
        let mut files = Files::open(&folder)?;
        let loaded = (folder.format == saved::FORMAT_VERSION).then(|| load(&files, Hosts::new()));
        let (mut database, replayed) = match loaded.filter(|loaded| !loaded.as_ref().is_err_and(StoreError::is_damage))
        {
            Some(loaded) => loaded?,
            None => {
                let rebuilt = rebuild::write_afresh(&folder, &files, progress);
                let rebuilt = rebuilt.inspect_err(|_| drop(folder.forget_rebuilt()))?;
                folder.swap(rebuilt.has_found_damage).map_err(stopped)?;
                rebuilt.report();
                files = Files::open(&folder)?;
                load(&files, Hosts::new())?
            }
        };
        database.is_disk_full = is_disk_full;
        let mut writer = Self {
            shared: Shared::new(database),
            journal: files.journals.begin(replayed.last_generation + 1).map_err(stopped)?,
            files,
            postponed_bytes: replayed.needs_checkpoint.then_some(replayed.bytes),
            checkpoint: None,
            snapshots: Vec::new(),
            mendings: 0,
            rebuilt_at: Instant::now(),
            gathering: Gathering::default(),
            folder,
        };
        if replayed.needs_checkpoint && writer.has_room_for_checkpoint() {
            writer.begin_checkpoint(replayed.last_generation)?;
        } else if !replayed.needs_checkpoint {
            reserve::replenish(&writer.folder.path);
        }
        Ok(writer)
    }

    /// Runs until every handle of the store is gone.
    pub fn run(mut self, requests: &mpsc::Receiver<Request>) {
        let mut next = requests.recv().ok();
        while let Some(request) = next {
            let left_over = self.serve(request, requests);
            next = left_over.or_else(|| requests.recv().ok());
        }
        let _ = self.attempt(Self::close);
        let _ = self.finish_checkpoint();
        // A reader that still has the database must not keep sled's files open.
        self.shared.durability.send_modify(|durability| {
            durability.failure.get_or_insert(stopped("it is closed"));
        });
        self.shared.database.write().tables = Tables::in_memory();
    }

    /// Returns a request that it took and has not served.
    fn serve(&mut self, request: Request, requests: &mpsc::Receiver<Request>) -> Option<Request> {
        match request {
            Request::Job(job) => return self.run_group(job, requests),
            Request::Snapshot(reply) => drop(reply.send(self.attempt(|writer| Ok(writer.snapshot())))),
            Request::Compact(reply) => drop(reply.send(self.attempt(Self::rebuild).flatten())),
            Request::Mend(met_at) if met_at < self.rebuilt_at => {}
            Request::Mend(_) => drop(self.attempt(Self::mend)),
        }
        None
    }

    fn run_group(&mut self, first: Job, requests: &mpsc::Receiver<Request>) -> Option<Request> {
        std::thread::sleep(self.gathering.time_left(Instant::now()));
        let taken_at = Instant::now();
        let shared = self.shared.clone();
        let failure = shared.failure();
        let mut database = shared.database.write();
        database.is_disk_full = database.is_disk_full && !reserve::regain(&self.folder.path);
        let mut answers: Vec<Answer> = Vec::new();
        let mut next = Some(Request::Job(first));
        while let Some(Request::Job(job)) = next {
            answers.push(job(failure.clone().map_or(Ok(&mut *database), Err)));
            let is_full = database.tables.unsynced.len() >= GROUP_BYTES || answers.len() >= GROUP_JOBS;
            next = if is_full || database.spoiled.is_some() { None } else { requests.try_recv().ok() };
        }
        let applied = database.spoiled.clone().map_or_else(|| database.settle(), Err);
        database.spoiled = applied.clone().err();
        let edits = std::mem::take(&mut database.tables.unsynced);
        database.group += u64::from(!edits.is_empty());
        let group = database.group;
        let notices = database.take_notices();
        self.gathering.note_group(taken_at, answers.len(), database.running());
        database.tables.unsynced.reserve(edits.len().min(GROUP_BYTES));
        drop(database);

        let synced = match applied {
            Err(error) if error.is_damage() && failure.is_none() => {
                self.attempt(Self::mend).and(Err(StoreError::Unavailable(format!("{error}. It has saved the rest"))))
            }
            applied => self.attempt(|writer| applied.and_then(|()| writer.sync(&edits))),
        };
        shared.durability.send_modify(|durability| durability.synced_group = group);
        answers.into_iter().for_each(|answer| answer(synced.clone()));
        if synced.is_ok() {
            shared.watchers.tell(&notices);
            // A failure shows in the next answer.
            let _ = self.attempt(Self::tend_checkpoint);
        }
        next
    }

    /// The first failure stops the store for good: after a failed sync, nobody knows what the disk holds.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> StoreResult<T>) -> StoreResult<T> {
        self.shared.failure().map_or(Ok(()), Err)?;
        work(self).map_err(|error| {
            let error = if matches!(error, StoreError::Stopped(_)) { error } else { stopped(error) };
            tracing::error!(%error, "the store stops");
            self.shared.durability.send_modify(|durability| durability.failure = Some(error.clone()));
            error
        })
    }

    fn sync(&mut self, edits: &[u8]) -> StoreResult<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.journal.append(edits).map_err(|error| stopped(format!("cannot write its journal: {error}")))
    }

    fn snapshot(&mut self) -> Tables {
        let snapshot = Arc::new(Snapshot::of(self.files.blocks.clone(), self.folder.scratch()));
        self.snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        self.snapshots.push(Arc::downgrade(&snapshot));
        self.shared.database.read().tables.moved_to(snapshot)
    }

    fn has_room_for_checkpoint(&self) -> bool {
        let has_room =
            |postponed| reserve::has_room_for_checkpoint(&self.folder.path, postponed + self.journal.written);
        self.postponed_bytes.is_none_or(has_room)
    }

    fn tend_checkpoint(&mut self) -> StoreResult<()> {
        if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) || self.journal.written >= BACKLOG_BYTES {
            match self.finish_checkpoint() {
                Err(error) if error.is_damage() => return self.mend(),
                finished => finished?,
            }
        }
        if self.checkpoint.is_none() && self.journal.written >= CHECKPOINT_BYTES && self.has_room_for_checkpoint() {
            self.journal = self.files.journals.begin(self.journal.generation + 1).map_err(stopped)?;
            self.begin_checkpoint(self.journal.generation - 1)?;
        }
        Ok(())
    }

    /// Moves everything in memory, which is the journals up to `generation`, into sled.
    fn begin_checkpoint(&mut self, generation: u64) -> StoreResult<()> {
        let layer = self.shared.database.write().tables.freeze();
        let Files { blocks, journals } = self.files.clone();
        let snapshots: Vec<_> = self.snapshots.iter().filter_map(Weak::upgrade).collect();
        let folder = self.folder.path.clone();
        let write = move || {
            snapshots.into_iter().for_each(|snapshot| snapshot.prepare_for(&layer));
            blocks.write(layer.changes())?;
            mark_checkpoint(&blocks, generation)?;
            journals.retire(generation).map_err(stopped)?;
            reserve::replenish(&folder);
            blocks.tree.snapshot_if_due(false)
        };
        self.postponed_bytes = None;
        self.checkpoint = Some(std::thread::Builder::new().name("windlass-sled".into()).spawn(write).map_err(stopped)?);
        Ok(())
    }

    fn finish_checkpoint(&mut self) -> StoreResult<()> {
        let Some(checkpoint) = self.checkpoint.take() else { return Ok(()) };
        checkpoint.join().map_err(|_| stopped("sled panicked"))?.map_err(|error| match error {
            StoreError::Stopped(cause) => stopped(format!("cannot write its pages: {cause}")),
            error => error,
        })?;
        self.shared.database.write().tables.thaw();
        Ok(())
    }

    fn mend(&mut self) -> StoreResult<()> {
        self.mendings += 1;
        if self.mendings > MOST_MENDINGS {
            return Err(stopped("it keeps finding damage, so its disk may be failing"));
        }
        tracing::error!("the store has found damage, and pauses to save all that can be read");
        self.rebuild()?
    }

    /// After the inner error, the store is as it was.
    fn rebuild(&mut self) -> StoreResult<StoreResult<()>> {
        let checkpointed = match self.finish_checkpoint() {
            Err(error) if !error.is_damage() => return Err(error),
            checkpointed => checkpointed,
        };
        let shared = self.shared.clone();
        let mut database = shared.database.write();
        let rebuilt = match rebuild::write_afresh(&self.folder, &self.files, &|_, _| {}) {
            Ok(rebuilt) => rebuilt,
            Err(error) => {
                self.files.blocks.tree.pass_over(Vec::new());
                self.folder.forget_rebuilt().map_err(stopped)?;
                let cause = if let StoreError::Stopped(cause) = error { cause } else { error.to_string() };
                let refusal = format!("it cannot write a fresh copy of itself beside the old one: {cause}");
                return checkpointed.map(|()| Err(StoreError::Refused(refusal)));
            }
        };
        self.folder.swap(rebuilt.has_found_damage).map_err(stopped)?;
        rebuilt.report();
        self.files = Files::open(&self.folder)?;
        let (fresh, replayed) = load(&self.files, database.hosts().clone())?;
        self.journal = self.files.journals.begin(replayed.last_generation + 1).map_err(stopped)?;
        self.postponed_bytes = None;
        self.snapshots.clear();
        self.rebuilt_at = Instant::now();
        database.move_into(fresh)?;
        let edits = std::mem::take(&mut database.tables.unsynced);
        self.sync(&edits)?;
        drop(database);
        reserve::replenish(&self.folder.path);
        shared.watchers.tell(&[Notice::Due(None)]);
        Ok(Ok(()))
    }

    /// Leaves a folder that opens without a replay.
    fn close(&mut self) -> StoreResult<()> {
        let mut checkpointed = self.finish_checkpoint();
        if checkpointed.is_ok() && !self.has_room_for_checkpoint() {
            return Ok(());
        }
        if checkpointed.is_ok() {
            self.begin_checkpoint(self.journal.generation)?;
            checkpointed = self.finish_checkpoint();
        }
        if checkpointed.as_ref().is_err_and(StoreError::is_damage) {
            return self.mend();
        }
        checkpointed?;
        self.files.journals.close(self.journal.generation).map_err(stopped)?;
        self.files.blocks.tree.snapshot_if_due(true)
    }
}
