//! The key table. The host names it with its schema, so that no search path of a guest can lead elsewhere.

use std::sync::Arc;

use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};
use windlass_core::Time;

use super::fault::Outcome;
use super::store_schema::LEAVE_OFF_PATH;
use crate::{CallKey, KEY_TABLE, Recorded, SqlError, SqlErrorKind, error};

const CREATE: &str = "CREATE TABLE windlass_calls (
        key text PRIMARY KEY, store text NOT NULL, tenant text NOT NULL, instance text NOT NULL,
        input_digest text NOT NULL, output text, created_at timestamptz NOT NULL);
    CREATE INDEX windlass_calls_by_instance ON windlass_calls (store, tenant, instance)";
/// Not `to_regclass`, whose cache may not yet show what another has created while this one waited for the lock.
const FIND: &str = "SELECT format('%I.windlass_calls', nspname)
    FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = 'windlass_calls' AND nspname = ANY (current_schemas(false))
    ORDER BY array_position(current_schemas(false), nspname) LIMIT 1";

#[derive(Clone)]
pub(super) struct KeyTable(Arc<str>);

impl KeyTable {
    /// The first on the search path.
    pub async fn find(client: &Client) -> Outcome<Option<Self>> {
        let found = client.query_typed_opt(FIND, &[]).await?;
        Ok(found.map(|row| row.try_get::<_, &str>(0).map(|name| Self(name.into()))).transpose()?)
    }

    /// Creates it within the open transaction, unless another has been quicker.
    pub async fn create(client: &Client) -> Outcome<Self> {
        let lock = "SAVEPOINT windlass_table; SET LOCAL search_path TO DEFAULT;
            SELECT pg_advisory_xact_lock(hashtext('windlass_calls'))";
        client.batch_execute(lock).await?;
        if let Some(table) = Self::find(client).await? {
            client.batch_execute("ROLLBACK TO windlass_table; RELEASE windlass_table").await?;
            return Ok(table);
        }
        let cannot_create = |cause: SqlError| {
            let message = format!("cannot create the key table `{KEY_TABLE}`: {}; create it beforehand", cause.message);
            error(cause.kind, message)
        };
        match client.batch_execute(&format!("{LEAVE_OFF_PATH}; {CREATE}; RELEASE windlass_table")).await {
            Ok(()) => {}
            Err(cause) if cause.code().is_some_and(|state| ["42501", "3F000"].contains(&state.code())) => {
                return Err(cannot_create(cause.into()).into());
            }
            Err(cause) => return Err(cause.into()),
        }
        let misplaced = || cannot_create(error(SqlErrorKind::Invalid, "it is not on the search path")).into();
        Self::find(client).await?.ok_or_else(misplaced)
    }

    pub async fn recorded(&self, client: &Client, key: &CallKey) -> Outcome<Option<Recorded>> {
        let select = format!("SELECT input_digest, output FROM {} WHERE key = $1", self.0);
        let Some(row) = client.query_typed_opt(&select, &[(&key.key, Type::TEXT)]).await? else { return Ok(None) };
        Ok(Some(Recorded { input_digest: row.try_get(0)?, output: row.try_get(1)? }))
    }

    /// Inserts the key, after waiting for any rival that holds it. If that has committed, this is what it left.
    pub async fn claim(&self, client: &Client, key: &CallKey) -> Outcome<Option<Recorded>> {
        let insert = format!("INSERT INTO {} VALUES ($1, $2, $3, $4, $5, NULL, $6) ON CONFLICT DO NOTHING", self.0);
        let store = &*key.store;
        let values: [(&(dyn ToSql + Sync), Type); 6] = [
            (&key.key, Type::TEXT),
            (&store, Type::TEXT),
            (&key.tenant, Type::TEXT),
            (&key.instance, Type::TEXT),
            (&key.input_digest, Type::TEXT),
            (&key.at, Type::TIMESTAMPTZ),
        ];
        if client.execute_typed(&insert, &values).await? == 1 {
            return Ok(None);
        }
        let vanished = || error(SqlErrorKind::Unavailable, "the call's key is taken, but cannot be read").into();
        self.recorded(client, key).await?.map(Some).ok_or_else(vanished)
    }

    pub async fn record(&self, client: &Client, key: &CallKey, output: &str) -> Result<(), tokio_postgres::Error> {
        let update = format!("UPDATE {} SET output = $2 WHERE key = $1 RETURNING 1", self.0);
        client.query_typed_one(&update, &[(&key.key, Type::TEXT), (&output, Type::TEXT)]).await.map(drop)
    }

    pub async fn keyed_instances(
        &self,
        client: &Client,
        store: &str,
        after: &(String, String),
        before: Time,
    ) -> Result<Vec<(String, String)>, tokio_postgres::Error> {
        let page = format!(
            "SELECT DISTINCT tenant, instance FROM {}
             WHERE store = $1 AND (tenant, instance) > ($2, $3) AND created_at < $4 ORDER BY 1, 2 LIMIT 500",
            self.0
        );
        let rows = client.query_typed(&page, &selection(&store, after, &before)).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    pub async fn prune(
        &self,
        client: &Client,
        store: &str,
        instance: &(String, String),
        before: Time,
    ) -> Result<(), tokio_postgres::Error> {
        let delete =
            format!("DELETE FROM {} WHERE store = $1 AND tenant = $2 AND instance = $3 AND created_at < $4", self.0);
        client.execute_typed(&delete, &selection(&store, instance, &before)).await.map(drop)
    }
}

fn selection<'a>(
    store: &'a &str,
    (tenant, instance): &'a (String, String),
    before: &'a Time,
) -> [(&'a (dyn ToSql + Sync), Type); 4] {
    [(store, Type::TEXT), (tenant, Type::TEXT), (instance, Type::TEXT), (before, Type::TIMESTAMPTZ)]
}
