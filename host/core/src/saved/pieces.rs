//! Finds what a changed array, object or text still has in common with its former self, so that only the rest is saved.
//!
//! A *unit* is an item, a member, or a byte of text. Items are compared by identity, which costs nothing for their size.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::packing::{PART_BYTES, Token};
use super::parts::{PartId, Parts};
use crate::Value;

/// This many neighbouring pieces of like size are rewritten as one, so a growing list is rewritten only a few times.
const MERGED_AT_ONCE: usize = 16;
/// A value in more pieces is written afresh.
const MOST_PIECES: usize = 128;
/// A part is let go once less than one in this many of its bytes is in use.
const LEAST_USED: usize = 4;
/// How much of a text's ends identifies them.
const EDGE_BYTES: usize = 64;

/// A run of units.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// Absent if it has no part of its own.
    pub source: Option<Source>,
    pub length: usize,
    pub bytes: usize,
}

/// Where a piece is stored.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub part: PartId,
    pub from: usize,
}

impl Piece {
    pub fn of(value: &Value, token: &Token) -> Self {
        let source = match *token {
            Token::Slice { part, from, .. } => Some(Source { part, from }),
            _ => None,
        };
        Self { source, length: length(value), bytes: value.bytes() }
    }

    fn size_class(&self) -> u32 {
        (self.bytes / PART_BYTES).max(1).ilog(MERGED_AT_ONCE)
    }
}

/// A hash of how a value begins or ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Edge(u64);

pub(super) fn edges(value: &Value) -> impl Iterator<Item = Edge> + use<> {
    let last = length(value).checked_sub(1);
    let first = last.map(|_| edge(value, 0));
    first.into_iter().chain(last.map(|last| edge(value, last)))
}

fn edge(value: &Value, index: usize) -> Edge {
    let hasher = FixedState::with_seed(u64::from(index == 0));
    let outline = |value: &Value| (value.identity(), value.bytes(), value.as_integer());
    Edge(match value {
        Value::Array(items) => hasher.hash_one(outline(&items[index])),
        Value::Object(members) => hasher.hash_one(members.get_index(index).map(|(key, member)| (key, outline(member)))),
        Value::String(text) if index == 0 => hasher.hash_one(text.as_bytes().first_chunk::<EDGE_BYTES>()),
        Value::String(text) => hasher.hash_one(text.as_bytes().last_chunk::<EDGE_BYTES>()),
        _ => 0,
    })
}

pub(super) fn length(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.len(),
        Value::Object(members) => members.len(),
        Value::String(text) => text.len(),
        _ => 0,
    }
}

fn bytes_of(value: &Value, units: Range<usize>) -> usize {
    match value {
        Value::Array(items) => items[units].iter().map(|item| item.bytes() + 1).sum(),
        Value::Object(members) => {
            let members = units.filter_map(|index| members.get_index(index));
            members.map(|(key, member)| key.len() + member.bytes() + 4).sum()
        }
        _ => units.len(),
    }
}

pub(super) fn slice(value: &Value, from: usize, length: usize) -> Option<Value> {
    let units = from..from.checked_add(length)?;
    match value {
        Value::Array(items) => Some(items.get(units)?.iter().cloned().collect()),
        Value::Object(members) => {
            let member = |index| members.get_index(index).map(|(key, member)| (key.clone(), member.clone()));
            Some(Value::object(units.map(member).collect::<Option<Vec<_>>>()?))
        }
        Value::String(text) => Some(text.get(units)?.into()),
        _ => None,
    }
}

pub(super) fn join(values: &[Value]) -> Option<Value> {
    match values.first()? {
        Value::Array(_) => {
            let arrays = values.iter().map(Value::as_array).collect::<Option<Vec<_>>>()?;
            Some(arrays.into_iter().flat_map(|items| items.iter().cloned()).collect())
        }
        Value::Object(_) => {
            let objects = values.iter().map(Value::as_object).collect::<Option<Vec<_>>>()?;
            let members = objects.into_iter().flat_map(|members| members.iter());
            Some(Value::object(members.map(|(key, member)| (key.clone(), member.clone()))))
        }
        _ => Some(values.iter().map(Value::as_str).collect::<Option<String>>()?.into()),
    }
}

/// How many units two values share at their start, and how many of the rest at their end.
fn common_ends(new: &Value, old: &Value) -> (usize, usize) {
    fn count<I: DoubleEndedIterator + ExactSizeIterator + Clone>(
        new: I,
        old: I,
        is_same: impl Fn(&(I::Item, I::Item)) -> bool,
    ) -> (usize, usize) {
        let start = new.clone().zip(old.clone()).take_while(&is_same).count();
        let rest = new.len().min(old.len()) - start;
        (start, new.rev().zip(old.rev()).take(rest).take_while(&is_same).count())
    }
    match (new, old) {
        (Value::Array(new), Value::Array(old)) if new.as_ptr() == old.as_ptr() => (new.len().min(old.len()), 0),
        (Value::Array(new), Value::Array(old)) => count(new.iter(), old.iter(), |(new, old)| new.is_same(old)),
        (Value::Object(new), Value::Object(old)) => {
            count(new.iter(), old.iter(), |(new, old)| new.0 == old.0 && new.1.is_same(old.1))
        }
        (Value::String(new), Value::String(old)) if new.starts_with(&**old) => (old.len(), 0),
        (Value::String(new), Value::String(old)) => {
            // A few bytes agree by chance, and would cut the text into crumbs.
            let if_long = |bytes: usize| if bytes < EDGE_BYTES { 0 } else { bytes };
            let start = new.floor_char_boundary(if_long(count(new.bytes(), old.bytes(), |(new, old)| new == old).0));
            let ends = new[start..].bytes().rev().zip(old[start..].bytes().rev());
            let end = if_long(ends.take_while(|(new, old)| new == old).count());
            (start, new.len() - new.ceil_char_boundary(new.len() - end))
        }
        _ => (0, 0),
    }
}

/// The pieces to store `value` in, if at least half of it is stored already. Those with no source are to be written.
pub(super) fn plan(value: &Value, parts: &Parts, may_use: impl Fn(&PartId) -> bool) -> Option<Vec<Piece>> {
    parts.resembling(value).filter(may_use).find_map(|former| plan_from(former, value, parts))
}

fn plan_from(id: PartId, value: &Value, parts: &Parts) -> Option<Vec<Piece>> {
    let former = parts.get(id)?;
    let (start, end) = common_ends(value, &former.value);
    if start + end == 0 {
        return None;
    }
    let former_length = length(&former.value);
    let whole =
        [Piece { source: Some(Source { part: id, from: 0 }), length: former_length, bytes: former.value.bytes() }];
    let former_pieces = if former.pieces.is_empty() { &whole[..] } else { &former.pieces };

    let changed = start..length(value) - end;
    let mut pieces = cut(&former.value, former_pieces, 0..start);
    pieces.push(Piece { source: None, length: changed.len(), bytes: bytes_of(value, changed) });
    pieces.extend(cut(&former.value, former_pieces, former_length - end..former_length));
    pieces.retain(|piece| piece.length > 0);

    let kept_bytes: usize = pieces.iter().filter(|piece| piece.source.is_some()).map(|piece| piece.bytes).sum();
    let_go_of_mostly_unused_parts(&mut pieces, parts);
    // These would keep the changes around them from ever becoming one piece.
    pieces.iter_mut().filter(|piece| piece.bytes < PART_BYTES / 2).for_each(|crumb| crumb.source = None);
    merge_like_neighbours(&mut pieces);
    join_unstored_neighbours(&mut pieces);
    let is_worthwhile = 2 * kept_bytes >= value.bytes() && pieces.iter().any(|piece| piece.source.is_some());
    (is_worthwhile && pieces.len() <= MOST_PIECES).then_some(pieces)
}

/// What `pieces` of `value` hold of these units.
fn cut(value: &Value, pieces: &[Piece], units: Range<usize>) -> Vec<Piece> {
    let mut offset = 0;
    let overlaps = pieces.iter().filter_map(|piece| {
        let own = offset..offset + piece.length;
        offset = own.end;
        let shared = own.start.max(units.start)..own.end.min(units.end);
        if shared == own {
            return Some(*piece);
        }
        (!shared.is_empty()).then(|| Piece {
            source: piece.source.map(|source| Source { from: source.from + shared.start - own.start, ..source }),
            length: shared.len(),
            bytes: bytes_of(value, shared),
        })
    });
    overlaps.collect()
}

fn let_go_of_mostly_unused_parts(pieces: &mut [Piece], parts: &Parts) {
    let mut used_bytes = HashMap::<PartId, usize>::default();
    for piece in pieces.iter() {
        if let Some(source) = piece.source {
            *used_bytes.entry(source.part).or_default() += piece.bytes;
        }
    }
    let is_mostly_unused = |id| parts.get(id).is_none_or(|part| used_bytes[&id] * LEAST_USED < part.value.bytes());
    for piece in pieces {
        piece.source.take_if(|source| is_mostly_unused(source.part));
    }
}

fn merge_like_neighbours(pieces: &mut [Piece]) {
    let are_alike = |a: &Piece, b: &Piece| a.source.is_some() && b.source.is_some() && a.size_class() == b.size_class();
    for run in pieces.chunk_by_mut(are_alike).filter(|run| run.len() >= MERGED_AT_ONCE) {
        run.iter_mut().for_each(|piece| piece.source = None);
    }
}

fn join_unstored_neighbours(pieces: &mut Vec<Piece>) {
    pieces.dedup_by(|next, piece| {
        let are_unstored = next.source.is_none() && piece.source.is_none();
        if are_unstored {
            piece.length += next.length;
            piece.bytes += next.bytes;
        }
        are_unstored
    });
}
