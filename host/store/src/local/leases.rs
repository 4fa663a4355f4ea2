//! Hosts and their leases. They live in memory, where no amount of work can delay a renewal: the process that holds
//! the store is the only one that can use them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_core::Time;

use super::time::StoreTime;
use super::{Database, Executor, LocalStore, keys, setting};
use crate::{Clock, HostRecord, Lease, Notice, Owner, Report, StoreError, StoreResult, fresh_host_id};

/// A host that went down is shown for this long.
const SHOWN_AFTER_EXPIRY: Duration = Duration::from_secs(3600);

struct Host {
    record: HostRecord,
    /// Absent for a host of an earlier process, which is certainly gone.
    term: Option<Term>,
}

struct Term {
    /// On the store's [uptime](StoreTime::uptime).
    ends: Duration,
    /// Lives as long as the lease does.
    presence: Weak<()>,
}

/// The hosts of one store, and its time.
pub struct Hosts {
    by_epoch: Mutex<BTreeMap<u64, Host>>,
    time: StoreTime,
}

impl Host {
    fn time_left(&self, uptime: Duration) -> Option<Duration> {
        self.term.as_ref()?.ends.checked_sub(uptime).filter(|left| !left.is_zero())
    }

    fn is_present(&self, uptime: Duration) -> bool {
        self.time_left(uptime).is_some() && self.term.as_ref().is_some_and(|term| term.presence.strong_count() > 0)
    }
}

impl Hosts {
    /// On this machine's clock.
    pub fn new() -> Arc<Self> {
        Self::following(chrono::Utc::now)
    }

    pub(super) fn following(wall_clock: fn() -> Time) -> Arc<Self> {
        Arc::new(Self { by_epoch: Mutex::default(), time: StoreTime::following(wall_clock) })
    }

    pub(crate) fn with_virtual_time(clock: Clock) -> Arc<Self> {
        Arc::new(Self { by_epoch: Mutex::default(), time: StoreTime::Virtual(clock) })
    }

    pub(super) fn now(&self) -> Time {
        self.time.now()
    }

    pub(super) fn has_virtual_time(&self) -> bool {
        matches!(self.time, StoreTime::Virtual(_))
    }

    pub(super) fn records(&self) -> Vec<HostRecord> {
        let hosts = self.by_epoch.lock();
        let record = |host: &Host| HostRecord { lease_until: self.shown_end(host), ..host.record.clone() };
        hosts.values().map(record).collect()
    }

    /// A lease that a step of the clock has passed still holds.
    fn shown_end(&self, host: &Host) -> Time {
        let now = self.now();
        match host.time_left(self.time.uptime()) {
            Some(left) if host.record.lease_until <= now => now + left,
            _ => host.record.lease_until,
        }
    }

    /// The host's id and the end of its lease, for people.
    pub(super) fn shown(&self, epoch: u64) -> Option<(Arc<str>, Time)> {
        let hosts = self.by_epoch.lock();
        let host = hosts.get(&epoch)?;
        let end = self.shown_end(host);
        (end > self.now()).then(|| (host.record.id.clone(), end))
    }

    /// When the lease of `epoch` ends, if it holds.
    pub(super) fn holds_until(&self, epoch: u64) -> Option<Time> {
        let hosts = self.by_epoch.lock();
        let host = hosts.get(&epoch)?;
        host.time_left(self.time.uptime()).map(|_| self.shown_end(host))
    }

    pub(super) fn check(&self, epoch: u64) -> StoreResult<()> {
        let left = self.by_epoch.lock().get(&epoch).and_then(|host| host.time_left(self.time.uptime()));
        left.map(drop).ok_or(StoreError::LeaseLost)
    }

    fn renew(&self, epoch: u64, length: Duration, report: Report) -> StoreResult<Time> {
        let mut hosts = self.by_epoch.lock();
        let uptime = self.time.uptime();
        let host = hosts.get_mut(&epoch).filter(|host| host.time_left(uptime).is_some());
        let Some(Host { record, term: Some(term) }) = host else { return Err(StoreError::LeaseLost) };
        let now = self.now();
        term.ends = uptime + length;
        record.lease_until = now + length;
        record.report = report;
        Ok(now)
    }
}

impl Database {
    /// Shows the hosts of the last process until their leases would have ended.
    pub(super) fn recall_hosts(&mut self) -> StoreResult<()> {
        for record in self.tables.records_under::<HostRecord>(keys::hosts()) {
            let record = record?;
            self.hosts.by_epoch.lock().entry(record.epoch).or_insert(Host { record, term: None });
        }
        Ok(())
    }

    pub(super) fn join(&mut self, id: Option<Arc<str>>, length: Duration, presence: Weak<()>) -> StoreResult<Owner> {
        let id = self.choose_host_id(id)?;
        let epoch = self.tables.record::<u64>(&setting("epoch"))?.unwrap_or(0) + 1;
        self.tables.put_record(setting("epoch"), &epoch);

        let hosts = self.hosts.clone();
        let now = hosts.now();
        let mut by_epoch = hosts.by_epoch.lock();
        let is_over = |_: &u64, host: &mut Host| {
            let has_long_expired = host.record.lease_until + SHOWN_AFTER_EXPIRY < now;
            host.record.id == id || has_long_expired && host.time_left(hosts.time.uptime()).is_none()
        };
        for (_, host) in by_epoch.extract_if(.., is_over) {
            self.tables.remove(keys::hosts().text(&host.record.id));
        }
        let record =
            HostRecord { id: id.clone(), epoch, started_at: now, lease_until: now + length, report: Report::default() };
        self.tables.put_record(keys::hosts().text(&id), &record);
        let term = Term { ends: hosts.time.uptime() + length, presence };
        by_epoch.insert(epoch, Host { record, term: Some(term) });
        Ok(Owner { host_id: id, epoch })
    }

    fn choose_host_id(&mut self, wanted: Option<Arc<str>>) -> StoreResult<Arc<str>> {
        let uptime = self.hosts.time.uptime();
        let is_taken = |id: &str| {
            self.hosts.by_epoch.lock().values().any(|host| &*host.record.id == id && host.is_present(uptime))
        };
        match (wanted, self.tables.record::<Arc<str>>(&setting("host"))?) {
            (Some(id), _) if is_taken(&id) => Err(StoreError::HostIdInUse(id.to_string())),
            (Some(id), _) => Ok(id),
            (None, Some(remembered)) if is_taken(&remembered) => Ok(fresh_host_id().into()),
            (None, Some(remembered)) => Ok(remembered),
            (None, None) => {
                let id = Arc::from(fresh_host_id());
                self.tables.put_record(setting("host"), &id);
                Ok(id)
            }
        }
    }

    /// Only for showing after a crash.
    fn note_renewal(&mut self, epoch: u64) {
        let record = self.hosts.by_epoch.lock().get(&epoch).map(|host| host.record.clone());
        if let Some(record) = record {
            self.tables.put_record(keys::hosts().text(&record.id), &record);
        }
    }

    fn leave(&mut self, epoch: u64) -> StoreResult<()> {
        self.release_all(epoch);
        let left = self.hosts.by_epoch.lock().remove(&epoch);
        if let Some(host) = left {
            self.tables.remove(keys::hosts().text(&host.record.id));
        }
        self.notices.push(Notice::Due(None));
        Ok(())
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

    async fn renew(&self, report: Report) -> StoreResult<Time> {
        self.store.shared.failure().map_or(Ok(()), Err)?;
        let epoch = self.owner.epoch;
        let now = self.store.shared.hosts.renew(epoch, self.term, report)?;
        // The renewal does not wait for it.
        drop(self.store.change(move |database| {
            database.note_renewal(epoch);
            Ok(())
        }));
        Ok(now)
    }

    async fn leave(&self) -> StoreResult<()> {
        let epoch = self.owner.epoch;
        self.store.change(move |database| database.leave(epoch)).await
    }
}
