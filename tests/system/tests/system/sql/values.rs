//! Column types, into a database and out again.

use serde_json::{Value, json};
use windlass_test_support::Postgres;

use super::{Database, Host, assert_says, execute, project, query};

const TEXT: &str = "żółw 🐢 \"quoted\" back\\slash, 'and' {braces}\n";

/// Each case is a column type, a parameter, what it must read as, and the database's own literal for it.
fn assert_round_trips(database: &Database, cases: &[(&str, Value, Value, &str)]) {
    let host = Host::start(project(&database.url(), ""));
    for (index, (kind, given, read, literal)) in cases.iter().enumerate() {
        let insert = format!("INSERT INTO t{index} VALUES ($1, {literal})");
        let results = host.results(&[
            execute(&format!("CREATE TABLE t{index} (bound {kind}, written {kind})")),
            json!({"op": "execute", "statement": insert, "parameters": [given]}),
            query(&format!("SELECT * FROM t{index}")),
        ]);
        assert_eq!(results[2], json!([{"bound": read, "written": read}]), "{kind}");
    }
}

fn same<'a>(kind: &'a str, value: Value, literal: &'a str) -> (&'a str, Value, Value, &'a str) {
    (kind, value.clone(), value, literal)
}

#[test]
fn every_type_of_sqlite_goes_both_ways() {
    assert_round_trips(
        &Database::sqlite(),
        &[
            same("integer", json!(i64::MAX), "9223372036854775807"),
            same("integer", json!(i64::MIN), "-9223372036854775808"),
            same("integer", json!(null), "NULL"),
            ("integer", json!(true), json!(1), "TRUE"),
            same("real", json!(0.1), "0.1"),
            same("text", json!(TEXT), &format!("'{}'", TEXT.replace('\'', "''"))),
            same("text", json!("a\0b"), "CAST(x'610062' AS text)"),
            same("text", json!(""), "''"),
            same("blob", json!({"base64": "AP9c"}), "x'00ff5c'"),
            same("blob", json!({"base64": ""}), "x''"),
            ("text", json!({"a": [1, "é"]}), json!(r#"{"a":[1,"é"]}"#), r#"json('{"a": [1, "é"]}')"#),
        ],
    );
}

#[test]
fn every_usual_type_of_postgres_goes_both_ways() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE DOMAIN cents AS bigint");
    postgres.sql(
        "CREATE DOMAIN bytes AS bytea; CREATE DOMAIN digest AS bytes; CREATE DOMAIN tags AS text[];
         CREATE DOMAIN document AS jsonb",
    );
    let (uuid, document) = ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", json!({"a": [i64::MAX, "é", null]}));
    let digits = "-123456789012345678901234567890.000000000100";
    assert_round_trips(
        &Database::Postgres(postgres),
        &[
            same("bigint", json!(i64::MAX), "9223372036854775807"),
            same("bigint", json!(i64::MIN), "-9223372036854775808"),
            same("smallint", json!(-32768), "-32768"),
            same("integer", json!(null), "NULL"),
            same("cents", json!(5), "5"),
            same("boolean", json!(false), "false"),
            same("real", json!(0.1), "0.1"),
            same("float8", json!(1e300), "1e300"),
            same("float8", json!("-Infinity"), "'-Infinity'"),
            same("numeric", json!(digits), digits),
            same("numeric", json!("0.00001"), "0.00001"),
            same("numeric", json!("100000000"), "1e8"),
            same("numeric", json!("NaN"), "'NaN'"),
            ("numeric(8, 2)", json!(19.9), json!("19.90"), "19.9"),
            ("numeric", json!(u64::MAX), json!("18446744073709551615"), "18446744073709551615"),
            same("text", json!(TEXT), &format!("$text${TEXT}$text$")),
            same("varchar(5)", json!(""), "''"),
            same("mood", json!("cross"), "'cross'"),
            same("uuid", json!(uuid), &format!("'{}'", uuid.to_uppercase())),
            (
                "timestamptz",
                json!("2024-02-29T01:02:03.000004+02:00"),
                json!("2024-02-28T23:02:03.000004Z"),
                "'2024-02-28 23:02:03.000004 UTC'",
            ),
            same("timestamptz", json!("infinity"), "'infinity'"),
            same("timestamp", json!("1969-12-31T23:59:59.500"), "'1969-12-31 23:59:59.5'"),
            same("date", json!("2024-02-29"), "'2024-02-29'"),
            same("time", json!("23:59:01"), "'23:59:01'"),
            same("interval", json!("P14M3DT4.5S"), "'1 year 2 months 3 days 4.5 seconds'"),
            same("json", document.clone(), &format!("'{document}'")),
            same("jsonb", document.clone(), &format!("'{document}'")),
            same("jsonb", json!([1, [2]]), "'[1, [2]]'"),
            same("bytea", json!({"base64": "AP9c"}), r"'\x00ff5c'"),
            same("bigint[]", json!([i64::MAX, null]), "ARRAY[9223372036854775807, NULL]"),
            same("integer[]", json!([[1, 2], [3, 4]]), "'{{1,2},{3,4}}'"),
            same("integer[]", json!([]), "'{}'"),
            same("text[]", json!([TEXT, "NULL", "", null]), &format!("ARRAY[$text${TEXT}$text$, 'NULL', '', NULL]")),
            same("bytes", json!({"base64": "AP9c"}), r"'\x00ff5c'"),
            same("digest", json!({"base64": "XHg0MQ=="}), r"'\x5c783431'"),
            same("bytea[]", json!([{"base64": "AP9c"}]), r"ARRAY['\x00ff5c'::bytea]"),
            same("tags", json!(["a,b", null]), "ARRAY['a,b', NULL]"),
            same("tags[]", json!([["a"], ["b", "c"]]), r#"'{"{a}","{b,c}"}'"#),
            same("document[]", json!(["text", [1]]), r#"ARRAY['"text"'::jsonb, '[1]']"#),
            same("float8[]", json!([1.5, "NaN"]), "'{1.5,NaN}'"),
            same("time", json!("24:00:00"), "'24:00:00'"),
            same("interval", json!("P0M0DT-0.000001S"), "'-0.000001 seconds'"),
            same("numeric[]", json!(["1.10"]), "ARRAY[1.10]"),
            same("uuid[]", json!([uuid]), &format!("'{{{uuid}}}'")),
            same("jsonb[]", json!([document, "text"]), &format!("ARRAY['{document}'::jsonb, '\"text\"']")),
        ],
    );
}

#[test]
fn a_value_that_does_not_fit_is_an_error_that_says_why_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let host = Host::start(project(&postgres.url(), ""));
    assert_says(&host.problem(&[query("SELECT point(1, 2) AS place")])["detail"], "`place` cannot be read");
    for (kind, value, cause) in
        [("integer", json!(i64::MAX), "out of range"), ("uuid", json!("rope"), "uuid"), ("text", json!("a\0"), "0x00")]
    {
        let select = json!({"op": "query", "statement": format!("SELECT $1::{kind}"), "parameters": [value]});
        assert_says(&host.problem(&[select])["detail"], cause);
    }
}
