//! `check`: all that would refuse the workflows, and when their schedules start them.

use std::path::PathBuf;
use std::process::ExitCode;

use chrono::{DateTime, FixedOffset, Utc};
use serde::Serialize;
use windlass_core::definition::Definition;

use crate::failure::{Failure, Outcome};
use crate::files::named_workflows;
use crate::place::Place;
use crate::render::{count, note, patiently, safe, say, say_json};

const TIMES_SHOWN: usize = 3;

#[derive(Serialize)]
struct NextTimes {
    workflow: String,
    timezone: String,
    next: Vec<DateTime<FixedOffset>>,
}

impl NextTimes {
    /// Nothing unless the workflow has a `cron` schedule.
    fn of(definition: Definition) -> Option<Self> {
        let schedule = definition.schedule.as_ref()?;
        Some(Self {
            workflow: definition.name.to_string(),
            timezone: schedule.zone_name()?.into(),
            next: schedule.cron_slots(Utc::now()).take(TIMES_SHOWN).collect(),
        })
    }

    fn show(&self) -> std::io::Result<()> {
        say(format!("{} starts next, in {}:", safe(&self.workflow), self.timezone))?;
        self.next.iter().try_for_each(|slot| say(slot.format("  %a %Y-%m-%dT%H:%M:%S%:z")))
    }
}

pub async fn check(place: Place, files: &[PathBuf]) -> Outcome {
    place.store()?;
    if place.global.tenant.is_some() {
        crate::render::note("`check` sees only these files; `deploy --dry-run` checks them against what a tenant has");
    }
    let gathered = place.project.gather(&named_workflows(files)?)?;
    let mut builder = if files.is_empty() { place.project.add_tenants(place.builder())? } else { place.builder() };
    let in_code = patiently("checking and compiling", gathered.check(&mut builder)).await?;
    let (in_files, components) = gathered.bundle.size();
    let workflows = in_files + in_code.len();
    if workflows == 0 {
        return Err(Failure::refused(
            "there are no workflows here",
            "name a file, or create a project with `windlass new NAME`",
        ));
    }
    let loaded =
        gathered.bundle.workflows.iter().flat_map(|source| windlass_core::load::load("", &source.text).definition);
    let schedules: Vec<_> = loaded.chain(in_code).filter_map(NextTimes::of).collect();
    if place.global.json {
        say_json(&serde_json::json!({
            "errors": [],
            "workflows": workflows,
            "components": components,
            "schedules": schedules,
        }))?;
    } else {
        schedules.iter().try_for_each(NextTimes::show)?;
        note(format!("ok: {} and {}", count(workflows, "workflow"), count(components, "component")));
    }
    Ok(ExitCode::SUCCESS)
}
