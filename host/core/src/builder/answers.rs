//! Activities that face callers.

use serde_json::{Value as Json, json};

use super::{Length, Step};

activity! {
    /// Answers the newest open request that its branch took, and passes its input on.
    Reply
}

impl Reply {
    /// Answers with an object, or what one `${ }` gives.
    pub fn new(answer: impl Into<Json>) -> Self {
        Self(Step::new("reply", json!({"call": "reply", "with": answer.into()})))
    }

    /// Refuses with a problem: an object with any of `type`, `status`, `title` and `detail`.
    pub fn refuse(problem: impl Into<Json>) -> Self {
        Self::new(json!({"problem": problem.into()}))
    }
}

activity! {
    /// Makes a link that delivers one event to this instance. Its output has `url` and `expiresAt`.
    Callback
}

impl Callback {
    /// A link for an event of this type.
    pub fn new(event_type: impl Into<String>) -> Self {
        Self(Step::new("callback", json!({"call": "callback", "with": {"type": event_type.into()}})))
    }

    /// Makes the caller choose one of these, which becomes `choice` in the event's data.
    pub fn choices<S: Into<String>>(self, choices: impl IntoIterator<Item = S>) -> Self {
        self.option(&["with", "choices"], choices.into_iter().map(Into::into).collect::<Vec<String>>())
    }

    /// Sets what the link's page asks.
    pub fn title(self, title: impl Into<String>) -> Self {
        self.option(&["with", "title"], title.into())
    }

    /// Sets the event's `subject`.
    pub fn subject(self, subject: impl Into<String>) -> Self {
        self.option(&["with", "subject"], subject.into())
    }

    /// Adds the members of an object to the event's data.
    pub fn data(self, data: impl Into<Json>) -> Self {
        self.option(&["with", "data"], data)
    }

    /// Sets how long the link works, in place of 30 days.
    pub fn expires(self, after: impl Into<Length>) -> Self {
        self.option(&["with", "expires"], after.into().0)
    }
}
