//! The task that runs one loaded instance: stimulus, transition, commit, dispatch.
//!
//! After any doubt it just ends. The scheduler then releases the instance, and it is loaded again from the store.

mod calls;
mod commit;
mod letters;
mod opening;
mod resuming;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use commit::post;
pub(crate) use opening::Opening;
pub(super) use resuming::resume;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use windlass_core::definition::WorkflowName;
use windlass_core::instance::{FrameId, Host, Instance, Traits, Transition};
use windlass_core::{ErrorKind, Problem, Value};

use self::calls::Calls;
use super::dispatch::Race;
use super::session::Slot;
use super::{Engine, TenantState};
use windlass_deploy::{Bindings, Loaded};
use windlass_store::{Blocked, Expect, InstanceKey, StoreError, StoredLetter};
use crate::{Error, Result};

/// The interpreter hands its thread back after this long.
const SLICE: Duration = Duration::from_millis(1);
/// After a slice this long, a workflow's instances compute off the async threads.
const SLOW_SLICE: Duration = Duration::from_millis(25);
/// On a full host, a busy instance makes way after this long.
const FAIR_SHARE: Duration = Duration::from_secs(1);
/// An instance that only computes is saved this often, which also holds it to the limit on its state.
const LONGEST_UNSAVED_WORK: Duration = Duration::from_millis(250);

/// What reaches a driver.
pub(super) enum Signal {
    Mail(Option<StoredLetter>),
    Settled(FrameId, Arc<Race>, Result<Value, Problem>),
    Queued(FrameId, bool),
    /// Make no more calls, and leave when those under way have settled.
    Drain,
    /// Leave now.
    Interrupt,
}

pub(super) struct Driver {
    engine: Arc<Engine>,
    tenant: Arc<TenantState>,
    key: InstanceKey,
    workflow: Arc<Loaded>,
    /// Absent on a runtime that hosts nothing.
    bindings: Option<Arc<Bindings>>,
    instance: Instance,
    /// Absent if the instance is only being stored, for another host or a later moment.
    slot: Option<Slot>,
    expect: Expect,
    /// The number of the last letter handed to the instance.
    seen: u64,
    must_fetch_mail: bool,
    calls: Calls,
    /// It makes no more calls.
    is_leaving: bool,
    loaded_at: Instant,
    unsaved_work: Duration,
    /// Held while it runs alone, as a suspect.
    solo: Option<(OwnedSemaphorePermit, Instant)>,
}

/// What the interpreter sees of the host during one slice.
struct Surroundings<'a> {
    engine: &'a Engine,
    tenant: &'a TenantState,
    workflow: &'a Loaded,
    bindings: Option<&'a Bindings>,
    /// Absent under a virtual clock, where a slice must not depend on real time.
    until: Option<std::time::Instant>,
    takes_one_step: bool,
}

impl Host for Surroundings<'_> {
    fn traits(&self, activity: &str) -> Traits {
        let activity = self.bindings.and_then(|bindings| bindings.activities.get(activity));
        activity.map_or(Traits { reaches_outside: true, persist_on_close: false }, |activity| activity.traits())
    }

    fn admit_child(&self, requested: &WorkflowName) -> Result<WorkflowName, Problem> {
        let unknown = || {
            Problem::new(
                ErrorKind::Configuration,
                format!("no workflow `{}`", windlass_core::problem::shortened(&requested.to_string(), 200)),
            )
        };
        let (name, _) = opening::resolve(self.tenant, self.workflow, requested).ok_or_else(unknown)?;
        self.tenant.admit().map_err(|full| Problem::new(ErrorKind::Runtime, full).with_status(429))?;
        Ok(name)
    }

    fn event_window(&self) -> Duration {
        self.engine.settings.event_window
    }

    fn wants_a_break(&self) -> bool {
        self.takes_one_step || self.until.is_some_and(|until| std::time::Instant::now() >= until)
    }
}

impl Driver {
    fn advance(&mut self, within_parent: bool) -> Transition {
        let (began, now, is_virtual) =
            (std::time::Instant::now(), self.engine.clock.now(), self.engine.store.has_virtual_time());
        let host = Surroundings {
            engine: &self.engine,
            tenant: &self.tenant,
            workflow: &self.workflow,
            bindings: self.bindings.as_deref(),
            until: (!is_virtual).then(|| began + SLICE),
            takes_one_step: self.slot.is_none(),
        };
        let instance = &mut self.instance;
        let mut advance =
            || if within_parent { instance.advance_within_parent(now, &host) } else { instance.advance(now, &host) };
        let can_block = || self.engine.executor.runtime_flavor() == tokio::runtime::RuntimeFlavor::MultiThread;
        let transition = if self.workflow.is_slow.load(Relaxed) && can_block() {
            tokio::task::block_in_place(advance)
        } else {
            advance()
        };
        let took = if is_virtual { Duration::ZERO } else { began.elapsed() };
        if (took > SLOW_SLICE) != self.workflow.is_slow.load(Relaxed) && !(SLICE / 10..SLOW_SLICE).contains(&took) {
            self.workflow.is_slow.store(took > SLOW_SLICE, Relaxed);
        }
        self.unsaved_work = if transition.save.is_some() { Duration::ZERO } else { self.unsaved_work + took };
        transition
    }

    /// Runs until the instance is released. `committed` is what is left to do of a transition that is durable.
    async fn run(mut self, committed: Transition) {
        let driving = std::panic::AssertUnwindSafe(self.drive(committed));
        let failure = match futures_util::FutureExt::catch_unwind(driving).await {
            Ok(Ok(())) => return,
            Ok(Err(Error::Store(StoreError::Format(error)))) => error.to_string(),
            Ok(Err(error)) => {
                tracing::debug!(instance = %self.key, %error, "the instance is dropped, to be loaded again");
                let lost = self.slot.iter().filter(|_| matches!(error, Error::Store(StoreError::LeaseLost)));
                return lost.for_each(|slot| slot.session.stop.cancel());
            }
            Err(_) => "windlass panicked while running it".into(),
        };
        if let Some(slot) = &mut self.slot {
            resuming::set_aside(&self.engine, slot, &self.key, failure).await;
        }
    }

    async fn drive(&mut self, committed: Transition) -> Result<()> {
        let mut more = self.follow_up(committed);
        while self.slot.as_ref().is_some_and(|slot| !slot.is_released) {
            if self.is_leaving && self.calls.is_empty() {
                return Box::pin(self.leave()).await;
            }
            if self.calls.spent_here >= SLICE {
                self.calls.spent_here = Duration::ZERO;
                tokio::task::yield_now().await;
            }
            if !more && !self.wait().await {
                return self.release(None).await;
            }
            self.take_signals().await?;
            self.fetch_mail().await?;
            if self.bindings.as_ref().is_some_and(|bindings| !self.tenant.library.is_current(bindings)) {
                Box::pin(self.bind()).await?;
            }
            let mut transition = self.advance_in_turn(more).await;
            if let Some(save) = transition.save.take() {
                let release = self.may_release(&transition, &save);
                if !self.commit(save, release).await? {
                    return Box::pin(self.fall_back_from_oversize()).await;
                }
            }
            more = self.follow_up(transition);
        }
        Ok(())
    }

    async fn advance_in_turn(&mut self, is_continuing: bool) -> Transition {
        if self.unsaved_work >= LONGEST_UNSAVED_WORK {
            self.instance.request_save();
        }
        let computes = is_continuing && !self.unsaved_work.is_zero() || self.workflow.is_slow.load(Relaxed);
        if !computes {
            return self.advance(false);
        }
        let tenant = self.tenant.clone();
        self.set_parked(true);
        let _turn = tenant.turns.acquire().await;
        tokio::task::yield_now().await;
        self.set_parked(false);
        self.advance(false)
    }

    fn set_parked(&mut self, parked: bool) {
        self.slot.iter_mut().for_each(|slot| slot.set_parked(parked));
    }

    /// Whether the commit of `save` can give the instance up as well.
    fn may_release(&mut self, transition: &Transition, save: &windlass_core::instance::Save) -> bool {
        let Some(Slot { session, .. }) = &self.slot else { return true };
        let under_way = self.calls.len()
            > transition.stops.iter().filter(|(_, stop)| *stop == windlass_core::instance::Stop::Interrupt).count();
        if under_way || self.is_blocked() {
            return false;
        }
        if transition.more || !transition.calls.is_empty() {
            let makes_way =
                session.has_backlog.load(Relaxed) && self.loaded_at.elapsed() > FAIR_SHARE && session.room() == 0;
            return self.is_leaving || makes_way && transition.calls.is_empty();
        }
        let soon = self.engine.clock.now() + self.engine.settings.unload_after;
        let is_wanted_soon = self.instance.expects_mail() || save.wake_at.is_some_and(|due| due <= soon);
        self.is_leaving
            || !is_wanted_soon
            || self.engine.settings.unload_after.is_zero()
            || !session.has_room_to_linger()
    }

    fn is_blocked(&self) -> bool {
        self.bindings.as_ref().is_some_and(|bindings| bindings.blocked.is_some())
    }

    /// Waits for a signal or a timer. Returns false if the instance has been idle for long enough to unload.
    async fn wait(&mut self) -> bool {
        if self.slot.as_ref().is_some_and(|slot| !slot.signals.is_empty()) {
            return true;
        }
        let timer = self.instance.next_timer().map(|due| self.engine.clock.instant_of(due));
        let unload = self.calls.is_empty().then(|| Instant::now() + self.engine.settings.unload_after);
        let until = [timer, unload, self.solo.as_ref().map(|(_, until)| *until)].into_iter().flatten().min();
        let Some(slot) = &mut self.slot else { return false };
        slot.set_parked(self.calls.all_queued());
        let signal = match until {
            Some(until) => timeout_at(until, slot.signals.recv()).await.ok().flatten(),
            None => slot.signals.recv().await,
        };
        slot.set_parked(false);
        self.solo.take_if(|(_, solo_until)| Some(*solo_until) == until && signal.is_none());
        match signal {
            Some(signal) => self.calls.early = Some(signal),
            None if until == unload && until != timer => return false,
            None => {}
        }
        true
    }

    async fn take_signals(&mut self) -> Result<()> {
        while let Some(signal) = self.calls.early.take().or_else(|| self.slot.as_mut()?.signals.try_recv().ok()) {
            match signal {
                Signal::Mail(Some(letter)) if letter.number <= self.seen => {}
                Signal::Mail(Some(letter)) if letter.number == self.seen + 1 => self.deliver(letter).await?,
                Signal::Mail(_) => self.must_fetch_mail = true,
                Signal::Settled(frame, race, result) => self.settle(frame, &race, result),
                Signal::Queued(frame, queued) => self.set_queued(frame, queued),
                Signal::Drain => self.begin_leaving(false),
                Signal::Interrupt => self.begin_leaving(true),
            }
        }
        Ok(())
    }

    /// Saves what there is, and gives the instance up.
    async fn leave(&mut self) -> Result<()> {
        let blocked = self.bindings.as_ref().and_then(|bindings| bindings.blocked.clone());
        if self.instance.has_unsaved_work() {
            self.instance.request_save();
            if let Some(save) = self.advance(false).save {
                self.commit(save, blocked.is_none()).await?;
            }
        }
        self.release(blocked.map(|reason| Blocked { reason, retry_at: None })).await
    }

    async fn release(&mut self, blocked: Option<Blocked>) -> Result<()> {
        if let Some(slot) = self.slot.as_mut().filter(|slot| !slot.is_released) {
            self.engine.store.release(&slot.session.owner, &self.key, blocked).await?;
            slot.is_released = true;
        }
        Ok(())
    }
}
