//! Sequence: tasks in turn, each with the output of the one before.

use super::Progress;
use crate::Value;
use crate::definition::{Flow, TaskId};
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};

impl Moment<'_> {
    pub fn sequence_at(&mut self, id: FrameId, tasks: &[TaskId], index: u32, data: Value) -> Progress {
        let Some(task) = tasks.get(index as usize) else { return Progress::Done(data) };
        self.frame_mut(id).phase = Phase::InSequence(index);
        self.open(*task, Some(id), 0, data);
        Progress::Pending
    }

    pub(super) fn continue_sequence(&mut self, id: FrameId, tasks: &[TaskId], output: Value, flow: Flow) -> Progress {
        match (flow, &self.frame(id).phase) {
            (Flow::Continue, Phase::InSequence(index)) => self.sequence_at(id, tasks, index.saturating_add(1), output),
            (Flow::Goto(index), _) => self.sequence_at(id, tasks, index, output),
            // The loop that owns this list must know that it was left.
            (Flow::Exit, _) if self.task(id).implicit => Progress::Jump(output, Flow::Exit),
            _ => Progress::Done(output),
        }
    }
}
