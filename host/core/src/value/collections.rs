//! Shared arrays and objects that keep their size and depth up to date.

use std::ops::Deref;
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
}

impl<T> Measured<T> {
    fn count(&mut self, key_bytes: usize, value: &Value) {
        self.bytes = self.bytes.saturating_add(value.bytes()).saturating_add(key_bytes + 1);
        self.depth = self.depth.max(value.depth());
    }

    fn bracketed_bytes(&self) -> usize {
        self.bytes.max(1).saturating_add(1)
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
        let (key_bytes, depth) = (key.len() + KEY_PUNCTUATION, value.depth());
        inner.count(key_bytes, &value);
        if let Some(old) = inner.content.insert(key, value) {
            inner.bytes = inner.bytes.saturating_sub(old.bytes().saturating_add(key_bytes + 1));
            if old.depth() > depth && old.depth() == inner.depth {
                inner.depth = inner.content.values().map(Value::depth).max().unwrap_or(0);
            }
        }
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
