//! The append-only record of what an instance did. It is for people: nothing is replayed from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::saved::stamp;
use crate::{Time, Value};

/// Larger inputs and outputs are cut in history.
const DATA_BYTES: usize = 2 << 10;
/// Errors get more room, for their tracebacks.
const ERROR_BYTES: usize = 64 << 10;

/// What an entry records. The order is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Happening {
    /// The instance or a task began. The data is its input, unless that is the previous task's output.
    Started,
    /// The data is the output.
    Completed,
    /// The data is the problem.
    Faulted,
    /// The instance or a task was cancelled.
    Cancelled,
    /// Its `if` did not hold.
    Skipped,
    /// A Retry waits. The data has `attempt`, `dueAt` and `delayMs`.
    Retrying,
    /// A call is made again after a crash, a shutdown or a takeover.
    Repeated,
    /// A call was interrupted, and may or may not have had its effect.
    OutcomeUnknown,
    /// The data has the child's `id` and `workflow`.
    ChildStarted,
    /// The data has the event's `id`, `source` and `type`.
    EventConsumed,
    /// The task's compensation handler begins.
    Compensating,
    /// A line from an activity. The data has `level` and `message`.
    Logged,
    /// Everything up to here is durable.
    Saved,
    /// Another host, or a new start of the same one, took the instance on. The data has `ownerId`.
    Claimed,
    /// The data is the problem, if one caused it.
    Suspended,
    /// An operator resumed the instance.
    Resumed,
    /// An operator or the parent asked the instance to cancel.
    CancelRequested,
}

/// One line of history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When, on the store's clock.
    #[serde(with = "stamp")]
    pub at: Time,
    /// What happened.
    pub event: Happening,
    /// The task's path; absent for the instance as a whole.
    pub task: Option<Arc<str>>,
    /// The task's activity, such as `Retry` or `payments.charge`.
    pub activity: Option<Arc<str>>,
    /// What [`Happening`] says. Cut data is `{"truncated": BYTES, "start": TEXT}`.
    pub data: Option<Value>,
}

impl Entry {
    /// An entry about the instance as a whole.
    pub fn new(at: Time, event: Happening, data: Option<&Value>) -> Self {
        let room = match event {
            Happening::Faulted | Happening::Suspended | Happening::Logged => ERROR_BYTES,
            _ => DATA_BYTES,
        };
        Self { at, event, task: None, activity: None, data: data.map(|data| preview(data, room)) }
    }
}

fn preview(data: &Value, room: usize) -> Value {
    if data.bytes() <= room {
        return data.clone();
    }
    let mut start = [0; 512];
    // Writing stops with an error once the buffer is full, which is the point.
    let _ = serde_json::to_writer(&mut start[..], data);
    let text = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    Value::object([("truncated", data.bytes().into()), ("start", text.into())])
}
