//! Shared objects.

use std::fmt;
use std::iter::Zip;
use std::slice::Iter;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use crate::keys::Keys;
use crate::measures::Measures;
use crate::{Text, Value};

/// An object that grows beyond this many members stops looking for others with the same keys.
const MOST_GROWN_ALIKE: usize = 32;

#[derive(Clone, Default)]
struct Members {
    keys: Arc<Keys>,
    values: Vec<Value>,
    measures: Measures,
}

/// Named values in the order of insertion. A change copies them only if they are shared.
#[derive(Clone)]
pub struct Object(Arc<Members>);

impl Object {
    /// `values` has one for each of `names`. Of members with one name, the last has the place of the first.
    pub fn from_columns<N: AsRef<str>>(names: &[N], values: Vec<Value>) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        let names = names.iter().map(AsRef::as_ref);
        if let Some(keys) = Keys::shared(names.clone()).filter(|keys| keys.names().len() == values.len()) {
            return Self(Arc::new(Members { measures: Measures::of(&values, keys.bytes), keys, values }));
        }
        let mut object = Self::default();
        names.zip(values).for_each(|(name, value)| object.insert(name, value));
        object
    }

    /// How many members it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.values.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The member with this key.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.values.get(self.get_index_of(key)?)
    }

    /// Whether it has a member with this key.
    pub fn contains_key(&self, key: &str) -> bool {
        self.get_index_of(key).is_some()
    }

    /// The position of the member with this key.
    #[inline]
    pub fn get_index_of(&self, key: &str) -> Option<usize> {
        self.0.keys.position(key)
    }

    /// The member at a position.
    #[inline]
    pub fn get_index(&self, index: usize) -> Option<(&Text, &Value)> {
        self.0.keys.names().get(index).zip(self.0.values.get(index))
    }

    /// Its keys, in order.
    #[inline]
    pub fn keys(&self) -> Iter<'_, Text> {
        self.0.keys.names().iter()
    }

    /// Its values, in order.
    #[inline]
    pub fn values(&self) -> Iter<'_, Value> {
        self.0.values.iter()
    }

    /// Its members, in order.
    #[inline]
    pub fn iter(&self) -> Zip<Iter<'_, Text>, Iter<'_, Value>> {
        self.keys().zip(self.values())
    }

    /// Sets a member. One that exists keeps its place.
    pub fn insert(&mut self, key: impl Into<Text>, value: Value) {
        let key = key.into();
        if let Some(index) = self.get_index_of(&key) {
            return self.change(index, |member| *member = value);
        }
        let Members { keys, values, measures } = Arc::make_mut(&mut self.0);
        measures.count_key(&key);
        measures.count(&value);
        let grown = keys.names().iter().chain([&key]).map(|name| &**name);
        match (values.len() < MOST_GROWN_ALIKE).then(|| Keys::shared(grown)).flatten() {
            Some(shared) => {
                *keys = shared;
                values.reserve_exact(1);
            }
            None => Arc::make_mut(keys).push(key),
        }
        values.push(value);
    }

    /// Lends out the member at `index`. O(1), unless the object is shared or gets shallower.
    ///
    /// # Panics
    /// If there is no such member.
    #[inline]
    pub fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> R {
        let Members { keys, values, measures } = Arc::make_mut(&mut self.0);
        measures.change(values, keys.bytes, index, change)
    }

    /// Whether a change would copy the members.
    #[inline]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    #[inline]
    pub(crate) fn measures(&self) -> &Measures {
        &self.0.measures
    }

    pub(crate) fn keys_need_escapes(&self) -> bool {
        self.0.keys.need_escapes
    }
}

impl Default for Object {
    fn default() -> Self {
        static EMPTY: LazyLock<Object> = LazyLock::new(|| Object(Arc::default()));
        EMPTY.clone()
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.0.keys, &other.0.keys) {
            return self.0.values == other.0.values;
        }
        self.len() == other.len() && self.iter().all(|(key, member)| other.get(key) == Some(member))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(members: I) -> Self {
        let members = members.into_iter();
        let mut names = SmallVec::<[Text; 8]>::new();
        let mut values = Vec::with_capacity(members.size_hint().0);
        for (name, value) in members {
            names.push(name.into());
            values.push(value);
        }
        Self::from_columns(&names, values)
    }
}
