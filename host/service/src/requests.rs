//! Requests: events whose sender waits for the workflow's answer.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use windlass_activity::units::Span;
use windlass_core::{ErrorKind, Problem, Value};
use windlass_engine::Asked;

use crate::State;
use crate::access::Caller;
use crate::connections::Crowding;
use crate::events::read_event;
use crate::extract::{Body, Path, Query};
use crate::instances::LONGEST_WAIT;
use crate::problem::{ApiError, ApiResult};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
/// A request has no answer to give early, so it gives way to other clients later than a `wait` does.
const GRACE: Duration = Duration::from_secs(1);
/// Unlike a gateway's 504, this one says that the request will never apply.
const NOT_TAKEN: &str = "urn:windlass:request-not-taken";
const UNANSWERED: &str = "urn:windlass:request-unanswered";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Options {
    wait: Option<Span>,
}

fn interrupted(why: &str) -> ApiError {
    ApiError::new(503, format!("the host {why}; send the same request again to learn what became of it"))
}

/// Clients tell a refusal by its type, so it cannot have one that the service's own errors have.
fn with_a_type_of_its_own(refusal: Problem) -> Problem {
    match refusal.type_uri() {
        "" | "about:blank" | NOT_TAKEN | UNANSWERED => refusal.with_text("type", ErrorKind::Validation.uri()),
        _ => refusal,
    }
}

pub(crate) async fn ask(
    service: State,
    caller: Caller,
    crowding: Crowding,
    Path(id): Path<String>,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult {
    let instance = caller.instance(&id).await?;
    let event = read_event(headers, body).await?;
    let wait = options.wait.map_or(DEFAULT_WAIT, |wait| wait.0).min(LONGEST_WAIT);
    let asked = tokio::select! {
        asked = instance.ask(&event, wait) => asked?,
        () = service.runtime.shutting_down() => return Err(interrupted("is shutting down")),
        () = crowding.after(GRACE) => return Err(interrupted("is short of connections")),
    };

    match asked {
        Asked::Reply(reply) => Ok(Json(Value::object([("reply", reply)])).into_response()),
        Asked::Refused(problem) => {
            let problem = with_a_type_of_its_own(problem);
            let status = StatusCode::from_u16(problem.status()).unwrap_or(StatusCode::UNPROCESSABLE_ENTITY);
            Ok((status, [(CONTENT_TYPE, "application/problem+json")], Value::from(problem).to_json()).into_response())
        }
        Asked::NotTaken => {
            let detail =
                format!("nothing took the request within {}; it will never apply, and may be sent again", Span(wait));
            Err(ApiError::new(504, detail).of_type(NOT_TAKEN))
        }
        Asked::Unanswered => {
            Err(ApiError::new(409, "the instance took the request, and ended without answering").of_type(UNANSWERED))
        }
        _ => {
            let taken = Value::object([("id", event.text("id").into()), ("taken", true.into())]);
            Ok((StatusCode::ACCEPTED, Json(taken)).into_response())
        }
    }
}
