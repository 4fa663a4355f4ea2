//! The rows that have an owner, kept decoded, since each commit reads one.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use windlass_core::instance::Status;

use super::rows::Row;
use crate::InstanceKey;

#[derive(Default)]
pub(super) struct OwnedRows {
    by_key: HashMap<InstanceKey, Arc<Row>>,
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

    pub fn get(&self, key: &InstanceKey) -> Option<&Arc<Row>> {
        self.by_key.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.by_key.values()
    }

    /// Those of a host of this process, in an order that a simulation can repeat.
    pub fn of(&self, epoch: u64) -> impl Iterator<Item = &Arc<Row>> {
        self.all().filter(|row| row.owner == Some(epoch)).sorted_unstable_by_key(|row| row.serial)
    }

    pub fn insert(&mut self, row: Row) {
        self.running += usize::from(is_running(&row));
        let old = match self.by_key.get_mut(&row.summary.key) {
            Some(known) => Some(std::mem::replace(known, Arc::new(row))),
            None => self.by_key.insert(row.summary.key.clone(), Arc::new(row)),
        };
        self.running -= usize::from(old.as_deref().is_some_and(is_running));
    }

    pub fn remove(&mut self, key: &InstanceKey) {
        let old = self.by_key.remove(key);
        self.running -= usize::from(old.as_deref().is_some_and(is_running));
    }
}
