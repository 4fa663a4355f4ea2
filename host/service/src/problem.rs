//! Errors as RFC 9457 problems.

use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::json;
use windlass_core::Diagnostic;
use windlass_deploy::Error;
use windlass_store::StoreError;

pub(crate) type ApiResult<T = Response> = Result<T, ApiError>;

pub(crate) struct ApiError {
    status: StatusCode,
    problem_type: &'static str,
    detail: String,
    diagnostics: Vec<Diagnostic>,
}

impl ApiError {
    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        Self {
            status: StatusCode::from_u16(status).unwrap_or_default(),
            problem_type: "about:blank",
            detail: detail.into(),
            diagnostics: Vec::new(),
        }
    }

    pub fn of_type(self, problem_type: &'static str) -> Self {
        Self { problem_type, ..self }
    }

    /// For somebody with no token, who is not told what a failure of the store may say about it.
    pub fn for_stranger(error: Error) -> Self {
        let Error::Store(cause) = error else { return error.into() };
        tracing::warn!("a request from outside has failed: {cause}");
        Self::new(503, "the host cannot use its store; try again shortly")
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn detail(&self) -> &str {
        &self.detail
    }

    pub fn invalid(detail: impl std::fmt::Display) -> Self {
        Self::new(400, windlass_core::problem::shortened(&detail.to_string(), 2000))
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Refused(diagnostics) => {
                let detail = diagnostics.first().map(|first| first.message.clone()).unwrap_or_default();
                return Self { diagnostics: diagnostics.clone(), ..Self::new(422, detail) };
            }
            Error::Invalid(_) => 400,
            Error::NotFound(_) => 404,
            Error::Conflict(_) | Error::NoOutput { .. } => 409,
            Error::Quota(_) => 429,
            Error::Store(StoreError::Format(_)) => 500,
            _ => 503,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut problem = json!({
            "type": self.problem_type,
            "title": self.status.canonical_reason(),
            "status": self.status.as_u16(),
            "detail": self.detail,
        });
        if !self.diagnostics.is_empty() {
            problem["diagnostics"] = json!(self.diagnostics);
        }
        let mut response =
            (self.status, [(CONTENT_TYPE, "application/problem+json")], problem.to_string()).into_response();
        response.headers_mut().extend(match self.status.as_u16() {
            401 => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            429 | 503 => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        response
    }
}
