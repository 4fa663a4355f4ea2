//! Errors as workflows see them: RFC 9457 problem objects.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::saved::{Decoded, Format1, FormatError, Reader, Record, Stored, Writer};
use crate::value::Object;
use crate::{Invalid, Value};

const STANDARD_HOSTS: [&str; 2] = ["https://serverlessworkflow.io", "https://open-workflow-specification.org"];
const STANDARD_PATHS: [&str; 2] = ["/spec/1.0.0/errors/", "/dsl/errors/types/"];

/// Longer text in a problem is cut, since it is copied into state, history and replies.
const TEXT_BYTES: usize = 16 << 10;

/// The errors that windlass itself raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Something that a task names is not set up.
    Configuration,
    /// Data does not fit a schema or signature.
    Validation,
    /// A jq expression failed.
    Expression,
    /// Credentials were refused.
    Authentication,
    /// Access was not granted.
    Authorization,
    /// A deadline passed.
    Timeout,
    /// Another system failed or is out of reach.
    Communication,
    /// An activity failed.
    Runtime,
    /// Data, memory or a count went over a limit.
    Limit,
    /// A component trapped or broke its contract.
    Defect,
    /// An instance was cancelled or terminated.
    Cancelled,
}

impl ErrorKind {
    /// Name, title, status and whether it is permanent.
    fn facts(self) -> (&'static str, &'static str, u16, bool) {
        match self {
            Self::Configuration => ("configuration", "Configuration error", 400, false),
            Self::Validation => ("validation", "Validation error", 400, true),
            Self::Expression => ("expression", "Expression error", 400, true),
            Self::Authentication => ("authentication", "Authentication error", 401, true),
            Self::Authorization => ("authorization", "Access denied", 403, true),
            Self::Timeout => ("timeout", "Timeout", 408, false),
            Self::Communication => ("communication", "Communication error", 500, false),
            Self::Runtime => ("runtime", "Runtime error", 500, false),
            Self::Limit => ("limit", "Limit exceeded", 413, true),
            Self::Defect => ("defect", "Defect in an activity", 500, false),
            Self::Cancelled => ("cancelled", "Cancelled", 499, true),
        }
    }

    /// The `type` of such a problem. Kinds that the standard lacks go by its nearest type.
    pub fn uri(self) -> String {
        let name = match self {
            Self::Limit | Self::Defect | Self::Cancelled => "runtime",
            _ => self.facts().0,
        };
        format!("{}{}{name}", STANDARD_HOSTS[1], STANDARD_PATHS[0])
    }
}

/// An error of a task or an instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub struct Problem(Object);

impl Problem {
    /// One of windlass's own errors.
    pub fn new(kind: ErrorKind, detail: impl AsRef<str>) -> Self {
        let (name, title, status, permanent) = kind.facts();
        let problem = Self::custom(&kind.uri(), status).with_text("title", title);
        problem.with_text("detail", detail).permanent(permanent).with("kind", name)
    }

    /// An error with a type of the caller's choosing.
    pub fn custom(type_uri: &str, status: u16) -> Self {
        Self(Object::default()).with_text("type", type_uri).with_status(status)
    }

    /// What was stored stays a problem, whatever a later release asks of a new one.
    fn from_stored(value: Value) -> Decoded<Self> {
        match value {
            Value::Object(members) => Ok(Self(members)),
            _ => Err(FormatError::damaged("an error is no object")),
        }
    }

    /// Sets a member.
    #[must_use]
    pub fn with(mut self, member: &str, value: impl Into<Value>) -> Self {
        self.0.insert(member, value.into());
        self
    }

    /// Sets a member that is text, cutting what is too long.
    #[must_use]
    pub fn with_text(self, member: &str, text: impl AsRef<str>) -> Self {
        self.with(member, shortened(text.as_ref(), TEXT_BYTES))
    }

    /// Sets `status`.
    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        self.with("status", u32::from(status))
    }

    /// Says whether a Retry should pass this error on.
    #[must_use]
    pub fn permanent(self, permanent: bool) -> Self {
        self.with("permanent", permanent)
    }

    /// Asks a Retry to wait at least this long.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        self.with("retryAfterMs", u64::try_from(wait.as_millis()).unwrap_or(u64::MAX))
    }

    /// Says that the call may have had its effect all the same.
    #[must_use]
    pub fn with_unknown_outcome(self) -> Self {
        self.with("outcome", "unknown")
    }

    /// Whether the call may have had its effect all the same.
    pub fn outcome_is_unknown(&self) -> bool {
        self.text("outcome") == "unknown"
    }

    /// The error that a guest or worker has described. It is a runtime error, as far as it says nothing else.
    #[doc(hidden)]
    pub fn stated_by(members: &Value) -> Self {
        let status = members.get("status").and_then(Value::as_integer).and_then(|status| status.try_into().ok());
        let base = match members.get("type").and_then(Value::as_str).unwrap_or_default() {
            "" => Self::new(ErrorKind::Runtime, "").with_status(status.unwrap_or(500)),
            type_uri => Self::custom(&shortened(type_uri, 500), status.unwrap_or(500)),
        };
        let members = members.as_object().into_iter().flat_map(|members| members.iter());
        let others = members.filter(|(name, value)| !["type", "status"].contains(&&***name) && !value.is_null());
        others.fold(base, |problem, (name, value)| match value.as_str() {
            Some(text) => problem.with_text(name, text),
            None => problem.with(name, value.clone()),
        })
    }

    /// Just enough to recognise it.
    #[must_use]
    pub fn brief(&self) -> Self {
        let kept = self.0.iter().filter(|(member, _)| ["type", "status", "title", "instance"].contains(&&***member));
        Self(kept.map(|(member, value)| (member.clone(), value.clone())).collect())
    }

    /// The same with every callback link masked.
    #[must_use]
    pub fn masked(self) -> Self {
        Self(crate::link::masked(self.into()).as_object().cloned().unwrap_or_default())
    }

    /// What a workflow's expressions see of it, which always has `permanent`.
    pub(crate) fn variable(&self) -> Value {
        self.clone().permanent(self.is_permanent()).into()
    }

    /// Sets `instance` to a task's path, unless it is set.
    #[must_use]
    pub fn at(self, path: &str) -> Self {
        if self.0.contains_key("instance") { self } else { self.with("instance", path) }
    }

    /// Any member.
    pub fn get(&self, member: &str) -> Option<&Value> {
        self.0.get(member)
    }

    /// A member that is text; empty if there is none.
    pub fn text(&self, member: &str) -> &str {
        self.get(member).and_then(Value::as_str).unwrap_or_default()
    }

    /// The `type`.
    pub fn type_uri(&self) -> &str {
        self.text("type")
    }

    /// The `detail`.
    pub fn detail(&self) -> &str {
        self.text("detail")
    }

    /// The `status`.
    pub fn status(&self) -> u16 {
        self.get("status").and_then(Value::as_integer).and_then(|n| n.try_into().ok()).unwrap_or(500)
    }

    /// Whether windlass raised this as an error of `kind`.
    pub fn is(&self, kind: ErrorKind) -> bool {
        self.text("kind") == kind.facts().0
    }

    /// Whether a Retry passes this error on.
    pub fn is_permanent(&self) -> bool {
        self.get("permanent").and_then(Value::as_bool).unwrap_or(false)
    }

    /// The least time that a Retry should wait.
    pub fn retry_after(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.get("retryAfterMs")?.as_integer()?.try_into().ok()?))
    }
}

/// The short name of a standard error type, under any of its spellings; any other type unchanged.
pub fn short_type(type_uri: &str) -> &str {
    let path = STANDARD_HOSTS.iter().find_map(|host| type_uri.strip_prefix(host));
    path.and_then(|path| STANDARD_PATHS.iter().find_map(|prefix| path.strip_prefix(prefix))).unwrap_or(type_uri)
}

/// `text`, or its start and an ellipsis if it is longer than `bytes`.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

impl From<Problem> for Value {
    fn from(problem: Problem) -> Self {
        Self::Object(problem.0)
    }
}

impl TryFrom<Value> for Problem {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        let status = value.get("status").and_then(Value::as_integer);
        match (value.get("type"), status.map(u16::try_from), &value) {
            (Some(Value::String(_)), Some(Ok(_)), Value::Object(members)) => Ok(Self(members.clone())),
            _ => Err(Invalid::new(format!(
                "an error is an object with a string `type` and a whole `status`, not {}",
                shortened(&value.to_json(), 200)
            ))),
        }
    }
}

impl Stored for Problem {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        Value::from(self.clone()).write(writer);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        Self::from_stored(Value::read(reader)?)
    }
}

impl Record for Problem {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Self::from_stored(old.value()?)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = self.text("title");
        f.write_str(if title.is_empty() { short_type(self.type_uri()) } else { title })?;
        if !self.detail().is_empty() {
            write!(f, ": {}", self.detail())?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}
