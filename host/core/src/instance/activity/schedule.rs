//! Schedule: the one task of the instance that starts a workflow's scheduled runs.
//!
//! Being an instance, a schedule has one owner, and starts a run in the commit that uses up the slot.

use std::sync::Arc;
use std::time::Duration;

use super::collector::Collector;
use super::{Progress, Progressed};
use crate::definition::{Definition, Overlap, Schedule, Task, TaskKind, Trigger};
use crate::event::{CloudEvent, Topic};
use crate::history::Happening;
use crate::instance::Instance;
use crate::instance::identity::Tie;
use crate::instance::moment::Moment;
use crate::instance::scope::iso8601;
use crate::instance::state::{FrameId, Phase};
use crate::instance::timers::after;
use crate::instance::transition::Host;
use crate::{Time, Value, stored_struct};

/// How soon a run that was refused, by a quota for example, is tried again.
const REFUSAL_WAIT: Duration = Duration::from_secs(5);
/// How many incomplete sets of events `on.all` keeps. The oldest gives way.
const OPEN_SETS: usize = 1000;

/// The state of a schedule.
#[derive(Clone)]
pub(crate) struct Scheduling {
    /// The last slot that was used up; for `after`, when the last run ended.
    pub last: Time,
    pub due: Option<Time>,
    /// The run under way, if the next must know of it.
    pub running: Option<Arc<str>>,
    /// For `on`: a collector that has no event yet, and those that have some.
    pub blank: Option<Collector>,
    pub open_sets: Vec<(Collector, Vec<Value>)>,
    /// For `on`: the inputs of runs that were refused.
    pub owed: Vec<Value>,
}

stored_struct!(Scheduling { 1 last, 2 due, 3 running, 4 blank, 5 open_sets, 6 owed });

impl Definition {
    /// The definition of the instance that keeps this workflow's schedule, if it has one.
    pub fn schedule_keeper(&self) -> Option<Self> {
        let task =
            Task { implicit: true, ..Task::new("schedule", "/schedule", TaskKind::Schedule(self.schedule.clone()?)) };
        Some(Self::new(self.name.clone(), Value::Null, vec![task]))
    }

    /// Whether this came from [`schedule_keeper`](Self::schedule_keeper).
    pub fn keeps_a_schedule(&self) -> bool {
        matches!(self[Self::ROOT].kind, TaskKind::Schedule(_))
    }
}

impl Instance {
    /// Moves a schedule to a new deployment of its workflow. It remembers its last slot and its run under way.
    pub fn reschedule(&mut self, keeper: Arc<Definition>, deployment: Arc<str>, same_trigger: bool, now: Time) {
        self.state.identity.workflow = keeper.name.clone();
        self.state.identity.deployment = deployment;
        self.definition = keeper;
        let mut moment = self.moment(now);
        moment.working.must_save = true;
        let now = moment.now;
        let Some((id, schedule, old)) = moment.keeper() else { return };
        let (running, owed) = (old.running.take(), std::mem::take(&mut old.owed));
        let progress = if same_trigger { Ok(Progress::Pending) } else { moment.begin_schedule(id, schedule) };
        if let Some((.., new)) = moment.keeper() {
            // It looks again at once, since `overlap` may have changed.
            (new.running, new.owed, new.due) = (running, owed, Some(new.due.map_or(now, |due| due.min(now))));
        }
        moment.proceed(id, progress);
    }
}

impl<'a> Moment<'a> {
    fn keeper(&mut self) -> Option<(FrameId, &'a Schedule, &mut Scheduling)> {
        let id = *self.state.tree.frames.keys().next()?;
        let frame = self.state.tree.frames.get_mut(id)?;
        match (&self.definition[frame.task].kind, &mut frame.phase) {
            (TaskKind::Schedule(schedule), Phase::Scheduling(scheduling)) => Some((id, schedule, scheduling)),
            _ => None,
        }
    }

    pub(super) fn begin_schedule(&mut self, id: FrameId, schedule: &Schedule) -> Progressed {
        let blank = match &schedule.trigger {
            Trigger::On(strategy, _) => Some(Collector::new(strategy, &Value::Null, &self.scope(id))?),
            _ => None,
        };
        let (last, due) = (self.now, schedule.next_slot(self.now));
        let scheduling = Scheduling { last, due, running: None, blank, open_sets: Vec::new(), owed: Vec::new() };
        self.frame_mut(id).phase = Phase::Scheduling(Box::new(scheduling));
        self.working.listeners_changed = true;
        Ok(Progress::Pending)
    }

    /// Starts what is due, and sets the next alarm.
    pub fn keep_schedule(&mut self, id: FrameId, host: &dyn Host) {
        let now = self.now;
        let Some((_, schedule, state)) = self.keeper() else { return };
        let is_after = matches!(schedule.trigger, Trigger::After(_));
        let observed = is_after || schedule.overlap != Overlap::Allow;
        let mut state = state.clone();
        let mut refused = false;
        state.owed.retain(|input| {
            refused = refused || self.start_run(id, input.clone(), Tie::Detached, host).is_none();
            refused
        });
        let waits = state.running.is_some() && (is_after || schedule.overlap == Overlap::Wait);
        if let Some(slot) = schedule.latest_slot(state.last, now).filter(|_| !waits) {
            if state.running.is_none() || !observed {
                let tie = if observed { Tie::Observes(id) } else { Tie::Detached };
                let run = self.start_run(id, Value::object([("scheduledAt", iso8601(slot))]), tie, host);
                refused = run.is_none();
                state.running = run.filter(|_| observed);
            }
            state.last = if refused { state.last } else { slot };
        }
        state.due = match () {
            () if refused => Some(after(now, REFUSAL_WAIT)),
            () if state.running.is_some() && (is_after || schedule.overlap == Overlap::Wait) => None,
            () => schedule.next_slot(state.last),
        };
        self.frame_mut(id).phase = Phase::Scheduling(Box::new(state));
        self.working.must_save = true;
        self.watch(id);
    }

    fn start_run(&mut self, id: FrameId, input: Value, tie: Tie, host: &dyn Host) -> Option<Arc<str>> {
        let seed = self.fresh_frame_id();
        let run = self.child_id(seed, self.now);
        self.start_child(id, run.clone(), self.definition.name.clone(), input, tie, host).ok().map(|()| run)
    }

    pub(super) fn scheduled_run_ended(&mut self, id: FrameId, run: &str, at: Time, host: &dyn Host) {
        let Some((_, schedule, state)) = self.keeper() else { return };
        if state.running.take_if(|running| &**running == run).is_some() {
            if matches!(schedule.trigger, Trigger::After(_)) {
                state.last = at;
            }
            self.keep_schedule(id, host);
        }
    }

    pub(super) fn schedule_event(&mut self, event: &CloudEvent, host: &dyn Host) {
        let Some((id, Schedule { trigger: Trigger::On(strategy, read), .. }, state)) = self.keeper() else { return };
        let mut sets = std::mem::take(&mut state.open_sets);
        let open = sets.len();
        sets.extend(state.blank.clone().map(|blank| (blank, Vec::new())));
        let scope = self.scope(id);
        let found =
            sets.iter().enumerate().find_map(|(index, (set, _))| Some((index, set.fit(strategy, event, &scope)?)));
        sets.truncate(open.max(found.as_ref().map_or(0, |(index, _)| index + 1)));
        let mut input = None;
        if let Some((index, fit)) = found {
            sets[index].1.push(event.read(*read));
            if sets[index].0.accept(strategy, fit) {
                input = Some(Value::from(sets.remove(index).1));
            }
        }
        for (_, events) in sets.drain(..sets.len().saturating_sub(OPEN_SETS)) {
            let dropped = Value::object([("data", crate::history::brief(&events.into()))]);
            self.record_as(id, self.task(id), Happening::EventUnread, Some(&dropped));
        }
        if let Some((.., state)) = self.keeper() {
            state.open_sets = sets;
            state.owed.extend(input);
        }
        self.keep_schedule(id, host);
    }

    pub(super) fn schedule_topics(&self, id: FrameId) -> Vec<(Topic, bool)> {
        let (TaskKind::Schedule(schedule), Phase::Scheduling(state)) = (&self.task(id).kind, &self.frame(id).phase)
        else {
            return Vec::new();
        };
        match (&schedule.trigger, &state.blank) {
            (Trigger::On(strategy, _), Some(blank)) => blank.topics(strategy).collect(),
            _ => Vec::new(),
        }
    }
}
