//! The store's connections: a pool for requests, and one that listens for other hosts' notices.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_util::sync::CancellationToken;

use crate::postgres::{Connection, Pool, Server, Suspect, message};
use crate::store::{InstanceKey, Notice, StoreError, StoreResult, Watchers};

const POOLED: usize = 6;
/// A request that takes longer is given up, with its connection.
const REQUEST_TIME: Duration = Duration::from_secs(60);
/// How often a statement is repeated that lost a race, and so certainly did nothing.
const REPEATS: usize = 8;
/// Whatever the server's defaults, a commit must be durable, and a statement must see the latest rows.
pub(super) const SESSION_SETTINGS: &str = "SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Unavailable(message(&error))
    }
}

pub(super) struct Connections {
    pub server: Arc<Server>,
    pub watchers: Watchers,
    pool: Pool,
    /// Fires when the connections in use are not to be trusted any more.
    doubt: Mutex<CancellationToken>,
}

fn has_lost_a_race(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::UNIQUE_VIOLATION))
}

impl Connections {
    pub fn new(server: Server) -> Self {
        let server = Arc::new(server);
        Self {
            pool: Pool::new(server.clone(), POOLED, SESSION_SETTINGS),
            server,
            watchers: Watchers::default(),
            doubt: Mutex::default(),
        }
    }

    /// A connection of its own.
    pub async fn dedicated(&self) -> StoreResult<Connection> {
        let client = self.server.connect().await.map_err(StoreError::Unavailable)?;
        client.batch_execute(SESSION_SETTINGS).await?;
        Ok(client)
    }

    /// Gives up every connection. After a network has been cut, they may hang for good.
    pub fn distrust(&self) {
        std::mem::take(&mut *self.doubt.lock()).cancel();
        self.pool.close_idle();
    }

    /// Runs one statement as a transaction of its own.
    pub async fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Vec<Row>> {
        let request = async {
            let client = Suspect::new(self.pool.get().await.map_err(StoreError::Unavailable)?);
            let mut repeats = 0..REPEATS;
            let rows = loop {
                match client.query_typed(statement, parameters).await {
                    Err(error) if has_lost_a_race(&error) && repeats.next().is_some() => {}
                    answer => break answer?,
                }
            };
            client.give_back();
            Ok(rows)
        };
        let doubt = self.doubt.lock().clone();
        let answer = tokio::time::timeout(REQUEST_TIME, doubt.run_until_cancelled(request)).await.ok().flatten();
        answer.unwrap_or_else(|| Err(StoreError::Unavailable("it did not answer".into())))
    }

    pub async fn query_one(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Row> {
        self.query(statement, parameters)
            .await?
            .pop()
            .ok_or_else(|| StoreError::Unavailable("it answered with no row".into()))
    }
}

/// Passes on what hosts announce, for as long as the store is in use.
pub(super) async fn listen(store: Weak<Connections>) {
    while let Some((server, doubt)) = store.upgrade().map(|store| (store.server.clone(), store.doubt.lock().clone())) {
        if let Some(Err(error)) = doubt.run_until_cancelled(listen_once(&server, &store)).await {
            tracing::debug!(error, "cannot listen for notices");
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

async fn listen_once(server: &Server, store: &Weak<Connections>) -> Result<Infallible, String> {
    let mut connection = server.connect().await?;
    connection.batch_execute("LISTEN windlass").await.map_err(|error| message(&error))?;
    let mail = |(tenant, id): (&str, &str)| Notice::Mail(InstanceKey { tenant: tenant.into(), id: id.into() }, None);
    while let Some(notification) = connection.notifications.recv().await {
        if let Some(store) = store.upgrade() {
            store.watchers.tell(&[notification.payload().split_once('/').map_or(Notice::Due(None), mail)]);
        }
    }
    Err("the connection has ended".into())
}
