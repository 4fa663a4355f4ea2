//! Shared arrays.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::Value;
use crate::growing::{self, Growing};
use crate::measures::Measures;

#[derive(Clone)]
enum Values {
    Own(Vec<Value>),
    Growing(Growing),
}

impl Default for Values {
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

impl Values {
    #[inline]
    fn own(&mut self) -> &mut Vec<Value> {
        if let Self::Growing(values) = self {
            *self = Self::Own(values.to_vec());
        }
        let Self::Own(values) = self else { unreachable!() };
        values
    }
}

#[derive(Clone, Default)]
struct Items {
    values: Values,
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
        items.values.own().push(item);
    }

    /// Adds items at the end. A long list that keeps growing this way is seldom copied, even if it is shared.
    pub fn extend_from_slice(&mut self, more: &[Value]) {
        if !self.is_shared() {
            return more.iter().for_each(|item| self.push(item.clone()));
        }
        let mut measures = self.0.measures;
        more.iter().for_each(|item| measures.count(item));
        let bytes = measures.bytes();
        let continued = match &self.0.values {
            Values::Growing(values) => values.continued(more, bytes),
            Values::Own(_) => None,
        };
        let values = match continued {
            Some(values) => Values::Growing(values),
            None if bytes >= growing::LEAST_BYTES => Values::Growing(Growing::new(self, more, bytes)),
            None => Values::Own([self, more].concat()),
        };
        self.0 = Arc::new(Items { values, measures });
    }

    /// Lends out the item at `index`. O(1), unless the array is shared or gets shallower.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline]
    pub fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R {
        let Items { values, measures } = Arc::make_mut(&mut self.0);
        measures.change(values.own(), 0, index, change)
    }

    /// Whether a change would copy the items.
    #[inline]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The items, copied only if they are shared.
    pub fn into_vec(self) -> Vec<Value> {
        std::mem::take(Arc::unwrap_or_clone(self.0).values.own())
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
        match &self.0.values {
            Values::Own(values) => values,
            Values::Growing(values) => values,
        }
    }
}

impl From<Vec<Value>> for Array {
    fn from(values: Vec<Value>) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        Self(Arc::new(Items { measures: Measures::of(&values, 0), values: Values::Own(values) }))
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
