//! Letters, and events for whoever listens.

use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;
use windlass_core::event::{Route, Topic};
use windlass_core::{Time, saved, stored_struct};

use crate::{InstanceKey, Payload};

/// An instance that has this many letters is sent no more events.
pub const INBOX_LETTERS: u64 = 100_000;
/// Nor is one whose letters have this size.
pub const INBOX_BYTES: u64 = 256 << 20;

/// A letter on its way.
#[derive(Clone, Debug)]
pub struct Post {
    /// The recipient.
    pub to: InstanceKey,
    /// What tells its duplicates.
    pub identity: Option<Uuid>,
    /// Its content.
    pub body: Payload,
    /// Who takes it.
    pub postage: Postage,
    /// After this it can be sent again, unless a commit has changed its receipt.
    pub expires: Option<Time>,
}

/// Which instances take a letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Postage {
    /// Any that has not ended, and whose inbox has room.
    Event,
    /// Any that has not ended.
    Urgent,
    /// A faulted one too.
    Reviving,
    /// As an event, and a faulted one too for as long as it has this revision.
    Kept(u64),
}

impl Postage {
    /// Whether a full inbox refuses it.
    pub fn needs_room(self) -> bool {
        matches!(self, Self::Event | Self::Kept(_))
    }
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
    /// The inbox has no room.
    Full,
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
    pub body: Payload,
    /// Its topics.
    pub routes: Vec<Route>,
}

impl Broadcast {
    /// The topics under which it is kept for later subscribers.
    pub fn retained_topics(&self) -> impl Iterator<Item = Topic> {
        self.routes.iter().filter(|route| route.retained).map(|route| route.topic)
    }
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
    pub body: Payload,
}

/// Some of an instance's letters.
#[derive(Clone, Debug, PartialEq)]
pub enum Tray {
    /// Those that are not filed.
    Inbox,
    /// Those that are.
    Filed,
    /// Those that are filed under one of these topics.
    FiledUnder(Vec<Topic>),
}

/// A page of letters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Letters {
    /// In the order of their numbers.
    pub letters: Vec<StoredLetter>,
    /// The page's limits cut it short.
    pub has_more: bool,
}

impl Letters {
    /// A claim brings this many letters of each instance.
    pub const PAGE: usize = 256;
    /// A page ends with the letter that takes it to this size.
    pub const PAGE_BYTES: usize = 1 << 20;
}

/// What is kept of a letter that has an identity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    /// After this the letter can be sent again.
    pub expires: Option<Time>,
    /// What a commit has said of it.
    pub answer: Bytes,
}

impl Receipt {
    /// Whether it makes another letter of its identity a duplicate.
    pub fn holds_at(&self, now: Time) -> bool {
        self.expires.is_none_or(|expires| now <= expires)
    }
}

stored_struct!(StoredLetter { 1 number, 2 at, 3 identity, 4 body });
stored_struct!(Receipt { 1 expires, 2 answer });

impl saved::Record for Receipt {}
