//! The global `fetch` of TypeScript.

use std::sync::{Barrier, Mutex, mpsc};

use serde_json::json;
use windlass_test_support::{Mock, Reply};

use super::{Client, Probe, kind_of};

const FETCH: Client = Client("fetch");

#[test]
fn requests_run_side_by_side() {
    let both = Barrier::new(2);
    let Some(probe) = Probe::new(FETCH, move |request| {
        if request.path == "/meet" {
            both.wait();
        }
        Reply::text(200, "")
    }) else {
        return;
    };
    assert_eq!(probe.call("together", json!({"path": "/meet", "times": 2})), Ok(json!(2)));
    assert_eq!(probe.call("together", json!({"times": 1100})), Ok(json!(1100)));
}

#[test]
fn a_signal_ends_a_request_that_is_sent_or_waits_its_turn() {
    let (_held_until_the_end, release) = mpsc::channel::<()>();
    let release = Mutex::new(release);
    let Some(probe) = Probe::new(FETCH, move |_| {
        release.lock().unwrap().recv().unwrap_err();
        Reply::text(200, "")
    }) else {
        return;
    };
    assert_eq!(probe.call("abort", json!({})), Ok(json!(["TimeoutError", "AbortError"])));
}

#[test]
fn a_response_is_the_standards() {
    let Some(probe) = Probe::new(FETCH, |request| {
        let status = request.path[1..].parse().unwrap();
        let body = if status == 204 { "" } else { &request.body };
        Reply::text(status, body).header("x-note", request.header("x-note"))
    }) else {
        return;
    };
    for (status, text, body) in [(404, "Not Found", "ahoy"), (204, "No Content", ""), (999, "", "ahoy")] {
        let url = format!("{}/{status}", probe.mock.url);
        let expected = json!({
            "status": status, "statusText": text, "ok": status == 204, "url": url, "note": "hi",
            "streamed": body, "size": body.len(),
        });
        assert_eq!(probe.call("inspect", json!({"url": url})), Ok(expected));
    }
}

#[test]
fn a_refusal_that_was_caught_does_not_change_a_later_error() {
    let Some(probe) = Probe::without_server(FETCH) else { return };
    let denied = Mock::start(|_| Reply::text(200, ""));
    assert_eq!(kind_of(&probe.call("recover", json!({"url": denied.url})).unwrap_err()), ("runtime", 500, false));
}
