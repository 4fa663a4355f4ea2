//! What a host keeps for each tenant: its policy, its catalog, and the use of its quotas.

mod binding;
mod buckets;
mod collecting;
mod deleting;
mod deploying;
mod given;
mod groups;
mod library;
mod metering;
mod quotas;
mod schedules;
mod start_up;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use windlass_core::Time;
use windlass_core::event::CloudEvent;
use windlass_core::instance::Message;
use windlass_deploy::catalog::{Catalog, CatalogView};
use windlass_deploy::{TenantPolicy, decode_document, encode_document};
use windlass_store::{Broadcast, Guard, Payload, Store, StoreResult};

pub(crate) use self::binding::{Bindings, Code};
pub(crate) use self::deploying::Effect;
use self::given::Given;
use self::groups::Groups;
use self::library::Library;
pub(crate) use self::library::Loaded;
pub(crate) use self::metering::Meter;
use self::quotas::Quotas;
pub(crate) use self::schedules::keeper_id;
pub(crate) use self::start_up::StartUpFiles;
use crate::driver::Signal;
use crate::engine::Engine;
use crate::saving::Emitter;
use crate::{Error, Result, records};

/// The tenant that a runtime acts as.
pub const DEFAULT_TENANT: &str = "default";
/// The version of each tenant's catalog, so that one read shows whether any has changed.
const TENANTS: &str = "tenants";

pub(crate) struct TenantState {
    pub name: Arc<str>,
    /// Its usage is counted.
    pub is_metered: bool,
    pub library: Library,
    pub groups: Groups,
    /// Instances that compute for long take these.
    pub cores: Arc<Semaphore>,
    /// Every save reads these two, and a lock would make the cores take turns at it.
    given: ArcSwap<Given>,
    catalog: ArcSwap<CatalogView>,
    /// Held while those two change together.
    installing: Mutex<()>,
    catalog_register: Arc<str>,
    quotas: Quotas,
}

impl TenantState {
    pub fn new(name: Arc<str>, policy: Option<TenantPolicy>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let is_operator = policy.as_ref().is_some_and(|policy| policy.is_operator);
        Self {
            library: Library::default(),
            groups: Groups::default(),
            cores: Arc::new(Semaphore::new(if is_operator { cores } else { cores.div_ceil(2) })),
            is_metered: !is_operator,
            given: ArcSwap::from_pointee(Given::of(policy)),
            installing: Mutex::default(),
            catalog: ArcSwap::default(),
            catalog_register: Catalog::register(&name).into(),
            quotas: Quotas::default(),
            name,
        }
    }

    pub fn check_is_not_being_deleted(&self) -> Result<()> {
        let refusal = || Error::Conflict(format!("tenant `{}` is being deleted", self.name));
        if self.catalog.load().catalog.deletion.is_some() { Err(refusal()) } else { Ok(()) }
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
        let known = self.catalog();
        match engine.store.read(&self.catalog_register).await? {
            Some(stored) if stored.version > self.catalog().version => {
                Box::pin(self.install_view(engine, CatalogView::new(stored.version, Catalog::decode(&stored.bytes)?)))
                    .await;
            }
            None if known.version > 0 => self.forget(engine, known.version),
            _ => {}
        }
        Ok(self.catalog())
    }

    async fn install_view(&self, engine: &Engine, view: CatalogView) {
        let stored = match view.catalog.settings {
            Some(_) => self.resolve(engine, &view.catalog).await,
            None => None,
        };
        let _installing = self.installing.lock();
        let known = self.catalog();
        if view.version <= known.version {
            return;
        }
        let is_being_deleted = view.catalog.deletion.is_some();
        if known.catalog.deletion.is_some() && !is_being_deleted {
            self.set_policy(None);
        }
        let has_settings = stored.is_some();
        self.set_stored(stored);
        self.catalog.store(view.into());
        self.library.grants_have_changed();
        match engine.session() {
            Some(session) if is_being_deleted => {
                session.seats.tell(|key| key.tenant == self.name, || Signal::Interrupt)
            }
            Some(session) if has_settings || known.version == 0 => session.unblock(),
            _ => {}
        }
    }

    /// It has been deleted, so a new tenant of its name gets nothing of it.
    fn forget(&self, engine: &Engine, version: u64) {
        let _installing = self.installing.lock();
        if self.catalog().version != version || !self.is_metered {
            return;
        }
        self.catalog.store(Arc::default());
        self.given.store(Given::of(None).into());
        self.library.clear();
        self.quotas.clear();
        if let Some(session) = engine.session() {
            session.gates.forget(&self.name);
        }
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
            let is_news = versions.get(tenant).is_none_or(|known| *known < version);
            if is_news {
                versions.insert(tenant.clone(), version);
            }
            is_news
        };
        self.edit_list(raise).await
    }

    async fn unlist(&self, tenant: &Arc<str>) -> StoreResult<()> {
        self.edit_list(|versions| versions.remove(tenant).is_some()).await?;
        // It may have been created again just now.
        match self.store.read(&Catalog::register(tenant)).await? {
            Some(catalog) => self.announce(tenant, catalog.version).await,
            None => Ok(()),
        }
    }

    /// `change` returns whether it has changed anything.
    async fn edit_list(&self, change: impl Fn(&mut BTreeMap<Arc<str>, u64>) -> bool) -> StoreResult<()> {
        loop {
            let stored = self.store.read(TENANTS).await?;
            let mut versions =
                stored.as_ref().map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default();
            if !change(&mut versions) {
                return Ok(());
            }
            let expected = stored.map_or(0, |stored| stored.version);
            if self.store.write(TENANTS, expected, Some(encode_document(&versions).into())).await? {
                return Ok(());
            }
        }
    }
}
