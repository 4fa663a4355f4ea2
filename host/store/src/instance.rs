//! What a store keeps of an instance.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;
use windlass_core::instance::Status;
use windlass_core::{Time, limits, saved, stored_struct, stored_wrapper};

use crate::{Group, Letters};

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

/// Names an instance, and no other that has its id before or after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Its name.
    pub key: InstanceKey,
    /// When it was created.
    pub created_at: Time,
    /// The number of its last letter when it was looked at.
    pub posted: u64,
}

/// What is fixed when an instance is created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The id of the instance that started it.
    pub parent: Option<Arc<str>>,
    /// Tells a repeated start from one with other input.
    pub input_digest: Uuid,
}

/// Where an instance stands, as its last commit said.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// Its workflow, status and place.
    pub group: Group,
    /// Its workflow's version.
    pub version: Arc<str>,
    /// What a host must be able to run.
    pub program: Arc<str>,
    /// When a host must look at it.
    pub wake_at: Option<Time>,
    /// The line that it stands in.
    pub line: Option<Line>,
    /// The number of the last letter taken into account.
    pub seen: u64,
    /// The size of its state and parts.
    pub loaded_bytes: u64,
    /// The size of all that it has stored, apart from its letters.
    pub stored_bytes: u64,
    /// What it is counted under.
    pub tags: Vec<Tag>,
    /// What is opaque to the store.
    pub details: Details,
}

/// Instances that wait for the same thing, which a host claims when it has room for that.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// No program has this name.
    pub name: Arc<str>,
    /// When the instance joined.
    pub since: Time,
}

/// A name under which a store tallies the instances that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub Uuid);

impl Tag {
    /// For every instance that has its workflow's text from this deployment.
    pub fn text_of(deployment: &str) -> Self {
        Self::named("text", deployment)
    }

    /// For every unfinished or resumable instance that runs something of this deployment.
    pub fn running(deployment: &str) -> Self {
        Self::named("running", deployment)
    }

    /// A tag of its own for each purpose and subject.
    pub fn named(purpose: &str, subject: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::nil(), format!("{purpose}/{subject}").as_bytes()))
    }

    /// The name of its tally.
    pub fn tally(self) -> String {
        format!("#{}", self.0)
    }
}

/// What lists show and select by, besides the group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// Names and values.
    pub labels: Vec<(Arc<str>, Arc<str>)>,
    /// Its own group, if it is counted among [the others](Group::OTHERS).
    pub exact_group: Option<Box<Group>>,
    /// How many runs its id had before it.
    pub earlier_runs: u32,
    /// The id that the last of those has now.
    pub previous: Option<Arc<str>>,
    /// It has faulted, and can be resumed.
    pub is_resumable: bool,
    /// Why it was set aside.
    pub damage: Option<Arc<str>>,
    /// A rerun of it would repeat calls under their old keys.
    pub has_open_keys: bool,
    /// The size of its archive.
    pub archive_bytes: u64,
    /// Its history has a gap that ends at this index.
    pub history_kept_from: u64,
    /// Its archive has nothing that only entries before this index refer to.
    pub archive_kept_from: u64,
    /// It has taken a cancel, or was started by one that had, to clean up.
    pub is_winding_up: bool,
}

/// What a store knows about an instance without reading its state.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// Its name.
    pub key: InstanceKey,
    /// What was fixed at its start.
    pub origin: Origin,
    /// What its last commit said.
    pub standing: Standing,
    /// When it was created.
    pub created_at: Time,
    /// When it was last committed.
    pub updated_at: Time,
    /// Rises with each commit and each claim.
    pub revision: u64,
    /// The number of its last letter.
    pub posted: u64,
    /// How many letters it has, filed ones too.
    pub letters: u64,
    /// Their size.
    pub mail_bytes: u64,
    /// How many entries its history has had.
    pub history_len: u64,
    /// How often since its last commit it was taken from a host that had gone down.
    pub takeovers: u32,
    /// Why the last host that claimed it could not run it.
    pub blocked: Option<String>,
}

impl Summary {
    /// Its status.
    pub fn status(&self) -> Status {
        self.standing.group.status
    }

    /// Whether a letter has arrived that no commit has taken into account.
    pub fn has_unseen_mail(&self) -> bool {
        self.posted > self.standing.seen
    }

    /// This very run.
    pub fn run(&self) -> Run {
        Run { key: self.key.clone(), created_at: self.created_at, posted: self.posted }
    }

    /// The most that a claim of it brings.
    pub fn claim_bytes(&self) -> u64 {
        self.standing.loaded_bytes + self.mail_bytes.min(Self::MOST_CLAIMED_MAIL_BYTES)
    }

    /// A page of letters, whose last may be of any size.
    pub const MOST_CLAIMED_MAIL_BYTES: u64 = (Letters::PAGE_BYTES + limits::VALUE_BYTES) as u64;
}

impl Standing {
    /// Holds an instance whose stored bytes are damaged until an operator acts, unless it has ended.
    pub fn set_aside(&mut self, cause: &str) {
        self.details.damage = Some(cause.into());
        self.details.exact_group = None;
        self.wake_at = None;
        self.line = None;
        if !self.group.status.has_ended() {
            self.group.status = Status::Suspended;
            self.group.error_type = Some(Group::DAMAGED.into());
        }
    }

    /// The set that it is in for each of its labels.
    pub fn label_sets(&self, tenant: &str) -> Vec<Uuid> {
        if self.details.labels.is_empty() {
            return Vec::new();
        }
        let group = self.group.digest(tenant);
        self.details.labels.iter().map(|(name, value)| Group::label_set(group, name, value)).unique().collect()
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

/// Bytes that many instances may have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    /// The bytes.
    pub bytes: Bytes,
    /// If present, the store keeps the bytes once for all that have this digest.
    pub digest: Option<Uuid>,
}

impl Payload {
    /// Anything smaller costs more to share than to copy.
    const SHARED_BYTES: usize = 512;

    /// Bytes that others of this tenant are likely to have too.
    pub fn shared(tenant: &str, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let digest = (bytes.len() >= Self::SHARED_BYTES).then(|| {
            let hash = Sha256::new().chain_update(tenant).chain_update([0]).chain_update(&bytes).finalize();
            Uuid::from_bytes(std::array::from_fn(|index| hash[index]))
        });
        Self { bytes, digest }
    }
}

impl<B: Into<Bytes>> From<B> for Payload {
    fn from(bytes: B) -> Self {
        Self { bytes: bytes.into(), digest: None }
    }
}

/// Something large that an instance's state or history refers to.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Its number.
    pub id: u64,
    /// Its content. A part of the state that is empty stands for the archived one of its number.
    pub payload: Payload,
}

/// An instance as last committed.
#[derive(Clone, Debug)]
pub struct StoredInstance {
    /// Its summary and owner.
    pub head: Head,
    /// Its state.
    pub state: Vec<u8>,
    /// The parts that the state refers to.
    pub parts: Vec<saved::StoredPart>,
}

/// Consecutive entries of history.
#[derive(Clone, Debug, PartialEq)]
pub struct HistoryBatch {
    /// The index of the first.
    pub first: u64,
    /// The entries, end to end.
    pub bytes: Vec<u8>,
}

stored_wrapper!(Tag);
stored_struct!(InstanceKey { 1 tenant, 2 id });
stored_struct!(Origin { 1 parent, 2 input_digest });
stored_struct!(Line { 1 name, 2 since });
stored_struct!(Details { 1 labels, 2 exact_group, 3 earlier_runs, 4 previous, 5 is_resumable, 6 damage, 7 has_open_keys, 8 archive_bytes,
    9 history_kept_from, 10 archive_kept_from, 11 is_winding_up });
stored_struct!(Standing {
    1 group, 2 version, 3 program, 4 wake_at, 5 line, 6 seen, 7 loaded_bytes, 8 stored_bytes, 9 tags, 10 details,
});
stored_struct!(Summary {
    1 key, 2 origin, 3 standing, 4 created_at, 5 updated_at, 6 revision, 7 posted, 8 letters, 9 mail_bytes,
    10 history_len, 11 takeovers, 12 blocked,
});
stored_struct!(Payload { 1 bytes, 2 digest });
stored_struct!(Part { 1 id, 2 payload });
stored_struct!(HistoryBatch { 1 first, 2 bytes });

impl saved::Record for Details {}
