//! Taking in the records of an export.

use super::Database;
use super::keys::{Field, setting};
use super::rows::Row;
use crate::{Belongings, Record, StoreError, StoreResult, WholeInstance};

impl Database {
    /// Adds a record, replacing any of its name or id.
    ///
    /// # Errors
    /// If the tables cannot be read.
    pub fn import(&mut self, record: Record) -> StoreResult<()> {
        match record {
            Record::Register(name, register) => self.put_register(&name, Some(register)),
            Record::Tally(tally) => self.set_tally(&tally.tenant, &tally.name, tally.amount),
            Record::Event(event) => {
                self.forget_event(&event.tenant, event.identity)?;
                self.retain(event)?;
            }
            Record::Instance(instance) => self.import_instance(*instance)?,
            Record::More(key, belongings) => {
                let unknown = || StoreError::Refused(format!("the export has more of `{key}`, and not `{key}` itself"));
                let row = self.find(&key)?.ok_or_else(unknown)?;
                self.import_belongings(&row, *belongings)?;
            }
        }
        Ok(())
    }

    /// Has a host that gives no id go on with this one.
    pub fn remember_host_id(&mut self, id: String) {
        self.tables.put_record(setting("host"), &id);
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
