//! One workflow that a component exports, and its settings.

use std::any::TypeId;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use super::body::{Boxed, Outcome};
use super::command::{Json, to_json};
use crate::Failure;
use crate::function::from_json;

/// One workflow. Its methods are the options of [`workflows!`](crate::workflows).
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Workflow {
    pub(super) name: &'static str,
    description: Option<&'static str>,
    version: Option<&'static str>,
    input: Option<JsonText>,
    secrets: Option<&'static [&'static str]>,
    schedule: Option<Schedule>,
    timeout: Option<&'static str>,
    queue: Option<Queue>,
    labels: Option<JsonText>,
    on_fault: Option<&'static str>,
    timezone: Option<&'static str>,
    overlap: Option<&'static str>,
    hide_data: Option<bool>,
    #[serde(skip)]
    pub(super) function_type: fn() -> TypeId,
    #[serde(skip)]
    pub(super) start: fn(Json) -> Boxed<'static, Outcome>,
}

#[derive(Clone, Copy, Debug)]
struct JsonText(&'static str);

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let misfit = |error| serde::ser::Error::custom(format!("{error}: {}", self.0));
        serde_json::from_str::<Json>(self.0).map_err(misfit)?.serialize(serializer)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
enum Schedule {
    Cron(&'static str),
    Every(&'static str),
    #[serde(untagged)]
    Any(JsonText),
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Queue {
    key: &'static str,
    concurrency: u32,
}

impl Workflow {
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        function_type: fn() -> TypeId,
        start: fn(Json) -> Boxed<'static, Outcome>,
    ) -> Self {
        Self {
            name,
            description: None,
            version: None,
            input: None,
            secrets: None,
            schedule: None,
            timeout: None,
            queue: None,
            labels: None,
            on_fault: None,
            timezone: None,
            overlap: None,
            hide_data: None,
            function_type,
            start,
        }
    }

    /// Its name, if that is not the Rust function's. Either way, `_` becomes `-`.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Its summary.
    pub const fn description(self, text: &'static str) -> Self {
        Self { description: Some(text), ..self }
    }

    /// Its semantic version; 1.0.0 by default.
    pub const fn version(self, version: &'static str) -> Self {
        Self { version: Some(version), ..self }
    }

    /// A JSON Schema, against which the host checks a start.
    pub const fn input_schema(self, json: &'static str) -> Self {
        Self { input: Some(JsonText(json)), ..self }
    }

    /// The secrets that its `http` steps send.
    pub const fn secrets(self, names: &'static [&'static str]) -> Self {
        Self { secrets: Some(names), ..self }
    }

    /// Starts it at these times, such as `30 2 * * *`, with the input `{scheduledAt}`.
    pub const fn cron(self, times: &'static str) -> Self {
        Self { schedule: Some(Schedule::Cron(times)), ..self }
    }

    /// Starts it at this interval, such as `PT1H`, with the input `{scheduledAt}`.
    pub const fn every(self, interval: &'static str) -> Self {
        Self { schedule: Some(Schedule::Every(interval)), ..self }
    }

    /// Any `schedule` of the workflow language, as JSON.
    pub const fn schedule(self, json: &'static str) -> Self {
        Self { schedule: Some(Schedule::Any(JsonText(json))), ..self }
    }

    /// The IANA zone of [`cron`](Self::cron); UTC by default.
    pub const fn timezone(self, zone: &'static str) -> Self {
        Self { timezone: Some(zone), ..self }
    }

    /// What a scheduled start does while the run before is under way: `wait` (the default), `skip` or `allow`.
    pub const fn overlap(self, rule: &'static str) -> Self {
        Self { overlap: Some(rule), ..self }
    }

    /// Bounds the whole workflow by a duration, such as `P30D`.
    pub const fn timeout(self, duration: &'static str) -> Self {
        Self { timeout: Some(duration), ..self }
    }

    /// Runs at most `concurrency` instances with the same key at once. The key is an expression on the input, such
    /// as `${ .customer }`.
    pub const fn queue(self, key: &'static str, concurrency: u32) -> Self {
        Self { queue: Some(Queue { key, concurrency }), ..self }
    }

    /// Labels that it has from its start, as a JSON object of expressions on the input.
    pub const fn labels(self, json: &'static str) -> Self {
        Self { labels: Some(JsonText(json)), ..self }
    }

    /// An uncaught failure suspends the instance, with nothing undone, instead of faulting it.
    pub const fn suspend_on_fault(self) -> Self {
        Self { on_fault: Some("suspend"), ..self }
    }

    /// Keeps its steps' data out of history.
    pub const fn hide_data(self) -> Self {
        Self { hide_data: Some(true), ..self }
    }

    pub(super) fn describe(&self) -> String {
        serde_json::to_string(self)
            .unwrap_or_else(|error| panic!("an option of the workflow `{}` is not JSON: {error}", self.name))
    }
}

/// Starts a function with serde types on JSON text.
pub fn start<In: DeserializeOwned, Out: Serialize>(
    function: impl AsyncFnOnce(In) -> Result<Out, Failure> + 'static,
    input: Json,
) -> Boxed<'static, Outcome> {
    Box::pin(async move {
        let running = function(from_json("input", input.get())?);
        drop(input);
        to_json("output", &running.await?)
    })
}
