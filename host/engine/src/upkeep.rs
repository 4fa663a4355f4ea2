//! What a host does now and then: follow deployments, and clear away what is over.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::time::{Instant, sleep};
use windlass_core::Time;
use windlass_core::instance::Status;
use windlass_store::{Head, InstanceKey, Selector};

use crate::Result;
use crate::engine::{Engine, Hosting};
use crate::tenants::TenantState;
use crate::troubles::TroubleKind;
use crate::unread::keeps_events;

pub(crate) const CATALOG_POLL: Duration = Duration::from_millis(500);
/// Every so many polls, catalogs are read even if nothing says that they have changed.
const POLLS_PER_FULL_READ: u32 = 120;
const TIDY_EVERY: Duration = Duration::from_secs(60);
const SHORTEST_TIDY: Duration = Duration::from_millis(250);
const TIDIES_PER_PRUNE: u32 = 60;
/// A frozen host's transaction must have timed out before its key can go.
const KEY_AGE: Duration = Duration::from_secs(3600);
const PURGED_AT_ONCE: usize = 200;

impl Engine {
    pub(crate) fn begin_work(self: &Arc<Self>) {
        self.ready.cancel();
        self.spawn(&self.draining, follow_catalogs(self.clone()));
        self.spawn(&self.draining, crate::api::follow_intake(self.clone()));
        if self.settings.hosting == Hosting::Everything {
            self.spawn(&self.draining, tidy(self.clone()));
        }
    }

    fn ago(&self, age: Duration) -> Time {
        TimeDelta::from_std(age).ok().and_then(|age| self.clock.now().checked_sub_signed(age)).unwrap_or_default()
    }
}

async fn follow_catalogs(engine: Arc<Engine>) {
    for poll in (1..=POLLS_PER_FULL_READ).cycle() {
        sleep(engine.poll_interval(CATALOG_POLL)).await;
        let outcome =
            if poll == POLLS_PER_FULL_READ { refresh_all(&engine).await } else { refresh_changed(&engine).await };
        engine.troubles.note(TroubleKind::Deployments, &outcome);
    }
}

async fn refresh_changed(engine: &Engine) -> Result<()> {
    let listed = engine.deployed_tenants().await?;
    let is_gone = |tenant: &&Arc<TenantState>| tenant.catalog().version > 0 && !listed.contains_key(&tenant.name);
    let gone: Vec<_> = engine.tenants.read().values().filter(is_gone).cloned().collect();
    for tenant in gone {
        tenant.refresh(engine).await?;
    }
    for (name, version) in listed {
        let tenant = engine.tenant(&name);
        if version > tenant.catalog().version {
            tenant.refresh(engine).await?;
        }
        if tenant.has_live_instances() {
            tenant.recount(engine).await?;
        }
    }
    Ok(())
}

pub(crate) async fn refresh_all(engine: &Engine) -> Result<()> {
    for name in engine.deployed_tenants().await?.into_keys() {
        let tenant = engine.tenant(&name);
        let known = tenant.catalog().version;
        if tenant.refresh(engine).await?.version == known {
            tenant.renew_secrets(engine).await;
        }
        tenant.recount(engine).await?;
        tenant.library.forget_unused();
    }
    engine.sandboxes.forget_unused();
    Ok(())
}

async fn tidy(engine: Arc<Engine>) {
    // A crash may have come between a deployment and its schedules.
    engine.troubles.note(TroubleKind::Upkeep, &tidy_catalogs(&engine).await);
    let mut catalogs_tidied = Instant::now();

    let every =
        engine.settings.retention.map_or(TIDY_EVERY, |retention| (retention / 4).clamp(SHORTEST_TIDY, TIDY_EVERY));
    for round in (0..TIDIES_PER_PRUNE).cycle() {
        sleep(engine.poll_interval(every)).await;
        let mut outcome = clear_away(&engine, round).await;
        if catalogs_tidied.elapsed() >= TIDY_EVERY {
            catalogs_tidied = Instant::now();
            outcome = outcome.and(tidy_catalogs(&engine).await);
        }
        if round == 0 {
            outcome = outcome.and(prune_keys(&engine).await);
        }
        engine.troubles.note(TroubleKind::Upkeep, &outcome);
    }
}

/// One tenant's failure holds up no other's.
async fn tidy_catalogs(engine: &Arc<Engine>) -> Result<()> {
    let mut outcome = Ok(());
    for name in engine.deployed_tenants().await?.into_keys() {
        let tenant = engine.tenant(&name);
        if tenant.check_is_not_being_deleted().is_err() {
            continue;
        }
        outcome = outcome.and(tenant.reconcile_schedules(engine).await);
        outcome = outcome.and(tenant.collect(engine).await.map_err(Into::into));
    }
    outcome
}

async fn clear_away(engine: &Engine, round: u32) -> Result<()> {
    while engine.store.forget_broadcasts(None, engine.ago(engine.settings.event_window)).await? {}
    if let Some(retention) = engine.settings.retention {
        for name in engine.deployed_tenants().await?.into_keys() {
            let spared = purge_ended(engine, &name, engine.ago(retention)).await?;
            if spared > 0 && round == 0 {
                tracing::warn!(
                    tenant = &*name,
                    instances = spared,
                    "faulted instances outlast `retention`, since they have unread events; resume, rerun or purge them"
                );
            }
        }
    }
    Ok(())
}

/// Returns how many were spared for their unread events.
async fn purge_ended(engine: &Engine, tenant: &str, before: Time) -> Result<usize> {
    let statuses = Status::ALL.into_iter().filter(|status| status.has_ended()).collect();
    let selector = Selector { statuses, before: Some(before), ..Selector::default() };
    let mut after = None;
    let mut spared = 0;
    loop {
        let page = engine.store.list(tenant, &selector, after, PURGED_AT_ONCE).await?;
        let mut expired = Vec::new();
        for Head { summary, .. } in &page.heads {
            if summary.updated_at >= before {
                continue;
            }
            if keeps_events(&*engine.store, summary).await? {
                spared += 1;
            } else {
                expired.push(summary.run());
            }
        }
        engine.store.purge(expired, false).await?;
        after = page.next;
        if after.is_none() {
            return Ok(spared);
        }
    }
}

async fn prune_keys(engine: &Engine) -> Result<()> {
    for name in engine.deployed_tenants().await?.into_keys() {
        prune_keys_of(engine, &engine.tenant(&name)).await;
    }
    Ok(())
}

async fn prune_keys_of(engine: &Engine, tenant: &TenantState) {
    // A faulted instance may yet be resumed, or any be rerun, and repeat its last call.
    let needs_no_keys = |head: Head| {
        matches!(head.summary.status(), Status::Completed | Status::Cancelled)
            && !head.summary.standing.details.has_open_keys
    };
    let is_over = |(tenant, id): (String, String)| async move {
        let head = engine.store.head(&InstanceKey { tenant: tenant.into(), id: id.into() }).await;
        head.is_ok_and(|head| head.is_none_or(needs_no_keys))
    };
    for (name, database) in &tenant.policy().databases {
        if let Err(error) = database.prune(&engine.store_id, engine.ago(KEY_AGE), is_over).await {
            tracing::debug!(database = name, error = error.message, "cannot prune the key table");
        }
    }
}
