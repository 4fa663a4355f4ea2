//! HTTP requests that the host sends as steps.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::command::Json;
use super::{Step, kind};
use crate::Failure;
use crate::function::from_json;

/// A successful reply to [`http`].
#[derive(Clone, Debug, Deserialize)]
pub struct Response {
    /// The status code.
    #[serde(rename = "statusCode")]
    pub status: u16,
    #[serde(default)]
    headers: Map<String, Value>,
    content: Option<Json>,
}

impl Response {
    /// The header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?.1.as_str()
    }

    /// The content: JSON if its type says so, else a string of text, or of base64 if it is no text.
    ///
    /// # Errors
    /// A validation failure that names the field which does not fit `T`.
    pub fn content<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        from_json("the reply's content", self.content.as_ref().map_or("null", |content| content.get()))
    }
}

/// Sends a request, as `call: http` does. A status that is no success is a failure, whose
/// [`problem`](Failure::problem) has the `response`.
#[track_caller]
pub fn http(method: &str, url: &str) -> Step<Response, kind::Http> {
    Step::new("http", kind::Http).set(&["input", "method"], &method).set(&["input", "url"], &url)
}

impl<T> Step<T, kind::Http> {
    /// Sets a parameter of the query. A list repeats its name.
    pub fn query(self, name: &str, value: impl Serialize) -> Self {
        self.set(&["input", "query", name], &value)
    }

    /// Sets a header, in place of any other of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.set(&["input", "headers", &name.to_ascii_lowercase()], &value)
    }

    /// Sets a header to `prefix` and a secret, which the code never sees. The workflow must list it in
    /// [`secrets`](super::Workflow::secrets).
    pub fn secret_header(self, name: &str, prefix: &str, secret: &str) -> Self {
        let name = name.to_ascii_lowercase();
        self.set(&["input", "secretHeaders", &name, "prefix"], &prefix)
            .set(&["input", "secretHeaders", &name, "secret"], &secret)
    }

    /// Sets the body. It is sent as JSON, unless the `Content-Type` header says otherwise.
    pub fn body(self, body: impl Serialize) -> Self {
        self.set(&["input", "body"], &body)
    }
}
