//! The operator's commands do the same wherever the store is.

use serde_json::json;
use windlass_test_support::{Folder, Server};

use crate::observing::{AWAIT_GO, Observing, assert_mentions, column};
use crate::ways::Operator;

/// Goes through every command, each with the options in `place`.
fn operate(folder: &Folder, place: &[&str], live_hosts: usize) {
    let operator = Operator::with_options(folder, place);
    let run = |line: &str| operator.attempt(line);
    let ask = |line: &str| operator.json(line);
    let text = |line: &str| operator.text(line);
    folder.workflow("await", AWAIT_GO).workflow("fail", "  - divide: {set: '${ 1 / .n }'}");
    assert_mentions(text("deploy"), &["deployed ", "test.await@1.0.0", "test.fail@1.0.0"]);

    for id in ["a", "b", "c", "d"] {
        assert_eq!(text(&format!("start await --id {id}")), format!("{id}\n"));
    }
    let failed = run("start fail --id e --wait").json(1);
    assert_mentions(failed, &["/errors/expression"]);
    for id in ["a", "b", "c", "d"] {
        operator.park("await", id, "{}");
    }
    assert_eq!(column(&ask("list"), "id"), ["e", "d", "c", "b", "a"]);
    assert_eq!(column(&ask("list --status faulted --error-type expression --task divide --since 1h"), "id"), ["e"]);
    assert_eq!(column(&ask("list --workflow await --limit 2"), "id"), ["d", "c"]);
    assert_eq!(ask("list --before 2001-01-01"), json!([]));
    operator.until("a", "waiting");
    assert_mentions(text("show a"), &["waits for", "an event of type go at go"]);
    assert_mentions(text("list"), &["ID  WORKFLOW  STATUS", "\ne   fail      faulted"]);

    assert_eq!(text("send a --type go --data 7"), "sent to 1 instance\n");
    assert_eq!(operator.until("a", "completed")["output"], 7);
    assert_mentions(text("history a"), &["go from /windlass/cli", "completed  7"]);

    assert_eq!(text("terminate --workflow await --dry-run"), "d\nc\nb\n");
    assert_eq!(text("suspend b c"), "asked 2 instances to suspend\n");
    operator.until("b", "suspended");
    operator.until("c", "suspended");
    assert_eq!(ask("resume --all")["ids"], json!(["c", "b"]));
    operator.until("b", "waiting");
    assert_eq!(text("cancel b"), "asked 1 instance to cancel\n");
    assert_eq!(text("terminate c"), "asked 1 instance to terminate\n");
    operator.until("b", "cancelled");
    operator.until("c", "cancelled");

    for (words, message) in [
        ("show z", "error: no instance `z`\n"),
        ("cancel a", "error: instance `a` is completed\n"),
        (
            "start await --id a --input 1",
            "error: instance `a` exists with other input; use another id, or purge it once it has ended\n",
        ),
    ] {
        let refused = run(words);
        assert_eq!((refused.status, &*refused.stderr), (Some(2), message));
    }
    assert_eq!(run("purge").status, Some(2), "it selects nothing unless told to");
    assert_eq!(text("purge --status cancelled,faulted,waiting"), "purged 3 instances\n");
    let hosts = text("hosts");
    assert!(hosts.starts_with("HOST") && hosts.matches(" live ").count() == live_hosts, "{hosts}");

    text("export backup");
    folder.succeed(&["import", "backup", "--store", "copy"]);
    let copied = folder.ask(&["list", "--store", "copy"]);
    assert_eq!((column(&copied, "id"), column(&copied, "status")), (vec!["d", "a"], vec!["waiting", "completed"]));
}

#[test]
fn on_a_store_that_no_process_holds() {
    operate(&Folder::new(), &[], 0);
}

#[test]
fn on_a_folder_that_a_service_holds() {
    let folder = Folder::new();
    let _server = folder.serve(&[]);
    operate(&folder, &[], 1);
}

#[test]
fn on_a_held_folder_whose_path_is_too_long_for_a_socket() {
    let folder = Folder::new();
    let store = folder.join(&"a rather long näme/".repeat(20));
    let place = ["--store", store.to_str().unwrap()];
    let _server = folder.serve(&place);
    operate(&folder, &place, 1);
}

#[test]
fn on_a_server() {
    let (host, laptop) = (Folder::new(), Folder::new());
    let server = host.serve(&[]);
    operate(&laptop, &["--server", &server.api.url, "--token", Server::TOKEN], 1);
    assert!(!laptop.join(".windlass").exists());

    let refused = laptop.run(&["list", "--server", &server.api.url, "--token", "wrong"]);
    assert_eq!(refused.status, Some(2));
    assert_mentions(refused.stderr, &["token"]);
}

#[test]
fn where_there_is_no_store_none_is_made() {
    let folder = Folder::new();
    let refused = folder.run(&["list"]);
    let message = "error: there is no store in `.windlass`\nhelp: name one with --store, --config or --server\n";
    assert_eq!((refused.status, &*refused.stderr, folder.join(".windlass").exists()), (Some(2), message, false));
}

#[test]
fn export_replaces_an_earlier_export_and_no_other_file() {
    let folder = Folder::new();
    folder.workflow("w", AWAIT_GO).succeed(&["deploy"]);
    folder.succeed(&["export", "backup"]);
    folder.succeed(&["export", "backup"]);
    let refused = folder.run(&["export", "w.yaml"]);
    assert_eq!(refused.status, Some(2));
    assert_mentions(refused.stderr, &["w.yaml"]);
    folder.succeed(&["check", "w.yaml"]);
}
