//! Moves the compensations that are armed. They run the new definition's handlers.

use std::sync::Arc;

use super::Misfit;
use super::grafting::Graft;
use crate::Value;
use crate::definition::{Definition, TaskId, TaskKey, TaskKind};
use crate::instance::activity::Armed;
use crate::instance::state::Phase;
use crate::saved::Pile;

type Variables = Vec<(Arc<str>, Value)>;

/// The variables that the tasks around a task give it, innermost first.
fn variables_around(definition: &Definition, lineage: impl Iterator<Item = TaskId>) -> Vec<Arc<str>> {
    let lineage: Vec<_> = lineage.collect();
    let given = lineage.windows(2).flat_map(|pair| match &definition[pair[1]].kind {
        TaskKind::ForEach(each) if each.body == pair[0] => vec![&each.item, &each.index],
        TaskKind::Listen(listen) if let Some(each) = listen.foreach.as_ref().filter(|each| each.body == pair[0]) => {
            vec![&each.item, &each.index]
        }
        TaskKind::Try(attempt) if attempt.catch.handler == Some(pair[0]) => vec![&attempt.catch.variable],
        _ => Vec::new(),
    });
    given.cloned().collect()
}

impl Graft<'_, '_> {
    pub fn move_handlers(&mut self) -> Result<(), Misfit> {
        if let Some(moved) = self.moved_handlers(self.moment.state.tree.armed.to_vec(), false)? {
            self.moment.state.tree.armed = moved.into_iter().collect();
        }
        for id in self.moment.frames_where(|frame| matches!(frame.phase, Phase::Trying(_) | Phase::Compensating { .. }))
        {
            let (handlers, keeps_places) = match &self.moment.frame(id).phase {
                Phase::Trying(attempts) => (attempts.armed.to_vec(), false),
                // Those after the one under way have run.
                Phase::Compensating { armed: Value::Array(armed), remaining } => {
                    (armed.iter().take(remaining.saturating_add(1)).cloned().collect(), true)
                }
                _ => continue,
            };
            let Some(moved) = self.moved_handlers(handlers, keeps_places)? else { continue };
            match &mut self.moment.frame_mut(id).phase {
                Phase::Trying(attempts) => attempts.armed = moved.into_iter().collect::<Pile>(),
                Phase::Compensating { armed, .. } => *armed = moved.into(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Nothing if they stay as they are.
    fn moved_handlers(&self, handlers: Vec<Value>, keeps_places: bool) -> Result<Option<Vec<Value>>, Misfit> {
        let mut moved = Vec::new();
        for handler in &handlers {
            let new = self.moved_handler(&Armed(handler))?;
            moved.extend(new.or_else(|| keeps_places.then(|| Armed(handler).moved(TaskKey::NONE, Vec::new()))));
        }
        Ok((moved != handlers).then_some(moved))
    }

    /// Nothing if the edit has taken the handler away.
    fn moved_handler(&self, armed: &Armed<'_>) -> Result<Option<Value>, Misfit> {
        let migration = self.migration;
        let Some(old) = armed.task(&migration.old).and_then(|task| migration.old.find(task.key)) else {
            return Ok(None);
        };
        let Some(new) = migration.counterpart(old) else {
            let reason = "is gone, and its compensation is armed; map it to a task, or to nothing to give that up";
            return if migration.is_given_up(old) { Ok(None) } else { Err(Misfit::at(&migration.old[old], reason)) };
        };
        // A call that was wrapped may have left its handler on the wrapper.
        let is_its_owner = |task: &TaskId| *task == new || migration.new[*task].name == migration.old[old].name;
        let mut owners = migration.new_lineage(new).filter(is_its_owner);
        let Some(owner) = owners.find(|task| migration.new[*task].compensation.is_some()) else { return Ok(None) };
        if migration.is_replaced(old) {
            return Err(Misfit::at(
                &migration.old[old],
                "has a compensation armed, and is mapped to a task with another",
            ));
        }
        Ok(Some(armed.moved(migration.new[owner].key, self.renamed_variables(old, owner, armed.variables())?)))
    }

    pub fn renamed_variables(&self, old: TaskId, new: TaskId, variables: Variables) -> Result<Variables, Misfit> {
        let migration = self.migration;
        let before = variables_around(&migration.old, migration.old_lineage(old));
        let after = variables_around(&migration.new, migration.new_lineage(new));
        if before.len() != after.len() {
            let has_all = after.iter().all(|name| before.contains(name));
            let reason = "has a compensation armed, and has moved into a loop or `catch`";
            return if has_all { Ok(variables) } else { Err(Misfit::at(&migration.old[old], reason)) };
        }
        let renamed =
            |name: Arc<str>| before.iter().position(|old| *old == name).map_or(name, |index| after[index].clone());
        Ok(variables.into_iter().map(|(name, value)| (renamed(name), value)).collect())
    }

    /// What a `try` that is gone held passes to the scope around it.
    pub fn place_orphans(&mut self) {
        for (inside, handlers) in std::mem::take(&mut self.orphans) {
            self.moment.arm_above(inside, handlers.to_vec());
        }
    }
}
