//! The console's files. They hold no data, and so need no token: the page sends its own with each request.

use axum::Router;
use axum::extract::{OriginalUri, Path};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use include_dir::{Dir, include_dir};

use crate::problem::ApiError;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

fn file(name: &str) -> Response {
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    FILES
        .get_file(name)
        .map(|file| (headers, file.contents()))
        .ok_or_else(|| ApiError::new(404, "the console has no such file"))
        .into_response()
}

/// Relative, so that it holds wherever the router is nested.
async fn to_console(OriginalUri(uri): OriginalUri) -> Redirect {
    Redirect::to(&format!(
        "./{}",
        uri.path()
            .rsplit('/')
            .next()
            .filter(|last| !last.is_empty())
            .map_or("console/".into(), |last| format!("{last}/console/"))
    ))
}

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(to_console))
        .route("/console", get(|| async { Redirect::to("./console/") }))
        .route("/console/", get(|| async { file("index.html") }))
        .route("/console/{*name}", get(|Path(name): Path<String>| async move { file(&name) }))
}
