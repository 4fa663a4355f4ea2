//! Events, requests and callback links.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::command::Json;
use super::{Step, kind, within_reach};
use crate::Failure;
use crate::function::from_json;

/// A CloudEvent that [`listen`] has taken.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its `type`.
    pub event_type: String,
    /// With `source`, what tells it from all others.
    pub id: String,
    /// Where it came from.
    pub source: String,
    /// What it is about.
    pub subject: Option<String>,
    attributes: BTreeMap<String, Json>,
}

fn attribute<T: DeserializeOwned>(attributes: &BTreeMap<String, Json>, name: &str) -> Result<T, Failure> {
    from_json(&format!("the event's {name}"), attributes.get(name).map_or("null", |value| value.get()))
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let attributes = BTreeMap::deserialize(deserializer)?;
        let text = |name| attribute(&attributes, name).map_err(D::Error::custom);
        Ok(Self {
            event_type: text("type")?,
            id: text("id")?,
            source: text("source")?,
            subject: attribute(&attributes, "subject").map_err(D::Error::custom)?,
            attributes,
        })
    }
}

impl Event {
    /// Its data, which is null if it has none.
    ///
    /// # Errors
    /// A validation failure that names the field which does not fit `T`.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        self.attribute("data")
    }

    /// Any attribute, such as `time` or an extension. One that is absent is null.
    ///
    /// # Errors
    /// A validation failure if it does not fit `T`.
    pub fn attribute<T: DeserializeOwned>(&self, name: &str) -> Result<T, Failure> {
        attribute(&self.attributes, name)
    }

    pub(super) fn raw_data(&self) -> &RawValue {
        self.attributes.get("data").map_or(RawValue::NULL, |data| data)
    }

    /// Answers the request. If the event is no request, this does nothing.
    #[track_caller]
    pub fn reply(&self, answer: impl Serialize) -> Step<()> {
        self.answer().set(&["input"], &answer)
    }

    /// Refuses the request, with a status from 400 to 599.
    #[track_caller]
    pub fn refuse(&self, status: u16, detail: impl AsRef<str>) -> Step<()> {
        self.answer()
            .set(&["refuses"], &true)
            .set(&["input", "problem", "status"], &status)
            .set(&["input", "problem", "detail"], &detail.as_ref())
    }

    #[track_caller]
    fn answer(&self) -> Step<()> {
        Step::without_output("reply").set(&["request", "id"], &self.id).set(&["request", "source"], &self.source)
    }
}

/// Waits for an event of this type.
///
/// If the step is dropped when it has taken an event that the code has not read, the next one that fits gets that.
#[track_caller]
pub fn listen(event_type: &str) -> Step<Event, kind::Listen> {
    Step::new("listen", kind::Listen).named(event_type.into())
}

impl Step<Event, kind::Listen> {
    /// Takes only an event with this subject.
    pub fn subject(self, subject: &str) -> Self {
        self.set(&["subject"], &subject)
    }

    /// Takes only an event whose data has the members of this object.
    pub fn matching(self, members: impl Serialize) -> Self {
        self.set(&["where"], &members)
    }
}

/// Emits an event, and yields its id.
#[track_caller]
pub fn emit<Data: Serialize>(event_type: &str, data: Data) -> Step<String, kind::Emit> {
    Step::new("emit", kind::Emit).named(event_type.into()).set(&["input"], &data)
}

impl Step<String, kind::Emit> {
    /// Sets the event's subject.
    pub fn subject(self, subject: &str) -> Self {
        self.set(&["subject"], &subject)
    }
}

/// An unguessable URL that delivers one event to this instance.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Link {
    /// Where to post the event's data.
    pub url: String,
    /// When it stops working, in RFC 3339.
    pub expires_at: String,
}

/// Makes a link that delivers an event of this type, for [`listen`] to take.
#[track_caller]
pub fn callback(event_type: &str) -> Step<Link, kind::Callback> {
    Step::new("callback", kind::Callback).set(&["input", "type"], &event_type)
}

impl Step<Link, kind::Callback> {
    /// Sets the event's subject.
    pub fn subject(self, subject: &str) -> Self {
        self.set(&["input", "subject"], &subject)
    }

    /// What the link's page asks.
    pub fn title(self, title: &str) -> Self {
        self.set(&["input", "title"], &title)
    }

    /// The values of which the caller must give one as `choice`.
    pub fn choices(self, choices: &[impl Serialize]) -> Self {
        self.set(&["input", "choices"], &choices)
    }

    /// Members of the event's data that the caller cannot change.
    pub fn data(self, members: impl Serialize) -> Self {
        self.set(&["input", "data"], &members)
    }

    /// How long the link works; 30 days by default.
    pub fn expires(self, after: Duration) -> Self {
        self.set(&["input", "expires", "milliseconds"], &within_reach(after).as_millis())
    }
}
