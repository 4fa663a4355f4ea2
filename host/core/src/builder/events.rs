//! Receiving and sending events.

use serde_json::{Value as Json, json};

use super::data::put;
use super::{Activities, Step};

/// Selects events. A string converts to the filter for that type.
#[derive(Clone, Debug)]
pub struct EventFilter(Json);

impl EventFilter {
    /// Selects events of this type.
    pub fn new(event_type: impl Into<String>) -> Self {
        Self(json!({"with": {"type": event_type.into()}}))
    }

    /// Selects only events whose attribute equals `value`, or satisfies it if it is `${ }`.
    pub fn attribute(mut self, name: &str, value: impl Into<Json>) -> Self {
        put(&mut self.0, &["with", name], value);
        self
    }

    /// Selects only events for which the expression `from` gives `expect`, which is text or `${ }` on the task's input.
    pub fn correlate(mut self, name: &str, from: impl Into<String>, expect: impl Into<String>) -> Self {
        put(&mut self.0, &["correlate", name], json!({"from": from.into(), "expect": expect.into()}));
        self
    }

    /// Selects only events for which the expression `from` gives what it gave for the first one.
    pub fn correlate_with_first(mut self, name: &str, from: impl Into<String>) -> Self {
        put(&mut self.0, &["correlate", name], json!({"from": from.into()}));
        self
    }
}

impl From<&str> for EventFilter {
    fn from(event_type: &str) -> Self {
        Self::new(event_type)
    }
}

/// The events to wait for. A filter or an event type converts to a wait for one event.
#[derive(Clone, Debug)]
pub struct Events {
    pub(super) strategy: Json,
    pub(super) read: Option<&'static str>,
}

impl Events {
    /// One event that the filter selects.
    pub fn one(filter: impl Into<EventFilter>) -> Self {
        Self { strategy: json!({"one": filter.into().0}), read: None }
    }

    /// An event that any filter selects; with no filters, any event.
    pub fn any(filters: impl IntoIterator<Item = impl Into<EventFilter>>) -> Self {
        Self::listed("any", filters)
    }

    /// An event for each filter.
    pub fn all(filters: impl IntoIterator<Item = impl Into<EventFilter>>) -> Self {
        Self::listed("all", filters)
    }

    fn listed(quantity: &str, filters: impl IntoIterator<Item = impl Into<EventFilter>>) -> Self {
        let filters: Json = filters.into_iter().map(|filter| filter.into().0).collect();
        Self { strategy: json!({ quantity: filters }), read: None }
    }

    /// With [`Events::any`], goes on until this holds of the array of events so far.
    pub fn until(mut self, condition: impl Into<String>) -> Self {
        put(&mut self.strategy, &["until"], condition.into());
        self
    }

    /// With [`Events::any`], goes on until these events arrive.
    pub fn until_events(mut self, events: impl Into<Events>) -> Self {
        put(&mut self.strategy, &["until"], events.into().strategy);
        self
    }

    /// Gives each whole CloudEvent in place of its data.
    pub fn envelope(self) -> Self {
        Self { read: Some("envelope"), ..self }
    }

    /// Gives each event's data as text.
    pub fn raw(self) -> Self {
        Self { read: Some("raw"), ..self }
    }
}

impl<F: Into<EventFilter>> From<F> for Events {
    fn from(filter: F) -> Self {
        Self::one(filter)
    }
}

activity! {
    /// Waits for events. The output is an array, even of one.
    ///
    /// ```
    /// # use windlass_core::builder::*;
    /// # use std::time::Duration;
    /// let approved = EventFilter::new("com.example.approved").correlate("order", ".subject", "${ .id }");
    /// let approval = Workflow::new("approval").then(Listen::new(approved).timeout(Duration::from_secs(86_400)));
    /// # assert!(windlass_core::load::load("approval", &approval.to_source()).definition.is_some());
    /// ```
    Listen
}

impl Listen {
    /// Waits for these.
    pub fn new(events: impl Into<Events>) -> Self {
        let Events { strategy, read } = events.into();
        let listen = Self(Step::new("listen", json!({"listen": {"to": strategy}})));
        read.into_iter().fold(listen, |listen, read| listen.option(&["listen", "read"], read))
    }

    /// Runs `activities` for each event, with `$item` and `$index` in scope.
    pub fn for_each(self, activities: impl Activities) -> Self {
        Self(self.0.append(&["foreach", "do"], activities))
    }

    /// Renames `$item`.
    pub fn item(self, variable: impl Into<String>) -> Self {
        self.option(&["foreach", "item"], variable.into())
    }

    /// Renames `$index`.
    pub fn index(self, variable: impl Into<String>) -> Self {
        self.option(&["foreach", "at"], variable.into())
    }
}

activity! {
    /// Sends a CloudEvent, which is also its output.
    Emit
}

impl Emit {
    /// An event of this type.
    pub fn new(event_type: impl Into<String>) -> Self {
        Self(Step::new("emit", json!({}))).attribute("type", event_type.into())
    }

    /// Sets an attribute, such as `source` or `subject`.
    pub fn attribute(self, name: &str, value: impl Into<Json>) -> Self {
        self.option(&["emit", "event", "with", name], value)
    }

    /// Sets the event's data.
    pub fn data(self, data: impl Into<Json>) -> Self {
        self.attribute("data", data)
    }
}
