//! What every task goes through, whatever its activity: condition, input, body, output, export.

use std::time::Duration;

use super::activity::Progress;
use super::identity::{End, Parent, Tie};
use super::mail::Message;
use super::moment::Moment;
use super::scope::limited;
use super::state::{Closing, Frame, FrameId, Outcome, Phase, Step};
use super::timers::after;
use super::transition::{Host, Stop};
use super::views::Outlook;
use crate::definition::{Definition, Flow, Shaping, Task, TaskId, TaskKind};
use crate::expression::Scope;
use crate::history::Happening;
use crate::{ErrorKind, Problem, Time, Value, limits};

impl Shaping {
    fn transformed(&self, subject: &str, value: &Value, scope: &dyn Scope) -> Result<Option<Value>, Problem> {
        self.transform.as_ref().map(|transform| limited(subject, transform.evaluate(value, scope)?)).transpose()
    }

    fn validate(&self, subject: &str, value: &Value) -> Result<(), Problem> {
        self.schema.iter().try_for_each(|schema| schema.validate(subject, value))
    }
}

impl Task {
    /// Whether the host runs its body.
    pub(crate) fn is_call(&self) -> bool {
        matches!(self.kind, TaskKind::Call { .. } | TaskKind::Http(_))
    }
}

impl Definition {
    /// Checks an input before an instance is started with it.
    ///
    /// # Errors
    /// If it is over a limit, does not fit the workflow's input schema, or gives its queue no key.
    pub fn check_input(&self, id: &str, input: &Value, now: Time) -> Result<(), Problem> {
        self[Self::ROOT].input.validate("the input", &limited("the input", input.clone())?)?;
        let outlook = Outlook { definition: self, id, input, context: &Value::Null, started_at: now, now };
        self.queue_of(&outlook).map(drop)
    }
}

impl Moment<'_> {
    /// Adds a frame, to be entered in its turn.
    pub fn open(&mut self, task: TaskId, parent: Option<FrameId>, ordinal: u32, input: Value) -> FrameId {
        let id = self.add_frame(task, parent, ordinal, input);
        self.state.tree.agenda.push_back(Step::Enter(id));
        id
    }

    pub fn add_frame(&mut self, task: TaskId, parent: Option<FrameId>, ordinal: u32, input: Value) -> FrameId {
        self.pass_point_of_no_return();
        let id = self.fresh_frame_id();
        if let Some(parent) = parent {
            self.state.tree.frames.adopt(parent, id);
        }
        let mut frame = Frame::new(self.definition[task].key, parent, ordinal, input, self.now);
        frame.has_hidden_data = parent.map_or(self.state.hides_input, |parent| self.frame(parent).has_hidden_data);
        self.state.tree.frames.insert(id, frame);
        id
    }

    pub fn fresh_frame_id(&mut self) -> FrameId {
        self.state.next_frame += 1;
        FrameId(self.state.next_frame - 1)
    }

    pub fn enter(&mut self, id: FrameId, host: &dyn Host) {
        let progress = self.prepare(id).and_then(|runs| if runs { self.begin(id, host).map(Some) } else { Ok(None) });
        match progress {
            Ok(Some(progress)) => self.proceed(id, Ok(progress)),
            Ok(None) => self.skip(id),
            Err(problem) => self.fail(id, problem),
        }
    }

    /// Returns whether the task's condition holds.
    pub fn prepare(&mut self, id: FrameId) -> Result<bool, Problem> {
        let task = self.task(id);
        if task.is_call() {
            self.inherit_key(id);
        }
        self.frame_mut(id).started_at = self.now;
        let (raw_input, scope) = (&self.frame(id).raw_input, self.scope(id));
        if let Some(condition) = &task.condition
            && !condition.holds(raw_input, &scope)?
        {
            return Ok(false);
        }
        task.input.validate("the input", raw_input)?;
        self.frame_mut(id).shaped_input = task.input.transformed("the input", raw_input, &scope)?;
        if let Some(allowed) = self.timeout(id)? {
            self.frame_mut(id).deadline = Some(after(self.now, allowed));
            self.watch(id);
        }
        Ok(true)
    }

    pub fn timeout(&self, id: FrameId) -> Result<Option<Duration>, Problem> {
        match &self.task(id).timeout {
            Some(timeout) => timeout.evaluate(self.frame(id).input(), &self.scope(id)).map(Some),
            None => Ok(self.step_timeout(id)),
        }
    }

    /// Acts on what a frame's activity reports.
    pub fn proceed(&mut self, id: FrameId, progress: Result<Progress, Problem>) {
        match progress {
            Ok(Progress::Pending) => self.watch(id),
            Ok(Progress::Done(output)) => self.complete(id, output),
            Ok(Progress::Jump(output, flow)) => self.complete_with(id, output, flow),
            Ok(Progress::Pass(outcome)) => self.wind_up(id, Closing::Pass(outcome), Stop::IfQueued),
            Err(problem) if self.frame(id).children.is_empty() => self.fail(id, problem),
            Err(problem) => self.wind_up(id, Closing::Raise(problem), Stop::IfQueued),
        }
    }

    /// The task's body is done.
    pub fn complete(&mut self, id: FrameId, raw_output: Value) {
        self.complete_with(id, raw_output, self.task(id).then);
    }

    pub fn complete_with(&mut self, id: FrameId, raw_output: Value, flow: Flow) {
        let output = match self.shape_output(id, &raw_output) {
            Ok(output) => output,
            Err(problem) => return self.fail_after(id, problem, Some((raw_output, flow)), None),
        };
        self.record(id, Happening::Completed, Some(&output));
        self.arm(id, output.clone());
        self.persist_on_close(id);
        self.finish(id, Outcome::Completed(output, flow));
    }

    fn shape_output(&mut self, id: FrameId, raw_output: &Value) -> Result<Value, Problem> {
        let task = self.task(id);
        let mut scope = self.scope(id);
        scope.raw_output = Some(raw_output);
        let shaped = task.output.transformed("the output", raw_output, &scope)?;
        let output = shaped.map_or_else(|| limited("the output", raw_output.clone()), Ok)?;
        task.output.validate("the output", &output)?;
        let extra = [("output", &output)];
        scope.extra = &extra;
        let exported = task.export.transformed("the context", &output, &scope)?;
        task.export.validate("the context", exported.as_ref().unwrap_or(&self.state.tree.context))?;
        if let Some(context) = exported {
            self.state.tree.context = context;
            self.state.tree.has_new_context = true;
            self.state.hides_context |= self.hides_output(id);
        }
        Ok(output)
    }

    /// Removes a frame that has nothing left below it.
    pub fn finish(&mut self, id: FrameId, outcome: Outcome) {
        self.note_end_of_step(id, &outcome);
        self.hand_keys_up(id);
        self.hand_compensations_up(id);
        self.close_links_of_listener(id);
        self.hand_links_up(id);
        self.hand_requests_up(id);
        self.stop_listening(id);
        self.record_end_of_handler(id, &outcome);
        let is_hidden = self.hides_output(id);
        let Some(Frame { parent, ordinal, phase, .. }) = self.state.tree.frames.remove(id) else { return };
        self.working.listeners_changed |= matches!(phase, Phase::Scheduling(_));
        // Ahead of everything else, so that no other branch acts between an end and its consequences.
        self.state.tree.agenda.push_front(Step::Return { parent, child: id, ordinal, outcome, is_hidden });
    }

    pub fn returned(&mut self, id: FrameId, child: FrameId, ordinal: u32, outcome: Outcome) {
        self.state.tree.frames.disown(id, child);
        let frame = self.frame(id);
        if frame.closing.is_none() {
            let progress = self.resume_activity(id, ordinal, outcome);
            self.proceed(id, progress);
        } else if frame.children.is_empty() {
            self.close(id);
        }
    }

    /// Refuses to grow the tree without bound, as forks within forks could.
    pub fn make_room(&self, frames: usize) -> Result<(), Problem> {
        // Most branches are a list and a task in it.
        if self.state.tree.frames.len() + frames <= 2 * limits::ACTIVE_TASKS {
            return Ok(());
        }
        let detail = format!("an instance can have {} tasks under way at once", limits::ACTIVE_TASKS);
        Err(Problem::new(ErrorKind::Limit, detail))
    }

    /// The workflow's own frame is gone, or the compensation that followed it.
    pub fn conclude(&mut self, outcome: Outcome) {
        if self.state.end.is_none() {
            self.state.end = Some(match outcome {
                Outcome::Completed(output, _) | Outcome::Ended(output) => End::Completed(output),
                Outcome::Faulted(problem) => End::Faulted(problem),
                Outcome::Cancelled => End::Cancelled(Problem::new(ErrorKind::Cancelled, "the instance was cancelled")),
            });
            if !matches!(self.state.end, Some(End::Completed(_))) {
                let armed = std::mem::take(&mut self.state.tree.armed);
                if self.compensate(None, &armed) {
                    return;
                }
            }
        }
        self.announce_end();
    }

    pub fn announce_end(&mut self) {
        let Some(end) = self.state.end.clone() else { return };
        match &end {
            End::Completed(output) => self.record_instance(Happening::Completed, Some(output)),
            End::Faulted(problem) => self.record_instance(Happening::Faulted, Some(&problem.clone().into())),
            End::Cancelled(problem) => self.record_instance(Happening::Cancelled, Some(&problem.clone().into())),
        }
        let is_the_cause = |frame: &Frame| match (&frame.phase, &end) {
            (Phase::Stalled { problem, .. }, End::Faulted(fault)) => problem == fault,
            // Code may raise another error for the one that it got.
            (Phase::InCode(_), End::Faulted(_)) => true,
            _ => false,
        };
        self.state.before_fault.take_if(|tree| !tree.frames.values().any(is_the_cause));
        // Steps for frames that are gone must not put off the end.
        self.state.tree.agenda.clear();
        self.state.tree.frames = Default::default();
        self.state.tree.progress.clear();
        self.working.code = Default::default();
        self.leave_queue();
        self.working.must_save = true;
        if let Some(Parent { id, tie: Tie::Awaits(frame, _) | Tie::Observes(frame) }) =
            self.state.identity.parent.clone()
        {
            let child = self.state.identity.id.clone();
            self.working.effects.messages.push((id, Message::ChildEnded { frame, child, end }));
        }
    }
}
