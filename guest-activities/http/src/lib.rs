//! Calls an HTTP API from a workflow, under a component's grants and limits.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use windlass_guest::{Failure, config, http};

windlass_guest::export!(request.description("Sends an HTTP request. A status other than 2xx fails the call."));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    method: Option<String>,
    url: String,
    #[serde(default)]
    query: Map<String, Value>,
    #[serde(default)]
    headers: Map<String, Value>,
    #[serde(default)]
    body: Value,
}

#[derive(Serialize)]
struct Response {
    status: u16,
    headers: BTreeMap<String, String>,
    body: Value,
}

fn request(input: Request) -> Result<Response, Failure> {
    let mut request = http::request(input.method.as_deref().unwrap_or("GET"), &absolute(input.url)?).idempotent();
    request = match input.body {
        Value::Null => request,
        Value::String(text) => request.header("content-type", "text/plain; charset=utf-8").body(text),
        other => request.json(&other)?,
    };
    for (name, value) in input.query {
        request = texts(value).iter().fold(request, |request, text| request.query(&name, text));
    }
    for (name, value) in input.headers.into_iter().filter(|(_, value)| !value.is_null()) {
        request = request.header(&name, texts(value).join(", "));
    }

    let response = request.send()?.error_for_status()?;
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in &response.headers {
        headers.entry(name.clone()).and_modify(|all| *all = format!("{all}, {value}")).or_insert_with(|| value.clone());
    }
    Ok(Response { status: response.status, headers, body: body(response) })
}

fn absolute(url: String) -> Result<String, Failure> {
    if url.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|letter| letter.is_ascii_alphabetic())) {
        return Ok(url);
    }
    let base = config::get("base-url").ok_or_else(|| {
        Failure::validation("input field `url` is relative, and this component's `config` has no `base-url`")
    })?;
    Ok(format!("{}/{}", base.trim_end_matches('/'), url.trim_start_matches('/')))
}

/// The values that a query parameter or header stands for: none for null, several for an array.
fn texts(value: Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text],
        Value::Array(values) => values.into_iter().flat_map(texts).collect(),
        other => vec![other.to_string()],
    }
}

// The server has acted by now, so a body that is not what it claims to be must not fail the call.
fn body(response: http::Response) -> Value {
    let media_type = response.header("content-type").and_then(|value| value.split(';').next()).unwrap_or_default();
    if media_type.trim().to_ascii_lowercase().ends_with("json")
        && let Ok(document) = response.json()
    {
        return document;
    }
    match String::from_utf8(response.body) {
        Ok(text) if text.is_empty() => Value::Null,
        Ok(text) => text.into(),
        Err(error) => json!({ "base64": BASE64_STANDARD.encode(error.as_bytes()) }),
    }
}

#[cfg(test)]
mod tests {
    use windlass_guest::{function, testing};

    use super::*;

    fn run(input: Value) -> Result<Value, Failure> {
        Ok(function!(request).run(&input.to_string())?.parse()?)
    }

    #[test]
    fn a_relative_url_gets_the_base_the_query_and_the_key() {
        testing::set_config("base-url", "https://api.example/v1/");
        testing::on_http(|request| {
            assert_eq!(request.url, "https://api.example/v1/orders?q=a%26b&n=1&n=2");
            assert!(request.headers.contains(&("idempotency-key".into(), "test-key".into())));
            let mut response = http::Response::new(201, request.body.clone());
            response.headers.push(("content-type".into(), "application/json; charset=utf-8".into()));
            Ok(response)
        });
        let query = json!({"q": "a&b", "n": [1, 2], "none": null});
        let output = run(json!({"method": "post", "url": "/orders", "query": query, "body": {"n": u64::MAX}})).unwrap();
        assert_eq!((&output["status"], &output["body"]), (&json!(201), &json!({"n": u64::MAX})));
    }

    #[test]
    fn a_relative_url_needs_a_base() {
        assert!(run(json!({"url": "/go?to=https://a.example"})).unwrap_err().detail.contains("base-url"));
    }

    #[test]
    fn bytes_come_back_as_base64() {
        testing::on_http(|_| Ok(http::Response::new(200, [0, 255])));
        assert_eq!(run(json!({"url": "https://a.example"})).unwrap()["body"], json!({"base64": "AP8="}));
    }
}
