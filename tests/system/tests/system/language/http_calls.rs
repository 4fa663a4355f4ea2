//! `call: http`: what is sent, where it may go, and how a failure is classed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_test_support::{Finished, Folder, Mock, Reply};

use crate::holding::Holding;
use crate::observing::{Observing, assert_mentions};

/// Runs these tasks as instance `a`, with `MOCK` standing for the mock's origin.
pub fn run(folder: &Folder, mock: &Mock, tasks: &str, input: Value) -> Finished {
    folder.workflow("w", &tasks.replace("MOCK", &mock.url));
    folder.run(&["run", "w.yaml", "--id", "a", "--input", &input.to_string()])
}

pub fn agreeable() -> Mock {
    Mock::start(|_| Reply::json(200, json!({"ok": true})))
}

/// Gives `refusal` so many times, and then succeeds.
fn flaky(times: usize, refusal: fn() -> Reply) -> Mock {
    let calls = AtomicUsize::new(0);
    Mock::start(move |_| if calls.fetch_add(1, SeqCst) < times { refusal() } else { Reply::json(200, 1) })
}

fn keys(mock: &Mock) -> Vec<String> {
    mock.received().iter().map(|request| request.header("idempotency-key").into()).collect()
}

const RETRIED: &str = "
  - pay:
      try: [charge: {call: http, with: {method: post, endpoint: 'MOCK/charge'}}]
      catch: {retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 2}}}}";

#[test]
fn data_stays_data_in_the_path_the_query_a_header_and_the_body() {
    let (mock, text) = (agreeable(), "../a b?x=1&y=é#%2F+${ 1 }");
    let tasks = r#"
  - template:
      call: http
      with:
        method: post
        endpoint: 'MOCK/pets/{text}'
        query: {q: '${ .text }', tag: [1, true], none: null}
        headers: {x-note: '${ .text }'}
        body: '${ . }'
      output: {as: $input}
  - interpolated: {call: http, with: {method: get, endpoint: '${ "MOCK/pets/\(.text)?q=\(.text)" }'}}"#;
    run(&Folder::new(), &mock, tasks, json!({"text": text})).json(0);
    let [template, interpolated] = mock.received().try_into().unwrap();
    let encoded = "..%2Fa%20b%3Fx%3D1%26y%3D%C3%A9%23%252F%2B%24%7B%201%20%7D";
    assert_eq!(template.path, format!("/pets/{encoded}?q={}&tag=1&tag=true", encoded.replace("%20", "+")));
    assert_eq!((template.header("x-note"), template.header("content-type")), (text, "application/json"));
    assert_eq!(template.body, json!({"text": text}).to_string());
    assert_eq!(interpolated.path, format!("/pets/{encoded}?q={encoded}"));
}

#[test]
fn data_that_cannot_stay_data_fails_the_call_and_nothing_is_sent() {
    let mock = agreeable();
    let tasks =
        "  - get: {call: http, with: {method: get, endpoint: 'MOCK/a/{id}/b', headers: {x-note: '${ .note }'}}}";
    for (input, cause) in [
        (json!({"id": "..", "note": ""}), ".."),
        (json!({"id": {}, "note": ""}), "id"),
        (json!({"id": 1, "note": "one\r\nx-other: two"}), "header `x-note` has a line break"),
    ] {
        let problem = run(&Folder::new(), &mock, tasks, input).json(1);
        assert_eq!((&problem["status"], &problem["permanent"]), (&json!(400), &json!(true)), "{problem}");
        assert_mentions(&problem["detail"], &[cause]);
    }
    assert_eq!(mock.count(), 0);
}

#[test]
fn retries_share_an_idempotency_key_and_other_calls_have_their_own() {
    let mock = flaky(2, || Reply::text(503, ""));
    let again = "  - each: {for: {in: [1, 2]}, do: [again: {call: http, with: {method: post, endpoint: 'MOCK/'}}]}";
    for _ in 0..2 {
        run(&Folder::new(), &mock, &format!("{RETRIED}\n{again}"), json!({})).json(0);
    }
    let keys = keys(&mock);
    assert_eq!((keys.len(), &keys[0], &keys[0]), (8, &keys[1], &keys[2]));
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 6, "{keys:?}");
}

#[test]
fn a_call_that_a_kill_interrupts_is_repeated_with_its_key() {
    let (folder, mock) = (Folder::new(), Holding::start());
    folder.workflow("w", &format!("  - charge: {{{}}}", mock.call("/held")));
    let run = ["run", "w.yaml", "--id", "a"];
    for held in 1..=2 {
        let mut host = folder.spawn(&run);
        mock.until_held(held);
        host.kill();
    }
    mock.release();
    folder.succeed(&run);
    let keys = keys(&mock);
    assert_eq!(keys[0].len(), 36);
    assert_eq!(keys, [keys[0].as_str(); 3]);
    assert!(!folder.entries("a", "repeated").is_empty());
}

#[test]
fn a_key_that_the_task_sets_stands() {
    let mock = agreeable();
    let tasks = "  - post: {call: http, with: {method: post, endpoint: 'MOCK/', headers: {Idempotency-Key: own}}}";
    run(&Folder::new(), &mock, tasks, json!({})).json(0);
    assert_eq!(keys(&mock), ["own"]);
}

#[test]
fn only_failures_that_may_pass_are_retried() {
    for (status, calls) in [(400, 1), (401, 1), (404, 1), (422, 1), (408, 3), (425, 3), (429, 3), (500, 3), (503, 3)] {
        let mock = Mock::start(move |_| Reply::text(status, "the reason"));
        let problem = run(&Folder::new(), &mock, RETRIED, json!({})).json(1);
        assert_eq!((mock.count(), &problem["status"]), (calls, &json!(status)));
        assert_mentions(problem, &["/errors/communication", "/charge answered", "the reason"]);
    }
}

#[test]
fn a_longer_retry_after_wins_over_the_policy() {
    let (folder, mock) = (Folder::new(), flaky(1, || Reply::text(429, "").header("retry-after", "1")));
    run(&folder, &mock, RETRIED, json!({})).json(0);
    let [first, second] = mock.received().try_into().unwrap();
    assert!(second.at - first.at >= Duration::from_secs(1));
    assert_eq!(folder.entries("a", "retrying")[0]["data"]["delayMs"], 1000);
}

#[test]
fn a_server_that_does_not_answer_times_the_call_out() {
    let (folder, mock) = (Folder::new(), Holding::start());
    folder.write("windlass.toml", "http.timeout = '300ms'");
    let problem = run(&folder, &mock, &format!("  - slow: {{{}}}", mock.call("/held")), json!({})).json(1);
    assert_eq!((&problem["status"], &problem["permanent"]), (&json!(408), &json!(false)), "{problem}");
}

#[test]
fn a_redirect_is_followed_only_on_request_and_only_to_an_allowed_origin() {
    let other = agreeable();
    let elsewhere = format!("{}/there", other.url);
    let mock = Mock::start(move |_| Reply::text(307, "").header("location", &elsewhere));
    let get = |redirect: bool| {
        let endpoint = "{uri: 'MOCK/', authentication: {bearer: {token: for-the-first}}}";
        format!(
            "
  - get:
      call: http
      with: {{method: get, endpoint: {endpoint}, headers: {{x-key: k}}, redirect: {redirect}}}"
        )
    };
    assert_eq!(run(&Folder::new(), &mock, &get(false), json!({})).json(1)["status"], 307);
    let denied = run(&Folder::new(), &mock, &get(true), json!({})).json(1);
    assert_eq!((&denied["status"], other.count()), (&json!(403), 0));

    let folder = Folder::new();
    folder.write("windlass.toml", format!("http.allow = ['{}', '{}']", mock.url, other.url));
    assert_eq!(run(&folder, &mock, &get(true), json!({})).json(0), json!({"ok": true}));
    let [followed] = other.received().try_into().unwrap();
    assert_eq!((&*followed.path, followed.header("authorization"), followed.header("x-key")), ("/there", "", ""));
}

#[test]
fn a_circle_of_redirects_ends() {
    let mock = Mock::start(|_| Reply::text(302, "").header("location", "/again"));
    let tasks = "  - get: {call: http, with: {method: get, endpoint: 'MOCK/', redirect: true}}";
    assert_eq!(run(&Folder::new(), &mock, tasks, json!({})).json(1)["detail"], "more than 10 redirects");
}

#[test]
fn an_origin_that_comes_from_data_must_be_in_the_allow_list() {
    let (listed, unlisted) = (agreeable(), agreeable());
    let get = |settings: &str, target: &Mock| {
        let tasks = "  - get: {call: http, with: {method: get, endpoint: '${ .url }'}}";
        run(Folder::new().write("windlass.toml", settings), target, tasks, json!({"url": target.url}))
    };
    let allow = format!("http.allow = ['{}']", listed.url);
    get(&allow, &listed).json(0);
    for settings in [&*allow, ""] {
        let denied = get(settings, &unlisted);
        assert_ne!(denied.status, Some(0));
        assert_mentions(denied.stdout + &denied.stderr, &["allow"]);
    }
    assert_eq!((listed.count(), unlisted.count()), (1, 0));
}

#[test]
fn with_an_allow_list_an_origin_that_is_written_out_must_be_in_it_too() {
    let (folder, listed, unlisted) = (Folder::new(), agreeable(), agreeable());
    folder.write("windlass.toml", format!("http.allow = ['{}']", listed.url));
    let refused = run(&folder, &unlisted, "  - get: {call: http, with: {method: get, endpoint: 'MOCK/'}}", json!({}));
    assert_eq!((refused.status, unlisted.count()), (Some(2), 0));
    assert_mentions(refused.stderr, &[&unlisted.url, "--> w.yaml:3:"]);
}
