//! Keeps what is large out of an instance's state, so that a save writes only what changed.
//!
//! A large value, or a page of frames, is stored once as a numbered part. Later saves refer to it for as long as they
//! hold the very same thing, and it is removed with the last reference.

use foldhash::HashMap;

use super::packing::{Packer, Token};
use super::pieces::{Edge, Piece, edges};
use super::{Decoded, FORMAT_VERSION, Format1, FormatError, Reader, Record, Stored, Writer};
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

/// What a save does to an instance's parts.
#[derive(Debug, Default)]
pub struct PartChanges {
    /// New parts.
    pub added: Vec<(u64, Vec<u8>)>,
    /// Parts that nothing refers to any more.
    pub removed: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Part {
    /// Held so that its identity stays its own and its content unchanged. Null for a record.
    pub value: Value,
    /// What the value was joined from, if it was.
    pub pieces: Vec<Piece>,
    pub links: Vec<PartId>,
    pub stored_bytes: usize,
    pub references: usize,
}

/// The parts that the store holds for one instance.
#[derive(Default)]
pub(crate) struct Parts {
    by_id: HashMap<PartId, Part>,
    by_identity: HashMap<Identity, PartId>,
    /// The newest part that begins or ends so. A changed value finds its former self here.
    by_edge: HashMap<Edge, PartId>,
    /// Those that the last saved state refers to.
    roots: Vec<PartId>,
    next_id: PartId,
    stored_bytes: usize,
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
        let (roots, added) = packer.finish();
        let removed = self.replace_roots(roots);
        (bytes, PartChanges { added, removed })
    }

    /// Decodes a state with its parts.
    pub(crate) fn decode<'a, T: Record>(mut state: &'a [u8], stored: &'a [(u64, Vec<u8>)]) -> Decoded<(T, Self)> {
        let mut stored: Vec<_> = stored.iter().collect();
        stored.sort_unstable_by_key(|(id, _)| id);
        let mut shelf = Shelf { holds_a_state: true, ..Shelf::default() };
        for (id, bytes) in stored {
            shelf.add(PartId(*id), bytes)?;
        }
        let (state, roots) = super::take_among(&mut state, &mut shelf)?;
        shelf.parts.replace_roots(roots);
        Ok((state, shelf.parts))
    }

    /// The size of them all, as they are stored.
    pub(crate) fn bytes(&self) -> usize {
        self.stored_bytes
    }

    pub(super) fn get(&self, id: PartId) -> Option<&Part> {
        self.by_id.get(&id)
    }

    /// The part that holds this very value.
    pub(super) fn holding(&self, value: &Value) -> Option<PartId> {
        self.by_identity.get(&value.identity()?).copied()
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
        self.by_edge.extend(edges(&part.value).map(|edge| (edge, id)));
        self.stored_bytes += part.stored_bytes;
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

    /// Returns the parts that this leaves without a reference.
    fn replace_roots(&mut self, roots: Vec<PartId>) -> Vec<u64> {
        self.refer_to(&roots);
        let mut released = std::mem::replace(&mut self.roots, roots);
        let mut removed = Vec::new();
        while let Some(id) = released.pop() {
            let Some(part) = self.by_id.get_mut(&id) else { continue };
            part.references = part.references.saturating_sub(1);
            if part.references == 0 {
                released.append(&mut part.links);
                self.remove(id);
                removed.push(id.0);
            }
        }
        removed
    }

    fn remove(&mut self, id: PartId) {
        let Some(part) = self.by_id.remove(&id) else { return };
        self.stored_bytes -= part.stored_bytes;
        if let Some(identity) = part.value.identity() {
            self.by_identity.remove(&identity);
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

    fn add(&mut self, id: PartId, bytes: &'a [u8]) -> Decoded<()> {
        let mut part = Part { stored_bytes: bytes.len(), ..Part::default() };
        match bytes.split_first() {
            Some((1, body)) => {
                let mut old = Format1::new(body, &self.parts);
                part.value = old.value()?;
                part.links = old.into_links();
            }
            Some((&FORMAT_VERSION, body)) => {
                let mut reader = Reader::new(body, self);
                if let Content::Record = Content::read(&mut reader)? {
                    self.records.insert(id, bytes);
                    self.parts.reserve(id);
                    return Ok(());
                }
                let tokens = Vec::<Token>::read(&mut reader)?;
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
