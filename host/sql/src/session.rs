//! The transactions of one call, and the rules that hold for every kind of database.

use std::sync::Arc;
use std::time::Duration;

use windlass_core::{ErrorKind, Problem};

use super::{
    CallKey, Database, Ran, Recorded, Reservation, Rows, Savepoint, SqlError, SqlErrorKind, SqlHabit, SqlResult,
    SqlValue, Statement, Transaction, Upgrade, error,
};

/// Why the host stops a guest in the middle of its call.
#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    #[error("the call has committed before")]
    Committed(String),
    #[error("the call has committed before, with other input")]
    OtherInput,
    /// Only a new run can go on, holding this database for writing from its first statement on.
    #[error("another writer has changed what the call read from database `{0}`, so it has written nothing")]
    Stale(Arc<str>),
}

impl Interruption {
    pub fn other_input_problem() -> Problem {
        Problem::new(ErrorKind::Validation, "this call has already committed its SQL writes, with other input")
            .with_status(409)
    }
}

pub(super) struct Open {
    name: Arc<str>,
    pub database: Database,
    pub transaction: Box<dyn Transaction>,
    savepoints: usize,
    /// If it holds the call's key, the number of savepoints that the key lies within.
    key_depth: Option<usize>,
    /// A statement of the guest has written.
    pub has_written: bool,
}

/// With no grant, every statement is denied.
#[derive(Default)]
pub struct SqlSession {
    pub(super) grant: Option<Grant>,
    pub(super) open: Vec<Open>,
}

/// What one run of a call may do with SQL.
pub struct Grant {
    pub databases: Vec<(Arc<str>, Database)>,
    pub key: CallKey,
    pub timeout: Duration,
    pub may_write: bool,
    /// It has HTTP, or a folder that it can change.
    pub can_reach_outside: bool,
    pub habit: Arc<SqlHabit>,
    /// The database that an earlier run of this call wanted to write to.
    pub writes_to: Option<Arc<str>>,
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

impl Grant {
    pub(super) fn replay(&self, recorded: Recorded) -> Interruption {
        if recorded.input_digest == self.key.input_digest {
            Interruption::Committed(recorded.output)
        } else {
            Interruption::OtherInput
        }
    }

    fn reservation(&self, database: &str) -> Option<Reservation> {
        match &self.writes_to {
            Some(written) => (**written == *database).then_some(Reservation::Everyone),
            None => self.habit.reservation(database, self.can_reach_outside).filter(|_| self.may_write),
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.habit.note_end();
    }
}

impl Open {
    async fn begin_writing(&mut self, grant: &Grant) -> Result<(), Stop> {
        match self.transaction.begin_writing(&grant.key, self.savepoints).await? {
            Upgrade::Writing => self.key_depth = Some(self.savepoints),
            Upgrade::Recorded(recorded) => return Err(Stop::Interrupt(grant.replay(recorded))),
            Upgrade::Stale => return Err(Stop::Interrupt(Interruption::Stale(self.name.clone()))),
        }
        Ok(())
    }

    async fn savepoint(&mut self, action: Savepoint) -> SqlResult<()> {
        let depth = match action {
            Savepoint::Open => Some(self.savepoints + 1).filter(|depth| *depth <= 100),
            Savepoint::Release | Savepoint::Rollback => self.savepoints.checked_sub(1),
        };
        let depth = depth.ok_or_else(|| error(SqlErrorKind::Invalid, "savepoints nest from 0 to 100 deep"))?;
        self.transaction.savepoint(action).await?;
        self.savepoints = depth;
        if self.key_depth > Some(depth) {
            // Every write came after the key, so a rollback that undoes the key leaves a call that has only read.
            self.key_depth = matches!(action, Savepoint::Release).then_some(depth);
            self.has_written &= self.key_depth.is_some();
        }
        Ok(())
    }
}

impl SqlSession {
    pub fn new(grant: Grant) -> Self {
        Self { grant: Some(grant), open: Vec::new() }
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
        let mut transaction = database.backend.connect(grant.timeout).await?;
        // A call that waited for one database while it held another could deadlock with its opposite.
        let holds_another = self.is_writing() || self.open.iter().any(|open| open.transaction.is_reserved());
        if let Some(reservation) = grant.reservation(name).filter(|_| !holds_another) {
            transaction.reserve(reservation).await;
        }
        if let Some(recorded) = transaction.begin(&grant.key).await? {
            return Err(Stop::Interrupt(grant.replay(recorded)));
        }
        // The call that it waited for may have shown that the function only reads.
        if grant.reservation(name).is_none() {
            transaction.unreserve(0).await?;
        }
        let database = database.clone();
        self.open.push(Open {
            name: name.clone(),
            database,
            transaction,
            savepoints: 0,
            key_depth: None,
            has_written: false,
        });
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
            let open = &mut self.open[index];
            match open.transaction.run(statement.clone(), open.key_depth.is_some()).await? {
                Ran::Done { rows, changed, wrote } => {
                    open.has_written |= wrote;
                    return Ok((rows, changed));
                }
                Ran::WantsToWrite => self.begin_writing(index).await?,
            }
        }
    }

    async fn begin_writing(&mut self, index: usize) -> Result<(), Stop> {
        let Some(grant) = self.grant.as_ref().filter(|grant| grant.may_write) else {
            return Err(denied("a call in a `repeatable` task may not write".into()));
        };
        if let Some(Open { name: written, .. }) = self.open.iter().find(|open| open.key_depth.is_some()) {
            return Err(denied(format!("a call can write to one database, and this one writes to `{written}`")));
        }
        grant.habit.note_write(&self.open[index].name);
        for (_, other) in self.open.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            other.transaction.unreserve(other.savepoints).await?;
        }
        let begun = self.open[index].begin_writing(grant).await;
        if begun.is_err() {
            // Whatever state it is in, it must not be used or committed.
            self.open.remove(index);
        }
        begun
    }

    async fn savepoint_action(&mut self, database: &str, action: Savepoint) -> Result<(), Stop> {
        let index = self.transaction(database).await?;
        Ok(self.open[index].savepoint(action).await?)
    }

    pub(super) fn is_writing(&self) -> bool {
        self.open.iter().any(|open| open.key_depth.is_some())
    }
}

/// The outer error stops the guest.
pub type Answer<T> = Result<SqlResult<T>, Interruption>;

fn answer<T>(result: Result<T, Stop>) -> Answer<T> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Error(error)) => Ok(Err(error)),
        Err(Stop::Interrupt(interruption)) => Err(interruption),
    }
}

/// What a guest can ask.
impl SqlSession {
    pub async fn query(&mut self, database: &str, statement: String, parameters: Vec<SqlValue>) -> Answer<Rows> {
        answer(self.run(database, statement, vec![parameters], true).await.map(|(rows, _)| rows))
    }

    pub async fn batch(&mut self, database: &str, statement: String, rows: Vec<Vec<SqlValue>>) -> Answer<u64> {
        answer(self.run(database, statement, rows, false).await.map(|(_, changed)| changed))
    }

    pub async fn open_savepoint(&mut self, database: &str) -> Answer<()> {
        answer(self.savepoint_action(database, Savepoint::Open).await)
    }

    pub async fn release_savepoint(&mut self, database: &str) -> Answer<()> {
        answer(self.savepoint_action(database, Savepoint::Release).await)
    }

    pub async fn roll_back_savepoint(&mut self, database: &str) -> Answer<()> {
        answer(self.savepoint_action(database, Savepoint::Rollback).await)
    }
}
