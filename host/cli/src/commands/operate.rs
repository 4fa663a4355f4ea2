//! The operator's commands. They all go through the HTTP API, wherever the store is.

use std::process::ExitCode;

use super::{act, console, deploy, hosts, look, migrate, send, start, tenants, token, transfer};
use crate::args::{Operation, PluginCommand, Selection, TenantCommand};
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::place::Place;

pub async fn operate(place: &Place, operation: Operation) -> Outcome {
    if let Operation::Deploy { files, dry_run } = &operation {
        return deploy::deploy(place, files, *dry_run).await;
    }
    let creates = matches!(
        operation,
        Operation::Tenant(TenantCommand::Create { .. }) | Operation::Plugin(PluginCommand::Install(_))
    );
    let client = Client::open(place, creates).await?;
    let result = dispatch(place, &client, operation).await;
    client.close().await;
    result
}

async fn dispatch(place: &Place, client: &Client, operation: Operation) -> Outcome {
    let as_json = place.global.json;
    let done = |result: Outcome<()>| result.map(|()| ExitCode::SUCCESS);
    match operation {
        Operation::Deploy { .. } => Ok(ExitCode::SUCCESS),
        Operation::Deployments => done(deploy::deployments(client, as_json).await),
        Operation::Rollback { digest, dry_run } => done(deploy::roll_back(place, client, digest, dry_run).await),
        Operation::Undeploy { workflow, dry_run } => done(deploy::undeploy(client, &workflow, dry_run, as_json).await),
        Operation::Schedules => done(deploy::schedules(client, as_json).await),
        Operation::Start(launch) => start::start(place, client, launch).await,
        Operation::Rerun(rerun) => start::rerun(place, client, rerun).await,
        Operation::List { selector, limit, .. } => done(look::list(client, &selector, limit, as_json).await),
        Operation::Show { id } => done(look::show(client, &id, as_json).await),
        Operation::History { id, full } => done(look::history(client, &id, full, as_json).await),
        Operation::Query { id, name } => done(look::query(client, &id, &name).await),
        Operation::Send { id, workflow, event } => done(send::send(place, client, id, workflow, event).await),
        Operation::Ask { id, wait, event } => send::ask(place, client, &id, wait.0, event).await,
        Operation::Cancel(targets) => act::act(place, client, "cancel", &targets, None).await,
        Operation::Terminate(targets) => act::act(place, client, "terminate", &targets, None).await,
        Operation::Suspend(targets) => act::act(place, client, "suspend", &targets, None).await,
        Operation::Resume { targets, latest } => {
            act::act(place, client, "resume", &targets, latest.then_some("latest")).await
        }
        Operation::Migrate { targets, map, to } => migrate::migrate(place, client, &targets, &map, &to).await,
        Operation::Purge { targets, force } => {
            act::act(place, client, "purge", &targets, force.then_some("force")).await
        }
        Operation::Console { url } => done(console::console(place, client, url.as_deref()).await),
        Operation::Token(command) => done(token::token(client, command, as_json).await),
        Operation::Tenant(command) => done(tenants::tenant(client, command, as_json).await),
        Operation::Plugin(command) => done(tenants::plugin(client, command, as_json).await),
        Operation::Hosts => done(hosts::hosts(client, as_json).await),
        Operation::Compact => done(hosts::compact(client, as_json).await),
        Operation::Export { file } => done(transfer::export(client, &file, as_json).await),
    }
}

pub fn instance_route(id: &str, rest: &[&str]) -> Outcome<Route> {
    windlass::check_instance_id(id)?;
    Ok(Route::new(&[&["instances", id], rest].concat()))
}

impl Selection {
    pub fn add_to(&self, route: Route) -> Route {
        let statuses = Some(itertools::join(&self.status, ",")).filter(|statuses| !statuses.is_empty());
        let route =
            route.with("workflow", self.workflow.as_ref()).with("status", statuses).with("task", self.task.as_ref());
        route
            .with("errorType", self.error_type.as_ref())
            .with_each("label", &self.label)
            .with("since", self.since.as_ref())
            .with("before", self.before.as_ref())
    }
}
