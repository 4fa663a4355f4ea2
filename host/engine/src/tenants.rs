//! What a host keeps for each tenant: its policy, its catalog, and the use of its quotas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use windlass_core::Diagnostic;
use windlass_core::event::CloudEvent;
use windlass_core::instance::{FrameId, Message};
use windlass_core::saved;

use super::Engine;
use windlass_deploy::{
    Bundle, Catalog, CatalogView, Checked, Checker, Library, Manifest, decode_document, encode_document,
    rewrite_document,
};
use windlass_store::{Broadcast, Group, Store, StoreResult};
use crate::{Error, Result, TenantPolicy};

pub(crate) const DEFAULT_TENANT: &str = "default";
/// The version of each tenant's catalog, so that one read shows whether any has changed.
const TENANTS: &str = "tenants";
/// The event filters of one tenant, over all its deployments. Each broadcast is tested against them.
const MOST_PATTERNS: usize = 20_000;

pub(crate) struct TenantState {
    pub name: Arc<str>,
    pub library: Library,
    policy: RwLock<(Arc<TenantPolicy>, Option<Arc<Semaphore>>)>,
    catalog: RwLock<Arc<CatalogView>>,
    /// About how many instances have not ended. Kept only under a quota.
    live: AtomicU64,
    /// Instances that compute for long take turns, so that they cannot crowd out another tenant's.
    pub turns: Semaphore,
}

impl TenantState {
    pub fn new(name: Arc<str>, policy: TenantPolicy) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let turns = Semaphore::new(if policy.is_operator { cores } else { cores.div_ceil(2) });
        let policy = RwLock::new(with_permits(policy));
        Self { name, library: Library::default(), policy, catalog: RwLock::default(), live: AtomicU64::new(0), turns }
    }

    pub fn policy(&self) -> Arc<TenantPolicy> {
        self.policy.read().0.clone()
    }

    pub fn call_permits(&self) -> Option<Arc<Semaphore>> {
        self.policy.read().1.clone()
    }

    pub fn set_policy(&self, policy: TenantPolicy) {
        *self.policy.write() = with_permits(policy);
        self.library.grants_have_changed();
    }

    pub fn catalog(&self) -> Arc<CatalogView> {
        self.catalog.read().clone()
    }

    pub async fn refresh(&self, engine: &Engine) -> StoreResult<Arc<CatalogView>> {
        let stored = engine.store.read(&Catalog::register(&self.name)).await?;
        if let Some(stored) = stored.filter(|stored| stored.version > self.catalog().version) {
            let view = Arc::new(CatalogView::new(stored.version, decode_document(&stored.bytes)?));
            let mut catalog = self.catalog.write();
            if view.version > catalog.version {
                *catalog = view;
                self.library.grants_have_changed();
            }
        }
        Ok(self.catalog())
    }

    /// Counts one more live instance, unless the quota is used up.
    pub fn admit(&self) -> Result<(), String> {
        let Some(quota) = self.policy.read().0.live_instances else { return Ok(()) };
        let admitted = self.live.fetch_update(Relaxed, Relaxed, |live| (live < quota).then_some(live + 1));
        admitted.map(drop).map_err(|_| format!("tenant `{}` has its {quota} live instances", self.name))
    }

    pub fn count_ended(&self) {
        let _ = self.live.fetch_update(Relaxed, Relaxed, |live| live.checked_sub(1));
    }

    /// Corrects the count for what other hosts did.
    pub async fn recount(&self, engine: &Engine) -> StoreResult<()> {
        if self.policy().live_instances.is_some() {
            let (before, counts) = (self.live.load(Relaxed), engine.store.counts(&self.name).await?);
            let live =
                counts.iter().filter(|(group, _)| !group.status.has_ended() && &*group.workflow != Group::SCHEDULES);
            let counted: u64 = live.map(|(_, count)| count).sum();
            let _ = self.live.fetch_update(Relaxed, Relaxed, |now| Some(counted + now.saturating_sub(before)));
        }
        Ok(())
    }

    pub fn has_live_instances(&self) -> bool {
        self.live.load(Relaxed) > 0
    }

    pub fn route(&self, engine: &Engine, event: &CloudEvent, emitter: Option<(uuid::Uuid, FrameId)>) -> Broadcast {
        let view = self.catalog();
        Broadcast {
            tenant: self.name.clone(),
            identity: event.identity(),
            body: saved::encode(&Message::Broadcast { event: event.clone(), emitter }).into(),
            routes: view.router.routes(event, engine.clock.now()),
            routed_by: (Catalog::register(&self.name), view.version),
        }
    }

    pub async fn check(&self, engine: &Engine, bundle: Bundle) -> Result<Checked> {
        let (policy, view) = (self.policy(), self.refresh(engine).await?);
        let checker = Checker {
            policy: &policy,
            catalog: &view.catalog,
            sandbox: &engine.sandbox,
            protected: &engine.protected,
            now: engine.clock.now(),
        };
        checker.check(bundle).await.map_err(Error::Refused)
    }

    /// Stores the parts first and the catalog last, so that a deployment is whole when it appears.
    pub async fn install(self: &Arc<Self>, engine: &Arc<Engine>, checked: &Checked) -> Result<()> {
        let manifest = Manifest::register(&self.name, &checked.digest);
        if engine.store.read(&manifest).await?.is_none() {
            let known = self.catalog();
            for (name, pinned) in &checked.manifest.components {
                if known.catalog.components.values().all(|stored| stored.digest != pinned.digest) {
                    let bytes = checked.bundle.components[name].bytes.to_vec();
                    engine.store.write(&Manifest::component_register(&self.name, &pinned.digest), 0, bytes).await?;
                }
            }
            engine.store.write(&manifest, 0, checked.encoded.clone()).await?;
        }
        // Listed first, so that no crash leaves a catalog that hosts do not know of.
        engine.announce(&self.name, 0).await?;
        let add = |catalog: &mut Catalog| {
            catalog.add(checked, engine.clock.now());
            let too_many = || Diagnostic::new(format!("a tenant can have {MOST_PATTERNS} different event filters"));
            (catalog.patterns.len() <= MOST_PATTERNS).then_some(()).ok_or_else(|| too_many().into())
        };
        let version = engine.update(&Catalog::register(&self.name), add).await?;
        engine.announce(&self.name, version).await?;
        self.refresh(engine).await?;
        if !checked.bundle.without_schedules {
            self.reconcile_schedules(engine).await?;
        }
        Ok(())
    }
}

/// The tenants that have deployed something, with the versions of their catalogs.
pub(crate) async fn deployed_tenants(store: &dyn Store) -> StoreResult<BTreeMap<Arc<str>, u64>> {
    Ok(store.read(TENANTS).await?.map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default())
}

fn with_permits(policy: TenantPolicy) -> (Arc<TenantPolicy>, Option<Arc<Semaphore>>) {
    let permits = policy.concurrent_calls.map(|calls| Arc::new(Semaphore::new(calls)));
    (Arc::new(policy), permits)
}

impl Engine {
    pub fn tenant(&self, name: &str) -> Arc<TenantState> {
        if let Some(tenant) = self.tenants.read().get(name) {
            return tenant.clone();
        }
        let fresh = || Arc::new(TenantState::new(name.into(), TenantPolicy::new()));
        self.tenants.write().entry(name.into()).or_insert_with(fresh).clone()
    }

    pub async fn deployed_tenants(&self) -> StoreResult<BTreeMap<Arc<str>, u64>> {
        deployed_tenants(&*self.store).await
    }

    async fn announce(&self, tenant: &Arc<str>, version: u64) -> Result<u64> {
        let raise = |versions: &mut BTreeMap<Arc<str>, u64>| {
            let known = versions.entry(tenant.clone()).or_default();
            *known = version.max(*known);
            Ok(())
        };
        self.update(TENANTS, raise).await
    }

    /// Changes a named record, again if another host came in between. Returns its version.
    async fn update<T>(&self, name: &str, change: impl Fn(&mut T) -> Result<()>) -> Result<u64>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        loop {
            let stored = self.store.read(name).await?;
            let mut document =
                stored.as_ref().map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default();
            change(&mut document)?;
            let (bytes, version) = match &stored {
                Some(stored) => (rewrite_document(&stored.bytes, &document)?, stored.version),
                None => (encode_document(&document), 0),
            };
            if stored.is_some_and(|stored| stored.bytes == bytes) {
                return Ok(version);
            }
            if self.store.write(name, version, bytes).await? {
                return Ok(version + 1);
            }
        }
    }
}
