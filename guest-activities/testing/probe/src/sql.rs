//! Runs a script of SQL steps, with faults between them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use windlass_guest::Failure;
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
    #[serde(default)]
    ms: u64,
    #[serde(default)]
    tolerate: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Op {
    Query,
    Execute,
    Batch,
    Savepoint,
    Release,
    Rollback,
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
            Op::Execute => database.execute(&step.statement, &step.parameters).map(Json::from),
            Op::Batch => database.batch(&step.statement, step.rows).map(Json::from),
            Op::Savepoint => nothing(raw::savepoint(&name)),
            Op::Release => nothing(raw::release_savepoint(&name)),
            Op::Rollback => nothing(raw::rollback_savepoint(&name)),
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
    result.map(|()| Json::Null).map_err(|error| Error { kind: error.kind, message: error.message })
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
