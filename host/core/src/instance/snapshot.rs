//! A saved instance, and where it stands.

use std::sync::Arc;

use super::identity::{End, Identity};
use super::state::{Frame, FrameId, Phase, State, Tree};
use super::status::Status;
use crate::definition::{Definition, TaskKind};
use crate::saved::{FormatError, Parts, StoredPart};
use crate::{Problem, Time, Value};

/// A decoded save.
pub struct Snapshot {
    pub(super) state: State,
    pub(super) parts: Parts,
}

impl Snapshot {
    /// Decodes a state and its parts.
    ///
    /// # Errors
    /// If they are damaged or of a newer format.
    pub fn decode(state: &[u8], parts: &[StoredPart]) -> Result<Self, FormatError> {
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

    /// `$context`
    pub fn context(&self) -> &Value {
        &self.state.tree.context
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
        self.state.is_resumable()
    }

    /// Whether it is undoing what it did, or stopping in order to.
    pub fn is_winding_up(&self) -> bool {
        let root = self.state.tree.frames.values().next();
        self.end().is_none() && (self.state.end.is_some() || root.is_some_and(|root| root.closing.is_some()))
    }

    /// The ids of the instances that continue it.
    pub fn reruns(&self) -> &[Arc<str>] {
        &self.state.reruns
    }

    /// The ids of the children that it waits for.
    pub fn awaited_children(&self) -> impl Iterator<Item = &Arc<str>> {
        self.state.tree.frames.values().filter_map(|frame| match &frame.phase {
            Phase::AwaitingChild { id } => Some(id),
            _ => None,
        })
    }

    /// The value of a query, if it has one of this name.
    pub fn query(&self, definition: &Definition, name: &str, now: Time) -> Option<Result<Value, Problem>> {
        self.state.outlook(definition, now).query(name)
    }

    /// The names of its queries.
    pub fn query_names(&self, definition: &Definition) -> Vec<String> {
        self.state.outlook(definition, self.state.started_at).query_names()
    }

    pub(super) fn check(&self, definition: &Definition) -> Result<(), FormatError> {
        if self.state.fits(definition) {
            return Ok(());
        }
        Err(FormatError::Damaged(format!("its state does not fit workflow {}", definition.name)))
    }
}

impl Phase {
    pub fn fits(&self, kind: &TaskKind) -> bool {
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
            Self::InCode(_) => matches!(kind, TaskKind::Code(_)),
            Self::Suspended => matches!(kind, TaskKind::Suspend),
        }
    }
}

impl Tree {
    fn fits(&self, definition: &Definition, next_frame: u64) -> bool {
        let fits = |(id, frame): (&FrameId, &Frame)| {
            id.0 < next_frame
                && definition.find(frame.task).is_some_and(|task| frame.phase.fits(&definition[task].kind))
        };
        self.frames.iter().all(fits) && self.is_a_tree()
    }

    /// Whether each frame is reached from a root, and by its own parent.
    fn is_a_tree(&self) -> bool {
        let mut pending: Vec<_> = self.frames.iter().filter(|(_, frame)| frame.parent.is_none()).collect();
        let mut reached = 0;
        while let Some((id, frame)) = pending.pop() {
            reached += 1;
            for child in frame.children.iter().filter_map(|child| self.frames.get_key_value(child)) {
                if child.1.parent != Some(*id) {
                    return false;
                }
                pending.push(child);
            }
        }
        reached == self.frames.len()
    }

    /// The innermost frame of the first branch.
    fn first_leaf(&self) -> Option<FrameId> {
        let below =
            |id: &FrameId| self.frames[id].children.iter().copied().find(|child| self.frames.contains_key(child));
        std::iter::successors(self.frames.keys().next().copied(), below).last()
    }

    fn stalled(&self) -> Option<(FrameId, &Problem)> {
        self.frames.iter().find_map(|(id, frame)| match &frame.phase {
            Phase::Stalled { problem, .. } => Some((*id, problem)),
            _ => None,
        })
    }
}

impl State {
    /// Whether walking its trees cannot go astray.
    pub fn fits(&self, definition: &Definition) -> bool {
        let mut trees = [&self.tree].into_iter().chain(self.before_fault.as_deref());
        self.next_frame < u64::MAX / 4 && trees.all(|tree| tree.fits(definition, self.next_frame))
    }

    pub fn final_end(&self) -> Option<&End> {
        self.end.as_ref().filter(|_| self.tree.frames.is_empty() && self.tree.agenda.is_empty())
    }

    pub fn is_resumable(&self) -> bool {
        self.final_end().is_some() && self.before_fault.is_some()
    }

    pub fn status(&self, busy: bool) -> Status {
        let has_begun = self.next_frame > 1;
        match self.final_end() {
            Some(End::Completed(_)) => Status::Completed,
            Some(End::Faulted(_)) => Status::Faulted,
            Some(End::Cancelled(_)) => Status::Cancelled,
            None if self.suspended => Status::Suspended,
            None if !has_begun && (busy || self.hold.is_some()) => Status::Pending,
            None if busy => Status::Running,
            None => Status::Waiting,
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self.final_end() {
            Some(End::Faulted(problem) | End::Cancelled(problem)) => Some(problem),
            None if self.suspended => self.tree.stalled().map(|(_, problem)| problem).or(self.suspended_by.as_ref()),
            _ => None,
        }
    }

    /// The path of the task that it is at, or stopped at.
    pub fn position(&self, definition: &Definition) -> Option<Arc<str>> {
        if let Some(End::Faulted(problem)) = self.final_end() {
            return Some(crate::problem::shortened(problem.text("instance"), 500).into());
        }
        let stalled = self.suspended.then(|| self.tree.stalled()).flatten();
        let id = stalled.map(|(id, _)| id).or_else(|| self.tree.first_leaf())?;
        Some(self.tree.path_of(id, &definition[self.tree.frames[&id].task], definition))
    }
}
