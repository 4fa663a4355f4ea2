//! What a failed request leaves a workflow with: the reply, the key, and whether it may have had its effect.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use windlass_test_support::{Folder, Mock, Reply};

use super::http_bodies::{SENDERS, Sender};
use super::http_calls::run;
use crate::observing::assert_mentions;

const RETRY: &str = "retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 3}}}";

#[test]
fn a_post_whose_reply_cannot_be_read_is_not_sent_again_and_is_undone() {
    let not_json = (|| Reply::json(201, "{oops")) as fn() -> Reply;
    let not_gzip = || Reply::json(201, "{}").header("content-encoding", "gzip");
    for (sender, reply) in SENDERS.into_iter().flat_map(|sender| [(sender, not_json), (sender, not_gzip)]) {
        let mock = Mock::start(move |request| if request.method == "POST" { reply() } else { Reply::json(200, 0) });
        let undo = format!(
            "metadata: {{compensateIfAttempted: true, compensate: [undo: {{{}}}]}}",
            sender.task("method: delete")
        );
        let tasks = format!("  - t: {{try: [pay: {{{}, {undo}}}], catch: {{{RETRY}}}}}", sender.task("method: post"));
        assert_eq!(sender.run(&mock, &tasks).json(1)["outcome"], "unknown");
        assert_eq!(Vec::from_iter(mock.received().into_iter().map(|request| request.method)), ["POST", "DELETE"]);
    }
}

#[test]
fn a_get_whose_reply_cannot_be_read_is_retried() {
    for sender in SENDERS {
        let mock = Mock::start(|_| Reply::json(200, "{oops"));
        sender.run(&mock, &format!("  - t: {{try: [a: {{{}}}], catch: {{{RETRY}}}}}", sender.task("method: get")));
        assert_eq!(mock.count(), 4, "{sender:?}");
    }
}

#[test]
fn a_catch_reads_the_reply() {
    let mock = Mock::start(|_| {
        let decline = json!({"decline_code": "insufficient_funds", "key": "s3cret-token"});
        Reply::json(402, decline).header("request-id", "r-1").header("set-cookie", "session=1")
    });
    for sender in SENDERS {
        let tasks = format!(
            "  - t: {{try: [a: {{{}}}], catch: {{do: [b: {{set: $error.response}}]}}}}",
            sender.task("method: post")
        );
        let response = sender.run(&mock, &tasks).json(0);
        assert_eq!(response["content"], json!({"decline_code": "insufficient_funds", "key": "[secret]"}));
        assert_eq!((&response["status"], &response["headers"]["request-id"]), (&json!(402), &json!("r-1")));
        assert_eq!(response["headers"].get("set-cookie"), None);
    }
}

#[test]
fn a_provider_that_replays_a_decline_gets_a_new_key() {
    let answers = Mutex::new(HashMap::new());
    let mock = Mock::start(move |request| {
        let mut answers = answers.lock().unwrap();
        let status = if answers.is_empty() { 402 } else { 200 };
        Reply::json(*answers.entry(request.header("idempotency-key").to_owned()).or_insert(status), "\"paid\"")
    });
    let catch = format!("catch: {{errors: {{with: {{status: 402}}}}, {RETRY}}}");
    let tasks = format!("  - t: {{try: [a: {{{}}}], {catch}}}", Sender::Host.task("method: post"));
    assert_eq!(Sender::Host.run(&mock, &tasks).json(0), "paid");
    assert_eq!(mock.count(), 2);
}

#[test]
fn a_tasks_own_timeout_governs_and_each_timeout_names_its_setting() {
    let mock = Mock::start(|_| {
        std::thread::sleep(Duration::from_millis(600));
        Reply::json(200, 1)
    });
    let attempt = |timeout: &str| {
        let folder = Folder::new();
        folder.write("windlass.toml", "[http]\ntimeout = '100ms'");
        run(&folder, &mock, &format!("  - a: {{{}, {timeout}}}", Sender::Host.task("method: get")), json!({}))
    };
    assert_eq!(attempt("timeout: {after: PT3M}").json(0), 1);
    assert_mentions(&attempt("").json(1)["detail"], &["within the host's `timeout` for HTTP of 100ms"]);
    assert_mentions(&attempt("timeout: {after: PT0.2S}").json(1)["detail"], &["within its `timeout` of 200ms"]);
}

#[test]
fn a_location_in_raw_utf_8_is_followed_and_one_that_is_no_url_is_an_error() {
    let mock = Mock::start(|request| match request.path.as_str() {
        "/" => Reply::text(302, "").header("location", "/café"),
        "/broken" => Reply::text(302, "").header("location", "http://["),
        path => Reply::text(200, path),
    });
    let get = |path| format!("  - a: {{call: http, with: {{method: get, endpoint: 'MOCK/{path}', redirect: true}}}}");
    assert_eq!(run(&Folder::new(), &mock, &get(""), json!({})).json(0), "/caf%C3%A9");
    assert_mentions(&run(&Folder::new(), &mock, &get("broken"), json!({})).json(1)["detail"], &["is no URL"]);
}

#[test]
fn a_401_is_retried_only_if_the_token_was_not_fresh() {
    let calls = AtomicUsize::new(0);
    let mock = Mock::start(move |request| match request.path.as_str() {
        "/oauth2/token" => Reply::json(200, json!({"access_token": "token-0123", "expires_in": 3600})),
        _ => Reply::json(if calls.fetch_add(1, SeqCst) == 0 { 200 } else { 401 }, 0),
    });
    let oauth2 = "{oauth2: {authority: 'MOCK', grant: client_credentials, client: {id: a, secret: b}}}";
    let get = format!("call: http, with: {{method: get, endpoint: {{uri: 'MOCK/api', authentication: {oauth2}}}}}");
    let tasks = format!("  - a: {{{get}}}\n  - t: {{try: [b: {{{get}}}], catch: {{{RETRY}}}}}");
    assert_eq!(run(&Folder::new(), &mock, &tasks, json!({})).json(1)["permanent"], true);
    let paths = Vec::from_iter(mock.received().into_iter().map(|request| request.path));
    assert_eq!(paths, ["/oauth2/token", "/api", "/api", "/oauth2/token", "/api"]);
}
