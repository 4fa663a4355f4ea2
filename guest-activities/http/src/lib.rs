//! Calls an HTTP API from a workflow, under a component's grants and limits.

mod body;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use windlass_guest::{Failure, config, http};
use windlass_value::{Object, Value, forms};

windlass_guest::export!(request.description("Sends an HTTP request. A status other than 2xx fails the call."));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    method: Option<String>,
    url: String,
    #[serde(default)]
    query: Value,
    #[serde(default)]
    headers: Value,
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
    for (name, text) in forms::fields(&members("query", input.query)?) {
        request = request.query(&name, &text);
    }
    for (name, value) in members("headers", input.headers)?.iter().filter(|(_, value)| !value.is_null()) {
        request = request.header(name, header_text(value));
    }

    let response = body::attach(request, &input.body)?.send()?.error_for_status()?;
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in &response.headers {
        headers.entry(name.clone()).and_modify(|all| *all = format!("{all}, {value}")).or_insert_with(|| value.clone());
    }
    Ok(Response { status: response.status, headers, body: body::read(&response)? })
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

fn members(field: &str, value: Value) -> Result<Object, Failure> {
    match value {
        Value::Null => Ok(Object::default()),
        Value::Object(members) => Ok(members),
        other => {
            Err(Failure::validation(format!("input field `{field}` must be an object, not {}", other.type_name())))
        }
    }
}

fn header_text(value: &Value) -> String {
    let Some(items) = value.as_array() else { return value.to_plain_text() };
    let texts: Vec<_> = items.iter().filter(|item| !item.is_null()).map(header_text).collect();
    texts.join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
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

    #[test]
    fn a_charset_does_not_make_an_image_text() {
        testing::on_http(|_| {
            let mut response = http::Response::new(200, [0, 255]);
            response.headers.push(("content-type".into(), "image/png; charset=ISO-8859-1".into()));
            Ok(response)
        });
        assert_eq!(run(json!({"url": "https://a.example"})).unwrap()["body"], json!({"base64": "AP8="}));
    }

    #[test]
    fn a_string_goes_as_it_is_in_the_declared_charset() {
        testing::on_http(|request| Ok(http::Response::new(200, format!("{:x?}", request.body))));
        let send = |content_type: &str, text: &str| {
            run(json!({"url": "https://a.example", "headers": {"Content-Type": content_type}, "body": text}))
        };
        assert_eq!(send("application/json", "{}").unwrap()["body"], "[7b, 7d]");
        assert_eq!(send("text/plain; charset=ISO-8859-15", "€").unwrap()["body"], "[a4]");
        assert!(send("text/plain; charset=ISO-8859-15", "😀").unwrap_err().detail.contains("cannot be written in"));
    }
}
