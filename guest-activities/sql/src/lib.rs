//! Runs SQL from a workflow, with no code of one's own.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use windlass_guest::sql::{Database, Value};
use windlass_guest::{Failure, config};

windlass_guest::export!(
    query.description("Runs one statement and returns its rows as objects."),
    execute.description("Runs one statement and returns the number of rows that it changed."),
    batch.description("Runs one statement once for each list in `parameters`."),
    transaction.description("Runs `statements` in order, all or none, and returns the rows of each."),
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<Parameters> {
    database: Option<String>,
    statement: String,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transaction {
    database: Option<String>,
    statements: Vec<Statement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Statement {
    statement: String,
    #[serde(default)]
    parameters: Vec<Value>,
}

#[derive(Serialize)]
struct Changed {
    changed: u64,
}

fn query(request: Request<Vec<Value>>) -> Result<Vec<Json>, Failure> {
    Ok(Database::new(&database(request.database)?).query(&request.statement, &request.parameters)?)
}

fn execute(request: Request<Vec<Value>>) -> Result<Changed, Failure> {
    let changed = Database::new(&database(request.database)?).execute(&request.statement, &request.parameters)?;
    Ok(Changed { changed })
}

fn batch(request: Request<Vec<Vec<Value>>>) -> Result<Changed, Failure> {
    let changed = Database::new(&database(request.database)?).batch(&request.statement, request.parameters)?;
    Ok(Changed { changed })
}

// The host makes every call one transaction, so failing is enough to undo the earlier statements.
fn transaction(request: Transaction) -> Result<Vec<Vec<Json>>, Failure> {
    let name = database(request.database)?;
    let run = |(index, step): (usize, &Statement)| {
        Database::new(&name).query(&step.statement, &step.parameters).map_err(|mut error| {
            error.message = format!("statements[{index}]: {}", error.message);
            error.into()
        })
    };
    request.statements.iter().enumerate().map(run).collect()
}

fn database(named: Option<String>) -> Result<String, Failure> {
    named.or_else(|| config::get("database")).ok_or_else(|| {
        Failure::validation("input: missing field `database`; give it here or in this component's `config`")
    })
}

#[cfg(test)]
mod tests {
    use windlass_guest::sql::{Error, ErrorKind, Rows};
    use windlass_guest::{function, testing};

    use super::*;

    fn grant_echoing_database() {
        testing::on_sql("shop", |statement, parameters| match statement {
            "bad" => Err(Error { kind: ErrorKind::Invalid, message: "syntax error".into() }),
            _ => Ok(Rows { columns: vec!["a".into()], rows: vec![parameters.to_vec()] }),
        });
    }

    #[test]
    fn the_database_defaults_to_the_setting() {
        grant_echoing_database();
        let input = r#"{"statement": "s", "parameters": [{"base64": "AP8="}]}"#;
        assert!(function!(query).run(input).unwrap_err().detail.contains("`database`"));
        testing::set_config("database", "shop");
        assert_eq!(function!(query).run(input).unwrap(), r#"[{"a":{"base64":"AP8="}}]"#);
    }

    #[test]
    fn a_batch_runs_once_for_each_list() {
        grant_echoing_database();
        let input = r#"{"database": "shop", "statement": "s", "parameters": [[1], [2]]}"#;
        assert_eq!(function!(batch).run(input).unwrap(), r#"{"changed":2}"#);
    }

    #[test]
    fn a_transaction_names_the_statement_that_failed() {
        grant_echoing_database();
        let input = r#"{"database": "shop", "statements": [{"statement": "s"}, {"statement": "bad"}]}"#;
        assert_eq!(function!(transaction).run(input).unwrap_err().detail, "statements[1]: syntax error");
    }
}
