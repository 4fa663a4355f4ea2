//! The ordered map that checkpoints write, packed into sled.
//!
//! sled spends memory and work on each of its keys, so neighbours share one: a *block*, stored under its *bound*. A
//! key belongs to the first block whose bound is not below it. A large value is stored apart, in chunks. Both
//! are compressed.
//!
//! A full block is split by writing its lower pieces and then what is left of it. Until then it repeats their entries,
//! so whoever reads a block ignores what is not above the bound before it.

use std::ops::{Bound, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use itertools::{EitherOrBoth, Itertools};
use lz4_flex::block::compress_prepend_size as compress;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use windlass_core::saved::FormatError;
use windlass_store::StoreResult;
use windlass_store::local::{Entries, Key, Order, PIECE_BYTES, Pages};

use crate::tree::{Gap, Held, Tree};

/// The most that a chunk holds, or a block of several entries.
const CHUNK_BYTES: usize = PIECE_BYTES;
/// A change rewrites its whole block, and indexes change at random places.
const BLOCK_ENTRIES: usize = 16;

/// Chunks, by key and number, sort before this key, and blocks after it. It names the last block to be split.
const SPLIT: &[u8] = b"1";
const CHUNKS: &[u8] = b"0";
const BLOCKS: &[u8] = b"2";

/// A value as its block holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Stored<B> {
    Whole(B),
    Chunks(u32),
}

/// A key, and its value unless it is removed.
type Change<'a> = (&'a [u8], Option<&'a [u8]>);
type Entry<'a> = (&'a Bytes, Stored<&'a Bytes>);

struct Block {
    sled_key: Vec<u8>,
    bytes: Vec<u8>,
}

impl Block {
    fn unpack((sled_key, stored): (Vec<u8>, Held)) -> StoreResult<Self> {
        Ok(Self { sled_key, bytes: decompress(&stored)? })
    }

    fn bound(&self) -> &[u8] {
        &self.sled_key[BLOCKS.len()..]
    }

    fn entries(&self) -> StoreResult<Vec<Entry<'_>>> {
        Ok(postcard::from_bytes(&self.bytes).map_err(FormatError::from)?)
    }
}

fn decompress(stored: &[u8]) -> Result<Vec<u8>, FormatError> {
    lz4_flex::block::decompress_size_prepended(stored).map_err(|error| FormatError::Damaged(error.to_string()))
}

fn block_key(bound: &[u8]) -> Vec<u8> {
    [BLOCKS, bound].concat()
}

fn chunk_key(key: &[u8], number: u32) -> Vec<u8> {
    [CHUNKS, key, &number.to_be_bytes()].concat()
}

fn is_chunked(value: &[u8]) -> bool {
    value.len() > CHUNK_BYTES
}

fn chunk_count(stored: Stored<&Bytes>) -> u32 {
    if let Stored::Chunks(count) = stored { count } else { 0 }
}

/// How many of the entries go in the next block. The last two blocks get half each, to leave room in both.
fn next_block_length(entries: &[Entry<'_>]) -> usize {
    let sizes = entries.iter().take(BLOCK_ENTRIES).scan(0, |bytes, (key, stored)| {
        *bytes += key.len() + if let Stored::Whole(value) = stored { value.len() } else { 0 };
        Some(*bytes)
    });
    let fitting = sizes.take_while(|bytes| *bytes <= CHUNK_BYTES).count().max(1);
    if fitting < entries.len() { fitting.min(entries.len().div_ceil(2)) } else { fitting }
}

#[derive(Clone)]
pub(crate) struct Blocks {
    pub tree: Arc<Tree>,
    splits: Arc<AtomicU64>,
}

impl Pages for Blocks {
    fn get(&self, key: &[u8]) -> StoreResult<Option<Vec<u8>>> {
        let Some(block) = self.block_of(key)? else { return Ok(None) };
        let found = block.entries()?.into_iter().find(|(held, _)| **held == key);
        found.map(|(_, stored)| self.whole(key, stored)).transpose()
    }

    fn range(&self, range: Range<&[u8]>, order: Order) -> Entries<'_> {
        let mut rest = range.start.to_vec()..range.end.to_vec();
        Box::new(std::iter::from_fn(move || (!rest.is_empty()).then(|| self.take_block(&mut rest, order))).flatten_ok())
    }
}

impl Blocks {
    pub fn new(tree: Tree) -> Self {
        Self { tree: Arc::new(tree), splits: Arc::default() }
    }

    /// The keys that the blocks in a gap may have held.
    pub fn keys_in(&self, gap: &Gap) -> StoreResult<Range<Key>> {
        let start = gap.after.strip_prefix(BLOCKS).map(|bound| [bound, &[0]].concat()).unwrap_or_default();
        let end = match gap.before.as_deref().map(|before| before.strip_prefix(BLOCKS)) {
            None => vec![u8::MAX],
            Some(None) => Vec::new(),
            Some(Some(bound)) => {
                let block = self.block_of(bound)?;
                let entries = block.as_ref().map(Block::entries).transpose()?.unwrap_or_default();
                entries.first().map_or(bound, |(key, _)| key).to_vec()
            }
        };
        Ok(start[..].into()..end[..].into())
    }

    /// The repeats that a crash left in a block would come back to life once the pieces before it were removed.
    pub fn finish_split(&self) -> StoreResult<()> {
        let Some(bound) = self.tree.get(SPLIT)? else { return Ok(()) };
        let Some((block, before)) = self.block_of(&bound)?.zip(self.block_before(&bound)?) else { return Ok(()) };
        let entries = block.entries()?;
        match entries.partition_point(|(key, _)| **key <= before.bound()) {
            0 => Ok(()),
            repeats => self.put_block(block.bound(), &entries[repeats..]),
        }
    }

    fn block_of(&self, key: &[u8]) -> StoreResult<Option<Block>> {
        loop {
            // A search can pass the place of a new piece, and then find the block without that piece's entries.
            let splits = self.splits.load(SeqCst);
            let found = self.tree.first_from(&block_key(key))?;
            if self.splits.load(SeqCst) == splits {
                return found.map(Block::unpack).transpose();
            }
        }
    }

    fn block_before(&self, key: &[u8]) -> StoreResult<Option<Block>> {
        let found = self.tree.last_before(&block_key(key))?.filter(|(sled_key, _)| sled_key.starts_with(BLOCKS));
        found.map(Block::unpack).transpose()
    }

    fn whole(&self, key: &[u8], stored: Stored<&Bytes>) -> StoreResult<Vec<u8>> {
        let count = match stored {
            Stored::Whole(value) => return Ok(value.to_vec()),
            Stored::Chunks(count) => count,
        };
        let mut value = Vec::with_capacity(count as usize * CHUNK_BYTES);
        for number in 0..count {
            let chunk = self.tree.get(&chunk_key(key, number))?;
            value.extend_from_slice(&decompress(
                &chunk.ok_or_else(|| FormatError::Damaged("a chunk is missing".into()))?,
            )?);
        }
        Ok(value)
    }

    /// Takes what one block holds off an end of `rest`.
    fn take_block(&self, rest: &mut Range<Vec<u8>>, order: Order) -> StoreResult<Vec<(Key, Option<Vec<u8>>)>> {
        let after = |block: &Block| [block.bound(), &[0]].concat();
        // After an error there is nothing more.
        let mut taken = std::mem::take(rest);
        let block = match order {
            Order::Ascending => {
                let block = self.block_of(&taken.start)?;
                if let Some(block) = &block {
                    *rest = after(block)..taken.end.clone();
                }
                block
            }
            Order::Descending => {
                // What comes after a bound is in another block than the bound.
                let last = taken.end.strip_suffix(&[0]).unwrap_or(&taken.end);
                let block = self.block_of(last)?;
                if let Some(before) = self.block_before(last)? {
                    *rest = taken.start.clone()..after(&before);
                    taken.start = taken.start.max(rest.end.clone());
                }
                block
            }
        };
        let entries = block.as_ref().map(Block::entries).transpose()?.unwrap_or_default();
        let wanted = (Bound::Included(&taken.start[..]), Bound::Excluded(&taken.end[..]));
        let wanted = entries.into_iter().filter(|(key, _)| std::ops::RangeBounds::<[u8]>::contains(&wanted, &key[..]));
        let entries = wanted.map(|(key, stored)| (Key::from(&key[..]), stored.if_whole()));
        Ok(if order == Order::Ascending { entries.collect() } else { entries.rev().collect() })
    }

    /// Puts and removes keys, given in order, durably. It need not be atomic, since the journal holds them meanwhile.
    pub fn write<'a>(&self, changes: impl IntoIterator<Item = Change<'a>>) -> StoreResult<()> {
        self.write_unsynced(changes)?;
        self.tree.sync()
    }

    pub fn write_unsynced<'a>(&self, changes: impl IntoIterator<Item = Change<'a>>) -> StoreResult<()> {
        let mut changes = changes.into_iter().peekable();
        while let Some((first, _)) = changes.peek() {
            let block = self.block_of(first)?;
            let bound = block.as_ref().map(Block::bound);
            let old = block.as_ref().map(Block::entries).transpose()?;
            let its_changes = changes.peeking_take_while(|(key, _)| bound.is_none_or(|bound| *key <= bound));
            // Only its entry leads to a value's chunks, so a crash must not find many values without one.
            let its_changes = its_changes.take_while_inclusive(|(_, value)| !value.is_some_and(is_chunked));
            let mut entries = Vec::new();
            for pair in old.into_iter().flatten().merge_join_by(its_changes, |(old, _), (new, _)| old[..].cmp(new)) {
                entries.extend(match pair {
                    EitherOrBoth::Left(kept) => Some(kept),
                    EitherOrBoth::Right((key, value)) => self.store_value(key, value, 0)?,
                    EitherOrBoth::Both((_, old), (key, value)) => self.store_value(key, value, chunk_count(old))?,
                });
            }
            if let Some(bound) = bound.or(entries.last().map(|(key, _)| &key[..])) {
                self.replace_block(bound, &entries)?;
            }
        }
        Ok(())
    }

    /// Brings a key's chunks up to date, and returns its entry.
    fn store_value<'a>(
        &self,
        key: &'a [u8],
        value: Option<&'a [u8]>,
        old_chunks: u32,
    ) -> StoreResult<Option<Entry<'a>>> {
        let mut chunks = 0;
        for chunk in value.iter().filter(|value| is_chunked(value)).flat_map(|value| value.chunks(CHUNK_BYTES)) {
            self.tree.insert(&chunk_key(key, chunks), &compress(chunk))?;
            chunks += 1;
        }
        (chunks..old_chunks).try_for_each(|number| self.tree.remove(&chunk_key(key, number)))?;
        let stored = |value| if chunks > 0 { Stored::Chunks(chunks) } else { Stored::Whole(Bytes::new(value)) };
        Ok(value.map(|value| (Bytes::new(key), stored(value))))
    }

    fn replace_block(&self, bound: &[u8], mut entries: &[Entry<'_>]) -> StoreResult<()> {
        if next_block_length(entries) < entries.len() {
            self.tree.insert(SPLIT, bound)?;
            while let (piece @ [.., (last, _)], rest @ [_, ..]) = entries.split_at(next_block_length(entries)) {
                self.put_block(last, piece)?;
                entries = rest;
            }
            self.splits.fetch_add(1, SeqCst);
        }
        self.put_block(bound, entries)
    }

    fn put_block(&self, bound: &[u8], entries: &[Entry<'_>]) -> StoreResult<()> {
        if entries.is_empty() {
            return self.tree.remove(&block_key(bound));
        }
        let bytes = postcard::to_extend(entries, Vec::with_capacity(CHUNK_BYTES)).map_err(FormatError::from)?;
        self.tree.insert(&block_key(bound), &compress(&bytes))
    }
}

impl Stored<&Bytes> {
    fn if_whole(self) -> Option<Vec<u8>> {
        if let Self::Whole(value) = self { Some(value.to_vec()) } else { None }
    }
}

#[cfg(test)]
mod tests;
