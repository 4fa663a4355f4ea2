//! The two routes of workers. `docs/worker-protocol.md` describes them.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;
use windlass_activity::units::Span;
use windlass_activity::{Context, Level};
use windlass_core::diagnostic::listed;
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Value, limits};
use windlass_engine::{CallReport, Ending, Orders, WorkerLink, WorkerOffer};

use crate::State;
use crate::access::Caller;
use crate::extract::{Body, NoOptions, Path, Query};
use crate::problem::{ApiError, ApiResult};

const OFFER_BYTES: usize = 1 << 20;
const REPORT_BYTES: usize = 2 * limits::VALUE_BYTES;
const PROGRESS_BYTES: usize = 1 << 20;
const ERROR_BYTES: usize = 1 << 20;
const NAME_BYTES: usize = 100;
const ID_BYTES: RangeInclusive<usize> = 8..=64;
const ACTIVITIES: RangeInclusive<usize> = 1..=1000;
const CAPACITY: RangeInclusive<usize> = 1..=10_000;
const SILENCE: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(600);
const DEFAULT_SILENCE: Duration = Duration::from_secs(10);
const LINE_EVERY: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Offered {
    name: Option<String>,
    activities: Vec<String>,
    capacity: usize,
    silence: Option<Span>,
    #[serde(default)]
    holding: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    #[serde(default)]
    calls: Vec<Reported>,
    #[serde(default)]
    leaving: bool,
}

/// Values stay text at first, so that one that is refused fails only its own call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reported {
    call: u64,
    #[serde(default, deserialize_with = "present")]
    output: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
    #[serde(default)]
    returned: bool,
    #[serde(default, deserialize_with = "present")]
    progress: Option<Box<RawValue>>,
    #[serde(default)]
    log: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    level: Level,
    message: String,
}

/// Tells `null` from nothing.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> ApiResult<T> {
    serde_json::from_slice(body).map_err(|error| ApiError::invalid(format!("the body does not fit: {error}")))
}

/// The call has run, so one whose report cannot be used may have had its effect.
fn value_of(subject: &str, text: &RawValue, most_bytes: usize) -> Result<Value, Problem> {
    let text = text.get();
    let refusal = match text.len() {
        bytes if bytes > most_bytes => {
            Problem::new(ErrorKind::Limit, format!("{subject} is {bytes} bytes; the limit is {most_bytes}"))
        }
        _ => match Value::from_json(text) {
            Ok(value) => return Ok(value),
            Err(error) => Problem::new(ErrorKind::Defect, format!("{subject} cannot be read: {error}")),
        },
    };
    Err(refusal.with_unknown_outcome())
}

impl From<Reported> for CallReport {
    fn from(reported: Reported) -> Self {
        let mut log: Vec<_> = reported.log.into_iter().map(|line| (line.level, line.message)).collect();
        let progress = reported.progress.map(|progress| value_of("the progress", &progress, PROGRESS_BYTES));
        if let Some(Err(refusal)) = &progress {
            log.push((Level::Warn, format!("{}, so it is not kept", refusal.detail())));
        }
        let result = match (reported.error, reported.output) {
            (Some(error), _) => {
                Some(value_of("the error", &error, ERROR_BYTES).and_then(|error| Err(Problem::stated_by(&error))))
            }
            (None, output) => output.map(|output| value_of("the output", &output, limits::VALUE_BYTES)),
        };
        let ending = result.map(Ending::Ended).or(reported.returned.then_some(Ending::Returned));
        Self { call: reported.call, log, progress: progress.and_then(Result::ok), ending }
    }
}

impl Offered {
    fn checked(self, id: &str) -> ApiResult<WorkerOffer> {
        let silence = self.silence.map_or(DEFAULT_SILENCE, |silence| silence.0);
        let is_an_id =
            ID_BYTES.contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let rules = [
            (is_an_id, "a worker's id has 8 to 64 letters, digits and `-`"),
            (ACTIVITIES.contains(&self.activities.len()), "`activities` has 1 to 1,000 names"),
            (CAPACITY.contains(&self.capacity), "`capacity` is from 1 to 10,000"),
            (SILENCE.contains(&silence), "`silence` is from 1 s to 10 minutes"),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(ApiError::invalid(rule));
        }
        Ok(WorkerOffer {
            // Its id lets a report speak for it, so that is shown to nobody.
            name: shortened(self.name.as_deref().unwrap_or("unnamed"), NAME_BYTES),
            activities: self.activities,
            capacity: self.capacity,
            silence,
            holding: self.holding.into_iter().collect(),
        })
    }
}

/// The first of the activities that the caller's token is not for.
fn forbidden<'a>(caller: &Caller, activities: &'a [String]) -> Option<&'a String> {
    let allowed = caller.access.permit()?.activities.as_deref().unwrap_or_default();
    activities.iter().find(|activity| !allowed.contains(activity))
}

fn call_of((number, context): &(u64, Context)) -> Value {
    let call = context.call();
    Value::object([
        ("call", (*number).into()),
        ("activity", (*call.activity).into()),
        ("input", call.input.clone()),
        ("key", context.idempotency_key().into()),
        ("attempt", call.attempt.into()),
        ("tenant", context.tenant().into()),
        ("instance", context.instance().into()),
        ("workflow", context.workflow().into()),
        ("task", context.task().into()),
        ("progress", call.progress.clone()),
        ("traceparent", context.traceparent().into()),
    ])
}

fn line_of(orders: &Orders) -> String {
    let calls = (!orders.calls.is_empty()).then(|| ("calls", orders.calls.iter().map(call_of).collect()));
    let cancel =
        (!orders.cancel.is_empty()).then(|| ("cancel", orders.cancel.iter().map(|call| Value::from(*call)).collect()));
    Value::object(calls.into_iter().chain(cancel)).to_json() + "\n"
}

pub(crate) async fn connect(
    service: State,
    caller: Caller,
    Path(id): Path<String>,
    _: Query<NoOptions>,
    body: Body<OFFER_BYTES>,
) -> ApiResult {
    let offer = parse::<Offered>(&body.0)?.checked(&id)?;
    if let Some(activity) = forbidden(&caller, &offer.activities) {
        let allowed = listed(caller.access.permit().into_iter().flat_map(|permit| permit.activities.iter().flatten()));
        let activity = shortened(activity, NAME_BYTES);
        return Err(ApiError::new(403, format!("this token is not for the activity `{activity}`, only for {allowed}")));
    }
    let link = caller.tenant.connect_worker(id, &offer)?;

    let greeting = json!({"host": service.runtime.host_id()}).to_string() + "\n";
    let next = |link: WorkerLink| async {
        let orders = tokio::time::timeout(LINE_EVERY, link.next()).await.unwrap_or_else(|_| Some(Orders::default()))?;
        Some((line_of(&orders), link))
    };
    let end = async move {
        tokio::select! {
            () = service.runtime.done_with_requests() => {}
            () = service.end_of(&caller.credential) => {}
        }
    };
    let lines = stream::iter([greeting]).chain(stream::unfold(link, next)).take_until(end);
    // nginx would otherwise hold lines back.
    let headers = [(CONTENT_TYPE.as_str(), "application/x-ndjson"), ("x-accel-buffering", "no")];
    Ok((headers, axum::body::Body::from_stream(lines.map(Ok::<_, Infallible>))).into_response())
}

pub(crate) async fn report(
    caller: Caller,
    Path(id): Path<String>,
    _: Query<NoOptions>,
    body: Body<REPORT_BYTES>,
) -> ApiResult {
    let read = |body: &[u8]| {
        let Report { calls, leaving } = parse(body)?;
        Ok((calls.into_iter().map(CallReport::from).collect(), leaving))
    };
    let (calls, is_leaving) = body.parse(read).await?;
    let is_allowed = |activities: &[String]| forbidden(&caller, activities).is_none();
    match caller.tenant.hear_worker(id, &is_allowed, calls, is_leaving) {
        Some(refused) => Ok(Json(json!({ "refused": refused })).into_response()),
        None => Err(ApiError::new(421, "this host does not have that worker")),
    }
}
