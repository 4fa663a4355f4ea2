//! What an action on a selection reaches, and what it says of the rest.

use serde_json::json;
use windlass_test_support::{Folder, Proxy, Server, Verdict, eventually};

use super::ways::{Operator, in_every_way, with_metadata};
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};

#[test]
fn labels_select_and_what_is_skipped_is_counted() {
    in_every_way(|operator| {
        let labels = "labels: {email: '${ $workflow.input.email }', team: sales}";
        operator.write("w.yaml", with_metadata("w", labels, AWAIT_GO));
        operator.text("deploy");
        for (id, email) in [("a", "a+b=c@example.com"), ("b", "b@example.com"), ("c", "b@example.com")] {
            operator.park("w", id, &json!({ "email": email }).to_string());
        }
        assert_eq!(column(&operator.json("list --label email=a+b=c@example.com"), "id"), ["a"]);
        assert_eq!(operator.json("list --label email=b@example.com --label team=other"), json!([]));
        assert_mentions(operator.exits(2, "cancel --label email").stderr, &["`=`"]);

        operator.text("send c --type go");
        operator.until("c", "completed");
        let planned = operator.json("cancel --label email=b@example.com --dry-run");
        assert_eq!(planned["skipped"], json!([{"reason": "is completed", "count": 1}]));
        let cancelled = operator.exits(0, "cancel --label email=b@example.com --label team=sales");
        assert_eq!(cancelled.stdout, "asked 1 instance to cancel\n");
        assert_mentions(cancelled.stderr, &["skipped 1 instance: it is completed"]);
        operator.until("b", "cancelled");
        assert_eq!(operator.json("show a")["status"], "waiting");
    });
}

#[test]
fn terminating_a_selection_catches_up_with_a_child_that_starts_meanwhile() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let spawns = "  - spawn: {run: {await: false, workflow: {namespace: test, name: child, version: latest}}}";
    let server = folder.workflow("parent", spawns).workflow("child", AWAIT_GO).serve(&[]);
    let api = server.api.clone();
    api.post("/v1/workflows/parent/instances?wait=30s", "{}").json(201);

    // The second child starts once the only page has been acted on.
    let proxy = Proxy::to(server.api.url.rsplit(':').next().unwrap().parse().unwrap());
    proxy.rule(move |is_from_client, bytes| {
        if is_from_client && String::from_utf8_lossy(bytes).contains("catchUpSince") {
            api.post("/v1/workflows/parent/instances?wait=30s", "{}").json(201);
        }
        Verdict::Pass
    });
    let line = format!("terminate --workflow child --server http://127.0.0.1:{} --token {}", proxy.port, Server::TOKEN);
    assert_eq!(operator.text(&line), "asked 2 instances to terminate\n");
    eventually("both have ended", || (server.api.count("cancelled") == Some(2)).then_some(()));
}
