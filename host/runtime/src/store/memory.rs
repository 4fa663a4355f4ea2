//! A store that keeps nothing, for tests.

use std::sync::Arc;

use parking_lot::Mutex;
use windlass_core::Time;

use super::local::{Database, Executor, Hosts, Job, LocalStore, Tables};
use super::{StoreError, Watchers};
use crate::clock::Clock;

/// A store in memory. It has the logic of [`SledStore`](super::SledStore) and no durability, and its time follows
/// tokio's, so a paused test runs through days of timers at once.
pub type MemoryStore = LocalStore<InMemory>;

/// Runs each operation on the caller's thread.
pub struct InMemory {
    database: Mutex<Database>,
    watchers: Arc<Watchers>,
}

impl MemoryStore {
    /// An empty store whose time starts now.
    pub fn new() -> Self {
        Self::starting_at(chrono::Utc::now())
    }

    /// An empty store whose time starts at `time`.
    pub fn starting_at(time: Time) -> Self {
        let (hosts, watchers) = (Arc::new(Hosts::new(Some(Clock::new(time)))), Arc::<Watchers>::default());
        let database = Mutex::new(Database::new(Tables::in_memory(), hosts.clone()));
        Self::over(InMemory { database, watchers: watchers.clone() }, hosts, watchers)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl Executor for InMemory {
    fn submit(&self, job: Job) {
        let mut database = self.database.lock();
        let answer = job(Ok(&mut database));
        let notices = database.take_notices();
        drop(database);
        self.watchers.tell(&notices);
        answer(Ok(()));
    }

    fn failure(&self) -> Option<StoreError> {
        None
    }

    fn folder(&self) -> Option<&std::path::Path> {
        None
    }
}
