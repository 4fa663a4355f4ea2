//! Choosing and counting instances.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use windlass_core::instance::Status;
use windlass_core::problem::short_type;
use windlass_core::{Invalid, Time, stored_struct};

use crate::{Head, Store, StoreResult, Summary};

/// A selection that must look at each instance reads this many at once.
const SIFTED_AT_ONCE: usize = 500;
/// How often a page is read while instances keep moving into new groups.
const MOST_LOOKS: usize = 8;

/// The instances of one workflow that stand at the same place. Stores index and count by these, so that a selection
/// seldom has to visit an instance that it does not return.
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

stored_struct!(Group { 1 workflow, 2 status, 3 task, 4 error_type });

impl Group {
    /// The `workflow` of the instances that keep schedules. Only a selector that names it finds them.
    pub const SCHEDULES: &str = "$schedule";
    /// The `error_type` that stands for the rest, once a workflow has failed in very many ways.
    pub const OTHERS: &str = "(other)";
    /// The `error_type` of instances that were set aside, because what is stored of them is damaged.
    pub const DAMAGED: &str = "damaged";

    /// The set of its members. How that is named is part of the stored format.
    pub fn digest(&self, tenant: &str) -> Uuid {
        let fields = (tenant, &self.workflow, self.status.number(), &self.task, &self.error_type);
        Uuid::new_v5(&Uuid::nil(), &postcard::to_stdvec(&fields).unwrap_or_default())
    }

    /// The set of a group's members that have a label.
    pub(crate) fn label_set(group: Uuid, name: &str, value: &str) -> Uuid {
        Uuid::new_v5(&group, &[name.as_bytes(), &[0], value.as_bytes()].concat())
    }

    fn is_the_others(&self) -> bool {
        self.error_type.as_deref() == Some(Self::OTHERS)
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
    /// Names of labels, each with the value that it must have.
    pub labels: Vec<(String, String)>,
    /// Started at or after this time.
    pub since: Option<Time>,
    /// Started before this time.
    pub before: Option<Time>,
    /// `task` and `error_type` name one group: a task around it does not count, and one that is absent stands for none.
    pub exact: bool,
}

impl Selector {
    /// Whether it chooses the instances of `group`, as far as their labels and time of start allow.
    pub fn covers(&self, group: &Group) -> bool {
        self.covers_workflow_and_status(group) && self.covers_place(group)
    }

    fn covers_workflow_and_status(&self, group: &Group) -> bool {
        let name = group.workflow.split_once('.').map(|(_, name)| name);
        let is_its_workflow = match &self.workflow {
            Some(wanted) => **wanted == *group.workflow || Some(wanted.as_str()) == name,
            None => &*group.workflow != Group::SCHEDULES,
        };
        is_its_workflow && (self.statuses.is_empty() || self.statuses.contains(&group.status))
    }

    fn covers_place(&self, group: &Group) -> bool {
        let wanted_error = self.error_type.as_deref().map(short_type);
        if self.exact {
            return self.task.as_deref() == group.task.as_deref() && wanted_error == group.error_type.as_deref();
        }
        let is_at = |wanted: &str| group.task.as_deref().is_some_and(|path| lies_within(path, wanted));
        self.task.as_deref().is_none_or(is_at)
            && wanted_error.is_none_or(|_| wanted_error == group.error_type.as_deref())
    }

    /// Whether it chooses some instances of `group` and not others, by their place.
    fn splits(&self, group: &Group) -> bool {
        !self.exact && group.is_the_others() && self.covers_workflow_and_status(group) && !self.covers_place(group)
    }

    /// Whether it chooses this instance.
    pub fn chooses(&self, summary: &Summary) -> bool {
        let details = &summary.standing.details;
        let has_label = |(name, value): &(String, String)| {
            details.labels.iter().any(|(its_name, its_value)| **its_name == **name && **its_value == **value)
        };
        let exact_group = details.exact_group.as_deref().filter(|_| !self.exact);
        (self.covers(&summary.standing.group) || exact_group.is_some_and(|group| self.covers(group)))
            && self.labels.iter().all(has_label)
            && self.since.is_none_or(|since| summary.created_at >= since)
            && self.before.is_none_or(|before| summary.created_at < before)
    }

    fn sets<'a>(&self, tenant: &str, groups: impl Iterator<Item = &'a Group>) -> Sets {
        let digests = groups.map(|group| group.digest(tenant));
        match self.labels.first() {
            Some((name, value)) => Sets::Labels(digests.map(|group| Group::label_set(group, name, value)).collect()),
            None => Sets::Groups(digests.collect()),
        }
    }

    fn window(&self, after: Option<Cursor>) -> Window {
        Window { since: self.since, before: after.into_iter().chain(self.before.map(Cursor::at)).min() }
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

/// Sets of instances that a store indexes. No instance is in two of them.
#[derive(Clone, Debug)]
pub enum Sets {
    /// By [`Group::digest`].
    Groups(Vec<Uuid>),
    /// By [`Standing::label_sets`](crate::Standing::label_sets).
    Labels(Vec<Uuid>),
}

/// A span of starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// At or after this.
    pub since: Option<Time>,
    /// Before this.
    pub before: Option<Cursor>,
}

/// Where a page of instances ended. As text, it is fit for a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    /// The last instance's time of start, in microseconds.
    pub created_micros: i64,
    /// The store's own number for it.
    pub serial: u64,
}

impl Cursor {
    /// Before every instance that started at `time`.
    pub fn at(time: Time) -> Self {
        Self { created_micros: time.timestamp_micros(), serial: 0 }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.created_micros, self.serial)
    }
}

impl FromStr for Cursor {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = |(micros, serial): (&str, &str)| {
            let created_micros = micros.parse().ok().filter(|micros| (0..1 << 57).contains(micros))?;
            Some(Self { created_micros, serial: serial.parse::<i64>().ok()?.try_into().ok()? })
        };
        text.split_once('.').and_then(parse).ok_or_else(|| Invalid::new("this is not the `next` of an earlier page"))
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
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

impl dyn Store {
    /// A tenant's instances, newest first.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn list(
        &self,
        tenant: &str,
        selector: &Selector,
        after: Option<Cursor>,
        limit: usize,
    ) -> StoreResult<Page> {
        let mut groups = self.groups_for(tenant, selector).await?;
        let mut looks = 1;
        loop {
            let page = self.page_of(selector.sets(tenant, groups.iter()), selector, after, limit).await?;
            // An instance that has just moved into a group that was empty is not on the page.
            let known = groups.len();
            groups.extend(self.groups_for(tenant, selector).await?);
            if groups.len() == known || looks == MOST_LOOKS {
                return Ok(page);
            }
            looks += 1;
        }
    }

    async fn groups_for(&self, tenant: &str, selector: &Selector) -> StoreResult<BTreeSet<Group>> {
        let groups = self.counts(tenant).await?.into_iter().map(|(group, _)| group);
        Ok(groups.filter(|group| selector.covers(group) || selector.splits(group)).collect())
    }

    async fn page_of(&self, sets: Sets, selector: &Selector, after: Option<Cursor>, limit: usize) -> StoreResult<Page> {
        let mut found = Vec::new();
        let mut window = selector.window(after);
        let mut wanted = limit.saturating_add(1);
        while found.len() <= limit {
            let members = self.members(sets.clone(), window, wanted).await?;
            let is_last = members.len() < wanted;
            window.before = members.last().map(|(cursor, _)| *cursor);
            found.extend(members.into_iter().filter(|(_, head)| selector.chooses(&head.summary)));
            if is_last {
                break;
            }
            wanted = SIFTED_AT_ONCE;
        }
        let has_more = found.len() > limit;
        found.truncate(limit);
        let next = found.last().map(|(cursor, _)| *cursor).filter(|_| has_more);
        Ok(Page { heads: found.into_iter().map(|(_, head)| head).collect(), next })
    }

    /// How many instances a selector chooses.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn count(&self, tenant: &str, selector: &Selector) -> StoreResult<u64> {
        let counts = self.counts(tenant).await?;
        if selector.labels.len() > 1 || counts.iter().any(|(group, _)| selector.splits(group)) {
            return self.count_one_by_one(tenant, selector).await;
        }
        let covered = counts.iter().filter(|(group, _)| selector.covers(group));
        if selector.labels.is_empty() && selector.since.is_none() && selector.before.is_none() {
            return Ok(covered.map(|(_, count)| count).sum());
        }
        self.count_members(selector.sets(tenant, covered.map(|(group, _)| group)), selector.window(None)).await
    }

    async fn count_one_by_one(&self, tenant: &str, selector: &Selector) -> StoreResult<u64> {
        let mut count = 0;
        let mut after = None;
        loop {
            let page = self.list(tenant, selector, after, SIFTED_AT_ONCE).await?;
            count += page.heads.len() as u64;
            after = page.next;
            if after.is_none() {
                return Ok(count);
            }
        }
    }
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
