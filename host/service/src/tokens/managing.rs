//! Creating, listing and revoking tokens with roles.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use chrono::{Datelike, TimeDelta};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_activity::units::Span;
use windlass_core::Time;
use windlass_core::problem::shortened;
use windlass_deploy::{Error, Result, names};

use super::record::Record;
use super::{Hash, Kind, Stored, Tokens};
use crate::access::Caller;
use crate::extract::{Body, NoOptions, Path, Query};
use crate::problem::{ApiError, ApiResult};
use crate::{Access, Permit, Role, ServiceHost, State};

/// Every host keeps all tokens in memory.
const MOST_FOR_EACH_TENANT: usize = 500;
const MOST_WORKFLOWS: usize = 100;
const MOST_ACTIVITIES: usize = 1000;
const NAME_BYTES: usize = 64;
/// A namespace, a dot and a name.
const LABEL_BYTES: usize = 127;
const REQUEST_BYTES: usize = 64 << 10;

/// A token with a role, without its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TokenView {
    /// What revokes it. History names it by this if it has no name.
    pub id: String,
    /// What it opens.
    #[serde(flatten)]
    pub permit: Permit,
    /// When it was made.
    pub created_at: Time,
    /// When it stops working, if it does.
    pub expires_at: Option<Time>,
}

impl TokenView {
    fn of(hash: &Hash, stored: &Stored) -> Option<Self> {
        let permit = stored.permit.clone()?;
        Some(Self { id: hash.id().into(), permit, created_at: stored.created_at, expires_at: stored.expires_at })
    }
}

/// A token that has just been made.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewToken {
    /// What its holder sends. The store keeps only a hash, so it cannot be shown again.
    pub token: String,
    /// What a list shows.
    #[serde(flatten)]
    pub view: TokenView,
}

impl std::fmt::Debug for NewToken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewToken").field("view", &self.view).finish_non_exhaustive()
    }
}

fn is_a_name(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) && ![".", ".."].contains(&name)
}

fn is_a_workflow(reference: &str) -> bool {
    let is_word =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    reference.len() <= LABEL_BYTES && reference.splitn(2, '.').all(is_word)
}

fn check(permit: &Permit) -> Result<()> {
    names::check_tenant(&permit.tenant)?;
    if permit.name.as_deref().is_some_and(|name| !is_a_name(name)) {
        let cause = format!("a token's name has 1 to {NAME_BYTES} bytes, more than dots, and no control characters");
        return Err(Error::Invalid(cause));
    }
    let activities = permit.activities.as_deref().unwrap_or_default();
    activities.iter().try_for_each(|activity| names::check_worker_activity(activity))?;
    if (permit.role == Role::Worker) != permit.activities.is_some()
        || permit.activities.is_some() && !(1..=MOST_ACTIVITIES).contains(&activities.len())
    {
        let cause = format!("a token of the role `worker`, and no other, names 1 to {MOST_ACTIVITIES} `activities`");
        return Err(Error::Invalid(cause));
    }
    let Some(workflows) = &permit.workflows else { return Ok(()) };
    let cause = match workflows.iter().find(|workflow| !is_a_workflow(workflow)) {
        _ if permit.role != Role::Start => "`workflows` goes with the role `start`".into(),
        _ if !(1..=MOST_WORKFLOWS).contains(&workflows.len()) => {
            format!("`workflows` names 1 to {MOST_WORKFLOWS} workflows; without it, the token is for all")
        }
        Some(odd) => format!("`{}` is no workflow; write `NAME` or `NAMESPACE.NAME`", shortened(odd, LABEL_BYTES)),
        None => return Ok(()),
    };
    Err(Error::Invalid(cause))
}

fn end_of_life(lifetime: Duration, now: Time) -> Result<Time> {
    let end = TimeDelta::from_std(lifetime).ok().and_then(|lifetime| now.checked_add_signed(lifetime));
    let invalid = || Error::Invalid("a token must expire after now, and before the year 10000".into());
    end.filter(|end| *end > now && end.year() <= 9999).ok_or_else(invalid)
}

fn answers_to(hash: &Hash, token: &Stored, id_or_name: &str) -> bool {
    hash.id() == id_or_name || token.permit.as_ref().is_some_and(|permit| permit.name.as_deref() == Some(id_or_name))
}

fn check_room(record: &Record, permit: &Permit, now: Time) -> Result<()> {
    let others = record.with_roles(&permit.tenant, now);
    if let Some(name) = &permit.name
        && others.iter().any(|(hash, token)| answers_to(hash, token, name))
    {
        return Err(Error::Conflict(format!("a token named `{name}` exists; revoke it, or use another name")));
    }
    if others.len() >= MOST_FOR_EACH_TENANT {
        return Err(Error::Conflict(format!("a tenant can have {MOST_FOR_EACH_TENANT} tokens; revoke some")));
    }
    Ok(())
}

impl Tokens {
    async fn create(&self, permit: Permit, lifetime: Option<Duration>) -> Result<NewToken> {
        check(&permit)?;
        let expires_at = lifetime.map(|lifetime| end_of_life(lifetime, self.runtime.now())).transpose()?;
        let access = Access::Role(permit.clone());
        let issue = |record: &mut Record, now| {
            let token = Stored { expires_at, ..Stored::new(Kind::Role, &access, now) };
            Some(check_room(record, &permit, now).map(|()| record.issue(token)))
        };
        let issued = self.update(issue).await?.expect("the change always gives a result")?;
        let view = TokenView { id: issued.hash.id().into(), permit, created_at: issued.stored.created_at, expires_at };
        Ok(NewToken { token: issued.text, view })
    }

    async fn list(&self, tenant: &str) -> Result<Vec<TokenView>> {
        names::check_tenant(tenant)?;
        let record = self.read().await?;
        let tokens = record.with_roles(tenant, self.runtime.now());
        let mut views: Vec<_> = tokens.into_iter().filter_map(|(hash, token)| TokenView::of(hash, token)).collect();
        views.sort_by_key(|view| view.created_at);
        Ok(views)
    }

    async fn revoke(&self, tenant: &str, id_or_name: &str) -> Result<TokenView> {
        let record = self.read().await?;
        let tokens = record.with_roles(tenant, self.runtime.now());
        let unknown = || Error::NotFound(format!("no token `{}`", shortened(id_or_name, 100)));
        let found = tokens.into_iter().find(|(hash, token)| answers_to(hash, token, id_or_name));
        let (hash, token) = found.ok_or_else(unknown)?;
        self.remove(hash).await?;
        TokenView::of(hash, token).ok_or_else(unknown)
    }
}

impl ServiceHost {
    /// Makes a token that holds on every host of the store, until it is revoked or `lifetime` is over.
    ///
    /// # Errors
    /// If a name is not valid, the tenant has a token of this name or 500 tokens, or the store fails.
    pub async fn create_token(&self, permit: Permit, lifetime: Option<Duration>) -> Result<NewToken> {
        self.tokens.create(permit, lifetime).await
    }

    /// A tenant's tokens with roles, oldest first.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn tokens(&self, tenant: &str) -> Result<Vec<TokenView>> {
        self.tokens.list(tenant).await
    }

    /// Ends a token, and the console sessions made from it. Other hosts refuse it within a second.
    ///
    /// # Errors
    /// If the tenant has no such token, or the store fails.
    pub async fn revoke_token(&self, tenant: &str, id_or_name: &str) -> Result<TokenView> {
        self.tokens.revoke(tenant, id_or_name).await
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    role: Role,
    name: Option<String>,
    workflows: Option<Vec<String>>,
    activities: Option<Vec<String>>,
    expires: Option<Span>,
}

pub(crate) async fn create(
    service: State,
    caller: Caller,
    _: Query<NoOptions>,
    body: Body<REQUEST_BYTES>,
) -> ApiResult {
    let order = body.json().await?.unwrap_or_default().to_serde();
    let Order { role, name, workflows, activities, expires } =
        order.map_err(|error| ApiError::invalid(format!("the body describes no token: {error}")))?;
    let permit = Permit { name, role, tenant: caller.tenant.name().into(), workflows, activities };
    let created = service.tokens.create(permit, expires.map(|lifetime| lifetime.0)).await?;
    Ok((StatusCode::CREATED, Json(created)).into_response())
}

pub(crate) async fn list(service: State, caller: Caller, _: Query<NoOptions>) -> ApiResult {
    Ok(Json(json!({ "tokens": service.tokens.list(caller.tenant.name()).await? })).into_response())
}

pub(crate) async fn revoke(service: State, caller: Caller, Path(id): Path<String>, _: Query<NoOptions>) -> ApiResult {
    Ok(Json(service.tokens.revoke(caller.tenant.name(), &id).await?).into_response())
}
