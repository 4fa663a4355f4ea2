//! Lists of named tasks, and the `then` that moves within them.

use indexmap::IndexMap;

use super::Loader;
use super::node::Node;
use super::report::quoted;
use crate::definition::{Flow, Task, TaskId, TaskKind};
use crate::diagnostic::listed;
use crate::limits;

/// What surrounds a task.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// A list, with the tasks that have each name in it.
    List(&'a IndexMap<&'a str, Vec<(u32, &'a Node)>>),
    Branch,
    Function,
}

/// The JSON pointer of the member `key` of `parent`.
pub(crate) fn pointer(parent: &str, key: &str) -> String {
    if key.contains(['~', '/']) {
        [parent, "/", &key.replace('~', "~0").replace('/', "~1")].concat()
    } else {
        [parent, "/", key].concat()
    }
}

impl Loader {
    /// Numbers a task before those inside it. The caller fills it in.
    pub(super) fn reserve(&mut self) -> TaskId {
        self.tasks.push(Task::new("", "", TaskKind::Sequence(Vec::new())));
        TaskId(self.tasks.len() as u32 - 1)
    }

    /// The implicit sequence for the list in `node`, a member of what `parent` points to.
    pub(super) fn sequence(&mut self, node: &Node, parent: &str) -> TaskId {
        let (id, path) = (self.reserve(), pointer(parent, &node.key));
        let kind = TaskKind::Sequence(self.task_list(node, &path, false));
        self.tasks[id.0 as usize] =
            Task { definition: node.value.clone(), implicit: true, ..Task::new(&node.key, &path, kind) };
        id
    }

    pub(super) fn task_list(&mut self, node: &Node, path: &str, are_branches: bool) -> Vec<TaskId> {
        let tasks = self.named_items(node, "task", "- greet: {set: {text: hello}}");
        let mut names = IndexMap::<_, Vec<_>>::new();
        for &(index, task) in &tasks {
            names.entry(&*task.key).or_default().push((index, task));
        }
        let place = if are_branches { Place::Branch } else { Place::List(&names) };
        tasks.iter().filter_map(|(index, task)| self.task(task, &format!("{path}/{index}"), place)).collect()
    }

    /// The items of a list of one-key objects, each as its index and that key's node.
    pub(super) fn named_items<'n>(&mut self, list: &'n Node, noun: &str, form: &str) -> Vec<(u32, &'n Node)> {
        let mut named = Vec::new();
        for (index, item) in (0..).zip(self.items(list, form).unwrap_or_default()) {
            match item.members() {
                [only] if only.is_object() => named.push((index, only)),
                [name, extra, ..] if name.value.is_null() || name.is_object() && !super::task::is_key(&name.key) => {
                    let message = format!("{} stands beside the {noun} {}, not in it", extra.label(), name.label());
                    self.refuse_key(
                        extra,
                        message,
                        format!("indent it under the name, or start a new {noun} with `- `"),
                    );
                }
                _ => {
                    let message = format!("a {noun} is a name with its definition under it");
                    self.report.add(item.position, message, format!("write `{form}`"));
                }
            }
        }
        named
    }

    /// Counts a task, and checks the limits on tasks. What is over them is not worth reading.
    pub(super) fn admit(&mut self, node: &Node) -> Option<()> {
        self.named_tasks += 1;
        let (message, help) = if self.named_tasks > limits::TASKS + 1 {
            return None;
        } else if self.named_tasks > limits::TASKS {
            (format!("the workflow has more than {} tasks", limits::TASKS), "move some into a child workflow")
        } else if self.depth >= limits::TASK_DEPTH {
            (format!("tasks nest more than {} deep", limits::TASK_DEPTH), "move the inner ones into a child workflow")
        } else if !(1..=limits::NAME_BYTES).contains(&node.key.len()) {
            (format!("a task's name must be 1 to {} bytes long", limits::NAME_BYTES), "rename the task")
        } else {
            return Some(());
        };
        self.refuse_key(node, message, help);
        None
    }

    /// The `then` of `owner`.
    pub(super) fn flow(&mut self, owner: &Node, place: Place<'_>) -> Option<Flow> {
        let node = owner.get("then")?;
        let target = self.text(node, "then: end")?;
        let directive = match target {
            "continue" => Some(Flow::Continue),
            "exit" => Some(Flow::Exit),
            "end" => Some(Flow::End),
            _ => None,
        };
        let named = if let Place::List(names) = place { names.get(target).map(Vec::as_slice) } else { None };
        let help = match (directive, named, place) {
            (Some(directive), None, _) => return Some(directive),
            (None, Some([(index, _)]), _) => return Some(Flow::Goto(*index)),
            (None, Some(namesakes), _) => {
                let lines = namesakes.iter().map(|(_, task)| task.key_position.line.to_string());
                let help = format!("rename one; they are on lines {}", listed(lines).replace('`', ""));
                return self.refuse(node, format!("several tasks here are named {}", quoted(target)), help);
            }
            (Some(_), Some(_), _) => {
                return self.refuse(node, format!("`{target}` is both a directive and a task here"), "rename the task");
            }
            (None, None, Place::List(names)) => {
                let targets = names.keys().copied().chain(["continue", "exit", "end"]);
                self.report.suggest(target, "`then` stays within its list; it can name", targets)
            }
            (None, None, Place::Branch) => "branches run together; put tasks that follow each other in a `do`".into(),
            (None, None, Place::Function) => "a function is in no list; put `then` on the task that calls it".into(),
        };
        self.refuse(node, format!("no task {} to go to", quoted(target)), help)
    }
}
