//! CallWorkflow: starts a child, waits for it, and takes its result or error.

use std::sync::Arc;

use super::{Progress, Progressed};
use crate::definition::{Child, TaskKind, Template, WorkflowName};
use crate::history::Happening;
use crate::instance::identity::{End, Parent, Tie};
use crate::instance::keys::derive;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase, Step};
use crate::instance::transition::{ChildStart, Host};
use crate::{ErrorKind, Problem, Time, Value, limits};

impl Moment<'_> {
    pub(super) fn call_workflow(&mut self, id: FrameId, child: &Child, host: &dyn Host) -> Progressed {
        let depth = match self.state.identity.parent {
            Some(Parent { tie: Tie::Awaits(_, depth), .. }) => depth.saturating_add(1),
            _ => 1,
        };
        if depth > limits::CHILD_DEPTH {
            let detail = format!("awaited children can nest {} deep", limits::CHILD_DEPTH);
            return Err(Problem::new(ErrorKind::Limit, detail));
        }
        let child = self.start_named_child(id, child, Tie::Awaits(id, depth), host)?;
        self.frame_mut(id).phase = Phase::AwaitingChild { id: child };
        Ok(Progress::Pending)
    }

    pub(super) fn start_named_child(
        &mut self,
        id: FrameId,
        child: &Child,
        tie: Tie,
        host: &dyn Host,
    ) -> Result<Arc<str>, Problem> {
        let text = |part: &str, template: &Template| match self.evaluate(id, template)? {
            Value::String(text) => Ok(text.to_string()),
            other => {
                let detail = format!("a child's {part} must be a string, not {}", other.type_name());
                Err(Problem::new(ErrorKind::Expression, detail))
            }
        };
        let workflow = WorkflowName {
            namespace: text("namespace", &child.namespace)?,
            name: text("name", &child.name)?,
            version: text("version", &child.version)?,
        };
        let input = self.arguments(id, child.input.as_ref())?;
        // A task that an operator repeats starts a child of its own.
        let seed = self.fresh_frame_id();
        self.frame_mut(id).child_seed = Some(seed);
        let child_id = self.child_id(seed, self.frame(id).started_at);
        self.start_child(id, child_id.clone(), workflow, input, tie, host)?;
        Ok(child_id)
    }

    pub(super) fn start_child(
        &mut self,
        id: FrameId,
        child_id: Arc<str>,
        requested: WorkflowName,
        input: Value,
        tie: Tie,
        host: &dyn Host,
    ) -> Result<(), Problem> {
        let workflow = host.admit_child(&requested)?;
        let started =
            [("id", child_id.clone().into()), ("workflow", workflow.to_string().into()), ("input", input.clone())];
        self.record(id, Happening::ChildStarted, Some(&Value::object(started)));
        let hides_input = self.hides_input(id);
        let parent = Parent { id: self.state.identity.id.clone(), tie };
        let children = &mut self.working.effects.children;
        children.push(ChildStart { id: child_id, requested, input, parent, hides_input });
        self.working.must_save = true;
        // Keeps one commit within what a store takes at once.
        self.working.halt |= children.len() >= 256
            || children.iter().map(|child| child.input.bytes()).sum::<usize>() > limits::VALUE_BYTES;
        Ok(())
    }

    /// A UUID that sorts by time, as generated ids do.
    pub(super) fn child_id(&self, seed: FrameId, at: Time) -> Arc<str> {
        let random = derive(self.state.identity.run, "child", [seed.0, 0]).into_bytes();
        let random = [0, 1, 2, 3, 4, 5, 10, 11, 12, 13].map(|index| random[index]);
        let id = uuid::Builder::from_unix_timestamp_millis(at.timestamp_millis().unsigned_abs(), &random);
        id.into_uuid().to_string().into()
    }

    /// `$task.child`
    pub fn own_child(&self, id: FrameId) -> Option<Arc<str>> {
        let frame = self.frame(id);
        let starts_one = matches!(self.task(id).kind, TaskKind::CallWorkflow(_) | TaskKind::InvokeWorkflow(_));
        frame.child_seed.filter(|_| starts_one).map(|seed| self.child_id(seed, frame.started_at))
    }

    pub fn child_lost(&mut self, child: &str, problem: Problem, at: Time, host: &dyn Host) {
        let awaits_it = |phase: &Phase| match phase {
            Phase::AwaitingChild { id } => &**id == child,
            phase => matches!(phase, Phase::Scheduling(_)),
        };
        if let Some(&id) = self.frames_where(|frame| awaits_it(&frame.phase)).first() {
            self.child_ended(id, child, End::Cancelled(problem), at, host);
        }
    }

    pub fn child_ended(&mut self, id: FrameId, child: &str, end: End, at: Time, host: &dyn Host) {
        match self.state.tree.frames.get(&id).map(|frame| &frame.phase) {
            Some(Phase::AwaitingChild { id: awaited }) if &**awaited == child => {
                let result = match end {
                    End::Completed(output) => Ok(output),
                    End::Faulted(problem) | End::Cancelled(problem) => Err(problem.with("child", child)),
                };
                self.state.tree.agenda.push_back(Step::Settle(id, result));
            }
            Some(Phase::Scheduling(_)) => self.scheduled_run_ended(id, child, at, host),
            // It was terminated along with this instance, or an earlier instance had this id.
            _ => {}
        }
    }
}
