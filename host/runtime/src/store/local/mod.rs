//! The store of one process, over ordered tables. sled and memory differ only in how they run its operations.

mod claims;
mod commits;
mod keys;
mod leases;
mod mail;
mod owned;
mod queries;
mod tables;
mod transfer;

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
pub(crate) use keys::setting;
pub(crate) use leases::Hosts;
pub(crate) use tables::{Order, Tables};
use tokio::sync::{mpsc, oneshot};
use windlass_core::Time;

use super::*;

/// The tables, and what an operation needs besides.
pub struct Database {
    pub(crate) tables: Tables,
    hosts: Arc<Hosts>,
    notices: Vec<Notice>,
    pub(crate) owned_rows: owned::OwnedRows,
    due_floors: claims::DueFloors,
    /// An operation failed half way, so the tables must not be synced.
    pub(crate) spoiled: Option<StoreError>,
}

impl Database {
    pub(crate) fn new(tables: Tables, hosts: Arc<Hosts>) -> Self {
        Self {
            tables,
            hosts,
            notices: Vec::new(),
            owned_rows: Default::default(),
            due_floors: Default::default(),
            spoiled: None,
        }
    }

    pub(crate) fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    fn next(&mut self, counter: &str) -> StoreResult<u64> {
        let next = self.tables.record::<u64>(&setting(counter))?.unwrap_or(0) + 1;
        self.tables.put_record(setting(counter), &next);
        Ok(next)
    }
}

/// An operation. It is given the database, or the reason why the store has stopped.
pub type Job = Box<dyn FnOnce(StoreResult<&mut Database>) -> Answer + Send>;
/// Sends an operation's result, once the executor knows whether all before it is durable.
pub type Answer = Box<dyn FnOnce(StoreResult<()>)>;

/// Runs operations one at a time.
pub trait Executor: Send + Sync + 'static {
    /// Runs `job`, and later its answer.
    fn submit(&self, job: Job);
    /// Why the store has stopped, if it has.
    fn failure(&self) -> Option<StoreError>;
    /// See [`Store::folder`].
    fn folder(&self) -> Option<&std::path::Path>;
}

/// A store that one process holds. Clones share it.
pub struct LocalStore<E> {
    executor: Arc<E>,
    hosts: Arc<Hosts>,
    watchers: Arc<Watchers>,
}

impl<E> Clone for LocalStore<E> {
    fn clone(&self) -> Self {
        Self { executor: self.executor.clone(), hosts: self.hosts.clone(), watchers: self.watchers.clone() }
    }
}

impl<E: Executor> std::fmt::Debug for LocalStore<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.describe())
    }
}

impl<E: Executor> LocalStore<E> {
    pub(super) fn over(executor: E, hosts: Arc<Hosts>, watchers: Arc<Watchers>) -> Self {
        Self { executor: Arc::new(executor), hosts, watchers }
    }

    /// The operation is under way even if the future is dropped.
    fn run<T, F>(&self, operation: F) -> impl Future<Output = StoreResult<T>> + use<T, E, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Database) -> StoreResult<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.executor.submit(Box::new(move |database| {
            let result = database.and_then(|database| {
                let edits = database.tables.unsynced.len();
                let result = operation(database);
                if database.tables.unsynced.len() > edits {
                    database.spoiled = database.spoiled.take().or_else(|| result.as_ref().err().cloned());
                }
                result
            });
            Box::new(move |synced| drop(sender.send(synced.and(result))))
        }));
        async { receiver.await.unwrap_or_else(|_| Err(StoreError::Stopped("its writer has gone".into()))) }
    }
}

#[async_trait]
impl<E: Executor> Store for LocalStore<E> {
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>> {
        let (host_id, presence) = (host_id.map(Arc::from), Arc::new(()));
        let present = Arc::downgrade(&presence);
        let owner = self.run(move |database| database.join(host_id, term, present)).await?;
        Ok(Box::new(leases::LocalLease { store: self.clone(), owner, term, _presence: presence }))
    }

    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        self.run(|database| Ok((database.hosts.now(), database.hosts.records()))).await
    }

    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<()> {
        let epoch = owner.map(|owner| owner.epoch);
        self.run(move |database| database.commit(epoch, &commit)).await
    }

    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed> {
        let epoch = owner.epoch;
        self.run(move |database| database.claim(epoch, &claim)).await
    }

    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        let (epoch, key) = (owner.epoch, key.clone());
        self.run(move |database| database.release(epoch, &key, blocked)).await
    }

    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>> {
        let epoch = owner.epoch;
        self.run(move |database| database.owned(epoch)).await
    }

    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>> {
        let key = key.clone();
        self.run(move |database| Ok(database.find(&key)?.map(|row| database.head(row)))).await
    }

    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>> {
        let key = key.clone();
        self.run(move |database| database.find(&key)?.map(|row| database.load(row)).transpose()).await
    }

    async fn letters(&self, key: &InstanceKey, after: u64) -> StoreResult<Vec<StoredLetter>> {
        let key = key.clone();
        self.run(move |database| database.find(&key)?.map_or(Ok(Vec::new()), |row| database.letters(&row, after))).await
    }

    async fn post(&self, post: Post) -> StoreResult<Delivery> {
        self.run(move |database| database.post(&post)).await
    }

    async fn broadcast(&self, broadcast: Broadcast) -> StoreResult<Option<u64>> {
        self.run(move |database| database.check_routes(&broadcast).and_then(|()| database.broadcast(&broadcast))).await
    }

    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let key = key.clone();
        let read = move |database: &mut Database| {
            database.find(&key)?.map_or(Ok(Vec::new()), |row| database.history(row.serial, from, count))
        };
        self.run(read).await
    }

    async fn list(&self, tenant: &str, selector: &Selector, after: Option<Cursor>, limit: usize) -> StoreResult<Page> {
        let (tenant, selector) = (tenant.to_owned(), selector.clone());
        self.run(move |database| database.list(&tenant, &selector, after, limit)).await
    }

    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        let prefix = keys::groups(tenant);
        self.run(move |database| database.tables.records_under(prefix).collect()).await
    }

    async fn purge(&self, keys: Vec<InstanceKey>) -> StoreResult<Vec<InstanceKey>> {
        self.run(move |database| database.purge(keys)).await
    }

    async fn forget_broadcasts(&self, before: Time) -> StoreResult<bool> {
        self.run(move |database| database.forget_broadcasts(before)).await
    }

    async fn read(&self, name: &str) -> StoreResult<Option<Register>> {
        let name = name.to_owned();
        self.run(move |database| database.register(&name)).await
    }

    async fn write(&self, name: &str, expected: u64, bytes: Vec<u8>) -> StoreResult<bool> {
        let name = name.to_owned();
        self.run(move |database| database.write(&name, expected, bytes)).await
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()> {
        let snapshot = |database: &mut Database| Ok(Database::new(database.tables.clone(), database.hosts.clone()));
        let snapshot = self.run(snapshot).await?;
        let export = tokio::task::spawn_blocking(move || snapshot.export(&records));
        export.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }

    async fn import(&self, records: Vec<Record>) -> StoreResult<()> {
        self.run(move |database| records.into_iter().try_for_each(|record| database.import(record))).await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) {
        self.watchers.add(watcher);
    }

    fn describe(&self) -> String {
        self.folder().map_or("memory".into(), |folder| format!("sled in {}", folder.display()))
    }

    fn folder(&self) -> Option<&std::path::Path> {
        self.executor.folder()
    }

    fn has_virtual_time(&self) -> bool {
        self.hosts.has_virtual_time()
    }
}
