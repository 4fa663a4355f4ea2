//! What the API shows. The HTTP service and `--json` give the same, with members in camel case.

use serde::{Deserialize, Serialize};

use windlass_store::{Group, Head, HostRecord};
use crate::{ActiveTask, ComponentSettings, Counters, Entry, GateStatus, Interface, Problem, Status, Time, Value};

/// An instance in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceSummary {
    /// Its id.
    pub id: String,
    /// Its status.
    pub status: Status,
    /// Its workflow's namespace.
    pub namespace: String,
    /// Its workflow's name.
    pub workflow: String,
    /// Its workflow's version.
    pub version: String,
    /// The path of the task that it waits or stopped at.
    pub task: Option<String>,
    /// The type of the error that stopped it; a standard type by its short name.
    pub error_type: Option<String>,
    /// The id of the instance that started it.
    pub parent: Option<String>,
    /// The host that owns it now.
    pub owner_id: Option<String>,
    /// When that host's lease ends unless it is renewed.
    pub owned_until: Option<Time>,
    /// When it started.
    pub created_at: Time,
    /// When it was last saved.
    pub updated_at: Time,
    /// When its next timer is due.
    pub wake_at: Option<Time>,
    /// Whether a command or event has arrived that no host has acted on yet.
    pub has_mail: bool,
    /// Why a host could not run it.
    pub blocked: Option<String>,
    /// How many entries its history has.
    pub history_length: u64,
}

impl From<Head> for InstanceSummary {
    fn from(Head { summary, owner }: Head) -> Self {
        let text = |text: &Option<std::sync::Arc<str>>| text.as_deref().map(String::from);
        let (namespace, workflow) = summary.group.workflow.split_once('.').unwrap_or(("", &summary.group.workflow));
        Self {
            id: summary.key.id.to_string(),
            status: summary.status(),
            namespace: namespace.into(),
            workflow: workflow.into(),
            version: summary.origin.version.to_string(),
            task: text(&summary.group.task),
            error_type: text(&summary.group.error_type),
            parent: text(&summary.origin.parent),
            owned_until: owner.as_ref().map(|(_, until)| *until),
            owner_id: owner.map(|(id, _)| id.to_string()),
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            wake_at: summary.wake_at.filter(|_| summary.status() == Status::Waiting),
            has_mail: summary.has_unseen_mail(),
            history_length: summary.history_len,
            blocked: summary.blocked,
        }
    }
}

/// An instance as of its last save.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceView {
    /// What a list shows.
    #[serde(flatten)]
    pub summary: InstanceSummary,
    /// What it was started with.
    pub input: Value,
    /// Its output; null until it has completed.
    pub output: Value,
    /// The error that ended or suspended it.
    pub error: Option<Problem>,
    /// The innermost tasks under way, up to 200.
    pub waiting_for: Vec<ActiveTask>,
    /// Whether `resume` would let it go on.
    pub resumable: bool,
    /// The digest of the deployment that has its definition.
    pub deployment: String,
    /// The digest of the deployment that has its components.
    pub components: String,
}

impl std::ops::Deref for InstanceView {
    type Target = InstanceSummary;

    fn deref(&self) -> &InstanceSummary {
        &self.summary
    }
}

/// Some instances, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstancePage {
    /// The instances.
    pub instances: Vec<InstanceSummary>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

/// Part of an instance's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryPage {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// The index of the first.
    pub from: u64,
    /// How many the whole history has.
    pub total: u64,
}

/// The instances of one page that an action applied to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Affected {
    /// Their ids.
    pub ids: Vec<String>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

/// How many instances stand at the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupCount {
    /// The place.
    #[serde(flatten)]
    pub group: Group,
    /// How many.
    pub count: u64,
}

/// A deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deployed {
    /// The same for the same content.
    pub digest: String,
    /// Its workflows, as `NAMESPACE.NAME@VERSION`.
    pub workflows: Vec<String>,
    /// The names of its components.
    pub components: Vec<String>,
}

/// One version of a deployed workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowView {
    /// `document.namespace`
    pub namespace: String,
    /// `document.name`
    pub name: String,
    /// `document.version`
    pub version: String,
    /// Whether a start that names no version gets this one.
    pub latest: bool,
    /// The digest of its deployment.
    pub deployment: String,
    /// When that was deployed.
    pub deployed_at: Time,
    /// `document.title`
    pub title: Option<String>,
    /// `document.summary`
    pub summary: Option<String>,
    /// The JSON Schema of its input.
    pub input_schema: Option<Value>,
    /// Its `schedule`, if that is in force.
    pub schedule: Option<Value>,
}

/// A deployed component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComponentView {
    /// Its name.
    pub name: String,
    /// The SHA-256 of its bytes.
    pub digest: String,
    /// Its limits and grants.
    pub settings: ComponentSettings,
    /// What it offers and needs.
    pub interface: Interface,
}

/// A host of the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostView {
    /// Its id, epoch, lease and load.
    #[serde(flatten)]
    pub record: HostRecord,
    /// Whether its lease holds.
    pub live: bool,
}

/// What one host is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Load {
    /// Its id.
    pub host_id: String,
    /// Whether it can own instances now.
    pub has_lease: bool,
    /// Whether a shutdown has begun.
    pub is_shutting_down: bool,
    /// The instances that it has in memory.
    pub loaded: usize,
    /// Those of them that are at work, rather than idle or queued.
    pub running: usize,
    /// How many more calls could enter a sandbox now.
    pub free_sandbox_slots: usize,
    /// Its throttles.
    pub gates: Vec<GateStatus>,
    /// What it has done since it started.
    pub counters: Counters,
}
