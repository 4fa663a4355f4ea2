//! A worker's side: it connects, is sent calls, and reports on them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use windlass_activity::{Context, Level};
use windlass_core::{Problem, Value};
use windlass_deploy::names;

use super::registry::{Connection, Registry, Serial, Worker};
use super::{WorkerStatus, Workers, line_of};
use crate::engine::Engine;
use crate::{Error, Result};

/// How long a worker whose connection has broken keeps its calls.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(2);
const WATCH_EVERY: Duration = Duration::from_millis(250);
const MOST_OF_A_TENANT: usize = 2000;
/// Orders are sent once their inputs have this much.
const ORDER_BYTES: usize = 4 << 20;

/// What a worker says when it connects.
#[doc(hidden)]
pub struct WorkerOffer {
    pub name: String,
    pub activities: Vec<String>,
    pub capacity: usize,
    pub silence: Duration,
    pub holding: HashSet<u64>,
}

/// What a worker is to do.
#[doc(hidden)]
#[derive(Default)]
pub struct Orders {
    pub calls: Vec<(u64, Context)>,
    pub cancel: Vec<u64>,
}

/// What has become of a call that a worker was given.
#[doc(hidden)]
pub enum Ending {
    Ended(Result<Value, Problem>),
    /// The worker has given it back, or never got it.
    Returned,
    /// The worker has gone down.
    Lost,
}

#[doc(hidden)]
pub struct CallReport {
    pub call: u64,
    pub log: Vec<(Level, String)>,
    pub progress: Option<Value>,
    pub ending: Option<Ending>,
}

/// One connection of a worker.
#[doc(hidden)]
pub struct WorkerLink {
    workers: Arc<Workers>,
    serial: Serial,
    number: u64,
    bell: Arc<Notify>,
}

impl WorkerLink {
    fn worker<'a>(&self, registry: &'a mut Registry) -> Option<&'a mut Worker> {
        let is_its_own =
            |worker: &&mut Worker| matches!(worker.connection, Connection::Open(open) if open == self.number);
        registry.workers.get_mut(&self.serial).filter(is_its_own)
    }

    fn take_orders(&self) -> Option<Orders> {
        let mut registry = self.workers.0.lock();
        let worker = self.worker(&mut registry)?;
        let mut orders = Orders::default();
        let mut bytes = 0;
        while bytes < ORDER_BYTES
            && let Some(number) = worker.unsent.pop_front()
        {
            let Some(call) = worker.calls.get_mut(&number) else { continue };
            call.is_sent = true;
            bytes += call.context.call().input.bytes();
            orders.calls.push((number, call.context.clone()));
        }
        // A call comes before its cancelling.
        if worker.unsent.is_empty() {
            orders.cancel = std::mem::take(&mut worker.to_cancel);
        }
        Some(orders)
    }

    /// Nothing once this connection is over. It is safe to stop waiting.
    pub async fn next(&self) -> Option<Orders> {
        loop {
            let orders = self.take_orders()?;
            if !orders.calls.is_empty() || !orders.cancel.is_empty() {
                return Some(orders);
            }
            self.bell.notified().await;
            // The other calls of the same group of commits are about to come.
            tokio::task::yield_now().await;
        }
    }
}

impl Drop for WorkerLink {
    fn drop(&mut self) {
        if let Some(worker) = self.worker(&mut self.workers.0.lock()) {
            worker.connection = Connection::BrokenSince(Instant::now());
        }
    }
}

impl Worker {
    fn new(id: (Arc<str>, String), offer: &WorkerOffer, engine: &Engine) -> Self {
        Self {
            status: WorkerStatus {
                name: offer.name.clone(),
                tenant: id.0.to_string(),
                activities: offer.activities.clone(),
                capacity: offer.capacity,
                calls: 0,
                since: engine.clock.now(),
            },
            lines: offer.activities.iter().unique().map(|activity| line_of(&id.0, activity)).collect(),
            id,
            taken: 0,
            calls: Default::default(),
            unsent: Default::default(),
            to_cancel: Vec::new(),
            bell: Arc::default(),
            connection: Connection::BrokenSince(Instant::now()),
            heard_at: Instant::now(),
            silence: offer.silence,
            is_leaving: false,
            suspect: None,
        }
    }

    /// What was on its way when the last connection broke may be lost.
    fn reconcile(&mut self, holding: &HashSet<u64>) {
        let missed = self.calls.iter().filter(|(number, call)| call.is_sent && !holding.contains(number));
        for number in missed.map(|(number, _)| *number).collect_vec() {
            self.end(number, Ending::Returned);
        }
        let is_wanted = |number: &u64| {
            self.calls.get(number).is_some_and(|call| call.ending.is_some() && !call.context.is_asked_to_stop())
        };
        self.to_cancel = holding.iter().copied().filter(|number| !is_wanted(number)).collect();
    }

    fn is_dead(&self) -> bool {
        let has_gone =
            matches!(self.connection, Connection::BrokenSince(since) if since.elapsed() >= TIME_TO_RECONNECT);
        has_gone || self.heard_at.elapsed() >= self.silence
    }

    /// Returns whether the call was still its own.
    fn take_report(&mut self, report: CallReport) -> bool {
        let Some(call) = self.calls.get(&report.call).filter(|call| call.is_sent) else { return false };
        let is_awaited = call.ending.is_some();
        report.log.iter().for_each(|(level, message)| call.context.log(*level, message));
        let has_notes = !report.log.is_empty() || report.progress.is_some();
        call.context.note_progress(report.progress);
        match report.ending {
            Some(ending) => self.end(report.call, ending),
            // The worker forgets a call that is refused.
            None if !is_awaited => drop(self.free(report.call)),
            None if has_notes => call.context.announce_notes(),
            None => {}
        }
        is_awaited
    }
}

impl Workers {
    pub(crate) fn connect(
        self: &Arc<Self>,
        engine: &Engine,
        id: (Arc<str>, String),
        offer: &WorkerOffer,
    ) -> Result<WorkerLink> {
        offer.activities.iter().try_for_each(|name| names::check_worker_activity(name))?;
        if engine.draining.is_cancelled() {
            return Err(Error::ShutDown);
        }
        let mut registry = self.0.lock();
        let serial = match registry.serials.get(&id) {
            Some(serial) => *serial,
            None if registry.serials.keys().filter(|(tenant, _)| *tenant == id.0).count() >= MOST_OF_A_TENANT => {
                return Err(Error::Quota(format!("a host takes {MOST_OF_A_TENANT} workers of a tenant")));
            }
            None => {
                let serial = registry.add(Worker::new(id, offer, engine));
                engine.spawn(&engine.stopped, self.clone().watch(serial));
                serial
            }
        };

        let number = registry.next_number();
        let worker = registry.workers.get_mut(&serial).filter(|worker| worker.status.activities == offer.activities);
        let worker = worker.ok_or_else(|| Error::Invalid("a worker with this id offers other activities".into()))?;
        // An earlier connection may still wait for the old bell.
        std::mem::take(&mut worker.bell).notify_one();
        worker.connection = Connection::Open(number);
        worker.heard_at = Instant::now();
        worker.reconcile(&offer.holding);
        let bell = worker.bell.clone();
        registry.serve(self, serial);
        Ok(WorkerLink { workers: self.clone(), serial, number, bell })
    }

    async fn watch(self: Arc<Self>, serial: Serial) {
        loop {
            sleep(WATCH_EVERY).await;
            let mut registry = self.0.lock();
            if !registry.workers.get(&serial).is_none_or(Worker::is_dead) {
                // Time alone lets a suspect begin.
                registry.serve(&self, serial);
                continue;
            }
            if let Some(WorkerStatus { name, calls: calls @ 1.., .. }) = registry.remove(serial) {
                tracing::warn!(worker = name, calls, "a worker has gone down; its calls are made again");
            }
            return;
        }
    }

    /// Returns the calls that are not the worker's, or nothing if this host has no such worker that `is_allowed`.
    pub(crate) fn report(
        self: &Arc<Self>,
        id: &(Arc<str>, String),
        is_allowed: &dyn Fn(&[String]) -> bool,
        reports: Vec<CallReport>,
        is_leaving: bool,
    ) -> Option<Vec<u64>> {
        let mut registry = self.0.lock();
        let serial = *registry.serials.get(id)?;
        let worker = registry.workers.get_mut(&serial).filter(|worker| is_allowed(&worker.status.activities))?;
        worker.heard_at = Instant::now();
        worker.is_leaving |= is_leaving;
        let refused = reports.into_iter().filter_map(|report| {
            let call = report.call;
            (!worker.take_report(report)).then_some(call)
        });
        let refused = refused.collect();
        registry.serve(self, serial);
        Some(refused)
    }
}
