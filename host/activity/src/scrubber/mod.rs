//! Takes secrets out of replies, errors and logs, and leaves everything else as it is.

mod flow;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http::{HeaderMap, HeaderValue};
use windlass_core::{Problem, Value};

pub use self::flow::Flow;
use super::egress::Reply;
use super::secrets::Secret;

/// A member or header whose name ends so holds a credential.
const CREDENTIAL_ENDINGS: &str = "password passwd passphrase pass pwd secret token key credential signature signing auth \
                                  authorization bearer cookie session jwt salt dsn";
/// A member whose name ends so says whom or what a secret is for, however random it looks.
const PUBLIC_ENDINGS: &str = "id account user name email url uri host authority endpoint audience scope tenant project \
                              version publickey publishablekey";
/// Anything shorter is found inside ordinary words and numbers, so it counts only where it stands by itself.
const DISTINCTIVE_BYTES: usize = 8;

/// Replaces secrets, in the spellings that a server echoes them in.
#[derive(Clone, Default)]
pub struct Scrubber {
    spellings: Vec<String>,
    /// Members of structured secrets that are plain settings, unless a request uses one as its credential.
    settings: Vec<String>,
    matcher: OnceLock<Option<AhoCorasick>>,
}

fn ends_with_any(name: &str, endings: &str) -> bool {
    let letters: String =
        name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect();
    let singular = letters.strip_suffix('s').unwrap_or(&letters);
    endings.split(' ').any(|ending| letters.ends_with(ending) || singular.ends_with(ending))
}

/// Words and numbers seldom change between digits, capitals and small letters.
fn looks_random(text: &str) -> bool {
    let kinds: Vec<_> = text.bytes().map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase())).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    text.len() >= 2 * DISTINCTIVE_BYTES && changes * 4 >= text.len() && !text.contains(' ')
}

fn is_secret_member(name: &str, text: &str) -> bool {
    let has_password = url::Url::parse(text).is_ok_and(|url| url.password().is_some());
    let is_credential = ends_with_any(name, CREDENTIAL_ENDINGS) || name.eq_ignore_ascii_case("pin");
    has_password || !ends_with_any(name, PUBLIC_ENDINGS) && (is_credential || looks_random(text))
}

/// Whether a short secret at `found` is neither part of a longer word nor a number in JSON.
fn stands_alone(bytes: &[u8], found: Range<usize>) -> bool {
    let before = &bytes[..found.start];
    let is_in_a_word = before.last().into_iter().chain(bytes.get(found.end)).any(u8::is_ascii_alphanumeric);
    let is_a_number = bytes[found].iter().all(u8::is_ascii_digit)
        && matches!(before.trim_ascii_end(), [.., b'"', b':'] | [.., b'[' | b',' | b'.' | b'-']);
    !is_in_a_word && !is_a_number
}

impl Scrubber {
    pub const MASK: &str = "[secret]";

    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut scrubber = Self::default();
        secrets.into_iter().for_each(|secret| scrubber.add_member("secret", &secret.as_value()));
        scrubber
    }

    fn add_member(&mut self, name: &str, member: &Value) {
        match member {
            Value::String(text) if is_secret_member(name, text) => self.add(text),
            Value::String(text) => self.settings.push(text.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_member(name, item)),
            Value::Object(members) => members.iter().for_each(|(name, member)| self.add_member(name, member)),
            _ => {}
        }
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

    /// The scrubber for the reply to a request with these headers.
    pub fn knowing_what_was_sent(&self, headers: &HeaderMap) -> Cow<'_, Self> {
        let mut scrubber = Cow::Borrowed(self);
        for setting in &self.settings {
            let is_sent_in = |value: &HeaderValue| {
                let before = value.as_bytes().strip_suffix(setting.as_bytes());
                before.is_some_and(|before| matches!(before.last(), None | Some(b' ' | b'=' | b':')))
            };
            if headers.iter().any(|(name, value)| is_sent_in(value) && ends_with_any(name.as_str(), CREDENTIAL_ENDINGS))
            {
                scrubber.to_mut().add(setting);
            }
        }
        scrubber
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Absent if the secrets are too large to search for.
    fn matcher(&self) -> Option<&AhoCorasick> {
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.spellings).ok();
        self.matcher.get_or_init(build).as_ref()
    }

    /// Absent if there is nothing to replace.
    fn scrubbed(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        if self.is_empty() {
            return None;
        }
        let Some(matcher) = self.matcher() else { return Some(Self::MASK.into()) };
        let mut scrubbed = Vec::new();
        let mut copied = 0;
        for found in matcher.find_iter(bytes) {
            if found.len() >= DISTINCTIVE_BYTES || stands_alone(bytes, found.range()) {
                scrubbed.extend_from_slice(&bytes[copied..found.start()]);
                scrubbed.extend_from_slice(Self::MASK.as_bytes());
                copied = found.end();
            }
        }
        (copied > 0).then(|| [&scrubbed, &bytes[copied..]].concat())
    }

    fn scrubbed_text(&self, text: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.scrubbed(text.as_bytes())?).into())
    }

    pub fn text(&self, text: &str) -> String {
        self.scrubbed_text(text).unwrap_or_else(|| text.into())
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.scrubbed_text(text).map_or_else(|| value.clone(), Value::from),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => {
                Value::object(members.iter().map(|(key, member)| (self.text(key), self.value(member))))
            }
            _ => value.clone(),
        }
    }

    pub fn problem(&self, mut problem: Problem) -> Problem {
        for member in ["type", "detail", "traceback"] {
            if let Some(text) = self.scrubbed_text(problem.text(member)) {
                problem = problem.with(member, text);
            }
        }
        problem
    }

    pub fn reply(&self, reply: &mut Reply) {
        if self.is_empty() {
            return;
        }
        for value in reply.headers.values_mut() {
            if let Some(scrubbed) = self.scrubbed(value.as_bytes()) {
                *value = HeaderValue::from_bytes(&scrubbed).unwrap_or(HeaderValue::from_static(Self::MASK));
            }
        }
        if let Some(text) = reply.text().and_then(|text| self.scrubbed_document(&text)) {
            reply.set_text(text);
        } else if let Some(bytes) = self.scrubbed(&reply.body) {
            reply.set_body(bytes);
        }
    }

    /// JSON can spell any character as an escape, so a document that has one is searched as data too.
    fn scrubbed_document(&self, text: &str) -> Option<String> {
        let scrubbed = self.scrubbed_text(text);
        let text = scrubbed.as_deref().unwrap_or(text);
        let Some(Ok(data)) = text.contains('\\').then(|| Value::from_json(text)) else { return scrubbed };
        let clean = self.value(&data);
        if clean == data { scrubbed } else { Some(clean.to_json()) }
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
        assert_eq!(scrubber.scrubbed_document(r#"["pw\u002d77"]"#).unwrap(), r#"["[secret]"]"#);
    }

    #[test]
    fn the_settings_beside_a_credential_are_left_in_replies() {
        let scrubber = Scrubber::of([&Secret::new(
            r#"{"token": "t-1", "signing": "0123456789", "webhook": "wh_9fK2xQ7bL0mZ4rT8", "db": "postgres://a:b@c/d",
                "region": "eu", "decline": "insufficient_funds", "shipping": "overnight", "token_type": "Bearer",
                "accountId": "acct_1Kx9fK2xQ7bL0mZ4", "baseUrl": "https://api.example/v1"}"#,
        )]);
        let secrets = "t-1 0123456789 wh_9fK2xQ7bL0mZ4rT8 postgres://a:b@c/d";
        assert_eq!(scrubber.text(secrets), "[secret] [secret] [secret] [secret]");
        let settings = "queue eu insufficient_funds overnight Bearer acct_1Kx9fK2xQ7bL0mZ4 https://api.example/v1";
        assert_eq!(scrubber.text(settings), settings);
    }

    #[test]
    fn a_member_of_any_name_is_secret_once_it_is_sent_as_a_credential() {
        let scrubber = Scrubber::of([&Secret::new(r#"{"live": "opensesame", "mode": "declined"}"#)]);
        let sent = [("authorization", "Bearer opensesame"), ("x-mode", "declined")];
        let headers = sent.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        assert_eq!(scrubber.knowing_what_was_sent(&headers).text("opensesame declined"), "[secret] declined");
    }

    #[test]
    fn a_short_secret_is_not_found_within_words_and_numbers() {
        let scrubber = Scrubber::of([&Secret::new("test"), &Secret::new("1234")]);
        let data = r#"{"latest": 1234, "cents": [51234, 1234], "sku": "A1234"}"#;
        assert_eq!(scrubber.text(data), data);
        assert_eq!(scrubber.text(r#"pin: 1234 or "test" is wrong"#), r#"pin: [secret] or "[secret]" is wrong"#);
    }
}
