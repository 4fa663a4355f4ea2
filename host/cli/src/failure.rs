//! Why a command did not do its work, and the exit status that says so.

use std::io;
use std::process::ExitCode;

use itertools::Itertools;
use windlass::store::StoreError;
use windlass::{Diagnostic, Error};

use crate::render::{note, safe_lines};

pub type Outcome<T = ExitCode> = Result<T, Failure>;

pub struct Failure {
    pub diagnostics: Vec<Diagnostic>,
    /// 2 if the command was refused before it began, and 1 if it failed.
    pub status: u8,
}

impl Failure {
    pub fn refused(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Diagnostic::new(cause).help(help).into()
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self { diagnostics: vec![Diagnostic::new(cause)], status: 1 }
    }

    /// Its messages, without their places and help.
    pub fn cause(&self) -> String {
        self.diagnostics.iter().map(|diagnostic| &diagnostic.message).join("; ")
    }

    /// One failure for several, if there are any.
    pub fn if_any(failures: Vec<Self>) -> Outcome<()> {
        let Some(status) = failures.iter().map(|failure| failure.status).max() else { return Ok(()) };
        Err(Self { diagnostics: failures.into_iter().flat_map(|failure| failure.diagnostics).collect(), status })
    }

    pub fn to_json(&self) -> String {
        serde_json::json!({ "errors": self.diagnostics }).to_string()
    }

    pub fn report(&self, as_json: bool) -> ExitCode {
        if !self.diagnostics.is_empty() {
            let text = || safe_lines(&self.diagnostics.iter().join("\n\n"));
            note(if as_json { self.to_json() } else { text() });
        }
        self.status.into()
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], status: 2 }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let cause = error.to_string();
        match error {
            Error::Refused(diagnostics) => Self { diagnostics, status: 2 },
            Error::Store(StoreError::InUse(_)) => Self::refused(
                cause,
                "stop that process or name another --store; `windlass start` and the other operator's commands reach it as it runs",
            ),
            Error::Store(StoreError::HostIdInUse(_)) => {
                Self::refused(cause, "stop that host, or give this one another --host-id")
            }
            Error::Invalid(_)
            | Error::Conflict(_)
            | Error::NotFound(_)
            | Error::Quota(_)
            | Error::Store(StoreError::CannotOpen(_)) => Diagnostic::new(cause).into(),
            _ => Self::failed(cause),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        // The reader has seen enough, as `head` does.
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self { diagnostics: Vec::new(), status: 0 }
        } else {
            Self::failed(error.to_string())
        }
    }
}
