//! Entries of history, one to a line.

use std::time::Duration;

use windlass::{Entry, Happening, Problem, Span, Value};
use windlass_core::problem::shortened;

use super::safe;

/// `pay › charge` for `/do/1/pay/try/0/charge`.
pub fn task_names(path: &str) -> String {
    let segments: Vec<_> = path.split('/').collect();
    let names = segments.windows(2).filter(|pair| pair[0].parse::<u32>().is_ok() || pair[0] == "functions");
    Some(itertools::join(names.map(|pair| pair[1].replace("~1", "/").replace("~0", "~")), " › "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| path.into())
}

fn detail(entry: &Entry, data: &Value) -> String {
    let text = |member| {
        data.get(member).map(|value| value.as_str().map_or_else(|| value.to_json(), String::from)).unwrap_or_default()
    };
    match (entry.event, Problem::try_from(data.clone())) {
        (Happening::Faulted | Happening::Suspended | Happening::Cancelled, Ok(problem)) => problem.to_string(),
        (Happening::Retrying, _) => format!(
            "attempt {} in {}",
            text("attempt"),
            Span(Duration::from_millis(text("delayMs").parse().unwrap_or(0)))
        ),
        (Happening::ChildStarted, _) => format!("{} as {}", text("workflow"), text("id")),
        (Happening::EventConsumed | Happening::EventUnread, _) => {
            format!("{} from {}  {}", text("type"), text("source"), shortened(&text("data"), 100))
        }
        (Happening::Compensating, _) => String::new(),
        (Happening::CompensationSkipped, _) => format!("{} compensation handlers did not run", text("count")),
        (Happening::Logged, _) => format!("{}: {}", text("level"), text("message")),
        (Happening::Claimed, _) => {
            format!("by {}{}", text("ownerId"), if text("afterCrash") == "true" { ", after a crash" } else { "" })
        }
        (Happening::Started, _) if entry.activity.as_deref() == Some("Delay") => format!("until {}", text("dueAt")),
        _ if data.get("truncated").is_some() => {
            format!("{}… ({} bytes)", shortened(&text("start"), 100), text("truncated"))
        }
        _ => shortened(&data.to_json(), 200),
    }
}

/// What happened, to which task, and the detail.
pub fn describe(entry: &Entry) -> String {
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
    let parts = task.chain(entry.data.iter().map(|data| detail(entry, data)));
    safe(format!("{event:<10} {}", itertools::join(parts, "  ")).trim_end())
}
