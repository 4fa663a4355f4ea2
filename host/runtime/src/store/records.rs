//! What goes into a store and comes out of it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::{Route, Topic};
use windlass_core::instance::Status;

use super::Group;

/// Names an instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstanceKey {
    /// Its tenant.
    pub tenant: Arc<str>,
    /// Its id there.
    pub id: Arc<str>,
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.id)
    }
}

/// One start of a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The host's id.
    pub host_id: Arc<str>,
    /// Higher with each start, and unique in the store.
    pub epoch: u64,
}

/// A host, as the store knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostRecord {
    /// Its id.
    pub id: Arc<str>,
    /// Of its latest start.
    pub epoch: u64,
    /// When that start was.
    pub started_at: Time,
    /// When its lease ends unless it is renewed.
    pub lease_until: Time,
    /// How many instances it had loaded at its last renewal.
    pub loaded: u64,
}

/// What is fixed when an instance is created.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// The workflow's version.
    pub version: Arc<str>,
    /// The id of the instance that started it.
    pub parent: Option<Arc<str>>,
    /// Tells a repeated start from one with other input.
    pub input_digest: Uuid,
}

/// What a store knows about an instance without reading its state.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// Its name.
    pub key: InstanceKey,
    /// What was fixed at its start.
    pub origin: Origin,
    /// Its workflow and where it stands.
    pub group: Group,
    /// What a host must be able to run.
    pub program: Arc<str>,
    /// When it was created.
    pub created_at: Time,
    /// When it was last committed.
    pub updated_at: Time,
    /// When a host must look at it.
    pub wake_at: Option<Time>,
    /// Rises with each commit and each claim.
    pub revision: u64,
    /// The number of its last letter.
    pub posted: u64,
    /// The number of the last letter that a commit took into account.
    pub seen: u64,
    /// How many entries its history has.
    pub history_len: u64,
    /// How often since its last commit it was taken from a host that had gone down.
    pub takeovers: u32,
    /// Why the last host that claimed it could not run it.
    pub blocked: Option<String>,
}

impl Summary {
    /// Its status.
    pub fn status(&self) -> Status {
        self.group.status
    }

    /// Whether a letter has arrived that no commit has taken into account.
    pub fn has_unseen_mail(&self) -> bool {
        self.posted > self.seen
    }
}

/// A summary, and who owns the instance now.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// The summary.
    pub summary: Summary,
    /// The host's id and the end of its lease, while that holds.
    pub owner: Option<(Arc<str>, Time)>,
}

/// An instance as last committed.
#[derive(Clone, Debug)]
pub struct StoredInstance {
    /// Its summary and owner.
    pub head: Head,
    /// Its state.
    pub state: Vec<u8>,
    /// The large values that the state refers to.
    pub parts: Vec<(u64, Vec<u8>)>,
}

/// A letter in an inbox.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredLetter {
    /// Counts from 1 in each inbox, with no gaps.
    pub number: u64,
    /// When it was stored.
    pub at: Time,
    /// What tells its duplicates.
    pub identity: Option<Uuid>,
    /// Its content.
    pub body: Bytes,
}

/// Consecutive entries of history.
#[derive(Clone, Debug, PartialEq)]
pub struct HistoryBatch {
    /// The index of the first.
    pub first: u64,
    /// The entries, end to end.
    pub bytes: Vec<u8>,
}

/// One atomic step of a store.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// An instance, and the children that it creates.
    pub changes: Vec<Change>,
    /// Letters, delivered after the changes.
    pub posts: Vec<Post>,
    /// Events, delivered after the changes.
    pub broadcasts: Vec<Broadcast>,
}

/// What a change expects to find.
#[derive(Clone, Debug)]
pub enum Expect {
    /// No such instance. It is created with revision 1.
    Absent(Origin),
    /// This revision, owned by the committing host.
    Revision(u64),
}

/// The next revision of one instance.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its name.
    pub key: InstanceKey,
    /// The fence.
    pub expect: Expect,
    /// Its workflow and where it stands.
    pub group: Group,
    /// What a host must be able to run.
    pub program: Arc<str>,
    /// When a host must look at it.
    pub wake_at: Option<Time>,
    /// Its state.
    pub state: Vec<u8>,
    /// Parts to add.
    pub added_parts: Vec<(u64, Vec<u8>)>,
    /// Parts to remove.
    pub removed_parts: Vec<u64>,
    /// History to append.
    pub history: Vec<u8>,
    /// How many entries that is.
    pub history_count: u64,
    /// The number of the last letter taken into account.
    pub seen: u64,
    /// Letters to remove, whose duplicates stay refused.
    pub consumed: Vec<u64>,
    /// Letters to forget.
    pub discarded: Vec<u64>,
    /// Topics to listen on, each with the time from which its retained events are delivered now.
    pub subscribed: Vec<(Topic, Option<Time>)>,
    /// Topics to leave.
    pub unsubscribed: Vec<Topic>,
    /// Give it up. If it has an unseen letter it is due at once, so none is overlooked.
    pub release: bool,
}

/// A letter on its way.
#[derive(Clone, Debug)]
pub struct Post {
    /// The recipient.
    pub to: InstanceKey,
    /// What tells its duplicates.
    pub identity: Option<Uuid>,
    /// Its content.
    pub body: Bytes,
    /// Deliver it to a faulted instance too.
    pub revives: bool,
}

/// What became of a [`Post`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is in the inbox.
    Stored,
    /// The inbox has had it before.
    Duplicate,
    /// The instance has ended.
    Ended,
    /// There is no such instance.
    NotFound,
}

/// An event for whoever subscribes to one of its topics.
#[derive(Clone, Debug)]
pub struct Broadcast {
    /// Its tenant.
    pub tenant: Arc<str>,
    /// What tells its duplicates.
    pub identity: Uuid,
    /// The content of the letters.
    pub body: Bytes,
    /// Its topics.
    pub routes: Vec<Route>,
    /// The named record that the routes were made from, and its version. It must not have changed.
    pub routed_by: (String, u64),
}

/// What a host asks for.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// At most this many.
    pub limit: usize,
    /// None with one of these programs, unless it has unseen letters: any host can obey a `terminate`.
    pub except: Vec<Arc<str>>,
    /// Only those with unseen letters.
    pub mail_only: bool,
}

/// Why a host gives an instance up without running it.
#[derive(Clone, Debug)]
pub struct Blocked {
    /// For people.
    pub reason: String,
    /// No host should try again before this, unless another letter arrives.
    pub retry_at: Option<Time>,
}

/// What a host gets.
#[derive(Debug, Default)]
pub struct Claimed {
    /// The instances, each with all the letters in its inbox.
    pub instances: Vec<(StoredInstance, Vec<StoredLetter>)>,
    /// When the next instance that it could claim is due, or another host's lease ends.
    pub next_due: Option<Time>,
}

/// A named record.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    /// Counts its writes.
    pub version: u64,
    /// Its content.
    pub bytes: Bytes,
}

/// One item of an export.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A named record.
    Register(String, Register),
    /// An instance.
    Instance(Box<WholeInstance>),
    /// A broadcast that is still remembered.
    Event(RetainedEvent),
}

/// Everything about an instance but its owner.
#[derive(Clone, Debug, PartialEq)]
pub struct WholeInstance {
    /// Its summary.
    pub summary: Summary,
    /// Its state.
    pub state: Vec<u8>,
    /// Its parts.
    pub parts: Vec<(u64, Vec<u8>)>,
    /// Its history.
    pub history: Vec<HistoryBatch>,
    /// Its inbox.
    pub letters: Vec<StoredLetter>,
    /// The identities of the letters that it has, or has consumed.
    pub received: Vec<Uuid>,
    /// Its subscriptions.
    pub topics: Vec<Topic>,
}

/// A broadcast, kept to refuse its duplicates and to serve later subscribers.
#[derive(Clone, Debug, PartialEq)]
pub struct RetainedEvent {
    /// Its tenant.
    pub tenant: Arc<str>,
    /// What tells its duplicates.
    pub identity: Uuid,
    /// When it was stored.
    pub at: Time,
    /// The topics that it is retained under.
    pub topics: Vec<Topic>,
    /// Its content; empty if it has no such topic.
    pub body: Bytes,
}

impl Broadcast {
    pub(super) fn retained(&self, at: Time) -> RetainedEvent {
        let topics: Vec<_> = self.routes.iter().filter(|route| route.retained).map(|route| route.topic).collect();
        let body = if topics.is_empty() { Bytes::new() } else { self.body.clone() };
        RetainedEvent { tenant: self.tenant.clone(), identity: self.identity, at, topics, body }
    }
}
