//! What an application gives a tenant.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use windlass_core::Diagnostic;

use windlass_activity::DEFAULT_TIMEOUT;
use windlass_activity::dirs::Dir;
use windlass_activity::origins::{AllowList, Allowed};
use windlass_activity::secrets::Secret;
use windlass_activity::{HostFunction, Native};
use windlass_sql::Database;

/// The grants, native activities, quotas and token of a tenant. Its deployments can use these and nothing else.
///
/// It lives in the host's memory, so the application gives it to each host at each start. What can be stored is in
/// [`TenantSettings`](crate::TenantSettings).
#[derive(Clone, Debug)]
pub struct TenantPolicy {
    /// The default tenant, whose files are the operator's own.
    #[doc(hidden)]
    pub is_operator: bool,
    #[doc(hidden)]
    pub origins: Option<Vec<String>>,
    #[doc(hidden)]
    pub secrets: BTreeMap<String, Secret>,
    #[doc(hidden)]
    pub databases: BTreeMap<String, Database>,
    #[doc(hidden)]
    pub dirs: Vec<Dir>,
    #[doc(hidden)]
    pub natives: BTreeMap<String, Native>,
    #[doc(hidden)]
    pub host_functions: BTreeMap<String, HostFunction>,
    #[doc(hidden)]
    pub token: Option<Secret>,
    #[doc(hidden)]
    pub live_instances: Option<u64>,
    #[doc(hidden)]
    pub concurrent_calls: Option<usize>,
    #[doc(hidden)]
    pub state_bytes: usize,
    #[doc(hidden)]
    pub stored_bytes: Option<u64>,
    #[doc(hidden)]
    pub call_memory_bytes: usize,
    #[doc(hidden)]
    pub longest_call: Duration,
    #[doc(hidden)]
    pub http_timeout: Duration,
}

impl Default for TenantPolicy {
    fn default() -> Self {
        Self {
            is_operator: false,
            origins: None,
            secrets: BTreeMap::new(),
            databases: BTreeMap::new(),
            dirs: Vec::new(),
            natives: BTreeMap::new(),
            host_functions: BTreeMap::new(),
            token: None,
            live_instances: Some(10_000),
            concurrent_calls: Some(32),
            state_bytes: 64 << 20,
            stored_bytes: Some(10 << 30),
            call_memory_bytes: 256 << 20,
            longest_call: Duration::from_secs(300),
            http_timeout: DEFAULT_TIMEOUT,
        }
    }
}

impl TenantPolicy {
    /// No grants, no token, and the default quotas. A tenant that was given no policy has this one.
    pub fn new() -> Self {
        Self::default()
    }

    #[doc(hidden)]
    pub fn operator() -> Self {
        Self {
            is_operator: true,
            live_instances: None,
            concurrent_calls: None,
            state_bytes: 512 << 20,
            stored_bytes: None,
            call_memory_bytes: u32::MAX as usize,
            longest_call: Duration::from_secs(7 * 24 * 3600),
            ..Self::default()
        }
    }

    /// Lets its workflows and components send HTTP to these origins. `https://*` is every public one.
    #[must_use]
    pub fn allow_http<S: Into<String>>(mut self, origins: impl IntoIterator<Item = S>) -> Self {
        self.origins.get_or_insert_default().extend(origins.into_iter().map(Into::into));
        self
    }

    /// Gives it a secret.
    #[must_use]
    pub fn secret(mut self, name: impl Into<String>, secret: Secret) -> Self {
        self.secrets.insert(name.into(), secret);
        self
    }

    /// Gives it a database.
    #[must_use]
    pub fn database(mut self, name: impl Into<String>, database: Database) -> Self {
        self.databases.insert(name.into(), database);
        self
    }

    /// Lets its components be granted this folder, to read or with `write` also to change.
    #[must_use]
    pub fn dir(mut self, path: impl Into<PathBuf>, write: bool) -> Self {
        self.dirs.push(Dir::new(path, "", write));
        self
    }

    /// Gives it a native activity.
    #[must_use]
    pub fn native(mut self, activity: Native) -> Self {
        self.natives.insert(activity.name().into(), activity);
        self
    }

    /// Lets its components be granted a function of the application.
    #[must_use]
    pub fn host_function(mut self, function: HostFunction) -> Self {
        self.host_functions.insert(function.name().into(), function);
        self
    }

    /// Those of its host functions that a grant names.
    #[doc(hidden)]
    pub fn host_functions_of<'a>(&'a self, grant: &'a str) -> impl Iterator<Item = (String, HostFunction)> {
        let covered = self.host_functions.iter().filter(move |(name, _)| HostFunction::is_covered(name, grant));
        covered.map(|(name, function)| (name.clone(), function.clone()))
    }

    /// The bearer token that opens this tenant, and only it, in the HTTP service.
    #[must_use]
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(Secret::new(token)), ..self }
    }

    /// How many of its instances may not yet have ended; 10,000 by default.
    #[must_use]
    pub fn live_instances(self, instances: u64) -> Self {
        Self { live_instances: Some(instances), ..self }
    }

    /// How many of its calls one host runs at once; 32 by default. Others queue.
    #[must_use]
    pub fn concurrent_calls(self, calls: usize) -> Self {
        Self { concurrent_calls: Some(calls.clamp(1, 1 << 20)), ..self }
    }

    /// How large the state of one instance may grow before it is suspended; 64 MiB by default.
    #[must_use]
    pub fn state_size(self, bytes: usize) -> Self {
        Self { state_bytes: bytes, ..self }
    }

    /// How much its instances, components, buckets, SQLite databases and writable folders may take; 10 GiB by default. Beyond that,
    /// starts are refused and instances that go on saving are suspended.
    #[must_use]
    pub fn stored_size(self, bytes: u64) -> Self {
        Self { stored_bytes: Some(bytes), ..self }
    }

    /// The most memory and time that its components may ask for each call; 256 MiB and 5 minutes by default.
    #[must_use]
    pub fn call_limits(self, memory_bytes: usize, time: Duration) -> Self {
        Self { call_memory_bytes: memory_bytes, longest_call: time, ..self }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Vec<Diagnostic> {
        let origins = self.origins.iter().flatten().filter_map(|origin| origin.parse::<Allowed>().err());
        let secrets = self
            .secrets
            .iter()
            .filter_map(|(name, secret)| Some(format!("secret `{name}` is refused: {}", secret.check().err()?)));
        let token =
            self.token.iter().filter_map(|token| Some(format!("the token is refused: {}", token.check().err()?)));
        origins.chain(secrets).chain(token).map(Diagnostic::new).collect()
    }

    #[doc(hidden)]
    pub fn shares_token_with(&self, other: &Self) -> bool {
        self.token.as_ref().zip(other.token.as_ref()).is_some_and(|(ours, theirs)| ours.is_same_as(theirs))
    }

    /// The way out for the operator, who has the settings, or else for a tenant, who has not.
    pub(crate) fn help(&self, for_operator: String, for_tenant: String) -> String {
        if self.is_operator { for_operator } else { for_tenant }
    }

    fn given_origins(&self) -> AllowList {
        AllowList::of(self.origins.iter().flatten())
    }

    pub(crate) fn may_grant_origin(&self, entry: &Allowed) -> bool {
        self.is_operator || self.given_origins().covers(entry)
    }

    pub(crate) fn bound_origins(&self, asked: AllowList) -> AllowList {
        if self.is_operator { asked } else { asked.within(&self.given_origins()) }
    }

    /// Where `call: http` may go, in a workflow that writes out these origins.
    #[doc(hidden)]
    pub fn http_allowance(&self, written: &AllowList) -> AllowList {
        let mut allowed = self.given_origins();
        let only_networks = !allowed.0.is_empty() && allowed.0.iter().all(|entry| matches!(entry, Allowed::Network(_)));
        if self.is_operator && (self.origins.is_none() || only_networks) {
            allowed.0.extend(written.0.iter().cloned());
        }
        allowed
    }
}
