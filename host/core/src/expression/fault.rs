//! Errors that `try` can catch, and the checks of type that raise them.

use std::fmt::Display;

use super::meter::{self, Limit};
use super::operand::Operand;
use crate::Value;
use crate::value::Array;

pub type Fault = jaq_core::Error<Operand>;
pub type Outcome<T = Value> = Result<T, Fault>;

/// How much of a value a message quotes, in characters.
pub const QUOTED: usize = 40;
/// How much of an uncaught error is reported, in characters.
const REPORTED: usize = 500;

/// The meter remembers the limit, so this fault only has to end the operation under way.
impl From<Limit> for Fault {
    fn from(_: Limit) -> Self {
        Self::new(Operand(Value::Null))
    }
}

pub fn fault(message: impl Display) -> Fault {
    meter::spend(6).map_or_else(Fault::from, |()| Fault::str(message))
}

/// The message of an error that nothing caught.
pub fn report(fault: Fault) -> String {
    match fault.into_val().0 {
        Value::String(message) => shorten(&message, REPORTED),
        other => preview(&other, REPORTED),
    }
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
    // A stopped meter ends the evaluation at its next step.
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
