//! The `sql` import: one transaction for each call, whose writes happen exactly once.
//!
//! The call's key is inserted before its first write, and its output commits with it. So a repeat finds the output,
//! and a rival waits for it.

#![cfg_attr(not(any(feature = "postgres", feature = "sqlite")), allow(dead_code))]

mod database;
mod ending;
mod habit;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
mod value;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use ending::Ending;
pub use habit::SqlHabit;
pub use session::{Grant as SqlGrant, Interruption, SqlSession};
use windlass_core::{Time, limits};

pub use self::database::Database;
use self::habit::Reservation;
pub use self::value::{Rows, SqlError, SqlErrorKind, SqlValue};

/// The table of keys, in each database that is written to.
const KEY_TABLE: &str = "windlass_calls";
pub type SqlResult<T> = Result<T, SqlError>;

fn error(kind: SqlErrorKind, message: impl Into<String>) -> SqlError {
    SqlError { kind, message: message.into() }
}

fn check_parameter_count(wanted: usize, given: usize) -> SqlResult<()> {
    if wanted == given {
        return Ok(());
    }
    Err(error(SqlErrorKind::Invalid, format!("the statement takes {wanted} parameters, and {given} were given")))
}

/// A row of the key table, without the output.
#[derive(Clone)]
pub struct CallKey {
    pub key: String,
    /// Tells the instances of this store from those of another that uses the same database.
    pub store: Arc<str>,
    pub tenant: String,
    pub instance: String,
    pub input_digest: String,
    pub at: Time,
}

/// What an earlier run of a call left.
pub struct Recorded {
    input_digest: String,
    output: String,
}

/// A statement, to run once for each row of parameters.
#[derive(Clone)]
struct Statement {
    text: Arc<str>,
    parameters: Arc<Vec<Vec<SqlValue>>>,
    wants_rows: bool,
}

enum Ran {
    /// Its rows, if they were wanted; how many it changed; and whether it may have written.
    Done { rows: Rows, changed: u64, wrote: bool },
    /// It would write, and the transaction only reads so far.
    WantsToWrite,
}

enum Upgrade {
    Writing,
    Recorded(Recorded),
    /// Another writer has changed what the call read.
    Stale,
}

#[derive(Clone, Copy)]
enum Savepoint {
    Open,
    Release,
    Rollback,
}

impl Savepoint {
    fn statement(self) -> &'static str {
        match self {
            Self::Open => "SAVEPOINT windlass",
            Self::Release => "RELEASE SAVEPOINT windlass",
            Self::Rollback => "ROLLBACK TO SAVEPOINT windlass; RELEASE SAVEPOINT windlass",
        }
    }
}

#[async_trait]
trait Backend: Send + Sync {
    /// A connection that has no transaction yet. One that stays idle for longer than `timeout` is ended.
    async fn connect(&self, timeout: Duration) -> SqlResult<Box<dyn Transaction>>;
    /// Some of the (tenant, instance) pairs of a store after `after`, in order, that have keys older than `before`.
    async fn keyed_instances(
        &self,
        store: &str,
        after: &(String, String),
        before: Time,
    ) -> SqlResult<Vec<(String, String)>>;
    async fn prune(&self, store: &str, instance: &(String, String), before: Time) -> SqlResult<()>;
    /// Whether its statements could reach the tables of a windlass store.
    async fn can_use_a_store(&self) -> SqlResult<bool> {
        Ok(false)
    }
}

/// Dropping it rolls back.
#[async_trait]
trait Transaction: Send {
    /// Before it begins, tries to keep other writers out, if one could make its reads stale.
    async fn reserve(&mut self, _: Reservation) {}
    /// Whether it keeps other writers out.
    fn is_reserved(&self) -> bool {
        false
    }
    /// Lets other writers in again. It has not written, and `savepoints` are open.
    async fn unreserve(&mut self, _savepoints: usize) -> SqlResult<()> {
        Ok(())
    }
    /// Begins to read, and looks for the key.
    async fn begin(&mut self, key: &CallKey) -> SqlResult<Option<Recorded>>;
    /// Goes over to writing, by inserting the key. `savepoints` are open.
    async fn begin_writing(&mut self, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade>;
    async fn run(&mut self, statement: Statement, is_writing: bool) -> SqlResult<Ran>;
    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()>;
    /// Ends a transaction that only read, and looks for the key again in case a rival has committed.
    async fn end_reading(self: Box<Self>, key: &CallKey, has_completed: bool) -> SqlResult<Option<Recorded>>;
    async fn commit(self: Box<Self>, key: &CallKey, output: String) -> SqlResult<()>;
}

fn row_bytes(row: &[SqlValue]) -> usize {
    let size = |value: &SqlValue| match value {
        SqlValue::Text(text) | SqlValue::Decimal(text) | SqlValue::Json(text) => text.len(),
        SqlValue::Blob(blob) => blob.len(),
        _ => 0,
    };
    row.iter().map(|value| size(value) + 8).sum::<usize>() + 8
}

/// Adds a row to a result, within the limit on its size.
fn add_row(rows: &mut Rows, bytes: &mut usize, row: Vec<SqlValue>) -> SqlResult<()> {
    *bytes += row_bytes(&row);
    if *bytes > limits::VALUE_BYTES {
        return Err(error(
            SqlErrorKind::TooLarge,
            format!("the rows are over the limit of {} bytes", limits::VALUE_BYTES),
        ));
    }
    rows.rows.push(row);
    Ok(())
}
