//! The interpreter: an instance is the explicit state of its activity tree, and advances from stimulus to
//! [`Transition`].

mod activity;
mod by_topic;
mod commands;
mod describe;
mod format1;
mod frames;
mod identity;
mod keys;
mod lifecycle;
mod mail;
mod recording;
mod scope;
mod skipping;
mod state;
mod status;
mod timers;
mod transition;
mod turn;
mod unwind;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use chrono::SubsecRound;

pub use activity::Credentials;
pub use describe::{ActiveTask, Snapshot};
pub use identity::{End, Identity, Parent, Tie};
pub use keys::IdempotencyKey;
pub use mail::{Command, Letter, Message};
pub use state::FrameId;
pub use status::Status;
pub use transition::{Call, ChildStart, Effects, Host, Save, Stop, Traits, Transition};

use self::state::{Phase, State, Step, Tree};
use self::turn::{Turn, Working};
use crate::definition::Definition;
use crate::history::{Entry, Happening};
use crate::saved::{FormatError, Parts};
use crate::{Problem, Time, Value};

/// More than JSON text can bring, and less than a save can hold.
const DEEPEST_KEPT_OUTPUT: usize = crate::limits::VALUE_DEPTH * 3 / 2;

/// One run of a workflow.
pub struct Instance {
    definition: Arc<Definition>,
    state: State,
    parts: Parts,
    working: Working,
}

impl Instance {
    /// A new instance. Its first transition saves it.
    pub fn start(definition: Arc<Definition>, identity: Identity, input: Value, now: Time) -> Self {
        let tree = Tree { context: Value::object::<&str>([]), ..Tree::default() };
        let state = State {
            identity,
            started_at: now.trunc_subsecs(6),
            input: input.clone(),
            tree,
            next_frame: 0,
            kept_below: 0,
            suspended: false,
            suspended_by: None,
            end: None,
            before_fault: None,
            strikes: 0,
            reported_below: 0,
            legacy: None,
        };
        let mut instance = Self { definition, state, parts: Parts::default(), working: Working::default() };
        let mut turn = instance.turn(now);
        turn.record_instance(Happening::Started, Some(&input));
        turn.open(Definition::ROOT, None, 0, input);
        turn.working.must_save = true;
        instance
    }

    /// Continues from a save. Calls that were under way are made again.
    ///
    /// # Errors
    /// If the save is not one of this definition.
    pub fn restore(definition: Arc<Definition>, snapshot: Snapshot, now: Time) -> Result<Self, FormatError> {
        snapshot.check(&definition)?;
        let Snapshot { state, parts } = snapshot;
        let mut instance = Self { definition, state, parts, working: Working::default() };
        let mut turn = instance.turn(now);
        turn.take_up_frames();
        turn.working.subscribed = turn.topics();
        // Format 1 made the topic of a regular expression from its text.
        turn.working.must_resubscribe = turn.state.legacy.is_some();
        Ok(instance)
    }

    /// Who it is.
    pub fn identity(&self) -> &Identity {
        &self.state.identity
    }

    /// Its workflow.
    pub fn definition(&self) -> &Arc<Definition> {
        &self.definition
    }

    /// How it ended, once it has.
    pub fn end(&self) -> Option<&End> {
        self.state.final_end()
    }

    /// Runs until it must wait, must save, or has had its share of time.
    pub fn advance(&mut self, now: Time, host: &dyn Host) -> Transition {
        self.run(now, host, false)
    }

    /// The first [`advance`](Self::advance) of a child, which is saved in its parent's commit. It stops before
    /// anything that would start children of its own, emit or listen.
    pub fn advance_within_parent(&mut self, now: Time, host: &dyn Host) -> Transition {
        self.run(now, host, true)
    }

    fn run(&mut self, now: Time, host: &dyn Host, within_parent: bool) -> Transition {
        let mut turn = self.turn(now);
        let more = turn.work(host, within_parent);
        let calls = turn.release_calls(host);
        let stops = std::mem::take(&mut turn.working.stops);
        let effects = turn.should_save(more).then(|| turn.close_effects(host));
        let save = effects.map(|effects| self.save(now, more, effects));
        Transition { save, calls, stops, more }
    }

    fn save(&mut self, now: Time, more: bool, effects: Effects) -> Save {
        let busy = more || !self.working.in_flight.is_empty();
        let (state, parts) = self.parts.encode(&mut self.state, State::page_out_frames);
        let status = self.state.status(busy);
        let timer = self.next_timer();
        let problem = self.state.problem();
        Save {
            state,
            parts,
            status,
            wake_at: if busy && !status.is_settled() { Some(now) } else { timer },
            task: self.state.position(&self.definition),
            error_type: problem.map(|problem| crate::problem::short_type(problem.type_uri()).into()),
            effects,
        }
    }

    /// Hands it a letter from its inbox. Each unconsumed letter is handed over again after a restore.
    pub fn deliver(&mut self, letter: Letter) {
        self.working.inbox.receive(letter, self.state.kept_below);
    }

    /// Tells it how a call ended.
    pub fn settle(&mut self, frame: FrameId, result: Result<Value, Problem>) {
        if let Some(guarded) = self.working.in_flight.remove(&frame) {
            self.working.must_save |= guarded || self.state.suspended || self.state.strikes > 0;
            self.working.changed = true;
            self.state.strikes = 0;
            // An output that is over the limits is kept for compensation, unless it could not be loaded again.
            let result = result.and_then(|output| match output.depth() {
                ..=DEEPEST_KEPT_OUTPUT => Ok(output),
                _ => scope::limited("the output", output).map_err(Problem::with_unknown_outcome),
            });
            self.state.tree.agenda.push_back(Step::Settle(frame, result));
        }
    }

    /// Tells it that a call waits for a permit, or has got it. The wait does not count as attempt time.
    pub fn set_queued(&mut self, frame: FrameId, queued: bool, now: Time) {
        self.turn(now).set_queued(frame, queued);
    }

    /// Adds a line from the activity of a call to history.
    pub fn log(&mut self, frame: FrameId, at: Time, level: &str, message: &str) {
        let line = Value::object([("level", level.into()), ("message", message.into())]);
        self.turn(at).record(frame, Happening::Logged, Some(&line));
    }

    /// Adds an entry to history with the next save.
    pub fn note(&mut self, entry: Entry) {
        self.working.effects.history.push(entry);
    }

    /// Makes the next transition save, even if nothing has changed.
    pub fn request_save(&mut self) {
        self.working.must_save = true;
    }

    /// Whether something has happened since the last save.
    pub fn has_unsaved_work(&self) -> bool {
        self.working.changed
    }

    /// Pins its components to another deployment.
    pub fn repin_components(&mut self, deployment: Arc<str>) {
        self.state.identity.components = Some(deployment).filter(|new| *new != self.state.identity.deployment);
    }

    /// Suspends it, for a reason that the host found.
    pub fn suspend_with(&mut self, problem: Problem, now: Time) {
        self.turn(now).suspend_with(problem);
    }

    /// How often its host has gone down since a call of it last ended.
    pub fn strikes(&self) -> u32 {
        self.state.strikes
    }

    /// Whether calls were under way at its last save, and are to be made again.
    pub fn has_calls_to_repeat(&self) -> bool {
        !self.state.suspended && !self.working.unreleased.is_empty()
    }

    /// Counts a strike. It is cleared when a call ends.
    pub fn add_strike(&mut self) {
        self.state.strikes = self.state.strikes.saturating_add(1);
        self.request_save();
    }

    /// When its next timer is due.
    pub fn next_timer(&mut self) -> Option<Time> {
        let next = self.working.timers.first(&self.state.tree.frames);
        next.map(|(due, _)| due).filter(|_| !self.state.suspended)
    }

    /// Whether a letter could let it go on: it listens, or waits for a child.
    pub fn expects_mail(&self) -> bool {
        let expects =
            |phase: &Phase| matches!(phase, Phase::Listening(_) | Phase::AwaitingChild { .. } | Phase::Scheduling(_));
        !self.state.suspended && self.state.tree.frames.values().any(|frame| expects(&frame.phase))
    }

    /// The size of the parts of its last save.
    pub fn part_bytes(&self) -> usize {
        self.parts.bytes()
    }

    fn turn(&mut self, now: Time) -> Turn<'_> {
        // No finer than what is stored, so that a restored instance has the very same times.
        let now = now.trunc_subsecs(6);
        Turn { definition: &self.definition, state: &mut self.state, working: &mut self.working, now }
    }
}
