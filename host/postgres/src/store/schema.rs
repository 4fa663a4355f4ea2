//! Creates the `windlass` schema, and brings it up to date.

use std::time::Duration;

use itertools::Itertools;
use tokio_postgres::Client;
use tokio_postgres::types::Type;
use windlass_core::saved;
use windlass_store::{Details, Progress, StoreResult, tags_of_state};

use super::arguments::Upgraded;
use super::connections::Connections;
use super::rows;
use crate::message;

/// What leads from each version to the next, starting from none. A version drops the functions of the one before.
const MIGRATIONS: [&str; 2] = [include_str!("sql/format-1.sql"), include_str!("sql/format-2.sql")];
const FUNCTIONS: [&str; 8] = [
    include_str!("sql/types.sql"),
    include_str!("sql/counts.sql"),
    include_str!("sql/leases.sql"),
    include_str!("sql/mail.sql"),
    include_str!("sql/intake.sql"),
    include_str!("sql/commits.sql"),
    include_str!("sql/steps.sql"),
    include_str!("sql/upkeep.sql"),
];
const OLDEST_SERVER: i32 = 140_000;
/// Three seconds, in which a lease of the usual term is renewed twice.
const LOOKS_FOR_A_RENEWAL: usize = 30;
const UPGRADED_AT_ONCE: i64 = 250;

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL statement_timeout = 0;
    SET LOCAL synchronous_commit = on;
    SELECT pg_advisory_xact_lock(hashtext('windlass schema'), 0)";
/// Even with IF NOT EXISTS, creating a schema takes a right that its owner may lack.
const CREATE_SCHEMA: &str = "DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'windlass') THEN CREATE SCHEMA windlass; END IF; END $$";
/// All at once and first, so that a host of the older format that is at work can only lose a deadlock, not half of this.
const LOCK_TABLES: &str = "LOCK windlass.instance_rows, windlass.hosts, windlass.letters, windlass.received,
    windlass.parts, windlass.events, windlass.registers";

async fn version(client: &Client) -> Result<usize, tokio_postgres::Error> {
    // Not `to_regclass`, whose cache may not yet show what another host created while this one waited for the lock.
    let exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'windlass' AND tablename = 'format')";
    if !client.query_typed_one(exists, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let version: i32 = client.query_typed_one("SELECT version FROM windlass.format", &[]).await?.try_get(0)?;
    Ok(version.unsigned_abs() as usize)
}

async fn check_server(client: &Client) -> Result<(), String> {
    let facts = "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding')";
    let read = async {
        let facts = client.query_typed_one(facts, &[]).await?;
        Ok((facts.try_get::<_, i32>(0)?, facts.try_get::<_, String>(1)?))
    };
    let (server, encoding) = read.await.map_err(|error| message(&error))?;
    if server < OLDEST_SERVER {
        return Err("windlass needs PostgreSQL 14 or later".into());
    }
    if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
        return Err("the database's encoding must be UTF8".into());
    }
    Ok(())
}

async fn migrate(client: &Client) -> Result<(), tokio_postgres::Error> {
    client.batch_execute(BEGIN).await?;
    let found = version(client).await?;
    if found < MIGRATIONS.len() {
        let first = if found == 0 { CREATE_SCHEMA } else { LOCK_TABLES };
        for step in [first].iter().chain(&MIGRATIONS[found..]).chain(&FUNCTIONS) {
            client.batch_execute(step).await?;
        }
    }
    client.batch_execute("COMMIT").await
}

/// A host of the older format that renews its lease. An upgrade would stop it, and any command could begin one.
async fn running_host(client: &Client) -> Result<Option<String>, tokio_postgres::Error> {
    let live = async || -> Result<Vec<(String, String)>, tokio_postgres::Error> {
        let rows = client
            .query_typed("SELECT id, lease_until::text FROM windlass.hosts WHERE lease_until > now()", &[])
            .await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    };
    let before = live().await?;
    for _ in 0..LOOKS_FOR_A_RENEWAL {
        let now = live().await?;
        if now.is_empty() || version(client).await? == MIGRATIONS.len() {
            break;
        }
        if let Some((id, _)) = now.into_iter().find(|lease| !before.contains(lease)) {
            return Ok(Some(id));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(None)
}

/// Safe when hosts start together. The connection must be dropped after a failure.
pub(super) async fn prepare(client: &Client) -> Result<(), String> {
    check_server(client).await?;
    let found = version(client).await.map_err(|error| message(&error))?;
    if found > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        return Err(format!(
            "its schema is version {found}, and this windlass knows up to {known}; use a newer windlass"
        ));
    }
    if found == MIGRATIONS.len() {
        return Ok(());
    }
    if found > 0
        && let Some(host) = running_host(client).await.map_err(|error| message(&error))?
    {
        return Err(format!(
            "host `{host}` of an earlier release is running on it; stop all such hosts, and this release upgrades the store"
        ));
    }
    loop {
        match migrate(client).await {
            Err(error) if super::connections::has_lost_a_race(&error) => drop(client.batch_execute("ROLLBACK").await),
            migrated => {
                return migrated.map_err(|error| format!("cannot set up the `windlass` schema: {}", message(&error)));
            }
        }
    }
}

/// Gives the instances of format 1 what they lack, a few in each transaction. After a crash it goes on where it was.
pub(super) async fn upgrade_instances(connections: &Connections, progress: Progress<'_>) -> StoreResult<()> {
    let mut done = 0;
    let mut total = None;
    loop {
        let range = connections.query_one("SELECT upgraded_to, last_of_format_1 FROM windlass.format", &[]).await?;
        let after: i64 = rows::get(&range, "upgraded_to")?;
        let last: i64 = rows::get(&range, "last_of_format_1")?;
        if after >= last {
            return Ok(());
        }
        let bounds = [(&after as _, Type::INT8), (&last as _, Type::INT8)];
        if total.is_none() {
            let count = "SELECT count(*) FROM windlass.instance_rows WHERE serial > $1 AND serial <= $2";
            total = Some(rows::number(&connections.query_one(count, &bounds).await?, "count")?);
        }
        let page = format!(
            "SELECT * FROM windlass.loads WHERE serial > $1 AND serial <= $2 ORDER BY serial LIMIT {UPGRADED_AT_ONCE}"
        );
        let upgraded: Vec<_> = connections.query(&page, &bounds).await?.iter().map(upgraded).try_collect()?;
        let reached = upgraded.last().map_or(last, |instance| instance.serial);
        let kind = connections.types().await?.array("upgraded")?;
        connections.query("SELECT windlass.upgrade($1, $2)", &[(&upgraded, kind), (&reached, Type::INT8)]).await?;
        done += upgraded.len() as u64;
        progress(done, total.unwrap_or(done));
    }
}

fn upgraded(row: &tokio_postgres::Row) -> StoreResult<Upgraded> {
    let stored = rows::instance(row)?;
    let (tags, is_resumable) = tags_of_state(&stored.state, &stored.parts);
    Ok(Upgraded {
        serial: rows::get(row, "serial")?,
        tags: tags.iter().map(|tag| tag.0).collect(),
        details: is_resumable.then(|| saved::encode(&Details { is_resumable, ..Details::default() })),
    })
}
