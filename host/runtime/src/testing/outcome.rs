//! What a test finds.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Asked, Entry, InstanceView, Migrated, Value};

/// One call that the workflow or one of its children made.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedCall {
    /// The activity.
    pub activity: String,
    /// The task's path.
    pub task: String,
    /// The virtual time since the start.
    pub after: Duration,
    /// The input, for a mock and for a task that has `with`.
    pub input: Option<Value>,
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The instance, once it had ended or was suspended with nothing left to inject, or at the horizon. After a rerun,
    /// it is the new one. It has the `context` and `labels`.
    pub instance: InstanceView,
    /// The virtual time from the start to its last save, to the millisecond.
    pub elapsed: Duration,
    /// Its history.
    pub history: Vec<Entry>,
    /// The calls, in order.
    pub calls: Vec<RecordedCall>,
    /// The values of its queries. One that fails is left out.
    pub queries: BTreeMap<String, Value>,
    /// What became of each request, in the order in which the test was given them.
    pub answers: Vec<Asked>,
    /// What each migration did, in order of time.
    pub migrations: Vec<Migrated>,
}

impl Outcome {
    /// The calls of one activity.
    pub fn calls_of<'a>(&'a self, activity: &'a str) -> impl Iterator<Item = &'a RecordedCall> {
        self.calls.iter().filter(move |call| call.activity == activity)
    }
}
