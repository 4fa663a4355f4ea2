//! A saved instance as people see it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::identity::{End, Identity};
use super::state::{Frame, Phase, State, Tree};
use super::status::Status;
use crate::definition::{Definition, TaskKind};
use crate::saved::{FormatError, Parts};
use crate::{Problem, Time, Value};

/// No more tasks than this are described.
const MOST_DESCRIBED: usize = 200;

/// A decoded save.
pub struct Snapshot {
    pub(super) state: State,
    pub(super) parts: Parts,
}

/// A task under way, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ActiveTask {
    /// Its path.
    pub task: Arc<str>,
    /// Its activity.
    pub activity: String,
    /// When it began.
    pub since: Time,
    /// `call`, `timer`, `retry`, `event`, `child`, `operator`, or `turn` if it is about to go on.
    pub waits_for: String,
    /// When its timer or deadline is due.
    pub until: Option<Time>,
    /// The attempt that a Retry makes next.
    pub attempt: Option<u32>,
    /// The id of the child.
    pub child: Option<Arc<str>>,
    /// The event types; `*` stands for any.
    pub events: Vec<Arc<str>>,
    /// The input of a call, or of a task that failed.
    pub input: Option<Value>,
}

impl Snapshot {
    /// Decodes a state and its parts.
    ///
    /// # Errors
    /// If they are damaged or of a newer format.
    pub fn decode(state: &[u8], parts: &[(u64, Vec<u8>)]) -> Result<Self, FormatError> {
        let (mut state, parts) = Parts::decode::<State>(state, parts)?;
        state.find_children();
        Ok(Self { state, parts })
    }

    /// Who it is.
    pub fn identity(&self) -> &Identity {
        &self.state.identity
    }

    /// What it was started with.
    pub fn input(&self) -> &Value {
        &self.state.input
    }

    /// How it ended, once it has.
    pub fn end(&self) -> Option<&End> {
        self.state.final_end()
    }

    /// The error that ended or suspended it.
    pub fn problem(&self) -> Option<&Problem> {
        self.state.problem()
    }

    /// Whether it faulted, and `resume` can still take it back to the failed task.
    pub fn can_resume_fault(&self) -> bool {
        self.end().is_some() && self.state.before_fault.is_some()
    }

    /// The innermost tasks under way. For a fault that can be resumed, those that were.
    pub fn active_tasks(&self, definition: &Definition) -> Vec<ActiveTask> {
        let tree = self.state.before_fault.as_deref().filter(|_| self.end().is_some()).unwrap_or(&self.state.tree);
        if self.check(definition).is_err() {
            return Vec::new();
        }
        tree.leaves().take(MOST_DESCRIBED).map(|frame| describe(frame, definition)).collect()
    }

    /// Makes sure that walking the tree cannot go astray.
    pub(super) fn check(&self, definition: &Definition) -> Result<(), FormatError> {
        let is_sound = |tree: &Tree| {
            tree.frames.iter().all(|(id, frame)| {
                let is_its_parent = |parent| tree.frames.get(&parent).is_some_and(|of| of.children.contains(id));
                let is_its_child = |child| tree.frames.get(child).is_none_or(|child| child.parent == Some(*id));
                definition.find(frame.task).is_some_and(|task| frame.phase.fits(&definition[task].kind))
                    && id.0 < self.state.next_frame
                    && frame.parent.is_none_or(|parent| parent < *id && is_its_parent(parent))
                    && frame.children.iter().all(|child| child > id && is_its_child(child))
            })
        };
        if self.state.next_frame < u64::MAX / 2
            && is_sound(&self.state.tree)
            && self.state.before_fault.as_deref().is_none_or(is_sound)
        {
            return Ok(());
        }
        Err(FormatError::Damaged(format!("its state does not fit workflow {}", definition.name)))
    }
}

fn describe(frame: &Frame, definition: &Definition) -> ActiveTask {
    let task = &definition[frame.task];
    let mut described = ActiveTask {
        task: task.path.clone(),
        activity: task.kind.activity().into(),
        since: frame.started_at,
        waits_for: String::new(),
        until: frame.due(),
        attempt: None,
        child: None,
        events: Vec::new(),
        input: None,
    };
    let waits_for = match &frame.phase {
        Phase::Calling { input, .. } => {
            described.input = Some(input.clone());
            "call"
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
        Phase::Listening(_) => {
            if let TaskKind::Listen(listen) = &task.kind {
                let patterns = listen.to.filters.iter().map(crate::event::Pattern::of);
                described.events = patterns.map(|pattern| pattern.event_type.unwrap_or("*".into())).collect();
            }
            "event"
        }
        Phase::Scheduling(_) if described.until.is_none() => "event",
        Phase::Delaying(_) | Phase::Scheduling(_) => "timer",
        Phase::Suspended => "operator",
        _ => "turn",
    };
    ActiveTask { waits_for: waits_for.into(), ..described }
}

impl Phase {
    fn fits(&self, kind: &TaskKind) -> bool {
        match self {
            Self::New | Self::Stalled { .. } => true,
            Self::InSequence(_) | Self::Compensating { .. } => matches!(kind, TaskKind::Sequence(_)),
            Self::InFunction => matches!(kind, TaskKind::Function { .. }),
            Self::Delaying(_) => matches!(kind, TaskKind::Delay(_)),
            Self::Calling { .. } => matches!(kind, TaskKind::Call { .. } | TaskKind::Http(_)),
            Self::AwaitingChild { .. } => matches!(kind, TaskKind::CallWorkflow(_)),
            Self::Trying(_) => matches!(kind, TaskKind::Try(_)),
            Self::Gathering(_) => matches!(kind, TaskKind::ForEach(_) | TaskKind::Fork(_)),
            Self::Listening(_) => matches!(kind, TaskKind::Listen(_)),
            Self::Scheduling(_) => matches!(kind, TaskKind::Schedule(_)),
            Self::Suspended => matches!(kind, TaskKind::Suspend),
        }
    }
}

impl Tree {
    fn leaves(&self) -> impl Iterator<Item = &Frame> {
        self.frames.values().filter(|frame| frame.children.is_empty())
    }
}

impl State {
    pub fn final_end(&self) -> Option<&End> {
        self.end.as_ref().filter(|_| self.tree.frames.is_empty() && self.tree.agenda.is_empty())
    }

    pub fn status(&self, busy: bool) -> Status {
        match self.final_end() {
            Some(End::Completed(_)) => Status::Completed,
            Some(End::Faulted(_)) => Status::Faulted,
            Some(End::Cancelled(_)) => Status::Cancelled,
            None if self.suspended => Status::Suspended,
            None if !busy => Status::Waiting,
            None if self.next_frame <= 1 => Status::Pending,
            None => Status::Running,
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self.final_end() {
            Some(End::Faulted(problem) | End::Cancelled(problem)) => Some(problem),
            None if self.suspended => self
                .tree
                .frames
                .values()
                .find_map(|frame| match &frame.phase {
                    Phase::Stalled { problem, .. } => Some(problem),
                    _ => None,
                })
                .or(self.suspended_by.as_ref()),
            _ => None,
        }
    }

    /// The path of the task that it is at, or stopped at.
    pub fn position(&self, definition: &Definition) -> Option<Arc<str>> {
        let path = |frame: &Frame| definition[frame.task].path.clone();
        let mut stalled = self.tree.frames.values().filter(|frame| matches!(frame.phase, Phase::Stalled { .. }));
        match self.final_end() {
            Some(End::Faulted(problem)) => Some(crate::problem::shortened(problem.text("instance"), 500).into()),
            _ => stalled.next().or_else(|| self.tree.leaves().next()).map(path),
        }
    }
}
