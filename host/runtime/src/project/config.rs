//! The shape of `windlass.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

#[cfg(feature = "service")]
use super::webhooks::WebhookConfig;
use crate::{Breaker, Dir, Rate, Size, Span, Throttle};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Config {
    pub project: Option<String>,
    pub store: Option<Spanned<Sensitive>>,
    pub host_id: Option<String>,
    pub lease: Option<Span>,
    pub workflows: Option<Vec<Spanned<String>>>,
    pub retention: Option<Span>,
    pub unload_after: Option<Span>,
    pub event_window: Option<Span>,
    pub shutdown_grace: Option<Span>,
    pub max_running: Option<NonZeroU32>,
    pub memory: Option<Size>,
    pub history: Option<HistoryDetail>,
    pub history_size: Option<Size>,
    pub public_url: Option<String>,
    pub secrets_key: Option<Spanned<Sensitive>>,
    pub former_secrets_key: Option<Spanned<Sensitive>>,
    pub sandbox: SandboxConfig,
    pub http: HttpConfig,
    pub databases: BTreeMap<String, Spanned<Sensitive>>,
    pub secrets: BTreeMap<String, Spanned<SecretConfig>>,
    pub activities: BTreeMap<Spanned<String>, ActivityConfig>,
    pub workers: BTreeMap<String, WorkerConfig>,
    pub tenants: BTreeMap<Spanned<String>, TenantConfig>,
    #[cfg_attr(not(feature = "service"), allow(dead_code))]
    pub webhooks: BTreeMap<Spanned<String>, WebhookConfig>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum HistoryDetail {
    Full,
    Brief,
}

/// serde quotes text that stands where a table belongs, as in `[secrets] key = "…"`. That may be the secret itself.
pub(super) fn without_the_text(message: &str) -> String {
    let quoting = message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected "));
    quoting.map_or(message.into(), |(_, expected)| format!("invalid type: string, expected {expected}"))
}

/// Text that may hold a password, and so may come from elsewhere.
#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, `{ env = \"NAME\" }` or `{ file = \"PATH\" }`")]
pub(super) enum Sensitive {
    Written(String),
    Variable { env: String },
    File { file: PathBuf },
}

impl Sensitive {
    pub fn file(&self) -> Option<&PathBuf> {
        if let Self::File { file } = self { Some(file) } else { None }
    }

    pub fn read(&self, folder: &Path) -> Result<String, String> {
        match self {
            Self::Written(text) => Ok(text.clone()),
            Self::Variable { env } => {
                std::env::var(env).map_err(|_| format!("the environment variable `{env}` is not set"))
            }
            Self::File { file } => {
                let text = super::read_text(&folder.join(file))
                    .map_err(|refusal| format!("`{}`: {}", file.display(), refusal.message))?;
                Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct SandboxConfig {
    pub slots: Option<NonZeroU32>,
    pub memory: Option<Size>,
    pub cache: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct HttpConfig {
    pub allow: Option<Vec<String>>,
    pub timeout: Option<Span>,
    pub proxy_resolves_names: Option<bool>,
    pub origins: BTreeMap<String, ThrottleConfig>,
}

/// Unlike a stored [`Throttle`], it refuses unknown keys.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ThrottleConfig {
    pub concurrency: Option<NonZeroU32>,
    pub rate: Option<Rate>,
    pub breaker: Option<BreakerConfig>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BreakerConfig {
    failures: NonZeroU32,
    pause: Span,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkerConfig {
    timeout: Option<Span>,
    concurrency: Option<NonZeroU32>,
    rate: Option<Rate>,
    breaker: Option<BreakerConfig>,
}

impl From<WorkerConfig> for crate::WorkerSettings {
    fn from(WorkerConfig { timeout, concurrency, rate, breaker }: WorkerConfig) -> Self {
        let mut settings = Self::new().throttle(ThrottleConfig { concurrency, rate, breaker }.into());
        settings.timeout = timeout;
        settings
    }
}

impl From<ThrottleConfig> for Throttle {
    fn from(ThrottleConfig { concurrency, rate, breaker }: ThrottleConfig) -> Self {
        let breaker = breaker.map(|BreakerConfig { failures, pause }| Breaker { failures, pause });
        Self { concurrency, rate, breaker }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct SecretConfig {
    pub env: Option<String>,
    pub file: Option<PathBuf>,
    pub origins: Vec<String>,
    pub header: Option<String>,
    pub reveal: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct ActivityConfig {
    pub component: PathBuf,
    /// The folder that `windlass build` builds it from.
    pub source: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub memory: Option<Size>,
    #[serde(default)]
    pub allow_http: Vec<String>,
    #[serde(default)]
    pub secrets: Vec<String>,
    #[serde(default)]
    pub databases: Vec<String>,
    #[serde(default)]
    pub dirs: Vec<DirConfig>,
    #[serde(default)]
    pub host_functions: Vec<String>,
    #[serde(default)]
    pub key_value: Vec<String>,
    #[serde(default)]
    pub config: BTreeMap<String, Scalar>,
    #[serde(default)]
    pub reuse: bool,
    pub schedules: Option<bool>,
    pub concurrency: Option<NonZeroU32>,
    pub rate: Option<Rate>,
    pub breaker: Option<BreakerConfig>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text, a number or a boolean")]
pub(super) enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a path, or `{ path = \"…\", guest = \"/data\", write = true }`"
)]
pub(super) enum DirConfig {
    Path(PathBuf),
    Detailed {
        path: PathBuf,
        guest: Option<String>,
        #[serde(default)]
        write: bool,
    },
}

impl DirConfig {
    /// Unless it says otherwise, the component finds `exports/daily` at `/daily`.
    pub fn dir(&self, folder: &Path) -> Dir {
        let (path, guest, write) = match self {
            Self::Path(path) => (path, None, false),
            Self::Detailed { path, guest, write } => (path, guest.clone(), *write),
        };
        let guest = guest.unwrap_or_else(|| format!("/{}", path.file_name().unwrap_or_default().display()));
        Dir::new(folder.join(path), &guest, write)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct TenantConfig {
    pub token: Option<Sensitive>,
    pub allow_http: Vec<String>,
    pub secrets: Vec<String>,
    pub databases: Vec<String>,
    pub live_instances: Option<u64>,
    pub concurrent_calls: Option<NonZeroU32>,
    pub state_size: Option<Size>,
    pub stored_size: Option<Size>,
    #[cfg_attr(not(feature = "service"), allow(dead_code))]
    pub webhooks: BTreeMap<Spanned<String>, WebhookConfig>,
}

/// Without the service there is nothing to set up, but the same file must still open.
#[cfg(not(feature = "service"))]
type WebhookConfig = serde::de::IgnoredAny;
