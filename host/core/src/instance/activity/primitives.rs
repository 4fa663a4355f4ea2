//! IfElse, Delay, Throw, Suspend and the call of a reusable function.

use super::{Progress, Progressed};
use crate::definition::{Case, Delay, TaskId, Template};
use crate::history::Happening;
use crate::instance::moment::Moment;
use crate::instance::scope::iso8601;
use crate::instance::state::{FrameId, Phase};
use crate::instance::timers::after;
use crate::{ErrorKind, Problem, Value};

impl Moment<'_> {
    pub(super) fn switch(&mut self, id: FrameId, cases: &[Case]) -> Progressed {
        let input = self.frame(id).input();
        let mut chosen = cases.iter().find(|case| case.when.is_none());
        for case in cases {
            if let Some(when) = &case.when
                && when.holds(input, &self.scope(id))?
            {
                chosen = Some(case);
                break;
            }
        }
        Ok(Progress::Jump(input.clone(), chosen.map_or(self.task(id).then, |case| case.then)))
    }

    pub(super) fn delay(&mut self, id: FrameId, delay: &Delay) -> Progressed {
        let due = after(self.now, delay.evaluate(self.frame(id).input(), &self.scope(id))?);
        self.record(id, Happening::Started, Some(&Value::object([("dueAt", iso8601(due))])));
        self.frame_mut(id).phase = Phase::Delaying(due);
        self.working.must_save = true;
        Ok(Progress::Pending)
    }

    pub(super) fn throw(&self, id: FrameId, error: &Template) -> Problem {
        let described = |error: Value| {
            Problem::try_from(error).map_err(|cause| Problem::new(ErrorKind::Expression, cause.to_string()))
        };
        self.evaluate(id, error).and_then(described).unwrap_or_else(|problem| problem)
    }

    pub(super) fn suspend_here(&mut self, id: FrameId) -> Progress {
        self.frame_mut(id).phase = Phase::Suspended;
        self.working.must_save = true;
        self.suspend();
        Progress::Pending
    }

    pub(super) fn call_function(&mut self, id: FrameId, body: TaskId, with: Option<&Template>) -> Progressed {
        self.make_room(1)?;
        let input = self.arguments(id, with)?;
        self.record(id, Happening::Started, Some(&input));
        self.frame_mut(id).phase = Phase::InFunction;
        self.open(body, Some(id), 0, input);
        Ok(Progress::Pending)
    }
}
