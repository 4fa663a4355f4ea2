//! Reading instances and their history.

use std::collections::BTreeSet;
use std::ops::Range;

use uuid::Uuid;
use windlass_core::saved::StoredPart;

use super::keys::{self, Field, Key};
use super::rows::Row;
use super::{Database, Order};
use crate::{Cursor, Head, HistoryBatch, Part, Sets, StoreResult, StoredInstance, Window};

fn members_within(set: Uuid, since: Option<Cursor>, before: Option<Cursor>) -> Range<Key> {
    let members = keys::members(set);
    let at = |cursor| members.clone().cursor(cursor);
    since.map_or_else(|| members.clone(), at)..before.map_or_else(|| members.end(), at)
}

impl Database {
    pub(super) fn head(&self, row: &Row) -> Head {
        Head { owner: row.owner.and_then(|epoch| self.hosts.shown(epoch)), summary: row.summary.clone() }
    }

    pub(super) fn load(&self, row: &Row) -> StoreResult<StoredInstance> {
        let state = self.tables.get(&row.field(Field::State))?.unwrap_or_default();
        let mut parts = Vec::new();
        // Most instances have none, and looking is costly.
        if row.summary.standing.loaded_bytes != state.len() as u64 {
            for entry in self.tables.scan(row.field(Field::Part).all()) {
                let (key, held) = entry?;
                parts.push(self.loaded_part(row, key.last_number(), held)?);
            }
        }
        Ok(StoredInstance { head: self.head(row), state, parts })
    }

    fn loaded_part(&self, row: &Row, id: u64, held: Vec<u8>) -> StoreResult<StoredPart> {
        let bytes = self.tables.payload(held.into())?.bytes;
        if !bytes.is_empty() {
            return Ok(StoredPart { id, bytes, is_archived: false });
        }
        let archived = self.archived(row, &[id])?.pop();
        Ok(StoredPart { id, bytes: archived.map(|part| part.payload.bytes).unwrap_or_default(), is_archived: true })
    }

    pub(super) fn archived(&self, row: &Row, ids: &[u64]) -> StoreResult<Vec<Part>> {
        let mut parts = Vec::new();
        for id in BTreeSet::from_iter(ids) {
            if let Some(held) = self.tables.get(&row.field(Field::Archive).number(*id))? {
                parts.push(Part { id: *id, payload: self.tables.payload(held.into())? });
            }
        }
        Ok(parts)
    }

    pub(super) fn history(&self, row: &Row, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let history = row.field(Field::History);
        let at = |index| history.clone().number(index);
        let holding_first = self.tables.keys(at(0)..at(from).end(), Order::Descending).next().transpose()?;
        let mut batches: Vec<HistoryBatch> = Vec::new();
        for entry in self.tables.scan(holding_first.unwrap_or_else(|| at(from))..history.end()) {
            let (key, bytes) = entry?;
            let first = key.last_number();
            let has_gone_past_from = batches.last().is_some_and(|batch| batch.first > from);
            if first >= from.saturating_add(count) && has_gone_past_from {
                break;
            }
            batches.push(HistoryBatch { first, bytes });
        }
        Ok(batches)
    }

    pub(super) fn members(&self, sets: &Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>> {
        let (Sets::Groups(sets) | Sets::Labels(sets)) = sets;
        let mut newest = BTreeSet::new();
        for set in sets {
            // Once the page is full, only newer instances can still get onto it.
            let oldest = newest.first().copied().filter(|_| newest.len() >= limit);
            let range = members_within(*set, oldest.or(window.since.map(Cursor::at)), window.before);
            for member in self.tables.keys(range, Order::Descending).take(limit) {
                newest.insert(member?.last_cursor());
                if newest.len() > limit {
                    newest.pop_first();
                }
            }
        }
        newest.into_iter().rev().map(|cursor| Ok((cursor, self.head(&self.row(cursor.serial)?)))).collect()
    }

    /// Counts the newest members up to `limit`, and says which was the last.
    pub(super) fn count(&self, set: Uuid, window: Window, limit: usize) -> StoreResult<(usize, Option<Cursor>)> {
        let range = members_within(set, window.since.map(Cursor::at), window.before);
        let mut members = self.tables.keys(range, Order::Descending).take(limit);
        members.try_fold((0, None), |(count, _), member| Ok((count + 1, Some(member?.last_cursor()))))
    }
}
