//! Moves an instance to another deployment, or begins a rerun of it.

use std::sync::Arc;

use uuid::Uuid;
use windlass_core::definition::WorkflowName;
use windlass_core::instance::{Answer, Entrance, Migration};
use windlass_core::{ErrorKind, Problem, Value};
use windlass_store::{Post, Postage, StoredLetter};

use super::commit::Fit;
use super::{Driver, Opening};
use crate::engine::Engine;
use crate::saving::Draft;
use crate::tenants::{Bindings, Loaded, TenantState};
use crate::{Error, Result};

/// Why an instance stays where it is. Instances that stand alike have the same reason.
pub(crate) struct Unmoved(pub String);

/// The events that a rerun takes over from its source.
pub(crate) struct Handover {
    /// Oldest first.
    pub events: Vec<StoredLetter>,
    /// The number of the source's last letter when they were read.
    pub posted: u64,
}

/// Where the instances of one workflow of one deployment move to.
pub(crate) struct Destination {
    workflow: Arc<Loaded>,
    migration: Migration,
    /// Present if the workflow is in code.
    bindings: Option<Arc<Bindings>>,
}

impl Destination {
    pub async fn new(
        engine: &Engine,
        tenant: &TenantState,
        source: &Loaded,
        (deployment, name): (&Arc<str>, &WorkflowName),
        renames: &[(String, String)],
    ) -> Result<Self> {
        let workflow = tenant.workflow(engine, deployment, name).await?;
        let migration =
            Migration::new(source.definition.clone(), workflow.definition.clone(), deployment.clone(), renames)?;
        let is_code = workflow.definition.is_code() && source.definition.is_code();
        let bindings = if is_code { Some(tenant.bindings(engine, &workflow, None).await?) } else { None };
        Ok(Self { workflow, migration, bindings })
    }

    pub fn deployment(&self) -> &Arc<str> {
        &self.workflow.deployment
    }
}

impl Driver {
    pub fn workflow(&self) -> &Arc<Loaded> {
        &self.workflow
    }

    /// Changes nothing in the store.
    pub async fn move_to(&mut self, destination: &Destination, by: Option<Arc<str>>) -> Result<(), Unmoved> {
        let answers = match &destination.bindings {
            Some(bindings) => Box::pin(self.try_other_code(bindings)).await?,
            None => Vec::new(),
        };
        let moved = self.instance.migrate(&destination.migration, &answers, by, self.engine.clock.now());
        moved.map_err(|misfit| Unmoved(misfit.to_string()))?;
        self.workflow = destination.workflow.clone();
        Ok(())
    }

    /// What the code of another deployment answers to the instance's past.
    async fn try_other_code(&mut self, bindings: &Bindings) -> Result<Vec<Value>, Unmoved> {
        let unable = || Unmoved(format!("the new code cannot run here: {}", bindings.blocked.as_deref().unwrap_or("")));
        let code = bindings.code.as_ref().ok_or_else(unable)?;
        let replayed = self.replay(code, &self.instance.past_rounds()).await;
        replayed
            .map(|(_, answers)| answers)
            .map_err(|problem| Unmoved(format!("the new code fails: {}", problem.detail())))
    }

    /// Saves the move of an instance that has no owner. With letters waiting, its listeners look at them again.
    pub async fn save_move(&mut self, has_letters: bool) -> Result<()> {
        let mut save = self.save_as_it_stands();
        if has_letters && !save.status.is_settled() {
            save.wake_at = Some(self.engine.clock.now());
        }
        let mut draft = Draft::default();
        draft.needs(&self.workflow.deployment);
        match self.commit_with(draft, save, true).await? {
            Fit::Committed => Ok(()),
            Fit::TooLarge => Err(Error::Quota(self.oversize().detail().into())),
        }
    }

    /// An operator asks the owner to move it, and waits for the answer.
    pub(super) async fn obey_migration(
        &mut self,
        deployment: &Arc<str>,
        renames: &[(String, String)],
        receipt: Uuid,
        by: Option<Arc<str>>,
    ) -> Result<()> {
        let answer = match self.try_migration(deployment, renames, by).await? {
            Ok(()) => Answer::Reply(Value::Null),
            Err(Unmoved(reason)) => Answer::Refusal(Problem::new(ErrorKind::Validation, reason)),
        };
        self.instance.answer(receipt, answer);
        self.bind().await
    }

    async fn try_migration(
        &mut self,
        deployment: &Arc<str>,
        renames: &[(String, String)],
        by: Option<Arc<str>>,
    ) -> Result<Result<(), Unmoved>> {
        let view = self.tenant.refresh(&self.engine).await?;
        let successor = view.catalog.successor(&self.workflow.definition.name);
        let Some(release) = successor.filter(|release| release.deployment == *deployment) else {
            return Ok(Err(Unmoved("the workflow was deployed again meanwhile".into())));
        };
        match Destination::new(&self.engine, &self.tenant, &self.workflow, (deployment, &release.name), renames).await {
            Ok(destination) => Ok(self.move_to(&destination, by).await),
            Err(Error::Invalid(reason)) => Ok(Err(Unmoved(reason))),
            Err(error) => Err(error),
        }
    }

    /// Creates the instance that continues this one, which has ended and has no owner, and saves both.
    pub async fn rerun(
        &mut self,
        entrance: &Entrance,
        handover: Handover,
        mut opening: Opening,
        destination: Option<&Destination>,
    ) -> Result<()> {
        let engine = &self.engine;
        let by = opening.start.by.clone();
        let books = opening.books();
        opening.start.detail = engine.settings.detail;
        let instance = self.instance.rerun(entrance, opening.start, engine.clock.now());
        let instance = instance
            .map_err(|cause| Error::Conflict(format!("instance `{}` cannot be rerun: {cause}", self.books.key.id)))?;

        let mut rerun = Self::new(engine, self.tenant.clone(), self.workflow.clone(), instance, books);
        if let Some(destination) = destination {
            let misfit =
                |Unmoved(reason)| Error::Conflict(format!("the rerun does not fit the newest deployment: {reason}"));
            rerun.move_to(destination, by).await.map_err(misfit)?;
        }

        let mut draft = Draft::default();
        draft.needs(&rerun.workflow.deployment);
        let first_save = rerun.save_as_it_stands();
        let of_rerun = rerun.stage(&mut draft, first_save, true);
        let mut last_save = self.save_as_it_stands();
        self.books.seen = handover.posted;
        for StoredLetter { number, identity, body, .. } in handover.events {
            // The receipt stays, so the source's id still knows a redelivery.
            last_save.effects.consumed.push(number);
            let to = rerun.books.key.clone();
            draft.commit.posts.push(Post { to, identity, body, postage: Postage::Urgent, expires: None });
        }
        let of_source = self.stage(&mut draft, last_save, true);
        draft.write(&self.engine, &self.tenant, None).await?;

        rerun.committed(of_rerun);
        self.engine.tracking.committed(&self.books.key, &self.workflow.label, of_source.history);
        Ok(())
    }
}
