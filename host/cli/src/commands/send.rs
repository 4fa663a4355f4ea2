//! `send` and `ask`: an event, and a request whose reply is waited for.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use http::StatusCode;
use serde::Deserialize;
use windlass::{Asked, CloudEvent, Diagnostic, Hosting, Runtime, Span, Value};

use super::hosting::{carry_out, is_busy, with_a_host};
use super::operate::instance_route;
use crate::args::Event;
use crate::client::{Answer, Client, Route};
use crate::failure::Outcome;
use crate::place::{Place, json_argument};
use crate::render::{count, note, safe, say, say_json};

/// The service waits no longer than this. A longer wait sends the same request again.
const LONGEST_POLL: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const NOT_TAKEN: &str = "urn:windlass:request-not-taken";
const UNANSWERED: &str = "urn:windlass:request-unanswered";

impl Event {
    fn read(self) -> Outcome<CloudEvent> {
        let whole = self.event.map(|event| json_argument("--event", &event)).transpose()?;
        let data = self.data.map(|data| json_argument("--data", &data)).transpose()?;
        let defaults = CloudEvent::new("-", "/windlass/cli", Value::Null).map_err(Diagnostic::new)?;
        let defaults = ["id", "source"].map(|attribute| (attribute.into(), Value::from(defaults.text(attribute))));
        let given =
            [("type", self.event_type), ("source", self.source), ("subject", self.subject), ("id", self.event_id)];
        let given =
            given.into_iter().map(|(attribute, text)| (attribute, text.map(Value::from))).chain([("data", data)]);
        let written = whole
            .iter()
            .filter_map(Value::as_object)
            .flat_map(|members| members.iter())
            .map(|(name, value)| (name.clone(), value.clone()));
        let members = defaults
            .into_iter()
            .chain(written)
            .chain(given.filter_map(|(attribute, value)| Some((attribute.into(), value?))));
        Ok(CloudEvent::try_from(Value::object::<windlass::Text>(members)).map_err(Diagnostic::new)?)
    }
}

pub async fn send(
    place: &Place,
    client: &Client,
    id: Option<String>,
    workflow: Option<String>,
    event: Event,
) -> Outcome<()> {
    let event = event.read()?;
    let route = match (&id, &workflow) {
        (Some(id), Some(workflow)) => Route::new(&["workflows", workflow, "events"]).with("id", Some(id)),
        (Some(id), None) => instance_route(id, &["events"])?,
        (None, _) => Route::new(&["events"]),
    };
    let receipt: serde_json::Value = client.post_until_answered(route, event.envelope().to_json()).await?.json()?;
    match receipt["recipients"].as_u64().unwrap_or(0) {
        _ if place.global.json => say_json(&receipt)?,
        _ if receipt["duplicate"] == true => say("this event was sent before")?,
        _ if receipt["started"] == true => say(format!("started {} with this event", safe(&id.unwrap_or_default())))?,
        recipients => say(format!("sent to {}", count(recipients, "instance")))?,
    }
    carry_out(place, client).await
}

pub async fn ask(place: &Place, client: &Client, id: &str, wait: Duration, event: Event) -> Outcome {
    let event = event.read()?;
    let route = instance_route(id, &["requests"])?;
    let converse = async |host: Option<&Runtime>| {
        let began = Instant::now();
        let asked = ask_for(client, &route, &event, wait).await?;
        let status = report(&asked, &event, wait, place.global.json)?;
        if let Some(host) = host {
            let tenant = host.tenant(place.global.tenant.as_deref().unwrap_or(host.name()));
            // What follows the reply would otherwise wait for the next host.
            while began.elapsed() < wait && is_busy(&tenant.instance(id).summary().await?, host.now()) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        Ok(status)
    };
    with_a_host(place, client, Hosting::WithoutSchedules, converse).await
}

async fn ask_for(client: &Client, route: &Route, event: &CloudEvent, mut left: Duration) -> Outcome<Asked> {
    loop {
        let poll = left.min(LONGEST_POLL);
        left -= poll;
        let route = route.clone().with("wait", Some(Span(poll)));
        let asked = interpret(&client.post_until_answered(route, event.envelope().to_json()).await?)?;
        if left.is_zero() || !matches!(asked, Asked::Taken | Asked::NotTaken) {
            return Ok(asked);
        }
    }
}

/// The service's own errors have no type, which tells them from a workflow's refusal with the same status.
fn interpret(answer: &Answer) -> Outcome<Asked> {
    #[derive(Deserialize)]
    struct Replied {
        reply: Value,
    }
    match answer.status {
        StatusCode::OK => Ok(Asked::Reply(answer.body::<Replied>()?.reply)),
        StatusCode::ACCEPTED => Ok(Asked::Taken),
        _ => match answer.problem_type().as_deref() {
            Some(NOT_TAKEN) => Ok(Asked::NotTaken),
            Some(UNANSWERED) => Ok(Asked::Unanswered),
            Some(_) => Ok(Asked::Refused(answer.body()?)),
            None => Err(answer.failure()),
        },
    }
}

fn report(asked: &Asked, event: &CloudEvent, wait: Duration, as_json: bool) -> Outcome {
    let wait = Span(wait);
    let (outcome, status, remark) = match asked {
        Asked::Reply(_) => ("replied", 0, None),
        Asked::Refused(problem) => ("refused", 5, Some(format!("the workflow refused the request: {problem}"))),
        Asked::NotTaken => {
            let remark = format!("nothing took the request within {wait}; it will never apply, and may be sent again");
            ("notTaken", 6, Some(remark))
        }
        Asked::Unanswered => {
            ("unanswered", 7, Some("the instance took the request, and ended without answering".into()))
        }
        _ => {
            let id = event.text("id");
            let remark = format!(
                "the instance took the request, and has not answered within {wait}; to wait on, ask again with --event-id {id}"
            );
            ("taken", 4, Some(remark))
        }
    };
    let said = match asked {
        Asked::Reply(reply) => Some(("reply", reply.clone())),
        Asked::Refused(problem) => Some(("problem", problem.clone().into())),
        _ => None,
    };

    if as_json {
        let about = [("outcome", outcome.into()), ("id", event.text("id").into())];
        say_json(&Value::object(about.into_iter().chain(said)))?;
        return Ok(ExitCode::from(status));
    }
    if let Some((_, said)) = said {
        say_json(&said)?;
    }
    if let Some(remark) = remark {
        note(safe(&remark));
    }
    Ok(ExitCode::from(status))
}
