//! Selecting instances, and an operator's actions on them.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_engine::{Action, Affected, InstancePage, MigrationOptions, RunId};
use windlass_store::{Cursor, Selector};

use crate::State;
use crate::access::Caller;
use crate::extract::{Body, Path, Query};
use crate::problem::{ApiError, ApiResult};
use crate::times::past_time;

/// A thousand runs with the longest ids.
const RUNS_BYTES: usize = 1 << 20;

enum Deed {
    Act(Action),
    Migrate(MigrationOptions),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Options {
    latest: bool,
    force: bool,
    dry_run: bool,
    map: Vec<String>,
    to: Vec<String>,
}

fn pair(parameter: &str, text: &str) -> ApiResult<(String, String)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| ApiError::invalid(format!("`{parameter}` is two parts with `=` between them, not `{text}`")))?;
    Ok((name.into(), value.into()))
}

impl Options {
    fn deed(&self, name: &str) -> ApiResult<Deed> {
        let action = match name {
            "cancel" => Some(Action::Cancel),
            "terminate" => Some(Action::Terminate),
            "suspend" => Some(Action::Suspend),
            "resume" if self.latest => Some(Action::ResumeLatest),
            "resume" => Some(Action::Resume),
            "purge" if self.force => Some(Action::ForcePurge),
            "purge" => Some(Action::Purge),
            "migrate" => None,
            _ => {
                return Err(ApiError::new(
                    404,
                    "the actions are `cancel`, `terminate`, `suspend`, `resume`, `migrate` and `purge`",
                ));
            }
        };
        match action {
            _ if self.latest && name != "resume" => Err(ApiError::invalid("`latest` goes with `resume`")),
            _ if self.force && name != "purge" => Err(ApiError::invalid("`force` goes with `purge`")),
            Some(_) if !self.to.is_empty() => Err(ApiError::invalid("`to` goes with `migrate`")),
            Some(_) if !self.map.is_empty() => Err(ApiError::invalid("`map` goes with `migrate`")),
            Some(action) => Ok(Deed::Act(action)),
            None => self.migration().map(Deed::Migrate),
        }
    }

    fn migration(&self) -> ApiResult<MigrationOptions> {
        let mut options = MigrationOptions::new().dry_run(self.dry_run);
        for rename in &self.map {
            let (old, new) = pair("map", rename)?;
            options = options.map(old, new);
        }
        Ok(self.to.iter().fold(options, MigrationOptions::to))
    }
}

pub(crate) async fn act(
    caller: Caller,
    Path((id, name)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> ApiResult {
    let instance = caller.tenant.instance(&id);
    let action = match options.deed(&name)? {
        Deed::Act(action) => action,
        Deed::Migrate(migration) => return Ok(Json(instance.migrate(&migration).await?).into_response()),
    };
    let mut affected = Affected::default();
    affected.notes.extend(instance.act_with_note(action, options.dry_run).await?.map(String::from));
    affected.ids.push(id);
    let status = if options.dry_run || action.purges() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(affected)).into_response())
}

pub(crate) async fn purge(caller: Caller, Path(id): Path<String>, options: Query<Options>) -> ApiResult {
    act(caller, Path((id, "purge".into())), options).await
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selection {
    workflow: Option<String>,
    status: Option<String>,
    task: Option<String>,
    error_type: Option<String>,
    label: Vec<String>,
    since: Option<String>,
    before: Option<String>,
    exact: bool,
    after: Option<Cursor>,

    limit: Option<usize>,
    total: bool,

    all: bool,
    latest: bool,
    dry_run: bool,
    force: bool,
    map: Vec<String>,
    to: Vec<String>,
    catch_up_since: Option<String>,
}

impl Selection {
    fn options(&self) -> Options {
        let Self { latest, force, dry_run, .. } = *self;
        Options { latest, force, dry_run, map: self.map.clone(), to: self.to.clone() }
    }

    fn selector(&self, now: Time) -> ApiResult<Selector> {
        let statuses = self.status.iter().flat_map(|names| names.split(',')).map(|name| name.trim().parse());
        Ok(Selector {
            workflow: self.workflow.clone(),
            statuses: statuses.collect::<Result<_, _>>().map_err(ApiError::invalid)?,
            task: self.task.clone(),
            error_type: self.error_type.clone(),
            labels: self.label.iter().map(|label| pair("label", label)).collect::<ApiResult<_>>()?,
            since: self.since.as_deref().map(|text| past_time(text, now)).transpose()?,
            before: self.before.as_deref().map(|text| past_time(text, now)).transpose()?,
            exact: self.exact,
        })
    }
}

pub(crate) async fn list(service: State, caller: Caller, Query(selection): Query<Selection>) -> ApiResult {
    #[derive(Serialize)]
    struct Listed {
        #[serde(flatten)]
        page: InstancePage,
        #[serde(skip_serializing_if = "Option::is_none")]
        total: Option<u64>,
    }

    let selector = selection.selector(service.runtime.now())?;
    let page = caller.tenant.list(&selector, selection.after, selection.limit.unwrap_or(100)).await?;
    let total = if selection.total { Some(caller.tenant.count(&selector).await?) } else { None };
    Ok(Json(Listed { page, total }).into_response())
}

/// The body of an action that is to touch these runs and no others.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Runs {
    runs: Vec<RunId>,
}

pub(crate) async fn act_on_selection(
    service: State,
    caller: Caller,
    Path(name): Path<String>,
    Query(selection): Query<Selection>,
    body: Body<RUNS_BYTES>,
) -> ApiResult {
    let now = service.runtime.now();
    let tenant = &caller.tenant;
    let dry_run = selection.dry_run;
    let deed = selection.options().deed(&name)?;
    let selector = selection.selector(now)?;
    if selection.limit.is_some() || selection.total {
        return Err(ApiError::invalid("`limit` and `total` are for lists; an action applies to all that is selected"));
    }
    let selects = selector != Selector::default() || selection.all;

    if let Some(body) = body.json().await? {
        let Runs { runs } =
            body.to_serde().map_err(|error| ApiError::invalid(format!("the body is no list of `runs`: {error}")))?;
        return match deed {
            _ if selects => Err(ApiError::invalid("give either `runs` or a selector")),
            Deed::Act(action) => Ok(Json(tenant.act_on_runs(&runs, action, dry_run).await?).into_response()),
            Deed::Migrate(options) => Ok(Json(tenant.migrate_runs(&runs, &options).await?).into_response()),
        };
    }
    match (deed, &selection.catch_up_since) {
        _ if !selects => Err(ApiError::invalid("select some instances, or say `all=true`")),
        (Deed::Act(action), None) => {
            Ok(Json(tenant.act_on_page(&selector, action, dry_run, selection.after).await?).into_response())
        }
        (Deed::Migrate(options), None) => {
            Ok(Json(tenant.migrate_page(&selector, &options, selection.after).await?).into_response())
        }
        (Deed::Act(action @ (Action::Cancel | Action::Terminate)), Some(since)) if !dry_run => {
            Ok(Json(tenant.catch_up(&selector, action, past_time(since, now)?).await?).into_response())
        }
        _ => Err(ApiError::invalid("`catchUpSince` goes with `cancel` and `terminate`, and with no dry run")),
    }
}
