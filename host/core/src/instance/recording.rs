//! What the interpreter adds to history, and which activation each entry belongs to.

use std::sync::Arc;

use super::state::{FrameId, Phase};
use super::turn::Turn;
use crate::Value;
use crate::definition::{Task, TaskKind};
use crate::history::{Entry, Happening};

impl Turn<'_> {
    /// Adds history about a frame's task.
    pub fn record(&mut self, id: FrameId, event: Happening, data: Option<&Value>) {
        if self.exists(id) && !self.task(id).implicit {
            self.record_as(id, self.task(id), event, data);
        }
    }

    /// Adds history about a frame that stands for `task`, as a compensation handler does for the task that it undoes.
    pub fn record_as(&mut self, id: FrameId, task: &Task, event: Happening, data: Option<&Value>) {
        let mut entry = Entry::new(self.now, event, data);
        entry.task = Some(task.path.clone());
        entry.activity = Some(match &task.kind {
            TaskKind::Call { activity, .. } => activity.clone(),
            kind => Arc::from(kind.activity()),
        });
        self.locate(id, &mut entry);
        self.working.effects.history.push(entry);
    }

    pub fn record_instance(&mut self, event: Happening, data: Option<&Value>) {
        // A schedule never ends, and its runs are its history.
        if !self.definition.keeps_a_schedule() {
            self.working.effects.history.push(Entry::new(self.now, event, data));
        }
    }

    /// The parent is the nearest frame that has history of its own, so the lists in between are passed over.
    fn locate(&self, id: FrameId, entry: &mut Entry) {
        entry.activation = Some(id.0);
        entry.parent = Some(0);
        let mut lineage = self.lineage(id);
        let Some(mut below) = lineage.next() else { return };
        for (ancestor, frame) in lineage {
            let task = &self.definition[frame.task];
            if matches!(frame.phase, Phase::Compensating { .. }) && below.0 != id {
                entry.parent = Some(below.0.0);
                return;
            }
            if !task.implicit {
                entry.parent = Some(ancestor.0);
                match &frame.phase {
                    Phase::Trying(attempts) if attempts.may_run_again() => entry.attempt = Some(attempts.number),
                    _ if matches!(task.kind, TaskKind::ForEach(_) | TaskKind::Listen(_)) => {
                        entry.index = Some(below.1.slot);
                    }
                    _ => {}
                }
                return;
            }
            below = (ancestor, frame);
        }
    }
}
