//! More clients than the host has descriptors for.

use std::io::{Read, Write};
use std::net::TcpStream;

use windlass_test_support::{Api, Folder, PATIENCE, Server, binary, eventually};

use super::go;
use crate::observing::{AWAIT_GO, Observing, assert_mentions};

/// It leaves the service about 67 connections.
const DESCRIPTORS: usize = 256;
const CLIENTS: usize = 300;

fn serve_with_few_descriptors(folder: &Folder) -> Server {
    folder.workflow("w", AWAIT_GO).workflow("quick", "  - one: {set: '${ 1 }'}");
    let mut command = folder.program("sh");
    command.args(["-c", &format!(r#"ulimit -n {DESCRIPTORS} && exec "$0" serve"#)]).arg(binary());
    let server = Server::start(&mut command);
    server.api.post("/v1/workflows/w/instances?id=a", "").json(201);
    server.api.until_status("a", "waiting");
    server
}

fn crowd(server: &Server, clients: usize, sent: &str) -> Vec<TcpStream> {
    let connect = |_| {
        let mut stream = TcpStream::connect(server.api.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    };
    (0..clients).map(connect).collect()
}

fn head(request: &str) -> String {
    format!("{request} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {}\r\n", Server::TOKEN)
}

/// On a connection of its own. Behind the crowd's waits or timeouts it would take longer than a test waits.
fn assert_a_newcomer_is_served(server: &Server) {
    let newcomer = Api::new(&server.api.url, Server::TOKEN);
    newcomer.post("/v1/workflows/quick/instances", "").json(201);
}

fn all_that_comes(mut stream: &TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn the_oldest_waits_end_early_with_the_instance_as_it_is() {
    let folder = Folder::new();
    let server = serve_with_few_descriptors(&folder);
    let waiting = crowd(&server, CLIENTS, &format!("{}\r\n", head("GET /v1/instances/a?wait=5m")));
    assert_a_newcomer_is_served(&server);
    assert_mentions(all_that_comes(&waiting[0]), &[" 200 ", "connection: close", r#""status":"waiting""#]);
}

#[test]
fn a_request_that_gives_way_is_told_to_come_again() {
    let folder = Folder::new();
    let server = serve_with_few_descriptors(&folder);
    let event = go("e", 0).to_string().replace("go", "untaken");
    let request =
        format!("{}content-length: {}\r\n\r\n{event}", head("POST /v1/instances/a/requests?wait=5m"), event.len());
    let asking = crowd(&server, 100, &request);
    assert_a_newcomer_is_served(&server);
    assert_mentions(all_that_comes(&asking[0]), &[" 503 ", "send the same request again"]);
}

#[test]
fn idle_silent_and_streaming_connections_give_way() {
    let folder = Folder::new();
    let server = serve_with_few_descriptors(&folder);
    let whole = |request| format!("{}\r\n", head(request));
    for sent in [whole("GET /healthz"), whole("GET /v1/lifecycle"), head("GET /healthz"), String::new()] {
        let idle = crowd(&server, 150, &sent);
        assert_a_newcomer_is_served(&server);
        drop(idle);
    }
}

#[test]
fn strangers_who_send_slowly_cannot_take_every_connection() {
    let folder = Folder::new();
    let server = serve_with_few_descriptors(&folder);
    let _slow = crowd(&server, 100, "POST /callbacks/a/b HTTP/1.1\r\nhost: test\r\ncontent-length: 9\r\n\r\n{");
    let stranger = Api::new(&server.api.url, "");
    eventually("strangers are refused", || (stranger.get("/callbacks/a/b").status == 429).then_some(()));
    assert_a_newcomer_is_served(&server);
}
