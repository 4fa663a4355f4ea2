//! Workers: other processes that connect to this host and offer it activities.
//!
//! A call goes only to a worker of the host that owns its instance. Where there is none with room, the instance waits
//! in a line of the store, from which only hosts that have such a worker claim.

mod link;
mod registry;
mod remote;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use windlass_core::Time;

pub use self::link::{CallReport, Ending, Orders, WorkerLink, WorkerOffer};
use self::registry::Registry;
pub(crate) use self::remote::Remote;
use crate::session::Alarm;

/// A worker that a host has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerStatus {
    /// What it calls itself.
    pub name: String,
    /// Whose activities it offers.
    pub tenant: String,
    /// Their names.
    pub activities: Vec<String>,
    /// How many calls it takes at once.
    pub capacity: usize,
    /// How many it has.
    pub calls: usize,
    /// When it first connected.
    pub since: Time,
}

#[derive(Default)]
pub(crate) struct Workers(Mutex<Registry>);

/// What the calls of an activity of workers share a throttle and capacity as.
fn target_of(tenant: &str, activity: &str) -> String {
    format!("worker {tenant}/{activity}")
}

fn line_of(tenant: &str, activity: &str) -> Arc<str> {
    crate::dispatch::line_named(tenant, &target_of(tenant, activity))
}

/// Why an instance is in this line, if it is one for workers.
pub(crate) fn reason_to_wait(tenant: &str, line: &str) -> Option<String> {
    let activity = line.strip_prefix(&*line_of(tenant, ""))?;
    Some(format!("it waits for a worker that offers `{activity}` and has room"))
}

impl Workers {
    pub fn wake_with(&self, alarm: Arc<Alarm>) {
        self.0.lock().alarm = Some(alarm);
    }

    /// The lines that are not to be claimed from.
    pub fn shut_lines(&self) -> Vec<Arc<str>> {
        let registry = self.0.lock();
        registry.offers.iter().filter(|(_, offer)| offer.is_shut).map(|(line, _)| line.clone()).collect()
    }

    pub fn status(&self) -> Vec<WorkerStatus> {
        let registry = self.0.lock();
        let status = |worker: &registry::Worker| WorkerStatus { calls: worker.calls.len(), ..worker.status.clone() };
        registry.workers.values().map(status).collect()
    }

    /// Resolves once no instance waits for a call that a worker has.
    pub async fn finish(&self) {
        while self.0.lock().workers.values().any(registry::Worker::is_awaited) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
