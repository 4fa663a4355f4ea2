//! Callback links. A GET only shows the choices, since mail scanners follow links, and a POST delivers.

use axum::Json;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Response};
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use http::{HeaderName, StatusCode};
use serde_json::json;
use windlass_core::Value;
use windlass_deploy::Error;
use windlass_engine::CallbackLink;

use crate::extract::{Body, Path};
use crate::problem::{ApiError, ApiResult};
use crate::{Service, State};

const BODY_BYTES: usize = 1 << 20;
const FORM: &str = "application/x-www-form-urlencoded";
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const STYLE: &str = ":root{color-scheme:light dark}\
    body{font:1rem/1.5 system-ui,sans-serif;max-width:32rem;margin:15vh auto;padding:0 1rem;overflow-wrap:anywhere}\
    h1{font-size:1.4rem}\
    button{font:inherit;padding:.6rem 1.4rem;margin:0 .6rem .6rem 0;cursor:pointer}";

/// The two parts of a link's path.
type Address = (String, String);

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `heading` is text, and `content` is HTML.
fn page(status: StatusCode, heading: &str, content: &str) -> Response {
    let heading = escaped(heading);
    let html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{heading}</title>\n<style>{STYLE}</style>\n<h1 dir=\"auto\">{heading}</h1>\n{content}\n</html>\n"
    );
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (HeaderName::from_static("x-robots-tag"), "noindex"),
    ];
    (status, headers, Html(html)).into_response()
}

fn page_of_choices(link: &CallbackLink) -> Response {
    let button = |choice: &String| format!("<button name=\"choice\" value=\"{0}\">{0}</button>\n", escaped(choice));
    let (heading, buttons) = match link.choices() {
        [] => ("Please confirm", "<button>Confirm</button>\n".into()),
        choices => ("Please choose", choices.iter().map(button).collect::<String>()),
    };
    page(StatusCode::OK, link.title().unwrap_or(heading), &format!("<form method=\"post\">\n{buttons}</form>"))
}

fn page_of_refusal(refusal: ApiError) -> Response {
    let heading = match refusal.status() {
        StatusCode::GONE => "This link no longer works",
        StatusCode::NOT_FOUND => "This link does not work",
        _ => "Nothing was sent",
    };
    page(refusal.status(), heading, &format!("<p>The reason: {}.</p>", escaped(refusal.detail())))
}

fn refusal(error: Error) -> ApiError {
    match error {
        Error::Conflict(detail) => ApiError::new(410, detail),
        other => ApiError::for_stranger(other),
    }
}

impl Service {
    async fn link(&self, (address, secret): &Address) -> ApiResult<CallbackLink> {
        self.runtime.callback(&format!("/callbacks/{address}/{secret}")).await.map_err(refusal)
    }

    async fn deliver(&self, address: &Address, data: Value) -> ApiResult<()> {
        self.link(address).await?.deliver(data).await.map_err(refusal)
    }
}

pub(crate) async fn show(service: State, Path(address): Path<Address>) -> Response {
    service.link(&address).await.map_or_else(page_of_refusal, |link| page_of_choices(&link))
}

fn fields(form: &[u8]) -> Value {
    Value::object(url::form_urlencoded::parse(form).map(|(name, value)| (name.into_owned(), Value::from(&*value))))
}

pub(crate) async fn deliver(service: State, Path(address): Path<Address>, request: Request) -> ApiResult {
    let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_called_a_form = content_type.is_some_and(|text| text.to_ascii_lowercase().starts_with(FORM));
    let body = Body::from_stranger(request, BODY_BYTES).await?;

    // `curl -d` calls JSON a form too. In a real one, these brackets are percent-encoded.
    if is_called_a_form && !matches!(body.0.trim_ascii_start().first(), Some(b'{' | b'[')) {
        let data = body.parse(|form| Ok(fields(form))).await?;
        let thanks = |()| page(StatusCode::OK, "Thank you", "<p>Your answer was received.</p>");
        return Ok(service.deliver(&address, data).await.map_or_else(page_of_refusal, thanks));
    }
    service.deliver(&address, body.json().await?.unwrap_or_default()).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"delivered": true}))).into_response())
}
