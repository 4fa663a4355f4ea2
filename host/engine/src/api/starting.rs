//! Checks a builder's settings, and starts its runtime.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use windlass_activity::components::{Interface, SandboxSettings, Sandboxes};
use windlass_activity::egress::Egress;
use windlass_activity::origins::Allowed;
use windlass_core::{Diagnostic, saved};
use windlass_deploy::catalog::Catalog;
use windlass_deploy::{Bundle, Checker, Component, TenantPolicy, names};
use windlass_sql::Database;
use windlass_store::{Clock, Store};

use super::builder::LONGEST_SETTING;
use super::{Runtime, RuntimeBuilder};
use crate::budget::Budget;
use crate::engine::{Engine, Hosting};
use crate::session::Heartbeat;
use crate::tenants::{DEFAULT_TENANT, StartUpFiles, TenantState};
use crate::tracking::Tracking;
use crate::troubles::Troubles;
use crate::vault::SHORTEST_KEY;
use crate::{Error, Result};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const SMALLEST_MEMORY: usize = 32 << 20;
const MOST_SANDBOX_BYTES: u64 = 4 << 30;

impl RuntimeBuilder {
    fn sandboxes(&mut self) -> Arc<dyn Sandboxes> {
        let of_budget = || (Budget::new(self.memory_bytes).sandbox_bytes() as u64).min(MOST_SANDBOX_BYTES) as usize;
        let fresh = || {
            windlass_deploy::new_sandboxes(SandboxSettings {
                cache_folder: self.cache_folder.clone(),
                sandboxes: self.sandbox_slots,
                memory_bytes: self.sandbox_memory_bytes.unwrap_or_else(of_budget),
            })
        };
        let sandboxes = self.sandboxes.clone().unwrap_or_else(fresh);
        self.sandboxes.insert(sandboxes).clone()
    }

    fn policies(&self) -> impl Iterator<Item = &TenantPolicy> {
        self.tenants.iter().map(|(_, policy)| policy).chain([&self.policy])
    }

    fn all_protected(&self) -> Vec<PathBuf> {
        let databases = self.policies().flat_map(|policy| policy.databases.values()).filter_map(Database::file);
        let store = self.store.as_ref().and_then(|store| store.folder());
        let own = store.into_iter().chain(self.cache_folder.as_deref()).chain(databases);
        own.map(Path::to_owned).chain(self.protected.iter().cloned()).collect()
    }

    fn check_settings(&self) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        let names = self.tenants.iter().map(|(name, _)| names::check_tenant(name));
        let host_id = self.settings.host_id.as_deref().map(names::check_host_id);
        faults.extend(names.chain(host_id).filter_map(Result::err).map(|error| error.to_string()));
        faults.extend(self.throttles.iter().filter_map(|(origin, _)| origin.parse::<Allowed>().err()));

        if !(SHORTEST_LEASE..LONGEST_SETTING).contains(&self.settings.lease) {
            faults.push("the lease must be at least 100ms".into());
        }
        if self.memory_bytes.is_some_and(|bytes| bytes < SMALLEST_MEMORY) {
            faults.push("the memory budget must be at least 32MiB".into());
        }
        if self.vault.keys.iter().any(|key| key.len() < SHORTEST_KEY) {
            faults.push(format!("the key for secrets must have at least {SHORTEST_KEY} random characters"));
        }
        if let Some(url) = self.settings.public_url.as_deref().filter(|url| !is_a_public_url(url)) {
            faults.push(format!(
                "the public URL `{url}` must be like `https://flows.example`, with no query or fragment"
            ));
        }
        if self.tenants.iter().any(|(name, _)| name == DEFAULT_TENANT) {
            faults.push("the default tenant is set up by the runtime's own settings".into());
        }
        for ((first, one), (second, other)) in self.tenants.iter().tuple_combinations() {
            if one.shares_token_with(other) {
                faults.push(format!("tenants `{first}` and `{second}` have the same token"));
            }
        }
        faults.into_iter().map(Diagnostic::new).chain(self.policies().flat_map(TenantPolicy::check)).collect()
    }

    /// Finds everything that would refuse `bundle` on a runtime with these settings and an empty store.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&mut self, bundle: &Bundle) -> Result<()> {
        let sandboxes = self.sandboxes();
        let mut refusals = self.check_settings();
        let checker = Checker {
            tenant: &DEFAULT_TENANT.into(),
            policy: &self.policy,
            catalog: &Catalog::default(),
            sandboxes: &*sandboxes,
            shelf: None,
            now: chrono::Utc::now(),
            protected: &self.all_protected(),
        };
        match checker.check(bundle.clone()).await {
            Ok(_) => {}
            Err(Error::Refused(reasons)) => refusals.extend(reasons),
            Err(error) => refusals.push(Diagnostic::new(error.to_string())),
        }
        if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
    }

    /// Like [`Component::inspect`], but through this builder's [compile cache](Self::compile_cache).
    ///
    /// # Errors
    /// If it could not be deployed.
    pub async fn inspect(&mut self, component: &Component) -> Result<Interface> {
        component.inspect_in(&*self.sandboxes(), "".into()).await
    }

    /// Deploys what was given, takes a lease, and starts to run what is due.
    ///
    /// # Errors
    /// If something is refused, the store fails, or a running host has this id. After a refusal nothing is deployed.
    pub async fn start(mut self) -> Result<Runtime> {
        let bundle = std::mem::take(&mut self.bundle);
        let engine = Box::pin(self.into_engine()).await?;
        let alive = engine.stopped.clone().drop_guard();
        crate::heavy::limit_evaluations(engine.budget.expression_bytes());
        crate::upkeep::refresh_all(&engine).await?;

        let mut files = None;
        if !bundle.is_empty() {
            files = Some(
                Box::pin(StartUpFiles::check(&engine, engine.tenant(DEFAULT_TENANT), bundle.of_application())).await?,
            );
        }
        // A host whose id is taken deploys nothing, and nothing runs before the grants are the new ones.
        let heartbeat = match engine.settings.hosting {
            Hosting::Nothing => None,
            _ => Some(Heartbeat::start(&engine).await?),
        };
        let mut note = None;
        if let Some(files) = files {
            let host = heartbeat.as_ref().map(|heartbeat| heartbeat.host_id.clone()).unwrap_or_default();
            note = Box::pin(files.deploy(&engine, host)).await?;
        }
        if let Some(note) = &note {
            tracing::warn!("{note}");
        }

        engine.begin_work();
        Ok(Runtime::new(engine, heartbeat, note, alive))
    }

    async fn into_engine(mut self) -> Result<Arc<Engine>> {
        let missing = || {
            Diagnostic::new("the runtime has no store").help("give it one, as in `.store(SledStore::open(\"data\")?)`")
        };
        let store = self.store.clone().ok_or_else(missing)?;
        let refusals = self.check_settings();
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        crate::backup::check_not_half_imported(&*store).await?;

        let sandboxes = self.sandboxes();
        let protected = self.all_protected();
        let budget = Budget::new(self.memory_bytes);
        let clock = Arc::new(Clock::new(store.hosts().await?.0));
        let policies = self.tenants.into_iter().chain([(DEFAULT_TENANT.into(), self.policy)]);
        let tenants = policies
            .map(|(name, policy)| (name.as_str().into(), Arc::new(TenantState::new(name.into(), Some(policy)))));
        let stopped = CancellationToken::new();
        Ok(Arc::new(Engine {
            tenants: RwLock::new(tenants.collect()),
            store_id: store_id(&*store).await?,
            workers: Arc::default(),
            has_virtual_time: store.has_virtual_time(),
            store,
            settings: self.settings,
            budget,
            troubles: Troubles::new(clock.clone()),
            clock,
            sandboxes,
            egress: Arc::new(Egress::new(&self.throttles, self.proxy_resolves_names, budget.egress())),
            protected,
            tracking: Tracking::new(self.hooks),
            session: Default::default(),
            vault: self.vault,
            waiters: Default::default(),
            last_broadcast: Default::default(),
            files: Default::default(),
            tasks: Default::default(),
            executor: tokio::runtime::Handle::current(),
            ready: Default::default(),
            draining: stopped.child_token(),
            stopped,
        }))
    }
}

fn is_a_public_url(text: &str) -> bool {
    let is_plain =
        |url: url::Url| ["http", "https"].contains(&url.scheme()) && url.query().is_none() && url.fragment().is_none();
    url::Url::parse(text).is_ok_and(is_plain)
}

async fn store_id(store: &dyn Store) -> Result<Arc<str>> {
    const REGISTER: &str = "store-id";
    loop {
        if let Some(stored) = store.read(REGISTER).await? {
            return Ok(saved::decode(&stored.bytes)?);
        }
        store.write(REGISTER, 0, Some(saved::encode(&uuid::Uuid::new_v4().to_string()).into())).await?;
    }
}
