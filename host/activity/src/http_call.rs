//! `call: http`: a request that the host sends for a workflow, under the same egress rules as a component's.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{Method, StatusCode};
use percent_encoding::{CONTROLS, percent_encode};
use url::Url;
use windlass_core::instance::{Call, Traits};
use windlass_core::{ErrorKind, Problem, Value, limits};

use super::http_request::uses_secrets;
use super::{Activity, Context, NamedThrottle, Reservation, TimeLimit, oauth};
use crate::egress::{Egress, Failure, Reply, Request, headers_as_value};
use crate::origins::AllowList;
use crate::pool::Party;
use crate::scrubber::Scrubber;
use crate::secrets::Secret;

const MOST_REDIRECTS: usize = 10;

/// What one workflow's requests may use.
pub struct HttpGrants {
    pub allowed: AllowList,
    /// `use.secrets`
    pub secrets: Vec<(Arc<str>, Secret)>,
    /// For a call whose task has no timeout.
    pub timeout: Duration,
    pub longest_call: Duration,
}

pub struct HttpActivity {
    pub(crate) grants: HttpGrants,
    pub(crate) egress: Arc<Egress>,
    pub(crate) tokens: oauth::Tokens,
}

impl HttpActivity {
    pub fn new(grants: HttpGrants, egress: Arc<Egress>) -> Self {
        Self { grants, egress, tokens: oauth::Tokens::default() }
    }
}

/// What is settled for one call before anything is sent.
pub(super) struct Exchange<'a> {
    pub activity: &'a HttpActivity,
    pub context: &'a Context,
    pub allowed: &'a AllowList,
    pub secrets: &'a [(Arc<str>, Secret)],
    pub scrubber: Scrubber,
    /// Its OAuth2 token was fetched for this very call.
    pub has_fresh_token: bool,
    /// A request that changes something has been answered with success.
    pub has_acted: bool,
}

pub(super) fn status_problem(request: &Request, reply: &Reply, now: windlass_core::Time) -> Problem {
    let status = reply.status;
    let said = reply.excerpt(1000);
    let target = format!("{} {}{}", request.method, request.url.origin().ascii_serialization(), request.url.path());
    let detail = format!("{target} answered {status}{}{said}", if said.is_empty() { "" } else { ": " });
    let permanent = status.is_client_error() && ![408, 425, 429].contains(&status.as_u16());
    let problem = Problem::new(ErrorKind::Communication, detail).with_status(status.as_u16()).permanent(permanent);
    let retry_after = reply.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|text| {
        let until = || (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - now).to_std().ok();
        text.trim().parse().ok().map(Duration::from_secs).or_else(until)
    });
    retry_after.into_iter().fold(problem, Problem::with_retry_after)
}

impl Exchange<'_> {
    /// The secrets that may go to `url`, as `$secrets`.
    pub fn secrets_for(&self, url: &Url) -> Value {
        let usable = self.secrets.iter().filter(|(_, secret)| secret.may_go_to(url));
        Value::object(usable.map(|(name, secret)| (name.clone(), secret.as_value())))
    }

    /// The secret that `{use: NAME}` names, or else the settings themselves.
    pub fn resolve(&self, settings: &Value, url: &Url) -> Result<Value, Problem> {
        let Some(name) = settings.get("use").and_then(Value::as_str) else { return Ok(settings.clone()) };
        self.secrets_for(url).get(name).cloned().ok_or_else(|| {
            let detail = format!("secret `{name}` may not be sent to {}", url.origin().ascii_serialization());
            Problem::new(ErrorKind::Authorization, detail)
        })
    }

    pub async fn send(&self, mut request: Request) -> Result<Reply, Failure> {
        self.secrets.iter().for_each(|(_, secret)| secret.inject(&mut request));
        self.activity.egress.send(request, self.context, self.allowed, &self.scrubber, limits::VALUE_BYTES).await
    }

    /// Sends the task's own request, or a redirect of it.
    async fn send_and_note(&mut self, request: &Request) -> Result<Reply, Problem> {
        let outcome = self.send(request.clone()).await;
        if let Ok(Reply { status, .. }) | Err(Failure::Unreadable(status, _)) = &outcome {
            self.has_acted |= !request.method.is_safe() && (status.is_success() || *status == StatusCode::SEE_OTHER);
        }
        Ok(outcome?)
    }

    async fn follow(&mut self, request: &mut Request) -> Result<Reply, Problem> {
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send_and_note(request).await?;
            let Some(location) = reply.headers.get(LOCATION).filter(|_| reply.status.is_redirection()) else {
                return Ok(reply);
            };
            let next =
                request.url.join(&percent_encode(location.as_bytes(), CONTROLS).to_string()).map_err(|error| {
                    let detail = format!("the `Location` of a {} is no URL: {error}", reply.status);
                    Problem::new(ErrorKind::Communication, detail).permanent(true)
                })?;
            if next.origin() != request.url.origin() {
                // Any header may hold a credential that was meant for the first origin.
                let kept = [CONTENT_TYPE, ACCEPT].map(|name| Some((name.clone(), request.headers.get(name)?.clone())));
                request.headers = kept.into_iter().flatten().collect();
            }
            let keeps_method = matches!(reply.status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if !keeps_method && (request.method == Method::POST || reply.status == StatusCode::SEE_OTHER) {
                self.has_acted |= !request.method.is_safe();
                request.method = Method::GET;
                request.body = Bytes::new();
                request.headers.remove(CONTENT_TYPE);
            }
            request.url = next;
        }
        Err(Problem::new(ErrorKind::Communication, format!("more than {MOST_REDIRECTS} redirects")).permanent(true))
    }

    fn refusal(&self, request: &Request, reply: &Reply, context: &Context) -> Problem {
        let mut problem = status_problem(request, reply, context.now()).with("response", reply.for_error());
        if reply.status.is_server_error() && !request.method.is_safe() {
            problem = problem.with_unknown_outcome();
        }
        if reply.status == StatusCode::UNAUTHORIZED {
            let was_kept = self.activity.tokens.forget(request.headers.get(AUTHORIZATION));
            // An older token may have been revoked, and then a repeat with a new one can succeed.
            problem = problem.permanent(!was_kept || self.has_fresh_token);
        }
        problem
    }

    async fn run(&mut self, context: &Context, input: &Value) -> Result<Value, Problem> {
        let mut request = self.request(context, input).await?;
        let redirect = input.get("redirect").and_then(Value::as_bool).unwrap_or(false);
        let reply = if redirect { self.follow(&mut request).await? } else { self.send_and_note(&request).await? };
        if !(reply.status.is_success() || redirect && reply.status.is_redirection()) {
            return Err(self.refusal(&request, &reply, context));
        }
        match input.get("output").and_then(Value::as_str) {
            Some("raw") => Ok(BASE64_STANDARD.encode(&reply.body).into()),
            Some("response") => response(request, &reply, context),
            _ => content(&reply),
        }
    }
}

fn content(reply: &Reply) -> Result<Value, Problem> {
    reply.content().map_err(|cause| {
        Problem::new(ErrorKind::Communication, format!("the reply is not the JSON that it claims: {cause}"))
            .with("response", reply.for_error())
    })
}

/// The output under `output: response`.
fn response(mut request: Request, reply: &Reply, context: &Context) -> Result<Value, Problem> {
    request.headers.remove(AUTHORIZATION);
    if uses_secrets(context) {
        request.headers.clear();
    }
    let sent = [
        ("method", request.method.as_str().into()),
        ("uri", request.url.as_str().into()),
        ("headers", headers_as_value(&request.headers)),
    ];
    Ok(Value::object([
        ("request", Value::object(sent)),
        ("statusCode", u32::from(reply.status.as_u16()).into()),
        ("headers", headers_as_value(&reply.headers)),
        ("content", content(reply)?),
    ]))
}

#[async_trait]
impl Activity for HttpActivity {
    fn traits(&self) -> Traits {
        Traits { reaches_outside: true, persist_on_close: false }
    }

    fn time_limit(&self, call: &Call) -> Option<TimeLimit> {
        Some(match call.has_own_timeout {
            true => TimeLimit::of_tenant(self.grants.longest_call),
            false => TimeLimit { length: self.grants.timeout, setting: "the host's `timeout` for HTTP" },
        })
    }

    fn throttle(&self, input: &Value) -> Option<NamedThrottle> {
        let uri = input.get("uri").filter(|_| self.egress.has_throttles())?;
        self.egress.throttle(&Url::parse(uri.as_str()?).ok()?)
    }

    fn target(&self, input: &Value) -> Option<Arc<str>> {
        Some(Url::parse(input.get("uri")?.as_str()?).ok()?.origin().ascii_serialization().into())
    }

    async fn reserve(&self, party: &Party, _: &Call) -> Option<Reservation> {
        Some(Box::new(self.egress.reserve(party).await))
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem> {
        let HttpGrants { allowed, secrets, .. } = &self.grants;
        let scrubber = Scrubber::of(secrets.iter().map(|(_, secret)| secret));
        let mut exchange =
            Exchange { activity: self, context, allowed, secrets, scrubber, has_fresh_token: false, has_acted: false };
        let problem = match exchange.run(context, &input).await {
            Ok(output) => return Ok(output),
            Err(problem) => exchange.scrubber.problem(problem),
        };
        // Sending it again would do it again.
        Err(if exchange.has_acted { problem.permanent(true).with_unknown_outcome() } else { problem })
    }
}
