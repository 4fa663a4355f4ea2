//! Compensation: completed tasks arm their handlers, which run in reverse when their scope fails.

use super::Progress;
use crate::Value;
use crate::definition::{Definition, Flow, Task, TaskKey};
use crate::history::Happening;
use crate::instance::state::{FrameId, Outcome, Phase};
use crate::instance::turn::Turn;
use crate::saved::Pile;

/// An armed handler is the array `[order, task, input, variables, activation]`, so that a [`Pile`] can hold it.
struct Armed<'a>(&'a Value);

impl Armed<'_> {
    fn field(&self, index: usize) -> Option<&Value> {
        self.0.as_array()?.get(index)
    }

    fn order(&self) -> Option<i128> {
        self.field(0)?.as_integer()
    }

    /// The task that it undoes.
    fn task<'a>(&self, definition: &'a Definition) -> Option<&'a Task> {
        let key = TaskKey(self.field(1)?.as_integer()?.try_into().ok()?);
        Some(&definition[definition.find(key)?])
    }
}

impl Turn<'_> {
    /// Arms the handler of the frame's task, if it has one, to run on `input`.
    pub fn arm(&mut self, id: FrameId, input: Value) {
        if self.task(id).compensation.is_none() {
            return;
        }
        // What completed inside it completed before it.
        self.hand_compensations_up(id);
        let mut variables: Vec<_> = self.lineage(id).flat_map(|(_, frame)| &frame.bindings).cloned().collect();
        variables.reverse();
        let order = self.fresh_frame_id();
        let task = self.task(id).key;
        self.arm_above(id, [vec![order.0.into(), task.0.into(), input, Value::object(variables), id.0.into()].into()]);
    }

    /// The handlers that a closing `try` still holds pass to the enclosing scope.
    pub fn hand_compensations_up(&mut self, id: FrameId) {
        if let Some(attempts) = self.attempts_mut(id).filter(|attempts| !attempts.armed.is_empty()) {
            let armed = std::mem::take(&mut attempts.armed);
            self.arm_above(id, armed.to_vec());
        }
    }

    fn arm_above(&mut self, id: FrameId, handlers: impl IntoIterator<Item = Value>) {
        let scope = self.lineage(id).skip(1).find(|(_, frame)| match &frame.phase {
            Phase::Trying(attempts) => attempts.in_body(),
            phase => matches!(phase, Phase::Compensating { .. }),
        });
        let pile = match scope.map(|(scope, _)| scope) {
            None => Some(&mut self.state.tree.armed),
            // Compensation itself is not undone.
            Some(scope) => self.attempts_mut(scope).map(|attempts| &mut attempts.armed),
        };
        if let Some(pile) = pile {
            handlers.into_iter().for_each(|handler| pile.push(handler));
        }
    }

    /// Begins to run `armed` below `parent`. Returns whether there is anything to run.
    pub fn compensate(&mut self, parent: Option<FrameId>, armed: &Pile) -> bool {
        if armed.is_empty() {
            return false;
        }
        let mut handlers = armed.to_vec();
        handlers.sort_by_cached_key(|handler| Armed(handler).order());
        let id = self.add_frame(Definition::ROOT, parent, 0, Value::Null);
        self.frame_mut(id).phase = Phase::compensating(handlers.into());
        self.compensate_next(id);
        true
    }

    pub(super) fn compensate_next(&mut self, id: FrameId) -> Progress {
        if self.open_next_handler(id).is_none() {
            self.finish(id, Outcome::Completed(Value::Null, Flow::Continue));
        }
        Progress::Pending
    }

    fn open_next_handler(&mut self, id: FrameId) -> Option<()> {
        let Phase::Compensating { armed, remaining } = &mut self.frame_mut(id).phase else { return None };
        *remaining = remaining.checked_sub(1)?;
        let (slot, handler) = (*remaining as u32, armed.as_array()?.get(*remaining)?.clone());
        let armed = Armed(&handler);
        let task = armed.task(self.definition)?;
        let variables = armed.field(3)?.as_object()?.iter().map(|(name, value)| (name.clone().into(), value.clone()));
        let frame = self.open(task.compensation.as_ref()?.handler, Some(id), slot, armed.field(2)?.clone());
        self.frame_mut(frame).bindings = variables.collect();
        let undoes = Value::object([("undoes", armed.field(4).cloned().into())]);
        self.record_as(frame, task, Happening::Compensating, Some(&undoes));
        Some(())
    }

    /// If the frame is a compensation handler that has run to its end, history says so.
    pub fn record_end_of_handler(&mut self, id: FrameId, outcome: &Outcome) {
        if let (Outcome::Completed(..) | Outcome::Ended(_), Some(task)) = (outcome, self.task_undone_by(id)) {
            self.record_as(id, task, Happening::Compensated, None);
        }
    }

    /// The instance is being terminated.
    pub fn record_skipped_compensation(&mut self) {
        let held = self.state.tree.frames.values().map(|frame| match &frame.phase {
            Phase::Trying(attempts) => attempts.armed.to_vec().len(),
            Phase::Compensating { remaining, .. } => remaining.saturating_add(frame.children.len()),
            _ => 0,
        });
        let count = held.fold(self.state.tree.armed.to_vec().len(), usize::saturating_add);
        if count > 0 {
            self.record_instance(Happening::CompensationSkipped, Some(&Value::object([("count", count.into())])));
        }
    }
}

impl<'a> Turn<'a> {
    fn task_undone_by(&self, id: FrameId) -> Option<&'a Task> {
        let frame = self.frame(id);
        let Phase::Compensating { armed, .. } = &self.state.tree.frames.get(&frame.parent?)?.phase else { return None };
        Armed(armed.as_array()?.get(frame.slot as usize)?).task(self.definition)
    }
}
