//! What ends an operation early, and the checks of type that raise errors.

use std::fmt::Display;

use super::meter::{self, Limit};
use crate::Value;
use crate::value::Array;

pub enum Fault {
    /// An error that `try` can catch.
    Raised(Value),
    /// Nothing catches this.
    Limit(Limit),
    /// `first` or `limit` wants no more outputs.
    Enough,
    /// A fault of whoever took an output, on its way through the term that gave it. That term must not catch it.
    Passing(Box<Fault>),
}

pub type Outcome<T = Value> = Result<T, Fault>;

/// How much of a value a message quotes, in characters.
pub const QUOTED: usize = 40;
/// How much of an uncaught error is reported, in characters.
const REPORTED: usize = 500;

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl Fault {
    pub fn passing(self) -> Self {
        if let Self::Limit(_) = self { self } else { Self::Passing(Box::new(self)) }
    }

    /// Undoes [`Self::passing`].
    pub fn passed(self) -> Self {
        if let Self::Passing(fault) = self { *fault } else { self }
    }

    /// The message of a fault that nothing caught.
    pub fn report(self) -> String {
        match self {
            Self::Raised(error) => match error.as_str() {
                Some(message) => shorten(message, REPORTED),
                None => preview(&error, REPORTED),
            },
            Self::Limit(limit) => limit.to_string(),
            Self::Enough => "the expression ended early".into(),
            Self::Passing(fault) => fault.report(),
        }
    }
}

#[cold]
pub fn fault(message: impl Display) -> Fault {
    let message = meter::spend(4).and_then(|()| meter::string(&message.to_string()));
    message.map_or_else(Fault::Limit, Fault::Raised)
}

/// The start of a value as JSON.
pub fn quote(value: &Value) -> String {
    preview(value, QUOTED)
}

/// A value as jq names it in messages: `number (1)`.
pub fn describe(value: &Value) -> String {
    format!("{} ({})", value.type_name(), quote(value))
}

pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Takes time in proportion to `characters`, however large the value is.
fn preview(value: &Value, characters: usize) -> String {
    fn pruned(value: &Value, room: &mut usize) -> Value {
        let mut cut = |text: &str| {
            let kept: String = text.chars().take(*room).collect();
            *room = room.saturating_sub(kept.chars().count() + 1);
            kept
        };
        match value {
            Value::String(text) => cut(text).into(),
            Value::Array(items) => {
                cut("");
                items.iter().map_while(|item| (*room > 0).then(|| pruned(item, room))).collect()
            }
            Value::Object(members) => {
                cut("");
                Value::object(
                    members
                        .iter()
                        .map_while(|(key, member)| (*room > 0).then(|| (shorten(key, *room), pruned(member, room)))),
                )
            }
            scalar => {
                cut("");
                scalar.clone()
            }
        }
    }
    let json = pruned(value, &mut (characters + 1)).to_json();
    // An empty meter ends the evaluation at its next step.
    let _ = meter::spend(8 + 2 * json.len());
    shorten(&json, characters)
}

pub fn expected(what: &str, found: &Value) -> Fault {
    fault(format_args!("expected {what}, but found {}", describe(found)))
}

/// The text of a string, with one pass over it paid for.
pub fn text(value: &Value) -> Outcome<&str> {
    let text = value.as_str().ok_or_else(|| expected("a string", value))?;
    meter::spend_bytes(text.len())?;
    Ok(text)
}

pub fn items(value: &Value) -> Outcome<&Array> {
    value.as_array().ok_or_else(|| expected("an array", value))
}

pub fn number(value: &Value) -> Outcome<f64> {
    value.as_f64().ok_or_else(|| expected("a number", value))
}
