//! Keeps large values out of the state, so that a save writes only what changed.
//!
//! A large value is stored once, as a numbered part, and later saves that hold the very same allocation refer to it.
//! Parts refer to parts, so changing one member of a large object rewrites little.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::FormatError;
use crate::Value;

/// A value becomes a part when this much of it would otherwise be rewritten with each save…
pub(super) const PART_BYTES: usize = 2048;
/// …or this many references to other parts.
pub(super) const PART_LINKS: usize = 32;
/// Shorter values are written again rather than referred to.
const SHARED_BYTES: usize = 24;

/// What a save does to an instance's parts.
#[derive(Debug, Default)]
pub struct PartChanges {
    /// New parts.
    pub added: Vec<(u64, Vec<u8>)>,
    /// Parts that nothing refers to any more.
    pub removed: Vec<u64>,
}

/// A stored value is a flat run of these, so that damaged bytes cannot nest deeply.
#[derive(Serialize, Deserialize)]
enum Token {
    Json(String),
    Part(u64),
    /// The same as the value with this ordinal in this record.
    Again(usize),
    /// An array of the values before it.
    Array(usize),
    /// An object of the values before it.
    Object(Vec<Arc<str>>),
}

struct Part {
    /// Held so that its address stays unique and its content unchanged.
    value: Value,
    links: Vec<u64>,
    references: usize,
}

/// The parts that the store holds for one instance.
#[derive(Default)]
pub(crate) struct Parts {
    by_id: HashMap<u64, Part>,
    by_address: HashMap<usize, u64>,
    /// Those that the last saved state refers to.
    roots: Vec<u64>,
    next_id: u64,
}

/// The record being written or read. serde has no other way to hand it to each value.
#[derive(Default)]
struct Record {
    parts: Parts,
    links: Vec<u64>,
    added: Vec<(u64, Vec<u8>)>,
    written: HashMap<usize, usize>,
    /// Every value so far.
    values: Vec<Value>,
}

thread_local! {
    static RECORD: RefCell<Option<Record>> = const { RefCell::new(None) };
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.as_ptr().addr()),
        Value::Array(items) => Some(std::ptr::from_ref(&**items).addr()),
        Value::Object(members) => Some(std::ptr::from_ref(&**members).addr()),
        _ => None,
    }
}

/// A deep value counts too, because the JSON reader would refuse it in one piece.
fn is_large(value: &Value) -> bool {
    value.bytes() >= PART_BYTES || value.depth() > crate::limits::VALUE_DEPTH
}

impl Parts {
    /// Encodes `state`, and says how the stored parts must change with it.
    pub(crate) fn encode<T: Serialize>(&mut self, state: &T) -> (Vec<u8>, PartChanges) {
        let mut bytes = Vec::with_capacity(1024);
        let ((), record) = self.within_record(|| super::append(state, &mut bytes));
        self.refer_to(&record.links);
        let mut unreferenced = std::mem::replace(&mut self.roots, record.links);
        let mut removed = Vec::new();
        while let Some(id) = unreferenced.pop() {
            let Some(part) = self.by_id.get_mut(&id) else { continue };
            part.references = part.references.saturating_sub(1);
            if part.references == 0 {
                unreferenced.append(&mut part.links);
                address(&part.value).and_then(|address| self.by_address.remove(&address));
                self.by_id.remove(&id);
                removed.push(id);
            }
        }
        (bytes, PartChanges { added: record.added, removed })
    }

    /// Decodes a state with its parts.
    pub(crate) fn decode<T: DeserializeOwned>(
        state: &[u8],
        stored: &[(u64, Vec<u8>)],
    ) -> Result<(T, Self), FormatError> {
        let mut parts = Self::default();
        let mut stored: Vec<_> = stored.iter().collect();
        // A part refers only to earlier ones.
        stored.sort_unstable_by_key(|(id, _)| id);
        for (id, bytes) in stored {
            let mut links = Vec::new();
            let value = parts.assemble(super::decode(bytes)?, &[], &mut links).map_err(FormatError::Damaged)?;
            parts.register(*id, value, links);
        }
        let (state, record) = parts.within_record(|| super::decode(state));
        parts.refer_to(&record.links);
        parts.roots = record.links;
        Ok((state?, parts))
    }

    /// The size of the large values held, as JSON.
    pub(crate) fn bytes(&self) -> usize {
        let mut roots = self.roots.clone();
        roots.sort_unstable();
        roots.dedup();
        roots.iter().filter_map(|id| self.by_id.get(id)).map(|part| part.value.bytes()).sum()
    }

    fn within_record<T>(&mut self, work: impl FnOnce() -> T) -> (T, Record) {
        struct Reset;
        impl Drop for Reset {
            fn drop(&mut self) {
                RECORD.set(None);
            }
        }
        let _reset = Reset;
        RECORD.set(Some(Record {
            parts: std::mem::take(self),
            written: HashMap::with_capacity(14),
            values: Vec::with_capacity(16),
            ..Record::default()
        }));
        let result = work();
        let mut record = RECORD.take().unwrap_or_default();
        *self = std::mem::take(&mut record.parts);
        (result, record)
    }

    fn refer_to(&mut self, links: &[u64]) {
        for id in links {
            self.by_id.entry(*id).and_modify(|part| part.references += 1);
        }
    }

    fn register(&mut self, id: u64, value: Value, links: Vec<u64>) {
        self.refer_to(&links);
        self.by_address.extend(address(&value).map(|address| (address, id)));
        self.by_id.insert(id, Part { value, links, references: 0 });
        self.next_id = id.saturating_add(1);
    }

    fn assemble(&self, tokens: Vec<Token>, earlier: &[Value], links: &mut Vec<u64>) -> Result<Value, String> {
        let mut stack: Vec<Value> = Vec::new();
        for token in tokens {
            let mut last = |count| stack.len().checked_sub(count).map(|start| stack.split_off(start));
            let value = match token {
                Token::Json(text) => Some(Value::from_json(text).map_err(|error| error.to_string())?),
                Token::Part(id) => {
                    links.push(id);
                    self.by_id.get(&id).map(|part| part.value.clone())
                }
                Token::Again(ordinal) => earlier.get(ordinal).cloned(),
                Token::Array(count) => last(count).map(Value::from),
                Token::Object(keys) => last(keys.len()).map(|values| Value::object(keys.into_iter().zip(values))),
            };
            let value = value.filter(|value| value.depth() <= 2 * crate::limits::VALUE_DEPTH);
            stack.push(value.ok_or("a part of a value is missing")?);
        }
        stack.pop().ok_or_else(|| "a value is empty".into())
    }
}

impl Record {
    fn write(&mut self, value: &Value) -> Vec<Token> {
        let ordinal = self.values.len();
        self.values.push(value.clone());
        if let Some(address) = address(value).filter(|_| value.bytes() >= SHARED_BYTES) {
            let first = *self.written.entry(address).or_insert(ordinal);
            if first != ordinal {
                return vec![Token::Again(first)];
            }
        }
        let mut tokens = Vec::new();
        self.pack(value, &mut tokens);
        tokens
    }

    /// Returns how many bytes of `value` stay among `tokens`.
    fn pack(&mut self, value: &Value, tokens: &mut Vec<Token>) -> usize {
        let Some(address) = address(value).filter(|_| is_large(value)) else {
            tokens.push(Token::Json(value.to_json()));
            return value.bytes() + 1;
        };
        if let Some(&id) = self.parts.by_address.get(&address) {
            return self.link(id, tokens);
        }
        let (first_token, first_link) = (tokens.len(), self.links.len());
        let inline_bytes = match value {
            Value::Array(items) if items.iter().any(is_large) => {
                let bytes = items.iter().map(|item| self.pack(item, tokens)).sum();
                tokens.push(Token::Array(items.len()));
                bytes
            }
            Value::Object(members) if members.values().any(is_large) => {
                let bytes = members.iter().map(|(key, member)| key.len() + self.pack(member, tokens)).sum();
                tokens.push(Token::Object(members.keys().cloned().collect()));
                bytes
            }
            _ => {
                tokens.push(Token::Json(value.to_json()));
                value.bytes()
            }
        };
        if inline_bytes < PART_BYTES && self.links.len() - first_link < PART_LINKS {
            return inline_bytes;
        }
        let id = self.parts.next_id;
        self.added.push((id, super::encode(&tokens.split_off(first_token))));
        self.parts.register(id, value.clone(), self.links.split_off(first_link));
        self.link(id, tokens)
    }

    fn link(&mut self, id: u64, tokens: &mut Vec<Token>) -> usize {
        self.links.push(id);
        tokens.push(Token::Part(id));
        size_of::<u32>()
    }
}

pub(crate) fn serialize_value<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    let tokens = RECORD.with_borrow_mut(|record| record.as_mut().map(|record| record.write(value)));
    tokens.unwrap_or_else(|| vec![Token::Json(value.to_json())]).serialize(serializer)
}

pub(crate) fn deserialize_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let tokens = Vec::deserialize(deserializer)?;
    let assembled = RECORD.with_borrow_mut(|record| match record {
        Some(record) => {
            let value = record.parts.assemble(tokens, &record.values, &mut record.links)?;
            record.values.push(value.clone());
            Ok(value)
        }
        None => Parts::default().assemble(tokens, &[], &mut Vec::new()),
    });
    assembled.map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn large(seed: &str) -> Value {
        seed.repeat(PART_BYTES).into()
    }

    #[test]
    fn an_unchanged_member_is_written_once_and_removed_with_its_last_use() {
        let (list, mut parts) = (large("x"), Parts::default());
        let context = |n: i32| Value::object([("list", list.clone()), ("n", n.into())]);
        let (_, first) = parts.encode(&context(1));
        let (state, second) = parts.encode(&context(2));
        assert_eq!((first.added.len(), second.added.len(), second.removed.len()), (1, 0, 0));
        assert!(state.len() < 30);

        let (loaded, mut parts) = Parts::decode::<Value>(&state, &first.added).unwrap();
        assert_eq!(loaded, context(2));
        assert!(parts.encode(&loaded).1.added.is_empty());
        assert_eq!(parts.encode(&Value::Null).1.removed, [0]);
    }

    #[test]
    fn removing_a_part_removes_those_that_only_it_held() {
        let items: Vec<Value> = (0..PART_LINKS).map(|n| large(&n.to_string())).collect();
        let mut parts = Parts::default();
        assert_eq!(parts.encode(&Value::from(items.clone())).1.added.len(), PART_LINKS + 1);
        assert_eq!(parts.encode(&items[0]).1.removed.len(), PART_LINKS);
    }

    #[test]
    fn a_missing_part_is_an_error() {
        let (state, _) = Parts::default().encode(&large("x"));
        assert!(matches!(Parts::decode::<Value>(&state, &[]), Err(FormatError::Damaged(_))));
    }
}
