//! Sends a request through `wasi:http`.

use std::io::{self, BufRead, BufReader, Read};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use super::{Incoming, Request, Response};
use crate::Failure;

const CHUNK_BYTES: usize = 64 * 1024;

pub(super) fn send(request: &Request, upload: Option<&mut dyn Read>) -> Result<Incoming, Failure> {
    let has_length = !request.body.is_empty() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH");
    let length = (has_length && upload.is_none()).then_some(request.body.len());
    let outgoing = head(request, length)?;
    let body = outgoing.body().expect("the body is taken once");
    let reply = outgoing_handler::handle(outgoing, None).map_err(failure)?;
    match upload {
        Some(reader) => write_body(body, &mut BufReader::with_capacity(CHUNK_BYTES, reader))?,
        None => write_body(body, &mut request.body.as_slice())?,
    }
    reply.subscribe().block();
    let response = reply.get().and_then(Result::ok).expect("the reply is ready and taken once");
    Ok(incoming(response.map_err(failure)?))
}

fn head(request: &Request, length: Option<usize>) -> Result<OutgoingRequest, Failure> {
    let (scheme, rest) = match request.url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Scheme::Http, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Scheme::Https, rest),
        _ => return Err(Failure::validation("the URL must start with http:// or https://")),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));

    let headers = Fields::new();
    let length = length.map(|bytes| ("content-length".to_owned(), bytes.to_string()));
    for (name, value) in request.headers.iter().chain(&length) {
        headers
            .set(name, &[value.clone().into_bytes()])
            .map_err(|error| Failure::validation(format!("header `{name}` cannot be sent: {error}")))?;
    }

    let malformed = |part: &'static str| move |()| Failure::validation(format!("the {part} is malformed"));
    let outgoing = OutgoingRequest::new(headers);
    outgoing.set_method(&method(&request.method)).map_err(malformed("method"))?;
    outgoing.set_scheme(Some(&scheme)).map_err(malformed("URL's scheme"))?;
    outgoing.set_authority(Some(authority)).map_err(malformed("URL's host"))?;
    outgoing.set_path_with_query(Some(&path)).map_err(malformed("URL's path"))?;
    Ok(outgoing)
}

fn method(name: &str) -> Method {
    match name {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "DELETE" => Method::Delete,
        "OPTIONS" => Method::Options,
        "PATCH" => Method::Patch,
        other => Method::Other(other.into()),
    }
}

/// Fails only if the source does. A refusal or an early answer cuts the upload short, and then the reply says why.
fn write_body(body: OutgoingBody, source: &mut dyn BufRead) -> io::Result<()> {
    let stream = body.write().expect("the stream is taken once");
    loop {
        let chunk = source.fill_buf()?;
        if chunk.is_empty() {
            break;
        }
        let Ok(written) = write_some(&stream, chunk) else { return Ok(()) };
        source.consume(written);
    }
    drop(stream);
    let _ = OutgoingBody::finish(body, None);
    Ok(())
}

fn write_some(stream: &OutputStream, bytes: &[u8]) -> Result<usize, StreamError> {
    stream.subscribe().block();
    let room = usize::try_from(stream.check_write()?).unwrap_or(usize::MAX);
    let part = &bytes[..bytes.len().min(room)];
    stream.write(part)?;
    Ok(part.len())
}

fn incoming(response: IncomingResponse) -> Incoming {
    let mut head = Response::new(response.status(), []);
    for (name, value) in response.headers().entries() {
        head.headers.push((name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into_owned()));
    }
    let body = response.consume().expect("the body is taken once");
    let stream = body.stream().expect("the stream is taken once");
    let download = Download { stream, _body: body, _response: response };
    Incoming::new(head, Box::new(move || download.next_chunk()))
}

/// The fields are dropped in this order, each before its parent.
struct Download {
    stream: InputStream,
    _body: IncomingBody,
    _response: IncomingResponse,
}

impl Download {
    fn next_chunk(&self) -> Result<Option<Vec<u8>>, Failure> {
        match self.stream.blocking_read(CHUNK_BYTES as u64) {
            Ok(chunk) => Ok(Some(chunk)),
            Err(StreamError::Closed) => Ok(None),
            Err(StreamError::LastOperationFailed(error)) => {
                let code = http_error_code(&error).unwrap_or(ErrorCode::InternalError(Some(error.to_debug_string())));
                Err(failure(code))
            }
        }
    }
}

fn failure(code: ErrorCode) -> Failure {
    match code {
        ErrorCode::HttpRequestDenied => {
            Failure::authorization("denied; is the origin in this component's `allow-http`?")
        }
        ErrorCode::DestinationIpProhibited => Failure::authorization("denied: the host's address is not allowed"),
        ErrorCode::HttpRequestUriInvalid => Failure::validation("the URL is malformed"),
        ErrorCode::HttpRequestBodySize(_) | ErrorCode::HttpResponseBodySize(_) => {
            Failure::communication(413, "the body is larger than the host allows")
        }
        ErrorCode::InternalError(Some(message)) => Failure::communication(500, message),
        other => Failure::communication(500, format!("{other:?}").trim_start_matches("ErrorCode::")),
    }
}
