//! A growing list whose older items are saved only once.

use super::packing::PART_BYTES;
use super::{Decoded, Format1, Reader, Stored, Writer};
use crate::Value;

/// A level is sealed when it has this many entries, or its items are large enough for a part.
const LEVEL_LENGTH: usize = 16;

/// Items are sealed into arrays that become parts, and those arrays into arrays again, so that a save rewrites only
/// the open end of each level.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pile {
    /// Level `n` holds items wrapped in `n` arrays; higher levels are older.
    levels: Vec<Vec<Value>>,
}

impl Stored for Pile {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.begin_list(self.levels.len());
        for (height, level) in self.levels.iter().enumerate() {
            writer.begin_list(level.len());
            for entry in level {
                if height == 0 { entry.write(writer) } else { writer.value_as_part(entry) }
            }
        }
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        Ok(Self { levels: Stored::read(reader)? })
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn is_left_out(&self) -> bool {
        self.is_empty()
    }
}

impl FromIterator<Value> for Pile {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        let mut pile = Self::default();
        items.into_iter().for_each(|item| pile.push(item));
        pile
    }
}

impl Pile {
    pub(crate) fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self { levels: old.list(|old| old.list(Format1::value))? })
    }

    pub(crate) fn push(&mut self, mut item: Value) {
        for height in 0.. {
            if height == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let level = &mut self.levels[height];
            level.push(item);
            let is_large = height == 0 && level.iter().map(Value::bytes).sum::<usize>() >= PART_BYTES;
            if level.len() < LEVEL_LENGTH && !is_large {
                return;
            }
            item = std::mem::take(level).into();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// About the size of the items as a JSON array.
    pub(crate) fn bytes(&self) -> usize {
        self.levels.iter().flatten().map(Value::bytes).sum()
    }

    /// The items, oldest first.
    pub(crate) fn to_vec(&self) -> Vec<Value> {
        self.levels.iter().rev().fold(Vec::new(), |sealed: Vec<Value>, level| {
            let unsealed = sealed.iter().filter_map(Value::as_array).flat_map(|items| items.iter());
            unsealed.chain(level).cloned().collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_order_through_several_levels() {
        let items: Vec<Value> = (0..50_000).map(|n| vec![Value::from(n)].into()).collect();
        let mut pile = Pile::default();
        items.iter().for_each(|item| pile.push(item.clone()));
        assert_eq!(pile.levels.len(), 4);
        assert_eq!(pile.to_vec(), items);
    }
}
