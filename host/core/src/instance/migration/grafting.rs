//! Gives each frame its task in the new definition.
//!
//! A `do` or `try` with one task under way is only a *wrapper*: it can be taken away or put in. So the work goes from
//! one *anchor*, which is any other frame, to the next, and rebuilds the wrappers between them.

use std::collections::BTreeSet;

use super::{Changes, Migration, Misfit};
use crate::definition::{Definition, TaskId, TaskKind};
use crate::instance::activity::{Attempts, Stage};
use crate::instance::moment::Moment;
use crate::instance::state::{Frame, FrameId, Phase};
use crate::saved::Pile;

pub(super) struct Graft<'a, 't> {
    pub migration: &'a Migration,
    /// It has the new definition, so a frame's task cannot be asked of it until the frame has moved.
    pub moment: &'a mut Moment<'t>,
    /// Calls that the host has.
    pub under_way: &'a BTreeSet<FrameId>,
    pub changes: Changes,
    /// Each frame that has moved, and its old task.
    pub moved: Vec<(FrameId, TaskId)>,
    /// Compensations of wrappers that are gone, and a frame that was inside.
    pub orphans: Vec<(FrameId, Pile)>,
}

/// Which task a route to an anchor must begin at.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Exactly(TaskId),
    BranchOf(TaskId),
}

impl<'a, 't> Graft<'a, 't> {
    pub fn new(migration: &'a Migration, moment: &'a mut Moment<'t>, under_way: &'a BTreeSet<FrameId>) -> Self {
        Self { migration, moment, under_way, changes: Changes::default(), moved: Vec::new(), orphans: Vec::new() }
    }

    pub fn apply(mut self) -> Result<Changes, Misfit> {
        self.move_handlers()?;
        for root in self.moment.frames_where(|frame| frame.parent.is_none()) {
            self.graft(root, Entry::Exactly(Definition::ROOT))?;
        }
        self.place_orphans();
        self.adjust_all()?;
        Ok(self.changes)
    }

    /// The task of a frame that has not moved yet.
    pub fn old_task(&self, id: FrameId) -> TaskId {
        self.migration.old.find(self.moment.frame(id).task).unwrap_or(Definition::ROOT)
    }

    /// The one frame inside, if this is a wrapper.
    fn wrapped_by(&self, id: FrameId) -> Option<FrameId> {
        let is_a_wrapper = match &self.moment.frame(id).phase {
            Phase::Trying(attempts) => matches!(attempts.stage, Stage::Body | Stage::Handler),
            phase => matches!(phase, Phase::InSequence(_)),
        };
        is_a_wrapper.then(|| self.moment.living_children(id).pop()).flatten()
    }

    pub fn counterpart(&self, old: TaskId) -> Result<TaskId, Misfit> {
        self.migration.counterpart(old).ok_or_else(|| {
            // A list has no name for the operator to give.
            let named = self.migration.old_lineage(old).find(|task| !self.migration.old[*task].implicit);
            let reason = "is under way, and the new definition has no task of that name there; map it to one";
            Misfit::at(&self.migration.old[named.unwrap_or(old)], reason)
        })
    }

    /// Moves `top` and all below it. Returns the task that the frame in its place has.
    pub fn graft(&mut self, top: FrameId, entry: Entry) -> Result<TaskId, Misfit> {
        if matches!(self.moment.frame(top).phase, Phase::Compensating { .. }) {
            return self.graft_compensation(top);
        }
        let mut wrappers: Vec<_> = std::iter::successors(Some(top), |id| self.wrapped_by(*id)).collect();
        let anchor = wrappers.pop().unwrap_or(top);
        let old = self.old_task(anchor);
        let route = self.route(old, entry)?;
        self.check_nothing_repeats(&wrappers, anchor, &route)?;
        self.rebuild(top, &wrappers, anchor, &route)?;
        self.fit_anchor(anchor, old, route[route.len() - 1])?;
        Ok(route[0])
    }

    fn graft_compensation(&mut self, id: FrameId) -> Result<TaskId, Misfit> {
        self.moment.frame_mut(id).task = self.migration.new[Definition::ROOT].key;
        for handler in self.moment.living_children(id) {
            let old = self.old_task(handler);
            let new = self.counterpart(old)?;
            let variables = self.renamed_variables(old, new, self.moment.frame(handler).bindings.clone())?;
            self.moment.frame_mut(handler).bindings = variables;
            self.graft(handler, Entry::Exactly(new))?;
        }
        Ok(Definition::ROOT)
    }

    /// The new tasks from the entry down to the anchor's counterpart.
    fn route(&self, old: TaskId, entry: Entry) -> Result<Vec<TaskId>, Misfit> {
        let new = &self.migration.new;
        let mut route = Vec::new();
        for task in self.migration.new_lineage(self.counterpart(old)?) {
            let is_inside = |inner: &TaskId| match &new[task].kind {
                TaskKind::Sequence(tasks) => tasks.contains(inner),
                TaskKind::Try(attempt) => attempt.body == *inner || attempt.catch.handler == Some(*inner),
                _ => false,
            };
            if !route.last().is_none_or(is_inside) {
                break;
            }
            route.push(task);
            let has_arrived = match entry {
                Entry::Exactly(entry) => task == entry,
                Entry::BranchOf(fork) => {
                    matches!(&new[fork].kind, TaskKind::Fork(fork) if fork.branches.contains(&task))
                }
            };
            if has_arrived {
                route.reverse();
                return Ok(route);
            }
        }
        Err(Misfit::at(&self.migration.old[old], "has moved into or out of a loop, fork, function or compensation"))
    }

    /// Makes the frames above the anchor those of `route`.
    fn rebuild(&mut self, top: FrameId, wrappers: &[FrameId], anchor: FrameId, route: &[TaskId]) -> Result<(), Misfit> {
        let Frame { parent: holder, ordinal, .. } = *self.moment.frame(top);
        let mut unused = wrappers.to_vec();
        let mut chain = Vec::new();
        for pair in route.windows(2) {
            let is_its_frame = |id: &FrameId| {
                self.migration.counterpart(self.old_task(*id)) == Some(pair[0])
                    && self.moment.frame(*id).phase.fits(&self.migration.new[pair[0]].kind)
            };
            let id = match unused.iter().position(is_its_frame) {
                Some(index) => self.keep_wrapper(unused.remove(index), pair[0], pair[1])?,
                None => self.add_wrapper(pair[0], pair[1], anchor, route)?,
            };
            chain.push(id);
        }
        chain.push(anchor);
        if chain == [wrappers, &[anchor]].concat() {
            return Ok(());
        }

        for id in unused {
            self.remove_wrapper(id, anchor)?;
        }
        if let Some(holder) = holder {
            self.moment.state.tree.frames.disown(holder, top);
        }
        let mut above = holder;
        for (depth, &id) in chain.iter().enumerate() {
            let frame = self.moment.frame_mut(id);
            frame.parent = above;
            frame.ordinal = if depth == 0 { ordinal } else { 0 };
            if id != anchor {
                frame.children.clear();
            }
            if let Some(above) = above {
                self.moment.state.tree.frames.adopt(above, id);
            }
            above = Some(id);
        }
        Ok(())
    }

    fn keep_wrapper(&mut self, id: FrameId, task: TaskId, inner: TaskId) -> Result<FrameId, Misfit> {
        let (migration, old) = (self.migration, self.old_task(id));
        let frame = self.moment.frame_mut(id);
        frame.task = migration.new[task].key;
        match (&mut frame.phase, &migration.new[task].kind) {
            (Phase::InSequence(index), TaskKind::Sequence(tasks)) => *index = position(tasks, inner),
            (Phase::Trying(attempts), TaskKind::Try(attempt)) if attempts.in_body() == (attempt.body == inner) => {}
            _ => {
                return Err(Misfit::at(
                    &migration.old[old],
                    "has a task under way that has moved between `try` and `catch`",
                ));
            }
        }
        self.moved.push((id, old));
        Ok(id)
    }

    fn add_wrapper(
        &mut self,
        task: TaskId,
        inner: TaskId,
        anchor: FrameId,
        route: &[TaskId],
    ) -> Result<FrameId, Misfit> {
        let new = &self.migration.new;
        let phase = match &new[task].kind {
            TaskKind::Sequence(tasks) => Phase::InSequence(position(tasks, inner)),
            TaskKind::Try(attempt) => {
                // It would need the input that the first of its tasks had.
                let is_first = |pair: &[TaskId]| new[pair[0]].children().first() == Some(&pair[1]);
                if attempt.body != inner || !route[position(route, task) as usize..].windows(2).all(is_first) {
                    return Err(Misfit::at(
                        &new[task],
                        "is a new `try`, and the task under way is not the first in it",
                    ));
                }
                Phase::Trying(Box::new(Attempts {
                    number: 1,
                    stage: Stage::Body,
                    limits: None,
                    armed: Pile::default(),
                }))
            }
            _ => Phase::New,
        };
        let inside = self.moment.frame(anchor);
        if inside.closing.is_some() {
            return Err(Misfit::at(&new[task], "is new, and the task inside it is being stopped; try again"));
        }
        let frame = Frame {
            phase,
            has_hidden_data: inside.has_hidden_data,
            ..Frame::new(new[task].key, None, 0, inside.raw_input.clone(), self.moment.now)
        };
        let id = self.moment.fresh_frame_id();
        self.moment.state.tree.frames.insert(id, frame);
        self.changes.added.push(id);
        Ok(id)
    }

    fn remove_wrapper(&mut self, id: FrameId, anchor: FrameId) -> Result<(), Misfit> {
        let old = self.old_task(id);
        let Some(frame) = self.moment.state.tree.frames.remove(id) else { return Ok(()) };
        if frame.closing.is_some() || !frame.bindings.is_empty() {
            return Err(Misfit::at(&self.migration.old[old], "is gone, and what is under way in it still needs it"));
        }
        if let Phase::Trying(attempts) = frame.phase {
            self.orphans.push((anchor, attempts.armed));
        }
        if let Some(keys) = frame.open_keys {
            let mut all = self.moment.state.tree.open_keys.take().unwrap_or_default();
            all.absorb(*keys);
            self.moment.state.tree.open_keys = Some(Box::new(all.rewound()));
        }
        let inside = self.moment.frame_mut(anchor);
        inside.requests.append(frame.requests);
        inside.links.append(frame.links);
        self.changes.removed.push(id);
        Ok(())
    }
}

pub(super) fn position(tasks: &[TaskId], task: TaskId) -> u32 {
    tasks.iter().position(|id| *id == task).unwrap_or_default() as u32
}
