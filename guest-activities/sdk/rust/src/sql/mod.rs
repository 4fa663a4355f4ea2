//! SQL on the granted databases.
//!
//! A call is one transaction: it commits if the function returns `Ok`, and its writes happen exactly once.
//!
//! ```no_run
//! use windlass_guest::sql::{Database, params};
//!
//! # fn main() -> Result<(), windlass_guest::Failure> {
//! let shop = Database::new("shop");
//! shop.execute("UPDATE stock SET units = units - $1 WHERE sku = $2", params![2, "rope"])?;
//! let stock: Vec<(String, u32)> = shop.query("SELECT sku, units FROM stock", params![])?;
//! # Ok(())
//! # }
//! ```

mod row;
mod value;

use std::fmt;

use serde::de::DeserializeOwned;

#[doc(inline)]
pub use crate::__params as params;
use crate::bindings::windlass::activity::sql as wit;
pub use crate::bindings::windlass::activity::sql::{ErrorKind, Rows, Value};
use crate::imports::sql as host;

/// Why a statement failed. As a [`Failure`](crate::Failure), only [`ErrorKind::Unavailable`] is transient.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What sort of fault it is.
    pub kind: ErrorKind,
    /// The database's or the host's own words.
    pub message: String,
}

impl Error {
    fn invalid(message: String) -> Self {
        Self { kind: ErrorKind::Invalid, message }
    }

    fn of_host(error: wit::Error) -> Self {
        Self { kind: error.kind, message: error.message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A granted database. Parameters are written `$1`, `$2` … in SQLite and PostgreSQL alike.
#[derive(Clone, Copy, Debug)]
pub struct Database<'a> {
    name: &'a str,
}

impl<'a> Database<'a> {
    /// Names a database. The first statement finds out whether it was granted.
    pub const fn new(name: &'a str) -> Self {
        Self { name }
    }

    /// Runs a statement and reads each row as a struct or map (by column name), a tuple, or a lone column's value.
    ///
    /// # Errors
    /// The statement's error, or [`ErrorKind::Invalid`] if a row does not fit `T`.
    pub fn query<T: DeserializeOwned>(&self, statement: &str, parameters: &[Value]) -> Result<Vec<T>, Error> {
        row::read_all(self.rows(statement, parameters)?)
    }

    /// Runs a statement and returns its columns and values as they came, a JSON document as its text.
    ///
    /// # Errors
    /// The statement's error.
    pub fn rows(&self, statement: &str, parameters: &[Value]) -> Result<Rows, Error> {
        host::query(self.name_for_host(), statement, parameters).map_err(Error::of_host)
    }

    /// Like [`query`](Self::query), for a statement that returns at most one row.
    ///
    /// # Errors
    /// As for `query`, and [`ErrorKind::Invalid`] if there are several rows.
    pub fn query_optional<T: DeserializeOwned>(
        &self,
        statement: &str,
        parameters: &[Value],
    ) -> Result<Option<T>, Error> {
        let mut rows = self.query(statement, parameters)?;
        match rows.len() {
            0 | 1 => Ok(rows.pop()),
            count => Err(Error::invalid(format!("expected one row, got {count}: {statement}"))),
        }
    }

    /// Like [`query`](Self::query), for a statement that returns exactly one row.
    ///
    /// # Errors
    /// As for `query`, and [`ErrorKind::Invalid`] if there is no row or several.
    pub fn query_one<T: DeserializeOwned>(&self, statement: &str, parameters: &[Value]) -> Result<T, Error> {
        self.query_optional(statement, parameters)?
            .ok_or_else(|| Error::invalid(format!("expected one row, got none: {statement}")))
    }

    /// Runs a statement and returns the number of rows that it changed.
    ///
    /// # Errors
    /// The statement's error.
    pub fn execute(&self, statement: &str, parameters: &[Value]) -> Result<u64, Error> {
        host::execute(self.name_for_host(), statement, parameters).map_err(Error::of_host)
    }

    /// Runs a statement once for each row of parameters, and returns the number of rows changed in all.
    ///
    /// # Errors
    /// The first error that a row meets.
    pub fn batch<Row: Into<Vec<Value>>>(
        &self,
        statement: &str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<u64, Error> {
        let rows: Vec<_> = rows.into_iter().map(Into::into).collect();
        host::batch(self.name_for_host(), statement, &rows).map_err(Error::of_host)
    }

    /// Runs `work` in a savepoint: if it fails, its writes are undone and the call can go on.
    ///
    /// # Errors
    /// The error of `work`, or of the savepoint itself.
    pub fn savepoint<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        host::savepoint(self.name_for_host()).map_err(Error::of_host)?;
        let outcome = work();
        let close = if outcome.is_ok() { host::release_savepoint } else { host::rollback_savepoint };
        close(self.name).map_err(Error::of_host)?;
        outcome
    }

    fn name_for_host(&self) -> &str {
        crate::flow::refuse("run SQL itself: `flow::call` an activity that runs it");
        self.name
    }
}

/// A statement's parameters, from anything that converts into a [`Value`].
#[doc(hidden)]
#[macro_export]
macro_rules! __params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::sql::Value::from($value)),*]
    };
}
