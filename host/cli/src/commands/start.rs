//! `start` and `rerun`, and waiting for what they start.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use windlass::{Hosting, InstanceView, Runtime, Span};

use super::hosting::{conclude, exit_status, with_a_host};
use super::operate::instance_route;
use crate::args::{Launch, Rerun};
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::place::{Place, json_argument};
use crate::render::history::task_names;
use crate::render::{note, safe, say, say_json};

const LONGEST_POLL: Duration = Duration::from_secs(30);

#[derive(Serialize)]
struct Started {
    #[serde(flatten)]
    view: InstanceView,
    /// Of a rerun.
    #[serde(skip_serializing_if = "Option::is_none")]
    undone: Option<Vec<String>>,
}

pub async fn start(place: &Place, client: &Client, launch: Launch) -> Outcome {
    let input = launch.start.input.map(|input| json_argument("--input", &input)).transpose()?;
    let route = Route::new(&["workflows", &launch.workflow, "instances"])
        .with("id", launch.start.id)
        .with("reuse", launch.reuse)
        .with("at", launch.at);
    let answer = client.post_until_answered(route, input.map(|input| input.to_json()).unwrap_or_default()).await?;
    follow(place, client, Started { view: answer.json()?, undone: None }, launch.until_the_end.wait).await
}

pub async fn rerun(place: &Place, client: &Client, rerun: Rerun) -> Outcome {
    #[derive(Deserialize)]
    struct Compensated {
        undone: Vec<String>,
    }

    // The id is what makes a repeat of the request harmless.
    let id = rerun.id.unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
    let route = instance_route(&rerun.source, &["rerun"])?
        .with("from", Some(rerun.from))
        .with("id", Some(id))
        .flag("latest", rerun.latest);
    let answer = client.post_until_answered(route, String::new()).await?;
    let Compensated { undone } = answer.json()?;
    if !undone.is_empty() && !place.global.json {
        let tasks = itertools::join(undone.iter().map(|path| task_names(path)), ", ");
        note(safe(&format!(
            "warning: {} had undone {tasks}; the rerun does not do again what comes before its first task",
            rerun.source
        )));
    }
    follow(place, client, Started { view: answer.json()?, undone: Some(undone) }, rerun.until_the_end.wait).await
}

/// Prints the instance, or with `wait` how it ends.
async fn follow(place: &Place, client: &Client, mut started: Started, wait: Option<Span>) -> Outcome {
    let Some(Span(wait)) = wait else {
        if place.global.json {
            say_json(&started)?;
        } else {
            say(safe(&started.view.id))?;
        }
        let has_no_host = client.own_runtime().is_some_and(|own| own.store().folder().is_some());
        if has_no_host && !started.view.status.is_settled() {
            note("no host is running; `windlass serve` will run it");
        }
        return Ok(ExitCode::SUCCESS);
    };

    let give_up = Instant::now() + wait;
    let view = &mut started.view;
    let settle = async |_: Option<&Runtime>| {
        while (view.has_mail || !view.status.is_settled()) && Instant::now() < give_up {
            let poll = Span(give_up.saturating_duration_since(Instant::now()).min(LONGEST_POLL));
            *view = client.get(Route::new(&["instances", &view.id]).with("wait", Some(poll))).await?;
        }
        Ok(())
    };
    with_a_host(place, client, Hosting::WithoutSchedules, settle).await?;

    let view = &started.view;
    if !view.status.is_settled() {
        note(format!("instance {} is still {}", safe(&view.id), view.status));
    }
    if place.global.json { Ok(say_json(&started).map(|()| exit_status(view.status))?) } else { conclude(view) }
}
