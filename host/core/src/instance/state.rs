//! Everything about an instance that is saved.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::activity::{Attempts, Gathering, Listening, Scheduling};
use super::frames::Frames;
use super::identity::{End, Identity};
use super::keys::{OpenKey, OpenKeys};
use crate::definition::{Flow, TaskKey};
use crate::saved::{Packer, Pile};
use crate::value::Array;
use crate::{Problem, Time, Value, stored_enum, stored_struct, stored_wrapper};

/// One activation of a task. Never used again within an instance, and greater than its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u64);

pub(super) struct State {
    pub identity: Identity,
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
    pub strikes: u32,
    /// Events with smaller numbers that it left unread are in history already.
    pub reported_below: u64,
    /// Present if a host of stored format 1 started it.
    pub legacy: Option<Legacy>,
}

impl State {
    /// To call before each save.
    pub fn page_out_frames(&mut self, packer: &mut Packer<'_>) {
        self.tree.frames.page_out(packer);
        if let Some(tree) = &mut self.before_fault {
            tree.frames.page_out(packer);
        }
    }

    /// To call after reading: who is whose child is not stored.
    pub fn find_children(&mut self) {
        self.tree.find_children();
        if let Some(tree) = &mut self.before_fault {
            tree.find_children();
        }
    }
}

/// An instance of format 1 derives its keys from the numbers of its tasks, and followed the `then` of a skipped task.
#[derive(Default)]
pub(super) struct Legacy {
    /// The skipped tasks at which it has told the operator that it now goes on with the next.
    pub announced_skips: BTreeSet<TaskKey>,
}

/// The live activity tree.
#[derive(Clone, Default)]
pub(super) struct Tree {
    pub context: Value,
    pub frames: Frames,
    /// What happens next, in order. Branches take turns through it, and nothing recurses.
    pub agenda: VecDeque<Step>,
    /// Compensations that no `try` holds.
    pub armed: Pile,
}

impl Tree {
    fn find_children(&mut self) {
        let living = self.frames.iter().map(|(id, frame)| (frame.parent, *id));
        let returning = self.agenda.iter().filter_map(|step| match step {
            Step::Return { parent, child, .. } => Some((*parent, *child)),
            _ => None,
        });
        let pairs: Vec<_> = living.chain(returning).filter_map(|(parent, child)| Some((parent?, child))).collect();
        for (parent, child) in pairs {
            self.frames.adopt(parent, child);
        }
    }
}

#[derive(Clone)]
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

#[derive(Clone)]
pub(super) enum Outcome {
    Completed(Value, Flow),
    Faulted(Problem),
    Cancelled,
    /// `then: end`, on its way up.
    Ended(Value),
}

/// A task under way.
#[derive(Clone)]
pub(super) struct Frame {
    pub task: TaskKey,
    pub parent: Option<FrameId>,
    /// Which branch, item or event of its parent this is.
    pub slot: u32,
    /// Includes those whose [`Step::Return`] is still on the agenda.
    pub children: BTreeSet<FrameId>,
    /// Its idempotency key, unless that is still the one that derives from its id.
    pub key: Option<OpenKey>,
    /// What the id of the child that it started derives from.
    pub child_seed: Option<FrameId>,
    pub raw_input: Value,
    /// The input after `input.from`, if there is one.
    pub shaped_input: Option<Value>,
    /// Variables that it and the frames below it see.
    pub bindings: Vec<(Arc<str>, Value)>,
    pub started_at: Time,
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
#[derive(Clone)]
pub(super) enum Phase {
    /// [`Step::Enter`] is on the agenda.
    New,
    /// At this index of a list of tasks.
    InSequence(u32),
    /// In a function's body.
    InFunction,
    Delaying(Time),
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

#[derive(Clone)]
pub(super) enum Closing {
    /// Its body is done with this output.
    Complete(Value),
    /// It raises this error itself.
    Raise(Problem),
    /// It passes this on.
    Pass(Outcome),
}

stored_wrapper!(FrameId);
stored_struct!(State {
    1 identity, 2 started_at, 3 input, 4 tree, 5 next_frame, 6 kept_below, 7 suspended, 8 suspended_by, 9 end,
    10 before_fault, 11 strikes, 12 reported_below, 13 legacy,
});
stored_struct!(Legacy { 1 announced_skips });
stored_struct!(Tree { 1 context, 2 frames, 3 agenda, 4 armed });
stored_enum!(Step { 0 Enter(1 frame), 1 Settle(1 frame, 2 result), 2 Return { 1 parent, 2 child, 3 slot, 4 outcome } });
stored_enum!(Outcome { 0 Completed(1 output, 2 flow), 1 Faulted(1 problem), 2 Cancelled, 3 Ended(1 output) });
stored_struct!(Frame {
    1 task, 2 parent, 3 slot, 4 key, 5 child_seed, 6 raw_input, 7 shaped_input, 8 bindings, 9 started_at, 10 deadline,
    11 phase, 12 closing, 13 open_keys; children
});
stored_enum!(Phase {
    0 New,
    1 InSequence(1 index),
    2 InFunction,
    3 Delaying(1 due),
    4 Calling { 1 input, 2 outside },
    5 AwaitingChild { 1 id },
    6 Trying(1 attempts),
    7 Gathering(1 gathering),
    8 Listening(1 listening),
    9 Scheduling(1 scheduling),
    10 Compensating { 1 armed, 2 remaining },
    11 Suspended,
    12 Stalled { 1 problem, 2 output, 3 call_input },
});
stored_enum!(Closing { 0 Complete(1 output), 1 Raise(1 problem), 2 Pass(1 outcome) });
