//! A whole workflow.

use serde_json::{Value as Json, json};

use super::data::object_or_expression;
use super::{Activities, Events, Length, Overlap, Step};
use crate::definition::WorkflowName;

/// A workflow under construction. Mistakes in it are reported when it is deployed.
///
/// ```
/// # use windlass_core::builder::*;
/// let review = Workflow::new("review")
///     .then(Listen::new("submitted").name("draft"))
///     .then(Listen::new(Events::any(["approved", "rejected"]).envelope()).name("inReview"))
///     .then(Switch::new().case(r#".[0].type == "rejected""#, "draft").name("decide"))
///     .then(call("site.publish"));
/// # assert!(windlass_core::load::load("review", &review.to_source()).definition.is_some());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Workflow(Step);

impl Workflow {
    /// An empty workflow in the namespace `default`, with the version `1.0.0`.
    pub fn new(name: impl Into<String>) -> Self {
        let document = json!({"dsl": "1.0.3", "namespace": "default", "name": name.into(), "version": "1.0.0"});
        Self(Step::new("", json!({"document": document})).append(&["do"], Vec::<Step>::new()))
    }

    fn set(self, path: &[&str], value: impl Into<Json>) -> Self {
        Self(self.0.set(path, value))
    }

    /// Adds activities at the end.
    pub fn then(self, activities: impl Activities) -> Self {
        Self(self.0.append(&["do"], activities))
    }

    /// Sets the namespace, in which children are also looked for.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.set(&["document", "namespace"], namespace.into())
    }

    /// Sets the semantic version.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.set(&["document", "version"], version.into())
    }

    /// Replaces the input with an expression or data.
    pub fn input(self, from: impl Into<Json>) -> Self {
        self.set(&["input", "from"], object_or_expression(from.into()))
    }

    /// Replaces the output with an expression or data.
    pub fn output(self, shape: impl Into<Json>) -> Self {
        self.set(&["output", "as"], object_or_expression(shape.into()))
    }

    /// Checks the input against a JSON Schema.
    pub fn input_schema(self, schema: impl Into<Json>) -> Self {
        Self(self.0.input_schema(schema))
    }

    /// Checks the output against a JSON Schema.
    pub fn output_schema(self, schema: impl Into<Json>) -> Self {
        Self(self.0.output_schema(schema))
    }

    /// Faults an instance that takes longer than this, downtime included.
    pub fn timeout(self, after: impl Into<Length>) -> Self {
        Self(self.0.timeout(after))
    }

    /// Suspends an instance at an uncaught error, before anything is compensated.
    pub fn suspend_on_fault(self) -> Self {
        self.set(&["document", "metadata", "onFault"], "suspend")
    }

    /// Indexes each instance under what an expression such as `${ $context.plan }` gives at its last save.
    pub fn label(self, name: &str, value: impl Into<Json>) -> Self {
        self.set(&["document", "metadata", "labels", name], value)
    }

    /// Lets callers read what an expression such as `${ $context.status }` gives at an instance's last save.
    pub fn query(self, name: &str, value: impl Into<Json>) -> Self {
        self.set(&["document", "metadata", "queries", name], value)
    }

    /// Runs at most `concurrency` instances with the same `key`, such as `${ .customer }`, in the order of their starts.
    pub fn queue(self, key: impl Into<Json>, concurrency: u32) -> Self {
        self.set(&["document", "metadata", "queue"], json!({"key": key.into(), "concurrency": concurrency}))
    }

    /// Keeps all inputs and outputs out of history.
    pub fn hide_data(self) -> Self {
        self.set(&["document", "metadata", "hideData"], true)
    }

    /// Declares a secret that its HTTP calls use.
    pub fn secret(self, name: impl Into<String>) -> Self {
        let mut secrets = self.0.get("/use/secrets").and_then(Json::as_array).cloned().unwrap_or_default();
        secrets.push(name.into().into());
        self.set(&["use", "secrets"], secrets)
    }

    /// Starts an instance at the times of a cron pattern, such as `30 2 * * *`.
    pub fn cron(self, pattern: impl Into<String>) -> Self {
        self.set(&["schedule", "cron"], pattern.into())
    }

    /// Reads the cron pattern in this IANA time zone in place of UTC.
    pub fn timezone(self, zone: impl Into<String>) -> Self {
        self.set(&["document", "metadata", "timezone"], zone.into())
    }

    /// Starts an instance at this interval.
    pub fn every(self, period: impl Into<Length>) -> Self {
        self.set(&["schedule", "every"], period.into().0)
    }

    /// Starts an instance this long after the previous one ends.
    pub fn after(self, pause: impl Into<Length>) -> Self {
        self.set(&["schedule", "after"], pause.into().0)
    }

    /// Starts an instance when these events arrive.
    pub fn on(self, events: impl Into<Events>) -> Self {
        let Events { strategy, read } = events.into();
        let scheduled = self.set(&["schedule", "on"], strategy);
        read.into_iter().fold(scheduled, |workflow, read| workflow.set(&["schedule", "read"], read))
    }

    /// Says what a slot of `cron` or `every` does while the previous run is under way.
    pub fn overlap(self, overlap: Overlap) -> Self {
        let word = match overlap {
            Overlap::Wait => "wait",
            Overlap::Skip => "skip",
            Overlap::Allow => "allow",
        };
        self.set(&["document", "metadata", "overlap"], word)
    }

    /// Its namespace, name and version.
    pub fn name(&self) -> WorkflowName {
        let [namespace, name, version] = ["/document/namespace", "/document/name", "/document/version"]
            .map(|pointer| self.0.get(pointer).and_then(Json::as_str).unwrap_or_default().to_owned());
        WorkflowName { namespace, name, version }
    }

    /// The workflow as an Open Workflow DSL document in JSON.
    pub fn to_source(&self) -> String {
        format!("{:#}", self.0.to_json(&self.name().namespace))
    }
}
