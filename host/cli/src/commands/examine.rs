//! `inspect` and `graph`: commands that need no store.

use std::path::Path;
use std::process::ExitCode;

use windlass::project::read_text;
use windlass::{Component, Function, Runtime, Value, Want};

use crate::args::Global;
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{patiently, safe, say, say_json, table};

pub async fn inspect(global: Global, component: &Path) -> Outcome {
    let as_json = global.json;
    let place = Place::find(global, None);
    let project = place.as_ref().map(|place| place.project.clone()).unwrap_or_default();
    let component =
        if component.is_file() { Component::from_file(component)? } else { project.component(component)? };
    let mut builder = place.as_ref().map_or_else(|_| Runtime::builder(), Place::builder);
    let interface = patiently("compiling it", builder.inspect(&component)).await?;
    if as_json {
        say_json(&interface)?;
        return Ok(ExitCode::SUCCESS);
    }
    let describe = |function: &Function| {
        let notes = [
            function.description.as_deref().and_then(|text| text.lines().next()).map(String::from),
            function.input_schema.as_ref().map(|schema| format!("input: {schema}")),
            function.persist_on_close.then(|| "persists on close".into()),
            function.unusable.as_ref().map(|cause| format!("cannot be called: {cause}")),
        ];
        let call = format!("  {}{}", function.name, function.signature.as_deref().unwrap_or_default());
        [call]
            .into_iter()
            .chain(notes.into_iter().flatten().map(|note| format!("      {note}")))
            .map(|line| safe(&line))
    };
    say(format!("Functions\n{}", itertools::join(interface.functions.iter().flat_map(describe), "\n")))?;
    if !interface.workflows.is_empty() {
        let describe = |workflow: &Value| {
            let text = |name| workflow.get(name).and_then(Value::as_str).unwrap_or_default();
            let schedule = workflow.get("schedule").filter(|schedule| !schedule.is_null());
            let schedule = schedule.map(|schedule| format!("starts by itself: {schedule}")).unwrap_or_default();
            ["", text("name"), text("description").lines().next().unwrap_or_default(), &schedule].map(String::from)
        };
        say(format!("\nWorkflows\n{}", table(interface.workflows.iter().map(describe))))?;
    }
    if !interface.wants.is_empty() {
        let describe = |want: &Want| {
            let kind = Value::from_serde(&want.kind).unwrap_or_default().to_plain_text();
            [String::new(), kind, want.name.clone(), want.reason.clone().unwrap_or_default()]
        };
        say(format!("\nIt wants (which grants nothing)\n{}", table(interface.wants.iter().map(describe))))?;
    }
    say(format!("\nImports\n{}", table(interface.imports.iter().map(|import| [String::new(), import.clone()]))))?;
    let explain = |grant: &String| {
        let purpose = match grant.as_str() {
            "allow-http" => "to send HTTP to the listed origins",
            "secrets" => "to have secrets added to its requests, or revealed",
            "databases" => "to run SQL",
            "host-functions" => "to call the application",
            "key-value" => "to keep values in buckets",
            "dirs" => "to see folders",
            _ => "to read settings",
        };
        [String::new(), grant.clone(), purpose.into()]
    };
    let grants = if interface.grants.is_empty() {
        "  none: it cannot reach outside".into()
    } else {
        table(interface.grants.iter().map(explain))
    };
    say(format!(
        "\nGrants that it can use (it has none until windlass.toml or `plugin install` gives them)\n{grants}"
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// A workflow's name, or the source or component that has it.
fn is_code(global: Global, file: &Path) -> bool {
    let is_a_program = ["py", "ts", "js", "rs", "wasm"].iter().any(|ending| file.extension() == Some(ending.as_ref()));
    is_a_program || Place::find(global, Some(&file.into())).is_ok_and(|place| place.project.names_code(file))
}

pub fn graph(global: Global, file: &Path) -> Outcome {
    if is_code(global, file) {
        return Err(Failure::refused(
            format!("`{}` is in code, whose steps are known only as it runs", file.display()),
            "the console draws the steps that an instance has taken, and `windlass history ID` lists them",
        ));
    }
    let loaded = windlass_core::load::load(&file.display().to_string(), &read_text(file)?);
    let definition = loaded.definition.ok_or(windlass::Error::Refused(loaded.diagnostics))?;
    say(windlass_core::graph::mermaid(&definition).trim_end())?;
    Ok(ExitCode::SUCCESS)
}
