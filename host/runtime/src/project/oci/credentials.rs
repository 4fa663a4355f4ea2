//! What `docker login` has stored for a registry.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::reference::usual_name;
use crate::project::read_text;

/// The user name with which a helper says that its secret is an identity token.
const TOKEN_USER: &str = "<token>";
/// All that a helper's protocol has to tell a lack from a failure.
const NOT_FOUND: &str = "credentials not found in native keychain";

#[derive(Clone, PartialEq)]
pub(super) enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth2 refresh token, for the registry's token service.
    IdentityToken(String),
    /// A bearer token, for the registry itself.
    RegistryToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DockerConfig {
    auths: BTreeMap<String, Login>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

/// A key may be a URL.
fn entry_for<'a, T>(entries: &'a BTreeMap<String, T>, registry: &str) -> Option<&'a T> {
    let names_it = |key: &str| {
        let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
        usual_name(rest.split('/').next().unwrap_or_default()) == registry
    };
    entries.get(registry).or_else(|| entries.iter().find(|(key, _)| names_it(key)).map(|(_, entry)| entry))
}

impl Login {
    fn credentials(&self) -> Result<Option<Credentials>, String> {
        let password =
            |user: &str, password: &str| Credentials::Password { user: user.into(), password: password.into() };
        if !self.registrytoken.is_empty() {
            return Ok(Some(Credentials::RegistryToken(self.registrytoken.clone())));
        }
        if !self.identitytoken.is_empty() {
            return Ok(Some(Credentials::IdentityToken(self.identitytoken.clone())));
        }
        if self.auth.is_empty() {
            return Ok((!self.username.is_empty()).then(|| password(&self.username, &self.password)));
        }
        let decoded = BASE64_STANDARD.decode(self.auth.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
        let (user, secret) = pair.ok_or("`auth` in Docker's config.json is not USER:PASSWORD in base64")?;
        Ok(Some(password(user, secret)))
    }
}

impl DockerConfig {
    pub fn read() -> Result<Self, String> {
        let in_home = || Some(std::env::home_dir()?.join(".docker"));
        let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(in_home);
        let Some(file) = folder.map(|folder| folder.join("config.json")).filter(|file| file.exists()) else {
            return Ok(Self::default());
        };
        let text = read_text(&file).map_err(|refusal| format!("{}: {}", file.display(), refusal.message))?;
        // The parser's own message may quote a password.
        serde_json::from_str(&text).map_err(|error| format!("{} is not valid at line {}", file.display(), error.line()))
    }

    pub fn credentials(&self, registry: &str) -> Result<Option<Credentials>, String> {
        let helper = entry_for(&self.cred_helpers, registry).unwrap_or(&self.creds_store);
        let kept = if helper.is_empty() { None } else { ask_helper(helper, registry)? };
        match (kept, entry_for(&self.auths, registry)) {
            (None, Some(login)) => login.credentials(),
            (kept, _) => Ok(kept),
        }
    }
}

fn ask_helper(helper: &str, registry: &str) -> Result<Option<Credentials>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Kept {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{helper}");
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let run = || {
        let mut child = Command::new(&program).arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // One that does not read says why by its status.
            let _ = input.write_all(server.as_bytes());
        }
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("cannot run `{program}`, which Docker's config.json names: {error}"))?;
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).trim() == NOT_FOUND;
        return if has_none { Ok(None) } else { Err(format!("`{program} get` failed ({})", output.status)) };
    }
    let kept = serde_json::from_slice(&output.stdout).map_err(|_| format!("`{program} get` gave no credentials"))?;
    Ok(match kept {
        Kept { secret, .. } if secret.is_empty() => None,
        Kept { username, secret } if username == TOKEN_USER => Some(Credentials::IdentityToken(secret)),
        Kept { username, secret } => Some(Credentials::Password { user: username, password: secret }),
    })
}
