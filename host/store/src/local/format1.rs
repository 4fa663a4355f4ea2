//! An instance as the tables of format 1 had it. Its keys were those of today, and its values had no payloads.

use windlass_core::saved;

use super::export::Source;
use super::keys::{Field, Key};
use super::rows::Row;
use crate::{Belongings, HistoryBatch, Part, Receipt, StoreResult};

impl Source {
    pub(super) fn belongings_of_format_1(&self, row: &Row) -> StoreResult<Belongings> {
        let mut belongings = Belongings::default();
        let mut add = |(key, stored): (Key, Vec<u8>)| {
            let is_in = |field| key.starts_with(&row.field(field));
            if is_in(Field::Part) {
                belongings.parts.push(Part { id: key.last_number(), payload: stored.into() });
            } else if is_in(Field::History) {
                belongings.history.push(HistoryBatch { first: key.last_number(), bytes: stored });
            } else if is_in(Field::Letter) {
                belongings.letters.push(saved::decode(&stored)?);
            } else if is_in(Field::Receipt) {
                belongings.receipts.push((key.last_uuid(), Receipt::default()));
            }
            Ok(())
        };
        for entry in self.entries_of(row) {
            self.tolerate(entry.and_then(&mut add))?;
        }
        Ok(belongings)
    }
}
