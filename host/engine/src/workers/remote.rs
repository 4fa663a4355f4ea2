//! An activity that workers carry out.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use windlass_activity::pool::Party;
use windlass_activity::{Activity, Context, NamedThrottle, Reservation, TimeLimit};
use windlass_core::instance::{Call, Loss, Traits};
use windlass_core::{ErrorKind, Problem, Value};
use windlass_deploy::WorkerSettings;

use super::registry::{Assignment, Registry, Serial, Waiter};
use super::{Ending, Workers, line_of, target_of};

/// A call that has lost this many workers runs apart from other such calls, so that only the cause loses more.
const LOSSES_TO_SUSPECT: u32 = 3;

pub(crate) struct Remote {
    workers: Arc<Workers>,
    settings: WorkerSettings,
    target: Arc<str>,
    pub line: Arc<str>,
}

/// Room for one call at one worker. Dropping it cancels the call.
pub(super) struct Slot {
    /// Absent once the registry needs to hear no more of it.
    workers: Mutex<Option<Arc<Workers>>>,
    worker: Serial,
    call: u64,
}

impl Slot {
    pub fn new(workers: Arc<Workers>, worker: Serial, call: u64) -> Self {
        Self { workers: Mutex::new(Some(workers)), worker, call }
    }

    /// For whoever has the registry locked.
    pub fn give_back(mut self, registry: &mut Registry) {
        self.workers.get_mut().take();
        registry.workers.get_mut(&self.worker).map(|worker| worker.free(self.call));
    }

    async fn run(&self, workers: &Workers, context: &Context) -> Ending {
        let (sender, mut ending) = oneshot::channel();
        if let Some(worker) = workers.0.lock().workers.get_mut(&self.worker) {
            worker
                .calls
                .insert(self.call, Assignment { context: context.clone(), ending: Some(sender), is_sent: false });
            worker.unsent.push_back(self.call);
            worker.bell.notify_one();
        } else {
            return Ending::Returned;
        }
        let ending = loop {
            tokio::select! {
                ending = &mut ending => break ending,
                () = context.asked_to_stop() => {
                    workers.0.lock().workers.get_mut(&self.worker).into_iter().for_each(|worker| worker.cancel(self.call));
                }
            }
        };
        self.workers.lock().take();
        ending.unwrap_or(Ending::Lost)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(workers) = self.workers.get_mut().take() else { return };
        let mut registry = workers.0.lock();
        let Some(worker) = registry.workers.get_mut(&self.worker) else { return };
        match worker.calls.get_mut(&self.call) {
            // It takes the worker's room until the worker says that it has stopped.
            Some(call) if call.is_sent => {
                call.ending = None;
                worker.cancel(self.call);
            }
            _ => {
                worker.free(self.call);
                registry.serve(&workers, self.worker);
            }
        }
    }
}

impl Remote {
    pub fn new(workers: &Arc<Workers>, tenant: &str, name: &str, settings: &WorkerSettings) -> Self {
        let target = target_of(tenant, name).into();
        Self { workers: workers.clone(), settings: settings.clone(), target, line: line_of(tenant, name) }
    }

    /// Whether a call is to wait in the store: this host has no worker for it, or others wait there already.
    pub fn sends_to_store(&self, was_claimed_for_it: bool) -> bool {
        let mut registry = self.workers.0.lock();
        let offer = registry.offer(&self.line);
        offer.is_shut |= offer.workers.is_empty();
        offer.workers.is_empty() || offer.is_shut && !was_claimed_for_it
    }

    /// A call has waited here for long, and goes to the store, where another host's worker may have room for it.
    pub fn shut_line(&self) {
        let mut registry = self.workers.0.lock();
        let offer = registry.offer(&self.line);
        offer.is_shut = true;
        while offer.waiters.pop_front_if(|waiter| waiter.slot.is_closed()).is_some() {}
    }

    async fn slot(&self, call: &Call) -> Slot {
        let is_suspect = call.losses >= LOSSES_TO_SUSPECT;
        let (sender, slot) = oneshot::channel();
        {
            let mut registry = self.workers.0.lock();
            if let Some(slot) = registry.take_slot(&self.workers, &self.line, is_suspect) {
                return slot;
            }
            registry.offer(&self.line).waiters.push_back(Waiter { is_suspect, slot: sender });
        }
        match slot.await {
            Ok(slot) => slot,
            Err(_) => std::future::pending().await,
        }
    }

    async fn run_in(&self, slot: &Slot, context: &Context) -> Result<Value, Problem> {
        let loss = match slot.run(&self.workers, context).await {
            Ending::Ended(result) => return result,
            Ending::Lost => Loss::WorkerWentDown,
            Ending::Returned => Loss::GivenBack,
        };
        context.note_loss(loss);
        // No breaker is to count it.
        Err(Problem::new(ErrorKind::Communication, "its worker has gone").permanent(true))
    }
}

#[async_trait]
impl Activity for Remote {
    fn traits(&self) -> Traits {
        Traits { reaches_outside: true, persist_on_close: false }
    }

    fn time_limit(&self, call: &Call) -> Option<TimeLimit> {
        let timeout = self.settings.timeout.filter(|_| !call.has_own_timeout)?;
        Some(TimeLimit { length: timeout.0, setting: "its `timeout`" })
    }

    fn throttle(&self, _: &Value) -> Option<NamedThrottle> {
        self.settings.throttle.named(|| self.target.to_string())
    }

    fn target(&self, _: &Value) -> Option<Arc<str>> {
        Some(self.target.clone())
    }

    async fn reserve(&self, _: &Party, call: &Call) -> Option<Reservation> {
        Some(Box::new(self.slot(call).await))
    }

    async fn run(&self, context: &Context, _: Value) -> Result<Value, Problem> {
        self.run_in(&self.slot(context.call()).await, context).await
    }

    fn run_reserved<'a>(
        &'a self,
        reservation: Option<&'a Reservation>,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Value, Problem>> {
        match reservation.and_then(|reservation| reservation.downcast_ref()) {
            Some(slot) => Box::pin(self.run_in(slot, context)),
            None => self.run(context, Value::Null),
        }
    }
}
