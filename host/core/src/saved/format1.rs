//! Reading format 1: postcard, which has no field numbers, so each record is read in the order that it had.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::packing::Token;
use super::parts::{PartId, Parts};
use super::primitives::time_of;
use super::{Decoded, FormatError};
use crate::{Time, Value};

/// Reads one record of format 1.
pub struct Format1<'a> {
    bytes: &'a [u8],
    parts: &'a Parts,
    links: Vec<PartId>,
    /// Every value so far, since a later one may be its ordinal.
    values: Vec<Value>,
}

#[derive(serde::Deserialize)]
enum OldToken {
    Json(String),
    Part(u64),
    Again(usize),
    Array(usize),
    Object(Vec<Arc<str>>),
}

#[allow(clippy::missing_errors_doc, reason = "each fails if what it reads does not come next")]
impl<'a> Format1<'a> {
    pub(super) fn new(bytes: &'a [u8], parts: &'a Parts) -> Self {
        Self { bytes, parts, links: Vec::new(), values: Vec::new() }
    }

    pub(super) fn into_links(self) -> Vec<PartId> {
        self.links
    }

    pub(super) fn unread_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Numbers, text, bytes, UUIDs and durations, and options, lists and tuples of them.
    pub fn plain<T: DeserializeOwned>(&mut self) -> Decoded<T> {
        let content;
        (content, self.bytes) = postcard::take_from_bytes(self.bytes)?;
        Ok(content)
    }

    /// A time.
    pub fn time(&mut self) -> Decoded<Time> {
        time_of(self.plain()?)
    }

    /// Something that may be absent.
    pub fn option<T>(&mut self, content: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<Option<T>> {
        self.plain::<bool>()?.then(|| content(self)).transpose()
    }

    /// A list, set or map.
    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<C> {
        (0..self.plain::<usize>()?).map(|_| item(self)).collect()
    }

    /// The number of one of `count` variants.
    pub fn variant(&mut self, count: usize) -> Decoded<usize> {
        match self.plain()? {
            number if number < count => Ok(number),
            _ => Err(FormatError::damaged("it has a variant that format 1 lacks")),
        }
    }

    /// One of these variants, which have no fields.
    pub fn one_of<T: Copy>(&mut self, variants: &[T]) -> Decoded<T> {
        Ok(variants[self.variant(variants.len())?])
    }

    /// A JSON value.
    pub fn value(&mut self) -> Decoded<Value> {
        let tokens: Vec<OldToken> = self.plain()?;
        let value = match tokens[..] {
            [OldToken::Again(ordinal)] => self.values.get(ordinal).ok_or_else(misplaced_reference)?.clone(),
            _ => {
                let tokens: Vec<_> = tokens.into_iter().map(OldToken::upgrade).collect::<Decoded<_>>()?;
                self.parts.assemble(&tokens, &mut self.links)?.0
            }
        };
        self.values.push(value.clone());
        Ok(value)
    }
}

impl OldToken {
    fn upgrade(self) -> Decoded<Token> {
        Ok(match self {
            Self::Json(text) => Token::Json(text),
            Self::Part(id) => Token::Part(PartId(id)),
            Self::Again(_) => return Err(misplaced_reference()),
            Self::Array(count) => Token::Array(count),
            Self::Object(keys) => Token::Object(keys.iter().map(|key| key.to_string()).collect()),
        })
    }
}

fn misplaced_reference() -> FormatError {
    FormatError::damaged("a value refers to one that is not there")
}
