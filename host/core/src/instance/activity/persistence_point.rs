//! PersistencePoint, and persist on close: saves that the workflow asks for.

use super::Progress;
use crate::instance::state::{FrameId, Phase};
use crate::instance::turn::Turn;

impl Turn<'_> {
    pub(super) fn persistence_point(&mut self, id: FrameId) -> Progress {
        self.save_now();
        Progress::Done(self.frame(id).input().clone())
    }

    /// The task has completed.
    pub fn persist_on_close(&mut self, id: FrameId) {
        if !self.task(id).persist_on_close {
            return;
        }
        if matches!(self.frame(id).phase, Phase::Calling { .. }) {
            self.save_after_call();
        } else {
            self.save_now();
        }
    }

    /// The save may wait for the pure steps that follow, so that it also serves as the one before the next call.
    pub(super) fn save_after_call(&mut self) {
        self.working.must_save = true;
    }
}
