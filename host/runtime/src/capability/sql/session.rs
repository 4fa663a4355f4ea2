//! The transactions of one call, and the rules that hold for every kind of database.

use std::sync::Arc;
use std::time::Duration;

use windlass_core::{ErrorKind, Problem};

use super::{
    CallKey, Database, Ran, Recorded, Rows, Savepoint, SqlError, SqlErrorKind, SqlResult, SqlValue, Statement,
    Transaction, Upgrade, error,
};
use crate::sandbox::bindings::windlass::activity::sql::Host;

/// Why the host stops a guest in the middle of its call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Interruption {
    #[error("the call has committed before")]
    Committed(String),
    #[error("the call has committed before, with other input")]
    OtherInput,
    /// It must start again, holding this database for writing from its first statement on.
    #[error("the call read data that has changed since")]
    Stale(Arc<str>),
}

impl Interruption {
    pub fn other_input_problem() -> Problem {
        Problem::new(ErrorKind::Validation, "this call has already committed its SQL writes, with other input")
            .with_status(409)
    }
}

struct Open {
    name: Arc<str>,
    transaction: Box<dyn Transaction>,
    /// It holds the call's key.
    is_writing: bool,
    /// A statement of the guest has written.
    has_written: bool,
    savepoints: usize,
}

/// With no grant, every statement is denied.
#[derive(Default)]
pub(crate) struct SqlSession {
    grant: Option<Grant>,
    open: Vec<Open>,
}

struct Grant {
    databases: Vec<(Arc<str>, Database)>,
    key: CallKey,
    timeout: Duration,
    may_write: bool,
    /// The database that the call is expected to write to, and so holds for writing from its first statement on.
    writes_to: Option<Arc<str>>,
}

enum Stop {
    Error(SqlError),
    Interrupt(Interruption),
}

impl From<SqlError> for Stop {
    fn from(error: SqlError) -> Self {
        Self::Error(error)
    }
}

fn denied(message: String) -> Stop {
    error(SqlErrorKind::Denied, message).into()
}

fn replay(key: &CallKey, recorded: Recorded) -> Interruption {
    if recorded.input_digest == key.input_digest {
        Interruption::Committed(recorded.output)
    } else {
        Interruption::OtherInput
    }
}

impl Open {
    async fn begin_writing(&mut self, key: &CallKey) -> Result<(), Stop> {
        match self.transaction.begin_writing(key, self.savepoints).await? {
            Upgrade::Writing => self.is_writing = true,
            Upgrade::Recorded(recorded) => return Err(Stop::Interrupt(replay(key, recorded))),
            Upgrade::Stale => return Err(Stop::Interrupt(Interruption::Stale(self.name.clone()))),
        }
        Ok(())
    }
}

impl SqlSession {
    pub fn new(
        databases: Vec<(Arc<str>, Database)>,
        key: CallKey,
        timeout: Duration,
        may_write: bool,
        writes_to: Option<Arc<str>>,
    ) -> Self {
        Self { grant: Some(Grant { databases, key, timeout, may_write, writes_to }), open: Vec::new() }
    }

    /// The index of the database's transaction, which its first use begins.
    async fn transaction(&mut self, name: &str) -> Result<usize, Stop> {
        if let Some(index) = self.open.iter().position(|open| &*open.name == name) {
            return Ok(index);
        }
        let granted = self
            .grant
            .as_ref()
            .and_then(|grant| Some((grant, grant.databases.iter().find(|(granted, _)| &**granted == name)?)));
        let Some((grant, (name, database))) = granted else {
            return Err(denied(format!(
                "database `{}` is not granted to this component",
                windlass_core::problem::shortened(name, 100)
            )));
        };
        let transaction = database.backend.connect(grant.timeout).await?;
        let mut open = Open { name: name.clone(), transaction, is_writing: false, has_written: false, savepoints: 0 };
        if grant.may_write && grant.writes_to.as_ref() == Some(name) && !self.is_writing() {
            open.begin_writing(&grant.key).await?;
        } else if let Some(recorded) = open.transaction.begin_reading(&grant.key).await? {
            return Err(Stop::Interrupt(replay(&grant.key, recorded)));
        }
        self.open.push(open);
        Ok(self.open.len() - 1)
    }

    async fn run(
        &mut self,
        database: &str,
        text: String,
        parameters: Vec<Vec<SqlValue>>,
        wants_rows: bool,
    ) -> Result<(Rows, u64), Stop> {
        let index = self.transaction(database).await?;
        let statement = Statement { text: text.into(), parameters: parameters.into(), wants_rows };
        loop {
            if let Ran::Done { rows, changed, wrote } = self.open[index].transaction.run(statement.clone()).await? {
                self.open[index].has_written |= wrote;
                return Ok((rows, changed));
            }
            let Some(grant) = self.grant.as_ref().filter(|grant| grant.may_write) else {
                return Err(denied("a call in a `repeatable` task may not write".into()));
            };
            if let Some(Open { name: written, .. }) = self.open.iter().find(|open| open.is_writing) {
                return Err(denied(format!("a call can write to one database, and this one writes to `{written}`")));
            }
            if let Err(stop) = self.open[index].begin_writing(&grant.key).await {
                // Whatever state it is in, it must not be used or committed.
                self.open.remove(index);
                return Err(stop);
            }
        }
    }

    async fn savepoint_action(&mut self, database: &str, action: Savepoint) -> Result<(), Stop> {
        let index = self.transaction(database).await?;
        let open = &mut self.open[index];
        let depth = match action {
            Savepoint::Open => Some(open.savepoints + 1).filter(|depth| *depth <= 100),
            Savepoint::Release | Savepoint::Rollback => open.savepoints.checked_sub(1),
        };
        let depth = depth.ok_or_else(|| error(SqlErrorKind::Invalid, "savepoints nest from 0 to 100 deep"))?;
        open.transaction.savepoint(action).await?;
        open.savepoints = depth;
        Ok(())
    }

    /// The database that the call has written to.
    pub fn written(&self) -> Option<Arc<str>> {
        self.open.iter().find(|open| open.has_written).map(|open| open.name.clone())
    }

    pub fn is_writing(&self) -> bool {
        self.open.iter().any(|open| open.is_writing)
    }

    /// Commits if there is an `output`, and otherwise rolls back.
    pub async fn finish(self, output: Option<&str>) -> Result<Option<Interruption>, SqlError> {
        let holds_key = self.is_writing();
        let Some(Grant { key, .. }) = self.grant else { return Ok(None) };
        for open in self.open {
            match output {
                Some(output) if open.has_written => open.transaction.commit(&key, output.into()).await?,
                // The guest may have seen a rival's writes and drawn the wrong conclusion.
                _ if !holds_key => {
                    if let Ok(Some(recorded)) = open.transaction.end_reading(&key).await {
                        return Ok(Some(replay(&key, recorded)));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

fn answer<T>(result: Result<T, Stop>) -> wasmtime::Result<SqlResult<T>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Error(error)) => Ok(Err(error)),
        Err(Stop::Interrupt(interruption)) => Err(interruption.into()),
    }
}

impl Host for SqlSession {
    async fn query(
        &mut self,
        database: String,
        statement: String,
        parameters: Vec<SqlValue>,
    ) -> wasmtime::Result<SqlResult<Rows>> {
        answer(self.run(&database, statement, vec![parameters], true).await.map(|(rows, _)| rows))
    }

    async fn execute(
        &mut self,
        database: String,
        statement: String,
        parameters: Vec<SqlValue>,
    ) -> wasmtime::Result<SqlResult<u64>> {
        self.batch(database, statement, vec![parameters]).await
    }

    async fn batch(
        &mut self,
        database: String,
        statement: String,
        rows: Vec<Vec<SqlValue>>,
    ) -> wasmtime::Result<SqlResult<u64>> {
        answer(self.run(&database, statement, rows, false).await.map(|(_, changed)| changed))
    }

    async fn savepoint(&mut self, database: String) -> wasmtime::Result<SqlResult<()>> {
        answer(self.savepoint_action(&database, Savepoint::Open).await)
    }

    async fn release_savepoint(&mut self, database: String) -> wasmtime::Result<SqlResult<()>> {
        answer(self.savepoint_action(&database, Savepoint::Release).await)
    }

    async fn rollback_savepoint(&mut self, database: String) -> wasmtime::Result<SqlResult<()>> {
        answer(self.savepoint_action(&database, Savepoint::Rollback).await)
    }
}
