//! `show`, `history --full` and `query`.

use serde_json::json;
use windlass_test_support::{Folder, Postgres};

use crate::observing::{AWAIT_GO, Observing, assert_mentions, items};
use crate::ways::{Operator, in_every_way, with_metadata};

#[test]
fn show_has_the_context_labels_queries_and_why_an_event_is_not_taken() {
    in_every_way(|operator| {
        let metadata =
            "labels: {plan: '${ $context.plan }'}, queries: {plan: '${ $context.plan }', bad: '${ 1 / $context }'}";
        let tasks = format!("  - choose: {{set: {{}}, export: {{as: {{plan: gold}}}}}}\n{AWAIT_GO}");
        operator.write("w.yaml", with_metadata("w", metadata, &tasks));
        operator.text("deploy");
        operator.park("w", "a", "{}");
        operator.text("send a --type og --data 7");

        assert_eq!(operator.until("a", "waiting")["inbox"][0]["event"]["data"], 7);
        let shown = operator.text("show a");
        assert_mentions(&shown, &[r#"{"plan":"gold"}"#, "plan=gold", r#"plan: "gold""#, "query `bad` fails"]);
        assert_mentions(&shown, &["event og from /windlass/cli", "not taken", "by go: "]);

        operator.text("send a --type go");
        operator.until("a", "completed");
        assert_eq!(operator.text("query a plan"), "\"gold\"\n");
        assert_mentions(operator.exits(2, "query a pan").stderr, &["no query `pan`", "`plan`"]);
        assert_mentions(operator.text("history a"), &["unread     og from /windlass/cli  7"]);
    });
}

#[test]
fn show_has_a_command_that_no_host_has_obeyed() {
    let Some(postgres) = Postgres::start() else { return };
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    folder.write("windlass.toml", format!("store = '{}'", postgres.url())).workflow("w", AWAIT_GO);
    // While its lease holds, commands leave the instances to it.
    let mut server = folder.serve(&["--lease", "10m"]);
    operator.park("w", "a", "{}");
    server.kill();
    operator.text("suspend a");
    assert_mentions(operator.text("show a"), &["suspend, asked for at "]);
}

#[test]
fn full_history_has_the_whole_of_large_data() {
    in_every_way(|operator| {
        let large = format!("{}end", "x".repeat(5000));
        operator.workflow("w", &format!("{AWAIT_GO}\n  - keep: {{set: {{}}, export: {{as: {{kept: true}}}}}}"));
        operator.text("deploy");
        operator.text("start w --id a");
        operator.text(&format!("send a --type go --data {}", json!(large)));
        operator.until("a", "completed");

        assert!(!operator.text("history a").contains("xend"));
        assert_mentions(
            operator.text("history a --full"),
            &[&format!("go from /windlass/cli  \"{large}\""), r#"context  {"kept":true}"#],
        );
        let entries = operator.json("history a --full");
        let consumed = items(&entries).iter().find(|entry| entry["event"] == "eventConsumed").unwrap();
        assert_eq!(consumed["data"]["data"], large);
    });
}

#[test]
fn history_goes_on_after_a_gap_and_repeats_nothing() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let steps = "[note: {set: '${ {item: $item, text: (\"x\" * 1000)} }'}, save: {call: persistencePoint}]";
    folder.write("windlass.toml", "history-size = '256KiB'");
    folder.workflow("w", &format!("  - each: {{for: {{in: '${{ [range(600)] }}'}}, do: {steps}}}"));
    operator.text("run w.yaml --id a --quiet");

    let entries = operator.json("history a");
    let is_a_note =
        |entry: &&serde_json::Value| entry["event"] == "completed" && entry["task"] == "/do/0/each/do/0/note";
    let noted: Vec<_> =
        items(&entries).iter().filter(is_a_note).map(|entry| entry["index"].as_u64().unwrap()).collect();
    assert!(noted.is_sorted_by(|one, next| one < next) && noted.len() < 600, "{noted:?}");
    assert_eq!(noted.last(), Some(&599));
    assert_eq!(operator.text("history a").matches("older entries, to keep history within its limit").count(), 1);
}
