//! Choosing and counting instances.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_core::instance::Status;
use windlass_core::problem::short_type;

use super::Head;

/// The instances of one workflow that stand at the same place. Stores index and count by these, so that no
/// selection has to visit an instance that it does not return.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// `NAMESPACE.NAME`, or [`Group::SCHEDULES`].
    pub workflow: Arc<str>,
    /// Their status.
    pub status: Status,
    /// The path of the task that they wait or stopped at.
    pub task: Option<Arc<str>>,
    /// The type of the error that stopped them; a standard type by its short name.
    pub error_type: Option<Arc<str>>,
}

impl Group {
    /// The `workflow` of the instances that keep schedules. Only a selector that names it finds them.
    pub const SCHEDULES: &str = "$schedule";

    /// What a store indexes it by. How it is made is part of the stored format.
    pub(super) fn digest(&self, tenant: &str) -> uuid::Uuid {
        let fields = (tenant, &self.workflow, self.status.number(), &self.task, &self.error_type);
        uuid::Uuid::new_v5(&uuid::Uuid::nil(), &postcard::to_stdvec(&fields).unwrap_or_default())
    }
}

/// Chooses instances. Every part that is set must fit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    /// `NAME` or `NAMESPACE.NAME`.
    pub workflow: Option<String>,
    /// Any of these; if empty, any at all.
    pub statuses: Vec<Status>,
    /// The name or path of the task that they wait or stopped at, or of a task around it.
    pub task: Option<String>,
    /// The type of the error that stopped them.
    pub error_type: Option<String>,
    /// Started at or after this time.
    pub since: Option<Time>,
    /// Started before this time.
    pub before: Option<Time>,
}

impl Selector {
    /// What all instances on the page after `after` come before.
    pub(super) fn upper_bound(&self, after: Option<Cursor>) -> Option<Cursor> {
        after.into_iter().chain(self.before.map(Cursor::at)).min()
    }

    /// Whether it chooses the instances of `group`, as far as their time of start allows.
    pub fn covers(&self, group: &Group) -> bool {
        let name = group.workflow.split_once('.').map(|(_, name)| name);
        let workflow = match &self.workflow {
            Some(wanted) => **wanted == *group.workflow || Some(wanted.as_str()) == name,
            None => &*group.workflow != Group::SCHEDULES,
        };
        let task = |wanted: &str| group.task.as_deref().is_some_and(|path| lies_within(path, wanted));
        workflow
            && (self.statuses.is_empty() || self.statuses.contains(&group.status))
            && self.task.as_deref().is_none_or(task)
            && self.error_type.as_deref().is_none_or(|wanted| group.error_type.as_deref() == Some(short_type(wanted)))
    }
}

fn lies_within(path: &str, task: &str) -> bool {
    if task.starts_with('/') {
        return path.strip_prefix(task).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    }
    // In a path, a task's name follows its index.
    let segments: Vec<_> = path.split('/').collect();
    let name = task.replace('~', "~0").replace('/', "~1");
    segments.windows(2).any(|pair| pair[1] == name && pair[0].parse::<u32>().is_ok())
}

/// Where a page of instances ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// The last instance's time of start, in microseconds.
    pub created_micros: i64,
    /// The store's own number for it.
    pub serial: u64,
}

impl Cursor {
    /// Before every instance that started at `time`.
    pub(super) fn at(time: Time) -> Self {
        Self { created_micros: time.timestamp_micros(), serial: 0 }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.created_micros, self.serial)
    }
}

impl FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(micros, serial): (&str, &str)| {
            let created_micros = micros.parse().ok().filter(|micros| (0..1 << 57).contains(micros))?;
            Some(Self { created_micros, serial: serial.parse::<i64>().ok()?.try_into().ok()? })
        };
        text.split_once('.').and_then(parse).ok_or_else(|| "this is not the `next` of an earlier page".into())
    }
}

/// Some instances, newest first.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The instances.
    pub heads: Vec<Head>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_chosen_by_name_or_path_of_itself_or_a_task_around_it() {
        let path = "/do/1/pay/try/0/charge";
        for task in ["charge", "pay", "/do/1/pay", path] {
            assert!(lies_within(path, task), "{task}");
        }
        for task in ["try", "char", "/do/1/pa", "do"] {
            assert!(!lies_within(path, task), "{task}");
        }
    }
}
