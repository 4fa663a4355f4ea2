//! What the HTTP service does for workers.

use super::{Runtime, Tenant};
use crate::Result;
use crate::workers::{CallReport, WorkerLink, WorkerOffer};

impl Tenant {
    #[doc(hidden)]
    pub fn connect_worker(&self, id: String, offer: &WorkerOffer) -> Result<WorkerLink> {
        self.engine().workers.connect(self.engine(), (self.state()?.name.clone(), id), offer)
    }

    /// Returns the calls that are refused, or nothing if this host has no such worker whose activities are allowed.
    #[doc(hidden)]
    pub fn hear_worker(
        &self,
        id: String,
        is_allowed: &dyn Fn(&[String]) -> bool,
        reports: Vec<CallReport>,
        is_leaving: bool,
    ) -> Option<Vec<u64>> {
        self.engine().workers.report(&(self.name().into(), id), is_allowed, reports, is_leaving)
    }
}

impl Runtime {
    /// Resolves when a shutdown has begun, and no worker has a call left to report on. An application that serves the
    /// HTTP API in its own server should go on until then.
    pub async fn done_with_requests(&self) {
        self.shutting_down().await;
        self.engine().workers.finish().await;
    }
}
