//! Workflows in code. Each is a fixed document with a task for every kind of step, from which its body picks.
//!
//! `docs/code-protocol.md` has what the body is told and what it may answer.

use std::sync::LazyLock;

use crate::definition::{CodePart, CodeSource, TaskKind};
use crate::{Invalid, Value};

/// The member of `document.metadata` that names the body.
pub(crate) const METADATA_KEY: &str = "$code";
/// The variable that holds a step's command.
pub(crate) const STEP: &str = "step";
/// Stands for the activity that the step names.
pub(crate) const ANY_ACTIVITY: &str = "$activity";
/// How a listener in code reads an event's type.
pub(crate) const TYPE_SOURCE: &str = ".type | .";

static STEPS: LazyLock<Value> =
    LazyLock::new(|| crate::load::parse_data("steps.yaml", include_str!("steps.yaml")).expect("the file is ours"));

/// What `call` means with this name.
pub(crate) fn kind_of(name: &str) -> Option<TaskKind> {
    Some(match name {
        "$main" => TaskKind::Code(CodePart::Main),
        "$block" => TaskKind::Code(CodePart::Block),
        "$undo" => TaskKind::Code(CodePart::Undo),
        ANY_ACTIVITY | "reply" | "callback" => TaskKind::Call { activity: name.into(), with: None },
        _ => return None,
    })
}

/// A workflow's name has no `_`, which the names of functions do.
pub fn as_name(identifier: &str) -> String {
    identifier.replace('_', "-")
}

/// The document of a workflow that a component describes, as JSON text for the loader.
///
/// # Errors
/// If the description has no name.
pub fn document(component: &str, description: &Value) -> Result<(CodeSource, String), Invalid> {
    let name = description.get("name").and_then(Value::as_str).ok_or_else(|| Invalid::new("a workflow has no name"))?;
    let given = |key: &str| description.get(key).filter(|value| !value.is_null()).cloned();
    let within = |key: &str, value: Option<Value>| value.map(|value| Value::object([(key, value)]));
    let members = |members: Vec<(&str, Option<Value>)>| {
        Value::object(members.into_iter().filter_map(|(key, value)| Some((key, value?))))
    };

    let body = Value::object([("component", component.into()), ("workflow", name.into())]);
    let settings = ["queue", "onFault", "timezone", "overlap", "hideData", "labels"].map(|key| (key, given(key)));
    let document = members(vec![
        ("dsl", Some("1.0.3".into())),
        ("namespace", Some(as_name(component).into())),
        ("name", Some(as_name(name).into())),
        ("version", given("version").or_else(|| Some("1.0.0".into()))),
        ("summary", given("description")),
        ("metadata", Some(members([&[(METADATA_KEY, Some(body))], &settings[..]].concat()))),
    ]);
    let workflow = members(vec![
        ("document", Some(document)),
        ("input", within("schema", within("document", given("input")))),
        ("use", within("secrets", given("secrets"))),
        ("schedule", given("schedule")),
        ("timeout", within("after", given("timeout"))),
        ("do", Some(STEPS.clone())),
    ]);
    Ok((CodeSource { component: component.into(), workflow: name.into() }, workflow.to_json()))
}
