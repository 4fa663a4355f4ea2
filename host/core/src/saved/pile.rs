//! A growing list whose older items are saved only once.

use serde::{Deserialize, Serialize};

use super::parts::{PART_BYTES, PART_LINKS};
use crate::Value;

/// Items are sealed into arrays that become parts, and those arrays into arrays again, so that a save rewrites only
/// the open end of each level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pile {
    /// Level `n` holds items wrapped in `n` arrays; higher levels are older.
    levels: Vec<Vec<Value>>,
}

impl Pile {
    pub(crate) fn push(&mut self, mut item: Value) {
        for height in 0.. {
            if height == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let level = &mut self.levels[height];
            level.push(item);
            let full = match height {
                0 => level.iter().map(Value::bytes).sum::<usize>() >= PART_BYTES,
                _ => level.len() >= PART_LINKS,
            };
            if !full {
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
        assert_eq!(pile.levels.len(), 3);
        assert_eq!(pile.to_vec(), items);
    }
}
