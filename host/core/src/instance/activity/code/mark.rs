//! What the past keeps of a command.

use super::{number, text};
use crate::Value;
use crate::value::Text;

/// Enough of a command to tell whether other code gives the same.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mark {
    pub action: Text,
    /// The step, or for the end of a stretch that.
    pub number: u32,
    pub stretch: u32,
    pub name: Text,
    pub input_checksum: u32,
}

impl Mark {
    /// Labels, queries and unread events are no steps, so code may add them anywhere.
    pub fn of(command: &Value) -> Option<Self> {
        let action = text(command, "do");
        let stretch = number(command, "stretch").unwrap_or_default();
        let input = command.get("input").filter(|_| command.get("step").is_some());
        (!["label", "query", "unread"].contains(&action)).then(|| Self {
            action: action.into(),
            number: number(command, "step").unwrap_or(stretch),
            stretch,
            name: text(command, "name").into(),
            input_checksum: input.map_or(0, |input| crc32fast::hash(input.to_json().as_bytes())),
        })
    }

    pub fn opens_a_step(&self) -> bool {
        !["cancel", "return", "raise", "stopped", "restart", "crash"].contains(&&*self.action)
    }

    /// Whether they differ at most in their names and inputs.
    pub fn has_the_place_of(&self, other: &Self) -> bool {
        (&self.action, self.number, self.stretch) == (&other.action, other.number, other.stretch)
    }

    pub fn to_value(&self) -> Value {
        format!("{} {} {} {:x} {}", self.action, self.number, self.stretch, self.input_checksum, self.name).into()
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        let mut fields = value.as_str()?.splitn(5, ' ');
        Some(Self {
            action: fields.next()?.into(),
            number: fields.next()?.parse().ok()?,
            stretch: fields.next()?.parse().ok()?,
            input_checksum: u32::from_str_radix(fields.next()?, 16).ok()?,
            name: fields.next()?.into(),
        })
    }
}
