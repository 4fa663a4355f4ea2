//! The key table.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Connection, OptionalExtension, Result, params};
use windlass_core::Time;

use crate::{CallKey, Recorded};

const CREATE_KEY_TABLE: &str = "CREATE TABLE IF NOT EXISTS windlass_calls (
    key TEXT PRIMARY KEY, store TEXT NOT NULL, tenant TEXT NOT NULL, instance TEXT NOT NULL,
    input_digest TEXT NOT NULL, output TEXT, created_at TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS windlass_calls_by_instance ON windlass_calls (store, tenant, instance)";

fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn has_key_table(connection: &Connection) -> Result<bool> {
    connection.query_row("SELECT count(*) > 0 FROM sqlite_master WHERE name = 'windlass_calls'", [], |row| row.get(0))
}

pub(super) fn recorded(connection: &Connection, key: &str) -> Result<Option<Recorded>> {
    if !has_key_table(connection)? {
        return Ok(None);
    }
    let read = |row: &rusqlite::Row<'_>| Ok(Recorded { input_digest: row.get(0)?, output: row.get(1)? });
    connection.query_row("SELECT input_digest, output FROM windlass_calls WHERE key = ?1", [key], read).optional()
}

pub(super) fn insert(connection: &Connection, key: &CallKey) -> Result<()> {
    connection.execute_batch(CREATE_KEY_TABLE)?;
    let values = params![key.key, &*key.store, key.tenant, key.instance, key.input_digest, stamp(key.at)];
    connection.execute("INSERT INTO windlass_calls VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?6)", values).map(drop)
}

pub(super) fn record(connection: &Connection, key: &str, output: &str) -> Result<()> {
    connection.execute("UPDATE windlass_calls SET output = ?2 WHERE key = ?1", [key, output]).map(drop)
}

pub(super) fn keyed_instances(
    connection: &Connection,
    store: &str,
    (tenant, instance): &(String, String),
    before: Time,
) -> Result<Vec<(String, String)>> {
    if !has_key_table(connection)? {
        return Ok(Vec::new());
    }
    let mut statement = connection.prepare(
        "SELECT DISTINCT tenant, instance FROM windlass_calls
         WHERE store = ?1 AND (tenant, instance) > (?2, ?3) AND created_at < ?4 ORDER BY 1, 2 LIMIT 500",
    )?;
    let rows = statement.query(params![store, tenant, instance, stamp(before)])?;
    rows.map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
}

pub(super) fn prune(
    connection: &Connection,
    store: &str,
    (tenant, instance): &(String, String),
    before: Time,
) -> Result<()> {
    let delete = "DELETE FROM windlass_calls WHERE store = ?1 AND tenant = ?2 AND instance = ?3 AND created_at < ?4";
    connection.execute(delete, params![store, tenant, instance, stamp(before)]).map(drop)
}
