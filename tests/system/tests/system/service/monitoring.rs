//! The lifecycle stream, metrics and traces.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;
use windlass_test_support::{Api, Folder, Mock, PATIENCE, Reply, Server, Signal, guest};

use crate::observing::{AWAIT_GO, Observing, assert_mentions};

/// The events of the lifecycle stream, from the moment that this returns.
pub fn follow(api: &Api, query: &str) -> impl Iterator<Item = Value> + use<> {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers: String = api.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    // HTTP/1.0 has no chunks to take apart.
    write!(stream, "GET /v1/lifecycle{query} HTTP/1.0\r\n{headers}\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let head: String = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    assert_mentions(head, &[" 200 ", "content-type: text/event-stream"]);
    lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
}

#[test]
fn the_lifecycle_stream_tells_an_instances_steps_in_order_and_ends_with_the_host() {
    let folder = Folder::new();
    let mut server = folder.workflow("w", "  - rest: {wait: {milliseconds: 1}, output: {as: '7'}}").serve(&[]);
    let mut stream = follow(&server.api, "?instance=b");
    for id in ["a", "b"] {
        server.api.post(&format!("/v1/workflows/w/instances?id={id}&wait=2m"), "").json(201);
    }
    let events: Vec<_> = stream.by_ref().take(4).collect();
    let types = ["workflow.started", "task.started", "task.completed", "workflow.completed"];
    for (event, expected) in events.iter().zip(types) {
        assert_eq!(event["type"], format!("io.serverlessworkflow.{expected}.v1"));
        assert!(
            event["subject"] == "b" && event["source"] == "/workflows/test/w" && event["specversion"] == "1.0",
            "{event}"
        );
    }
    assert_eq!(events[3]["data"]["output"], 7);
    server.signal(Signal::TERM);
    assert_eq!(stream.next(), None);
    assert_eq!(server.finish().status, Some(0));
}

#[test]
fn metrics_count_what_happened() {
    let folder = Folder::new();
    let retry = "{retry: {delay: {milliseconds: 1}, limit: {attempt: {count: 2}}}}";
    folder.workflow("flaky", &format!("  - it: {{try: [call: {{call: probe.failUntil}}], catch: {retry}}}"));
    let server = folder.copy("probe.wasm", guest("probe")).workflow("await", AWAIT_GO).serve(&[]);
    server.api.post("/v1/workflows/flaky/instances?wait=2m", r#"{"attempt": 2}"#).json(201);
    server.api.post("/v1/workflows/flaky/instances?wait=2m", r#"{"attempt": 9}"#).json(201);
    server.api.post("/v1/workflows/await/instances?id=a", "").json(201);
    server.api.until_status("a", "waiting");
    let scraped = server.api.get("/metrics");
    assert!(scraped.headers["content-type"].to_str().unwrap().starts_with("application/openmetrics-text"));
    assert_mentions(
        scraped.text,
        &[
            "\nwindlass_instances_started_total 3\n",
            "\nwindlass_instances_completed_total 1\n",
            "\nwindlass_instances_faulted_total 1\n",
            "\nwindlass_retries_total 3\n",
            "\nwindlass_calls_total 5\n",
            "\nwindlass_failed_calls_total 4\n",
            "\nwindlass_instances{tenant=\"default\",workflow=\"test.await\",status=\"waiting\"} 1\n",
            "\n# EOF\n",
        ],
    );
}

#[test]
fn spans_of_instances_and_calls_reach_an_otlp_collector_without_their_data() {
    let (folder, collector) = (Folder::new(), Mock::start(|_| Reply::text(200, "")));
    folder.copy("probe.wasm", guest("probe")).workflow("traced", "  - repeat: {call: probe.echo}");
    let mut command = folder.command(&["serve"]);
    let mut server =
        Server::start(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("OTEL_SERVICE_NAME", "the-shop"));
    server.api.post("/v1/workflows/traced/instances?id=order-17&wait=2m", r#""a private note""#).json(201);
    server.signal(Signal::TERM);
    assert_eq!(server.finish().status, Some(0));

    let exports = collector.received();
    assert!(
        exports
            .iter()
            .all(|export| export.path == "/v1/traces" && export.header("content-type") == "application/x-protobuf")
    );
    let spans: String = exports.into_iter().map(|export| export.body).collect();
    assert_mentions(&spans, &["the-shop", "test.traced", "order-17", "probe.echo", "/do/0/repeat"]);
    assert!(!spans.contains("a private note"));
}
