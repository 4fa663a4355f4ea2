//! HTTP requests to the granted origins.
//!
//! ```no_run
//! use windlass_guest::http;
//!
//! # fn main() -> Result<(), windlass_guest::Failure> {
//! let request = http::get("https://prices.example/quote").query("sku", "rope");
//! let cents: u64 = request.send()?.error_for_status()?.json()?;
//! # Ok(())
//! # }
//! ```

#[cfg(target_family = "wasm")]
mod wasi;

use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Failure;
#[cfg(not(target_family = "wasm"))]
use crate::testing::host::http::send;
#[cfg(target_family = "wasm")]
use wasi::send;

const QUERY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const URL_ESCAPES: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

/// How much of an error reply goes into the failure's detail.
const EXCERPT_BYTES: usize = 500;

/// Starts a GET request.
pub fn get(url: &str) -> Request {
    request("GET", url)
}

/// Starts a POST request.
pub fn post(url: &str) -> Request {
    request("POST", url)
}

/// Starts a request with any method. Spaces and non-ASCII text in the URL are percent-encoded.
pub fn request(method: &str, url: &str) -> Request {
    let url = url.split_once('#').map_or(url, |(url, _fragment)| url).trim();
    let url = utf8_percent_encode(url, URL_ESCAPES).to_string();
    Request { method: method.to_ascii_uppercase(), url, headers: Vec::new(), body: Vec::new() }
}

/// A request that has not been sent yet.
#[derive(Clone, Debug)]
#[must_use = "a request does nothing until it is sent"]
#[non_exhaustive]
pub struct Request {
    /// The method, in capitals.
    pub method: String,
    /// The URL, with its query.
    pub url: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// For messages: the query may hold a token, and the authority a password.
fn without_secrets(url: &str) -> String {
    let mut parts: Vec<_> = url.split('?').next().unwrap_or_default().split('/').collect();
    if let Some(authority) = parts.get_mut(2) {
        *authority = authority.rsplit('@').next().unwrap_or_default();
    }
    parts.join("/")
}

impl Request {
    /// Adds a parameter to the query, escaping its name and value.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, QUERY_ESCAPES));
        self.url = format!("{}{separator}{name}={value}", self.url);
        self
    }

    /// Sets a header, in place of any other of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        let name = name.to_ascii_lowercase();
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    /// Sends the call's key as `Idempotency-Key`, so that the server can tell a repeat from a new request.
    pub fn idempotent(self) -> Self {
        self.header("idempotency-key", crate::context::current().idempotency_key)
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body and its content type.
    ///
    /// # Errors
    /// A permanent failure if JSON cannot hold the value.
    pub fn json(self, value: &impl Serialize) -> Result<Self, Failure> {
        let body = serde_json::to_vec(value).map_err(|error| Failure::from(error).permanent())?;
        Ok(self.header("content-type", "application/json").body(body))
    }

    /// Sends the request and reads the whole reply, whatever its status.
    ///
    /// # Errors
    /// An authorization failure if the origin was not granted, a validation failure if the request is malformed, and
    /// a transient communication failure if no reply came.
    pub fn send(self) -> Result<Response, Failure> {
        let origin = format!("{} {}", self.method, without_secrets(&self.url));
        match send(&self) {
            Ok(response) => Ok(Response { request: origin, ..response }),
            Err(failure) => Err(Failure { detail: format!("{origin}: {}", failure.detail), ..failure }),
        }
    }
}

/// A reply, read to its end.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
    request: String,
}

impl Response {
    /// A reply with no headers, for tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), request: String::new() }
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body as UTF-8, with U+FFFD for bytes that are not.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON.
    ///
    /// # Errors
    /// A transient communication failure if the body does not fit `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Failure::communication(500, format!("{}: unexpected reply: {error}", self.request)))
    }

    /// Passes a 2xx reply on.
    ///
    /// # Errors
    /// For any other status, a [`Failure::communication`] that honours `Retry-After`.
    pub fn error_for_status(self) -> Result<Self, Failure> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let excerpt = String::from_utf8_lossy(&self.body[..self.body.len().min(EXCERPT_BYTES)]);
        let detail = format!("{} answered {} {excerpt}", self.request, self.status);
        Err(Failure { retry_after: self.retry_after(), ..Failure::communication(self.status, detail.trim_end()) })
    }

    fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        match value.parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
        }
    }
}
