//! Keeps what is large out of an instance's state, so that a save writes only what changed.
//!
//! A large value, or a page of frames, is stored once as a numbered part. Later saves refer to it for as long as they
//! hold the very same thing, and it is removed with the last reference.
//!
//! A part that history refers to is *archived*. It stays when the state lets go of it, which *retires* it, and it
//! refers only to other archived parts. So parts can be dropped in the order of their retiring.

use std::hash::BuildHasher;

use bytes::Bytes;
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::packing::{Packer, Token};
use super::pieces::{Edge, Piece, edges, length};
use super::{Decoded, FORMAT_VERSION, Format1, FormatError, Reader, Record, Stored, Writer, seal};
use crate::value::Identity;
use crate::{Value, stored_enum, stored_wrapper};

/// Names a part among those of one instance. A part refers only to earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PartId(pub u64);

stored_wrapper!(PartId);

/// What a part's bytes hold, after the format version.
pub(super) enum Content {
    Value,
    Record,
}

stored_enum!(Content { 0 Value, 1 Record });

impl Content {
    /// For a part that is one text.
    pub fn hash_of(tokens: &[Token]) -> Option<u64> {
        if let [Token::Json(text)] = tokens { Some(FixedState::default().hash_one(text)) } else { None }
    }
}

/// What a save does to an instance's parts.
#[derive(Debug, Default)]
pub struct PartChanges {
    /// New parts of the state. One that is empty stands for the archived part of its number.
    pub added: Vec<(u64, Vec<u8>)>,
    /// Parts that the state no longer refers to.
    pub removed: Vec<u64>,
    /// New parts of the archive.
    pub archived: Vec<(u64, Vec<u8>)>,
    /// Archived parts that nothing later refers to.
    pub(crate) retired: Vec<u64>,
    /// Their size.
    pub(crate) retired_bytes: usize,
}

/// A part as a store returns it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPart {
    /// Its number.
    pub id: u64,
    /// Its content.
    pub bytes: Bytes,
    /// History refers to it too.
    pub is_archived: bool,
}

#[derive(Default)]
pub(super) struct Part {
    /// Held so that its identity stays its own and its content unchanged. Null for a record.
    pub value: Value,
    /// The latest value with the same text, such as what an activity gave back of its input.
    pub twin: Value,
    pub content: Option<u64>,
    /// What the value was joined from, if it was.
    pub pieces: Vec<Piece>,
    pub links: Vec<PartId>,
    pub stored_bytes: usize,
    pub references: usize,
    pub is_archived: bool,
}

impl Part {
    /// Its share of its value's memory, of which other parts may hold the rest.
    fn memory_bytes(&self) -> usize {
        let bytes_per_stored_byte = (self.value.memory_bytes() / self.value.bytes().max(1)).max(1);
        let copied_bytes = match &self.value {
            _ if self.pieces.is_empty() => 0,
            Value::String(text) => text.len(),
            value => length(value) * size_of::<Value>(),
        };
        self.stored_bytes * bytes_per_stored_byte + copied_bytes
    }
}

/// The parts that the store holds for one instance.
#[derive(Default)]
pub(crate) struct Parts {
    by_id: HashMap<PartId, Part>,
    by_identity: HashMap<Identity, PartId>,
    by_content: HashMap<u64, PartId>,
    /// The newest part that begins or ends so. A changed value finds its former self here.
    by_edge: HashMap<Edge, PartId>,
    /// Those that the last saved state refers to.
    roots: Vec<PartId>,
    /// Archived since the last save, and held until the next.
    unsaved: Vec<(u64, Vec<u8>)>,
    next_id: PartId,
    stored_bytes: usize,
    memory_bytes: usize,
}

impl Parts {
    /// Encodes `state`, and says how the stored parts must change with it. `prepare` may first put records into parts.
    pub(crate) fn encode<T: Record>(
        &mut self,
        state: &mut T,
        prepare: impl FnOnce(&mut T, &mut Packer<'_>),
    ) -> (Vec<u8>, PartChanges) {
        let mut bytes = Vec::with_capacity(1024);
        bytes.push(FORMAT_VERSION);
        let mut packer = Packer::new(self);
        prepare(state, &mut packer);
        state.write(&mut Writer::new(&mut bytes, Some(&mut packer)));
        seal::close(&mut bytes, 0);
        let (roots, added) = packer.finish();
        let mut changes = PartChanges { added, archived: std::mem::take(&mut self.unsaved), ..PartChanges::default() };
        self.replace_roots(roots, &mut changes);
        (bytes, changes)
    }

    /// Keeps a large value for history, and returns its part.
    pub(crate) fn archive(&mut self, value: &Value) -> u64 {
        let mut packer = Packer::for_archive(self);
        let part = packer.part_of(value);
        let (_, added) = packer.finish();
        self.unsaved.extend(added);
        part.0
    }

    /// Decodes a state with its parts.
    pub(crate) fn decode<'a, T: Record>(mut state: &'a [u8], stored: &'a [StoredPart]) -> Decoded<(T, Self)> {
        let mut stored: Vec<_> = stored.iter().collect();
        stored.sort_unstable_by_key(|part| part.id);
        let mut shelf = Shelf { holds_a_state: true, ..Shelf::default() };
        for part in stored {
            shelf.add(part)?;
        }
        let (state, roots) = super::take_among(&mut state, &mut shelf)?;
        shelf.parts.replace_roots(roots, &mut PartChanges::default());
        Ok((state, shelf.parts))
    }

    /// The size of them all, as they are stored.
    pub(crate) fn bytes(&self) -> usize {
        self.stored_bytes
    }

    /// About how much memory their values take.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// The number that the next part gets. No archived part, retired or not, has this or a later one.
    pub(crate) fn next_number(&self) -> u64 {
        self.next_id.0
    }

    /// Keeps the numbers of retired parts from being used again.
    pub(crate) fn skip_to(&mut self, number: u64) {
        self.next_id = self.next_id.max(PartId(number));
    }

    pub(super) fn get(&self, id: PartId) -> Option<&Part> {
        self.by_id.get(&id)
    }

    /// The part that holds this very value.
    pub(super) fn holding(&self, value: &Value) -> Option<PartId> {
        self.by_identity.get(&value.identity()?).copied()
    }

    /// The part that is this one text.
    pub(super) fn with_text(&self, content: Option<u64>, tokens: &[Token]) -> Option<PartId> {
        let id = *self.by_content.get(&content?)?;
        matches!(tokens, [Token::Json(text)] if *text == self.get(id)?.value.to_json()).then_some(id)
    }

    pub(super) fn add_twin(&mut self, id: PartId, twin: &Value) {
        let Some(part) = self.by_id.get_mut(&id) else { return };
        let former = std::mem::replace(&mut part.twin, twin.clone());
        self.forget(&former, id);
        self.by_identity.extend(twin.identity().map(|identity| (identity, id)));
    }

    fn forget(&mut self, value: &Value, id: PartId) {
        if let Some(identity) = value.identity()
            && self.by_identity.get(&identity) == Some(&id)
        {
            self.by_identity.remove(&identity);
        }
    }

    /// The parts that begin or end as `value` does.
    pub(super) fn resembling(&self, value: &Value) -> impl Iterator<Item = PartId> {
        edges(value).filter_map(|edge| self.by_edge.get(&edge).copied())
    }

    pub(super) fn add(&mut self, part: Part) -> PartId {
        let id = self.next_id;
        self.insert(id, part);
        id
    }

    fn insert(&mut self, id: PartId, part: Part) {
        self.refer_to(&part.links);
        self.by_identity.extend(part.value.identity().map(|identity| (identity, id)));
        self.by_content.extend(part.content.map(|content| (content, id)));
        self.by_edge.extend(edges(&part.value).map(|edge| (edge, id)));
        self.stored_bytes += part.stored_bytes;
        self.memory_bytes += part.memory_bytes();
        self.by_id.insert(id, part);
        self.reserve(id);
    }

    fn reserve(&mut self, id: PartId) {
        self.next_id = self.next_id.max(PartId(id.0.saturating_add(1)));
    }

    fn refer_to(&mut self, links: &[PartId]) {
        for id in links {
            self.by_id.entry(*id).and_modify(|part| part.references += 1);
        }
    }

    /// Lets go of the parts that this leaves without a reference.
    fn replace_roots(&mut self, roots: Vec<PartId>, changes: &mut PartChanges) {
        let newly_archived: Vec<_> = changes.archived.iter().map(|(id, _)| PartId(*id)).collect();
        self.refer_to(&roots);
        self.refer_to(&newly_archived);
        let mut released = std::mem::replace(&mut self.roots, roots);
        released.extend(&newly_archived);
        while let Some(id) = released.pop() {
            let Some(part) = self.by_id.get_mut(&id) else { continue };
            part.references = part.references.saturating_sub(1);
            if part.references > 0 {
                continue;
            }
            released.append(&mut part.links);
            if part.is_archived {
                changes.retired.push(id.0);
                changes.retired_bytes += part.stored_bytes;
            }
            if newly_archived.binary_search(&id).is_err() {
                changes.removed.push(id.0);
            }
            self.remove(id);
        }
        let in_the_state = newly_archived.into_iter().filter(|id| self.by_id.contains_key(id));
        changes.added.extend(in_the_state.map(|id| (id.0, Vec::new())));
    }

    fn remove(&mut self, id: PartId) {
        let Some(part) = self.by_id.remove(&id) else { return };
        self.stored_bytes -= part.stored_bytes;
        self.memory_bytes -= part.memory_bytes();
        self.forget(&part.value, id);
        self.forget(&part.twin, id);
        if let Some(content) = part.content.filter(|content| self.by_content.get(content) == Some(&id)) {
            self.by_content.remove(&content);
        }
        for edge in edges(&part.value) {
            if self.by_edge.get(&edge) == Some(&id) {
                self.by_edge.remove(&edge);
            }
        }
    }
}

/// An instance's parts while they are read.
#[derive(Default)]
pub(super) struct Shelf<'a> {
    parts: Parts,
    /// Records, which only their referrer knows how to read.
    records: HashMap<PartId, &'a [u8]>,
    holds_a_state: bool,
}

impl<'a> Shelf<'a> {
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    pub fn holds_a_state(&self) -> bool {
        self.holds_a_state
    }

    /// The tokens of a part that holds a value.
    pub fn tokens_of(bytes: &[u8]) -> Decoded<Vec<Token>> {
        let mut shelf = Shelf::default();
        let mut reader = Reader::new(seal::open(bytes.get(1..).unwrap_or_default())?, &mut shelf);
        Content::read(&mut reader)?;
        Stored::read(&mut reader)
    }

    /// The parts that it refers to must have been added.
    pub fn add(&mut self, stored: &'a StoredPart) -> Decoded<()> {
        let id = PartId(stored.id);
        let bytes = &stored.bytes[..];
        let mut part = Part { stored_bytes: bytes.len(), is_archived: stored.is_archived, ..Part::default() };
        match bytes.split_first() {
            Some((1, body)) => {
                let mut old = Format1::new(body, &self.parts);
                part.value = old.value()?;
                part.links = old.into_links();
            }
            Some((&FORMAT_VERSION, body)) => {
                let mut reader = Reader::new(seal::open(body)?, self);
                if let Content::Record = Content::read(&mut reader)? {
                    self.records.insert(id, bytes);
                    self.parts.reserve(id);
                    return Ok(());
                }
                let tokens = Vec::<Token>::read(&mut reader)?;
                part.content = Content::hash_of(&tokens);
                (part.value, part.pieces) = self.parts.assemble(&tokens, &mut part.links)?;
            }
            _ => return Err(FormatError::damaged("a part has no known format version")),
        }
        self.parts.insert(id, part);
        Ok(())
    }

    pub fn open<T>(&mut self, id: PartId, read: impl FnOnce(&mut Reader<'a, '_>) -> Decoded<T>) -> Decoded<T> {
        let bytes = *self.records.get(&id).ok_or_else(|| FormatError::damaged("a part of the state is missing"))?;
        let mut reader = Reader::new(&bytes[1..], self);
        Content::read(&mut reader)?;
        let record = read(&mut reader)?;
        let links = reader.into_links();
        if self.parts.get(id).is_none() {
            self.parts.insert(id, Part { links, stored_bytes: bytes.len(), ..Part::default() });
        }
        Ok(record)
    }
}
