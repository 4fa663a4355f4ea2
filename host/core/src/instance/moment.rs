//! The interpreter's main loop, and the rules for when to save.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use uuid::Uuid;

use super::activity::CodeIndex;
use super::inbox::Inbox;
use super::recording::Detail;
use super::state::{Frame, FrameId, State, Step};
use super::timers::Timers;
use super::transition::{Effects, Host, Stop};
use super::views::Labelling;
use crate::definition::{Definition, Task, TaskKind};
use crate::event::{Router, Topic};
use crate::history::Happening;
use crate::saved::Parts;
use crate::{Time, Value};

/// A loop of pure tasks saves after this many steps, which is about a third as many tasks.
const STEPS_PER_SAVE: usize = 10_000;
/// It saves once this much history has piled up in memory.
const BYTES_PER_SAVE: usize = 1 << 20;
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
    /// Calls that wait for a permit, and since when.
    pub queued: BTreeMap<FrameId, Time>,
    /// The line of the store that `unreleased` waits in, and since when.
    pub line: Option<(Arc<str>, Time)>,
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
    /// The save must come before the next step or round.
    pub halt: bool,
    pub unsaved_bytes: usize,
    pub steps_since_save: usize,
    pub steps_since_stimulus: usize,
    pub router: OnceLock<Router>,
    pub workflow_variable: OnceLock<Value>,
    pub detail: Detail,
    /// The output that it is about to end with stays out of history.
    pub hides_end: bool,
    pub labelling: Labelling,
    /// The frame that holds each open callback link.
    pub links: HashMap<Uuid, FrameId>,
    pub code: CodeIndex,
}

/// An instance at one moment.
pub(super) struct Moment<'a> {
    pub definition: &'a Definition,
    pub state: &'a mut State,
    pub working: &'a mut Working,
    pub parts: &'a mut Parts,
    pub now: Time,
}

impl<'a> Moment<'a> {
    /// Returns whether there is more to do at once.
    pub fn work(&mut self, host: &dyn Host, within_parent: bool) -> bool {
        self.keep_restored();
        self.obey_commands();
        self.end_due_hold();
        let more = self.take_steps(host, within_parent);
        if self.state.final_end().is_some() {
            self.report_unread_events();
        }
        if self.state.is_paused() || self.state.final_end().is_some() {
            self.keep_backlog();
        }
        self.save_if_much_is_unsaved();
        more
    }

    fn take_steps(&mut self, host: &dyn Host, within_parent: bool) -> bool {
        while !self.state.is_paused() {
            if self.working.halt {
                return self.can_go_on();
            }
            if self.state.tree.agenda.is_empty() && self.has_news_for_the_body() {
                return true;
            }
            if self.state.tree.agenda.is_empty() || self.working.steps_since_stimulus >= STEPS_PER_STIMULUS {
                self.working.steps_since_stimulus = 0;
                if !self.take_stimulus(host) && self.state.tree.agenda.is_empty() {
                    return self.awaits_the_store();
                }
            } else if within_parent && self.next_step_needs_own_commit() {
                return true;
            } else if let Some(step) = self.state.tree.agenda.pop_front() {
                self.take_step(step, host);
                self.working.steps_since_stimulus += 1;
            }
            self.working.changed = true;
            self.working.steps_since_save += 1;
            self.save_if_much_is_unsaved();
            if host.wants_a_break() {
                return self.can_go_on();
            }
        }
        false
    }

    pub fn living_children(&self, id: FrameId) -> Vec<FrameId> {
        self.frame(id).children.iter().copied().filter(|child| self.exists(*child)).collect()
    }

    /// A wide tree is costly to save, so it earns more.
    fn save_if_much_is_unsaved(&mut self) {
        let frames = self.state.tree.frames.len();
        let has_many_steps = self.working.steps_since_save >= STEPS_PER_SAVE.max(4 * frames);
        if has_many_steps || self.working.unsaved_bytes >= BYTES_PER_SAVE.max(512 * frames) {
            self.save_now();
        }
    }

    /// Exact, because a save that says `running` stands until a step leads to another.
    fn can_go_on(&mut self) -> bool {
        let has_work = !self.state.tree.agenda.is_empty()
            || self.has_news_for_the_body()
            || self.next_offer().is_some()
            || self.due_timer().is_some()
            || self.has_letter(None)
            || self.awaits_the_store();
        has_work && !self.state.is_paused() && self.state.final_end().is_none()
    }

    /// Whether the next letter to read may be one that it does not have at hand.
    fn awaits_the_store(&mut self) -> bool {
        self.state.final_end().is_none() && (self.working.inbox.awaits_a_page() || self.next_search().is_some())
    }

    fn due_timer(&mut self) -> Option<(Time, FrameId)> {
        self.working.timers.first(&self.state.tree.frames).filter(|(due, _)| *due <= self.now)
    }

    fn take_step(&mut self, step: Step, host: &dyn Host) {
        match step {
            Step::Enter(id) if self.exists(id) => self.enter(id, host),
            Step::Settle(id, result) if self.exists(id) => self.settled(id, result, host),
            Step::Return { parent: Some(id), child, ordinal, outcome, is_hidden } if self.exists(id) => {
                self.take_secrecy(id, is_hidden);
                self.returned(id, child, ordinal, outcome);
            }
            Step::Return { parent: None, outcome, is_hidden, .. } => {
                self.working.hides_end = is_hidden;
                self.conclude(outcome);
            }
            // Its frame was interrupted meanwhile.
            Step::Enter(_) | Step::Settle(..) | Step::Return { .. } => {}
        }
    }

    /// Applies the earliest letter or due timer. A letter stored before a deadline beats it.
    fn take_stimulus(&mut self, host: &dyn Host) -> bool {
        let offer = self.next_offer();
        if self.next_search().is_some() {
            return false;
        }
        if let Some((letter, listener)) = offer {
            self.offer_kept_event(letter, listener);
            return true;
        }
        let timer = self.due_timer();
        if self.has_letter(timer.map(|(due, _)| due)) {
            self.read_letter(host);
        } else if let Some((due, id)) = timer.filter(|_| !self.working.inbox.awaits_a_page()) {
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
        self.file_letters();
        self.update_subscriptions(host);
        self.update_labels();
        self.record_instance(Happening::Saved, None);
        self.working.changed = false;
        self.working.must_save = false;
        self.working.halt = false;
        self.working.steps_since_save = 0;
        self.working.unsaved_bytes = 0;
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
        self.state.tree.lineage(id)
    }

    pub fn frames_where(&self, wanted: impl Fn(&Frame) -> bool) -> Vec<FrameId> {
        self.state.tree.frames.iter().filter(|(_, frame)| wanted(frame)).map(|(id, _)| *id).collect()
    }
}
