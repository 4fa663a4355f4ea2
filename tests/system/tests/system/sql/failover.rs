//! A call's writes when PostgreSQL crashes, or another server takes over.

use serde_json::json;
use windlass_test_support::{Postgres, Process, Proxy, Signal, workflow};

use super::{Host, assert_says, execute, insert, project, query};

/// A server that follows no primary, until it is promoted.
struct Standby {
    server: Process,
    postgres: Postgres,
}

impl Standby {
    fn of(mut postgres: Postgres) -> Self {
        postgres.stop();
        std::fs::write(postgres.data().join("standby.signal"), "").unwrap();
        let port = postgres.port.to_string();
        let mut server =
            Process::spawn(postgres.tool("postgres").args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port]));
        server.wait_for("ready to accept read-only connections");
        Self { server, postgres }
    }

    fn with_items() -> Option<Self> {
        let postgres = Postgres::start()?;
        postgres.sql("CREATE TABLE items (n integer)");
        Some(Self::of(postgres))
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        self.server.signal(Signal::QUIT);
        self.server.finish();
    }
}

#[test]
fn a_completed_write_outlasts_a_crash_though_commits_are_asynchronous() {
    let Some(mut postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items (n integer)");
    postgres.sql("ALTER SYSTEM SET synchronous_commit = off");
    postgres.sql("ALTER SYSTEM SET wal_writer_delay = '10s'");
    let switch_off = query("SELECT set_config('synchronous_commit', 'off', false)");
    for (done, steps) in [vec![insert(1)], vec![insert(2)], vec![insert(3), switch_off]].iter().enumerate() {
        postgres.stop();
        postgres.resume();
        assert_eq!(postgres.sql("SELECT count(*) FROM items"), done.to_string());
        Host::start(project(&postgres.url(), "")).results(steps);
    }
    postgres.stop();
    postgres.resume();
    assert_eq!(postgres.sql("SELECT count(*) FROM items"), "3");
}

#[test]
fn a_write_on_a_standby_is_retried_until_it_is_promoted() {
    let Some(postgres) = Postgres::start() else { return };
    // So that the key table exists.
    Host::start(project(&postgres.url(), "")).results(&[execute("CREATE TABLE items (n integer)")]);
    let standby = Standby::of(postgres);
    let postgres = &standby.postgres;
    let folder = project(&postgres.url(), "");
    let again = "- again: {try: [run: {call: probe.sql}], catch: {retry: {delay: PT0.05S}}}";
    folder.write("again.yaml", workflow("again", again));
    let host = Host::start(folder);
    assert_eq!(host.results(&[query("SELECT n FROM items")]), json!([[]]));
    for steps in [vec![insert(1)], vec![query("SELECT 1"), query("SELECT n FROM items FOR UPDATE")]] {
        let problem = host.problem(&steps);
        assert_says(&problem["detail"], "read-only");
        assert_eq!(problem["status"], 503, "{problem}");
        assert_ne!(problem["permanent"], true);
    }

    host.server.api.post("/v1/workflows/again/instances?id=one", json!({"steps": [insert(2)]})).json(201);
    host.server.api.until_status("one", "waiting");
    postgres.sql("SELECT pg_promote()");
    host.server.api.until_status("one", "completed");
    assert_eq!(postgres.sql("SELECT n FROM items"), "2");
}

#[test]
fn writes_follow_the_primary_to_another_of_the_hosts() {
    let Some(first) = Postgres::start() else { return };
    let Some(standby) = Standby::with_items() else { return };
    let second = &standby.postgres;
    first.sql("CREATE TABLE items (n integer)");
    let url = format!("host=127.0.0.1,127.0.0.1 port={},{} user=windlass dbname=postgres", first.port, second.port);
    let host = Host::start(project(&url, ""));
    host.results(&[insert(1)]);

    let _demoted = Standby::of(first);
    // With no primary, this leaves a connection to the first in the pool.
    assert_eq!(host.results(&[query("SELECT n FROM items")]), json!([[{"n": 1}]]));
    second.sql("SELECT pg_promote()");
    assert_eq!(host.problem(&[insert(2)])["status"], 503);
    host.results(&[insert(3)]);
    assert_eq!(second.sql("SELECT n FROM items"), "3");
}

#[test]
fn a_silent_host_does_not_hide_the_next() {
    let Some(postgres) = Postgres::start() else { return };
    let silent = Proxy::to(postgres.port);
    silent.partition();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", silent.port, postgres.port);
    let host = Host::start(project(&format!("postgres://windlass@{hosts}/postgres?connect_timeout=2"), ""));
    assert_eq!(host.results(&[query("SELECT 1 AS n")]), json!([[{"n": 1}]]));
}

#[test]
fn target_session_attrs_chooses_among_the_hosts_as_in_psql() {
    let Some(primary) = Postgres::start() else { return };
    let Some(standby) = Standby::with_items() else { return };
    let standby = standby.postgres.port;
    for (first, second) in [(primary.port, standby), (standby, primary.port)] {
        for target in ["any", "primary", "standby", "read-write", "read-only", "prefer-standby"] {
            let url = format!(
                "postgres://windlass@127.0.0.1:{first},127.0.0.1:{second}/postgres?target_session_attrs={target}"
            );
            let question = "SELECT current_setting('port') AS port";
            let by_psql = Process::spawn(primary.tool("psql").args([&url, "-XAtc", question])).finish().stdout;
            let by_windlass = Host::start(project(&url, "")).results(&[query(question)]);
            assert_eq!(by_windlass[0][0]["port"], by_psql.trim(), "{target}");
        }
    }
    let url = format!("{}?target_session_attrs=primary", primary.url_by(standby));
    assert_says(&Host::start(project(&url, "")).problem(&[query("SELECT 1")])["detail"], "it is a standby");
}
