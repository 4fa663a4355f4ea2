//! Named records.

use bytes::Bytes;
use windlass_core::saved;

use super::{Database, keys};
use crate::{Guard, Register, StoreError, StoreResult};

impl Database {
    pub(super) fn register(&self, name: &str) -> StoreResult<Option<Register>> {
        let Some(version) = self.tables.record(&keys::versions().text(name))? else { return Ok(None) };
        let missing = || StoreError::damaged(format!("the record `{name}` is missing"));
        let bytes = self.tables.get(&keys::registers().text(name))?.ok_or_else(missing)?;
        Ok(Some(Register { version, bytes: bytes.into() }))
    }

    fn version(&self, name: &str) -> StoreResult<u64> {
        Ok(self.tables.record(&keys::versions().text(name))?.unwrap_or(0))
    }

    pub(super) fn check_guard(&mut self, guard: &Guard) -> StoreResult<()> {
        let version = match self.guards.get(&guard.name) {
            Some(version) => *version,
            None => {
                let version = self.version(&guard.name)?;
                self.guards.insert(guard.name.clone(), version);
                version
            }
        };
        if version == guard.version { Ok(()) } else { Err(StoreError::Outdated) }
    }

    pub(super) fn write(&mut self, name: &str, expected: u64, bytes: Option<Bytes>) -> StoreResult<bool> {
        if self.version(name)? != expected {
            return Ok(false);
        }
        self.put_register(name, bytes.map(|bytes| Register { version: expected + 1, bytes }));
        Ok(true)
    }

    pub(super) fn create_register(&mut self, name: &str, register: Register) -> StoreResult<bool> {
        let is_free = self.version(name)? == 0;
        if is_free {
            self.put_register(name, Some(register));
        }
        Ok(is_free)
    }

    pub(super) fn put_register(&mut self, name: &str, register: Option<Register>) {
        self.guards.remove(name);
        match register {
            Some(Register { version, bytes }) => {
                self.tables.put_record(keys::versions().text(name), &version);
                self.tables.put(keys::registers().text(name), bytes);
            }
            None => {
                self.tables.remove(keys::versions().text(name));
                self.tables.remove(keys::registers().text(name));
            }
        }
    }

    pub(super) fn names(&self, prefix: &str, after: &str, limit: usize) -> StoreResult<Vec<(String, u64)>> {
        let all = keys::versions().bytes(prefix.as_bytes()).all();
        let from = all.start.max(keys::versions().text(after).end());
        let found = self.tables.scan(from..all.end).take(limit);
        found.map(|entry| entry.and_then(|(key, version)| Ok((key.text_at(0), saved::decode(&version)?)))).collect()
    }
}
