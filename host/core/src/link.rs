//! Callback links: URLs that deliver one event to the instance that made them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use uuid::Uuid;

use crate::diagnostic::listed;
use crate::event::CloudEvent;
use crate::history::with_member;
use crate::{Invalid, Time, Value, stored_struct};

/// How a secret begins, so that it can be found in any text.
const PREFIX: &str = "wlcb_";
const SOURCE: &str = "/callbacks";

/// It takes a secret that is cut short too.
static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new("wlcb_[0-9a-f]+").expect("the pattern is written here"));

/// The last segment of a link's path.
#[derive(Clone, Copy)]
pub struct Secret(pub(crate) Uuid);

impl Secret {
    /// What the link is stored under. It does not give the secret away.
    pub fn link_id(self) -> Uuid {
        Uuid::new_v5(&self.0, b"link")
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.0.simple())
    }
}

impl FromStr for Secret {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let secret = text.strip_prefix(PREFIX).and_then(|digits| Uuid::try_parse(digits).ok());
        secret.map(Self).ok_or_else(|| Invalid::new("this is not a callback link"))
    }
}

/// What a link delivers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// What it is stored under.
    pub id: Uuid,
    /// The event's `type`.
    pub event_type: String,
    /// The event's `subject`.
    pub subject: Option<String>,
    /// Members of the event's data that the caller cannot change.
    pub data: Value,
    /// What its page asks.
    pub title: Option<String>,
    /// The values that `choice` can have. Without any, the caller need not choose.
    pub choices: Vec<String>,
    /// When it stops working.
    pub expires: Time,
}

stored_struct!(Link { 1 id, 2 event_type, 3 subject, 4 data, 5 title, 6 choices, 7 expires });

impl Link {
    /// The event for what a caller has sent.
    ///
    /// # Errors
    /// If that is not one of the choices, or is over a limit.
    pub fn event(&self, sent: Value) -> Result<CloudEvent, Invalid> {
        let choice = sent.get("choice").and_then(Value::as_str);
        if !self.choices.is_empty() && !self.choices.iter().any(|known| Some(known.as_str()) == choice) {
            return Err(Invalid::new(format!("`choice` must be one of {}", listed(&self.choices))));
        }
        let data = match (&self.data, &sent) {
            (Value::Object(fixed), Value::Object(_) | Value::Null) => {
                fixed.iter().fold(sent.clone(), |data, (name, member)| with_member(&data, name, member.clone()))
            }
            (Value::Object(_), _) => return Err(Invalid::new("this link takes a JSON object")),
            _ => sent,
        };
        let event = CloudEvent::new(&self.event_type, SOURCE, data)?.with("id", self.id.to_string())?;
        match &self.subject {
            Some(subject) => event.with("subject", subject.as_str()),
            None => Ok(event),
        }
    }

    /// What tells a second use of it.
    pub fn event_identity(&self) -> Uuid {
        CloudEvent::identity_of(SOURCE, &self.id.to_string())
    }

    /// An event for each choice, or the one of an empty call.
    pub(crate) fn likely_events(&self) -> Vec<CloudEvent> {
        let chosen = self.choices.iter().map(|choice| Value::object([("choice", choice.as_str().into())]));
        chosen.chain([Value::Null]).filter_map(|sent| self.event(sent).ok()).collect()
    }
}

/// `text` without the secret of any link.
pub fn masked_text(text: &str) -> Cow<'_, str> {
    if text.contains(PREFIX) { SECRET.replace_all(text, "wlcb_[masked]") } else { text.into() }
}

/// `value` without the secret of any link.
pub fn masked(value: Value) -> Value {
    if !holds_a_secret(&value) {
        return value;
    }
    match &value {
        Value::String(text) => masked_text(text).as_ref().into(),
        Value::Array(items) => items.iter().cloned().map(masked).collect(),
        Value::Object(members) => {
            Value::object(members.iter().map(|(name, member)| (masked_text(name).into_owned(), masked(member.clone()))))
        }
        _ => value,
    }
}

fn holds_a_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(PREFIX),
        Value::Array(items) => items.iter().any(holds_a_secret),
        Value::Object(members) => members.iter().any(|(name, member)| name.contains(PREFIX) || holds_a_secret(member)),
        _ => false,
    }
}
