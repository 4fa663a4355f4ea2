//! The key table keeps every row that a repeat could still need.

use serde_json::json;
use windlass_test_support::{eventually, workflow};

use super::{Database, Host, insert, project};

on_both_databases!(only_old_keys_of_this_stores_ended_instances_are_pruned);

fn only_old_keys_of_this_stores_ended_instances_are_pruned(database: &Database) {
    database.sql("CREATE TABLE items (n integer)");
    let folder = project(&database.url(), "");
    folder.write("waits.yaml", workflow("waits", "- run: {call: probe.sql}\n- rest: {wait: P1D}"));
    let Host { server, folder } = Host::start(folder);
    // Pruning goes by id, so the row that must go is the last.
    for (id, workflow, status) in [
        ("a-waiting", "waits", "waiting"),
        ("b-recent", "script", "completed"),
        ("c-foreign", "script", "completed"),
        ("d-over", "script", "completed"),
    ] {
        server
            .api
            .post(&format!("/v1/workflows/{workflow}/instances?id={id}"), json!({"steps": [insert(1)]}))
            .json(201);
        server.api.until_status(id, status);
    }
    drop(server);
    database.sql("UPDATE windlass_calls SET created_at = '2020-01-01T00:00:00Z' WHERE instance <> 'b-recent'");
    database.sql("UPDATE windlass_calls SET store = 'another' WHERE instance = 'c-foreign'");

    // With a short retention, the first pruning comes soon.
    let settings = std::fs::read_to_string(folder.join("windlass.toml")).unwrap();
    let _server = folder.write("windlass.toml", format!("retention = '1s'\n{settings}")).serve(&[]);
    let left = || database.sql("SELECT instance FROM windlass_calls ORDER BY 1");
    eventually("a row is pruned", || (!left().contains("d-over")).then_some(()));
    assert_eq!(left(), "a-waiting\nb-recent\nc-foreign");
}
