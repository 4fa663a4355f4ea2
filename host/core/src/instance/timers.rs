//! Delays, retry waits and deadlines.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::TimeDelta;

use super::frames::Frames;
use super::moment::Moment;
use super::state::{Closing, FrameId, Phase};
use super::transition::{Host, Stop};
use crate::{ErrorKind, Problem, Time};

/// Longer waits are cut to this, so that every time stays one that can be stored and shown.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// `wait` after `time`, to the microsecond that is stored.
pub(super) fn after(time: Time, wait: Duration) -> Time {
    let wait = TimeDelta::microseconds(wait.min(LONGEST_WAIT).as_micros() as i64);
    time.checked_add_signed(wait).unwrap_or(time)
}

/// An index of the frames' due times. Entries that no longer hold are dropped when they come up.
#[derive(Default)]
pub(super) struct Timers(BTreeSet<(Time, FrameId)>);

impl Timers {
    pub fn first(&mut self, frames: &Frames) -> Option<(Time, FrameId)> {
        let holds = |(due, id): &(Time, FrameId)| frames.get(id).is_some_and(|frame| frame.due() == Some(*due));
        if self.0.len() > 2 * frames.len() + 16 {
            self.0.retain(holds);
        }
        while !holds(self.0.first()?) {
            self.0.pop_first();
        }
        self.0.first().copied()
    }
}

impl Moment<'_> {
    /// To call whenever a frame's due time may have changed.
    pub fn watch(&mut self, id: FrameId) {
        if let Some(due) = self.state.tree.frames.get(&id).and_then(|frame| frame.due()) {
            self.working.timers.0.insert((due, id));
        }
    }

    pub fn fire(&mut self, id: FrameId, due: Time, host: &dyn Host) {
        let frame = self.frame_mut(id);
        if frame.alarm() != Some(due) {
            frame.deadline = None;
            let allowed = (due - frame.started_at).to_std().unwrap_or_default();
            let subject = if frame.parent.is_some() { "task" } else { "workflow" };
            self.time_out(id, format!("the {subject} did not end within its `timeout` of {allowed:?}"));
        } else {
            match frame.phase {
                Phase::Trying(_) => self.retry_alarm(id),
                Phase::Scheduling(_) => self.keep_schedule(id, host),
                _ => self.complete(id, self.frame(id).input().clone()),
            }
        }
        self.watch(id);
    }

    pub fn time_out(&mut self, id: FrameId, detail: String) {
        self.wind_up(id, Closing::Raise(Problem::new(ErrorKind::Timeout, detail)), Stop::Interrupt);
    }
}
