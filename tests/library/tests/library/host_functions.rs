//! Plugins call the application, as far as they are granted.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass::testing::{Answer, WorkflowTest};
use windlass::{
    Bundle, ErrorKind, Happening, HostCall, HostFunction, MemoryStore, Problem, Runtime, TenantSettings, WantKind,
};

use crate::setup::*;

const EMAIL_OF: &str = "crm:contacts/lookup#email-of";

fn whoami() -> HostFunction {
    HostFunction::new("whoami", |call: HostCall, input: Value| async move {
        Ok::<_, Problem>(json!([call.tenant(), call.plugin(), call.instance(), input]))
    })
}

async fn offering(functions: impl IntoIterator<Item = HostFunction>) -> Runtime {
    let builder = functions.into_iter().fold(builder(), |builder, function| builder.host_function(function));
    builder.store(MemoryStore::new()).start().await.unwrap()
}

#[tokio::test]
async fn the_host_says_who_calls_and_a_tenant_has_only_its_own_functions() {
    let runtime = offering([whoami()]).await;
    let (acme, zeta) = (runtime.tenant("acme"), runtime.tenant("zeta"));
    acme.create(TenantSettings::new().host_functions(["whoami"])).await.unwrap();
    zeta.create(TenantSettings::new()).await.unwrap();
    let granted = callable(component("rust-probe").host_functions(["whoami"]), &["host"]);
    let input = json!({"name": "whoami", "input": {"tenant": "zeta"}});

    acme.deploy(granted.clone()).await.unwrap();
    let output: Value = acme.start_with_id("host", "a", &input).await.unwrap().output().await.unwrap();
    assert_eq!(output["ok"], json!(["acme", "plugin", "a", {"tenant": "zeta"}]));

    assert!(refusal(zeta.deploy(granted).await).contains("asks for host function `whoami`"));
    for tenant in [&acme, &zeta] {
        tenant.deploy(callable(component("rust-probe"), &["host"])).await.unwrap();
        let denied = attempt(tenant, "host", input.clone()).await.unwrap_err();
        assert_eq!((&denied["status"], &denied["permanent"]), (&json!(403), &json!(true)), "{denied}");
    }
}

#[tokio::test]
async fn a_retry_has_the_same_key_and_the_next_step_another() {
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = keys.clone();
    let flaky = HostFunction::new("flaky", move |call: HostCall, _: Value| {
        seen.lock().push(call.idempotency_key());
        let is_first = seen.lock().len() == 1;
        async move { if is_first { Err(Problem::custom("https://shop.example/busy", 503)) } else { Ok(()) } }
    });
    let runtime = offering([flaky]).await;
    let call = "{call: plugin.host, with: {name: flaky}}";
    let catch = "{errors: {with: {type: 'https://shop.example/busy'}}, retry: {limit: {attempt: {count: 2}}}}";
    let tasks = format!("  - a: {{try: [it: {call}], catch: {catch}}}\n  - b: {call}");
    let plugin = component("rust-probe").host_functions(["flaky"]);
    runtime.deploy(flows(&[("w", &tasks)]).component("plugin", plugin)).await.unwrap();
    run(&runtime, "w", json!({})).await;
    let keys = keys.lock();
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[tokio::test]
async fn only_a_function_that_is_not_pure_costs_saves() {
    let mut saves = Vec::new();
    for function in [whoami().pure(), whoami()] {
        let runtime = offering([function]).await;
        let tasks = "  - all: {for: {in: '[range(5)]'}, do: [it: {call: plugin.host, with: {name: whoami}}]}";
        let plugin = component("rust-probe").host_functions(["whoami"]);
        runtime.deploy(flows(&[("w", tasks)]).component("plugin", plugin)).await.unwrap();
        let instance = runtime.start("w", &()).await.unwrap();
        instance.wait().await.unwrap();
        saves.push(entries(&instance, Happening::Saved).await.len());
    }
    assert!(saves[0] < 5 && saves[1] > 5, "{saves:?}");
}

#[tokio::test]
async fn an_interface_of_the_application_is_linked_once_it_is_granted() {
    let email_of = HostFunction::new(EMAIL_OF, |call: HostCall, input: Value| async move {
        match input["name"].as_str() {
            Some("ada") => Ok(Some(format!("ada@{}.example", call.tenant()))),
            Some("down") => Err(Problem::new(ErrorKind::Communication, "the CRM is down")),
            _ => Ok(None),
        }
    });
    let runtime = offering([email_of]).await;
    let wants = runtime.inspect(&component("contacts")).await.unwrap().wants;
    assert_eq!((wants[0].kind, wants[0].name.as_str()), (WantKind::HostFunction, EMAIL_OF));
    assert!(refusal(runtime.deploy(callable(component("contacts"), &["find"])).await).contains(EMAIL_OF));

    runtime.deploy(callable(component("contacts").host_functions(["crm:contacts"]), &["find"])).await.unwrap();
    let find = async |name: &str| attempt(&runtime, "find", json!({"name": name})).await;
    assert_eq!(find("ada").await, Ok(json!("ada@default.example")));
    assert_eq!(find("bob").await, Ok(Value::Null));
    assert_eq!(find("down").await.unwrap_err()["detail"], "the CRM is down");
}

#[tokio::test]
async fn what_a_plugin_wants_is_shown_and_granted_only_when_somebody_agrees() {
    let contacts = HostFunction::new("contacts.get", |_, _: Value| async { Ok::<_, Problem>(json!({"email": "a@b"})) });
    let runtime = offering([contacts]).await;
    let plugin = component("enrich").config("greeting", "Hi");
    let wants = runtime.inspect(&plugin).await.unwrap().wants;
    assert_eq!(
        json!(wants),
        json!([
            {"kind": "host-function", "name": "contacts.get", "reason": "to look up the customer"},
            {"kind": "setting", "name": "greeting", "reason": null},
        ])
    );
    runtime.deploy(callable(plugin.clone(), &["greet"])).await.unwrap();
    assert_eq!(attempt(&runtime, "greet", json!({"name": "Ada"})).await.unwrap_err()["status"], 403);
    runtime.deploy(callable(plugin.granting(&wants), &["greet"])).await.unwrap();
    assert_eq!(
        attempt(&runtime, "greet", json!({"name": "Ada"})).await,
        Ok(json!({"text": "Hi, Ada", "email": "a@b"}))
    );
}

fn kit(bundle: Bundle) -> WorkflowTest {
    WorkflowTest::new(bundle).compile_cache(Some(compile_cache()))
}

#[test]
fn the_test_kit_mocks_host_functions_and_runs_as_a_tenant() {
    let bundle = callable(component("rust-probe").host_functions(["whoami"]), &["host"]);
    let input = json!({"name": "whoami", "input": 7});
    let output = |test: WorkflowTest| json!(test.run("host", &input).unwrap().instance.output);

    assert_eq!(output(kit(bundle.clone()))["error"]["detail"], "a test calls no application; mock `whoami`");
    let mocked = kit(bundle.clone()).mock("whoami", [Answer::output("nobody")]).run("host", &input).unwrap();
    assert_eq!(json!(mocked.instance.output)["ok"], "nobody");
    assert_eq!(json!(mocked.calls_of("whoami").next().unwrap().input), 7);
    let as_acme = kit(bundle).host_function(whoami()).tenant("acme", TenantSettings::new());
    assert_eq!(output(as_acme)["ok"], json!(["acme", "plugin", "test", 7]));
}

#[test]
fn the_test_kit_answers_a_plugins_requests_within_its_grants() {
    let bundle = callable(component("probe").allow_http(["https://psp.example"]), &["http"]);
    let fetch = |test: WorkflowTest, url: &str| test.run("http", &json!({"url": url})).unwrap();
    let mocked = || kit(bundle.clone()).mock("http", [Answer::output("paid")]);

    let paid = fetch(mocked(), "https://psp.example/pay");
    assert_eq!(json!(paid.instance.output)["ok"]["body"], "paid");
    assert_eq!(json!(paid.calls_of("http").next().unwrap().input)["uri"], "https://psp.example/pay");
    assert_eq!(json!(fetch(mocked(), "https://other.example").instance.output)["error"]["status"], 403);
    assert_eq!(json!(fetch(kit(bundle.clone()), "https://psp.example").instance.output)["error"]["status"], 403);
    assert!(refusal(mocked().tenant("acme", TenantSettings::new()).run("http", &())).contains("was not given"));
}
