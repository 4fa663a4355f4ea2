//! A task whose `if` does not hold.

use super::moment::Moment;
use super::state::{FrameId, Outcome, Phase};
use crate::definition::{Flow, TaskKind};
use crate::history::Happening;
use crate::{ErrorKind, Problem};

impl Moment<'_> {
    /// Goes on with the next task, whatever the `then` of this one.
    pub fn skip(&mut self, id: FrameId) {
        if self.must_announce_skip(id) {
            let detail = "this task is skipped. The release that started the instance would have followed its `then`, \
                          and this one goes on with the next task. Resume the instance to do that, or cancel it";
            let problem = Problem::new(ErrorKind::Configuration, detail).at(&self.task(id).path);
            return self.stall(id, Phase::Stalled { problem, output: None, call_input: None });
        }
        self.record(id, Happening::Skipped, None);
        if self.frame(id).key.is_some() && self.task(id).is_call() {
            self.leave_key_open(id);
        }
        self.finish(id, Outcome::Completed(self.frame(id).raw_input.clone(), Flow::Continue));
    }

    /// An instance of format 1 does not change its path without its operator, who is asked once for each task.
    fn must_announce_skip(&mut self, id: FrameId) -> bool {
        if self.state.legacy.is_none() || !self.then_makes_a_difference(id) {
            return false;
        }
        let task = self.task(id).key;
        self.state.legacy.as_mut().is_some_and(|legacy| legacy.announced_skips.insert(task))
    }

    fn then_makes_a_difference(&self, id: FrameId) -> bool {
        let then = self.task(id).then;
        let Some((_, list)) = self.lineage(id).nth(1) else { return false };
        let (TaskKind::Sequence(tasks), Phase::InSequence(index)) = (&self.definition[list.task].kind, &list.phase)
        else {
            return then == Flow::End;
        };
        let is_last = *index as usize + 1 == tasks.len();
        let is_in_a_loop = self.definition[list.task].implicit
            && list
                .parent
                .is_some_and(|owner| matches!(self.frame(owner).phase, Phase::Gathering(_) | Phase::Listening(_)));
        match then {
            Flow::Continue => false,
            Flow::Goto(target) => Some(target) != index.checked_add(1),
            Flow::Exit => !is_last || is_in_a_loop,
            Flow::End => !is_last || list.parent.is_some(),
        }
    }
}
