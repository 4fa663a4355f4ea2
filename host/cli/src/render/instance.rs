//! Instances, in a list and in full.

use windlass::{ActiveTask, InstanceSummary, InstanceView, Status, Value};
use windlass_core::problem::shortened;

use super::history::task_names;
use super::{safe_lines, table, time};

pub fn list(instances: &[InstanceSummary]) -> String {
    let row = |instance: &InstanceSummary| {
        [
            instance.id.clone(),
            instance.workflow.clone(),
            instance.status.to_string(),
            time(instance.created_at),
            instance.owner_id.clone().unwrap_or_default(),
            instance.task.as_deref().map(task_names).unwrap_or_default(),
            instance.error_type.clone().unwrap_or_default(),
        ]
    };
    table(
        [["ID", "WORKFLOW", "STATUS", "STARTED", "OWNER", "TASK", "ERROR"].map(String::from)]
            .into_iter()
            .chain(instances.iter().map(row)),
    )
}

fn data(value: &Value) -> String {
    shortened(&value.to_json(), 2000)
}

pub fn waiting(task: &ActiveTask) -> String {
    let what = match (task.waits_for.as_str(), &task.child) {
        (_, Some(child)) => format!("child {child}"),
        ("call", _) => format!("a call of {}", task.activity),
        ("retry", _) => format!("attempt {}", task.attempt.unwrap_or(1)),
        ("event", _) if task.events.is_empty() => "an event".into(),
        ("event", _) => format!("an event of type {}", task.events.join(" or ")),
        ("timer", _) => "a timer".into(),
        ("operator", _) => "`windlass resume`".into(),
        _ => "its turn".into(),
    };
    format!(
        "{what} at {}{}",
        task_names(&task.task),
        task.until.map(|until| format!(", until {}", time(until))).unwrap_or_default()
    )
}

pub fn full(view: &InstanceView) -> String {
    let owner =
        view.owner_id.iter().zip(view.owned_until).map(|(id, until)| format!("{id}, until {}", time(until))).next();
    let mut rows = vec![
        ("id", Some(view.id.clone())),
        ("workflow", Some(format!("{}.{}@{}", view.namespace, view.workflow, view.version))),
        ("status", Some(view.status.to_string())),
        ("parent", view.parent.clone()),
        ("owner", owner.or(Some("none".into()))),
        ("started", Some(time(view.created_at))),
        ("saved", Some(time(view.updated_at))),
        ("deployment", Some(view.deployment.clone())),
        ("components", Some(view.components.clone()).filter(|components| *components != view.deployment)),
        ("blocked", view.blocked.clone()),
        ("inbox", view.has_mail.then(|| "has a command or event that no host has acted on yet".into())),
        ("input", Some(data(&view.input))),
        ("output", (view.status == Status::Completed).then(|| data(&view.output))),
    ];
    for task in &view.waiting_for {
        rows.extend([("waits for", Some(waiting(task))), ("  with input", task.input.as_ref().map(data))]);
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
