//! One call's transaction. Until it holds the call's key, each statement runs in a read-only savepoint. So a role
//! that can only read needs no key table, and a call that goes on to write keeps its locks and settings.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::Shared;
use super::fault::{Fault, Outcome};
use super::keys::KeyTable;
use super::resetting;
use super::statements::{execute, plainly_writes};
use super::store_schema::LEAVE_OFF_PATH;
use crate::{CallKey, Ran, Recorded, Savepoint, SqlErrorKind, SqlResult, Statement, Transaction, Upgrade, error};
use windlass_postgres::{Connection, Pooled, Suspect};

const CLEANING_TIME: Duration = Duration::from_secs(5);
/// A commit must be as durable as the save that follows it, whatever the guest or the server's defaults say.
const COMMIT_DURABLY: &str = "SET LOCAL synchronous_commit TO DEFAULT;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') IN ('off', 'local')";

pub(super) struct PostgresTransaction {
    shared: Arc<Shared>,
    /// Absent only while it is dropped.
    client: Option<Pooled>,
    timeout: Duration,
    key_table: Option<KeyTable>,
    /// The guest has run something, and may have taken locks or changed settings.
    is_used: bool,
    /// A transaction has begun, and the session has not been reset since.
    is_open: bool,
    /// A request is on its way, so the connection cannot simply be reset.
    is_busy: bool,
    /// The server takes no writes. A new connection may lead to one that does.
    is_misplaced: bool,
}

impl PostgresTransaction {
    pub fn new(shared: Arc<Shared>, client: Pooled, timeout: Duration) -> Self {
        Self {
            shared,
            client: Some(client),
            timeout,
            key_table: None,
            is_used: false,
            is_open: false,
            is_busy: false,
            is_misplaced: false,
        }
    }

    fn client(&self) -> &Connection {
        self.client.as_ref().expect("it is taken only on drop")
    }

    /// With these limits, the server ends the transaction of a host that has frozen or gone.
    fn opening(&self) -> String {
        let limit_ms = self.timeout.as_millis().clamp(1, i32::MAX as u128);
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {limit_ms};
             SET LOCAL idle_in_transaction_session_timeout = {limit_ms}; {LEAVE_OFF_PATH}"
        )
    }

    /// Marks the connection as busy for as long as `request` is under way.
    async fn busy<T>(&mut self, request: impl AsyncFnOnce(&mut Self) -> Outcome<T>) -> SqlResult<T> {
        if self.is_busy {
            return Err(error(SqlErrorKind::Invalid, "the transaction was given up after a result that was too large"));
        }
        self.is_busy = true;
        let outcome = request(self).await;
        self.is_busy = outcome.as_ref().is_err_and(Fault::is_flood);
        self.is_misplaced |= outcome.as_ref().is_err_and(Fault::is_refused_write);
        Ok(outcome?)
    }

    async fn open(&mut self, key: &CallKey) -> Outcome<Option<Recorded>> {
        self.key_table = self.shared.key_table(self.client()).await?;
        let arrival = resetting::arrival(self.client()).await?;
        self.is_open = true;
        let client = self.client();
        let opening = self.opening();
        let first = format!("{opening}; {arrival}");
        let Some(table) = &self.key_table else { return Ok(client.batch_execute(&first).await.map(|()| None)?) };
        let (opened, recorded) = tokio::join!(biased; client.batch_execute(&first), table.recorded(client, key));
        opened?;
        match recorded {
            // A role that cannot see the table cannot have written to it.
            Err(fault) if fault.is(&SqlState::INSUFFICIENT_PRIVILEGE) => {}
            Err(fault) if fault.is(&SqlState::UNDEFINED_TABLE) => {
                self.key_table = None;
                self.shared.key_table.lock().take();
            }
            recorded => return recorded,
        }
        self.client().batch_execute(&format!("ROLLBACK; {opening}")).await?;
        Ok(None)
    }

    async fn claim_at_start(&mut self, key: &CallKey) -> Outcome<Option<Recorded>> {
        if let Some(table) = &self.key_table {
            return table.claim(self.client(), key).await;
        }
        let table = KeyTable::create(self.client()).await?;
        // Other calls need not wait for this one to end.
        self.client().batch_execute(&format!("COMMIT; {}", self.opening())).await?;
        self.key_table.insert(table).clone().claim(self.client(), key).await
    }

    /// The role and the search path that the guest has chosen are set aside meanwhile.
    async fn claim_midway(&mut self, key: &CallKey) -> Outcome<Option<Recorded>> {
        let client = self.client();
        let (chosen, ()) = tokio::try_join!(
            biased;
            client.query_typed_one("SELECT current_setting('role'), current_setting('search_path')", &[]),
            client.batch_execute("SET LOCAL role TO DEFAULT"),
        )?;
        // One that this transaction has created may be gone, with a savepoint that was rolled back.
        let lasting = self.shared.key_table.lock().clone();
        let table = match lasting {
            Some(table) => table,
            None => KeyTable::create(client).await?,
        };
        let recorded = table.claim(client, key).await?;
        let role: &str = chosen.try_get(0)?;
        let path: &str = chosen.try_get(1)?;
        let restore = "SELECT set_config('role', $1, true), set_config('search_path', $2, true)";
        client.execute_typed(restore, &[(&role, Type::TEXT), (&path, Type::TEXT)]).await?;
        self.key_table = Some(table);
        Ok(recorded)
    }

    /// Closing a read-only savepoint lets the transaction write again.
    async fn read(&mut self, statement: &Statement) -> Outcome<Ran> {
        let client = self.client();
        let (opened, outcome) = tokio::join!(
            biased;
            client.batch_execute("SAVEPOINT windlass_read; SET LOCAL transaction_read_only = on"),
            execute(client, statement),
        );
        opened?;
        match outcome {
            Ok((rows, changed)) => {
                client.batch_execute("RELEASE windlass_read").await?;
                self.is_used = true;
                Ok(Ran::Done { rows, changed, wrote: false })
            }
            Err(fault) if fault.is_flood() => Err(fault),
            Err(fault) => {
                // If the connection has ended, the first fault says why.
                let undone = client.batch_execute("ROLLBACK TO windlass_read; RELEASE windlass_read").await;
                if undone.is_ok() && fault.is_refused_write() { Ok(Ran::WantsToWrite) } else { Err(fault) }
            }
        }
    }

    async fn close(&mut self, how: &str) -> Outcome<()> {
        resetting::leave(self.client(), how).await?;
        self.is_open = false;
        Ok(())
    }
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn begin(&mut self, key: &CallKey) -> SqlResult<Option<Recorded>> {
        self.busy(async |this| this.open(key).await).await
    }

    async fn begin_writing(&mut self, key: &CallKey, _: usize) -> SqlResult<Upgrade> {
        let claim = async |this: &mut Self| {
            if this.is_used { this.claim_midway(key).await } else { this.claim_at_start(key).await }
        };
        Ok(self.busy(claim).await?.map_or(Upgrade::Writing, Upgrade::Recorded))
    }

    async fn run(&mut self, statement: Statement, is_writing: bool) -> SqlResult<Ran> {
        let plainly_writes = plainly_writes(&statement.text)?;
        if is_writing {
            let (rows, changed) = self.busy(async |this| execute(this.client(), &statement).await).await?;
            // A function that a SELECT calls can write, so nothing says that a statement has not.
            Ok(Ran::Done { rows, changed, wrote: true })
        } else if plainly_writes {
            Ok(Ran::WantsToWrite)
        } else {
            self.busy(async |this| this.read(&statement).await).await
        }
    }

    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()> {
        self.is_used = true;
        self.busy(async |this| Ok(this.client().batch_execute(action.statement()).await?)).await
    }

    async fn end_reading(mut self: Box<Self>, key: &CallKey, has_completed: bool) -> SqlResult<Option<Recorded>> {
        self.busy(async |this| {
            // `pg_notify` needs no write, and yet a commit.
            this.close(if has_completed { "COMMIT" } else { "ROLLBACK" }).await?;
            let Some(table) = this.shared.key_table(this.client()).await? else { return Ok(None) };
            table.recorded(this.client(), key).await
        })
        .await
    }

    async fn commit(mut self: Box<Self>, key: &CallKey, output: String) -> SqlResult<()> {
        let table = self.key_table.clone().ok_or_else(|| error(SqlErrorKind::Invalid, "the call holds no key"))?;
        let settings = format!("SET LOCAL role TO DEFAULT; {COMMIT_DURABLY}");
        self.busy(async |this| {
            let client = this.client();
            // If the transaction has failed, so does this.
            tokio::try_join!(biased; client.batch_execute(&settings), table.record(client, key, &output))?;
            // A COMMIT that failed would hand a pooler's session on before it is reset.
            this.close("SET CONSTRAINTS ALL IMMEDIATE; COMMIT").await
        })
        .await
    }
}

impl Drop for PostgresTransaction {
    fn drop(&mut self) {
        let Some(client) = self.client.take().map(Suspect::new) else { return };
        if self.is_misplaced {
            return self.shared.pool.close_idle();
        }
        if !self.is_busy && !self.is_open {
            return client.give_back();
        }
        let Ok(executor) = tokio::runtime::Handle::try_current() else { return };
        let is_busy = self.is_busy;
        let tls = self.shared.server.tls.clone();
        let clean = async move {
            if is_busy {
                drop(client.cancel_token().cancel_query(tls).await);
            } else if resetting::leave(&client, "ROLLBACK").await.is_ok() {
                client.give_back();
            }
        };
        executor.spawn(async { tokio::time::timeout(CLEANING_TIME, clean).await });
    }
}
