//! Taking in the records of an export.

use std::collections::HashSet;

use super::keys::{Field, setting};
use super::rows::Row;
use super::{Database, Source};
use crate::{Belongings, InstanceKey, Record, StoreError, StoreResult, WholeInstance};

fn unknown(key: &InstanceKey) -> StoreError {
    StoreError::Refused(format!("the export has more of `{key}`, and not `{key}` itself"))
}

fn no_intake() -> StoreError {
    StoreError::Refused("only PostgreSQL keeps starts and events that were queued in SQL".into())
}

impl Database {
    /// A refusal comes before the first change, since one half way would stop the store.
    pub(super) fn import_all(&mut self, records: Vec<Record>) -> StoreResult<()> {
        let mut added = HashSet::new();
        for record in &records {
            match record {
                Record::Instance(instance) => drop(added.insert(&instance.summary.key)),
                Record::More(key, _) if !added.contains(key) && self.find(key)?.is_none() => return Err(unknown(key)),
                Record::Submission(_) => return Err(no_intake()),
                _ => {}
            }
        }
        records.into_iter().try_for_each(|record| self.import(record))
    }

    /// Adds a record, replacing any of its name or id.
    ///
    /// # Errors
    /// If the tables cannot be read.
    pub fn import(&mut self, record: Record) -> StoreResult<()> {
        match record {
            Record::Register(name, register) => self.put_register(&name, Some(register)),
            Record::Tally(tally) => self.set_tally(&tally.tenant, &tally.name, tally.amount),
            Record::Submission(_) => return Err(no_intake()),
            Record::Event(event) => {
                self.forget_event(&event.tenant, event.identity)?;
                self.retain(event)?;
            }
            Record::Instance(instance) => self.import_instance(*instance)?,
            Record::More(key, belongings) => {
                let row = self.find(&key)?.ok_or_else(|| unknown(&key))?;
                self.import_belongings(&row, *belongings)?;
            }
        }
        Ok(())
    }

    /// Takes over what no export holds, as far as it can be read: the id of a host that gives none, and the last epoch.
    pub fn inherit_settings(&mut self, source: &Source) {
        if let Ok(Some(id)) = source.tables.record::<String>(&setting("host")) {
            self.tables.put_record(setting("host"), &id);
        }
        if let Ok(Some(epoch)) = source.tables.record::<u64>(&setting("epoch")) {
            self.tables.put_record(setting("epoch"), &epoch);
        }
    }

    fn import_instance(&mut self, instance: WholeInstance) -> StoreResult<()> {
        if let Some(old) = self.find(&instance.summary.key)? {
            self.delete(&old)?;
        }
        let mut row = Row::new(self.next_serial()?, instance.summary);
        self.tables.add(row.field(Field::State), instance.state);
        for topic in instance.topics {
            self.subscribe(&row, topic);
        }
        if let Some(place) = instance.queue {
            self.take_place(&mut row, place);
        }
        self.import_belongings(&row, instance.belongings)?;
        self.put_row(None, row);
        Ok(())
    }

    fn import_belongings(&mut self, row: &Row, belongings: Belongings) -> StoreResult<()> {
        for (field, parts) in [(Field::Part, belongings.parts), (Field::Archive, belongings.archive)] {
            for part in parts {
                self.add_payload(row.field(field).number(part.id), &part.payload)?;
            }
        }
        for batch in belongings.history {
            self.tables.add(row.field(Field::History).number(batch.first), batch.bytes);
        }
        for letter in belongings.letters {
            self.store_letter(row, &letter, None)?;
        }
        for (letter, topics) in belongings.filed {
            self.store_letter(row, &letter, Some(topics))?;
        }
        for (identity, receipt) in belongings.receipts {
            self.put_receipt(row, identity, &receipt);
        }
        Ok(())
    }
}
