//! A file with one tenant's settings.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use windlass_core::Diagnostic;
use windlass_deploy::files::position;

use super::config::{SecretConfig, Sensitive, without_the_text};
use super::read_text;
use crate::{Result, SecretSettings, Size, Span, TenantSettings};

/// Unlike stored [`TenantSettings`], it refuses unknown keys, and holds no secret's value.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct TenantFile {
    allow_http: Vec<String>,
    host_functions: Vec<String>,
    databases: Vec<String>,
    secrets: BTreeMap<String, Spanned<SecretConfig>>,
    live_instances: Option<u64>,
    concurrent_calls: Option<usize>,
    state_size: Option<Size>,
    stored_size: Option<Size>,
    call_memory: Option<Size>,
    call_timeout: Option<Span>,
}

/// A tenant's settings from a TOML file, with its secrets read from the variables and files that it names.
///
/// # Errors
/// If the file or one of its secrets cannot be read.
pub fn read_tenant_settings(path: &Path) -> Result<TenantSettings> {
    let text = read_text(path)?;
    let refusal = |start: Option<usize>, message: String| {
        Diagnostic::new(message).at(path.display().to_string(), start.map(|start| position(&text, start)))
    };
    let file: TenantFile = toml::from_str(&text)
        .map_err(|error| refusal(error.span().map(|span| span.start), without_the_text(error.message())))?;

    let mut settings = TenantSettings::new().allow_http(file.allow_http).host_functions(file.host_functions);
    settings.databases = file.databases;
    settings.live_instances = file.live_instances;
    settings.concurrent_calls = file.concurrent_calls;
    settings.state_size = file.state_size;
    settings.stored_size = file.stored_size;
    settings.call_memory = file.call_memory;
    settings.call_timeout = file.call_timeout;
    for (name, secret) in file.secrets {
        let unreadable =
            |cause: String| refusal(Some(secret.span().start), format!("secret `{name}` cannot be read: {cause}"));
        let SecretConfig { env, file, origins, header, reveal } = secret.get_ref().clone();
        let source = match (env, file) {
            (Some(_), Some(_)) => return Err(unreadable("it has both `env` and `file`".into()).into()),
            (env, file) => env.map(|env| Sensitive::Variable { env }).or(file.map(|file| Sensitive::File { file })),
        };
        let mut stored = SecretSettings::provided().origins(origins);
        stored.value =
            source.map(|source| source.read(path.parent().unwrap_or(path))).transpose().map_err(unreadable)?;
        stored.header = header;
        stored.reveal = reveal;
        settings = settings.secret(&name, stored);
    }
    Ok(settings)
}
