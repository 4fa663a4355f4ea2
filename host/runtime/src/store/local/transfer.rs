//! Whole instances: export, import and purge.

use tokio::sync::mpsc;
use windlass_core::event::Topic;

use super::Database;
use super::commits::Row;
use super::keys::{self, Field};
use crate::store::{InstanceKey, Record, StoreResult, WholeInstance};

impl Database {
    /// Stops early if nobody receives any more.
    pub(super) fn export(&self, sink: &mpsc::Sender<Record>) -> StoreResult<()> {
        let registers = self.tables.records_under(keys::registers());
        let registers = registers.map(|stored| stored.map(|(name, register)| Record::Register(name, register)));
        let instances = self.tables.records_under(keys::names()).map(|serial| self.whole(serial?));
        let events = self.tables.records_under(keys::events()).map(|event| event.map(Record::Event));
        for record in registers.chain(instances).chain(events) {
            if sink.blocking_send(record?).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn whole(&self, serial: u64) -> StoreResult<Record> {
        let row = self.row(serial)?;
        let letters = self.letters(&row, 0)?;
        let received =
            self.tables.keys_under(keys::field(serial, Field::Received))?.iter().map(|key| key.last_uuid()).collect();
        let (topics, history, stored) = (self.topics(serial)?, self.history(serial, 0, u64::MAX)?, self.load(row)?);
        let (summary, state, parts) = (stored.head.summary, stored.state, stored.parts);
        Ok(Record::Instance(Box::new(WholeInstance { summary, state, parts, history, letters, received, topics })))
    }

    fn topics(&self, serial: u64) -> StoreResult<Vec<Topic>> {
        let keys = self.tables.keys_under(keys::field(serial, Field::Subscription))?;
        Ok(keys.iter().map(|key| Topic(key.last_uuid())).collect())
    }

    pub(super) fn import(&mut self, record: Record) -> StoreResult<()> {
        match record {
            Record::Register(name, register) => self.put_register(&name, &register),
            Record::Event(event) => self.retain(&event),
            Record::Instance(instance) => self.import_instance(*instance)?,
        }
        Ok(())
    }

    fn import_instance(&mut self, instance: WholeInstance) -> StoreResult<()> {
        self.find(&instance.summary.key)?.iter().try_for_each(|old| self.delete(old))?;
        let row = Row { serial: self.next("serial")?, summary: instance.summary, owner: None, last_batch: (0, 0) };
        let field = |field| keys::field(row.serial, field);
        self.tables.put(field(Field::State), &instance.state);
        instance.parts.into_iter().for_each(|(id, bytes)| self.tables.put(field(Field::Part).number(id), &bytes));
        instance
            .history
            .into_iter()
            .for_each(|batch| self.tables.put(field(Field::History).number(batch.first), &batch.bytes));
        instance.letters.iter().for_each(|letter| self.store_letter(row.serial, letter));
        instance.received.into_iter().for_each(|identity| self.tables.put(field(Field::Received).uuid(identity), &[]));
        instance.topics.into_iter().for_each(|topic| self.subscribe(&row, topic));
        self.replace_row(None, Some(&row))
    }

    pub(super) fn purge(&mut self, keys: Vec<InstanceKey>) -> StoreResult<Vec<InstanceKey>> {
        let mut purged = Vec::new();
        for key in keys {
            let is_over = |row: &Row| row.summary.status().has_ended() && !row.summary.has_unseen_mail();
            if let Some(row) = self.find(&key)?.filter(is_over) {
                self.delete(&row)?;
                purged.push(key);
            }
        }
        Ok(purged)
    }

    fn delete(&mut self, row: &Row) -> StoreResult<()> {
        self.topics(row.serial)?.into_iter().for_each(|topic| self.unsubscribe(row, topic));
        self.tables.keys_under(keys::instance(row.serial))?.into_iter().for_each(|key| self.tables.remove(key));
        self.replace_row(Some(row), None)
    }
}
