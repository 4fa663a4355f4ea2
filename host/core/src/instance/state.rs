//! Everything about an instance that is saved. The order of fields and variants is part of the stored format.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use chrono::serde::ts_microseconds_option;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::activity::{Attempts, Gathering, Listening, Scheduling};
use super::keys::OpenKeys;
use crate::definition::{Flow, TaskId, WorkflowName};
use crate::saved::{Pile, stamp};
use crate::value::Array;
use crate::{Problem, Time, Value};

/// Where an instance stands, in the standard's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Stored, with no task begun.
    Pending,
    /// A task is at work.
    Running,
    /// Idle until a timer, an event or a child.
    Waiting,
    /// Idle until an operator resumes it.
    Suspended,
    /// Ended by `cancel` or `terminate`.
    Cancelled,
    /// Ended by an error.
    Faulted,
    /// Ended with an output.
    Completed,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 7] =
        [Self::Pending, Self::Running, Self::Waiting, Self::Suspended, Self::Cancelled, Self::Faulted, Self::Completed];

    /// Whether the instance is over.
    pub fn has_ended(self) -> bool {
        self >= Self::Cancelled
    }

    /// Whether nothing more happens unless an operator acts.
    pub fn is_settled(self) -> bool {
        self >= Self::Suspended
    }

    /// Its name.
    pub fn as_str(self) -> &'static str {
        ["pending", "running", "waiting", "suspended", "cancelled", "faulted", "completed"][self as usize]
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl std::str::FromStr for Status {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown =
            || format!("no status `{name}`; there are {}", crate::diagnostic::listed(Self::ALL.map(Self::as_str)));
        Self::ALL.into_iter().find(|status| status.as_str() == name).ok_or_else(unknown)
    }
}

/// Who an instance is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// Its id, which can be used again after a purge.
    pub id: Arc<str>,
    /// Random, and never used again. Keys, child ids and jitter derive from it.
    pub run: Uuid,
    /// Its workflow.
    pub workflow: WorkflowName,
    /// The digest of the deployment that has its definition.
    pub deployment: Arc<str>,
    /// The digest of the deployment that has its components, if it was repinned.
    pub components: Option<Arc<str>>,
    /// Who started it, if an instance did.
    pub parent: Option<Parent>,
}

/// The instance that started another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    /// Its id.
    pub id: Arc<str>,
    /// How it is tied to the child.
    pub tie: Tie,
}

/// How a parent is tied to its child.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tie {
    /// CallWorkflow waits in this frame, under this many waiting ancestors in all.
    Awaits(FrameId, u32),
    /// A schedule wants to know in this frame when the run ends.
    Observes(FrameId),
    /// Not at all.
    Detached,
}

/// How an instance ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum End {
    /// With this output.
    Completed(Value),
    /// With this error.
    Faulted(Problem),
    /// By `cancel` or `terminate`.
    Cancelled(Problem),
}

/// One activation of a task. Never used again within an instance, and greater than its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FrameId(pub u64);

pub(super) type Frames = BTreeMap<FrameId, Frame>;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub identity: Identity,
    #[serde(with = "stamp")]
    pub started_at: Time,
    pub input: Value,
    pub tree: Tree,
    pub next_frame: u64,
    /// Events with smaller numbers that are still in the inbox have been read, and were kept.
    pub kept_below: u64,
    pub suspended: bool,
    /// Why the host suspended it, if that was at no task.
    pub suspended_by: Option<Problem>,
    /// Decided, and final once `tree` has no frames: until then, compensation is under way.
    pub end: Option<End>,
    /// The tree as it was when an uncaught error struck, for as long as nothing has been undone since.
    pub before_fault: Option<Box<Tree>>,
    /// How often its host has gone down since a call of it last ended.
    pub strikes: u8,
}

/// The live activity tree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tree {
    pub context: Value,
    pub frames: Frames,
    /// What happens next, in order. Branches take turns through it, and nothing recurses.
    pub agenda: VecDeque<Step>,
    /// Compensations that no `try` holds.
    pub armed: Pile,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {
    Enter(FrameId),
    /// The frame's call or child has ended.
    Settle(FrameId, Result<Value, Problem>),
    /// A frame is gone, and its parent has yet to hear of it.
    Return {
        parent: Option<FrameId>,
        child: FrameId,
        slot: u32,
        outcome: Outcome,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Outcome {
    Completed(Value, Flow),
    Faulted(Problem),
    Cancelled,
    /// `then: end`, on its way up.
    Ended(Value),
}

/// A task under way.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Frame {
    pub task: TaskId,
    pub parent: Option<FrameId>,
    /// Which branch, item or event of its parent this is.
    pub slot: u32,
    /// Includes those whose [`Step::Return`] is still on the agenda.
    pub children: BTreeSet<FrameId>,
    /// What its idempotency key derives from: its own id, unless it repeats a call.
    pub activation: FrameId,
    pub raw_input: Value,
    /// The input after `input.from`, if there is one.
    pub shaped_input: Option<Value>,
    /// Variables that it and the frames below it see.
    pub bindings: Vec<(Arc<str>, Value)>,
    #[serde(with = "stamp")]
    pub started_at: Time,
    #[serde(with = "ts_microseconds_option")]
    pub deadline: Option<Time>,
    pub phase: Phase,
    /// Its fate, once everything below it has stopped.
    pub closing: Option<Closing>,
    pub open_keys: Option<Box<OpenKeys>>,
}

impl Frame {
    pub fn input(&self) -> &Value {
        self.shaped_input.as_ref().unwrap_or(&self.raw_input)
    }

    /// When its activity next acts by itself.
    pub fn alarm(&self) -> Option<Time> {
        match &self.phase {
            _ if self.closing.is_some() => None,
            Phase::Delaying(due) => Some(*due),
            Phase::Trying(attempts) => attempts.alarm(),
            Phase::Scheduling(scheduling) => scheduling.due,
            _ => None,
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.alarm().into_iter().chain(self.deadline).min()
    }
}

/// What a frame's activity is doing.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Phase {
    /// [`Step::Enter`] is on the agenda.
    New,
    /// At this index of a list of tasks.
    InSequence(u32),
    /// In a function's body.
    InFunction,
    Delaying(#[serde(with = "stamp")] Time),
    Calling {
        input: Value,
        outside: bool,
    },
    AwaitingChild {
        id: Arc<str>,
    },
    Trying(Box<Attempts>),
    Gathering(Box<Gathering>),
    Listening(Box<Listening>),
    Scheduling(Box<Scheduling>),
    /// Runs the first `remaining` of these handlers, last first. Nothing but `terminate` stops it.
    Compensating {
        armed: Value,
        remaining: usize,
    },
    /// `call: suspend`
    Suspended,
    /// An uncaught error holds it here. With an `output` the body had completed, and is not repeated.
    Stalled {
        problem: Problem,
        output: Option<(Value, Flow)>,
        call_input: Option<Value>,
    },
}

impl Phase {
    pub fn compensating(armed: Array) -> Self {
        Self::Compensating { remaining: armed.len(), armed: armed.into() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Closing {
    /// Its body is done with this output.
    Complete(Value),
    /// It raises this error itself.
    Raise(Problem),
    /// It passes this on.
    Pass(Outcome),
}
