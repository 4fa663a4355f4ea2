//! A reply: its bytes with their compression undone, and what they say as text and as data.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::{ReaderStream, StreamReader};
use windlass_core::Value;
use windlass_core::problem::shortened;
use windlass_core::value::forms::{is_json, is_text};

use super::Rest;
use crate::pool::{Party, Pool, Share};

/// An error keeps this much of a reply's content, since it is copied into state and history.
const ERROR_CONTENT_BYTES: usize = 32 << 10;
const ERROR_CONTENT_DEPTH: usize = 32;
/// Each takes memory for its window.
const MOST_CODINGS: usize = 2;
/// A longer reply waits for memory.
const SMALL_BYTES: usize = 64 << 10;
/// For the bytes, and for the value that they become.
const BYTES_PER_BYTE: usize = 4;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The memory of a large one.
    share: Option<Share>,
}

type Source = Pin<Box<dyn AsyncBufRead + Send>>;

fn buffered(reader: impl AsyncRead + Send + 'static) -> Source {
    Box::pin(BufReader::new(reader))
}

fn decoder(coding: &str) -> Option<fn(Source) -> Source> {
    Some(match coding {
        "gzip" | "x-gzip" => |source| {
            let mut gzip = GzipDecoder::new(source);
            gzip.multiple_members(true);
            buffered(gzip)
        },
        "deflate" => |source| buffered(ZlibDecoder::new(source)),
        "br" => |source| buffered(BrotliDecoder::new(source)),
        "zstd" => |source| {
            let mut zstd = ZstdDecoder::new(source);
            zstd.multiple_members(true);
            buffered(zstd)
        },
        _ => return None,
    })
}

/// What undoes the codings, which the headers then no longer name. Nothing if one of them cannot be undone.
fn take_decoders(headers: &mut HeaderMap) -> Vec<fn(Source) -> Source> {
    let codings = codings(headers);
    let decoders: Option<Vec<_>> = codings.iter().rev().map(|coding| decoder(coding)).collect();
    let decoders = decoders.filter(|decoders| decoders.len() <= MOST_CODINGS).unwrap_or_default();
    if !decoders.is_empty() {
        headers.remove(CONTENT_ENCODING);
    }
    decoders
}

/// In the order in which they were applied.
fn codings(headers: &HeaderMap) -> Vec<String> {
    let listed =
        headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let names = listed.map(|name| String::from_utf8_lossy(name).trim().to_ascii_lowercase());
    names.filter(|name| !name.is_empty() && name != "identity").collect()
}

/// The `Content-Type` without its parameters, in lower case.
pub fn media_type(headers: &HeaderMap) -> String {
    let content_type = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()));
    content_type.unwrap_or_default().split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The encoding that the `Content-Type` declares, if that is one of text. Servers declare one for images too.
pub fn charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    let declared: mime::Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    let encoding = Encoding::for_label_no_replacement(declared.get_param(mime::CHARSET)?.as_str().as_bytes())?;
    is_text(declared.essence_str()).then_some(encoding)
}

pub fn headers_as_value(headers: &HeaderMap) -> Value {
    let joined = |name| {
        itertools::join(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())), ", ")
    };
    Value::object(headers.keys().map(|name| (name.as_str(), joined(name).into())))
}

impl Reply {
    pub fn new(status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        Self { status, headers, body, share: None }
    }

    /// Reads it to its end. Absent if that is more than `limit` bytes once it is decoded.
    pub(super) async fn read(
        response: http::Response<Incoming>,
        limit: usize,
        memory: &Arc<Pool>,
        party: &Party,
    ) -> io::Result<Option<Self>> {
        let (head, body) = response.into_parts();
        let mut reply = Self::new(head.status, head.headers, Bytes::new());
        let stated_bytes = body.size_hint().exact().filter(|_| codings(&reply.headers).is_empty());
        let mut bytes = Vec::with_capacity(limit.min(body.size_hint().lower() as usize).min(SMALL_BYTES));
        let mut source: Source = Box::pin(StreamReader::new(body.into_data_stream().map_err(io::Error::other)));
        // The reply to HEAD names a coding and has no body.
        if source.fill_buf().await?.is_empty() {
            return Ok(Some(reply));
        }
        let source = take_decoders(&mut reply.headers).into_iter().fold(source, |source, decode| decode(source));
        let mut source = source.take(limit as u64 + 1);
        if (&mut source).take(SMALL_BYTES as u64).read_to_end(&mut bytes).await? == SMALL_BYTES {
            let expected_bytes = stated_bytes.map_or(limit, |bytes| limit.min(bytes as usize));
            reply.share = Some(memory.take(party, expected_bytes * BYTES_PER_BYTE).await);
            source.read_to_end(&mut bytes).await?;
        }
        if bytes.len() > limit {
            return Ok(None);
        }
        reply.set_body(bytes);
        Ok(Some(reply))
    }

    /// Whether its body is better passed on as it comes. An error is kept whole, and so is text that must be recoded.
    pub(super) fn is_to_flow(response: &http::Response<Incoming>) -> bool {
        let is_small = response.body().size_hint().exact().is_some_and(|bytes| bytes <= SMALL_BYTES as u64);
        let is_in_another_charset = charset(response.headers()).is_some_and(|encoding| encoding != UTF_8);
        response.status().is_success() && !is_small && !is_in_another_charset
    }

    /// Its head, and its decoded body as that arrives.
    pub(super) fn flow(response: http::Response<Incoming>) -> (Self, Rest) {
        let (head, body) = response.into_parts();
        let mut reply = Self::new(head.status, head.headers, Bytes::new());
        let chunks = body.into_data_stream().map_err(io::Error::other);
        let decoders = take_decoders(&mut reply.headers);
        if decoders.is_empty() {
            return (reply, chunks.boxed());
        }
        reply.headers.remove(CONTENT_LENGTH);
        let decoded = async move {
            let mut source: Source = Box::pin(StreamReader::new(chunks));
            if !source.fill_buf().await?.is_empty() {
                source = decoders.into_iter().fold(source, |source, decode| decode(source));
            }
            io::Result::Ok(ReaderStream::with_capacity(source, SMALL_BYTES))
        };
        (reply, futures_util::stream::once(decoded).try_flatten().boxed())
    }

    /// Whether it is in a coding that the host cannot undo.
    pub(super) fn is_still_coded(&self) -> bool {
        !codings(&self.headers).is_empty()
    }

    pub fn set_body(&mut self, body: Vec<u8>) {
        if let Some(length) = self.headers.get_mut(CONTENT_LENGTH) {
            *length = body.len().into();
        }
        self.body = body.into();
    }

    /// Replaces the body with text, and says that this is UTF-8.
    pub fn set_text(&mut self, text: String) {
        if self.is_in_another_charset()
            && let Ok(content_type) = HeaderValue::try_from(media_type(&self.headers) + "; charset=utf-8")
        {
            self.headers.insert(CONTENT_TYPE, content_type);
        }
        self.set_body(text.into());
    }

    pub fn is_in_another_charset(&self) -> bool {
        !self.body.is_empty() && charset(&self.headers).is_some_and(|encoding| encoding != UTF_8)
    }

    pub fn is_json(&self) -> bool {
        is_json(&media_type(&self.headers))
    }

    /// Its text, unless its bytes are not text in the declared encoding, or else in UTF-8.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let (text, _, is_malformed) = charset(&self.headers).unwrap_or(UTF_8).decode(&self.body);
        (!is_malformed).then_some(text)
    }

    /// JSON if its type says so, else text, or else base64.
    pub fn content(&self) -> Result<Value, String> {
        match self.text() {
            Some(text) if text.is_empty() => Ok(Value::Null),
            Some(text) if self.is_json() => Value::from_json(&*text).map_err(|error| error.to_string()),
            Some(text) => Ok(Value::from(&*text)),
            None if self.is_json() => Err(format!("it is not {}", charset(&self.headers).unwrap_or(UTF_8).name())),
            None => Ok(BASE64_STANDARD.encode(&self.body).into()),
        }
    }

    /// The start of its text, for a message.
    pub fn excerpt(&self, bytes: usize) -> String {
        shortened(self.text().unwrap_or_else(|| String::from_utf8_lossy(&self.body)).trim(), bytes)
    }

    /// The member `response` of an error.
    pub fn for_error(&self) -> Value {
        let content = (self.body.len() <= ERROR_CONTENT_BYTES).then(|| self.content().ok()).flatten();
        let content = content.filter(|content| content.depth() <= ERROR_CONTENT_DEPTH);
        let mut headers = self.headers.clone();
        // Errors are shown to more people than a session should be.
        headers.remove(SET_COOKIE);
        Value::object([
            ("status", u32::from(self.status.as_u16()).into()),
            ("headers", headers_as_value(&headers)),
            ("content", content.unwrap_or_else(|| self.excerpt(ERROR_CONTENT_BYTES).into())),
        ])
    }
}
