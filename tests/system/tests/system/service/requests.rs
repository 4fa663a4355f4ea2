//! Starting, waiting, events, pages and problems over HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use windlass_test_support::{Folder, Server};

use super::{go, problem};
use crate::observing::{AWAIT_GO, Observing, assert_mentions, column, items};

fn service() -> (Server, Folder) {
    let folder = Folder::new();
    folder.workflow("await", AWAIT_GO).workflow("echo", "  - echo: {set: '${ . }'}");
    folder.workflow(
        "envelope",
        "  - go: {listen: {to: {one: {with: {type: go}}}, read: envelope}, output: {as: '.[0]'}}",
    );
    folder.workflow("strict", "  - end: {set: {n: 1}}\ninput: {schema: {document: {required: [sku]}}}");
    (folder.serve(&[]), folder)
}

#[test]
fn a_start_that_is_repeated_even_at_the_same_moment_creates_one_instance() {
    let (server, _folder) = service();
    let (api, route) = (&server.api, "/v1/workflows/await/instances?id=a");
    let mut statuses = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| api.post(route, r#"{"n": 1}"#).status)).map(|start| start.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    assert_mentions(problem(api.post(route, r#"{"n": 2}"#), 409), &["exists with other input"]);
    assert_mentions(problem(api.post("/v1/workflows/echo/instances?id=a", r#"{"n": 1}"#), 409), &["`test.await`"]);
    assert_eq!(column(&api.get("/v1/instances").json(200)["instances"], "id"), ["a"]);
}

#[test]
fn waiting_gives_the_result_or_else_what_the_instance_waits_for() {
    let (server, _folder) = service();
    let exact = r#"{"z":9007199254740993,"a":"é\u0000😀"}"#;
    let echoed = server.api.post("/v1/workflows/test.echo@1.0.0/instances?wait=2m", exact);
    assert_mentions(&echoed.text, &[r#""status":"completed""#, &format!(r#""output":{exact}"#)]);

    let start = || server.api.post("/v1/workflows/await/instances?id=a&wait=100ms", "");
    start().json(201);
    server.api.until_status("a", "waiting");
    let waiting = start().json(200);
    assert_eq!((&waiting["status"], &waiting["waitingFor"][0]["events"]), (&json!("waiting"), &json!(["go"])));
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| server.api.get("/v1/instances/a?wait=2m").json(200));
        server.api.post("/v1/instances/a/events", go("1", 7)).json(202);
        assert_eq!(waiter.join().unwrap()["output"], 7);
    });
}

#[test]
fn an_id_is_text_in_every_route_and_command() {
    let (server, folder) = service();
    let (id, encoded) = ("a/b ?#%+é", "a%2Fb%20%3F%23%25%2B%C3%A9");
    assert_eq!(server.api.post(&format!("/v1/workflows/await/instances?id={encoded}"), "").json(201)["id"], id);
    folder.succeed(&["send", id, "--type", "go"]);
    assert_eq!(server.api.until_status(encoded, "completed")["id"], id);
    for bad in ["a%00b", "%FF", "", "%24own", "..", &"x".repeat(256)] {
        problem(server.api.post(&format!("/v1/workflows/await/instances?id={bad}"), ""), 400);
    }
    assert_eq!(column(&folder.ask(&["list"]), "id"), [id]);
}

#[test]
fn an_event_arrives_alike_in_structured_and_binary_mode() {
    let (server, _folder) = service();
    let event = json!({
        "specversion": "1.0", "id": "e", "source": "/shop", "type": "go", "subject": "Zoë 1",
        "datacontenttype": "application/json", "data": {"n": 1},
    });
    let structured = server.api.with("content-type", "application/cloudevents+json; charset=utf-8");
    let attributes = [
        ("ce-specversion", "1.0"),
        ("ce-id", "e"),
        ("ce-source", "/shop"),
        ("ce-type", "go"),
        ("ce-subject", "Zo%C3%AB%201"),
    ];
    let binary = attributes.iter().fold(server.api.clone(), |api, (name, value)| api.with(name, value));
    let delivered = |id: &str, api: &windlass_test_support::Api, body: &[u8]| {
        server.api.post(&format!("/v1/workflows/envelope/instances?id={id}"), "").json(201);
        let receipt = api.try_send("POST", &format!("/v1/instances/{id}/events"), body).unwrap().json(202);
        assert_eq!(receipt, json!({"id": "e", "duplicate": false, "recipients": 1}));
        server.api.until_status(id, "completed")["output"].clone()
    };
    assert_eq!(delivered("structured", &structured, event.to_string().as_bytes()), event);
    assert_eq!(delivered("binary", &binary.with("content-type", "application/json"), br#"{"n": 1}"#), event);
    assert_eq!(delivered("text", &binary.with("content-type", "text/plain"), b"12")["data"], "12");
    assert_eq!(delivered("bytes", &binary.with("content-type", "image/png"), &[0, 255])["data_base64"], "AP8=");
}

#[test]
fn a_broadcast_says_how_many_it_reached() {
    let (server, _folder) = service();
    for id in ["a", "b"] {
        server.api.post(&format!("/v1/workflows/await/instances?id={id}"), "").json(201);
        server.api.until_status(id, "waiting");
    }
    assert_eq!(
        server.api.post("/v1/events", go("1", 7)).json(202),
        json!({"id": "1", "duplicate": false, "recipients": 2})
    );
    assert_eq!(
        server.api.post("/v1/events", go("1", 7)).json(202),
        json!({"id": "1", "duplicate": true, "recipients": 0})
    );
    ["a", "b"].iter().for_each(|id| assert_eq!(server.api.until_status(id, "completed")["output"], 7));
}

#[test]
fn pages_hold_each_instance_once_while_more_start() {
    let (server, _folder) = service();
    let start = |id: &str| server.api.post(&format!("/v1/workflows/echo/instances?id={id}&wait=2m"), "").json(201);
    let ids: Vec<_> = (0..25).map(|number| format!("n{number}")).collect();
    ids.iter().for_each(|id| drop(start(id)));
    let (mut listed, mut after) = (Vec::new(), String::new());
    for size in [10, 10, 5] {
        let page =
            server.api.get(&format!("/v1/instances?status=completed,faulted&since=1h&limit=10{after}")).json(200);
        assert_eq!((items(&page["instances"]).len(), page["next"].is_null()), (size, size == 5));
        listed.extend(column(&page["instances"], "id").into_iter().map(String::from));
        after = format!("&after={}", page["next"].as_str().unwrap_or_default());
        start(&format!("later{}", listed.len()));
    }
    listed.reverse();
    assert_eq!(listed, ids);

    let whole = server.api.get("/v1/instances/n0/history").json(200);
    let entry =
        |from| server.api.get(&format!("/v1/instances/n0/history?from={from}&limit=1")).json(200)["entries"][0].clone();
    assert_eq!((0..whole["total"].as_u64().unwrap()).map(entry).collect::<Value>(), whole["entries"]);
}

#[test]
fn every_mistake_gets_a_problem_that_names_it() {
    let (server, _folder) = service();
    server.api.post("/v1/workflows/await/instances?id=a", "").json(201);
    server.api.until_status("a", "waiting");
    for (method, route, body, status, cause) in [
        ("POST", "/v1/workflows/ecoh/instances", "", 404, "`ecoh`"),
        ("POST", "/v1/workflows/echo/instances", "{sku}", 400, "not JSON"),
        ("POST", "/v1/workflows/strict/instances", "{}", 400, "sku"),
        ("POST", "/v1/workflows/echo/instances?wait=soon", "", 400, "soon"),
        ("GET", "/v1/instances/b", "", 404, "no instance `b`"),
        ("GET", "/v1/instances?state=faulted", "", 400, "`state`"),
        ("GET", "/v1/instances?status=failed", "", 400, "faulted"),
        ("GET", "/v1/instances?since=yesterday", "", 400, "`yesterday` is no time"),
        ("GET", "/v1/instances?after=2", "", 400, "`next`"),
        ("POST", "/v1/instances/a/events", r#"{"type": "go"}"#, 400, "needs `id`"),
        ("POST", "/v1/instances/a/stop", "", 404, "`cancel`"),
        ("DELETE", "/v1/instances/a", "", 409, "cancel or terminate it first"),
        ("POST", "/v1/actions/terminate", "", 400, "`all=true`"),
        ("POST", "/v1/actions/terminate?workflw=echo", "", 400, "`workflw`"),
        ("PUT", "/v1/instances/a", "", 405, "method"),
        ("GET", "/v2/instances", "", 404, "/v1/openapi.json"),
    ] {
        assert_mentions(problem(server.api.try_send(method, route, body).unwrap(), status), &[cause]);
    }
    assert_eq!(column(&server.api.get("/v1/instances").json(200)["instances"], "status"), ["waiting"]);
}

#[test]
fn a_body_one_byte_over_the_limit_is_refused_unread_and_leaves_no_instance() {
    let (server, _folder) = service();
    let limit = 16 << 20;
    let mut stream = TcpStream::connect(server.api.url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST /v1/workflows/await/instances HTTP/1.0\r\nauthorization: Bearer {}\r\ncontent-length: {}\r\n\r\n",
        Server::TOKEN,
        limit + 1
    );
    stream.write_all(head.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert_mentions(answer, &[" 413 ", "the body is over the limit of 16777216 bytes"]);

    let deep = "[".repeat(101) + &"]".repeat(101);
    assert_mentions(problem(server.api.post("/v1/workflows/await/instances", deep), 400), &["100"]);
    assert_eq!(server.api.get("/v1/instances").json(200)["instances"], json!([]));

    let fitting = format!("\"{}\"", "x".repeat(limit - 2));
    assert_eq!(server.api.post("/v1/workflows/await/instances", fitting).status, 201);
}
