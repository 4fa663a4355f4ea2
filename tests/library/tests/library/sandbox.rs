//! A misbehaving component fails its own call, and nothing else.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use windlass::{Component, Happening, Runtime, Status};
use windlass_test_support::Folder;

use crate::setup::*;

const FUNCTIONS: &[&str] = &[
    "echo",
    "context",
    "trap",
    "panic",
    "spin",
    "sleep",
    "recurse",
    "hoardMemory",
    "hoardHandles",
    "hoardHeaders",
    "random",
    "flood",
    "log",
    "badBytes",
    "big",
    "notJson",
    "counter",
    "checked",
    "fail",
];

async fn hosting(folder: &Folder, probe: Component) -> Runtime {
    on_sled(folder).bundle(callable(probe, FUNCTIONS)).start().await.unwrap()
}

#[tokio::test]
async fn each_excess_ends_in_a_named_error() {
    let folder = Folder::new();
    let runtime = hosting(&folder, component("probe").memory(96 << 20)).await;
    for (function, input, kind, detail) in [
        ("trap", json!(null), "defect", "the component trapped: wasm `unreachable` instruction executed"),
        ("recurse", json!(null), "defect", "the component trapped: its stack overflowed"),
        ("notJson", json!(null), "defect", "the component's output is not JSON"),
        ("hoardMemory", json!({"mib": 100}), "limit", "the component wanted more than its 96MiB of memory"),
        ("hoardHandles", json!(null), "limit", "the component wanted more than its 1024 handles"),
        ("hoardHeaders", json!(null), "limit", "the component w"),
        ("random", json!({"bytes": 8 << 20}), "limit", "the component went over a limit of the sandbox"),
        ("big", json!({"bytes": 16 << 20}), "limit", "the output is 16777218 bytes; the limit is 16777216"),
        ("checked", json!({"n": "x"}), "validation", "the input does not fit"),
    ] {
        let error = attempt(&runtime, function, input).await.unwrap_err();
        assert!(error["kind"] == kind && error["detail"].as_str().unwrap().starts_with(detail), "{function}: {error}");
        assert_eq!(attempt(&runtime, "echo", json!("still here")).await, Ok(json!("still here")));
    }
    assert_eq!(attempt(&runtime, "hoardMemory", json!({"mib": 32})).await, Ok(json!(32)));
}

#[tokio::test]
async fn spinning_and_sleeping_end_at_the_timeout() {
    let folder = Folder::new();
    let runtime = hosting(&folder, component("probe").timeout(Duration::from_millis(200))).await;
    for (function, input) in [("spin", json!(null)), ("sleep", json!({"ms": 3_600_000}))] {
        let error = attempt(&runtime, function, input).await.unwrap_err();
        assert_eq!(
            (&error["status"], &error["detail"]),
            (&json!(408), &json!(format!("`plugin.{function}` did not end within its component's `timeout` of 200ms")))
        );
    }
}

/// On a single async thread, which the spinning guests must leave to the others.
#[tokio::test]
async fn other_workflows_go_on_while_guests_spin() {
    let folder = Folder::new();
    let runtime = hosting(&folder, component("probe").timeout(Duration::from_secs(3600))).await;
    let spinning = join_all((0..20).map(|_| runtime.start("spin", &()))).await;
    for round in 0..20 {
        assert_eq!(attempt(&runtime, "echo", json!(round)).await, Ok(json!(round)));
    }
    let before = runtime.load().free_sandbox_slots;
    for instance in spinning.iter().flatten() {
        instance.cancel().await.unwrap();
        until_status(instance, Status::Cancelled).await;
    }
    eventually(async || (runtime.load().free_sandbox_slots == before + 20).then_some(())).await;
}

#[tokio::test]
async fn the_memories_of_one_component_count_together() {
    let two_memories = r#"(component
        (core module $m (memory $a 1) (memory $b 1)
            (func (export "grow") (param i32) (result i32)
                (drop (memory.grow $a (local.get 0))) (memory.grow $b (local.get 0))))
        (core instance $i (instantiate $m))
        (func (export "grow") (param "pages" u32) (result s32) (canon lift (core func $i "grow"))))"#;
    let (folder, plugin) =
        (Folder::new(), Component::from_bytes(wat::parse_str(two_memories).unwrap()).memory(100 << 16));
    let runtime = on_sled(&folder).bundle(callable(plugin, &["grow"])).start().await.unwrap();
    assert_eq!(attempt(&runtime, "grow", json!({"pages": 49})).await, Ok(json!(1)));
    assert_eq!(attempt(&runtime, "grow", json!({"pages": 50})).await.unwrap_err()["kind"], "limit");
}

#[tokio::test]
async fn a_component_for_an_older_wasi_runs() {
    let older = r#"(component
        (import "wasi:random/random@0.2.0" (instance $random (export "get-random-u64" (func (result u64)))))
        (core func $draw (canon lower (func $random "get-random-u64")))
        (core module $m (import "" "draw" (func $draw (result i64))) (func (export "draw") (result i64) (call $draw)))
        (core instance $i (instantiate $m (with "" (instance (export "draw" (func $draw))))))
        (func (export "draw") (result u64) (canon lift (core func $i "draw"))))"#;
    let folder = Folder::new();
    let runtime = on_sled(&folder)
        .bundle(callable(Component::from_bytes(wat::parse_str(older).unwrap()), &["draw"]))
        .start()
        .await
        .unwrap();
    assert_ne!(
        attempt(&runtime, "draw", json!({})).await.unwrap(),
        attempt(&runtime, "draw", json!({})).await.unwrap()
    );
}

#[tokio::test]
async fn sandboxes_share_the_hosts_memory() {
    let folder = Folder::new();
    let runtime = on_sled(&folder)
        .sandbox_memory(64 << 20)
        .bundle(callable(component("probe"), FUNCTIONS))
        .start()
        .await
        .unwrap();
    let error = attempt(&runtime, "hoardMemory", json!({"mib": 100})).await.unwrap_err();
    assert_eq!(
        (&error["detail"], &error["permanent"]),
        (&json!("the host's memory for sandboxes is used up"), &json!(false))
    );
    let crowd = join_all((0..12).map(|_| attempt(&runtime, "hoardMemory", json!({"mib": 20})))).await;
    assert_eq!(crowd, vec![Ok(json!(20)); 12]);
}

#[tokio::test]
async fn logs_reach_history_as_valid_text_and_are_capped() {
    let folder = Folder::new();
    let runtime = hosting(&folder, component("probe")).await;
    let logged = async |function, input: Value| {
        let instance = runtime.start(function, &input).await.unwrap();
        instance.wait().await.unwrap();
        entries(&instance, Happening::Logged)
            .await
            .iter()
            .map(|line| line["message"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(logged("log", json!({"message": "grüß"})).await, ["grüß", "stdout: grüß", "stderr: grüß"]);
    assert!(logged("badBytes", json!(null)).await[0].contains('\u{fffd}'));
    assert!(logged("panic", json!(null)).await.concat().contains("panicked"));
    let flood = logged("flood", json!({"mib": 100})).await;
    assert!(flood.concat().len() <= 64 << 10 && flood.last().unwrap() == "[the log is cut: a call may write 64 KiB]");
    let long = attempt(&runtime, "fail", json!({"detail": format!("x{}", "🪝".repeat(9000))})).await.unwrap_err();
    assert!(long["detail"].as_str().unwrap().ends_with("🪝…"));
}

#[tokio::test]
async fn calls_queue_for_a_full_pool_and_traps_leak_no_slot() {
    let looping = "
  - all:
      for: {in: '[range(.n)]'}
      metadata: {concurrency: 100}
      do:
        - bad: {if: '$item % 100 == 0', try: [call: {call: plugin.trap}], catch: {}, output: {as: '{attempt: 1}'}}
        - good: {if: '$item % 100 != 0', call: plugin.context}
        - attempt: {set: '${ .attempt }'}";
    let folder = Folder::new();
    let runtime = on_sled(&folder)
        .sandbox_slots(4)
        .bundle(flows(&[("a", looping)]).component("plugin", component("probe")))
        .start()
        .await
        .unwrap();
    assert_eq!(run(&runtime, "a", json!({"n": 20_000})).await, json!(vec![1; 20_000]));
    let load = runtime.load();
    assert_eq!((load.free_sandbox_slots, load.counters.calls, load.counters.failed_calls), (4, 20_000, 200));
}

#[tokio::test]
async fn each_call_is_fresh_unless_the_component_opts_for_reuse() {
    for (probe, expected) in [(component("probe"), [1, 1, 1]), (component("probe").reuse(), [1, 2, 1])] {
        let folder = Folder::new();
        let tasks = "
  - count: {call: probe.counter, export: {as: '{seen: ($context.seen + [.])}'}}
  - trap: {if: '$context.seen | length == 2', try: [call: {call: probe.trap}], catch: {}}
  - more: {switch: [again: {when: '$context.seen | length < 3', then: count}], output: {as: $context.seen}}";
        let runtime = on_sled(&folder).bundle(flows(&[("a", tasks)]).component("probe", probe)).start().await.unwrap();
        assert_eq!(run(&runtime, "a", json!(null)).await, json!(expected));
    }
}

#[tokio::test]
async fn trying_a_bare_sandbox_first_changes_no_result_error_or_log() {
    let folder = Folder::new();
    let functions = ["count", "tell", "fail", "hoard", "compute", "recurse"];
    let runtime =
        on_sled(&folder).bundle(callable(component("pure").memory(16 << 20), &functions)).start().await.unwrap();
    let detail = async |function, input| attempt(&runtime, function, input).await.unwrap_err()["detail"].take();
    for _ in 0..3 {
        assert_eq!(attempt(&runtime, "count", json!(null)).await, Ok(json!(1)));
        assert_eq!(attempt(&runtime, "hoard", json!(8)).await, Ok(json!(8)));
        assert_eq!(detail("fail", json!(null)).await, "failed as asked");
    }
    assert_eq!(detail("hoard", json!(20)).await, "the component wanted more than its 16MiB of memory");
    assert_eq!(detail("recurse", json!(null)).await, "the component trapped: its stack overflowed");
    assert_eq!(attempt(&runtime, "compute", json!(100_000_000)).await, Ok(json!(4_999_999_950_000_000u64)));

    let telling = runtime.start("tell", &json!(null)).await.unwrap();
    assert_eq!(telling.output::<Value>().await.unwrap(), json!({"ok": 1}));
    let lines = ["counted 1", "and ended no line"].map(|message| json!({"level": "info", "message": message}));
    assert_eq!(entries(&telling, Happening::Logged).await, lines);
}

#[tokio::test]
async fn an_uncaught_trap_suspends_the_instance_with_a_traceback() {
    let (folder, bundle) =
        (Folder::new(), flows(&[("a", "  - it: {call: probe.trap}")]).component("probe", component("probe")));
    let runtime = on_sled(&folder).bundle(bundle).start().await.unwrap();
    let view = runtime.start("a", &json!({"order": 1})).await.unwrap().wait().await.unwrap();
    assert_eq!(
        (view.status, view.task.as_deref(), json!(view.waiting_for[0].input)),
        (Status::Suspended, Some("/do/0/it"), json!({"order": 1}))
    );
    assert!(view.error.unwrap().text("traceback").contains("wasm backtrace"));
}
