//! Large values as tokens that refer to parts, and back.

use super::parts::{Content, Part, PartId, Parts};
use super::pieces::{self, Piece, Source};
use super::{Decoded, FORMAT_VERSION, FormatError, Stored, Writer, seal};
use crate::{Value, limits, stored_enum};

/// A value becomes a part when this much of it would otherwise be rewritten with each save…
pub(super) const PART_BYTES: usize = 2048;
/// …or this many references to other parts.
pub(super) const PART_LINKS: usize = 32;

/// A stored value is a flat run of these, so that damaged bytes cannot nest deeply.
pub(super) enum Token {
    Json(String),
    Part(PartId),
    /// An array of the values before it.
    Array(usize),
    /// An object of the values before it.
    Object(Vec<String>),
    /// Some items, members or bytes of a part.
    Slice {
        part: PartId,
        from: usize,
        length: usize,
    },
    /// The values before it, end to end.
    Join(usize),
}

stored_enum!(Token {
    0 Json(1 text),
    1 Part(1 part),
    2 Array(1 count),
    3 Object(1 keys),
    4 Slice { 1 part, 2 from, 3 length },
    5 Join(1 count),
});

/// A deep value counts too, because the JSON reader would refuse it in one piece.
pub(super) fn is_large(value: &Value) -> bool {
    let is_big = value.bytes() >= PART_BYTES || value.depth() > limits::VALUE_DEPTH;
    is_big && value.identity().is_some()
}

/// Makes the parts of one save.
pub(crate) struct Packer<'a> {
    parts: &'a mut Parts,
    /// What the state and the parts in the making refer to.
    links: Vec<PartId>,
    added: Vec<(u64, Vec<u8>)>,
    is_for_archive: bool,
}

impl<'a> Packer<'a> {
    pub(super) fn new(parts: &'a mut Parts) -> Self {
        Self { parts, links: Vec::new(), added: Vec::new(), is_for_archive: false }
    }

    pub(super) fn for_archive(parts: &'a mut Parts) -> Self {
        Self { is_for_archive: true, ..Self::new(parts) }
    }

    fn may_use(&self, part: &PartId) -> bool {
        !self.is_for_archive || self.parts.get(*part).is_some_and(|part| part.is_archived)
    }

    fn holding(&self, value: &Value) -> Option<PartId> {
        self.parts.holding(value).filter(|part| self.may_use(part))
    }

    /// The part that holds `value`, which is made if there is none.
    pub(super) fn part_of(&mut self, value: &Value) -> PartId {
        self.holding(value).or_else(|| self.pack_as_change(value)).unwrap_or_else(|| self.pack_whole(value))
    }

    /// The state's references, and the new parts.
    pub(super) fn finish(self) -> (Vec<PartId>, Vec<(u64, Vec<u8>)>) {
        (self.links, self.added)
    }

    pub(super) fn link(&mut self, part: PartId) {
        self.links.push(part);
    }

    /// Makes a part of what `write` writes. The save must then refer to it.
    pub(crate) fn record(&mut self, write: impl FnOnce(&mut Writer<'_, '_>)) -> PartId {
        let first_link = self.links.len();
        let mut bytes = vec![FORMAT_VERSION];
        let mut writer = Writer::new(&mut bytes, Some(self));
        Content::Record.write(&mut writer);
        write(&mut writer);
        self.add(bytes, first_link, Part::default())
    }

    fn add(&mut self, mut bytes: Vec<u8>, first_link: usize, part: Part) -> PartId {
        seal::close(&mut bytes, 0);
        let links = self.links.split_off(first_link);
        let id = self.parts.add(Part { links, stored_bytes: bytes.len(), is_archived: self.is_for_archive, ..part });
        self.added.push((id.0, bytes));
        id
    }

    fn add_value(&mut self, tokens: Vec<Token>, first_link: usize, value: &Value, pieces: Vec<Piece>) -> PartId {
        let content = Content::hash_of(&tokens);
        if let Some(part) = self.parts.with_text(content, &tokens).filter(|part| self.may_use(part)) {
            self.parts.add_twin(part, value);
            return part;
        }
        let mut bytes = vec![FORMAT_VERSION];
        let mut writer = Writer::new(&mut bytes, None);
        Content::Value.write(&mut writer);
        tokens.write(&mut writer);
        self.add(bytes, first_link, Part { value: value.clone(), pieces, content, ..Part::default() })
    }

    pub(super) fn tokens_if_large(&mut self, value: &Value) -> Option<Vec<Token>> {
        is_large(value).then(|| {
            let mut tokens = Vec::new();
            self.pack(value, &mut tokens);
            tokens
        })
    }

    pub(super) fn tokens_of_part(&mut self, value: &Value) -> Vec<Token> {
        let part = self.parts.holding(value).unwrap_or_else(|| self.pack_whole(value));
        self.link(part);
        vec![Token::Part(part)]
    }

    /// Returns how many bytes of `value` stay among `tokens`.
    fn pack(&mut self, value: &Value, tokens: &mut Vec<Token>) -> usize {
        if !is_large(value) {
            tokens.push(Token::Json(value.to_json()));
            return value.bytes() + 1;
        }
        if let Some(part) = self.holding(value).or_else(|| self.pack_as_change(value)) {
            return self.refer(part, tokens);
        }
        let first_token = tokens.len();
        let first_link = self.links.len();
        let inline_bytes = self.spell_out(value, tokens);
        if inline_bytes < PART_BYTES && self.links.len() - first_link < PART_LINKS {
            return inline_bytes;
        }
        let part = self.add_value(tokens.split_off(first_token), first_link, value, Vec::new());
        self.refer(part, tokens)
    }

    fn spell_out(&mut self, value: &Value, tokens: &mut Vec<Token>) -> usize {
        match value {
            Value::Array(items) if items.iter().any(is_large) => {
                let bytes = items.iter().map(|item| self.pack(item, tokens)).sum();
                tokens.push(Token::Array(items.len()));
                bytes
            }
            Value::Object(members) if members.values().any(is_large) => {
                let bytes = members.iter().map(|(key, member)| key.len() + self.pack(member, tokens)).sum();
                tokens.push(Token::Object(members.keys().map(|key| key.to_string()).collect()));
                bytes
            }
            _ => {
                tokens.push(Token::Json(value.to_json()));
                value.bytes()
            }
        }
    }

    /// Stores a value that is mostly an earlier one as slices of what is stored, with what is new between them.
    fn pack_as_change(&mut self, value: &Value) -> Option<PartId> {
        let mut pieces = pieces::plan(value, self.parts, |part| self.may_use(part))?;
        let first_link = self.links.len();
        let mut tokens = Vec::with_capacity(pieces.len() + 1);
        let mut from = 0;
        for piece in &mut pieces {
            if piece.source.is_none() {
                let new = pieces::slice(value, from, piece.length).unwrap_or_default();
                if is_large(&new) {
                    piece.source = Some(Source { part: self.pack_whole(&new), from: 0 });
                } else {
                    tokens.push(Token::Json(new.to_json()));
                }
            }
            if let Some(Source { part, from }) = piece.source {
                self.link(part);
                tokens.push(Token::Slice { part, from, length: piece.length });
            }
            from += piece.length;
        }
        tokens.push(Token::Join(pieces.len()));
        Some(self.add_value(tokens, first_link, value, pieces))
    }

    fn pack_whole(&mut self, value: &Value) -> PartId {
        let first_link = self.links.len();
        let mut tokens = Vec::new();
        self.spell_out(value, &mut tokens);
        self.add_value(tokens, first_link, value, Vec::new())
    }

    fn refer(&mut self, part: PartId, tokens: &mut Vec<Token>) -> usize {
        self.link(part);
        tokens.push(Token::Part(part));
        size_of::<u32>()
    }
}

impl Parts {
    /// The value that `tokens` spell, and its pieces if it is a join. Adds the parts that it uses to `links`.
    pub(super) fn assemble(&self, tokens: &[Token], links: &mut Vec<PartId>) -> Decoded<(Value, Vec<Piece>)> {
        let mut stack: Vec<Value> = Vec::new();
        let mut joined = Vec::new();
        for token in tokens {
            let mut last = |count| Some(stack.split_off(stack.len().checked_sub(count)?));
            let mut stored = |part: &PartId| {
                links.push(*part);
                self.get(*part).map(|part| &part.value)
            };
            let value = match token {
                Token::Json(text) => Some(Value::from_json(text).map_err(FormatError::damaged)?),
                Token::Part(part) => stored(part).cloned(),
                Token::Array(count) => last(*count).map(Value::from),
                Token::Object(keys) => last(keys.len()).map(|values| Value::object(keys.iter().cloned().zip(values))),
                Token::Slice { part, from, length } => stored(part).and_then(|of| pieces::slice(of, *from, *length)),
                Token::Join(count) => last(*count).and_then(|values| {
                    joined = values.iter().zip(tokens).map(|(value, token)| Piece::of(value, token)).collect();
                    pieces::join(&values)
                }),
            };
            let value = value.filter(|value| value.depth() <= 2 * limits::VALUE_DEPTH);
            stack.push(value.ok_or_else(|| FormatError::damaged("a part of a value is missing"))?);
        }
        let value = stack.pop().ok_or_else(|| FormatError::damaged("a value is empty"))?;
        let is_one_join = joined.len() + 1 == tokens.len();
        Ok((value, if is_one_join { joined } else { Vec::new() }))
    }
}
