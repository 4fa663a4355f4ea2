//! What an export holds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::{Time, stored_enum, stored_struct};

use crate::{HistoryBatch, InstanceKey, Part, Payload, Receipt, StoredLetter, Submission, Summary, Usage};

/// Hears how many instances a long piece of work is done with, and of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Writes the progress of an upgrade to the log, every few seconds.
pub fn logged_progress() -> impl Fn(u64, u64) + Sync {
    let last_line = Mutex::new(Instant::now());
    move |done, total| {
        let mut last_line = last_line.lock();
        if last_line.elapsed() >= Duration::from_secs(2) {
            *last_line = Instant::now();
            tracing::info!(done, total, "upgrading the store's instances");
        }
    }
}

/// A named record.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    /// Counts its writes.
    pub version: u64,
    /// Its content.
    pub bytes: Bytes,
}

impl Register {
    /// One to [create](crate::Store::create) now, whose version is above that of any earlier record of its name.
    pub fn first(bytes: impl Into<Bytes>, now: Time) -> Self {
        Self { version: now.timestamp_micros().max(1).unsigned_abs(), bytes: bytes.into() }
    }
}

/// One item of an export.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A named record.
    Register(String, Register),
    /// An instance.
    Instance(Box<WholeInstance>),
    /// More of the last instance, which has too much for one record.
    More(InstanceKey, Box<Belongings>),
    /// A broadcast that is still remembered.
    Event(RetainedEvent),
    /// The sum of a tally that commits add to.
    Tally(Usage),
    /// A start or event that an application has queued. They come in their order.
    Submission(Box<Submission>),
}

/// Everything about an instance but its owner.
#[derive(Clone, Debug, PartialEq)]
pub struct WholeInstance {
    /// Its summary.
    pub summary: Summary,
    /// Its state.
    pub state: Vec<u8>,
    /// Its subscriptions.
    pub topics: Vec<Topic>,
    /// Its place in a queue.
    pub queue: Option<QueuePlace>,
    /// The rest, or the first of it.
    pub belongings: Belongings,
}

/// What an instance can have much of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Belongings {
    /// The parts of its state.
    pub parts: Vec<Part>,
    /// Its history.
    pub history: Vec<HistoryBatch>,
    /// Its inbox.
    pub letters: Vec<StoredLetter>,
    /// The receipts of its id.
    pub receipts: Vec<(Uuid, Receipt)>,
    /// Its filed letters, with their topics.
    pub filed: Vec<(StoredLetter, Vec<Topic>)>,
    /// Its archive.
    pub archive: Vec<Part>,
}

/// Cuts an instance into records, so that none is much larger than its largest value.
pub struct InstanceRecords {
    key: InstanceKey,
    /// Until its record is out.
    instance: Option<WholeInstance>,
    /// What goes into the next record.
    pub belongings: Belongings,
    /// Its size.
    pub bytes: usize,
}

impl InstanceRecords {
    const RECORD_BYTES: usize = 4 << 20;

    /// For an instance whose belongings are yet to be added.
    pub fn of(instance: WholeInstance) -> Self {
        Self {
            key: instance.summary.key.clone(),
            instance: Some(instance),
            belongings: Belongings::default(),
            bytes: 0,
        }
    }

    /// To call before adding more.
    pub fn take_if_full(&mut self) -> Option<Record> {
        (self.bytes >= Self::RECORD_BYTES).then(|| self.take())
    }

    /// The last record.
    pub fn finish(mut self) -> Record {
        self.take()
    }

    fn take(&mut self) -> Record {
        let belongings = std::mem::take(&mut self.belongings);
        self.bytes = 0;
        match self.instance.take() {
            Some(instance) => Record::Instance(Box::new(WholeInstance { belongings, ..instance })),
            None => Record::More(self.key.clone(), Box::new(belongings)),
        }
    }
}

/// A member of a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct QueuePlace {
    /// The queue.
    pub queue: Uuid,
    /// Greater than that of each member before it.
    pub position: u64,
    /// It is let in once fewer than this many are before it.
    pub limit: u32,
    /// What it is sent then; absent once it is in.
    pub letter: Option<Bytes>,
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
    pub body: Payload,
}

stored_struct!(Register { 1 version, 2 bytes });
stored_struct!(Usage { 1 tenant, 2 name, 3 amount });
stored_struct!(WholeInstance { 1 summary, 2 state, 3 topics, 4 queue, 5 belongings });
stored_struct!(Belongings { 1 parts, 2 history, 3 letters, 4 receipts, 5 filed, 6 archive });
stored_struct!(QueuePlace { 1 queue, 2 position, 3 limit, 4 letter });
stored_struct!(RetainedEvent { 1 tenant, 2 identity, 3 at, 4 topics, 5 body });
stored_enum!(Record {
    0 Register(1 name, 2 register),
    1 Instance(1 instance),
    2 Event(1 event),
    3 More(1 key, 2 belongings),
    4 Tally(1 usage),
    5 Submission(1 submission),
});
