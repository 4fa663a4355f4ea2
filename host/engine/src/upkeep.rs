//! What a host does now and then: follow deployments, and clear away what is over.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use windlass_core::Time;
use windlass_core::instance::Status;

use super::Engine;
use crate::Result;
use windlass_store::{InstanceKey, Selector};

const CATALOG_POLL: Duration = Duration::from_millis(500);
/// Every so many polls, catalogs are read even if nothing says that they have changed.
const POLLS_PER_FULL_READ: u32 = 120;
const TIDY_EVERY: Duration = Duration::from_secs(60);
const TIDIES_PER_PRUNE: u32 = 60;
/// A frozen host's transaction must have timed out before its key can go.
const KEY_AGE: Duration = Duration::from_secs(3600);
const PURGED_AT_ONCE: usize = 200;

impl Engine {
    /// A poll that only another process can make necessary would keep a test's virtual clock from running ahead.
    pub(crate) fn poll_interval(&self, interval: Duration) -> Duration {
        if self.store.has_virtual_time() { interval.max(self.settings.lease / 4) } else { interval }
    }

    fn ago(&self, age: Duration) -> Time {
        TimeDelta::from_std(age).ok().and_then(|age| self.clock.now().checked_sub_signed(age)).unwrap_or_default()
    }
}

pub(super) async fn follow_catalogs(engine: Arc<Engine>) {
    for poll in 1_u32.. {
        tokio::time::sleep(engine.poll_interval(CATALOG_POLL)).await;
        if let Err(error) = refresh_tenants(&engine, poll % POLLS_PER_FULL_READ == 0).await {
            tracing::debug!(%error, "cannot look for new deployments");
        }
    }
}

async fn refresh_tenants(engine: &Engine, all: bool) -> Result<()> {
    for (name, version) in engine.deployed_tenants().await? {
        let tenant = engine.tenant(&name);
        if all || version > tenant.catalog().version {
            tenant.refresh(engine).await?;
        }
        if all || tenant.has_live_instances() {
            tenant.recount(engine).await?;
        }
        if all {
            tenant.library.forget_unused();
        }
    }
    if all {
        engine.sandbox.forget_unused();
    }
    Ok(())
}

pub(super) async fn tidy(engine: Arc<Engine>) {
    // A crash may have come between a deployment and its schedules.
    for name in engine.deployed_tenants().await.unwrap_or_default().into_keys() {
        let tenant = engine.tenant(&name);
        if !tenant.catalog().catalog.schedules.is_empty()
            && let Err(error) = tenant.reconcile_schedules(&engine).await
        {
            tracing::warn!(%error, tenant = &*name, "cannot look after the schedules");
        }
    }
    let every = engine
        .settings
        .retention
        .map_or(TIDY_EVERY, |retention| (retention / 4).clamp(Duration::from_millis(250), TIDY_EVERY));
    for round in 0_u32.. {
        tokio::time::sleep(engine.poll_interval(every)).await;
        if let Err(error) = tidy_once(&engine, round % TIDIES_PER_PRUNE == 0).await {
            tracing::warn!(%error, "cannot clear away old records");
        }
    }
}

async fn tidy_once(engine: &Engine, prune_keys: bool) -> Result<()> {
    while engine.store.forget_broadcasts(engine.ago(engine.settings.event_window)).await? {}
    for name in engine.deployed_tenants().await?.into_keys() {
        if let Some(retention) = engine.settings.retention {
            purge_ended(engine, &name, engine.ago(retention)).await?;
        }
        for (name, database) in engine.tenant(&name).policy().databases.iter().filter(|_| prune_keys) {
            // A faulted instance may yet be resumed, and repeat its last call.
            let is_over = |(tenant, id): (String, String)| async move {
                let head = engine.store.head(&InstanceKey { tenant: tenant.into(), id: id.into() }).await;
                head.is_ok_and(|head| {
                    head.is_none_or(|head| matches!(head.summary.status(), Status::Completed | Status::Cancelled))
                })
            };
            if let Err(error) = database.prune(&engine.store_id, engine.ago(KEY_AGE), is_over).await {
                tracing::debug!(database = name, error = error.message, "cannot prune the key table");
            }
        }
    }
    Ok(())
}

async fn purge_ended(engine: &Engine, tenant: &str, before: Time) -> Result<()> {
    let statuses = Status::ALL.into_iter().filter(|status| status.has_ended()).collect();
    let (selector, mut after) = (Selector { statuses, before: Some(before), ..Selector::default() }, None);
    loop {
        let page = engine.store.list(tenant, &selector, after, PURGED_AT_ONCE).await?;
        let expired = page.heads.into_iter().filter(|head| head.summary.updated_at < before);
        engine.store.purge(expired.map(|head| head.summary.key).collect()).await?;
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}
