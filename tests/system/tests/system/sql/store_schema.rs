//! A component's database may be the store's, and its role may be named like the store's schema.

use serde_json::json;
use windlass_test_support::{Finished, Folder, Postgres, Process, Server, guest, workflow};

use super::{Host, execute, insert, output, project, query};

fn host_on_the_same_database(postgres: &Postgres) -> Host {
    let folder = project(&postgres.url(), "");
    folder.write("holds.yaml", workflow("holds", "- hear: {listen: {to: {one: {with: {type: go}}}}}"));
    Host { server: folder.serve(&["--store", &postgres.url()]), folder }
}

#[test]
fn the_stores_tables_hide_none_of_the_applications() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE parts AS SELECT 'bolt' AS name");
    let host = host_on_the_same_database(&postgres);
    host.server.api.post("/v1/workflows/holds/instances?id=large", json!({"text": "x".repeat(100_000)})).json(201);
    host.server.api.until_status("large", "waiting");

    let results = host.results(&[query("SELECT * FROM parts"), execute("DELETE FROM parts")]);
    assert_eq!(results, json!([[{"name": "bolt"}], 1]));
    assert_ne!(postgres.sql("SELECT count(*) FROM windlass.parts"), "0");
    assert_eq!(host.problem(&[query("SELECT * FROM hosts")])["detail"], "relation \"hosts\" does not exist");

    host.results(&[execute("CREATE TABLE history (n integer)")]);
    let in_public = "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(postgres.sql(in_public), "history parts windlass_calls");
    // On purpose, the operator's components can still use the view.
    let waiting = query("SELECT status FROM windlass.instances WHERE id = 'large'");
    assert_eq!(output(host.run("script", json!({"steps": [waiting]}))), json!([[{"status": "waiting"}]]));
}

#[test]
fn a_key_table_in_the_stores_schema_stays_in_use() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE TABLE items (n integer)");
    host_on_the_same_database(&postgres).results(&[insert(1)]);
    postgres.sql("ALTER TABLE public.windlass_calls SET SCHEMA windlass");
    host_on_the_same_database(&postgres).results(&[insert(2)]);
    assert_eq!(postgres.sql("SELECT count(*) FROM windlass.windlass_calls"), "2");
}

#[test]
fn a_schema_of_that_name_that_holds_no_store_is_the_applications() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql("CREATE SCHEMA windlass; CREATE TABLE windlass.items (n integer)");
    Host::start(project(&postgres.url(), "")).results(&[insert(1)]);
    assert_eq!(postgres.sql("SELECT n FROM windlass.items"), "1");
}

/// Deploys a component that asks for `database`, in the tenant `acme`.
fn deploy_as_tenant(server: &Server, database: &str) -> Finished {
    let folder = Folder::new();
    let component = format!("[activities.probe]\ncomponent = {:?}\ndatabases = ['{database}']", guest("probe"));
    folder.write("windlass.toml", component).write("script.yaml", workflow("script", "- run: {call: probe.sql}"));
    let mut deploy = folder.command(&["deploy", "--server", &server.api.url, "--token", "token-of-acme"]);
    Process::spawn(&mut deploy).finish()
}

#[test]
fn a_tenant_is_refused_a_database_whose_role_can_use_the_stores_schema() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.sql(
        "CREATE ROLE keeper LOGIN; CREATE SCHEMA windlass AUTHORIZATION keeper; CREATE ROLE clerk LOGIN;
         CREATE ROLE monitor LOGIN; GRANT USAGE ON SCHEMA windlass TO monitor;
         CREATE ROLE member LOGIN NOINHERIT IN ROLE keeper; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data",
    );
    let url_of = |role: &str| postgres.url().replace("windlass@", &format!("{role}@"));
    let roles = ["windlass", "keeper", "monitor", "member", "reader", "unknown", "clerk"];
    let databases = roles.map(|role| format!("{role} = '{}'", url_of(role))).join("\n");
    let tenant = format!("[tenants.acme]\ntoken = 'token-of-acme'\ndatabases = {roles:?}");
    let folder = Folder::new();
    folder.write("windlass.toml", format!("store = '{}'\n[databases]\n{databases}\n{tenant}", url_of("keeper")));
    let server = folder.serve(&[]);

    for role in roles {
        let Finished { status, stderr, .. } = deploy_as_tenant(&server, role);
        let refusal = match role {
            "clerk" => None,
            "unknown" => Some("whose role cannot be checked"),
            _ => Some("whose role can use the store's schema"),
        };
        assert_eq!(status == Some(0), refusal.is_none(), "{role}: {stderr}");
        assert!(stderr.contains(refusal.unwrap_or_default()), "{role}: {stderr}");
    }
}
