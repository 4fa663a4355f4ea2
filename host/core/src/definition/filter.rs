//! What an event filter asks of one attribute.

use std::sync::Arc;

use regex::Regex;

use super::Template;
use crate::Value;
use crate::event::other_spelling;
use crate::expression::{Expression, Scope};

/// One member of a filter's `with`.
#[derive(Clone, Debug)]
pub enum AttributeTest {
    /// The attribute is this, evaluated on the task's input. Of `data` it may name only some members.
    Equals(Template),
    /// The attribute is this very text, or matches it as a regular expression.
    Matches(Arc<str>, Regex),
    /// A condition on the attribute, or the value that it must have.
    Expression(Expression, Spelling),
}

/// What an expression sees of an attribute that a header may have turned from a number or boolean into text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// What was sent.
    AsSent,
    /// The number or boolean.
    Typed,
    /// The text.
    Text,
    /// Both, and it is enough that one fits.
    Either,
}

impl AttributeTest {
    /// Whether an event's attribute `name` passes. `wanted` is what [`Equals`](Self::Equals) evaluated to.
    pub(crate) fn passes(&self, name: &str, found: &Value, wanted: Option<&Value>, scope: &dyn Scope) -> bool {
        let is = |wanted: &Value| if name == "data" { holds(found, wanted) } else { is_spelled_alike(found, wanted) };
        match self {
            Self::Equals(_) => wanted.is_some_and(is),
            Self::Matches(text, regex) => {
                let respelled = other_spelling(found);
                let found = found.as_str().or_else(|| respelled.as_ref()?.as_str());
                found.is_some_and(|found| found == &**text || regex.is_match(found))
            }
            Self::Expression(expression, spelling) => {
                spelling.of(found).any(|seen| match expression.evaluate(&seen, scope) {
                    Ok(Value::Bool(verdict)) => verdict,
                    Ok(Value::Null) | Err(_) => false,
                    Ok(wanted) => is(&wanted),
                })
            }
        }
    }

    /// What it asks, for people.
    pub(crate) fn spelled(&self, wanted: Option<&Value>) -> Value {
        match self {
            Self::Equals(_) => wanted.cloned().unwrap_or_default(),
            Self::Matches(text, _) => text.clone().into(),
            Self::Expression(expression, _) => format!("${{ {} }}", expression.source()).into(),
        }
    }
}

impl Spelling {
    fn of(self, found: &Value) -> impl Iterator<Item = Value> {
        let is_text = found.as_str().is_some();
        let other = other_spelling(found).filter(|_| match self {
            Self::AsSent => false,
            Self::Typed => is_text,
            Self::Text => !is_text,
            Self::Either => true,
        });
        let as_sent = (other.is_none() || self == Self::Either).then(|| found.clone());
        as_sent.into_iter().chain(other)
    }
}

/// Whether they are equal, or one is the text of the other.
pub(crate) fn is_spelled_alike(found: &Value, wanted: &Value) -> bool {
    found == wanted || other_spelling(found).as_ref() == Some(wanted)
}

/// Whether `data` is `wanted`, apart from members of objects that `wanted` does not name.
fn holds(data: &Value, wanted: &Value) -> bool {
    match (data, wanted) {
        (Value::Object(found), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| found.get(key).is_some_and(|found| holds(found, wanted)))
        }
        _ => data == wanted,
    }
}
