//! `sql` on SQLite. Reading calls see a snapshot, and writing calls take turns.

mod keys;
mod link;
mod location;
mod parameters;
mod reads;
mod statements;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, MAIN_DB};
use tokio::sync::OwnedMutexGuard;
use windlass_core::Time;

use self::link::Link;
pub(super) use self::location::Location;
use self::reads::Reads;
use self::statements::check_still_open;
use super::{
    Backend, CallKey, Ran, Recorded, Reservation, Savepoint, SqlErrorKind, SqlResult, Statement, Transaction, Upgrade,
    error,
};

const IDLE_CONNECTIONS: usize = 8;

pub(super) struct Sqlite(Arc<Shared>);

struct Shared {
    location: Location,
    idle: Mutex<Vec<Link>>,
    writer: Arc<tokio::sync::Mutex<()>>,
    /// Changing the journal mode does not wait for other connections.
    opening: Mutex<()>,
}

/// A connection in use. It goes back to the pool when its last statement has ended, even if the call has gone.
struct Borrowed {
    link: Option<Link>,
    shared: Arc<Shared>,
    turn: Option<OwnedMutexGuard<()>>,
    reads: Reads,
}

struct SqliteTransaction {
    borrowed: Arc<Mutex<Borrowed>>,
    shared: Arc<Shared>,
    is_abandoned: Arc<AtomicBool>,
    is_read_only: bool,
    has_turn: bool,
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let Some(link) = self.link.take().filter(|link| !link.is_frozen) else { return };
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

/// Replaces a transaction that has not written by a new one, with as many savepoints.
fn begin_again(connection: &Connection, begin: &str, savepoints: usize) -> rusqlite::Result<()> {
    connection.execute_batch("ROLLBACK")?;
    connection.execute_batch(begin)?;
    (0..savepoints).try_for_each(|_| connection.execute_batch(Savepoint::Open.statement()))
}

fn insert_key(link: &Link, reads: &Reads, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade> {
    let connection = &link.connection;
    match keys::insert(connection, key) {
        // Another has written since this snapshot was taken, or is writing now.
        Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
        inserted => return Ok(inserted.map(|()| Upgrade::Writing)?),
    }
    begin_again(connection, "BEGIN IMMEDIATE", savepoints)?;
    if let Some(recorded) = keys::recorded(connection, &key.key)? {
        return Ok(Upgrade::Recorded(recorded));
    }
    if !link.as_guest(|connection| reads.still_hold(connection)) {
        return Ok(Upgrade::Stale);
    }
    keys::insert(connection, key)?;
    Ok(Upgrade::Writing)
}

impl SqliteTransaction {
    async fn with_reads<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Link, &mut Reads) -> SqlResult<T> + Send + 'static,
    ) -> SqlResult<T> {
        let borrowed = self.borrowed.clone();
        blocking(move || {
            let Borrowed { link, reads, .. } = &mut *borrowed.lock();
            work(link.as_ref().expect("it is taken only on drop"), reads)
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> SqlResult<T> + Send + 'static,
    ) -> SqlResult<T> {
        self.with_reads(move |link, _| work(&link.connection)).await
    }

    async fn take_turn(&mut self) {
        if !self.has_turn {
            let turn = self.shared.writer.clone().lock_owned().await;
            self.borrowed.lock().turn = Some(turn);
            self.has_turn = true;
        }
    }

    fn end_turn(&mut self) {
        self.borrowed.lock().turn = None;
        self.has_turn = false;
    }
}

impl Sqlite {
    pub fn new(location: Location) -> Self {
        Self(Arc::new(Shared { location, idle: Mutex::default(), writer: Arc::default(), opening: Mutex::default() }))
    }

    async fn borrow(&self) -> SqlResult<SqliteTransaction> {
        let shared = self.0.clone();
        let open = move || {
            let _turn = shared.opening.lock();
            Link::open(&shared.location)
        };
        let idle = self.0.idle.lock().pop();
        let link = match idle {
            Some(link) => link,
            None => blocking(open).await?,
        };
        // The flag of its last call may have been raised after it went back.
        link.is_abandoned.store(false, Ordering::Relaxed);
        let is_abandoned = link.is_abandoned.clone();
        let is_read_only = link.connection.is_readonly(MAIN_DB)?;
        let borrowed = Borrowed { link: Some(link), shared: self.0.clone(), turn: None, reads: Reads::default() };
        let borrowed = Arc::new(Mutex::new(borrowed));
        Ok(SqliteTransaction { borrowed, shared: self.0.clone(), is_abandoned, is_read_only, has_turn: false })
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
        if !self.0.location.path.exists() {
            return Ok(Vec::new());
        }
        let store = store.to_owned();
        let after = after.clone();
        self.borrow()
            .await?
            .with(move |connection| Ok(keys::keyed_instances(connection, &store, &after, before)?))
            .await
    }

    async fn prune(&self, store: &str, instance: &(String, String), before: Time) -> SqlResult<()> {
        let store = store.to_owned();
        let instance = instance.clone();
        let mut transaction = self.borrow().await?;
        transaction.take_turn().await;
        transaction.with(move |connection| Ok(keys::prune(connection, &store, &instance, before)?)).await
    }
}

#[async_trait]
impl Transaction for SqliteTransaction {
    async fn reserve(&mut self, reservation: Reservation) {
        if self.is_read_only {
            return;
        }
        self.take_turn().await;
        let lock = |connection: &Connection| Ok(connection.execute_batch("BEGIN IMMEDIATE")?);
        // It can still read while another process holds the file.
        if reservation == Reservation::Everyone && self.with(lock).await.is_err() {
            self.end_turn();
        }
    }

    fn is_reserved(&self) -> bool {
        self.has_turn
    }

    async fn unreserve(&mut self, savepoints: usize) -> SqlResult<()> {
        if self.has_turn {
            // Reading takes the new snapshot, before the next writer of this host has its turn.
            let begin = "BEGIN; SELECT 1 FROM sqlite_master WHERE false";
            self.with(move |connection| Ok(begin_again(connection, begin, savepoints)?)).await?;
            self.end_turn();
        }
        Ok(())
    }

    async fn begin(&mut self, key: &CallKey) -> SqlResult<Option<Recorded>> {
        let key = key.key.clone();
        self.with(move |connection| {
            if connection.is_autocommit() {
                connection.execute_batch("BEGIN")?;
            }
            Ok(keys::recorded(connection, &key)?)
        })
        .await
    }

    async fn begin_writing(&mut self, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade> {
        self.take_turn().await;
        let key = key.clone();
        self.with_reads(move |link, reads| insert_key(link, reads, &key, savepoints)).await
    }

    async fn run(&mut self, statement: Statement, is_writing: bool) -> SqlResult<Ran> {
        self.with_reads(move |link, reads| {
            let ran = link.as_guest(|connection| statements::run(connection, &statement, is_writing));
            if !is_writing {
                reads.note(statement, &ran);
            }
            ran
        })
        .await
    }

    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()> {
        self.with(move |connection| {
            check_still_open(connection)?;
            Ok(connection.execute_batch(action.statement())?)
        })
        .await
    }

    async fn end_reading(self: Box<Self>, _: &CallKey, _: bool) -> SqlResult<Option<Recorded>> {
        // The key was looked for in the snapshot that the guest has read.
        Ok(None)
    }

    async fn commit(self: Box<Self>, key: &CallKey, output: String) -> SqlResult<()> {
        let key = key.key.clone();
        self.with(move |connection| {
            check_still_open(connection)?;
            keys::record(connection, &key, &output)?;
            Ok(connection.execute_batch("COMMIT")?)
        })
        .await
    }
}
