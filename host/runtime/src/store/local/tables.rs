//! An ordered map in layers: recent changes in memory, above what a checkpoint has written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use windlass_core::saved;

use super::keys::Key;
use crate::store::StoreResult;
use crate::store::sled::{Pages, Stored};

/// Changes since a checkpoint.
pub(crate) type Layer = BTreeMap<Key, Slot>;

#[derive(Clone)]
pub(crate) struct Slot {
    /// Absent if it was removed.
    pub value: Option<Vec<u8>>,
    /// No layer below has this key, so removing it need leave no trace.
    is_new: bool,
}

/// One change, as the journal holds it. Applying a run of these twice does no harm.
#[derive(Serialize, Deserialize)]
enum Edit<'a> {
    Put(#[serde(with = "serde_bytes")] &'a [u8], #[serde(with = "serde_bytes")] &'a [u8]),
    Remove(#[serde(with = "serde_bytes")] &'a [u8]),
    /// Cuts the value to a length, and adds to it.
    Extend(#[serde(with = "serde_bytes")] &'a [u8], usize, #[serde(with = "serde_bytes")] &'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

/// Keys in order. A value that is not in memory is absent until it is asked for, and `None` marks a removal.
type Entries<'a> = Box<dyn Iterator<Item = StoreResult<(Key, Option<Held<'a>>)>> + 'a>;

enum Held<'a> {
    Here(&'a [u8]),
    InPages(Stored),
}

#[derive(Clone)]
pub(crate) struct Tables {
    active: Layer,
    /// What the checkpoint under way is writing.
    frozen: Arc<Layer>,
    pages: Option<Pages>,
    /// The edits that the journal has yet to get.
    pub unsynced: Vec<u8>,
    /// Held by each snapshot. While there is one, the pages must not move on.
    readers: Arc<()>,
}

impl Tables {
    pub fn in_memory() -> Self {
        Self {
            active: Layer::new(),
            frozen: Arc::default(),
            pages: None,
            unsynced: Vec::new(),
            readers: Arc::default(),
        }
    }

    pub fn over(pages: Pages) -> Self {
        Self { pages: Some(pages), ..Self::in_memory() }
    }

    pub fn has_readers(&self) -> bool {
        Arc::strong_count(&self.readers) > 1
    }

    /// Starts a new layer, and returns the last for a checkpoint to write. The one before must be in the pages.
    pub fn freeze(&mut self) -> Arc<Layer> {
        self.frozen = Arc::new(std::mem::take(&mut self.active));
        self.frozen.clone()
    }

    /// The frozen layer is in the pages.
    pub fn thaw(&mut self) {
        self.frozen = Arc::default();
    }

    /// Applies edits from the journal.
    pub fn replay(&mut self, mut edits: &[u8]) -> StoreResult<()> {
        while !edits.is_empty() {
            let (edit, rest) = postcard::take_from_bytes(edits).map_err(saved::FormatError::from)?;
            match edit {
                Edit::Put(key, value) => self.set(Key(key.into()), Some(value), false),
                Edit::Remove(key) => self.set(Key(key.into()), None, false),
                Edit::Extend(key, length, more) => self.splice(Key(key.into()), length, more)?,
            }
            edits = rest;
        }
        Ok(())
    }

    fn log(&mut self, edit: &Edit<'_>) {
        if self.pages.is_some() {
            postcard::to_io(edit, &mut self.unsynced).expect("an edit has a postcard form");
        }
    }

    fn set(&mut self, key: Key, value: Option<&[u8]>, is_new: bool) {
        use std::collections::btree_map::Entry;
        let is_new = is_new || self.pages.is_none();
        match (self.active.entry(key), value) {
            (Entry::Occupied(slot), None) if slot.get().is_new => drop(slot.remove()),
            (Entry::Occupied(mut slot), _) => slot.get_mut().value = value.map(Vec::from),
            (Entry::Vacant(_), None) if is_new => {}
            (Entry::Vacant(slot), _) => drop(slot.insert(Slot { value: value.map(Vec::from), is_new })),
        }
    }

    fn splice(&mut self, key: Key, length: usize, more: &[u8]) -> StoreResult<()> {
        let extend = |value: &mut Vec<u8>| {
            value.truncate(length);
            value.extend_from_slice(more);
        };
        if let Some(Slot { value: Some(value), .. }) = self.active.get_mut(&key) {
            extend(value);
        } else {
            let mut value = self.get(&key)?.unwrap_or_default();
            extend(&mut value);
            self.set(key, Some(&value), false);
        }
        Ok(())
    }

    pub(super) fn put(&mut self, key: Key, value: &[u8]) {
        self.log(&Edit::Put(&key.0, value));
        self.set(key, Some(value), false);
    }

    /// Puts a key that is known to be absent.
    pub(super) fn add(&mut self, key: Key, value: &[u8]) {
        self.log(&Edit::Put(&key.0, value));
        self.set(key, Some(value), true);
    }

    pub(super) fn put_record(&mut self, key: Key, record: &impl saved::Record) {
        self.put(key, &saved::encode(record));
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.log(&Edit::Remove(&key.0));
        self.set(key, None, false);
    }

    /// Adds to a value of a known length.
    pub(super) fn extend(&mut self, key: Key, length: usize, more: &[u8]) -> StoreResult<()> {
        self.log(&Edit::Extend(&key.0, length, more));
        self.splice(key, length, more)
    }

    fn with<T>(&self, key: &Key, read: impl FnOnce(&[u8]) -> T) -> StoreResult<Option<T>> {
        match (self.active.get(key).or_else(|| self.frozen.get(key)), &self.pages) {
            (Some(slot), _) => Ok(slot.value.as_deref().map(read)),
            (None, Some(pages)) => Ok(pages.get(&key.0)?.as_deref().map(read)),
            (None, None) => Ok(None),
        }
    }

    pub(super) fn get(&self, key: &Key) -> StoreResult<Option<Vec<u8>>> {
        self.with(key, <[u8]>::to_vec)
    }

    pub(super) fn contains(&self, key: &Key) -> StoreResult<bool> {
        Ok(self.with(key, |_| ())?.is_some())
    }

    pub(super) fn record<T: saved::Record>(&self, key: &Key) -> StoreResult<Option<T>> {
        Ok(self.with(key, saved::decode)?.transpose()?)
    }

    fn entries(&self, range: Range<Key>, order: Order) -> impl Iterator<Item = StoreResult<(Key, Held<'_>)>> {
        fn directed<'a, I: DoubleEndedIterator + 'a>(items: I, order: Order) -> Box<dyn Iterator<Item = I::Item> + 'a> {
            if order == Order::Ascending { Box::new(items) } else { Box::new(items.rev()) }
        }
        let range = range.start.clone()..range.end.max(range.start);
        let lowest: Entries<'_> = match &self.pages {
            Some(pages) => {
                let stored = pages.range(&range.start.0..&range.end.0, order);
                Box::new(stored.map_ok(|(key, stored)| (Key(key.into()), Some(Held::InPages(stored)))))
            }
            None => Box::new(std::iter::empty()),
        };
        let merged = [&*self.frozen, &self.active].into_iter().fold(lowest, |below, layer| -> Entries<'_> {
            let above = directed(layer.range(range.clone()), order);
            let pairs = below.merge_join_by(above, move |below, (key, _)| match below {
                Ok((below, _)) if order == Order::Ascending => below.cmp(key),
                Ok((below, _)) => (*key).cmp(below),
                Err(_) => std::cmp::Ordering::Less,
            });
            Box::new(pairs.map(|pair| match pair {
                EitherOrBoth::Left(below) => below,
                EitherOrBoth::Right((key, slot)) | EitherOrBoth::Both(_, (key, slot)) => {
                    Ok((key.clone(), slot.value.as_deref().map(Held::Here)))
                }
            }))
        });
        merged.filter_map_ok(|(key, held)| Some((key, held?)))
    }

    pub(super) fn keys(&self, range: Range<Key>, order: Order) -> impl Iterator<Item = StoreResult<Key>> {
        self.entries(range, order).map_ok(|(key, _)| key)
    }

    pub(super) fn keys_under(&self, prefix: Key) -> StoreResult<Vec<Key>> {
        self.keys(prefix.clone()..prefix.end(), Order::Ascending).collect()
    }

    pub(super) fn scan(&self, range: Range<Key>) -> impl Iterator<Item = StoreResult<(Key, Vec<u8>)>> {
        self.entries(range, Order::Ascending).map(|entry| {
            let (key, held) = entry?;
            let value = match (held, &self.pages) {
                (Held::Here(value), _) => value.to_vec(),
                (Held::InPages(stored), Some(pages)) => pages.whole(&key.0, stored)?,
                (Held::InPages(_), None) => Vec::new(),
            };
            Ok((key, value))
        })
    }

    pub(super) fn under(&self, prefix: Key) -> impl Iterator<Item = StoreResult<(Key, Vec<u8>)>> {
        self.scan(prefix.clone()..prefix.end())
    }

    pub(super) fn records<T: saved::Record>(&self, range: Range<Key>) -> impl Iterator<Item = StoreResult<T>> {
        self.scan(range).map(|entry| Ok(saved::decode(&entry?.1)?))
    }

    pub(super) fn records_under<T: saved::Record>(&self, prefix: Key) -> impl Iterator<Item = StoreResult<T>> {
        self.records(prefix.clone()..prefix.end())
    }
}
