//! The calls that one instance has under way.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use itertools::Itertools;
use tokio::task::AbortHandle;
use tracing::Instrument;
use windlass_activity::{Caller, Context, Services};
use windlass_core::instance::{Call, FrameId, Stop};
use windlass_core::{ErrorKind, Problem, Value};

use super::{Driver, Signal};
use crate::dispatch::{Dispatch, Race, Station, line_of};
use crate::session::Ticket;

struct UnderWay {
    /// Absent if it ended in its first poll.
    task: Option<AbortHandle>,
    race: Arc<Race>,
    context: Context,
    /// Present while it is queued.
    ticket: Option<Ticket>,
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

/// Dropping it interrupts them all.
#[derive(Default)]
pub(super) struct Calls {
    under_way: HashMap<FrameId, UnderWay, foldhash::fast::RandomState>,
    /// Made for the first call.
    station: Option<Arc<Station>>,
    queued: usize,
    /// How long calls have held the driver's thread since it last made way.
    pub spent_here: Duration,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn are_all_queued(&self) -> bool {
        self.queued > 0 && self.queued == self.under_way.len()
    }

    /// Whether any is still under way after these stops.
    pub fn outlast(&self, stops: &[(FrameId, Stop)]) -> bool {
        self.under_way.len() > stops.iter().filter(|(_, stop)| *stop == Stop::Interrupt).count()
    }

    /// In an order that a simulation can repeat.
    fn frames_where(&self, wanted: impl Fn(&UnderWay) -> bool) -> Vec<FrameId> {
        self.under_way.iter().filter(|(_, call)| wanted(call)).map(|(frame, _)| *frame).sorted().collect()
    }
}

impl Driver {
    /// Returns whether a call was withdrawn, so that the instance has something to act on.
    pub(super) fn stop_calls(&mut self, stops: Vec<(FrameId, Stop)>) -> bool {
        let mut has_withdrawn = false;
        for (frame, stop) in stops {
            if stop == Stop::Interrupt {
                self.end_call(frame);
            } else if self.calls.under_way.get(&frame).is_some_and(|call| call.race.withdraw()) {
                self.end_call(frame);
                self.instance
                    .settle(frame, Err(Problem::new(ErrorKind::Cancelled, "the call was withdrawn before it began")));
                has_withdrawn = true;
            } else if let Some(call) = self.calls.under_way.get(&frame) {
                call.context.ask_to_stop();
            }
        }
        has_withdrawn
    }

    pub(super) fn make_calls(&mut self, calls: Vec<Call>, can_go_on: bool) {
        let is_alone = calls.len() == 1 && self.calls.is_empty() && !can_go_on;
        for call in calls {
            let Some(dispatch) = self.dispatch_of(call) else { return };
            let is_pure = dispatch.activity.as_ref().is_ok_and(|activity| !activity.traits().reaches_outside);
            let frame = dispatch.context.call().frame;
            let mut under_way =
                UnderWay { task: None, race: dispatch.race.clone(), context: dispatch.context.clone(), ticket: None };
            let mut running = Box::pin(dispatch.run());

            // A pure call is often over sooner than a task could be started for it.
            let ended = (is_alone && is_pure && self.early_signal.is_none()).then(|| self.try_here(running.as_mut()));
            match ended.flatten() {
                Some(signal) => self.early_signal = signal,
                None => under_way.task = self.spawn_call(running),
            }
            self.calls.under_way.insert(frame, under_way);
        }
    }

    fn try_here<T>(&mut self, running: impl Future<Output = T>) -> Option<T> {
        let began = Instant::now();
        let ended = running.now_or_never();
        self.calls.spent_here += began.elapsed();
        ended
    }

    fn spawn_call(&self, running: impl Future<Output = Option<Signal>> + Send + 'static) -> Option<AbortHandle> {
        let station = self.calls.station.clone()?;
        let reporting = running.map(move |signal| signal.map(|signal| station.driver.send(signal).is_ok()));
        Some(self.engine.tasks.spawn(reporting.in_current_span()).abort_handle())
    }

    pub(super) fn caller(&self, services: Arc<dyn Services>) -> Arc<Caller> {
        let driver = self.seat.as_ref().map(|seat| seat.sender.clone());
        Arc::new(Caller {
            tenant: self.books.key.tenant.clone(),
            instance: self.books.key.id.clone(),
            workflow: self.workflow.label.clone(),
            trace: self.instance.identity().trace.clone(),
            services,
            on_notes: Box::new(move |frame| drop(driver.as_ref().map(|driver| driver.send(Signal::Noted(frame))))),
        })
    }

    fn station(&mut self) -> Option<Arc<Station>> {
        let seat = self.held_seat()?;
        if self.calls.station.is_none() {
            self.calls.station = Some(Arc::new(Station {
                engine: self.engine.clone(),
                session: seat.session.clone(),
                tenant: self.tenant.clone(),
                caller: self.caller(seat.session.gates.clone()),
                driver: seat.sender.clone(),
            }));
        }
        self.calls.station.clone()
    }

    fn dispatch_of(&mut self, call: Call) -> Option<Dispatch> {
        let station = self.station()?;
        let activity = self.bindings.as_ref()?.activity(&call.activity);
        let context = Context::new(station.caller.clone(), call);
        Some(Dispatch { station, activity, context, race: Arc::default() })
    }

    fn take_notes(&mut self, context: &Context) {
        let frame = context.call().frame;
        let notes = context.take_notes();
        for line in notes.lines {
            self.instance.log(frame, line.at, line.level.as_str(), &line.message);
        }
        for (at, value) in notes.published {
            self.instance.publish(frame, at, &value);
        }
        if let Some(progress) = notes.progress {
            self.instance.note_progress(frame, progress, self.engine.clock.now());
        }
    }

    pub(super) fn save_notes(&mut self, frame: FrameId) {
        if let Some(context) = self.calls.under_way.get(&frame).map(|call| call.context.clone()) {
            self.take_notes(&context);
            self.instance.request_save();
        }
    }

    /// Interrupts it, unless it has ended, and takes its notes.
    fn end_call(&mut self, frame: FrameId) {
        self.note_dequeued(frame);
        if let Some(call) = self.calls.under_way.remove(&frame) {
            self.take_notes(&call.context);
            if let Some(meter) = self.meter.as_mut().filter(|_| call.race.has_begun()) {
                meter.count_call(&call.context);
            }
        }
    }

    pub(super) fn settle(&mut self, frame: FrameId, race: &Arc<Race>, result: Result<Value, Problem>) {
        // An interrupted call may have ended all the same, after an operator had its frame call again.
        let Some(call) = self.calls.under_way.get(&frame).filter(|call| Arc::ptr_eq(&call.race, race)) else { return };
        let loss = call.context.loss();
        self.end_call(frame);
        match loss {
            Some(loss) => self.instance.lose_call(frame, loss, self.engine.clock.now()),
            None => self.instance.settle(frame, result),
        }
        self.solo = None;
    }

    pub(super) fn note_queued(&mut self, frame: FrameId) {
        let bytes = self.instance.memory_bytes() / self.calls.under_way.len().max(1);
        let Some(under_way) = self.calls.under_way.get_mut(&frame).filter(|call| call.ticket.is_none()) else { return };
        let call = under_way.context.call();
        let activity = self.bindings.as_ref().and_then(|bindings| bindings.activities.get(&call.activity));
        let Some((seat, activity)) = self.seat.as_ref().zip(activity) else { return };

        let line = line_of(&self.tenant.name, &call.activity, &**activity, &call.input);
        under_way.ticket = Some(seat.session.lines.join(line, bytes));
        self.calls.queued += 1;
        self.instance.set_queued(frame, true, self.engine.clock.now());
    }

    pub(super) fn note_dequeued(&mut self, frame: FrameId) {
        if self.calls.under_way.get_mut(&frame).and_then(|call| call.ticket.take()).is_some() {
            self.calls.queued -= 1;
            self.instance.set_queued(frame, false, self.engine.clock.now());
        }
    }

    /// Gives its call back if a burst has left it in a queue far too long for memory, and its calls that have found no
    /// worker here. It then waits in the store.
    pub(super) fn leave_long_queues(&mut self) {
        let Some((seat, bindings)) = self.seat.as_ref().zip(self.bindings.as_ref()) else { return };
        let remote = |call: &UnderWay| bindings.remote.get(&call.context.call().activity);
        let awaits_workers = self.calls.under_way.values().all(|call| remote(call).is_some());
        if awaits_workers {
            self.calls.under_way.values().filter_map(remote).for_each(|remote| remote.shut_line());
        }
        let is_far_back = |call: &UnderWay| {
            let is_alone = self.calls.under_way.len() == 1;
            is_alone && call.ticket.as_ref().is_some_and(|ticket| seat.session.lines.is_far_too_long(ticket.line()))
        };
        for frame in self.calls.frames_where(|call| (awaits_workers || is_far_back(call)) && call.race.withdraw()) {
            self.calls.under_way.remove(&frame);
            self.calls.queued -= 1;
            self.instance.take_back(frame, self.engine.clock.now());
        }
    }

    /// Calls that are dropped here stay open in the saved state, so the next owner makes them on the same attempt.
    pub(super) fn drain_calls(&mut self) {
        self.is_leaving = true;
        for frame in self.calls.frames_where(|call| call.race.withdraw()) {
            self.end_call(frame);
        }
    }

    pub(super) fn interrupt_calls(&mut self) {
        self.drain_calls();
        for frame in self.calls.frames_where(|_| true) {
            self.end_call(frame);
        }
    }
}
