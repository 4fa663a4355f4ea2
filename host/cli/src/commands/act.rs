//! `cancel`, `terminate`, `suspend`, `resume` and `purge`, by id or by selector.

use std::process::ExitCode;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;
use windlass::{Affected, Time};

use super::hosting::carry_out;
use super::operate::instance_route;
use crate::args::Targets;
use crate::client::{Client, Route};
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{Progress, count, note, safe, say, say_json};

pub async fn act(place: &Place, client: &Client, action: &str, targets: &Targets, flag: Option<&str>) -> Outcome {
    let options = |route: Route| route.flag(flag.unwrap_or_default(), flag.is_some()).flag("dryRun", targets.dry_run);
    let mut affected = Affected::default();
    let mut refusals = Vec::new();
    for id in &targets.ids {
        match client.post(options(instance_route(id, &[action])?), String::new()).await {
            Ok(one) => affected.append(one),
            Err(failure) => refusals.push(failure),
        }
    }
    if targets.ids.is_empty() {
        let catches_up = matches!(action, "cancel" | "terminate") && !targets.dry_run;
        affected = act_on_selection(client, options(targets.route(action)), catches_up).await?;
    }

    if place.global.json {
        say_json(&json!({
            "action": action,
            "dryRun": targets.dry_run,
            "count": affected.ids.len(),
            "ids": affected.ids,
            "skipped": affected.skipped,
            "notes": affected.notes,
        }))?;
    } else if targets.dry_run || !affected.ids.is_empty() || refusals.is_empty() {
        report(action, &affected, targets.dry_run)?;
    }
    if !targets.dry_run && action != "purge" && !affected.ids.is_empty() {
        carry_out(place, client).await?;
    }
    Failure::if_any(refusals).map(|()| ExitCode::SUCCESS)
}

impl Targets {
    /// The route of an action on the selection.
    pub fn route(&self, action: &str) -> Route {
        self.selector.add_to(Route::new(&["actions", action])).flag("all", self.all)
    }
}

/// Pages go from newest to oldest, so they miss the children that start meanwhile. Catching up finds those.
async fn act_on_selection(client: &Client, route: Route, catches_up: bool) -> Outcome<Affected> {
    let began = if catches_up { Some(service_time(client).await?) } else { None };
    let progress = Progress::new();
    let mut affected: Affected = client.post(route.clone(), String::new()).await?;
    while affected.next.is_some() {
        progress.update(|| format!("{} so far", count(affected.ids.len(), "instance")));
        affected.append(client.post(route.clone().with("after", affected.next), String::new()).await?);
    }
    if let Some(began) = began {
        affected.append(client.post(route.with("catchUpSince", Some(began.to_rfc3339())), String::new()).await?);
        affected.ids = affected.ids.into_iter().unique().collect();
    }
    Ok(affected)
}

async fn service_time(client: &Client) -> Outcome<Time> {
    #[derive(Deserialize)]
    struct Access {
        now: Time,
    }
    Ok(client.get::<Access>(Route::new(&["access"])).await?.now)
}

fn report(action: &str, affected: &Affected, dry_run: bool) -> Outcome<()> {
    let instances = count(affected.ids.len(), "instance");
    if dry_run {
        affected.ids.iter().try_for_each(|id| say(safe(id)))?;
        note(format!("would {action} {instances}"));
    } else if action == "purge" {
        say(format!("purged {instances}"))?;
    } else {
        say(format!("asked {instances} to {action}"))?;
    }
    for skipped in &affected.skipped {
        let subject = if skipped.count == 1 { "it" } else { "each" };
        note(format!("skipped {}: {subject} {}", count(skipped.count, "instance"), safe(&skipped.reason)));
    }
    affected.notes.iter().for_each(|remark| note(format!("note: {}", safe(remark))));
    Ok(())
}
