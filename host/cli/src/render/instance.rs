//! Instances, in a list and in full.

use windlass::{ActiveTask, InstanceSummary, InstanceView, Status, Value, WaitingLetter};
use windlass_core::problem::shortened;

use super::history::task_names;
use super::{safe_lines, table, table_under, time};
use crate::failure::Outcome;

pub fn list(instances: &[InstanceSummary]) -> String {
    let row = |instance: &InstanceSummary| {
        [
            instance.id.clone(),
            instance.workflow.clone(),
            instance.status.to_string(),
            time(instance.created_at),
            instance.owner_id.clone().unwrap_or_default(),
            instance.task.as_deref().map(task_names).unwrap_or_default(),
            instance.error_type.clone().filter(|_| instance.status != Status::Cancelled).unwrap_or_default(),
        ]
    };
    table_under(["ID", "WORKFLOW", "STATUS", "STARTED", "OWNER", "TASK", "ERROR"], instances.iter().map(row))
}

fn data(value: &Value) -> String {
    shortened(&value.to_json(), 2000)
}

fn waiting(task: &ActiveTask, status: Status) -> String {
    let what = match (task.waits_for.as_str(), &task.child) {
        (_, Some(child)) => format!("child {child}"),
        ("call", _) => format!("a call of {}", task.activity),
        ("retry", _) => format!("attempt {}", task.attempt.unwrap_or(1)),
        ("event", _) if task.events.is_empty() => "an event".into(),
        ("event", _) => format!("an event of type {}", task.events.join(" or ")),
        ("timer", _) => "a timer".into(),
        ("operator", _) => "`windlass resume`".into(),
        ("start", _) => "the time of its start".into(),
        ("queue", _) => "its turn in the queue".into(),
        _ if status == Status::Suspended => "`windlass resume`".into(),
        _ => "its turn".into(),
    };
    format!(
        "{what} at {}{}",
        task_names(&task.task),
        task.until.map(|until| format!(", until {}", time(until))).unwrap_or_default()
    )
}

type Row = (&'static str, Option<String>);

/// A letter, and why it is still there.
fn letter_rows(letter: &WaitingLetter, view: &InstanceView) -> Vec<Row> {
    let arrival =
        format!("at {}{}", time(letter.at), letter.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default());
    let Some(event) = &letter.event else {
        return vec![("pending", Some(format!("{}, asked for {arrival}", letter.kind)))];
    };
    let text = |attribute| event.get(attribute).map(Value::to_plain_text).unwrap_or_default();
    let mut rows = vec![
        ("inbox", Some(format!("{} {} from {}, {arrival}", letter.kind, text("type"), text("source")))),
        ("  data", event.get("data").filter(|given| !given.is_null()).map(data)),
    ];
    for objection in &letter.objections {
        rows.push(("  not taken", Some(format!("by {}: {}", task_names(&objection.task), objection.reason))));
    }
    if letter.objections.is_empty() {
        let reason = match view.status {
            Status::Suspended | Status::Faulted => format!("the instance is {}", view.status),
            _ if view.has_mail => "no host has looked at the inbox since".into(),
            _ => "nothing listens now".into(),
        };
        rows.push(("  not taken", Some(reason)));
    }
    rows
}

fn lineage_rows(view: &InstanceView) -> [Row; 5] {
    [
        ("parent", view.parent.clone()),
        ("run", (view.run > 1).then(|| view.run.to_string())),
        ("previous run", view.previous_run.clone()),
        ("rerun of", view.rerun_of.clone()),
        ("rerun as", (!view.reruns.is_empty()).then(|| view.reruns.join(", "))),
    ]
}

fn state_rows(view: &InstanceView, queries: &[(&str, Outcome<Value>)]) -> Vec<Row> {
    let has_context = !view.context.is_null() && view.context != Value::object::<&str>([]);
    let mut rows = vec![("context", has_context.then(|| data(&view.context)))];
    for (name, value) in &view.labels {
        rows.push(("label", Some(format!("{name}={}", value.to_plain_text()))));
    }
    for (name, value) in queries {
        rows.push((
            "query",
            Some(value.as_ref().map_or_else(|failure| failure.cause(), |value| format!("{name}: {}", data(value)))),
        ));
    }
    rows
}

pub fn full(view: &InstanceView, queries: &[(&str, Outcome<Value>)], inbox: &[WaitingLetter]) -> String {
    let can_move = view.outdated && (view.resumable || !view.status.has_ended());
    let is_winding_up = view.winding_up && !view.status.has_ended();
    let owner =
        view.owner_id.iter().zip(view.owned_until).map(|(id, until)| format!("{id}, until {}", time(until))).next();
    let mut rows = vec![
        ("id", Some(view.id.clone())),
        ("workflow", Some(format!("{}.{}@{}", view.namespace, view.workflow, view.version))),
        ("status", Some(format!("{}{}", view.status, if is_winding_up { ", and winding up" } else { "" }))),
    ];
    rows.extend(lineage_rows(view));
    rows.extend([
        ("owner", owner.or(Some("none".into()))),
        ("started", Some(time(view.created_at))),
        ("saved", Some(time(view.updated_at))),
        ("deployment", Some(view.deployment.clone())),
        ("  outdated", can_move.then(|| "`windlass migrate` moves it to the newest".into())),
        ("components", Some(view.components.clone()).filter(|components| *components != view.deployment)),
        ("blocked", view.blocked.clone()),
        ("input", Some(data(&view.input))),
        ("output", (view.status == Status::Completed).then(|| data(&view.output))),
    ]);
    rows.extend(state_rows(view, queries));
    for task in &view.waiting_for {
        rows.extend([("waits for", Some(waiting(task, view.status))), ("  with input", task.input.as_ref().map(data))]);
    }
    rows.extend(inbox.iter().flat_map(|letter| letter_rows(letter, view)));
    if view.has_mail && inbox.is_empty() {
        rows.push(("inbox", Some("has a message that no host has acted on yet".into())));
    }
    if let Some(error) = &view.error {
        let text = |member| Some(error.text(member).to_owned()).filter(|text| !text.is_empty());
        rows.extend([
            ("error", Some(error.to_string())),
            ("  type", Some(format!("{} ({})", error.type_uri(), error.status()))),
            ("  at", text("instance")),
            ("  in child", text("child")),
        ]);
    }
    let traceback = view.error.as_ref().map(|error| error.text("traceback")).filter(|traceback| !traceback.is_empty());
    table(rows.into_iter().filter_map(|(label, value)| Some([label.into(), value?])))
        + &traceback.map(|traceback| format!("\n\n{}", safe_lines(traceback))).unwrap_or_default()
}
