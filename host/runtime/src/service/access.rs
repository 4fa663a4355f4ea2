//! Who is calling, and for which tenant.

use axum::extract::{FromRequestParts, Request};
use axum::middleware::Next;
use http::HeaderValue;
use http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;

use super::problem::{ApiError, ApiResult};
use super::{Service, State};
use crate::Tenant;
use crate::runtime::DEFAULT_TENANT;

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
pub(super) struct Caller {
    pub tenant: Tenant,
    pub is_operator: bool,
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

impl Service {
    fn access_by_token(&self, request: &Request) -> Option<Access> {
        let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let token = scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())?;
        // A tenant that was given the operator's token by mistake stays a tenant.
        let tenant = self.runtime.tenant_with_token(token).map(|tenant| Access::Tenant(tenant.name().into()));
        tenant.or_else(|| (self.token.is(token) || self.console_tokens.accepts(token)).then_some(Access::Operator))
    }

    fn caller(&self, request: &Request) -> ApiResult<Caller> {
        let access = request
            .extensions()
            .get()
            .cloned()
            .or_else(|| self.access_by_token(request))
            .ok_or_else(unauthenticated)?;
        let chosen = request.headers().get(TENANT_HEADER).map(|name| String::from_utf8_lossy(name.as_bytes()));
        let name = match (&access, chosen.as_deref()) {
            (Access::Operator, chosen) => chosen.unwrap_or(DEFAULT_TENANT),
            (Access::Tenant(own), chosen) if chosen.is_none_or(|chosen| chosen == own) => own,
            (Access::Tenant(_), _) => return Err(ApiError::new(403, "this token is another tenant's")),
        };
        Ok(Caller { tenant: self.runtime.tenant(name), is_operator: access == Access::Operator })
    }
}

pub(super) async fn guard(service: State, mut request: Request, next: Next) -> ApiResult {
    let caller = service.caller(&request)?;
    let place = service.admission.enter(&caller)?;
    request.extensions_mut().insert(caller);
    request.extensions_mut().insert(place.clone());
    let mut response = next.run(request).await;
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    drop(place);
    Ok(response)
}
