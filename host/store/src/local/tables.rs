//! An ordered map in layers: recent changes in memory, above what a checkpoint has written.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use windlass_core::saved;

use super::{Key, PIECE_BYTES};
use crate::{StoreError, StoreResult};

/// The lowest layer, which is on disk.
pub trait Pages: Send + Sync {
    /// A key's value.
    ///
    /// # Errors
    /// If it cannot be read.
    fn get(&self, key: &[u8]) -> StoreResult<Option<Vec<u8>>>;

    /// The keys in a range.
    fn range(&self, range: Range<&[u8]>, order: Order) -> Entries<'_>;
}

/// Keys in order, each with its value unless that would take another read.
pub type Entries<'a> = Box<dyn Iterator<Item = StoreResult<(Key, Option<Vec<u8>>)>> + 'a>;

/// Which way a range is read.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Order {
    Ascending,
    Descending,
}

/// Changes since a checkpoint.
#[derive(Clone, Default)]
pub struct Layer(BTreeMap<Key, Changed>);

#[derive(Clone)]
struct Changed {
    /// Absent if it was removed.
    value: Option<Vec<u8>>,
    /// No layer below has this key, so removing it need leave no trace.
    is_new: bool,
}

impl Layer {
    /// The keys in order, each with its value unless it was removed.
    pub fn changes(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.0.iter().map(|(key, changed)| (&key[..], changed.value.as_deref()))
    }
}

/// One change, as the journal holds it. Applying a run of these twice does no harm.
#[derive(Serialize, Deserialize)]
pub(super) enum Edit<'a> {
    Put(#[serde(with = "serde_bytes")] &'a [u8], #[serde(with = "serde_bytes")] &'a [u8]),
    Remove(#[serde(with = "serde_bytes")] &'a [u8]),
    /// Cuts the value to a length, and adds to it.
    Extend(#[serde(with = "serde_bytes")] &'a [u8], usize, #[serde(with = "serde_bytes")] &'a [u8]),
}

/// A value while layers are merged.
enum Found<'a> {
    InLayer(&'a [u8]),
    InPages(Option<Vec<u8>>),
    Removed,
}

type Merged<'a> = Box<dyn Iterator<Item = StoreResult<(Key, Found<'a>)>> + 'a>;

/// An ordered map from keys to bytes.
#[derive(Clone)]
pub struct Tables {
    active: Layer,
    /// What the checkpoint under way is writing.
    frozen: Arc<Layer>,
    pages: Option<Arc<dyn Pages>>,
    /// The edits that the journal has yet to get.
    pub unsynced: Vec<u8>,
    scratch: Vec<u8>,
}

impl Tables {
    /// With nothing below, and no journal.
    pub fn in_memory() -> Self {
        Self {
            active: Layer::default(),
            frozen: Arc::default(),
            pages: None,
            unsynced: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// With no changes yet.
    pub fn over(pages: Arc<dyn Pages>) -> Self {
        Self { pages: Some(pages), ..Self::in_memory() }
    }

    /// The same changes over other pages.
    #[must_use]
    pub fn moved_to(&self, pages: Arc<dyn Pages>) -> Self {
        Self { active: self.active.clone(), frozen: self.frozen.clone(), ..Self::over(pages) }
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
    ///
    /// # Errors
    /// If they or the pages cannot be read.
    pub fn replay(&mut self, mut edits: &[u8]) -> StoreResult<()> {
        while !edits.is_empty() {
            let (edit, rest) = postcard::take_from_bytes(edits).map_err(StoreError::damaged)?;
            match edit {
                Edit::Put(key, value) => self.set(key.into(), Some(value.into()), false),
                Edit::Remove(key) => self.set(key.into(), None, false),
                Edit::Extend(key, length, more) => self.splice(key.into(), length, more)?,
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

    fn set(&mut self, key: Key, value: Option<Vec<u8>>, is_new: bool) {
        let is_new = is_new || self.pages.is_none();
        match self.active.0.entry(key) {
            Entry::Occupied(entry) if value.is_none() && entry.get().is_new => drop(entry.remove()),
            Entry::Occupied(mut entry) => entry.get_mut().value = value,
            Entry::Vacant(_) if value.is_none() && is_new => {}
            Entry::Vacant(entry) => drop(entry.insert(Changed { value, is_new })),
        }
    }

    /// If the start of the value is lost, none of it is kept.
    fn splice(&mut self, key: Key, length: usize, more: &[u8]) -> StoreResult<()> {
        let extend = |value: &mut Option<Vec<u8>>| {
            value.take_if(|value| value.len() < length);
            if let Some(value) = value {
                value.truncate(length);
                // What has grown once mostly grows until it is full.
                value.reserve_exact(PIECE_BYTES.saturating_sub(length));
                value.extend_from_slice(more);
            }
        };
        if let Some(changed) = self.active.0.get_mut(&key) {
            extend(&mut changed.value);
            return Ok(());
        }
        let mut value = self.get(&key)?;
        extend(&mut value);
        self.set(key, value, false);
        Ok(())
    }

    /// Most puts replace a value with one of about its size, and use its memory again.
    pub(super) fn put(&mut self, key: Key, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.log(&Edit::Put(&key, value));
        let is_new = self.pages.is_none();
        let changed = self.active.0.entry(key).or_insert(Changed { value: None, is_new });
        match &mut changed.value {
            Some(old) if old.capacity() / 2 <= value.len() => value.clone_into(old),
            old => *old = Some(value.into()),
        }
    }

    /// Puts a key that is known to be absent.
    pub(super) fn add(&mut self, key: Key, value: impl Into<Vec<u8>>) {
        let value = value.into();
        self.log(&Edit::Put(&key, &value));
        self.set(key, Some(value), true);
    }

    pub(super) fn put_record(&mut self, key: Key, record: &impl saved::Record) {
        let mut encoded = std::mem::take(&mut self.scratch);
        saved::append(record, &mut encoded);
        self.put(key, &encoded);
        encoded.clear();
        encoded.shrink_to(PIECE_BYTES);
        self.scratch = encoded;
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.log(&Edit::Remove(&key));
        self.set(key, None, false);
    }

    /// Adds to a value of a known length.
    pub(super) fn extend(&mut self, key: Key, length: usize, more: &[u8]) -> StoreResult<()> {
        self.log(&Edit::Extend(&key, length, more));
        self.splice(key, length, more)
    }

    pub(super) fn with<T>(&self, key: &Key, read: impl FnOnce(&[u8]) -> T) -> StoreResult<Option<T>> {
        match (self.active.0.get(key).or_else(|| self.frozen.0.get(key)), &self.pages) {
            (Some(changed), _) => Ok(changed.value.as_deref().map(read)),
            (None, Some(pages)) => Ok(pages.get(key)?.as_deref().map(read)),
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

    fn merged(&self, range: Range<Key>, order: Order) -> impl Iterator<Item = StoreResult<(Key, Found<'_>)>> {
        let range = range.start.clone()..range.end.max(range.start);
        let lowest: Merged<'_> = match &self.pages {
            Some(pages) => {
                let stored = pages.range(&range.start..&range.end, order);
                Box::new(stored.map_ok(|(key, value)| (key, Found::InPages(value))))
            }
            None => Box::new(std::iter::empty()),
        };
        let layers = [&*self.frozen, &self.active].into_iter();
        let merged = layers.fold(lowest, |below, layer| layer.above(below, range.clone(), order));
        merged.filter_ok(|(_, found)| !matches!(found, Found::Removed))
    }

    pub(super) fn keys(&self, range: Range<Key>, order: Order) -> impl Iterator<Item = StoreResult<Key>> {
        self.merged(range, order).map_ok(|(key, _)| key)
    }

    pub(super) fn first_key(&self, range: Range<Key>) -> StoreResult<Option<Key>> {
        self.keys(range, Order::Ascending).next().transpose()
    }

    pub(super) fn keys_under(&self, prefix: Key) -> StoreResult<Vec<Key>> {
        self.keys(prefix.all(), Order::Ascending).collect()
    }

    pub(super) fn scan(&self, range: Range<Key>) -> impl Iterator<Item = StoreResult<(Key, Vec<u8>)>> {
        self.merged(range, Order::Ascending).map(|entry| {
            let (key, found) = entry?;
            let value = match found {
                Found::InLayer(value) => value.to_vec(),
                Found::InPages(Some(value)) => value,
                Found::InPages(None) | Found::Removed => self.get(&key)?.unwrap_or_default(),
            };
            Ok((key, value))
        })
    }

    pub(super) fn records_under<T: saved::Record>(&self, prefix: Key) -> impl Iterator<Item = StoreResult<T>> {
        self.scan(prefix.all()).map(|entry| Ok(saved::decode(&entry?.1)?))
    }
}

impl Layer {
    fn above<'a>(&'a self, below: Merged<'a>, range: Range<Key>, order: Order) -> Merged<'a> {
        let own = self.0.range(range);
        let own: Box<dyn Iterator<Item = _>> = match order {
            Order::Ascending => Box::new(own),
            Order::Descending => Box::new(own.rev()),
        };
        let pairs = below.merge_join_by(own, move |below, (key, _)| match below {
            Ok((below, _)) if order == Order::Ascending => below.cmp(key),
            Ok((below, _)) => (*key).cmp(below),
            Err(_) => std::cmp::Ordering::Less,
        });
        Box::new(pairs.map(|pair| match pair {
            EitherOrBoth::Left(below) => below,
            EitherOrBoth::Right((key, changed)) | EitherOrBoth::Both(_, (key, changed)) => {
                Ok((key.clone(), changed.value.as_deref().map_or(Found::Removed, Found::InLayer)))
            }
        }))
    }
}
