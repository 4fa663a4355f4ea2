//! The calls that one instance has under way.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tracing::Instrument;
use windlass_core::instance::{Call, FrameId, Stop, Transition};
use windlass_core::{ErrorKind, Problem, Value};

use super::{Driver, Signal};
use windlass_activity::{CallFacts, Context};
use crate::dispatch::{Dispatch, Race};

struct UnderWay {
    /// Absent if it ended in its first poll.
    task: Option<AbortHandle>,
    race: Arc<Race>,
    context: Context,
    is_queued: bool,
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}

/// Dropping it interrupts them all.
#[derive(Default)]
pub(super) struct Calls {
    under_way: HashMap<FrameId, UnderWay, foldhash::fast::RandomState>,
    queued: usize,
    /// A signal that was received while waiting, and is yet to be acted on.
    pub early: Option<Signal>,
    /// How long calls have held the driver's thread since it last made way.
    pub spent_here: Duration,
}

impl Calls {
    pub fn len(&self) -> usize {
        self.under_way.len()
    }

    pub fn is_empty(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn all_queued(&self) -> bool {
        self.queued == self.len()
    }
}

impl Driver {
    /// Does what a durable transition asks for. Returns whether the instance can go on at once.
    pub(super) fn follow_up(&mut self, transition: Transition) -> bool {
        let mut more = transition.more;
        for (frame, stop) in transition.stops {
            if stop == Stop::Interrupt {
                self.end_call(frame);
            } else if self.calls.under_way.get(&frame).is_some_and(|call| call.race.withdraw()) {
                self.end_call(frame);
                self.instance
                    .settle(frame, Err(Problem::new(ErrorKind::Cancelled, "the call was withdrawn before it began")));
                more = true;
            }
        }
        if !self.is_leaving {
            let is_alone = transition.calls.len() == 1 && self.calls.is_empty() && !more;
            transition.calls.into_iter().for_each(|call| self.dispatch(call, is_alone));
        }
        more
    }

    fn dispatch(&mut self, call: Call, is_alone: bool) {
        let (Some(slot), Some(bindings)) = (self.slot.as_ref().filter(|slot| !slot.is_released), &self.bindings) else {
            return;
        };
        let (frame, activity, race) =
            (call.frame, bindings.activities.get(&call.activity).cloned(), Arc::<Race>::default());
        let begins_here = is_alone && activity.as_ref().is_some_and(|activity| !activity.traits().reaches_outside);
        let (clock, gates) = (self.engine.clock.clone(), slot.session.gates.clone());
        let context = Context::new(CallFacts {
            key: self.key.clone(),
            workflow: self.workflow.label.clone(),
            call,
            clock,
            gates,
        });
        let dispatch = Dispatch {
            engine: self.engine.clone(),
            session: slot.session.clone(),
            tenant: self.tenant.clone(),
            activity,
            context: context.clone(),
            race: race.clone(),
            driver: slot.sender.clone(),
        };
        // A pure call is often over sooner than a task could be started for it.
        let (mut running, began) = (Box::pin(dispatch.run()), Instant::now());
        let has_ended = begins_here && running.as_mut().now_or_never().is_some();
        let task = (!has_ended).then(|| self.engine.tasks.spawn(running.in_current_span()).abort_handle());
        self.calls.spent_here += began.elapsed() * begins_here.into();
        self.calls.under_way.insert(frame, UnderWay { task, race, context, is_queued: false });
    }

    /// Interrupts it, unless it has ended, and takes its log into history.
    fn end_call(&mut self, frame: FrameId) {
        self.set_queued(frame, false);
        for line in self.calls.under_way.remove(&frame).map(|call| call.context.take_log()).unwrap_or_default() {
            self.instance.log(frame, line.at, line.level.as_str(), &line.message);
        }
    }

    pub(super) fn settle(&mut self, frame: FrameId, race: &Arc<Race>, result: Result<Value, Problem>) {
        // An interrupted call may have ended all the same, after an operator had its frame call again.
        if self.calls.under_way.get(&frame).is_some_and(|call| Arc::ptr_eq(&call.race, race)) {
            self.end_call(frame);
            self.instance.settle(frame, result);
            self.solo = None;
        }
    }

    pub(super) fn set_queued(&mut self, frame: FrameId, queued: bool) {
        if let Some(call) = self.calls.under_way.get_mut(&frame).filter(|call| call.is_queued != queued) {
            call.is_queued = queued;
            self.calls.queued = if queued { self.calls.queued + 1 } else { self.calls.queued - 1 };
            self.instance.set_queued(frame, queued, self.engine.clock.now());
        }
    }

    /// Calls that are dropped here stay open in the saved state, so the next owner makes them on the same attempt.
    pub(super) fn begin_leaving(&mut self, interrupt: bool) {
        self.is_leaving = true;
        let dropped = self.calls.under_way.iter().filter(|(_, call)| call.race.withdraw() || interrupt);
        dropped.map(|(frame, _)| *frame).collect::<Vec<_>>().into_iter().for_each(|frame| self.end_call(frame));
    }
}
