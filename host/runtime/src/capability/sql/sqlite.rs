//! `sql` on SQLite. Reading calls see a snapshot, and writing calls take turns.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};
use tokio::sync::OwnedMutexGuard;
use windlass_core::{Time, limits};

use super::{
    Backend, CallKey, KEY_TABLE, Ran, Recorded, Rows, Savepoint, SqlError, SqlErrorKind, SqlResult, SqlValue,
    Statement, Transaction, Upgrade, add_row, error,
};

const CREATE_KEY_TABLE: &str = "CREATE TABLE IF NOT EXISTS windlass_calls (
    key TEXT PRIMARY KEY, store TEXT NOT NULL, tenant TEXT NOT NULL, instance TEXT NOT NULL,
    input_digest TEXT NOT NULL, output TEXT, created_at TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS windlass_calls_by_instance ON windlass_calls (store, tenant, instance)";
/// How long to wait for another process that writes.
const BUSY_WAIT: Duration = Duration::from_secs(10);
const IDLE_CONNECTIONS: usize = 8;
/// For all SQLite connections of the process, since a statement can ask for any amount.
const HEAP_BYTES: usize = 1 << 30;

pub(super) struct Sqlite(Arc<Shared>);

struct Shared {
    path: PathBuf,
    idle: Mutex<Vec<Link>>,
    writer: Arc<tokio::sync::Mutex<()>>,
    /// Changing the journal mode does not wait for other connections.
    opening: Mutex<()>,
}

struct Link {
    connection: Connection,
    /// The statement being prepared or run is the guest's.
    is_guest: Arc<AtomicBool>,
    /// The call has ended, so its statement should too.
    is_abandoned: Arc<AtomicBool>,
}

/// A connection in use. It goes back to the pool when its last statement has ended, even if the call has gone.
struct Borrowed {
    link: Option<Link>,
    shared: Arc<Shared>,
    turn: Option<OwnedMutexGuard<()>>,
}

struct SqliteTransaction {
    borrowed: Arc<Mutex<Borrowed>>,
    shared: Arc<Shared>,
    is_abandoned: Arc<AtomicBool>,
    is_writing: bool,
}

impl From<rusqlite::Error> for SqlError {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::{
            AuthorizationForStatementDenied, CannotOpen, ConstraintViolation, DatabaseBusy, DatabaseLocked,
        };
        let code = match &cause {
            rusqlite::Error::SqlInputError { error, .. } => Some(error.code),
            _ => cause.sqlite_error_code(),
        };
        let kind = match code {
            Some(ConstraintViolation) => SqlErrorKind::Constraint,
            Some(AuthorizationForStatementDenied) => {
                return error(
                    SqlErrorKind::Denied,
                    "not allowed: transactions, ATTACH, PRAGMA, temporary objects and the key table are the host's",
                );
            }
            Some(ErrorCode::TooBig | ErrorCode::OutOfMemory) => SqlErrorKind::TooLarge,
            Some(DatabaseBusy | DatabaseLocked | CannotOpen | ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                SqlErrorKind::Unavailable
            }
            _ => SqlErrorKind::Invalid,
        };
        error(kind, windlass_core::problem::shortened(&cause.to_string(), 2000))
    }
}

fn guest_may(request: &AuthContext<'_>) -> bool {
    use AuthAction::*;
    let table = match request.action {
        Select | Recursive | Reindex { .. } | Analyze { .. } => return true,
        Function { function_name } => return !["load_extension", "fts3_tokenizer"].contains(&function_name),
        Pragma { pragma_name, .. } => {
            let describing = [
                "table_info",
                "table_xinfo",
                "table_list",
                "index_list",
                "index_info",
                "foreign_key_list",
                "data_version",
            ];
            return describing.contains(&pragma_name.to_ascii_lowercase().as_str());
        }
        // Altering a table also looks for temporary objects that name it.
        Read { table_name: "sqlite_temp_master", .. } | Update { table_name: "sqlite_temp_master", .. } => return true,
        Read { table_name, .. } | Update { table_name, .. } | Insert { table_name } | Delete { table_name } => {
            table_name
        }
        CreateTable { table_name } | DropTable { table_name } | AlterTable { table_name, .. } => table_name,
        CreateIndex { table_name, .. } | DropIndex { table_name, .. } => table_name,
        CreateTrigger { table_name, .. } | DropTrigger { table_name, .. } => table_name,
        CreateVtable { table_name, .. } | DropVtable { table_name, .. } => table_name,
        CreateView { view_name } | DropView { view_name } => view_name,
        _ => return false,
    };
    request.database_name != Some("temp") && !table.eq_ignore_ascii_case(KEY_TABLE)
}

impl Shared {
    fn open(&self) -> rusqlite::Result<Link> {
        let _turn = self.opening.lock();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(BUSY_WAIT)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        // A commit must be as durable as the save that follows it.
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA hard_heap_limit = {HEAP_BYTES}"
        ))?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 4 * limits::VALUE_BYTES as i32)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let (is_guest, is_abandoned) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
        let (guest, abandoned) = (is_guest.clone(), is_abandoned.clone());
        connection.authorizer(Some(move |request: AuthContext<'_>| {
            if !guest.load(Ordering::Relaxed) || guest_may(&request) {
                Authorization::Allow
            } else {
                Authorization::Deny
            }
        }))?;
        connection.progress_handler(1000, Some(move || abandoned.load(Ordering::Relaxed)))?;
        Ok(Link { connection, is_guest, is_abandoned })
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let Some(link) = self.link.take() else { return };
        link.is_abandoned.store(false, Ordering::Relaxed);
        if link.connection.is_autocommit() || link.connection.execute_batch("ROLLBACK").is_ok() {
            let mut idle = self.shared.idle.lock();
            if idle.len() < IDLE_CONNECTIONS {
                idle.push(link);
            }
        }
    }
}

impl Drop for SqliteTransaction {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> SqlResult<T> + Send + 'static) -> SqlResult<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| error(SqlErrorKind::Unavailable, cause.to_string()))?
}

fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn has_key_table(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) > 0 FROM sqlite_master WHERE name = 'windlass_calls'", [], |row| row.get(0))
}

fn recorded(connection: &Connection, key: &str) -> rusqlite::Result<Option<Recorded>> {
    if !has_key_table(connection)? {
        return Ok(None);
    }
    let read = |row: &rusqlite::Row<'_>| Ok(Recorded { input_digest: row.get(0)?, output: row.get(1)? });
    connection.query_row("SELECT input_digest, output FROM windlass_calls WHERE key = ?1", [key], read).optional()
}

fn bind(statement: &mut rusqlite::Statement<'_>, parameters: &[SqlValue]) -> SqlResult<()> {
    // SQLite numbers `$2` and `$1` in the order in which they appear.
    let position = |index| {
        let number = statement.parameter_name(index).and_then(|name| name.strip_prefix('$')?.parse::<usize>().ok());
        number.unwrap_or(index)
    };
    let positions: Vec<_> = (1..=statement.parameter_count()).map(position).collect();
    let wanted = positions.iter().copied().max().unwrap_or(0);
    if wanted != parameters.len() || positions.contains(&0) {
        return Err(error(
            SqlErrorKind::Invalid,
            format!("the statement takes {wanted} parameters, and {} were given", parameters.len()),
        ));
    }
    for (index, position) in (1..).zip(positions) {
        let value = match &parameters[position - 1] {
            SqlValue::Null => ValueRef::Null,
            SqlValue::Boolean(flag) => ValueRef::Integer((*flag).into()),
            SqlValue::Integer(n) => ValueRef::Integer(*n),
            SqlValue::Real(x) => ValueRef::Real(*x),
            SqlValue::Text(text) | SqlValue::Decimal(text) | SqlValue::Json(text) => ValueRef::Text(text.as_bytes()),
            SqlValue::Blob(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(())
}

fn column(value: ValueRef<'_>) -> SqlValue {
    match value {
        ValueRef::Null => SqlValue::Null,
        ValueRef::Integer(n) => SqlValue::Integer(n),
        ValueRef::Real(x) => SqlValue::Real(x),
        ValueRef::Text(text) => SqlValue::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => SqlValue::Blob(bytes.into()),
    }
}

/// A conflict clause or a trigger can roll the transaction back, and statements after that would commit one by one.
fn check_still_open(connection: &Connection) -> SqlResult<()> {
    if connection.is_autocommit() {
        Err(error(SqlErrorKind::Invalid, "an earlier statement rolled the transaction back"))
    } else {
        Ok(())
    }
}

fn run(connection: &Connection, statement: &Statement, is_writing: bool) -> SqlResult<Ran> {
    check_still_open(connection)?;
    let mut statements = rusqlite::Batch::new(connection, &statement.text);
    let (Some(mut prepared), Ok(None)) = (statements.next()?, statements.next()) else {
        return Err(error(SqlErrorKind::Invalid, "give exactly one statement"));
    };
    if !is_writing && !prepared.readonly() {
        return Ok(Ran::WantsToWrite);
    }
    let columns = prepared.column_names().map(String::from).collect();
    let (mut rows, mut bytes, mut changed) = (Rows { columns, rows: Vec::new() }, 0, 0);
    for parameters in statement.parameters.iter() {
        bind(&mut prepared, parameters)?;
        let before = connection.total_changes();
        let mut found = prepared.raw_query();
        while let Some(row) = found.next()? {
            if statement.wants_rows {
                let values = (0..rows.columns.len()).map(|index| row.get_ref(index).map(column));
                let values = values.collect::<Result<_, _>>()?;
                add_row(&mut rows, &mut bytes, values)?;
            }
        }
        changed += if connection.total_changes() > before { connection.changes() } else { 0 };
    }
    Ok(Ran::Done { rows, changed, wrote: !prepared.readonly() })
}

impl SqliteTransaction {
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Link) -> SqlResult<T> + Send + 'static) -> SqlResult<T> {
        let borrowed = self.borrowed.clone();
        blocking(move || work(borrowed.lock().link.as_ref().expect("it is taken only on drop"))).await
    }

    async fn take_turn(&self) {
        let turn = self.shared.writer.clone().lock_owned().await;
        self.borrowed.lock().turn = Some(turn);
    }
}

impl Sqlite {
    pub fn new(path: PathBuf) -> Self {
        Self(Arc::new(Shared { path, idle: Mutex::default(), writer: Arc::default(), opening: Mutex::default() }))
    }

    async fn borrow(&self) -> SqlResult<SqliteTransaction> {
        let (shared, idle) = (self.0.clone(), self.0.idle.lock().pop());
        let link = match idle {
            Some(link) => link,
            None => blocking(move || Ok(shared.open()?)).await?,
        };
        // The flag of its last call may have been raised after it went back.
        link.is_abandoned.store(false, Ordering::Relaxed);
        let is_abandoned = link.is_abandoned.clone();
        let borrowed = Arc::new(Mutex::new(Borrowed { link: Some(link), shared: self.0.clone(), turn: None }));
        Ok(SqliteTransaction { borrowed, shared: self.0.clone(), is_abandoned, is_writing: false })
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn connect(&self, _: Duration) -> SqlResult<Box<dyn Transaction>> {
        Ok(Box::new(self.borrow().await?))
    }

    async fn keyed_instances(
        &self,
        store: &str,
        after: &(String, String),
        before: Time,
    ) -> SqlResult<Vec<(String, String)>> {
        if !self.0.path.exists() {
            return Ok(Vec::new());
        }
        let (store, (tenant, instance)) = (store.to_owned(), after.clone());
        let page = move |Link { connection, .. }: &Link| {
            if !has_key_table(connection)? {
                return Ok(Vec::new());
            }
            let mut statement = connection.prepare(
                "SELECT DISTINCT tenant, instance FROM windlass_calls
                 WHERE store = ?1 AND (tenant, instance) > (?2, ?3) AND created_at < ?4 ORDER BY 1, 2 LIMIT 500",
            )?;
            let rows = statement.query(params![store, tenant, instance, stamp(before)])?;
            Ok(rows.map(|row| Ok((row.get(0)?, row.get(1)?))).collect()?)
        };
        self.borrow().await?.with(page).await
    }

    async fn prune(&self, store: &str, (tenant, instance): &(String, String), before: Time) -> SqlResult<()> {
        let (transaction, values) =
            (self.borrow().await?, [store.into(), tenant.clone(), instance.clone(), stamp(before)]);
        transaction.take_turn().await;
        let delete =
            "DELETE FROM windlass_calls WHERE store = ?1 AND tenant = ?2 AND instance = ?3 AND created_at < ?4";
        transaction.with(move |link| Ok(link.connection.execute(delete, values).map(drop)?)).await
    }
}

#[async_trait]
impl Transaction for SqliteTransaction {
    async fn begin_reading(&mut self, key: &CallKey) -> SqlResult<Option<Recorded>> {
        let key = key.key.clone();
        self.with(move |link| {
            Ok(link.connection.execute_batch("BEGIN").and_then(|()| recorded(&link.connection, &key))?)
        })
        .await
    }

    async fn begin_writing(&mut self, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade> {
        self.take_turn().await;
        let key = key.clone();
        let upgrade = self.with(move |Link { connection, .. }| {
            let has_read = !connection.is_autocommit();
            // The key must lie outside every savepoint. Nothing has been written in them yet.
            (0..savepoints).try_for_each(|_| connection.execute_batch(Savepoint::Release.statement()))?;
            if !has_read {
                connection.execute_batch("BEGIN IMMEDIATE")?;
                if let Some(recorded) = recorded(connection, &key.key)? {
                    return Ok(Upgrade::Recorded(recorded));
                }
            }
            let insert = "INSERT INTO windlass_calls VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?6)";
            let values = params![key.key, &*key.store, key.tenant, key.instance, key.input_digest, stamp(key.at)];
            match connection.execute_batch(CREATE_KEY_TABLE).and_then(|()| connection.execute(insert, values)) {
                Err(cause) if has_read && cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                    return Ok(Upgrade::Stale);
                }
                result => result?,
            };
            (0..savepoints).try_for_each(|_| connection.execute_batch(Savepoint::Open.statement()))?;
            Ok(Upgrade::Writing)
        });
        let upgrade = upgrade.await?;
        self.is_writing = matches!(upgrade, Upgrade::Writing);
        Ok(upgrade)
    }

    async fn run(&mut self, statement: Statement) -> SqlResult<Ran> {
        let is_writing = self.is_writing;
        self.with(move |link| {
            link.is_guest.store(true, Ordering::Relaxed);
            let ran = run(&link.connection, &statement, is_writing);
            link.is_guest.store(false, Ordering::Relaxed);
            ran
        })
        .await
    }

    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()> {
        self.with(move |link| {
            check_still_open(&link.connection).and_then(|()| Ok(link.connection.execute_batch(action.statement())?))
        })
        .await
    }

    async fn end_reading(self: Box<Self>, _: &CallKey) -> SqlResult<Option<Recorded>> {
        // The key was looked for in the snapshot that the guest has read.
        Ok(None)
    }

    async fn commit(self: Box<Self>, key: &CallKey, output: String) -> SqlResult<()> {
        let key = key.key.clone();
        self.with(move |Link { connection, .. }| {
            check_still_open(connection)?;
            connection.execute("UPDATE windlass_calls SET output = ?2 WHERE key = ?1", [key, output])?;
            Ok(connection.execute_batch("COMMIT")?)
        })
        .await
    }
}
