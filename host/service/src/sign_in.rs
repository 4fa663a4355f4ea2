//! Signing in to the console: a link holds a code, which the page exchanges once for a session.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode};
use serde_json::json;
use windlass_deploy::Result;

use crate::access::{Caller, Credential, bearer_token, mark_as_private};
use crate::extract::{NoOptions, Query};
use crate::problem::{ApiError, ApiResult};
use crate::tokens::Hash;
use crate::{Access, Service, ServiceHost, State, TENANT_HEADER, addresses};

const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// How soon a stream notices that its token has ended.
const TOKEN_CHECKED_EVERY: Duration = Duration::from_millis(500);

/// The link for a code from `POST /v1/sign-in-links`, to the service at `url`.
pub fn link_to_console(url: &str, code: &str) -> String {
    // A browser sends no fragment, so the code is in no proxy's log.
    format!("{}/console/#code={code}", url.trim_end_matches('/'))
}

impl ServiceHost {
    /// A link to the console of the service at `url`. It signs in once, within 15 minutes, on any host of the store.
    /// Show it to a person, and keep it out of logs.
    ///
    /// # Errors
    /// If the tenant's name is not valid, or the store fails.
    pub async fn sign_in_link(&self, url: &str, access: &Access) -> Result<String> {
        let issued = self.tokens.issue_link(access, None, LINK_LIFETIME).await?;
        Ok(link_to_console(url, &issued.expect("it has no parent that could be gone").text))
    }

    /// Tells the store at which URL browsers reach this host's service, so that `windlass console` links to it.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn announce(&self, url: &str) -> Result<()> {
        addresses::announce(&self.runtime, url).await
    }
}

impl Service {
    /// Resolves once a stored token has expired, or was revoked or signed out; never, for any other.
    pub(crate) async fn end_of(&self, credential: &Credential) {
        let (Credential::Token(hash) | Credential::Session(hash)) = credential else {
            return std::future::pending().await;
        };
        while let Ok(Some(_)) = self.tokens.find(hash).await {
            tokio::time::sleep(TOKEN_CHECKED_EVERY).await;
        }
    }
}

pub(crate) async fn create_link(service: State, caller: Caller, _: Query<NoOptions>, headers: HeaderMap) -> ApiResult {
    let parent = match &caller.credential {
        Credential::Session(_) => {
            return Err(ApiError::new(403, "a console session cannot make links, or it would never expire"));
        }
        Credential::Token(hash) => Some(hash),
        Credential::Vouched | Credential::Configured => None,
    };
    let access = match &caller.access {
        Access::Operator if headers.contains_key(TENANT_HEADER) => Access::Tenant(caller.tenant.name().into()),
        own => own.clone(),
    };
    let url = if caller.is_operator() { addresses::find(&service.runtime).await? } else { None };
    let issued = service.tokens.issue_link(&access, parent, LINK_LIFETIME).await?;
    let issued = issued.ok_or_else(|| ApiError::new(401, "this token has expired or was revoked"))?;
    let link = json!({
        "code": issued.text,
        "tenant": issued.stored.tenant,
        "expiresAt": issued.stored.expires_at,
        "url": url,
    });
    Ok((StatusCode::CREATED, Json(link)).into_response())
}

/// The code comes as the bearer token, so no body is read for a stranger.
pub(crate) async fn sign_in(service: State, _: Query<NoOptions>, headers: HeaderMap) -> ApiResult {
    let refusal =
        || ApiError::new(401, "this link is wrong, has expired or has been used; `windlass console` prints a new one");
    let code = bearer_token(&headers).and_then(Hash::of).ok_or_else(refusal)?;
    let issued = service.tokens.exchange(&code, SESSION_LIFETIME).await?.ok_or_else(refusal)?;
    let session = json!({"token": issued.text, "expiresAt": issued.stored.expires_at});
    Ok(mark_as_private((StatusCode::CREATED, Json(session)).into_response()))
}

pub(crate) async fn sign_out(service: State, caller: Caller, _: Query<NoOptions>) -> ApiResult {
    let Credential::Session(session) = &caller.credential else {
        return Ok(Json(json!({"ended": false})).into_response());
    };
    service.tokens.remove(session).await?;
    Ok(Json(json!({"ended": true})).into_response())
}
