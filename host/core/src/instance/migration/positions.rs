//! Where an anchor stands in its new task.

use std::collections::BTreeMap;

use super::Misfit;
use super::grafting::{Entry, Graft, position};
use crate::Value;
use crate::definition::{Flow, Fork, TaskId, TaskKind};
use crate::instance::state::{FrameId, Outcome, Phase, Step};

impl Graft<'_, '_> {
    /// Refuses a move after which a task that the instance has passed would lie ahead of it.
    pub fn check_nothing_repeats(&self, wrappers: &[FrameId], anchor: FrameId, route: &[TaskId]) -> Result<(), Misfit> {
        let (old, new) = (&self.migration.old, &self.migration.new);
        let mut passed = Vec::new();
        for &id in wrappers {
            if let (Phase::InSequence(index), TaskKind::Sequence(tasks)) =
                (&self.moment.frame(id).phase, &old[self.old_task(id)].kind)
            {
                passed.extend(tasks.iter().take(*index as usize));
            }
        }
        let has_begun = !matches!(self.moment.frame(anchor).phase, Phase::New | Phase::Stalled { output: None, .. });
        while let Some(task) = passed.pop() {
            if let Some(counterpart) = self.migration.counterpart(task)
                && self.lies_ahead(counterpart, route, has_begun)
                && !matches!(new[counterpart].kind, TaskKind::Sequence(_) | TaskKind::Try(_) if route.contains(&counterpart))
            {
                return Err(Misfit::at(&old[task], "has been passed, and would run again"));
            }
            let handler = old[task].compensation.as_ref().map(|compensation| compensation.handler);
            passed.extend(old[task].children().into_iter().filter(|child| Some(*child) != handler));
        }
        Ok(())
    }

    fn lies_ahead(&self, task: TaskId, route: &[TaskId], has_begun: bool) -> bool {
        let mut below = None;
        for around in self.migration.new_lineage(task) {
            if let Some(depth) = route.iter().position(|on_route| *on_route == around) {
                return match (&self.migration.new[around].kind, below, route.get(depth + 1)) {
                    (TaskKind::Sequence(tasks), Some(below), Some(next)) => {
                        position(tasks, below) > position(tasks, *next)
                    }
                    (_, _, None) => !has_begun || below.is_none(),
                    _ => false,
                };
            }
            below = Some(around);
        }
        false
    }

    pub fn fit_anchor(&mut self, id: FrameId, old: TaskId, new: TaskId) -> Result<(), Misfit> {
        let (old_task, new_task) = (&self.migration.old[old], &self.migration.new[new]);
        let is_replaced = self.migration.is_replaced(old);
        let is_alike = !is_replaced && old_task.kind.activity() == new_task.kind.activity();
        self.moment.frame_mut(id).task = new_task.key;
        self.moved.push((id, old));

        let frame = self.moment.frame(id);
        let fits = !is_replaced && frame.phase.fits(&new_task.kind);
        let is_on_the_agenda =
            || self.moment.state.tree.agenda.iter().any(|step| matches!(step, Step::Settle(of, _) if *of == id));
        let can_begin_again = frame.closing.is_none()
            && match &frame.phase {
                Phase::Delaying(_) | Phase::Suspended => true,
                Phase::Listening(listening) => listening.count == 0,
                Phase::Calling { outside, .. } => {
                    !is_alike && !outside && !self.under_way.contains(&id) && !is_on_the_agenda()
                }
                _ => false,
            };
        match &frame.phase {
            Phase::New => {}
            Phase::Stalled { output: None, .. } if is_replaced => self.moment.renew_key(id),
            Phase::Stalled { output: None, problem, .. }
                if problem.outcome_is_unknown() && old_task.is_call() && !new_task.is_call() =>
            {
                let reason = "may have had its effect, and is no longer a call; map it to the call that repeats it";
                return Err(Misfit::at(old_task, reason));
            }
            Phase::Stalled { output: None, .. } => {}
            Phase::Stalled { output: Some((_, flow)), .. } if is_alike => {
                let moved = self.moved_flow(*flow, old, new)?;
                if let Phase::Stalled { output: Some((_, flow)), .. } = &mut self.moment.frame_mut(id).phase {
                    *flow = moved;
                }
            }
            Phase::Calling { .. } if is_alike => {}
            Phase::Calling { .. } | Phase::Stalled { .. } if !can_begin_again => {
                return Err(Misfit::at(old_task, "has begun its work, and now does other work"));
            }
            Phase::Calling { .. } => self.begin_again(id),
            _ if fits => return self.fit_inside(id, old, new),
            _ if can_begin_again => self.begin_again(id),
            _ => return Err(Misfit::at(old_task, "is under way, and is now another kind of task")),
        }
        Ok(())
    }

    fn begin_again(&mut self, id: FrameId) {
        self.moment.renew_key(id);
        let frame = self.moment.frame_mut(id);
        frame.phase = Phase::New;
        frame.shaped_input = None;
        frame.deadline = None;
        self.moment.state.tree.agenda.push_back(Step::Enter(id));
        self.changes.restarted.push(id);
    }

    /// Moves what is below an anchor whose kind has stayed.
    fn fit_inside(&mut self, id: FrameId, old: TaskId, new: TaskId) -> Result<(), Misfit> {
        let migration = self.migration;
        let (entry, variables) = match (&migration.old[old].kind, &migration.new[new].kind) {
            (TaskKind::Sequence(before), TaskKind::Sequence(after)) => {
                return self.fit_between_tasks(id, before, after);
            }
            (TaskKind::Fork(before), TaskKind::Fork(after)) => return self.fit_fork(id, old, new, before, after),
            (TaskKind::ForEach(before), TaskKind::ForEach(after))
                if before.concurrency.is_some() != after.concurrency.is_some() =>
            {
                return Err(Misfit::at(&migration.old[old], "is under way, and has gained or lost its `concurrency`"));
            }
            (_, TaskKind::ForEach(each)) => (Some(each.body), vec![&each.item, &each.index]),
            (TaskKind::Listen(before), TaskKind::Listen(after))
                if !self.moment.frame(id).children.is_empty()
                    && before.foreach.is_some() != after.foreach.is_some() =>
            {
                return Err(Misfit::at(&migration.old[old], "is handling an event, and has lost its `foreach`"));
            }
            (_, TaskKind::Listen(listen)) if let Some(each) = &listen.foreach => {
                (Some(each.body), vec![&each.item, &each.index])
            }
            (_, TaskKind::Function { body, .. }) => (Some(*body), Vec::new()),
            _ => (None, Vec::new()),
        };
        for child in self.moment.living_children(id) {
            let bindings = &mut self.moment.frame_mut(child).bindings;
            bindings.iter_mut().zip(&variables).for_each(|((name, _), new)| name.clone_from(new));
            // Below a Retry that undoes there is only compensation, and each step of code has a task to itself.
            let own = || self.counterpart(self.old_task(child));
            let entry = entry.map_or_else(own, Ok)?;
            self.graft(child, Entry::Exactly(entry))?;
        }
        Ok(())
    }

    /// One task of a list has ended, and the next has not begun.
    fn fit_between_tasks(&mut self, id: FrameId, before: &[TaskId], after: &[TaskId]) -> Result<(), Misfit> {
        let Phase::InSequence(index) = self.moment.frame(id).phase else { return Ok(()) };
        let Some(&ended) = before.get(index as usize) else { return Ok(()) };
        let new = self.migration.counterpart(ended).filter(|new| after.contains(new));
        let new = new.ok_or_else(|| {
            Misfit::at(&self.migration.old[ended], "has just ended, and is no longer in its list; try again")
        })?;
        let lies_ahead = |task: &&TaskId| {
            let counterpart = self.migration.counterpart(**task).filter(|task| after.contains(task));
            counterpart.is_some_and(|task| position(after, task) > position(after, new))
        };
        if let Some(task) = before[..index as usize].iter().find(lies_ahead) {
            return Err(Misfit::at(&self.migration.old[*task], "has been passed, and would run again"));
        }
        self.moment.frame_mut(id).phase = Phase::InSequence(position(after, new));

        let mut agenda = std::mem::take(&mut self.moment.state.tree.agenda);
        for step in agenda.iter_mut() {
            if let Step::Return { parent, outcome: Outcome::Completed(_, flow), .. } = step
                && *parent == Some(id)
            {
                *flow = self.moved_flow(*flow, ended, new)?;
            }
        }
        self.moment.state.tree.agenda = agenda;
        Ok(())
    }

    /// Where to go after a task that has completed.
    fn moved_flow(&self, flow: Flow, old: TaskId, new: TaskId) -> Result<Flow, Misfit> {
        let migration = self.migration;
        let (old_task, new_task) = (&migration.old[old], &migration.new[new]);
        let old_list =
            migration.old_parents[old.0 as usize].map(|list| migration.old[list].children()).unwrap_or_default();
        let new_list =
            migration.new_parents[new.0 as usize].map(|list| migration.new[list].children()).unwrap_or_default();
        let same = |flow: Flow| match flow {
            Flow::Goto(index) => {
                let target =
                    migration.counterpart(*old_list.get(index as usize)?).filter(|task| new_list.contains(task))?;
                Some(Flow::Goto(position(&new_list, target)))
            }
            flow => Some(flow),
        };
        let chose = old_task.condition.is_some()
            || matches!(old_task.kind, TaskKind::Switch(_) | TaskKind::Try(_) | TaskKind::Code(_));
        let moved = match same(old_task.then) == Some(new_task.then) {
            false if !chose => Some(new_task.then),
            false if flow == old_task.then => None,
            _ => same(flow),
        };
        moved.ok_or_else(|| Misfit::at(old_task, "has just ended, and it is not clear which task is next"))
    }

    /// Branches that are new begin now.
    fn fit_fork(&mut self, id: FrameId, old: TaskId, new: TaskId, before: &Fork, after: &Fork) -> Result<(), Misfit> {
        let migration = self.migration;
        let misfit = |reason| Misfit::at(&migration.old[old], reason);
        let mut ordinals = BTreeMap::new();
        for (ordinal, branch) in (0..).zip(&before.branches) {
            let inside = std::iter::once(*branch)
                .chain(migration.old[*branch].children().into_iter().flat_map(|list| migration.old[list].children()));
            let mut around =
                inside.filter_map(|task| migration.counterpart(task)).flat_map(|task| migration.new_lineage(task));
            let branch = around
                .find(|task| migration.new_parents[task.0 as usize] == Some(new) && after.branches.contains(task));
            ordinals.extend(branch.map(|branch| (ordinal, position(&after.branches, branch))));
        }
        for child in self.moment.living_children(id) {
            let ordinal = self.moment.frame(child).ordinal;
            ordinals.insert(ordinal, position(&after.branches, self.graft(child, Entry::BranchOf(new))?));
        }
        let taken: std::collections::BTreeSet<_> = ordinals.values().copied().collect();
        if taken.len() < ordinals.len() {
            return Err(misfit("has branches that are now one"));
        }

        let mut open = Vec::new();
        for child in self.moment.living_children(id) {
            let frame = self.moment.frame_mut(child);
            frame.ordinal = ordinals[&frame.ordinal];
            open.push(frame.ordinal);
        }
        for step in self.moment.state.tree.agenda.iter_mut() {
            if let Step::Return { parent, ordinal, .. } = step
                && *parent == Some(id)
            {
                *ordinal = *ordinals
                    .get(ordinal)
                    .ok_or_else(|| misfit("has a branch that has just ended, and is gone; try again"))?;
                open.push(*ordinal);
            }
        }
        if self.moment.frame(id).closing.is_some() {
            return Ok(());
        }
        for (ordinal, branch) in (0..).zip(&after.branches).filter(|(ordinal, _)| !taken.contains(ordinal)) {
            self.moment.open(*branch, Some(id), ordinal, self.moment.frame(id).input().clone());
            open.push(ordinal);
        }

        let decides = |ordinal: u32| !migration.new[after.branches[ordinal as usize]].background;
        let gathering = self.moment.gathering_mut(id).map_err(|_| misfit("is not under way"))?;
        let moved = |pair: Value| {
            let [ordinal, output] = pair.as_array()?.first_chunk()?;
            let ordinal = *ordinals.get(&ordinal.as_integer()?.try_into().ok()?)?;
            decides(ordinal).then(|| vec![ordinal.into(), output.clone()].into())
        };
        gathering.outputs = gathering.outputs.to_vec().into_iter().filter_map(moved).collect();
        gathering.count = open.into_iter().filter(|ordinal| decides(*ordinal)).count() as u32;
        if gathering.count == 0 || after.compete && !gathering.outputs.is_empty() {
            return Err(misfit("would have ended already"));
        }
        Ok(())
    }
}
