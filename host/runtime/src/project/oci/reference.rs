//! `oci://REGISTRY/NAME:TAG`, and digests.

use std::fmt;

use serde::Deserialize;
use url::Url;
use windlass_core::problem::shortened;

use crate::project::fetching::is_loopback;

pub(in crate::project) const SCHEME: &str = "oci://";
const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// A SHA-256. It is safe in a URL and as a file's name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(windlass_activity::components::digest(bytes).to_string())
    }

    pub fn hex(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_hex =
            |hex: &&str| hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let hex = text.strip_prefix("sha256:").filter(is_hex);
        hex.map(|hex| Self(hex.into())).ok_or_else(|| format!("`{}` is no SHA-256 digest", shortened(&text, 100)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

#[derive(Debug)]
pub(super) struct Reference {
    /// As it is written.
    pub text: String,
    /// The host and port, as Docker's settings have them.
    pub registry: String,
    /// The root of the registry's API.
    pub api: Url,
    pub repository: String,
    pub tag: String,
    pub digest: Option<Digest>,
}

/// One name for a registry that has several.
pub(super) fn usual_name(registry: &str) -> String {
    let registry = registry.to_ascii_lowercase();
    if DOCKER_HUB.contains(&&*registry) { DOCKER_HUB[0].into() } else { registry }
}

fn is_made_of(text: &str, is_letter: fn(&u8) -> bool, others: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| is_letter(&byte) || byte.is_ascii_digit() || others.contains(&byte))
}

/// A registry on this machine is spoken to in plain HTTP, and any other in HTTPS.
fn api_of(registry: &str) -> Option<Url> {
    let host = if registry == DOCKER_HUB[0] { DOCKER_HUB[2] } else { registry };
    let secure = Url::parse(&format!("https://{host}/v2/")).ok()?;
    if is_loopback(&secure) { Url::parse(&format!("http://{host}/v2/")).ok() } else { Some(secure) }
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, String> {
        let rest = text.strip_prefix(SCHEME).unwrap_or(text);
        let (registry, rest) = rest.split_once('/').ok_or("it needs both a registry and a name")?;
        let registry = usual_name(registry);
        let api = api_of(&registry).filter(|_| is_made_of(&registry, u8::is_ascii_lowercase, b".-:[]"));
        let api = api.ok_or("its registry must be a host, with a port if need be")?;
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(Digest::try_from(digest.to_owned())?)),
            None => (rest, None),
        };
        let (name, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        let is_part =
            |part: &str| is_made_of(part, u8::is_ascii_lowercase, b"._-") && !part.starts_with(['.', '_', '-']);
        if !name.split('/').all(is_part) {
            return Err("its name must be of lower-case letters, digits, `.`, `_`, `-` and `/`".into());
        }
        if !is_made_of(tag, u8::is_ascii_alphabetic, b"._-") || tag.starts_with(['.', '-']) || tag.len() > 128 {
            return Err("its tag must be up to 128 letters, digits, `.`, `_` and `-`".into());
        }
        let is_official = registry == DOCKER_HUB[0] && !name.contains('/');
        let repository = if is_official { format!("library/{name}") } else { name.into() };
        Ok(Self { text: text.into(), registry, api, repository, tag: tag.into(), digest })
    }
}
