//! `windlass.start` and `windlass.send`, in an application's own transaction.

use serde_json::json;
use windlass_test_support::{Postgres, Process, eventually, workflow};

use super::{Cluster, add_workflow, until_completed};

/// Ends with the data of its first three events.
const COLLECTOR: &str = r"
- hear:
    for: {in: '${ [1, 2, 3] }'}
    do: [one: {listen: {to: {one: {with: {type: go}}}}, export: {as: '{all: ($context.all + .)}'}}]
- tell: {set: '${ $context.all }'}
";

impl Cluster {
    /// A store with its workflows deployed, and no host.
    fn deploy(&self) {
        add_workflow(&self.folder, "collector", COLLECTOR);
        let strict = "- echo: {set: '${ . }'}\ninput: {schema: {document: {type: object, required: [sku]}}}";
        self.folder.write("strict.yaml", workflow("strict", strict));
        self.operate(&["deploy"]);
    }
}

fn until_none_is_pending(postgres: &Postgres) {
    let pending = "SELECT count(*) FROM windlass.intake WHERE refusal IS NULL";
    eventually("none is pending", || (postgres.sql(pending) == "0").then_some(()));
}

fn error_of(postgres: &Postgres, statements: &str) -> String {
    let ran = Process::spawn(postgres.psql().args(["-c", statements])).finish();
    assert_ne!(ran.status, Some(0), "{statements}");
    ran.stderr
}

#[test]
fn a_transaction_starts_and_sends_if_it_commits_and_needs_only_its_grants() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.deploy();
    let host = cluster.host("h1");
    let postgres = &cluster.postgres;
    postgres.sql("CREATE ROLE shop; GRANT USAGE ON SCHEMA windlass TO shop");
    for call in ["start('quick')", "send('a', '{}')", "submit(gen_random_uuid(), 'default', 'a', 'quick', '{}')"] {
        assert!(error_of(postgres, &format!("SET ROLE shop; SELECT windlass.{call}")).contains("permission denied"));
    }
    postgres.sql("GRANT EXECUTE ON FUNCTION windlass.start, windlass.send TO shop");
    assert!(error_of(postgres, "SET ROLE shop; TABLE windlass.intake").contains("permission denied"));

    postgres.sql("SET ROLE shop; BEGIN; SELECT windlass.start('quick', 'undone'); ROLLBACK");
    postgres.sql(
        r#"BEGIN ISOLATION LEVEL SERIALIZABLE; SET ROLE shop;
           SELECT windlass.start('listener', 'one', '{"n": 12345678901234567890}');
           SELECT windlass.send('one', '{"type": "go", "data": "żółw"}'); COMMIT"#,
    );
    let instance = eventually("it exists", || Some(host.api.get("/v1/instances/one")).filter(|got| got.status == 200));
    assert_eq!(instance.json(200)["input"], json!({"n": 12_345_678_901_234_567_890_u64}));
    assert_eq!(host.api.until_status("one", "completed")["output"], "żółw");
    let fresh = postgres.sql("SELECT windlass.start('quick')");
    until_none_is_pending(postgres);
    host.api.until_status(&fresh, "completed");
    assert_eq!(host.api.get("/v1/instances/undone").status, 404);
    assert_eq!(postgres.sql("SELECT count(*) FROM windlass.intake"), "0");
}

#[test]
fn what_is_refused_stays_with_its_cause_and_holds_up_nothing() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.deploy();
    let postgres = &cluster.postgres;
    for (call, cause) in [
        ("start(NULL)", "`workflow` must have"),
        ("start('quick', '')", "`id` must have"),
        ("start('quick', tenant => NULL)", "`tenant` must have"),
        ("start('quick', input => to_jsonb(repeat('x', 17000000)))", "the limit is"),
        ("send('a', '[]')", "`event` must be"),
    ] {
        assert!(error_of(postgres, &format!("SELECT windlass.{call}")).contains(cause), "{call}");
    }
    assert_eq!(cluster.operate(&["start", "quick", "--id", "over", "--wait"])["status"], "completed");
    let calls = [
        ("start('quick', 'a', '1')", None),
        ("start('quick', 'a', '1')", None),
        ("start('quick', 'a', '2')", Some("with other input")),
        ("send('over', '{\"type\": \"go\"}')", Some("has ended")),
        ("start('quack', 'b')", Some("quack")),
        ("start('quick', 'b', tenant => 'other')", Some("no tenant `other`")),
        ("start('quick', 'b', tenant => 'a/b')", Some("a tenant's name")),
        ("start('strict', 'b')", Some("sku")),
        ("start('quick', '$b')", Some("cannot start with")),
        ("start('quick', 'b', (repeat('[', 2000) || repeat(']', 2000))::jsonb)", Some("deep")),
        ("send('b', '{\"type\": \"go\"}')", Some("no instance `b`")),
        ("start('collector', 'b')", None),
        ("send('b', '{\"type\": \"go\", \"id\": 7}')", Some("needs `id`")),
        ("send('b', '{\"type\": \"go\", \"id\": \"twice\", \"data\": 1}')", None),
        ("send('b', '{\"type\": \"go\", \"id\": \"twice\", \"data\": 1}')", None),
        ("send('b', '{\"type\": \"go\", \"data\": 2}')", None),
        ("send('b', '{\"type\": \"go\", \"data\": 2}')", None),
    ];
    postgres.sql(&calls.map(|(call, _)| format!("SELECT windlass.{call};")).concat());
    let mut host = cluster.host("h1");
    until_none_is_pending(postgres);
    assert_eq!(host.api.until_status("b", "completed")["output"], json!([1, 2, 2]));

    let refusals = postgres.sql("SELECT replace(refusal, E'\\n', ' ') FROM windlass.intake ORDER BY position");
    let causes: Vec<_> = calls.iter().filter_map(|(_, cause)| *cause).collect();
    assert_eq!(refusals.lines().count(), causes.len(), "{refusals}");
    for (refusal, cause) in refusals.lines().zip(causes) {
        assert!(refusal.contains(cause), "{refusal} does not say {cause}");
    }
    host.wait_for("`windlass.intake` keeps it");

    // The manual's way to try again.
    postgres.sql(
        r#"WITH again AS (DELETE FROM windlass.intake WHERE refusal IS NOT NULL AND workflow = 'strict' RETURNING *)
           SELECT CASE WHEN workflow IS NULL THEN windlass.send(id, body, tenant)
                       ELSE windlass.start(workflow, 'c', body || '{"sku": 1}', tenant) END
           FROM (SELECT * FROM again ORDER BY position) AS rows"#,
    );
    until_none_is_pending(postgres);
    host.api.until_status("c", "completed");
}

#[test]
fn under_kills_each_applies_once_and_in_order_through_a_pooler() {
    const WAVES: usize = 3;
    const EACH: usize = 100;
    let Some(cluster) = Cluster::pooled() else { return };
    cluster.deploy();
    let postgres = &cluster.postgres;
    let survivor = cluster.host("survivor");
    for wave in 0..WAVES {
        let mut victim = cluster.victim(&format!("h{wave}"));
        let each = format!("FROM generate_series({}, {}) n", wave * EACH + 1, (wave + 1) * EACH);
        postgres.sql(&format!(
            "SELECT windlass.start('collector', n::text) {each};
             SELECT windlass.send(n::text, jsonb_build_object('type', 'go', 'data', step))
             {each}, generate_series(1, 3) step ORDER BY step"
        ));
        let is_at_work = format!("SELECT count(*) < {} FROM windlass.intake WHERE id::int > {}", 4 * EACH, wave * EACH);
        eventually("some are applied", || (postgres.sql(&is_at_work) == "t").then_some(()));
        victim.kill();
    }
    until_completed(&survivor.api, "collector", WAVES * EACH);
    for n in 1..=WAVES * EACH {
        assert_eq!(survivor.api.get(&format!("/v1/instances/{n}")).json(200)["output"], json!([1, 2, 3]));
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM windlass.intake"), "0");
}

#[test]
fn an_export_keeps_what_is_pending_and_sled_refuses_to_lose_it() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.deploy();
    let postgres = &cluster.postgres;
    postgres.sql(
        "SELECT windlass.start('collector', 'one'), windlass.start('quack', 'two');
         SELECT windlass.send('one', jsonb_build_object('type', 'go', 'data', n)) FROM generate_series(1, 3) n;
         UPDATE windlass.intake SET refusal = 'earlier' WHERE id = 'two'",
    );
    cluster.operate(&["export", "backup"]);
    let refused = cluster.folder.run(&["import", "backup", "--store", "sled"]);
    assert!(refused.status != Some(0) && refused.stderr.contains("`windlass.intake`: 5 in all"), "{}", refused.stderr);

    postgres.sql("DROP SCHEMA windlass CASCADE");
    cluster.operate(&["import", "backup"]);
    let host = cluster.host("h1");
    until_none_is_pending(postgres);
    assert_eq!(host.api.until_status("one", "completed")["output"], json!([1, 2, 3]));
    assert_eq!(postgres.sql("SELECT id, refusal FROM windlass.intake"), "two|earlier");
}

#[test]
fn deleting_a_tenant_removes_its_rows_and_no_others() {
    let Some(cluster) = Cluster::new() else { return };
    cluster.deploy();
    cluster.operate(&["tenant", "create", "acme"]);
    let postgres = &cluster.postgres;
    postgres.sql("SELECT windlass.start('collector', 'its', '{}', 'acme'), windlass.start('collector', 'other')");
    cluster.operate(&["tenant", "delete", "acme", "--yes"]);
    assert_eq!(postgres.sql("SELECT id FROM windlass.intake"), "other");
}
