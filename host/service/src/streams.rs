//! An instance's progress, as server-sent events.

use std::convert::Infallible;

use axum::Extension;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::StreamExt;
use http::HeaderMap;
use windlass_core::Value;
use windlass_engine::Streamed;

use crate::State;
use crate::access::Caller;
use crate::admission::Place;
use crate::connections::Crowding;
use crate::events::end_of_stream;
use crate::extract::{NoOptions, Path, Query};
use crate::problem::{ApiError, ApiResult};

fn event(item: Streamed) -> Option<Event> {
    let (name, next, data) = match item {
        Streamed::Progress { next, task, value } => {
            ("progress", Some(next), vec![("task", task.into()), ("value", value)])
        }
        Streamed::Again { next, task } => ("again", Some(next), vec![("task", task.into())]),
        Streamed::End(status) => ("end", None, vec![("status", status.to_string().into())]),
        _ => return None,
    };
    let event = Event::default().event(name).data(Value::object(data).to_json());
    Some(next.into_iter().fold(event, |event, next| event.id(next.to_string())))
}

/// A stream that breaks off has no `end`, and its client goes on with `Last-Event-ID`.
pub(crate) async fn progress(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Extension(place): Extension<Place>,
    Path(id): Path<String>,
    _: Query<NoOptions>,
    headers: HeaderMap,
) -> ApiResult {
    let last = headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let from = last.unwrap_or(Some(0)).ok_or_else(|| ApiError::invalid("`Last-Event-ID` is no id of this stream"))?;
    let instance = caller.instance(&id).await?;
    instance.summary().await?;

    let events = instance.stream(from).filter_map(move |item| {
        let _place = &place;
        std::future::ready(item.ok().and_then(event).map(Ok::<_, Infallible>))
    });
    let end = end_of_stream(service, caller.credential, crowding);
    // Without the header, nginx would collect the events.
    Ok(([("x-accel-buffering", "no")], Sse::new(events.take_until(end)).keep_alive(KeepAlive::default()))
        .into_response())
}
