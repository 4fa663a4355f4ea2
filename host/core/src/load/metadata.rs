//! The keys that windlass reads in `metadata`. Any other key is the user's own, unless it looks like a slip.

use std::sync::Arc;

use super::Loader;
use super::node::Node;
use super::task_list::{Place, pointer};
use crate::definition::{CodeSource, Compensation, Metadata, Queue, Task, TaskKind, Template};
use crate::diagnostic::nearest;
use crate::limits;

pub(super) const TASK_METADATA: [&str; 7] =
    ["persistOnClose", "repeatable", "background", "compensate", "compensateIfAttempted", "concurrency", "retryCount"];
const DOCUMENT_METADATA: [&str; 3] = ["onFault", "timezone", "overlap"];
/// Keys that the first release left to users. They are ours only if they have our shape.
const LATER_METADATA: [&str; 4] = ["labels", "queries", "queue", "hideData"];
const QUEUE_FORM: &str = "queue: {key: '${ .customer }', concurrency: 1}";

/// The key of ours that `key` is, or is a slip for.
fn meant(key: &str) -> Option<&'static str> {
    let key = key.replace(['_', '-', ' '], "").to_lowercase();
    // A word with another first letter, such as `default` beside `onFault`, is rarely a slip.
    let is_plausible =
        |ours: &&str| key.starts_with(&ours[..1]) || strsim::osa_distance(&key, &ours.to_lowercase()) == 1;
    nearest(&key, TASK_METADATA.into_iter().chain(DOCUMENT_METADATA)).filter(is_plausible)
}

impl Loader {
    fn metadata_keys(&mut self, metadata: &Node, allowed: &[&str], elsewhere: &str) {
        for member in self.members(metadata, "metadata: {owner: sales}").unwrap_or_default() {
            match meant(&member.key) {
                Some(ours) if !allowed.contains(&ours) => {
                    let message = format!("{} has no effect here", member.label());
                    self.refuse_key(member, message, format!("`{ours}` belongs in {elsewhere}"));
                }
                Some(ours) if *ours != *member.key => {
                    let help = format!("write `{ours}`, or choose a name less like it");
                    self.refuse_key(member, format!("unknown metadata key {}", member.label()), help);
                }
                _ => {}
            }
        }
    }

    /// A slip in one of these would silently do nothing.
    fn later_metadata_keys(&mut self, metadata: &Node) {
        let has_our_shape = |member: &&Node| member.value.as_bool().is_some() || member.value.to_json().contains("${");
        for member in metadata.members().iter().filter(has_our_shape) {
            let spelled = member.key.replace(['_', '-'], "").replace("query", "queries");
            if let Some(ours) = nearest(&spelled, LATER_METADATA).filter(|ours| **ours != *member.key)
                && (ours == "hideData") == member.value.as_bool().is_some()
            {
                let help = format!("write `{ours}`, or choose a name less like it");
                self.report.object(member.key_position, format!("unknown metadata key {}", member.label()), help);
            }
        }
    }

    pub(super) fn document_metadata(&mut self, metadata: &Node) -> Metadata {
        self.metadata_keys(metadata, &DOCUMENT_METADATA, "the `metadata` of a task");
        self.later_metadata_keys(metadata);
        let on_fault = metadata.get("onFault").and_then(|node| self.word(node, &["suspend", "fault"]));
        let ours = |key| metadata.get(key).filter(|node| node.is_object());
        Metadata {
            suspend_on_fault: on_fault == Some("suspend"),
            labels: ours("labels").and_then(|node| self.if_sound(|loader| loader.labels(node))).unwrap_or_default(),
            queries: ours("queries").and_then(|node| self.if_sound(|loader| loader.views(node))).unwrap_or_default(),
            queue: ours("queue").and_then(|node| self.if_sound(|loader| loader.queue(node))),
            code: ours(crate::code::METADATA_KEY).and_then(|node| {
                let text = |key| node.get(key)?.as_str().map(Arc::from);
                Some(CodeSource { component: text("component")?, workflow: text("workflow")? })
            }),
        }
    }

    /// Stored text may have used the key for something else, and then goes on without it.
    fn if_sound<T>(&mut self, load: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if !self.report.is_lenient() {
            return load(self);
        }
        let outer = std::mem::take(&mut self.report);
        let loaded = load(self);
        let is_sound = std::mem::replace(&mut self.report, outer).count() == 0;
        loaded.filter(|_| is_sound)
    }

    /// Named expressions on a saved instance.
    fn views(&mut self, node: &Node) -> Option<Vec<(Arc<str>, Template)>> {
        for member in node.members().iter().filter(|member| !crate::instance::is_a_view_name(&member.key)) {
            let help = "use up to 100 letters, digits, `-`, `_`, `.` and `/`";
            self.refuse_key(member, format!("{} cannot name one of the `{}`", member.label(), node.key), help);
        }
        Some(self.with_variables(&["context", "workflow", "runtime"], |loader| loader.member_templates(node)))
    }

    fn labels(&mut self, node: &Node) -> Option<Vec<(Arc<str>, Template)>> {
        if node.members().len() > limits::LABELS {
            let message = format!("there are {} labels; the limit is {}", node.members().len(), limits::LABELS);
            self.refuse_key(node, message, "use `queries` for what need not be searched");
        }
        for member in node.members().iter().filter(|member| member.is_object()) {
            self.text(member, "email: '${ $workflow.input.email }'");
        }
        self.views(node)
    }

    fn queue(&mut self, node: &Node) -> Option<Queue> {
        self.object(node, &["key", "concurrency"], QUEUE_FORM)?;
        let key = self.required(node, "key", QUEUE_FORM)?;
        let key = self.with_variables(&["workflow"], |loader| loader.template(key));
        let Some(count) = node.get("concurrency") else { return Some(Queue { key, concurrency: 1 }) };
        match count.value.as_integer().and_then(|count| u32::try_from(count).ok()) {
            Some(concurrency @ 1..=1_000_000) => Some(Queue { key, concurrency }),
            _ => self.refuse(count, "`concurrency` must be a whole number from 1 to 1000000", "write `concurrency: 1`"),
        }
    }

    pub(super) fn hides_data(&mut self, metadata: &Node) -> bool {
        self.if_sound(|loader| loader.flag(metadata, "hideData")).unwrap_or(false)
    }

    pub(super) fn task_metadata(&mut self, metadata: &Node, task: &mut Task) {
        self.metadata_keys(metadata, &TASK_METADATA, "`document.metadata`");
        self.later_metadata_keys(metadata);
        task.hides_data = self.hides_data(metadata);
        task.persist_on_close = self.flag(metadata, "persistOnClose").unwrap_or(false);
        task.repeatable = self.flag(metadata, "repeatable").unwrap_or(false);
        task.background = self.flag(metadata, "background").unwrap_or(false);
    }

    pub(super) fn compensation(&mut self, task: &Node, path: &str) -> Option<Compensation> {
        let metadata = task.get("metadata")?;
        let if_attempted = self.flag(metadata, "compensateIfAttempted").unwrap_or(false);
        let handler = self.sequence(metadata.get("compensate")?, &pointer(path, "metadata"));
        Some(Compensation { handler, if_attempted })
    }

    pub(super) fn refuse_misplaced_metadata(&mut self, metadata: &Node, task: &Task, place: Place<'_>) {
        let is_call = matches!(task.kind, TaskKind::Call { .. } | TaskKind::Http(_));
        let holds_tasks = match &task.kind {
            TaskKind::Sequence(_) | TaskKind::Try(_) | TaskKind::ForEach(_) | TaskKind::Fork(_) => true,
            TaskKind::Function { .. } => true,
            TaskKind::Listen(listen) => listen.foreach.is_some(),
            _ => false,
        };
        let compensates = task.compensation.is_some();
        let retries = task.definition.get("catch").is_some_and(|catch| catch.get("retry").is_some());
        let rules = [
            ("concurrency", matches!(task.kind, TaskKind::ForEach(_)), "a `for`"),
            ("background", matches!(place, Place::Branch), "a branch of a `fork`"),
            ("retryCount", retries, "a `try` that has `catch.retry`"),
            ("repeatable", is_call || holds_tasks, "a call of an activity, or a task that holds one"),
            ("compensateIfAttempted", is_call && compensates, "a call of an activity or `http` that has `compensate`"),
        ];
        for (key, applies, home) in rules {
            if let Some(member) = metadata.get(key).filter(|_| !applies) {
                self.refuse_key(member, format!("`{key}` has no effect here"), format!("it belongs on {home}"));
            }
        }
    }
}
