//! What the commands that host instances for a while have in common.

use std::process::ExitCode;
use std::time::Duration;

use tokio::task::JoinHandle;
use windlass::{Hosting, InstanceSummary, InstanceView, Runtime, Selector, ServiceHost, Status, Time, Tracked};

use crate::client::Client;
use crate::failure::Outcome;
use crate::place::Place;
use crate::render::history::describe;
use crate::render::{note, patiently, say_json};

/// Lets other commands reach a sled folder that this process holds, until the runtime shuts down.
pub fn open_to_other_commands(runtime: &Runtime) -> Option<JoinHandle<()>> {
    let serving = ServiceHost::with_token(runtime.clone(), "").serve_locally();
    serving
        .inspect_err(|error| {
            note(format!("warning: other commands cannot reach the store while this one runs: {error}"))
        })
        .ok()
        .map(tokio::spawn)
}

pub async fn shut_down(runtime: Runtime, serving: impl IntoIterator<Item = JoinHandle<()>>) {
    runtime.shutdown().await;
    for task in serving {
        drop(task.await);
    }
}

/// Shows a step on standard error as it is committed.
pub fn show_step(tracked: &Tracked) {
    let workflow = tracked.workflow.split_once('.').map_or(&*tracked.workflow, |(_, name)| name);
    note(format!("{}  {workflow:<8} {}", tracked.entry.at.format("%H:%M:%S%.3f"), describe(&tracked.entry)));
}

/// Whether a host has something to do for it now.
pub fn is_busy(instance: &InstanceSummary, now: Time) -> bool {
    let is_due = instance.wake_at.map_or(instance.status.is_busy(), |due| due <= now);
    instance.has_mail || is_due && instance.blocked.is_none()
}

/// The instances that have not ended and started at or after `since`.
pub async fn live_since(runtime: &Runtime, since: Time) -> Outcome<Vec<InstanceSummary>> {
    let statuses = Status::ALL.into_iter().filter(|status| !status.has_ended()).collect();
    let (selector, mut live, mut after) =
        (Selector { statuses, since: Some(since), ..Selector::default() }, Vec::new(), None);
    loop {
        let page = runtime.list(&selector, after, 1000).await?;
        live.extend(page.instances);
        after = page.next;
        if after.is_none() {
            return Ok(live);
        }
    }
}

/// Waits until the runtime has found nothing to do for a moment.
pub async fn come_to_rest(runtime: &Runtime) {
    let (mut saves, mut quiet_looks) = (0, 0);
    while quiet_looks < 5 {
        tokio::time::sleep(Duration::from_millis(20)).await;
        runtime.look_for_work().await;
        let load = runtime.load();
        let is_quiet =
            load.running == 0 && load.counters.saves == saves && load.gates.iter().all(|gate| gate.queued == 0);
        (saves, quiet_looks) = (load.counters.saves, if is_quiet { quiet_looks + 1 } else { 0 });
    }
}

/// Prints an instance's output or problem, and returns the exit status that goes with it.
pub fn conclude(view: &InstanceView) -> Outcome {
    match &view.error {
        _ if view.status == Status::Completed => say_json(&view.output)?,
        Some(problem) => say_json(problem)?,
        None => {}
    }
    Ok(exit_status(view.status))
}

pub fn exit_status(status: Status) -> ExitCode {
    match status {
        Status::Completed => 0,
        Status::Faulted | Status::Cancelled => 1,
        Status::Suspended => 3,
        _ => 4,
    }
    .into()
}

/// If no host runs on the store, this process is one for as long as `work` takes.
pub async fn with_a_host<T>(
    place: &Place,
    client: &Client,
    hosting: Hosting,
    work: impl AsyncFnOnce(Option<&Runtime>) -> Outcome<T>,
) -> Outcome<T> {
    let Some(own) = client.own_runtime() else { return work(None).await };
    if own.store().folder().is_none() && own.hosts().await?.iter().any(|host| host.live) {
        return work(None).await;
    }
    let builder = place.project.add_tenants_without_tokens(place.builder());
    let host = builder.shared_store(own.store().clone()).hosting(hosting).start().await?;
    let serving = open_to_other_commands(&host);
    let result = work(Some(&host)).await;
    shut_down(host, serving).await;
    result
}

/// Has the commands and events that were just stored carried out, unless a running host does that.
pub async fn carry_out(place: &Place, client: &Client) -> Outcome<()> {
    let rest = async |host: Option<&Runtime>| {
        if let Some(host) = host {
            patiently("no host is running, so this command runs the instances until they are idle", come_to_rest(host))
                .await;
        }
        Ok(())
    };
    with_a_host(place, client, Hosting::Addressed, rest).await
}
