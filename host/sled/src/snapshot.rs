//! The pages as they were at one moment. Checkpoints go on meanwhile, and first put aside what they overwrite.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use itertools::Itertools;
use tempfile::TempDir;
use windlass_store::StoreResult;
use windlass_store::local::{Entries, Key, Layer, Order, Pages};

use crate::blocks::Blocks;
use crate::stopped;
use crate::tree::Tree;

const READ_AT_ONCE: usize = 16;
const PUT_ASIDE_AT_ONCE: usize = 256;
const WAS_ABSENT: u8 = 0;
const WAS_PRESENT: u8 = 1;

pub(crate) struct Snapshot {
    blocks: Blocks,
    scratch: PathBuf,
    /// Made at the first checkpoint.
    former_values: OnceLock<StoreResult<(Blocks, TempDir)>>,
    /// A checkpoint went on without putting everything aside.
    failure: OnceLock<windlass_store::StoreError>,
}

fn former(stored: &[u8]) -> Option<Vec<u8>> {
    stored.strip_prefix(&[WAS_PRESENT]).map(Vec::from)
}

impl Snapshot {
    pub fn of(blocks: Blocks, scratch: PathBuf) -> Self {
        Self { blocks, scratch, former_values: OnceLock::new(), failure: OnceLock::new() }
    }

    /// To call before `layer` is written. A failure ends the snapshot, and not the store.
    pub fn prepare_for(&self, layer: &Layer) {
        if let Err(error) = self.put_aside(layer) {
            let _ = self.failure.set(error);
        }
    }

    fn put_aside(&self, layer: &Layer) -> StoreResult<()> {
        let create = || {
            let folder = windlass_platform::files::create_private_folder(&self.scratch)
                .and_then(|()| TempDir::new_in(&self.scratch));
            let folder = folder.map_err(stopped)?;
            Ok((Blocks::new(Tree::open(&folder.path().join("sled"))?), folder))
        };
        let (aside, _) = self.former_values.get_or_init(create).as_ref().map_err(Clone::clone)?;
        for keys in &layer.changes().map(|(key, _)| key).chunks(PUT_ASIDE_AT_ONCE) {
            let mut values = Vec::new();
            for key in keys {
                if aside.get(key)?.is_none() {
                    let value = self.blocks.get(key)?;
                    values.push((key, value.map_or(vec![WAS_ABSENT], |value| [&[WAS_PRESENT], &value[..]].concat())));
                }
            }
            aside.write_unsynced(values.iter().map(|(key, value)| (*key, Some(&value[..]))))?;
        }
        Ok(())
    }

    /// To ask after reading the pages: whatever that read may have seen changed is here by then.
    fn aside(&self) -> StoreResult<Option<&Blocks>> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        Ok(self.former_values.get().and_then(|made| made.as_ref().ok()).map(|(aside, _)| aside))
    }

    /// Takes some keys off the start of `rest`.
    fn take_some(&self, rest: &mut Range<Vec<u8>>) -> StoreResult<BTreeMap<Key, Option<Vec<u8>>>> {
        let mut taken = std::mem::take(rest);
        let current = self.blocks.range(&taken.start..&taken.end, Order::Ascending).take(READ_AT_ONCE);
        let mut entries: BTreeMap<_, _> = current.try_collect()?;
        if let Some((last, _)) = entries.last_key_value().filter(|_| entries.len() == READ_AT_ONCE) {
            let after_last = [&last[..], &[0]].concat();
            *rest = after_last.clone()..std::mem::replace(&mut taken.end, after_last);
        }
        let Some(aside) = self.aside()? else { return Ok(entries) };
        for entry in aside.range(&taken.start..&taken.end, Order::Ascending) {
            match entry? {
                (key, Some(stored)) if stored == [WAS_ABSENT] => entries.remove(&key),
                (key, stored) => entries.insert(key, stored.and_then(|stored| former(&stored))),
            };
        }
        Ok(entries)
    }
}

impl Pages for Snapshot {
    fn get(&self, key: &[u8]) -> StoreResult<Option<Vec<u8>>> {
        let current = self.blocks.get(key);
        match self.aside()?.map(|aside| aside.get(key)).transpose()?.flatten() {
            Some(stored) => Ok(former(&stored)),
            None => current,
        }
    }

    fn range(&self, range: Range<&[u8]>, order: Order) -> Entries<'_> {
        let mut rest = range.start.to_vec()..range.end.to_vec();
        let ascending = std::iter::from_fn(move || (!rest.is_empty()).then(|| self.take_some(&mut rest))).flatten_ok();
        match order {
            Order::Ascending => Box::new(ascending),
            Order::Descending => Box::new(ascending.collect_vec().into_iter().rev()),
        }
    }
}
