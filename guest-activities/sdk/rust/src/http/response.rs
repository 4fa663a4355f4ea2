//! A reply.

use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;

use crate::{Failure, json};

/// A reply, read to its end.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
    /// Names the request in messages.
    pub(super) request: String,
    pub(super) is_request_safe: bool,
}

impl Response {
    /// How much of an error reply goes into the failure's detail.
    pub(super) const EXCERPT_BYTES: usize = 500;

    /// A reply with no headers, for tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), request: String::new(), is_request_safe: true }
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body in its declared charset, or else UTF-8, with U+FFFD for bytes that do not fit.
    pub fn text(&self) -> String {
        self.encoding().decode(&self.body).0.into_owned()
    }

    /// The body as JSON.
    ///
    /// # Errors
    /// A communication failure if the body does not fit `T`. It is permanent for a request that has had its effect,
    /// such as a POST that got 2xx.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let (text, encoding, is_malformed) = self.encoding().decode(&self.body);
        if is_malformed {
            return Err(self.unexpected(&format!("it is not {}", encoding.name())));
        }
        serde_json::from_str(&json::without_lone_surrogates(&text)).map_err(|error| self.unexpected(&error.to_string()))
    }

    /// Passes a 2xx reply on.
    ///
    /// # Errors
    /// For any other status, a [`Failure::communication`] that honours `Retry-After`.
    pub fn error_for_status(self) -> Result<Self, Failure> {
        if self.is_success() { Ok(self) } else { Err(self.status_failure()) }
    }

    pub(super) fn status_failure(&self) -> Failure {
        let (excerpt, ..) = self.encoding().decode(&self.body[..self.body.len().min(Self::EXCERPT_BYTES)]);
        let detail = format!("{} answered {} {excerpt}", self.request, self.status);
        Failure { retry_after: self.retry_after(), ..Failure::communication(self.status, detail.trim_end()) }
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn encoding(&self) -> &'static Encoding {
        let parameters = self.header("content-type").unwrap_or_default().split(';');
        parameters
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
            .and_then(|(_, label)| Encoding::for_label_no_replacement(label.trim().trim_matches('"').as_bytes()))
            .unwrap_or(UTF_8)
    }

    fn unexpected(&self, cause: &str) -> Failure {
        let failure = Failure::communication(500, format!("{}: unexpected reply: {cause}", self.request));
        Failure { permanent: self.is_success() && !self.is_request_safe, ..failure }
    }

    fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        match value.parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
        }
    }
}
