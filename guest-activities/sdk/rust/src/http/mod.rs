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

mod form;
mod incoming;
mod response;
#[cfg(target_family = "wasm")]
mod wasi;

use std::io::Read;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::Failure;
#[cfg(not(target_family = "wasm"))]
use crate::testing::imports::http::send;
use form::{Fields, File, MULTIPART, URLENCODED};
pub use incoming::Incoming;
pub use response::Response;
#[cfg(target_family = "wasm")]
use wasi::send;

const QUERY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const URL_ESCAPES: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');
const SAFE_METHODS: [&str; 4] = ["GET", "HEAD", "OPTIONS", "TRACE"];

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
    Request {
        method: method.to_ascii_uppercase(),
        url,
        headers: Vec::new(),
        body: Vec::new(),
        is_json: false,
        files: Vec::new(),
    }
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
    /// The body. A form is held as JSON until it is sent.
    pub body: Vec<u8>,
    is_json: bool,
    files: Vec<File>,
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
        Self { body: body.into(), is_json: false, ..self }
    }

    /// Sets a JSON body and its content type. Under the content type of a form, it is sent as that form.
    ///
    /// # Errors
    /// A permanent failure if JSON cannot hold the value.
    pub fn json(self, value: &impl Serialize) -> Result<Self, Failure> {
        let body = serde_json::to_vec(value).map_err(|error| Failure::from(error).permanent())?;
        let request = if self.form_type().is_some() { self } else { self.header("content-type", "application/json") };
        Ok(Self { body, is_json: true, ..request })
    }

    /// Sets a form as the body, from a struct or a map. A list of scalars repeats its name, anything deeper is written
    /// as `metadata[order]` or `items[0][price]`, and `None` is left out.
    ///
    /// # Errors
    /// A permanent failure if JSON cannot hold the value.
    pub fn form(self, fields: &impl Serialize) -> Result<Self, Failure> {
        let request = if self.form_type().is_some() { self } else { self.header("content-type", URLENCODED) };
        request.json(fields)
    }

    /// Adds a file, with its name and content type, to the form, which is then sent as multipart.
    pub fn file(mut self, field: &str, name: &str, content_type: &str, content: impl Into<Vec<u8>>) -> Self {
        let content = content.into();
        self.files.push(File { field: field.into(), name: name.into(), content_type: content_type.into(), content });
        self
    }

    fn form_type(&self) -> Option<&'static str> {
        let (_, content_type) = self.headers.iter().find(|(name, _)| name == "content-type")?;
        let media_type = content_type.split(';').next()?.trim();
        [URLENCODED, MULTIPART].into_iter().find(|known| known.eq_ignore_ascii_case(media_type))
    }

    fn with_form_encoded(self) -> Result<Self, Failure> {
        let has_fields = self.is_json && self.form_type().is_some();
        if !has_fields && self.files.is_empty() {
            return Ok(self);
        }
        if !has_fields && !self.body.is_empty() {
            return Err(Failure::validation("`file` can go with `form`, but not with `json` or `body`"));
        }
        let fields = if has_fields { Fields::of(&self.body)? } else { Fields::default() };
        if self.files.is_empty() && self.form_type() == Some(URLENCODED) {
            return Ok(self.body(fields.urlencoded()));
        }
        let (content_type, body) = fields.multipart(&self.files)?;
        Ok(Self { files: Vec::new(), ..self }.header("content-type", content_type).body(body))
    }

    /// Sends the request and reads the whole reply, whatever its status.
    ///
    /// # Errors
    /// An authorization failure if the origin was not granted, a validation failure if the request is malformed, and a
    /// communication failure if no whole reply came or it is over 16 MiB.
    ///
    /// # Panics
    /// In a workflow's code.
    pub fn send(self) -> Result<Response, Failure> {
        self.stream()?.whole()
    }

    /// Sends the request, and returns as soon as the reply's headers are there.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    pub fn stream(self) -> Result<Incoming, Failure> {
        self.exchange(None)
    }

    /// Like [`stream`](Self::stream), with a body that is sent as it is read. Set `content-length` if it is known.
    ///
    /// # Errors
    /// As [`send`](Self::send), or the reader's error, which breaks the request off.
    pub fn upload(self, mut body: impl Read) -> Result<Incoming, Failure> {
        if !self.body.is_empty() || !self.files.is_empty() {
            return Err(Failure::validation("`upload` cannot go with `body`, `json`, `form` or `file`"));
        }
        self.exchange(Some(&mut body))
    }

    fn exchange(self, upload: Option<&mut dyn Read>) -> Result<Incoming, Failure> {
        crate::flow::refuse("send HTTP itself: use `flow::http`, or `flow::call` an activity that sends it");
        let origin = format!("{} {}", self.method, without_secrets(&self.url));
        let is_request_safe = SAFE_METHODS.contains(&self.method.as_str());
        let sent = self.with_form_encoded().and_then(|request| send(&request, upload));
        let mut incoming = sent.map_err(|failure| failure.of(&origin))?;
        incoming.head.request = origin;
        incoming.head.is_request_safe = is_request_safe;
        Ok(incoming)
    }
}
