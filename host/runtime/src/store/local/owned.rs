//! The rows that have an owner, kept decoded, since each commit reads one.

use foldhash::HashMap;
use windlass_core::instance::Status;

use super::commits::Row;
use crate::store::InstanceKey;

#[derive(Default)]
pub(crate) struct OwnedRows {
    by_key: HashMap<InstanceKey, Row>,
    running: usize,
}

fn is_running(row: &Row) -> bool {
    row.summary.status() == Status::Running
}

impl OwnedRows {
    /// How many were running at their last commit.
    pub fn running(&self) -> usize {
        self.running
    }

    pub(super) fn get(&self, key: &InstanceKey) -> Option<&Row> {
        self.by_key.get(key)
    }

    /// Follows a change to the tables.
    pub(super) fn update(&mut self, key: &InstanceKey, row: Option<&Row>) {
        let owned = row.filter(|row| row.owner.is_some());
        let old = match owned {
            Some(row) => self.by_key.insert(key.clone(), row.clone()),
            None => self.by_key.remove(key),
        };
        self.running += usize::from(owned.is_some_and(is_running));
        self.running -= usize::from(old.as_ref().is_some_and(is_running));
    }
}
