//! PersistencePoint, and persist on close: saves that the workflow asks for.

use super::Progress;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};

/// With more steps than this on the agenda, the branches share a save.
const WIDE_AGENDA: usize = 32;

impl Moment<'_> {
    pub(super) fn persistence_point(&mut self, id: FrameId) -> Progress {
        self.save_here();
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
            self.save_here();
        }
    }

    /// Nothing leaves the instance before the save in any case, and a save for each of many branches would write the
    /// steps of all the others.
    fn save_here(&mut self) {
        self.working.must_save = true;
        self.working.halt |= self.state.tree.agenda.len() <= WIDE_AGENDA;
    }

    /// The save may wait for the pure steps that follow, so that it also serves as the one before the next call.
    pub(super) fn save_after_call(&mut self) {
        self.working.must_save = true;
    }
}
