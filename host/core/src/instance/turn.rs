//! The interpreter's main loop, and the rules for when to save.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::mail::Inbox;
use super::state::{Frame, FrameId, State, Step};
use super::timers::Timers;
use super::transition::{Effects, Host, Stop};
use crate::definition::{Definition, Task, TaskKind};
use crate::event::{Router, Topic};
use crate::history::Happening;
use crate::{Time, Value};

/// A loop of pure tasks saves after this many steps, which is about a third as many tasks.
const STEPS_PER_SAVE: usize = 10_000;
/// A busy instance hears of a timer or letter after this many steps at the latest.
const STEPS_PER_STIMULUS: usize = 256;

/// What a loaded instance knows besides its saved state.
#[derive(Default)]
pub(super) struct Working {
    pub inbox: Inbox,
    pub timers: Timers,
    /// Calls to hand to the host with the next transition.
    pub unreleased: BTreeSet<FrameId>,
    /// Calls that the host has, and whether saves guard them.
    pub in_flight: BTreeMap<FrameId, bool>,
    /// Calls that an earlier owner may have made.
    pub repeated: BTreeSet<FrameId>,
    /// Calls that wait for a permit.
    pub queued: BTreeSet<FrameId>,
    pub stops: Vec<(FrameId, Stop)>,
    /// The topics that the store has for this instance.
    pub subscribed: BTreeSet<Topic>,
    /// Topics whose retained events a new listener wants.
    pub replays: BTreeSet<Topic>,
    pub listeners_changed: bool,
    /// The store may lack some of `subscribed`.
    pub must_resubscribe: bool,
    pub effects: Effects,
    pub changed: bool,
    pub must_save: bool,
    /// The save must come before the next step.
    pub halt: bool,
    pub steps_since_save: usize,
    pub steps_since_stimulus: usize,
    pub router: OnceLock<Router>,
    pub workflow_variable: OnceLock<Value>,
}

/// An instance at one moment.
pub(super) struct Turn<'a> {
    pub definition: &'a Definition,
    pub state: &'a mut State,
    pub working: &'a mut Working,
    pub now: Time,
}

impl<'a> Turn<'a> {
    /// Returns whether there is more to do at once.
    pub fn work(&mut self, host: &dyn Host, within_parent: bool) -> bool {
        self.keep_restored();
        self.obey_commands();
        let more = self.take_steps(host, within_parent);
        if self.state.final_end().is_some() {
            self.report_unread_events();
        }
        more
    }

    fn take_steps(&mut self, host: &dyn Host, within_parent: bool) -> bool {
        while !self.state.suspended {
            if self.state.tree.agenda.is_empty() || self.working.steps_since_stimulus >= STEPS_PER_STIMULUS {
                self.working.steps_since_stimulus = 0;
                if !self.take_stimulus(host) && self.state.tree.agenda.is_empty() {
                    break;
                }
            } else if within_parent && self.next_step_needs_own_commit() {
                return true;
            } else if let Some(step) = self.state.tree.agenda.pop_front() {
                self.take_step(step, host);
                self.working.steps_since_stimulus += 1;
            }
            self.working.changed = true;
            self.working.steps_since_save += 1;
            // A wide tree is costly to save, so it earns more steps.
            if self.working.steps_since_save >= STEPS_PER_SAVE.max(4 * self.state.tree.frames.len()) {
                self.save_now();
            }
            if std::mem::take(&mut self.working.halt) || host.wants_a_break() {
                return self.can_go_on();
            }
        }
        false
    }

    /// Exact, because a save that says `running` stands until a step leads to another.
    fn can_go_on(&mut self) -> bool {
        let has_work = !self.state.tree.agenda.is_empty()
            || self.next_offer().is_some()
            || self.due_timer().is_some()
            || self.has_letter(None);
        has_work && !self.state.suspended && self.state.final_end().is_none()
    }

    fn due_timer(&mut self) -> Option<(Time, FrameId)> {
        self.working.timers.first(&self.state.tree.frames).filter(|(due, _)| *due <= self.now)
    }

    fn take_step(&mut self, step: Step, host: &dyn Host) {
        match step {
            Step::Enter(id) if self.exists(id) => self.enter(id, host),
            Step::Settle(id, result) if self.exists(id) => self.settled(id, result, host),
            Step::Return { parent: Some(id), child, slot, outcome } if self.exists(id) => {
                self.returned(id, child, slot, outcome);
            }
            Step::Return { parent: None, outcome, .. } => self.conclude(outcome),
            // Its frame was interrupted meanwhile.
            Step::Enter(_) | Step::Settle(..) | Step::Return { .. } => {}
        }
    }

    /// Applies the earliest letter or due timer. A letter stored before a deadline beats it.
    fn take_stimulus(&mut self, host: &dyn Host) -> bool {
        if self.offer_kept_event() {
            return true;
        }
        let timer = self.due_timer();
        if self.has_letter(timer.map(|(due, _)| due)) {
            self.read_letter(host);
        } else if let Some((due, id)) = timer {
            self.fire(id, due, host);
        } else {
            return false;
        }
        true
    }

    fn next_step_needs_own_commit(&self) -> bool {
        let Some(Step::Enter(id)) = self.state.tree.agenda.front() else { return false };
        self.exists(*id)
            && matches!(
                self.task(*id).kind,
                TaskKind::CallWorkflow(_) | TaskKind::InvokeWorkflow(_) | TaskKind::Emit(_) | TaskKind::Listen(_)
            )
    }

    /// Something is done that cannot be taken back, so an uncaught error that is on its way up cannot be resumed.
    pub fn pass_point_of_no_return(&mut self) {
        self.state.before_fault = None;
    }

    /// Saves before the next step.
    pub fn save_now(&mut self) {
        self.working.must_save = true;
        self.working.halt = true;
    }

    pub fn should_save(&self, more: bool) -> bool {
        let idle = !more && self.working.in_flight.is_empty();
        self.working.must_save || self.working.listeners_changed || (self.working.changed && idle)
    }

    /// Ends the span between two saves.
    pub fn close_effects(&mut self, host: &dyn Host) -> Effects {
        self.update_subscriptions(host);
        self.record_instance(Happening::Saved, None);
        self.working.changed = false;
        self.working.must_save = false;
        self.working.steps_since_save = 0;
        std::mem::take(&mut self.working.effects)
    }

    pub fn exists(&self, id: FrameId) -> bool {
        self.state.tree.frames.contains_key(&id)
    }

    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.state.tree.frames[&id]
    }

    pub fn frame_mut(&mut self, id: FrameId) -> &mut Frame {
        self.state.tree.frames.get_mut(id).expect("steps for frames that are gone are dropped")
    }

    pub fn task(&self, id: FrameId) -> &'a Task {
        &self.definition[self.frame(id).task]
    }

    /// The frame and its ancestors, innermost first.
    pub fn lineage(&self, id: FrameId) -> impl Iterator<Item = (FrameId, &Frame)> {
        let find = |id: FrameId| Some((id, self.state.tree.frames.get(&id)?));
        std::iter::successors(find(id), move |(_, frame)| find(frame.parent?))
    }

    pub fn frames_where(&self, wanted: impl Fn(&Frame) -> bool) -> Vec<FrameId> {
        self.state.tree.frames.iter().filter(|(_, frame)| wanted(frame)).map(|(id, _)| *id).collect()
    }
}
