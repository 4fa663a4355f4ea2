//! The one thread that changes a sled store. It applies a group of operations, syncs once, and only then answers.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use windlass_core::saved;

use super::journal::{Journal, Journals};
use super::pages::Pages;
use super::tree::stopped;
use crate::store::local::{Database, Job, setting};
use crate::store::{StoreError, StoreResult, Watchers};

/// A group ends at this size, so that its first commit does not wait long for its last.
const GROUP_BYTES: usize = 1 << 20;
const GROUP_JOBS: usize = 1024;
/// A checkpoint starts when the journal has this much. Saves that overwrite each other meanwhile never reach sled.
const CHECKPOINT_BYTES: u64 = 16 << 20;
/// With this much, commits wait for the checkpoint under way.
const BACKLOG_BYTES: u64 = 2 * CHECKPOINT_BYTES;

pub(super) struct Writer {
    pub database: Database,
    pub pages: Pages,
    pub journals: Journals,
    pub journal: Journal,
    pub checkpoint: Option<JoinHandle<StoreResult<()>>>,
    pub watchers: Arc<Watchers>,
    pub failure: Arc<OnceLock<StoreError>>,
}

pub(super) fn checkpointed_key() -> Vec<u8> {
    setting("checkpointed").0.into_vec()
}

/// A sync costs processor time as well. With many instances at work, the processors have other things to do while a
/// larger group gathers; with few, waiting would only add to each one's time.
fn gathering_time(last_group_jobs: usize, running_instances: usize) -> Duration {
    let is_busy = last_group_jobs >= 4 && running_instances >= 128;
    Duration::from_micros(if is_busy { 3 * running_instances.min(256) as u64 } else { 0 })
}

/// Records that the pages hold the journals up to `generation`.
pub(super) fn mark_checkpoint(pages: &Pages, generation: u64) -> StoreResult<()> {
    pages.write([(&checkpointed_key()[..], Some(&saved::encode(&generation)[..]))])
}

impl Writer {
    /// Runs until every handle of the store is gone.
    pub fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        let (mut answers, mut last_group) = (Vec::new(), 0);
        while let Ok(first) = jobs.recv() {
            std::thread::sleep(gathering_time(last_group, self.database.owned_rows.running()));
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                answers.push(job(self.failure.get().cloned().map_or(Ok(&mut self.database), Err)));
                if self.database.tables.unsynced.len() >= GROUP_BYTES || answers.len() >= GROUP_JOBS {
                    break;
                }
            }
            last_group = answers.len();
            let synced = self.attempt(Self::sync);
            let notices = self.database.take_notices();
            answers.drain(..).for_each(|answer| answer(synced.clone()));
            if synced.is_ok() {
                self.watchers.tell(&notices);
                // A failure shows in the next answer.
                let _ = self.attempt(Self::tend_checkpoint);
            }
        }
        let _ = self.attempt(Self::close);
        let _ = self.finish_checkpoint();
    }

    /// The first failure stops the store for good: after a failed sync, nobody knows what the disk holds.
    fn attempt(&mut self, work: fn(&mut Self) -> StoreResult<()>) -> StoreResult<()> {
        self.failure.get().cloned().map_or_else(|| work(self), Err).map_err(|error| {
            let stop = || {
                tracing::error!(%error, "the store stops");
                error
            };
            self.failure.get_or_init(stop).clone()
        })
    }

    fn sync(&mut self) -> StoreResult<()> {
        self.database.spoiled.take().map_or(Ok(()), |error| Err(stopped(error)))?;
        let edits = &mut self.database.tables.unsynced;
        if !edits.is_empty() {
            self.journal.append(edits).map_err(|error| stopped(format!("cannot write its journal: {error}")))?;
            edits.clear();
            edits.shrink_to(2 * GROUP_BYTES);
        }
        Ok(())
    }

    fn tend_checkpoint(&mut self) -> StoreResult<()> {
        if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) || self.journal.written >= BACKLOG_BYTES {
            self.finish_checkpoint()?;
        }
        if self.checkpoint.is_none() && self.journal.written >= CHECKPOINT_BYTES && !self.database.tables.has_readers()
        {
            self.journal = self.journals.begin(self.journal.generation + 1).map_err(stopped)?;
            self.begin_checkpoint(self.journal.generation - 1)?;
        }
        Ok(())
    }

    /// Moves everything in memory, which is the journals up to `generation`, into sled.
    pub fn begin_checkpoint(&mut self, generation: u64) -> StoreResult<()> {
        let (layer, pages, journals) = (self.database.tables.freeze(), self.pages.clone(), self.journals.clone());
        let write = move || {
            pages.write(layer.iter().map(|(key, slot)| (&key.0[..], slot.value.as_deref())))?;
            mark_checkpoint(&pages, generation)?;
            journals.retire(generation).map_err(stopped)?;
            pages.tree.snapshot_if_due(false)
        };
        self.checkpoint = Some(std::thread::Builder::new().name("windlass-sled".into()).spawn(write).map_err(stopped)?);
        Ok(())
    }

    fn finish_checkpoint(&mut self) -> StoreResult<()> {
        if let Some(checkpoint) = self.checkpoint.take() {
            checkpoint.join().map_err(|_| stopped("sled panicked"))?.map_err(|error| match error {
                StoreError::Stopped(cause) => stopped(format!("cannot write its pages: {cause}")),
                error => error,
            })?;
            self.database.tables.thaw();
        }
        Ok(())
    }

    /// Leaves a folder that opens without a replay.
    fn close(&mut self) -> StoreResult<()> {
        self.finish_checkpoint()?;
        if !self.database.tables.has_readers() {
            self.begin_checkpoint(self.journal.generation)?;
            self.finish_checkpoint()?;
            self.journals.close(self.journal.generation).map_err(stopped)?;
            self.pages.tree.snapshot_if_due(true)?;
        }
        Ok(())
    }
}
