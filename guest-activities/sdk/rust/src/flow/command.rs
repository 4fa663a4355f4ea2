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

/// A command, or an object within one.
#[derive(Default)]
pub(super) struct Command(Vec<(String, Member)>);

#[derive(Serialize)]
#[serde(untagged)]
enum Member {
    Json(Json),
    Object(Command),
}

impl Command {
    pub fn new(action: &str) -> Self {
        Self::default().with("do", &action)
    }

    /// Sets a member to a value that JSON always holds.
    pub fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.set(&[name], to_json(name, value).expect("the value is the SDK's own"));
        self
    }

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

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, member)| (name, member)))
    }
}
