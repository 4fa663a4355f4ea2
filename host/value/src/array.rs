//! Shared arrays.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::Value;
use crate::measures::Measures;

#[derive(Clone, Default)]
struct Items {
    values: Vec<Value>,
    measures: Measures,
}

/// A list of values. A change copies it only if it is shared.
#[derive(Clone)]
pub struct Array(Arc<Items>);

impl Array {
    /// Adds an item at the end.
    #[inline]
    pub fn push(&mut self, item: Value) {
        let items = Arc::make_mut(&mut self.0);
        items.measures.count(&item);
        items.values.push(item);
    }

    /// Adds items at the end. A shared list is copied once, to just its new length.
    pub fn extend_from_slice(&mut self, more: &[Value]) {
        if self.is_shared() {
            let mut values = Vec::with_capacity(self.len() + more.len());
            values.extend_from_slice(self);
            self.0 = Arc::new(Items { values, measures: self.0.measures });
        }
        more.iter().for_each(|item| self.push(item.clone()));
    }

    /// Lends out the item at `index`. O(1), unless the array is shared or gets shallower.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline]
    pub fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R {
        let Items { values, measures } = Arc::make_mut(&mut self.0);
        measures.change(values, 0, index, change)
    }

    /// Whether a change would copy the items.
    #[inline]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The items, copied only if they are shared.
    pub fn into_vec(self) -> Vec<Value> {
        Arc::unwrap_or_clone(self.0).values
    }

    #[inline]
    pub(crate) fn measures(&self) -> &Measures {
        &self.0.measures
    }
}

impl Default for Array {
    fn default() -> Self {
        static EMPTY: LazyLock<Array> = LazyLock::new(|| Array(Arc::default()));
        EMPTY.clone()
    }
}

impl Deref for Array {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.values
    }
}

impl From<Vec<Value>> for Array {
    fn from(values: Vec<Value>) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        Self(Arc::new(Items { measures: Measures::of(&values, 0), values }))
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
