//! Host functions, progress and wants.

use serde_json::json;
use windlass_test_support::optional_guest;

use super::{Client, Probe, for_clients, kind_of};
use crate::observing::Observing;

const MOCKED: &str = r#"
workflow: probe.yaml
tests:
  - name: the result
    input: {name: contacts.get, input: {id: 9007199254740993, name: Zoë}}
    mocks: {contacts.get: [{output: {email: zoë@a.example}}]}
    expect:
      output: {email: zoë@a.example}
      calls: {contacts.get: [{id: 9007199254740993, name: Zoë}]}
  - name: a permanent failure
    input: {name: contacts.get}
    mocks: {contacts.get: [{error: {type: "urn:gone", status: 410, detail: nobody, permanent: true}}]}
    expect: {error: {type: "urn:gone", status: 410, detail: nobody, permanent: true}}
  - name: a transient failure
    input: {name: contacts.get}
    mocks: {contacts.get: [{error: {type: "urn:busy", status: 429, permanent: false, retryAfterMs: 1500}}]}
    expect: {error: {type: "urn:busy", status: 429, permanent: false, retryAfterMs: 1500}}
"#;

for_clients!(a_host_function_gives_its_result_or_its_failure: rust, python, typescript, c);
fn a_host_function_gives_its_result_or_its_failure(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    let denied = probe.call("host", json!({"name": "contacts.get"})).unwrap_err();
    assert_eq!(kind_of(&denied), ("authorization", 403, true), "{denied}");

    probe.amend_settings(|settings| settings + "\nhost-functions = ['contacts.get']");
    probe.folder.write("probe.test.yaml", MOCKED).succeed(&["test"]);
}

for_clients!(progress_is_published_in_order: rust, python, typescript, c);
fn progress_is_published_in_order(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    let values = json!(["grüß\u{0}🦀", {"n": u64::MAX}, "", [1.5]]);
    assert_eq!(probe.progress_of("progress", json!({"values": values})), (json!(null), values));
}

for_clients!(wants_are_declared: rust, python, typescript, c);
fn wants_are_declared(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    let component = optional_guest(&format!("{}-probe", client.0)).unwrap();
    let wants = &probe.folder.ask(&["inspect", component.to_str().unwrap()])["wants"];
    assert_eq!(*wants, json!([{"kind": "origin", "name": "https://probe.example", "reason": "to probe"}]));
}
