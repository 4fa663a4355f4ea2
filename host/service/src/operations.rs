//! The host itself: health, hosts, load and backups.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::json;

use super::State;
use super::access::Caller;
use super::problem::{ApiError, ApiResult};
use crate::Load;

pub(super) async fn health(service: State) -> ApiResult {
    match service.runtime.load() {
        load if load.is_shutting_down => Err(ApiError::new(503, "the host is shutting down")),
        load if !load.has_lease && !load.host_id.is_empty() => {
            Err(ApiError::new(503, "the host cannot reach its store"))
        }
        _ => Ok(Json(json!({"status": "ok"})).into_response()),
    }
}

/// What the caller's token opens.
pub(super) async fn access(service: State, caller: Caller) -> ApiResult {
    let tenants = if caller.is_operator { service.runtime.tenants().await? } else { vec![caller.tenant.name().into()] };
    let (version, now) = (env!("CARGO_PKG_VERSION"), service.runtime.now());
    Ok(Json(json!({"operator": caller.is_operator, "tenant": caller.tenant.name(), "tenants": tenants, "version": version, "now": now})).into_response())
}

pub(super) async fn hosts(service: State, caller: Caller) -> ApiResult {
    caller.require_operator()?;
    Ok(Json(json!({ "hosts": service.runtime.hosts().await? })).into_response())
}

pub(super) async fn load(service: State, caller: Caller) -> ApiResult<Json<Load>> {
    caller.require_operator().map(|()| Json(service.runtime.load()))
}

/// By way of a file, so that a slow client does not hold the store's snapshot.
pub(super) async fn export(service: State, caller: Caller) -> ApiResult {
    caller.require_operator()?;
    let failed = |error: std::io::Error| ApiError::new(503, format!("cannot write the export: {error}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    let path = folder.path().join("export");
    crate::backup::export(&**service.runtime.store(), &path, |_| {}).await?;
    let file = tokio::fs::File::open(path).await.map_err(failed)?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_LENGTH, file.metadata().await.map_err(failed)?.len().to_string()),
    ];
    Ok((headers, Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 256 << 10))).into_response())
}
