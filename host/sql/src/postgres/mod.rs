//! `sql` on PostgreSQL.

mod columns;
mod fault;
mod keys;
mod parameters;
mod resetting;
mod statements;
mod store_schema;
mod transaction;
mod typing;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_postgres::Client;
use windlass_core::Time;

use self::fault::Outcome;
use self::keys::KeyTable;
use self::transaction::PostgresTransaction;
use super::{Backend, SqlErrorKind, SqlResult, Transaction, error};
use windlass_postgres::{Pool, Pooled, Server};

const CONNECTIONS: usize = 16;

pub(super) struct Postgres(Arc<Shared>);

struct Shared {
    server: Arc<Server>,
    pool: Pool,
    /// Only once its creation is known to have committed.
    key_table: Mutex<Option<KeyTable>>,
}

impl Postgres {
    pub fn new(connection_string: &str) -> Result<Self, String> {
        let server = Arc::new(Server::parse(connection_string)?);
        let pool = Pool::new(server.clone(), CONNECTIONS);
        Ok(Self(Arc::new(Shared { server, pool, key_table: Mutex::default() })))
    }
}

impl Shared {
    async fn client(&self) -> SqlResult<Pooled> {
        self.pool.get().await.map_err(|cause| error(SqlErrorKind::Unavailable, cause))
    }

    /// `client` must be outside any transaction, and so have the role's own search path.
    async fn key_table(&self, client: &Client) -> Outcome<Option<KeyTable>> {
        let known = self.key_table.lock().clone();
        if known.is_some() {
            return Ok(known);
        }
        let found = KeyTable::find(client).await?;
        self.key_table.lock().clone_from(&found);
        Ok(found)
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn connect(&self, timeout: Duration) -> SqlResult<Box<dyn Transaction>> {
        Ok(Box::new(PostgresTransaction::new(self.0.clone(), self.0.client().await?, timeout)))
    }

    async fn keyed_instances(
        &self,
        store: &str,
        after: &(String, String),
        before: Time,
    ) -> SqlResult<Vec<(String, String)>> {
        let client = self.0.client().await?;
        let Some(table) = self.0.key_table(&client).await? else { return Ok(Vec::new()) };
        Ok(table.keyed_instances(&client, store, after, before).await?)
    }

    async fn prune(&self, store: &str, instance: &(String, String), before: Time) -> SqlResult<()> {
        let client = self.0.client().await?;
        let Some(table) = self.0.key_table(&client).await? else { return Ok(()) };
        Ok(table.prune(&client, store, instance, before).await?)
    }

    async fn can_use_a_store(&self) -> SqlResult<bool> {
        // Not from the pool, which calls may hold for long.
        let connection = self.0.server.connect().await.map_err(|cause| error(SqlErrorKind::Unavailable, cause))?;
        Ok(store_schema::is_open_to(&connection).await?)
    }
}
