//! `migrate` and `rerun`.

use serde_json::json;
use windlass_test_support::{Folder, eventually};

use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, items};
use crate::ways::{Operator, in_every_way, with_metadata};

#[test]
fn migrate_moves_those_that_fit_and_groups_the_rest_by_reason() {
    in_every_way(|operator| {
        let tasks = |hold: &str, edition: u32| {
            format!("  - {hold}: {{if: .held, wait: P1D}}\n{AWAIT_GO}\n  - say: {{set: {{edition: {edition}}}}}")
        };
        operator.workflow("w", &tasks("hold", 1));
        operator.text("deploy");
        operator.park("w", "fits", r#"{"held":false}"#);
        for id in ["held-1", "held-2"] {
            operator.park("w", id, r#"{"held":true}"#);
        }
        operator.workflow("w", &tasks("pause", 2));
        operator.text("deploy");
        assert_mentions(operator.text("show fits"), &["outdated", "`windlass migrate`"]);

        let planned = operator.exits(2, "migrate --workflow w --dry-run");
        assert_eq!(planned.stdout, "fits\n");
        assert_mentions(
            planned.stderr,
            &["would migrate 1 instance", "2 instances cannot move: `/do/0/hold`", "held-2, held-1", "`--to "],
        );
        assert_mentions(operator.exits(2, "migrate fits --to another").stderr, &["newest deployment is now"]);
        assert_eq!(operator.json("show fits")["outdated"], true);

        let report = operator.exits(2, "migrate --all --json").json(2);
        assert_eq!((&report["ids"], &report["refused"][0]["ids"]), (&json!(["fits"]), &json!(["held-2", "held-1"])));
        assert_mentions(operator.exits(2, "migrate held-1 --map hold").stderr, &["`=`"]);
        let mapped = operator.exits(0, "migrate fits held-1 held-2 --map hold=pause");
        assert_eq!(mapped.stdout, "migrated 2 instances\n");
        assert_mentions(mapped.stderr, &["1 instance had the newest deployment already"]);
        assert_mentions(operator.exits(2, "migrate nobody").stderr, &["no instance `nobody`"]);

        operator.text("send fits --type go");
        assert_eq!(operator.until("fits", "completed")["output"], json!({"edition": 2}));
        assert_mentions(operator.text("history fits"), &["migrated   from test.w@1.0.0 of "]);
    });
}

#[test]
fn resume_latest_points_to_migrate_which_applies_the_mended_text() {
    in_every_way(|operator| {
        let write = |divisor| {
            let tasks = format!("  - divide: {{set: '${{ 6 / {divisor} }}'}}");
            operator.write("w.yaml", with_metadata("w", "onFault: suspend", &tasks));
            operator.text("deploy");
        };
        write(".typo");
        operator.exits(3, r#"start w --id a --input {"n":2} --wait"#);
        write(".n");

        assert_mentions(operator.exits(2, "resume a --latest").stderr, &["`migrate` is what applies that"]);
        let selected = operator.exits(0, "resume --all --latest");
        assert_mentions(selected.stderr, &["skipped 1 instance: it has", "`migrate` is what applies that"]);
        operator.text("migrate --status suspended");
        operator.text("resume a");
        assert_eq!(operator.until("a", "completed")["output"], 3);
    });
}

#[test]
fn an_instance_whose_host_was_killed_migrates_on_the_free_folder() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let mock = Holding::start();
    let tasks = |edition: u32| format!("  - call: {{{}}}\n  - say: {{set: '${{ {edition} }}'}}", mock.call("/held"));
    let mut server = folder.workflow("w", &tasks(1)).serve(&[]);
    operator.text("start w --id a");
    mock.until_held(1);
    server.kill();
    mock.release();

    folder.workflow("w", &tasks(2));
    operator.text("deploy");
    assert_eq!(operator.text("migrate a"), "migrated 1 instance\n");
    assert_eq!(operator.text("start w --id a --wait"), "2\n");
}

#[test]
fn a_selection_of_several_pages_is_migrated_whole() {
    const CHILDREN: usize = 1100;
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    let start = "run: {await: false, workflow: {namespace: test, name: w, version: latest}}";
    folder
        .workflow("many", &format!("  - each: {{for: {{in: '${{ [range({CHILDREN})] }}'}}, do: [one: {{{start}}}]}}"));
    let server = folder.workflow("w", AWAIT_GO).serve(&[]);
    operator.text("start many --wait");
    eventually("all wait", || (server.api.count("waiting") == Some(CHILDREN as u64)).then_some(()));

    folder.workflow("w", &format!("{AWAIT_GO}\n  - more: {{set: {{}}}}"));
    operator.text("deploy");
    assert_eq!(operator.json("migrate --workflow w")["count"], CHILDREN);
    assert_eq!(operator.json("migrate --workflow w")["current"], CHILDREN);
}

#[test]
fn rerun_begins_at_a_task_and_warns_of_what_was_undone() {
    in_every_way(|operator| {
        let mock = Holding::start();
        let write = |divisor| {
            let undo = format!("metadata: {{compensate: [release: {{{}}}]}}", mock.call("/release"));
            let reserve = format!("  - reserve: {{{}, export: {{as: {{n: 2}}}}, {undo}}}", mock.call("/reserve"));
            operator.workflow("w", &format!("{reserve}\n  - divide: {{set: '${{ 6 / $context{divisor} }}'}}"));
            operator.text("deploy");
        };
        write(".typo");
        operator.exits(1, "start w --id a --wait");
        write(".n");
        assert_mentions(operator.exits(2, "rerun a --from nowhere").stderr, &["`nowhere`"]);

        let rerun = operator.exits(0, "rerun a --from divide --id b --latest --wait");
        assert_eq!(rerun.stdout, "3\n");
        assert_mentions(rerun.stderr, &["warning: a had undone reserve"]);
        assert_eq!(mock.paths(), ["/reserve", "/release"]);
        assert_eq!(operator.text("rerun a --from divide --id b --latest"), "b\n");
        assert_mentions(operator.text("show a"), &["rerun as"]);
        assert_mentions(operator.text("show b"), &["rerun of"]);
        assert_mentions(operator.text("history a"), &["undone     reserve", "rerun      as b, from divide"]);
        assert_mentions(operator.text("history b"), &["rerun      of a, from divide"]);

        let unmended = operator.exits(1, "rerun a --from divide --wait --json").json(1);
        assert_eq!((&unmended["rerunOf"], items(&unmended["undone"])), (&json!("a"), &[json!("/do/0/reserve")][..]));
    });
}
