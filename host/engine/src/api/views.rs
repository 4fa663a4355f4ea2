//! What the API shows. The HTTP service and `--json` give the same, with members in camel case.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use windlass_core::definition::Definition;
use windlass_core::instance::{ActiveTask, Command, End, Letter, Message, Objection, Snapshot, Status};
use windlass_core::link::masked;
use windlass_core::{ErrorKind, Problem, Time, Value};
use windlass_store::{Cursor, Group, Head, StoreError};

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
    /// How many entries its history has had.
    pub history_length: u64,
    /// Whether `resume` would let it go on.
    pub resumable: bool,
    /// Its labels, each as text or, if it has several values, a list.
    pub labels: BTreeMap<String, Value>,
    /// Which run of its id it is, from 1.
    pub run: u32,
    /// The id under which the run before it can be read.
    pub previous_run: Option<String>,
}

fn labels_by_name(labels: &[(Arc<str>, Arc<str>)]) -> BTreeMap<String, Value> {
    let by_name = labels.iter().map(|(name, value)| (name.to_string(), Value::from(value.clone()))).into_group_map();
    let shown = |mut values: Vec<Value>| if values.len() == 1 { values.remove(0) } else { values.into() };
    by_name.into_iter().map(|(name, values)| (name, shown(values))).collect()
}

impl From<Head> for InstanceSummary {
    fn from(Head { summary, owner }: Head) -> Self {
        let text = |text: &Option<Arc<str>>| text.as_deref().map(String::from);
        let status = summary.status();
        let details = &summary.standing.details;
        let group = details.exact_group.as_deref().unwrap_or(&summary.standing.group);
        let (namespace, workflow) = group.workflow.split_once('.').unwrap_or(("", &group.workflow));
        let damage = details.damage.as_ref().map(|cause| format!("it cannot be run: {cause}"));
        Self {
            id: summary.key.id.to_string(),
            status,
            namespace: namespace.into(),
            workflow: workflow.into(),
            version: summary.standing.version.to_string(),
            task: text(&group.task),
            error_type: text(&group.error_type),
            parent: text(&summary.origin.parent),
            owned_until: owner.as_ref().map(|(_, until)| *until),
            owner_id: owner.map(|(id, _)| id.to_string()),
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            wake_at: summary
                .standing
                .wake_at
                .filter(|due| status == Status::Waiting || status == Status::Pending && *due > summary.updated_at),
            has_mail: summary.has_unseen_mail(),
            history_length: summary.history_len,
            resumable: details.is_resumable || status == Status::Suspended,
            labels: labels_by_name(&details.labels),
            run: details.earlier_runs + 1,
            previous_run: text(&details.previous),
            blocked: damage
                .or_else(|| summary.blocked.clone())
                .or_else(|| crate::workers::reason_to_wait(&summary.key.tenant, &summary.standing.line.as_ref()?.name)),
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
    /// Its `$context`.
    pub context: Value,
    /// The names of its queries.
    pub queries: Vec<String>,
    /// Whether it is stopping, or undoing what it did, on its way to an end.
    pub winding_up: bool,
    /// The id of the instance that it is a rerun of.
    pub rerun_of: Option<String>,
    /// The ids of its reruns.
    pub reruns: Vec<String>,
    /// Whether its workflow has been deployed again since.
    pub outdated: bool,
    /// The digest of the deployment that has its definition.
    pub deployment: String,
    /// The digest of the deployment that has its components.
    pub components: String,
}

impl InstanceView {
    pub(super) fn of(summary: InstanceSummary, snapshot: &Snapshot, definition: &Definition, outdated: bool) -> Self {
        let identity = snapshot.identity();
        let output = if let Some(End::Completed(output)) = snapshot.end() { output.clone() } else { Value::Null };
        Self {
            summary,
            input: masked(snapshot.input().clone()),
            output: masked(output),
            error: snapshot.shown_problem().map(Problem::masked),
            waiting_for: snapshot.active_tasks(definition),
            context: masked(snapshot.context().clone()),
            queries: snapshot.query_names(definition),
            winding_up: snapshot.is_winding_up(),
            rerun_of: identity.rerun_of.as_deref().map(String::from),
            reruns: snapshot.reruns().iter().map(ToString::to_string).collect(),
            outdated,
            deployment: identity.deployment.to_string(),
            components: identity.components.as_ref().unwrap_or(&identity.deployment).to_string(),
        }
    }

    pub(super) fn of_unreadable(summary: InstanceSummary, cause: &StoreError) -> Self {
        Self {
            summary,
            input: Value::Null,
            output: Value::Null,
            error: Some(Problem::new(ErrorKind::Defect, cause.to_string()).with_text("title", "Unreadable instance")),
            waiting_for: Vec::new(),
            context: Value::Null,
            queries: Vec::new(),
            winding_up: false,
            rerun_of: None,
            reruns: Vec::new(),
            outdated: false,
            deployment: String::new(),
            components: String::new(),
        }
    }
}

impl std::ops::Deref for InstanceView {
    type Target = InstanceSummary;

    fn deref(&self) -> &InstanceSummary {
        &self.summary
    }
}

/// Something in an instance's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingLetter {
    /// `event`, `broadcast`, `request`, `callback`, or an operator's `cancel`, `terminate`, `suspend`, `resume` or
    /// `migrate`.
    pub kind: String,
    /// When it was stored.
    pub at: Time,
    /// Whose token sent it.
    pub by: Option<String>,
    /// The whole event.
    pub event: Option<Value>,
    /// Why each `listen` under way does not take it. There are none if nothing listens now.
    pub objections: Vec<Objection>,
}

impl WaitingLetter {
    pub(super) fn of(letter: &Letter, objections: Vec<Objection>) -> Option<Self> {
        let kind = match letter.message {
            Message::Event(_) => "event",
            Message::Broadcast { .. } => "broadcast",
            Message::Request { .. } => "request",
            Message::Callback { .. } => "callback",
            Message::Command(Command::Cancel) => "cancel",
            Message::Command(Command::Terminate) => "terminate",
            Message::Command(Command::Suspend) => "suspend",
            Message::Command(Command::Resume { .. }) => "resume",
            Message::Migrate { .. } => "migrate",
            _ => return None,
        };
        let event = letter.message.event().map(|event| masked(event.envelope().clone()));
        Some(Self { kind: kind.into(), at: letter.at, by: letter.by.as_deref().map(String::from), event, objections })
    }
}

/// Some instances, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InstancePage {
    /// The instances.
    pub instances: Vec<InstanceSummary>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

/// How many instances stand at the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupCount {
    /// The place.
    #[serde(flatten)]
    pub group: Group,
    /// How many.
    pub count: u64,
}
