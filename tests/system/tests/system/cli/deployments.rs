//! `deploy`, `deployments`, `rollback`, `undeploy`, `schedules` and `compact`.

use serde_json::{Value, json};
use windlass_test_support::{Folder, guest, workflow};

use crate::both_stores::on_both_stores;
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, items, tree};
use crate::ways::{Operator, in_every_way};

pub const YEARLY: &str = "  - tick: {set: {}}\nschedule: {cron: '0 0 1 1 *'}";

pub fn edition(number: u32) -> String {
    format!("  - say: {{set: {{edition: {number}}}}}")
}

pub fn edition_of(operator: &Operator, name: &str) -> Value {
    operator.json(&format!("start {name} --wait"))["output"]["edition"].clone()
}

#[test]
fn a_deploy_and_its_dry_run_print_the_changes() {
    in_every_way(|operator| {
        operator.write("w.yaml", workflow("w", AWAIT_GO)).workflow("yearly", YEARLY);
        let added = ["added    workflow test.w@1.0.0", "added    schedule of test.yearly"];
        assert_mentions(operator.text("deploy --dry-run"), &[&["would deploy "], &added[..]].concat());
        assert_mentions(operator.text("deploy"), &added);
        assert_mentions(operator.text("deploy"), &["nothing changes"]);
        operator.park("w", "a", "{}");

        operator.workflow("w", &edition(2));
        std::fs::remove_file(operator.join("yearly.yaml")).unwrap();
        let planned = operator.exits(0, "deploy --dry-run");
        assert_mentions(
            planned.stdout,
            &["changed  workflow test.w@1.0.0 (1 live instance)", "removed  schedule of test.yearly"],
        );
        assert_mentions(planned.stderr, &["`windlass migrate`"]);
        assert_mentions(
            operator.text("schedules"),
            &["test.yearly", "active", "-01-01T00:00:00Z", "$schedule.test.yearly"],
        );
        assert_eq!(column(&operator.json("deploy")["changes"], "change"), ["changed", "removed", "removed"]);
        assert_eq!(operator.json("schedules"), json!([]));
    });
}

#[test]
fn a_dry_run_leaves_no_store_behind() {
    let folder = Folder::new();
    let before = tree(folder.workflow("w", AWAIT_GO).path());
    assert_eq!(column(&folder.ask(&["deploy", "--dry-run"])["changes"], "name"), ["test.w@1.0.0"]);
    assert_eq!(tree(folder.path()), before);
}

#[test]
fn rollback_goes_back_one_deployment_or_to_a_digest() {
    in_every_way(|operator| {
        let deploy = |number| {
            operator.workflow("w", &edition(number));
            operator.json("deploy")["digest"].as_str().unwrap().to_owned()
        };
        let digests = [deploy(1), deploy(2), deploy(3)];
        assert_mentions(operator.text("rollback --dry-run"), &["would roll", &digests[1], "changed  workflow test.w"]);
        assert_eq!(edition_of(operator, "w"), 3);

        assert_eq!(operator.json("rollback")["digest"], digests[1]);
        assert_eq!(edition_of(operator, "w"), 2);
        let listed = operator.text("deployments");
        let line_of = |digest: &str| listed.lines().find(|line| line.starts_with(&digest[..12])).unwrap();
        assert_mentions(line_of(&digests[2]), &["rolled back"]);
        assert_mentions(line_of(&digests[1]), &["in force", "test.w@1.0.0"]);

        operator.text(&format!("rollback {}", &digests[0][..12]));
        assert_eq!(edition_of(operator, "w"), 1);
        assert_eq!(operator.json("deployments")[0]["digest"], digests[0]);
        assert_mentions(operator.exits(2, "rollback nonsense").stderr, &["no deployment `nonsense`"]);
    });
}

#[test]
fn rollback_undoes_only_the_project_that_the_settings_name() {
    let folder = Folder::new();
    let operator = Operator::of(&folder);
    for number in [1, 2] {
        for name in ["a", "b"] {
            folder.write(&format!("{name}/windlass.toml"), format!("project = '{name}'\nstore = '../.windlass'"));
            folder.write(&format!("{name}/w.yaml"), workflow(name, &edition(number)));
            operator.text(&format!("deploy --config {name}/windlass.toml"));
        }
    }
    assert_mentions(operator.text("rollback --config a/windlass.toml"), &["rolled a back to "]);
    assert_eq!([edition_of(&operator, "a"), edition_of(&operator, "b")], [1, 2]);
}

#[test]
fn new_names_its_project() {
    let folder = Folder::new();
    folder.succeed(&["new", "shop"]);
    folder.copy("shop/build/shop.wasm", guest("probe")).write("shop/shop.yaml", workflow("shop", AWAIT_GO));
    assert_eq!(folder.ask(&["deploy", "--config", "shop/windlass.toml"])["project"], "shop");
}

#[test]
fn a_removed_workflow_cannot_be_started_and_is_still_found_as_a_child() {
    in_every_way(|operator| {
        let calls = "  - child: {run: {workflow: {namespace: test, name: child, version: latest}}}";
        operator.workflow("parent", &format!("{AWAIT_GO}\n{calls}")).workflow("child", &edition(1));
        operator.workflow("other", &edition(7)).workflow("last", &edition(8));
        operator.text("deploy");
        operator.park("parent", "p", "{}");

        assert_mentions(
            operator.text("undeploy other --dry-run"),
            &["would undeploy other", "removed  workflow test.other"],
        );
        assert_eq!(edition_of(operator, "other"), 7);
        assert_eq!(column(&operator.json("undeploy other")["changes"], "name"), ["test.other@1.0.0"]);
        operator.exits(2, "start other");
        operator.exits(2, "undeploy other");

        for file in ["parent.yaml", "child.yaml"] {
            std::fs::remove_file(operator.join(file)).unwrap();
        }
        assert_mentions(operator.text("deploy"), &["removed  workflow test.child"]);
        assert_mentions(operator.exits(2, "start child").stderr, &["no workflow `child`"]);
        operator.text("send p --type go");
        assert_eq!(operator.until("p", "completed")["output"], json!({"edition": 1}));
    });
}

#[test]
fn a_deploy_leaves_another_projects_schedules_and_grants_alone() {
    for are_named in [true, false] {
        on_both_stores(|project| {
            let store =
                std::fs::read_to_string(project.join("windlass.toml")).unwrap().replace(".windlass", "../.windlass");
            let write = |name: &str, granted: &str, tasks: &str| {
                let key = if are_named { format!("project = '{name}'") } else { String::new() };
                let activity = format!("[activities.db]\ncomponent = 'db.wasm'\nsecrets = [{granted}]");
                let settings = format!("{store}{key}\n[secrets]\nkey = {{file = '../key', reveal = true}}\n{activity}");
                project
                    .write(&format!("{name}/windlass.toml"), settings)
                    .copy(&format!("{name}/db.wasm"), guest("probe"));
                let in_its_namespace = |text: String| text.replace("namespace: test", &format!("namespace: {name}"));
                project.write(&format!("{name}/w.yaml"), in_its_namespace(workflow("w", tasks)));
                project.write(&format!("{name}/yearly.yaml"), in_its_namespace(workflow("yearly", YEARLY)));
            };
            project.write("key", "sesame-and-more");
            let reads = "  - read: {call: db.secret, with: {name: key}, output: {as: length}}";
            write("a", "'key'", &format!("{AWAIT_GO}\n{reads}"));
            write("b", "", "  - count: {call: db.counter}");
            let operator = Operator::of(project);
            assert_mentions(operator.text("deploy --config a/windlass.toml"), &["added    grant of db: secret key"]);
            operator.exits(4, "start a.w --id live --wait=50ms --config a/windlass.toml");

            let changes = operator.json("deploy --config b/windlass.toml")["changes"].clone();
            assert!(column(&changes, "change").iter().all(|change| *change == "added"), "{changes}");
            let schedules = operator.json("schedules");
            assert_eq!(column(&schedules, "workflow"), ["a.yearly", "b.yearly"]);
            assert_eq!(column(&schedules, "state"), ["active", "active"]);
            operator.text("send live --type go --config a/windlass.toml");
            assert_eq!(operator.text("start a.w --id live --wait --config a/windlass.toml"), "15\n");
        });
    }
}

/// The probe, with a custom section of noise that no other has.
fn distinct_component(noise_bytes: usize) -> Vec<u8> {
    let mut component = std::fs::read(guest("probe")).unwrap();
    let length = noise_bytes + 2;
    component.extend([0, length as u8 | 0x80, (length >> 7) as u8 | 0x80, (length >> 14) as u8, 1, b'x']);
    component.extend(std::iter::repeat_with(|| fastrand::u8(..)).take(noise_bytes));
    component
}

#[test]
fn only_the_last_ten_deployments_are_kept() {
    const NOISE_BYTES: usize = 1 << 20;
    on_both_stores(|project| {
        let operator = Operator::of(project);
        let exported_bytes = || {
            operator.text("export all.export");
            let bytes = project.join("all.export").metadata().unwrap().len();
            std::fs::remove_file(project.join("all.export")).unwrap();
            bytes
        };
        project.workflow("w", "  - count: {call: probe.counter}").write("probe.wasm", distinct_component(NOISE_BYTES));
        operator.text("deploy");
        let with_the_component = exported_bytes();
        assert!(with_the_component > NOISE_BYTES as u64);

        for number in 1..=9 {
            project.workflow("w", &edition(number));
            operator.text("deploy");
        }
        assert!(exported_bytes() >= with_the_component);
        project.workflow("w", &edition(10));
        operator.text("deploy");
        assert_eq!(items(&operator.json("deployments")).len(), 10);
        assert!(exported_bytes() < NOISE_BYTES as u64 / 10);
    });
}

#[test]
fn compact_keeps_every_instance() {
    in_every_way(|operator| {
        operator.workflow("w", AWAIT_GO);
        operator.text("deploy");
        operator.park("w", "a", "{}");
        assert_mentions(operator.text("compact"), &["compacted"]);
        assert!(operator.json("compact").get("bytesAfter").is_some());
        operator.text("send a --type go --data 7");
        assert_eq!(operator.until("a", "completed")["output"], 7);
    });
}
