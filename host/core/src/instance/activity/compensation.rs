//! Compensation: completed tasks arm their handlers, which run in reverse when their scope fails.

use std::sync::Arc;

use super::Progress;
use crate::Value;
use crate::definition::{Definition, Flow, Task, TaskKey};
use crate::history::Happening;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Outcome, Phase};
use crate::saved::Pile;

/// An armed handler is the array `[order, task, input, variables, activation, hidden]`, so that a [`Pile`] can hold it.
pub(crate) struct Armed<'a>(pub &'a Value);

impl Armed<'_> {
    fn field(&self, index: usize) -> Option<&Value> {
        self.0.as_array()?.get(index)
    }

    pub fn order(&self) -> Option<i128> {
        self.field(0)?.as_integer()
    }

    /// The task that it undoes.
    pub fn task<'a>(&self, definition: &'a Definition) -> Option<&'a Task> {
        let key = TaskKey(self.field(1)?.as_integer()?.try_into().ok()?);
        Some(&definition[definition.find(key)?])
    }

    /// What its expressions see of the loops and handlers that were around the task.
    pub fn variables(&self) -> Vec<(Arc<str>, Value)> {
        let members = self.field(3).and_then(Value::as_object).into_iter().flat_map(|members| members.iter());
        members.map(|(name, value)| (name.clone().into(), value.clone())).collect()
    }

    /// The same handler for another task, with other variables.
    pub fn moved(&self, task: TaskKey, variables: Vec<(Arc<str>, Value)>) -> Value {
        self.changed([(1, task.0.into()), (3, Value::object(variables))])
    }

    /// The same handler in another instance, which does not have the activation that it undoes.
    pub fn carried_over(&self, order: FrameId) -> Value {
        self.changed([(0, order.0.into()), (4, Value::Null)])
    }

    fn changed(&self, changes: [(usize, Value); 2]) -> Value {
        let changed = |index| changes.iter().find(|(changed, _)| *changed == index).map(|(_, field)| field);
        (0..self.0.as_array().map_or(0, |fields| fields.len()).max(5))
            .map(|index| changed(index).or(self.field(index)).cloned().unwrap_or_default())
            .collect()
    }
}

impl Moment<'_> {
    /// Arms the handler of the frame's task, if it has one, to run on `input`.
    pub fn arm(&mut self, id: FrameId, input: Value) {
        if self.task(id).compensation.is_none() || self.definition.is_code() && !self.step_says(id, "undo") {
            return;
        }
        // What completed inside it completed before it.
        self.hand_compensations_up(id);
        let mut variables: Vec<_> = self.lineage(id).flat_map(|(_, frame)| &frame.bindings).cloned().collect();
        variables.reverse();
        let order = self.fresh_frame_id();
        let task = self.task(id).key;
        let mut armed = vec![order.0.into(), task.0.into(), input, Value::object(variables), id.0.into()];
        if self.hides_input(id) {
            armed.push(true.into());
        }
        self.arm_above(id, [armed.into()]);
    }

    pub(super) fn is_undone_if_attempted(&self, id: FrameId) -> bool {
        let compensation = self.task(id).compensation.as_ref();
        compensation.is_some_and(|compensation| compensation.if_attempted) || self.step_says(id, "undoIfAttempted")
    }

    /// The handlers that a closing `try` still holds pass to the enclosing scope.
    pub fn hand_compensations_up(&mut self, id: FrameId) {
        if let Some(attempts) = self.attempts_mut(id).filter(|attempts| !attempts.armed.is_empty()) {
            let armed = std::mem::take(&mut attempts.armed);
            self.arm_above(id, armed.to_vec());
        }
    }

    pub fn arm_above(&mut self, id: FrameId, handlers: impl IntoIterator<Item = Value>) {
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
        loop {
            let Phase::Compensating { armed, remaining } = &mut self.frame_mut(id).phase else { return None };
            *remaining = remaining.checked_sub(1)?;
            let ordinal = *remaining as u32;
            let handler = armed.as_array()?.get(*remaining)?.clone();
            // A migration may have taken the handler away.
            if self.open_handler(id, ordinal, &Armed(&handler)).is_some() {
                return Some(());
            }
        }
    }

    fn open_handler(&mut self, id: FrameId, ordinal: u32, armed: &Armed<'_>) -> Option<()> {
        let task = armed.task(self.definition)?;
        let handler = self.open(task.compensation.as_ref()?.handler, Some(id), ordinal, armed.field(2)?.clone());
        let frame = self.frame_mut(handler);
        frame.bindings = armed.variables();
        frame.has_hidden_data = armed.field(5).is_some_and(|hidden| !hidden.is_null());
        let undoes = Value::object([("undoes", armed.field(4).cloned().into())]);
        self.record_as(handler, task, Happening::Compensating, Some(&undoes));
        Some(())
    }

    /// If the frame is a compensation handler that has run to its end, history says so.
    pub fn record_end_of_handler(&mut self, id: FrameId, outcome: &Outcome) {
        if let (Outcome::Completed(..) | Outcome::Ended(_), Some(task)) = (outcome, self.task_undone_by(id)) {
            self.record_as(id, task, Happening::Compensated, None);
        }
    }

    /// The instance is being terminated. Its handlers stay armed, for a rerun.
    pub fn skip_compensation(&mut self) {
        let tree = &mut self.state.tree;
        for frame in tree.frames.values() {
            let held = match &frame.phase {
                Phase::Trying(attempts) => attempts.armed.to_vec(),
                Phase::Compensating { armed: Value::Array(armed), remaining } => {
                    armed.iter().take(remaining.saturating_add(frame.children.len())).cloned().collect()
                }
                _ => continue,
            };
            held.into_iter().for_each(|handler| tree.armed.push(handler));
        }
        let count = tree.armed.to_vec().len();
        if count > 0 {
            self.record_instance(Happening::CompensationSkipped, Some(&Value::object([("count", count.into())])));
        }
    }
}

impl<'a> Moment<'a> {
    fn task_undone_by(&self, id: FrameId) -> Option<&'a Task> {
        let frame = self.frame(id);
        let Phase::Compensating { armed, .. } = &self.state.tree.frames.get(&frame.parent?)?.phase else { return None };
        Armed(armed.as_array()?.get(frame.ordinal as usize)?).task(self.definition)
    }
}
