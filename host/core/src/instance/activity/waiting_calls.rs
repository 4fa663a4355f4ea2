//! Calls that cannot begin yet: for want of a permit, room or a worker.

use crate::history::Happening;
use crate::instance::moment::Moment;
use crate::instance::state::{CallNotes, FrameId, Phase, Step};
use crate::instance::transition::{Host, Loss};
use crate::{ErrorKind, Problem, Time, Value};

/// A call whose worker has gone down this often is taken for the cause.
const MOST_LOSSES: u32 = 5;
/// Of more failed calls, the oldest begin again with no progress.
const MOST_KEPT_PROGRESS: usize = 100;

impl Moment<'_> {
    fn notes_mut(&mut self, id: FrameId) -> Option<&mut CallNotes> {
        match &mut self.state.tree.frames.get_mut(id)?.phase {
            Phase::Calling { notes, .. } => Some(notes.get_or_insert_default()),
            _ => None,
        }
    }

    pub fn put_off_since(&self, id: FrameId) -> Option<Time> {
        match &self.state.tree.frames.get(&id)?.phase {
            Phase::Calling { notes, .. } => notes.as_ref()?.put_off,
            _ => None,
        }
    }

    pub fn set_queued(&mut self, call: FrameId, queued: bool) {
        if !queued {
            if let Some(since) = self.working.queued.remove(&call) {
                self.record_wait(call, since);
            }
        } else if self.working.in_flight.contains_key(&call) && !self.working.queued.contains_key(&call) {
            self.working.queued.insert(call, self.now);
            self.stop_attempt_clocks(call, true);
        }
    }

    fn record_wait(&mut self, call: FrameId, since: Time) {
        if (self.now - since).num_milliseconds() > 0 {
            self.record(call, Happening::Dequeued, Some(&self.waited(since)));
        }
        self.stop_attempt_clocks(call, false);
    }

    /// If the instance has nothing to do but calls that must all wait, it waits in the store. Returns whether it does.
    pub(super) fn put_off_calls(&mut self, host: &dyn Host) -> bool {
        if !self.working.in_flight.is_empty() {
            return false;
        }
        let line_for = |id: &FrameId| {
            let frame = self.state.tree.frames.get(id)?;
            let Phase::Calling { input, .. } = &frame.phase else { return None };
            host.line_for(&self.state.tree.activity_of(*id, &self.definition[frame.task]), input)
        };
        let mut lines = self.working.unreleased.iter().map(line_for);
        let Some(line) = lines.next().flatten().filter(|_| lines.all(|line| line.is_some())) else { return false };
        let mut earliest = self.now;
        for id in self.working.unreleased.clone() {
            match self.put_off_since(id) {
                Some(since) => earliest = earliest.min(since),
                None => self.put_off(id, self.now),
            }
            self.stop_attempt_clocks(id, true);
        }
        self.working.line = Some((line, earliest));
        true
    }

    fn put_off(&mut self, id: FrameId, since: Time) {
        if let Some(notes) = self.notes_mut(id) {
            notes.put_off = Some(since);
        }
        self.working.must_save = true;
    }

    pub fn end_put_off(&mut self, id: FrameId) {
        if let Some(since) = self.put_off_since(id)
            && let Some(notes) = self.notes_mut(id)
        {
            notes.put_off = None;
            self.working.changed = true;
            self.record_wait(id, since);
        }
    }

    /// The host gives back a call that has not begun.
    pub fn take_back(&mut self, id: FrameId) {
        if self.working.in_flight.remove(&id).is_none() {
            return;
        }
        let was_made_before = self.working.repeated.contains(&id);
        if let Phase::Calling { outside, .. } = &mut self.frame_mut(id).phase {
            *outside &= was_made_before;
        }
        let since = self.working.queued.remove(&id).unwrap_or(self.now);
        self.put_off(id, since);
        self.working.unreleased.insert(id);
        if self.frame(id).closing.is_some() && !was_made_before {
            self.stop_call(id, crate::instance::Stop::IfQueued);
        }
    }

    /// The worker that had the call has gone down. That uses no attempt.
    pub fn lose_call(&mut self, id: FrameId, loss: Loss) {
        if self.working.in_flight.remove(&id).is_none() {
            return;
        }
        self.set_queued(id, false);
        self.working.changed = true;
        if self.frame(id).closing.is_some() {
            // A repeat, only to learn how it ended, could take hours.
            let gone = Problem::new(ErrorKind::Cancelled, "its worker has gone").with_unknown_outcome();
            return self.state.tree.agenda.push_back(Step::Settle(id, Err(gone)));
        }
        let Some(notes) = self.notes_mut(id) else { return };
        notes.losses += u32::from(loss == Loss::WorkerWentDown);
        if notes.losses < MOST_LOSSES {
            return self.repeat_call(id);
        }
        notes.losses = 0;
        self.keep_progress(id);
        self.doubt_key(id);
        let detail =
            format!("{MOST_LOSSES} workers went down during this call; mend the activity, and resume the instance");
        let problem = Problem::new(ErrorKind::Defect, detail).with_unknown_outcome();
        self.stall_call(id, problem);
    }

    /// The call has not completed.
    pub(super) fn keep_progress(&mut self, id: FrameId) {
        let Phase::Calling { notes: Some(notes), .. } = &mut self.frame_mut(id).phase else { return };
        let progress = std::mem::take(&mut notes.progress);
        if !progress.is_null() {
            let key = self.key(id).uuid();
            let kept = &mut self.state.tree.progress;
            kept.push((key, progress));
            kept.drain(..kept.len().saturating_sub(MOST_KEPT_PROGRESS));
        }
    }

    pub(super) fn take_up_progress(&mut self, id: FrameId) {
        if self.state.tree.progress.is_empty() {
            return;
        }
        let key = self.key(id).uuid();
        let kept = self.state.tree.progress.extract_if(.., |(of, _)| *of == key).last();
        if let Some(((_, progress), notes)) = kept.and_then(|kept| Some((kept, self.notes_mut(id)?))) {
            notes.progress = progress;
        }
    }

    pub fn note_progress(&mut self, id: FrameId, progress: Value) {
        if self.working.in_flight.contains_key(&id)
            && let Some(notes) = self.notes_mut(id)
        {
            if std::mem::replace(&mut notes.progress, progress.clone()) != progress {
                notes.losses = 0;
                self.record(id, crate::history::Happening::Progress, Some(&progress));
            }
            self.working.must_save = true;
        }
    }
}
