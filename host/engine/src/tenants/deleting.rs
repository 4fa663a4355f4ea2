//! Deletes a tenant. Its catalog says so first, which stops its work on every host, and is the last thing to go.

use std::time::Duration;

use chrono::TimeDelta;
use itertools::Itertools;
use tokio::time::{Instant, sleep};
use windlass_deploy::catalog::Deletion;
use windlass_deploy::{Manifest, Usage};
use windlass_store::{Commit, Group, Guard, Selector, StoreError};

use super::{TenantState, buckets};
use crate::engine::Engine;
use crate::gate::{GATE_PREFIX, is_of_tenant};
use crate::upkeep::CATALOG_POLL;
use crate::{Error, Result, records};

/// After this, an instance is taken from a host that has not let it go.
const RELEASE_TIME: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const PURGED_AT_ONCE: usize = 500;

/// One attempt. Another that begins later takes its place, so a slow one cannot touch a new tenant of the same name.
struct Attempt<'a> {
    engine: &'a Engine,
    tenant: &'a TenantState,
    guard: Guard,
}

impl TenantState {
    /// Safe to repeat after a failure.
    pub async fn delete(&self, engine: &Engine) -> Result<Usage> {
        let stored = self.stored_usage(engine).await?;
        let mut attempt = Attempt { engine, tenant: self, guard: self.guard(&self.catalog()) };
        let begin = |earlier: Option<Deletion>| {
            let deletion = earlier.unwrap_or_else(|| Deletion { usage: stored.clone(), ..Deletion::default() });
            Some(Deletion { attempts: deletion.attempts + 1, ..deletion })
        };
        let mut deletion = attempt.record(begin).await?;
        if !deletion.has_stopped {
            attempt.purge_instances().await?;
            deletion.usage = self.add_counts(engine, deletion.usage).await?;
            deletion.has_stopped = true;
            attempt.record(|now| now.filter(|now| now.attempts == deletion.attempts).map(|_| deletion.clone())).await?;
        }
        attempt.erase().await?;
        Ok(deletion.usage)
    }
}

impl Attempt<'_> {
    fn overtaken(&self) -> Error {
        Error::Conflict(format!("another request is deleting tenant `{}`", self.tenant.name))
    }

    async fn record(&mut self, change: impl Fn(Option<Deletion>) -> Option<Deletion>) -> Result<Deletion> {
        loop {
            let mut edition = self.tenant.begin_edition(self.engine).await?;
            let deletion = change(edition.old.deletion.clone()).ok_or_else(|| self.overtaken())?;
            edition.new = edition.new.for_deletion(deletion.clone());
            if self.tenant.publish(self.engine, &edition).await? {
                let view = self.tenant.catalog();
                self.guard = self.tenant.guard(&view);
                return view.catalog.deletion.clone().filter(|now| *now == deletion).ok_or_else(|| self.overtaken());
            }
        }
    }

    /// Between finding what to erase and erasing it.
    async fn confirm(&self) -> Result<()> {
        let version = self.tenant.refresh(self.engine).await?.version;
        if version == self.guard.version { Ok(()) } else { Err(self.overtaken()) }
    }

    /// An instance that a host holds is left until that has interrupted its calls and saved their usage.
    async fn purge_instances(&self) -> Result<()> {
        sleep(CATALOG_POLL + LOOK_EVERY).await;
        let give_up = Instant::now() + RELEASE_TIME;
        let keepers = Selector { workflow: Some(Group::SCHEDULES.into()), ..Selector::default() };
        loop {
            let mut is_clear = true;
            for selector in [&keepers, &Selector::default()] {
                let mut after = None;
                loop {
                    let page = self.engine.store.list(&self.tenant.name, selector, after, PURGED_AT_ONCE).await?;
                    self.confirm().await?;
                    is_clear &= page.heads.is_empty();
                    let free = page.heads.iter().filter(|head| head.owner.is_none() || Instant::now() > give_up);
                    self.engine.store.purge(free.map(|head| head.summary.run()).collect(), true).await?;
                    after = page.next;
                    if after.is_none() {
                        break;
                    }
                }
            }
            if is_clear {
                return Ok(());
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn erase(&self) -> Result<()> {
        let Self { engine, tenant, .. } = self;
        let name = &tenant.name;
        let until = engine.clock.now() + TimeDelta::days(1);
        loop {
            self.confirm().await?;
            if !engine.store.forget_broadcasts(Some(name), until).await? {
                break;
            }
        }
        for (database_name, database) in &tenant.policy().databases {
            let is_its = |(owner, _): (String, String)| std::future::ready(*owner == **name);
            database.prune(&engine.store_id, until, is_its).await.map_err(|error| {
                StoreError::Unavailable(format!(
                    "database `{database_name}` still has the tenant's keys: {}",
                    error.message
                ))
            })?;
        }
        self.confirm().await?;
        engine.store.forget_submissions(name).await?;
        self.erase_records().await?;
        records::revoke_tokens(&*engine.store, name).await?;
        self.erase_tallies().await?;

        if !engine.store.write(&self.guard.name, self.guard.version, None).await? {
            return Err(self.overtaken());
        }
        engine.unlist(name).await?;
        Ok(tenant.refresh(engine).await.map(drop)?)
    }

    async fn erase_records(&self) -> Result<()> {
        let (store, name) = (&self.engine.store, &self.tenant.name);
        let mut found = store.all_names(GATE_PREFIX).await?;
        found.retain(|(record, _)| is_of_tenant(record, name));
        for prefix in [Manifest::register(name, ""), Manifest::component_register(name, ""), buckets::prefix(name)] {
            found.extend(store.all_names(&prefix).await?);
        }
        for some in found.chunks(PURGED_AT_ONCE) {
            self.confirm().await?;
            let removals = some.iter().map(|(record, version)| store.write(record, *version, None)).collect_vec();
            futures_util::future::try_join_all(removals).await?;
        }
        Ok(())
    }

    async fn erase_tallies(&self) -> Result<()> {
        let name = &self.tenant.name;
        let tallies =
            self.engine.store.tallies(name, "").await?.into_iter().filter(|(tally, _)| !tally.starts_with('#'));
        let usage = tallies.map(|(tally, sum)| windlass_store::Usage {
            tenant: name.clone(),
            name: tally.into(),
            amount: -sum,
        });
        let commit = Commit { usage: usage.collect(), guard: Some(self.guard.clone()), ..Commit::default() };
        match self.engine.store.commit(None, commit.into()).await {
            Err(StoreError::Outdated) => Err(self.overtaken()),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
