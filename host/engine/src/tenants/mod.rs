//! What a host keeps for each tenant: its policy, its catalog, and the use of its quotas.

mod binding;
mod collecting;
mod deploying;
mod groups;
mod library;
mod quotas;
mod schedules;
mod start_up;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Semaphore;
use windlass_activity::pool::Pool;
use windlass_core::Time;
use windlass_core::event::CloudEvent;
use windlass_core::instance::Message;
use windlass_deploy::TenantPolicy;
use windlass_deploy::catalog::{Catalog, CatalogView};
use windlass_store::{Broadcast, Guard, Payload, Store, StoreResult};

pub(crate) use self::binding::{Bindings, Code};
pub(crate) use self::deploying::Effect;
use self::groups::Groups;
use self::library::Library;
pub(crate) use self::library::Loaded;
use self::quotas::Quotas;
pub(crate) use self::schedules::keeper_id;
pub(crate) use self::start_up::StartUpFiles;
use crate::engine::Engine;
use crate::records;
use crate::saving::Emitter;

/// The tenant that a runtime acts as.
pub const DEFAULT_TENANT: &str = "default";
/// The version of each tenant's catalog, so that one read shows whether any has changed.
const TENANTS: &str = "tenants";

pub(crate) struct TenantState {
    pub name: Arc<str>,
    pub library: Library,
    pub groups: Groups,
    /// Instances that compute for long take these.
    pub cores: Arc<Semaphore>,
    /// Every save reads these two, and a lock would make the cores take turns at it.
    given: ArcSwap<Given>,
    catalog: ArcSwap<CatalogView>,
    catalog_register: Arc<str>,
    quotas: Quotas,
}

/// What the application has given a tenant on this host.
#[derive(Default)]
struct Given {
    policy: Arc<TenantPolicy>,
    /// False while `policy` is only the default.
    has_policy: bool,
    call_permits: Option<Arc<Pool>>,
}

impl TenantState {
    pub fn new(name: Arc<str>, policy: Option<TenantPolicy>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let is_operator = policy.as_ref().is_some_and(|policy| policy.is_operator);
        let has_policy = policy.is_some();
        let policy = Arc::new(policy.unwrap_or_default());
        Self {
            library: Library::default(),
            groups: Groups::default(),
            cores: Arc::new(Semaphore::new(if is_operator { cores } else { cores.div_ceil(2) })),
            given: ArcSwap::from_pointee(Given {
                call_permits: policy.concurrent_calls.map(Pool::new),
                policy,
                has_policy,
            }),
            catalog: ArcSwap::default(),
            catalog_register: Catalog::register(&name).into(),
            quotas: Quotas::default(),
            name,
        }
    }

    pub fn policy(&self) -> Arc<TenantPolicy> {
        self.given.load().policy.clone()
    }

    pub fn has_policy(&self) -> bool {
        self.given.load().has_policy
    }

    pub fn call_permits(&self) -> Option<Arc<Pool>> {
        self.given.load().call_permits.clone()
    }

    pub fn set_policy(&self, policy: TenantPolicy) {
        let policy = Arc::new(policy);
        self.given.rcu(|given| {
            // Calls under way keep their permits, and count against the new limit.
            let call_permits = policy.concurrent_calls.map(|calls| {
                let permits = given.call_permits.clone().unwrap_or_else(|| Pool::new(calls));
                permits.resize(calls);
                permits
            });
            Given { policy: policy.clone(), has_policy: true, call_permits }
        });
        self.library.grants_have_changed();
    }

    pub fn catalog(&self) -> Arc<CatalogView> {
        self.catalog.load_full()
    }

    pub fn hears_lifecycle_events(&self) -> bool {
        !self.catalog.load().lifecycle_types.is_empty()
    }

    pub fn most_state_bytes(&self) -> usize {
        self.given.load().policy.state_bytes
    }

    pub async fn refresh(&self, engine: &Engine) -> StoreResult<Arc<CatalogView>> {
        let stored = engine.store.read(&self.catalog_register).await?;
        if let Some(stored) = stored.filter(|stored| stored.version > self.catalog().version) {
            let view = Arc::new(CatalogView::new(stored.version, Catalog::decode(&stored.bytes)?));
            let known =
                self.catalog.rcu(|known| if view.version > known.version { view.clone() } else { known.clone() });
            if view.version > known.version {
                self.library.grants_have_changed();
            }
        }
        Ok(self.catalog())
    }

    /// Lets a commit through only while `view` is the catalog.
    pub fn guard(&self, view: &CatalogView) -> Guard {
        Guard { name: self.catalog_register.clone(), version: view.version }
    }

    pub fn route(
        &self,
        view: &CatalogView,
        event: &CloudEvent,
        emitter: Option<Emitter>,
        by: Option<&str>,
        now: Time,
    ) -> Broadcast {
        let message = Message::Broadcast { event: event.clone(), emitter };
        Broadcast {
            tenant: self.name.clone(),
            identity: event.identity(),
            body: Payload::shared(&self.name, message.encode(by)),
            routes: view.router.routes(event, now),
        }
    }
}

/// The tenants that have deployed something, with the versions of their catalogs.
pub(crate) async fn deployed_tenants(store: &dyn Store) -> StoreResult<BTreeMap<Arc<str>, u64>> {
    records::read(store, TENANTS).await
}

impl Engine {
    pub(crate) fn tenant(&self, name: &str) -> Arc<TenantState> {
        if let Some(tenant) = self.tenants.read().get(name) {
            return tenant.clone();
        }
        let fresh = || Arc::new(TenantState::new(name.into(), None));
        self.tenants.write().entry(name.into()).or_insert_with(fresh).clone()
    }

    pub(crate) async fn deployed_tenants(&self) -> StoreResult<BTreeMap<Arc<str>, u64>> {
        deployed_tenants(&*self.store).await
    }

    /// Tells the other hosts of a version of a tenant's catalog.
    async fn announce(&self, tenant: &Arc<str>, version: u64) -> StoreResult<()> {
        let raise = |versions: &mut BTreeMap<Arc<str>, u64>| {
            let known = versions.entry(tenant.clone()).or_default();
            *known = version.max(*known);
            Some(())
        };
        records::update(&*self.store, TENANTS, raise).await.map(drop)
    }
}
