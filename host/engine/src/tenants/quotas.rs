//! What a tenant has used of its quotas. Each host counts what it does itself, and asks the store for the rest.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use windlass_activity::units::Size;
use windlass_store::{Group, STORED_BYTES, StoreResult};

use super::TenantState;
use crate::engine::Engine;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Quotas {
    /// About how many instances have not ended. Kept only under a quota.
    live: AtomicU64,
    /// Those of them that are being started, and that the store may not have yet.
    starting: AtomicU64,
    stored_bytes: AtomicI64,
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
        self.check_stored_bytes()?;
        let Some(quota) = self.given.load().policy.live_instances else { return Ok(()) };
        let admitted = self.quotas.live.fetch_update(Relaxed, Relaxed, |live| (live < quota).then_some(live + 1));
        admitted.map(drop).map_err(|_| Error::Quota(format!("tenant `{}` has its {quota} live instances", self.name)))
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
                    "tenant `{}` has stored its {}; purge instances that have ended",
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

    /// Corrects the counts for what other hosts did.
    pub async fn recount(&self, engine: &Engine) -> StoreResult<()> {
        let policy = self.policy();
        if policy.stored_bytes.is_some() {
            self.quotas.stored_bytes.store(engine.store.tally(&self.name, STORED_BYTES).await? as i64, Relaxed);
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
