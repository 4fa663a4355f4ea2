//! The keys of an object, which all objects that have the same ones in the same order share.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::Text;
use crate::measures::KEY_PUNCTUATION;
use crate::writing::needs_escapes;

/// More keys than this are looked up by their hash.
const MOST_SCANNED: usize = 12;
/// An object whose keys are longer together is a map, not a record, and has them to itself.
const MOST_SHARED_BYTES: usize = 4 << 10;
/// A thread forgets the keys that it has seen when they are this much.
const MOST_KNOWN_BYTES: usize = 128 << 10;

#[derive(Clone, Default)]
pub(crate) struct Keys {
    names: Vec<Text>,
    index: Option<Index>,
    /// As JSON, with their punctuation.
    pub bytes: usize,
    pub need_escapes: bool,
}

#[derive(Clone, Default)]
struct Index {
    positions: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Default)]
struct Known {
    by_hash: HashTable<(u64, Arc<Keys>)>,
    hasher: RandomState,
    bytes: usize,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

impl Keys {
    /// Absent if a name is there twice.
    pub fn shared<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<Arc<Self>> {
        KNOWN.with_borrow_mut(|known| {
            let mut hasher = known.hasher.build_hasher();
            names.clone().for_each(|name| hasher.write(name.as_bytes()));
            let hash = hasher.finish();
            let is_wanted = |(_, keys): &(u64, Arc<Self>)| keys.names.iter().map(|name| &**name).eq(names.clone());
            if let Some((_, keys)) = known.by_hash.find(hash, is_wanted) {
                return Some(keys.clone());
            }
            let keys = Arc::new(Self::unshared(names)?);
            known.remember(hash, &keys);
            Some(keys)
        })
    }

    fn unshared<'a>(names: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut keys = Self { names: Vec::with_capacity(names.size_hint().0), ..Self::default() };
        for name in names {
            keys.position(name).is_none().then(|| keys.push(name.into()))?;
        }
        Some(keys)
    }

    #[inline]
    pub fn names(&self) -> &[Text] {
        &self.names
    }

    #[inline]
    pub fn position(&self, name: &str) -> Option<usize> {
        let Some(index) = &self.index else { return self.names.iter().position(|known| &**known == name) };
        let is_wanted = |position: &u32| &*self.names[*position as usize] == name;
        index.positions.find(index.hasher.hash_one(name), is_wanted).map(|position| *position as usize)
    }

    /// Adds a name that it does not have.
    pub fn push(&mut self, name: Text) {
        self.bytes += name.len() + KEY_PUNCTUATION;
        self.need_escapes |= needs_escapes(&name);
        self.names.push(name);
        if self.names.len() > MOST_SCANNED {
            let Index { positions, hasher } = self.index.get_or_insert_default();
            let hash = |position: &u32| hasher.hash_one(&*self.names[*position as usize]);
            for position in positions.len() as u32..self.names.len() as u32 {
                positions.insert_unique(hash(&position), position, hash);
            }
        }
    }
}

impl Known {
    fn remember(&mut self, hash: u64, keys: &Arc<Keys>) {
        if keys.bytes > MOST_SHARED_BYTES {
            return;
        }
        if self.bytes > MOST_KNOWN_BYTES {
            self.by_hash.clear();
            self.bytes = 0;
        }
        self.bytes += size_of::<Keys>() + keys.bytes + size_of_val(keys.names());
        self.by_hash.insert_unique(hash, (hash, keys.clone()), |(hash, _)| *hash);
    }
}
