//! What lies outside a workflow under test: mocks, and the events that come.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Value, json};

use crate::flow::{Event, Filter, Workflows};
use crate::{Failure, Function};

const TEN_YEARS: Duration = Duration::from_secs(3653 * 24 * 3600);

type Mock = dyn FnMut(&str) -> Result<String, Failure>;

pub(super) struct World {
    pub component: String,
    pub workflows: &'static Workflows,
    pub mocks: HashMap<String, Box<Mock>>,
    pub durations: HashMap<String, Duration>,
    pub cancel_at: Option<Duration>,
    pub horizon: Duration,
    pub long_past_rounds: u32,
    /// The names that a mock has answered for.
    mocked: BTreeSet<String>,
    /// The component's own activities that have run, for lack of a mock.
    real: BTreeSet<String>,
    /// Those not yet taken, by their time.
    events: Vec<Sent>,
}

struct Sent {
    at: Duration,
    event: Event,
    whole: Value,
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

impl World {
    pub fn new(component: &str, workflows: &'static Workflows) -> Self {
        Self {
            component: component.into(),
            workflows,
            mocks: HashMap::new(),
            durations: HashMap::new(),
            cancel_at: None,
            horizon: TEN_YEARS,
            long_past_rounds: u32::MAX,
            mocked: BTreeSet::new(),
            real: BTreeSet::new(),
            events: Vec::new(),
        }
    }

    pub fn send(&mut self, at: Duration, attributes: Value) {
        assert!(attributes["type"].is_string(), "an event needs a `type`: {attributes}");
        let mut event =
            json!({"specversion": "1.0", "id": format!("event-{}", self.events.len() + 1), "source": "/test"});
        for (name, value) in attributes.as_object().into_iter().flatten() {
            event[name] = value.clone();
        }
        let read = crate::function::from_json("the event", &event.to_string());
        let read = read.unwrap_or_else(|misfit| panic!("{misfit}: {attributes}"));
        let index = self.events.partition_point(|other| other.at <= at);
        self.events.insert(index, Sent { at, event: read, whole: event });
    }

    /// How many events lie before the first that the filter selects.
    pub fn place_of_event(&self, filter: &Filter) -> Option<usize> {
        self.events.iter().position(|sent| filter.selects(&sent.event))
    }

    /// When that event comes, or came.
    pub fn time_of_event(&self, filter: &Filter) -> Option<Duration> {
        Some(self.events[self.place_of_event(filter)?].at)
    }

    pub fn take_event(&mut self, filter: &Filter) -> Option<Value> {
        Some(self.events.remove(self.place_of_event(filter)?).whole)
    }

    pub fn name_of(&self, command: &Value) -> String {
        match (text(command, "do"), text(command, "name")) {
            ("child" | "spawn", name) if !name.contains('.') => format!("{}.{name}", self.component),
            (action, "") => action.into(),
            (_, name) => name.into(),
        }
    }

    /// How long an attempt takes and how it ends, for any step but a listen or a block.
    pub fn attempt(&mut self, command: &Value, attempt: u32) -> (Duration, Result<Value, Failure>) {
        let name = self.name_of(command);
        let input = &command["input"];
        let step = &command["step"];
        let outcome = match text(command, "do") {
            "sleep" => return (Duration::from_secs_f64(input.as_f64().unwrap_or_default()), Ok(Value::Null)),
            "call" => super::in_attempt(attempt, || self.call(&name, input)),
            "child" => self.call(&name, input),
            "http" => self.call(&name, input).map(|content| json!({"statusCode": 200, "content": content})),
            "spawn" | "emit" => Ok(format!("test-{step}").into()),
            "callback" => {
                Ok(json!({"url": format!("https://test.example/{step}"), "expiresAt": "2030-01-31T00:00:00Z"}))
            }
            _ => Ok(Value::Null),
        };
        (self.durations.get(&name).copied().unwrap_or_default(), outcome)
    }

    /// Panics if an activity has run for real, and a mock that looks meant for it was never used.
    pub fn check_mocks(&self) {
        let is_own = |mock: &str| self.workflows.names().any(|name| Some(name) == self.own_name(mock));
        let unused = self.mocks.keys().filter(|name| !self.mocked.contains(*name) && !is_own(name));
        for mock in unused {
            let (component, function) = mock.rsplit_once('.').unwrap_or(("", mock));
            let is_meant = |real: &&String| component == self.component || real.ends_with(&format!(".{function}"));
            if let Some(real) = self.real.iter().find(is_meant) {
                panic!("nothing used the mock `{mock}`, and `{real}` ran for real; rename or remove it");
            }
        }
    }

    fn own(&self, name: &str) -> Option<&'static Function> {
        self.workflows.activities.iter().find(|own| Some(own.name) == self.own_name(name))
    }

    /// `NAME` of `COMPONENT.NAME`, if that is this component.
    fn own_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&*self.component)?.strip_prefix('.')
    }

    fn call(&mut self, name: &str, input: &Value) -> Result<Value, Failure> {
        let own = self.own(name);
        let output = match (self.mocks.get_mut(name), own) {
            (Some(mock), _) => {
                self.mocked.insert(name.into());
                mock(&input.to_string())?
            }
            (None, Some(activity)) => {
                self.real.insert(name.into());
                activity.run(&input.to_string())?
            }
            (None, None) => panic!("nothing answers `{name}`: give it a `mock`"),
        };
        Ok(serde_json::from_str(&output)?)
    }
}
