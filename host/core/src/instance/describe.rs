//! What an instance waits for, as people see it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Instance;
use super::hold::Hold;
use super::mail::{Letter, Message};
use super::snapshot::Snapshot;
use super::state::{FrameId, Phase, Tree};
use crate::definition::{Definition, TaskKind};
use crate::event::Pattern;
use crate::{Time, Value, history};

/// No more tasks than this are described.
const MOST_DESCRIBED: usize = 200;

/// A task under way, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ActiveTask {
    /// Its path.
    pub task: Arc<str>,
    /// Its activity.
    pub activity: String,
    /// Which run of the task it is, as in history.
    pub activation: u64,
    /// When it began.
    pub since: Time,
    /// `call`, `capacity` for a call that has no permit or worker yet, `timer`, `retry`, `event`, `child`, `operator`,
    /// `start` or `queue` for an instance that has not begun, or `turn` if it is about to go on.
    pub waits_for: String,
    /// When its timer or deadline is due.
    pub until: Option<Time>,
    /// The attempt that a Retry makes next.
    pub attempt: Option<u32>,
    /// The id of the child.
    pub child: Option<Arc<str>>,
    /// The event types; `*` stands for any.
    pub events: Vec<Arc<str>>,
    /// The filters that have no event yet, each with `with` and `correlate`.
    pub needs: Vec<Value>,
    /// The input of a call, or of a task that failed.
    pub input: Option<Value>,
}

/// Why a listener does not take an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objection {
    /// The path of the `listen`.
    pub task: Arc<str>,
    /// For people.
    pub reason: String,
}

impl Snapshot {
    /// The innermost tasks under way. For a fault that can be resumed, those that were.
    pub fn active_tasks(&self, definition: &Definition) -> Vec<ActiveTask> {
        if self.check(definition).is_err() {
            return Vec::new();
        }
        let tree = self.state.current_tree();
        let leaves = tree.frames.iter().filter(|(_, frame)| frame.children.is_empty());
        let described = leaves.take(MOST_DESCRIBED).map(|(id, _)| describe(tree, *id, definition));
        let held = |task: ActiveTask| match self.state.hold {
            None => task,
            Some(Hold::Until(time)) => ActiveTask { waits_for: "start".into(), until: Some(time), ..task },
            Some(Hold::InQueueSince(since)) => ActiveTask { waits_for: "queue".into(), since, ..task },
        };
        described.map(held).collect()
    }
}

impl Instance {
    /// Why each of its first listeners does not take the event in a letter.
    pub fn objections(&mut self, letter: &Letter, now: Time) -> Vec<Objection> {
        const LISTENERS_ASKED: usize = 10;
        let moment = self.moment(now);
        let objection = |id| {
            let (listen, listening) = moment.listener(id)?;
            let reason = match letter.message {
                _ if moment.working.inbox.held.contains(&letter.number) => {
                    "it is set aside until the rest of its set comes".into()
                }
                _ if moment.matching(id, letter).is_some() && moment.state.suspended => {
                    "the instance is suspended".into()
                }
                _ if moment.matching(id, letter).is_some() => "it fits, and is taken next".into(),
                Message::Request { .. } if !moment.is_in_time(letter) => "its deadline has passed".into(),
                Message::Callback { link, .. } if !moment.may_take_link(id, link) => {
                    "its link is not this branch's".into()
                }
                _ => listening.wanted.objection(&listen.to, letter.message.event()?, &moment.scope(id)),
            };
            Some(Objection { task: moment.path(id), reason: crate::link::masked_text(&reason).into() })
        };
        moment.working.inbox.listeners.members().take(LISTENERS_ASKED).filter_map(objection).collect()
    }
}

/// What code listens for, as the filter that YAML would have.
fn needs_of_step(step: &Value) -> Value {
    let given = |(attribute, option)| Some((attribute, step.get(option).filter(|value| !value.is_null())?.clone()));
    let with = [("type", "name"), ("subject", "subject"), ("data", "where")].into_iter().filter_map(given);
    Value::object([("with", Value::object(with)), ("correlate", Value::object::<&str>([]))])
}

fn describe(tree: &Tree, id: FrameId, definition: &Definition) -> ActiveTask {
    let frame = &tree.frames[&id];
    let task = &definition[frame.task];
    let mut described = ActiveTask {
        task: tree.path_of(id, task, definition),
        activity: tree.activity_of(id, task).to_string(),
        activation: id.0,
        since: frame.started_at,
        waits_for: String::new(),
        until: frame.due(),
        attempt: None,
        child: None,
        events: Vec::new(),
        needs: Vec::new(),
        input: None,
    };
    let waits_for = match &frame.phase {
        Phase::Calling { input, notes, .. } => {
            described.input = Some(input.clone());
            let is_put_off = notes.as_ref().is_some_and(|notes| notes.put_off.is_some());
            if is_put_off { "capacity" } else { "call" }
        }
        Phase::Trying(attempts) => {
            described.attempt = Some(attempts.number);
            "retry"
        }
        Phase::AwaitingChild { id } => {
            described.child = Some(id.clone());
            "child"
        }
        Phase::Stalled { call_input, .. } => {
            described.input = Some(call_input.as_ref().unwrap_or(frame.input()).clone());
            "operator"
        }
        Phase::Listening(listening) => {
            if let TaskKind::Listen(listen) = &task.kind {
                let any = || if definition.is_code() { tree.step_name(id).into() } else { "*".into() };
                let patterns = listen.to.filters.iter().map(Pattern::of);
                described.events = patterns.map(|pattern| pattern.event_type.unwrap_or_else(any)).collect();
                let needs = match tree.step_of(id).filter(|_| definition.is_code()) {
                    Some(step) => vec![needs_of_step(step)],
                    None => listening.wanted.needs(&listen.to),
                };
                described.needs = needs.into_iter().map(crate::link::masked).collect();
            }
            "event"
        }
        Phase::Scheduling(_) if described.until.is_none() => "event",
        Phase::Delaying(_) | Phase::Scheduling(_) => "timer",
        Phase::Suspended => "operator",
        _ => "turn",
    };
    let shown = |input| if tree.hides_input(id, definition) { history::hidden() } else { crate::link::masked(input) };
    ActiveTask { waits_for: waits_for.into(), input: described.input.take().map(shown), ..described }
}
