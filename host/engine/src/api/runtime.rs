//! A running host.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, broadcast};
use tokio_util::sync::DropGuard;
use windlass_core::Time;
use windlass_store::Store;

use super::{RuntimeBuilder, Tenant};
use crate::engine::Engine;
use crate::session::Heartbeat;
use crate::tenants::DEFAULT_TENANT;
use crate::{Result, Tracked};

/// A native activity that blocks its thread cannot be interrupted, and is waited for no longer.
const LAST_TASKS: Duration = Duration::from_secs(5);

/// Keeps a runtime going for as long as the application holds any handle to it.
pub(super) struct Life {
    pub engine: Arc<Engine>,
    heartbeat: Option<Heartbeat>,
    start_up_note: Option<String>,
    shut_down: OnceCell<()>,
    _stop_on_drop: DropGuard,
}

impl Life {
    async fn stop(&self) {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.drain(&self.engine).await;
        }
        self.engine.stopped.cancel();
        self.engine.tasks.close();
        tokio::time::timeout(LAST_TASKS, self.engine.tasks.wait()).await.ok();
    }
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

    pub(super) fn new(
        engine: Arc<Engine>,
        heartbeat: Option<Heartbeat>,
        start_up_note: Option<String>,
        alive: DropGuard,
    ) -> Self {
        let life = Life { engine, heartbeat, start_up_note, shut_down: OnceCell::new(), _stop_on_drop: alive };
        Self(Tenant::new(Arc::new(life), DEFAULT_TENANT))
    }

    /// The id under which it owns instances; empty if it hosts [nothing](crate::Hosting::Nothing).
    pub fn host_id(&self) -> &str {
        self.0.life.heartbeat.as_ref().map_or("", |heartbeat| &heartbeat.host_id)
    }

    /// Why the workflows and components that it was started with are not the ones in force, if they are not.
    pub fn start_up_note(&self) -> Option<&str> {
        self.0.life.start_up_note.as_deref()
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

    /// The tenants that were created, have deployed something or have a policy on this host.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn tenants(&self) -> Result<Vec<String>> {
        let mut names = self.engine().deployed_tenants().await?;
        let known = self.engine().tenants.read();
        names.extend(known.values().filter(|tenant| tenant.has_policy()).map(|tenant| (tenant.name.clone(), 0)));
        Ok(names.keys().map(ToString::to_string).collect())
    }

    /// The tenant that was given this token.
    pub fn tenant_with_token(&self, token: &str) -> Option<Tenant> {
        let tenants = self.engine().tenants.read();
        let found = tenants.values().find(|tenant| tenant.policy().token.as_ref().is_some_and(|given| given.is(token)));
        found.map(|tenant| self.tenant(&tenant.name))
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
            life.shut_down.get_or_init(|| life.stop()).await;
        };
        // In a task of its own, since the caller may be an activity that the shutdown interrupts.
        self.engine().executor.spawn(stop).await.ok();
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
