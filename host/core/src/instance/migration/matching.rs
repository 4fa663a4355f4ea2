//! Which task of a new definition stands for which of an old one.

use std::sync::Arc;

use foldhash::HashMap;

use crate::Invalid;
use crate::definition::{Definition, TaskId, TaskKind};
use crate::diagnostic::listed;

/// The way from one definition of a workflow to another. It serves any number of instances.
pub struct Migration {
    pub(super) old: Arc<Definition>,
    pub(super) new: Arc<Definition>,
    pub(super) deployment: Arc<str>,
    pub(super) old_parents: Vec<Option<TaskId>>,
    pub(super) new_parents: Vec<Option<TaskId>>,
    counterparts: Vec<Option<TaskId>>,
    /// What the operator said of an old task: that it is this one, or none.
    renamed: HashMap<TaskId, Option<TaskId>>,
}

fn ids(definition: &Definition) -> impl Iterator<Item = TaskId> + use<> {
    (0..definition.tasks.len() as u32).map(TaskId)
}

/// The task with this name or path, if there is one.
fn find(definition: &Definition, name: &str) -> Result<Option<TaskId>, Invalid> {
    let is_meant = |id: &TaskId| {
        let task = &definition[*id];
        !task.implicit && (*task.name == *name || *task.path == *name)
    };
    match ids(definition).filter(is_meant).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => {
            let paths = listed(several.iter().map(|id| &definition[*id].path));
            Err(Invalid::new(format!("several tasks are named `{name}`; give one of {paths}")))
        }
    }
}

/// The tasks that share a parent and a name.
type Namesakes<'a> = HashMap<(Option<TaskId>, &'a str, bool), Vec<TaskId>>;

fn namesakes<'a>(definition: &'a Definition, parents: &[Option<TaskId>]) -> Namesakes<'a> {
    let mut namesakes = Namesakes::default();
    for id in ids(definition).skip(1) {
        let task = &definition[id];
        namesakes.entry((parents[id.0 as usize], &task.name, task.implicit)).or_default().push(id);
    }
    namesakes
}

impl Migration {
    /// `renames` has old and new names or paths of tasks. An empty new one says that the task is gone for good. One
    /// whose old task this definition lacks is passed over.
    ///
    /// # Errors
    /// If a rename names several tasks, or a new one that there is not.
    pub fn new(
        old: Arc<Definition>,
        new: Arc<Definition>,
        deployment: Arc<str>,
        renames: &[(String, String)],
    ) -> Result<Self, Invalid> {
        let mut renamed = HashMap::default();
        for (old_name, new_name) in renames {
            let Some(old_task) = find(&old, old_name)? else { continue };
            let new_task = find(&new, new_name)?;
            if new_task.is_none() && !new_name.is_empty() {
                return Err(Invalid::new(format!("the new definition of {} has no task `{new_name}`", new.name)));
            }
            renamed.insert(old_task, new_task);
        }
        let old_parents = old.parents();
        let new_parents = new.parents();
        let mut migration = Self { old, new, deployment, old_parents, new_parents, counterparts: Vec::new(), renamed };
        migration.counterparts = migration.match_tasks();
        Ok(migration)
    }

    /// The definition that instances move to.
    pub fn target(&self) -> &Arc<Definition> {
        &self.new
    }

    /// Whether the old definition has a task of this name or path.
    pub fn knows(&self, name: &str) -> bool {
        !matches!(find(&self.old, name), Ok(None))
    }

    fn match_tasks(&self) -> Vec<Option<TaskId>> {
        let old_namesakes = namesakes(&self.old, &self.old_parents);
        let new_namesakes = namesakes(&self.new, &self.new_parents);
        let mut counterparts = vec![Some(Definition::ROOT)];
        // What a task's children are looked for in. For a call that was wrapped, that is not its counterpart.
        let mut homes = counterparts.clone();
        for id in ids(&self.old).skip(1) {
            let task = &self.old[id];
            let by_name = || {
                let parent = self.old_parents[id.0 as usize];
                let new_parent = match parent {
                    Some(parent) => Some(homes[parent.0 as usize]?),
                    None => None,
                };
                let old = &old_namesakes[&(parent, &*task.name, task.implicit)];
                let new = new_namesakes.get(&(new_parent, &*task.name, task.implicit))?;
                // Nothing tells which of several namesakes was added or removed.
                new.get(old.iter().position(|namesake| *namesake == id)?).copied().filter(|_| old.len() == new.len())
            };
            let home = self.renamed.get(&id).copied().unwrap_or_else(by_name);
            let counterpart = home.map(|home| self.wrapped_call(id, home).unwrap_or(home));
            let keeps_its_handler = |call: &TaskId| self.new[*call].compensation.is_some();
            homes.push(counterpart.filter(keeps_its_handler).or(home));
            counterparts.push(counterpart);
        }
        counterparts
    }

    /// The commonest fix puts a `try` where a call was, with that call inside.
    fn wrapped_call(&self, old: TaskId, wrapper: TaskId) -> Option<TaskId> {
        if !self.old[old].is_call() {
            return None;
        }
        let activity = self.old[old].kind.activity();
        let mut pending = vec![wrapper];
        let mut calls = Vec::new();
        while let Some(id) = pending.pop() {
            match &self.new[id].kind {
                TaskKind::Sequence(tasks) => pending.extend(tasks),
                TaskKind::Try(attempt) => pending.push(attempt.body),
                kind if self.new[id].is_call() && kind.activity() == activity => calls.push(id),
                _ => {}
            }
        }
        if let [only] = calls[..] { Some(only) } else { None }
    }

    pub(super) fn counterpart(&self, old: TaskId) -> Option<TaskId> {
        self.counterparts[old.0 as usize]
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (TaskId, TaskId)> {
        ids(&self.old).filter_map(|old| Some((old, self.counterpart(old)?)))
    }

    /// Whether the operator said that this task, or one around it, is gone for good.
    pub(super) fn is_given_up(&self, old: TaskId) -> bool {
        self.old_lineage(old).any(|task| self.renamed.get(&task) == Some(&None))
    }

    /// Whether the operator sends instances at this task on to another one that was there before.
    pub(super) fn is_replaced(&self, old: TaskId) -> bool {
        self.renamed.contains_key(&old)
            && self.pairs().any(|(other, new)| other != old && Some(new) == self.counterpart(old))
    }

    /// The task and those around it, innermost first.
    pub(super) fn old_lineage(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        std::iter::successors(Some(task), |task| self.old_parents[task.0 as usize])
    }

    pub(super) fn new_lineage(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        std::iter::successors(Some(task), |task| self.new_parents[task.0 as usize])
    }
}
