//! Reading everything out of the tables, also when some of them is lost.

use std::ops::Range;

use windlass_core::instance::Status;
use windlass_core::{Time, saved};

use super::Tables;
use super::keys::{self, Field, Key};
use super::mail::receipt_of;
use super::rows::Row;
use crate::{
    Belongings, Details, Group, HistoryBatch, InstanceKey, InstanceRecords, Origin, Part, Record, Standing,
    StoreResult, StoredLetter, Summary, Usage, WholeInstance,
};

/// Takes a record, and says whether it wants more.
pub(super) type Sink<'a> = dyn FnMut(Record) -> StoreResult<bool> + 'a;

/// Tables to read everything from.
pub struct Source {
    pub(super) tables: Tables,
    pub(super) is_format_1: bool,
    /// The keys that cannot be read. If this is present, other damage is passed over too.
    lost: Option<Vec<Range<Key>>>,
}

const LOST_IN_PART: &str = "some of what was stored of it could not be read";

impl Source {
    pub(super) fn whole(tables: Tables) -> Self {
        Self { tables, is_format_1: false, lost: None }
    }

    /// Tables that lack the keys in `lost`. An instance that may have had some comes out set aside.
    pub fn salvaged(tables: Tables, format: u8, lost: Vec<Range<Key>>) -> Self {
        Self { tables, is_format_1: format == 1, lost: Some(lost) }
    }

    /// About how many instances there are.
    pub fn instances(&self) -> u64 {
        let groups = self.tables.records_under::<(Group, u64)>(keys::all_groups());
        groups.flatten().map(|(_, size)| size).sum()
    }

    fn has_lost(&self, keys: Range<Key>) -> bool {
        self.lost.iter().flatten().any(|lost| lost.start < keys.end && keys.start < lost.end)
    }

    /// Absent if it is damaged, and that is to be passed over.
    pub(super) fn tolerate<T>(&self, read: StoreResult<T>) -> StoreResult<Option<T>> {
        match read {
            Err(error) if error.is_damage() && self.lost.is_some() => Ok(None),
            read => read.map(Some),
        }
    }

    /// Hands over each record, until `sink` wants no more.
    ///
    /// # Errors
    /// If the tables cannot be read, or `sink` fails.
    pub fn export(&self, sink: &mut Sink<'_>) -> StoreResult<()> {
        let _is_wanted = self.export_each(keys::registers(), sink, Self::register)?
            && self.export_instances(sink)?
            && self.export_each(keys::events(), sink, Self::event)?
            && self.export_each(keys::tallies(), sink, Self::tally)?;
        Ok(())
    }

    fn export_each(
        &self,
        prefix: Key,
        sink: &mut Sink<'_>,
        read: fn(&Self, &Key, Vec<u8>) -> StoreResult<Option<Record>>,
    ) -> StoreResult<bool> {
        for entry in self.tables.scan(prefix.all()) {
            let record = self.tolerate(entry.and_then(|(key, stored)| read(self, &key, stored)))?;
            if !record.flatten().map_or(Ok(true), &mut *sink)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn register(&self, key: &Key, stored: Vec<u8>) -> StoreResult<Option<Record>> {
        if self.is_format_1 {
            let (name, register) = saved::decode(&stored)?;
            return Ok(Some(Record::Register(name, register)));
        }
        let name = key.text_at(0);
        let version = self.tables.record(&keys::versions().text(&name))?.unwrap_or(1);
        Ok(Some(Record::Register(name, crate::Register { version, bytes: stored.into() })))
    }

    fn event(&self, _: &Key, stored: Vec<u8>) -> StoreResult<Option<Record>> {
        let event = if self.is_format_1 { saved::decode(&stored)? } else { self.tables.event(&stored)? };
        Ok(Some(Record::Event(event)))
    }

    fn tally(&self, key: &Key, stored: Vec<u8>) -> StoreResult<Option<Record>> {
        let usage =
            Usage { tenant: key.text_at(0).into(), name: key.text_at(1).into(), amount: saved::decode(&stored)? };
        Ok((!usage.name.starts_with('#')).then_some(Record::Tally(usage)))
    }

    fn export_instances(&self, sink: &mut Sink<'_>) -> StoreResult<bool> {
        let mut has_lost_rows = self.has_lost(keys::instances().all());
        let mut from = keys::instances();
        while let Some(first) = self.tables.first_key(from..keys::instances().end())? {
            let serial = first.serial();
            from = keys::instances().number(serial).end();
            let row = self.tolerate(self.tables.record::<Row>(&keys::field(serial, Field::Row)))?;
            has_lost_rows |= row.is_none();
            // An earlier run that was purged leaves the receipts of its id.
            if !row.flatten().map_or(Ok(true), |row| self.export_instance(&row, sink))? {
                return Ok(false);
            }
        }
        if has_lost_rows { self.export_each(keys::names(), sink, Self::stand_in) } else { Ok(true) }
    }

    /// What is left of an instance whose row is lost: its name.
    fn stand_in(&self, key: &Key, stored: Vec<u8>) -> StoreResult<Option<Record>> {
        let row = self.tolerate(self.tables.record::<Row>(&keys::field(saved::decode(&stored)?, Field::Row)))?;
        if row.flatten().is_some() {
            return Ok(None);
        }
        let key = InstanceKey { tenant: key.text_at(0).into(), id: key.text_at(1).into() };
        let mut summary = blank_summary(key, chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6));
        summary.standing.set_aside("all that was stored of it, apart from its id, could not be read");
        let belongings = Belongings::default();
        let instance = WholeInstance { summary, state: Vec::new(), topics: Vec::new(), queue: None, belongings };
        Ok(Some(Record::Instance(Box::new(instance))))
    }

    fn export_instance(&self, row: &Row, sink: &mut Sink<'_>) -> StoreResult<bool> {
        let is_damaged = self.lost.is_some() && !self.is_whole(row)?;
        let state = self.tolerate(self.tables.get(&row.field(Field::State)))?.flatten().unwrap_or_default();
        let topics = self.tables.topics(row.serial)?;
        let mut summary = row.summary.clone();
        if is_damaged {
            summary.standing.set_aside(LOST_IN_PART);
        }
        if self.is_format_1 {
            let belongings = self.belongings_of_format_1(row)?;
            return sink(Record::Instance(Box::new(WholeInstance::of_format_1(summary, state, belongings, topics))));
        }
        let queue = row.queue.as_deref().cloned();
        let instance = WholeInstance { summary, state, topics, queue, belongings: Belongings::default() };
        let mut records = InstanceRecords::of(instance);
        for entry in self.entries_of(row) {
            if !records.take_if_full().map_or(Ok(true), &mut *sink)? {
                return Ok(false);
            }
            let added = entry.and_then(|(key, stored)| self.add_belonging(&mut records.belongings, &key, stored));
            records.bytes += self.tolerate(added)?.unwrap_or(0);
        }
        sink(records.finish())
    }

    /// Its parts, history, letters, receipts and archive.
    pub(super) fn entries_of(&self, row: &Row) -> impl Iterator<Item = StoreResult<(Key, Vec<u8>)>> {
        let before_receipts = self.tables.scan(row.field(Field::Part)..row.field(Field::Receipt));
        let receipts = self.tables.scan(keys::field(row.mailbox, Field::Receipt).all());
        let after_receipts = self.tables.scan(row.field(Field::FiledLetter)..row.field(Field::Archive).end());
        before_receipts.chain(receipts).chain(after_receipts)
    }

    /// Returns its size.
    fn add_belonging(&self, belongings: &mut Belongings, key: &Key, stored: Vec<u8>) -> StoreResult<usize> {
        let is_in = |field| key.starts_with(&keys::field(key.serial(), field));
        let mut bytes = key.len() + stored.len();
        if is_in(Field::Part) || is_in(Field::Archive) {
            let part = Part { id: key.last_number(), payload: self.tables.payload(stored.into())? };
            bytes = bytes.max(part.payload.bytes.len());
            if is_in(Field::Part) { &mut belongings.parts } else { &mut belongings.archive }.push(part);
        } else if is_in(Field::Letter) || is_in(Field::FiledLetter) {
            let (letter, topics) = self.tables.letter(key, &stored)?;
            bytes = bytes.max(letter.body.bytes.len());
            if is_in(Field::Letter) { belongings.letters.push(letter) } else { belongings.filed.push((letter, topics)) }
        } else if is_in(Field::History) {
            belongings.history.push(HistoryBatch { first: key.last_number(), bytes: stored });
        } else if is_in(Field::Receipt) {
            belongings.receipts.push((key.last_uuid(), receipt_of(&stored)?));
        }
        Ok(bytes)
    }

    /// Whether all that it needs to go on can be read. Nothing is run from history.
    fn is_whole(&self, row: &Row) -> StoreResult<bool> {
        let needed = [
            row.field(Field::State)..row.field(Field::History),
            row.field(Field::Letter)..row.field(Field::Archive),
            keys::field(row.mailbox, Field::Receipt).all(),
        ];
        if needed.into_iter().any(|keys| self.has_lost(keys)) {
            return Ok(false);
        }
        let mut read = self.tables.get(&row.field(Field::State)).map(drop);
        let mut entries = self.entries_of(row);
        while let Some(entry) = entries.next().filter(|_| read.is_ok()) {
            read = entry.and_then(|(key, stored)| match self.is_format_1 {
                true if key.starts_with(&row.field(Field::Letter)) => {
                    Ok(saved::decode::<StoredLetter>(&stored).map(drop)?)
                }
                true => Ok(()),
                false => self.add_belonging(&mut Belongings::default(), &key, stored).map(drop),
            });
        }
        Ok(self.tolerate(read)?.is_some())
    }
}

fn blank_summary(key: InstanceKey, now: Time) -> Summary {
    let standing = Standing {
        group: Group { workflow: "lost.unknown".into(), status: Status::Suspended, task: None, error_type: None },
        version: "0.0.0".into(),
        program: "lost".into(),
        wake_at: None,
        line: None,
        seen: 0,
        loaded_bytes: 0,
        stored_bytes: 0,
        tags: Vec::new(),
        details: Details::default(),
    };
    Summary {
        key,
        origin: Origin::default(),
        standing,
        created_at: now,
        updated_at: now,
        revision: 1,
        posted: 0,
        letters: 0,
        mail_bytes: 0,
        history_len: 0,
        takeovers: 0,
        blocked: None,
    }
}
