//! Retries, timers, children and pinned versions, across kills and shutdowns.

use chrono::Utc;
use serde_json::json;
use windlass_test_support::{Folder, Mock, Reply, Signal, eventually, guest};

use crate::holding::Holding;
use crate::observing::{AWAIT_GO, Observing, column, items, time};

const RUN: [&str; 4] = ["run", "w.yaml", "--id", "a"];

#[test]
fn a_retry_keeps_its_count_and_due_time_over_a_kill() {
    let (folder, mock) = (
        Folder::new(),
        Mock::start(|request| {
            Reply::text(503, "").header("retry-after", if request.header("x-attempt") == "3" { "5" } else { "0" })
        }),
    );
    let tasks = "
  - pay:
      try: [charge: {call: http, with: {method: post, endpoint: 'MOCK/', headers: {x-attempt: '${ $task.attempt }'}}}]
      catch: {retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 4}}}}";
    let mut first = folder.workflow("w", &tasks.replace("MOCK", &mock.url)).spawn(&RUN);
    first.wait_for("attempt 4 in 5s");
    first.kill();
    let waiting = folder.ask(&["show", "a"])["waitingFor"][0].clone();
    assert_eq!((&waiting["waitsFor"], &waiting["attempt"]), (&json!("retry"), &json!(4)));

    assert_eq!(folder.run(&RUN).json(1)["status"], 503);
    let attempts: Vec<_> = mock.received().iter().map(|request| request.header("x-attempt").to_owned()).collect();
    assert_eq!(attempts, ["1", "2", "3", "4", "5"]);
    let calls: Vec<_> =
        folder.entries("a", "started").into_iter().filter(|entry| entry["activity"] == "http").collect();
    assert!(time(&calls[3]["at"]) >= time(&waiting["until"]));
    assert_eq!(folder.entries("a", "retrying").len(), 4);
}

#[test]
fn a_retry_runs_its_whole_sequence_again() {
    let folder = Folder::new();
    let mock = Mock::start(|request| Reply::text(if request.path == "/a" { 200 } else { 500 }, ""));
    let tasks = "
  - both:
      try:
        - a: {call: http, with: {method: get, endpoint: 'MOCK/a'}}
        - b: {call: http, with: {method: get, endpoint: 'MOCK/b'}}
      catch: {retry: {delay: {milliseconds: 10}, backoff: {exponential: {}}, limit: {attempt: {count: 2}}}}";
    folder.workflow("w", &tasks.replace("MOCK", &mock.url)).run(&RUN).json(1);
    assert_eq!(mock.received().into_iter().map(|request| request.path).collect::<String>(), "/a/b/a/b/a/b");
    let delays: Vec<_> = folder.entries("a", "retrying").iter().map(|entry| entry["data"]["delayMs"].clone()).collect();
    assert_eq!(delays, [10, 20]);
}

#[test]
fn downtime_counts_towards_a_timeout_and_not_against_an_event_that_came_in_time() {
    let folder = Folder::new();
    folder.workflow("w", &format!("{AWAIT_GO}\ntimeout: {{after: '${{ $workflow.input }}'}}"));
    let mut server = folder.serve(&[]);
    for id in ["answered", "ignored"] {
        server.api.post(&format!("/v1/workflows/w/instances?id={id}"), json!("PT3S")).json(201);
    }
    let deadline = time(&server.api.until_status("ignored", "waiting")["wakeAt"]);
    server.api.post("/v1/instances/answered/events", json!({"id": "1", "source": "/", "type": "go"})).json(202);
    server.kill();
    eventually("the deadline has passed", || (Utc::now() > deadline).then_some(()));

    let server = folder.serve(&[]);
    assert_eq!(server.api.until_status("ignored", "faulted")["errorType"], "timeout");
    server.api.until_status("answered", "completed");
}

#[test]
fn each_child_starts_once_and_reaches_its_parent_however_often_the_host_is_killed() {
    let folder = Folder::new();
    folder.workflow("awaited", "  - add: {set: {n: '${ .n + 1 }'}}").workflow("detached", "  - end: {set: {n: 0}}");
    let tasks = "
  - begin: {set: {n: 0}}
  - each:
      for: {in: '[range(40)]'}
      do:
        - ask: {run: {workflow: {namespace: test, name: awaited, version: latest}}}
        - tell: {run: {await: false, workflow: {namespace: test, name: detached, version: latest}}}";
    folder.workflow("w", tasks);
    let points = ["child      each › ask", "awaited  completed", "child      each › tell", "completed  each › ask"];
    for point in points.repeat(2) {
        let mut host = folder.spawn(&RUN);
        eventually("it gets there or ends", || (host.stderr().contains(point) || host.has_exited()).then_some(()));
    }
    assert_eq!(folder.run(&RUN).json(0), json!({"n": 40}));
    for child in ["awaited", "detached"] {
        assert_eq!(column(&folder.ask(&["list", "--workflow", child]), "status"), ["completed"; 40]);
    }
}

#[test]
fn a_chain_ten_deep_completes_with_one_slot() {
    let folder = Folder::new();
    folder.write("windlass.toml", "max-running = 1\nsandbox.slots = 1").copy("probe.wasm", guest("probe"));
    let tasks = "
  - step: {call: probe.echo, with: {depth: '${ .depth + 1 }'}}
  - deeper: {if: .depth < 10, run: {workflow: {namespace: test, name: w, version: latest}}}";
    assert_eq!(folder.workflow("w", tasks).run(&RUN).json(0), json!({"depth": 10}));
    assert_eq!(items(&folder.ask(&["list"])).len(), 10);
}

#[test]
fn an_instance_keeps_its_text_and_component_when_the_files_change() {
    let folder = Folder::new();
    let tasks =
        |edition: &str| format!("{AWAIT_GO}\n  - draw: {{call: dice.random, output: {{as: '[\"{edition}\", .]'}}}}");
    let mut first = folder.copy("dice.wasm", guest("probe")).workflow("w", &tasks("old")).spawn(&RUN);
    first.wait_for("instance a");
    first.kill();

    // This `random` gives a random number, and the other the count of the bytes that it drew.
    folder.copy("dice.wasm", guest("rust")).workflow("w", &tasks("new"));
    let server = folder.serve(&[]);
    folder.succeed(&["start", "w", "--id", "b"]);
    let [old, new] = ["a", "b"].map(|id| {
        folder.succeed(&["send", id, "--type", "go", "--data", r#"{"bytes": 5}"#]);
        server.api.until_status(id, "completed")["output"].clone()
    });
    assert_eq!(old, json!(["old", 5]));
    assert!(new[0] == "new" && new[1] != 5, "{new}");
}

#[test]
fn a_shutdown_in_the_middle_of_a_call_uses_no_attempt_and_no_lease() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let tasks = "
  - once:
      try: [charge: {call: http, with: {method: post, endpoint: 'MOCK/held', body: '${ $task.attempt }'}}]
      catch: {retry: {limit: {attempt: {count: 0}}}}";
    folder
        .workflow("w", &tasks.replace("MOCK", &mock.url))
        .write("windlass.toml", "shutdown-grace = '50ms'\nlease = '10m'");
    let mut first = folder.serve(&["--host-id", "first"]);
    folder.succeed(&["start", "w", "--id", "a"]);
    mock.until_held(1);
    first.signal(Signal::TERM);
    assert_eq!(first.finish().status, Some(0));

    mock.release();
    folder.serve(&["--host-id", "second"]).api.until_status("a", "completed");
    assert_eq!(mock.received().into_iter().map(|request| request.body).collect::<Vec<_>>(), ["1", "1"]);
}

#[test]
fn a_shutdown_right_after_the_end_loses_nothing() {
    let (folder, mock) = (Folder::new(), Holding::start());
    let mut server = folder.workflow("w", &format!("  - tell: {{{}}}", mock.call("/"))).serve(&[]);
    assert_eq!(server.api.post("/v1/workflows/w/instances?id=a&wait=2m", "").json(201)["status"], "completed");
    server.signal(Signal::TERM);
    server.finish();
    assert_eq!(folder.ask(&["show", "a"])["status"], "completed");
    folder.succeed(&RUN);
    assert_eq!(mock.count(), 1);
}

#[test]
fn output_over_the_limit_fails_its_step_once_and_names_the_limit() {
    let (folder, mock) = (Folder::new(), Mock::start(|_| Reply::text(200, vec![b'x'; (16 << 20) + 1])));
    let tasks = "
  - get:
      try: [it: {call: http, with: {method: get, endpoint: 'MOCK/'}}]
      catch: {retry: {limit: {attempt: {count: 3}}}}";
    let problem = folder.workflow("w", &tasks.replace("MOCK", &mock.url)).run(&RUN).json(1);
    assert_eq!((&problem["detail"], mock.count()), (&json!("the reply is over the limit of 16777216 bytes"), 1));
}
