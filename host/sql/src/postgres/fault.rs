//! Why a request failed, and which kind of error that is for a guest.

use tokio_postgres::error::SqlState;

use crate::{SqlError, SqlErrorKind, error};
use windlass_postgres::message;

pub(super) type Outcome<T> = Result<T, Fault>;

pub(super) enum Fault {
    Database(tokio_postgres::Error),
    Host(SqlError),
}

impl Fault {
    pub fn is(&self, state: &SqlState) -> bool {
        matches!(self, Self::Database(cause) if cause.code() == Some(state))
    }

    pub fn is_refused_write(&self) -> bool {
        self.is(&SqlState::READ_ONLY_SQL_TRANSACTION)
    }

    /// The rest of the rows may still be coming, so the connection can take no other request.
    pub fn is_flood(&self) -> bool {
        matches!(self, Self::Host(error) if error.kind == SqlErrorKind::TooLarge)
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(cause: tokio_postgres::Error) -> Self {
        Self::Database(cause)
    }
}

impl From<SqlError> for Fault {
    fn from(error: SqlError) -> Self {
        Self::Host(error)
    }
}

impl From<Fault> for SqlError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Database(cause) => cause.into(),
            Fault::Host(error) => error,
        }
    }
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(cause: tokio_postgres::Error) -> Self {
        let is_broken =
            cause.is_closed() || std::error::Error::source(&cause).is_some_and(|source| source.is::<std::io::Error>());
        let kind = match cause.code().map(SqlState::code) {
            Some("42501") => SqlErrorKind::Denied,
            Some(code) if code.starts_with("23") => SqlErrorKind::Constraint,
            Some(code) if code.starts_with("54") => SqlErrorKind::TooLarge,
            // A lock is taken, a transaction ran out of time, or the server takes no writes, as a standby does.
            Some("55P03" | "25P03" | "25P04" | "25006") => SqlErrorKind::Unavailable,
            Some(code) if ["08", "40", "53", "57", "58"].iter().any(|class| code.starts_with(class)) => {
                SqlErrorKind::Unavailable
            }
            None if is_broken => SqlErrorKind::Unavailable,
            _ => SqlErrorKind::Invalid,
        };
        error(kind, windlass_core::problem::shortened(&message(&cause), 2000))
    }
}
