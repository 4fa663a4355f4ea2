//! Host functions, progress and streams, with `testing` as the host.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_guest::{Failure, host, http, progress, testing};

#[test]
fn a_host_function_answers_or_fails_as_it_chooses() {
    let busy = Failure::new("busy").with_type("urn:busy").with_status(429).retry_after(Duration::from_secs(2));
    let answer = busy.clone();
    testing::on_host("echo", Ok);
    testing::on_host("busy", move |_| Err(answer.clone()));
    assert_eq!(host::call("echo", &u64::MAX), Ok(u64::MAX));
    assert_eq!(host::call::<Value>("busy", &()), Err(busy));
    assert_eq!(host::call::<Value>("other", &()).unwrap_err().status, 403);
    assert!(host::call::<u8>("echo", &"a").unwrap_err().detail.starts_with("the result of `echo`: invalid type"));
}

#[test]
fn an_upload_comes_back_as_lines_of_progress() {
    testing::on_http(|request| Ok(http::Response::new(200, request.body.clone())));
    let reply = http::post("https://a.example/").upload(b"one\r\n".chain(&b"two"[..])).unwrap();
    reply.lines().for_each(|line| progress(&line.unwrap()).unwrap());
    assert_eq!(testing::take_progress(), [json!("one"), json!("two")]);
}

#[test]
fn only_a_stream_can_be_over_16_mib() {
    const BYTES: usize = (16 << 20) + 1;
    testing::on_http(|_| Ok(http::Response::new(200, vec![0; BYTES])));
    let request = http::get("https://a.example/");
    assert_eq!(io::copy(&mut request.clone().stream().unwrap(), &mut io::sink()).unwrap(), BYTES as u64);
    let detail = "GET https://a.example/: the body is over 16 MiB, so it must be read as a stream";
    assert_eq!(request.send().unwrap_err(), Failure::communication(413, detail));
}
