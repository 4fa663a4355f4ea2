//! What lies between a simulated host and the store: delays, errors, lost replies and notices, and crashes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Bytes;
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;
use uuid::Uuid;
use windlass::store::*;
use windlass::{MemoryStore, Time};

use self::Fault::*;
use super::world::World;
use super::{LEASE, Sabotage};

/// One host's way to the store.
#[derive(Clone)]
pub struct Link {
    pub world: Arc<World>,
    /// Asks for the host to be killed.
    pub crash: Arc<Notify>,
    pub hears_notices: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    LateRequest,
    LateReply,
    LateBoth,
    LostRequest,
    LostReply,
    /// The sender gets an error and goes on, and the request arrives after all.
    Abandoned,
    CrashBefore,
    CrashAfter,
}

const FAULTS: [Fault; 8] =
    [LateRequest, LateReply, LateBoth, LostRequest, LostReply, Abandoned, CrashBefore, CrashAfter];

fn unavailable<T>() -> StoreResult<T> {
    Err(StoreError::Unavailable("simulated".into()))
}

impl Link {
    /// The request lives on if its sender dies or gives up, as one that is on the wire does.
    async fn carry<T, F>(
        &self,
        may_crash: bool,
        operation: impl FnOnce(MemoryStore) -> F + Send + 'static,
    ) -> StoreResult<T>
    where
        T: Send + 'static,
        F: Future<Output = StoreResult<T>> + Send,
    {
        let (world, crash) = (self.world.clone(), self.crash.clone());
        if !world.strikes() {
            return operation(world.store.clone()).await;
        }
        let pause =
            || Duration::from_millis(world.draw(if world.draw(3) == 0 { 3 * LEASE.as_millis() as u64 } else { 30 }));
        let (before, after) = (pause(), pause());
        let fault = FAULTS[world.draw(FAULTS.len() as u64 - if may_crash { 0 } else { 2 }) as usize];
        let carried = tokio::spawn(async move {
            if fault == CrashBefore {
                crash.notify_one();
            }
            if matches!(fault, LateRequest | LateBoth | Abandoned | CrashBefore) {
                sleep(before).await;
            }
            let result = if fault == LostRequest { unavailable() } else { operation(world.store.clone()).await };
            if fault == CrashAfter {
                crash.notify_one();
            }
            if matches!(fault, LateBoth | LateReply | CrashAfter) {
                sleep(after).await;
            }
            if fault == LostReply { unavailable() } else { result }
        });
        if fault == Abandoned { unavailable() } else { carried.await.unwrap() }
    }
}

struct LinkedLease(Link, Arc<dyn Lease>);

#[async_trait]
impl Lease for LinkedLease {
    fn owner(&self) -> &Owner {
        self.1.owner()
    }

    /// A slow reply is also a host whose clock is behind the store's.
    async fn renew(&self, report: Report) -> StoreResult<Time> {
        let lease = self.1.clone();
        self.0.carry(false, async move |_| lease.renew(report).await).await
    }

    async fn leave(&self) -> StoreResult<()> {
        let lease = self.1.clone();
        self.0.carry(false, async move |_| lease.leave().await).await
    }
}

#[async_trait]
impl Store for Link {
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>> {
        let host_id = host_id.map(String::from);
        let lease = self.carry(false, async move |store| store.join(host_id.as_deref(), term).await).await?;
        Ok(Box::new(LinkedLease(self.clone(), lease.into())))
    }

    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<Committed> {
        let (world, owner) = (self.world.clone(), owner.cloned());
        let saves = !commit.changes.is_empty();
        let apply = async move |store: MemoryStore| {
            let committed = store.commit(owner.as_ref(), commit.clone()).await?;
            world.committed(owner.as_ref(), &commit);
            Ok(committed)
        };
        if self.world.sabotage == Sabotage::AcknowledgeEarly && saves {
            let link = self.clone();
            tokio::spawn(async move { link.carry(true, apply).await });
            return Ok(Committed::default());
        }
        self.carry(true, apply).await
    }

    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed> {
        let (world, owner) = (self.world.clone(), owner.clone());
        self.carry(true, async move |store| {
            store.claim(&owner, claim).await.inspect(|claimed| world.claimed(&owner, claimed))
        })
        .await
    }

    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        let (owner, key) = (owner.clone(), key.clone());
        self.carry(true, async move |store| store.release(&owner, &key, blocked).await).await
    }

    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>> {
        let owner = owner.clone();
        self.carry(false, async move |store| store.owned(&owner).await).await
    }

    async fn letters(&self, key: &InstanceKey, tray: Tray, after: u64, limit: usize) -> StoreResult<Letters> {
        let key = key.clone();
        self.carry(false, async move |store| store.letters(&key, tray, after, limit).await).await
    }

    async fn receipt(&self, key: &InstanceKey, identity: Uuid) -> StoreResult<(Time, Option<Receipt>)> {
        let key = key.clone();
        self.carry(false, async move |store| store.receipt(&key, identity).await).await
    }

    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>> {
        let key = key.clone();
        self.carry(false, async move |store| store.head(&key).await).await
    }

    async fn read(&self, name: &str) -> StoreResult<Option<Register>> {
        let name = name.to_owned();
        self.carry(false, async move |store| store.read(&name).await).await
    }

    async fn write(&self, name: &str, expected: u64, bytes: Option<Bytes>) -> StoreResult<bool> {
        let name = name.to_owned();
        self.carry(false, async move |store| store.write(&name, expected, bytes).await).await
    }

    async fn create(&self, name: &str, record: Register) -> StoreResult<bool> {
        let name = name.to_owned();
        self.carry(false, async move |store| store.create(&name, record).await).await
    }

    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        self.carry(false, async |store| store.hosts().await).await
    }

    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>> {
        self.world.store.load(key).await
    }

    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        self.world.store.history(key, from, count).await
    }

    async fn archived(&self, key: &InstanceKey, ids: Vec<u64>) -> StoreResult<Vec<Part>> {
        self.world.store.archived(key, ids).await
    }

    async fn members(&self, sets: Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>> {
        self.world.store.members(sets, window, limit).await
    }

    async fn count_members(&self, sets: Sets, window: Window) -> StoreResult<u64> {
        self.world.store.count_members(sets, window).await
    }

    async fn tallies(&self, tenant: &str, prefix: &str) -> StoreResult<Vec<(String, i64)>> {
        self.world.store.tallies(tenant, prefix).await
    }

    async fn names(&self, prefix: &str, after: &str, limit: usize) -> StoreResult<Vec<(String, u64)>> {
        self.world.store.names(prefix, after, limit).await
    }

    async fn compact(&self) -> StoreResult<()> {
        self.world.store.compact().await
    }

    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        self.world.store.counts(tenant).await
    }

    async fn purge(&self, runs: Vec<Run>, force: bool) -> StoreResult<Vec<Run>> {
        self.world.store.purge(runs, force).await
    }

    async fn forget_broadcasts(&self, tenant: Option<&str>, before: Time) -> StoreResult<bool> {
        self.world.store.forget_broadcasts(tenant, before).await
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()> {
        self.world.store.export(records).await
    }

    async fn import(&self, records: Vec<Record>) -> StoreResult<()> {
        self.world.store.import(records).await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) {
        if self.hears_notices {
            self.world.store.watch(watcher);
        }
    }

    fn describe(&self) -> String {
        "simulated".into()
    }

    fn has_virtual_time(&self) -> bool {
        true
    }
}
