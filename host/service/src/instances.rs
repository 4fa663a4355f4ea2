//! Starting and reading instances.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;
use windlass_activity::units::Span;
use windlass_core::Value;
use windlass_engine::{HistoryPage, InstanceHandle, InstanceView, RerunOptions, Runtime, StartOptions, Tenant};

use crate::access::Caller;
use crate::connections::Crowding;
use crate::extract::{Body, Path, Query};
use crate::problem::{ApiError, ApiResult};
use crate::times::future_time;
use crate::{Service, State};

pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// However short connections are, a quick instance gets this long to end.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);

/// The instance, once it has ended or is suspended, or the wait is over.
async fn view_after(
    runtime: &Runtime,
    crowding: &Crowding,
    instance: &InstanceHandle,
    wait: Option<Span>,
) -> ApiResult<Json<InstanceView>> {
    if let Some(Span(wait)) = wait.filter(|wait| !wait.0.is_zero()) {
        tokio::select! {
            biased;
            view = instance.wait() => return Ok(Json(view?)),
            () = tokio::time::sleep(wait.min(LONGEST_WAIT)) => {}
            () = runtime.shutting_down() => {}
            () = crowding.after(SHORTEST_WAIT) => {}
        }
    }
    Ok(Json(instance.view().await?))
}

impl Service {
    /// Refuses a start while too many instances wait for a host, unless its id exists.
    pub(crate) async fn check_backlog(&self, tenant: &Tenant, id: Option<&str>) -> ApiResult<()> {
        if !self.admission.has_backlog(tenant).await? {
            return Ok(());
        }
        match id {
            Some(id) if tenant.instance(id).summary().await.is_ok() => Ok(()),
            _ => Err(ApiError::new(503, "too many instances wait for a host; try again shortly")),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reuse {
    Ended,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    id: Option<String>,
    wait: Option<Span>,
    reuse: Option<Reuse>,
    at: Option<String>,
}

impl Start {
    fn options(&self, headers: &HeaderMap, runtime: &Runtime) -> ApiResult<StartOptions> {
        let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut options = StartOptions::new();
        if let Some(id) = &self.id {
            options = options.id(id);
        }
        if let Some(Reuse::Ended) = self.reuse {
            options = options.reuse_ended();
        }
        if let Some(at) = &self.at {
            options = options.at(future_time(at, runtime.now())?);
        }
        if let Some(key) = header("idempotency-key") {
            options = options.idempotency_key(key);
        }
        if let Some(trace) = header("traceparent") {
            options = options.traceparent(&trace);
        }
        Ok(options)
    }
}

pub(crate) async fn start(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Path(name): Path<String>,
    Query(start): Query<Start>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult {
    let options = start.options(&headers, &service.runtime)?;
    caller.check_start(&name, start.id.as_deref()).await?;
    let input = body.json().await?.unwrap_or_else(|| Value::object::<&str>([]));
    service.check_backlog(&caller.tenant, start.id.as_deref()).await?;

    let instance = caller.tenant.start_value_with(&name, input, &options).await?;
    let status = if instance.is_new() { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, view_after(&service.runtime, &crowding, &instance, start.wait).await?).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rerun {
    from: String,
    id: Option<String>,
    #[serde(default)]
    latest: bool,
    wait: Option<Span>,
}

pub(crate) async fn rerun(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Path(id): Path<String>,
    Query(asked): Query<Rerun>,
) -> ApiResult {
    #[derive(serde::Serialize)]
    struct Answer {
        #[serde(flatten)]
        view: InstanceView,
        undone: Vec<String>,
    }

    let mut options = RerunOptions::from(asked.from);
    if let Some(id) = asked.id {
        options = options.id(id);
    }
    if asked.latest {
        options = options.latest();
    }
    let rerun = caller.tenant.instance(&id).rerun(&options).await?;
    let Json(view) = view_after(&service.runtime, &crowding, &rerun.instance, asked.wait).await?;
    let status = if rerun.is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(Answer { view, undone: rerun.undone })).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Show {
    wait: Option<Span>,
}

pub(crate) async fn show(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Path(id): Path<String>,
    Query(show): Query<Show>,
) -> ApiResult<Json<InstanceView>> {
    view_after(&service.runtime, &crowding, &caller.instance(&id).await?, show.wait).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    from: Option<u64>,
    limit: Option<u64>,
    #[serde(default)]
    full: bool,
}

pub(crate) async fn history(
    caller: Caller,
    Path(id): Path<String>,
    Query(range): Query<Range>,
) -> ApiResult<Json<HistoryPage>> {
    let instance = caller.tenant.instance(&id);
    let from = range.from.unwrap_or(0);
    let limit = range.limit.unwrap_or(1000);
    Ok(Json(if range.full { instance.full_history(from, limit).await? } else { instance.history(from, limit).await? }))
}

pub(crate) async fn definition(caller: Caller, Path(id): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(caller.tenant.instance(&id).definition().await?))
}

pub(crate) async fn query(caller: Caller, Path((id, name)): Path<(String, String)>) -> ApiResult<Json<Value>> {
    Ok(Json(caller.instance(&id).await?.query(&name).await?))
}

pub(crate) async fn inbox(caller: Caller, Path(id): Path<String>) -> ApiResult {
    #[derive(serde::Serialize)]
    struct Inbox<T> {
        letters: T,
    }
    Ok(Json(Inbox { letters: caller.tenant.instance(&id).inbox().await? }).into_response())
}

pub(crate) async fn counts(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "counts": caller.tenant.counts().await? })).into_response())
}
