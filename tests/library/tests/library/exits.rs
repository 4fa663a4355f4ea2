//! A guest that calls WASI's `exit` in place of returning.

use serde_json::{Value, json};
use windlass::{Component, MemoryStore, Runtime, Status};

use crate::setup::*;

const IMPORT: &str = r#"
    (import "wasi:cli/exit@0.2.0" (instance $cli (export "exit" (func (param "status" (result))))))
    (core func $exit (canon lower (func $cli "exit")))"#;

fn assembled(module: &str, exports: &str) -> Component {
    let text = format!(
        r#"(component {IMPORT}
            (core module $m (import "" "exit" (func $exit (param i32))) (memory (export "memory") 1) {module})
            (core instance $i (instantiate $m (with "" (instance (export "exit" (func $exit))))))
            (alias core export $i "memory" (core memory $memory))
            {exports})"#
    );
    Component::from_bytes(wat::parse_str(text).unwrap())
}

/// Each function exits, with a failure if `fail` is true.
fn typed() -> Component {
    let module = r#"
        (func (export "void") (param i32) (call $exit (local.get 0)))
        (func (export "value") (param i32) (result i32) (call $exit (local.get 0)) unreachable)"#;
    let exports = r#"
        (func (export "plain") (param "fail" bool) (canon lift (core func $i "void")))
        (func (export "fallible") (param "fail" bool) (result (result (error u32)))
            (canon lift (core func $i "value") (memory $memory)))
        (func (export "count") (param "fail" bool) (result u32) (canon lift (core func $i "value")))"#;
    assembled(module, exports)
}

/// Describes `free`, which has no schema, and `bound`, whose output is an object. Both exit with success.
fn described() -> Component {
    // At 0 is the list of two records of 48 bytes, and at 200 their texts.
    let module = r#"
        (data (i32.const 0) "\08\00\00\00\02\00\00\00")
        (data (i32.const 8) "\c8\00\00\00\04\00\00\00")
        (data (i32.const 56) "\cc\00\00\00\05\00\00\00")
        (data (i32.const 88) "\01\00\00\00\d1\00\00\00\11\00\00\00")
        (data (i32.const 200) "freebound{\"type\":\"object\"}")
        (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
        (func (export "describe") (result i32) (i32.const 0))
        (func (export "run") (param i32 i32 i32 i32) (result i32) (call $exit (i32.const 0)) unreachable)"#;
    let exports = r#"
        (type $function (record (field "name" string) (field "description" (option string))
            (field "input-schema" (option string)) (field "output-schema" (option string))
            (field "persist-on-close" bool)))
        (type $failure (record (field "type" string) (field "detail" string) (field "status" (option u16))
            (field "permanent" bool) (field "retry-after-ms" (option u64)) (field "traceback" (option string))))
        (func $describe (result (list $function)) (canon lift (core func $i "describe") (memory $memory)))
        (func $run (param "name" string) (param "input" string) (result (result string (error $failure)))
            (canon lift (core func $i "run") (memory $memory) (realloc (core func $i "realloc"))))
        (instance $activity (export "function" (type $function)) (export "failure" (type $failure))
            (export "describe" (func $describe)) (export "run" (func $run)))
        (export "windlass:activity/activity@0.1.0" (instance $activity))"#;
    assembled(module, exports)
}

async fn hosting(component: Component, functions: &[&str]) -> Runtime {
    builder().store(MemoryStore::new()).bundle(callable(component, functions)).start().await.unwrap()
}

#[tokio::test]
async fn success_completes_a_function_that_owes_no_output_also_when_sandboxes_are_reused() {
    let runtime = hosting(typed().reuse(), &["plain", "fallible"]).await;
    for function in ["plain", "fallible", "plain"] {
        assert_eq!(attempt(&runtime, function, json!({"fail": false})).await, Ok(Value::Null));
    }
    let runtime = hosting(described(), &["free"]).await;
    assert_eq!(attempt(&runtime, "free", json!({})).await, Ok(Value::Null));
}

#[tokio::test]
async fn failure_is_an_error_that_a_workflow_can_catch() {
    let functions = ["plain", "fallible", "count"];
    let runtime = hosting(typed(), &functions).await;
    for function in functions {
        let error = attempt(&runtime, function, json!({"fail": true})).await.unwrap_err();
        assert_eq!(error["detail"], "the component exited with status 1");
        assert_eq!(error["permanent"], false);
    }
}

#[tokio::test]
async fn success_without_the_output_that_is_owed_says_so() {
    for (component, function) in [(typed(), "count"), (described(), "bound")] {
        let bundle = flows(&[("w", &format!("  - it: {{call: plugin.{function}}}"))]).component("plugin", component);
        let runtime = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
        let instance = runtime.start("w", &json!({"fail": false})).await.unwrap();
        let problem = until_status(&instance, Status::Suspended).await.error.unwrap();
        assert_eq!(
            problem.detail(),
            "the component exited with status 0 without returning the output that it declares"
        );
    }
}
