//! What goes in and out of a call.

use serde_json::json;

use super::{Client, Probe, for_clients};

fn assert_echoes(client: Client, document: &str) {
    let Some(probe) = Probe::without_server(client) else { return };
    let finished = probe.run("- it: {call: probe.echo}", document);
    assert_eq!(finished.stdout.split_whitespace().collect::<String>(), document, "{}", finished.stderr);
}

for_clients!(keys_keep_their_order: rust, python, typescript, c);
fn keys_keep_their_order(client: Client) {
    assert_echoes(client, r#"{"b":1,"10":{"z":[{"2":0,"1":0}],"7":"\"8\":"},"2":3}"#);
}

for_clients!(numbers_keep_their_digits: rust, python, typescript, c);
fn numbers_keep_their_digits(client: Client) {
    assert_echoes(
        client,
        r#"{"id":123456789012345678901234,"sum":12345678901234567.89,"all":[0.12345678901234567891]}"#,
    );
}

for_clients!(what_utf8_cannot_hold_is_replaced: python, typescript, c);
fn what_utf8_cannot_hold_is_replaced(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    assert_eq!(probe.call("halves", json!({})), Ok(json!({"a�b": "a�b", "stored": "a�b"})));
    let problem = probe.call("fail-half", json!({})).unwrap_err();
    assert_eq!((&problem["type"], &problem["detail"]), (&json!("urn:a�b"), &json!("a�b")));
}

for_clients!(only_a_chosen_seed_repeats_in_each_call: python, typescript, c);
fn only_a_chosen_seed_repeats_in_each_call(client: Client) {
    let Some(probe) = Probe::without_server(client) else { return };
    let [first, second] = [(); 2].map(|()| probe.call("draw", json!({})).unwrap());
    for (index, drawn) in first["fresh"].as_array().unwrap().iter().enumerate() {
        assert_ne!(drawn, &second["fresh"][index], "number {index}");
    }
    assert!(!first["seeded"][0].is_null());
    assert_eq!(first["seeded"], second["seeded"]);
}

for_clients!(a_fresh_call_sees_nothing_of_the_one_before: python, typescript);
fn a_fresh_call_sees_nothing_of_the_one_before(client: Client) {
    // More than the slots that a host keeps warm, so that some are used again.
    const CALLS: usize = 80;
    let Some(probe) = Probe::without_server(client) else { return };
    let tasks = format!(
        "
- each:
    for: {{in: '[range({CALLS})]'}}
    do: [look: {{call: probe.traces, with: {{}}, export: {{as: '{{found: ($context.found + [.])}}'}}}}]
    output: {{as: $context.found}}"
    );
    assert_eq!(probe.outcome(&tasks, json!({})), Ok(json!(vec![[false; 4]; CALLS])));

    probe.amend_settings(|settings| settings + "\nreuse = true");
    assert_eq!(probe.outcome(&tasks, json!({})).unwrap()[1], json!([true, true, true, true]));
}
