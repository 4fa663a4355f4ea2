//! Values to and from JSON text and serde types.

use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;
use super::collections::Members;

impl Value {
    /// Reads JSON text.
    ///
    /// # Errors
    /// If it is not JSON, or nests more than 128 deep.
    pub fn from_json(text: impl AsRef<[u8]>) -> serde_json::Result<Self> {
        serde_json::from_slice(text.as_ref()).map_err(|error| {
            if !error.to_string().starts_with("recursion limit") {
                return error;
            }
            // serde_json reads the position back out of this form.
            let (limit, line, column) = (crate::limits::VALUE_DEPTH, error.line(), error.column());
            serde::de::Error::custom(format!("it nests too deep; the limit is {limit} at line {line} column {column}"))
        })
    }

    /// Writes compact JSON text.
    pub fn to_json(&self) -> String {
        let mut text = Vec::with_capacity(self.bytes().min(crate::limits::VALUE_BYTES));
        self.write_json(&mut text).expect("a vector takes any text");
        String::from_utf8(text).expect("JSON is UTF-8")
    }

    /// Unlike serde_json, which looks at one byte at a time, this copies a text that needs no escape.
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        fn write_text(text: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
            // With no early exit, the compiler tests many bytes at once.
            if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
                return serde_json::to_writer(out, text);
            }
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
            Ok(())
        }
        match self {
            Self::String(text) => return write_text(text, out),
            Self::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    out.push(if index == 0 { b'[' } else { b',' });
                    item.write_json(out)?;
                }
                out.push(b']');
            }
            Self::Object(members) if !members.is_empty() => {
                for (index, (key, member)) in members.iter().enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    write_text(key, out)?;
                    out.push(b':');
                    member.write_json(out)?;
                }
                out.push(b'}');
            }
            _ => serde_json::to_writer(out, self)?,
        }
        Ok(())
    }

    /// Converts any serde type.
    ///
    /// # Errors
    /// If it has no JSON form.
    pub fn from_serde<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        Self::from_json(serde_json::to_vec(value)?)
    }

    /// Converts to any serde type.
    ///
    /// # Errors
    /// If this value does not fit `T`.
    pub fn to_serde<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_value(serde_json::to_value(self)?)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(n) => serializer.serialize_i64(*n),
            Self::Uint(n) => serializer.serialize_u64(*n),
            Self::Float(x) => serializer.serialize_f64(*x),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items.iter()),
            Self::Object(members) => serializer.collect_map(members.iter()),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, n: i64) -> Result<Value, E> {
        Ok(n.into())
    }

    fn visit_u64<E>(self, n: u64) -> Result<Value, E> {
        Ok(n.into())
    }

    fn visit_f64<E>(self, x: f64) -> Result<Value, E> {
        Ok(x.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Members::default();
        while let Some((key, value)) = access.next_entry::<Arc<str>, Value>()? {
            members.insert(key, value);
        }
        Ok(Value::Object(members.into()))
    }
}
