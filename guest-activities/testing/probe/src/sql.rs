//! Runs a script of SQL steps, with faults between them.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use windlass_guest::{Failure, http};
// The SDK pairs savepoints up; the host's tests need them unpaired too.
use windlass_guest::bindings::windlass::activity::sql as raw;
use windlass_guest::sql::{Database, Error, ErrorKind, Value};

#[derive(Deserialize)]
pub struct Script {
    database: Option<String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    op: Op,
    /// Defaults to the database of the step before, or of the script.
    database: Option<String>,
    #[serde(default)]
    statement: String,
    #[serde(default)]
    parameters: Vec<Value>,
    #[serde(default)]
    rows: Vec<Vec<Value>>,
    /// For `verbatim`, further parameters: JSON text, as it is.
    #[serde(default)]
    documents: Vec<String>,
    /// For `verbatim`, further parameters after those.
    #[serde(default)]
    decimals: Vec<String>,
    /// A URL for `post`, or a file for `append`.
    #[serde(default)]
    to: String,
    #[serde(default)]
    ms: u64,
    #[serde(default)]
    tolerate: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Op {
    Query,
    /// A query whose values are not converted on either way.
    Verbatim,
    Execute,
    Batch,
    Savepoint,
    Release,
    Rollback,
    Post,
    Append,
    Sleep,
    Fail,
    Trap,
}

pub fn sql(script: Script) -> Result<Vec<Json>, Failure> {
    let mut name = script.database.unwrap_or_else(|| "db".into());
    let mut results = Vec::new();
    for step in script.steps {
        name = step.database.unwrap_or(name);
        let database = Database::new(&name);
        let result = match step.op {
            Op::Query => database.query(&step.statement, &step.parameters).map(Json::Array),
            Op::Verbatim => {
                let documents = step.documents.into_iter().map(Value::Json);
                let decimals = step.decimals.into_iter().map(Value::Decimal);
                let parameters: Vec<_> = step.parameters.into_iter().chain(documents).chain(decimals).collect();
                let found = raw::query(&name, &step.statement, &parameters).map_err(converted);
                found.map(|found| found.rows.into_iter().flatten().map(verbatim).collect())
            }
            Op::Execute => database.execute(&step.statement, &step.parameters).map(Json::from),
            Op::Batch => database.batch(&step.statement, step.rows).map(Json::from),
            Op::Savepoint => nothing(raw::savepoint(&name)),
            Op::Release => nothing(raw::release_savepoint(&name)),
            Op::Rollback => nothing(raw::rollback_savepoint(&name)),
            Op::Post => Ok(http::request("POST", &step.to).send()?.status.into()),
            Op::Append => {
                File::options().create(true).append(true).open(&step.to)?.write_all(b"x")?;
                Ok(Json::Null)
            }
            Op::Sleep => {
                std::thread::sleep(Duration::from_millis(step.ms));
                Ok(Json::Null)
            }
            Op::Fail => return Err(Failure::new("failed as asked")),
            Op::Trap => std::process::abort(),
        };
        results.push(match result {
            Err(error) if step.tolerate => json!({ "error": kind_name(error.kind), "message": error.message }),
            other => other?,
        });
    }
    Ok(results)
}

fn nothing(result: Result<(), raw::Error>) -> Result<Json, Error> {
    result.map(|()| Json::Null).map_err(converted)
}

fn converted(error: raw::Error) -> Error {
    Error { kind: error.kind, message: error.message }
}

fn verbatim(value: Value) -> String {
    match value {
        Value::Text(text) | Value::Decimal(text) | Value::Json(text) => text,
        other => format!("{other:?}"),
    }
}

fn kind_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Denied => "denied",
        ErrorKind::Invalid => "invalid",
        ErrorKind::Constraint => "constraint",
        ErrorKind::TooLarge => "too-large",
        ErrorKind::Unavailable => "unavailable",
    }
}
