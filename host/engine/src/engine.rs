//! The host: it joins the store, claims instances, and takes each from stimulus to transition to commit to dispatch.

mod dispatch;
mod driver;
mod gate;
mod heartbeat;
mod scheduler;
mod schedules;
mod session;
mod tenants;
mod tracking;
mod upkeep;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use driver::{Opening, post};
pub use gate::GateStatus;
pub(crate) use gate::{GATE_PREFIX, Gates};
pub(crate) use heartbeat::Heartbeat;
use parking_lot::{Mutex, RwLock};
pub(crate) use session::Session;
pub(crate) use tenants::{DEFAULT_TENANT, TenantState, deployed_tenants};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use tracking::{Counters, Tracked};
pub(crate) use tracking::{Hook, Tracking};
use windlass_core::instance::End;

use crate::capability::egress::Egress;
use crate::clock::Clock;
use crate::sandbox::Sandbox;
use windlass_store::{InstanceKey, Store};

/// Which instances a runtime runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hosting {
    /// Any in the store that it can.
    #[default]
    Everything,
    /// The same, but it starts no scheduled runs.
    WithoutSchedules,
    /// Only those that it starts, and those that have a command or event waiting.
    Addressed,
    /// None. It only deploys, starts, reads and sends, and takes no lease.
    Nothing,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub host_id: Option<String>,
    pub hosting: Hosting,
    pub lease: Duration,
    pub unload_after: Duration,
    pub retention: Option<Duration>,
    pub event_window: Duration,
    pub shutdown_grace: Duration,
    pub max_running: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            host_id: None,
            hosting: Hosting::Everything,
            lease: Duration::from_secs(5),
            unload_after: Duration::from_secs(1),
            retention: None,
            event_window: Duration::from_secs(7 * 24 * 3600),
            shutdown_grace: Duration::from_secs(10),
            max_running: 2048,
        }
    }
}

/// Tells a waiter how an instance ended; with nothing, that it should look in the store.
type Waiter = oneshot::Sender<Option<End>>;

/// What all parts of one runtime share.
pub(crate) struct Engine {
    pub store: Arc<dyn Store>,
    /// Tells this store's rows in a key table from another's.
    pub store_id: Arc<str>,
    pub settings: Settings,
    pub clock: Arc<Clock>,
    pub sandbox: Sandbox,
    pub egress: Arc<Egress>,
    /// What no granted folder may overlap.
    pub protected: Vec<PathBuf>,
    pub tracking: Tracking,
    pub tenants: RwLock<HashMap<Arc<str>, Arc<TenantState>>>,
    /// Present while the lease holds.
    pub session: RwLock<Option<Arc<Session>>>,
    pub waiters: Mutex<HashMap<InstanceKey, Vec<Waiter>>>,
    pub tasks: TaskTracker,
    pub executor: tokio::runtime::Handle,
    /// The start is complete, so instances may be claimed.
    pub ready: CancellationToken,
    /// Shutdown has begun: nothing more is claimed or called.
    pub draining: CancellationToken,
    /// Everything stops where it is.
    pub stopped: CancellationToken,
}

impl Engine {
    pub fn session(&self) -> Option<Arc<Session>> {
        self.session.read().clone()
    }

    /// Runs `work` on the application's async runtime until it ends or `stop` fires.
    pub fn spawn(&self, stop: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) {
        let stop = stop.child_token();
        self.tasks.spawn_on(async move { stop.run_until_cancelled(work).await }, &self.executor);
    }

    pub fn begin_work(self: &Arc<Self>) {
        self.ready.cancel();
        self.spawn(&self.draining, upkeep::follow_catalogs(self.clone()));
        if self.settings.hosting == Hosting::Everything {
            self.spawn(&self.draining, upkeep::tidy(self.clone()));
        }
    }

    /// Hears when the instance next ends or is suspended on this host.
    pub fn wait_for(&self, key: &InstanceKey) -> oneshot::Receiver<Option<End>> {
        let (sender, receiver) = oneshot::channel();
        let mut waiters = self.waiters.lock();
        let waiting = waiters.entry(key.clone()).or_default();
        waiting.retain(|waiter| !waiter.is_closed());
        waiting.push(sender);
        receiver
    }

    /// Forgets the waiters for an instance that have given up.
    pub fn forget_waiters(&self, key: &InstanceKey) {
        let mut waiters = self.waiters.lock();
        if waiters.get(key).is_some_and(|waiting| waiting.iter().all(Waiter::is_closed)) {
            waiters.remove(key);
        }
    }

    fn wake_waiters(&self, key: &InstanceKey, end: Option<&End>) {
        let waiting = self.waiters.lock().remove(key);
        waiting.into_iter().flatten().for_each(|waiter| drop(waiter.send(end.cloned())));
    }
}
