//! The append-only record of what an instance did. It is for people: nothing is replayed from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::saved::{self, Decoded, Format1, Record};
use crate::{Time, Value, stored_enum, stored_struct};

/// An entry holds only the start of a larger input or output.
pub(crate) const DATA_BYTES: usize = 2 << 10;
const PREVIEW_BYTES: usize = 256;
/// Errors get more room, for their tracebacks.
const ERROR_BYTES: usize = 64 << 10;

/// What an entry records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Happening {
    /// The instance or a task began. The data is its input, or for a call its arguments, or for a `wait` `dueAt`.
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
    /// The data has the child's `id`, `workflow` and `input`.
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
    /// The instance or a call has stopped waiting for its turn. The data has `queuedMs`.
    Dequeued,
    /// The instance was moved to another definition. The data has `from` and `to`, each with `workflow` and
    /// `deployment`.
    Migrated,
    /// The data has the `task` that a rerun begins at, and the `source` that it continues or the `rerun` that
    /// continues this instance.
    Rerun,
    /// A request was answered. The data has its `id` and `source`, and the `reply` or `problem`.
    Replied,
    /// Old entries were dropped here, to keep history within its limit. The data has their `count`.
    Dropped,
    /// A workflow in code has shed its past, and begins again. The data is its input.
    Restarted,
    /// A call has published this data.
    Progress,
    /// Something that only a later release knows.
    #[serde(other)]
    Unknown,
}

stored_enum!(Happening {
    0 Started, 1 Completed, 2 Faulted, 3 Cancelled, 4 Skipped, 5 Retrying, 6 Repeated, 7 OutcomeUnknown,
    8 ChildStarted, 9 EventConsumed, 10 Compensating, 11 Logged, 12 Saved, 13 Claimed, 14 Suspended, 15 Resumed,
    16 CancelRequested, 17 EventUnread, 18 Compensated, 19 CompensationSkipped, 20 Dequeued, 21 Migrated, 22 Rerun,
    23 Replied, 24 Dropped, 25 Restarted, 26 Progress, 255 Unknown,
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
    /// What [`Happening`] says. Cut data is `{"truncated": BYTES, "start": TEXT}`, and hidden data `{"hidden": true}`.
    pub data: Option<Value>,
    /// The run of the task that this is about; 0 is the instance itself. Absent from entries of stored format 1.
    pub activation: Option<u64>,
    /// The activation of the task around it.
    pub parent: Option<u64>,
    /// Which item of the parent's `for`, or event of its `foreach`, the task runs for. In code, the step's number.
    pub index: Option<u32>,
    /// Which attempt of the parent's Retry the task runs in.
    pub attempt: Option<u32>,
    /// The task's input, if no data is that. Left out if the task completes at once on the output of the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// `$context` after a top-level task, if it has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Value>,
    /// Whose token caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Arc<str>>,
    /// What it has to do with the archive.
    #[doc(hidden)]
    #[serde(skip)]
    pub archived: Option<Box<Archived>>,
    /// Only as it is stored: its data is that of the entry before.
    #[serde(skip)]
    pub(crate) repeats_data: bool,
}

/// The archived parts that hold the whole of what an entry has cut.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archived {
    pub(crate) data: Option<u64>,
    pub(crate) input: Option<u64>,
    pub(crate) context: Option<u64>,
    /// For a save: the parts that no later entry refers to.
    pub retired: Vec<u64>,
    /// Their size.
    pub retired_bytes: u64,
}

stored_struct!(Entry {
    1 at, 2 event, 3 task, 4 activity, 5 data, 6 activation, 7 parent, 8 index, 9 attempt, 10 input, 11 context, 12 by,
    13 archived, 14 repeats_data,
});
stored_struct!(Archived { 1 data, 2 input, 3 context, 4 retired, 5 retired_bytes });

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

impl Happening {
    /// The member of its data that holds a workflow's own data, if the rest does not.
    pub(crate) fn payload(self) -> Option<&'static str> {
        match self {
            Self::EventConsumed | Self::EventUnread => Some("data"),
            Self::ChildStarted => Some("input"),
            Self::Replied => Some("reply"),
            _ => None,
        }
    }

    fn room(self) -> usize {
        match self {
            Self::Faulted | Self::Suspended | Self::Logged => ERROR_BYTES,
            Self::Progress => crate::limits::PROGRESS_BYTES,
            _ if self.payload().is_some() => ERROR_BYTES,
            _ => DATA_BYTES,
        }
    }

    /// What an entry holds of `data`. It is the very same value if nothing is cut.
    pub(crate) fn cut(self, data: &Value) -> Value {
        match self.payload().and_then(|name| Some((name, data.get(name)?))) {
            Some((name, payload)) if payload.bytes() > DATA_BYTES => with_member(data, name, brief(payload)),
            _ => preview(data, self.room()),
        }
    }
}

impl Entry {
    /// An entry about the instance as a whole.
    pub fn new(at: Time, event: Happening, data: Option<&Value>) -> Self {
        Self {
            at,
            event,
            task: None,
            activity: None,
            data: data.map(|data| event.cut(data)),
            activation: Some(0),
            parent: None,
            index: None,
            attempt: None,
            input: None,
            context: None,
            by: None,
            archived: None,
            repeats_data: false,
        }
    }

    /// The parts of the archive that hold the whole of what it has cut.
    #[doc(hidden)]
    pub fn parts(&self) -> impl Iterator<Item = u64> {
        self.archived.iter().flat_map(|archived| [archived.data, archived.input, archived.context]).flatten()
    }

    /// Puts whole values in place of cut ones, as far as `parts` has them.
    #[doc(hidden)]
    pub fn fill_in(&mut self, parts: &BTreeMap<u64, Value>) {
        let Some(archived) = &self.archived else { return };
        let places =
            [(archived.data, &mut self.data), (archived.input, &mut self.input), (archived.context, &mut self.context)];
        for (part, place) in places {
            if let Some(whole) = part.and_then(|part| parts.get(&part)) {
                *place = Some(whole.clone());
            }
        }
    }

    /// The same with every callback link masked.
    #[must_use]
    pub fn masked(self) -> Self {
        let mask = |value: Option<Value>| value.map(crate::link::masked);
        Self { data: mask(self.data), input: mask(self.input), context: mask(self.context), ..self }
    }
}

/// The stored form of one save's entries. A task's input is mostly the output of the one before, and is written once.
pub fn encode(entries: &mut [Entry]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(entries.len() * 192);
    let mut last_data = None;
    for entry in entries {
        let identity = entry.data.as_ref().and_then(Value::identity);
        let repeated = entry.data.take_if(|_| identity.is_some() && identity == last_data);
        entry.repeats_data = repeated.is_some();
        saved::append(entry, &mut bytes);
        entry.repeats_data = false;
        entry.data = repeated.or(entry.data.take());
        last_data = identity;
    }
    bytes
}

/// The entries of one or more saves.
///
/// # Errors
/// If they are damaged.
pub fn decode(mut bytes: &[u8]) -> Decoded<Vec<Entry>> {
    let mut entries = Vec::<Entry>::new();
    while !bytes.is_empty() {
        let mut entry: Entry = saved::take(&mut bytes)?;
        if std::mem::take(&mut entry.repeats_data) {
            entry.data = entries.last().and_then(|last| last.data.clone());
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// `data`, or its start if it is larger than an entry holds of an input or output.
pub(crate) fn brief(data: &Value) -> Value {
    preview(data, DATA_BYTES)
}

/// What stands for the data of a task that is marked with `hideData`.
pub(crate) fn hidden() -> Value {
    Value::object([("hidden", true.into())])
}

/// Whether this stands for data that was cut or hidden. Data can have that shape by itself, but then loses nothing.
pub(crate) fn is_a_stand_in(data: &Value) -> bool {
    let is_cut = data.get("truncated").is_some() && data.get("start").is_some();
    *data == hidden() || is_cut && data.as_object().is_some_and(|members| members.len() == 2)
}

pub(crate) fn with_member(object: &Value, name: &str, member: Value) -> Value {
    let mut members = object.as_object().cloned().unwrap_or_default();
    members.insert(name, member);
    members.into()
}

fn preview(data: &Value, room: usize) -> Value {
    if data.bytes() <= room {
        return data.clone();
    }
    let mut start = [0; PREVIEW_BYTES];
    // Writing stops with an error once the buffer is full, which is the point.
    let _ = serde_json::to_writer(&mut start[..], data);
    let text = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    Value::object([("truncated", data.bytes().into()), ("start", text.into())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_passes_from_task_to_task_is_stored_once_and_read_for_each() {
        let [passed, other] = ["passed", "other"].map(|name| Value::object([(name, 1.into())]));
        let data = [Some(&passed), Some(&passed), Some(&passed), None, Some(&other), Some(&passed), Some(&Value::Null)];
        let entries = data.map(|data| Entry::new(Time::default(), Happening::Completed, data));
        let mut saved = entries.clone();
        let bytes = encode(&mut saved);
        assert_eq!(saved, entries);
        assert_eq!(String::from_utf8_lossy(&bytes).matches("passed").count(), 2);
        assert_eq!(decode(&bytes.repeat(2)).unwrap(), [entries.clone(), entries].concat());
    }
}
