//! Reads the values that history refers to.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::Decoded;
use super::packing::Token;
use super::parts::{PartId, Shelf, StoredPart};
use crate::Value;

/// Collects archived parts, and those that they refer to in turn.
#[derive(Default)]
pub struct Archive {
    asked: BTreeSet<u64>,
    wanted: Vec<u64>,
    found: BTreeMap<u64, StoredPart>,
    bytes: usize,
}

impl Archive {
    /// Asks for a part.
    pub fn want(&mut self, id: u64) {
        if self.asked.insert(id) {
            self.wanted.push(id);
        }
    }

    /// The parts to fetch next. There are none once it has all that the store has.
    pub fn take_wanted(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.wanted)
    }

    /// Adds a part that was fetched.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn add(&mut self, id: u64, bytes: Bytes) -> Decoded<()> {
        for token in Shelf::tokens_of(&bytes)? {
            if let Token::Part(part) | Token::Slice { part, .. } = token {
                self.want(part.0);
            }
        }
        self.bytes += bytes.len();
        self.found.insert(id, StoredPart { id, bytes, is_archived: true });
        Ok(())
    }

    /// The size of what it has collected.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The value of each part, unless it or one that it refers to was dropped from history.
    pub fn into_values(self) -> BTreeMap<u64, Value> {
        let mut shelf = Shelf::default();
        let mut values = BTreeMap::new();
        for (id, part) in &self.found {
            if shelf.add(part).is_ok() {
                values.extend(shelf.parts().get(PartId(*id)).map(|part| (*id, part.value.clone())));
            }
        }
        values
    }
}
