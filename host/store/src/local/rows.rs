//! Instance rows, and the indexes that follow them.

use std::sync::Arc;

use windlass_core::saved::{self, Decoded, Format1};
use windlass_core::stored_struct;

use super::Database;
use super::keys::{self, Field, Key};
use super::lanes::Due;
use crate::{Cursor, InstanceKey, Notice, QueuePlace, Run, Standing, StoreError, StoreResult, Summary};

#[derive(Clone)]
pub(super) struct Row {
    pub serial: u64,
    pub summary: Summary,
    /// The epoch of the host that owns it, or did when it went down.
    pub owner: Option<u64>,
    /// The first index and the length in bytes of the last batch of history.
    pub last_batch: (u64, usize),
    /// The serial that its receipts are under. A later run takes that over, and leaves it an unused one.
    pub mailbox: u64,
    pub queue: Option<Box<QueuePlace>>,
}

stored_struct!(Row { 1 serial, 2 summary, 3 owner, 4 last_batch, 5 mailbox, 6 queue });

impl saved::Record for Row {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self::new(old.plain()?, Summary::from_format_1(old)?))
    }
}

impl Row {
    pub fn new(serial: u64, summary: Summary) -> Self {
        Self { serial, summary, owner: None, last_batch: (0, 0), mailbox: serial, queue: None }
    }

    pub fn with_standing(&self, standing: Standing) -> Self {
        let Summary { key, origin, blocked, .. } = &self.summary;
        let summary =
            Summary { standing, key: key.clone(), origin: origin.clone(), blocked: blocked.clone(), ..self.summary };
        Self { summary, queue: self.queue.clone(), ..*self }
    }

    pub fn field(&self, field: Field) -> Key {
        keys::field(self.serial, field)
    }

    fn owned_key(&self) -> Option<Key> {
        Some(keys::owned().number(self.owner?).number(self.serial))
    }

    /// Its entries in the lanes of its program and of its line.
    fn dues(&self) -> [Option<Due<'_>>; 2] {
        let standing = &self.summary.standing;
        if self.owner.is_some() {
            return [None, None];
        }
        if self.summary.has_unseen_mail() {
            return [Some(Due::for_mail(&standing.program, self.serial)), None];
        }
        [
            standing.wake_at.map(|time| Due::at(&standing.program, time, self.serial)),
            standing.line.as_ref().map(|line| Due::at(&line.name, line.since, self.serial)),
        ]
    }

    fn member_keys(&self) -> impl Iterator<Item = Key> + use<> {
        let Summary { key, standing, created_at, .. } = &self.summary;
        let cursor = Cursor { serial: self.serial, ..Cursor::at(*created_at) };
        let sets = [standing.group.digest(&key.tenant)].into_iter().chain(standing.label_sets(&key.tenant));
        sets.map(move |set| keys::members(set).cursor(cursor))
    }

    fn is_in_the_same_sets(&self, other: &Self) -> bool {
        let (own, other) = (&self.summary.standing, &other.summary.standing);
        own.group == other.group && own.details.labels == other.details.labels
    }
}

impl Database {
    pub(super) fn find(&self, key: &InstanceKey) -> StoreResult<Option<Arc<Row>>> {
        if let Some(row) = self.owned_rows.get(key) {
            return Ok(Some(row.clone()));
        }
        self.tables.record(&keys::name(key))?.map(|serial| self.row(serial).map(Arc::new)).transpose()
    }

    /// What `read` finds of an instance; nothing if there is no such instance.
    pub(super) fn of<T: Default>(
        &self,
        key: &InstanceKey,
        read: impl FnOnce(&Row) -> StoreResult<T>,
    ) -> StoreResult<T> {
        self.find(key)?.map_or_else(|| Ok(T::default()), |row| read(&row))
    }

    pub(super) fn row(&self, serial: u64) -> StoreResult<Row> {
        let missing = || StoreError::damaged(format!("an index names instance {serial}, which is missing"));
        self.tables.record(&keys::field(serial, Field::Row))?.ok_or_else(missing)
    }

    /// Stores a row in place of `old`, and keeps its indexes right.
    pub(super) fn put_row(&mut self, old: Option<&Row>, row: Row) {
        self.reindex(old, Some(&row));
        self.tables.put_record(row.field(Field::Row), &row);
        if row.owner.is_some() {
            self.owned_rows.insert(row);
        } else if old.is_some_and(|old| old.owner.is_some()) {
            self.owned_rows.remove(&row.summary.key);
        }
    }

    fn reindex(&mut self, old: Option<&Row>, new: Option<&Row>) {
        self.reindex_name(old, new);
        let stays_owned = old.zip(new).is_some_and(|(old, new)| old.owner.is_some() && old.owner == new.owner);
        if !stays_owned {
            self.reindex_owner(old.and_then(Row::owned_key), new.and_then(Row::owned_key));
            self.reindex_dues(old, new);
        }
        if old.zip(new).is_none_or(|(old, new)| !old.is_in_the_same_sets(new)) {
            self.reindex_sets(old, new);
        }
        self.unsettled.follow(old.map(|row| &row.summary), new.map(|row| &row.summary));
    }

    fn reindex_name(&mut self, old: Option<&Row>, new: Option<&Row>) {
        if old.map(|row| &row.summary.key) == new.map(|row| &row.summary.key) {
            return;
        }
        if let Some(old) = old {
            self.tables.remove(keys::name(&old.summary.key));
        }
        if let Some(new) = new {
            self.tables.add(keys::name(&new.summary.key), &saved::encode(&new.serial)[..]);
        }
    }

    fn reindex_owner(&mut self, old: Option<Key>, new: Option<Key>) {
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.tables.remove(old);
        }
        if let Some(new) = new {
            self.tables.add(new, []);
        }
    }

    fn reindex_dues(&mut self, old: Option<&Row>, new: Option<&Row>) {
        let old = old.map(Row::dues).unwrap_or_default();
        let new = new.map(Row::dues).unwrap_or_default();
        for (old, new) in old.into_iter().zip(new).filter(|(old, new)| old != new) {
            if let Some(old) = old {
                self.tables.remove(old.key());
            }
            if let Some(new) = new {
                self.tables.add(new.key(), []);
                self.notices.push(Notice::Due(new.time()));
                self.lanes.note(&new);
            }
        }
    }

    fn reindex_sets(&mut self, old: Option<&Row>, new: Option<&Row>) {
        for key in old.into_iter().flat_map(Row::member_keys) {
            self.tables.remove(key);
        }
        for key in new.into_iter().flat_map(Row::member_keys) {
            self.tables.add(key, []);
        }
    }

    pub(super) fn purge(&mut self, runs: Vec<Run>, force: bool) -> StoreResult<Vec<Run>> {
        let mut purged = Vec::new();
        let mut queues = Vec::new();
        for run in runs {
            let Some(row) = self.find(&run.key)? else { continue };
            let is_over = row.summary.status().has_ended() && !row.summary.has_unseen_mail();
            if row.summary.created_at == run.created_at && (is_over && row.summary.posted <= run.posted || force) {
                self.delete(&row)?;
                queues.extend(row.queue.as_ref().map(|place| place.queue));
                purged.push(run);
            }
        }
        queues.into_iter().try_for_each(|queue| self.let_in(queue))?;
        Ok(purged)
    }

    pub(super) fn delete(&mut self, row: &Row) -> StoreResult<()> {
        for topic in self.tables.topics(row.serial)? {
            self.unsubscribe(row, topic);
        }
        if let Some(place) = &row.queue {
            self.tables.remove(place.key());
        }
        for key in self.tables.keys_under(keys::instances().number(row.serial))? {
            let is_in = |field| key.starts_with(&row.field(field));
            if is_in(Field::Part) || is_in(Field::Archive) {
                self.remove_payload(key)?;
            } else if is_in(Field::Letter) || is_in(Field::FiledLetter) {
                self.take_letter(key)?;
            } else if !is_in(Field::Receipt) {
                self.tables.remove(key);
            }
        }
        for key in self.tables.keys_under(keys::field(row.mailbox, Field::Receipt))? {
            self.tables.remove(key);
        }
        self.reindex(Some(row), None);
        self.owned_rows.remove(&row.summary.key);
        Ok(())
    }
}
