//! A host's lease, renewed on a connection of its own. The server's process for it shows that the host is alive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_postgres::Row;
use tokio_postgres::types::Type;
use windlass_core::Time;
use windlass_store::{Lease, Owner, Report, StoreError, StoreResult};

use super::connections::{Connections, Parameter, only};
use super::rows::get;
use crate::Connection;

pub(super) struct PostgresLease {
    connections: Arc<Connections>,
    /// Absent after a failure, and while it is in use: a request that is given up takes it along.
    client: Mutex<Option<Connection>>,
    owner: Owner,
    term_micros: i64,
    has_left: AtomicBool,
}

impl PostgresLease {
    pub async fn join(connections: Arc<Connections>, host_id: String, term: Duration) -> StoreResult<Self> {
        let client = connections.dedicated().await?;
        let term_micros = term.as_micros() as i64;
        let parameters: [Parameter<'_>; 2] = [(&host_id, Type::TEXT), (&term_micros, Type::INT8)];
        let joined = connections.query_on(&client, "SELECT windlass.join_store($1, $2) AS epoch", &parameters).await?;
        let epoch: Option<i64> = get(&only(joined)?, "epoch")?;
        let epoch = epoch.ok_or_else(|| StoreError::HostIdInUse(host_id.clone()))?;
        connections.near_epochs.lock().push(epoch);
        let owner = Owner { host_id: host_id.into(), epoch: epoch as u64 };
        Ok(Self { connections, client: Some(client).into(), owner, term_micros, has_left: AtomicBool::new(false) })
    }

    async fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Row> {
        let mut idle = self.client.lock().await;
        let client = match idle.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => self.connections.dedicated().await?,
        };
        let rows = self.connections.query_on(&client, statement, parameters).await?;
        *idle = Some(client);
        only(rows)
    }
}

#[async_trait]
impl Lease for PostgresLease {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn renew(&self, report: Report) -> StoreResult<Time> {
        let parameters: [Parameter<'_>; 4] = [
            (&(self.owner.epoch as i64), Type::INT8),
            (&self.term_micros, Type::INT8),
            (&(report.loaded as i64), Type::INT8),
            (&&report.bytes[..], Type::BYTEA),
        ];
        let renewed = self.query("SELECT windlass.renew_lease($1, $2, $3, $4) AS now", &parameters).await?;
        get::<Option<Time>>(&renewed, "now")?.ok_or(StoreError::LeaseLost)
    }

    async fn leave(&self) -> StoreResult<()> {
        self.query("SELECT windlass.leave_store($1)", &[(&(self.owner.epoch as i64), Type::INT8)]).await?;
        self.has_left.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        self.connections.near_epochs.lock().retain(|epoch| *epoch != self.owner.epoch as i64);
        if !self.has_left.load(Relaxed) {
            self.connections.distrust();
        }
    }
}
