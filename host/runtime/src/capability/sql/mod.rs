//! The `sql` import: one transaction for each call, whose writes happen exactly once.
//!
//! The call's key is inserted before its first write, and its output commits with it. So a repeat finds the output,
//! and a rival waits for it.

mod ending;
mod habit;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub(crate) use ending::Ending;
pub(crate) use habit::SqlHabit;
pub(crate) use session::{Grant as SqlGrant, Interruption, SqlSession};
use windlass_core::{Time, limits};

use self::habit::Reservation;
use crate::connection_string::is_connection_string;
pub(crate) use crate::sandbox::bindings::windlass::activity::sql::{
    Error as SqlError, ErrorKind as SqlErrorKind, Rows, Value as SqlValue,
};

/// The table of keys, in each database that is written to.
const KEY_TABLE: &str = "windlass_calls";
/// How long a deployment waits for a database.
const ANSWER_TIME: Duration = Duration::from_secs(30);

type SqlResult<T> = Result<T, SqlError>;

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
pub(crate) struct CallKey {
    pub key: String,
    /// Tells the instances of this store from those of another that uses the same database.
    pub store: Arc<str>,
    pub tenant: String,
    pub instance: String,
    pub input_digest: String,
    pub at: Time,
}

/// What an earlier run of a call left.
pub(crate) struct Recorded {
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

/// A database that components can be granted. Its credentials stay with the host. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    backend: Arc<dyn Backend>,
    file: Option<Arc<Path>>,
}

impl Database {
    /// The SQLite database in a file, which is created when it is first used.
    pub fn sqlite(path: impl AsRef<Path>) -> Self {
        Self::sqlite_at(sqlite::Location::new(path.as_ref().into()))
    }

    fn sqlite_at(location: sqlite::Location) -> Self {
        Self { file: Some(location.path.as_path().into()), backend: Arc::new(sqlite::Sqlite::new(location)) }
    }

    /// The database at `sqlite:PATH`, or at a connection string of PostgreSQL: `postgres://…` or `host=… dbname=…`.
    /// Nothing is connected yet.
    ///
    /// # Errors
    /// If it is neither. The message shows no password.
    pub fn from_url(url: &str) -> Result<Self, String> {
        Self::from_url_in(url, Path::new(""))
    }

    pub(crate) fn from_url_in(url: &str, folder: &Path) -> Result<Self, String> {
        match url.strip_prefix("sqlite:") {
            Some(place) => sqlite::Location::parse(place, folder).map(Self::sqlite_at),
            None if !is_connection_string(url) => Err("a database is `sqlite:PATH` or `postgres://…`".into()),
            #[cfg(feature = "postgres")]
            None => Ok(Self { backend: Arc::new(postgres::Postgres::new(url)?), file: None }),
            #[cfg(not(feature = "postgres"))]
            None => Err("PostgreSQL needs the `postgres` feature of the windlass crate".into()),
        }
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Whether its statements could reach the tables of a windlass store, or why that is not known.
    pub(crate) async fn can_use_a_store(&self) -> Result<bool, String> {
        let answer = tokio::time::timeout(ANSWER_TIME, self.backend.can_use_a_store()).await;
        answer.map_err(|_| "it did not answer")?.map_err(|error| error.message)
    }

    /// Deletes the keys from before `before` of those instances for which `is_over` holds.
    pub(crate) async fn prune<F>(
        &self,
        store: &str,
        before: Time,
        is_over: impl Fn((String, String)) -> F,
    ) -> SqlResult<()>
    where
        F: Future<Output = bool>,
    {
        let mut after = Default::default();
        loop {
            let page = self.backend.keyed_instances(store, &after, before).await?;
            for instance in &page {
                if is_over(instance.clone()).await {
                    self.backend.prune(store, instance, before).await?;
                }
            }
            let Some(last) = page.into_iter().next_back() else { return Ok(()) };
            after = last;
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").field("file", &self.file).finish_non_exhaustive()
    }
}
