//! `migrate`: move instances to the newest deployment, and say which do not fit.

use std::process::ExitCode;

use itertools::Itertools;
use serde_json::json;
use windlass::Migrated;

use super::operate::instance_route;
use crate::args::Targets;
use crate::client::{Client, Route};
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{Progress, count, note, patiently, safe, say, say_json, short_digest};

const MOST_NAMED: usize = 10;

pub async fn migrate(place: &Place, client: &Client, targets: &Targets, renames: &[String], to: &[String]) -> Outcome {
    let options = |route: Route| route.with_each("map", renames).with_each("to", to).flag("dryRun", targets.dry_run);
    let mut migrated = Migrated::default();
    let mut failures = Vec::new();
    for id in targets.ids.iter().unique() {
        let route = options(instance_route(id, &["migrate"])?);
        match patiently("waiting for the instance's host", client.post(route, String::new())).await {
            Ok(one) => migrated.append(one),
            Err(failure) => failures.push(failure),
        }
    }
    if targets.ids.is_empty() {
        migrated = migrate_selection(client, options(targets.route("migrate"))).await?;
    }

    if place.global.json {
        say_json(&json!({
            "action": "migrate",
            "dryRun": targets.dry_run,
            "count": migrated.ids.len(),
            "ids": migrated.ids,
            "deployments": migrated.deployments,
            "current": migrated.current,
            "pending": migrated.pending,
            "refused": migrated.refused,
        }))?;
    } else if seen(&migrated) > 0 || failures.is_empty() {
        report(&migrated, targets.dry_run)?;
    }
    Failure::if_any(failures)?;
    Ok(exit_status(&migrated))
}

async fn migrate_selection(client: &Client, route: Route) -> Outcome<Migrated> {
    let progress = Progress::new();
    let mut migrated: Migrated = client.post(route.clone(), String::new()).await?;
    while migrated.next.is_some() {
        progress.update(|| {
            format!("{} so far, of which {} do not fit", count(seen(&migrated), "instance"), misfits(&migrated))
        });
        migrated.append(client.post(route.clone().with("after", migrated.next), String::new()).await?);
    }
    Ok(migrated)
}

fn misfits(migrated: &Migrated) -> usize {
    migrated.refused.iter().map(|unmoved| unmoved.ids.len()).sum()
}

fn seen(migrated: &Migrated) -> u64 {
    (migrated.ids.len() + migrated.pending.len() + misfits(migrated)) as u64 + migrated.current
}

fn exit_status(migrated: &Migrated) -> ExitCode {
    if !migrated.refused.is_empty() {
        ExitCode::from(2)
    } else if !migrated.pending.is_empty() {
        ExitCode::from(4)
    } else {
        ExitCode::SUCCESS
    }
}

fn some_of(ids: &[String]) -> String {
    let named = safe(&ids.iter().take(MOST_NAMED).join(", "));
    match ids.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more, which --json lists"),
    }
}

fn report(migrated: &Migrated, dry_run: bool) -> Outcome<()> {
    let moved = count(migrated.ids.len(), "instance");
    if dry_run {
        migrated.ids.iter().try_for_each(|id| say(safe(id)))?;
        note(format!("would migrate {moved}"));
        if !migrated.deployments.is_empty() {
            let options = migrated.deployments.iter().map(|digest| format!("--to {}", short_digest(digest))).join(" ");
            note(format!("`{}` keeps the migration to what was checked here", safe(&options)));
        }
    } else {
        say(format!("migrated {moved}"))?;
    }
    if migrated.current > 0 {
        note(format!("{} had the newest deployment already", count(migrated.current, "instance")));
    }
    if !migrated.pending.is_empty() {
        let pending = count(migrated.pending.len(), "instance");
        note(format!("{pending} will move once a host answers\n  {}", some_of(&migrated.pending)));
    }
    for unmoved in &migrated.refused {
        let instances = count(unmoved.ids.len(), "instance");
        note(format!("{instances} cannot move: {}\n  {}", safe(&unmoved.reason), some_of(&unmoved.ids)));
    }
    Ok(())
}
