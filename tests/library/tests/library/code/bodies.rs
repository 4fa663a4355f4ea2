//! What the sandbox makes of a workflow's own code.

use windlass::{Action, Happening, MigrationOptions, Status};
use windlass_test_support::Folder;

use super::*;

in_each_language!(
    time_and_chance_stay_as_they_were_when_a_body_is_rebuilt,
    a_bug_suspends_the_instance_and_says_where,
    a_body_reaches_nothing,
);

fn time_and_chance_stay_as_they_were_when_a_body_is_rebuilt(probe: Component) {
    let draw = json!({"op": "random"});
    let now = json!({"op": "now"});
    let print = json!({"op": "print", "text": "only once"});
    let doze = json!({"op": "doze", "seconds": 86400});
    let run = || script(test_of(probe.clone()), json!([print, now, draw, doze, now, draw, doze, now]));
    let outcome = run();
    let results = output(&outcome);
    let times = [1, 4, 7].map(|place| results[place].as_f64().unwrap() as u64 - 1_893_456_000);
    assert_eq!(times, [0, 86400, 2 * 86400]);
    assert_ne!(results[2], results[5]);
    assert_ne!(results[2], output(&run())[2], "another instance draws other values");
    assert_eq!(outcome.history.iter().filter(|entry| entry.event == Happening::Logged).count(), 1);

    let again = json!([call("echo", 1), {"op": "restart", "input": {"ops": [call("echo", 2)]}}]);
    assert_eq!(output(&script(test_of(probe), again)), json!([2]));
}

#[track_caller]
fn suspension(outcome: &Outcome) -> String {
    assert_eq!(outcome.instance.status, Status::Suspended);
    json!(outcome.instance.error).to_string()
}

fn a_bug_suspends_the_instance_and_says_where(probe: Component) {
    let run = |probe: &Component, op: &str| {
        let test = test_of(probe.clone()).act(seconds(1), Action::Resume);
        let outcome = script(test, json!([call("echo", 1), {"op": op}]));
        assert_eq!(trace(&outcome), "echo 1@0", "a resume repeats no step");
        suspension(&outcome)
    };
    let bug = run(&probe, "bug");
    assert!(bug.contains("Defect in the workflow's code") && bug.contains("traceback"), "{bug}");
    assert!([".rs:", ".py", ".js:", ".ts:"].iter().any(|file| bug.contains(file)), "{bug}");
    assert!(run(&probe, "stall").contains("wait"));
    let spin = run(&probe.clone().timeout(Duration::from_millis(300)), "spin");
    assert!(spin.contains("endless loop") && spin.contains("traceback"), "{spin}");

    let misspelt = suspension(&script(test_of(probe), json!([call("ehco", 1)])));
    assert!(misspelt.contains("no activity `ehco`") && misspelt.contains("did you mean `echo`?"), "{misspelt}");
}

fn a_body_reaches_nothing(probe: Component) {
    let mut probe = probe;
    probe.settings.databases.push("main".into());
    for op in [json!({"op": "direct-http", "url": "http://127.0.0.1:1/"}), json!({"op": "direct-sql"})] {
        let error = json!(script(test_of(probe.clone()), json!([op])).instance.error).to_string();
        assert!(error.contains("activity"), "{error}");
    }
}

#[test]
fn a_cancel_ends_a_blocking_sleep() {
    let test = test_of(component("rust-probe")).act(seconds(5), Action::Cancel);
    let outcome = script(test, json!([{"op": "doze", "seconds": 1e6}, call("echo", "too late")]));
    assert_eq!((outcome.instance.status, outcome.elapsed, trace(&outcome)), (Status::Cancelled, seconds(5), "".into()));
}

#[test]
fn a_migration_is_refused_where_the_new_code_first_differs() {
    let Some(python) = probe("python") else { return };
    let Some(typescript) = probe("typescript") else { return };
    let migrate = |ops: Value| {
        let test = test_of(python.clone()).migrate(seconds(1), with_probe(typescript.clone()), MigrationOptions::new());
        script(test, ops)
    };
    let alike = migrate(json!([call("echo", 1), {"op": "sleep", "seconds": 9}, call("echo", 2)]));
    assert_eq!((&alike.migrations[0].ids[..], output(&alike)), (&["test".to_owned()][..], json!([1, null, 2])));

    // In Python it blocks, which is a step of the host's.
    let unlike = migrate(json!([call("echo", 1), {"op": "doze", "seconds": 9}]));
    let reason = &unlike.migrations[0].refused[0].reason;
    assert!(reason.starts_with("the new code differs: step"), "{reason}");
    assert_eq!(output(&unlike), json!([1, null]), "it has gone on with its own code");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_bodies_than_sandboxes_all_finish() {
    let folder = Folder::new();
    let bundle = Bundle::new().component("probe", component("bench-code")).component("bench", component("bench"));
    let runtime = on_sled(&folder).sandbox_slots(20).bundle(bundle).start().await.unwrap();
    let document = |n: u64| json!({"id": "a", "n": n, "sleep_ms": 0, "pad": ""});
    let runs = (0..60).map(|first| run(&runtime, "probe.chain", document(first)));
    assert_eq!(futures_util::future::join_all(runs).await, (10..70).map(document).collect::<Vec<_>>());
    eventually(async || (runtime.load().free_sandbox_slots == 20).then_some(())).await;
}

#[tokio::test]
async fn a_waiting_instance_holds_no_sandbox_and_says_what_it_needs() {
    let folder = Folder::new();
    let runtime = on_sled(&folder).sandbox_slots(1).bundle(with_probe(component("rust-probe"))).start().await.unwrap();
    let listen = json!({"op": "listen", "type": "go", "subject": "s", "where": {"a": 1}});
    let instance = runtime.start("probe.script", &json!({"ops": [{"op": "own", "input": 1}, listen]})).await.unwrap();
    let view = until_status(&instance, Status::Waiting).await;
    let needs = json!([{"with": {"type": "go", "subject": "s", "data": {"a": 1}}, "correlate": {}}]);
    assert_eq!(json!(view.waiting_for[0].needs), needs);
    eventually(async || Some(runtime.load()).filter(|load| load.free_sandbox_slots == 1 && load.loaded == 0)).await;
}

/// A component with nothing but a workflow of this description.
fn describing(description: &str) -> Component {
    let text = format!(
        r#"(component
  (core module $m
    (memory (export "memory") 1)
    (data (i32.const 8) "\10\00\00\00\01\00\00\00\20\00\00\00\{length:02x}\00\00\00")
    (data (i32.const 32) {description:?})
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
    (func (export "none") (result i32) i32.const 0)
    (func (export "one") (result i32) i32.const 8)
    (func (export "run") (param i32 i32 i32 i32) (result i32) unreachable))
  (core instance $i (instantiate $m))
  (type $function (record (field "name" string) (field "description" (option string)) (field "input-schema" (option string))
    (field "output-schema" (option string)) (field "persist-on-close" bool)))
  (type $failure (record (field "type" string) (field "detail" string) (field "status" (option u16)) (field "permanent" bool)
    (field "retry-after-ms" (option u64)) (field "traceback" (option string))))
  (func $functions (result (list $function)) (canon lift (core func $i "none") (memory (core memory $i "memory"))))
  (func $run (param "name" string) (param "input" string) (result (result string (error $failure)))
    (canon lift (core func $i "run") (memory (core memory $i "memory")) (realloc (core func $i "realloc"))))
  (func $workflows (result (list string)) (canon lift (core func $i "one") (memory (core memory $i "memory"))))
  (instance $activity (export "function" (type $function)) (export "failure" (type $failure))
    (export "describe" (func $functions)) (export "run" (func $run)))
  (instance $workflow (export "describe" (func $workflows)))
  (export "windlass:activity/activity@0.1.0" (instance $activity))
  (export "windlass:activity/workflow@0.1.0" (instance $workflow)))"#,
        length = description.len()
    );
    Component::from_bytes(wat::parse_str(text).unwrap())
}

#[tokio::test]
async fn a_component_cannot_start_itself_or_take_the_name_of_a_file() {
    let folder = Folder::new();
    let runtime = on_sled(&folder).start().await.unwrap();
    let nightly = describing(r#"{"name": "nightly_job", "schedule": {"cron": "0 3 * * *"}}"#);
    let refused = refusal(runtime.deploy(Bundle::new().component("plugin", nightly.clone())).await);
    assert!(refused.contains("workflow `plugin.nightly_job` would start by itself"), "{refused}");
    runtime.deploy(Bundle::new().component("plugin", nightly.schedules())).await.unwrap();
    assert_eq!(runtime.schedules().await.unwrap()[0].workflow, "plugin.nightly-job");
    assert_eq!(runtime.resolve("plugin.nightly_job").await.unwrap(), "plugin.nightly-job");

    let rival = flows(&[("order", "- it: {set: {}}")])
        .component("test", describing(r#"{"name": "order", "version": "9.0.0"}"#));
    assert!(refusal(runtime.deploy(rival).await).contains("workflow `test.order` is also defined in order.yaml"));
}
