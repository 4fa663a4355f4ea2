//! The activity tree: what both YAML and the Rust builder become, and what the interpreter runs.

mod events;
mod filter;
mod http;
mod keys;
mod metadata;
mod retry;
mod schedule;
mod schema;
mod task;
mod template;

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use events::{Correlation, EventFilter, Foreach, Listen, Quantity, Read, Strategy, Until};
pub(crate) use filter::is_spelled_alike;
pub use filter::{AttributeTest, Spelling};
pub(crate) use http::{ENCODED, encodes_itself, has_dot_segment, path_start, scalar_text};
pub use http::{Endpoint, HttpCall, OpenApiCall, UriPart};
pub use keys::TaskKey;
pub use metadata::{CodeSource, Metadata, Queue};
pub use retry::{Backoff, Catch, RetryPolicy, Try};
pub use schedule::{Overlap, Schedule, Trigger};
pub use schema::Schema;
pub use task::{Case, Child, CodePart, Compensation, Flow, ForEach, Fork, Shaping, Task, TaskKind};
pub use template::{Delay, Template};

use crate::{Value, stored_struct};

/// A task's place in [`Definition::tasks`]. Saved state holds a [`TaskKey`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

/// What identifies a workflow.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkflowName {
    /// `document.namespace`
    pub namespace: String,
    /// `document.name`
    pub name: String,
    /// `document.version`; in a reference it may be [`WorkflowName::LATEST`].
    pub version: String,
}

stored_struct!(WorkflowName { 1 namespace, 2 name, 3 version });

impl WorkflowName {
    /// The version that stands for the newest one deployed.
    pub const LATEST: &str = "latest";
}

impl fmt::Display for WorkflowName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}@{}", self.namespace, self.name, self.version)
    }
}

/// A loaded workflow.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its name.
    pub name: WorkflowName,
    /// The whole file as data: `$workflow.definition`.
    pub document: Value,
    /// Every task. The first is the workflow itself: an implicit sequence with the path `/`, and the workflow's
    /// `input`, `output` and `timeout`.
    pub tasks: Vec<Task>,
    /// `use.secrets`
    pub secrets: Vec<Arc<str>>,
    /// When it starts by itself.
    pub schedule: Option<Arc<Schedule>>,
    /// `document.metadata`
    pub metadata: Metadata,
    /// Some task keeps its data out of history.
    pub(crate) hides_data: bool,
    by_key: foldhash::HashMap<TaskKey, TaskId>,
}

impl Definition {
    /// The task that stands for the whole workflow.
    pub const ROOT: TaskId = TaskId(0);

    /// A workflow of these tasks, in which each comes before those inside it.
    pub(crate) fn new(name: WorkflowName, document: Value, mut tasks: Vec<Task>) -> Self {
        let by_key = keys::assign(&mut tasks);
        let hides_data = tasks.iter().any(|task| task.hides_data);
        let metadata = Metadata::default();
        Self { name, document, tasks, secrets: Vec::new(), schedule: None, metadata, hides_data, by_key }
    }

    /// Whether it is written in code.
    pub fn is_code(&self) -> bool {
        self.metadata.code.is_some()
    }

    /// The tasks of the workflow's own `do`.
    pub fn top_level(&self) -> &[TaskId] {
        match &self[Self::ROOT].kind {
            TaskKind::Sequence(tasks) => tasks,
            _ => &[],
        }
    }

    /// For each task, the one that it is directly inside.
    pub(crate) fn parents(&self) -> Vec<Option<TaskId>> {
        keys::parents(&self.tasks)
    }
}

impl Index<TaskId> for Definition {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.tasks[id.0 as usize]
    }
}
