//! Deploying, and what is deployed.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use windlass_core::Value;
use windlass_deploy::Bundle;

use crate::access::Caller;
use crate::extract::{Body, Path, Query};
use crate::problem::{ApiError, ApiResult};

/// The largest component as base64, and some more.
pub(crate) const BUNDLE_BYTES: usize = 200 << 20;

pub(crate) async fn workflows(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "workflows": caller.tenant.workflows().await? })).into_response())
}

pub(crate) async fn workflow(caller: Caller, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(caller.tenant.definition(&name).await?))
}

pub(crate) async fn components(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "components": caller.tenant.components().await? })).into_response())
}

pub(crate) async fn schedules(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "schedules": caller.tenant.schedules().await? })).into_response())
}

pub(crate) async fn deployments(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "deployments": caller.tenant.deployments().await? })).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Rollback {
    digest: Option<String>,
    project: Option<String>,
    dry_run: bool,
}

pub(crate) async fn roll_back(caller: Caller, Query(asked): Query<Rollback>) -> ApiResult {
    Ok(Json(caller.tenant.roll_back(asked.digest.as_deref(), asked.project.as_deref(), asked.dry_run).await?)
        .into_response())
}

pub(crate) async fn undeploy(caller: Caller, Path(name): Path<String>, Query(options): Query<Options>) -> ApiResult {
    Ok(Json(json!({ "changes": caller.tenant.undeploy(&name, options.dry_run).await? })).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Options {
    dry_run: bool,
}

pub(crate) async fn deploy(caller: Caller, Query(options): Query<Options>, body: Body<BUNDLE_BYTES>) -> ApiResult {
    deploy_bundle(caller, options, body.exactly("bundle").await?).await
}

pub(crate) async fn deploy_bundle(caller: Caller, options: Options, bundle: Bundle) -> ApiResult {
    if options.dry_run {
        return Ok(Json(caller.tenant.check(bundle).await?).into_response());
    }
    // This part ends if the client leaves. The deployment then finds the components compiled.
    if !bundle.components.is_empty() {
        caller.tenant.check(bundle.clone()).await?;
    }
    // This part must not stop between its writes.
    let deployed = tokio::spawn(async move { caller.tenant.deploy(bundle).await })
        .await
        .map_err(|error| ApiError::new(503, error.to_string()))?;
    Ok((StatusCode::CREATED, Json(deployed?)).into_response())
}
