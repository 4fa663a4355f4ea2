//! Rust values as the standard's schema wants them spelled.

use std::time::Duration;

use serde_json::Value as Json;

use crate::load::embedded;

/// A length of time: a [`Duration`], or a string with ISO 8601 or one `${ }`.
#[derive(Clone, Debug)]
pub struct Length(pub(super) String);

impl From<Duration> for Length {
    fn from(length: Duration) -> Self {
        Self(crate::duration::to_iso(length))
    }
}

impl From<&str> for Length {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Length {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Sets the member at `path`, making the objects on the way.
pub(super) fn put(root: &mut Json, path: &[&str], value: impl Into<Json>) {
    *path.iter().fold(root, |parent, key| &mut parent[key]) = value.into();
}

/// Data for a place that takes only an expression or an object with members.
pub(super) fn object_or_expression(data: Json) -> Json {
    match &data {
        Json::String(_) => data,
        Json::Object(members) if !members.is_empty() => data,
        _ => format!("${{ {} }}", as_jq(&data)).into(),
    }
}

fn as_jq(data: &Json) -> String {
    match data {
        Json::Array(items) => format!("[{}]", items.iter().map(as_jq).collect::<Vec<_>>().join(", ")),
        Json::Object(members) => {
            let members = members.iter().map(|(key, member)| format!("{}: {}", Json::from(&**key), as_jq(member)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        _ => match data.as_str().and_then(embedded) {
            Some(commented) if commented.contains('#') => format!("({commented}\n)"),
            Some(source) => format!("({})", source.trim()),
            None => data.to_string(),
        },
    }
}
