//! Conversions between SQL values, Rust values and JSON.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::Value;
use crate::json::{exact_f64, without_lone_surrogates};

macro_rules! convert {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

convert!(Boolean: bool);
convert!(Integer: i8, i16, i32, i64, u8, u16, u32);
convert!(Real: f32, f64);
convert!(Text: &str, String, &String);
convert!(Blob: &[u8], Vec<u8>);

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        value.try_into().map_or_else(|_| Self::Decimal(value.to_string()), Self::Integer)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Binds the whole document as JSON, for a `json` or `jsonb` column.
impl From<&Json> for Value {
    fn from(value: &Json) -> Self {
        Self::Json(value.to_string())
    }
}

/// Reads a parameter from an activity's input: a scalar as itself, `{"base64": …}` as a blob, the rest as JSON.
/// A number that neither `i64` nor `f64` can hold is a decimal.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let text = raw.get();
        Ok(match text.as_bytes() {
            b"null" => Self::Null,
            b"true" => true.into(),
            b"false" => false.into(),
            [b'"', ..] => Self::Text(serde_json::from_str(text).map_err(de::Error::custom)?),
            [b'[' | b'{', ..] => match base64_of(text) {
                Some(encoded) => Self::Blob(
                    BASE64_STANDARD
                        .decode(encoded)
                        .map_err(|error| de::Error::custom(format!("bad base64: {error}")))?,
                ),
                None => Self::Json(text.into()),
            },
            _ => number(text),
        })
    }
}

fn base64_of(json: &str) -> Option<String> {
    let mut members = serde_json::from_str::<BTreeMap<String, String>>(json).ok()?;
    members.remove("base64").filter(|_| members.is_empty())
}

fn number(digits: &str) -> Value {
    let fitting = match digits.contains(['.', 'e', 'E']) {
        true => exact_f64(digits).map(Value::Real),
        false => digits.parse().ok().map(Value::Integer),
    };
    fitting.unwrap_or_else(|| Value::Decimal(digits.into()))
}

impl Value {
    /// What JSON cannot hold exactly, a decimal or a real that is not finite, becomes a string.
    pub(super) fn into_json(self) -> serde_json::Result<Json> {
        Ok(match self {
            Self::Null => Json::Null,
            Self::Boolean(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Real(value) if value.is_finite() => value.into(),
            Self::Real(value) => value.to_string().replace("inf", "Infinity").into(),
            Self::Text(text) | Self::Decimal(text) => text.into(),
            Self::Blob(bytes) => json!({ "base64": BASE64_STANDARD.encode(bytes) }),
            Self::Json(text) => serde_json::from_str(&without_lone_surrogates(&text))?,
        })
    }
}
