//! A host's lease, renewed on a connection of its own. That session's advisory lock shows that the host is alive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_postgres::types::Type;
use windlass_core::Time;

use super::connections::Connections;
use crate::postgres::Connection;
use crate::store::{Lease, Owner, StoreError, StoreResult};

pub(super) struct PostgresLease {
    connections: Arc<Connections>,
    client: Mutex<Connection>,
    owner: Owner,
    term_micros: i64,
    has_left: AtomicBool,
}

impl PostgresLease {
    pub async fn join(connections: Arc<Connections>, host_id: String, term: Duration) -> StoreResult<Self> {
        let (client, term_micros) = (connections.dedicated().await?, term.as_micros() as i64);
        let joined = client
            .query_typed_one("SELECT windlass.join_as($1, $2)", &[(&host_id, Type::TEXT), (&term_micros, Type::INT8)])
            .await?;
        let epoch = joined.try_get::<_, Option<i64>>(0)?.ok_or_else(|| StoreError::HostIdInUse(host_id.clone()))?;
        let owner = Owner { host_id: host_id.into(), epoch: epoch as u64 };
        Ok(Self { connections, client: client.into(), owner, term_micros, has_left: AtomicBool::new(false) })
    }

    async fn client(&self) -> StoreResult<tokio::sync::MutexGuard<'_, Connection>> {
        let mut client = self.client.lock().await;
        if client.is_closed() {
            let fresh = self.connections.dedicated().await?;
            fresh.query_typed("SELECT windlass.hold($1)", &[(&(self.owner.epoch as i64), Type::INT8)]).await?;
            *client = fresh;
        }
        Ok(client)
    }
}

#[async_trait]
impl Lease for PostgresLease {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn renew(&self, loaded: u64) -> StoreResult<Time> {
        let (epoch, loaded) = (self.owner.epoch as i64, loaded as i64);
        let parameters = [(&epoch as _, Type::INT8), (&self.term_micros as _, Type::INT8), (&loaded as _, Type::INT8)];
        let renewed = self.client().await?.query_typed_one("SELECT windlass.renew($1, $2, $3)", &parameters).await?;
        renewed.try_get::<_, Option<Time>>(0)?.ok_or(StoreError::LeaseLost)
    }

    async fn leave(&self) -> StoreResult<()> {
        self.client()
            .await?
            .query_typed("SELECT windlass.leave($1)", &[(&(self.owner.epoch as i64), Type::INT8)])
            .await?;
        self.has_left.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        if !self.has_left.load(Relaxed) {
            self.connections.distrust();
        }
    }
}
