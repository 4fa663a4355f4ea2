//! The task that runs one loaded instance: stimulus, transition, commit, dispatch.
//!
//! After any doubt it just ends. The scheduler then releases the instance, and it is loaded again from the store.

mod advancing;
mod body;
mod calls;
mod commit;
mod failing;
mod letters;
mod moving;
mod opening;
mod resuming;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use windlass_core::instance::{FrameId, Instance, Save, Transition};
use windlass_core::{Problem, Value};
use windlass_store::{Blocked, StoredLetter};

use self::advancing::SLICE;
use self::body::Awake;
use self::calls::Calls;
use self::commit::Fit;
use self::failing::Failure;
pub(crate) use self::letters::LastBroadcast;
use self::letters::Mail;
pub(crate) use self::moving::{Destination, Handover, Unmoved};
pub(crate) use self::opening::{Opening, Succession};
pub(crate) use self::resuming::Arrival;
use crate::Result;
use crate::dispatch::Race;
use crate::engine::Engine;
use crate::saving::Books;
use crate::session::{Seat, Ticket};
use crate::tenants::{Bindings, Loaded, Meter, TenantState};

/// On a full host, a busy instance makes way after this long.
const FAIR_SHARE: Duration = Duration::from_secs(1);
/// An instance whose calls are all queued asks this often whether it should wait in the store.
const QUEUE_CHECK: Duration = Duration::from_secs(5);

/// What reaches a driver.
pub(crate) enum Signal {
    Mail(Option<StoredLetter>),
    Settled(FrameId, Arc<Race>, Result<Value, Problem>),
    Queued(FrameId),
    Dequeued(FrameId),
    /// A call that goes on has logged, or has made progress.
    Noted(FrameId),
    /// Make no more calls, and leave when those under way have settled.
    Drain,
    /// Leave now.
    Interrupt,
}

pub(crate) struct Driver {
    engine: Arc<Engine>,
    tenant: Arc<TenantState>,
    workflow: Arc<Loaded>,
    /// Absent if it has no seat.
    bindings: Option<Arc<Bindings>>,
    instance: Instance,
    books: Books,
    /// Absent if the instance is only being stored, for another host or a later moment.
    seat: Option<Seat>,
    mail: Mail,
    calls: Calls,
    /// Present unless its tenant is the default one.
    meter: Option<Meter>,
    /// Of a workflow in code, while that is in memory.
    body: Option<Awake>,
    /// A signal that is yet to be acted on, and is not in its seat's channel.
    early_signal: Option<Signal>,
    /// Present if it was claimed from a line, until it has made its call.
    ticket: Option<Ticket>,
    /// It makes no more calls.
    is_leaving: bool,
    loaded_at: Instant,
    unsaved_work: Duration,
    saves_over_quota: u32,
    solo: Option<Solo>,
    /// One of its tenant's cores, while it keeps that until its save is written.
    core: Option<OwnedSemaphorePermit>,
}

/// Held while an instance runs alone, as a suspect.
struct Solo {
    _permit: OwnedSemaphorePermit,
    until: Instant,
}

/// Why a wait has ended.
#[derive(PartialEq)]
enum Woken {
    ToGoOn,
    ToUnload,
}

impl Driver {
    fn new(
        engine: &Arc<Engine>,
        tenant: Arc<TenantState>,
        workflow: Arc<Loaded>,
        mut instance: Instance,
        books: Books,
    ) -> Self {
        instance.set_detail(engine.settings.detail);
        Self {
            engine: engine.clone(),
            meter: tenant.is_metered.then(Meter::default),
            tenant,
            workflow,
            bindings: None,
            instance,
            books,
            seat: None,
            mail: Mail::default(),
            calls: Calls::default(),
            body: None,
            early_signal: None,
            ticket: None,
            is_leaving: false,
            loaded_at: Instant::now(),
            unsaved_work: Duration::ZERO,
            saves_over_quota: 0,
            solo: None,
            core: None,
        }
    }

    pub fn instance(&mut self) -> &mut Instance {
        &mut self.instance
    }

    fn held_seat(&self) -> Option<&Seat> {
        self.seat.as_ref().filter(|seat| !seat.is_released)
    }

    fn park(&mut self) {
        if let Some(seat) = &mut self.seat {
            seat.park();
        }
    }

    fn unpark(&mut self) {
        if let Some(seat) = &mut self.seat {
            seat.unpark();
        }
    }

    /// Why this host cannot make the instance's calls.
    fn blocked(&self) -> Option<&String> {
        self.bindings.as_ref()?.blocked.as_ref()
    }

    /// Runs until the instance is released. `committed` is what is left to do of a transition that is durable.
    async fn run(&mut self, committed: Transition) {
        let failure = match AssertUnwindSafe(self.drive(committed)).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => Failure::Error(error),
            Err(_) => Failure::Panic,
        };
        self.calls = Calls::default();
        self.body = None;
        if let Some(seat) = &mut self.seat {
            Box::pin(failure.handle(&self.engine, seat, &self.books.key)).await;
        }
    }

    async fn drive(&mut self, committed: Transition) -> Result<()> {
        let mut can_go_on = self.follow_up(committed).await?;
        while self.held_seat().is_some() {
            if self.is_leaving && self.calls.is_empty() {
                return Box::pin(self.leave()).await;
            }
            if self.calls.spent_here >= SLICE {
                self.calls.spent_here = Duration::ZERO;
                tokio::task::yield_now().await;
            }
            if !can_go_on && self.early_signal.is_none() && self.wait().await == Woken::ToUnload {
                return self.release(None).await;
            }

            self.take_signals().await?;
            self.fetch_mail().await?;
            if self.bindings.as_ref().is_some_and(|bindings| !self.tenant.library.is_current(bindings)) {
                Box::pin(self.bind()).await?;
            }

            let mut transition = self.advance_fairly(can_go_on).await;
            if let Some(round) = transition.round.take() {
                Box::pin(self.ask_body(&round)).await;
                transition = self.advance();
            }
            if let Some(save) = transition.save.take() {
                let release = self.may_release(&transition, &save);
                if self.commit(save, release).await? == Fit::TooLarge {
                    return Box::pin(self.fall_back_from_oversize()).await;
                }
            }
            can_go_on = self.follow_up(transition).await?;
        }
        Ok(())
    }

    /// Does what a durable transition asks for. Returns whether the instance can go on at once.
    async fn follow_up(&mut self, transition: Transition) -> Result<bool> {
        let Transition { calls, stops, search, more, .. } = transition;
        let has_withdrawn = self.stop_calls(stops);
        let can_go_on = more || has_withdrawn;
        if !can_go_on || !calls.is_empty() {
            self.ticket = None;
        }
        if !self.is_leaving {
            self.make_calls(calls, can_go_on);
        }
        if let Some(search) = search.filter(|_| self.held_seat().is_some()) {
            Box::pin(self.search_filed(&search)).await?;
        }
        Ok(can_go_on || self.wants_next_page())
    }

    /// Whether the commit of `save` can give the instance up as well.
    fn may_release(&self, transition: &Transition, save: &Save) -> bool {
        let Some(seat) = &self.seat else { return true };
        if self.calls.outlast(&transition.stops) || self.blocked().is_some() {
            return false;
        }
        if self.is_leaving || save.line.is_some() {
            return true;
        }
        if !transition.calls.is_empty() || transition.search.is_some() || self.mail.has_more {
            return false;
        }
        if transition.more {
            return seat.is_in_the_way() || self.loaded_at.elapsed() > FAIR_SHARE && seat.is_wanted();
        }
        let lingering = self.engine.settings.unload_after;
        let is_due_soon = save.wake_at.is_some_and(|due| due <= self.engine.clock.now() + lingering);
        let is_wanted_soon = is_due_soon || self.instance.expects_mail();
        !is_wanted_soon || lingering.is_zero() || !seat.may_linger()
    }

    /// Waits for a signal or a timer.
    async fn wait(&mut self) -> Woken {
        let body_check = self.rest_body().map(|stay| Instant::now() + stay);
        let Some(seat) = &mut self.seat else { return Woken::ToUnload };
        if !seat.signals.is_empty() {
            return Woken::ToGoOn;
        }
        let timer = self.instance.next_timer().map(|due| self.engine.clock.instant_of(due));
        let unload = self.calls.is_empty().then(|| Instant::now() + self.engine.settings.unload_after);
        let queue_check = self.calls.are_all_queued().then(|| Instant::now() + self.engine.poll_interval(QUEUE_CHECK));
        let end_of_solo = self.solo.as_ref().map(|solo| solo.until);
        let body_check = body_check.filter(|_| unload.is_none());
        let until = [timer, unload, queue_check, end_of_solo, body_check].into_iter().flatten().min();

        if self.calls.is_empty() || self.calls.are_all_queued() {
            seat.park();
        }
        self.early_signal = match until {
            Some(until) => timeout_at(until, seat.signals.recv()).await.ok().flatten(),
            None => seat.signals.recv().await,
        };
        seat.unpark();

        if self.early_signal.is_some() || until == timer {
            return Woken::ToGoOn;
        }
        if until == end_of_solo {
            self.solo = None;
        }
        if until == body_check {
            self.give_up_a_wanted_sandbox();
        }
        if until == queue_check {
            self.leave_long_queues();
        }
        if until == unload { Woken::ToUnload } else { Woken::ToGoOn }
    }

    fn next_signal(&mut self) -> Option<Signal> {
        self.early_signal.take().or_else(|| self.seat.as_mut()?.signals.try_recv().ok())
    }

    async fn take_signals(&mut self) -> Result<()> {
        while let Some(signal) = self.next_signal() {
            match signal {
                Signal::Mail(letter) => self.hear_of_mail(letter).await?,
                Signal::Settled(frame, race, result) => self.settle(frame, &race, result),
                Signal::Queued(frame) => self.note_queued(frame),
                Signal::Dequeued(frame) => self.note_dequeued(frame),
                Signal::Noted(frame) => self.save_notes(frame),
                Signal::Drain => self.drain_calls(),
                Signal::Interrupt => self.interrupt_calls(),
            }
        }
        Ok(())
    }

    /// Saves what there is, and gives the instance up.
    async fn leave(&mut self) -> Result<()> {
        let blocked = self.blocked().cloned();
        if self.instance.has_unsaved_work() || self.meter.as_ref().is_some_and(|meter| !meter.is_empty()) {
            self.instance.request_save();
            if let Some(save) = self.advance().save
                && self.commit(save, blocked.is_none()).await? == Fit::TooLarge
            {
                return self.fall_back_from_oversize().await;
            }
        }
        self.release(blocked.map(|reason| Blocked { reason, retry_at: None })).await
    }

    async fn release(&mut self, blocked: Option<Blocked>) -> Result<()> {
        if let Some(seat) = self.seat.as_mut().filter(|seat| !seat.is_released) {
            self.engine.store.release(&seat.session.owner, &self.books.key, blocked).await?;
            seat.is_released = true;
        }
        Ok(())
    }

    /// Looks up what the instance's calls reach. One that this host cannot run makes no calls, and is given up.
    async fn bind(&mut self) -> Result<()> {
        let components = self.instance.identity().components.as_ref();
        let bindings = self.tenant.bindings(&self.engine, &self.workflow, components).await?;
        self.is_leaving = bindings.blocked.is_some() || self.engine.draining.is_cancelled();
        if let Some(seat) = self.seat.as_ref().filter(|_| bindings.blocked.is_some()) {
            seat.session.block(&bindings.program);
        }
        self.bindings = Some(bindings);
        Ok(())
    }

    fn span(&self) -> tracing::Span {
        let key = &self.books.key;
        let span = tracing::info_span!(parent: None, "instance", otel.name = &*self.workflow.label, tenant = &*key.tenant, id = &*key.id);
        if let Some(trace) = &self.instance.identity().trace {
            crate::tracking::link_span(&span, trace);
        }
        span
    }
}
