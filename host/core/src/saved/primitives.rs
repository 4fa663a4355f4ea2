//! The stored form of numbers, text, times and collections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use minicbor::data::Type;
use uuid::Uuid;

use super::{Decoded, Format1, FormatError, Reader, Record, Stored, Writer};
use crate::{Time, Value};

/// For types whose default is their empty value.
macro_rules! scalars {
    ($($name:ty: |$cbor:ident, $this:ident| $write:expr, $read:expr, $is_empty:expr;)*) => {$(
        impl Stored for $name {
            #[inline]
            fn write(&self, writer: &mut Writer<'_, '_>) {
                let $this = self;
                writer.cbor(|$cbor| $write.map(drop));
            }

            #[inline]
            fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
                let $cbor = &mut reader.cbor;
                Ok($read)
            }

            fn empty() -> Option<Self> {
                Some(Self::default())
            }

            #[inline]
            fn is_left_out(&self) -> bool {
                let $this = self;
                $is_empty
            }
        }
    )*};
}

scalars! {
    bool: |cbor, flag| cbor.bool(*flag), cbor.bool()?, !*flag;
    u32: |cbor, number| cbor.u32(*number), cbor.u32()?, *number == 0;
    u64: |cbor, number| cbor.u64(*number), cbor.u64()?, *number == 0;
    i64: |cbor, number| cbor.i64(*number), cbor.i64()?, *number == 0;
    usize: |cbor, number| cbor.u64(*number as u64), cbor.u64()?.try_into().map_err(FormatError::damaged)?, *number == 0;
    String: |cbor, text| cbor.str(text), cbor.str()?.into(), text.is_empty();
    Arc<str>: |cbor, text| cbor.str(text), cbor.str()?.into(), text.is_empty();
    Vec<u8>: |cbor, bytes| cbor.bytes(bytes), cbor.bytes()?.into(), bytes.is_empty();
    Bytes: |cbor, bytes| cbor.bytes(bytes), Bytes::copy_from_slice(cbor.bytes()?), bytes.is_empty();
    Uuid: |cbor, id| cbor.bytes(id.as_bytes()), Uuid::from_slice(cbor.bytes()?).map_err(FormatError::damaged)?, id.is_nil();
}

/// In microseconds.
impl Stored for Time {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.cbor(|cbor| cbor.i64(self.timestamp_micros()).map(drop));
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        time_of(reader.cbor.i64()?)
    }
}

pub(super) fn time_of(microseconds: i64) -> Decoded<Time> {
    Time::from_timestamp_micros(microseconds).ok_or_else(|| FormatError::damaged("a time is out of range"))
}

/// In nanoseconds.
impl Stored for Duration {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        u64::try_from(self.as_nanos()).unwrap_or(u64::MAX).write(writer);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        u64::read(reader).map(Self::from_nanos)
    }
}

impl Stored for Value {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.value(self);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        reader.value()
    }

    fn empty() -> Option<Self> {
        Some(Self::Null)
    }

    fn is_left_out(&self) -> bool {
        self.is_null()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        match self {
            Some(content) => content.write(writer),
            None => writer.cbor(|cbor| cbor.null().map(drop)),
        }
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        if reader.cbor.datatype()? != Type::Null {
            return T::read(reader).map(Some);
        }
        reader.cbor.null()?;
        Ok(None)
    }

    fn empty() -> Option<Self> {
        Some(None)
    }

    fn is_left_out(&self) -> bool {
        self.is_none()
    }
}

impl<T: Stored> Stored for Box<T> {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        T::write(self, writer);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        T::read(reader).map(Self::new)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        writer.pair(&self.0, &self.1);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        reader.expect_list_of(2)?;
        Ok((A::read(reader)?, B::read(reader)?))
    }
}

impl Writer<'_, '_> {
    pub(crate) fn pair(&mut self, first: &impl Stored, second: &impl Stored) {
        self.begin_list(2);
        first.write(self);
        second.write(self);
    }

    /// Writes what reads back as a map, or as a list of pairs.
    pub(crate) fn pairs<'i, K: Stored + 'i, V: Stored + 'i>(
        &mut self,
        pairs: impl Iterator<Item = (&'i K, &'i V)> + Clone,
    ) {
        self.begin_list(pairs.clone().count());
        pairs.for_each(|(key, content)| self.pair(key, content));
    }
}

/// Whether it is `Ok`, and then its content.
impl<T: Stored, E: Stored> Stored for Result<T, E> {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        match self {
            Ok(content) => writer.pair(&true, content),
            Err(error) => writer.pair(&false, error),
        }
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        reader.expect_list_of(2)?;
        if bool::read(reader)? { T::read(reader).map(Ok) } else { E::read(reader).map(Err) }
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $name:ty: |$writer:ident, $this:ident| $write:expr;)*) => {$(
        impl<$($generics)*> Stored for $name {
            fn write(&self, $writer: &mut Writer<'_, '_>) {
                let $this = self;
                $write;
            }

            fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
                reader.list(Stored::read)
            }

            fn empty() -> Option<Self> {
                Some(Self::new())
            }

            fn is_left_out(&self) -> bool {
                self.is_empty()
            }
        }
    )*};
}

collections! {
    [T: Stored] Vec<T>: |writer, items| writer.list(items.iter());
    [T: Stored + Ord] BTreeSet<T>: |writer, items| writer.list(items.iter());
    [K: Stored + Ord, V: Stored] BTreeMap<K, V>: |writer, entries| writer.pairs(entries.iter());
}

macro_rules! plain_records {
    ($($name:ty),*) => {$(
        impl Record for $name {
            fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
                old.plain()
            }
        }
    )*};
}

plain_records!(i64, u64, usize, String, Arc<str>);

impl<A: Record, B: Record> Record for (A, B) {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok((A::from_format_1(old)?, B::from_format_1(old)?))
    }
}

impl<K: Record + Ord, V: Record> Record for BTreeMap<K, V> {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        old.list(Record::from_format_1)
    }
}

impl Record for Value {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        old.value()
    }
}
