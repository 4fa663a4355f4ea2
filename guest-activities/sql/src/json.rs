//! Rows as JSON. No number passes through a float that would change it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;
use windlass_guest::sql::{Rows, Value};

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
