//! What goes out as a body and what a reply's bytes become, the same from `call: http` and from `http.wasm`.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use windlass_test_support::{Finished, Folder, Mock, Received, Reply, guest};

use super::http_calls::{agreeable, run};
use crate::observing::assert_mentions;

/// Who sends a request.
#[derive(Clone, Copy, Debug)]
pub enum Sender {
    Host,
    Component,
}

pub const SENDERS: [Sender; 2] = [Sender::Host, Sender::Component];

impl Sender {
    /// A folder in which its requests to `mock` carry the secret `s3cret-token`.
    pub fn folder(self, mock: &Mock) -> Folder {
        let folder = Folder::new();
        let origin = &mock.url;
        let secret = format!("[secrets.key]\nfile = 'key'\norigins = ['{origin}']\nheader = 'X-Key: {{}}'");
        let component =
            format!("[activities.web]\ncomponent = 'web.wasm'\nallow-http = ['{origin}']\nsecrets = ['key']");
        folder.write("key", "s3cret-token").copy("web.wasm", guest("http"));
        folder.write("windlass.toml", format!("{secret}\n{component}"));
        folder
    }

    /// The keys of a task that sends a request with these keys, and outputs the content of its reply.
    pub fn task(self, request: &str) -> String {
        match self {
            Self::Host => format!("call: http, with: {{endpoint: 'MOCK/', {request}}}"),
            Self::Component => format!("call: web.request, with: {{url: 'MOCK/', {request}}}, output: {{as: .body}}"),
        }
    }

    pub fn run(self, mock: &Mock, tasks: &str) -> Finished {
        run(&self.folder(mock), mock, &format!("{tasks}\nuse: {{secrets: [key]}}"), json!({}))
    }

    fn send(self, mock: &Mock, request: &str) -> Finished {
        self.run(mock, &format!("  - send: {{{}}}", self.task(request)))
    }
}

/// What the server gets from each sender.
fn sent(request: &str) -> [Received; 2] {
    let mock = agreeable();
    SENDERS.iter().for_each(|sender| drop(sender.send(&mock, request).json(0)));
    mock.received().try_into().unwrap()
}

#[track_caller]
fn assert_content(reply: impl Fn() -> Reply + Send + Sync + 'static, expected: Value) {
    let mock = Mock::start(move |_| reply());
    for sender in SENDERS {
        assert_eq!(sender.send(&mock, "method: get").json(0), expected, "{sender:?}");
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn typed(content_type: &str, bytes: &[u8]) -> Reply {
    Reply::text(200, bytes).header("content-type", content_type)
}

#[test]
fn a_request_that_could_have_a_body_says_that_it_has_none() {
    for (method, length) in [("post", "0"), ("put", "0"), ("get", "")] {
        sent(&format!("method: {method}"))
            .iter()
            .for_each(|request| assert_eq!(request.header("content-length"), length));
    }
}

#[test]
fn nested_forms_and_queries_have_brackets() {
    let data = "{metadata: {order: 7}, tag: [a, b]}";
    let form = "headers: {Content-Type: application/x-www-form-urlencoded}";
    for request in sent(&format!("method: post, {form}, body: {data}, query: {data}")) {
        assert_eq!(request.body, "metadata%5Border%5D=7&tag=a&tag=b");
        assert_eq!(request.path, format!("/?{}", request.body));
    }
}

#[test]
fn bytes_arrive_intact() {
    for request in sent("method: put, headers: {Content-Type: image/png}, body: {base64: 'AP8NCg=='}") {
        assert_eq!((request.header("content-type"), &request.bytes[..]), ("image/png", &b"\0\xff\r\n"[..]));
    }
}

#[test]
fn a_multipart_body_is_read_back_by_a_mail_parser() {
    const PARSE: &str = "import email.policy, json, sys
message = email.message_from_binary_file(open(sys.argv[1], 'rb'), policy=email.policy.HTTP)
name = lambda part: part.get_param('name', header='content-disposition')
print(json.dumps([[name(part), part.get_filename(), list(part.get_payload(decode=True))] for part in message.iter_parts()]))";
    let body = "{n: 7, meta: {a: b}, scan: {base64: 'AP8=', filename: a.png, contentType: image/png}}";
    for request in sent(&format!("method: post, headers: {{Content-Type: multipart/form-data}}, body: {body}")) {
        let folder = Folder::new();
        let head = format!("Content-Type: {}\r\n\r\n", request.header("content-type"));
        folder.write("message", [head.as_bytes(), &request.bytes].concat());
        let parsed = folder.program("python3").args(["-c", PARSE, "message"]).output().unwrap();
        let expected = json!([["n", null, [b'7']], ["meta[a]", null, [b'b']], ["scan", "a.png", [0, 255]]]);
        assert_eq!(serde_json::from_slice::<Value>(&parsed.stdout).unwrap(), expected);
    }
}

#[test]
fn a_compressed_reply_is_decoded_and_then_scrubbed() {
    const JSON: &[u8] = br#"{"echo": "s3cret-token"}"#;
    let expected = || json!({"echo": "[secret]"});
    assert_content(|| typed("application/json", &gzip(JSON)).header("content-encoding", "gzip"), expected());
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(JSON).unwrap();
    let both = gzip(&deflated.finish().unwrap());
    assert_content(move || typed("application/json", &both).header("content-encoding", "deflate, GZIP"), expected());
    assert_content(|| Reply::text(200, "").header("content-encoding", "gzip"), Value::Null);
}

#[test]
fn the_limit_is_on_the_decoded_bytes() {
    let bomb = gzip(&vec![b' '; 17 << 20]);
    let mock = Mock::start(move |_| typed("text/plain", &bomb).header("content-encoding", "gzip"));
    for sender in SENDERS {
        let problem = sender.send(&mock, "method: get").json(1);
        assert_eq!((&problem["status"], &problem["permanent"]), (&json!(413), &json!(true)), "{problem}");
    }
}

#[test]
fn a_declared_charset_is_decoded_and_then_scrubbed() {
    assert_content(
        || typed("application/json; charset=ISO-8859-15", b"{\"price\": \"5 \xa4\"}"),
        json!({"price": "5 €"}),
    );
    assert_content(|| typed("text/csv; charset=\"windows-1252\"", b"caf\xe9"), json!("café"));
    let wide: Vec<_> = "é s3cret-token".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_content(move || typed("text/plain; charset=utf-16le", &wide), json!("é [secret]"));
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    assert_content(|| Reply::json(200, r#"["cut \ud83d", "\ud83d\ude00"]"#), json!(["cut \u{fffd}", "😀"]));
}

#[test]
fn a_long_number_in_a_reply_keeps_its_digits() {
    const NUMBERS: &str = "[123456789012345678901234,12345678901234567.89]";
    let mock = Mock::start(|_| Reply::json(200, NUMBERS));
    for sender in SENDERS {
        assert_eq!(sender.send(&mock, "method: get").stdout.split_whitespace().collect::<String>(), NUMBERS);
    }
}

#[test]
fn a_body_that_its_type_cannot_hold_is_refused_before_anything_is_sent() {
    let mock = agreeable();
    for sender in SENDERS {
        let problem = sender.send(&mock, "method: post, headers: {Content-Type: text/xml}, body: {a: 1}").json(1);
        assert_mentions(&problem["detail"], &["`text/xml` cannot hold this object"]);
    }
    assert_eq!(mock.count(), 0);
}
