//! The store of one process, over ordered tables. sled and memory differ only in how they run its operations.

mod claims;
mod commits;
mod database;
mod executor;
mod export;
mod format1;
mod import;
mod keys;
mod lanes;
mod leases;
mod mail;
mod owned;
mod payloads;
mod queries;
mod queues;
mod registers;
mod rows;
mod tables;
mod tallies;
#[cfg(test)]
mod tests;
mod time;
mod topics;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::mpsc;
use uuid::Uuid;
use windlass_core::Time;

pub use self::database::Database;
pub use self::executor::{Answer, Durability, Executor, InFolder, Job, LocalStore, Shared};
pub use self::export::Source;
pub use self::keys::{Key, setting};
pub use self::leases::Hosts;
pub use self::tables::{Entries, Layer, Order, Pages, Tables};
use crate::*;

/// A value up to this size is stored in one piece.
pub const PIECE_BYTES: usize = 4 << 10;

#[async_trait]
impl<E: Executor> Store for LocalStore<E> {
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>> {
        let host_id = host_id.map(Arc::from);
        let presence = Arc::new(());
        let present = Arc::downgrade(&presence);
        let owner = self.change(move |database| database.join(host_id, term, present)).await?;
        Ok(Box::new(leases::LocalLease { store: self.clone(), owner, term, _presence: presence }))
    }

    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        self.look(|database| Ok((database.hosts.now(), database.hosts.records()))).await
    }

    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<Committed> {
        let epoch = owner.map(|owner| owner.epoch);
        self.change(move |database| database.commit(epoch, &commit)).await
    }

    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed> {
        let epoch = owner.epoch;
        self.change(move |database| database.claim(epoch, &claim)).await
    }

    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        let epoch = owner.epoch;
        let key = key.clone();
        self.change(move |database| database.release(epoch, &key, blocked)).await
    }

    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>> {
        let epoch = owner.epoch;
        self.look(move |database| Ok(database.owned(epoch))).await
    }

    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>> {
        let key = key.clone();
        self.look(move |database| Ok(database.find(&key)?.map(|row| database.head(&row)))).await
    }

    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>> {
        let key = key.clone();
        self.look(move |database| database.find(&key)?.map(|row| database.load(&row)).transpose()).await
    }

    async fn letters(&self, key: &InstanceKey, tray: Tray, after: u64, limit: usize) -> StoreResult<Letters> {
        let key = key.clone();
        self.look(move |database| database.of(&key, |row| database.letters(row, &tray, after, limit))).await
    }

    async fn receipt(&self, key: &InstanceKey, identity: Uuid) -> StoreResult<(Time, Option<Receipt>)> {
        let key = key.clone();
        let read = move |database: &Database| {
            let receipt = database.of(&key, |row| database.receipt(row, identity))?;
            Ok((database.hosts.now(), receipt))
        };
        self.look(read).await
    }

    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let key = key.clone();
        self.search(move |database| database.of(&key, |row| database.history(row, from, count))).await
    }

    async fn archived(&self, key: &InstanceKey, ids: Vec<u64>) -> StoreResult<Vec<Part>> {
        let key = key.clone();
        self.search(move |database| database.of(&key, |row| database.archived(row, &ids))).await
    }

    async fn members(&self, sets: Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>> {
        self.search(move |database| database.members(&sets, window, limit)).await
    }

    async fn count_members(&self, sets: Sets, window: Window) -> StoreResult<u64> {
        const COUNTED_AT_ONCE: usize = 20_000;
        let (Sets::Groups(sets) | Sets::Labels(sets)) = sets;
        let mut count = 0;
        for set in sets {
            let mut rest = Some(window);
            while let Some(window) = rest {
                let (counted, last) = self.search(move |database| database.count(set, window, COUNTED_AT_ONCE)).await?;
                count += counted as u64;
                rest = (counted == COUNTED_AT_ONCE).then_some(Window { before: last, ..window });
            }
        }
        Ok(count)
    }

    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        let prefix = keys::groups(tenant);
        self.look(move |database| database.tables.records_under(prefix).collect()).await
    }

    async fn tallies(&self, tenant: &str, prefix: &str) -> StoreResult<Vec<(String, i64)>> {
        let tenant = tenant.to_owned();
        let prefix = prefix.to_owned();
        self.look(move |database| database.tallies(&tenant, &prefix)).await
    }

    async fn purge(&self, runs: Vec<Run>, force: bool) -> StoreResult<Vec<Run>> {
        self.change(move |database| database.purge(runs, force)).await
    }

    async fn forget_broadcasts(&self, tenant: Option<&str>, before: Time) -> StoreResult<bool> {
        let tenant = tenant.map(String::from);
        self.change(move |database| database.forget_broadcasts(tenant.as_deref(), before)).await
    }

    async fn read(&self, name: &str) -> StoreResult<Option<Register>> {
        let name = name.to_owned();
        self.look(move |database| database.register(&name)).await
    }

    async fn write(&self, name: &str, expected: u64, bytes: Option<Bytes>) -> StoreResult<bool> {
        let name = name.to_owned();
        self.change(move |database| database.write(&name, expected, bytes)).await
    }

    async fn create(&self, name: &str, record: Register) -> StoreResult<bool> {
        let name = name.to_owned();
        self.change(move |database| database.create_register(&name, record)).await
    }

    async fn names(&self, prefix: &str, after: &str, limit: usize) -> StoreResult<Vec<(String, u64)>> {
        let prefix = prefix.to_owned();
        let after = after.to_owned();
        self.look(move |database| database.names(&prefix, &after, limit)).await
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()> {
        let source = Source::whole(self.executor.snapshot().await?);
        let send = move || source.export(&mut |record| Ok(records.blocking_send(record).is_ok()));
        let exported = tokio::task::spawn_blocking(send).await;
        self.mend_after(exported.map_err(|error| StoreError::Unavailable(error.to_string()))?)
    }

    async fn import(&self, records: Vec<Record>) -> StoreResult<()> {
        self.change(move |database| database.import_all(records)).await
    }

    async fn compact(&self) -> StoreResult<()> {
        self.executor.rebuild().await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) {
        self.shared.watchers.add(watcher);
    }

    fn describe(&self) -> String {
        self.folder().map_or("memory".into(), |folder| format!("sled in {}", folder.display()))
    }

    fn folder(&self) -> Option<&Path> {
        self.executor.folder()
    }

    fn has_virtual_time(&self) -> bool {
        self.shared.hosts.has_virtual_time()
    }
}
