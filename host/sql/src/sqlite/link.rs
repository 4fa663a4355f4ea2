//! A connection, with the guards that keep a guest's statements within their transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};
use windlass_core::limits;

use super::location::{Access, Location};
use crate::{KEY_TABLE, SqlError, SqlErrorKind, SqlResult, error};

/// How long to wait for another process that writes.
const BUSY_WAIT: Duration = Duration::from_secs(10);
/// For all SQLite connections of the process, since a statement can ask for any amount.
const HEAP_BYTES: usize = 1 << 30;

pub(super) struct Link {
    pub connection: Connection,
    /// The statement being prepared or run is the guest's.
    is_guest: Arc<AtomicBool>,
    /// The call has ended, so its statement should too.
    pub is_abandoned: Arc<AtomicBool>,
    /// It would not notice a change to the file, so it serves only one call.
    pub is_frozen: bool,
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
            Some(ErrorCode::ReadOnly) => SqlErrorKind::Denied,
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

fn connect(location: &Location, access: Access) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_NO_MUTEX
        | match access {
            Access::Create => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            Access::Write => OpenFlags::SQLITE_OPEN_READ_WRITE,
            Access::Read | Access::Immutable => OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        };
    let connection = match access {
        Access::Immutable => Connection::open_with_flags(location.immutable_uri(), flags)?,
        _ => Connection::open_with_flags(&location.path, flags)?,
    };
    connection.busy_timeout(BUSY_WAIT)?;
    // A commit must be as durable as the save that follows it.
    connection.execute_batch(&format!(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA hard_heap_limit = {HEAP_BYTES}"
    ))?;
    if !connection.is_readonly(MAIN_DB)? {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            // Its folder cannot be written to.
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {}
            changed => changed?,
        }
    }
    Ok(connection)
}

impl Link {
    pub fn open(location: &Location) -> SqlResult<Self> {
        // Even to read a database in WAL mode, SQLite creates files beside it, unless it is told that nobody writes.
        let access = if location.is_sealed() { Access::Immutable } else { location.access };
        let connection = connect(location, access).map_err(|cause| {
            let needs_its_folder = cause.sqlite_error_code() == Some(ErrorCode::ReadOnly);
            let remedy = if needs_its_folder { "; if nothing writes to it, add `?immutable=1`" } else { "" };
            let cause = SqlError::from(cause);
            error(cause.kind, format!("cannot open the database: {}{remedy}", cause.message))
        })?;
        Ok(Self::guarded(connection, access != location.access)?)
    }

    fn guarded(mut connection: Connection, is_frozen: bool) -> rusqlite::Result<Self> {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 4 * limits::VALUE_BYTES as i32)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let is_guest = Arc::new(AtomicBool::new(false));
        let guest = is_guest.clone();
        connection.authorizer(Some(move |request: AuthContext<'_>| {
            if !guest.load(Ordering::Relaxed) || guest_may(&request) {
                Authorization::Allow
            } else {
                Authorization::Deny
            }
        }))?;
        let is_abandoned = Arc::new(AtomicBool::new(false));
        let abandoned = is_abandoned.clone();
        connection.progress_handler(1000, Some(move || abandoned.load(Ordering::Relaxed)))?;
        Ok(Self { connection, is_guest, is_abandoned, is_frozen })
    }

    /// Runs statements with no more than a guest's rights.
    pub fn as_guest<T>(&self, work: impl FnOnce(&Connection) -> T) -> T {
        self.is_guest.store(true, Ordering::Relaxed);
        let result = work(&self.connection);
        self.is_guest.store(false, Ordering::Relaxed);
        result
    }
}
