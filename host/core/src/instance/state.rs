//! Everything about an instance that is saved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use super::activity::{Attempts, Gathering, Listening, Past, Scheduling, Stretch};
use super::agenda::Agenda;
use super::filing::Filing;
use super::frames::Frames;
use super::hold::Hold;
use super::identity::{End, Identity};
use super::keys::{OpenKey, OpenKeys};
use crate::definition::{Flow, TaskKey};
use crate::saved::{Bag, Packer, Pile};
use crate::value::Array;
use crate::{Problem, Time, Value, stored_enum, stored_struct, stored_wrapper};

/// One activation of a task. Never used again within an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u64);

#[derive(Clone)]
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
    /// No part of its archive has this number or a later one.
    pub next_part: u64,
    /// What it waits for before it does anything.
    pub hold: Option<Hold>,
    /// It has a place in its queue, at the front or not.
    pub is_in_queue: bool,
    pub filing: Filing,
    /// Its parent keeps its input out of history.
    pub hides_input: bool,
    /// A task that hides its data has exported to the context.
    pub hides_context: bool,
    /// The instances that continue it.
    pub reruns: Vec<Arc<str>>,
    /// For tasks that a migration has renamed or moved, the keys that their open idempotency keys are kept under.
    pub former_keys: BTreeMap<TaskKey, TaskKey>,
    /// For a rerun, the paths of the tasks that had been compensated when it began.
    pub undone_before: Vec<Arc<str>>,
    /// An error has arisen where it could quote hidden data, and any later one may quote that error.
    pub hides_errors: bool,
}

impl State {
    pub fn new(identity: Identity, input: Value, started_at: Time) -> Self {
        Self {
            identity,
            started_at,
            input,
            tree: Tree { context: Value::object::<&str>([]), ..Tree::default() },
            next_frame: 0,
            kept_below: 0,
            suspended: false,
            suspended_by: None,
            end: None,
            before_fault: None,
            strikes: 0,
            reported_below: 0,
            legacy: None,
            next_part: 0,
            hold: None,
            is_in_queue: false,
            filing: Filing::default(),
            hides_input: false,
            hides_context: false,
            reruns: Vec::new(),
            former_keys: BTreeMap::new(),
            undone_before: Vec::new(),
            hides_errors: false,
        }
    }

    /// Whether it takes no steps for now.
    pub fn is_paused(&self) -> bool {
        self.suspended || self.hold.is_some()
    }

    /// The tree that goes on: for a fault that can be resumed, the one from before it.
    pub fn current_tree(&self) -> &Tree {
        self.before_fault.as_deref().filter(|_| self.final_end().is_some()).unwrap_or(&self.tree)
    }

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
#[derive(Clone, Default)]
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
    pub agenda: Agenda,
    /// Compensations that no `try` holds.
    pub armed: Pile,
    /// The context has changed since history last recorded it.
    pub has_new_context: bool,
    /// Idempotency keys that no frame holds: those in doubt, for a rerun, and those that a rerun has brought along.
    pub open_keys: Option<Box<OpenKeys>>,
    /// For a workflow in code, what its body has been told.
    pub past: Option<Box<Past>>,
    /// The progress of calls that have failed, by their keys, for the attempts that take those keys up.
    pub progress: Vec<(Uuid, Value)>,
}

impl Tree {
    /// The frame and its ancestors, innermost first.
    pub fn lineage(&self, id: FrameId) -> impl Iterator<Item = (FrameId, &Frame)> {
        let find = |id: FrameId| Some((id, self.frames.get(&id)?));
        std::iter::successors(find(id), move |(_, frame)| find(frame.parent?))
    }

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
        ordinal: u32,
        outcome: Outcome,
        /// Its output stays out of history.
        is_hidden: bool,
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
    /// Which branch, item, event or step of its parent this is.
    pub ordinal: u32,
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
    /// Its input, or what has come back from below it, stays out of history.
    pub has_hidden_data: bool,
    /// The requests that it, or a frame that was below it, has taken and not answered.
    pub requests: Bag,
    /// The callback links that it, or a frame that was below it, has made.
    pub links: Bag,
}

impl Frame {
    pub fn new(task: TaskKey, parent: Option<FrameId>, ordinal: u32, input: Value, now: Time) -> Self {
        Self {
            task,
            parent,
            ordinal,
            children: BTreeSet::new(),
            key: None,
            child_seed: None,
            raw_input: input,
            shaped_input: None,
            bindings: Vec::new(),
            started_at: now,
            deadline: None,
            phase: Phase::New,
            closing: None,
            open_keys: None,
            has_hidden_data: false,
            requests: Bag::default(),
            links: Bag::default(),
        }
    }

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
        /// It may have been made, by an activity that can have an effect.
        outside: bool,
        notes: Option<Box<CallNotes>>,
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
    InCode(Box<Stretch>),
}

/// What few calls have.
#[derive(Clone, Default)]
pub(super) struct CallNotes {
    /// Since when it has waited in a line of the store.
    pub put_off: Option<Time>,
    /// What its last heartbeat carried.
    pub progress: Value,
    /// How often its worker has gone down.
    pub losses: u32,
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
    10 before_fault, 11 strikes, 12 reported_below, 13 legacy, 14 next_part, 15 hold, 16 is_in_queue, 17 filing,
    18 hides_input, 19 hides_context, 20 reruns, 21 former_keys, 22 undone_before, 23 hides_errors,
});
stored_struct!(Legacy { 1 announced_skips });
stored_struct!(Tree { 1 context, 2 frames, 3 agenda, 4 armed, 5 has_new_context, 6 open_keys, 7 past, 8 progress });
stored_struct!(CallNotes { 1 put_off, 2 progress, 3 losses });
stored_enum!(Step {
    0 Enter(1 frame),
    1 Settle(1 frame, 2 result),
    2 Return { 1 parent, 2 child, 3 ordinal, 4 outcome, 5 is_hidden },
});
stored_enum!(Outcome { 0 Completed(1 output, 2 flow), 1 Faulted(1 problem), 2 Cancelled, 3 Ended(1 output) });
stored_struct!(Frame {
    1 task, 2 parent, 3 ordinal, 4 key, 5 child_seed, 6 raw_input, 7 shaped_input, 8 bindings, 9 started_at, 10 deadline,
    11 phase, 12 closing, 13 open_keys, 14 has_hidden_data, 15 requests, 16 links; children
});
stored_enum!(Phase {
    0 New,
    1 InSequence(1 index),
    2 InFunction,
    3 Delaying(1 due),
    4 Calling { 1 input, 2 outside, 3 notes },
    5 AwaitingChild { 1 id },
    6 Trying(1 attempts),
    7 Gathering(1 gathering),
    8 Listening(1 listening),
    9 Scheduling(1 scheduling),
    10 Compensating { 1 armed, 2 remaining },
    11 Suspended,
    12 Stalled { 1 problem, 2 output, 3 call_input },
    13 InCode(1 stretch),
});
stored_enum!(Closing { 0 Complete(1 output), 1 Raise(1 problem), 2 Pass(1 outcome) });
