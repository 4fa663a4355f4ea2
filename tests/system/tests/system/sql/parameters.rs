//! A parameter keeps its type, its place and its digits.

use serde_json::{Value, json};
use windlass_test_support::Postgres;

use super::{Database, Host, assert_says, execute, project, query, query_with, tolerated};

on_both_databases!(parameters_mean_what_their_values_would, a_cast_keeps_a_parameter_in_its_place);

/// Each case is what follows `SELECT`, the parameters, and the value of the only column.
#[track_caller]
fn assert_selects(host: &Host, cases: &[(&str, Value, Value)]) {
    let mut wrong = Vec::new();
    for (selected, parameters, wanted) in cases {
        let results = host.results(&[tolerated(query_with(&format!("SELECT {selected}"), parameters.clone()))]);
        let found = results[0][0].as_object().and_then(|row| row.values().next());
        if found != Some(wanted) {
            wrong.push(format!("{selected} with {parameters} gave {}", results[0]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn parameters_mean_what_their_values_would(database: &Database) {
    database.sql("CREATE TABLE stock AS SELECT 3 AS units, CAST('7' AS text) AS code");
    let blob = json!({"base64": "AP9c"});
    assert_selects(
        &Host::start(project(&database.url(), "")),
        &[
            ("CASE WHEN $1 < $2 THEN 'less' END", json!([9, 10]), json!("less")),
            ("CASE WHEN $1 < $2 THEN 'less' END", json!([9.5, 10]), json!("less")),
            ("CASE WHEN $1 < $2 THEN 'less' END", json!(["10", "9"]), json!("less")),
            ("$1", json!([5]), json!(5)),
            ("$1", json!(["5"]), json!("5")),
            ("$1", json!([1.5]), json!(1.5)),
            ("$1", json!([blob]), blob.clone()),
            ("10 / $1", json!([4.0]), json!(2.5)),
            ("10 / $1", json!([4]), json!(2)),
            ("100 * $1", json!([1.5]), json!(150.0)),
            ("$1 * $2", json!([100_000, 100_000]), json!(10_000_000_000_u64)),
            ("1 + $1", json!([5_000_000_000_u64]), json!(5_000_000_001_u64)),
            ("abs($1)", json!([-9_007_199_254_740_993_i64]), json!(9_007_199_254_740_993_u64)),
            ("coalesce($1, $2)", json!([null, 2]), json!(2)),
            ("substr('abcdef', $1, $2 - $1)", json!([2, 4]), json!("bc")),
            ("units FROM stock WHERE units > $1", json!([2.5]), json!(3)),
            ("units FROM stock WHERE $1 IS NULL OR code = $1", json!([null]), json!(3)),
            ("units / $2 FROM stock WHERE code = $1", json!([7, 2.0]), json!(1.5)),
        ],
    );
}

fn a_cast_keeps_a_parameter_in_its_place(database: &Database) {
    assert_selects(
        &Host::start(project(&database.url(), "")),
        &[
            ("$2::text || $1::text", json!(["a", "b"]), json!("ba")),
            ("$2::text || $1 || $2", json!(["a", "b"]), json!("bab")),
            ("$1::text", json!([5]), json!("5")),
            ("$2::int - $1::bigint", json!(["1", 3]), json!(2)),
            ("$1::float8 / 2", json!([5]), json!(2.5)),
        ],
    );
}

#[test]
fn sqlite_changes_no_value_silently() {
    let database = Database::sqlite();
    let host = Host::start(project(&database.url(), ""));
    assert_selects(
        &host,
        &[(":2 || :1", json!(["a", "b"]), json!("ba")), ("CAST(x'e9' AS text)", json!([]), json!({"base64": "6Q=="}))],
    );
    for (kind, value) in [("int", json!("rope")), ("int", json!(1.5)), ("numeric(8,2)", json!(1.234))] {
        let problem = host.problem(&[query_with(&format!("SELECT $1::{kind}"), json!([value]))]);
        assert_says(&problem["detail"], "write CAST");
    }
}

#[test]
fn postgres_takes_each_value_where_it_fits() {
    let Some(postgres) = Postgres::start() else { return };
    assert_selects(
        &Host::start(project(&postgres.url(), "")),
        &[
            ("$1", json!([true]), json!(true)),
            ("$1", json!([{"a": [1]}]), json!({"a": [1]})),
            ("$1 ->> 'a'", json!([{"a": "b"}]), json!("b")),
            ("'[7, 8]'::jsonb -> $1", json!([1]), json!(8)),
            ("'5'::jsonb = $1", json!([5]), json!(true)),
            ("jsonb_build_object('n', $1, 't', $2)", json!([1, "x"]), json!({"n": 1, "t": "x"})),
            ("19.99 * $1", json!([1.1]), json!("21.989")),
            ("round(100 * $1, 1)", json!([0.123]), json!("12.3")),
            ("0.1::real = $1", json!([0.1]), json!(true)),
            ("date '2024-03-01' - $1", json!([1]), json!("2024-02-29")),
            ("substring('abcdef' FROM $1)", json!([5]), json!("ef")),
            ("nullif($1, '')", json!([5]), json!("5")),
            ("$1 = ANY ($2)", json!([2, [1, 2.0]]), json!(true)),
            ("$1", json!([u64::MAX]), json!("18446744073709551615")),
        ],
    );
}

#[test]
fn postgres_stores_no_parameter_rounded_or_respelled() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items (n integer, note text)");
    let host = Host::start(project(&postgres.url(), ""));
    let notes = json!([[1, 5], [2.0, true], [null, {"b": 1, "a": 2}], [4, {"base64": "aGk="}], [5, null], [6, 5]]);
    host.results(&[json!({"op": "batch", "statement": "INSERT INTO items VALUES ($1, $2)", "rows": notes})]);
    assert_eq!(postgres.sql("SELECT * FROM items"), "1|5\n2|true\n|{\"b\":1,\"a\":2}\n4|hi\n5|\n6|5");
    for statement in ["INSERT INTO items VALUES ($1)", "UPDATE items SET n = $1"] {
        assert_says(&host.problem(&[query_with(statement, json!([19.99]))])["detail"], "19.99");
    }
    let scaled = query_with("UPDATE items SET n = n * $1 WHERE n > $2 RETURNING n", json!([1.5, 5.5]));
    assert_eq!(host.results(&[scaled]), json!([[{"n": 9}]]));
}

#[test]
fn numbers_keep_every_digit_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let host = Host::start(project(&postgres.url(), ""));
    let digits = "123456789012345678901234.567890123456789012";
    let list = format!("[{digits}]");
    let results = host.results(&[
        execute("CREATE TABLE exact (a json, b jsonb, c jsonb[], d numeric[], e numeric)"),
        json!({
            "op": "verbatim",
            "statement": "INSERT INTO exact VALUES ($1, $2, $3, $4, $5) RETURNING *",
            "documents": [list, list, list, list],
            "decimals": [digits],
        }),
        json!({"op": "verbatim", "statement": "SELECT 1 * $1", "decimals": [digits]}),
        query("SELECT e FROM exact"),
    ]);
    assert_eq!(results[1], json!([list, list, list, format!("[\"{digits}\"]"), digits]));
    assert_eq!(results[2], json!([digits]));
    assert_eq!(results[3], json!([{"e": digits}]));
}
