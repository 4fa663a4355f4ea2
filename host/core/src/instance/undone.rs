//! What compensation has undone, which a rerun warns of.

use std::sync::Arc;

use super::Snapshot;
use crate::history::{Entry, Happening};

/// The paths of the tasks that were compensated since they last completed.
#[derive(Clone, Default)]
pub struct Undone(Vec<Arc<str>>);

impl Undone {
    /// What had been undone when an instance began.
    pub fn before(snapshot: &Snapshot) -> Self {
        Self(snapshot.state.undone_before.clone())
    }

    /// Takes the next entry of that instance's history into account.
    pub fn read(&mut self, entry: &Entry) {
        let Some(task) = &entry.task else { return };
        match entry.event {
            Happening::Compensated => self.add(task),
            Happening::Completed => self.0.retain(|undone| undone != task),
            _ => {}
        }
    }

    /// Adds what another instance has undone.
    pub fn include(&mut self, other: &Self) {
        other.0.iter().for_each(|task| self.add(task));
    }

    fn add(&mut self, task: &Arc<str>) {
        if !self.0.contains(task) {
            self.0.push(task.clone());
        }
    }

    /// In the order in which they were undone.
    pub fn tasks(&self) -> &[Arc<str>] {
        &self.0
    }
}
