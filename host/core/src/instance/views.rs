//! Labels and queries: expressions that look at an instance from outside its tasks.

use std::sync::Arc;

use super::moment::Moment;
use super::scope::{runtime_variable, workflow_variable};
use super::state::State;
use crate::definition::Definition;
use crate::expression::Scope;
use crate::history::Happening;
use crate::link::masked_text;
use crate::{Problem, Time, Value, limits};

type Labels = Vec<(Arc<str>, Arc<str>)>;

/// Whether a label or query can have this name.
pub fn is_a_view_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|letter| letter.is_alphanumeric() || "-_./".contains(letter))
}

/// What such an expression sees.
pub(super) struct Outlook<'a> {
    pub definition: &'a Definition,
    pub id: &'a str,
    pub input: &'a Value,
    pub context: &'a Value,
    pub started_at: Time,
    pub now: Time,
}

impl Scope for Outlook<'_> {
    fn variable(&self, name: &str) -> Value {
        match name {
            "context" => self.context.clone(),
            "workflow" => workflow_variable(self.definition, self.id, self.input, self.started_at),
            "runtime" => runtime_variable(),
            _ => Value::Null,
        }
    }

    fn now(&self) -> Time {
        self.now
    }
}

impl Outlook<'_> {
    /// What code has published in a section of its context.
    fn published(&self, section: &str) -> impl Iterator<Item = (&str, &Value)> {
        let members = self.context.get(section).and_then(Value::as_object).filter(|_| self.definition.is_code());
        members.into_iter().flat_map(|members| members.iter()).map(|(name, value)| (&**name, value))
    }

    pub fn query(&self, name: &str) -> Option<Result<Value, Problem>> {
        let declared = self.definition.metadata.queries.iter().find(|(declared, _)| &**declared == name);
        let published = || self.published("queries").find(|(published, _)| *published == name);
        let evaluated = declared.map(|(_, template)| template.evaluate(self.input, self));
        evaluated.or_else(|| published().map(|(_, value)| Ok(value.clone())))
    }

    pub fn query_names(&self) -> Vec<String> {
        let declared = self.definition.metadata.queries.iter().map(|(name, _)| &**name);
        declared.chain(self.published("queries").map(|(name, _)| name)).map(String::from).collect()
    }

    /// The labels, and what is wrong with those that are left out.
    fn labels(&self) -> (Labels, Vec<String>) {
        let declared = self.definition.metadata.labels.iter();
        let declared = declared.map(|(name, template)| (&**name, template.evaluate(self.input, self)));
        let published = self.published("labels").map(|(name, value)| (name, Ok(value.clone())));
        let mut labels = Labels::new();
        let mut complaints = Vec::new();
        for (name, value) in declared.chain(published) {
            let texts = value.map_err(|problem| problem.detail().to_owned()).and_then(|value| texts_of(&value));
            match texts {
                Ok(texts) if labels.len() + texts.len() > limits::LABELS => {
                    complaints.push(format!("label `{name}` is left out: an instance can have {}", limits::LABELS));
                }
                Ok(texts) => labels.extend(texts.into_iter().map(|text| (name.into(), text))),
                Err(cause) => complaints.push(format!("label `{name}` is left out: {cause}")),
            }
        }
        (labels, complaints)
    }
}

/// Null is no label, and each item of an array is one.
fn texts_of(value: &Value) -> Result<Vec<Arc<str>>, String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), |items| items);
    let mut texts: Vec<Arc<str>> = Vec::new();
    for item in items.iter().filter(|item| !item.is_null()).take(limits::LABELS + 1) {
        if matches!(item, Value::Array(_) | Value::Object(_)) {
            return Err(format!("it must be text, a number, a boolean or a list of them, not {}", item.type_name()));
        }
        if item.bytes() > limits::LABEL_BYTES {
            return Err(format!("it is over the limit of {} bytes", limits::LABEL_BYTES));
        }
        texts.push(masked_text(&item.to_plain_text()).into());
    }
    texts.sort_unstable();
    texts.dedup();
    Ok(texts)
}

/// The labels of the last save.
#[derive(Default)]
pub(super) struct Labelling {
    /// What they were made from.
    context: Option<Value>,
    labels: Labels,
    complaints: Vec<String>,
}

impl State {
    pub fn outlook<'a>(&'a self, definition: &'a Definition, now: Time) -> Outlook<'a> {
        let Self { identity, input, tree, started_at, .. } = self;
        Outlook { definition, id: &identity.id, input, context: &tree.context, started_at: *started_at, now }
    }
}

impl Moment<'_> {
    /// To call before a save.
    pub fn update_labels(&mut self) {
        let context = &self.state.tree.context;
        let has_none = self.definition.metadata.labels.is_empty() && !self.definition.is_code();
        if has_none || self.working.labelling.context.as_ref().is_some_and(|known| known.is_same(context)) {
            return;
        }
        let (labels, complaints) = self.state.outlook(self.definition, self.now).labels();
        let labelling = Labelling { context: Some(context.clone()), labels, complaints: complaints.clone() };
        let known = std::mem::replace(&mut self.working.labelling, labelling).complaints;
        for complaint in complaints.into_iter().filter(|complaint| !known.contains(complaint)) {
            self.warn(&complaint);
        }
    }

    pub fn warn(&mut self, message: &str) {
        let line = Value::object([("level", "warn".into()), ("message", message.into())]);
        self.record_instance(Happening::Logged, Some(&line));
    }
}

impl Labelling {
    pub fn labels(&self) -> Labels {
        self.labels.clone()
    }
}
