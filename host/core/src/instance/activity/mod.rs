//! One file for each activity. Each begins, and goes on when a frame below it returns.

mod call;
mod call_workflow;
mod callback;
mod code;
mod collector;
mod compensation;
mod emit;
mod for_each;
mod fork;
mod invoke_workflow;
mod listen;
mod offers;
mod persistence_point;
mod primitives;
mod reply;
mod retry;
mod schedule;
mod sequence;
mod waiting_calls;

pub use call::Credentials;
pub use callback::CALLBACK_KEYS;
pub use code::Round;
pub(super) use code::{CodeIndex, Past, Stretch};
pub(super) use collector::{Collector, Want};
pub(super) use compensation::Armed;
pub(super) use for_each::Gathering;
pub(super) use listen::Listening;
pub use reply::Answer;
pub(super) use retry::{Attempts, Limits, Stage};
pub(super) use schedule::Scheduling;

use super::moment::Moment;
use super::state::{FrameId, Outcome, Phase};
use super::transition::Host;
use crate::definition::{Flow, TaskKind};
use crate::history::Happening;
use crate::{Problem, Value};

/// What an activity reports.
pub(super) enum Progress {
    /// It waits for a frame below it, a call, a letter or a timer.
    Pending,
    Done(Value),
    /// It is done, and decides where to go next.
    Jump(Value, Flow),
    /// What happened below it is its own fate too.
    Pass(Outcome),
}

type Progressed = Result<Progress, Problem>;

impl Moment<'_> {
    pub fn begin(&mut self, id: FrameId, host: &dyn Host) -> Progressed {
        let kind = &self.task(id).kind;
        if records_its_start(kind) {
            self.record(id, Happening::Started, Some(&self.frame(id).input().clone()));
        }
        match kind {
            TaskKind::Sequence(tasks) => Ok(self.sequence_at(id, tasks, 0, self.frame(id).input().clone())),
            TaskKind::Assign(template) => self.evaluate(id, template).map(Progress::Done),
            TaskKind::Switch(cases) => self.switch(id, cases),
            TaskKind::Delay(delay) => self.delay(id, delay),
            TaskKind::Throw(error) => Err(self.throw(id, error)),
            TaskKind::Suspend => Ok(self.suspend_here(id)),
            TaskKind::Function { body, with } => self.call_function(id, *body, with.as_ref()),
            TaskKind::Try(attempt) => self.begin_try(id, attempt),
            TaskKind::ForEach(each) => self.begin_for_each(id, each),
            TaskKind::Fork(fork) => self.begin_fork(id, fork),
            TaskKind::Call { activity, with } => self.begin_call(id, activity, with.as_ref(), host),
            TaskKind::Http(http) => self.begin_http(id, http),
            TaskKind::PersistencePoint => Ok(self.persistence_point(id)),
            TaskKind::CallWorkflow(child) => self.call_workflow(id, child, host),
            TaskKind::InvokeWorkflow(child) => self.invoke_workflow(id, child, host),
            TaskKind::Listen(listen) => self.begin_listen(id, listen),
            TaskKind::Emit(attributes) => self.emit(id, attributes),
            TaskKind::Schedule(schedule) => self.begin_schedule(id, schedule),
            TaskKind::Code(part) => self.begin_code(id, *part),
        }
    }

    /// A frame below this one has returned.
    pub fn resume_activity(&mut self, id: FrameId, ordinal: u32, outcome: Outcome) -> Progressed {
        if matches!(self.frame(id).phase, Phase::Compensating { .. }) {
            return Ok(self.compensate_next(id));
        }
        let outcome = match outcome {
            Outcome::Completed(output, Flow::End) => Outcome::Ended(output),
            outcome => outcome,
        };
        match (&self.task(id).kind, outcome) {
            (TaskKind::Code(_), outcome) => Ok(self.step_ended(ordinal, outcome)),
            (TaskKind::Try(attempt), outcome) => self.continue_try(id, attempt, outcome),
            (TaskKind::Fork(fork), outcome) => self.continue_fork(id, fork, ordinal, outcome),
            (TaskKind::Sequence(tasks), Outcome::Completed(output, flow)) => {
                Ok(self.continue_sequence(id, tasks, output, flow))
            }
            (TaskKind::ForEach(each), Outcome::Completed(output, flow)) => {
                self.continue_for_each(id, each, ordinal, output, flow)
            }
            (TaskKind::Listen(listen), Outcome::Completed(output, flow)) => self.collect(id, listen, output, flow),
            (_, Outcome::Completed(output, _)) => Ok(Progress::Done(output)),
            (_, outcome) => Ok(Progress::Pass(outcome)),
        }
    }
}

/// Tasks that end at once have one entry in history, and calls and functions record their start with their arguments.
fn records_its_start(kind: &TaskKind) -> bool {
    use TaskKind::{CallWorkflow, Code, ForEach, Fork, Listen, Sequence, Suspend, Try};
    matches!(kind, Sequence(_) | Code(_) | Try(_) | ForEach(_) | Fork(_) | CallWorkflow(_) | Listen(_) | Suspend)
}
