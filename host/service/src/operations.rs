//! The host itself: health, hosts, load and backups.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::json;
use windlass_engine::Load;

use crate::State;
use crate::access::Caller;
use crate::problem::{ApiError, ApiResult};

pub(crate) async fn health(service: State) -> ApiResult {
    let load = service.runtime.load();
    if load.is_shutting_down {
        return Err(ApiError::new(503, "the host is shutting down"));
    }
    if !load.has_lease && !load.host_id.is_empty() {
        return Err(ApiError::new(503, "the host cannot reach its store"));
    }
    // Anybody can ask, so the causes stay in the log and in `/v1/load`.
    if let Some(trouble) = load.troubles.iter().find(|trouble| trouble.stops_work) {
        return Err(ApiError::new(
            503,
            format!("the host makes no progress: it has trouble with {}; see its log", trouble.kind.as_str()),
        ));
    }
    let troubles: Vec<_> = load.troubles.iter().map(|trouble| trouble.kind).collect();
    let health =
        if troubles.is_empty() { json!({"status": "ok"}) } else { json!({"status": "degraded", "troubles": troubles}) };
    Ok(Json(health).into_response())
}

/// What the caller's token opens.
pub(crate) async fn access(service: State, caller: Caller) -> ApiResult {
    let tenants = match caller.access.tenant() {
        Some(own) => vec![own.into()],
        None => service.runtime.tenants().await?,
    };
    let permit = caller.access.permit();
    let access = json!({
        "operator": caller.is_operator(),
        "role": permit.map_or("admin", |permit| permit.role.as_str()),
        "workflows": permit.and_then(|permit| permit.workflows.as_ref()),
        "name": permit.and_then(|permit| permit.name.as_ref()),
        "tenant": caller.tenant.name(),
        "tenants": tenants,
        "version": env!("CARGO_PKG_VERSION"),
        "now": service.runtime.now(),
    });
    Ok(Json(access).into_response())
}

pub(crate) async fn hosts(service: State, _: Caller) -> ApiResult {
    Ok(Json(json!({ "hosts": service.runtime.hosts().await? })).into_response())
}

pub(crate) async fn load(service: State, _: Caller) -> Json<Load> {
    Json(service.runtime.load())
}

pub(crate) async fn compact(service: State, _: Caller) -> ApiResult {
    let store = service.runtime.store();
    let size = || store.folder().map(windlass_platform::files::bytes_under);
    let before = size();
    store.compact().await.map_err(windlass_deploy::Error::from)?;
    Ok(Json(json!({"bytesBefore": before, "bytesAfter": size()})).into_response())
}

/// By way of a file, so that a slow client does not hold the store's snapshot.
pub(crate) async fn export(service: State, _: Caller) -> ApiResult {
    let failed = |error: std::io::Error| ApiError::new(503, format!("cannot write the export: {error}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    let path = folder.path().join("export");
    windlass_engine::backup::export(&**service.runtime.store(), &path, |_| {}).await?;
    let file = tokio::fs::File::open(path).await.map_err(failed)?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_LENGTH, file.metadata().await.map_err(failed)?.len().to_string()),
    ];
    Ok((headers, Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 256 << 10))).into_response())
}
