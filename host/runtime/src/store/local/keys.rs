//! The layout of the one ordered key space. It is part of the stored format.
//!
//! What belongs to an instance is keyed by its serial number, so that new instances fill pages at one end, whatever
//! their ids.

use smallvec::SmallVec;
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::Topic;

use crate::store::InstanceKey;

/// A key under construction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub SmallVec<[u8; 40]>);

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
    /// By the identity of a letter that it has or has consumed.
    Received = 5,
    /// By topic.
    Subscription = 6,
}

impl Key {
    fn under(prefix: u8) -> Self {
        Self(SmallVec::from_slice(&[prefix]))
    }

    pub fn number(mut self, number: u64) -> Self {
        self.0.extend_from_slice(&number.to_be_bytes());
        self
    }

    /// Times before 1970 all sort first.
    pub fn time(self, time: Time) -> Self {
        self.number(time.timestamp_micros().try_into().unwrap_or(0))
    }

    pub fn uuid(mut self, uuid: Uuid) -> Self {
        self.0.extend_from_slice(uuid.as_bytes());
        self
    }

    /// Names and ids hold no NUL.
    pub fn text(mut self, text: &str) -> Self {
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(0);
        self
    }

    /// The first key after all that start with this one.
    pub fn end(&self) -> Self {
        let mut bytes = self.0.clone();
        bytes.truncate(bytes.iter().rposition(|byte| *byte < u8::MAX).map_or(0, |last| last + 1));
        bytes.last_mut().into_iter().for_each(|byte| *byte += 1);
        Self(bytes)
    }

    /// The number that ends `back` bytes before the end of the key.
    pub fn number_before(&self, back: usize) -> u64 {
        let head = &self.0[..self.0.len().saturating_sub(back)];
        head.last_chunk().copied().map_or(0, u64::from_be_bytes)
    }

    pub fn last_number(&self) -> u64 {
        self.number_before(0)
    }

    pub fn last_uuid(&self) -> Uuid {
        Uuid::from_bytes(self.0.last_chunk().copied().unwrap_or_default())
    }
}

/// Counters and the remembered host id.
pub(crate) fn setting(name: &str) -> Key {
    Key::under(b'#').text(name)
}

/// Unowned instances by due time and serial → program. Those with unseen letters have time 0.
pub(super) fn due() -> Key {
    Key::under(b'd')
}

/// Broadcasts by tenant and identity → [`RetainedEvent`](crate::store::RetainedEvent).
pub(super) fn events() -> Key {
    Key::under(b'e')
}

/// Groups by tenant and digest → the group and its size.
pub(super) fn groups(tenant: &str) -> Key {
    Key::under(b'g').text(tenant)
}

/// Hosts by id → [`HostRecord`](crate::store::HostRecord).
pub(super) fn hosts() -> Key {
    Key::under(b'h')
}

pub(super) fn instance(serial: u64) -> Key {
    Key::under(b'i').number(serial)
}

pub(super) fn field(serial: u64, field: Field) -> Key {
    let mut key = instance(serial);
    key.0.push(field as u8);
    key
}

/// Named records by name.
pub(super) fn registers() -> Key {
    Key::under(b'k')
}

/// The members of a group, by time of start and serial.
pub(super) fn members(group: Uuid) -> Key {
    Key::under(b'l').uuid(group)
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

/// The retained events of a topic, by time and identity.
pub(super) fn retained(tenant: &str, topic: Topic) -> Key {
    Key::under(b'r').text(tenant).uuid(topic.0)
}

/// The subscribers of a topic, by serial.
pub(super) fn subscribers(tenant: &str, topic: Topic) -> Key {
    Key::under(b't').text(tenant).uuid(topic.0)
}

/// Broadcasts by time, tenant and identity → their key among [`events`].
pub(super) fn event_ages() -> Key {
    Key::under(b'x')
}
