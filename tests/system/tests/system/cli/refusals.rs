//! What is refused gets exit status 2, the place and the remedy, and leaves nothing behind.

use windlass_test_support::{Folder, guest};

use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, tree};

/// The message of `windlass run w.yaml` with these options.
#[track_caller]
fn refusal(folder: &Folder, options: &[&str]) -> String {
    let before = tree(folder.path());
    let refused = folder.run(&[&["run", "w.yaml"], options].concat());
    assert_eq!((refused.status, &*refused.stdout), (Some(2), ""), "{}", refused.stderr);
    assert_eq!(tree(folder.path()), before);
    // Only a slow compilation says this.
    refused.stderr.replace("checking and compiling…\n", "")
}

fn folder_with(tasks: &str) -> Folder {
    let folder = Folder::new();
    folder.workflow("w", tasks);
    folder
}

const PLAIN: &str = "  - a: {set: {x: 1}}";

#[test]
fn bad_yaml() {
    assert_eq!(
        refusal(&folder_with("  - a: {set: {x: 1}\n  - b: {wait: PT1S}"), &[]),
        "error: invalid YAML: invalid indentation
  --> w.yaml:4:3
help: check the indentation, brackets and quotes here and just above; quote text that holds `: ` or ` #`
"
    );
}

#[test]
fn an_unknown_activity() {
    assert_eq!(
        refusal(folder_with("  - a: {call: shop.chrage}").copy("shop.wasm", guest("shop")), &[]),
        "error: no activity `shop.chrage`
  --> w.yaml:3:15
help: `shop` exports `reserve`, `release`, `charge`, `ship` and `notify`
"
    );
}

#[test]
fn a_component_that_is_not_there() {
    let folder = folder_with("  - a: {call: shop.charge}");
    assert_eq!(
        refusal(&folder, &[]),
        "error: no activity `shop.charge`
  --> w.yaml:3:15
help: add its component under `[activities.shop]` in windlass.toml, or its name under `[workers]`; there is `http`, `openapi`, `persistencePoint`, `suspend`, `reply` and `callback`
"
    );
    assert_eq!(
        refusal(folder.write("windlass.toml", "[activities.shop]\ncomponent = 'build/shop.wasm'"), &[]),
        "error: cannot read the file: No such file or directory (os error 2)
  --> build/shop.wasm
help: build it with `windlass build`, or copy it there
"
    );
}

#[test]
fn a_file_that_is_no_component() {
    assert_eq!(
        refusal(folder_with("  - a: {call: text.x}").write("text.wasm", "hello"), &[]),
        "error: component `text` is refused: it is not a WebAssembly component
  --> text.wasm
help: build it with `windlass build`; for Rust, the target is wasm32-wasip2
"
    );
}

#[test]
fn a_missing_import() {
    assert_mentions(
        refusal(folder_with("  - a: {call: stranger.x}").copy("stranger.wasm", guest("stranger")), &[]),
        &["error: component `stranger` has imports that nothing provides: `acme:unknown/thing#poke`
  --> stranger.wasm
help: grant them as host functions, if the application offers them, or compose it with a component that provides them
"],
    );
}

#[test]
fn input_that_is_not_json() {
    assert_eq!(
        refusal(&folder_with(PLAIN), &["--input", "{sku: rope}"]),
        r#"error: --input is not JSON: expected a key in double quotes
  --> --input:1:2
help: write it like --input '{"sku": "rope"}', or --input @FILE
"#
    );
}

#[test]
fn input_that_does_not_fit_the_schema() {
    let folder =
        folder_with(&format!("{PLAIN}\ninput: {{schema: {{document: {{properties: {{n: {{type: integer}}}}}}}}}}"));
    let message = refusal(&folder, &["--id", "a", "--input", r#"{"n": "two"}"#]);
    assert_mentions(
        message,
        &["/n", "integer", "\n  --> --input\nhelp: `input.schema` in w.yaml says what it takes\n"],
    );
}

#[test]
fn an_id_with_a_control_character() {
    assert_eq!(refusal(&folder_with(PLAIN), &["--id", "a\nb"]), "error: an instance id cannot hold '\\n'\n");
}

#[test]
fn a_bad_windlass_toml() {
    let folder = folder_with(PLAIN);
    let unquoted = refusal(folder.write("windlass.toml", "lease = 5s"), &[]);
    assert!(
        unquoted.starts_with("error: string values must be quoted, expected literal string\n  --> windlass.toml:1:9\n")
    );
    let misspelt = refusal(folder.write("windlass.toml", "[activities.shop]\ncomponnet = 'shop.wasm'"), &[]);
    assert_mentions(
        misspelt,
        &["error: unknown field `componnet`, expected one of `component`,", "\n  --> windlass.toml:2:1\n"],
    );
}

#[test]
fn a_store_in_use() {
    let folder = folder_with(AWAIT_GO);
    let mut holder = folder.spawn(&["run", "w.yaml", "--id", "first"]);
    holder.wait_for("instance first");
    assert_eq!(
        refusal(&folder, &["--id", "second"]),
        "error: store `.windlass` is in use by another process
help: stop that process or name another --store; `windlass start` and the other operator's commands reach it as it runs
"
    );
    assert_eq!(column(&folder.ask(&["list"]), "id"), ["first"]);
}

#[test]
fn other_input_for_an_id() {
    let folder = folder_with(PLAIN);
    folder.succeed(&["run", "w.yaml", "--id", "a", "--input", r#"{"a": 1, "b": 2}"#]);
    let before = folder.ask(&["list"]);
    let refused = folder.run(&["run", "w.yaml", "--id", "a", "--input", r#"{"a": 1, "b": 3}"#]);
    let message = "error: instance `a` exists with other input; use another id, or purge it once it has ended\n";
    assert_eq!((refused.status, &*refused.stderr), (Some(2), message));
    folder.succeed(&["run", "w.yaml", "--id", "a", "--input", r#"{ "b": 2, "a": 1 }"#]);
    assert_eq!(folder.ask(&["list"]), before);
}

#[test]
fn check_reports_all_causes_at_once_and_as_json() {
    let folder = folder_with("  - a: {call: nowhere.x}\n  - b: {wait: soon}\n  - c: {set: {x: 1}, then: d}");
    let refused = folder.run(&["check", "--json"]);
    assert_eq!(refused.status, Some(2));
    let report: serde_json::Value = serde_json::from_str(&refused.stderr).unwrap();
    let mut lines: Vec<_> =
        report["errors"].as_array().unwrap().iter().map(|error| error["position"]["line"].as_u64()).collect();
    lines.sort();
    assert_eq!(lines, [3, 4, 5].map(Some), "{report}");
}
