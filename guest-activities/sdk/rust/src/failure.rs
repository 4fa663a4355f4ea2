//! Why a call did not complete.

use std::error::Error;
use std::fmt;
use std::io;
use std::time::Duration;

use crate::__private::wit;
use crate::sql;

/// Why a call did not complete. The workflow sees it as an RFC 9457 problem.
///
/// `?` turns any error into a transient runtime failure, and an [`sql::Error`] into the failure that fits its kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The problem's `type`, which a `catch` can select.
    pub problem_type: String,
    /// What went wrong, for people.
    pub detail: String,
    /// The problem's `status`.
    pub status: u16,
    /// Repeating the call cannot help, so a Retry passes it on.
    pub permanent: bool,
    /// The least time that a Retry should wait.
    pub retry_after: Option<Duration>,
    /// For a workflow's step, the problem as it came, in JSON.
    pub(crate) whole_problem: Option<Box<str>>,
}

impl Failure {
    /// A transient failure of the standard runtime type, status 500.
    pub fn new(detail: impl Into<String>) -> Self {
        Self::standard("runtime", 500, detail.into())
    }

    /// A permanent failure of the standard validation type, status 400.
    pub fn validation(detail: impl Into<String>) -> Self {
        Self::standard("validation", 400, detail.into()).permanent()
    }

    /// A permanent failure of the standard configuration type, status 400.
    pub fn configuration(detail: impl Into<String>) -> Self {
        Self::standard("configuration", 400, detail.into()).permanent()
    }

    /// A permanent failure of the standard authorization type, status 403.
    pub fn authorization(detail: impl Into<String>) -> Self {
        Self::standard("authorization", 403, detail.into()).permanent()
    }

    /// A failure of the standard communication type. It is permanent for a 4xx other than 408, 425 and 429.
    pub fn communication(status: u16, detail: impl Into<String>) -> Self {
        let permanent = (400..500).contains(&status) && !matches!(status, 408 | 425 | 429);
        Self { permanent, ..Self::standard("communication", status, detail.into()) }
    }

    /// Sets the problem's `type`, a URI.
    #[must_use]
    pub fn with_type(self, problem_type: impl Into<String>) -> Self {
        Self { problem_type: problem_type.into(), ..self }
    }

    /// Sets the problem's `status`.
    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Says that repeating the call cannot help.
    #[must_use]
    pub fn permanent(self) -> Self {
        Self { permanent: true, ..self }
    }

    /// Asks a Retry to wait at least this long.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub(crate) fn standard(name: &str, status: u16, detail: String) -> Self {
        let problem_type = format!("https://open-workflow-specification.org/spec/1.0.0/errors/{name}");
        Self { problem_type, detail, status, permanent: false, retry_after: None, whole_problem: None }
    }

    /// Says what failed.
    pub(crate) fn of(self, subject: &str) -> Self {
        Self { detail: format!("{subject}: {}", self.detail), ..self }
    }

    fn of_sql(error: &sql::Error) -> Self {
        let detail = error.message.clone();
        match error.kind {
            sql::ErrorKind::Denied => Self::authorization(detail),
            sql::ErrorKind::Invalid => Self::new(detail).permanent(),
            sql::ErrorKind::Constraint => Self::new(detail).with_status(409).permanent(),
            sql::ErrorKind::TooLarge => Self::new(detail).with_status(413).permanent(),
            sql::ErrorKind::Unavailable => Self::communication(503, detail),
        }
    }

    pub(crate) fn retry_after_ms(&self) -> Option<u64> {
        self.retry_after.map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn into_wit(self) -> wit::Failure {
        wit::Failure {
            retry_after_ms: self.retry_after_ms(),
            type_: self.problem_type,
            detail: self.detail,
            status: Some(self.status),
            permanent: self.permanent,
            traceback: None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

/// A failure on its way through an [`io::Error`].
#[derive(Debug)]
pub(crate) struct Carried(pub Failure);

impl Carried {
    fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Self> {
        error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
    }
}

impl fmt::Display for Carried {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Error for Carried {}

// This is why `Failure` is not an `Error`: the impl would overlap with `From<T> for T`.
impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = || std::iter::successors(Some(&*error), |&error| error.source());
        let detail = chain().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        if let Some(Carried(failure)) = chain().find_map(Carried::within) {
            return Self { detail, ..failure.clone() };
        }
        match chain().find_map(|cause| cause.downcast_ref::<sql::Error>()) {
            Some(cause) => Self { detail, ..Self::of_sql(cause) },
            None => Self::new(detail),
        }
    }
}
