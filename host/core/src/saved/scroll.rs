//! A growing list that is saved often and read seldom.

use super::Pile;
use super::packing::{PART_BYTES, is_large};
use crate::{Value, stored_struct};

/// Small items are kept as JSON text, which a save only copies, and which takes little memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scroll {
    /// Each is the text of some small items, or an array of a large one, which may share its parts with history.
    runs: Pile,
    /// The text of the latest items, with commas between them.
    open_run: String,
}

stored_struct!(Scroll { 1 runs, 2 open_run });

impl Scroll {
    pub(crate) fn push(&mut self, item: Value) {
        if is_large(&item) {
            self.close_run();
            return self.runs.push(vec![item].into());
        }
        if !self.open_run.is_empty() {
            self.open_run.push(',');
        }
        item.write_json(&mut self.open_run);
        if self.open_run.len() >= PART_BYTES {
            self.close_run();
        }
    }

    fn close_run(&mut self) {
        if !self.open_run.is_empty() {
            self.runs.push(self.open_run.as_str().into());
            self.open_run.clear();
        }
    }

    /// About the size of the items as a JSON array.
    pub(crate) fn bytes(&self) -> usize {
        self.runs.bytes() + self.open_run.len()
    }

    /// The items, oldest first.
    pub(crate) fn to_vec(&self) -> Vec<Value> {
        let mut runs = self.runs.to_vec();
        runs.push(self.open_run.as_str().into());
        let array_of = |run: Value| match run.as_str() {
            Some(text) => Value::from_json(format!("[{text}]")).ok(),
            None => Some(run),
        };
        let arrays: Vec<_> = runs.into_iter().map_while(array_of).collect();
        arrays.iter().filter_map(Value::as_array).flat_map(|items| items.iter()).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits;

    #[test]
    fn gives_back_small_large_and_deep_items_in_their_order() {
        let deep = (0..2 * limits::VALUE_DEPTH).fold(Value::Null, |inner, _| vec![inner].into());
        let item = |number: usize| match number % 500 {
            0 | 1 => "x".repeat(PART_BYTES + number).into(),
            7 => deep.clone(),
            8 => Value::from_json("[1.5, 123456789012345678901234567890]").unwrap(),
            _ => format!("\"{number}\",\n").into(),
        };
        let items: Vec<Value> = (0..5100).map(item).collect();
        let mut scroll = Scroll::default();
        assert_eq!(scroll.to_vec(), []);
        items.iter().for_each(|item| scroll.push(item.clone()));
        assert_eq!(scroll.to_vec(), items);
        assert!(scroll.to_vec()[500].is_same(&items[500]));
    }
}
