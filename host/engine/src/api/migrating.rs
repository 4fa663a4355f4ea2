//! Moving instances to the newest deployment of their workflow.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use windlass_activity::cache::Cache;
use windlass_core::instance::{Answer, Message, Status};
use windlass_deploy::catalog::CatalogView;
use windlass_store::{Cursor, Expect, Group, Selector, StoreError, Summary};

use super::asking::{Ear, Heard};
use super::selection::statuses_in;
use super::{InstanceHandle, RunId, Tenant};
use crate::driver::{self, Destination, Driver};
use crate::tenants::Loaded;
use crate::{Error, Result};

const PAGE: usize = 1000;
/// How much state is in memory for a page at a time.
const BYTES_AT_ONCE: u64 = 16 << 20;
/// How often a move is tried directly, before the instance's next host is asked to make it.
const DIRECT_TRIES: usize = 3;
/// How long an owner gets to answer, beyond the term of a lease.
const OWNER_WAIT: Duration = Duration::from_secs(5);

/// How instances are migrated.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MigrationOptions {
    renames: Vec<(String, String)>,
    deployments: Vec<String>,
    dry_run: bool,
}

impl MigrationOptions {
    /// Tasks are matched by their names within their parents.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that the task with the name or path `old` is now `new`. An empty `new` says that it is gone for good.
    pub fn map(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.renames.push((old.into(), new.into()));
        self
    }

    /// Only finds out which instances fit.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Refuses an instance unless its newest deployment has a digest that starts so, as when something was deployed
    /// after a dry run. Call it for each of that run's [`deployments`](Migrated::deployments).
    pub fn to(mut self, digest: impl Into<String>) -> Self {
        self.deployments.push(digest.into());
        self
    }

    fn allows(&self, deployment: &str) -> bool {
        let is_named = |digest: &String| !digest.is_empty() && deployment.starts_with(digest);
        self.deployments.is_empty() || self.deployments.iter().any(is_named)
    }
}

/// Instances that do not fit for the same reason. They are untouched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unmoved {
    /// For people.
    pub reason: String,
    /// Their ids.
    pub ids: Vec<String>,
}

/// What a migration did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Migrated {
    /// The instances that have moved, or in a dry run would.
    pub ids: Vec<String>,
    /// The same instances, for a migration that is to touch no others.
    pub runs: Vec<RunId>,
    /// The digests of the deployments that they move to.
    pub deployments: BTreeSet<String>,
    /// How many have the newest deployment already.
    pub current: u64,
    /// Those that fit, and whose host has not yet answered. Each moves when a host next runs it.
    pub pending: Vec<String>,
    /// Those that do not fit.
    pub refused: Vec<Unmoved>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

enum Outcome {
    /// To this deployment.
    Moved(Arc<str>),
    Current,
    Pending,
    Refused(String),
}

impl Migrated {
    /// Adds what a migration did on a later page.
    pub fn append(&mut self, later: Self) {
        self.ids.extend(later.ids);
        self.runs.extend(later.runs);
        self.deployments.extend(later.deployments);
        self.current += later.current;
        self.pending.extend(later.pending);
        later.refused.into_iter().for_each(|unmoved| self.refuse(unmoved));
        self.next = later.next;
    }

    fn refuse(&mut self, unmoved: Unmoved) {
        match self.refused.iter_mut().find(|known| known.reason == unmoved.reason) {
            Some(known) => known.ids.extend(unmoved.ids),
            None => self.refused.push(unmoved),
        }
    }

    fn add(&mut self, summary: &Summary, outcome: Outcome) {
        let id = summary.key.id.to_string();
        match outcome {
            Outcome::Moved(deployment) => {
                self.deployments.insert(deployment.to_string());
                self.runs.push(RunId { id: id.clone(), created_at: summary.created_at });
                self.ids.push(id);
            }
            Outcome::Current => self.current += 1,
            Outcome::Pending => self.pending.push(id),
            Outcome::Refused(reason) => self.refuse(Unmoved { reason, ids: vec![id] }),
        }
    }
}

/// A migration of one page.
struct Mover<'a> {
    tenant: &'a Tenant,
    options: &'a MigrationOptions,
    view: Arc<CatalogView>,
    /// By the program that instances come from.
    destinations: Cache<Arc<str>, Result<Destination, String>>,
}

impl Mover<'_> {
    async fn destination(&self, source: &Loaded) -> Result<Arc<Result<Destination, String>>> {
        let make = || async {
            let Some(release) = self.view.catalog.successor(&source.definition.name) else {
                return Ok(Err("its workflow is no longer deployed".into()));
            };
            let state = self.tenant.state()?;
            match Destination::new(
                self.tenant.engine(),
                &state,
                source,
                (&release.deployment, &release.name),
                &self.options.renames,
            )
            .await
            {
                Err(Error::Invalid(reason)) => Ok(Err(reason)),
                destination => destination.map(Ok),
            }
        };
        self.destinations.get_or_make(source.program(None), make).await
    }

    async fn migrate(&self, summary: &Summary) -> Result<Outcome> {
        if &*summary.standing.group.workflow == Group::SCHEDULES {
            return Ok(Outcome::Refused("it is a schedule, which follows each deployment by itself".into()));
        }
        let instance = self.tenant.instance(&summary.key.id);
        let mut tries = 0;
        loop {
            tries += 1;
            return match self.try_to_migrate(&instance, tries <= DIRECT_TRIES).await {
                Err(Error::Store(StoreError::Fenced)) => continue,
                Err(Error::Store(StoreError::Outdated)) => {
                    Ok(Outcome::Refused("the workflow was deployed again meanwhile".into()))
                }
                Err(Error::Store(error @ StoreError::Format(_))) => Ok(Outcome::Refused(error.to_string())),
                Err(Error::NotFound(_) | Error::Conflict(_)) => Ok(Outcome::Refused("it has ended meanwhile".into())),
                Err(Error::Quota(reason)) => Ok(Outcome::Refused(reason)),
                outcome => outcome,
            };
        }
    }

    async fn try_to_migrate(&self, instance: &InstanceHandle, may_move_it_here: bool) -> Result<Outcome> {
        let stored = instance.load().await?;
        let summary = &stored.head.summary;
        let mut driver = Driver::restore(self.tenant.engine(), &stored, Expect::Unowned(summary.revision)).await?;
        let destination = self.destination(driver.workflow()).await?;
        let destination = match &*destination {
            Ok(destination) => destination,
            Err(reason) => return Ok(Outcome::Refused(reason.clone())),
        };
        if *destination.deployment() == driver.workflow().deployment
            && driver.instance().identity().components.is_none()
        {
            return Ok(Outcome::Current);
        }

        let deployment = destination.deployment();
        if !self.options.allows(deployment) {
            return Ok(Outcome::Refused(format!("its workflow's newest deployment is now {deployment}; check again")));
        }
        if let Err(driver::Unmoved(reason)) = driver.move_to(destination, self.tenant.by.clone()).await {
            return Ok(Outcome::Refused(reason));
        }
        if self.options.dry_run {
            return Ok(Outcome::Moved(deployment.clone()));
        }
        if may_move_it_here {
            // Only the store knows whether the owner that it shows can still commit.
            match driver.save_move(summary.letters > 0).await {
                Err(Error::Store(StoreError::Fenced)) if stored.head.owner.is_some() => {}
                saved => return saved.map(|()| Outcome::Moved(deployment.clone())),
            }
        }
        self.ask_its_host(instance, destination).await
    }

    async fn ask_its_host(&self, instance: &InstanceHandle, destination: &Destination) -> Result<Outcome> {
        let engine = self.tenant.engine();
        let receipt = Uuid::new_v4();
        let give_up = engine.clock.now() + engine.settings.lease.min(Duration::from_secs(60)) + OWNER_WAIT;
        let mut ear = Ear::new(engine, &instance.key, receipt);
        instance
            .post(&Message::Migrate {
                deployment: destination.deployment().clone(),
                renames: self.options.renames.clone(),
                receipt,
            })
            .await?;
        loop {
            match ear.listen(give_up).await? {
                Heard::Answer(Answer::Refusal(problem)) => return Ok(Outcome::Refused(problem.detail().into())),
                Heard::Answer(_) => return Ok(Outcome::Moved(destination.deployment().clone())),
                Heard::Nothing(now, _) if now > give_up => return Ok(Outcome::Pending),
                Heard::Nothing(..) => {}
            }
        }
    }
}

impl Tenant {
    async fn migrate_each(&self, summaries: &[Summary], options: &MigrationOptions) -> Result<Migrated> {
        let view = self.state()?.refresh(self.engine()).await?;
        let mover = Mover { tenant: self, options, view, destinations: Cache::default() };
        let largest = summaries.iter().map(|summary| summary.standing.loaded_bytes).max().unwrap_or(0);
        let at_once = (BYTES_AT_ONCE / largest.max(1)).clamp(1, PAGE as u64) as usize;
        let moves: Vec<_> = summaries.iter().map(|summary| mover.migrate(summary)).collect();
        let outcomes: Vec<_> = stream::iter(moves).buffered(at_once).try_collect().await?;

        let mut migrated = Migrated::default();
        summaries.iter().zip(outcomes).for_each(|(summary, outcome)| migrated.add(summary, outcome));
        Ok(migrated)
    }

    /// Moves one page of the selected instances that are unfinished or can be resumed to the newest deployment of their
    /// workflow. Each moves in one commit or not at all.
    ///
    /// # Errors
    /// If the store fails. Then some may have moved, and it is safe to repeat.
    pub async fn migrate_page(
        &self,
        selector: &Selector,
        options: &MigrationOptions,
        after: Option<Cursor>,
    ) -> Result<Migrated> {
        let statuses: Vec<_> =
            statuses_in(selector).filter(|status| !status.has_ended() || *status == Status::Faulted).collect();
        if statuses.is_empty() {
            return Ok(Migrated::default());
        }
        let page = self
            .engine()
            .store
            .list(&self.state()?.name, &Selector { statuses, ..selector.clone() }, after, PAGE)
            .await?;
        let can_go_on = |summary: &Summary| !summary.status().has_ended() || summary.standing.details.is_resumable;
        let summaries: Vec<_> = page.heads.into_iter().map(|head| head.summary).filter(can_go_on).collect();
        Ok(Migrated { next: page.next, ..self.migrate_each(&summaries, options).await? })
    }

    /// Like [`migrate_page`](Self::migrate_page), for all pages.
    ///
    /// # Errors
    /// As there.
    pub async fn migrate(&self, selector: &Selector, options: &MigrationOptions) -> Result<Migrated> {
        let mut migrated = self.migrate_page(selector, options, None).await?;
        while migrated.next.is_some() {
            migrated.append(self.migrate_page(selector, options, migrated.next).await?);
        }
        Ok(migrated)
    }

    /// Like [`migrate_page`](Self::migrate_page), for these very runs, at most 1,000. A dry run gives them.
    ///
    /// # Errors
    /// As there.
    pub async fn migrate_runs(&self, runs: &[RunId], options: &MigrationOptions) -> Result<Migrated> {
        let found = self.find_runs(runs).await?;
        let mut migrated = self.migrate_each(&found, options).await?;
        let is_gone = |run: &&RunId| !found.iter().any(|summary| *summary.key.id == run.id);
        let ids: Vec<_> = runs.iter().filter(is_gone).map(|run| run.id.clone()).collect();
        if !ids.is_empty() {
            migrated.refuse(Unmoved { reason: "it is no longer there".into(), ids });
        }
        Ok(migrated)
    }
}

impl InstanceHandle {
    /// Moves it to the newest deployment of its workflow, or says why it does not fit.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn migrate(&self, options: &MigrationOptions) -> Result<Migrated> {
        self.tenant.migrate_each(&[self.head().await?.summary], options).await
    }
}
