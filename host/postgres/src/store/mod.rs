//! The store for many hosts: PostgreSQL 14 or later, in the schema `windlass`.

mod arguments;
mod batch;
mod commits;
mod connections;
mod intake;
mod lease;
mod reads;
mod rows;
mod schema;
mod transfer;
mod types;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use itertools::Itertools;
use tokio::sync::mpsc;
use tokio_postgres::types::Type;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use windlass_core::Time;
use windlass_store::*;

use self::batch::Batcher;
use self::connections::{Connections, Parameter, only};
use self::rows::{HEAD, get, number};
use crate::Server;

/// In the order of bytes, every name that starts with `$2` is before this.
const END_OF_PREFIX: &str = "$2 || '\u{10FFFF}'";

/// A store in PostgreSQL. Clones share its connections: six for requests, one for notices, and one for each lease.
#[derive(Clone)]
pub struct PostgresStore {
    connections: Arc<Connections>,
    batcher: Arc<Batcher>,
    listener: Arc<OnceLock<AbortOnDropHandle<()>>>,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE` or `host=HOST dbname=DATABASE …`, and creates or
    /// upgrades the schema. As in libpq, the `PG*` variables give what the string does not.
    ///
    /// # Errors
    /// If the URL, the login, the server's version or the schema's is wrong. No message shows the password.
    pub async fn connect(url: &str) -> StoreResult<Self> {
        Self::connect_with(url, &logged_progress()).await
    }

    /// Like [`connect`](Self::connect). `progress` hears of an upgrade.
    ///
    /// # Errors
    /// As there.
    pub async fn connect_with(url: &str, progress: Progress<'_>) -> StoreResult<Self> {
        // A standby may not yet show what was acknowledged.
        let server = Server::parse(url).map_err(StoreError::CannotOpen)?.without_standbys();
        let place = server.describe();
        let cannot_open = |cause: String| StoreError::CannotOpen(format!("{place}: {cause}"));
        async { schema::prepare(&*server.connect().await?).await }.await.map_err(cannot_open)?;
        let connections = Arc::new(Connections::new(server));
        schema::upgrade_instances(&connections, progress).await.map_err(|error| cannot_open(error.to_string()))?;
        Ok(Self { connections, batcher: Arc::default(), listener: Arc::default() })
    }

    /// It starts with the first claim, so that it runs on the async runtime that does the work, and only for a host.
    fn listen(&self) {
        let listen = || tokio::spawn(connections::listen(Arc::downgrade(&self.connections)));
        self.listener.get_or_init(|| AbortOnDropHandle::new(listen()));
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>> {
        let host_id = host_id.map_or_else(fresh_host_id, String::from);
        Ok(Box::new(lease::PostgresLease::join(self.connections.clone(), host_id, term).await?))
    }

    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        self.connections.hosts().await
    }

    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<Committed> {
        self.batcher.commit(&self.connections, owner.map(|owner| owner.epoch as i64), commit).await
    }

    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed> {
        self.listen();
        let except = claim.except.iter().map(|lane| &**lane).collect_vec();
        let asked: [Parameter<'_>; 6] = [
            (&(owner.epoch as i64), Type::INT8),
            (&i32::try_from(claim.limit).unwrap_or(i32::MAX), Type::INT4),
            (&i64::try_from(claim.bytes).unwrap_or(i64::MAX), Type::INT8),
            (&(Summary::MOST_CLAIMED_MAIL_BYTES as i64), Type::INT8),
            (&except, Type::TEXT_ARRAY),
            (&claim.mail_only, Type::BOOL),
        ];
        let statement = "SELECT * FROM windlass.claim_instances(my_epoch => $1, most => $2, most_bytes => $3,
            most_mail_bytes => $4, passed_over => $5, mail_only => $6)";
        let taken = self.connections.query_one(statement, &asked).await?;
        let serials = get::<Option<Vec<i64>>>(&taken, "serials")?.ok_or(StoreError::LeaseLost)?;
        let instances = if serials.is_empty() { Vec::new() } else { self.connections.claimed(&serials).await? };
        Ok(Claimed { instances, has_more: get(&taken, "has_more")?, next_due: get(&taken, "next_due")? })
    }

    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        let retry_at = blocked.as_ref().and_then(|blocked| blocked.retry_at);
        let reason = blocked.map(|blocked| blocked.reason.replace('\0', ""));
        let parameters: [Parameter<'_>; 3] =
            [(&(owner.epoch as i64), Type::INT8), (&reason, Type::TEXT), (&retry_at, Type::TIMESTAMPTZ)];
        let released = self.connections.by_key("SELECT windlass.release($3, $1, $2, $4, $5) AS due", key, &parameters);
        if let Some(due) = get(&only(released.await?)?, "due")? {
            self.connections.watchers.tell(&[Notice::Due(Some(due))]);
        }
        Ok(())
    }

    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>> {
        let owned = "SELECT tenant, id, posted FROM windlass.instance_rows WHERE owner = $1";
        let found = self.connections.query(owned, &[(&(owner.epoch as i64), Type::INT8)]).await?;
        found.iter().map(|row| Ok((rows::key(row)?, number(row, "posted")?))).collect()
    }

    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>> {
        let head = format!("SELECT {HEAD} FROM windlass.heads WHERE tenant = $1 AND id = $2");
        self.connections.by_key(&head, key, &[]).await?.first().map(rows::head).transpose()
    }

    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>> {
        let load = "SELECT * FROM windlass.load($1, $2)";
        self.connections.by_key(load, key, &[]).await?.first().map(rows::instance).transpose()
    }

    async fn letters(&self, key: &InstanceKey, tray: Tray, after: u64, limit: usize) -> StoreResult<Letters> {
        self.connections.letters(key, tray, after, limit).await
    }

    async fn receipt(&self, key: &InstanceKey, identity: Uuid) -> StoreResult<(Time, Option<Receipt>)> {
        self.connections.receipt(key, identity).await
    }

    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        self.connections.history(key, from, count).await
    }

    async fn archived(&self, key: &InstanceKey, ids: Vec<u64>) -> StoreResult<Vec<Part>> {
        let parts = "SELECT id, digest, windlass.bytes_of(bytes, digest) AS bytes FROM windlass.archive
            WHERE serial = (SELECT serial FROM windlass.instance_rows WHERE tenant = $1 AND id = $2) AND id = ANY ($3)
            ORDER BY id";
        let ids = ids.into_iter().map(|id| id as i64).collect_vec();
        let found = self.connections.by_key(parts, key, &[(&ids, Type::INT8_ARRAY)]).await?;
        found.iter().map(|row| Ok(Part { id: number(row, "id")?, payload: rows::payload(row, "bytes")? })).collect()
    }

    async fn members(&self, sets: Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>> {
        self.connections.members(&sets, window, limit).await
    }

    async fn count_members(&self, sets: Sets, window: Window) -> StoreResult<u64> {
        self.connections.count_members(&sets, window).await
    }

    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        let sums = "SELECT workflow, status, task, error_type, sum(count)::bigint AS count FROM windlass.counts
            WHERE tenant = $1 GROUP BY 1, 2, 3, 4 HAVING sum(count) > 0";
        let found = self.connections.query(sums, &[(&tenant, Type::TEXT)]).await?;
        found.iter().map(|row| Ok((rows::group(row)?, number(row, "count")?))).collect()
    }

    async fn tallies(&self, tenant: &str, prefix: &str) -> StoreResult<Vec<(String, i64)>> {
        let sums = format!(
            "SELECT name, sum(amount)::bigint AS amount FROM windlass.tallies
             WHERE tenant = $1 AND name >= $2 AND name < {END_OF_PREFIX} GROUP BY 1 HAVING sum(amount) <> 0 ORDER BY 1"
        );
        let found = self.connections.query(&sums, &[(&tenant, Type::TEXT), (&prefix, Type::TEXT)]).await?;
        found.iter().map(|row| Ok((get(row, "name")?, get(row, "amount")?))).collect()
    }

    async fn purge(&self, runs: Vec<Run>, force: bool) -> StoreResult<Vec<Run>> {
        let parameters: [Parameter<'_>; 5] = [
            (&runs.iter().map(|run| &*run.key.tenant).collect_vec(), Type::TEXT_ARRAY),
            (&runs.iter().map(|run| &*run.key.id).collect_vec(), Type::TEXT_ARRAY),
            (&runs.iter().map(|run| run.created_at).collect_vec(), Type::TIMESTAMPTZ_ARRAY),
            (&runs.iter().map(|run| run.posted as i64).collect_vec(), Type::INT8_ARRAY),
            (&force, Type::BOOL),
        ];
        let purge = "SELECT windlass.purge_runs($1, $2, $3, $4, $5) AS positions";
        let positions: Vec<i64> = get(&self.connections.query_one(purge, &parameters).await?, "positions")?;
        Ok(positions.into_iter().filter_map(|position| runs.get(position as usize - 1).cloned()).collect())
    }

    async fn forget_broadcasts(&self, tenant: Option<&str>, before: Time) -> StoreResult<bool> {
        let parameters: [Parameter<'_>; 2] =
            [(&tenant, Type::TEXT), (&before.max(Time::UNIX_EPOCH), Type::TIMESTAMPTZ)];
        let forget = "SELECT windlass.forget_events($1, $2) AS has_more";
        get(&self.connections.query_one(forget, &parameters).await?, "has_more")
    }

    async fn read(&self, name: &str) -> StoreResult<Option<Register>> {
        let read = "SELECT version, bytes FROM windlass.named_records WHERE name = $1";
        let found = self.connections.query(read, &[(&name, Type::TEXT)]).await?;
        let register = |row| Ok(Register { version: number(row, "version")?, bytes: rows::bytes(row, "bytes")? });
        found.first().map(register).transpose()
    }

    async fn write(&self, name: &str, expected: u64, bytes: Option<Bytes>) -> StoreResult<bool> {
        let parameters: [Parameter<'_>; 3] =
            [(&name, Type::TEXT), (&(expected as i64), Type::INT8), (&bytes.as_deref(), Type::BYTEA)];
        let write = "SELECT windlass.write_record($1, $2, $3) AS is_written";
        get(&self.connections.query_one(write, &parameters).await?, "is_written")
    }

    async fn create(&self, name: &str, record: Register) -> StoreResult<bool> {
        let parameters: [Parameter<'_>; 3] =
            [(&name, Type::TEXT), (&(record.version as i64), Type::INT8), (&&record.bytes[..], Type::BYTEA)];
        let create = "SELECT windlass.create_record($1, $2, $3) AS is_written";
        get(&self.connections.query_one(create, &parameters).await?, "is_written")
    }

    async fn names(&self, prefix: &str, after: &str, limit: usize) -> StoreResult<Vec<(String, u64)>> {
        let names = format!(
            "SELECT name, version FROM windlass.named_records
             WHERE name > $1 AND name >= $2 AND name < {END_OF_PREFIX} ORDER BY name LIMIT {}",
            limit.min(1 << 30)
        );
        let found = self.connections.query(&names, &[(&after, Type::TEXT), (&prefix, Type::TEXT)]).await?;
        found.iter().map(|row| Ok((get(row, "name")?, number(row, "version")?))).collect()
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()> {
        transfer::export(&*self.connections.dedicated().await?, &records).await
    }

    async fn import(&self, records: Vec<Record>) -> StoreResult<()> {
        transfer::import(&self.connections, &records).await
    }

    async fn compact(&self) -> StoreResult<()> {
        transfer::compact(&*self.connections.dedicated().await?).await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) {
        self.connections.watchers.add(watcher);
    }

    fn intake(&self) -> Option<&dyn Intake> {
        Some(&*self.connections)
    }

    fn describe(&self) -> String {
        self.connections.server.describe()
    }
}

impl std::fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.describe())
    }
}
