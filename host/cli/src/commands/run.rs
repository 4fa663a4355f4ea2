//! `run`: deploy a file, start or resume an instance, and host it to its end.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use windlass::store::InstanceKey;
use windlass::{Diagnostic, Hosting, InstanceHandle, InstanceSummary, InstanceView, Runtime, Status, Value};

use super::hosting::{conclude, is_busy, live_since, open_to_other_commands, show_step, shut_down};
use crate::args::Start;
use crate::failure::{Failure, Outcome};
use crate::place::{Place, json_argument};
use crate::render::{count, note, patiently, safe};

const LOOK_AT_CHILDREN: Duration = Duration::from_millis(300);
const MOST_NAMED: usize = 20;

pub async fn run(place: Place, file: PathBuf, start: Start, quiet: bool) -> Outcome {
    place.require_own_store("use `windlass deploy` and `windlass start --wait`")?;
    let input = start.input.map(|input| json_argument("--input", &input)).transpose()?;
    start.id.iter().try_for_each(|id| windlass::check_new_instance_id(id))?;
    let location = place.store()?;
    let gathered = place.project.gather_for(&file)?;
    let mut builder = place.project.add_tenants_without_tokens(place.builder());
    let in_code = patiently("checking and compiling", gathered.check(&mut builder)).await?;
    let definition = gathered.wanted(&in_code)?;
    let new_input = input.clone().unwrap_or_else(|| Value::object::<&str>([]));
    let unfit = |problem: windlass::Problem| {
        let source = if definition.is_code() { "the type of the parameter of" } else { "`input.schema` in" };
        Diagnostic::new(problem.detail())
            .at("--input", None)
            .help(format!("{source} {} says what it takes", file.display()))
    };
    let fits =
        definition.check_input(start.id.as_deref().unwrap_or_default(), &new_input, chrono::Utc::now()).map_err(unfit);
    // An instance that exists is resumed whatever the schema says now, and needs no input.
    if start.id.is_none()
        || matches!(&location, windlass::project::StoreLocation::Sled(folder) if !windlass::SledStore::exists(folder))
    {
        fits.clone()?;
    }

    let store = location.open().await?;
    let existing = match &start.id {
        Some(id) => store.head(&InstanceKey { tenant: "default".into(), id: id.as_str().into() }).await?,
        None => None,
    };
    match &existing {
        Some(head) => windlass::check_same_start(
            &head.summary,
            &format!("{}.{}", definition.name.namespace, definition.name.name),
            input.as_ref(),
        )?,
        None => fits?,
    }
    let stop = crate::signals::stop_request()?;
    let builder = builder
        .shared_store(store)
        .hosting(Hosting::WithoutSchedules)
        .bundle(gathered.bundle.clone().without_schedules());
    let runtime = if quiet { builder } else { builder.track(show_step) }.start().await?;
    let serving = open_to_other_commands(&runtime);
    let hosted = async {
        let instance = match existing {
            Some(head) => runtime.instance(&head.summary.key.id),
            None => runtime.start_value(&definition.name.to_string(), start.id.as_deref(), new_input).await?,
        };
        if !quiet {
            note(format!("instance {}", safe(instance.id())));
        }
        tokio::select! {
            view = host(&runtime, &instance) => view.map(Some),
            () = stop => {
                note(format!("stopping; to go on, run it again with --id {}", safe(instance.id())));
                Ok(None)
            }
        }
    };
    let hosted = hosted.await;
    shut_down(runtime, serving).await;
    hosted?.map_or(Ok(ExitCode::from(130)), |view| conclude(&view))
}

/// Returns the instance once it has settled, or else the suspended child that it waits for.
async fn host(runtime: &Runtime, instance: &InstanceHandle) -> Outcome<InstanceView> {
    let view = tokio::select! {
        view = instance.wait() => view?,
        stuck = stuck(runtime, instance) => stuck?,
    };
    let left = let_children_rest(runtime, &instance.summary().await?).await?;
    if view.status == Status::Suspended {
        note(format!(
            "instance {} is suspended; `windlass show` says why, and `windlass resume` lets it go on",
            safe(&view.id)
        ));
    }
    if !left.is_empty() {
        let line = |child: &InstanceSummary| format!("\n  {} ({}, {})", safe(&child.id), child.workflow, child.status);
        let named: String = left.iter().take(MOST_NAMED).map(line).collect();
        // In one piece, since history is printed meanwhile.
        note(format!(
            "left in the store, for `windlass serve` or a later run: {}{named}",
            count(left.len(), "instance")
        ));
    }
    Ok(view)
}

/// Resolves if the instance can go no further without an operator, though it is not suspended itself.
async fn stuck(runtime: &Runtime, instance: &InstanceHandle) -> Outcome<InstanceView> {
    loop {
        tokio::time::sleep(LOOK_AT_CHILDREN).await;
        let load = runtime.load();
        if let (false, Err(error)) = (load.has_lease, runtime.hosts().await) {
            // A store that is only out of reach is waited for.
            if matches!(error, windlass::Error::Store(windlass::store::StoreError::Stopped(_))) {
                return Err(error.into());
            }
        }
        let has_workers = |host: &windlass::HostView| host.load.as_ref().is_some_and(|load| !load.workers.is_empty());
        if load.running == 0
            && let Ok(Some(found)) = find_stuck(runtime, instance.id()).await
        {
            if found.blocked.is_some() && runtime.hosts().await?.iter().any(has_workers) {
                continue;
            }
            return match &found.blocked {
                Some(cause) => Err(Failure::refused(
                    format!("instance `{}` cannot run here: {cause}", found.id),
                    "give this host what it needs, or terminate the instance",
                )),
                None => Ok(found),
            };
        }
    }
}

/// A suspended or blocked instance at or below `id`, if nothing else there can happen by itself.
async fn find_stuck(runtime: &Runtime, id: &str) -> windlass::Result<Option<InstanceView>> {
    let (mut pending, mut found) = (vec![id.to_owned()], None);
    while let Some(id) = pending.pop() {
        let view = runtime.instance(&id).view().await?;
        if !view.has_mail && (view.status == Status::Suspended || view.blocked.is_some() && view.owner_id.is_none()) {
            found = Some(view);
        } else if view.status == Status::Waiting
            && !view.has_mail
            && view.wake_at.is_none()
            && view.waiting_for.iter().all(|task| task.child.is_some())
        {
            pending.extend(view.waiting_for.iter().filter_map(|task| task.child.as_deref().map(String::from)));
        } else {
            return Ok(None);
        }
    }
    Ok(found)
}

/// Waits until the instance's descendants have ended or gone idle, and returns those that have not ended.
async fn let_children_rest(runtime: &Runtime, root: &InstanceSummary) -> Outcome<Vec<InstanceSummary>> {
    let (mut descends, mut pause) = (HashMap::from([(root.id.clone(), true)]), Duration::from_millis(2));
    loop {
        let mut left = Vec::new();
        for instance in live_since(runtime, root.created_at).await? {
            let (mut line, mut ancestor) = (Vec::new(), instance.parent.clone());
            while let Some(id) = ancestor.clone().filter(|id| !descends.contains_key(id)) {
                ancestor = runtime
                    .instance(&id)
                    .summary()
                    .await
                    .ok()
                    .and_then(|summary| summary.parent)
                    .filter(|parent| !line.contains(parent));
                line.push(id);
            }
            let is_descendant = ancestor.is_some_and(|id| descends[&id]);
            descends.extend(line.into_iter().map(|id| (id, is_descendant)));
            left.extend(is_descendant.then_some(instance));
        }
        if !left.iter().any(|child| is_busy(child, runtime.now())) {
            return Ok(left);
        }
        tokio::time::sleep(pause).await;
        pause = LOOK_AT_CHILDREN.min(pause * 2);
    }
}
