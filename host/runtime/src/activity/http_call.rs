//! `call: http`: a request that the host sends for a workflow, under the same egress rules as a component's.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use url::Url;
use windlass_core::instance::Traits;
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Value, limits};

use super::{Activity, Context, Throttle, oauth};
use crate::TenantPolicy;
use crate::capability::egress::{Egress, Reply, Request};
use crate::capability::origins::AllowList;
use crate::capability::secrets::{Scrubber, Secret};

const MOST_REDIRECTS: usize = 10;
/// The host sets these itself.
const FRAMING_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];

pub(crate) struct HttpActivity {
    pub policy: Arc<TenantPolicy>,
    pub egress: Arc<Egress>,
    pub tokens: oauth::Tokens,
    /// The origins written out in the workflow.
    pub written: AllowList,
    /// `use.secrets`
    pub secrets: Vec<Arc<str>>,
}

/// What is settled for one call before anything is sent.
pub(super) struct Exchange<'a> {
    pub activity: &'a HttpActivity,
    pub allowed: AllowList,
    pub secrets: Vec<(Arc<str>, Secret)>,
    pub scrubber: Scrubber,
}

pub(super) fn invalid(detail: impl AsRef<str>) -> Problem {
    Problem::new(ErrorKind::Validation, detail)
}

fn parse_url(text: &str) -> Result<Url, Problem> {
    Url::parse(text).map_err(|error| invalid(format!("`{}` is no URL: {error}", shortened(text, 200))))
}

/// An expression may have made anything of a secret, so then no header's name or value is shown.
fn uses_secrets(context: &Context) -> bool {
    context.call().credentials.as_ref().is_some_and(|sealed| sealed.uses_secrets())
}

/// A scalar as it goes into a query or header.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_json(), String::from)
}

fn members<'a>(
    part: &str,
    value: Option<&'a Value>,
) -> Result<impl Iterator<Item = (&'a Arc<str>, &'a Value)>, Problem> {
    match value {
        None | Some(Value::Null | Value::Object(_)) => {
            Ok(value.and_then(Value::as_object).into_iter().flat_map(|members| members.iter()))
        }
        Some(other) => Err(invalid(format!("`{part}` must be an object, not {}", other.type_name()))),
    }
}

/// Each value of a list under the same name; nothing for null.
fn pairs<'a>(members: impl Iterator<Item = (&'a Arc<str>, &'a Value)>) -> impl Iterator<Item = (&'a str, String)> {
    members.flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), |items| items);
        values.iter().filter(|value| !value.is_null()).map(move |value| (&**name, plain(value)))
    })
}

pub(super) fn header_value(name: &str, text: &str) -> Result<HeaderValue, Problem> {
    // The text is not quoted: it may be a secret.
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| invalid(format!("header `{name}` has a line break or a control character")))
}

fn headers_as_value(headers: &HeaderMap) -> Value {
    let joined = |name| {
        itertools::join(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())), ", ")
    };
    Value::object(headers.keys().map(|name| (name.as_str(), joined(name).into())))
}

fn media_type(headers: &HeaderMap) -> String {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn is_json(media_type: &str) -> bool {
    media_type == "application/json" || media_type.ends_with("+json")
}

fn encode_body(body: Option<&Value>, headers: &mut HeaderMap) -> Result<Bytes, Problem> {
    let Some(body) = body.filter(|body| !body.is_null()) else { return Ok(Bytes::new()) };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    Ok(match (media_type(headers).as_str(), body) {
        ("application/x-www-form-urlencoded", Value::Object(_)) => url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs(members("body", Some(body))?))
            .finish()
            .into(),
        (media_type, Value::String(text)) if !is_json(media_type) => text.to_string().into(),
        _ => body.to_json().into(),
    })
}

fn content(reply: &Reply) -> Result<Value, Problem> {
    let body = reply.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reply.body);
    if body.is_empty() {
        return Ok(Value::Null);
    }
    if is_json(&media_type(&reply.headers)) {
        let unreadable = |error| {
            Problem::new(ErrorKind::Communication, format!("the reply is not the JSON that it claims: {error}"))
        };
        return Value::from_json(body).map_err(unreadable);
    }
    Ok(str::from_utf8(body).map_or_else(|_| BASE64_STANDARD.encode(body).into(), Value::from))
}

pub(super) fn status_problem(request: &Request, reply: &Reply, now: windlass_core::Time) -> Problem {
    let (status, said) = (reply.status, shortened(String::from_utf8_lossy(&reply.body).trim(), 1000));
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

    pub async fn send(&self, mut request: Request) -> Result<Reply, Problem> {
        self.secrets.iter().for_each(|(_, secret)| secret.inject(&mut request));
        self.activity
            .egress
            .send(request, &self.allowed, &self.scrubber, limits::VALUE_BYTES)
            .await
            .map_err(Problem::from)
    }

    pub fn basic(&mut self, user: &str, password: &str) -> Result<HeaderValue, Problem> {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.scrubber.add(&encoded);
        header_value("authorization", &format!("Basic {encoded}"))
    }

    async fn authorization(
        &mut self,
        policy: &Value,
        url: &Url,
        context: &Context,
    ) -> Result<Option<HeaderValue>, Problem> {
        let field = |settings: &Value, name: &str| {
            let missing = || {
                Problem::new(
                    ErrorKind::Authentication,
                    format!("the authentication has no `{name}`; a secret is null outside its origins"),
                )
            };
            settings.get(name).filter(|value| !value.is_null()).map(plain).ok_or_else(missing)
        };
        let token = if let Some(basic) = policy.get("basic") {
            let basic = self.resolve(basic, url)?;
            let (user, password) = match basic.as_str().and_then(|pair| pair.split_once(':')) {
                Some((user, password)) => (user.into(), password.into()),
                None => (field(&basic, "username")?, field(&basic, "password")?),
            };
            return self.basic(&user, &password).map(Some);
        } else if let Some(bearer) = policy.get("bearer") {
            let bearer = self.resolve(bearer, url)?;
            bearer.as_str().map_or_else(|| field(&bearer, "token"), |token| Ok(token.into()))?
        } else if policy.get("oauth2").is_some() {
            let token = oauth::token(self, context, url).await?;
            self.scrubber.add(&token);
            token
        } else {
            return Ok(None);
        };
        header_value("authorization", &format!("Bearer {token}")).map(Some)
    }

    /// The task's `headers` and `authentication`, with the secrets that may go to `url`.
    pub fn credentials(&self, context: &Context, url: &Url) -> Result<Value, Problem> {
        context.call().credentials.as_ref().map_or(Ok(Value::Null), |sealed| sealed.open(&self.secrets_for(url)))
    }

    async fn request(&mut self, context: &Context, input: &Value) -> Result<Request, Problem> {
        let mut url = parse_url(input.get("uri").and_then(Value::as_str).unwrap_or_default())?;
        let mut query = pairs(members("query", input.get("query"))?).peekable();
        if query.peek().is_some() {
            url.query_pairs_mut().extend_pairs(query);
        }
        // Before a token is fetched for it.
        self.allowed.check(&url)?;
        let method = input.get("method").map(plain).unwrap_or_default().to_ascii_uppercase();
        let method = Method::try_from(method.as_str())
            .map_err(|_| invalid(format!("`{}` is no HTTP method", shortened(&method, 50))))?;

        let (credentials, mut headers) = (self.credentials(context, &url)?, HeaderMap::new());
        for (name, text) in pairs(members("headers", credentials.get("headers"))?) {
            let parsed = HeaderName::try_from(name).ok().filter(|name| !FRAMING_HEADERS.contains(&name.as_str()));
            let name = if uses_secrets(context) { Scrubber::MASK } else { name };
            let parsed = parsed
                .ok_or_else(|| invalid(format!("a workflow cannot set a header named `{}`", shortened(name, 100))))?;
            headers
                .try_append(parsed, header_value(name, &text)?)
                .map_err(|_| invalid("there are too many headers"))?;
        }
        if let Some(value) =
            self.authorization(credentials.get("authentication").unwrap_or(&Value::Null), &url, context).await?
        {
            headers.insert(AUTHORIZATION, value);
        }
        headers.entry("idempotency-key").or_insert(header_value("idempotency-key", &context.idempotency_key())?);
        let body = encode_body(input.get("body"), &mut headers)?;
        Ok(Request { method, url, headers, body })
    }

    async fn follow(&self, request: &mut Request) -> Result<Reply, Problem> {
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send(request.clone()).await?;
            let location = reply.headers.get(LOCATION).filter(|_| reply.status.is_redirection());
            let Some(next) = location.and_then(|location| request.url.join(location.to_str().ok()?).ok()) else {
                return Ok(reply);
            };
            if next.origin() != request.url.origin() {
                // Any header may hold a credential that was meant for the first origin.
                let kept = [CONTENT_TYPE, http::header::ACCEPT]
                    .map(|name| Some((name.clone(), request.headers.get(name)?.clone())));
                request.headers = kept.into_iter().flatten().collect();
            }
            let keeps_method = matches!(reply.status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if !keeps_method && (request.method == Method::POST || reply.status == StatusCode::SEE_OTHER) {
                (request.method, request.body) = (Method::GET, Bytes::new());
                request.headers.remove(CONTENT_TYPE);
            }
            request.url = next;
        }
        Err(Problem::new(ErrorKind::Communication, format!("more than {MOST_REDIRECTS} redirects")).permanent(true))
    }

    async fn run(&mut self, context: &Context, input: &Value) -> Result<Value, Problem> {
        let mut request = self.request(context, input).await?;
        let redirect = input.get("redirect").and_then(Value::as_bool).unwrap_or(false);
        let reply = if redirect { self.follow(&mut request).await? } else { self.send(request.clone()).await? };
        if !(reply.status.is_success() || redirect && reply.status.is_redirection()) {
            let problem = status_problem(&request, &reply, context.now());
            // The token may have been revoked, and then a repeat with a new one can succeed.
            let was_cached = reply.status == StatusCode::UNAUTHORIZED
                && self.activity.tokens.forget(request.headers.get(AUTHORIZATION));
            return Err(if was_cached { problem.permanent(false) } else { problem });
        }
        match input.get("output").and_then(Value::as_str) {
            Some("raw") => Ok(BASE64_STANDARD.encode(&reply.body).into()),
            Some("response") => {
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
                    ("content", content(&reply)?),
                ]))
            }
            _ => content(&reply),
        }
    }
}

#[async_trait]
impl Activity for HttpActivity {
    fn traits(&self) -> Traits {
        Traits { reaches_outside: true, persist_on_close: false }
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.policy.http_timeout)
    }

    fn throttle(&self, input: &Value) -> Option<(String, Throttle)> {
        self.egress.throttle(&Url::parse(input.get("uri")?.as_str()?).ok()?)
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem> {
        let policy = &self.policy;
        let secrets: Vec<_> =
            self.secrets.iter().filter_map(|name| Some((name.clone(), policy.secrets.get(&**name)?.clone()))).collect();
        let scrubber = Scrubber::of(secrets.iter().map(|(_, secret)| secret));
        let mut exchange =
            Exchange { activity: self, allowed: policy.http_allowance(&self.written), secrets, scrubber };
        let result = exchange.run(context, &input).await;
        result.map_err(|problem| exchange.scrubber.problem(problem))
    }
}
