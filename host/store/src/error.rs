//! How a store fails.

use windlass_core::saved::FormatError;

/// What a store returns.
pub type StoreResult<T> = Result<T, StoreError>;

/// Why a store did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The host's lease has ended, or a later start of its id replaced it.
    #[error("this host's lease has ended")]
    LeaseLost,
    /// The instance has another owner or revision than the commit expects.
    #[error("the instance has changed hands")]
    Fenced,
    /// The commit would create an instance that exists.
    #[error("an instance with this id exists")]
    Exists,
    /// The commit came after its time.
    #[error("a request's deadline passed before it was saved")]
    TooLate,
    /// The named record that guards the commit has changed.
    #[error("the deployments have changed meanwhile")]
    Outdated,
    /// A live host has this id.
    #[error("host id `{0}` is held by a running host")]
    HostIdInUse(String),
    /// Another process holds the folder.
    #[error("store `{0}` is in use by another process")]
    InUse(String),
    /// The store cannot be opened as given.
    #[error("cannot open the store: {0}")]
    CannotOpen(String),
    /// The store is out of reach for now. A write may or may not have happened.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The store answered with an error, and did nothing.
    #[error("the store refuses: {0}")]
    Refused(String),
    /// A write or sync failed. The store answers nothing until it is opened again.
    #[error("the store has stopped: {0}. Nothing acknowledged is lost; remove the cause and open it again")]
    Stopped(String),
    /// Stored bytes cannot be read.
    #[error("cannot read a stored record: {0}")]
    Format(#[from] FormatError),
}

impl StoreError {
    /// Stored bytes are not what was written.
    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        FormatError::damaged(cause).into()
    }

    /// Whether stored bytes are not what was written, rather than of a later release.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Format(FormatError::Damaged(_)))
    }
}
