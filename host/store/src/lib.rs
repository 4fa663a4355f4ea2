//! Where instances live. A store holds no workflow logic: state, letters and history are opaque bytes to it.
//!
//! Every answer of a store depends only on what is durable.

#![warn(missing_docs)]

mod claim;
mod clock;
mod commit;
#[cfg(any(test, feature = "testing"))]
pub mod conformance;
mod error;
mod format1;
mod instance;
mod intake;
pub mod local;
mod mail;
mod memory;
mod notice;
mod selection;
mod transfer;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::mpsc;
use uuid::Uuid;
use windlass_core::Time;

pub use self::claim::{Blocked, Claim, Claimed, HostRecord, Owner, Report, fresh_host_id};
pub use self::clock::Clock;
pub use self::commit::{Change, Commit, Committed, Edits, Expect, Guard, Predecessor, QueueEdit, Usage};
pub use self::error::{StoreError, StoreResult};
pub use self::format1::tags_of_state;
pub use self::instance::{
    Details, Head, HistoryBatch, InstanceKey, Line, Origin, Part, Payload, Run, Standing, StoredInstance, Summary, Tag,
};
pub use self::intake::{Intake, Submission};
pub use self::mail::{
    Broadcast, Delivery, INBOX_BYTES, INBOX_LETTERS, Letters, Post, Postage, Receipt, StoredLetter, Tray,
};
pub use self::memory::MemoryStore;
pub use self::notice::{Notice, Watcher, Watchers};
pub use self::selection::{Cursor, Group, Page, Selector, Sets, Window};
pub use self::transfer::{
    Belongings, InstanceRecords, Progress, QueuePlace, Record, Register, RetainedEvent, WholeInstance, logged_progress,
};

/// The tally of the bytes that a tenant's instances have in the store. Like the tally of a [`Tag`], it starts with `#`.
pub const STORED_BYTES: &str = "#bytes";

/// Persistence with owner leases. One conformance suite runs against every implementation.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Starts a host under a higher epoch, which frees what earlier starts of that id owned. With no id, the store
    /// chooses one. Fails with [`StoreError::HostIdInUse`] while an earlier start is alive.
    ///
    /// The lease may only be used on the async runtime that asked for it.
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>>;

    /// The store's time, and the hosts that have joined and not left.
    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)>;

    /// Applies all of a commit or none of it, if the lease of `owner` holds and each instance is as expected.
    /// Without an owner, every instance that it changes is released.
    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<Committed>;

    /// Takes on instances that are due, stand in a line, have unseen letters, or whose owner's lease is over. Each
    /// program and line that has any gets its share, and within one the oldest go first.
    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed>;

    /// Gives an instance up as it was last committed. `blocked` says why this host cannot run it.
    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()>;

    /// What `owner` owns, and the number of each instance's last letter.
    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>>;

    /// An instance's summary.
    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>>;

    /// An instance as last committed.
    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>>;

    /// The first letters of a tray after number `after`: up to `limit`, and no more once they have
    /// [`Letters::PAGE_BYTES`]. None that is stored later has an earlier time than the store's when this was asked,
    /// unless it is a retained event.
    async fn letters(&self, key: &InstanceKey, tray: Tray, after: u64, limit: usize) -> StoreResult<Letters>;

    /// What is known of a letter that an instance, or an earlier run of its id, was sent. No commit that is still
    /// under way has a time before the one returned.
    async fn receipt(&self, key: &InstanceKey, identity: Uuid) -> StoreResult<(Time, Option<Receipt>)>;

    /// The batch of history that holds entry `from`, and the following up to entry `from + count`. Where history was
    /// dropped, the first batch after the gap comes too.
    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>>;

    /// Those of these parts that an instance's archive has, in the order of their numbers.
    async fn archived(&self, key: &InstanceKey, ids: Vec<u64>) -> StoreResult<Vec<Part>>;

    /// The newest members of these sets.
    async fn members(&self, sets: Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>>;

    /// How many members these sets have.
    async fn count_members(&self, sets: Sets, window: Window) -> StoreResult<u64>;

    /// How many instances a tenant has in each group, without visiting them.
    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>>;

    /// A tenant's tallies whose names start with `prefix`, apart from those that are zero.
    async fn tallies(&self, tenant: &str, prefix: &str) -> StoreResult<Vec<(String, i64)>>;

    /// Deletes those of the runs that have ended, have no unseen letter and none after [`Run::posted`], or with `force`
    /// all, and returns them.
    async fn purge(&self, runs: Vec<Run>, force: bool) -> StoreResult<Vec<Run>>;

    /// Forgets some of the broadcasts from before a time, of one tenant or of all. Returns whether more are left.
    async fn forget_broadcasts(&self, tenant: Option<&str>, before: Time) -> StoreResult<bool>;

    /// A named record, such as a catalog or a component.
    async fn read(&self, name: &str) -> StoreResult<Option<Register>>;

    /// Writes a named record as the next version, or with no bytes removes it, if `expected` is its version now. 0
    /// stands for none. Every commit that was guarded by that version has ended when this returns.
    async fn write(&self, name: &str, expected: u64, bytes: Option<Bytes>) -> StoreResult<bool>;

    /// Like [`write`](Self::write), for a record that is not there, and with its [first version](Register::first).
    async fn create(&self, name: &str, record: Register) -> StoreResult<bool>;

    /// The first names after `after` that start with `prefix`, each with its version.
    async fn names(&self, prefix: &str, after: &str, limit: usize) -> StoreResult<Vec<(String, u64)>>;

    /// Sends everything but hosts and owners, as it was at one moment.
    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()>;

    /// Adds exported records, replacing any of the same name or id.
    async fn import(&self, records: Vec<Record>) -> StoreResult<()>;

    /// Gives back the disk that purged data took. Other requests may wait meanwhile, and instances may lose their
    /// owners.
    async fn compact(&self) -> StoreResult<()>;

    /// Tells `watcher` of changes for as long as it lives. Notices only shorten polling, and may be lost.
    fn watch(&self, watcher: Weak<dyn Watcher>);

    /// What the store is, for people. It shows no password.
    fn describe(&self) -> String;

    /// The folder that it keeps its files in, which no grant may overlap.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// What applications have queued in its database, if they can.
    fn intake(&self) -> Option<&dyn Intake> {
        None
    }

    /// Whether its time is that of the async runtime, which a test can pause. Then no work may wait on other threads.
    fn has_virtual_time(&self) -> bool {
        false
    }
}

impl dyn Store {
    /// Puts a letter into an inbox.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn post(&self, post: Post) -> StoreResult<Delivery> {
        let commit = Commit { posts: vec![post], ..Commit::default() };
        let committed = self.commit(None, commit.into()).await?;
        Ok(committed.deliveries.first().copied().unwrap_or(Delivery::NotFound))
    }

    /// Puts an event into the inbox of each subscriber. Returns how many there were, or `None` for a duplicate.
    ///
    /// # Errors
    /// If the store fails, or the guard does not hold.
    pub async fn broadcast(&self, broadcast: Broadcast, guard: Guard) -> StoreResult<Option<u64>> {
        let commit = Commit { broadcasts: vec![broadcast], guard: Some(guard), ..Commit::default() };
        let committed = self.commit(None, commit.into()).await?;
        Ok(committed.reached.first().copied().flatten())
    }

    /// One of a tenant's tallies.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn tally(&self, tenant: &str, name: &str) -> StoreResult<u64> {
        let tallies = self.tallies(tenant, name).await?;
        let found = tallies.into_iter().find(|(found, _)| found == name);
        Ok(found.map_or(0, |(_, sum)| sum.max(0).unsigned_abs()))
    }

    /// All the names that start with `prefix`, each with its version.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn all_names(&self, prefix: &str) -> StoreResult<Vec<(String, u64)>> {
        const PAGE: usize = 1000;
        let mut names: Vec<(String, u64)> = Vec::new();
        loop {
            let after = names.last().map_or("", |(name, _)| name);
            let page = self.names(prefix, after, PAGE).await?;
            let is_last = page.len() < PAGE;
            names.extend(page);
            if is_last {
                return Ok(names);
            }
        }
    }
}

/// A host's right to own instances, until its term ends. Dropping it is a crash: other hosts wait for the term to end,
/// and a new start of the same id does not.
#[async_trait]
pub trait Lease: Send + Sync {
    /// Who holds it.
    fn owner(&self) -> &Owner;

    /// Starts a whole new term and returns the store's time, unless the last term has ended.
    async fn renew(&self, report: Report) -> StoreResult<Time>;

    /// Ends the lease, which frees all that the host still owns.
    async fn leave(&self) -> StoreResult<()>;
}
