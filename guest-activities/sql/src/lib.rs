//! Runs SQL from a workflow, with no code of one's own.

mod json;

use serde::{Deserialize, Serialize};
use windlass_guest::sql::{Database, Error, ErrorKind, Value};
use windlass_guest::{Failure, config};

use self::json::Objects;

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

fn objects(database: &str, statement: &str, parameters: &[Value]) -> Result<Objects, Error> {
    let found = Database::new(database).rows(statement, parameters)?;
    let names = &found.columns;
    let repeated = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name));
    if let Some((_, name)) = repeated.filter(|_| !found.rows.is_empty()) {
        let message = format!("two columns are named `{name}`; rename one with AS");
        return Err(Error { kind: ErrorKind::Invalid, message });
    }
    Ok(Objects(found))
}

fn query(request: Request<Vec<Value>>) -> Result<Objects, Failure> {
    Ok(objects(&database(request.database)?, &request.statement, &request.parameters)?)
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
fn transaction(request: Transaction) -> Result<Vec<Objects>, Failure> {
    let name = database(request.database)?;
    let run = |(index, step): (usize, Statement)| {
        objects(&name, &step.statement, &step.parameters).map_err(|mut error| {
            error.message = format!("statements[{index}]: {}", error.message);
            error.into()
        })
    };
    request.statements.into_iter().enumerate().map(run).collect()
}

fn database(named: Option<String>) -> Result<String, Failure> {
    named.or_else(|| config::get("database")).ok_or_else(|| {
        Failure::validation("input: missing field `database`; give it here or in this component's `config`")
    })
}

#[cfg(test)]
mod tests {
    use windlass_guest::sql::Rows;
    use windlass_guest::{function, testing};

    use super::*;

    /// Gives the parameters back as a row.
    fn grant_echoing_database() {
        testing::on_sql("shop", |statement, parameters| match statement {
            "bad" => Err(Error { kind: ErrorKind::Invalid, message: "syntax error".into() }),
            _ => Ok(Rows { columns: vec!["a".into(); parameters.len()], rows: vec![parameters.to_vec()] }),
        });
    }

    fn echo(parameters: &str) -> Result<String, Failure> {
        grant_echoing_database();
        function!(query).run(&format!(r#"{{"database": "shop", "statement": "s", "parameters": [{parameters}]}}"#))
    }

    #[test]
    fn a_number_is_a_decimal_only_if_no_other_kind_holds_it() {
        let read = |text| serde_json::from_str::<Value>(text).unwrap();
        assert_eq!(read("-9223372036854775808"), Value::Integer(i64::MIN));
        for (text, x) in [("4.0", 4.0), ("0.10", 0.1), ("1e300", 1e300), ("0.30000000000000004", 0.1 + 0.2)] {
            assert_eq!(read(text), Value::Real(x));
        }
        for text in ["123456789012345678901234", "100000000000000000000", "-12345678901234567.89", "1e400", "1e-400"] {
            assert_eq!(read(text), Value::Decimal(text.into()));
        }
    }

    #[test]
    fn numbers_keep_their_digits_both_ways() {
        assert_eq!(echo("12345678901234567.89").unwrap(), r#"[{"a":"12345678901234567.89"}]"#);
        for document in ["[123456789012345678901234,1e400]", r#"{"base64":0.12345678901234567890123}"#] {
            assert_eq!(echo(document).unwrap(), format!(r#"[{{"a":{document}}}]"#));
        }
    }

    #[test]
    fn what_would_lose_data_is_refused() {
        assert!(echo("1, 2").unwrap_err().detail.contains("two columns are named `a`"));
        assert!(echo(r#"{"base64": "?"}"#).unwrap_err().detail.contains("bad base64"));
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
