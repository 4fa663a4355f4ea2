//! Components' SQL through PgBouncer in transaction mode.

use serde_json::json;
use windlass_test_support::{Postgres, Process, eventually};

use super::{Host, assert_says, execute, insert, project, query, query_with};

/// Asks more sessions than the pooler has, one after another.
fn in_each_session(postgres: &Postgres, question: &str) -> String {
    let mut psql = postgres.tool("psql");
    psql.args([&postgres.url(), "-XAtq"]).args(["-c", question].repeat(25));
    let ran = Process::spawn(&mut psql).finish();
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    ran.stdout.split_whitespace().collect()
}

/// The driver looks each such type up, with statements that two processes name alike.
#[test]
fn two_hosts_use_the_applications_own_types_and_leave_no_statement_behind() {
    const TYPES: usize = 12;
    let Some(postgres) = Postgres::start_pooled() else { return };
    let create = |n| {
        format!(
            "CREATE TYPE mood{n} AS ENUM ('sad', 'glad'); CREATE DOMAIN size{n} AS integer;
             CREATE TABLE t{n} (mood mood{n}, size size{n});"
        )
    };
    postgres.sql(&(0..TYPES).map(create).collect::<String>());
    let hosts = [(); 2].map(|()| Host::start(project(&postgres.url(), "")));
    let use_each_type = |host: &Host| {
        for n in 0..TYPES {
            let write = query_with(&format!("INSERT INTO t{n} VALUES ($1, $2) RETURNING *"), json!(["glad", n]));
            assert_eq!(host.results(&[write]), json!([[{"mood": "glad", "size": n}]]));
            host.problem(&[query(&format!("SELECT mood, 1 / (size - {n}) FROM t{n}"))]);
        }
    };
    std::thread::scope(|scope| {
        for host in hosts.iter().chain(&hosts) {
            scope.spawn(|| use_each_type(host));
        }
    });
    assert_eq!(postgres.sql("SELECT count(*) FROM t0"), "4");
    assert_eq!(in_each_session(&postgres, "SELECT name FROM pg_prepared_statements"), "");
}

#[test]
fn a_guest_leaves_nothing_in_a_shared_session_however_its_call_ends() {
    let Some(postgres) = Postgres::start_pooled() else { return };
    postgres.sql("CREATE TABLE items (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    let host = Host::start(project(&postgres.url(), ""));
    let litter = |n: u32| {
        query(&format!("SELECT set_config('lock_timeout', '7s', false) AS setting, pg_advisory_lock({n}) AS lock"))
    };
    let prepare = || execute("DO $$ BEGIN EXECUTE 'PREPARE left_behind AS SELECT 1'; END $$");
    host.results(&[litter(1)]);
    host.results(&[litter(2), prepare(), insert(1)]);
    host.problem(&[litter(3), prepare(), query("SELECT 1 / 0")]);
    assert_says(&host.problem(&[litter(4), prepare(), insert(1)])["detail"], "duplicate key");

    let locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'";
    eventually("no lock is left", || (postgres.sql(locks) == "0").then_some(()));
    let left = "SELECT name FROM pg_prepared_statements UNION SELECT nullif(current_setting('lock_timeout'), '0')";
    assert_eq!(in_each_session(&postgres, left), "");
}
