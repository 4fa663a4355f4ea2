//! One task: its kind, and the parts that every kind has.

use super::Loader;
use super::metadata::TASK_METADATA;
use super::node::Node;
use super::task_list::{Place, pointer};
use crate::definition::{Case, CodePart, Delay, Flow, ForEach, Fork, Task, TaskId, TaskKind, Template};
use crate::limits;

const SHARED_KEYS: [&str; 7] = ["if", "input", "output", "export", "timeout", "then", "metadata"];

/// Each kind's key, and the keys that may stand beside it. `do` is last, since a `for` has one too.
const KINDS: [(&str, &[&str]); 12] = [
    ("call", &["with"]),
    ("for", &["while", "do"]),
    ("fork", &[]),
    ("emit", &[]),
    ("listen", &["foreach"]),
    ("raise", &[]),
    ("run", &[]),
    ("set", &[]),
    ("switch", &[]),
    ("try", &["catch"]),
    ("wait", &[]),
    ("do", &[]),
];

/// Whether some kind of task has this key.
pub(super) fn is_key(key: &str) -> bool {
    SHARED_KEYS.contains(&key) || KINDS.iter().any(|(kind, companions)| *kind == key || companions.contains(&key))
}

/// Help for a key that is probably meant for another place.
fn misplaced_help(key: &str) -> Option<String> {
    Some(match key {
        "while" => "`while` belongs to a `for`: write `for: {in: '${ [range(100)] }'}` beside it, or loop with a \
                    `then` that names an earlier task"
            .into(),
        "retry" => "put the task in a `try`, with `catch: {retry: {delay: PT1S, limit: {attempt: {count: 3}}}}`".into(),
        "when" => "a task's condition is `if`".into(),
        "await" => "`await` goes inside `run`, beside `workflow`".into(),
        "compete" | "branches" => format!("`{key}` goes inside `fork`"),
        _ if TASK_METADATA.contains(&key) => format!("put it under `metadata`: `metadata: {{{key}: …}}`"),
        _ => match KINDS.iter().find(|(kind, companions)| *kind == key || companions.contains(&key))? {
            (kind, _) if *kind == key || key == "do" => "a task does one thing; make this a task of its own".into(),
            (kind, _) => format!("`{key}` stands only beside `{kind}`"),
        },
    })
}

impl Loader {
    /// Loads the task in `node`, a member of what `parent` points to.
    pub(super) fn task(&mut self, node: &Node, parent: &str, place: Place<'_>) -> Option<TaskId> {
        self.admit(node)?;
        self.members(node, "greet: {set: {text: hello}}")?;
        let (id, path) = (self.reserve(), pointer(parent, &node.key));
        let main = self.main_key(node);
        self.depth += 1;
        self.reusable.note_depth(self.depth);
        // Tasks are numbered in the order of the file.
        let handler_first = main.is_some_and(|main| node.has_in_order("metadata", &main.key));
        let early = if handler_first { self.compensation(node, &path) } else { None };
        let kind = main.and_then(|main| self.kind(id, node, main, &path, place));
        let compensation = if handler_first { early } else { self.compensation(node, &path) };
        self.depth -= 1;
        let is_known = kind.is_some();
        let mut task = Task {
            definition: node.value.clone(),
            condition: self.expression_at(node, "if"),
            input: self.shaping(node, "input"),
            output: self.shaping(node, "output"),
            export: self.shaping(node, "export"),
            timeout: node.get("timeout").and_then(|timeout| self.timeout(timeout)),
            then: self.flow(node, place).unwrap_or(Flow::Continue),
            compensation,
            ..Task::new(&node.key, &path, kind.unwrap_or(TaskKind::Sequence(Vec::new())))
        };
        task.implicit = matches!(task.kind, TaskKind::Code(CodePart::Main | CodePart::Undo));
        if let Some(metadata) = node.get("metadata") {
            self.task_metadata(metadata, &mut task);
            if is_known {
                self.refuse_misplaced_metadata(metadata, &task, place);
            }
        }
        self.tasks[id.0 as usize] = task;
        Some(id)
    }

    /// Finds the member that gives a task its kind, and reports the keys that do not go with it.
    fn main_key<'n>(&mut self, node: &'n Node) -> Option<&'n Node> {
        let kind = KINDS.iter().find(|(key, _)| node.get(key).is_some());
        if kind.is_none() && is_key(&node.key) {
            let help = format!("put a name before it: `- myTask: {{{}: …}}`", node.key);
            self.refuse_key(node, "the task has no name", help);
            return None;
        }
        let mut keys = SHARED_KEYS.to_vec();
        match kind {
            Some((key, companions)) => keys.extend([key].into_iter().chain(*companions)),
            None => keys.extend(KINDS.iter().flat_map(|(key, companions)| [key].into_iter().chain(*companions))),
        }
        for member in node.members().iter().filter(|member| !keys.contains(&&*member.key)) {
            match misplaced_help(&member.key) {
                Some(help) => self.refuse_key(member, format!("{} cannot stand here", member.label()), help),
                None => self.unknown_key(member, &format!("the task {}", node.label()), &keys),
            }
        }
        match kind {
            Some((key, _)) => node.get(key),
            None => self.one_of(node, &KINDS.map(|(key, _)| key), "set: {text: hello}"),
        }
    }

    fn kind(&mut self, id: TaskId, task: &Node, main: &Node, path: &str, place: Place<'_>) -> Option<TaskKind> {
        match &*main.key {
            "call" => self.call(id, task, main),
            "for" => self.for_each(task, main, path),
            "fork" => self.fork(main, path),
            "emit" => self.emit(main).map(TaskKind::Emit),
            "listen" => self.listen(task, main, path),
            "raise" => self.raise(main).map(TaskKind::Throw),
            "run" => self.run(main),
            "set" => self.transform(main).map(TaskKind::Assign),
            "switch" => Some(TaskKind::Switch(self.switch(main, place))),
            "try" => self.try_catch(task, main, path, place),
            "wait" => self.delay(main).map(TaskKind::Delay),
            _ => Some(TaskKind::Sequence(self.task_list(main, &pointer(path, "do"), false))),
        }
    }

    fn switch(&mut self, node: &Node, place: Place<'_>) -> Vec<Case> {
        const FORM: &str = "- large: {when: '.total > 100', then: review}";
        if node.value.as_array().is_some_and(|cases| cases.is_empty()) {
            self.refuse_key(node, "`switch` has no cases", format!("write `{FORM}`"));
        }
        let mut has_default = false;
        let mut cases = Vec::new();
        for (_, case) in self.named_items(node, "case", FORM) {
            let faults = self.report.count();
            self.object(case, &["when", "then"], FORM);
            if case.get("when").is_none() && self.report.count() == faults && std::mem::replace(&mut has_default, true)
            {
                self.refuse_key(case, "`switch` has a second default case", "give this case a `when`");
            }
            self.required(case, "then", "then: continue");
            let then = self.flow(case, place).unwrap_or(Flow::Continue);
            cases.push(Case { name: case.key.clone(), when: self.expression_at(case, "when"), then });
        }
        cases
    }

    fn for_each(&mut self, task: &Node, node: &Node, path: &str) -> Option<TaskKind> {
        const FORM: &str = "for: {each: item, in: '${ .items }'}";
        let list = self.object(node, &["each", "in", "at"], FORM).and_then(|node| self.required(node, "in", FORM));
        let items = list.and_then(|list| match list.value.as_array() {
            Some(_) => Some(self.template(list)),
            None => self.expression(list).map(Template::Expression),
        });
        let concurrency =
            task.get("metadata").and_then(|metadata| self.count(metadata.get("concurrency")?, 1..=limits::FAN_OUT));
        let (item, index) = self.loop_variables(node, "each");
        let (condition, body) = self.with_variables(&[&item, &index], |loader| {
            let body = loader.required(task, "do", "do: [{handle: {set: '${ $item }'}}]");
            (loader.expression_at(task, "while"), body.map(|body| loader.sequence(body, path)))
        });
        Some(TaskKind::ForEach(Box::new(ForEach { items: items?, item, index, condition, concurrency, body: body? })))
    }

    fn fork(&mut self, node: &Node, path: &str) -> Option<TaskKind> {
        const FORM: &str = "fork: {branches: [{left: {call: a}}, {right: {call: b}}]}";
        self.object(node, &["branches", "compete"], FORM)?;
        let compete = self.flag(node, "compete").unwrap_or(false);
        let list = self.required(node, "branches", FORM)?;
        if list.children().len() > limits::FAN_OUT {
            let message = format!("`fork` has {} branches; the limit is {}", list.children().len(), limits::FAN_OUT);
            self.refuse_key(list, message, "use a `for` with `metadata.concurrency`");
            return None;
        }
        let faults = self.report.count();
        let branches = self.task_list(list, &format!("{path}/fork/branches"), true);
        if self.report.count() == faults && branches.iter().all(|branch| self.tasks[branch.0 as usize].background) {
            self.refuse_key(list, "`fork` has no branch to wait for", "add a branch without `metadata.background`");
        }
        Some(TaskKind::Fork(Fork { branches, compete }))
    }

    /// A `timeout`, inline or by name.
    pub(super) fn timeout(&mut self, node: &Node) -> Option<Delay> {
        let node = self.inline_or_reused(node, "timeouts")?;
        self.inline_timeout(&node)
    }

    pub(super) fn inline_timeout(&mut self, node: &Node) -> Option<Delay> {
        const FORM: &str = "timeout: {after: PT30S}";
        self.members(node, FORM)?;
        let after = self.required(node, "after", FORM)?;
        self.object(node, &["after"], FORM);
        self.delay(after)
    }
}
