//! The `sql` import.

use windlass_sql::{Interruption, Rows, SqlError, SqlErrorKind, SqlResult, SqlValue};

use crate::bindings::windlass::activity::sql;
use crate::body::NO_GRANTS;
use crate::guest::Guest;

type Answer<T> = wasmtime::Result<Result<T, sql::Error>>;

/// The two enums have the same variants.
macro_rules! same_value {
    ($value:expr, $from:path => $to:path) => {{
        use {$from as From, $to as To};
        match $value {
            From::Null => To::Null,
            From::Boolean(flag) => To::Boolean(flag),
            From::Integer(number) => To::Integer(number),
            From::Real(number) => To::Real(number),
            From::Text(text) => To::Text(text),
            From::Blob(bytes) => To::Blob(bytes),
            From::Decimal(text) => To::Decimal(text),
            From::Json(text) => To::Json(text),
        }
    }};
}

fn parameters(row: Vec<sql::Value>) -> Vec<SqlValue> {
    row.into_iter().map(|value| same_value!(value, sql::Value => SqlValue)).collect()
}

fn rows(Rows { columns, rows }: Rows) -> sql::Rows {
    let row = |row: Vec<SqlValue>| row.into_iter().map(|value| same_value!(value, SqlValue => sql::Value)).collect();
    sql::Rows { columns, rows: rows.into_iter().map(row).collect() }
}

fn answer<T>(result: Result<SqlResult<T>, Interruption>) -> Answer<T> {
    Ok(result?.map_err(|SqlError { kind, message }| {
        let kind = match kind {
            SqlErrorKind::Denied => sql::ErrorKind::Denied,
            SqlErrorKind::Invalid => sql::ErrorKind::Invalid,
            SqlErrorKind::Constraint => sql::ErrorKind::Constraint,
            SqlErrorKind::TooLarge => sql::ErrorKind::TooLarge,
            SqlErrorKind::Unavailable => sql::ErrorKind::Unavailable,
        };
        sql::Error { kind, message }
    }))
}

impl Guest {
    fn refusal_in_a_body<T>(&self) -> Option<Answer<T>> {
        self.scene.as_ref().map(|_| Ok(Err(sql::Error { kind: sql::ErrorKind::Denied, message: NO_GRANTS.into() })))
    }
}

impl sql::Host for Guest {
    async fn query(&mut self, database: String, statement: String, row: Vec<sql::Value>) -> Answer<sql::Rows> {
        if let Some(refusal) = self.refusal_in_a_body() {
            return refusal;
        }
        Ok(answer(self.sql.query(&database, statement, parameters(row)).await)?.map(rows))
    }

    async fn execute(&mut self, database: String, statement: String, row: Vec<sql::Value>) -> Answer<u64> {
        self.batch(database, statement, vec![row]).await
    }

    async fn batch(&mut self, database: String, statement: String, rows: Vec<Vec<sql::Value>>) -> Answer<u64> {
        if let Some(refusal) = self.refusal_in_a_body() {
            return refusal;
        }
        answer(self.sql.batch(&database, statement, rows.into_iter().map(parameters).collect()).await)
    }

    async fn savepoint(&mut self, database: String) -> Answer<()> {
        if let Some(refusal) = self.refusal_in_a_body() {
            return refusal;
        }
        answer(self.sql.open_savepoint(&database).await)
    }

    async fn release_savepoint(&mut self, database: String) -> Answer<()> {
        answer(self.sql.release_savepoint(&database).await)
    }

    async fn rollback_savepoint(&mut self, database: String) -> Answer<()> {
        answer(self.sql.roll_back_savepoint(&database).await)
    }
}
