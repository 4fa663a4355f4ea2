//! What a deployment changes, for the operator to read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, label};
use crate::{ComponentSettings, PinnedComponent};

/// One thing that a deployment adds, changes or removes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// What becomes of it.
    pub change: ChangeKind,
    /// What it is.
    pub subject: Subject,
    /// A workflow as `NAMESPACE.NAME@VERSION`, a schedule by its workflow, and a grant by its component.
    pub name: String,
    /// A schedule's times, or what is granted.
    pub detail: Option<String>,
    /// How many instances of the workflows that it concerns have not ended. They keep their text and components, but
    /// lose a grant that is removed.
    pub live_instances: u64,
}

/// What becomes of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

/// What a deployment can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Subject {
    Workflow,
    Schedule,
    Component,
    Grant,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = format!("{:<8} {:?}", format!("{:?}", self.change), self.subject).to_lowercase();
        let of = if matches!(self.subject, Subject::Schedule | Subject::Grant) { " of" } else { "" };
        write!(f, "{words}{of} {}", self.name)?;
        if let Some(detail) = &self.detail {
            write!(f, ": {detail}")?;
        }
        match self.live_instances {
            0 => Ok(()),
            1 => write!(f, " (1 live instance)"),
            count => write!(f, " ({count} live instances)"),
        }
    }
}

/// Each key that is not the same in both, with its newer value if it has one.
fn differences<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> Vec<(ChangeKind, &'a K, &'a V)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let difference = |key| match (old.get(key), new.get(key)) {
        (None, Some(new)) => Some((ChangeKind::Added, key, new)),
        (Some(old), Some(new)) if old != new => Some((ChangeKind::Changed, key, new)),
        (Some(old), None) => Some((ChangeKind::Removed, key, old)),
        _ => None,
    };
    keys.into_iter().filter_map(difference).collect()
}

fn grants(settings: &ComponentSettings) -> BTreeMap<String, ()> {
    let origins = settings.allow_http.iter().map(|origin| format!("HTTP to {origin}"));
    let secrets = settings.secrets.iter().map(|name| format!("secret {name}"));
    let databases = settings.databases.iter().map(|name| format!("database {name}"));
    let dirs = settings
        .dirs
        .iter()
        .map(|dir| format!("{} folder {}", if dir.write { "writable" } else { "readable" }, dir.path.display()));
    let functions = settings.host_functions.iter().map(|name| format!("host function {name}"));
    let buckets = settings.key_value.iter().map(|name| format!("bucket {name}"));
    origins
        .chain(secrets)
        .chain(databases)
        .chain(dirs)
        .chain(functions)
        .chain(buckets)
        .map(|grant| (grant, ()))
        .collect()
}

impl Catalog {
    /// What is different in `new`. `live` has the number of unfinished instances of each workflow.
    pub fn changes_to(&self, new: &Self, live: &BTreeMap<Arc<str>, u64>) -> Vec<Change> {
        let live_of = |label: &str| live.get(label).copied().unwrap_or(0);
        let mut changes = Vec::new();
        let mut add = |change, subject, name: String, detail, live_instances| {
            changes.push(Change { change, subject, name, detail, live_instances });
        };

        let texts = |catalog: &Self| {
            catalog.workflows.values().flatten().map(|release| (release.name.clone(), release.text.clone())).collect()
        };
        let (old_texts, new_texts): (BTreeMap<_, _>, _) = (texts(self), texts(new));
        for (change, name, _) in differences(&old_texts, &new_texts) {
            add(change, Subject::Workflow, name.to_string(), None, live_of(&label(name)));
        }

        let triggers = |catalog: &Self| {
            let running = catalog.schedules.iter().filter(|(_, scheduled)| !scheduled.is_stopped);
            running.map(|(label, scheduled)| (label.clone(), scheduled.trigger.clone())).collect()
        };
        let (old_triggers, new_triggers): (BTreeMap<_, _>, _) = (triggers(self), triggers(new));
        for (change, label, trigger) in differences(&old_triggers, &new_triggers) {
            add(
                change,
                Subject::Schedule,
                label.to_string(),
                Some(trigger.clone()).filter(|trigger| !trigger.is_empty()),
                0,
            );
        }

        let (old_components, new_components) = (self.own_components(), new.own_components());
        for (change, key, pinned) in differences(&old_components, &new_components) {
            let (project, name) = key;
            let callers = self.workflows.iter().filter(|(_, releases)| {
                releases.iter().any(|release| {
                    release.calls.iter().any(|called| called == name) && self.follows(&release.project, name, project)
                })
            });
            let live_instances = callers.map(|(label, _)| live_of(label)).sum();
            add(change, Subject::Component, name.to_string(), None, live_instances);
            if change == ChangeKind::Removed {
                continue;
            }
            let before = old_components.get(key).map(|old| grants(&old.settings)).unwrap_or_default();
            for (change, grant, ()) in differences(&before, &grants(&pinned.settings)) {
                let affected = if change == ChangeKind::Removed { live_instances } else { 0 };
                add(change, Subject::Grant, name.to_string(), Some(grant.clone()), affected);
            }
            let settings_before = old_components.get(key).into_iter().flat_map(|old| old.settings.config.keys());
            for dropped in settings_before.filter(|setting| !pinned.settings.config.contains_key(*setting)) {
                add(ChangeKind::Removed, Subject::Grant, name.to_string(), Some(format!("setting {dropped}")), 0);
            }
        }
        changes
    }

    /// By project and name.
    pub fn own_components(&self) -> BTreeMap<(&str, &str), &PinnedComponent> {
        let held =
            self.projects.keys().flat_map(|project| self.current_components(project).map(move |held| (project, held)));
        let own = held.filter(|(_, (_, held))| held.lender.is_none());
        own.map(|(project, (name, held))| ((project.as_str(), name.as_str()), &held.pinned)).collect()
    }
}
