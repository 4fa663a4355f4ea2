//! Makes the request of a `call: http` from its task's data and credentials.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use url::Url;
use windlass_core::problem::shortened;
use windlass_core::value::{Object, forms};
use windlass_core::{ErrorKind, Problem, Value};

use super::http_call::Exchange;
use super::{Context, oauth};
use crate::egress::{Request, charset, media_type};
use crate::scrubber::Scrubber;

/// The host sets these itself.
const FRAMING_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];

pub(super) fn invalid(detail: impl AsRef<str>) -> Problem {
    Problem::new(ErrorKind::Validation, detail)
}

fn parse_url(text: &str) -> Result<Url, Problem> {
    Url::parse(text).map_err(|error| invalid(format!("`{}` is no URL: {error}", shortened(text, 200))))
}

/// An expression may have made anything of a secret, so then no header's name or value is shown.
pub(super) fn uses_secrets(context: &Context) -> bool {
    context.call().credentials.as_ref().is_some_and(|sealed| sealed.uses_secrets())
}

fn members(part: &str, value: Option<&Value>) -> Result<Object, Problem> {
    match value {
        None | Some(Value::Null) => Ok(Object::default()),
        Some(Value::Object(members)) => Ok(members.clone()),
        Some(other) => Err(invalid(format!("`{part}` must be an object, not {}", other.type_name()))),
    }
}

/// Each value of a list under the same name; nothing for null.
fn header_lines(headers: &Object) -> impl Iterator<Item = (&str, String)> {
    headers.iter().flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), |items| items);
        values.iter().filter(|value| !value.is_null()).map(move |value| (&**name, value.to_plain_text()))
    })
}

fn header_value(name: &str, text: &str) -> Result<HeaderValue, Problem> {
    // The text is not quoted: it may be a secret.
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| invalid(format!("header `{name}` has a line break or a control character")))
}

fn encode_body(body: Option<&Value>, headers: &mut HeaderMap) -> Result<Bytes, Problem> {
    let Some(body) = body.filter(|body| !body.is_null()) else { return Ok(Bytes::new()) };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    let media_type = media_type(headers);
    let encoded = body.to_body(&media_type).map_err(|cause| invalid(cause.to_string()))?;
    if let Some(content_type) = encoded.content_type {
        headers.insert(CONTENT_TYPE, header_value("content-type", &content_type)?);
    }
    let is_text = body.as_str().is_some() || forms::is_json(&media_type);
    let Some(declared) = charset(headers).filter(|_| is_text) else { return Ok(encoded.bytes.into()) };
    match declared.encode(&String::from_utf8_lossy(&encoded.bytes)) {
        (bytes, used, false) if used == declared => Ok(bytes.into_owned().into()),
        _ => Err(invalid(format!("the body cannot be written in {}, which its `Content-Type` names", declared.name()))),
    }
}

impl Exchange<'_> {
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
            settings.get(name).filter(|value| !value.is_null()).map(Value::to_plain_text).ok_or_else(missing)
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

    pub async fn request(&mut self, context: &Context, input: &Value) -> Result<Request, Problem> {
        let mut url = parse_url(input.get("uri").and_then(Value::as_str).unwrap_or_default())?;
        let query = forms::fields(&members("query", input.get("query"))?);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        // Before a token is fetched for it.
        self.allowed.check(&url)?;
        let method = input.get("method").map(Value::to_plain_text).unwrap_or_default().to_ascii_uppercase();
        let method = Method::try_from(method.as_str())
            .map_err(|_| invalid(format!("`{}` is no HTTP method", shortened(&method, 50))))?;

        let credentials = self.credentials(context, &url)?;
        let mut headers = HeaderMap::new();
        for (name, text) in header_lines(&members("headers", credentials.get("headers"))?) {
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
}
