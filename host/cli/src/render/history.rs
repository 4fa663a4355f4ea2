//! Entries of history, one to a line.

use std::time::Duration;

use windlass::{Entry, Happening, Problem, Span, Value};
use windlass_core::problem::shortened;

use super::{safe, short_digest};

/// `pay › charge` for `/do/1/pay/try/0/charge`.
pub fn task_names(path: &str) -> String {
    let segments: Vec<_> = path.split('/').collect();
    let names = segments.windows(2).filter(|pair| pair[0].parse::<u32>().is_ok() || pair[0] == "functions");
    Some(itertools::join(names.map(|pair| pair[1].replace("~1", "/").replace("~0", "~")), " › "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| path.into())
}

/// How much of a workflow's data a line has room for.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    Brief,
    Whole,
}

impl Room {
    fn fit(self, data: &Value, letters: usize) -> String {
        match (self, data.get("truncated"), data.get("start").and_then(Value::as_str)) {
            (Self::Whole, ..) => data.to_json(),
            (Self::Brief, Some(bytes), Some(start)) => format!("{}… ({bytes} bytes)", shortened(start, 100)),
            (Self::Brief, ..) => shortened(&data.to_json(), letters),
        }
    }
}

fn deployment(place: Option<&Value>) -> String {
    let text = |member| place.and_then(|place| place.get(member)?.as_str()).unwrap_or_default();
    format!("{} of {}", text("workflow"), short_digest(text("deployment")))
}

fn detail(entry: &Entry, data: &Value, room: Room) -> String {
    let text = |member| data.get(member).map(Value::to_plain_text).unwrap_or_default();
    let payload = |member| data.get(member).map(|payload| room.fit(payload, 100)).unwrap_or_default();
    let span = |member| Span(Duration::from_millis(text(member).parse().unwrap_or(0)));
    match (entry.event, Problem::try_from(data.clone())) {
        (Happening::Faulted | Happening::Suspended | Happening::Cancelled, Ok(problem)) if room == Room::Brief => {
            problem.to_string()
        }
        (Happening::Retrying, _) => format!("attempt {} in {}", text("attempt"), span("delayMs")),
        (Happening::ChildStarted, _) if room == Room::Brief => format!("{} as {}", text("workflow"), text("id")),
        (Happening::ChildStarted, _) => format!("{} as {}  {}", text("workflow"), text("id"), payload("input")),
        (Happening::EventConsumed | Happening::EventUnread, _) => {
            format!("{} from {}  {}", text("type"), text("source"), payload("data"))
        }
        (Happening::Compensating, _) => String::new(),
        (Happening::CompensationSkipped, _) => format!("{} compensation handlers did not run", text("count")),
        (Happening::Logged, _) => format!("{}: {}", text("level"), text("message")),
        (Happening::Claimed, _) => {
            format!("by {}{}", text("ownerId"), if text("afterCrash") == "true" { ", after a crash" } else { "" })
        }
        (Happening::Dequeued, _) => format!("after {} in the queue", span("queuedMs")),
        (Happening::Migrated, _) => format!("from {} to {}", deployment(data.get("from")), deployment(data.get("to"))),
        (Happening::Rerun, _) if data.get("source").is_some() => {
            format!("of {}, from {}", text("source"), task_names(&text("task")))
        }
        (Happening::Rerun, _) => format!("as {}, from {}", text("rerun"), task_names(&text("task"))),
        (Happening::Replied, _) if data.get("problem").is_some() => {
            format!("to {}, with the refusal {}", text("id"), payload("problem"))
        }
        (Happening::Replied, _) => format!("to {}  {}", text("id"), payload("reply")),
        (Happening::Dropped, _) => format!("{} older entries, to keep history within its limit", text("count")),
        (Happening::Started, _) if entry.activity.as_deref() == Some("Delay") => format!("until {}", text("dueAt")),
        _ => room.fit(data, 200),
    }
}

/// What happened, to which task, and the start of the detail.
pub fn describe(entry: &Entry) -> String {
    line(entry, Room::Brief)
}

/// The same with nothing cut, and further lines for a task's input and the `$context` after it.
pub fn describe_in_full(entry: &Entry) -> String {
    let extras = [("input", &entry.input), ("context", &entry.context)];
    let extras = extras.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?.to_json())));
    let extras = extras.map(|(name, value)| format!("\n    {name:<8} {}", safe(&value)));
    line(entry, Room::Whole) + &extras.collect::<String>()
}

fn line(entry: &Entry, room: Room) -> String {
    let event = match entry.event {
        Happening::OutcomeUnknown => "unknown".into(),
        Happening::ChildStarted => "child".into(),
        Happening::EventConsumed => "event".into(),
        Happening::CancelRequested => "cancelling".into(),
        Happening::EventUnread => "unread".into(),
        Happening::Compensating => "undoing".into(),
        Happening::Compensated => "undone".into(),
        Happening::CompensationSkipped => "not undone".into(),
        event => format!("{event:?}").to_lowercase(),
    };
    let task =
        entry.task.iter().zip(&entry.activity).map(|(task, activity)| format!("{} ({activity})", task_names(task)));
    let parts = task.chain(entry.data.iter().map(|data| detail(entry, data, room)));
    let parts = parts.chain(entry.by.iter().map(|by| format!("(by {by})")));
    safe(format!("{event:<10} {}", itertools::join(parts, "  ")).trim_end())
}
