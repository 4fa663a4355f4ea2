//! Reading instances, history and named records.

use std::collections::BTreeSet;

use super::Database;
use super::commits::Row;
use super::keys::{self, Field};
use super::tables::Order;
use crate::store::{Cursor, Group, Head, HistoryBatch, Page, Register, Selector, StoreResult, StoredInstance};

impl Database {
    pub(super) fn head(&self, row: Row) -> Head {
        Head { owner: row.owner.and_then(|epoch| self.hosts.shown(epoch)), summary: row.summary }
    }

    pub(super) fn load(&self, row: Row) -> StoreResult<StoredInstance> {
        let state = self.tables.get(&keys::field(row.serial, Field::State))?.unwrap_or_default();
        let parts = self.tables.under(keys::field(row.serial, Field::Part));
        let parts =
            parts.map(|part| part.map(|(key, bytes)| (key.last_number(), bytes))).collect::<StoreResult<_>>()?;
        Ok(StoredInstance { head: self.head(row), state, parts })
    }

    pub(super) fn history(&self, serial: u64, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let history = keys::field(serial, Field::History);
        let at = |index| history.clone().number(index);
        let holding_first = self.tables.keys(at(0)..at(from).end(), Order::Descending).next().transpose()?;
        let batches = self.tables.scan(holding_first.unwrap_or_else(|| at(from))..at(from.saturating_add(count)));
        batches.map(|batch| batch.map(|(key, bytes)| HistoryBatch { first: key.last_number(), bytes })).collect()
    }

    pub(super) fn list(
        &self,
        tenant: &str,
        selector: &Selector,
        after: Option<Cursor>,
        limit: usize,
    ) -> StoreResult<Page> {
        let upper = selector.upper_bound(after);
        let mut newest = BTreeSet::new();
        for counted in self.tables.records_under::<(Group, u64)>(keys::groups(tenant)) {
            let (group, _) = counted?;
            if !selector.covers(&group) {
                continue;
            }
            let members = keys::members(group.digest(tenant));
            let key =
                |cursor: Cursor| members.clone().number(cursor.created_micros.max(0) as u64).number(cursor.serial);
            // Once the page is full, only newer instances can still get onto it.
            let lower = newest.first().copied().filter(|_| newest.len() > limit).or(selector.since.map(Cursor::at));
            let range = lower.map_or_else(|| members.clone(), key)..upper.map_or_else(|| members.end(), key);
            for member in self.tables.keys(range, Order::Descending).take(limit.saturating_add(1)) {
                let member = member?;
                newest.insert(Cursor { created_micros: member.number_before(8) as i64, serial: member.last_number() });
                if newest.len() - 1 > limit {
                    newest.pop_first();
                }
            }
        }
        let next = newest.iter().nth(1).copied().filter(|_| newest.len() > limit);
        let heads = newest.iter().rev().take(limit).map(|cursor| Ok(self.head(self.row(cursor.serial)?)));
        Ok(Page { heads: heads.collect::<StoreResult<_>>()?, next })
    }

    pub(super) fn register(&self, name: &str) -> StoreResult<Option<Register>> {
        Ok(self.tables.record::<(String, Register)>(&keys::registers().text(name))?.map(|(_, register)| register))
    }

    pub(super) fn write(&mut self, name: &str, expected: u64, bytes: Vec<u8>) -> StoreResult<bool> {
        let is_current = self.register(name)?.map_or(0, |register| register.version) == expected;
        if is_current {
            self.put_register(name, &Register { version: expected + 1, bytes: bytes.into() });
        }
        Ok(is_current)
    }

    pub(super) fn put_register(&mut self, name: &str, register: &Register) {
        self.tables.put_record(keys::registers().text(name), &(name.to_owned(), register.clone()));
    }
}
