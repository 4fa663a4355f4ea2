//! The store for many hosts: PostgreSQL 14 or later, in the schema `windlass`.

mod batch;
mod connections;
mod lease;
mod rows;
mod schema;
mod transfer;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use itertools::Itertools;
use tokio::sync::mpsc;
use tokio_postgres::types::Type;
use tokio_util::task::AbortOnDropHandle;
use windlass_core::Time;

use self::batch::Batcher;
use self::connections::{Connections, Parameter};
use self::rows::{HEAD, by_serial, number, text};
use super::*;
use crate::postgres::Server;

/// A store in PostgreSQL. Clones share its connections: six for requests, one for notices, and one for each lease.
#[derive(Clone)]
pub struct PostgresStore {
    connections: Arc<Connections>,
    batcher: Arc<Batcher>,
    listener: Arc<OnceLock<AbortOnDropHandle<()>>>,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE` or `host=HOST dbname=DATABASE …`, and creates or
    /// migrates the schema. As in libpq, the `PG*` variables give what the string does not.
    ///
    /// # Errors
    /// If the URL, the login, the server's version or the schema's is wrong. No message shows the password.
    pub async fn connect(url: &str) -> StoreResult<Self> {
        let server = Server::parse(url).map_err(StoreError::CannotOpen)?;
        let prepare = async { schema::prepare(&*server.connect().await?).await };
        prepare.await.map_err(|cause| StoreError::CannotOpen(format!("{}: {cause}", server.describe())))?;
        Ok(Self { connections: Arc::new(Connections::new(server)), batcher: Arc::default(), listener: Arc::default() })
    }

    async fn by_key(
        &self,
        statement: &str,
        key: &InstanceKey,
        more: &[Parameter<'_>],
    ) -> StoreResult<Vec<tokio_postgres::Row>> {
        let (tenant, id) = (&*key.tenant, &*key.id);
        self.connections.query(statement, &[&[(&tenant as _, Type::TEXT), (&id as _, Type::TEXT)], more].concat()).await
    }

    async fn groups(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        let sums = "SELECT workflow, status, task, error_type, sum(count)::bigint AS count FROM windlass.counts
                    WHERE tenant = $1 GROUP BY 1, 2, 3, 4 HAVING sum(count) > 0";
        self.connections
            .query(sums, &[(&tenant, Type::TEXT)])
            .await?
            .iter()
            .map(|row| Ok((rows::group(row)?, number(row, "count")?)))
            .collect()
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn join(&self, host_id: Option<&str>, term: Duration) -> StoreResult<Box<dyn Lease>> {
        let host_id = host_id.map_or_else(fresh_host_id, String::from);
        Ok(Box::new(lease::PostgresLease::join(self.connections.clone(), host_id, term).await?))
    }

    async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        let hosts = "SELECT statement_timestamp() AS now, h.* FROM (SELECT) one LEFT JOIN windlass.hosts h ON true ORDER BY epoch";
        let (mut now, mut records) = (Time::default(), Vec::new());
        for row in self.connections.query(hosts, &[]).await? {
            now = row.try_get("now")?;
            if let Some(lease_until) = row.try_get("lease_until")? {
                let (id, epoch, loaded) = (text(&row, "id")?, number(&row, "epoch")?, number(&row, "loaded")?);
                records.push(HostRecord { id, epoch, started_at: row.try_get("started_at")?, lease_until, loaded });
            }
        }
        Ok((now, records))
    }

    async fn commit(&self, owner: Option<&Owner>, commit: Arc<Commit>) -> StoreResult<()> {
        self.batcher.commit(&self.connections, owner.map(|owner| owner.epoch as i64), commit).await
    }

    async fn claim(&self, owner: &Owner, claim: Claim) -> StoreResult<Claimed> {
        // Here, so that it runs on the async runtime that does the work, and only for a host that has any.
        self.listener.get_or_init(|| {
            AbortOnDropHandle::new(tokio::spawn(connections::listen(Arc::downgrade(&self.connections))))
        });
        let (epoch, limit, except) =
            (owner.epoch as i64, claim.limit as i32, claim.except.iter().map(|program| &**program).collect_vec());
        let asked: [Parameter<'_>; 4] =
            [(&epoch, Type::INT8), (&limit, Type::INT4), (&except, Type::TEXT_ARRAY), (&claim.mail_only, Type::BOOL)];
        let taken = self.connections.query_one("SELECT * FROM windlass.claim($1, $2, $3, $4)", &asked).await?;
        let serials = taken.try_get::<_, Option<Vec<i64>>>("serials")?.ok_or(StoreError::LeaseLost)?;
        let mut claimed = Claimed { instances: Vec::new(), next_due: taken.try_get("next_due")? };
        if serials.is_empty() {
            return Ok(claimed);
        }
        // In this order, so that the letters include all that the heads count.
        let those = [(&serials as _, Type::INT8_ARRAY)];
        let heads = self.connections.query("SELECT * FROM windlass.heads WHERE serial = ANY ($1)", &those).await?;
        let letters = self
            .connections
            .query("SELECT * FROM windlass.letters WHERE serial = ANY ($1) ORDER BY serial, number", &those)
            .await?;
        let mut letters = by_serial(&letters, rows::letter)?;
        for row in &heads {
            let (instance, mut letters) =
                (rows::instance(row)?, letters.remove(&number(row, "serial")?).unwrap_or_default());
            letters.retain(|letter| letter.number <= instance.head.summary.posted);
            claimed.instances.push((instance, letters));
        }
        Ok(claimed)
    }

    async fn release(&self, owner: &Owner, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        let release = "WITH released AS (
                UPDATE windlass.instance_rows SET owner = NULL, blocked = $4, wake_at = coalesce($5, wake_at),
                    seen = CASE WHEN $5 IS NULL THEN seen ELSE posted END
                WHERE tenant = $1 AND id = $2 AND owner = $3 RETURNING due_at)
            SELECT greatest(due_at, statement_timestamp()), CASE WHEN due_at <= statement_timestamp() THEN pg_notify('windlass', '') END
            FROM released WHERE due_at IS NOT NULL";
        let (epoch, retry_at) = (owner.epoch as i64, blocked.as_ref().and_then(|blocked| blocked.retry_at));
        let reason = blocked.map(|blocked| blocked.reason.replace('\0', ""));
        for row in self
            .by_key(release, key, &[(&epoch, Type::INT8), (&reason, Type::TEXT), (&retry_at, Type::TIMESTAMPTZ)])
            .await?
        {
            self.connections.watchers.tell(&[Notice::Due(row.try_get(0)?)]);
        }
        Ok(())
    }

    async fn owned(&self, owner: &Owner) -> StoreResult<Vec<(InstanceKey, u64)>> {
        let owned = "SELECT tenant, id, posted FROM windlass.instance_rows WHERE owner = $1";
        let found = self.connections.query(owned, &[(&(owner.epoch as i64), Type::INT8)]).await?;
        found.iter().map(|row| Ok((rows::key(row)?, number(row, "posted")?))).collect()
    }

    async fn head(&self, key: &InstanceKey) -> StoreResult<Option<Head>> {
        self.by_key(&format!("SELECT {HEAD} FROM windlass.heads WHERE tenant = $1 AND id = $2"), key, &[])
            .await?
            .first()
            .map(rows::head)
            .transpose()
    }

    async fn load(&self, key: &InstanceKey) -> StoreResult<Option<StoredInstance>> {
        self.by_key("SELECT * FROM windlass.heads WHERE tenant = $1 AND id = $2", key, &[])
            .await?
            .first()
            .map(rows::instance)
            .transpose()
    }

    async fn letters(&self, key: &InstanceKey, after: u64) -> StoreResult<Vec<StoredLetter>> {
        let letters = "SELECT * FROM windlass.letters_after($1, $2, $3)";
        self.by_key(letters, key, &[(&(after as i64), Type::INT8)]).await?.iter().map(rows::letter).collect()
    }

    async fn post(&self, post: Post) -> StoreResult<Delivery> {
        let letter: [Parameter<'_>; 3] =
            [(&post.identity, Type::UUID), (&&post.body[..], Type::BYTEA), (&post.revives, Type::BOOL)];
        let posted =
            self.by_key("SELECT delivery FROM windlass.post($1, $2, $3, $4, $5, NULL)", &post.to, &letter).await?;
        Ok(match posted.first().map(|row| row.try_get(0)).transpose()? {
            Some("stored") => Delivery::Stored,
            Some("duplicate") => Delivery::Duplicate,
            Some("ended") => Delivery::Ended,
            _ => Delivery::NotFound,
        })
    }

    async fn broadcast(&self, broadcast: Broadcast) -> StoreResult<Option<u64>> {
        let topics = |only_retained: bool| {
            broadcast
                .routes
                .iter()
                .filter(|route| route.retained || !only_retained)
                .map(|route| route.topic.0)
                .collect_vec()
        };
        let parameters: [Parameter<'_>; 7] = [
            (&&*broadcast.tenant, Type::TEXT),
            (&broadcast.identity, Type::UUID),
            (&&broadcast.body[..], Type::BYTEA),
            (&topics(false), Type::UUID_ARRAY),
            (&topics(true), Type::UUID_ARRAY),
            (&broadcast.routed_by.0, Type::TEXT),
            (&(broadcast.routed_by.1 as i64), Type::INT8),
        ];
        let reached = self
            .connections
            .query_one("SELECT windlass.broadcast_alone($1, $2, $3, $4, $5, $6, $7)", &parameters)
            .await?;
        reached
            .try_get::<_, Option<i64>>(0)?
            .map(|reached| reached.try_into().map_err(|_| StoreError::StaleRoutes))
            .transpose()
    }

    async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let batches = "SELECT h.first, h.bytes FROM windlass.instance_rows i, LATERAL (
                SELECT first, bytes FROM windlass.history WHERE serial = i.serial AND first < $4 AND first >= (
                    SELECT coalesce(max(first), 0) FROM windlass.history WHERE serial = i.serial AND first <= $3)) h
            WHERE i.tenant = $1 AND i.id = $2 ORDER BY h.first";
        let [from, until] = [from, from.saturating_add(count)].map(|index| i64::try_from(index).unwrap_or(i64::MAX));
        let found = self.by_key(batches, key, &[(&from, Type::INT8), (&until, Type::INT8)]).await?;
        found
            .iter()
            .map(|row| Ok(HistoryBatch { first: number(row, "first")?, bytes: row.try_get("bytes")? }))
            .collect()
    }

    async fn list(&self, tenant: &str, selector: &Selector, after: Option<Cursor>, limit: usize) -> StoreResult<Page> {
        let groups = self
            .groups(tenant)
            .await?
            .iter()
            .filter(|(group, _)| selector.covers(group))
            .map(|(group, _)| group.digest(tenant))
            .collect_vec();
        let newest = format!(
            "SELECT {HEAD} FROM windlass.heads WHERE serial = ANY (ARRAY(
                SELECT m.serial FROM unnest($1) g (id), LATERAL (
                    SELECT created_at, serial FROM windlass.instance_rows
                    WHERE group_id = g.id AND created_at >= coalesce($2, '-infinity') AND (created_at, serial) < (coalesce($3, 'infinity'), $4)
                    ORDER BY created_at DESC, serial DESC LIMIT $5) m
                ORDER BY m.created_at DESC, m.serial DESC LIMIT $5))
            ORDER BY created_at DESC, serial DESC"
        );
        let upper = selector.upper_bound(after);
        let (before, serial) = (
            upper.and_then(|upper| Time::from_timestamp_micros(upper.created_micros)),
            upper.map_or(0, |upper| upper.serial as i64),
        );
        let parameters: [Parameter<'_>; 5] = [
            (&groups, Type::UUID_ARRAY),
            (&selector.since, Type::TIMESTAMPTZ),
            (&before, Type::TIMESTAMPTZ),
            (&serial, Type::INT8),
            (&(limit as i64 + 1), Type::INT8),
        ];
        let found = self.connections.query(&newest, &parameters).await?;
        let heads: Vec<Head> = found.iter().take(limit).map(rows::head).try_collect()?;
        let last = found.get(limit.wrapping_sub(1)).zip(heads.last()).filter(|_| found.len() > limit);
        let next = last.map(|(row, head)| {
            number(row, "serial")
                .map(|serial| Cursor { created_micros: head.summary.created_at.timestamp_micros(), serial })
        });
        Ok(Page { next: next.transpose()?, heads })
    }

    async fn counts(&self, tenant: &str) -> StoreResult<Vec<(Group, u64)>> {
        self.groups(tenant).await
    }

    async fn purge(&self, keys: Vec<InstanceKey>) -> StoreResult<Vec<InstanceKey>> {
        let (tenants, ids): (Vec<_>, Vec<_>) = keys.iter().map(|key| (&*key.tenant, &*key.id)).unzip();
        let purged = self
            .connections
            .query_one("SELECT windlass.purge($1, $2)", &[(&tenants, Type::TEXT_ARRAY), (&ids, Type::TEXT_ARRAY)])
            .await?;
        Ok(purged
            .try_get::<_, Vec<i64>>(0)?
            .into_iter()
            .filter_map(|position| keys.get(position as usize - 1).cloned())
            .collect())
    }

    async fn forget_broadcasts(&self, before: Time) -> StoreResult<bool> {
        Ok(self
            .connections
            .query_one("SELECT windlass.tidy($1)", &[(&before.max(Time::UNIX_EPOCH), Type::TIMESTAMPTZ)])
            .await?
            .try_get(0)?)
    }

    async fn read(&self, name: &str) -> StoreResult<Option<Register>> {
        let found = self
            .connections
            .query("SELECT version, bytes FROM windlass.registers WHERE name = $1", &[(&name, Type::TEXT)])
            .await?;
        found
            .first()
            .map(|row| {
                Ok(Register { version: number(row, "version")?, bytes: row.try_get::<_, Vec<u8>>("bytes")?.into() })
            })
            .transpose()
    }

    async fn write(&self, name: &str, expected: u64, bytes: Vec<u8>) -> StoreResult<bool> {
        let write = match expected {
            0 => "INSERT INTO windlass.registers VALUES ($1, $2 + 1, $3) ON CONFLICT DO NOTHING RETURNING 1",
            _ => {
                "UPDATE windlass.registers SET version = $2 + 1, bytes = $3 WHERE name = $1 AND version = $2 RETURNING 1"
            }
        };
        let written = self
            .connections
            .query(write, &[(&name, Type::TEXT), (&(expected as i64), Type::INT8), (&bytes, Type::BYTEA)])
            .await?;
        Ok(!written.is_empty())
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> StoreResult<()> {
        transfer::export(&*self.connections.dedicated().await?, &records).await
    }

    async fn import(&self, records: Vec<Record>) -> StoreResult<()> {
        transfer::import(&*self.connections.dedicated().await?, &records).await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) {
        self.connections.watchers.add(watcher);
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
