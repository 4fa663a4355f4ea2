//! The store's connections: a pool for requests, and one that listens for other hosts' notices.

use std::sync::{Arc, Weak};
use std::time::Duration;

use deadpool_postgres::{Object, Pool};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row};
use tokio_util::sync::CancellationToken;

use crate::postgres::{Server, message, pool_message};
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
    pub server: Server,
    pub watchers: Watchers,
    pool: Pool,
    /// Fires when the connections in use are not to be trusted any more.
    doubt: Mutex<CancellationToken>,
}

/// Closes its connection unless the request on it has ended.
struct InUse(Option<Object>);

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.take().map(Object::take);
    }
}

impl Connections {
    pub fn new(server: Server) -> Self {
        Self {
            pool: server.pool(POOLED, SESSION_SETTINGS),
            server,
            watchers: Watchers::default(),
            doubt: Mutex::default(),
        }
    }

    /// A connection of its own.
    pub async fn dedicated(&self) -> StoreResult<Client> {
        let client = self.server.connect().await.map_err(StoreError::Unavailable)?;
        client.batch_execute(SESSION_SETTINGS).await?;
        Ok(client)
    }

    /// Gives up every connection. After a network has been cut, they may hang for good.
    pub fn distrust(&self) {
        std::mem::take(&mut *self.doubt.lock()).cancel();
        self.pool.retain(|_, _| false);
    }

    /// Runs one statement as a transaction of its own.
    pub async fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Vec<Row>> {
        let request = async {
            let mut in_use =
                InUse(Some(self.pool.get().await.map_err(|error| StoreError::Unavailable(pool_message(&error)))?));
            let mut repeats = 0..REPEATS;
            while let Some(client) = &in_use.0 {
                match client.query_typed(statement, parameters).await {
                    Err(error)
                        if matches!(
                            error.code(),
                            Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::UNIQUE_VIOLATION)
                        ) && repeats.next().is_some() => {}
                    Err(error) => return Err(error.into()),
                    Ok(rows) => {
                        in_use.0.take();
                        return Ok(rows);
                    }
                }
            }
            Ok(Vec::new())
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
            tracing::debug!(error = message(&error), "cannot listen for notices");
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

async fn listen_once(server: &Server, store: &Weak<Connections>) -> Result<(), tokio_postgres::Error> {
    let (client, mut connection) = server.config.connect(server.tls.clone()).await?;
    let mut messages = futures_util::stream::poll_fn(|task| connection.poll_message(task));
    let relay = async {
        while let Some(message) = messages.next().await {
            if let (AsyncMessage::Notification(notification), Some(store)) = (message?, store.upgrade()) {
                let mail = |(tenant, id): (&str, &str)| {
                    Notice::Mail(InstanceKey { tenant: Arc::from(tenant), id: Arc::from(id) }, None)
                };
                store.watchers.tell(&[notification.payload().split_once('/').map_or(Notice::Due(None), mail)]);
            }
        }
        Ok(())
    };
    tokio::try_join!(relay, client.batch_execute("LISTEN windlass")).map(drop)
}
