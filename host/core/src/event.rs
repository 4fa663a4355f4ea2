//! CloudEvents, and the topics that lead a broadcast to its listeners without asking each of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::definition::{Definition, EventFilter, Read, Strategy, TaskKind, Template, Trigger, Until};
use crate::expression::{Expression, Scope};
use crate::{Time, Value};

pub(crate) const TEXT_ATTRIBUTES: [&str; 7] =
    ["id", "source", "type", "time", "subject", "datacontenttype", "dataschema"];

/// A valid CloudEvent 1.0 in its JSON form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub struct CloudEvent(Value);

impl CloudEvent {
    /// An event with a fresh id.
    ///
    /// # Errors
    /// If the type or source is empty, or the data is over a limit.
    pub fn new(event_type: &str, source: &str, data: Value) -> Result<Self, String> {
        let id = Uuid::now_v7().to_string();
        let members = [("id", id.into()), ("source", source.into()), ("type", event_type.into()), ("data", data)];
        Value::object(members).try_into()
    }

    /// The same event with one more attribute, such as `id` or `subject`.
    ///
    /// # Errors
    /// If that makes it invalid.
    pub fn with(self, attribute: &str, value: impl Into<Value>) -> Result<Self, String> {
        let mut members = self.0.as_object().cloned().unwrap_or_default();
        members.insert(attribute, value.into());
        Value::from(members).try_into()
    }

    /// The whole event.
    pub fn envelope(&self) -> &Value {
        &self.0
    }

    /// An attribute that is text; empty if there is none.
    pub fn text(&self, attribute: &str) -> &str {
        self.0.get(attribute).and_then(Value::as_str).unwrap_or_default()
    }

    /// The same for all duplicates of this event: it stands for source and id.
    pub fn identity(&self) -> Uuid {
        digest(&Value::from(vec![self.text("source").into(), self.text("id").into()]))
    }

    pub(crate) fn read(&self, read: Read) -> Value {
        let data = self.0.get("data").or_else(|| self.0.get("data_base64")).cloned().unwrap_or_default();
        match read {
            Read::Envelope => self.0.clone(),
            Read::Raw if data.as_str().is_none() => data.to_json().into(),
            Read::Data | Read::Raw => data,
        }
    }
}

impl TryFrom<Value> for CloudEvent {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.within_limits().map_err(|excess| format!("the event {excess}"))?;
        let Value::Object(mut members) = value else {
            return Err(format!("an event is a JSON object, not {}", value.type_name()));
        };
        for attribute in ["id", "source", "type"] {
            let text = members.get(attribute).and_then(Value::as_str).unwrap_or_default();
            if text.is_empty() {
                return Err(format!("an event needs `{attribute}`, as text that is not empty"));
            }
            if text.contains(char::is_control) {
                return Err(format!("an event's `{attribute}` cannot hold control characters"));
            }
        }
        for attribute in TEXT_ATTRIBUTES {
            if let Some(other) = members.get(attribute).filter(|value| !matches!(value, Value::String(_) | Value::Null))
            {
                return Err(format!("an event's `{attribute}` is text, not {}", other.type_name()));
            }
        }
        match members.get("specversion") {
            None => members.insert("specversion", "1.0".into()),
            Some(version) if version.as_str() == Some("1.0") => {}
            Some(_) => return Err("an event's `specversion` must be \"1.0\"".into()),
        }
        Ok(Self(members.into()))
    }
}

impl From<CloudEvent> for Value {
    fn from(event: CloudEvent) -> Self {
        event.0
    }
}

/// An event type together with the values that a listener expects of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Topic(pub Uuid);

/// How a filter's topics are made. The sender of an event applies every pattern in use to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pattern {
    /// The `type`, if the filter writes it out.
    pub event_type: Option<Arc<str>>,
    /// The `from` of each correlation that has an `expect`.
    pub sources: Vec<Arc<str>>,
}

impl Pattern {
    pub(crate) fn of(filter: &EventFilter) -> Self {
        let event_type = filter.attributes.iter().find_map(|(name, wanted)| match wanted {
            Template::Literal(Value::String(text)) if &**name == "type" => Some(text.clone()),
            _ => None,
        });
        let expected = filter.correlations.iter().filter(|correlation| correlation.expect.is_some());
        Self { event_type, sources: expected.map(|correlation| correlation.from.source().into()).collect() }
    }

    pub(crate) fn topic(&self, values: impl IntoIterator<Item = Value>) -> Topic {
        let sources = self.sources.iter().cloned().map(Value::from).collect();
        Topic(digest(&vec![self.event_type.clone().into(), sources, values.into_iter().collect()].into()))
    }
}

/// A topic of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The topic.
    pub topic: Topic,
    /// A later `listen` may still ask for the event under this topic.
    pub retained: bool,
}

/// Finds the topics of events.
#[derive(Debug, Default)]
pub struct Router {
    by_type: foldhash::HashMap<Option<Arc<str>>, Readers>,
}

/// Patterns, with their sources compiled.
type Readers = BTreeMap<Pattern, Vec<Expression>>;

impl Router {
    /// A router for these patterns.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Self {
        let mut router = Self::default();
        for pattern in patterns {
            if let Ok(readers) = pattern.sources.iter().map(|source| Expression::compile(source, &[])).collect() {
                router.add(pattern.clone(), readers);
            }
        }
        router
    }

    /// A router for one workflow, whose expressions are compiled already.
    pub(crate) fn of(definition: &Definition) -> Self {
        let mut router = Self::default();
        for filter in definition.filters() {
            let expected = filter.correlations.iter().filter(|correlation| correlation.expect.is_some());
            router.add(Pattern::of(filter), expected.map(|correlation| correlation.from.clone()).collect());
        }
        router
    }

    fn add(&mut self, pattern: Pattern, readers: Vec<Expression>) {
        self.by_type.entry(pattern.event_type.clone()).or_default().insert(pattern, readers);
    }

    /// Every topic that a listener for `event` can have.
    pub fn routes(&self, event: &CloudEvent, now: Time) -> Vec<Route> {
        let types = [Some(event.text("type").into()), None];
        let candidates = types.iter().filter_map(|event_type| self.by_type.get(event_type)).flatten();
        let route = |(pattern, readers): (&Pattern, &Vec<Expression>)| {
            let values = readers.iter().map(|from| from.evaluate(event.envelope(), &NoVariables(now)).ok());
            Some(Route { topic: pattern.topic(values.collect::<Option<Vec<_>>>()?), retained: !readers.is_empty() })
        };
        candidates.filter_map(route).collect()
    }
}

struct NoVariables(Time);

impl Scope for NoVariables {
    fn variable(&self, _: &str) -> Value {
        Value::Null
    }

    fn now(&self) -> Time {
        self.0
    }
}

impl Definition {
    /// The pattern of every filter in this workflow and its schedule.
    pub fn patterns(&self) -> Vec<Pattern> {
        self.filters().map(Pattern::of).collect()
    }

    fn filters(&self) -> impl Iterator<Item = &EventFilter> {
        let listens = self.tasks.iter().filter_map(|task| match &task.kind {
            TaskKind::Listen(listen) => Some(&listen.to),
            _ => None,
        });
        let scheduled = self.schedule.iter().filter_map(|schedule| match &schedule.trigger {
            Trigger::On(strategy, _) => Some(strategy),
            _ => None,
        });
        let strategies = listens.chain(scheduled).flat_map(|strategy| [Some(strategy), strategy.until_events()]);
        strategies.flatten().flat_map(|strategy| &strategy.filters)
    }
}

impl Strategy {
    pub(crate) fn until_events(&self) -> Option<&Strategy> {
        if let Some(Until::Events(strategy)) = &self.until { Some(strategy) } else { None }
    }
}

/// The same for equal values, whatever their order of keys or spelling of numbers.
pub fn digest(value: &Value) -> Uuid {
    fn canonical(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(canonical).collect(),
            Value::Object(members) => {
                let mut sorted: Vec<_> = members.iter().map(|(key, member)| (key.clone(), canonical(member))).collect();
                sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                Value::object(sorted)
            }
            _ => {
                let exact = |n: i128| i64::try_from(n).map(Value::from).or(u64::try_from(n).map(Value::from)).ok();
                value.as_integer().and_then(exact).unwrap_or_else(|| value.clone())
            }
        }
    }
    Uuid::new_v5(&Uuid::nil(), canonical(value).to_json().as_bytes())
}
