//! The size and depth of an array or object, kept up to date as it changes.

use crate::Value;

/// An array's or object's own allocation.
const HEAD_BYTES: usize = 64;
/// A key's quotes and colon.
pub(crate) const KEY_PUNCTUATION: usize = 3;

#[derive(Clone, Copy, Default)]
pub(crate) struct Measures {
    /// Of the content, with a separator after each part. At its largest it stands for any more.
    bytes: u32,
    memory_bytes: u32,
    /// Of the deepest part.
    depth: u16,
    /// How many parts are that deep.
    deepest: u32,
    pub may_be_irregular: bool,
}

fn add(total: &mut u32, more: usize) {
    *total = total.saturating_add(more.try_into().unwrap_or(u32::MAX));
}

impl Measures {
    /// `key_bytes` is of all keys, with their punctuation.
    #[inline]
    pub fn of(parts: &[Value], key_bytes: usize) -> Self {
        let mut measures = Self::default();
        add(&mut measures.bytes, key_bytes);
        parts.iter().for_each(|part| measures.count(part));
        measures
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.max(1) as usize + 1
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        // All that are empty share one allocation.
        if self.memory_bytes == 0 { 0 } else { HEAD_BYTES + self.memory_bytes as usize }
    }

    #[inline]
    pub fn depth(&self) -> usize {
        usize::from(self.depth) + 1
    }

    pub fn count_key(&mut self, key: &str) {
        add(&mut self.bytes, key.len() + KEY_PUNCTUATION);
    }

    #[inline]
    pub fn count(&mut self, part: &Value) {
        add(&mut self.bytes, part.bytes() + 1);
        add(&mut self.memory_bytes, part.memory_bytes());
        self.may_be_irregular |= part.has_irregular_float();
        let depth = part.depth().try_into().unwrap_or(u16::MAX);
        if depth > self.depth {
            self.depth = depth;
            self.deepest = 0;
        }
        self.deepest += u32::from(depth == self.depth);
    }

    /// Lends out one of `parts`. O(1), unless that makes the whole shallower.
    #[inline]
    pub fn change<R>(
        &mut self,
        parts: &mut [Value],
        key_bytes: usize,
        index: usize,
        change: impl FnOnce(&mut Value) -> R,
    ) -> R {
        let was_exact = self.bytes < u32::MAX && self.memory_bytes < u32::MAX && self.depth < u16::MAX;
        let part = &mut parts[index];
        if was_exact {
            self.bytes -= part.bytes() as u32 + 1;
            self.memory_bytes -= part.memory_bytes() as u32;
            self.deepest -= u32::from(part.depth() == usize::from(self.depth));
        }
        let result = change(part);
        self.count(part);
        if self.deepest == 0 || !was_exact {
            *self = Self::of(parts, key_bytes);
        }
        result
    }
}
