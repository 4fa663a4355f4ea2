//! Components that know nothing of windlass: WASI commands, and those that import wasi:keyvalue, config and logging.

use futures_util::future::join_all;
use serde_json::{Value, json};
use windlass::{Bundle, Component, Happening, MemoryStore, Status, Tenant, TenantSettings};

use crate::setup::*;
use crate::stores::on_both_stores;

fn platform(buckets: &[&str]) -> Bundle {
    let functions = ["put", "get", "remove", "keys", "increment", "swap", "swap-late", "put-many", "get-many"];
    callable(component("platform").key_value(buckets.iter().copied()), &functions)
}

async fn in_bucket(tenant: &Tenant, function: &str, mut input: Value) -> Result<Value, Value> {
    input["bucket"] = input.get("bucket").cloned().unwrap_or("default".into());
    attempt(tenant, function, input).await.map_err(|error| error["detail"].clone())
}

#[tokio::test(flavor = "multi_thread")]
async fn buckets_are_durable_and_each_tenant_has_its_own() {
    on_both_stores(async |store| {
        let first = store.host(Bundle::new()).await;
        for name in ["acme", "acme.eu"] {
            first.tenant(name).deploy(platform(&["default"])).await.unwrap();
        }
        in_bucket(&first.tenant("acme"), "put", json!({"key": "a/b", "value": "grüß"})).await.unwrap();
        first.shutdown().await;

        let second = store.host(Bundle::new()).await;
        let (acme, other) = (second.tenant("acme"), second.tenant("acme.eu"));
        assert_eq!(in_bucket(&acme, "get", json!({"key": "a/b"})).await, Ok(json!("grüß")));
        assert_eq!(in_bucket(&other, "get", json!({"key": "a/b"})).await, Ok(Value::Null));
        assert_eq!(in_bucket(&other, "keys", json!({})).await, Ok(json!([])));
        assert_eq!(in_bucket(&acme, "get", json!({"bucket": "other", "key": "a"})).await, Err(json!("access-denied")));
        assert!(in_bucket(&acme, "put", json!({"key": "a\u{0}", "value": ""})).await.is_err());

        let sums = join_all((0..10).map(|_| in_bucket(&acme, "increment", json!({"key": "n", "by": 2})))).await;
        assert!(sums.contains(&Ok(json!(20))), "{sums:?}");
        let late = json!({"key": "n", "between": "theirs", "value": "ours"});
        assert_eq!(in_bucket(&acme, "swap-late", late).await, Ok(json!(false)));
        assert_eq!(in_bucket(&acme, "swap", json!({"key": "new", "value": "ours"})).await, Ok(json!(true)));
        in_bucket(&acme, "remove", json!({"key": "a/b"})).await.unwrap();
        let many = in_bucket(&acme, "get-many", json!({"keys": ["n", "a/b", "new"]})).await;
        assert_eq!(many, Ok(json!(["theirs", null, "ours"])));
        second.shutdown().await;
    })
    .await;
}

#[tokio::test]
async fn keys_come_in_pages_and_values_count_against_the_quota() {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    let acme = runtime.tenant("acme");
    acme.create(TenantSettings::new()).await.unwrap();
    acme.deploy(platform(&["default"])).await.unwrap();
    let keys: Vec<_> = (0..1001).map(|number| format!("{number:04}")).collect();
    let pairs: Vec<_> = keys.iter().map(|key| [key.as_str(), ""]).collect();
    in_bucket(&acme, "put-many", json!({"pairs": pairs})).await.unwrap();
    assert_eq!(in_bucket(&acme, "keys", json!({})).await, Ok(json!(keys)));

    // With its history hidden, a run takes room for its value only while it is under way.
    let filling = "  - fill:
      try: [it: {call: plugin.put, with: {bucket: default, key: '${ .key }', value: '${ \"x\" * 900000 }'}}]
      catch: {do: [why: {set: '${ $error.detail }'}]}
      metadata: {hideData: true}";
    acme.deploy(platform(&["default"]).merge(flows(&[("fill", filling)]))).await.unwrap();
    let used = acme.usage().await.unwrap().stored_bytes as usize;
    acme.change(TenantSettings::new().stored_size(used + 1_500_000)).await.unwrap();
    let fill = async |key: &str| {
        patiently(acme.start("fill", &json!({"key": key})).await.unwrap().output::<Option<String>>()).await.unwrap()
    };
    assert_eq!(fill("a").await, None);
    assert!(fill("b").await.unwrap().contains("has stored its"));
    let grown = acme.usage().await.unwrap().stored_bytes as usize - used;
    assert!((900_000..1_000_000).contains(&grown), "{grown}");
}

#[tokio::test]
async fn settings_and_lines_of_a_log_pass_through_wasi() {
    let bundle = callable(component("platform").config("colour", "teal"), &["setting", "settings", "say"]);
    let runtime = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
    assert_eq!(attempt(&runtime, "setting", json!({"key": "colour"})).await, Ok(json!("teal")));
    assert_eq!(attempt(&runtime, "setting", json!({"key": "other"})).await, Ok(Value::Null));
    assert_eq!(attempt(&runtime, "settings", json!({})).await, Ok(json!([["colour", "teal"]])));
    let instance = runtime.start("say", &json!({"message": "hello"})).await.unwrap();
    instance.wait().await.unwrap();
    assert!(entries(&instance, Happening::Logged).await[0]["message"].as_str().unwrap().ends_with("hello"));
}

#[tokio::test]
async fn a_command_has_json_on_its_standard_input_and_output() {
    let commands =
        [windlass_test_support::guest("shout")].into_iter().chain(windlass_test_support::optional_guest("go"));
    for file in commands {
        let command = Component::from_file(file).unwrap().reuse();
        let bundle = callable(command, &["run"]).merge(flows(&[("plain", "  - it: {call: plugin.run}")]));
        let runtime = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
        for text in ["é".repeat(100_000), "hi".into()] {
            let shouted = attempt(&runtime, "run", json!({"text": text})).await.unwrap();
            assert!(shouted == json!({"text": text.to_uppercase()}));
        }
        let failed = attempt(&runtime, "run", json!({"text": "fail"})).await.unwrap_err();
        assert!(failed["detail"].as_str().unwrap().starts_with("the component exited with status 1: "), "{failed}");
        let garbled = runtime.start("plain", &json!({"text": "garble"})).await.unwrap();
        let problem = until_status(&garbled, Status::Suspended).await.error.unwrap();
        assert!(problem.detail().starts_with("the command's standard output is not JSON"), "{problem}");
    }
}

async fn refusal_of(text: &str) -> String {
    let runtime = builder().store(MemoryStore::new()).start().await.unwrap();
    refusal(runtime.install_plugin("it", Component::from_bytes(wat::parse_str(text).unwrap())).await)
}

#[tokio::test]
async fn a_refusal_names_all_missing_imports() {
    let interface = |name: &str, item: &str| format!(r#"(import "{name}" (instance (export "it" {item})))"#);
    let exporting = r#"(core module $m (func (export "f"))) (core instance $i (instantiate $m))
        (func (export "f") (canon lift (core func $i "f")))"#;
    for (first, kind) in [("a:b/first", "(func)"), ("wasi:nn/first", "(func)"), ("a:b/first", "(type (sub resource))")]
    {
        let text = format!("(component {} {} {exporting})", interface(first, kind), interface("a:b/second", "(func)"));
        let refused = refusal_of(&text).await;
        assert!(refused.contains(first) && refused.contains("a:b/second"), "{refused}");
    }
    let module = r#"(module (import "env" "f" (func)) (import "gojs" "f" (func)) (func (export "_start")))"#;
    let refused = refusal_of(module).await;
    assert!(refused.contains("`env`") && refused.contains("`gojs`"), "{refused}");
}

#[tokio::test]
async fn a_component_of_a_later_wasi_is_told_so() {
    let text =
        r#"(component (import "wasi:cli/stdout@0.3.0" (instance (export "write" (func (param "data" (stream u8)))))))"#;
    assert!(refusal_of(text).await.contains("it is a WASI 0.3 component"));
}
