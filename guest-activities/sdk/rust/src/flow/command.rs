//! The JSON that a body sends to the host.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Failure;

/// JSON text, so that numbers keep every digit.
pub type Json = Box<RawValue>;

/// Writes a user's value. `what` names it in the failure.
pub(super) fn to_json(what: &str, value: &impl Serialize) -> Result<Json, Failure> {
    serde_json::value::to_raw_value(value)
        .map_err(|error| Failure::new(format!("the {what} is not JSON: {error}")).permanent())
}

/// The members that most commands have are fields, since those need no allocation.
#[derive(Default, Serialize)]
pub(super) struct Command {
    #[serde(rename = "do")]
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(flatten)]
    pub members: Members,
}

impl Command {
    pub fn new(action: &'static str) -> Self {
        Self { action, ..Self::default() }
    }

    /// Sets a member to a value that JSON always holds.
    pub fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.members.set(&[name], to_json(name, value).expect("the value is the SDK's own"));
        self
    }
}

#[derive(Default)]
pub(super) struct Members(Vec<(String, Member)>);

#[derive(Serialize)]
#[serde(untagged)]
enum Member {
    Json(Json),
    Object(Members),
}

impl Members {
    /// Sets the member at `path`, and makes the objects that lead to it.
    pub fn set(&mut self, path: &[&str], value: Json) {
        let Some((&name, rest)) = path.split_first() else { return };
        let former = self.0.iter().position(|(other, _)| other == name).map(|index| self.0.remove(index).1);
        let member = if rest.is_empty() {
            Member::Json(value)
        } else {
            let mut object = if let Some(Member::Object(object)) = former { object } else { Self::default() };
            object.set(rest, value);
            Member::Object(object)
        };
        self.0.push((name.into(), member));
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, member)| (name, member)))
    }
}

/// The commands of one round, as a JSON array that lacks its end.
#[derive(Default)]
pub(super) struct Answer(Vec<u8>);

impl Answer {
    const USUAL_BYTES: usize = 512;

    pub fn push(&mut self, command: Command) {
        self.0.reserve(Self::USUAL_BYTES);
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.0, &command).expect("a command holds only JSON");
    }

    pub fn into_json(self) -> String {
        let start = String::from_utf8(self.0).expect("JSON is text");
        if start.is_empty() { "[]".into() } else { start + "]" }
    }
}
