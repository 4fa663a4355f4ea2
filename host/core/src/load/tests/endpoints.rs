//! Data put into a URL stays data.

use super::*;
use crate::definition::{HttpCall, TaskKind};

fn call(endpoint: &str) -> Box<HttpCall> {
    let with = format!("{{method: get, endpoint: {}}}", Value::from(endpoint));
    let TaskKind::Http(call) = workflow(&format!("do: [a: {{call: http, with: {with}}}]")).tasks.remove(1).kind else {
        panic!("no Http")
    };
    call
}

fn expand(endpoint: &str, input: &str) -> String {
    call(endpoint).endpoint.expand(&json(input), &NoVariables).unwrap_or_else(|problem| problem.to_string())
}

#[test]
fn data_in_the_path_and_query_is_encoded() {
    let input = r#"{"id": "a/b?c#d é%", "n": 9007199254740993, "base": "http://x:81/v1", "host": "x", "yes": true}"#;
    let id = "a%2Fb%3Fc%23d%20%C3%A9%25";
    for (endpoint, expected) in [
        ("https://x/{id}?n={n}&y={yes}", format!("https://x/{id}?n=9007199254740993&y=true")),
        (r#"${ "https://x/pets/\(.id)?q=\(.id)" }"#, format!("https://x/pets/{id}?q={id}")),
        (r#"${ "\(.base)/pets/\(.id)" }"#, format!("http://x:81/v1/pets/{id}")),
        (r#"${ "\("http")://\(.host):\(81)?q=\(.id)" }"#, format!("http://x:81?q={id}")),
        (r#"${ "https:\/\/x/\(.id | @uri)" }"#, format!("https://x/{id}")),
        (r#"${ "https://x/\((.host) + "/)\("(" + .host)\"")/end" }"#, "https://x/x%2F%29%28x%22/end".into()),
        (r#"${ .base + "/a/../b" }"#, "http://x:81/v1/a/../b".into()),
        (r#"${ "https://x/" + "a/b" }"#, "https://x/a/b".into()),
    ] {
        assert_eq!(expand(endpoint, input), expected);
    }
}

#[test]
fn a_part_must_be_a_scalar() {
    let prefix = "Expression error: in `{id}` of the endpoint: ";
    assert_eq!(expand("https://x/{id}", "{}"), format!("{prefix}the input has no `id`"));
    assert_eq!(
        expand("https://x/{id}", r#"{"id": [1]}"#),
        format!("{prefix}a URL takes a string, number or boolean, not array")
    );
    assert_eq!(
        expand(r#"${ "https://x/\(.id)" }"#, "{}"),
        "Expression error: in `.id`: a URL takes a string, number or boolean, not null"
    );
}

#[test]
fn data_cannot_climb_the_path() {
    let input = r#"{"up": "..", "dot": ".", "none": ""}"#;
    for endpoint in [
        "https://x/a/{up}/b",
        "https://x/a/{dot}?q",
        "https://x/a/{dot}{dot}",
        "https://x/a/..{none}",
        "https://x/a/%2E{dot}",
        r#"${ "https://x/a/\(.up)" }"#,
        r#"${ "https://x/a/\(.up | @uri)" }"#,
    ] {
        assert_eq!(
            expand(endpoint, input),
            "Expression error: data would make a segment of the URL's path `.` or `..`"
        );
    }
    assert_eq!(expand("https://x/../{up}a?q=/{up}", input), "https://x/../..a?q=/..");
}

#[test]
fn an_origin_is_written_only_if_nothing_computed_can_change_it() {
    for (endpoint, origin) in [
        ("HTTPS://Shop.Example:443", Some("https://shop.example")),
        ("http://user:word@shop.example:8080/{id}", Some("http://shop.example:8080")),
        ("https://bücher.example?q={q}", Some("https://xn--bcher-kva.example")),
        (r#"${ "https://shop.example/\(.id)" }"#, Some("https://shop.example")),
        (r#"${ "https://shop.example" }"#, Some("https://shop.example")),
        ("https://shop.example{suffix}/a", None),
        ("https://{tenant}.shop.example/a", None),
        ("https://shop.example:{port}/a", None),
        (r#"${ "https://shop.example\(.path)" }"#, None),
        (r#"${ "https://shop.example/" | sub("shop"; "other") + "" }"#, None),
        ("${ .url }", None),
    ] {
        assert_eq!(call(endpoint).written_origins, Vec::from_iter(origin), "{endpoint}");
    }
}

#[test]
fn what_is_missing_is_empty_in_the_query_only() {
    assert_eq!(expand("https://x/a?q={q}&r={r}", r#"{"r": null}"#), "https://x/a?q=&r=");
    assert_eq!(expand(r#"${ "https://x/a?q=\(.q)" }"#, "{}"), "https://x/a?q=");
    assert!(expand("https://x/{q}?r=1", r#"{"q": null}"#).contains("not null"));
}
