//! The store's connections: a pool for requests, and one that listens for other hosts' notices.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};
use tokio_util::sync::CancellationToken;
use windlass_store::{InstanceKey, Notice, StoreError, StoreResult, Watchers};

use super::types::{self, Types};
use crate::{Connection, Pool, Server, Suspect, message};

const POOLED: usize = 6;
/// A request that takes longer is given up, with its connection.
const REQUEST_TIME: Duration = Duration::from_secs(60);
/// How often a statement is repeated that lost a race, and so certainly did nothing.
const REPEATS: usize = 8;
/// The classes of errors that say more about the server or the connection than about the statement.
const OUTAGES: [&str; 6] = ["08", "25", "28", "53", "57", "58"];
const HELD_UP: &str =
    "another transaction keeps a lock; see `pg_stat_activity` for one that waits for a missing synchronous standby";

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) fn failed(error: tokio_postgres::Error) -> StoreError {
    match error.code().map(SqlState::code) {
        Some(code) if code == SqlState::LOCK_NOT_AVAILABLE.code() => StoreError::Unavailable(HELD_UP.into()),
        Some(code) if !OUTAGES.iter().any(|class| code.starts_with(class)) => StoreError::Refused(message(&error)),
        _ => StoreError::Unavailable(message(&error)),
    }
}

pub(super) fn has_lost_a_race(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::UNIQUE_VIOLATION))
}

pub(super) struct Connections {
    pub server: Arc<Server>,
    pub watchers: Watchers,
    /// The epochs of the leases that were taken through these connections.
    pub near_epochs: Mutex<Vec<i64>>,
    pool: Pool,
    /// Looked up again after any failure, since another server may answer then.
    types: Mutex<Option<Arc<Types>>>,
    /// The server's default is a stricter isolation level, so each statement needs a `BEGIN` that says otherwise.
    must_begin: AtomicBool,
    /// Fires when the connections in use are not to be trusted any more.
    doubt: Mutex<CancellationToken>,
}

impl Connections {
    pub fn new(server: Server) -> Self {
        let server = Arc::new(server);
        Self {
            pool: Pool::new(server.clone(), POOLED),
            server,
            watchers: Watchers::default(),
            near_epochs: Mutex::default(),
            types: Mutex::default(),
            must_begin: AtomicBool::new(false),
            doubt: Mutex::default(),
        }
    }

    /// A connection of its own.
    pub async fn dedicated(&self) -> StoreResult<Connection> {
        self.server.connect().await.map_err(StoreError::Unavailable)
    }

    /// Gives up every connection. After a network has been cut, they may hang for good.
    pub fn distrust(&self) {
        std::mem::take(&mut *self.doubt.lock()).cancel();
        self.pool.close_idle();
    }

    pub async fn types(&self) -> StoreResult<Arc<Types>> {
        if let Some(types) = self.types.lock().clone() {
            return Ok(types);
        }
        let types = Arc::new(Types::read(&self.query(types::LOOKUP, &[]).await?)?);
        Ok(self.types.lock().insert(types).clone())
    }

    /// Runs one statement as a transaction of its own.
    pub async fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Vec<Row>> {
        let request = async {
            let client = Suspect::new(self.pool.get().await.map_err(StoreError::Unavailable)?);
            let rows = self.query_on(&client, statement, parameters).await;
            if !matches!(rows, Err(StoreError::Unavailable(_))) {
                client.give_back();
            }
            rows
        };
        let doubt = self.doubt.lock().clone();
        let answer = tokio::time::timeout(REQUEST_TIME, doubt.run_until_cancelled(request)).await.ok().flatten();
        let answer = answer
            .unwrap_or_else(|| Err(StoreError::Unavailable("it did not answer, and may yet do what was asked".into())));
        answer.inspect_err(|_| *self.types.lock() = None)
    }

    pub async fn query_one(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Row> {
        only(self.query(statement, parameters).await?)
    }

    pub async fn query_on(
        &self,
        client: &Client,
        statement: &str,
        parameters: &[Parameter<'_>],
    ) -> StoreResult<Vec<Row>> {
        let mut repeats = 0..REPEATS;
        loop {
            let error = match self.attempt(client, statement, parameters).await {
                Ok(rows) => return Ok(rows),
                Err(error) => error,
            };
            let is_too_strict = error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE);
            self.must_begin.fetch_or(is_too_strict, Relaxed);
            if !(is_too_strict || has_lost_a_race(&error)) || repeats.next().is_none() {
                return Err(failed(error));
            }
        }
    }

    async fn attempt(
        &self,
        client: &Client,
        statement: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        if !self.must_begin.load(Relaxed) {
            return client.query_typed(statement, parameters).await;
        }
        // All three are sent before any answer is awaited, so the server never holds a lock while it waits for a host.
        let (began, rows, committed) = futures_util::future::join3(
            client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
            client.query_typed(statement, parameters),
            client.batch_execute("COMMIT"),
        )
        .await;
        began.and(rows).and_then(|rows| committed.map(|()| rows))
    }
}

pub(super) fn only(mut rows: Vec<Row>) -> StoreResult<Row> {
    rows.pop().ok_or_else(|| StoreError::Unavailable("it answered with no row".into()))
}

/// Passes on what hosts announce, for as long as the store is in use. Where it cannot listen, hosts only poll.
pub(super) async fn listen(store: Weak<Connections>) {
    while let Some((server, doubt)) = store.upgrade().map(|store| (store.server.clone(), store.doubt.lock().clone())) {
        if let Some(Err(error)) = doubt.run_until_cancelled(listen_once(&server, &store)).await {
            tracing::debug!(error, "cannot listen for notices");
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// False if a pooler hands its session to others between transactions. They would get what it listens for.
async fn keeps_its_session(server: &Server, connection: &Connection) -> Result<bool, String> {
    if connection.is_direct().await.map_err(|error| message(&error))? {
        return Ok(true);
    }
    let other = server.connect().await?;
    let mut sessions = HashSet::new();
    for (is_own, asker) in [(true, connection), (true, connection), (false, &other)].repeat(3) {
        let process = asker.query_typed_one("SELECT pg_backend_pid()", &[]).await.and_then(|row| row.try_get(0));
        sessions.insert((is_own, process.map_err(|error| message(&error))?));
    }
    let processes: HashSet<i32> = sessions.iter().map(|(_, process)| *process).collect();
    Ok(sessions.len() == 2 && processes.len() == 2)
}

async fn listen_once(server: &Server, store: &Weak<Connections>) -> Result<Infallible, String> {
    let mut connection = server.connect().await?;
    if !keeps_its_session(server, &connection).await? {
        drop(connection);
        tracing::debug!("a pooler shares sessions, so this host polls for what other hosts do");
        return std::future::pending().await;
    }
    connection.batch_execute("LISTEN windlass").await.map_err(|error| message(&error))?;
    let mail = |(tenant, id): (&str, &str)| Notice::Mail(InstanceKey { tenant: tenant.into(), id: id.into() }, None);
    while let Some(notification) = connection.notifications.recv().await {
        if let Some(store) = store.upgrade() {
            store.watchers.tell(&[notification.payload().split_once('/').map_or(Notice::Due(None), mail)]);
        }
    }
    Err("the connection has ended".into())
}
