//! The topics that lead a broadcast to its listeners without asking each of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{CloudEvent, digest, other_spelling};
use crate::definition::{AttributeTest, Definition, EventFilter, Strategy, TaskKind, Template, Trigger, Until};
use crate::expression::{Expression, Scope};
use crate::{Time, Value, stored_wrapper};

/// An event has no more topics than this under one pattern, whatever the spellings of its attributes.
const MOST_SPELLINGS: usize = 16;

/// An event type together with the values that a listener expects of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic(pub Uuid);

stored_wrapper!(Topic);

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
            AttributeTest::Equals(Template::Literal(text)) if &**name == "type" => text.as_str().map(Arc::from),
            _ => None,
        });
        let expected = filter.correlations.iter().filter(|correlation| correlation.expect.is_some());
        Self { event_type, sources: expected.map(|correlation| correlation.from.source().into()).collect() }
    }

    /// Whether a listener gets events from before it began. Code names its types at run time, by a correlation that
    /// stands for no more than the `type` of a filter.
    pub(crate) fn is_retained(&self) -> bool {
        match &self.sources[..] {
            [only] => &**only != crate::code::TYPE_SOURCE,
            sources => !sources.is_empty(),
        }
    }

    pub(crate) fn topic(&self, values: impl IntoIterator<Item = Value>) -> Topic {
        let sources = self.sources.iter().cloned().map(Value::from).collect();
        Topic(digest(&vec![self.event_type.clone().into(), sources, values.into_iter().collect()].into()))
    }
}

/// A topic of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let mut routes = Vec::new();
        for (pattern, readers) in candidates {
            let retained = pattern.is_retained();
            let spellings = correlated_values(readers, event, now).into_iter();
            routes.extend(spellings.map(|values| Route { topic: pattern.topic(values), retained }));
        }
        routes
    }
}

/// What `readers` find in an event, in each spelling that a listener may expect. Nothing if one finds nothing.
fn correlated_values(readers: &[Expression], event: &CloudEvent, now: Time) -> Vec<Vec<Value>> {
    let mut spellings = vec![Vec::new()];
    for from in readers {
        let found = from.evaluate(event.envelope(), &NoVariables(now)).unwrap_or_default();
        if found.is_null() {
            return Vec::new();
        }
        let extended = |value: &Value| -> Vec<_> {
            spellings.iter().map(|earlier| [&earlier[..], std::slice::from_ref(value)].concat()).collect()
        };
        let other = other_spelling(&found).filter(|_| reads_attributes(from) && spellings.len() < MOST_SPELLINGS);
        spellings = [found].iter().chain(&other).flat_map(extended).collect();
    }
    spellings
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

/// Whether the `from` of a correlation reads only attributes, whose numbers may have been sent as text.
pub(crate) fn reads_attributes(from: &Expression) -> bool {
    !from.source().contains("data")
}
