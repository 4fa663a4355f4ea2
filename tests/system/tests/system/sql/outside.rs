//! The host never runs a call again once it has reached outside.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_test_support::{Mock, Postgres, Proxy, Reply, Verdict, eventually, workflow};

use super::{Database, Host, assert_says, execute, insert, output, project, query, query_with, step};

on_both_databases!(
    calls_that_read_post_and_write_each_post_once,
    a_call_that_reads_appends_to_a_file_and_writes_appends_once,
    a_write_to_other_rows_during_the_post_does_no_harm,
);

const COUNT: &str = "SELECT count(*) AS count FROM items";

fn post(mock: &Mock) -> Value {
    json!({"op": "post", "to": mock.url})
}

fn host_that_may_post(url: &str, mock: &Mock) -> Host {
    Host::start(project(url, &format!("allow-http = ['{}']", mock.url)))
}

/// A server that runs `statement` on the database before it answers.
fn writing_mock(database: &Database, statement: &'static str) -> Mock {
    let url = database.url();
    let psql = if let Database::Postgres(postgres) = database { Some(postgres.psql()) } else { None };
    let psql = Mutex::new(psql);
    Mock::start(move |_| {
        match &mut *psql.lock().unwrap() {
            Some(psql) => assert!(psql.args(["-c", statement]).status().unwrap().success()),
            None => rusqlite::Connection::open(&url["sqlite:".len()..]).unwrap().execute_batch(statement).unwrap(),
        }
        Reply::text(200, "")
    })
}

fn calls_that_read_post_and_write_each_post_once(database: &Database) {
    database.sql("CREATE TABLE items (n integer)");
    let mock = Mock::start(|_| Reply::text(200, ""));
    let folder = project(&database.url(), &format!("allow-http = ['{}']", mock.url));
    let tasks = r"
- rush:
    for: {in: '${ [range(20)] }'}
    metadata: {concurrency: 20}
    do: [buy: {call: probe.sql, with: {steps: '${ $workflow.input }'}}]
";
    folder.write("rush.yaml", workflow("rush", tasks));
    output(Host::start(folder).run("rush", json!([query(COUNT), post(&mock), insert(1)])));
    assert_eq!(mock.count(), 20);
    assert_eq!(database.sql(COUNT), "20");
}

fn a_call_that_reads_appends_to_a_file_and_writes_appends_once(database: &Database) {
    database.sql("CREATE TABLE items (n integer)");
    let folder = project(&database.url(), "dirs = [{path = 'out', write = true}]");
    folder.write("out/log", "");
    let host = Host::start(folder);
    host.results(&[query(COUNT), json!({"op": "append", "to": "/out/log"}), insert(1)]);
    assert_eq!(std::fs::read_to_string(host.folder.join("out/log")).unwrap(), "x");
    assert_eq!(database.items(), "1");
}

fn a_write_to_other_rows_during_the_post_does_no_harm(database: &Database) {
    database.sql("CREATE TABLE items (n integer)");
    let mock = writing_mock(database, "INSERT INTO items VALUES (9)");
    let host = host_that_may_post(&database.url(), &mock);
    let read = query_with("SELECT n FROM items WHERE n = $1", json!([1]));
    host.results(&[read, step("savepoint"), post(&mock), insert(1), step("rollback"), insert(2)]);
    assert_eq!(mock.count(), 1);
    assert_eq!(database.items(), "2 9");
}

#[test]
fn a_call_whose_reads_another_process_changes_during_the_post_fails_on_sqlite() {
    let database = Database::sqlite();
    database.sql("CREATE TABLE items (n integer)");
    let mock = writing_mock(&database, "INSERT INTO items VALUES (9)");
    let problem = host_that_may_post(&database.url(), &mock).problem(&[query(COUNT), post(&mock), insert(1)]);
    assert_says(&problem["detail"], "another writer has changed what the call read");
    assert_eq!(problem["outcome"], "unknown");
    assert_ne!(problem["permanent"], true);
    assert_eq!(mock.count(), 1);
    assert_eq!(database.items(), "9");
}

#[test]
fn a_commit_that_is_cut_off_repeats_no_post() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items (n integer)");
    let proxy = Proxy::to(postgres.port);
    let cut_next_commit = |verdict: Verdict| {
        let has_cut = Arc::new(AtomicBool::new(false));
        let flag = has_cut.clone();
        proxy.rule(move |is_from_client, piece| {
            let is_commit = is_from_client && piece.windows(7).any(|word| word == b"COMMIT;");
            if is_commit && !flag.swap(true, SeqCst) { verdict } else { Verdict::Pass }
        });
        has_cut
    };
    let mock = Mock::start(|_| Reply::text(200, ""));
    let host = host_that_may_post(&postgres.url_by(proxy.port), &mock);
    host.results(&[insert(1)]);

    let has_cut = cut_next_commit(Verdict::PassAndCut);
    assert_eq!(host.results(&[post(&mock), insert(2)]), json!([200, 1]));
    assert!(has_cut.load(SeqCst));
    assert_eq!(mock.count(), 1);

    cut_next_commit(Verdict::Cut);
    let problem = host.problem(&[post(&mock), insert(3)]);
    assert_says(&problem["detail"], "did not commit");
    assert_eq!(problem["outcome"], "unknown");
    assert_ne!(problem["permanent"], true);
    assert_eq!(mock.count(), 2);

    // A call that has sent nothing still runs again.
    let has_cut = cut_next_commit(Verdict::Cut);
    host.results(&[insert(4)]);
    assert!(has_cut.load(SeqCst));
    assert_eq!(Database::Postgres(postgres).items(), "1 2 4");
}

#[test]
fn a_commit_that_is_refused_after_a_post_leaves_the_outcome_unknown() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    let mock = Mock::start(|_| Reply::text(200, ""));
    let host = host_that_may_post(&postgres.url(), &mock);
    let problem = host.problem(&[post(&mock), insert(1), insert(1)]);
    assert_eq!(problem["permanent"], true);
    assert_eq!(problem["outcome"], "unknown");
    assert_eq!(host.problem(&[insert(1), insert(1)])["outcome"], Value::Null);
}

#[test]
fn a_call_keeps_its_role_and_locks_when_it_begins_to_write_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE ROLE clerk; CREATE SCHEMA shop AUTHORIZATION clerk");
    let mock = Mock::start(|_| Reply::text(200, ""));
    let host = host_that_may_post(&postgres.url(), &mock);
    let state = "SELECT current_user AS role, current_schema AS schema, count(*) AS locks
                 FROM pg_locks WHERE locktype = 'advisory' AND objid = 7";
    // The first also creates the key table.
    for table in ["first", "second"] {
        let results = host.results(&[
            query("SELECT set_config('role', 'clerk', true) AS a, set_config('search_path', 'shop', true) AS b"),
            query("SELECT pg_advisory_xact_lock(7)"),
            post(&mock),
            execute(&format!("CREATE TABLE {table} ()")),
            query(state),
        ]);
        assert_eq!(results[4], json!([{"role": "clerk", "schema": "shop", "locks": 1}]));
    }
    assert_eq!(mock.count(), 2);
    assert_eq!(postgres.sql("SELECT count(output) FROM public.windlass_calls"), "2");
}

#[test]
fn a_notification_from_a_call_that_only_reads_is_sent_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let mut listener = postgres.psql();
    let listener = listener.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut listener = listener.spawn().unwrap();
    let mut commands = listener.stdin.take().unwrap();
    commands.write_all(b"LISTEN news;\n").unwrap();
    let listening = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN news;' AND state = 'idle'";
    eventually("it listens", || (postgres.sql(listening) == "1").then_some(()));

    Host::start(project(&postgres.url(), "")).results(&[query("SELECT pg_notify('news', 'rope')")]);
    commands.write_all(b"SELECT 1;\n").unwrap();
    drop(commands);
    assert!(String::from_utf8_lossy(&listener.wait_with_output().unwrap().stdout).contains("\"rope\""));
}
