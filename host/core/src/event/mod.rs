//! CloudEvents, and how they reach their listeners.

pub mod lifecycle;
mod routing;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use self::routing::reads_attributes;
pub use self::routing::{Pattern, Route, Router, Topic};
use crate::definition::Read;
use crate::saved::{Decoded, Format1, Record};
use crate::{Invalid, Value, limits, stored_wrapper};

pub(crate) const TEXT_ATTRIBUTES: [&str; 7] =
    ["id", "source", "type", "time", "subject", "datacontenttype", "dataschema"];

/// A CloudEvent 1.0 in its JSON form. It is checked when it is made, and never again once it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub struct CloudEvent(Value);

stored_wrapper!(CloudEvent);

impl Record for CloudEvent {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        old.value().map(Self)
    }
}

impl CloudEvent {
    /// An event with a fresh id.
    ///
    /// # Errors
    /// If the type or source is empty, or the data is over a limit.
    pub fn new(event_type: &str, source: &str, data: Value) -> Result<Self, Invalid> {
        let id = Uuid::now_v7().to_string();
        let members = [("id", id.into()), ("source", source.into()), ("type", event_type.into()), ("data", data)];
        Value::object(members).try_into()
    }

    /// The same event with one more attribute, such as `id` or `subject`.
    ///
    /// # Errors
    /// If that makes it invalid.
    pub fn with(self, attribute: &str, value: impl Into<Value>) -> Result<Self, Invalid> {
        let mut members = self.0.as_object().cloned().unwrap_or_default();
        members.insert(attribute, value.into());
        Value::from(members).try_into()
    }

    /// The whole event.
    pub fn envelope(&self) -> &Value {
        &self.0
    }

    /// An attribute that is text; empty if there is none.
    pub fn text(&self, attribute: &str) -> &str {
        self.0.get(attribute).and_then(Value::as_str).unwrap_or_default()
    }

    /// The same for all duplicates of this event: it stands for source and id.
    pub fn identity(&self) -> Uuid {
        Self::identity_of(self.text("source"), self.text("id"))
    }

    pub(crate) fn identity_of(source: &str, id: &str) -> Uuid {
        digest(&Value::from(vec![source.into(), id.into()]))
    }

    /// An attribute, under any case of its name, since a header turns that to lower case. Null if there is none.
    pub(crate) fn attribute(&self, name: &str) -> &Value {
        let in_any_case = || self.0.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        self.0.get(name).or_else(|| Some(in_any_case()?.1)).unwrap_or(&Value::Null)
    }

    /// What history says of it.
    pub(crate) fn summary(&self) -> Value {
        let names = ["id", "source", "type"].map(|name| (name, self.text(name).into()));
        Value::object(names.into_iter().chain([("data", self.read(Read::Data))]))
    }

    pub(crate) fn read(&self, read: Read) -> Value {
        let data = self.0.get("data").or_else(|| self.0.get("data_base64")).cloned().unwrap_or_default();
        match read {
            Read::Envelope => self.0.clone(),
            Read::Raw if data.as_str().is_none() => data.to_json().into(),
            Read::Data | Read::Raw => data,
        }
    }
}

impl TryFrom<Value> for CloudEvent {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        Self::checked(value).map_err(Invalid::new)
    }
}

impl CloudEvent {
    fn checked(value: Value) -> Result<Self, String> {
        value.within_limits().map_err(|excess| format!("the event {excess}"))?;
        let Value::Object(mut members) = value else {
            return Err(format!("an event is a JSON object, not {}", value.type_name()));
        };
        for attribute in ["id", "source", "type"] {
            let text = members.get(attribute).and_then(Value::as_str).unwrap_or_default();
            if text.is_empty() {
                return Err(format!("an event needs `{attribute}`, as text that is not empty"));
            }
            if text.contains(char::is_control) {
                return Err(format!("an event's `{attribute}` cannot hold control characters"));
            }
        }
        for attribute in TEXT_ATTRIBUTES {
            if let Some(other) = members.get(attribute).filter(|value| !matches!(value, Value::String(_) | Value::Null))
            {
                return Err(format!("an event's `{attribute}` is text, not {}", other.type_name()));
            }
        }
        for (name, attribute) in members.iter().filter(|(name, _)| !["data", "data_base64"].contains(&&***name)) {
            if attribute.bytes() > limits::ATTRIBUTE_BYTES {
                let name = crate::problem::shortened(name, 100);
                let (bytes, limit) = (attribute.bytes(), limits::ATTRIBUTE_BYTES);
                return Err(format!(
                    "an event's `{name}` is {bytes} bytes, and the limit is {limit}; put it in `data`"
                ));
            }
        }
        match members.get("specversion") {
            None => members.insert("specversion", "1.0".into()),
            Some(version) if version.as_str() == Some("1.0") => {}
            Some(_) => return Err("an event's `specversion` must be \"1.0\"".into()),
        }
        Ok(Self(members.into()))
    }
}

impl From<CloudEvent> for Value {
    fn from(event: CloudEvent) -> Self {
        event.0
    }
}

/// The text of a number or boolean, or the number or boolean that has exactly this text. An attribute arrives as
/// either, depending on whether it was sent as a header.
pub(crate) fn other_spelling(attribute: &Value) -> Option<Value> {
    /// No number that is an attribute is longer.
    const NUMBER_BYTES: usize = 64;
    match attribute {
        Value::Null | Value::Array(_) | Value::Object(_) => None,
        Value::String(text) if text.len() > NUMBER_BYTES => None,
        Value::String(text) => Value::from_json(&**text)
            .ok()
            .filter(|typed| (typed.as_bool().is_some() || typed.as_f64().is_some()) && typed.to_json() == **text),
        typed => Some(typed.to_json().into()),
    }
}

/// The same for equal values, whatever their order of keys or spelling of numbers.
pub fn digest(value: &Value) -> Uuid {
    fn canonical(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(canonical).collect(),
            Value::Object(members) => {
                let mut sorted: Vec<_> = members.iter().map(|(key, member)| (key.clone(), canonical(member))).collect();
                sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                Value::object(sorted)
            }
            _ => {
                let exact = |n: i128| i64::try_from(n).map(Value::from).or(u64::try_from(n).map(Value::from)).ok();
                let spelled = || match value {
                    Value::Decimal(number) => Value::from_json(number.canonical()).unwrap_or_default(),
                    _ => value.clone(),
                };
                value.as_integer().and_then(exact).unwrap_or_else(spelled)
            }
        }
    }
    Uuid::new_v5(&Uuid::nil(), canonical(value).to_json().as_bytes())
}
