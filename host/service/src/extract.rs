//! Reading a request, with a problem for whatever is wrong in it.

use std::time::Duration;

use axum::extract::{self, FromRequest, FromRequestParts, Request};
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use windlass_core::{Value, limits};

use crate::admission::Place;
use crate::problem::{ApiError, ApiResult};

/// A client that sends nothing for this long is given up on.
const BODY_SILENCE: Duration = Duration::from_secs(30);
/// Somebody with no token gets this long for the whole body.
const STRANGERS_TIME: Duration = Duration::from_secs(30);
/// Parsing more than this would hold up the thread's other requests.
const PARSED_IN_PLACE_BYTES: usize = 64 << 10;

pub(crate) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let extract::Path(value) =
            extract::Path::<T>::from_request_parts(parts, state).await.map_err(ApiError::invalid)?;
        Ok(Self(value))
    }
}

/// A parameter that is not known is refused: a slip in a selector must not select everything.
pub(crate) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        // Decoding would put U+FFFD for bad bytes, and so make one id of two.
        let query = parts.uri.query().unwrap_or_default();
        percent_encoding::percent_decode_str(query)
            .decode_utf8()
            .map_err(|_| ApiError::invalid("the query is not UTF-8"))?;
        // The library takes an empty value for none, which would widen a selection.
        if let Some((name, _)) = url::form_urlencoded::parse(query.as_bytes()).find(|(_, value)| value.is_empty()) {
            return Err(ApiError::invalid(format!("the parameter `{name}` is empty")));
        }
        let parameters = serde_html_form::Deserializer::from_bytes(query.as_bytes());
        let value = serde_path_to_error::deserialize(parameters);
        value.map(Self).map_err(|error| ApiError::invalid(format!("the query is not valid: {error}")))
    }
}

/// The query of a route that has no parameters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoOptions {}

/// A body of at most `LIMIT` bytes.
pub(crate) struct Body<const LIMIT: usize = { limits::VALUE_BYTES }>(pub Vec<u8>);

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Body<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        read(request, LIMIT).await.map(Self)
    }
}

fn too_slow() -> ApiError {
    ApiError::new(408, "the body did not arrive")
}

async fn read(request: Request, limit: usize) -> ApiResult<Vec<u8>> {
    let too_large = || ApiError::new(413, format!("the body is over the limit of {limit} bytes"));
    let stated = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if stated.is_some_and(|length| length > limit) {
        return Err(too_large());
    }

    let place = request.extensions().get::<Place>().cloned();
    let mut body = request.into_body();
    let mut bytes = Vec::new();
    let mut held = 0;
    while let Some(frame) = tokio::time::timeout(BODY_SILENCE, body.frame()).await.map_err(|_| too_slow())? {
        bytes.extend_from_slice(&frame.map_err(ApiError::invalid)?.into_data().unwrap_or_default());
        if bytes.len() > limit {
            return Err(too_large());
        }
        if let Some(place) = place.as_ref().filter(|_| bytes.len() > held + (16 << 10)) {
            place.hold_body(held, bytes.len())?;
            held = bytes.len();
        }
    }
    Ok(bytes)
}

/// Nothing if the text is empty.
pub(crate) fn parse_json(text: &[u8]) -> ApiResult<Option<Value>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let parse = || Value::from_json(text).map_err(|error| ApiError::invalid(format!("the body is not JSON: {error}")));
    (!text.trim_ascii().is_empty()).then(parse).transpose()
}

impl Body {
    pub async fn from_stranger(request: Request, limit: usize) -> ApiResult<Self> {
        tokio::time::timeout(STRANGERS_TIME, read(request, limit)).await.map_err(|_| too_slow())?.map(Self)
    }
}

impl<const LIMIT: usize> Body<LIMIT> {
    /// Runs `parse` on it; off the async threads, if it is large.
    pub async fn parse<T: Send + 'static>(
        self,
        parse: impl FnOnce(&[u8]) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        if self.0.len() <= PARSED_IN_PLACE_BYTES {
            return parse(&self.0);
        }
        let parsing = tokio::task::spawn_blocking(move || parse(&self.0));
        parsing.await.map_err(|error| ApiError::new(503, format!("the body was not read: {error}")))?
    }

    /// Its JSON as a `T`. Stored settings may have members of a later release, but in a request one is a slip.
    pub async fn exactly<T: DeserializeOwned + Send + 'static>(self, what: &'static str) -> ApiResult<T> {
        self.parse(move |bytes| {
            let mut unknown = None;
            let mut note =
                |member: serde_ignored::Path<'_>| unknown = unknown.take().or_else(|| Some(member.to_string()));
            let mut json = serde_json::Deserializer::from_slice(bytes);
            let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&mut json, &mut note));
            let parsed = match unknown {
                Some(member) => Err(format!("unknown field `{member}`")),
                None => parsed.map_err(|error| error.to_string()),
            };
            parsed.map_err(|cause| ApiError::invalid(format!("the body is no {what}: {cause}")))
        })
        .await
    }

    /// Its JSON, if it is not empty.
    pub async fn json(self) -> ApiResult<Option<Value>> {
        self.parse(parse_json).await
    }
}
