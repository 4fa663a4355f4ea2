//! Setting a runtime up.

use std::error::Error as StdError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_activity::components::{MOST_SANDBOXES, Sandboxes};
use windlass_activity::secrets::Secret;
use windlass_activity::{Context, HostFunction, Native, Throttle};
use windlass_core::builder::Workflow;
use windlass_core::instance::Detail;
use windlass_deploy::{Bundle, Component, TenantPolicy};
use windlass_sql::Database;
use windlass_store::Store;

use crate::engine::{Hosting, Settings};
use crate::tracking::Hook;
use crate::vault::Vault;
use crate::{Result, Tracked};

pub(super) const LONGEST_SETTING: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
const SMALLEST_HISTORY: usize = 64 << 10;

/// The settings of a [`Runtime`](crate::Runtime). Workflows, components and grants given here are the default tenant's.
#[must_use]
pub struct RuntimeBuilder {
    pub(super) store: Option<Arc<dyn Store>>,
    pub(super) settings: Settings,
    pub(super) bundle: Bundle,
    #[doc(hidden)]
    pub policy: TenantPolicy,
    pub(super) tenants: Vec<(String, TenantPolicy)>,
    pub(super) throttles: Vec<(String, Throttle)>,
    pub(super) proxy_resolves_names: bool,
    pub(super) vault: Vault,
    pub(super) hooks: Vec<Hook>,
    pub(super) memory_bytes: Option<usize>,
    pub(super) sandbox_slots: usize,
    pub(super) sandbox_memory_bytes: Option<usize>,
    pub(super) cache_folder: Option<PathBuf>,
    #[doc(hidden)]
    pub protected: Vec<PathBuf>,
    /// Made at the first check, so that a start does not compile again.
    pub(super) sandboxes: Option<Arc<dyn Sandboxes>>,
}

impl Default for RuntimeBuilder {
    fn default() -> Self {
        Self {
            store: None,
            settings: Settings::default(),
            bundle: Bundle::new(),
            policy: TenantPolicy::operator(),
            tenants: Vec::new(),
            throttles: Vec::new(),
            proxy_resolves_names: false,
            vault: Vault::default(),
            hooks: Vec::new(),
            memory_bytes: None,
            sandbox_slots: MOST_SANDBOXES,
            sandbox_memory_bytes: None,
            cache_folder: windlass_deploy::default_cache_folder(),
            protected: Vec::new(),
            sandboxes: None,
        }
    }
}

impl RuntimeBuilder {
    fn change(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn change_sandboxes(self, change: impl FnOnce(&mut Self)) -> Self {
        Self { sandboxes: None, ..self.change(change) }
    }

    /// Where instances live. It must be given.
    pub fn store(self, store: impl Store) -> Self {
        self.shared_store(Arc::new(store))
    }

    /// Like [`store`](Self::store), for a store that is chosen at run time.
    pub fn shared_store(self, store: Arc<dyn Store>) -> Self {
        self.change(|builder| builder.store = Some(store))
    }

    /// The id under which this host owns instances. A restart under the same id takes them back at once. Without one,
    /// a sled store remembers an id, and a PostgreSQL host draws a fresh one.
    pub fn host_id(self, id: impl Into<String>) -> Self {
        self.change(|builder| builder.settings.host_id = Some(id.into()))
    }

    /// How long after a host's last renewal others may take its instances; 5 s by default.
    pub fn lease(self, term: Duration) -> Self {
        self.change(|builder| builder.settings.lease = term)
    }

    /// Which instances it runs; all by default.
    pub fn hosting(self, hosting: Hosting) -> Self {
        self.change(|builder| builder.settings.hosting = hosting)
    }

    /// How long an idle instance stays loaded, so that a quick reply finds it warm; 1 s by default.
    pub fn unload_after(self, idle: Duration) -> Self {
        self.change(|builder| builder.settings.unload_after = idle.min(LONGEST_SETTING))
    }

    /// Purges instances this long after they end. By default they are kept.
    pub fn retention(self, kept: Duration) -> Self {
        self.change(|builder| builder.settings.retention = Some(kept))
    }

    /// How long a broadcast is remembered, for later listeners and to refuse its duplicates; 7 days by default.
    pub fn event_window(self, window: Duration) -> Self {
        self.change(|builder| builder.settings.event_window = window)
    }

    /// How long a shutdown lets calls under way settle; 10 s by default.
    pub fn shutdown_grace(self, grace: Duration) -> Self {
        self.change(|builder| builder.settings.shutdown_grace = grace.min(LONGEST_SETTING))
    }

    /// How many instances it works on at once; 2,048 by default. Others wait in the store.
    pub fn max_running(self, instances: usize) -> Self {
        self.change(|builder| builder.settings.max_running = instances.max(1))
    }

    /// The host's budget of memory, in bytes. What does not fit waits in the store. By default it is three quarters of
    /// the control group's limit, or else half of the machine's memory.
    pub fn memory(self, bytes: usize) -> Self {
        self.change_sandboxes(|builder| builder.memory_bytes = Some(bytes))
    }

    /// Has history keep only the start of each large input and output. Such instances cannot be rerun from a task whose
    /// data was large.
    pub fn brief_history(self, is_brief: bool) -> Self {
        self.change(|builder| builder.settings.detail = if is_brief { Detail::Brief } else { Detail::Full })
    }

    /// How many bytes of history a live instance keeps before its older entries are dropped; 32 MiB by default, and at
    /// least 64 KiB. Its large inputs and outputs may take eight times that.
    pub fn history_size(self, bytes: usize) -> Self {
        self.change(|builder| builder.settings.history_bytes = bytes.max(SMALLEST_HISTORY) as u64)
    }

    /// Where the HTTP service is reached from outside, such as `https://flows.example`. Callback links begin with it.
    pub fn public_url(self, url: impl Into<String>) -> Self {
        self.change(|builder| builder.settings.public_url = Some(url.into()))
    }

    /// The same, unless one is set.
    #[doc(hidden)]
    pub fn default_public_url(self, url: impl Into<String>) -> Self {
        if self.settings.public_url.is_some() { self } else { self.public_url(url) }
    }

    /// How many calls may be in sandboxes at once; 416 by default, which is also the most. Others queue.
    pub fn sandbox_slots(self, slots: usize) -> Self {
        self.change_sandboxes(|builder| builder.sandbox_slots = slots)
    }

    /// How many bytes of memory all sandboxes may have together. By default they get 35% of the
    /// [budget](Self::memory), up to 4 GiB.
    pub fn sandbox_memory(self, bytes: usize) -> Self {
        self.change_sandboxes(|builder| builder.sandbox_memory_bytes = Some(bytes))
    }

    /// Where compiled components are kept, if anywhere. The default is `$WINDLASS_CACHE`, or else `windlass` in the
    /// user's cache folder. A folder that other users can write to is not used.
    pub fn compile_cache(self, folder: Option<PathBuf>) -> Self {
        self.change_sandboxes(|builder| builder.cache_folder = folder)
    }

    /// Deploys a workflow at the start.
    pub fn workflow(self, workflow: Workflow) -> Self {
        self.bundle(Bundle::new().workflow(workflow))
    }

    /// Deploys the workflow in a YAML or JSON file at the start.
    ///
    /// # Errors
    /// If the file cannot be read as text.
    pub fn workflow_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(self.bundle(Bundle::new().file(path)?))
    }

    /// Deploys a component at the start. Its functions become `NAME.FUNCTION`.
    pub fn component(self, name: impl Into<String>, component: Component) -> Self {
        self.bundle(Bundle::new().component(name, component))
    }

    /// Deploys a bundle at the start, as one deployment with the other workflows and components given here.
    pub fn bundle(mut self, bundle: Bundle) -> Self {
        self.policy.dirs.extend(bundle.components.values().flat_map(|component| component.settings.dirs.clone()));
        self.bundle = self.bundle.merge(bundle);
        self
    }

    /// Makes `call: NAME` run a Rust function. See [`Native::new`].
    pub fn activity<I, O, E, F>(self, name: &str, function: impl Fn(Context, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: Into<Box<dyn StdError + Send + Sync>>,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        self.native(Native::new(name, function))
    }

    /// Like [`activity`](Self::activity), with options.
    pub fn native(self, activity: Native) -> Self {
        Self { policy: self.policy.native(activity), ..self }
    }

    /// Offers a function that components can be granted: the default tenant's, and those of tenants whose settings name it.
    pub fn host_function(self, function: HostFunction) -> Self {
        Self { policy: self.policy.host_function(function), ..self }
    }

    /// The key that tenants' stored secrets are encrypted under: at least 32 random characters, the same on every host.
    /// Keys that are given after the first only decrypt.
    pub fn secrets_key(self, key: impl Into<String>) -> Self {
        self.change(|builder| builder.vault.keys.push(key.into()))
    }

    /// Gives the values of tenants' secrets that are not stored, from the tenant's name and the secret's. It is asked
    /// when a tenant's settings change, and then once a minute.
    pub fn secrets_provider<E, F>(self, provider: impl Fn(String, String) -> F + Send + Sync + 'static) -> Self
    where
        E: std::fmt::Display,
        F: Future<Output = Result<Option<String>, E>> + Send + 'static,
    {
        self.change(|builder| {
            builder.vault.provider = Some(Box::new(move |tenant, name| {
                let asking = provider(tenant, name);
                Box::pin(async move { asking.await.map_err(|error| error.to_string()) })
            }));
        })
    }

    /// Names a database that components can be granted.
    pub fn database(self, name: impl Into<String>, database: Database) -> Self {
        Self { policy: self.policy.database(name, database), ..self }
    }

    /// Names a secret that components can be granted, and workflows can use in HTTP calls.
    pub fn secret(self, name: impl Into<String>, secret: Secret) -> Self {
        Self { policy: self.policy.secret(name, secret), ..self }
    }

    /// Lets components that are deployed later be granted this folder, to read or with `write` also to change.
    pub fn dir(self, path: impl Into<PathBuf>, write: bool) -> Self {
        Self { policy: self.policy.dir(path, write), ..self }
    }

    /// Names a file or folder that no granted folder may overlap. The store, the SQLite databases and the compile
    /// cache are such already.
    pub fn protect(self, path: impl Into<PathBuf>) -> Self {
        self.change(|builder| builder.protected.push(path.into()))
    }

    /// The only origins that `call: http` may go to. Without this, it may go to those that a workflow writes out.
    pub fn allow_http<S: Into<String>>(self, origins: impl IntoIterator<Item = S>) -> Self {
        Self { policy: self.policy.allow_http(origins), ..self }
    }

    /// How long a `call: http` may take if its task has no `timeout`; 30 s by default.
    pub fn http_timeout(self, timeout: Duration) -> Self {
        self.change(|builder| builder.policy.http_timeout = timeout.min(LONGEST_SETTING))
    }

    /// Lets the proxy in `HTTPS_PROXY` or `HTTP_PROXY` look names up. The host then cannot check their addresses.
    pub fn proxy_resolves_names(self, resolves: bool) -> Self {
        self.change(|builder| builder.proxy_resolves_names = resolves)
    }

    /// Limits the requests to an origin, from every workflow, component and tenant.
    pub fn throttle_origin(self, origin: impl Into<String>, throttle: Throttle) -> Self {
        self.change(|builder| builder.throttles.push((origin.into(), throttle)))
    }

    /// Gives a tenant its policy before any of its instances run.
    pub fn tenant(self, name: impl Into<String>, policy: TenantPolicy) -> Self {
        self.change(|builder| builder.tenants.push((name.into(), policy)))
    }

    /// Calls `hook` with each entry of history that this host commits, in order for each instance. It must not block.
    pub fn track(self, hook: impl Fn(&Tracked) + Send + Sync + 'static) -> Self {
        self.change(|builder| builder.hooks.push(Box::new(hook)))
    }
}
