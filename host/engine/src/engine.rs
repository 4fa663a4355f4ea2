//! What all parts of one runtime share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use windlass_activity::components::Sandboxes;
use windlass_activity::egress::Egress;
use windlass_core::instance::Detail;
use windlass_store::{Clock, Store};

use crate::budget::Budget;
use crate::driver::LastBroadcast;
use crate::session::Session;
use crate::tenants::TenantState;
use crate::tracking::Tracking;
use crate::troubles::Troubles;
use crate::vault::Vault;
use crate::waiters::Waiters;
use crate::workers::Workers;

/// Which instances a runtime runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
    pub detail: Detail,
    pub history_bytes: u64,
    pub public_url: Option<String>,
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
            detail: Detail::Full,
            history_bytes: 32 << 20,
            public_url: None,
        }
    }
}

pub(crate) struct Engine {
    pub store: Arc<dyn Store>,
    /// Tells this store's rows in a key table from another's.
    pub store_id: Arc<str>,
    pub has_virtual_time: bool,
    pub settings: Settings,
    pub budget: Budget,
    pub clock: Arc<Clock>,
    pub sandboxes: Arc<dyn Sandboxes>,
    pub egress: Arc<Egress>,
    /// What no granted folder may overlap.
    pub protected: Vec<PathBuf>,
    pub tracking: Tracking,
    pub troubles: Troubles,
    pub tenants: RwLock<HashMap<Arc<str>, Arc<TenantState>>>,
    /// Present while the lease holds.
    pub session: RwLock<Option<Arc<Session>>>,
    pub vault: Vault,
    pub waiters: Waiters,
    pub workers: Arc<Workers>,
    pub last_broadcast: LastBroadcast,
    /// The digest of the files that it was started with.
    pub files: OnceLock<Arc<str>>,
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

    /// A poll that only another process can make necessary would keep a test's virtual clock from running ahead.
    pub fn poll_interval(&self, interval: Duration) -> Duration {
        if self.has_virtual_time { interval.max(self.settings.lease / 4) } else { interval }
    }

    /// The host has been given something new, and may be able to run more.
    pub fn unblock(&self) {
        if let Some(session) = self.session() {
            session.unblock();
        }
    }
}
