//! What the embedding API can fail with.

use itertools::Itertools;
use windlass_core::instance::Status;
use windlass_core::{Diagnostic, Problem};

use windlass_store::StoreError;

/// What the embedding API returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was not done, or an instance gave no output.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Workflows, components or settings were refused, for all of these reasons. Nothing was written.
    #[error("{}", .0.iter().format("\n\n"))]
    Refused(Vec<Diagnostic>),
    /// An id, name, input or event is not valid.
    #[error("{0}")]
    Invalid(String),
    /// There is no such instance or workflow.
    #[error("{0}")]
    NotFound(String),
    /// The instance is not in a state that allows this, or its id is taken by another start.
    #[error("{0}")]
    Conflict(String),
    /// A tenant's quota is used up.
    #[error("{0}")]
    Quota(String),
    /// The instance faulted, was cancelled or is suspended, so it has no output.
    #[error("instance `{id}` is {status}{}", .problem.iter().map(|problem| format!(": {problem}")).join(""))]
    NoOutput {
        /// Its id.
        id: String,
        /// Its status.
        status: Status,
        /// The error that stopped it, if one did.
        problem: Option<Problem>,
    },
    /// The runtime has shut down.
    #[error("the runtime has shut down")]
    ShutDown,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(vec![diagnostic])
    }
}

impl From<windlass_core::saved::FormatError> for Error {
    fn from(error: windlass_core::saved::FormatError) -> Self {
        Self::Store(error.into())
    }
}

impl From<windlass_core::Invalid> for Error {
    fn from(invalid: windlass_core::Invalid) -> Self {
        Self::Invalid(invalid.to_string())
    }
}
