//! CloudEvents in, and lifecycle events out.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;
use windlass_core::Value;
use windlass_core::event::CloudEvent;
use windlass_core::instance::traceparent;
use windlass_core::value::Object;
use windlass_deploy::Result;
use windlass_engine::{InstanceHandle, Tenant};

use crate::State;
use crate::access::{Caller, Credential};
use crate::admission::Place;
use crate::connections::Crowding;
use crate::extract::{Body, Path, Query, parse_json};
use crate::problem::{ApiError, ApiResult};

/// A stream gives way to other clients after the waits that began with it.
const STREAM_GRACE: Duration = Duration::from_secs(1);

/// An event in structured mode, or in binary mode if it has `ce-` headers and no structured content type.
fn parse_event(headers: &HeaderMap, body: &[u8]) -> ApiResult<CloudEvent> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type =
        content_type.and_then(|text| text.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase();
    let attributes = || headers.iter().filter_map(|(name, value)| Some((name.as_str().strip_prefix("ce-")?, value)));
    if media_type.starts_with("application/cloudevents") || attributes().next().is_none() {
        return parse_json(body)?.unwrap_or_default().try_into().map_err(ApiError::invalid);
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
    match str::from_utf8(body) {
        Ok("") => {}
        _ if media_type.is_empty() || media_type.ends_with("json") => {
            members.insert("data", parse_json(body)?.unwrap_or_default())
        }
        Ok(text) if media_type != "application/octet-stream" => members.insert("data", text.into()),
        _ => members.insert("data_base64", BASE64_STANDARD.encode(body).into()),
    }
    Value::from(members).try_into().map_err(ApiError::invalid)
}

/// An event with no trace of its own takes the request's.
pub(crate) fn with_trace(event: CloudEvent, headers: &HeaderMap) -> ApiResult<CloudEvent> {
    match headers.get("traceparent").and_then(|header| traceparent(header.to_str().ok()?)) {
        Some(trace) if event.text("traceparent").is_empty() => {
            event.with("traceparent", trace).map_err(ApiError::invalid)
        }
        _ => Ok(event),
    }
}

pub(crate) async fn read_event(headers: HeaderMap, body: Body) -> ApiResult<CloudEvent> {
    body.parse(move |bytes| with_trace(parse_event(&headers, bytes)?, &headers)).await
}

/// The answer to an event that is durable.
#[derive(Serialize)]
pub(crate) struct Receipt {
    id: String,
    duplicate: bool,
    recipients: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<bool>,
}

impl Receipt {
    /// `reached` is absent for a duplicate.
    fn new(event: &CloudEvent, reached: Option<u64>) -> Self {
        let id = event.text("id").into();
        Self { id, duplicate: reached.is_none(), recipients: reached.unwrap_or(0), instance: None, started: None }
    }

    pub async fn of_sending(instance: &InstanceHandle, event: &CloudEvent) -> Result<Self> {
        Ok(Self::new(event, instance.send(event).await?.then_some(1)))
    }

    pub async fn of_broadcasting(tenant: &Tenant, event: &CloudEvent) -> Result<Self> {
        Ok(Self::new(event, tenant.broadcast(event).await?))
    }

    pub async fn of_starting(tenant: &Tenant, workflow: &str, id: &str, event: &CloudEvent) -> Result<Self> {
        let sent = tenant.send_or_start(workflow, id, event).await?;
        let receipt = Self::new(event, (!sent.is_duplicate).then_some(1));
        Ok(Self { instance: Some(id.into()), started: Some(sent.instance.is_new()), ..receipt })
    }
}

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self)).into_response()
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
) -> ApiResult<Receipt> {
    caller.check_start(&workflow, Some(&id)).await?;
    let event = read_event(headers, body).await?;
    service.check_backlog(&caller.tenant, Some(&id)).await?;
    Ok(Receipt::of_starting(&caller.tenant, &workflow, &id, &event).await?)
}

pub(crate) async fn send(caller: Caller, Path(id): Path<String>, headers: HeaderMap, body: Body) -> ApiResult<Receipt> {
    let instance = caller.instance(&id).await?;
    Ok(Receipt::of_sending(&instance, &read_event(headers, body).await?).await?)
}

pub(crate) async fn broadcast(caller: Caller, headers: HeaderMap, body: Body) -> ApiResult<Receipt> {
    Ok(Receipt::of_broadcasting(&caller.tenant, &read_event(headers, body).await?).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    instance: Option<String>,
}

pub(crate) async fn end_of_stream(service: State, credential: Credential, crowding: Crowding) {
    tokio::select! {
        () = service.runtime.shutting_down() => {}
        () = service.end_of(&credential) => {}
        () = crowding.after(STREAM_GRACE) => {}
    }
}

/// Server-sent events about what this host commits. The stream holds its request's place.
pub(crate) async fn lifecycle(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Extension(place): Extension<Place>,
    Query(filter): Query<Filter>,
) -> impl IntoResponse {
    let entries = service.runtime.subscribe();
    let end = end_of_stream(service, caller.credential.clone(), crowding);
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
