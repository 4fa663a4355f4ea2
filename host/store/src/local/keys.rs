//! The layout of the one ordered key space. It is part of the stored format.
//!
//! What belongs to an instance is keyed by its serial number, so that new instances fill pages at one end, whatever
//! their ids.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::Topic;

use crate::{Cursor, InstanceKey};

/// A key under construction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(pub(super) SmallVec<[u8; 40]>);

/// By their bytes. Most differ within their first nine, which takes no call of `memcmp`.
impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let head = |key: &Self| key.first_chunk().map(|[kind, rest @ ..]: &[u8; 9]| (*kind, u64::from_be_bytes(*rest)));
        match head(self).zip(head(other)) {
            Some((own, others)) if own != others => own.cmp(&others),
            _ => self[..].cmp(other),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// What an instance has under its serial number.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Row = 0,
    State = 1,
    /// By part id.
    Part = 2,
    /// By the index of the batch's first entry.
    History = 3,
    /// By number.
    Letter = 4,
    /// By the identity of a letter. They stay under the serial of an id's first run.
    Receipt = 5,
    /// By topic.
    Subscription = 6,
    /// By number.
    FiledLetter = 7,
    /// By topic and the number of a filed letter.
    Filing = 8,
    /// By part id.
    Archive = 9,
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl Key {
    fn under(prefix: u8) -> Self {
        Self::from(&[prefix][..])
    }

    pub(super) fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub(super) fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    /// Times before 1970 all sort first.
    pub(super) fn time(self, time: Time) -> Self {
        self.number(time.timestamp_micros().try_into().unwrap_or(0))
    }

    pub(super) fn cursor(self, cursor: Cursor) -> Self {
        self.number(cursor.created_micros.try_into().unwrap_or(0)).number(cursor.serial)
    }

    pub(super) fn uuid(self, uuid: Uuid) -> Self {
        self.bytes(uuid.as_bytes())
    }

    /// Names and ids hold no NUL.
    pub(super) fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).bytes(&[0])
    }

    /// The first key after all that start with this one.
    pub(super) fn end(&self) -> Self {
        let mut bytes = self.0.clone();
        bytes.truncate(bytes.iter().rposition(|byte| *byte < u8::MAX).map_or(0, |last| last + 1));
        if let Some(last) = bytes.last_mut() {
            *last += 1;
        }
        Self(bytes)
    }

    /// All the keys that start with this one.
    pub(super) fn all(self) -> Range<Self> {
        let end = self.end();
        self..end
    }

    /// The keys that go on from this one with a number above `number`.
    pub(super) fn after(self, number: u64) -> Range<Self> {
        let end = self.end();
        self.number(number.saturating_add(1))..end
    }

    /// The number that ends `back` bytes before the end of the key.
    pub(super) fn number_before(&self, back: usize) -> u64 {
        let head = &self.0[..self.0.len().saturating_sub(back)];
        head.last_chunk().copied().map_or(0, u64::from_be_bytes)
    }

    pub(super) fn last_number(&self) -> u64 {
        self.number_before(0)
    }

    pub(super) fn last_cursor(&self) -> Cursor {
        Cursor { created_micros: self.number_before(8) as i64, serial: self.last_number() }
    }

    /// The one that follows the first byte.
    pub(super) fn first_uuid(&self) -> Uuid {
        Uuid::from_bytes(self.0.get(1..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default())
    }

    pub(super) fn last_uuid(&self) -> Uuid {
        Uuid::from_bytes(self.0.last_chunk().copied().unwrap_or_default())
    }

    /// The text at this place among those that follow the first byte.
    pub(super) fn text_at(&self, index: usize) -> String {
        let text = self.0.get(1..).unwrap_or_default().split(|byte| *byte == 0).nth(index);
        String::from_utf8_lossy(text.unwrap_or_default()).into()
    }

    /// The serial in a key under [`instances`].
    pub(super) fn serial(&self) -> u64 {
        self.number_before(self.0.len().saturating_sub(9))
    }
}

/// Counters and the remembered host id.
pub fn setting(name: &str) -> Key {
    Key::under(b'#').text(name)
}

/// Shared payloads by digest.
pub(super) fn shared(digest: Uuid) -> Key {
    Key::under(b'b').uuid(digest)
}

/// How often each shared payload is referred to.
pub(super) fn references(digest: Uuid) -> Key {
    Key::under(b'c').uuid(digest)
}

/// Unowned instances by lane, due time and serial. Those with unseen letters have time 0.
pub(super) fn due() -> Key {
    Key::under(b'd')
}

/// Broadcasts by tenant and identity.
pub(super) fn events() -> Key {
    Key::under(b'e')
}

/// Groups by tenant and digest → the group and its size.
pub(super) fn groups(tenant: &str) -> Key {
    all_groups().text(tenant)
}

pub(super) fn all_groups() -> Key {
    Key::under(b'g')
}

/// Hosts by id.
pub(super) fn hosts() -> Key {
    Key::under(b'h')
}

pub(super) fn instances() -> Key {
    Key::under(b'i')
}

pub(super) fn field(serial: u64, field: Field) -> Key {
    let mut bytes = [b'i'; 10];
    bytes[1..9].copy_from_slice(&serial.to_be_bytes());
    bytes[9] = field as u8;
    Key::from(&bytes[..])
}

/// The bytes of named records, by name.
pub(super) fn registers() -> Key {
    Key::under(b'k')
}

/// The members of a set, by time of start and serial.
pub(super) fn members(set: Uuid) -> Key {
    Key::under(b'l').uuid(set)
}

/// Instances by tenant and id → serial.
pub(super) fn names() -> Key {
    Key::under(b'n')
}

pub(super) fn name(key: &InstanceKey) -> Key {
    names().text(&key.tenant).text(&key.id)
}

/// Owned instances by epoch and serial.
pub(super) fn owned() -> Key {
    Key::under(b'o')
}

/// The members of a queue, by position → serial. Those that are let in come first.
pub(super) fn queue(queue: Uuid, is_let_in: bool) -> Key {
    queues().uuid(queue).bytes(&[u8::from(!is_let_in)])
}

pub(super) fn queues() -> Key {
    Key::under(b'q')
}

/// The retained events of a topic, by time and identity.
pub(super) fn retained(tenant: &str, topic: Topic) -> Key {
    Key::under(b'r').text(tenant).uuid(topic.0)
}

/// The subscribers of a topic, by serial.
pub(super) fn subscribers(tenant: &str, topic: Topic) -> Key {
    Key::under(b't').text(tenant).uuid(topic.0)
}

/// The versions of named records, by name.
pub(super) fn versions() -> Key {
    Key::under(b'v')
}

/// Broadcasts by time, tenant and identity → their key among [`events`].
pub(super) fn event_ages() -> Key {
    Key::under(b'x')
}

/// Tallies by tenant and name.
pub(super) fn tallies() -> Key {
    Key::under(b'y')
}
