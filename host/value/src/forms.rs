//! Values as the queries and bodies of HTTP requests.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{Invalid, Object, Value};

const FORM: &str = "application/x-www-form-urlencoded";

/// A request's body.
#[derive(Debug, PartialEq, Eq)]
pub struct Body {
    /// What is sent.
    pub bytes: Vec<u8>,
    /// The `Content-Type` to send instead of the given one, since it names the boundary.
    pub content_type: Option<String>,
}

/// Whether a media type, in lower case and with no parameters, is JSON.
pub fn is_json(media_type: &str) -> bool {
    media_type.ends_with("/json") || media_type.ends_with("+json")
}

/// Whether such a media type is one of text, so that its `charset` means something.
pub fn is_text(media_type: &str) -> bool {
    let endings = ["json", "xml", "csv", "yaml", "javascript", "urlencoded"];
    media_type.starts_with("text/") || endings.iter().any(|ending| media_type.ends_with(ending))
}

impl Value {
    /// Text as it is, and anything else as JSON.
    pub fn to_plain_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_json(), String::from)
    }

    /// The body that stands for this value under a media type, which is in lower case and has no parameters.
    ///
    /// # Errors
    /// If that type cannot hold it.
    pub fn to_body(&self, media_type: &str) -> Result<Body, Invalid> {
        let bytes = match self {
            _ if is_json(media_type) => self.to_json().into(),
            Self::String(text) => text.as_bytes().into(),
            Self::Object(members) if media_type == FORM => {
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields(members)).finish().into()
            }
            Self::Object(members) if members.len() == 1 && members.contains_key("base64") => decoded(self, "the body")?,
            Self::Object(members) if media_type == "multipart/form-data" => return multipart(members),
            Self::Array(items) if media_type.ends_with("ndjson") || media_type.ends_with("jsonl") => {
                items.iter().flat_map(|item| (item.to_json() + "\n").into_bytes()).collect()
            }
            _ if is_no_json(media_type) => {
                let remedy = "give text, or bytes as `{base64: …}`";
                return Err(Invalid::new(format!("`{media_type}` cannot hold this {}; {remedy}", self.type_name())));
            }
            _ => self.to_json().into(),
        };
        Ok(Body { bytes, content_type: None })
    }
}

/// Some servers take JSON as `text/plain` or under a type of their own, but none under these.
fn is_no_json(media_type: &str) -> bool {
    media_type == FORM
        || media_type == "text/csv"
        || media_type.ends_with("xml")
        || media_type.starts_with("multipart/")
}

/// The fields of a query or form. A list of scalars at the top repeats its name, what is nested gets names such as
/// `items[0][price]`, and null is left out.
pub fn fields(members: &Object) -> Vec<(String, String)> {
    let mut fields = Vec::new();
    for (name, value) in members.iter() {
        add_fields(name, value, &mut |name, value| fields.push((name, value.to_plain_text())), |_| false);
    }
    fields
}

/// `is_whole` says which objects are one field.
fn add_fields(name: &str, value: &Value, add: &mut dyn FnMut(String, &Value), is_whole: fn(&Value) -> bool) {
    match value {
        Value::Array(items) if items.iter().all(|item| item.depth() == 0 || is_whole(item)) => {
            items.iter().for_each(|item| add_nested(name.into(), item, add, is_whole));
        }
        _ => add_nested(name.into(), value, add, is_whole),
    }
}

fn add_nested(name: String, value: &Value, add: &mut dyn FnMut(String, &Value), is_whole: fn(&Value) -> bool) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| add_nested(format!("{name}[{index}]"), item, add, is_whole));
        }
        Value::Object(members) if !is_whole(value) => {
            members.iter().for_each(|(key, member)| add_nested(format!("{name}[{key}]"), member, add, is_whole));
        }
        _ => add(name, value),
    }
}

fn decoded(holder: &Value, subject: &str) -> Result<Vec<u8>, Invalid> {
    let text = holder.get("base64").and_then(Value::as_str);
    let text = text.ok_or_else(|| Invalid::new(format!("`base64` of {subject} must be text")))?;
    // Tools wrap base64 in lines.
    let letters: Vec<_> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64_STANDARD
        .decode(letters)
        .map_err(|error| Invalid::new(format!("`base64` of {subject} is not base64: {error}")))
}

/// `{base64 or text, filename, contentType}`
fn is_file(value: &Value) -> bool {
    let Some(members) = value.as_object() else { return false };
    let is_described_text = members.contains_key("text") && members.len() > 1;
    (members.contains_key("base64") || is_described_text)
        && members.keys().all(|key| ["base64", "text", "filename", "contentType"].contains(&&**key))
}

fn multipart(members: &Object) -> Result<Body, Invalid> {
    let mut parts = Vec::new();
    for (name, value) in members.iter() {
        add_fields(name, value, &mut |name, value| parts.push(part(&name, value)), is_file);
    }
    let parts = parts.into_iter().collect::<Result<Vec<_>, _>>()?;
    // No content can hold its own digest, and a repeat of the request has the same bytes.
    let boundary = sha1_smol::Sha1::from(parts.concat()).digest();
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend(format!("--{boundary}\r\n").bytes().chain(part).chain(*b"\r\n"));
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(Body { bytes, content_type: Some(format!("multipart/form-data; boundary={boundary}")) })
}

fn part(name: &str, value: &Value) -> Result<Vec<u8>, Invalid> {
    let escaped = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
    let member = |key| value.get(key).filter(|member| !member.is_null()).map(Value::to_plain_text);
    let has_bytes = value.get("base64").is_some();
    let mut head = format!("Content-Disposition: form-data; name=\"{}\"", escaped(name));
    // Servers take a part with no file name for text.
    if let Some(filename) = member("filename").or_else(|| has_bytes.then(|| name.into())) {
        head += &format!("; filename=\"{}\"", escaped(&filename));
    }
    if let Some(content_type) = member("contentType").or_else(|| has_bytes.then(|| "application/octet-stream".into())) {
        if content_type.contains(char::is_control) {
            return Err(Invalid::new(format!("`contentType` of the part `{}` has a control character", escaped(name))));
        }
        head += &format!("\r\nContent-Type: {content_type}");
    }
    let content = match value {
        _ if has_bytes => decoded(value, &format!("the part `{}`", escaped(name)))?,
        Value::Object(_) => member("text").unwrap_or_default().into(),
        _ => value.to_plain_text().into(),
    };
    Ok([head.as_bytes(), b"\r\n\r\n", &content].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(json: &str, media_type: &str) -> Result<Body, Invalid> {
        Value::from_json(json).unwrap().to_body(media_type)
    }

    #[test]
    fn a_nested_form_has_brackets() {
        let json = r#"{"tag": ["a&", 2], "none": null, "metadata": {"order": 7, "ids": [1]}, "items": [{"n": true}]}"#;
        let sent = String::from_utf8(body(json, FORM).unwrap().bytes).unwrap();
        let expected = "tag=a%26&tag=2&metadata[order]=7&metadata[ids][0]=1&items[0][n]=true";
        assert_eq!(sent.replace("%5B", "[").replace("%5D", "]"), expected);
    }

    #[test]
    fn bytes_are_sent_intact_unless_the_type_is_json() {
        assert_eq!(body(r#"{"base64": "AP\n8="}"#, "image/png").unwrap().bytes, [0, 255]);
        assert_eq!(body(r#"{"base64": "AP8="}"#, "application/json").unwrap().bytes, br#"{"base64":"AP8="}"#);
        assert!(body(r#"{"base64": "?"}"#, "image/png").unwrap_err().to_string().contains("is not base64"));
    }

    #[test]
    fn json_does_not_go_out_under_a_type_that_is_something_else() {
        assert!(body(r#"{"a": 1}"#, "application/xml").is_err() && body("[1]", FORM).is_err());
        assert_eq!(body(r#"[{"a": 1}, 2]"#, "application/x-ndjson").unwrap().bytes, b"{\"a\":1}\n2\n");
    }

    #[test]
    fn a_name_cannot_leave_its_header() {
        let sent = body(r#"{"a\"\r\nX: 1": {"text": "t", "filename": "b\"\n"}}"#, "multipart/form-data").unwrap();
        let head = r#"Content-Disposition: form-data; name="a%22%0D%0AX: 1"; filename="b%22%0A""#;
        assert_eq!(String::from_utf8(sent.bytes).unwrap().lines().nth(1), Some(head));
    }
}
