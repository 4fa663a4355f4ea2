//! The OAuth2 client credentials grant, with tokens kept in memory until they expire.

use std::collections::HashMap;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::time::Instant;
use url::{Url, form_urlencoded};
use uuid::Uuid;
use windlass_core::{ErrorKind, Problem, Value};

use super::Context;
use super::http_call::{Exchange, status_problem};
use super::http_request::invalid;
use crate::egress::Request;

/// A token is not used in its last seconds.
const MARGIN: Duration = Duration::from_secs(30);
const LONGEST_USE: Duration = Duration::from_secs(24 * 3600);

/// Tokens by the digest of the settings that got them.
#[derive(Default)]
pub(crate) struct Tokens {
    valid: Mutex<HashMap<Uuid, (String, Instant)>>,
    /// Calls that start together fetch one token.
    fetching: tokio::sync::Mutex<()>,
}

impl Tokens {
    fn get(&self, settings: Uuid) -> Option<String> {
        let mut valid = self.valid.lock();
        valid.retain(|_, (_, until)| *until > Instant::now());
        valid.get(&settings).map(|(token, _)| token.clone())
    }

    /// Returns whether the header held a token from here.
    pub(super) fn forget(&self, authorization: Option<&HeaderValue>) -> bool {
        let refused = authorization.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        self.valid.lock().extract_if(|_, (token, _)| Some(token.as_bytes()) == refused).count() > 0
    }
}

fn text(settings: &Value, path: &[&str]) -> Option<String> {
    let value = path.iter().try_fold(settings, |value, member| value.get(member)).filter(|value| !value.is_null())?;
    Some(
        value
            .as_array()
            .map_or_else(|| value.to_plain_text(), |items| items.iter().map(Value::to_plain_text).join(" ")),
    )
}

fn token_url(settings: &Value) -> Result<Url, Problem> {
    let authority = text(settings, &["authority"]).ok_or_else(|| invalid("the OAuth2 settings have no `authority`"))?;
    let path = text(settings, &["endpoints", "token"]).unwrap_or_else(|| "/oauth2/token".into());
    Url::parse(&path)
        .or_else(|_| Url::parse(&format!("{}/{}", authority.trim_end_matches('/'), path.trim_start_matches('/'))))
        // The text is not quoted: it may be made of a secret.
        .map_err(|error| invalid(format!("the OAuth2 `authority` is no URL: {error}")))
}

/// A token for a request to `target`.
pub(super) async fn token(exchange: &mut Exchange<'_>, context: &Context, target: &Url) -> Result<String, Problem> {
    let settings_for = |url: &Url| {
        let credentials = exchange.credentials(context, url)?;
        exchange.resolve(
            credentials.get("authentication").and_then(|policy| policy.get("oauth2")).unwrap_or(&Value::Null),
            url,
        )
    };
    // The client's secret goes to the authority and its token to the target, so it must be allowed for both.
    let url = token_url(&settings_for(target)?)?;
    let (at_target, settings) = (settings_for(target)?, settings_for(&url)?);
    if at_target != settings {
        let detail = "the `origins` of an OAuth2 secret must list both the authority and the endpoint";
        return Err(Problem::new(ErrorKind::Authorization, detail));
    }
    let (tokens, digest) = (&exchange.activity.tokens, windlass_core::event::digest(&settings));
    if let Some(token) = tokens.get(digest) {
        return Ok(token);
    }
    let _turn = tokens.fetching.lock().await;
    if let Some(token) = tokens.get(digest) {
        return Ok(token);
    }

    let request = token_request(exchange, &settings, url)?;
    let reply =
        exchange.send(request.clone()).await.map_err(|failure| Problem::from(failure).with("outcome", Value::Null))?;
    if !reply.status.is_success() {
        let problem = status_problem(&request, &reply, context.now());
        return Err(if problem.is_permanent() {
            Problem::new(ErrorKind::Authentication, problem.detail())
        } else {
            problem
        });
    }
    let answer = Value::from_json(&*reply.text().unwrap_or_default()).unwrap_or_default();
    let token = text(&answer, &["access_token"])
        .ok_or_else(|| Problem::new(ErrorKind::Authentication, "the authority's answer has no `access_token`"))?;
    let lifetime = text(&answer, &["expires_in"]).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    let until = Instant::now() + lifetime.unwrap_or(2 * MARGIN).min(LONGEST_USE).saturating_sub(MARGIN);
    tokens.valid.lock().insert(digest, (token.clone(), until));
    exchange.has_fresh_token = true;
    Ok(token)
}

fn token_request(exchange: &mut Exchange<'_>, settings: &Value, url: Url) -> Result<Request, Problem> {
    let (id, secret) = (text(settings, &["client", "id"]), text(settings, &["client", "secret"]));
    let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
    let mut fields = vec![
        ("grant_type", Some("client_credentials".into())),
        ("scope", text(settings, &["scopes"])),
        ("audience", text(settings, &["audiences"])),
    ];
    if text(settings, &["client", "authentication"]).as_deref() == Some("client_secret_basic") {
        let encoded = |part: Option<String>| {
            String::from_iter(form_urlencoded::byte_serialize(part.unwrap_or_default().as_bytes()))
        };
        headers.insert(AUTHORIZATION, exchange.basic(&encoded(id), &encoded(secret))?);
    } else {
        fields.extend([("client_id", id), ("client_secret", secret)]);
    }
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let (content_type, body) = match text(settings, &["request", "encoding"]).as_deref() {
        Some("application/json") => {
            ("application/json", Value::object(fields.map(|(name, value)| (name, value.into()))).to_json())
        }
        _ => (
            "application/x-www-form-urlencoded",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        ),
    };
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(Request { method: Method::POST, url, headers, body: body.into() })
}
