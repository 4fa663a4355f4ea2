//! A host's lease, renewed on a connection of its own. If that is direct, its end shows that the host is gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_postgres::Row;
use tokio_postgres::types::Type;
use windlass_core::Time;
use windlass_store::{Lease, Owner, Report, StoreError, StoreResult};

use super::connections::{Connections, Parameter, failed, only};
use super::rows::get;
use crate::Connection;

const FAREWELL_TIME: Duration = Duration::from_secs(30);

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
        let is_direct = client.is_direct().await.map_err(failed)?;
        let parameters: [Parameter<'_>; 3] =
            [(&host_id, Type::TEXT), (&term_micros, Type::INT8), (&is_direct, Type::BOOL)];
        let join = "SELECT windlass.join_store($1, $2, $3) AS epoch";
        let joined = connections.query_on(&client, join, &parameters).await?;
        let epoch: Option<i64> = get(&only(joined)?, "epoch")?;
        let epoch = epoch.ok_or_else(|| StoreError::HostIdInUse(host_id.clone()))?;
        connections.near_epochs.lock().push(epoch);
        let owner = Owner { host_id: host_id.into(), epoch: epoch as u64 };
        Ok(Self { connections, client: Some(client).into(), owner, term_micros, has_left: AtomicBool::new(false) })
    }

    /// `$1` is the epoch, and `$2` whether the connection is direct.
    async fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> StoreResult<Row> {
        let mut idle = self.client.lock().await;
        let client = match idle.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => self.connections.dedicated().await?,
        };
        let is_direct = client.is_direct().await.map_err(failed)?;
        let first: [Parameter<'_>; 2] = [(&(self.owner.epoch as i64), Type::INT8), (&is_direct, Type::BOOL)];
        let rows = self.connections.query_on(&client, statement, &[&first, parameters].concat()).await?;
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
        let parameters: [Parameter<'_>; 3] =
            [(&self.term_micros, Type::INT8), (&(report.loaded as i64), Type::INT8), (&&report.bytes[..], Type::BYTEA)];
        let renewed = self.query("SELECT windlass.renew_lease($1, $2, $3, $4, $5) AS now", &parameters).await?;
        get::<Option<Time>>(&renewed, "now")?.ok_or(StoreError::LeaseLost)
    }

    async fn leave(&self) -> StoreResult<()> {
        self.query("SELECT windlass.leave_store($1)", &[]).await?;
        self.has_left.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        self.connections.near_epochs.lock().retain(|epoch| *epoch != self.owner.epoch as i64);
        if self.has_left.load(Relaxed) {
            return;
        }
        self.connections.distrust();
        if let (Some(client), Ok(executor)) = (self.client.get_mut().take(), tokio::runtime::Handle::try_current()) {
            let farewell = give_up_id(client, self.owner.epoch as i64);
            executor.spawn(async { tokio::time::timeout(FAREWELL_TIME, farewell).await });
        }
    }
}

/// A pooler hides the end of a connection, so a host that lives to join again says that its id is free.
async fn give_up_id(client: Connection, epoch: i64) -> Result<(), tokio_postgres::Error> {
    if !client.is_direct().await? {
        let free = "UPDATE windlass.hosts SET backend = NULL WHERE epoch = $1";
        client.execute_typed(free, &[(&epoch, Type::INT8)]).await?;
    }
    Ok(())
}
