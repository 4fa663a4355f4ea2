//! What this host and the others are doing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_store::Report;

use super::Runtime;
use crate::engine::Engine;
use crate::{Counters, GateStatus, Result, Trouble, WorkerStatus};

/// A report goes into every renewal of a lease, so it stays small.
const MOST_REPORTED_GATES: usize = 100;
const MOST_REPORTED_WORKERS: usize = 100;
const MOST_REPORTED_ACTIVITIES: usize = 20;

/// What one host is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Load {
    /// Its id.
    pub host_id: String,
    /// Whether it can own instances now.
    pub has_lease: bool,
    /// Whether a shutdown has begun.
    pub is_shutting_down: bool,
    /// The instances that it has in memory.
    pub loaded: usize,
    /// Those of them that are at work, rather than idle or queued.
    pub running: usize,
    /// About how much memory they take.
    pub instance_bytes: usize,
    /// Its budget of memory, in bytes.
    pub memory_budget: usize,
    /// How many more calls could enter a sandbox now.
    pub free_sandbox_slots: usize,
    /// Its throttles.
    pub gates: Vec<GateStatus>,
    /// The workers that are connected to it.
    pub workers: Vec<WorkerStatus>,
    /// What is wrong with it now.
    pub troubles: Vec<Trouble>,
    /// What it has done since it started.
    pub counters: Counters,
}

/// A host of the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostView {
    /// Its id.
    pub id: String,
    /// Of its latest start.
    pub epoch: u64,
    /// When that start was.
    pub started_at: Time,
    /// When its lease ends unless it is renewed.
    pub lease_until: Time,
    /// Whether its lease holds.
    pub live: bool,
    /// The instances that it had in memory at its last renewal; 0 unless it is live.
    pub loaded: u64,
    /// All that it said then; absent unless it is live.
    pub load: Option<Load>,
}

/// What a service in front of a runtime may use of the host's budget.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub body_bytes: usize,
    pub connections: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Reported {
    files: Option<Arc<str>>,
    load: Option<Load>,
}

impl Reported {
    fn of(report: &Report) -> Self {
        serde_json::from_slice(&report.bytes).unwrap_or_default()
    }
}

/// The digest of the files that a host was started with.
pub(crate) fn files_in(report: &Report) -> Option<Arc<str>> {
    Reported::of(report).files
}

impl Engine {
    fn load(&self) -> Load {
        let mut load = Load {
            is_shutting_down: self.draining.is_cancelled(),
            memory_budget: self.budget.memory_bytes,
            free_sandbox_slots: self.sandboxes.free(),
            workers: self.workers.status(),
            troubles: self.troubles.list(),
            counters: self.tracking.counters(),
            ..Load::default()
        };
        if let Some(session) = self.session() {
            load.host_id = session.owner.host_id.to_string();
            load.has_lease = session.is_safe();
            load.loaded = session.seats.loaded();
            load.running = session.seats.running();
            load.instance_bytes = session.seats.bytes();
            load.gates = session.gates.status();
        }
        load
    }

    pub(crate) fn report(&self) -> Report {
        let mut load = self.load();
        load.gates.sort_by_key(|gate| (!gate.breaker_open, gate.queued == 0));
        load.gates.truncate(MOST_REPORTED_GATES);
        load.workers.truncate(MOST_REPORTED_WORKERS);
        load.workers.iter_mut().for_each(|worker| worker.activities.truncate(MOST_REPORTED_ACTIVITIES));
        let loaded = load.loaded as u64;
        let reported = Reported { files: self.files.get().cloned(), load: Some(load) };
        Report { loaded, bytes: serde_json::to_vec(&reported).unwrap_or_default().into() }
    }
}

impl Runtime {
    /// The hosts that have joined the store and not left it.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn hosts(&self) -> Result<Vec<HostView>> {
        let (now, records) = self.store().hosts().await?;
        let views = records.into_iter().map(|record| {
            let live = record.lease_until > now;
            let load = Reported::of(&record.report).load.filter(|_| live);
            HostView {
                id: record.id.to_string(),
                epoch: record.epoch,
                started_at: record.started_at,
                lease_until: record.lease_until,
                live,
                loaded: if live { record.report.loaded } else { 0 },
                load: load.map(|load| Load { host_id: record.id.to_string(), has_lease: true, ..load }),
            }
        });
        Ok(views.collect())
    }

    /// What this host is doing, and has done since it started.
    pub fn load(&self) -> Load {
        Load { host_id: self.host_id().into(), ..self.engine().load() }
    }

    /// Returns when the host has asked its store for work, or cannot.
    #[doc(hidden)]
    pub async fn look_for_work(&self) {
        let engine = self.engine();
        if let Some(session) = engine.session() {
            engine.draining.run_until_cancelled(session.stop.run_until_cancelled(session.alarm.look_now())).await;
        }
    }

    #[doc(hidden)]
    pub fn allowance(&self) -> Allowance {
        let budget = self.engine().budget;
        Allowance { body_bytes: budget.body_bytes(), connections: budget.incoming_connections() }
    }
}
