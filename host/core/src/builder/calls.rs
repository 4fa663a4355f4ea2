//! Activities with nothing inside them.

use serde_json::{Value as Json, json};

use super::data::object_or_expression;
use super::{Length, Step};
use crate::definition::WorkflowName;

activity! {
    /// A call of a custom activity, made by [`call`].
    Call
}

/// Calls `COMPONENT.FUNCTION`, or the native activity with this name. It gets the task's input.
pub fn call(activity: impl Into<String>) -> Call {
    let activity = activity.into();
    let function = activity.rsplit('.').next().unwrap_or_default();
    Call(Step::new(function, json!({"call": activity})))
}

impl Call {
    /// Passes this object in place of the task's input.
    pub fn with(self, arguments: impl Into<Json>) -> Self {
        self.option(&["with"], arguments)
    }
}

activity! {
    /// Starts a child workflow, and waits for its output or error.
    CallWorkflow
}

activity! {
    /// Starts a child workflow, and passes its own input on at once. `$task.child` is the child's id.
    InvokeWorkflow
}

macro_rules! child_options {
    ($activity:ident, $run:tt) => {
        impl $activity {
            /// The latest version of the workflow with this name, which may be `${ }`, in the parent's namespace.
            pub fn new(workflow: impl Into<String>) -> Self {
                let name = workflow.into();
                let stem = if crate::load::embedded(&name).is_some() { "child" } else { &name };
                let child = json!({"namespace": null, "name": name, "version": WorkflowName::LATEST});
                Self(Step::new(stem, json!({"run": $run})).set(&["run", "workflow"], child))
            }

            /// Looks for the child in another namespace.
            pub fn namespace(self, namespace: impl Into<String>) -> Self {
                self.option(&["run", "workflow", "namespace"], namespace.into())
            }

            /// Starts this version.
            pub fn version(self, version: impl Into<String>) -> Self {
                self.option(&["run", "workflow", "version"], version.into())
            }

            /// Gives the child this object in place of the task's input.
            pub fn with(self, input: impl Into<Json>) -> Self {
                self.option(&["run", "workflow", "input"], input)
            }
        }
    };
}

child_options!(CallWorkflow, {});
child_options!(InvokeWorkflow, {"await": false});

unit_activity! {
    /// Saves the instance, and passes its input on.
    PersistencePoint = Step::new("persistencePoint", json!({"call": "persistencePoint"}))
}

unit_activity! {
    /// Suspends the instance until an operator resumes it.
    Suspend = Step::new("suspend", json!({"call": "suspend"}))
}

activity! {
    /// Replaces the data.
    Assign
}

impl Assign {
    /// A string is an expression; anything else is data that may hold `${ }`.
    pub fn new(value: impl Into<Json>) -> Self {
        Self(Step::new("assign", json!({"set": object_or_expression(value.into())})))
    }
}

activity! {
    /// Waits on a durable timer, and passes its input on.
    Delay
}

impl Delay {
    /// Waits this long.
    pub fn new(length: impl Into<Length>) -> Self {
        Self(Step::new("delay", json!({"wait": length.into().0})))
    }
}
