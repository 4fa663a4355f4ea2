//! Throttles at work: concurrency and rate over all hosts, and a circuit breaker on each.
//!
//! Hosts agree through a named record in the store, so the logic is the same for every store.

mod breaker;
mod concurrency;
mod rate;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use windlass_activity::{NamedThrottle, Passage, Services, Throttle};
use windlass_core::{Time, saved};
use windlass_store::{Clock, StoreError, StoreResult};

use self::breaker::{Circuit, Trial};
use self::concurrency::{Permit, Permits};
use self::rate::Pacer;
use crate::engine::Engine;

/// The names of these records start with this. They describe hosts, so they are not exported.
pub(crate) const GATE_PREFIX: &str = "gate/";

/// Whether a throttle, or its record, is named like `component TENANT/NAME`.
pub(crate) fn is_of_tenant(name: &str, tenant: &str) -> bool {
    let owner = name.split_once(' ').and_then(|(_, rest)| rest.split_once('/'));
    owner.is_some_and(|(owner, _)| owner == tenant)
}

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
    clock: Arc<Clock>,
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
    waiting: Arc<AtomicUsize>,
    running: Arc<AtomicUsize>,
}

/// Counts a call for as long as it lives.
struct Presence(Arc<AtomicUsize>);

impl Presence {
    fn among(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count.clone())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Lets one call through.
pub(crate) struct Pass {
    gate: Arc<Gate>,
    throttle: Throttle,
    /// When the rate let it begin.
    turn: Option<Time>,
    trial: Option<Trial>,
    _permit: Option<Permit>,
    _running: Presence,
}

impl Gates {
    pub fn new(engine: &Arc<Engine>, epoch: u64, stop: CancellationToken) -> Self {
        let shared = Shared { engine: Arc::downgrade(engine), clock: engine.clock.clone(), epoch, stop };
        Self { shared, by_name: Mutex::default() }
    }

    fn gate(&self, name: String, throttle: Throttle) -> Arc<Gate> {
        let fresh = |name: &String| Arc::new(Gate::new(self.shared.clone(), name.clone()));
        let gate = self.by_name.lock().entry(name).or_insert_with_key(fresh).clone();
        *gate.throttle.lock() = throttle;
        gate
    }

    /// Waits until the call may begin.
    pub async fn pass(&self, (name, throttle): NamedThrottle) -> Pass {
        let gate = self.gate(name, throttle);
        let _waiting = Presence::among(&gate.waiting);
        let permit = match throttle.concurrency {
            Some(_) => Some(gate.permit().await),
            None => None,
        };

        let mut trial = None;
        let mut turn = None;
        loop {
            if throttle.breaker.is_some() && trial.is_none() {
                trial = gate.pass_circuit().await;
            }
            if let Some(rate) = throttle.rate {
                turn = Some(gate.turn(rate).await);
            }
            let has_opened_meanwhile = throttle.breaker.is_some() && trial.is_none() && gate.circuit.is_open();
            if !has_opened_meanwhile {
                let running = Presence::among(&gate.running);
                return Pass { gate, throttle, turn, trial, _permit: permit, _running: running };
            }
        }
    }

    /// Forgets the throttles of a tenant's components and workers.
    pub fn forget(&self, tenant: &str) {
        self.by_name.lock().retain(|name, _| !is_of_tenant(name, tenant));
    }

    pub fn status(&self) -> Vec<GateStatus> {
        let status = |gate: &Arc<Gate>| GateStatus {
            name: gate.name.clone(),
            throttle: *gate.throttle.lock(),
            queued: gate.waiting.load(Relaxed),
            running: gate.running.load(Relaxed),
            breaker_open: gate.circuit.is_open(),
        };
        self.by_name.lock().values().map(status).collect()
    }
}

#[async_trait]
impl Services for Gates {
    fn now(&self) -> Time {
        self.shared.clock.now()
    }

    async fn pass(&self, throttle: NamedThrottle) -> Box<dyn Passage> {
        Box::new(Self::pass(self, throttle).await)
    }
}

impl Pass {
    /// Waits for another turn if this one has passed, since late calls would bunch up.
    pub async fn stay_on_time(&self) {
        if let Some((rate, turn)) = self.throttle.rate.zip(self.turn)
            && self.gate.is_late(rate, turn)
        {
            self.gate.turn(rate).await;
        }
    }

    /// The call has ended.
    pub fn end(self, has_failed: bool) {
        if let Some(breaker) = self.throttle.breaker {
            self.gate.circuit.count(breaker, has_failed, self.trial.is_some());
        }
    }
}

impl Passage for Pass {
    fn finish(self: Box<Self>, has_failed: bool) {
        self.end(has_failed);
    }
}

impl Gate {
    fn new(shared: Shared, name: String) -> Self {
        Self {
            shared,
            name,
            throttle: Mutex::default(),
            permits: Permits::default(),
            pacer: Pacer::default(),
            circuit: Circuit::default(),
            waiting: Arc::default(),
            running: Arc::default(),
        }
    }

    fn engine(&self) -> StoreResult<Arc<Engine>> {
        self.shared.engine.upgrade().ok_or(StoreError::LeaseLost)
    }

    /// Changes the record that hosts share, again if another came in between.
    async fn agree<T, R>(&self, kind: &str, mut change: impl FnMut(&mut T) -> R) -> StoreResult<R>
    where
        T: Default + saved::Record,
    {
        let engine = self.engine()?;
        let name = format!("{GATE_PREFIX}{kind}/{}", self.name);
        loop {
            let stored = engine.store.read(&name).await?;
            let mut record =
                stored.as_ref().map(|stored| saved::decode(&stored.bytes)).transpose()?.unwrap_or_default();
            let result = change(&mut record);

            let bytes = saved::encode(&record);
            let version = stored.as_ref().map_or(0, |stored| stored.version);
            let is_unchanged = stored.is_some_and(|stored| stored.bytes == bytes);
            if is_unchanged || engine.store.write(&name, version, Some(bytes.into())).await? {
                return Ok(result);
            }
        }
    }

    fn report(&self, error: &StoreError) {
        if let Ok(engine) = self.engine() {
            engine
                .troubles
                .raise(crate::troubles::TroubleKind::Saves, format_args!("{error} (throttle of {})", self.name));
        }
    }
}
