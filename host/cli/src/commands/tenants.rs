//! `tenant` and `plugin`.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use windlass::project::read_tenant_settings;
use windlass::{
    Change, Component, ComponentSettings, ComponentView, Deployed, HostFunction, TenantView, Usage, Want, WantKind,
};

use crate::args::{Installation, PluginCommand, TenantCommand};
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::render::{note, patiently, safe, say, say_json, table_under};

#[derive(Deserialize)]
struct Listed<T> {
    #[serde(alias = "tenants", alias = "plugins", alias = "changes")]
    items: Vec<T>,
}

fn settings_in(file: Option<&Path>) -> Outcome<String> {
    Ok(json!(file.map(read_tenant_settings).transpose()?.unwrap_or_default()).to_string())
}

fn route_of(tenant: &str) -> Outcome<Route> {
    windlass::check_tenant_name(tenant)?;
    Ok(Route::new(&["tenants", tenant]))
}

pub async fn tenant(client: &Client, command: TenantCommand, as_json: bool) -> Outcome<()> {
    let confirm =
        |done: &str, view: TenantView| if as_json { say_json(&view) } else { say(format!("{done} {}", view.name)) };
    match command {
        TenantCommand::Create { name, settings } => {
            confirm("created", client.post(route_of(&name)?, settings_in(settings.as_deref())?).await?)?;
        }
        TenantCommand::Change { name, settings } => {
            confirm("changed", client.put(route_of(&name)?, settings_in(Some(&settings))?).await?)?;
        }
        TenantCommand::Show { name } => say_json(&client.get::<TenantView>(route_of(&name)?).await?)?,
        TenantCommand::List => list(client, as_json).await?,
        TenantCommand::Usage { name } => {
            windlass::check_tenant_name(&name)?;
            show_usage(&client.get(Route::new(&["tenants", &name, "usage"])).await?, as_json)?;
        }
        TenantCommand::Delete { name, .. } => {
            show_usage(&patiently("deleting it", client.delete(route_of(&name)?)).await?.json()?, as_json)?;
        }
    }
    Ok(())
}

async fn list(client: &Client, as_json: bool) -> Outcome<()> {
    let Listed::<TenantView> { items } = client.get(Route::new(&["tenants"])).await?;
    if as_json {
        return Ok(say_json(&items)?);
    }
    let row = |tenant: TenantView| {
        let state = match tenant.settings {
            _ if tenant.is_being_deleted => "being deleted; if that was cut off, delete it again",
            Some(_) => "stored",
            None => "not stored",
        };
        [tenant.name, state.into()]
    };
    Ok(say(table_under(["NAME", "SETTINGS"], items.into_iter().map(row)))?)
}

fn show_usage(usage: &Usage, as_json: bool) -> Outcome<()> {
    if as_json {
        return Ok(say_json(usage)?);
    }
    let row = |name: &str, calls: u64, micros: u64, saves: u64, bytes: u64| {
        let seconds = format!("{:.3}s", micros as f64 / 1e6);
        [name.into(), calls.to_string(), seconds, saves.to_string(), format!("{:.3} MB", bytes as f64 / 1e6)]
    };
    let plugins =
        usage.plugins.iter().map(|(name, it)| row(name, it.calls, it.cpu_microseconds, it.saves, it.stored_bytes));
    let all = row("(in all)", usage.calls, usage.cpu_microseconds, usage.saves, usage.stored_bytes);
    Ok(say(table_under(["PLUGIN", "CALLS", "CPU", "SAVES", "STORED"], plugins.chain([all])))?)
}

pub async fn plugin(client: &Client, command: PluginCommand, as_json: bool) -> Outcome<()> {
    let changes: Vec<Change> = match command {
        PluginCommand::Install(installation) => {
            let is_dry_run = installation.dry_run;
            let changes = install(client, *installation).await?.changes;
            if is_dry_run {
                note("this is a dry run, which has changed nothing");
            }
            changes
        }
        PluginCommand::Remove { name } => {
            client.delete(Route::new(&["plugins", &name])).await?.json::<Listed<_>>()?.items
        }
        PluginCommand::List => {
            let Listed::<ComponentView> { items } = client.get(Route::new(&["plugins"])).await?;
            let row = |plugin: &ComponentView| {
                let functions = itertools::join(plugin.interface.functions.iter().map(|function| &function.name), ", ");
                [plugin.name.clone(), plugin.digest.chars().take(12).collect(), functions]
            };
            let table = || table_under(["NAME", "DIGEST", "FUNCTIONS"], items.iter().map(row));
            return Ok(if as_json { say_json(&items) } else { say(table()) }?);
        }
    };
    Ok(match &changes[..] {
        _ if as_json => say_json(&changes),
        [] => say("nothing changes"),
        changes => say(itertools::join(changes.iter().map(|change| safe(&change.to_string())), "\n")),
    }?)
}

async fn install(client: &Client, asked: Installation) -> Outcome<Deployed> {
    let mut component = Component::from_file(&asked.file)?
        .allow_http(asked.allow_http)
        .secrets(asked.secret)
        .databases(asked.database)
        .host_functions(asked.host_function)
        .key_value(asked.key_value);
    component.settings.config.extend(asked.set);
    component.settings.memory = asked.memory.unwrap_or(component.settings.memory);
    component = asked.timeout.into_iter().fold(component, |component, timeout| component.timeout(timeout.0));
    let route = Route::new(&["plugins", &asked.name]).flag("dryRun", asked.dry_run);
    let deployed = patiently("compiling it", client.put(route, json!(component).to_string())).await?;
    if !asked.dry_run {
        let Listed::<ComponentView> { items } = client.get(Route::new(&["plugins"])).await?;
        let installed = items.iter().filter(|plugin| plugin.name == asked.name);
        installed.flat_map(|plugin| &plugin.interface.wants).for_each(|want| note_if_unmet(want, &component.settings));
    }
    Ok(deployed)
}

fn note_if_unmet(want: &Want, given: &ComponentSettings) {
    let is_in = |granted: &[String]| granted.contains(&want.name);
    let has_a_pattern = |granted: &[String]| granted.iter().any(|grant| grant.contains('*'));
    let (is_met, option) = match want.kind {
        WantKind::Origin => (is_in(&given.allow_http) || has_a_pattern(&given.allow_http), "--allow-http"),
        WantKind::Secret => (is_in(&given.secrets), "--secret"),
        WantKind::Database => (is_in(&given.databases), "--database"),
        WantKind::Setting => (given.config.contains_key(&want.name), "--set"),
        _ => (given.host_functions.iter().any(|grant| HostFunction::is_covered(&want.name, grant)), "--host-function"),
    };
    if !is_met {
        note(safe(&format!("it wants `{}`, and no `{option}` gives that", want.name)));
    }
}
