//! `windlass serve`, and the commands that operate it.

mod callbacks;
mod crowding;
mod deploying;
mod examples;
mod monitoring;
mod openapi;
mod operating;
mod repair;
mod requests;
mod roles;
mod serving;
mod signing_in;
mod tenants;
mod tls;
mod traces;
mod webhooks;
mod workers;

use serde_json::{Value, json};
use windlass_test_support::{Answer, workflow};

/// The body of a deployment of these workflows, each a name and its tasks.
fn bundle(workflows: &[(&str, &str)]) -> Value {
    let source = |(name, tasks): &(&str, &str)| json!({"file": format!("{name}.yaml"), "text": workflow(name, tasks)});
    json!({"workflows": workflows.iter().map(source).collect::<Value>()})
}

/// The `detail` of an RFC 9457 problem with this status.
#[track_caller]
fn problem(answer: Answer, status: u16) -> String {
    let problem = answer.json(status);
    assert_eq!(answer.headers["content-type"], "application/problem+json");
    assert!(problem["status"] == status && problem["title"].is_string() && problem["type"].is_string(), "{problem}");
    problem["detail"].as_str().unwrap().into()
}

fn go(id: &str, data: impl Into<Value>) -> Value {
    json!({"specversion": "1.0", "id": id, "source": "/test", "type": "go", "data": data.into()})
}
