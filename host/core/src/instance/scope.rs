//! The variables that a task's expressions see.

use chrono::SecondsFormat;

use super::moment::Moment;
use super::state::FrameId;
use crate::definition::{Definition, Template};
use crate::expression::Scope;
use crate::{ErrorKind, Problem, Time, Value};

pub(super) struct TaskScope<'a> {
    moment: &'a Moment<'a>,
    frame: FrameId,
    /// `$task.output`, once the body has completed.
    pub raw_output: Option<&'a Value>,
    /// A variable that no frame binds yet, such as `$output` or a caught error.
    pub extra: &'a [(&'a str, &'a Value)],
}

pub(super) fn iso8601(time: Time) -> Value {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true).into()
}

fn timestamp(time: Time) -> Value {
    let epoch = Value::object([("seconds", time.timestamp().into()), ("milliseconds", time.timestamp_millis().into())]);
    Value::object([("iso8601", iso8601(time)), ("epoch", epoch)])
}

impl Scope for TaskScope<'_> {
    fn variable(&self, name: &str) -> Value {
        let bound = self.moment.lineage(self.frame).flat_map(|(_, frame)| &frame.bindings);
        let mut bound = self.extra.iter().copied().chain(bound.map(|(name, value)| (&**name, value)));
        if let Some((_, value)) = bound.find(|(bound, _)| *bound == name) {
            return value.clone();
        }
        match name {
            "context" => self.moment.state.tree.context.clone(),
            "input" => self.moment.frame(self.frame).input().clone(),
            "task" => self.task(),
            "workflow" => self.moment.working.workflow_variable.get_or_init(|| self.workflow()).clone(),
            "runtime" => runtime_variable(),
            _ => Value::Null,
        }
    }

    fn now(&self) -> Time {
        self.moment.now
    }
}

impl TaskScope<'_> {
    fn task(&self) -> Value {
        let (frame, task) = (self.moment.frame(self.frame), self.moment.task(self.frame));
        Value::object([
            ("name", task.name.clone().into()),
            ("reference", task.path.clone().into()),
            ("definition", task.definition.clone()),
            ("input", frame.raw_input.clone()),
            ("output", self.raw_output.cloned().into()),
            ("startedAt", timestamp(frame.started_at)),
            ("idempotencyKey", self.moment.key(self.frame).to_string().into()),
            ("attempt", self.moment.attempt(self.frame).into()),
            ("child", self.moment.own_child(self.frame).into()),
        ])
    }

    fn workflow(&self) -> Value {
        let state = &self.moment.state;
        workflow_variable(self.moment.definition, &state.identity.id, &state.input, state.started_at)
    }
}

pub(super) fn workflow_variable(definition: &Definition, id: &str, input: &Value, started_at: Time) -> Value {
    Value::object([
        ("id", id.into()),
        ("definition", definition.document.clone()),
        ("input", input.clone()),
        ("startedAt", timestamp(started_at)),
    ])
}

pub(super) fn runtime_variable() -> Value {
    Value::object([
        ("name", "windlass".into()),
        ("version", env!("CARGO_PKG_VERSION").into()),
        ("metadata", Value::object::<&str>([])),
    ])
}

/// Passes `value` on if it is within the limits on workflow data.
pub(super) fn limited(subject: &str, value: Value) -> Result<Value, Problem> {
    value.within_limits().map_err(|excess| Problem::new(ErrorKind::Limit, format!("{subject} {excess}")))?;
    Ok(value)
}

impl Moment<'_> {
    pub fn scope(&self, frame: FrameId) -> TaskScope<'_> {
        TaskScope { moment: self, frame, raw_output: None, extra: &[] }
    }

    /// Evaluates a template on the frame's input.
    pub fn evaluate(&self, id: FrameId, template: &Template) -> Result<Value, Problem> {
        limited("the data", template.evaluate(self.frame(id).input(), &self.scope(id))?)
    }

    /// Evaluates `with` or a child's `input`; without one, the frame's input is passed on.
    pub fn arguments(&self, id: FrameId, template: Option<&Template>) -> Result<Value, Problem> {
        template.map_or_else(|| Ok(self.frame(id).input().clone()), |template| self.evaluate(id, template))
    }

    /// Evaluates a setting that must be a whole number in `range`.
    pub fn count(
        &self,
        id: FrameId,
        setting: &str,
        template: &Template,
        range: std::ops::RangeInclusive<u32>,
    ) -> Result<u32, Problem> {
        let value = self.evaluate(id, template)?;
        let count = value.as_integer().and_then(|n| u32::try_from(n).ok()).filter(|n| range.contains(n));
        count.ok_or_else(|| {
            let (least, most, found) = (range.start(), range.end(), crate::problem::shortened(&value.to_json(), 100));
            Problem::new(
                ErrorKind::Expression,
                format!("{setting} must be a whole number from {least} to {most}, not {found}"),
            )
        })
    }
}
