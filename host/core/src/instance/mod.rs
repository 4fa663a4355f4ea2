//! The interpreter: an instance is the explicit state of its activity tree, and advances from stimulus to
//! [`Transition`].

mod activity;
mod agenda;
mod by_topic;
mod commands;
mod describe;
mod filing;
mod format1;
mod frames;
mod hiding;
mod hold;
mod identity;
mod inbox;
mod keys;
mod lifecycle;
mod mail;
mod migration;
mod moment;
mod recording;
mod rerun;
mod scope;
mod skipping;
mod snapshot;
mod state;
mod status;
mod timers;
mod transition;
mod undone;
mod unwind;
mod views;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use chrono::SubsecRound;

use uuid::Uuid;

pub use self::activity::{Answer, CALLBACK_KEYS, Credentials, Round};
pub use self::describe::{ActiveTask, Objection};
pub use self::filing::Search;
pub use self::hold::QueueChange;
pub use self::identity::{End, Family, Identity, Parent, Tie, traceparent};
pub use self::keys::IdempotencyKey;
pub use self::mail::{Command, Letter, Message};
pub use self::migration::{Migration, Misfit};
use self::moment::{Moment, Working};
pub use self::recording::Detail;
pub use self::rerun::Entrance;
pub use self::snapshot::Snapshot;
pub use self::state::FrameId;
use self::state::{Phase, State, Step};
pub use self::status::Status;
pub use self::transition::{Call, ChildStart, Effects, Host, Loss, Save, Stop, Traits, Transition};
pub use self::undone::Undone;
pub use self::views::is_a_view_name;
use crate::definition::Definition;
use crate::history::{Archived, Entry, Happening};
use crate::saved::{FormatError, PartChanges, Parts};
use crate::{Problem, Time, Value};

/// About what a frame takes, with its place in the indexes.
const FRAME_BYTES: usize = 512;
/// More than JSON text can bring, and less than a save can hold.
const DEEPEST_KEPT_OUTPUT: usize = crate::limits::VALUE_DEPTH * 3 / 2;

/// One run of a workflow.
pub struct Instance {
    definition: Arc<Definition>,
    state: State,
    parts: Parts,
    working: Working,
}

/// What a new instance begins with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Start {
    /// Who it is.
    pub identity: Identity,
    /// Its input.
    pub input: Value,
    /// Whose token started it.
    pub by: Option<Arc<str>>,
    /// It does nothing before this.
    pub not_before: Option<Time>,
    /// Its input stays out of history.
    pub hides_input: bool,
    /// How much its history keeps.
    pub detail: Detail,
}

impl Start {
    /// A start at once, by nobody in particular.
    pub fn new(identity: Identity, input: Value) -> Self {
        Self { identity, input, by: None, not_before: None, hides_input: false, detail: Detail::default() }
    }
}

impl Instance {
    /// A new instance. Its first transition saves it.
    pub fn start(definition: Arc<Definition>, start: Start, now: Time) -> Self {
        let not_before = start.not_before;
        let mut instance = Self::announced(definition, start, now);
        let mut moment = instance.moment(now);
        moment.open(Definition::ROOT, None, 0, moment.state.input.clone());
        moment.hold_until(not_before);
        instance
    }

    /// An instance that has nothing but its first entry of history.
    fn announced(definition: Arc<Definition>, start: Start, now: Time) -> Self {
        let Start { identity, input, by, hides_input, detail, .. } = start;
        let state = State { hides_input, ..State::new(identity, input.clone(), now.trunc_subsecs(6)) };
        let working = Working { detail, must_save: true, ..Working::default() };
        let mut instance = Self { definition, state, parts: Parts::default(), working };
        instance.moment(now).record_instance(Happening::Started, Some(&input));
        instance.credit(by);
        instance
    }

    /// The last entry of history is due to this token.
    fn credit(&mut self, by: Option<Arc<str>>) {
        if let Some(entry) = self.working.effects.history.last_mut() {
            entry.by = by;
        }
    }

    /// Continues from a save. Calls that were under way are made again.
    ///
    /// # Errors
    /// If the save is not one of this definition.
    pub fn restore(definition: Arc<Definition>, snapshot: Snapshot, now: Time) -> Result<Self, FormatError> {
        snapshot.check(&definition)?;
        let Snapshot { state, mut parts } = snapshot;
        parts.skip_to(state.next_part);
        let mut instance = Self { definition, state, parts, working: Working::default() };
        let mut moment = instance.moment(now);
        moment.take_up_frames();
        moment.working.subscribed = moment.topics();
        // Format 1 made the topic of a regular expression from its text.
        moment.working.must_resubscribe = moment.state.legacy.is_some();
        Ok(instance)
    }

    /// Sets how much its history keeps from now on.
    pub fn set_detail(&mut self, detail: Detail) {
        self.working.detail = detail;
    }

    /// Who it is.
    pub fn identity(&self) -> &Identity {
        &self.state.identity
    }

    /// What it was started with.
    pub fn input(&self) -> &Value {
        &self.state.input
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
        let mut moment = self.moment(now);
        let more = moment.work(host, within_parent);
        // The body is asked before the save, so that one save serves the step before and the step after.
        if let Some(round) =
            moment.next_round().filter(|_| !moment.working.halt && !within_parent && host.runs_bodies())
        {
            return Transition { round: Some(round), more: true, ..Transition::default() };
        }
        let calls = moment.release_calls(host, !more);
        let stops = std::mem::take(&mut moment.working.stops);
        let effects = moment.should_save(more).then(|| moment.close_effects(host));
        let search = moment.next_search();
        let save = effects.map(|effects| self.save(now, more, effects));
        Transition { save, calls, stops, more: more || search.is_some(), search, round: None }
    }

    /// A save of an instance that has no owner, and is not advanced. It is due at once if it has anything to do.
    pub fn save_as_it_stands(&mut self, now: Time, host: &dyn Host) -> Save {
        let mut moment = self.moment(now);
        let has_work = !moment.state.tree.agenda.is_empty()
            || !moment.working.unreleased.is_empty()
            || moment.has_news_for_the_body();
        let more = has_work && !moment.state.is_paused();
        let effects = moment.close_effects(host);
        self.save(now, more, effects)
    }

    fn save(&mut self, now: Time, more: bool, mut effects: Effects) -> Save {
        let busy = more || !self.working.in_flight.is_empty();
        self.state.next_part = self.parts.next_number();
        let (state, mut parts) = self.parts.encode(&mut self.state, State::page_out_frames);
        note_retired(&mut parts, &mut effects.history);
        let status = self.state.status(busy);
        let is_due = busy && !status.is_settled() || self.moment(now).owes_reports();
        Save {
            state,
            parts,
            status,
            wake_at: if is_due { Some(now) } else { self.next_timer() },
            task: self.state.position(&self.definition),
            error_type: self.state.problem().map(|problem| crate::problem::short_type(problem.type_uri()).into()),
            is_resumable: self.state.is_resumable(),
            has_open_keys: status.has_ended() && self.state.tree.open_keys.is_some(),
            line: self.working.line.clone(),
            labels: self.working.labelling.labels(),
            effects,
        }
    }

    /// Hands it a letter from its inbox. Each unconsumed letter is handed over again after a restore.
    pub fn deliver(&mut self, letter: Letter) {
        self.working.inbox.receive(letter, self.state.kept_below);
    }

    /// Tells it whether the store has letters after those that it was handed. If so, no timer gets ahead of them.
    pub fn expect_more_letters(&mut self, has_more: bool) {
        self.working.inbox.has_more = has_more;
    }

    /// Whether it should be handed more letters now. One that is paused takes all, to get to the commands among them.
    pub fn has_room_for_letters(&mut self, now: Time) -> bool {
        let reads_none = self.state.is_paused() || self.end().is_some();
        (reads_none || !self.working.inbox.is_backed_up()) && !self.moment(now).owes_reports()
    }

    /// Hands it the first letters that a search has found.
    pub fn found(&mut self, search: &Search, letters: Vec<Letter>, has_more: bool, now: Time) {
        self.moment(now).found(search, letters, has_more);
    }

    /// Says something of a letter that its host has dealt with, with the next save.
    pub fn answer(&mut self, identity: Uuid, answer: Answer) {
        self.working.effects.answers.insert(identity, answer);
        self.request_save();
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
        self.moment(now).set_queued(frame, queued);
    }

    /// Gives it back a call that has not begun, so that it can wait in the store.
    pub fn take_back(&mut self, frame: FrameId, now: Time) {
        self.moment(now).take_back(frame);
    }

    /// Tells it that the worker which had a call no longer has. The call is made again.
    pub fn lose_call(&mut self, frame: FrameId, loss: Loss, now: Time) {
        self.moment(now).lose_call(frame, loss);
    }

    /// Keeps what a heartbeat carried, for a repeat of the call.
    pub fn note_progress(&mut self, frame: FrameId, progress: Value, now: Time) {
        self.moment(now).note_progress(frame, progress);
    }

    /// Adds what a call has published to history.
    pub fn publish(&mut self, frame: FrameId, at: Time, value: &Value) {
        self.moment(at).record(frame, Happening::Progress, Some(value));
    }

    /// Adds a line from the activity of a call to history.
    pub fn log(&mut self, frame: FrameId, at: Time, level: &str, message: &str) {
        let line = Value::object([("level", level.into()), ("message", message.into())]);
        self.moment(at).record(frame, Happening::Logged, Some(&line));
    }

    /// Adds a line from the body of a workflow in code to history.
    pub fn log_for_body(&mut self, at: Time, level: &str, message: &str) {
        let line = Value::object([("level", level.into()), ("message", message.into())]);
        self.moment(at).record_instance(Happening::Logged, Some(&line));
    }

    /// Adds an entry to history with the next save.
    pub fn note(&mut self, entry: Entry) {
        self.working.effects.history.push(entry);
    }

    /// Makes the next transition save, even if nothing has changed.
    pub fn request_save(&mut self) {
        self.working.must_save = true;
    }

    /// Makes the next transition save before it does anything else.
    pub fn save_first(&mut self) {
        self.working.must_save = true;
        self.working.halt = true;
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
        self.moment(now).suspend_with(problem);
    }

    /// How often its host has gone down since a call of it last ended.
    pub fn strikes(&self) -> u32 {
        self.state.strikes
    }

    /// Whether calls were under way at its last save, and are to be made again.
    pub fn has_calls_to_repeat(&mut self, now: Time) -> bool {
        let moment = self.moment(now);
        !moment.state.suspended && moment.working.unreleased.iter().any(|id| moment.put_off_since(*id).is_none())
    }

    /// Counts a strike. It is cleared when a call ends.
    pub fn add_strike(&mut self) {
        self.state.strikes = self.state.strikes.saturating_add(1);
        self.request_save();
    }

    /// When its next timer is due.
    pub fn next_timer(&mut self) -> Option<Time> {
        match self.state.hold {
            _ if self.state.suspended => None,
            Some(hold) => hold.end(),
            None => self.working.timers.first(&self.state.tree.frames).map(|(due, _)| due),
        }
    }

    /// Whether a letter is likely to let it go on: it listens, or waits for a child.
    pub fn expects_mail(&self) -> bool {
        /// The newest frames tell enough of a wide tree.
        const LOOKED_AT: usize = 64;
        let expects =
            |phase: &Phase| matches!(phase, Phase::Listening(_) | Phase::AwaitingChild { .. } | Phase::Scheduling(_));
        let mut newest = self.state.tree.frames.values().rev().take(LOOKED_AT);
        !self.state.is_paused() && newest.any(|frame| expects(&frame.phase))
    }

    /// The size of the parts of its last save.
    pub fn part_bytes(&self) -> usize {
        self.parts.bytes()
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let frames = self.state.tree.frames.len() * FRAME_BYTES;
        size_of::<Self>() + frames + self.parts.memory_bytes() + self.working.inbox.bytes() + self.working.unsaved_bytes
    }

    fn moment(&mut self, now: Time) -> Moment<'_> {
        // No finer than what is stored, so that a restored instance has the very same times.
        let now = now.trunc_subsecs(6);
        let Self { definition, state, parts, working } = self;
        Moment { definition, state, working, parts, now }
    }
}

/// The entry of a save names the parts that can go once history is dropped up to it.
fn note_retired(parts: &mut PartChanges, history: &mut [Entry]) {
    if let Some(saved) = history.last_mut().filter(|_| !parts.retired.is_empty()) {
        let retired = std::mem::take(&mut parts.retired);
        saved.archived =
            Some(Box::new(Archived { retired, retired_bytes: parts.retired_bytes as u64, ..Archived::default() }));
    }
}
