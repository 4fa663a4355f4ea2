//! What an action on a selection reaches, and what it says of the rest.

use serde_json::json;
use windlass_test_support::{Folder, Proxy, Server, Verdict, eventually};

use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};
use crate::ways::{Operator, in_every_way, with_metadata};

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

#[test]
fn what_does_not_apply_to_a_fault_says_what_does() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let _server = folder.workflow("fails", "  - fail: {set: '${ 1 / 0 }'}").workflow("waits", AWAIT_GO).serve(&[]);
    operator.text("send a --workflow fails --type go");
    operator.until("a", "faulted");
    for command in ["cancel a", "terminate a"] {
        assert_mentions(operator.exits(2, command).stderr, &["is faulted", "resume or rerun it, or purge it"]);
    }
    for command in ["send a --type go", "ask a --type go"] {
        assert_mentions(operator.exits(2, command).stderr, &["has faulted; resume it"]);
    }
    assert_mentions(operator.exits(2, "purge a").stderr, &["has unread events"]);
    assert_eq!(operator.text("purge a --force"), "purged 1 instance\n");

    operator.text("start waits --id b");
    operator.text("cancel b");
    operator.until("b", "cancelled");
    let listed = operator.text("list");
    assert!(listed.contains("cancelled") && !listed.contains("runtime"), "{listed}");
}
