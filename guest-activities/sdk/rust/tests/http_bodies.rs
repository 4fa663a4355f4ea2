//! The bodies of requests and replies.

use serde_json::json;
use windlass_guest::{Failure, http, testing};

const URLENCODED: &str = "application/x-www-form-urlencoded";

fn post() -> http::Request {
    testing::on_http(|request| Ok(http::Response::new(200, request.body.clone())));
    http::post("https://a.example")
}

#[test]
fn json_follows_a_forms_content_type_whichever_was_set_first() -> Result<(), Failure> {
    let fields = std::collections::BTreeMap::from([("id", u128::MAX)]);
    let requests = [
        post().form(&fields)?,
        post().header("Content-Type", URLENCODED).json(&fields)?,
        post().json(&fields)?.header("Content-Type", URLENCODED),
    ];
    for request in requests {
        assert_eq!(request.send()?.text(), format!("id={}", u128::MAX));
    }
    assert_eq!(post().header("Content-Type", URLENCODED).body("{}").send()?.text(), "{}");
    Ok(())
}

#[test]
fn a_file_goes_out_intact() -> Result<(), Failure> {
    let content: Vec<u8> = (0..=u8::MAX).collect();
    let body = post().file("scan", "a.png", "image/png", content.clone()).send()?.body;
    let part = [b"Content-Type: image/png\r\n\r\n", &content[..], b"\r\n--"].concat();
    assert!(body.windows(part.len()).any(|window| window == part));
    Ok(())
}

#[test]
fn what_has_no_form_is_refused() -> Result<(), Failure> {
    for (request, detail) in [
        (post().form(&[1])?, "a struct or a map"),
        (post().json(&json!({}))?.file("a", "a", "text/plain", ""), "not with `json`"),
        (post().file("a", "a", "text/plain\r\nb: c", ""), "content type of file `a`"),
    ] {
        let failure = request.send().unwrap_err();
        assert!(failure.permanent && failure.detail.contains(detail), "{failure:?}");
    }
    Ok(())
}

#[test]
fn json_that_is_not_in_its_charset_is_refused_rather_than_changed() {
    let failure = http::Response::new(200, *b"\"\xFF\"").json::<String>().unwrap_err();
    assert!(failure.detail.ends_with("it is not UTF-8"), "{failure:?}");
}

#[test]
fn any_run_of_escapes_reads_as_its_code_units() {
    const PIECES: [(&str, u16); 6] =
        [(r"\ud83d", 0xD83D), (r"\uDE00", 0xDE00), (r"\\", 0x5C), ("u", 0x75), (r"\u0041", 0x41), ("é", 0xE9)];
    for number in 0..PIECES.len().pow(5) {
        let pieces = (0..5).map(|place| PIECES[number / PIECES.len().pow(place) % PIECES.len()]);
        let (text, units): (String, Vec<u16>) = pieces.unzip();
        let read = http::Response::new(200, format!("\"{text}\"")).json();
        assert_eq!(read, Ok(String::from_utf16_lossy(&units)), "{text}");
        for cut in 0..text.len() {
            assert!(http::Response::new(200, &text.as_bytes()[..cut]).json::<String>().is_err());
        }
    }
}
