//! Reads rows into serde types.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Result, Value as Json};

use super::{Rows, Value};
use crate::json::without_lone_surrogates;

pub(super) fn read_all<T: DeserializeOwned>(result: Rows) -> std::result::Result<Vec<T>, super::Error> {
    let read = |(index, values)| {
        serde_path_to_error::deserialize(Row { columns: &result.columns, values }).map_err(|error| {
            let column = error.path().iter().next().map(|column| format!(", column `{column}`")).unwrap_or_default();
            super::Error::invalid(format!("row {index}{column}: {}", error.inner()))
        })
    };
    (1..).zip(result.rows).map(read).collect()
}

/// Implements each listed method by calling it on what `self.$via()` returns.
macro_rules! delegate {
    ($via:ident: $($method:ident($($argument:ident: $type:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.$via()?.$method($($argument,)* visitor)
        }
    )+};
}

type Names = &'static [&'static str];

struct Row<'a> {
    columns: &'a [String],
    values: Vec<Value>,
}

impl Row<'_> {
    fn lone_cell(self) -> Result<Cell> {
        match <[Value; 1]>::try_from(self.values) {
            Ok([value]) => Ok(Cell(value)),
            Err(values) => Err(Error::custom(format!("expected one column, got {}", values.len()))),
        }
    }

    fn cells(self) -> Result<SeqDeserializer<impl Iterator<Item = Cell>, Error>> {
        Ok(SeqDeserializer::new(self.values.into_iter().map(Cell)))
    }
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let names = self.columns;
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return Err(Error::custom(format!("two columns are named `{name}`; rename one with AS")));
        }
        MapDeserializer::new(names.iter().map(String::as_str).zip(self.values.into_iter().map(Cell)))
            .deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    delegate!(cells:
        deserialize_seq() deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize));
    delegate!(lone_cell:
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string() deserialize_option()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_enum(name: &'static str, variants: Names));
    forward_to_deserialize_any!(unit unit_struct map struct identifier ignored_any);
}

/// One value. It follows the type that is asked for, because SQLite has no booleans, decimals or JSON of its own.
struct Cell(Value);

impl Cell {
    fn plain(self) -> Result<Json> {
        self.0.into_json()
    }

    fn boolean(self) -> Result<Json> {
        match self.0 {
            Value::Integer(value @ (0 | 1)) => Ok((value == 1).into()),
            other => other.into_json(),
        }
    }

    fn number(self) -> Result<Json> {
        match self.0 {
            Value::Decimal(digits) => digits.parse().map(Json::Number),
            other => other.into_json(),
        }
    }

    fn compound(self) -> Result<Json> {
        match self.0 {
            Value::Text(text) => serde_json::from_str(&without_lone_surrogates(&text)),
            other => other.into_json(),
        }
    }
}

impl<'de> Deserializer<'de> for Cell {
    type Error = Error;

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0 == Value::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Decimal(digits) => visitor.visit_i128(digits.parse().map_err(Error::custom)?),
            _ => self.plain()?.deserialize_i128(visitor),
        }
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Decimal(digits) => visitor.visit_u128(digits.parse().map_err(Error::custom)?),
            _ => self.plain()?.deserialize_u128(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Blob(bytes) => bytes.into_deserializer().deserialize_seq(visitor),
            _ => self.compound()?.deserialize_seq(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Blob(bytes) => visitor.visit_byte_buf(bytes),
            _ => self.plain()?.deserialize_byte_buf(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Real(value) => visitor.visit_f64(value),
            _ => self.number()?.deserialize_f64(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_f64(visitor)
    }

    delegate!(boolean: deserialize_bool());
    delegate!(number:
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64());
    delegate!(compound:
        deserialize_map() deserialize_struct(name: &'static str, fields: Names)
        deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize));
    delegate!(plain: deserialize_any() deserialize_enum(name: &'static str, variants: Names));
    forward_to_deserialize_any!(char str string unit unit_struct identifier ignored_any);
}

impl IntoDeserializer<'_, Error> for Cell {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
