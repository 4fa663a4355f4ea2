//! What a tenant has used of its quotas. Each host counts what it does itself, and asks the store for the rest.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use windlass_activity::units::Size;
use windlass_platform::files::bytes_under;
use windlass_store::{Group, STORED_BYTES, StoreResult};

use super::TenantState;
use super::buckets::BUCKET_BYTES;
use crate::engine::Engine;
use crate::{Error, Result};

const FILES_MEASURED_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Quotas {
    /// About how many instances have not ended. Kept only under a quota.
    live: AtomicU64,
    /// Those of them that are being started, and that the store may not have yet.
    starting: AtomicU64,
    stored_bytes: AtomicI64,
    /// Those of them that its SQLite databases and writable folders take.
    file_bytes: AtomicU64,
    files_measured: Mutex<Option<Instant>>,
}

impl Quotas {
    pub fn clear(&self) {
        self.live.store(0, Relaxed);
        self.stored_bytes.store(0, Relaxed);
        self.file_bytes.store(0, Relaxed);
    }
}

/// Held until a start has been committed, or has failed.
pub(crate) struct Admitted<'a>(&'a AtomicU64);

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl TenantState {
    /// Counts one more live instance, unless a quota is used up.
    pub fn admit(&self) -> Result<()> {
        self.check_is_not_being_deleted()?;
        self.check_stored_bytes()?;
        let Some(quota) = self.given.load().policy.live_instances else { return Ok(()) };
        let admitted = self.quotas.live.fetch_update(Relaxed, Relaxed, |live| (live < quota).then_some(live + 1));
        let full =
            || format!("tenant `{}` has its {quota} live instances; wait for some to end, or end them", self.name);
        admitted.map(drop).map_err(|_| Error::Quota(full()))
    }

    /// The same, but it asks the store before it refuses.
    pub async fn admit_exactly(&self, engine: &Engine) -> Result<Admitted<'_>> {
        if self.admit().is_err() {
            Box::pin(self.recount(engine)).await?;
            self.admit()?;
        }
        self.quotas.starting.fetch_add(1, Relaxed);
        Ok(Admitted(&self.quotas.starting))
    }

    pub fn check_stored_bytes(&self) -> Result<()> {
        match self.given.load().policy.stored_bytes {
            Some(quota) if self.quotas.stored_bytes.load(Relaxed).max(0).unsigned_abs() >= quota => {
                Err(Error::Quota(format!(
                    "tenant `{}` has stored its {}; purge instances that have ended, or remove other data",
                    self.name,
                    Size(quota as usize)
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn count_ended(&self) {
        self.quotas.live.fetch_update(Relaxed, Relaxed, |live| live.checked_sub(1)).ok();
    }

    pub fn note_growth(&self, bytes: i64) {
        self.quotas.stored_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn has_live_instances(&self) -> bool {
        self.quotas.live.load(Relaxed) > 0
    }

    pub(super) async fn measure_files(&self) {
        let policy = self.policy();
        let folders: Vec<_> = policy.dirs.iter().filter(|dir| dir.write).map(|dir| dir.path.clone()).collect();
        let databases = policy.databases.values().filter_map(|database| database.file());
        let files: Vec<_> =
            databases.flat_map(|file| ["", "-wal"].map(|end| format!("{}{end}", file.display()))).collect();
        let mut bytes = 0;
        if !folders.is_empty() || !files.is_empty() {
            let measure = move || {
                let of_files = files.iter().flat_map(std::fs::metadata).map(|file| file.len());
                of_files.chain(folders.iter().map(|folder| bytes_under(folder))).sum()
            };
            bytes = tokio::task::spawn_blocking(measure).await.unwrap_or(0);
        }
        self.quotas.file_bytes.store(bytes, Relaxed);
        *self.quotas.files_measured.lock() = Some(Instant::now());
    }

    pub(super) async fn count_stored_bytes(&self, engine: &Engine) -> StoreResult<u64> {
        let view = self.catalog();
        let components =
            view.catalog.stored_components.iter().filter_map(|digest| view.catalog.component_sizes.get(digest));
        let bytes = components.sum::<u64>()
            + self.quotas.file_bytes.load(Relaxed)
            + engine.store.tally(&self.name, STORED_BYTES).await?
            + engine.store.tally(&self.name, BUCKET_BYTES).await?;
        self.quotas.stored_bytes.store(bytes as i64, Relaxed);
        Ok(bytes)
    }

    /// Corrects the counts for what other hosts did.
    pub async fn recount(&self, engine: &Engine) -> StoreResult<()> {
        let policy = self.policy();
        if policy.stored_bytes.is_some() {
            if self.quotas.files_measured.lock().is_none_or(|last| last.elapsed() >= FILES_MEASURED_EVERY) {
                self.measure_files().await;
            }
            self.count_stored_bytes(engine).await?;
        }

        let before = self.quotas.live.load(Relaxed);
        let starting = self.quotas.starting.load(Relaxed);
        let counts = engine.store.counts(&self.name).await?;
        self.groups.learn(counts.iter().map(|(group, _)| group));
        if policy.live_instances.is_some() {
            let live =
                counts.iter().filter(|(group, _)| !group.status.has_ended() && &*group.workflow != Group::SCHEDULES);
            let counted: u64 = live.map(|(_, count)| count).sum();
            let corrected = before.clamp(counted, counted + starting);
            self.quotas.live.fetch_update(Relaxed, Relaxed, |now| Some(corrected + now.saturating_sub(before))).ok();
        }
        Ok(())
    }
}
