//! Tenants, their usage and their plugins.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::json;
use windlass_deploy::{Bundle, Component, Error, TenantSettings};

use crate::State;
use crate::access::Caller;
use crate::catalog::{BUNDLE_BYTES, Options, deploy_bundle};
use crate::extract::{Body, NoOptions, Path, Query};
use crate::problem::{ApiError, ApiResult};

pub(crate) async fn list(service: State, _: Caller, _: Query<NoOptions>) -> ApiResult {
    let mut tenants = Vec::new();
    for name in service.runtime.tenants().await? {
        match service.runtime.tenant(&name).describe().await {
            Err(Error::NotFound(_)) => {}
            described => tenants.push(described?),
        }
    }
    Ok(Json(json!({ "tenants": tenants })).into_response())
}

pub(crate) async fn show(service: State, _: Caller, Path(name): Path<String>) -> ApiResult {
    Ok(Json(service.runtime.tenant(&name).describe().await?).into_response())
}

async fn settings(body: Body) -> ApiResult<TenantSettings> {
    if body.0.trim_ascii().is_empty() { Ok(TenantSettings::new()) } else { body.exactly("tenant's settings").await }
}

pub(crate) async fn create(
    service: State,
    _: Caller,
    Path(name): Path<String>,
    _: Query<NoOptions>,
    body: Body,
) -> ApiResult {
    let created = service.runtime.tenant(&name).create(settings(body).await?).await?;
    Ok((StatusCode::CREATED, Json(created)).into_response())
}

pub(crate) async fn change(
    service: State,
    _: Caller,
    Path(name): Path<String>,
    _: Query<NoOptions>,
    body: Body,
) -> ApiResult {
    Ok(Json(service.runtime.tenant(&name).change(body.exactly("tenant's settings").await?).await?).into_response())
}

/// It goes on if the client leaves, so the log has the final usage too.
pub(crate) async fn delete(service: State, _: Caller, Path(name): Path<String>, _: Query<NoOptions>) -> ApiResult {
    let deleting = tokio::spawn(async move {
        let usage = json!(service.runtime.tenant(&name).delete().await?);
        tracing::warn!(tenant = name, %usage, "a tenant was deleted");
        Ok::<_, Error>(usage)
    });
    Ok(Json(deleting.await.map_err(|error| ApiError::new(503, error.to_string()))??).into_response())
}

pub(crate) async fn usage(caller: Caller, _: Query<NoOptions>) -> ApiResult {
    Ok(Json(caller.tenant.usage().await?).into_response())
}

pub(crate) async fn usage_of(service: State, _: Caller, Path(name): Path<String>, _: Query<NoOptions>) -> ApiResult {
    Ok(Json(service.runtime.tenant(&name).usage().await?).into_response())
}

pub(crate) async fn plugins(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "plugins": caller.tenant.plugins().await? })).into_response())
}

pub(crate) async fn install_plugin(
    caller: Caller,
    Path(name): Path<String>,
    Query(options): Query<Options>,
    body: Body<BUNDLE_BYTES>,
) -> ApiResult {
    caller.tenant.check_exists().await?;
    let component = body.exactly("JSON object with `bytes` in base64, and `settings`").await?;
    deploy_bundle(caller, options, Bundle::new().component(name, component)).await
}

pub(crate) async fn remove_plugin(caller: Caller, Path(name): Path<String>, _: Query<NoOptions>) -> ApiResult {
    Ok(Json(json!({ "changes": caller.tenant.remove_plugin(&name).await? })).into_response())
}

pub(crate) async fn inspect(caller: Caller, _: Query<NoOptions>, body: Body<BUNDLE_BYTES>) -> ApiResult {
    Ok(Json(caller.tenant.inspect(&Component::from_bytes(body.0)).await?).into_response())
}
