//! Reading a reply.

use serde_json::json;
use windlass_test_support::{Mock, Reply};

use super::{Client, Probe, for_clients, kind_of};
use crate::observing::assert_mentions;

for_clients!(text_is_decoded_by_its_declared_charset: rust, python, typescript, fetch, c);
fn text_is_decoded_by_its_declared_charset(client: Client) {
    const CASES: [(&str, &[u8], &str); 8] = [
        ("text/plain; charset=ISO-8859-15", b"5 \xA4", "5 €"),
        ("text/html;CHARSET=\"windows-1251\"; level=1", b"\xEC\xE8\xF0", "мир"),
        ("text/csv; charset=Shift_JIS", b"\x93\xFA\x96\x7B", "日本"),
        ("text/plain; charset=utf-16", b"\xFE\xFF\x00a\x20\xAC", "a€"),
        ("text/plain; charset=utf-8", b"\xEF\xBB\xBFa", "a"),
        ("text/plain; charset=iso-8859-1", b"\xEF\xBB\xBF\xC3\xBC", "ü"),
        ("text/plain; charset=unheard-of", b"\xC3\xBC", "ü"),
        ("text/plain", b"a\xFFb", "a\u{FFFD}b"),
    ];
    let Some(probe) = Probe::new(client, |request| {
        let (content_type, body, _) = CASES[request.path[1..].parse::<usize>().unwrap_or_default()];
        Reply::text(if request.path == "/refuse" { 402 } else { 200 }, body).header("content-type", content_type)
    }) else {
        return;
    };
    for (index, (content_type, _, text)) in CASES.into_iter().enumerate() {
        assert_eq!(probe.call("text", json!({"path": format!("/{index}")})), Ok(json!(text)), "{content_type}");
    }
    assert_mentions(&probe.call("text", json!({"path": "/refuse"})).unwrap_err()["detail"], &["5 €"]);
}

for_clients!(json_may_have_a_mark_a_charset_and_half_a_pair: rust, python, typescript, fetch, c);
fn json_may_have_a_mark_a_charset_and_half_a_pair(client: Client) {
    let Some(probe) = Probe::new(client, |request| match &*request.path {
        "/marked" => Reply::json(200, "\u{FEFF}[1]"),
        "/latin" => Reply::text(200, *b"[\"\xA4\"]").header("content-type", "text/plain; charset=iso-8859-15"),
        _ => Reply::json(200, r#"{"\udc00": ["cut \ud83d", "\ud83d\u0041", "\ud83d\ud83d\ude00", "\\ud83d"]}"#),
    }) else {
        return;
    };
    assert_eq!(probe.call("json", json!({"path": "/marked"})), Ok(json!([1])));
    assert_eq!(probe.call("json", json!({"path": "/latin"})), Ok(json!(["€"])));
    assert_eq!(probe.call("json", json!({})), Ok(json!({"�": ["cut �", "�A", "�😀", r"\ud83d"]})));
}

for_clients!(a_request_that_had_its_effect_is_not_repeated: rust, python, typescript, fetch, c);
fn a_request_that_had_its_effect_is_not_repeated(client: Client) {
    let Some(probe) = Probe::new(client, |_| Reply::json(201, "<html>")) else { return };
    for (method, times) in [("POST", 1), ("PUT", 1), ("PATCH", 1), ("DELETE", 1), ("PURGE", 1), ("GET", 3)] {
        let problem = probe.call_with_retry("json", json!({"method": method})).unwrap_err();
        assert_eq!(kind_of(&problem), ("communication", 500, times == 1), "{problem}");
        assert_eq!(probe.mock.received().iter().filter(|sent| sent.method == method).count(), times, "{method}");
    }
}

for_clients!(a_refusal_by_the_host_is_permanent: rust, python, typescript, fetch, c);
fn a_refusal_by_the_host_is_permanent(client: Client) {
    let Some(probe) = Probe::new(client, |_| Reply::text(200, vec![b'x'; 17 << 20])) else { return };
    let too_large = probe.call_with_retry("text", json!({})).unwrap_err();
    assert_eq!(kind_of(&too_large), ("communication", 413, true), "{too_large}");
    assert_eq!(probe.mock.count(), 1);

    let other = Mock::start(|_| Reply::text(200, ""));
    let denied = probe.call("text", json!({"url": format!("{}/?token=hidden", other.url)})).unwrap_err();
    assert_eq!(kind_of(&denied), ("authorization", 403, true), "{denied}");
    assert_mentions(&denied["detail"], &[&format!("GET {}/: denied", other.url)]);
    assert_eq!(other.count(), 0);

    let malformed = probe.call("text", json!({"url": "no URL"})).unwrap_err();
    assert_eq!(kind_of(&malformed), ("validation", 400, true), "{malformed}");
}
