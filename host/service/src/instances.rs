//! Starting, reading and operating instances.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use windlass_core::Value;

use super::State;
use super::access::Caller;
use super::extract::{Body, Path, Query};
use super::problem::{ApiError, ApiResult};
use crate::store::Cursor;
use crate::{Action, Affected, HistoryPage, InstanceHandle, InstancePage, InstanceView, Runtime, Selector, Span, Time};

const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The instance, once it has ended or is suspended, or the wait is over.
async fn view_after(runtime: &Runtime, instance: &InstanceHandle, wait: Option<Span>) -> ApiResult<Json<InstanceView>> {
    if let Some(Span(wait)) = wait.filter(|wait| !wait.0.is_zero()) {
        tokio::select! {
            biased;
            view = instance.wait() => return Ok(Json(view?)),
            () = tokio::time::sleep(wait.min(LONGEST_WAIT)) => {}
            () = runtime.shutting_down() => {}
        }
    }
    Ok(Json(instance.view().await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    id: Option<String>,
    wait: Option<Span>,
}

pub(super) async fn start(
    service: State,
    caller: Caller,
    Path(name): Path<String>,
    Query(start): Query<Start>,
    body: Body,
) -> ApiResult {
    let input = body.json()?.unwrap_or_else(|| Value::object::<&str>([]));
    drop(body);
    if service.admission.has_backlog(&caller.tenant).await? {
        let is_repeat =
            if let Some(id) = &start.id { caller.tenant.instance(id).summary().await.is_ok() } else { false };
        if !is_repeat {
            return Err(ApiError::new(503, "too many instances wait for a host; try again shortly"));
        }
    }
    let instance = caller.tenant.start_value(&name, start.id.as_deref(), input).await?;
    let status = if instance.is_new() { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, view_after(&service.runtime, &instance, start.wait).await?).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Show {
    wait: Option<Span>,
}

pub(super) async fn show(
    service: State,
    caller: Caller,
    Path(id): Path<String>,
    Query(show): Query<Show>,
) -> ApiResult<Json<InstanceView>> {
    view_after(&service.runtime, &caller.tenant.instance(&id), show.wait).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    from: Option<u64>,
    limit: Option<u64>,
}

pub(super) async fn history(
    caller: Caller,
    Path(id): Path<String>,
    Query(range): Query<Range>,
) -> ApiResult<Json<HistoryPage>> {
    Ok(Json(caller.tenant.instance(&id).history(range.from.unwrap_or(0), range.limit.unwrap_or(1000)).await?))
}

pub(super) async fn definition(caller: Caller, Path(id): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(caller.tenant.instance(&id).definition().await?))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Options {
    latest: bool,
    dry_run: bool,
}

fn action(name: &str, latest: bool) -> ApiResult<Action> {
    Ok(match (name, latest) {
        ("resume", true) => Action::ResumeLatest,
        ("resume", false) => Action::Resume,
        ("cancel", false) => Action::Cancel,
        ("terminate", false) => Action::Terminate,
        ("suspend", false) => Action::Suspend,
        ("purge", false) => Action::Purge,
        ("cancel" | "terminate" | "suspend" | "purge", true) => {
            return Err(ApiError::invalid("`latest` goes with `resume`"));
        }
        _ => return Err(ApiError::new(404, "the actions are `cancel`, `terminate`, `suspend`, `resume` and `purge`")),
    })
}

pub(super) async fn act(
    caller: Caller,
    Path((id, name)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> ApiResult {
    let action = action(&name, options.latest)?;
    caller.tenant.instance(&id).act(action, options.dry_run).await?;
    let status = if options.dry_run || action == Action::Purge { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(Affected { ids: vec![id], next: None })).into_response())
}

pub(super) async fn purge(caller: Caller, Path(id): Path<String>, options: Query<Options>) -> ApiResult {
    act(caller, Path((id, "purge".into())), options).await
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Selection {
    workflow: Option<String>,
    status: Option<String>,
    task: Option<String>,
    error_type: Option<String>,
    since: Option<String>,
    before: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
    all: bool,
    latest: bool,
    dry_run: bool,
}

/// An RFC 3339 time, a date, or a length of time before now.
fn moment(text: &str, now: Time) -> ApiResult<Time> {
    let ago = || now.checked_sub_signed(chrono::TimeDelta::from_std(text.parse::<Span>().ok()?.0).ok()?);
    let date = || Some(text.parse::<chrono::NaiveDate>().ok()?.and_time(chrono::NaiveTime::MIN).and_utc());
    let time = text
        .parse()
        .ok()
        .or_else(date)
        .or_else(ago)
        .filter(|time: &Time| (1..=9999).contains(&chrono::Datelike::year(time)));
    time.ok_or_else(|| {
        ApiError::invalid(format!("`{text}` is no time; write one like `2h`, `2027-01-31` or `2027-01-31T08:00:00Z`"))
    })
}

impl Selection {
    fn read(&self, now: Time) -> ApiResult<(Selector, Option<Cursor>)> {
        let statuses =
            self.status.iter().flat_map(|names| names.split(',')).map(|name| name.trim().parse().map_err(String::from));
        let selector = Selector {
            workflow: self.workflow.clone(),
            statuses: statuses.collect::<Result<_, String>>().map_err(ApiError::invalid)?,
            task: self.task.clone(),
            error_type: self.error_type.clone(),
            since: self.since.as_deref().map(|text| moment(text, now)).transpose()?,
            before: self.before.as_deref().map(|text| moment(text, now)).transpose()?,
        };
        Ok((selector, self.after.as_deref().map(str::parse).transpose().map_err(ApiError::invalid)?))
    }
}

pub(super) async fn list(
    service: State,
    caller: Caller,
    Query(selection): Query<Selection>,
) -> ApiResult<Json<InstancePage>> {
    let (selector, after) = selection.read(service.runtime.now())?;
    Ok(Json(caller.tenant.list(&selector, after, selection.limit.unwrap_or(100)).await?))
}

pub(super) async fn act_on_selection(
    service: State,
    caller: Caller,
    Path(name): Path<String>,
    Query(selection): Query<Selection>,
) -> ApiResult<Json<Affected>> {
    let (action, (selector, after)) = (action(&name, selection.latest)?, selection.read(service.runtime.now())?);
    if selection.limit.is_some() {
        return Err(ApiError::invalid("`limit` is for lists; an action applies to all that is selected"));
    }
    if selector == Selector::default() && !selection.all {
        return Err(ApiError::invalid("select some instances, or say `all=true`"));
    }
    Ok(Json(caller.tenant.act_on_page(&selector, action, selection.dry_run, after).await?))
}

pub(super) async fn counts(caller: Caller) -> ApiResult {
    Ok(Json(json!({ "counts": caller.tenant.counts().await? })).into_response())
}
