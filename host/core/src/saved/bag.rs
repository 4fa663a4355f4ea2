//! A list that items come to and go from.

use super::{Decoded, Reader, Stored, Writer};
use crate::Value;

/// It is one array, so a save writes only what has changed of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bag(Value);

impl Bag {
    /// Oldest first.
    pub(crate) fn items(&self) -> &[Value] {
        self.0.as_array().map_or(&[], |items| items)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items().is_empty()
    }

    pub(crate) fn push(&mut self, item: Value) {
        self.append(Self(vec![item].into()));
    }

    pub(crate) fn append(&mut self, more: Self) {
        match &mut self.0 {
            Value::Array(items) => more.items().iter().for_each(|item| items.push(item.clone())),
            _ => *self = more,
        }
    }

    pub(crate) fn take_where(&mut self, is_wanted: impl FnMut(&Value) -> bool) -> Vec<Value> {
        let (taken, left): (Vec<_>, Vec<_>) = self.items().iter().cloned().partition(is_wanted);
        if !taken.is_empty() {
            self.0 = left.into();
        }
        taken
    }
}

impl Stored for Bag {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        self.0.write(writer);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        Value::read(reader).map(Self)
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn is_left_out(&self) -> bool {
        self.is_empty()
    }
}
