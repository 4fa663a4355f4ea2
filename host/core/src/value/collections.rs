//! Shared arrays and objects that keep their size and depth up to date.

use std::ops::{Deref, IndexMut};
use std::sync::Arc;

use super::Value;

/// The members of an [`Object`].
pub type Members = indexmap::IndexMap<Arc<str>, Value, foldhash::fast::RandomState>;

#[derive(Clone, Default)]
struct Measured<T> {
    content: T,
    /// Of the content, with a separator after each part.
    bytes: usize,
    /// Of the deepest part.
    depth: usize,
    /// How many parts are that deep.
    deepest: usize,
    /// How many parts are or hold an irregular float.
    irregular: usize,
}

impl<T> Measured<T> {
    fn count(&mut self, key_bytes: usize, value: &Value) {
        self.bytes = self.bytes.saturating_add(value.bytes()).saturating_add(key_bytes + 1);
        self.irregular += usize::from(value.has_irregular_float());
        if value.depth() > self.depth {
            (self.depth, self.deepest) = (value.depth(), 0);
        }
        self.deepest += usize::from(value.depth() == self.depth);
    }

    /// Undoes `count`. If that leaves `deepest` at 0, the depth has to be found again.
    fn discount(&mut self, key_bytes: usize, value: &Value) {
        self.bytes = self.bytes.saturating_sub(value.bytes().saturating_add(key_bytes + 1));
        self.irregular -= usize::from(value.has_irregular_float());
        self.deepest -= usize::from(value.depth() == self.depth);
    }

    fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R
    where
        T: IndexMut<usize, Output = Value>,
    {
        let mut part = std::mem::take(&mut self.content[index]);
        self.discount(0, &part);
        let result = change(&mut part);
        self.count(0, &part);
        self.content[index] = part;
        result
    }

    fn bracketed_bytes(&self) -> usize {
        self.bytes.max(1).saturating_add(1)
    }
}

impl Value {
    /// Whether this is or holds a float that is not finite, or that stands for an integer. O(1).
    pub(crate) fn has_irregular_float(&self) -> bool {
        /// Above this, a float stands for several integers.
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Float(x) => !x.is_finite() || (x.abs() <= EXACT && x.fract() == 0.0),
            Self::Array(items) => items.0.irregular > 0,
            Self::Object(members) => members.0.irregular > 0,
            _ => false,
        }
    }
}

/// A list of values. A change copies it only if it is shared.
#[derive(Clone, Default)]
pub struct Array(Arc<Measured<Vec<Value>>>);

impl Array {
    /// Adds an item at the end.
    pub fn push(&mut self, item: Value) {
        let inner = Arc::make_mut(&mut self.0);
        inner.count(0, &item);
        inner.content.push(item);
    }

    /// Lends out the item at `index`, which must exist. O(1), unless the array is shared or gets shallower.
    pub(crate) fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R {
        let inner = Arc::make_mut(&mut self.0);
        let result = inner.change(index, change);
        if inner.deepest == 0 {
            *self = std::mem::take(&mut inner.content).into();
        }
        result
    }

    /// Whether a change would copy the items.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The items, copied only if they are shared.
    pub fn into_vec(self) -> Vec<Value> {
        Arc::unwrap_or_clone(self.0).content
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.bracketed_bytes()
    }

    pub(super) fn depth(&self) -> usize {
        self.0.depth + 1
    }
}

impl Deref for Array {
    type Target = Vec<Value>;

    fn deref(&self) -> &Vec<Value> {
        &self.0.content
    }
}

impl From<Vec<Value>> for Array {
    fn from(items: Vec<Value>) -> Self {
        let mut inner = Measured::default();
        items.iter().for_each(|item| inner.count(0, item));
        inner.content = items;
        Self(Arc::new(inner))
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// Named values in the order of insertion. A change copies them only if they are shared.
#[derive(Clone, Default)]
pub struct Object(Arc<Measured<Members>>);

/// A key's quotes and colon.
const KEY_PUNCTUATION: usize = 3;

impl Object {
    /// Sets a member. One that exists keeps its place.
    pub fn insert(&mut self, key: impl Into<Arc<str>>, value: Value) {
        let key = key.into();
        let inner = Arc::make_mut(&mut self.0);
        let key_bytes = key.len() + KEY_PUNCTUATION;
        inner.count(key_bytes, &value);
        if let Some(old) = inner.content.insert(key, value) {
            inner.discount(key_bytes, &old);
            if inner.deepest == 0 {
                *self = std::mem::take(&mut inner.content).into();
            }
        }
    }

    /// Lends out the member at `index`, which must exist. O(1), unless the object is shared or gets shallower.
    pub(crate) fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R {
        let inner = Arc::make_mut(&mut self.0);
        let result = inner.change(index, change);
        if inner.deepest == 0 {
            *self = std::mem::take(&mut inner.content).into();
        }
        result
    }

    /// Whether a change would copy the members.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The members, copied only if they are shared.
    pub fn into_members(self) -> Members {
        Arc::unwrap_or_clone(self.0).content
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.bracketed_bytes()
    }

    pub(super) fn depth(&self) -> usize {
        self.0.depth + 1
    }
}

impl Deref for Object {
    type Target = Members;

    fn deref(&self) -> &Members {
        &self.0.content
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

impl From<Members> for Object {
    fn from(members: Members) -> Self {
        let mut inner = Measured::default();
        members.iter().for_each(|(key, value)| inner.count(key.len() + KEY_PUNCTUATION, value));
        inner.content = members;
        Self(Arc::new(inner))
    }
}

impl FromIterator<(Arc<str>, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Value)>>(members: I) -> Self {
        Members::from_iter(members).into()
    }
}
