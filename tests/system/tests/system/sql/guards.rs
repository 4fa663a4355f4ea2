//! What a component may not do to a database, and the limits on what it may.

use serde_json::json;
use windlass_test_support::{Postgres, Signal, eventually, workflow};

use super::{Database, Host, assert_says, execute, insert, on, output, project, query, step, tolerated};

on_both_databases!(
    a_repeatable_call_may_read_but_not_write,
    a_call_writes_to_one_database_and_reaches_only_granted_ones,
    a_guest_cannot_end_its_transaction,
    a_guest_cannot_touch_the_key_table,
    a_runaway_query_ends_at_the_timeout,
    too_many_rows_are_refused_with_the_limit,
);

const ENDLESS: &str = "WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up)";

#[track_caller]
fn assert_denied(host: &Host, statements: &[&str]) {
    for statement in statements {
        assert_eq!(host.results(&[tolerated(execute(statement))])[0]["error"], "denied", "{statement}");
    }
}

fn a_repeatable_call_may_read_but_not_write(database: &Database) {
    let host = database.host();
    host.results(&[insert(1)]);
    assert_eq!(output(host.run("repeatable", json!({"steps": [query("SELECT n FROM items")]}))), json!([[{"n": 1}]]));
    for write in [insert(2), query("WITH two (n) AS (SELECT 2) INSERT INTO items SELECT n FROM two RETURNING n")] {
        assert_says(&host.run("repeatable", json!({"steps": [write]}))["error"]["detail"], "`repeatable`");
    }
    assert_eq!(database.items(), "1");
}

fn a_call_writes_to_one_database_and_reaches_only_granted_ones(database: &Database) {
    let host = database.host();
    host.results(&[on("other", execute("CREATE TABLE items (n integer)"))]);
    for (first, second) in [("db", "other"), ("other", "db")] {
        let problem = host.problem(&[on(first, insert(1)), on(second, insert(1))]);
        assert_says(&problem["detail"], &format!("one database, and this one writes to `{first}`"));
    }
    let results = host.results(&[insert(2), on("other", query("SELECT n FROM items"))]);
    assert_eq!((results, database.items()), (json!([1, []]), "2".into()));

    assert_says(&host.problem(&[on("ungranted", query("SELECT 1"))])["detail"], "`ungranted` is not granted");
    assert!(!host.folder.join("ungranted.db").exists());
}

fn a_guest_cannot_end_its_transaction(database: &Database) {
    let host = database.host();
    let endings = ["COMMIT", "/* why not */ commit", "END", "ROLLBACK", "BEGIN", "RELEASE SAVEPOINT windlass"];
    assert_denied(&host, &endings);
    for ending in endings.into_iter().chain(["SELECT 1; COMMIT", "; COMMIT", "DO $$ BEGIN COMMIT; END $$"]) {
        host.problem(&[insert(1), tolerated(execute(ending)), tolerated(insert(2)), step("fail")]);
        assert_eq!(database.items(), "", "{ending}");
    }
    // In SQLite, a conflict clause rolls the whole transaction back.
    host.problem(&[insert(1), tolerated(execute("INSERT OR ROLLBACK INTO items VALUES (1)")), tolerated(insert(2))]);
    assert_eq!(database.items(), "");
}

fn a_guest_cannot_touch_the_key_table(database: &Database) {
    let host = database.host();
    host.results(&[insert(1)]);
    assert_denied(
        &host,
        &[
            "SELECT output FROM windlass_calls",
            "DELETE FROM WINDLASS_CALLS",
            "UPDATE \"windlass_calls\" SET output = '0'",
            "ALTER TABLE windlass_calls RENAME TO mine",
            "DROP TABLE windlass_calls",
        ],
    );
    assert_eq!(database.sql("SELECT output FROM windlass_calls WHERE output NOT LIKE '%denied%'"), "[1]");
}

fn a_runaway_query_ends_at_the_timeout(database: &Database) {
    database.sql("CREATE TABLE items (n integer)");
    let host = Host::start(project(&database.url(), "timeout = '2s'"));
    let problem = host.problem(&[insert(1), query(&format!("{ENDLESS} SELECT count(*) FROM up"))]);
    assert_says(&problem["type"], "timeout");
    // This waits for the runaway's lock, if it still has one.
    eventually("the table can be written to again", || {
        (host.run("script", json!({"steps": [execute("ALTER TABLE items ADD m integer")]}))["status"] == "completed")
            .then_some(())
    });
    assert_eq!(database.items(), "");
}

fn too_many_rows_are_refused_with_the_limit(database: &Database) {
    let host = database.host();
    let flood = query(&format!("{ENDLESS} SELECT '{}' AS text FROM up", "x".repeat(1000)));
    let results = host.results(&[tolerated(flood)]);
    assert_eq!(results[0]["error"], "too-large");
    assert_says(&results[0]["message"], "over the limit of");
    assert_eq!(host.results(&[insert(1)]), json!([1]));
}

#[test]
fn a_guest_attaches_no_file_and_changes_no_connection_on_sqlite() {
    let database = Database::sqlite();
    let host = database.host();
    let file = host.folder.join("stolen.db");
    assert_denied(
        &host,
        &[
            &format!("ATTACH '{}' AS stolen", file.display()),
            "PRAGMA foreign_keys = OFF",
            "PRAGMA writable_schema = ON",
            "CREATE TEMP TABLE items (n integer)",
            "CREATE TABLE temp.items (n integer)",
        ],
    );
    host.problem(&[execute(&format!("VACUUM INTO '{}'", file.display()))]);
    assert!(!file.exists());
}

#[test]
fn a_guest_leaves_nothing_in_its_session_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let database = Database::Postgres(postgres);
    let host = database.host();
    assert_denied(
        &host,
        &["SET search_path = elsewhere", "LISTEN news", "PREPARE p AS SELECT 1", "COPY items TO STDOUT"],
    );

    let session = query(
        "SELECT pg_backend_pid() AS pid, current_setting('TimeZone') AS zone,
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS locks,
            (SELECT count(*) FROM pg_class WHERE relpersistence = 't') AS temporary,
            (SELECT count(*) FROM pg_prepared_statements WHERE from_sql) AS prepared",
    );
    let before = host.results(std::slice::from_ref(&session));
    host.results(&[
        query("SELECT set_config('TimeZone', 'Pacific/Chatham', false), pg_advisory_lock(7)"),
        execute("CREATE TEMP TABLE items (n integer)"),
        query("SELECT set_config('TimeZone', 'Asia/Tokyo', false) || set_config('search_path', 'nowhere', false)"),
        execute("DO $$ BEGIN EXECUTE 'PREPARE left_behind AS SELECT 1'; END $$"),
    ]);
    assert_eq!(host.results(&[session]), before);
}

#[test]
fn a_setting_made_before_the_first_write_holds_for_the_whole_call() {
    let Some(postgres) = Postgres::start() else { return };
    let database = Database::Postgres(postgres);
    let host = database.host();
    let set = query("SELECT set_config('app.customer', 'acme', true)");
    let results = host.results(&[set, insert(1), query("SELECT current_setting('app.customer', true)")]);
    assert_says(&json!(results[2].to_string()), "acme");
}

#[test]
fn a_role_that_can_only_read_needs_no_key_table() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql(
        "CREATE TABLE items AS SELECT 1 AS n; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE ROLE reader LOGIN; GRANT SELECT ON items TO reader",
    );
    let reader = Host::start(project(&postgres.url().replace("windlass@", "reader@"), ""));
    let reads_but_cannot_write = || {
        assert_eq!(reader.results(&[query("SELECT min(n) AS n FROM items")]), json!([[{"n": 1}]]));
        let problem = reader.problem(&[insert(9)]);
        assert_says(&problem["detail"], "permission denied");
        assert_eq!(problem["permanent"], true);
    };
    reads_but_cannot_write();
    // Now there is a key table, which it may not see.
    Host::start(project(&postgres.url(), "")).results(&[insert(2)]);
    reads_but_cannot_write();
}

#[test]
fn a_role_that_cannot_create_tables_uses_a_key_table_made_beforehand() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql(
        "CREATE TABLE items (n integer); REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE ROLE clerk LOGIN; GRANT INSERT ON items TO clerk",
    );
    let host = Host::start(project(&postgres.url().replace("windlass@", "clerk@"), ""));
    assert_says(&host.problem(&[insert(1)])["detail"], "windlass_calls");
    postgres.sql(
        "CREATE TABLE windlass_calls (
             key text PRIMARY KEY, store text NOT NULL, tenant text NOT NULL, instance text NOT NULL,
             input_digest text NOT NULL, output text, created_at timestamptz NOT NULL);
         GRANT SELECT, INSERT, UPDATE, DELETE ON windlass_calls TO clerk",
    );
    host.results(&[insert(2)]);
    assert_eq!(postgres.sql("SELECT n, tenant, output FROM items, windlass_calls"), "2|default|[1]");
}

#[test]
fn the_server_ends_the_transaction_of_a_frozen_host() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items AS SELECT 1 AS n");
    let folder = project(&postgres.url(), "timeout = '2s'");
    folder.write(
        "again.yaml",
        workflow("again", "- again: {try: [run: {call: probe.sql}], catch: {retry: {delay: PT0.1S}}}"),
    );
    let mut host = Host::start(folder);
    let steps = [execute("UPDATE items SET n = 100"), json!({"op": "sleep", "ms": 600_000})];
    host.server.api.post("/v1/workflows/again/instances", json!({"steps": steps})).json(201);
    let holders = "SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid)
                   WHERE state = 'idle in transaction' AND relation = 'items'::regclass";
    eventually("it is frozen while it holds the row", || {
        host.server.signal(Signal::STOP);
        let holds_row = postgres.sql(holders) == "1";
        if !holds_row {
            host.server.signal(Signal::CONT);
        }
        holds_row.then_some(())
    });
    assert_eq!(postgres.sql("UPDATE items SET n = n + 1 RETURNING n"), "2");
}
