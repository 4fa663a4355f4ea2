//! Parameters from JSON and rows to JSON. No number passes through a float that would change it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;
use windlass_guest::sql::{Rows, Value};

pub struct Parameter(pub Value);

/// The digits of a number, without the zeros that only place them.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}

fn number(text: &str) -> Value {
    if !text.contains(['.', 'e', 'E']) {
        return text.parse().map_or_else(|_| Value::Decimal(text.into()), Value::Integer);
    }
    let is_exact = |x: &f64| x.is_finite() && significant_digits(&format!("{x:e}")) == significant_digits(text);
    text.parse().ok().filter(is_exact).map_or_else(|| Value::Decimal(text.into()), Value::Real)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blob {
    #[serde(rename = "base64")]
    _text: String,
}

impl<'de> Deserialize<'de> for Parameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let text = raw.get();
        Ok(Self(match text.as_bytes().first() {
            Some(b'-' | b'0'..=b'9') => number(text),
            Some(b'[') => Value::Json(text.into()),
            Some(b'{') if serde_json::from_str::<Blob>(text).is_err() => Value::Json(text.into()),
            _ => serde_json::from_str(text).map_err(D::Error::custom)?,
        }))
    }
}

/// A result, which is written as a list of objects.
pub struct Objects(pub Rows);

struct Object<'a> {
    columns: &'a [String],
    values: &'a [Value],
}

struct Cell<'a>(&'a Value);

impl Serialize for Objects {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.rows.iter().map(|values| Object { columns: &self.0.columns, values }))
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns.iter().zip(self.values.iter().map(Cell)))
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Boolean(flag) => flag.serialize(serializer),
            Value::Integer(n) => n.serialize(serializer),
            Value::Real(x) if x.is_finite() => x.serialize(serializer),
            Value::Real(x) => x.to_string().replace("inf", "Infinity").serialize(serializer),
            Value::Text(text) | Value::Decimal(text) => text.serialize(serializer),
            Value::Blob(bytes) => json!({"base64": BASE64_STANDARD.encode(bytes)}).serialize(serializer),
            Value::Json(text) => {
                serde_json::from_str::<&RawValue>(text).map_err(S::Error::custom)?.serialize(serializer)
            }
        }
    }
}
