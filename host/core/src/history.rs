//! The append-only record of what an instance did. It is for people: nothing is replayed from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::saved::{Decoded, Format1, Record};
use crate::{Time, Value, stored_enum, stored_struct};

/// Larger inputs and outputs are cut in history.
const DATA_BYTES: usize = 2 << 10;
/// Errors get more room, for their tracebacks.
const ERROR_BYTES: usize = 64 << 10;

/// What an entry records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
    /// The data has the event's `id`, `source`, `type` and `data`.
    EventConsumed,
    /// The task's compensation handler begins, as an activation of its own. The data has the one that it `undoes`.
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
    /// An event was sent to the instance, and no `listen` took it before the end. The data is as for a
    /// consumed one.
    EventUnread,
    /// The task's compensation handler has completed.
    Compensated,
    /// The instance was terminated, so handlers did not run, or not to their end. The data has their `count`.
    CompensationSkipped,
    /// Something that only a later release knows.
    #[serde(other)]
    Unknown,
}

stored_enum!(Happening {
    0 Started, 1 Completed, 2 Faulted, 3 Cancelled, 4 Skipped, 5 Retrying, 6 Repeated, 7 OutcomeUnknown,
    8 ChildStarted, 9 EventConsumed, 10 Compensating, 11 Logged, 12 Saved, 13 Claimed, 14 Suspended, 15 Resumed,
    16 CancelRequested, 17 EventUnread, 18 Compensated, 19 CompensationSkipped, 255 Unknown,
} else Unknown);

/// One line of history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// When, on the store's clock.
    pub at: Time,
    /// What happened.
    pub event: Happening,
    /// The task's path; absent for the instance as a whole.
    pub task: Option<Arc<str>>,
    /// The task's activity, such as `Retry` or `payments.charge`.
    pub activity: Option<Arc<str>>,
    /// What [`Happening`] says. Cut data is `{"truncated": BYTES, "start": TEXT}`.
    pub data: Option<Value>,
    /// The run of the task that this is about; 0 is the instance itself. Absent from entries of stored format 1.
    pub activation: Option<u64>,
    /// The activation of the task around it.
    pub parent: Option<u64>,
    /// Which item of the parent's `for`, or event of its `foreach`, the task runs for.
    pub index: Option<u32>,
    /// Which attempt of the parent's Retry the task runs in.
    pub attempt: Option<u32>,
}

stored_struct!(Entry { 1 at, 2 event, 3 task, 4 activity, 5 data, 6 activation, 7 parent, 8 index, 9 attempt });

impl Record for Entry {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        use Happening::*;
        #[rustfmt::skip]
        const HAPPENINGS: [Happening; 17] = [
            Started, Completed, Faulted, Cancelled, Skipped, Retrying, Repeated, OutcomeUnknown, ChildStarted,
            EventConsumed, Compensating, Logged, Saved, Claimed, Suspended, Resumed, CancelRequested,
        ];
        let entry = Self::new(old.time()?, old.one_of(&HAPPENINGS)?, None);
        Ok(Self {
            task: old.plain()?,
            activity: old.plain()?,
            data: old.option(Format1::value)?,
            activation: None,
            ..entry
        })
    }
}

impl Entry {
    /// An entry about the instance as a whole.
    pub fn new(at: Time, event: Happening, data: Option<&Value>) -> Self {
        let room = match event {
            Happening::Faulted | Happening::Suspended | Happening::Logged => ERROR_BYTES,
            // The event's data is cut already.
            Happening::EventConsumed | Happening::EventUnread => ERROR_BYTES,
            _ => DATA_BYTES,
        };
        let data = data.map(|data| preview(data, room));
        Self {
            at,
            event,
            task: None,
            activity: None,
            data,
            activation: Some(0),
            parent: None,
            index: None,
            attempt: None,
        }
    }
}

/// `data`, or its start if it is larger than history keeps of an input or output.
pub(crate) fn brief(data: &Value) -> Value {
    preview(data, DATA_BYTES)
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
