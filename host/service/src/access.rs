//! Who is calling, and for which tenant.

use axum::extract::{FromRequestParts, Request};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use windlass_engine::DEFAULT_TENANT;
use windlass_engine::Tenant;

use crate::problem::{ApiError, ApiResult};
use crate::tokens::{Hash, Kind};
use crate::{Service, State};

/// The request header with which the operator chooses a tenant.
pub const TENANT_HEADER: &str = "windlass-tenant";

/// What a request may do. An application that authenticates requests itself puts one into the extensions of each, and
/// then no token is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Everything, in any tenant.
    Operator,
    /// What concerns this tenant.
    Tenant(String),
}

/// The tenant of an authenticated request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub tenant: Tenant,
    pub is_operator: bool,
    /// The console session that it came with, if it did.
    pub session: Option<Hash>,
}

impl Caller {
    pub fn require_operator(&self) -> ApiResult<()> {
        self.is_operator.then_some(()).ok_or_else(|| ApiError::new(403, "only the operator can see this"))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        parts.extensions.remove().ok_or_else(unauthenticated)
    }
}

fn unauthenticated() -> ApiError {
    ApiError::new(401, "send the service's token as `Authorization: Bearer TOKEN`")
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

impl Service {
    /// What the request may do, and its session if that is why.
    async fn authenticate(&self, request: &Parts) -> ApiResult<(Access, Option<Hash>)> {
        if let Some(vouched) = request.extensions.get::<Access>() {
            return Ok((vouched.clone(), None));
        }
        let token = bearer_token(&request.headers).ok_or_else(unauthenticated)?;
        // A tenant that was given the operator's token by mistake stays a tenant.
        if let Some(tenant) = self.runtime.tenant_with_token(token) {
            return Ok((Access::Tenant(tenant.name().into()), None));
        }
        if self.token.is(token) {
            return Ok((Access::Operator, None));
        }
        let hash = Hash::of(token).ok_or_else(unauthenticated)?;
        let session = self.tokens.find(&hash, Kind::Session).await?.ok_or_else(unauthenticated)?;
        Ok((session.access(), Some(hash)))
    }

    async fn caller(&self, request: &Parts) -> ApiResult<Caller> {
        let (access, session) = self.authenticate(request).await?;
        let chosen = request.headers.get(TENANT_HEADER).map(|name| String::from_utf8_lossy(name.as_bytes()));
        let name = match (&access, chosen.as_deref()) {
            (Access::Operator, chosen) => chosen.unwrap_or(DEFAULT_TENANT),
            (Access::Tenant(own), chosen) if chosen.is_none_or(|chosen| chosen == own) => own,
            (Access::Tenant(_), _) => return Err(ApiError::new(403, "this token is another tenant's")),
        };
        Ok(Caller { tenant: self.runtime.tenant(name), is_operator: access == Access::Operator, session })
    }
}

/// Keeps an answer out of caches, and from being taken for a page.
pub(crate) fn mark_as_private(mut response: Response) -> Response {
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(crate) async fn guard(service: State, request: Request, next: Next) -> ApiResult {
    let (mut head, body) = request.into_parts();
    let caller = service.caller(&head).await?;
    let place = service.admission.enter(&caller)?;
    head.extensions.insert(caller);
    head.extensions.insert(place.clone());
    let response = next.run(Request::from_parts(head, body)).await;
    drop(place);
    Ok(mark_as_private(response))
}
