//! The keys that windlass reads in `metadata`. Any other key is the user's own, unless it looks like a slip.

use super::Loader;
use super::node::Node;
use super::task_list::{Place, pointer};
use crate::definition::{Compensation, Task, TaskKind};
use crate::diagnostic::nearest;

pub(super) const TASK_METADATA: [&str; 7] =
    ["persistOnClose", "repeatable", "background", "compensate", "compensateIfAttempted", "concurrency", "retryCount"];
const DOCUMENT_METADATA: [&str; 3] = ["onFault", "timezone", "overlap"];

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

    /// Checks `document.metadata`, and says whether an uncaught error suspends the instance.
    pub(super) fn document_metadata(&mut self, metadata: &Node) -> bool {
        self.metadata_keys(metadata, &DOCUMENT_METADATA, "the `metadata` of a task");
        metadata.get("onFault").and_then(|node| self.word(node, &["suspend", "fault"])) == Some("suspend")
    }

    pub(super) fn task_metadata(&mut self, metadata: &Node, task: &mut Task) {
        self.metadata_keys(metadata, &TASK_METADATA, "`document.metadata`");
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
