//! A command, built by its language's own compiler, ends with an exit status.

use serde_json::Value;
use windlass_test_support::{Finished, Folder};

use crate::observing::{Observing, assert_mentions};

/// Runs a Rust program with this `main` as a workflow's only task.
fn run_program(main: &str) -> Finished {
    let folder = Folder::new();
    folder.write("tool.rs", main).workflow("w", "  - it: {call: tool.run}");
    let mut rustc = folder.program("rustc");
    let built = rustc.args(["--target", "wasm32-wasip2", "-C", "strip=symbols", "tool.rs"]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    folder.run(&["run", "w.yaml"])
}

#[test]
fn status_0_completes_the_task() {
    assert_eq!(run_program("fn main() { std::process::exit(0) }").json(0), Value::Null);
    assert_eq!(run_program("fn main() {}").json(0), Value::Null);
}

#[test]
fn another_status_is_an_error_with_the_last_words() {
    let programs = [
        r#"fn main() { eprint!("no such order"); std::process::exit(3) }"#,
        r#"fn main() { eprintln!("no such order"); println!("0 rows"); std::process::exit(1) }"#,
        r#"fn main() -> Result<(), &'static str> { Err("no such order") }"#,
    ];
    for program in programs {
        let problem = run_program(program).json(1);
        assert_mentions(&problem["type"], &["/runtime"]);
        assert_mentions(&problem["detail"], &["exited with status 1", "no such order"]);
    }
}
