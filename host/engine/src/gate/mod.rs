//! Throttles at work: concurrency and rate over all hosts, and a circuit breaker on each.
//!
//! Hosts agree through a named record in the store, so the logic is the same for every store.

mod breaker;
mod concurrency;
mod rate;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use windlass_core::saved;

use self::breaker::{Circuit, Trial};
use self::concurrency::{Permit, Permits};
use self::rate::Pacer;
use super::Engine;
use windlass_activity::Throttle;
use windlass_store::{StoreError, StoreResult};

/// The names of these records start with this. They describe hosts, so they are not exported.
pub(crate) const GATE_PREFIX: &str = "gate/";

/// One throttle, as this host sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// What it limits: `activity NAME`, `component TENANT/NAME` or `origin ORIGIN`.
    pub name: String,
    /// Its settings.
    #[serde(flatten)]
    pub throttle: Throttle,
    /// This host's calls that have passed it and not ended.
    pub running: usize,
    /// This host's calls that wait at it.
    pub queued: usize,
    /// Whether its breaker holds calls back on this host.
    pub breaker_open: bool,
}

/// The gates of one lease.
pub(crate) struct Gates {
    shared: Shared,
    by_name: Mutex<BTreeMap<String, Arc<Gate>>>,
}

#[derive(Clone)]
struct Shared {
    engine: Weak<Engine>,
    epoch: u64,
    stop: CancellationToken,
}

struct Gate {
    shared: Shared,
    name: String,
    throttle: Mutex<Throttle>,
    permits: Permits,
    pacer: Pacer,
    circuit: Circuit,
    /// Calls that wait, and calls that run.
    present: [AtomicUsize; 2],
}

/// Counts a call as waiting (0) or running (1).
struct Presence(Arc<Gate>, usize);

impl Presence {
    fn new(gate: &Arc<Gate>, index: usize) -> Self {
        gate.present[index].fetch_add(1, Relaxed);
        Self(gate.clone(), index)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.present[self.1].fetch_sub(1, Relaxed);
    }
}

/// Lets one call through.
pub(crate) struct Pass {
    running: Presence,
    throttle: Throttle,
    turn: Option<windlass_core::Time>,
    trial: Option<Trial>,
    _permit: Option<Permit>,
}

impl Gates {
    pub fn new(engine: &Arc<Engine>, epoch: u64, stop: CancellationToken) -> Self {
        Self { shared: Shared { engine: Arc::downgrade(engine), epoch, stop }, by_name: Mutex::default() }
    }

    /// Waits until the call may begin.
    pub async fn pass(&self, (name, throttle): (String, Throttle)) -> Pass {
        let fresh = |name: &String| {
            let (shared, name, throttle) = (self.shared.clone(), name.clone(), Mutex::new(throttle));
            Arc::new(Gate {
                shared,
                name,
                throttle,
                permits: Permits::default(),
                pacer: Pacer::default(),
                circuit: Circuit::default(),
                present: Default::default(),
            })
        };
        let gate = self.by_name.lock().entry(name).or_insert_with_key(fresh).clone();
        *gate.throttle.lock() = throttle;
        let _waiting = Presence::new(&gate, 0);
        let permit = match throttle.concurrency {
            Some(_) => Some(gate.permit().await),
            None => None,
        };
        let (mut trial, mut turn) = (None, None);
        loop {
            if throttle.breaker.is_some() && trial.is_none() {
                trial = gate.pass_circuit().await;
            }
            if let Some(rate) = throttle.rate {
                turn = Some(gate.turn(rate).await);
            }
            // The breaker may have opened during the wait for a turn.
            if trial.is_some() || throttle.breaker.is_none() || !gate.circuit.is_open() {
                return Pass { running: Presence::new(&gate, 1), throttle, turn, trial, _permit: permit };
            }
        }
    }

    pub fn status(&self) -> Vec<GateStatus> {
        let status = |gate: &Arc<Gate>| GateStatus {
            name: gate.name.clone(),
            throttle: *gate.throttle.lock(),
            queued: gate.present[0].load(Relaxed),
            running: gate.present[1].load(Relaxed),
            breaker_open: gate.circuit.is_open(),
        };
        self.by_name.lock().values().map(status).collect()
    }
}

impl Pass {
    /// Waits for another turn if this one has passed, since late calls would bunch up.
    pub async fn stay_on_time(&self) {
        if let Some((rate, turn)) = self.throttle.rate.zip(self.turn)
            && self.running.0.is_late(rate, turn)
        {
            self.running.0.turn(rate).await;
        }
    }

    /// The call has ended.
    pub fn finish(self, failed: bool) {
        if let Some(breaker) = self.throttle.breaker {
            self.running.0.circuit.count(breaker, failed, self.trial.is_some());
        }
    }
}

impl Gate {
    fn engine(&self) -> StoreResult<Arc<Engine>> {
        self.shared.engine.upgrade().ok_or(StoreError::LeaseLost)
    }

    /// Changes the record that hosts share, again if another came in between.
    async fn agree<T, R>(&self, kind: &str, mut change: impl FnMut(&mut T, &Engine) -> R) -> StoreResult<R>
    where
        T: Default + saved::Record,
    {
        let (engine, name) = (self.engine()?, format!("{GATE_PREFIX}{kind}/{}", self.name));
        loop {
            let stored = engine.store.read(&name).await?;
            let mut record =
                stored.as_ref().map(|stored| saved::decode(&stored.bytes)).transpose()?.unwrap_or_default();
            let (result, bytes) = (change(&mut record, &engine), saved::encode(&record));
            let version = stored.as_ref().map_or(0, |stored| stored.version);
            if stored.is_some_and(|stored| stored.bytes == bytes) || engine.store.write(&name, version, bytes).await? {
                return Ok(result);
            }
        }
    }
}
