//! `tenant` and `plugin`.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use windlass::project::read_tenant_settings;
use windlass::{Change, Component, ComponentView, Deployed, Size, TenantView, Usage};

use crate::args::{Installation, PluginCommand, TenantCommand};
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::render::{patiently, safe, say, say_json, table_under};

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
            None => "each host's own",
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
        [name.into(), calls.to_string(), seconds, saves.to_string(), Size(bytes as usize).to_string()]
    };
    let plugins =
        usage.plugins.iter().map(|(name, it)| row(name, it.calls, it.cpu_microseconds, it.saves, it.stored_bytes));
    let all = row("(in all)", usage.calls, usage.cpu_microseconds, usage.saves, usage.stored_bytes);
    Ok(say(table_under(["PLUGIN", "CALLS", "CPU", "SAVES", "STORED"], plugins.chain([all])))?)
}

pub async fn plugin(client: &Client, command: PluginCommand, as_json: bool) -> Outcome<()> {
    let changes: Vec<Change> = match command {
        PluginCommand::Install(installation) => install(client, *installation).await?.changes,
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
    patiently("compiling it", client.put(route, json!(component).to_string())).await
}
