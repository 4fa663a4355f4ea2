//! `deploy`, `rollback` and `undeploy`, and the lists of what is deployed.

use std::path::PathBuf;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use windlass::project::{Gathered, StoreLocation};
use windlass::{Change, ChangeKind, Deployed, DeploymentView, Diagnostic, ScheduleView, SledStore, Subject};

use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::files::named_workflows;
use crate::place::Place;
use crate::render::{note, patiently, safe, say, say_json, short_digest, table_under, time};

pub fn warn_of_quick_builds(gathered: &Gathered) {
    for name in gathered.quickly_built() {
        note(format!("note: `{name}` has edits from `serve --watch`, and runs faster after `windlass build`"));
    }
}

pub async fn deploy(place: &Place, files: &[PathBuf], dry_run: bool) -> Outcome {
    let gathered = place.project.gather(&named_workflows(files)?)?;
    if gathered.files.iter().all(|file| Some(&**file) == place.project.config_file()) {
        return Err(Diagnostic::new("there are no workflows here")
            .help("name a file, or run this in a project")
            .into());
    }
    warn_of_quick_builds(&gathered);
    // Neither a refusal nor a dry run may leave a new store behind.
    let is_new_store = place.global.server.is_none()
        && matches!(place.store()?, StoreLocation::Sled(folder) if !SledStore::exists(&folder));
    if is_new_store && place.global.tenant.is_none() {
        patiently("checking and compiling", gathered.check(&mut place.builder())).await?;
    }
    let body = serde_json::json!(gathered.into_bundle()?).to_string();
    let client =
        if is_new_store && dry_run { Client::in_memory(place).await? } else { Client::open(place, true).await? };

    let route = Route::new(&["deployments"]).flag("dryRun", dry_run);
    let deployed = patiently("checking and compiling", client.post::<Deployed>(route, body)).await;
    client.close().await;
    let deployed = deployed?;
    if place.global.json {
        say_json(&deployed)?;
    } else {
        say(format!("{} {}", if dry_run { "would deploy" } else { "deployed" }, safe(&deployed.digest)))?;
        report(&deployed.changes)?;
        note_stopped_schedules(&deployed);
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn roll_back(place: &Place, client: &Client, digest: Option<String>, dry_run: bool) -> Outcome<()> {
    let project = place.project.name().filter(|_| digest.is_none());
    let route = Route::new(&["rollback"]).with("digest", digest).with("project", project).flag("dryRun", dry_run);
    let deployed: Deployed = client.post(route, String::new()).await?;
    if place.global.json {
        return Ok(say_json(&deployed)?);
    }
    let verb = if dry_run { "would roll" } else { "rolled" };
    say(safe(&format!("{verb} {} back to {}", deployed.project, deployed.digest)))?;
    report(&deployed.changes)?;
    note_stopped_schedules(&deployed);
    Ok(())
}

fn note_stopped_schedules(deployed: &Deployed) {
    for id in &deployed.stopped_schedules {
        note(format!("a cancelled schedule stays stopped; `windlass resume '{}'` starts it", safe(id)));
    }
}

pub async fn undeploy(client: &Client, workflow: &str, dry_run: bool, as_json: bool) -> Outcome<()> {
    #[derive(Deserialize, Serialize)]
    struct Undeployed {
        changes: Vec<Change>,
    }
    let route = Route::new(&["workflows", workflow]).flag("dryRun", dry_run);
    let undeployed: Undeployed = client.delete(route).await?.json()?;
    if as_json {
        return Ok(say_json(&undeployed)?);
    }
    say(format!("{} {}", if dry_run { "would undeploy" } else { "undeployed" }, safe(workflow)))?;
    report(&undeployed.changes)
}

fn report(changes: &[Change]) -> Outcome<()> {
    if changes.is_empty() {
        say("  nothing changes")?;
    }
    for change in changes {
        say(format!("  {}", safe(&change.to_string())))?;
    }
    let leaves_some_behind = |change: &Change| {
        change.live_instances > 0 && change.change != ChangeKind::Removed && change.subject != Subject::Grant
    };
    if changes.iter().any(leaves_some_behind) {
        note("live instances keep their own deployment; `windlass migrate` moves them");
    }
    Ok(())
}

pub async fn deployments(client: &Client, as_json: bool) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Listed {
        deployments: Vec<DeploymentView>,
    }
    let Listed { deployments } = client.get(Route::new(&["deployments"])).await?;
    if as_json {
        return Ok(say_json(&deployments)?);
    }
    let row = |deployment: &DeploymentView| {
        let state = match (deployment.in_force, deployment.rolled_back) {
            (true, _) => "in force",
            (false, true) => "rolled back",
            (false, false) => "replaced",
        };
        [
            short_digest(&deployment.digest).into(),
            deployment.project.clone(),
            time(deployment.deployed_at),
            deployment.by.clone().unwrap_or_default(),
            state.into(),
            deployment.live_instances.to_string(),
            deployment.workflows.join(", "),
        ]
    };
    let heading = ["DIGEST", "PROJECT", "DEPLOYED", "BY", "STATE", "LIVE", "WORKFLOWS"];
    Ok(say(table_under(heading, deployments.iter().map(row)))?)
}

pub async fn schedules(client: &Client, as_json: bool) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Listed {
        schedules: Vec<ScheduleView>,
    }
    let Listed { schedules } = client.get(Route::new(&["schedules"])).await?;
    if as_json {
        return Ok(say_json(&schedules)?);
    }
    let row = |schedule: &ScheduleView| {
        [
            schedule.workflow.clone(),
            format!("{:?}", schedule.state).to_lowercase(),
            schedule.next_run.map(time).unwrap_or_default(),
            schedule.timezone.clone(),
            schedule.id.clone(),
            schedule.schedule.to_json(),
        ]
    };
    Ok(say(table_under(["WORKFLOW", "STATE", "NEXT", "ZONE", "ID", "SCHEDULE"], schedules.iter().map(row)))?)
}
