//! Reading around the pages that are damaged.

use std::ops::Range;

use windlass_store::local::{Entries, Key, Order, Pages};
use windlass_store::{StoreError, StoreResult};

use crate::blocks::Blocks;
use crate::stopped;
use crate::tree::{Gap, Tree};

/// No key of sled's is longer, apart from its chunk number.
const LONGEST_PROBE: usize = 512;

/// Pages that lack what cannot be read.
pub(crate) struct Salvaged {
    blocks: Blocks,
    gaps: Vec<Gap>,
}

/// `Ok(None)` if it is damaged.
fn readable<T>(read: StoreResult<T>) -> StoreResult<Option<T>> {
    match read {
        Err(error) if error.is_damage() => Ok(None),
        read => read.map(Some),
    }
}

/// The first key after `good` that can be read, when the very next cannot. Nothing says where a damaged page ends, so
/// this tries ever later keys until one is past it, and walks back from there.
fn first_key_past_damage(tree: &Tree, good: &[u8]) -> StoreResult<Option<Vec<u8>>> {
    let padded = [&good[..good.len().min(LONGEST_PROBE)], &[0]].concat();
    for length in (0..padded.len()).rev() {
        for byte in (padded[length]..=u8::MAX).skip(1) {
            let probe = [&padded[..length], &[byte]].concat();
            let Some(found) = readable(tree.first_from(&probe))? else { continue };
            let mut first = found.map(|(key, _)| key);
            while let Some(Some((before, _))) = readable(tree.last_before(first.as_deref().unwrap_or(&probe)))?
                && *before > *good
            {
                first = Some(before);
            }
            return Ok(first);
        }
    }
    Ok(None)
}

impl Salvaged {
    /// Reads every page once.
    pub fn survey(blocks: Blocks) -> StoreResult<Self> {
        let tree = &blocks.tree;
        tree.pass_over(Vec::new());
        let mut gaps = Vec::new();
        let mut last = Vec::new();
        loop {
            let next = match readable(tree.first_from(&[&last[..], &[0]].concat()))? {
                Some(found) => found.map(|(key, _)| key),
                None => {
                    let before = first_key_past_damage(tree, &last)?;
                    gaps.push(Gap { after: last, before: before.clone() });
                    before
                }
            };
            let Some(next) = next else { break };
            last = next;
        }
        tree.pass_over(gaps.clone());
        Ok(Self { blocks, gaps })
    }

    /// A range for each gap. It is empty for one that has only pieces of large values.
    pub fn lost_keys(&self) -> StoreResult<Vec<Range<Key>>> {
        self.gaps.iter().map(|gap| self.blocks.keys_in(gap)).collect()
    }
}

impl Pages for Salvaged {
    fn get(&self, key: &[u8]) -> StoreResult<Option<Vec<u8>>> {
        self.blocks.get(key)
    }

    /// A range ends at an error, so passing over that would lose the rest of it without a word.
    fn range(&self, range: Range<&[u8]>, order: Order) -> Entries<'_> {
        let fatal = |error: StoreError| if error.is_damage() { stopped(error) } else { error };
        Box::new(self.blocks.range(range, order).map(move |entry| entry.map_err(fatal)))
    }
}
