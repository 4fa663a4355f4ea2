//! The bodies of a request and of its reply, as their content types say.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use windlass_guest::{Failure, http};
use windlass_value::{Value, forms};

struct ContentType {
    /// In lower case, with no parameters.
    media_type: String,
    /// Absent unless the type is one of text. Servers declare a charset for images too.
    charset: Option<&'static Encoding>,
}

impl ContentType {
    fn of(headers: &[(String, String)]) -> Option<Self> {
        let (_, header) = headers.iter().find(|(name, _)| name == "content-type")?;
        let mut parts = header.split(';');
        let media_type = parts.next()?.trim().to_ascii_lowercase();
        let charset = parts
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
            .and_then(|(_, label)| Encoding::for_label_no_replacement(label.trim().trim_matches('"').as_bytes()))
            .filter(|_| forms::is_text(&media_type));
        Some(Self { media_type, charset })
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>, Failure> {
        let declared = self.charset.unwrap_or(UTF_8);
        match declared.encode(text) {
            (bytes, used, false) if used == declared => Ok(bytes.into_owned()),
            _ => Err(Failure::validation(format!(
                "the body cannot be written in {}, which its `Content-Type` names",
                declared.name()
            ))),
        }
    }
}

/// Gives the request this body. A string goes as it is, also under a JSON type.
pub fn attach(request: http::Request, body: &Value) -> Result<http::Request, Failure> {
    if body.is_null() {
        return Ok(request);
    }
    let Some(content_type) = ContentType::of(&request.headers) else {
        let implied = if body.as_str().is_some() { "text/plain; charset=utf-8" } else { "application/json" };
        return Ok(request.header("content-type", implied).body(body.to_plain_text()));
    };
    if body.as_str().is_some() || forms::is_json(&content_type.media_type) {
        return Ok(request.body(content_type.encode(&body.to_plain_text())?));
    }
    let encoded = body.to_body(&content_type.media_type).map_err(|cause| Failure::validation(cause.to_string()))?;
    let request = request.body(encoded.bytes);
    Ok(match encoded.content_type {
        Some(with_boundary) => request.header("content-type", with_boundary),
        None => request,
    })
}

/// JSON if its type says so, else text, or else `{base64}`.
pub fn read(response: &http::Response) -> Result<Value, Failure> {
    let content_type = ContentType::of(&response.headers);
    let is_json = content_type.as_ref().is_some_and(|declared| forms::is_json(&declared.media_type));
    let charset = content_type.and_then(|declared| declared.charset).unwrap_or(UTF_8);
    match charset.decode(&response.body) {
        (text, ..) if text.is_empty() => Ok(Value::Null),
        _ if is_json => response.json(),
        (text, _, false) => Ok(Value::from(&*text)),
        _ => Ok(Value::object([("base64", BASE64_STANDARD.encode(&response.body).into())])),
    }
}
