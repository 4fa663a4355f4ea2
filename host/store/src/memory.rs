//! A store that keeps nothing, for tests.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use windlass_core::Time;

use crate::local::{Database, Executor, Hosts, Job, LocalStore, Shared, Tables};
use crate::{Clock, StoreResult};

/// A store in memory. It has the logic of the sled store and no durability, and its time follows tokio's, so a paused
/// test runs through days of timers at once.
pub type MemoryStore = LocalStore<InMemory>;

/// Runs each operation on the caller's thread.
pub struct InMemory(Arc<Shared>);

impl MemoryStore {
    /// An empty store whose time starts now.
    pub fn new() -> Self {
        Self::starting_at(chrono::Utc::now())
    }

    /// An empty store whose time starts at `time`.
    pub fn starting_at(time: Time) -> Self {
        Self::with_hosts(Hosts::with_virtual_time(Clock::new(time)))
    }

    pub(crate) fn with_hosts(hosts: Arc<Hosts>) -> Self {
        let shared = Shared::new(Database::empty(Tables::in_memory(), hosts));
        Self::over(InMemory(shared.clone()), shared)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Executor for InMemory {
    fn submit(&self, job: Job) {
        let mut database = self.0.database.write();
        let answer = job(Ok(&mut database));
        let settled = database.settle();
        let notices = database.take_notices();
        drop(database);
        self.0.watchers.tell(&notices);
        answer(settled);
    }

    async fn snapshot(&self) -> StoreResult<Tables> {
        Ok(self.0.database.read().tables.clone())
    }

    async fn rebuild(&self) -> StoreResult<()> {
        Ok(())
    }

    fn report_damage(&self) {}

    fn folder(&self) -> Option<&Path> {
        None
    }
}
