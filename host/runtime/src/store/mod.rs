//! Where instances live. A store holds no workflow logic: state, letters and history are opaque bytes to it.
//!
//! Every answer of a store depends only on what is durable.

mod error;
mod layout;
mod local;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod records;
mod sled;

#[cfg(feature = "testing")]
pub mod conformance;

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
pub use error::StoreError;
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use query::{Cursor, Group, Page, Selector};
pub use records::*;
use tokio::sync::mpsc;
use windlass_core::Time;

pub use self::sled::SledStore;

/// What a store returns.
pub type StoreResult<T> = Result<T, StoreError>;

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
    /// Without an owner it can only create instances that are released at once.
    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<()>;

    /// Takes on instances that are due, have unseen letters, or whose owner's lease is over.
    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed>;

    /// Gives an instance up as it was last committed. `blocked` says why this host cannot run it.
    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()>;

    /// What `owner` owns, and the number of each instance's last letter.
    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>>;

    /// An instance's summary.
    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>>;

    /// An instance as last committed.
    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>>;

    /// The letters after number `after` that are still in the inbox. None that is stored later has an earlier time
    /// than the store's when this was asked, unless it is a retained event.
    async fn letters(&self, key: &InstanceKey, after: u64) -> StoreResult<Vec<StoredLetter>>;

    /// Puts a letter into an inbox.
    async fn post(&self, post: Post) -> StoreResult<Delivery>;

    /// Puts an event into the inbox of each subscriber. Returns how many there were, or `None` for a duplicate.
    async fn broadcast(&self, broadcast: Broadcast) -> StoreResult<Option<u64>>;

    /// The batches of history that hold the entries from index `from` on, at least `count` of them if there are.
    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>>;

    /// A tenant's instances, newest first.
    async fn list(&self, tenant: &str, selector: &Selector, after: Option<Cursor>, limit: usize) -> StoreResult<Page>;

    /// How many instances a tenant has in each group, without visiting them.
    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>>;

    /// Deletes those of the instances that have ended and have no unseen letter, and returns them.
    async fn purge(&self, keys: Vec<InstanceKey>) -> StoreResult<Vec<InstanceKey>>;

    /// Forgets some of the broadcasts from before a time. Returns whether more are left to forget.
    async fn forget_broadcasts(&self, before: Time) -> StoreResult<bool>;

    /// A named record, such as a catalog or a component.
    async fn read(&self, name: &str) -> StoreResult<Option<Register>>;

    /// Writes a named record as the next version, if `expected` is its version now; 0 stands for none.
    async fn write(&self, name: &str, expected: u64, bytes: Vec<u8>) -> StoreResult<bool>;

    /// Sends everything but hosts and owners, as it was at one moment.
    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()>;

    /// Adds exported records, replacing any of the same name or id.
    async fn import(&self, records: Vec<Record>) -> StoreResult<()>;

    /// Tells `watcher` of changes for as long as it lives. Notices only shorten polling, and may be lost.
    fn watch(&self, watcher: Weak<dyn Watcher>);

    /// What the store is, for people. It shows no password.
    fn describe(&self) -> String;

    /// The folder that it keeps its files in, which no grant may overlap.
    fn folder(&self) -> Option<&std::path::Path> {
        None
    }

    /// Whether its time is that of the async runtime, which a test can pause. Then no work may wait on other threads.
    fn has_virtual_time(&self) -> bool {
        false
    }
}

/// A host's right to own instances, until its term ends. Dropping it is a crash: other hosts wait for the term to end,
/// and a new start of the same id does not.
#[async_trait]
pub trait Lease: Send + Sync {
    /// Who holds it.
    fn owner(&self) -> &Owner;

    /// Starts a whole new term and returns the store's time, unless the last term has ended.
    async fn renew(&self, loaded: u64) -> StoreResult<Time>;

    /// Ends the lease, which frees all that the host still owns.
    async fn leave(&self) -> StoreResult<()>;
}

/// Hears of changes in a store. It must not block.
pub trait Watcher: Send + Sync {
    /// Called once the change is durable.
    fn notice(&self, notice: &Notice);
}

/// A change that a host may want to act on.
#[derive(Clone, Debug)]
pub enum Notice {
    /// An owned instance has a new letter, which comes along if it is at hand.
    Mail(InstanceKey, Option<StoredLetter>),
    /// An instance that nobody owns is due at this time, or now.
    Due(Option<Time>),
}

/// The watchers of one store.
#[derive(Default)]
struct Watchers(parking_lot::Mutex<Vec<Weak<dyn Watcher>>>);

impl Watchers {
    fn add(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = self.0.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(watcher);
    }

    fn tell(&self, notices: &[Notice]) {
        if !notices.is_empty() {
            let watchers: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
            watchers.iter().for_each(|watcher| notices.iter().for_each(|notice| watcher.notice(notice)));
        }
    }
}

/// A host id that no other host has.
fn fresh_host_id() -> String {
    format!("host-{:08x}", uuid::Uuid::new_v4().as_fields().0)
}
