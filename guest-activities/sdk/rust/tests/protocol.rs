//! The text that a body exchanges with the host. Each test has its own thread, and so its own body.

use std::time::Duration;

use futures::future::select;
use futures::try_join;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass_guest::{Failure, Retry, flow};

windlass_guest::export!();
windlass_guest::workflows!(
    relay.description("Passes on").version("2.0.0").input_schema(r#"{"type": "object"}"#).queue("${ .id }", 2),
    amend.named("amended").cron("0 0 * * *").timezone("Europe/Oslo").overlap("skip").suspend_on_fault().hide_data(),
    options.secrets(&["mail"]).schedule(r#"{"after": "PT1H"}"#).timeout("P1D").labels(r#"{"id": "${ .id }"}"#),
    race.every("PT1M"),
    collect,
    overlook,
    endless,
);

fn start(workflow: &str, input: &str) -> String {
    WORKFLOWS.round(&format!(r#"[{{"is":"start","component":"c","workflow":"{workflow}","id":"i","input":{input}}}]"#))
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn round(news: Value) -> Value {
    parsed(&WORKFLOWS.round(&news.to_string()))
}

#[test]
fn options_are_described() {
    let without_nulls = |text: &String| {
        let mut description = parsed(text);
        description.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        description
    };
    let expected = json!([
        {"name": "relay", "description": "Passes on", "version": "2.0.0", "input": {"type": "object"},
         "queue": {"key": "${ .id }", "concurrency": 2}},
        {"name": "amended", "schedule": {"cron": "0 0 * * *"}, "timezone": "Europe/Oslo", "overlap": "skip",
         "onFault": "suspend", "hideData": true},
        {"name": "options", "secrets": ["mail"], "schedule": {"after": "PT1H"}, "timeout": "P1D",
         "labels": {"id": "${ .id }"}},
        {"name": "race", "schedule": {"every": "PT1M"}},
        {"name": "collect"},
        {"name": "overlook"},
        {"name": "endless"},
    ]);
    assert_eq!(WORKFLOWS.describe().iter().map(without_nulls).collect::<Value>(), expected);
}

async fn relay(input: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    flow::call("a", input).output().await
}

const LONG_NUMBER: &str = "123456789012345678901234567890.10";

#[test]
fn numbers_keep_every_digit() {
    assert_eq!(start("relay", LONG_NUMBER), format!(r#"[{{"do":"call","step":1,"name":"a","input":{LONG_NUMBER}}}]"#));
    assert_eq!(
        WORKFLOWS.round(&format!(r#"[{{"is":"done","step":1,"output":{LONG_NUMBER}}}]"#)),
        format!(r#"[{{"do":"return","output":{LONG_NUMBER},"stretch":0}}]"#)
    );
}

#[test]
fn a_steps_problem_goes_on_as_it_came() {
    start("relay", "1");
    let problem = format!(r#"{{"title":"Down","type":"urn:x","status":503,"response":{LONG_NUMBER}}}"#);
    assert_eq!(
        WORKFLOWS.round(&format!(r#"[{{"is":"failed","step":1,"error":{problem}}}]"#)),
        format!(r#"[{{"do":"raise","error":{problem},"stretch":0}}]"#)
    );
}

async fn amend(_: ()) -> Result<Value, Failure> {
    flow::call("a", ()).await.map_err(|failure| failure.with_status(402).permanent())
}

#[test]
fn a_changed_problem_keeps_its_other_members() {
    start("amended", "null");
    let error = json!({"type": "urn:x", "status": 503, "detail": "d", "instance": "/do/0/a", "retryAfterMs": 5});
    assert_eq!(
        round(json!([{"is": "failed", "step": 1, "error": error}]))[0]["error"],
        json!({"type": "urn:x", "status": 402, "detail": "d", "instance": "/do/0/a", "retryAfterMs": 5, "permanent": true})
    );
}

async fn options(_: ()) -> Result<(), Failure> {
    let second = Duration::from_secs(1);
    let request = flow::http("get", "https://a.example/").query("q", [1, 2]).header("A", "old").header("a", "new");
    try_join!(
        request.secret_header("Authorization", "Bearer ", "mail").repeatable(),
        flow::child("x.y", 1).version("1.2.0").retry(Retry::forever().jitter(second).duration(9 * second)),
        flow::emit("e", 2).subject("s"),
        flow::callback("e").subject("s").title("t").choices(&["y"]).data(json!({"n": 1})).expires(second),
        flow::save(),
    )?;
    Ok(())
}

#[test]
fn options_reach_the_host() {
    let expected = json!([
        {"do": "http", "step": 1, "repeatable": true, "input": {
            "method": "get", "url": "https://a.example/", "query": {"q": [1, 2]}, "headers": {"a": "new"},
            "secretHeaders": {"authorization": {"prefix": "Bearer ", "secret": "mail"}}}},
        {"do": "child", "step": 2, "name": "x.y", "input": 1, "version": "1.2.0",
         "retry": {"delay": 1.0, "exponential": false, "jitter": 1.0, "duration": 9.0}},
        {"do": "emit", "step": 3, "name": "e", "input": 2, "subject": "s"},
        {"do": "callback", "step": 4, "input": {
            "type": "e", "subject": "s", "title": "t", "choices": ["y"], "data": {"n": 1},
            "expires": {"milliseconds": 1000}}},
        {"do": "save", "step": 5},
    ]);
    assert_eq!(parsed(&start("options", "null")), expected);
}

async fn race(_: ()) -> Result<Value, Failure> {
    let block = flow::retry(Retry::count(1), || flow::call("a", ()));
    let winner = select(block, flow::call("b", ())).await.factor_first().0?;
    flow::call("c", winner).await
}

#[test]
fn a_block_that_is_dropped_as_its_attempt_is_announced_stops() {
    start("race", "null");
    let news = json!([{"is": "done", "step": 2, "output": "b"}, {"is": "run", "stretch": 1}]);
    assert_eq!(round(news), json!([{"do": "cancel", "step": 1}, {"do": "call", "step": 3, "name": "c", "input": "b"}]));
    assert_eq!(round(json!([{"is": "cancel", "stretch": 1}])), json!([{"do": "stopped", "stretch": 1}]));
    assert_eq!(round(json!([{"is": "cancelled", "step": 1}])), json!([]));
}

#[test]
fn a_late_cancel_of_one_attempt_spares_the_next() {
    start("race", "null");
    round(json!([{"is": "run", "stretch": 1}]));
    round(json!([{"is": "failed", "step": 3, "error": {"type": "urn:x", "status": 500}}]));
    assert_eq!(
        round(json!([{"is": "cancel", "stretch": 1}, {"is": "run", "stretch": 1}])),
        json!([{"do": "call", "step": 4, "stretch": 1, "name": "a", "input": null}])
    );
}

async fn collect(count: usize) -> Result<Vec<String>, Failure> {
    let mut ids = Vec::new();
    while ids.len() < count {
        ids.push(select(flow::listen("x"), flow::listen("y")).await.factor_first().0?.id);
    }
    Ok(ids)
}

fn taken(step: u32, event_type: &str, id: &str) -> Value {
    json!({"is": "done", "step": step, "output": {"type": event_type, "id": id, "source": "/s"}})
}

#[test]
fn an_event_that_comes_as_its_listener_is_cancelled_goes_to_the_next() {
    start("collect", "3");
    round(json!([taken(1, "x", "first"), taken(2, "y", "second")]));
    // The listener that was handed the second event has also taken one of its own.
    let commands = round(json!([taken(4, "y", "third")]));
    assert_eq!(commands.as_array().unwrap().last().unwrap()["output"], json!(["first", "second", "third"]));
}

/// The ids of the events that the commands hand back.
fn unread(commands: &Value) -> Value {
    let commands = commands.as_array().unwrap().iter();
    commands.filter(|command| command["do"] == "unread").map(|command| command["input"]["id"].clone()).collect()
}

#[test]
fn an_event_that_comes_as_the_workflow_ends_is_handed_back() {
    start("collect", "1");
    let commands = round(json!([taken(1, "x", "first"), taken(2, "y", "second")]));
    assert_eq!(unread(&commands), json!(["second"]));
    assert_eq!(windlass_guest::testing::take_log(), []);
}

#[test]
fn a_body_starts_with_the_unread_events_and_hands_back_the_rest_as_they_came() {
    let event = |id: &str| format!(r#"{{"type":"x","id":"{id}","source":"/s","data":{LONG_NUMBER}}}"#);
    let [a, b, c] = ["a", "b", "c"].map(event);
    let news = format!(r#"[{{"is":"start","workflow":"collect","input":1,"unread":[{a},{b},{c}]}}]"#);
    let ending = r#"{"do":"return","output":["a"],"stretch":0}"#;
    assert_eq!(
        WORKFLOWS.round(&news),
        format!(r#"[{ending},{{"do":"unread","input":{b}}},{{"do":"unread","input":{c}}}]"#)
    );
}

/// Holds three listens, steps 1 to 3, and reads none. It ends after step 4.
async fn overlook(end: String) -> Result<(), Failure> {
    let mut listens = [(); 3].map(|()| flow::listen("x"));
    for listen in &mut listens {
        assert!(futures::poll!(listen).is_pending());
    }
    flow::save().await?;
    match &*end {
        "restart" => return flow::restart(&end).await,
        "leak" => std::mem::forget(listens),
        _ => {}
    }
    Ok(())
}

#[test]
fn every_end_hands_back_each_unread_event_once_and_the_oldest_first() {
    let saved = json!({"is": "done", "step": 4});
    let cases = [
        ("return", saved.clone()),
        ("restart", saved.clone()),
        ("leak", saved),
        ("raise", json!({"is": "failed", "step": 4, "error": {"type": "urn:x", "status": 500}})),
        ("stopped", json!({"is": "cancel", "stretch": 0})),
    ];
    for (end, cause) in cases {
        let body = std::thread::Builder::new().name(end.into()).spawn(move || {
            start("overlook", &json!(end).to_string());
            assert_eq!(round(json!([taken(1, "x", "a"), taken(2, "x", "b")])), json!([]));
            assert_eq!(unread(&round(json!([cause, taken(3, "x", "c")]))), json!(["a", "b", "c"]));
            assert_eq!(round(json!([{"is": "cancelled", "step": 4}])), json!([]));
        });
        body.unwrap().join().unwrap();
    }
}

async fn endless(_: ()) -> Result<(), Failure> {
    let policy = Retry::forever().delay(Duration::MAX).max_delay(Duration::MAX).duration(Duration::MAX);
    try_join!(flow::sleep(Duration::MAX), flow::callback("e").expires(Duration::MAX).retry(policy))?;
    Ok(())
}

#[test]
fn the_longest_duration_is_one_that_the_host_takes() {
    let century = 100.0 * 365.0 * 86_400.0;
    let commands = parsed(&start("endless", "null"));
    assert_eq!(commands[0]["input"], century);
    assert_eq!(commands[1]["input"]["expires"]["milliseconds"], century * 1000.0);
    for name in ["delay", "maxDelay", "duration"] {
        assert_eq!(commands[1]["retry"][name], century);
    }
}
