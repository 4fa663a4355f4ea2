//! Limits on sandboxes: how many there are, and their memory, each and in all.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::ResourceLimiter;
use windlass_activity::components::MOST_SANDBOXES;
use windlass_activity::pool::{Party, Pool, Share};
use windlass_core::{ErrorKind, Problem};

use super::POOL_SLOTS;
use super::engine::TABLE_ELEMENTS;
use windlass_activity::units::Size;

/// Kept out of the slots that calls get, for sandboxes that wait to be reused and those that describe a component.
const SPARE_SLOTS: usize = POOL_SLOTS - MOST_SANDBOXES;
/// What WebAssembly's memories grow by.
const PAGE_BYTES: usize = 64 << 10;

static POOL: Semaphore = Semaphore::const_new(POOL_SLOTS - SPARE_SLOTS);
/// Sandboxes that wait to be reused.
pub(super) static RESTING: Semaphore = Semaphore::const_new(SPARE_SLOTS / 3);
/// Sandboxes that describe a component.
pub(super) static DESCRIBING: Semaphore = Semaphore::const_new(SPARE_SLOTS / 3);

/// What one runtime's sandboxes may have in all.
///
/// Half the memory is reserved by calls before they start, each as much as its component last used, so calls queue
/// for it. The other half is for calls that grow past their reservation.
pub(crate) struct Capacity {
    sandboxes: Arc<Pool>,
    reservable_pages: Arc<Pool>,
    half_bytes: usize,
    grown_bytes: AtomicUsize,
}

impl Capacity {
    pub fn new(sandboxes: usize, memory_bytes: usize) -> Self {
        let half_bytes = (memory_bytes / 2).max(1 << 20);
        Self {
            sandboxes: Pool::new(sandboxes.min(MOST_SANDBOXES)),
            reservable_pages: Pool::new(half_bytes / PAGE_BYTES),
            half_bytes,
            grown_bytes: AtomicUsize::new(0),
        }
    }

    pub(super) fn reservation_bytes(&self, last_used_bytes: usize) -> usize {
        last_used_bytes.next_multiple_of(PAGE_BYTES).min(self.half_bytes / PAGE_BYTES * PAGE_BYTES)
    }

    pub(super) async fn reserve(
        &self,
        party: &Party,
        last_used_bytes: usize,
    ) -> ([Share; 2], Option<SemaphorePermit<'static>>) {
        let memory = self.reservable_pages.take(party, self.reservation_bytes(last_used_bytes) / PAGE_BYTES).await;
        let sandbox = self.sandboxes.take(party, 1).await;
        ([memory, sandbox], POOL.acquire().await.ok())
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.sandboxes.is_awaited() || self.reservable_pages.is_awaited() || POOL.available_permits() == 0
    }

    pub fn free_sandboxes(&self) -> usize {
        self.sandboxes.free()
    }
}

/// The memory that a component last took.
pub(crate) struct LastUse(AtomicUsize);

impl LastUse {
    pub fn new(bytes: usize) -> Self {
        Self(bytes.into())
    }

    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    /// It is seldom new, and a write would take its cache line from every other core.
    pub fn note(&self, bytes: usize) {
        if self.get() != bytes {
            self.0.store(bytes, Relaxed);
        }
    }
}

/// Counts the memories and tables of one sandbox together.
pub(super) struct Limiter {
    limit_bytes: usize,
    pub used_bytes: usize,
    reserved_bytes: usize,
    capacity: Option<Arc<Capacity>>,
}

impl Limiter {
    pub fn new(limit_bytes: usize, reserved_bytes: usize, capacity: Option<Arc<Capacity>>) -> Self {
        Self { limit_bytes, used_bytes: 0, reserved_bytes, capacity }
    }

    fn grown_bytes(&self) -> usize {
        self.used_bytes.saturating_sub(self.reserved_bytes)
    }

    /// Growth past a limit ends the call with a named error, rather than whatever the guest makes of a refusal.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let wanted = self.used_bytes.saturating_add(bytes);
        if wanted > self.limit_bytes {
            let detail = format!("the component wanted more than its {} of memory", Size(self.limit_bytes));
            return Err(Problem::new(ErrorKind::Limit, detail).into());
        }
        let more = wanted.saturating_sub(self.reserved_bytes) - self.grown_bytes();
        if let Some(capacity) = self.capacity.as_ref().filter(|_| more > 0) {
            let take = |grown: usize| Some(grown + more).filter(|grown| *grown <= capacity.half_bytes);
            if capacity.grown_bytes.fetch_update(Relaxed, Relaxed, take).is_err() {
                return Err(HostIsFull(wanted).into());
            }
        }
        self.used_bytes = wanted;
        Ok(true)
    }
}

/// The host has no memory for a sandbox to grow to this size now.
#[derive(Debug, thiserror::Error)]
#[error("the host's memory for sandboxes is used up")]
pub(super) struct HostIsFull(pub usize);

impl HostIsFull {
    pub fn problem(&self) -> Problem {
        Problem::new(ErrorKind::Runtime, self.to_string()).with_status(503)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        if desired <= self.limit_bytes && maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        if desired > maximum.unwrap_or(usize::MAX).min(TABLE_ELEMENTS) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current) * size_of::<usize>())
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        if let Some(capacity) = self.capacity.as_ref().filter(|_| self.grown_bytes() > 0) {
            capacity.grown_bytes.fetch_sub(self.grown_bytes(), Relaxed);
        }
    }
}
