//! Setting a runtime up.

use std::error::Error as StdError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_core::Diagnostic;
use windlass_core::builder::Workflow;

use super::names;
use crate::capability::egress::Egress;
use crate::capability::origins::Allowed;
use crate::clock::Clock;
use windlass_deploy::{Catalog, Checker};
use crate::{DEFAULT_TENANT, Engine, Heartbeat, Hook, Settings, TenantState, Tracking};
use crate::sandbox::{self, Capacity, Sandbox};
use windlass_store::Store;
use crate::{
    Bundle, Component, Context, Database, Error, Hosting, Native, Result, Runtime, Secret, TenantPolicy, Throttle,
    Tracked,
};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_SETTING: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The settings of a [`Runtime`]. Workflows, components and grants given here are the default tenant's.
#[must_use]
pub struct RuntimeBuilder {
    store: Option<Arc<dyn Store>>,
    settings: Settings,
    bundle: Bundle,
    pub(crate) policy: TenantPolicy,
    tenants: Vec<(String, TenantPolicy)>,
    throttles: Vec<(String, Throttle)>,
    proxy_resolves_names: bool,
    hooks: Vec<Hook>,
    sandbox_slots: usize,
    sandbox_memory_bytes: usize,
    cache_folder: Option<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    /// Made at the first check, so that a start does not compile again.
    sandbox: Option<Sandbox>,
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
            hooks: Vec::new(),
            sandbox_slots: Capacity::MOST_SLOTS,
            sandbox_memory_bytes: (4_u64 << 30).try_into().unwrap_or(1 << 30),
            cache_folder: sandbox::default_cache_folder(),
            protected: Vec::new(),
            sandbox: None,
        }
    }
}

impl RuntimeBuilder {
    fn change(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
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

    /// How many calls may be in sandboxes at once; 416 by default, which is also the most. Others queue.
    pub fn sandbox_slots(self, slots: usize) -> Self {
        self.change(|builder| (builder.sandbox_slots, builder.sandbox) = (slots, None))
    }

    /// How many bytes of memory all sandboxes may have together; 4 GiB by default.
    pub fn sandbox_memory(self, bytes: usize) -> Self {
        self.change(|builder| (builder.sandbox_memory_bytes, builder.sandbox) = (bytes, None))
    }

    /// Where compiled components are kept, if anywhere. The default is `$WINDLASS_CACHE`, or else `windlass` in the
    /// user's cache folder. A folder that other users can write to is not used.
    pub fn compile_cache(self, folder: Option<PathBuf>) -> Self {
        self.change(|builder| (builder.cache_folder, builder.sandbox) = (folder, None))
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

    fn take_sandbox(&mut self) -> Sandbox {
        let fresh =
            || Sandbox::new(self.cache_folder.clone(), Capacity::new(self.sandbox_slots, self.sandbox_memory_bytes));
        self.sandbox.take().unwrap_or_else(fresh)
    }

    fn all_protected(&self) -> Vec<PathBuf> {
        let policies = self.tenants.iter().map(|(_, policy)| policy).chain([&self.policy]);
        let databases = policies.flat_map(|policy| policy.databases.values()).filter_map(Database::file);
        let own = self.store.as_ref().and_then(|store| store.folder()).into_iter().chain(self.cache_folder.as_deref());
        own.chain(databases).map(Path::to_owned).chain(self.protected.iter().cloned()).collect()
    }

    fn check_settings(&self) -> Vec<Diagnostic> {
        let pairs = self.tenants.iter().tuple_combinations();
        let twins = pairs.filter(|((_, first), (_, second))| first.shares_token_with(second));
        let twins =
            twins.map(|((first, _), (second, _))| format!("tenants `{first}` and `{second}` have the same token"));
        let names = self
            .tenants
            .iter()
            .map(|(name, _)| names::check_tenant(name))
            .chain(self.settings.host_id.as_deref().map(names::check_host_id));
        let origins = self.throttles.iter().filter_map(|(origin, _)| origin.parse::<Allowed>().err());
        let lease = (!(SHORTEST_LEASE..LONGEST_SETTING).contains(&self.settings.lease))
            .then(|| "the lease must be at least 100ms".into());
        let default = self
            .tenants
            .iter()
            .any(|(name, _)| name == DEFAULT_TENANT)
            .then(|| "the default tenant is set up by the runtime's own settings".into());
        let faults = names
            .filter_map(|checked| Some(checked.err()?.to_string()))
            .chain(origins)
            .chain(lease)
            .chain(default)
            .chain(twins);
        faults
            .map(Diagnostic::new)
            .chain(self.tenants.iter().map(|(_, policy)| policy).chain([&self.policy]).flat_map(TenantPolicy::check))
            .collect()
    }

    /// Finds everything that would refuse `bundle` on a runtime with these settings and an empty store.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&mut self, bundle: &Bundle) -> Result<()> {
        let (sandbox, protected, mut refusals) = (self.take_sandbox(), self.all_protected(), self.check_settings());
        let checker = Checker {
            policy: &self.policy,
            catalog: &Catalog::default(),
            sandbox: &sandbox,
            protected: &protected,
            now: chrono::Utc::now(),
        };
        refusals.extend(checker.check(bundle.clone()).await.err().into_iter().flatten());
        self.sandbox = Some(sandbox);
        if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
    }

    /// Like [`Component::inspect`], but through this builder's [compile cache](Self::compile_cache).
    ///
    /// # Errors
    /// If it could not be deployed.
    pub async fn inspect(&mut self, component: &Component) -> Result<crate::Interface> {
        let sandbox = self.take_sandbox();
        let compiled = component.compile("component", self.sandbox.insert(sandbox)).await?;
        Ok(compiled.1.interface.clone())
    }

    /// Deploys what was given, takes a lease, and starts to run what is due.
    ///
    /// # Errors
    /// If something is refused, the store fails, or a running host has this id. After a refusal nothing is written.
    pub async fn start(mut self) -> Result<Runtime> {
        let missing = || {
            Diagnostic::new("the runtime has no store").help("give it one, as in `.store(SledStore::open(\"data\")?)`")
        };
        let (store, refusals) = (self.store.clone().ok_or_else(missing)?, self.check_settings());
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        crate::backup::check_not_half_imported(&*store).await?;
        let (sandbox, protected) = (self.take_sandbox(), self.all_protected());
        let mut checked = None;
        if !self.bundle.is_empty() {
            let stored = store.read(&Catalog::register(DEFAULT_TENANT)).await?;
            let catalog =
                stored.map(|stored| windlass_deploy::decode_document(&stored.bytes)).transpose()?.unwrap_or_default();
            let checker = Checker {
                policy: &self.policy,
                catalog: &catalog,
                sandbox: &sandbox,
                protected: &protected,
                now: chrono::Utc::now(),
            };
            checked = Some(
                checker.check(Bundle::new().named("application").merge(self.bundle)).await.map_err(Error::Refused)?,
            );
        }

        let tenants = self.tenants.into_iter().chain([(DEFAULT_TENANT.into(), self.policy)]);
        let tenants =
            tenants.map(|(name, policy)| (name.as_str().into(), Arc::new(TenantState::new(name.into(), policy))));
        let stopped = tokio_util::sync::CancellationToken::new();
        let engine = Arc::new(Engine {
            store_id: store_id(&*store).await?,
            clock: Arc::new(Clock::new(store.hosts().await?.0)),
            store,
            settings: self.settings,
            sandbox,
            egress: Arc::new(Egress::new(&self.throttles, self.proxy_resolves_names)),
            protected,
            tracking: Tracking::new(self.hooks),
            tenants: parking_lot::RwLock::new(tenants.collect()),
            session: Default::default(),
            waiters: Default::default(),
            tasks: Default::default(),
            executor: tokio::runtime::Handle::current(),
            ready: Default::default(),
            draining: stopped.child_token(),
            stopped,
        });
        let alive = engine.stopped.clone().drop_guard();
        for name in engine.deployed_tenants().await?.into_keys() {
            let tenant = engine.tenant(&name);
            tenant.refresh(&engine).await?;
            tenant.recount(&engine).await?;
        }
        // A host whose id is taken deploys nothing, and nothing runs before the grants are the new ones.
        let heartbeat = match engine.settings.hosting {
            Hosting::Nothing => None,
            _ => Some(Heartbeat::start(&engine).await?),
        };
        if let Some(checked) = checked {
            engine.tenant(DEFAULT_TENANT).install(&engine, &checked).await?;
        }
        engine.begin_work();
        Ok(Runtime::new(engine, heartbeat, alive))
    }
}

async fn store_id(store: &dyn Store) -> Result<Arc<str>> {
    const REGISTER: &str = "store-id";
    loop {
        if let Some(stored) = store.read(REGISTER).await? {
            return Ok(windlass_core::saved::decode(&stored.bytes)?);
        }
        store.write(REGISTER, 0, windlass_core::saved::encode(&uuid::Uuid::new_v4().to_string())).await?;
    }
}
