//! Creates the `windlass` schema, and brings it up to date.

use tokio_postgres::Client;

use crate::postgres::message;

/// The statements that lead from each version to the next, starting from none.
const MIGRATIONS: [&str; 1] =
    [concat!(include_str!("tables.sql"), include_str!("leases.sql"), include_str!("commits.sql"))];
const OLDEST_SERVER: i32 = 140_000;

async fn version(client: &Client) -> Result<usize, tokio_postgres::Error> {
    // Not `to_regclass`, whose cache may not yet show what another host created while this one waited for the lock.
    let exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'windlass' AND tablename = 'format')";
    if !client.query_typed_one(exists, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let version: i32 = client.query_typed_one("SELECT version FROM windlass.format", &[]).await?.try_get(0)?;
    Ok(version.unsigned_abs() as usize)
}

/// Safe when hosts start together. The connection must be dropped after a failure.
pub(super) async fn prepare(client: &Client) -> Result<(), String> {
    let failed = |error: tokio_postgres::Error| message(&error);
    let facts = client
        .query_typed_one(
            "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding')",
            &[],
        )
        .await
        .map_err(failed)?;
    if facts.try_get::<_, i32>(0).map_err(failed)? < OLDEST_SERVER {
        return Err("windlass needs PostgreSQL 14 or later".into());
    }
    if !["UTF8", "SQL_ASCII"].contains(&facts.try_get(1).map_err(failed)?) {
        return Err("the database's encoding must be UTF8".into());
    }
    let mut found = version(client).await.map_err(failed)?;
    if found < MIGRATIONS.len() {
        client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock(hashtext('windlass schema'), 0)").await.map_err(failed)?;
        found = version(client).await.map_err(failed)?;
        // Even with IF NOT EXISTS, creating a schema takes a right that its owner may lack.
        let create = "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'windlass') THEN CREATE SCHEMA windlass; END IF; END $$";
        for step in [create].iter().chain(MIGRATIONS.iter().skip(found)).chain(&["COMMIT"]) {
            client
                .batch_execute(step)
                .await
                .map_err(|error| format!("cannot set up the `windlass` schema: {}", message(&error)))?;
        }
    }
    if found > MIGRATIONS.len() {
        return Err(format!(
            "its schema is version {found}, and this windlass knows up to {}; use a newer windlass",
            MIGRATIONS.len()
        ));
    }
    Ok(())
}
