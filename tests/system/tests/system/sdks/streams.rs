//! Bodies that pass a chunk at a time.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::json;

use super::{Client, Probe, for_clients, kind_of};
use crate::observing::{Observing, assert_mentions};

const CHUNKED: &[u8] = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n";
const UPLOAD_BYTES: u64 = 80 << 20;

/// A probe that may reach a server of the test's own, and that server's URL. `answer` gets each connection after the
/// request's headers.
fn probe_with(
    client: Client,
    mut answer: impl FnMut(&mut BufReader<TcpStream>) -> io::Result<()> + Send + 'static,
) -> Option<(Probe, String)> {
    let probe = Probe::without_server(client)?;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    probe.amend_settings(|settings| settings.replace(&probe.mock.url, &url));
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten().map(BufReader::new) {
            connection.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            answer(&mut connection).ok();
        }
    });
    Some((probe, url))
}

fn write_chunk(connection: &mut BufReader<TcpStream>, chunk: &[u8]) -> io::Result<()> {
    connection.get_mut().write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
}

fn count_chunks(connection: &mut BufReader<TcpStream>) -> io::Result<u64> {
    let mut total = 0;
    loop {
        let mut line = String::new();
        connection.read_line(&mut line)?;
        let bytes = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        total += io::copy(&mut connection.by_ref().take(bytes), &mut io::sink())?;
        connection.read_line(&mut line)?;
        if bytes == 0 {
            return Ok(total);
        }
    }
}

for_clients!(a_download_can_be_larger_than_memory: rust, python, typescript, fetch, c);
fn a_download_can_be_larger_than_memory(client: Client) {
    // The chunks of `fetch` wait for the engine's collector.
    let memory_mib: u64 = if client == Client("fetch") { 128 } else { 64 };
    let body_mib = memory_mib + 16;
    let answer = move |connection: &mut BufReader<TcpStream>| {
        connection.get_mut().write_all(CHUNKED)?;
        (0..body_mib).try_for_each(|_| write_chunk(connection, &vec![b'x'; 1 << 20]))?;
        write_chunk(connection, b"")
    };
    let Some((probe, url)) = probe_with(client, answer) else { return };
    probe.amend_settings(|settings| format!("{settings}\nmemory = '{memory_mib}MiB'"));
    assert_eq!(probe.call("download", json!({"url": url})), Ok(json!({"bytes": body_mib << 20})));
}

for_clients!(an_upload_can_be_larger_than_memory: rust, python, typescript, fetch);
fn an_upload_can_be_larger_than_memory(client: Client) {
    let answer = |connection: &mut BufReader<TcpStream>| {
        let status = if count_chunks(connection)? == UPLOAD_BYTES { 201 } else { 400 };
        write!(connection.get_mut(), "HTTP/1.1 {status} -\r\ncontent-length: 0\r\n\r\n")
    };
    let Some((probe, url)) = probe_with(client, answer) else { return };
    probe.amend_settings(|settings| settings + "\nmemory = '64MiB'");
    assert_eq!(probe.call("upload", json!({"url": url, "bytes": UPLOAD_BYTES})), Ok(json!({"status": 201})));
}

for_clients!(a_line_is_published_before_the_next_is_sent: rust, python, typescript, fetch, c);
fn a_line_is_published_before_the_next_is_sent(client: Client) {
    let (go_on, wait) = mpsc::channel();
    let answer = move |connection: &mut BufReader<TcpStream>| {
        connection.get_mut().write_all(CHUNKED)?;
        write_chunk(connection, b"early bird\r\ngr\xC3")?;
        wait.recv().map_err(io::Error::other)?;
        write_chunk(connection, b"\xBC\xC3\x9F\n\nlast")?;
        write_chunk(connection, b"")
    };
    let Some((probe, url)) = probe_with(client, answer) else { return };
    let input = probe.completed(json!({"url": url}));
    let folder = probe.folder.workflow("probe", "- it: {call: probe.relay}");
    let mut running = folder.spawn(&["run", "probe.yaml", "--id", "it", "--input", &input]);
    running.wait_for("early bird");
    go_on.send(()).unwrap();
    assert_eq!(running.finish().json(0), 4);
    assert_eq!(probe.published("it"), json!(["early bird", "grüß", "", "last"]));
}

for_clients!(a_reply_that_breaks_off_is_a_failure: rust, python, typescript, fetch, c);
fn a_reply_that_breaks_off_is_a_failure(client: Client) {
    let answer = |connection: &mut BufReader<TcpStream>| {
        connection.get_mut().write_all(CHUNKED)?;
        write_chunk(connection, b"the start\n")
    };
    let Some((probe, url)) = probe_with(client, answer) else { return };
    for function in ["text", "download", "relay"] {
        let problem = probe.call(function, json!({"url": url})).unwrap_err();
        assert_eq!(kind_of(&problem), ("communication", 500, false), "{function}: {problem}");
        assert_mentions(&problem["detail"], &[&format!("GET {url}"), "erminated"]);
    }
}
