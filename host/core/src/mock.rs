//! How a test mocks a child workflow: the child still starts, and is only a call of the mock.

use serde_json::json;

use crate::definition::WorkflowName;

/// What the name of such a mock begins with.
pub const PREFIX: &str = "workflow:";

/// The activity that, if a host has it, stands for all versions of a workflow.
pub fn activity_for(workflow: &WorkflowName) -> String {
    format!("{PREFIX}{}.{}", workflow.namespace, workflow.name)
}

/// The text of a workflow that only calls that activity.
pub fn stand_in(workflow: &WorkflowName) -> String {
    let WorkflowName { namespace, name, version } = workflow;
    let document = json!({"dsl": "1.0.3", "namespace": namespace, "name": name, "version": version});
    json!({"document": document, "do": [{"mock": {"call": activity_for(workflow)}}]}).to_string()
}
