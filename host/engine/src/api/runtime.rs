//! A running host.

use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::{OnceCell, broadcast};
use tokio_util::sync::DropGuard;

use super::{HostView, Load};
use crate::{DEFAULT_TENANT, Engine, Heartbeat};
use windlass_store::Store;
use crate::{Result, RuntimeBuilder, Tenant, Time, Tracked};

/// Keeps a runtime going for as long as the application holds any handle to it.
pub(super) struct Life {
    pub engine: Arc<Engine>,
    heartbeat: Option<Heartbeat>,
    shut_down: OnceCell<()>,
    _stop_on_drop: DropGuard,
}

/// A host of workflows. Clones share it, and it acts as its default [`Tenant`].
///
/// Dropping the last handle without [`shutdown`](Self::shutdown) is like a crash: nothing acknowledged is lost, and
/// other hosts wait for the lease to end.
#[derive(Clone)]
pub struct Runtime(Tenant);

impl Runtime {
    /// Settings for a new runtime.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    pub(super) fn new(engine: Arc<Engine>, heartbeat: Option<Heartbeat>, alive: DropGuard) -> Self {
        let life = Life { engine, heartbeat, shut_down: OnceCell::new(), _stop_on_drop: alive };
        Self(Tenant::new(Arc::new(life), DEFAULT_TENANT))
    }

    fn engine(&self) -> &Engine {
        &self.0.life.engine
    }

    /// The id under which it owns instances; empty if it hosts [nothing](crate::Hosting::Nothing).
    pub fn host_id(&self) -> &str {
        self.0.life.heartbeat.as_ref().map_or("", |heartbeat| &heartbeat.host_id)
    }

    /// Its store.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.engine().store
    }

    /// The store's time.
    pub fn now(&self) -> Time {
        self.engine().clock.now()
    }

    /// A tenant. Nothing in one can see or start anything in another.
    pub fn tenant(&self, name: &str) -> Tenant {
        Tenant::new(self.0.life.clone(), name)
    }

    /// The tenants that have deployed something or been given a policy.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn tenants(&self) -> Result<Vec<String>> {
        let mut names = self.engine().deployed_tenants().await?;
        let known = self.engine().tenants.read();
        names.extend(
            known
                .values()
                .filter(|tenant| tenant.policy().token.is_some() || tenant.policy().is_operator)
                .map(|tenant| (tenant.name.clone(), 0)),
        );
        Ok(names.keys().map(ToString::to_string).collect())
    }

    /// The tenant that was given this token.
    pub fn tenant_with_token(&self, token: &str) -> Option<Tenant> {
        let tenants = self.engine().tenants.read();
        let found = tenants.values().find(|tenant| tenant.policy().token.as_ref().is_some_and(|given| given.is(token)));
        found.map(|tenant| self.tenant(&tenant.name))
    }

    /// The hosts that have joined the store and not left it.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn hosts(&self) -> Result<Vec<HostView>> {
        let (now, records) = self.store().hosts().await?;
        Ok(records.into_iter().map(|record| HostView { live: record.lease_until > now, record }).collect())
    }

    /// What this host is doing, and has done since it started.
    pub fn load(&self) -> Load {
        let (engine, session) = (self.engine(), self.engine().session());
        Load {
            host_id: self.host_id().into(),
            has_lease: session.as_ref().is_some_and(|session| session.is_safe()),
            is_shutting_down: engine.draining.is_cancelled(),
            loaded: session.as_ref().map_or(0, |session| session.loaded()),
            running: session.as_ref().map_or(0, |session| session.running()),
            free_sandbox_slots: engine.sandbox.capacity.free_slots(),
            gates: session.map(|session| session.gates.status()).unwrap_or_default(),
            counters: engine.tracking.counters(),
        }
    }

    /// The entries of history that this host commits from now on, for all tenants.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Tracked>> {
        self.engine().tracking.subscribe()
    }

    /// Resolves when a shutdown begins.
    pub async fn shutting_down(&self) {
        self.engine().draining.cancelled().await;
    }

    /// Stops claiming, lets calls under way settle for the grace period, interrupts the rest, saves, and releases
    /// everything, so that another host can go on at once. An interrupted call uses no attempt.
    pub async fn shutdown(&self) {
        let life = self.0.life.clone();
        let stop = async move {
            let stop = || async {
                if let Some(heartbeat) = &life.heartbeat {
                    heartbeat.drain(&life.engine).await;
                }
                life.engine.stopped.cancel();
                life.engine.tasks.close();
                // A native activity that blocks its thread cannot be interrupted, and is not waited for.
                let _ = tokio::time::timeout(std::time::Duration::from_secs(5), life.engine.tasks.wait()).await;
            };
            life.shut_down.get_or_init(stop).await;
        };
        // In a task of its own, since the caller may be an activity that the shutdown interrupts.
        let _ = self.engine().executor.spawn(stop).await;
    }
}

impl Deref for Runtime {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.0
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runtime").field("host_id", &self.host_id()).field("store", &self.store().describe()).finish()
    }
}
