//! CloudEvents in, and lifecycle events out.

use std::convert::Infallible;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Extension, Json};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use windlass_core::Value;
use windlass_core::event::CloudEvent;
use windlass_core::instance::traceparent;
use windlass_core::value::Object;

use crate::State;
use crate::access::Caller;
use crate::admission::Place;
use crate::extract::{Body, Path, Query};
use crate::problem::{ApiError, ApiResult};

/// An event in structured mode, or in binary mode if it has `ce-` headers and no structured content type.
fn parse_event(headers: &HeaderMap, body: &Body) -> ApiResult<CloudEvent> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type =
        content_type.and_then(|text| text.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase();
    let attributes = || headers.iter().filter_map(|(name, value)| Some((name.as_str().strip_prefix("ce-")?, value)));
    if media_type.starts_with("application/cloudevents") || attributes().next().is_none() {
        return body.json()?.unwrap_or_default().try_into().map_err(ApiError::invalid);
    }
    let mut members = Object::default();
    for (name, value) in attributes() {
        let text = percent_encoding::percent_decode(value.as_bytes()).decode_utf8();
        members.insert(
            name,
            Value::from(&*text.map_err(|_| ApiError::invalid(format!("header `ce-{name}` is not UTF-8")))?),
        );
    }
    content_type.into_iter().for_each(|content_type| members.insert("datacontenttype", content_type.into()));
    match str::from_utf8(&body.0) {
        Ok("") => {}
        _ if media_type.is_empty() || media_type.ends_with("json") => {
            members.insert("data", body.json()?.unwrap_or_default())
        }
        Ok(text) if media_type != "application/octet-stream" => members.insert("data", text.into()),
        _ => members.insert("data_base64", BASE64_STANDARD.encode(&body.0).into()),
    }
    Value::from(members).try_into().map_err(ApiError::invalid)
}

/// An event with no trace of its own takes the request's.
pub(crate) fn read_event(headers: &HeaderMap, body: &Body) -> ApiResult<CloudEvent> {
    let event = parse_event(headers, body)?;
    match headers.get("traceparent").and_then(|header| traceparent(header.to_str().ok()?)) {
        Some(trace) if event.text("traceparent").is_empty() => {
            event.with("traceparent", trace).map_err(ApiError::invalid)
        }
        _ => Ok(event),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipient {
    id: String,
}

pub(crate) async fn send_or_start(
    service: State,
    caller: Caller,
    Path(workflow): Path<String>,
    Query(Recipient { id }): Query<Recipient>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult {
    let event = read_event(&headers, &body)?;
    service.check_backlog(&caller, Some(&id)).await?;
    let sent = caller.tenant.send_or_start(&workflow, &id, &event).await?;
    let receipt = json!({
        "id": event.text("id"),
        "duplicate": sent.is_duplicate,
        "recipients": u64::from(!sent.is_duplicate),
        "instance": id,
        "started": sent.instance.is_new(),
    });
    Ok((StatusCode::ACCEPTED, Json(receipt)).into_response())
}

pub(crate) async fn send(caller: Caller, Path(id): Path<String>, headers: HeaderMap, body: Body) -> ApiResult {
    let event = read_event(&headers, &body)?;
    let is_new = caller.tenant.instance(&id).send(&event).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"id": event.text("id"), "duplicate": !is_new, "recipients": u64::from(is_new)})),
    )
        .into_response())
}

pub(crate) async fn broadcast(caller: Caller, headers: HeaderMap, body: Body) -> ApiResult {
    let event = read_event(&headers, &body)?;
    let reached = caller.tenant.broadcast(&event).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"id": event.text("id"), "duplicate": reached.is_none(), "recipients": reached.unwrap_or(0)})),
    )
        .into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    instance: Option<String>,
}

/// Server-sent events about what this host commits. The stream holds its request's place.
pub(crate) async fn lifecycle(
    service: State,
    caller: Caller,
    Extension(place): Extension<Place>,
    Query(filter): Query<Filter>,
) -> impl IntoResponse {
    let entries = service.runtime.subscribe();
    let session = caller.session.clone();
    let end = async move {
        tokio::select! {
            () = service.runtime.shutting_down() => {}
            () = service.end_of(session) => {}
        }
    };
    let next = |(mut entries, place): (tokio::sync::broadcast::Receiver<_>, Place)| async {
        match entries.recv().await {
            Err(RecvError::Closed) => None,
            received => Some((received, (entries, place))),
        }
    };
    let events = futures_util::stream::unfold((entries, place), next).filter_map(move |received| {
        let event = received.map_or_else(
            |_| Some(Event::default().event("missed").data("this stream fell behind, and some events are left out")),
            |tracked: std::sync::Arc<windlass_engine::Tracked>| {
                let is_wanted = &*tracked.key.tenant == caller.tenant.name()
                    && filter.instance.as_deref().is_none_or(|id| id == &*tracked.key.id);
                is_wanted
                    .then(|| tracked.lifecycle_event())
                    .flatten()
                    .map(|event| Event::default().data(event.envelope().to_json()))
            },
        );
        std::future::ready(event.map(Ok::<_, Infallible>))
    });
    Sse::new(events.take_until(end)).keep_alive(KeepAlive::default())
}
