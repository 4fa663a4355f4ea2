//! Values to and from serde types. With serde_json, every digit of a number goes through.

use std::fmt;

use serde::de::{DeserializeOwned, Error as _, MapAccess, SeqAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{JsonError, Value};

/// Asked for a wrapper of this name, serde_json hands over the text of a value, as a map with this key. Any other
/// deserializer hands over the value itself.
const RAW_TEXT: &str = "$serde_json::private::RawValue";

impl From<serde_json::Error> for JsonError {
    /// The position would be one in text that nobody has seen.
    fn from(error: serde_json::Error) -> Self {
        let message = error.to_string();
        let position = format!(" at line {} column {}", error.line(), error.column());
        Self { cause: message.strip_suffix(&position).unwrap_or(&message).into(), position: None }
    }
}

impl Value {
    /// Converts any serde type.
    ///
    /// # Errors
    /// If it has no JSON form.
    pub fn from_serde<T: Serialize + ?Sized>(value: &T) -> Result<Self, JsonError> {
        Self::from_json(serde_json::to_vec(value)?)
    }

    /// Converts to any serde type.
    ///
    /// # Errors
    /// If this value does not fit `T`. The error names the member.
    pub fn to_serde<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        let text = self.to_json();
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
            let place = if error.path().iter().len() == 0 { String::new() } else { format!("{}: ", error.path()) };
            let unplaced = JsonError::from(error.into_inner());
            JsonError { cause: place + &unplaced.cause, position: None }
        })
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
            Self::Decimal(number) => {
                serde_json::from_str::<&RawValue>(number.as_str()).map_err(S::Error::custom)?.serialize(serializer)
            }
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items.iter()),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(key, member)| (&**key, member))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_TEXT, TextOrValue)
    }
}

struct TextOrValue;

impl<'de> Visitor<'de> for TextOrValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        AnyValue.expecting(f)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (_, text) = access.next_entry::<String, String>()?.ok_or_else(|| A::Error::custom("it has no text"))?;
        Value::from_json(text).map_err(|error| A::Error::custom(error.cause()))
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
        let members = std::iter::from_fn(|| access.next_entry::<String, Value>().transpose());
        members.collect::<Result<_, _>>().map(Value::Object)
    }
}
