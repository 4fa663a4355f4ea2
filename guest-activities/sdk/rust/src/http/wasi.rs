//! Sends a request through `wasi:http`.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::StreamError;

use super::{Request, Response};
use crate::Failure;

/// The most that `blocking-write-and-flush` takes at once.
const WRITE_BYTES: usize = 4096;
const READ_BYTES: u64 = 64 * 1024;

pub(super) fn send(request: &Request) -> Result<Response, Failure> {
    let outgoing = head(request)?;
    let body = outgoing.body().expect("the body is taken once");
    let reply = outgoing_handler::handle(outgoing, None).map_err(failure)?;
    // A refusal or an early answer cuts the upload short, and then the reply says why.
    let _ = upload(body, &request.body);
    reply.subscribe().block();
    download(&reply.get().and_then(Result::ok).expect("the reply is ready and taken once").map_err(failure)?)
}

fn head(request: &Request) -> Result<OutgoingRequest, Failure> {
    let (scheme, rest) = match request.url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Scheme::Http, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Scheme::Https, rest),
        _ => return Err(Failure::validation("the URL must start with http:// or https://")),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));

    let headers = Fields::new();
    let sized = !request.body.is_empty() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH");
    let length = sized.then(|| ("content-length".to_owned(), request.body.len().to_string()));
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

fn upload(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    let stream = body.write().ok()?;
    bytes.chunks(WRITE_BYTES).try_for_each(|chunk| stream.blocking_write_and_flush(chunk)).ok()?;
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

fn download(incoming: &IncomingResponse) -> Result<Response, Failure> {
    let mut response = Response::new(incoming.status(), []);
    for (name, value) in incoming.headers().entries() {
        response.headers.push((name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into_owned()));
    }
    let body = incoming.consume().expect("the body is taken once");
    let stream = body.stream().expect("the stream is taken once");
    loop {
        match stream.blocking_read(READ_BYTES) {
            Ok(chunk) => response.body.extend(chunk),
            Err(StreamError::Closed) => return Ok(response),
            Err(StreamError::LastOperationFailed(error)) => {
                let code = http_error_code(&error).unwrap_or(ErrorCode::InternalError(Some(error.to_debug_string())));
                return Err(failure(code));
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
