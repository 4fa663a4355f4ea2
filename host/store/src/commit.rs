//! One atomic step of a store.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::Topic;

use crate::{Broadcast, Delivery, InstanceKey, Origin, Part, Post, Standing};

/// One atomic step of a store.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// An instance, and the children that it creates.
    pub changes: Vec<Change>,
    /// Letters, delivered after the changes.
    pub posts: Vec<Post>,
    /// Events, delivered after the letters.
    pub broadcasts: Vec<Broadcast>,
    /// What to add to tallies.
    pub usage: Vec<Usage>,
    /// It is refused as [`Outdated`](crate::StoreError::Outdated) unless this holds.
    pub guard: Option<Guard>,
    /// It is refused as [`TooLate`](crate::StoreError::TooLate) after this.
    pub not_after: Option<Time>,
    /// The [submission](crate::Submission) that it applies. It is refused as [`Fenced`](crate::StoreError::Fenced)
    /// unless that is pending, and removes it if it changes an instance or stores a letter.
    pub submission: Option<Uuid>,
}

impl Commit {
    /// About how much it writes.
    pub fn bytes(&self) -> usize {
        let changes = self.changes.iter().map(Change::bytes);
        let posts = self.posts.iter().map(|post| post.body.bytes.len());
        let broadcasts = self.broadcasts.iter().map(|broadcast| broadcast.body.bytes.len());
        changes.chain(posts).chain(broadcasts).sum()
    }
}

/// What became of a commit's letters and events, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Committed {
    /// For each letter.
    pub deliveries: Vec<Delivery>,
    /// How many subscribers each event reached; `None` for a duplicate.
    pub reached: Vec<Option<u64>>,
}

/// A named record that a commit was made from, and its version then.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The record.
    pub name: Arc<str>,
    /// 0 stands for none.
    pub version: u64,
}

/// An amount for one of a tenant's tallies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The tenant.
    pub tenant: Arc<str>,
    /// The tally. It does not start with `#`.
    pub name: Arc<str>,
    /// What to add.
    pub amount: i64,
}

/// What a change expects to find.
#[derive(Clone, Debug)]
pub enum Expect {
    /// No such instance. It is created with revision 1.
    Absent(Origin),
    /// This earlier run, with no owner and no unseen letter. The new one is created, and takes over its receipts.
    Succeeds(Origin, Predecessor),
    /// This revision, owned by the committing host.
    Revision(u64),
    /// This revision, with no owner whose lease holds.
    Unowned(u64),
    /// The same, and with no letter after the last that the change has [seen](Standing::seen).
    CaughtUp(u64),
}

/// A run whose id goes to a new one.
#[derive(Clone, Debug)]
pub struct Predecessor {
    /// When it was created.
    pub created_at: Time,
    /// Its revision.
    pub revision: u64,
    /// Its id from now on, which nothing else has.
    pub new_id: Arc<str>,
}

/// The next revision of one instance.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its name.
    pub key: InstanceKey,
    /// The fence.
    pub expect: Expect,
    /// Where it stands now.
    pub standing: Standing,
    /// Its state.
    pub state: Vec<u8>,
    /// History to append.
    pub history: Vec<u8>,
    /// How many entries that is.
    pub history_count: u64,
    /// What most changes do not have.
    pub edits: Edits,
    /// Give it up. If it has an unseen letter it is due at once, so none is overlooked.
    pub release: bool,
}

impl Change {
    /// About how much it writes.
    pub fn bytes(&self) -> usize {
        let parts = self.edits.added_parts.iter().chain(&self.edits.archived_parts);
        let parts = parts.map(|part| part.payload.bytes.len());
        let answers = self.edits.answers.iter().map(|(_, answer)| answer.len());
        self.state.len() + self.history.len() + parts.chain(answers).sum::<usize>()
    }
}

/// What a change does besides replacing the state, in this order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Parts of the state to remove.
    pub removed_parts: Vec<u64>,
    /// Parts of the state to add.
    pub added_parts: Vec<Part>,
    /// Parts to add to the archive, which a claim does not bring.
    pub archived_parts: Vec<Part>,
    /// Archived parts to remove.
    pub dropped_parts: Vec<u64>,
    /// Batches of history to remove, by their first index. The last batch is not among them.
    pub dropped_history: Range<u64>,
    /// Letters to move out of the inbox, each with the topics to find it under.
    pub filed: Vec<(u64, Vec<Topic>)>,
    /// Letters to remove, whose receipts stay.
    pub consumed: Vec<u64>,
    /// Letters to remove with their receipts.
    pub discarded: Vec<u64>,
    /// Receipts to write, which never expire.
    pub answers: Vec<(Uuid, Bytes)>,
    /// Topics to leave.
    pub unsubscribed: Vec<Topic>,
    /// Topics to listen on, each with the time from which its retained events are delivered now.
    pub subscribed: Vec<(Topic, Option<Time>)>,
    /// What it does about its queue.
    pub queue: Option<QueueEdit>,
}

impl Edits {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A queue lets in its members in the order of their joining. An instance is in at most one.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueEdit {
    /// Go to the end of a queue.
    Join {
        /// Its name, over all tenants.
        queue: Uuid,
        /// The instance is let in once fewer than this many are before it.
        limit: u32,
        /// What it is sent then.
        letter: Bytes,
    },
    /// Leave, and so make room for the next.
    Leave,
}
