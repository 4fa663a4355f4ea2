//! Hosts and their leases. They live in memory, where no amount of work can delay a renewal: the process that holds
//! the store is the only one that can use them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_core::Time;

use super::{Database, Executor, LocalStore, keys, setting};
use crate::clock::{Clock, wall_time};
use crate::store::{HostRecord, Lease, Notice, Owner, StoreError, StoreResult, fresh_host_id};

/// A host that went down is shown for this long.
const SHOWN_AFTER_EXPIRY: Duration = Duration::from_secs(3600);

struct Host {
    record: HostRecord,
    /// Lives as long as the lease does. Absent for a host of an earlier process, which is certainly gone.
    presence: Option<Weak<()>>,
}

pub(crate) struct Hosts {
    by_epoch: Mutex<BTreeMap<u64, Host>>,
    /// Stands in for the wall clock.
    clock: Option<Clock>,
}

impl Hosts {
    pub fn new(clock: Option<Clock>) -> Self {
        Self { by_epoch: Mutex::default(), clock }
    }

    pub(super) fn now(&self) -> Time {
        self.clock.as_ref().map_or_else(wall_time, Clock::now)
    }

    pub(super) fn has_virtual_time(&self) -> bool {
        self.clock.is_some()
    }

    pub(super) fn records(&self) -> Vec<HostRecord> {
        self.by_epoch.lock().values().map(|host| host.record.clone()).collect()
    }

    /// The host's id and the end of its lease, for people.
    pub(super) fn shown(&self, epoch: u64) -> Option<(Arc<str>, Time)> {
        let hosts = self.by_epoch.lock();
        let record = &hosts.get(&epoch)?.record;
        (record.lease_until > self.now()).then(|| (record.id.clone(), record.lease_until))
    }

    /// When the lease of `epoch` ends, if it holds at `now`.
    pub(super) fn holds_until(&self, epoch: u64, now: Time) -> Option<Time> {
        let hosts = self.by_epoch.lock();
        let host = hosts.get(&epoch).filter(|host| host.presence.is_some())?;
        Some(host.record.lease_until).filter(|until| *until > now)
    }

    pub(super) fn check(&self, epoch: u64, now: Time) -> StoreResult<()> {
        self.holds_until(epoch, now).map(drop).ok_or(StoreError::LeaseLost)
    }
}

impl Database {
    /// Shows the hosts of the last process until their leases would have ended.
    pub(crate) fn recall_hosts(&mut self) -> StoreResult<()> {
        for record in self.tables.records_under::<HostRecord>(keys::hosts()) {
            let record = record?;
            self.hosts.by_epoch.lock().insert(record.epoch, Host { record, presence: None });
        }
        Ok(())
    }

    pub(super) fn join(&mut self, id: Option<Arc<str>>, term: Duration, presence: Weak<()>) -> StoreResult<Owner> {
        let (hosts, now) = (self.hosts.clone(), self.hosts.now());
        let mut by_epoch = hosts.by_epoch.lock();
        let is_taken = |id: &str| {
            let is_present = |host: &Host| host.presence.as_ref().is_some_and(|presence| presence.strong_count() > 0);
            by_epoch.values().any(|host| &*host.record.id == id && is_present(host) && host.record.lease_until > now)
        };
        let id = match (id, self.tables.record::<Arc<str>>(&setting("host"))?) {
            (Some(id), _) if is_taken(&id) => return Err(StoreError::HostIdInUse(id.to_string())),
            (Some(id), _) => id,
            (None, Some(remembered)) if is_taken(&remembered) => fresh_host_id().into(),
            (None, Some(remembered)) => remembered,
            (None, None) => {
                let id = Arc::from(fresh_host_id());
                self.tables.put_record(setting("host"), &id);
                id
            }
        };
        let is_over =
            |_: &u64, host: &mut Host| host.record.id == id || host.record.lease_until + SHOWN_AFTER_EXPIRY < now;
        for (_, host) in by_epoch.extract_if(.., is_over) {
            self.tables.remove(keys::hosts().text(&host.record.id));
        }
        let epoch = self.next("epoch")?;
        let record = HostRecord { id: id.clone(), epoch, started_at: now, lease_until: now + term, loaded: 0 };
        self.tables.put_record(keys::hosts().text(&id), &record);
        by_epoch.insert(epoch, Host { record, presence: Some(presence) });
        Ok(Owner { host_id: id, epoch })
    }
}

pub(super) struct LocalLease<E> {
    pub store: LocalStore<E>,
    pub owner: Owner,
    pub term: Duration,
    pub _presence: Arc<()>,
}

#[async_trait]
impl<E: Executor> Lease for LocalLease<E> {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn renew(&self, loaded: u64) -> StoreResult<Time> {
        self.store.executor.failure().map_or(Ok(()), Err)?;
        let epoch = self.owner.epoch;
        let now = {
            let mut hosts = self.store.hosts.by_epoch.lock();
            let now = self.store.hosts.now();
            let host =
                hosts.get_mut(&epoch).filter(|host| host.record.lease_until > now).ok_or(StoreError::LeaseLost)?;
            (host.record.lease_until, host.record.loaded) = (now + self.term, loaded);
            now
        };
        // Only for showing after a crash, so the renewal does not wait for it.
        drop(self.store.run(move |database| {
            let record = database.hosts.by_epoch.lock().get(&epoch).map(|host| host.record.clone());
            record.iter().for_each(|record| database.tables.put_record(keys::hosts().text(&record.id), record));
            Ok(())
        }));
        Ok(now)
    }

    async fn leave(&self) -> StoreResult<()> {
        let epoch = self.owner.epoch;
        let leave = move |database: &mut Database| {
            database.release_all(epoch)?;
            if let Some(host) = database.hosts.by_epoch.lock().remove(&epoch) {
                database.tables.remove(keys::hosts().text(&host.record.id));
            }
            database.notices.push(Notice::Due(None));
            Ok(())
        };
        self.store.run(leave).await
    }
}
