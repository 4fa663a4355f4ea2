//! Which files are workflows, and which are their tests.

use serde_json::json;
use windlass_test_support::Folder;

use crate::observing::{Observing, assert_mentions, column};

/// Writes the workflow `NAME.yaml` and its test into a folder.
fn add(folder: &Folder, within: &str, name: &str) {
    let test = format!("workflow: {name}.yaml\ntests: [{{name: {name}, expect: {{output: {{n: 1}}}}}}]");
    folder.write(&format!("{within}{name}.yaml"), windlass_test_support::workflow(name, "  - it: {set: {n: 1}}"));
    folder.write(&format!("{within}{name}.test.yaml"), test);
}

#[test]
fn a_pattern_in_the_settings_loads_no_test_as_a_workflow() {
    let folder = Folder::new();
    add(folder.write("windlass.toml", r#"workflows = ["flows/*.yaml"]"#), "flows/", "x");
    assert_eq!(folder.ask(&["check"])["workflows"], 1);
    assert_eq!(folder.ask(&["deploy"])["workflows"], json!(["test.x@1.0.0"]));
    assert_eq!(column(&folder.ask(&["test"]), "name"), ["x"]);
}

#[test]
fn test_finds_the_tests_beside_every_workflow_once() {
    let folder = Folder::new();
    folder.write("app/windlass.toml", r#"workflows = ["./*.yaml", "flows/**/*.yaml", "../shared"]"#);
    for (within, name) in [("app/", "top"), ("app/flows/", "near"), ("app/flows/a/[b]/", "deep"), ("shared/", "far")] {
        add(&folder, within, name);
    }
    add(&folder, "app/node_modules/other/", "foreign");
    folder.write("app/flows/._near.test.yaml", [0, 5, 22, 7]);
    let results = folder.ask(&["test", "--config", "app/windlass.toml"]);
    let mut names = column(&results, "name");
    names.sort();
    assert_eq!(names, ["deep", "far", "near", "top"]);
}

#[test]
fn each_command_takes_its_own_of_what_a_shells_pattern_names() {
    let folder = Folder::new();
    for name in ["a", "b", "unnamed"] {
        add(&folder, "", name);
    }
    let with_files = |command| [command, "a.test.yaml", "a.yaml", "b.test.yaml", "b.yaml"];
    assert_eq!(folder.ask(&with_files("check"))["workflows"], 2);
    assert_eq!(folder.ask(&with_files("deploy"))["workflows"], json!(["test.a@1.0.0", "test.b@1.0.0"]));
    assert_eq!(column(&folder.ask(&with_files("test")), "name"), ["a", "b"]);
}

#[test]
fn files_of_the_other_kind_alone_are_refused_and_do_not_stand_for_the_project() {
    let folder = Folder::new();
    add(&folder, "", "a");
    let commands = [
        ("check", "a.test.yaml", "`windlass test` runs"),
        ("deploy", "a.test.yaml", "`windlass test` runs"),
        ("test", "a.yaml", "order.test.yaml"),
    ];
    for (command, file, help) in commands {
        let refused = folder.run(&[command, file]);
        assert_eq!(refused.status, Some(2));
        assert_mentions(refused.stderr, &[file, help]);
    }
    assert!(!folder.join(".windlass").exists());
}

#[test]
fn a_workflow_that_is_named_like_a_test_is_taken_by_its_name() {
    let folder = Folder::new();
    folder.write("smoke.test.yaml", windlass_test_support::workflow("smoke", "  - it: {set: {}}"));
    assert_eq!(folder.ask(&["check", "smoke.test.yaml"])["workflows"], 1);
}
