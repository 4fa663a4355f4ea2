//! `cancel`, `terminate`, `suspend`, `resume` and `purge`, by id or by selector.

use std::process::ExitCode;

use windlass::Affected;

use super::operate::{carry_out, instance_route};
use crate::args::Targets;
use crate::client::{Client, Route};
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{Progress, count, note, safe, say, say_json};

pub async fn act(place: &Place, client: &Client, action: &str, targets: &Targets, latest: bool) -> Outcome {
    let options = |route: Route| route.flag("latest", latest).flag("dryRun", targets.dry_run);
    let (mut ids, mut refusals, mut status) = (Vec::new(), Vec::new(), 0);
    for id in &targets.ids {
        match client.post::<Affected>(options(instance_route(id, &[action])?), String::new()).await {
            Ok(affected) => ids.extend(affected.ids),
            Err(failure) => {
                status = status.max(failure.status);
                refusals.extend(failure.diagnostics);
            }
        }
    }
    let (mut after, progress) = (None, Progress::new());
    while targets.ids.is_empty() {
        let route = options(targets.selector.add_to(Route::new(&["actions", action])))
            .flag("all", targets.all)
            .with("after", after);
        let page: Affected = client.post(route, String::new()).await?;
        ids.extend(page.ids);
        progress.update(|| format!("{} so far", count(ids.len(), "instance")));
        after = page.next;
        if after.is_none() {
            break;
        }
    }

    let instances = count(ids.len(), "instance");
    if place.global.json {
        say_json(&serde_json::json!({"action": action, "dryRun": targets.dry_run, "count": ids.len(), "ids": ids}))?;
    } else if targets.dry_run {
        ids.iter().try_for_each(|id| say(safe(id)))?;
        note(format!("would {action} {instances}"));
    } else if !ids.is_empty() || refusals.is_empty() {
        say(if action == "purge" { format!("purged {instances}") } else { format!("asked {instances} to {action}") })?;
    }
    if !targets.dry_run && action != "purge" && !ids.is_empty() {
        carry_out(place, client).await?;
    }
    if refusals.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(Failure { diagnostics: refusals, status }) }
}
