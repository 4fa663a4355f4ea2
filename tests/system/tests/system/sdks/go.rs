//! A program in Go, as a WASI command.

use serde_json::json;
use windlass_test_support::{Folder, optional_guest};

use crate::observing::{Observing, assert_mentions};

#[test]
fn a_go_program_is_an_activity() {
    let Some(module) = optional_guest("go") else { return };
    let folder = Folder::new();
    folder.write("windlass.toml", format!("[activities.shout]\ncomponent = {module:?}"));
    folder.workflow("shout", "- it: {call: shout.run}");
    let run = |text: &str| folder.run(&["run", "shout.yaml", "--input", &json!({"text": text}).to_string()]);
    assert_eq!(run("ahoj ö").json(0), json!({"text": "AHOJ Ö"}));
    assert_mentions(run("fail").json(1), &["told to fail"]);
    assert_mentions(run("garble").json(3), &["standard output is not JSON"]);
}
