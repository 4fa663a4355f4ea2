//! Schedules that an operator has ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Catalog;

impl Catalog {
    /// Each with its trigger.
    pub(super) fn stopped_schedules(&self) -> BTreeMap<Arc<str>, String> {
        let stopped = self.schedules.iter().filter(|(_, scheduled)| scheduled.is_stopped);
        stopped.map(|(label, scheduled)| (label.clone(), scheduled.trigger.clone())).collect()
    }

    /// A deployment starts a stopped schedule only if it changes it.
    pub(super) fn keep_stopped(&mut self, stopped: &BTreeMap<Arc<str>, String>) {
        for (label, trigger) in stopped {
            if let Some(scheduled) = self.schedules.get_mut(label) {
                // Format 1 kept no trigger to compare.
                scheduled.is_stopped = trigger.is_empty() || *trigger == scheduled.trigger;
            }
        }
    }
}
