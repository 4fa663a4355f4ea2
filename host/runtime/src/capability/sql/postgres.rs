//! `sql` on PostgreSQL. A transaction is read-only until a statement wants to write, so a role that can only read
//! needs no key table.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{Object, Pool};
use futures_util::{StreamExt, TryStreamExt};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use windlass_core::Time;

use super::postgres_values::{Parameter, column};
use super::{
    Backend, CallKey, KEY_TABLE, Ran, Recorded, Rows, Savepoint, SqlError, SqlErrorKind, SqlResult, Statement,
    Transaction, Upgrade, add_row, error,
};
use crate::postgres::{Server, message, pool_message};

const CONNECTIONS: usize = 16;
/// The rows of a batch that are on their way at once.
const PIPELINED: usize = 256;
const CREATE_KEY_TABLE: &str = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('windlass_calls'));
    CREATE TABLE IF NOT EXISTS windlass_calls (
        key text PRIMARY KEY, store text NOT NULL, tenant text NOT NULL, instance text NOT NULL,
        input_digest text NOT NULL, output text, created_at timestamptz NOT NULL);
    CREATE INDEX IF NOT EXISTS windlass_calls_by_instance ON windlass_calls (store, tenant, instance); COMMIT";
/// What a function called by the guest can leave behind, and a rollback does not undo.
const RESET: &str = "SET SESSION AUTHORIZATION DEFAULT; RESET ALL; CLOSE ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
    SELECT pg_advisory_unlock_all();
    DO $$ DECLARE prepared text; BEGIN
        FOR prepared IN SELECT name FROM pg_prepared_statements WHERE from_sql LOOP EXECUTE format('DEALLOCATE %I', prepared); END LOOP;
    END $$";
/// Any other statement could end the transaction or change the session.
const READING: [&str; 6] = ["select", "with", "values", "table", "explain", "show"];
const WRITING: [&str; 15] = [
    "insert", "update", "delete", "merge", "truncate", "call", "do", "lock", "notify", "create", "alter", "drop",
    "comment", "refresh", "analyze",
];

pub(super) struct Postgres(Arc<Shared>);

struct Shared {
    server: Server,
    pool: Pool,
    has_key_table: AtomicBool,
}

struct PostgresTransaction {
    shared: Arc<Shared>,
    /// Absent only while it is dropped.
    client: Option<Object>,
    timeout: Duration,
    is_writing: bool,
    /// A statement of the guest has run, and may have taken locks or changed settings.
    has_run: bool,
    /// A request is on its way, so the connection cannot simply be reset.
    is_busy: bool,
    /// A transaction has begun, and the session has not been reset since.
    is_open: bool,
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(cause: tokio_postgres::Error) -> Self {
        let kind = match cause.code().map(SqlState::code) {
            Some("42501") => SqlErrorKind::Denied,
            Some(code) if code.starts_with("23") => SqlErrorKind::Constraint,
            Some(code) if code.starts_with("54") => SqlErrorKind::TooLarge,
            Some("55P03" | "25P03" | "25006") => SqlErrorKind::Unavailable,
            Some(code) if ["08", "40", "53", "57", "58"].iter().any(|class| code.starts_with(class)) => {
                SqlErrorKind::Unavailable
            }
            None if cause.is_closed()
                || std::error::Error::source(&cause).is_some_and(|source| source.is::<std::io::Error>()) =>
            {
                SqlErrorKind::Unavailable
            }
            _ => SqlErrorKind::Invalid,
        };
        error(kind, windlass_core::problem::shortened(&message(&cause), 2000))
    }
}

/// The statement's first word, after comments and brackets.
fn keyword(mut text: &str) -> String {
    let mut depth = 0_usize;
    loop {
        text = match text.as_bytes() {
            [b'/', b'*', ..] => {
                depth += 1;
                &text[2..]
            }
            [b'*', b'/', ..] if depth > 0 => {
                depth -= 1;
                &text[2..]
            }
            [_, ..] if depth > 0 => &text[text.ceil_char_boundary(1)..],
            [b'-', b'-', ..] => text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
            [first, ..] if first.is_ascii_whitespace() || *first == b'(' => &text[1..],
            _ => {
                return text
                    .chars()
                    .take_while(char::is_ascii_alphabetic)
                    .take(20)
                    .collect::<String>()
                    .to_ascii_lowercase();
            }
        };
    }
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self, String> {
        let server = Server::parse(url)?;
        Ok(Self(Arc::new(Shared { pool: server.pool(CONNECTIONS, ""), server, has_key_table: AtomicBool::new(false) })))
    }
}

impl Shared {
    async fn client(&self) -> SqlResult<Object> {
        self.pool.get().await.map_err(|cause| error(SqlErrorKind::Unavailable, pool_message(&cause)))
    }

    async fn has_key_table(&self, client: &Object) -> SqlResult<bool> {
        if !self.has_key_table.load(Relaxed) {
            let found = client.query_typed_one("SELECT to_regclass('windlass_calls') IS NOT NULL", &[]).await?;
            self.has_key_table.store(found.try_get(0)?, Relaxed);
        }
        Ok(self.has_key_table.load(Relaxed))
    }

    async fn recorded(&self, client: &Object, key: &CallKey) -> SqlResult<Option<Recorded>> {
        if !self.has_key_table(client).await? {
            return Ok(None);
        }
        let found = client
            .query_typed_opt(
                "SELECT input_digest, output FROM windlass_calls WHERE key = $1",
                &[(&key.key, Type::TEXT)],
            )
            .await;
        let row = found.inspect_err(|_| self.has_key_table.store(false, Relaxed))?;
        row.map(|row| Ok(Recorded { input_digest: row.try_get(0)?, output: row.try_get(1)? })).transpose()
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn connect(&self, timeout: Duration) -> SqlResult<Box<dyn Transaction>> {
        let client = Some(self.0.client().await?);
        Ok(Box::new(PostgresTransaction {
            shared: self.0.clone(),
            client,
            timeout,
            is_writing: false,
            has_run: false,
            is_busy: false,
            is_open: false,
        }))
    }

    async fn keyed_instances(
        &self,
        store: &str,
        (tenant, instance): &(String, String),
        before: Time,
    ) -> SqlResult<Vec<(String, String)>> {
        let client = self.0.client().await?;
        if !self.0.has_key_table(&client).await? {
            return Ok(Vec::new());
        }
        let page = "SELECT DISTINCT tenant, instance FROM windlass_calls
                    WHERE store = $1 AND (tenant, instance) > ($2, $3) AND created_at < $4 ORDER BY 1, 2 LIMIT 500";
        let rows = client.query(page, &[&store, tenant, instance, &before]).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    async fn prune(&self, store: &str, (tenant, instance): &(String, String), before: Time) -> SqlResult<()> {
        let delete =
            "DELETE FROM windlass_calls WHERE store = $1 AND tenant = $2 AND instance = $3 AND created_at < $4";
        Ok(self.0.client().await?.execute(delete, &[&store, tenant, instance, &before]).await.map(drop)?)
    }
}

impl PostgresTransaction {
    fn client(&self) -> &Object {
        self.client.as_ref().expect("it is taken only on drop")
    }

    /// The server ends the transaction of a host that has frozen or gone.
    fn begin(&self, is_open: bool, mode: &str) -> String {
        let (limit_ms, end) =
            (self.timeout.as_millis().clamp(1, i32::MAX as u128), if is_open { "ROLLBACK;" } else { "" });
        format!(
            "{end} BEGIN ISOLATION LEVEL READ COMMITTED {mode}; SET LOCAL statement_timeout = {limit_ms}; SET LOCAL idle_in_transaction_session_timeout = {limit_ms}"
        )
    }

    /// Marks the connection as busy for as long as `request` is under way.
    async fn busy<T>(&mut self, request: impl AsyncFnOnce(&Self) -> SqlResult<T>) -> SqlResult<T> {
        if self.is_busy {
            return Err(error(SqlErrorKind::Invalid, "the transaction was given up after a result that was too large"));
        }
        self.is_busy = true;
        let result = request(self).await;
        self.is_busy = result.as_ref().is_err_and(|error| error.kind == SqlErrorKind::TooLarge);
        result
    }

    async fn insert_key(&self, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade> {
        let (client, mut is_open) = (self.client(), self.is_open);
        if !self.shared.has_key_table.load(Relaxed) {
            if self.is_open {
                client.batch_execute("ROLLBACK").await?;
            }
            if !self.shared.has_key_table(client).await? {
                client.batch_execute(CREATE_KEY_TABLE).await.map_err(|cause| {
                    let cause = SqlError::from(cause);
                    error(
                        cause.kind,
                        format!("cannot create the key table `{KEY_TABLE}`: {}; create it beforehand", cause.message),
                    )
                })?;
            }
            is_open = false;
        }
        let insert =
            "INSERT INTO windlass_calls VALUES ($1, $2, $3, $4, $5, NULL, $6) ON CONFLICT DO NOTHING RETURNING 1";
        let store = &*key.store;
        let values: [(&(dyn tokio_postgres::types::ToSql + Sync), Type); 6] = [
            (&key.key, Type::TEXT),
            (&store, Type::TEXT),
            (&key.tenant, Type::TEXT),
            (&key.instance, Type::TEXT),
            (&key.input_digest, Type::TEXT),
            (&key.at, Type::TIMESTAMPTZ),
        ];
        client.batch_execute(&self.begin(is_open, "READ WRITE")).await?;
        let inserted = client
            .query_typed_opt(insert, &values)
            .await
            .inspect_err(|_| self.shared.has_key_table.store(false, Relaxed))?;
        if inserted.is_none() {
            return Ok(self.shared.recorded(client, key).await?.map_or(Upgrade::Stale, Upgrade::Recorded));
        }
        if savepoints > 0 {
            client.batch_execute(&vec![Savepoint::Open.statement(); savepoints].join(";")).await?;
        }
        Ok(Upgrade::Writing)
    }

    async fn execute(&self, statement: &Statement) -> Result<SqlResult<(Rows, u64)>, tokio_postgres::Error> {
        let (client, prepared) = (self.client(), self.client().prepare(&statement.text).await?);
        let columns = prepared.columns().iter().map(|column| column.name().into()).collect();
        let (mut rows, mut bytes, mut changed) = (Rows { columns, rows: Vec::new() }, 0, 0);
        if let Some(given) = statement.parameters.iter().map(Vec::len).find(|given| *given != prepared.params().len()) {
            let wanted = prepared.params().len();
            return Ok(Err(error(
                SqlErrorKind::Invalid,
                format!("the statement takes {wanted} parameters, and {given} were given"),
            )));
        }
        if !statement.wants_rows {
            let executions: Vec<_> = statement
                .parameters
                .iter()
                .map(|row| client.execute_raw(&prepared, row.iter().map(Parameter)))
                .collect();
            let mut executions = futures_util::stream::iter(executions).buffered(PIPELINED);
            while let Some(count) = executions.try_next().await? {
                changed += count;
            }
            return Ok(Ok((rows, changed)));
        }
        for parameters in statement.parameters.iter() {
            let mut found = std::pin::pin!(client.query_raw(&prepared, parameters.iter().map(Parameter)).await?);
            while let Some(row) = found.try_next().await? {
                let values = (0..row.len()).map(|index| column(&row, index)).collect::<SqlResult<_>>();
                if let Err(error) = values.and_then(|values| add_row(&mut rows, &mut bytes, values)) {
                    return Ok(Err(error));
                }
            }
        }
        Ok(Ok((rows, changed)))
    }
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn begin_reading(&mut self, key: &CallKey) -> SqlResult<Option<Recorded>> {
        let begin = self.begin(false, "READ ONLY");
        self.is_open = true;
        self.busy(async |this| {
            this.client().batch_execute(&begin).await?;
            // A role that cannot see the table cannot have written to it.
            match this.shared.recorded(this.client(), key).await {
                Err(error) if error.kind == SqlErrorKind::Denied => {
                    Ok(this.client().batch_execute(&this.begin(true, "READ ONLY")).await.map(|()| None)?)
                }
                result => result,
            }
        })
        .await
    }

    async fn begin_writing(&mut self, key: &CallKey, savepoints: usize) -> SqlResult<Upgrade> {
        // Writing takes a new transaction, which would lack them.
        if self.has_run {
            return Ok(Upgrade::Stale);
        }
        let upgrade = self.busy(async |this| this.insert_key(key, savepoints).await).await;
        (self.is_open, self.is_writing) = (true, matches!(upgrade, Ok(Upgrade::Writing)));
        upgrade
    }

    async fn run(&mut self, statement: Statement) -> SqlResult<Ran> {
        let keyword = keyword(&statement.text);
        let reads = READING.contains(&keyword.as_str());
        if !reads && !WRITING.contains(&keyword.as_str()) || statement.text.to_ascii_lowercase().contains(KEY_TABLE) {
            return Err(error(
                SqlErrorKind::Denied,
                format!(
                    "this `{}` statement is not known or not allowed: transactions, session settings, COPY, grants and the key table are the host's",
                    keyword.to_uppercase()
                ),
            ));
        }
        if !reads && !self.is_writing {
            return Ok(Ran::WantsToWrite);
        }
        let ran = self
            .busy(async |this| match this.execute(&statement).await {
                Err(cause) if !this.is_writing && cause.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                    Ok(Ran::WantsToWrite)
                }
                // A function that a SELECT calls can write, so nothing says that a statement has not.
                result => result?.map(|(rows, changed)| Ran::Done { rows, changed, wrote: this.is_writing }),
            })
            .await;
        self.has_run |= matches!(ran, Ok(Ran::Done { .. }));
        ran
    }

    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()> {
        self.busy(async |this| Ok(this.client().batch_execute(action.statement()).await?)).await
    }

    async fn end_reading(mut self: Box<Self>, key: &CallKey) -> SqlResult<Option<Recorded>> {
        self.busy(async |this| Ok(this.client().batch_execute(&format!("ROLLBACK; {RESET}")).await?)).await?;
        self.is_open = false;
        self.busy(async |this| this.shared.recorded(this.client(), key).await).await
    }

    async fn commit(mut self: Box<Self>, key: &CallKey, output: String) -> SqlResult<()> {
        self.busy(async |this| {
            let client = this.client();
            // The guest's settings must not apply to the host's last statements. If the transaction has failed, so does this.
            client.batch_execute("RESET role; RESET search_path; SET LOCAL synchronous_commit = DEFAULT").await?;
            let record = "UPDATE windlass_calls SET output = $2 WHERE key = $1 RETURNING 1";
            client.query_typed_one(record, &[(&key.key, Type::TEXT), (&output, Type::TEXT)]).await?;
            Ok(client.batch_execute(&format!("COMMIT; {RESET}")).await?)
        })
        .await?;
        self.is_open = false;
        Ok(())
    }
}

impl Drop for PostgresTransaction {
    fn drop(&mut self) {
        let (Some(client), Ok(executor)) = (self.client.take(), tokio::runtime::Handle::try_current()) else { return };
        if !self.is_busy && !self.is_open {
            return;
        }
        let (is_busy, tls) = (self.is_busy, self.shared.server.tls.clone());
        // It goes back to the pool only once it is known to be clean.
        let mut client = Unclean(Some(client));
        executor.spawn(async move {
            let Some(connection) = &client.0 else { return };
            let clean = async {
                if is_busy {
                    drop(connection.cancel_token().cancel_query(tls).await);
                    return false;
                }
                connection.batch_execute(&format!("ROLLBACK; {RESET}")).await.is_ok()
            };
            if tokio::time::timeout(Duration::from_secs(5), clean).await == Ok(true) {
                client.0.take();
            }
        });
    }
}

/// Closes its connection, rather than let it go back to the pool.
struct Unclean(Option<Object>);

impl Drop for Unclean {
    fn drop(&mut self) {
        self.0.take().map(Object::take);
    }
}

#[cfg(test)]
mod tests {
    use super::keyword;

    #[test]
    fn comments_hide_no_keyword() {
        assert_eq!(keyword("-- select\r /* a /* select */ é */ ( COMMIT"), "commit");
        assert_eq!(keyword("; commit"), "");
    }
}
