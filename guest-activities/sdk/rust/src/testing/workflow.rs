//! Running a workflow in a native test.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::engine::Engine;
use super::world::World;
use crate::Failure;
use crate::flow::Workflows;

/// Runs a workflow against mocks and a virtual clock, with no build and no host.
///
/// ```
/// # use std::time::Duration;
/// # use serde_json::{Value, json};
/// # use windlass_guest::testing::WorkflowTest;
/// # use windlass_guest::{Failure, flow};
/// windlass_guest::export!();
/// windlass_guest::workflows!(refund);
///
/// async fn refund(cents: u64) -> Result<Value, Failure> {
///     flow::listen("approved").await?;
///     flow::call("payments.refund", cents).await
/// }
///
/// # fn main() {
/// let run = WorkflowTest::new("shop", &WORKFLOWS)
///     .mock("payments.refund", |cents: u64| Ok(json!({"refunded": cents})))
///     .event(Duration::from_secs(3600), json!({"type": "approved"}))
///     .run("refund", 500);
/// assert_eq!(run.output()["refunded"], 500);
/// assert_eq!(run.elapsed, Duration::from_secs(3600));
/// # }
/// ```
///
/// The component's own activities run for real unless they are mocked. Only steps see the virtual clock:
/// `SystemTime` and `thread::sleep` are the machine's.
#[must_use]
pub struct WorkflowTest(World);

impl WorkflowTest {
    /// `component` is the name that `windlass.toml` gives it, with which the names of its functions begin.
    pub fn new(component: &str, workflows: &'static Workflows) -> Self {
        Self(World::new(component, workflows))
    }

    /// Answers each attempt of an activity or a child, by its full name. The mock of `http` gets
    /// `{method, url, query, headers, body}`, and gives the content of a 200.
    pub fn mock<In: DeserializeOwned, Out: Serialize>(
        mut self,
        name: &str,
        mut answer: impl FnMut(In) -> Result<Out, Failure> + 'static,
    ) -> Self {
        self.0.mocks.insert(name.into(), Box::new(move |input| crate::function::call(&mut answer, input)));
        self
    }

    /// Makes each attempt of an activity, a child or `http` take this long.
    pub fn takes(mut self, name: &str, duration: Duration) -> Self {
        self.0.durations.insert(name.into(), duration);
        self
    }

    /// Sends an event or a request at this time since the start. It has a `type`, and may have `data`, `subject` and
    /// other attributes.
    pub fn event(mut self, after: Duration, attributes: Value) -> Self {
        self.0.send(after, attributes);
        self
    }

    /// Cancels the instance at this time since the start.
    pub fn cancel(mut self, after: Duration) -> Self {
        self.0.cancel_at = Some(after);
        self
    }

    /// How much virtual time the instance gets; ten years by default.
    pub fn horizon(mut self, duration: Duration) -> Self {
        self.0.horizon = duration;
        self
    }

    /// Makes [`past_is_long`](crate::flow::past_is_long) true this many rounds after each start or restart.
    pub fn past_is_long_after(mut self, rounds: u32) -> Self {
        self.0.long_past_rounds = rounds;
        self
    }

    /// Runs the workflow until it ends, or nothing more can happen before the horizon.
    ///
    /// # Panics
    /// If the code panics, stalls, takes a step that needs a mock and has none, or makes 100,000 attempts of steps.
    /// Also if there is no such workflow, or if an activity has run for real and a mock that looks meant for it was
    /// never used.
    pub fn run(self, workflow: &str, input: impl Serialize) -> Run {
        let names: Vec<_> = self.0.workflows.workflow_names().collect();
        assert!(
            names.contains(&workflow),
            "the component has no workflow `{workflow}`; it has `{}`",
            names.join("`, `")
        );
        Engine::run(self.0, workflow, serde_json::to_value(input).expect("the input is JSON"))
    }
}

/// What a workflow did in a test.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// Where it got to.
    pub end: End,
    /// Each attempt of each step, in order.
    pub steps: Vec<Taken>,
    /// Its labels, as of the end.
    pub labels: BTreeMap<String, Value>,
    /// The answers to its queries, as of the end.
    pub queries: BTreeMap<String, Value>,
    /// The virtual time at which the last thing happened.
    pub elapsed: Duration,
}

/// Where a workflow got to.
#[derive(Debug, Default, PartialEq)]
pub enum End {
    /// It has not ended.
    #[default]
    Waiting,
    /// It returned this.
    Completed(Value),
    /// It failed, and its handlers have run.
    Faulted(Failure),
    /// It was cancelled, and its handlers have run.
    Cancelled,
    /// A compensation handler failed.
    Suspended(Failure),
}

/// An attempt of a step.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Taken {
    /// The full name of the activity or child, or the event's type. Other steps go by their kind: `http`, `sleep`,
    /// `reply`, `callback`, `block`, `compensation` or `save`.
    pub name: String,
    /// Its input. That of `reply` is the answer, or `{problem}`.
    pub input: Value,
    /// When it began.
    pub at: Duration,
}

impl Run {
    /// The workflow's output.
    ///
    /// # Panics
    /// If it has not completed.
    #[track_caller]
    pub fn output(&self) -> &Value {
        match &self.end {
            End::Completed(output) => output,
            other => panic!("the workflow has not completed: {other:?}"),
        }
    }

    /// The input of each attempt of the steps with this [name](Taken::name).
    pub fn inputs(&self, name: &str) -> Vec<Value> {
        self.steps.iter().filter(|step| step.name == name).map(|step| step.input.clone()).collect()
    }
}
