//! Parallel and Pick: branches that run together.

use super::{Gathering, Progress, Progressed};
use crate::definition::Fork;
use crate::instance::moment::Moment;
use crate::instance::state::{Closing, FrameId, Outcome, Phase};
use crate::instance::transition::Stop;

impl Moment<'_> {
    pub(super) fn begin_fork(&mut self, id: FrameId, fork: &Fork) -> Progressed {
        self.make_room(2 * fork.branches.len())?;
        let deciding = fork.branches.iter().filter(|branch| !self.definition[**branch].background).count();
        if deciding == 0 {
            return Ok(Progress::Done(Vec::new().into()));
        }
        self.frame_mut(id).phase = Phase::Gathering(Box::new(Gathering::of(deciding)));
        for (ordinal, branch) in (0..).zip(&fork.branches) {
            self.open(*branch, Some(id), ordinal, self.frame(id).input().clone());
        }
        Ok(Progress::Pending)
    }

    pub(super) fn continue_fork(&mut self, id: FrameId, fork: &Fork, ordinal: u32, outcome: Outcome) -> Progressed {
        let background = fork.branches.get(ordinal as usize).is_some_and(|branch| self.definition[*branch].background);
        let output = match outcome {
            Outcome::Completed(..) | Outcome::Faulted(_) if background => return Ok(Progress::Pending),
            Outcome::Completed(output, _) if fork.compete => output,
            Outcome::Completed(output, _) => {
                let gathering = self.gathering_mut(id)?;
                gathering.gather(ordinal, output)?;
                gathering.count = gathering.count.saturating_sub(1);
                if gathering.count > 0 {
                    return Ok(Progress::Pending);
                }
                gathering.in_order()
            }
            outcome => return Ok(Progress::Pass(outcome)),
        };
        self.wind_up(id, Closing::Complete(output), Stop::IfQueued);
        Ok(Progress::Pending)
    }
}
