//! Workflows choose their error types, so the groups that a store counts by are capped here.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use windlass_store::Group;

/// The ways of failing that one workflow has groups for. Each host can add as many before it hears of the others'.
const MOST_FAILURES: usize = 200;

/// By workflow.
#[derive(Default)]
pub(crate) struct Groups(Mutex<HashMap<Arc<str>, HashSet<Group>>>);

impl Groups {
    /// Whether an instance can be counted under this very group.
    pub fn admit(&self, group: &Group) -> bool {
        if group.error_type.is_none() {
            return true;
        }
        let mut by_workflow = self.0.lock();
        let known = by_workflow.entry(group.workflow.clone()).or_default();
        if known.len() < MOST_FAILURES {
            known.insert(group.clone());
        }
        known.contains(group)
    }

    /// Takes the groups that the store has in place of those that it knew.
    pub fn learn<'a>(&self, groups: impl Iterator<Item = &'a Group>) {
        let mut by_workflow = HashMap::<_, HashSet<_>>::default();
        for group in groups.filter(|group| group.error_type.is_some()) {
            by_workflow.entry(group.workflow.clone()).or_default().insert(group.clone());
        }
        *self.0.lock() = by_workflow;
    }
}
