//! Secrets: the host adds them to requests, and takes them out of what comes back.

use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http::{HeaderName, HeaderValue};
use url::Url;
use windlass_core::{Problem, Value};

use super::egress::{Reply, Request};
use super::origins::{AllowList, Allowed};

/// A credential that stays with the host.
#[derive(Clone)]
pub struct Secret {
    value: Arc<str>,
    origins: Vec<String>,
    header: Option<String>,
    reveal: bool,
}

impl Secret {
    /// A secret with this value. If it is a JSON object, expressions see its members.
    pub fn new(value: impl AsRef<str>) -> Self {
        Self { value: value.as_ref().into(), origins: Vec::new(), header: None, reveal: false }
    }

    /// The only origins that it may be sent to.
    #[must_use]
    pub fn origins<S: Into<String>>(self, origins: impl IntoIterator<Item = S>) -> Self {
        Self { origins: origins.into_iter().map(Into::into).collect(), ..self }
    }

    /// The header that the host adds to requests for those origins, such as `Authorization: Bearer {}`.
    #[must_use]
    pub fn header(self, template: impl Into<String>) -> Self {
        Self { header: Some(template.into()), ..self }
    }

    /// Lets the components that are granted it read the value, for signing.
    #[must_use]
    pub fn reveal(self) -> Self {
        Self { reveal: true, ..self }
    }

    /// Why it cannot be used, without quoting its value.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.origins.iter().try_for_each(|origin| origin.parse::<Allowed>().map(drop))?;
        match &self.header {
            _ if self.value.is_empty() => Err("it is empty".into()),
            Some(_) if self.origins.is_empty() => Err("it has a `header` and no `origins` to send it to".into()),
            Some(template) if !template.contains("{}") || !template.contains(':') => {
                Err("its `header` must read like `Authorization: Bearer {}`".into())
            }
            Some(_) if self.filled_header().is_none() => {
                Err("its header has a line break or a control character".into())
            }
            _ => Ok(()),
        }
    }

    fn filled_header(&self) -> Option<(HeaderName, HeaderValue)> {
        let (name, template) = self.header.as_ref()?.split_once(':')?;
        let mut value = HeaderValue::from_bytes(template.trim().replace("{}", &self.value).as_bytes()).ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse().ok()?, value))
    }

    pub(crate) fn may_go_to(&self, url: &Url) -> bool {
        self.origins.is_empty() || AllowList::of(&self.origins).allows(url)
    }

    pub(crate) fn inject(&self, request: &mut Request) {
        if let Some((name, value)) =
            self.filled_header().filter(|_| !self.origins.is_empty() && self.may_go_to(&request.url))
        {
            request.headers.insert(name, value);
        }
    }

    /// Compares in constant time.
    pub(crate) fn is(&self, value: &str) -> bool {
        subtle::ConstantTimeEq::ct_eq(self.value.as_bytes(), value.as_bytes()).into()
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.is(&other.value)
    }

    pub(crate) fn revealed(&self) -> Option<&str> {
        self.reveal.then_some(&self.value)
    }

    pub(crate) fn as_value(&self) -> Value {
        Value::from_json(&*self.value)
            .ok()
            .filter(|value| value.as_object().is_some())
            .unwrap_or_else(|| self.value.clone().into())
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secret").field("origins", &self.origins).finish_non_exhaustive()
    }
}

/// Replaces secrets, in the spellings that a server echoes them in.
#[derive(Default)]
pub(crate) struct Scrubber {
    spellings: Vec<String>,
    matcher: OnceLock<Option<AhoCorasick>>,
}

/// The members of a structured secret that say whom it is for, and would be missed in replies.
const PUBLIC_MEMBERS: [&str; 9] =
    ["authority", "grant", "username", "id", "authentication", "scopes", "audiences", "endpoints", "request"];

/// Anything shorter, such as `"region": "eu"`, would be found inside ordinary words.
const SHORTEST_SECRET_MEMBER: usize = 8;

fn is_private(name: &str, member: &Value) -> bool {
    let lowered = name.to_ascii_lowercase();
    let is_credential = ["pass", "pwd", "pin", "secret", "token", "key"].iter().any(|word| lowered.contains(word));
    let is_short = member.as_str().is_some_and(|text| text.len() < SHORTEST_SECRET_MEMBER);
    is_credential || !(is_short || PUBLIC_MEMBERS.contains(&name))
}

impl Scrubber {
    pub const MASK: &str = "[secret]";

    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut scrubber = Self::default();
        let mut pending: Vec<_> = secrets.into_iter().map(Secret::as_value).collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => scrubber.add(&text),
                Value::Array(items) => pending.extend(items.iter().cloned()),
                Value::Object(members) => {
                    let private = members.iter().filter(|(name, member)| is_private(name, member));
                    pending.extend(private.map(|(_, member)| member.clone()));
                }
                _ => {}
            }
        }
        scrubber
    }

    pub fn add(&mut self, secret: &str) {
        let json = Value::from(secret).to_json();
        let json = &json[1..json.len() - 1];
        let form = String::from_iter(url::form_urlencoded::byte_serialize(secret.as_bytes()));
        let spellings = [
            secret.into(),
            json.into(),
            json.replace('/', "\\/"),
            form.replace('+', "%20"),
            form,
            BASE64_STANDARD_NO_PAD.encode(secret),
        ];
        self.spellings.extend(spellings.into_iter().filter(|spelling| !spelling.is_empty()));
        self.matcher.take();
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.spellings).ok();
        match self.matcher.get_or_init(build) {
            Some(matcher) => matcher.replace_all_bytes(bytes, &vec![Self::MASK; self.spellings.len()]),
            None => Self::MASK.into(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        if self.is_empty() { text.into() } else { String::from_utf8_lossy(&self.bytes(text.as_bytes())).into() }
    }

    pub fn problem(&self, problem: Problem) -> Problem {
        ["type", "detail", "traceback"].into_iter().fold(problem, |problem, member| match problem.text(member) {
            text if text.is_empty() || self.is_empty() => problem,
            text => problem.clone().with(member, self.text(text)),
        })
    }

    pub fn reply(&self, reply: &mut Reply) {
        reply.body = self.bytes(&reply.body).into();
        for value in reply.headers.values_mut() {
            *value =
                HeaderValue::from_bytes(&self.bytes(value.as_bytes())).unwrap_or(HeaderValue::from_static(Self::MASK));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_scrubbed_in_each_spelling() {
        let scrubber =
            Scrubber::of([&Secret::new("k/e y\"1"), &Secret::new(r#"{"username":"shop","password":"pw-77"}"#)]);
        let echoed = r#"k/e y"1 k\/e y\"1 k%2Fe%20y%221 ay9lIHkiMQ== shop pw-77"#;
        assert_eq!(scrubber.text(echoed), "[secret] [secret] [secret] [secret]== shop [secret]");
    }

    #[test]
    fn a_short_setting_beside_a_secret_is_left_in_replies() {
        let scrubber = Scrubber::of([&Secret::new(r#"{"token":"t-1","region":"eu","signing":"0123456789"}"#)]);
        assert_eq!(scrubber.text("queue t-1 0123456789"), "queue [secret] [secret]");
    }
}
