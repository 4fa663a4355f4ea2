//! Writing and reading one record.

use std::cell::RefCell;
use std::convert::Infallible;

use foldhash::HashMap;
use minicbor::data::Type;
use minicbor::{Decoder, Encoder, encode};

use super::packing::{Packer, Token};
use super::parts::{PartId, Shelf};
use super::{Decoded, FormatError};
use crate::Value;
use crate::value::Identity;

/// Shorter values are written again rather than referred to.
const SHARED_BYTES: usize = 24;
const KEPT_JSON_BYTES: usize = 16 << 10;

thread_local! {
    /// Where a value's text is made, since its length must be written first.
    static JSON: RefCell<String> = RefCell::default();
}

/// Has a stored form. [`stored_struct`](crate::stored_struct) and [`stored_enum`](crate::stored_enum) lay one out.
pub trait Stored: Sized {
    /// Writes it as one CBOR item.
    fn write(&self, writer: &mut Writer<'_, '_>);

    /// Reads what `write` wrote.
    ///
    /// # Errors
    /// If that is not what comes next.
    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self>;

    /// What a field of this type is when a record lacks it. Without one, the field is required.
    fn empty() -> Option<Self> {
        None
    }

    /// Whether it equals [`empty`](Self::empty), and so need not be written.
    fn is_left_out(&self) -> bool {
        false
    }
}

/// Most items are a byte or two, which minicbor's own writer for vectors copies with a call.
pub(super) struct Sink<'a>(&'a mut Vec<u8>);

impl encode::Write for Sink<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Writes one record.
pub struct Writer<'a, 'p> {
    out: &'a mut Vec<u8>,
    start: usize,
    /// Takes large values out of the record, if it is an instance's state.
    packer: Option<&'a mut Packer<'p>>,
    /// Where each value was first written. It is held, so that its identity stays its own.
    written: HashMap<Identity, (usize, Value)>,
}

impl<'a, 'p> Writer<'a, 'p> {
    pub(super) fn new(out: &'a mut Vec<u8>, packer: Option<&'a mut Packer<'p>>) -> Self {
        Self { start: out.len(), out, packer, written: HashMap::default() }
    }

    #[inline]
    pub(super) fn cbor(&mut self, write: impl FnOnce(&mut Encoder<Sink<'_>>) -> Result<(), encode::Error<Infallible>>) {
        write(&mut Encoder::new(Sink(self.out))).expect("a vector takes any bytes");
    }

    /// Begins the fields of a struct or variant.
    #[inline]
    pub fn begin_fields(&mut self) {
        self.cbor(|cbor| cbor.begin_map().map(drop));
    }

    /// Writes a field, unless it is empty.
    #[inline]
    pub fn field(&mut self, number: u32, content: &impl Stored) {
        if !content.is_left_out() {
            // A number that CBOR holds in one byte is that byte.
            if number < 24 {
                self.out.push(number as u8)
            } else {
                number.write(self)
            }
            content.write(self);
        }
    }

    /// Ends the fields.
    #[inline]
    pub fn end_fields(&mut self) {
        self.cbor(|cbor| cbor.end().map(drop));
    }

    /// Writes which variant this is. Its fields must follow.
    pub fn begin_variant(&mut self, number: u32) {
        self.cbor(|cbor| cbor.array(2)?.u32(number).map(drop));
        self.begin_fields();
    }

    pub(crate) fn begin_list(&mut self, length: usize) {
        self.cbor(|cbor| cbor.array(length as u64).map(drop));
    }

    pub(crate) fn list<'i, T: Stored + 'i>(&mut self, items: impl ExactSizeIterator<Item = &'i T>) {
        self.begin_list(items.len());
        items.for_each(|item| item.write(self));
    }

    /// Writes a list of references that keep parts alive.
    pub(crate) fn links(&mut self, parts: impl ExactSizeIterator<Item = PartId>) {
        self.begin_list(parts.len());
        for part in parts {
            if let Some(packer) = &mut self.packer {
                packer.link(part);
            }
            part.write(self);
        }
    }

    /// A value is JSON text, or tokens if it refers to parts, or the negated offset of an earlier copy.
    pub(super) fn value(&mut self, value: &Value) {
        let Some(packer) = &mut self.packer else { return self.json(value) };
        if let Some(identity) = value.identity().filter(|_| value.bytes() >= SHARED_BYTES) {
            let here = self.out.len() - self.start;
            let (first, _) = *self.written.entry(identity).or_insert_with(|| (here, value.clone()));
            if first != here {
                return self.cbor(|cbor| cbor.i64(!(first as i64)).map(drop));
            }
        }
        match packer.tokens_if_large(value) {
            Some(tokens) => tokens.write(self),
            None => self.json(value),
        }
    }

    /// Writes a value that will not change and will be saved often, however small it is.
    pub(super) fn value_as_part(&mut self, value: &Value) {
        match &mut self.packer {
            Some(packer) => packer.tokens_of_part(value).write(self),
            None => self.json(value),
        }
    }

    fn json(&mut self, value: &Value) {
        JSON.with_borrow_mut(|text| {
            value.write_json(text);
            self.cbor(|cbor| cbor.str(text).map(drop));
            text.clear();
            text.shrink_to(KEPT_JSON_BYTES);
        });
    }
}

/// Reads one record.
pub struct Reader<'a, 's> {
    pub(super) cbor: Decoder<'a>,
    shelf: &'s mut Shelf<'a>,
    links: Vec<PartId>,
    /// The values so far that a later one may refer to, by offset.
    values: HashMap<usize, Value>,
}

impl<'a, 's> Reader<'a, 's> {
    pub(super) fn new(bytes: &'a [u8], shelf: &'s mut Shelf<'a>) -> Self {
        Self { cbor: Decoder::new(bytes), shelf, links: Vec::new(), values: HashMap::default() }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.cbor.input().get(self.cbor.position()..).unwrap_or_default()
    }

    pub(super) fn into_links(self) -> Vec<PartId> {
        self.links
    }

    /// Hands the number of each field to `visit`, which reads it or returns false.
    ///
    /// # Errors
    /// If no fields come next, or `visit` fails.
    pub fn fields(&mut self, mut visit: impl FnMut(&mut Self, u32) -> Decoded<bool>) -> Decoded<()> {
        if self.cbor.map()?.is_some() {
            return Err(FormatError::damaged("its fields have no end mark"));
        }
        while self.cbor.datatype()? != Type::Break {
            let number = self.cbor.u32()?;
            if !visit(self, number)? {
                self.cbor.skip()?;
            }
        }
        self.cbor.set_position(self.cbor.position() + 1);
        Ok(())
    }

    /// The number of a variant, and whether fields follow.
    ///
    /// # Errors
    /// If no variant comes next.
    pub fn variant(&mut self) -> Decoded<(u32, bool)> {
        let has_fields = self.cbor.datatype()? == Type::Array;
        if has_fields {
            self.expect_list_of(2)?;
        }
        Ok((self.cbor.u32()?, has_fields))
    }

    /// What [`fields`](Self::fields) found of the field `name`.
    ///
    /// # Errors
    /// If it is absent and required.
    pub fn found<T: Stored>(content: Option<T>, name: &str) -> Decoded<T> {
        content.or_else(T::empty).ok_or_else(|| FormatError::damaged(format_args!("it lacks `{name}`")))
    }

    pub(super) fn expect_list_of(&mut self, length: u64) -> Decoded<()> {
        match self.cbor.array()? {
            Some(found) if found == length => Ok(()),
            _ => Err(FormatError::damaged("a list has the wrong length")),
        }
    }

    /// It grows as items are read, so a false length costs nothing.
    pub(crate) fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<C> {
        let length = self.cbor.array()?.ok_or_else(|| FormatError::damaged("a list has no length"))?;
        (0..length).map(|_| item(self)).collect()
    }

    /// Follows one of the [`Writer::links`] to a part that holds a record.
    pub(crate) fn linked<T>(&mut self, read: impl FnOnce(&mut Reader<'a, '_>) -> Decoded<T>) -> Decoded<(PartId, T)> {
        let part = PartId::read(self)?;
        self.links.push(part);
        Ok((part, self.shelf.open(part, read)?))
    }

    pub(super) fn value(&mut self) -> Decoded<Value> {
        if matches!(self.cbor.datatype()?, Type::String | Type::Array) {
            return self.first_copy();
        }
        let offset = usize::try_from(!self.cbor.i64()?).map_err(FormatError::damaged)?;
        if let Some(value) = self.values.get(&offset) {
            return Ok(value.clone());
        }
        // The first copy is in a field that was skipped.
        let here = self.cbor.position();
        self.cbor.set_position(offset);
        let value = self.first_copy();
        self.cbor.set_position(here);
        value
    }

    fn first_copy(&mut self) -> Decoded<Value> {
        let offset = self.cbor.position();
        let value = match self.cbor.datatype()? {
            Type::String => Value::from_json(self.cbor.str()?).map_err(FormatError::damaged)?,
            _ => {
                let tokens = Vec::<Token>::read(self)?;
                self.shelf.parts().assemble(&tokens, &mut self.links)?.0
            }
        };
        if value.bytes() >= SHARED_BYTES && self.shelf.holds_a_state() {
            self.values.insert(offset, value.clone());
        }
        Ok(value)
    }
}
