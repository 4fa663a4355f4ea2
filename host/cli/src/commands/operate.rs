//! The operator's commands. They all go through the HTTP API, wherever the store is.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::Deserialize;
use windlass::{
    CloudEvent, Deployed, Diagnostic, HistoryPage, HostView, Hosting, InstancePage, InstanceView, Span, Value,
};

use super::hosting::{come_to_rest, conclude, exit_status, open_to_other_commands, shut_down};
use super::{act, console, transfer};
use crate::args::{Event, Operation, Selection, Start};
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::files::named_workflows;
use crate::place::{Place, json_argument};
use crate::render::{self, count, note, patiently, safe, say, say_json, table, time};

const LISTED_BY_DEFAULT: usize = 100;
const LONGEST_POLL: Duration = Duration::from_secs(30);

pub async fn operate(place: &Place, operation: Operation) -> Outcome {
    if let Operation::Deploy { files, dry_run } = &operation {
        return deploy(place, files, *dry_run).await;
    }
    let (client, as_json) = (Client::open(place, false).await?, place.global.json);
    let done = |result: Outcome<()>| result.map(|()| ExitCode::SUCCESS);
    let result = match operation {
        Operation::Deploy { .. } => Ok(ExitCode::SUCCESS),
        Operation::Start { workflow, start: options, wait } => start(place, &client, &workflow, options, wait).await,
        Operation::List { selector, limit, .. } => done(list(&client, &selector, limit, as_json).await),
        Operation::Show { id } => done(show(&client, &id, as_json).await),
        Operation::History { id } => done(history(&client, &id, as_json).await),
        Operation::Send(event) => done(send(place, &client, event).await),
        Operation::Cancel(targets) => act::act(place, &client, "cancel", &targets, false).await,
        Operation::Terminate(targets) => act::act(place, &client, "terminate", &targets, false).await,
        Operation::Suspend(targets) => act::act(place, &client, "suspend", &targets, false).await,
        Operation::Resume { targets, latest } => act::act(place, &client, "resume", &targets, latest).await,
        Operation::Purge(targets) => act::act(place, &client, "purge", &targets, false).await,
        Operation::Console { url } => done(console::console(place, &client, url.as_deref()).await),
        Operation::Hosts => done(hosts(&client, as_json).await),
        Operation::Export { file } => done(transfer::export(&client, &file, as_json).await),
    };
    client.close().await;
    result
}

/// If no host runs on the store, this process is one for as long as `work` takes.
pub async fn with_a_host<T>(
    place: &Place,
    client: &Client,
    hosting: Hosting,
    work: impl AsyncFnOnce(Option<&windlass::Runtime>) -> Outcome<T>,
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
    let rest = async |host: Option<&windlass::Runtime>| {
        if let Some(host) = host {
            patiently("no host is running, so this command runs the instances until they are idle", come_to_rest(host))
                .await;
        }
        Ok(())
    };
    with_a_host(place, client, Hosting::Addressed, rest).await
}

async fn deploy(place: &Place, files: &[PathBuf], dry_run: bool) -> Outcome {
    let gathered = place.project.gather(&named_workflows(files)?)?;
    if gathered.files.iter().all(|file| Some(&**file) == place.project.config_file()) {
        return Err(Diagnostic::new("there are no workflows here")
            .help("name a file, or run this in a project")
            .into());
    }
    // A refusal must not leave a new store behind.
    let is_new_store = place.global.server.is_none()
        && matches!(place.store()?, windlass::project::StoreLocation::Sled(folder) if !windlass::SledStore::exists(&folder));
    if is_new_store && (place.global.tenant.is_none() || dry_run) {
        patiently("checking and compiling", gathered.check(&mut place.builder())).await?;
        if dry_run {
            note("it can be deployed");
            return Ok(ExitCode::SUCCESS);
        }
    }
    let (body, client) = (serde_json::json!(gathered.into_bundle()?).to_string(), Client::open(place, true).await?);
    let deployed = patiently(
        "checking and compiling",
        client.post::<Deployed>(Route::new(&["deployments"]).flag("dryRun", dry_run), body),
    )
    .await;
    client.close().await;
    let deployed = deployed?;
    if place.global.json {
        say_json(&deployed)?;
    } else {
        say(format!("{} {}", if dry_run { "would deploy" } else { "deployed" }, deployed.digest))?;
        let parts = deployed
            .workflows
            .iter()
            .map(|name| ("workflow", name))
            .chain(deployed.components.iter().map(|name| ("component", name)));
        say(table(parts.map(|(kind, name)| [String::new(), kind.into(), name.clone()])))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn start(place: &Place, client: &Client, workflow: &str, start: Start, wait: Option<Span>) -> Outcome {
    let input = start.input.map(|input| json_argument("--input", &input)).transpose()?;
    let route = Route::new(&["workflows", workflow, "instances"]).with("id", start.id);
    let mut view: InstanceView = client.post(route, input.map(|input| input.to_json()).unwrap_or_default()).await?;
    let Some(Span(wait)) = wait else {
        if place.global.json {
            say_json(&view)?
        } else {
            say(safe(&view.id))?
        }
        if client.own_runtime().is_some_and(|own| own.store().folder().is_some()) && !view.status.is_settled() {
            note("no host is running; `windlass serve` will run it");
        }
        return Ok(ExitCode::SUCCESS);
    };
    let give_up = Instant::now() + wait;
    let settle = async |_: Option<&windlass::Runtime>| {
        while (view.has_mail || !view.status.is_settled()) && Instant::now() < give_up {
            let poll = Span(give_up.saturating_duration_since(Instant::now()).min(LONGEST_POLL));
            view = client.get(Route::new(&["instances", &view.id]).with("wait", Some(poll))).await?;
        }
        Ok(())
    };
    with_a_host(place, client, Hosting::WithoutSchedules, settle).await?;
    if !view.status.is_settled() {
        note(format!("instance {} is still {}", safe(&view.id), view.status));
    }
    if place.global.json { Ok(say_json(&view).map(|()| exit_status(view.status))?) } else { conclude(&view) }
}

impl Selection {
    pub fn add_to(&self, route: Route) -> Route {
        let statuses = Some(itertools::join(&self.status, ",")).filter(|statuses| !statuses.is_empty());
        let route =
            route.with("workflow", self.workflow.as_ref()).with("status", statuses).with("task", self.task.as_ref());
        route
            .with("errorType", self.error_type.as_ref())
            .with("since", self.since.as_ref())
            .with("before", self.before.as_ref())
    }
}

async fn list(client: &Client, selector: &Selection, limit: Option<usize>, as_json: bool) -> Outcome<()> {
    let limit = limit.unwrap_or(if as_json { usize::MAX } else { LISTED_BY_DEFAULT });
    let (mut instances, mut after, progress) = (Vec::new(), None, render::Progress::new());
    while instances.len() < limit {
        let route = selector
            .add_to(Route::new(&["instances"]))
            .with("limit", Some((limit - instances.len()).min(1000)))
            .with("after", after);
        let page: InstancePage = client.get(route).await?;
        after = page.next;
        instances.extend(page.instances);
        progress.update(|| count(instances.len(), "instance"));
        if after.is_none() {
            break;
        }
    }
    if as_json {
        say_json(&instances)?
    } else {
        say(render::instance::list(&instances))?
    }
    if after.is_some() {
        note(format!("these are the newest {limit}; --limit shows more"));
    }
    Ok(())
}

async fn show(client: &Client, id: &str, as_json: bool) -> Outcome<()> {
    let view: InstanceView = client.get(instance_route(id, &[])?).await?;
    Ok(if as_json { say_json(&view) } else { say(render::instance::full(&view)) }?)
}

pub fn instance_route(id: &str, rest: &[&str]) -> Outcome<Route> {
    windlass::check_instance_id(id)?;
    Ok(Route::new(&[&["instances", id], rest].concat()))
}

async fn history(client: &Client, id: &str, as_json: bool) -> Outcome<()> {
    let (mut entries, mut from) = (Vec::new(), 0);
    loop {
        let page: HistoryPage = client.get(instance_route(id, &["history"])?.with("from", Some(from))).await?;
        from += page.entries.len() as u64;
        let is_last = from >= page.total || page.entries.is_empty();
        if as_json {
            entries.extend(page.entries);
        } else {
            let line = |entry: &windlass::Entry| {
                format!("{}  {}", entry.at.format("%Y-%m-%dT%H:%M:%S%.3fZ"), render::history::describe(entry))
            };
            say(itertools::join(page.entries.iter().map(line), "\n"))?;
        }
        if is_last {
            return if as_json { Ok(say_json(&entries)?) } else { Ok(()) };
        }
    }
}

async fn send(place: &Place, client: &Client, options: Event) -> Outcome<()> {
    let whole = options.event.map(|event| json_argument("--event", &event)).transpose()?;
    let data = options.data.map(|data| json_argument("--data", &data)).transpose()?;
    let defaults = CloudEvent::new("-", "/windlass/cli", Value::Null).map_err(Diagnostic::new)?;
    let defaults = ["id", "source"].map(|attribute| (attribute.into(), Value::from(defaults.text(attribute))));
    let given = [
        ("type", options.event_type),
        ("source", options.source),
        ("subject", options.subject),
        ("id", options.event_id),
    ];
    let given = given.into_iter().map(|(attribute, text)| (attribute, text.map(Value::from))).chain([("data", data)]);
    let written = whole
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|members| members.iter())
        .map(|(name, value)| (name.clone(), value.clone()));
    let members = defaults
        .into_iter()
        .chain(written)
        .chain(given.filter_map(|(attribute, value)| Some((attribute.into(), value?))));
    let event = CloudEvent::try_from(Value::object::<windlass::Text>(members)).map_err(Diagnostic::new)?;

    let route = options.id.map_or_else(|| Ok(Route::new(&["events"])), |id| instance_route(&id, &["events"]))?;
    let receipt: serde_json::Value = client.post(route, event.envelope().to_json()).await?;
    match receipt["recipients"].as_u64().unwrap_or(0) {
        _ if place.global.json => say_json(&receipt)?,
        _ if receipt["duplicate"] == true => say("this event was sent before")?,
        recipients => say(format!("sent to {}", count(recipients, "instance")))?,
    }
    carry_out(place, client).await
}

async fn hosts(client: &Client, as_json: bool) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Hosts {
        hosts: Vec<HostView>,
    }
    let Hosts { hosts } = client.get(Route::new(&["hosts"])).await?;
    let row = |record: &HostView| {
        let state = if record.live { "live" } else { "expired" };
        [
            record.id.to_string(),
            record.epoch.to_string(),
            state.into(),
            time(record.lease_until),
            record.loaded.to_string(),
            time(record.started_at),
        ]
    };
    let heading = ["HOST", "EPOCH", "LEASE", "UNTIL", "LOADED", "STARTED"].map(String::from);
    Ok(if as_json { say_json(&hosts) } else { say(table([heading].into_iter().chain(hosts.iter().map(row)))) }?)
}
