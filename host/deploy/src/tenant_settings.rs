//! The part of a tenant's policy that is stored, and so reaches every host.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass_activity::secrets::Secret;
use windlass_activity::units::{Size, Span};
use windlass_core::Diagnostic;
use windlass_core::diagnostic::listed;

use crate::TenantPolicy;

const SECRET_BYTES: usize = 16 << 10;

/// What every host gives a tenant. A quota that is absent is that of a new [`TenantPolicy`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct TenantSettings {
    /// The origins that its workflows and components may send HTTP to. `https://*` is every public one.
    pub allow_http: Vec<String>,
    /// The application's functions that its components can be granted.
    pub host_functions: Vec<String>,
    /// The runtime's databases that its components can be granted.
    pub databases: Vec<String>,
    /// Its own secrets.
    pub secrets: BTreeMap<String, SecretSettings>,
    /// See [`TenantPolicy::live_instances`].
    pub live_instances: Option<u64>,
    /// See [`TenantPolicy::concurrent_calls`].
    pub concurrent_calls: Option<usize>,
    /// See [`TenantPolicy::state_size`].
    pub state_size: Option<Size>,
    /// See [`TenantPolicy::stored_size`].
    pub stored_size: Option<Size>,
    /// See [`TenantPolicy::call_limits`].
    pub call_memory: Option<Size>,
    /// See [`TenantPolicy::call_limits`].
    pub call_timeout: Option<Span>,
}

/// One secret of a tenant. See [`Secret`] for what its settings do.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SecretSettings {
    /// It is stored encrypted, and never shown. Without it the stored value stays, or else the runtime's provider is
    /// asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The only origins that it may be sent to.
    pub origins: Vec<String>,
    /// The header that the host adds to requests for those.
    pub header: Option<String>,
    /// Whether components may read it.
    pub reveal: bool,
}

fn texts<S: Into<String>>(items: impl IntoIterator<Item = S>) -> impl Iterator<Item = String> {
    items.into_iter().map(Into::into)
}

impl SecretSettings {
    /// A secret whose value is stored, encrypted under the runtime's key.
    pub fn stored(value: impl Into<String>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// A secret whose value the runtime's provider has.
    pub fn provided() -> Self {
        Self::default()
    }

    /// The only origins that it may be sent to.
    #[must_use]
    pub fn origins<S: Into<String>>(self, origins: impl IntoIterator<Item = S>) -> Self {
        Self { origins: texts(origins).collect(), ..self }
    }

    /// The header that the host adds to requests for those origins, such as `Authorization: Bearer {}`.
    #[must_use]
    pub fn header(self, template: impl Into<String>) -> Self {
        Self { header: Some(template.into()), ..self }
    }

    /// Lets the components that are granted it read the value.
    #[must_use]
    pub fn reveal(self) -> Self {
        Self { reveal: true, ..self }
    }

    #[doc(hidden)]
    pub fn with_value(&self, value: &str) -> Secret {
        let secret = self.header.iter().fold(Secret::new(value).origins(&self.origins), Secret::header);
        if self.reveal { secret.reveal() } else { secret }
    }
}

impl std::fmt::Debug for SecretSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SecretSettings").field("origins", &self.origins).finish_non_exhaustive()
    }
}

impl TenantSettings {
    /// No grants, and the default quotas.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets it send HTTP to these origins.
    #[must_use]
    pub fn allow_http<S: Into<String>>(mut self, origins: impl IntoIterator<Item = S>) -> Self {
        self.allow_http.extend(texts(origins));
        self
    }

    /// Lets its components be granted these host functions of the runtime.
    #[must_use]
    pub fn host_functions<S: Into<String>>(mut self, functions: impl IntoIterator<Item = S>) -> Self {
        self.host_functions.extend(texts(functions));
        self
    }

    /// Lets its components be granted these databases of the runtime.
    #[must_use]
    pub fn databases<S: Into<String>>(mut self, databases: impl IntoIterator<Item = S>) -> Self {
        self.databases.extend(texts(databases));
        self
    }

    /// Gives it a secret.
    #[must_use]
    pub fn secret(mut self, name: impl Into<String>, secret: SecretSettings) -> Self {
        self.secrets.insert(name.into(), secret);
        self
    }

    /// How many of its instances may not yet have ended.
    #[must_use]
    pub fn live_instances(self, instances: u64) -> Self {
        Self { live_instances: Some(instances), ..self }
    }

    /// How many of its calls one host runs at once.
    #[must_use]
    pub fn concurrent_calls(self, calls: usize) -> Self {
        Self { concurrent_calls: Some(calls), ..self }
    }

    /// How many bytes the state of one instance may take.
    #[must_use]
    pub fn state_size(self, bytes: usize) -> Self {
        Self { state_size: Some(Size(bytes)), ..self }
    }

    /// How many bytes it may have stored.
    #[must_use]
    pub fn stored_size(self, bytes: usize) -> Self {
        Self { stored_size: Some(Size(bytes)), ..self }
    }

    /// The most memory and time that its components may ask for each call.
    #[must_use]
    pub fn call_limits(self, memory_bytes: usize, time: Duration) -> Self {
        Self { call_memory: Some(Size(memory_bytes)), call_timeout: Some(Span(time)), ..self }
    }

    /// What is wrong with them on a host whose default tenant has the policy `operator`.
    #[doc(hidden)]
    pub fn check(&self, operator: &TenantPolicy) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        let mut policy = TenantPolicy::new().allow_http(&self.allow_http);
        for (name, secret) in &self.secrets {
            let value = secret.value.as_deref().unwrap_or("a value");
            if value.len() > SECRET_BYTES {
                faults.push(Diagnostic::new(format!("secret `{name}` is over the limit of {SECRET_BYTES} bytes")));
            }
            policy = policy.secret(name, secret.with_value(value));
        }
        let unknown = |what: &str, name: &str, known: Vec<&String>| {
            Diagnostic::new(format!("the host has no {what} `{name}`")).help(format!("there is {}", listed(known)))
        };
        for name in self.databases.iter().filter(|name| !operator.databases.contains_key(*name)) {
            faults.push(unknown("database", name, operator.databases.keys().collect()));
        }
        for name in self.host_functions.iter().filter(|name| operator.host_functions_of(name).next().is_none()) {
            faults.push(unknown("host function", name, operator.host_functions.keys().collect()));
        }
        faults.extend(policy.check());
        faults
    }

    /// `policy` with these grants added, and these quotas in place of its own. The secrets are the caller's to add.
    #[doc(hidden)]
    pub fn over(&self, mut policy: TenantPolicy, operator: &TenantPolicy) -> TenantPolicy {
        policy = policy.allow_http(&self.allow_http);
        policy.host_functions.extend(self.host_functions.iter().flat_map(|name| operator.host_functions_of(name)));
        let databases = operator.databases.iter().filter(|(name, _)| self.databases.contains(name));
        policy.databases.extend(databases.map(|(name, database)| (name.clone(), database.clone())));
        policy = self.concurrent_calls.into_iter().fold(policy, TenantPolicy::concurrent_calls);
        policy.live_instances = self.live_instances.or(policy.live_instances);
        policy.state_bytes = self.state_size.map_or(policy.state_bytes, |size| size.0);
        policy.stored_bytes = self.stored_size.map(|size| size.0 as u64).or(policy.stored_bytes);
        policy.call_memory_bytes = self.call_memory.map_or(policy.call_memory_bytes, |size| size.0);
        policy.longest_call = self.call_timeout.map_or(policy.longest_call, |span| span.0.min(operator.longest_call));
        policy
    }
}
