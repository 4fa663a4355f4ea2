//! In a test, the mock of `http` answers a component's requests as it does those of `call: http`.

use futures_util::TryStreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use windlass_activity::egress::{Failure, Reply, Request, Rest, headers_as_value};
use windlass_activity::{Activity, Context, Native};
use windlass_core::{ErrorKind, Value};

fn reply(status: u16, content: &Value) -> Reply {
    let media_type = if content.as_str().is_some() { "text/plain" } else { "application/json" };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(media_type))]);
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    Reply::new(status, headers, content.to_plain_text().into())
}

/// An output is the content of a 200, and an error gives its status and its detail.
pub(super) async fn answer(
    mock: &Native,
    context: &Context,
    request: Request,
    rest: Option<Rest>,
) -> Result<Reply, Failure> {
    if let Some(rest) = rest {
        rest.try_for_each(|_| async { Ok(()) }).await.map_err(|error| Failure::Broken(error.to_string()))?;
    }
    let sent = Reply::new(StatusCode::OK, request.headers, request.body);
    let input = Value::object([
        ("method", request.method.as_str().into()),
        ("uri", request.url.as_str().into()),
        ("headers", headers_as_value(&sent.headers)),
        ("body", sent.content().unwrap_or_default()),
    ]);
    match mock.run(context, input).await {
        Ok(content) => Ok(reply(200, &content)),
        Err(problem) if problem.is(ErrorKind::Configuration) => Err(Failure::Denied(problem.detail().into())),
        Err(problem) => Ok(reply(problem.status(), &problem.detail().into())),
    }
}
