//! Who is calling, for which tenant, and whether a route lets them in.

use axum::extract::{self, FromRequestParts, Request};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use windlass_core::diagnostic::listed;
use windlass_deploy::Error;
use windlass_engine::{DEFAULT_TENANT, InstanceHandle, Tenant};

use crate::problem::{ApiError, ApiResult};
use crate::roles::{Access, Need, Permit};
use crate::tokens::{Hash, Kind};
use crate::{Service, State};

/// The request header with which the operator chooses a tenant.
pub const TENANT_HEADER: &str = "windlass-tenant";

/// Why a request is let in.
#[derive(Clone)]
pub(crate) enum Credential {
    /// The application has vouched for it.
    Vouched,
    /// The operator's token or a tenant's, from the host's settings.
    Configured,
    /// A token with a role.
    Token(Hash),
    Session(Hash),
}

/// The sender of a request, whom its route has let in.
#[derive(Clone)]
pub(crate) struct Caller {
    pub tenant: Tenant,
    pub access: Access,
    pub credential: Credential,
}

/// A caller whom no route has let in yet. So a route that states no [`Need`] serves nobody.
#[derive(Clone)]
struct Identified(Caller);

impl Caller {
    pub fn is_operator(&self) -> bool {
        self.access == Access::Operator
    }

    fn check(&self, need: Need) -> ApiResult<()> {
        let is_stored = matches!(self.credential, Credential::Token(_) | Credential::Session(_));
        let refusal = match (need, self.access.permit()) {
            (Need::Operator, _) if !self.is_operator() => "only the operator can see this".into(),
            (Need::ManageTokens, permit) if is_stored || permit.is_some() => {
                "only the operator's token or the tenant's own can manage tokens".into()
            }
            (_, Some(Permit { role, .. })) if !need.roles().contains(role) => {
                let roles = listed(need.roles().iter().map(|role| role.as_str()));
                format!("this token has the role `{role}`, and this route is for {roles}")
            }
            (Need::Broadcast, _) if self.limited().is_some() => {
                "a token for named workflows cannot broadcast; send the event to an instance".into()
            }
            _ => return Ok(()),
        };
        Err(ApiError::new(403, refusal))
    }

    /// Its permit, if that opens only named workflows.
    fn limited(&self) -> Option<&Permit> {
        self.access.permit().filter(|permit| permit.workflows.is_some())
    }

    /// The instance, unless it is of a workflow that the caller's token does not open.
    pub async fn instance(&self, id: &str) -> ApiResult<InstanceHandle> {
        let instance = self.tenant.instance(id);
        if let Some(permit) = self.limited() {
            check_instance(permit, &instance).await??;
        }
        Ok(instance)
    }

    /// Refuses a start of a workflow that the caller's token does not open, or under the id of an instance of one.
    pub async fn check_start(&self, workflow: &str, id: Option<&str>) -> ApiResult<()> {
        let Some(permit) = self.limited() else { return Ok(()) };
        match self.tenant.resolve(workflow).await {
            Ok(label) if permit.opens(&label) => {}
            // The runtime's own message would name what else is deployed.
            Err(Error::NotFound(_)) if permit.opens(workflow.split('@').next().unwrap_or_default()) => {
                return Err(ApiError::new(404, format!("`{workflow}` names no deployed workflow, or several")));
            }
            Ok(_) | Err(Error::NotFound(_)) => return Err(only_for_its_workflows(permit)),
            Err(error) => return Err(error.into()),
        }
        let Some(id) = id else { return Ok(()) };
        match check_instance(permit, &self.tenant.instance(id)).await {
            Err(Error::NotFound(_)) => Ok(()),
            verdict => verdict?,
        }
    }
}

async fn check_instance(permit: &Permit, instance: &InstanceHandle) -> Result<ApiResult<()>, Error> {
    let summary = instance.summary().await?;
    let is_opened = permit.opens(&format!("{}.{}", summary.namespace, summary.workflow));
    Ok(if is_opened { Ok(()) } else { Err(only_for_its_workflows(permit)) })
}

fn only_for_its_workflows(permit: &Permit) -> ApiError {
    ApiError::new(403, format!("this token is only for {}", listed(permit.workflows.iter().flatten())))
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

/// Whom history names.
fn actor<'a>(access: &'a Access, credential: &Credential) -> Option<&'a str> {
    match (access, credential) {
        (Access::Role(permit), _) => permit.name.as_deref(),
        (_, Credential::Vouched) => None,
        (_, Credential::Session(_)) => Some("a console session"),
        (Access::Operator, _) => Some("the operator's token"),
        (Access::Tenant(_), _) => Some("the tenant's token"),
    }
}

impl Service {
    async fn authenticate(&self, request: &Parts) -> ApiResult<(Access, Credential)> {
        if let Some(vouched) = request.extensions.get::<Access>() {
            return Ok((vouched.clone(), Credential::Vouched));
        }
        let token = bearer_token(&request.headers).ok_or_else(unauthenticated)?;
        // A tenant that was given the operator's token by mistake stays a tenant.
        if let Some(tenant) = self.runtime.tenant_with_token(token) {
            return Ok((Access::Tenant(tenant.name().into()), Credential::Configured));
        }
        if self.token.is(token) {
            return Ok((Access::Operator, Credential::Configured));
        }

        let unknown = || ApiError::new(401, "this token is wrong, has expired or was revoked");
        let hash = Hash::of(token).ok_or_else(unknown)?;
        let stored = self.tokens.find(&hash).await?.ok_or_else(unknown)?;
        match stored.kind {
            Kind::Role => Ok((stored.access(&hash), Credential::Token(hash))),
            Kind::Session => Ok((stored.access(&hash), Credential::Session(hash))),
            Kind::Link | Kind::Unknown => Err(unknown()),
        }
    }

    async fn caller(&self, request: &Parts) -> ApiResult<Caller> {
        let (access, credential) = self.authenticate(request).await?;
        let chosen = request.headers.get(TENANT_HEADER).map(|name| String::from_utf8_lossy(name.as_bytes()));
        let name = match (access.tenant(), chosen.as_deref()) {
            (None, chosen) => chosen.unwrap_or(DEFAULT_TENANT),
            (Some(own), chosen) if chosen.is_none_or(|chosen| chosen == own) => own,
            (Some(_), _) => return Err(ApiError::new(403, "this token is another tenant's")),
        };
        let mut tenant = self.runtime.tenant(name);
        if let Some(actor) = actor(&access, &credential) {
            tenant = tenant.acting_as(actor);
        }
        Ok(Caller { tenant, access, credential })
    }
}

/// Keeps an answer out of caches, and from being taken for a page.
pub(crate) fn mark_as_private(mut response: Response) -> Response {
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// In front of all routes that need a token.
pub(crate) async fn identify(service: State, request: Request, next: Next) -> ApiResult {
    let (mut head, body) = request.into_parts();
    let caller = service.caller(&head).await?;
    let place = service.admission.enter(&caller)?;
    head.extensions.insert(Identified(caller));
    head.extensions.insert(place.clone());
    let response = next.run(Request::from_parts(head, body)).await;
    drop(place);
    Ok(mark_as_private(response))
}

/// In front of one of them.
pub(crate) async fn authorize(need: extract::State<Need>, mut request: Request, next: Next) -> ApiResult {
    let Identified(caller) = request.extensions_mut().remove().ok_or_else(unauthenticated)?;
    caller.check(*need)?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// In front of the routes that anybody can reach, and that take a body.
pub(crate) async fn admit_stranger(service: State, mut request: Request, next: Next) -> ApiResult {
    let place = service.admission.enter_as_stranger()?;
    request.extensions_mut().insert(place.clone());
    let response = next.run(request).await;
    drop(place);
    Ok(mark_as_private(response))
}
