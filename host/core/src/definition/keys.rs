//! The identity of a task, which does not change when other tasks are added, removed or edited.

use std::ops::Index;

use foldhash::HashMap;
use uuid::Uuid;

use super::{Definition, Task, TaskId, TaskKind};
use crate::stored_wrapper;

/// Set in every key that is made from names. Format 1 stored a task's number in the order of the file instead.
const NAMED: u64 = 1 << 63;

/// A digest of a task's name and the names of the tasks around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskKey(pub(crate) u64);

stored_wrapper!(TaskKey);

impl TaskKey {
    const WORKFLOW: Self = Self(NAMED);
    const FUNCTIONS: Self = Self(NAMED + 1);
    /// No task has this.
    pub(crate) const NONE: Self = Self(NAMED + 2);

    /// A key that no task has, and that only these arguments give.
    pub(crate) fn renewed(self, salt: u64) -> Self {
        let (high, low) = Uuid::new_v5(&Uuid::from_u64_pair(self.0, salt), b"renewed").as_u64_pair();
        Self(NAMED | (high ^ low))
    }

    /// `namesakes` tasks before it in the same list have its name.
    fn of(task: &Task, parent: Self, namesakes: u32) -> Self {
        let scope = Uuid::from_u64_pair(parent.0, u64::from(namesakes) << 1 | u64::from(task.implicit));
        let (high, low) = Uuid::new_v5(&scope, task.name.as_bytes()).as_u64_pair();
        Self(NAMED | (high ^ low))
    }
}

pub(super) fn parents(tasks: &[Task]) -> Vec<Option<TaskId>> {
    let mut parents = vec![None; tasks.len()];
    for (id, task) in (0..).map(TaskId).zip(tasks) {
        for TaskId(child) in task.children() {
            parents[child as usize] = Some(id);
        }
    }
    parents
}

/// Gives each task its key.
pub(super) fn assign(tasks: &mut [Task]) -> HashMap<TaskKey, TaskId> {
    let parents = parents(tasks);
    let mut by_key = HashMap::default();
    let mut namesakes = HashMap::<TaskKey, u32>::default();
    for (id, parent) in (0..).map(TaskId).zip(parents) {
        let task = &tasks[id.0 as usize];
        let parent = parent.map_or(TaskKey::FUNCTIONS, |parent| tasks[parent.0 as usize].key);
        let first_of_its_name = TaskKey::of(task, parent, 0);
        let earlier = namesakes.entry(first_of_its_name).or_default();
        let key = match *earlier {
            _ if id == Definition::ROOT => TaskKey::WORKFLOW,
            0 => first_of_its_name,
            earlier => TaskKey::of(task, parent, earlier),
        };
        *earlier += 1;
        tasks[id.0 as usize].key = key;
        by_key.insert(key, id);
    }
    by_key
}

impl Task {
    /// The tasks directly inside it. A function's body belongs to none of its callers.
    pub fn children(&self) -> Vec<TaskId> {
        let mut children = match &self.kind {
            TaskKind::Sequence(tasks) => tasks.clone(),
            TaskKind::Fork(fork) => fork.branches.clone(),
            TaskKind::ForEach(each) => vec![each.body],
            TaskKind::Try(attempt) => [attempt.body].into_iter().chain(attempt.catch.handler).collect(),
            TaskKind::Listen(listen) => listen.foreach.iter().map(|foreach| foreach.body).collect(),
            _ => Vec::new(),
        };
        children.extend(self.compensation.as_ref().map(|compensation| compensation.handler));
        children
    }
}

impl Definition {
    /// The task with this key, if there is one.
    pub fn find(&self, key: TaskKey) -> Option<TaskId> {
        if key.0 & NAMED != 0 {
            return self.by_key.get(&key).copied();
        }
        u32::try_from(key.0).ok().filter(|number| (*number as usize) < self.tasks.len()).map(TaskId)
    }
}

impl Index<TaskKey> for Definition {
    type Output = Task;

    fn index(&self, key: TaskKey) -> &Task {
        &self[self.find(key).expect("a state is checked against its definition when it is restored")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::tests::workflow;

    fn key_at(definition: &Definition, path: &str) -> TaskKey {
        definition.tasks.iter().find(|task| &*task.path == path).unwrap().key
    }

    #[test]
    fn a_key_survives_edits_elsewhere() {
        let before = workflow("do: [a: {set: .}, pay: {try: [charge: {call: x}], catch: {}}]");
        let after = workflow(
            "use: {functions: {f: {set: .}}}
do: [pay: {catch: {do: [charge: {set: .}]}, try: [quote: {call: f}, charge: {call: y}]}, b: {set: .}]",
        );
        assert_eq!(key_at(&before, "/do/1/pay/try/0/charge"), key_at(&after, "/do/0/pay/try/1/charge"));
        assert_eq!(after.find(key_at(&before, "/do/0/a")), None);
    }

    #[test]
    fn no_two_tasks_share_a_key() {
        let definition = workflow(
            "use: {functions: {wait: {wait: PT1S}}}
do:
  - wait: {wait: PT1S}
  - wait: {do: [compensate: {set: .}], metadata: {compensate: [wait: {set: .}]}}
  - wait: {do: [compensate: {set: .}]}",
        );
        assert_eq!(definition.by_key.len(), definition.tasks.len());
    }
}
