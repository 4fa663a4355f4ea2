//! Creating an instance.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Instrument;
use windlass_core::Value;
use windlass_core::definition::WorkflowName;
use windlass_core::instance::{Identity, Instance, Parent, Transition};

use super::Driver;
use super::calls::Calls;
use windlass_deploy::Loaded;
use crate::session::Slot;
use crate::{Engine, Hosting, Session, TenantState};
use windlass_store::{Expect, InstanceKey, Origin, StoreError};
use crate::{Error, Result};

/// The exact name and the deployment of a child. An exact version is taken from the parent's own deployment if that
/// has it, and `latest` is whatever is newest now.
pub(super) fn resolve(
    tenant: &TenantState,
    parent: &Loaded,
    requested: &WorkflowName,
) -> Option<(WorkflowName, Arc<str>)> {
    if parent.manifest.text(requested).is_some() {
        return Some((requested.clone(), parent.deployment.clone()));
    }
    tenant.catalog().catalog.release(requested).map(|release| (release.name.clone(), release.deployment.clone()))
}

/// An instance that is about to be created.
pub(crate) struct Opening {
    pub tenant: Arc<TenantState>,
    pub key: InstanceKey,
    pub workflow: Arc<Loaded>,
    pub input: Value,
    pub parent: Option<Parent>,
}

impl Driver {
    pub(super) fn new(
        engine: &Arc<Engine>,
        tenant: Arc<TenantState>,
        key: InstanceKey,
        workflow: Arc<Loaded>,
        instance: Instance,
        expect: Expect,
        slot: Option<Slot>,
    ) -> Self {
        Self {
            engine: engine.clone(),
            tenant,
            key,
            workflow,
            bindings: None,
            instance,
            slot,
            expect,
            seen: 0,
            must_fetch_mail: false,
            calls: Calls::default(),
            is_leaving: false,
            loaded_at: Instant::now(),
            unsaved_work: Duration::ZERO,
            solo: None,
        }
    }

    /// Makes the first save. Pure steps up to the first call are part of it.
    async fn create(&mut self) -> Result<Transition> {
        let mut transition = self.advance_in_turn(false).await;
        if let Some(save) = transition.save.take() {
            let release = self.may_release(&transition, &save);
            if !self.commit(save, release).await? {
                return Err(Error::Quota(self.oversize().detail().into()));
            }
        }
        Ok(transition)
    }
}

impl Opening {
    /// Returns once the instance is durable. It is created even if the caller stops waiting.
    pub async fn start(self, engine: &Arc<Engine>) -> Result<()> {
        let again = Self {
            tenant: self.tenant.clone(),
            key: self.key.clone(),
            workflow: self.workflow.clone(),
            input: self.input.clone(),
            parent: None,
        };
        match self.start_under(engine, engine.session()).await {
            // It is stored all the same, for whoever has a lease.
            Err(Error::Store(StoreError::LeaseLost)) => Box::pin(again.start_under(engine, None)).await,
            result => result,
        }
    }

    async fn start_under(self, engine: &Arc<Engine>, session: Option<Arc<Session>>) -> Result<()> {
        let mut driver = Box::new(self.driver(engine, session).await?);
        let stop = driver.slot.as_ref().map_or(&engine.stopped, |slot| &slot.session.stop).clone();
        let ((reply, created), span) = (oneshot::channel(), driver.span());
        let run = async move {
            match Box::pin(driver.create()).await {
                Ok(committed) => {
                    drop(reply.send(Ok(())));
                    driver.run(committed).await;
                }
                Err(error) => {
                    drop(driver);
                    drop(reply.send(Err(error)));
                }
            }
        };
        engine.spawn(&stop, Box::pin(run.instrument(span)));
        let interrupted = || if engine.stopped.is_cancelled() { Error::ShutDown } else { StoreError::LeaseLost.into() };
        created.await.unwrap_or_else(|_| Err(interrupted()))
    }

    /// A driver that has a slot if this host can run the instance now.
    pub(super) async fn driver(self, engine: &Arc<Engine>, session: Option<Arc<Session>>) -> Result<Driver> {
        let Self { tenant, key, workflow, input, parent } = self;
        let keeps_schedules = engine.settings.hosting == Hosting::Everything || !workflow.definition.keeps_a_schedule();
        let session =
            session.filter(|session| keeps_schedules && !engine.draining.is_cancelled() && session.room() > 0);
        let session = session.filter(|session| !session.leaves_to_peers());
        let bindings = match session {
            Some(_) => Some(tenant.bindings(engine, &workflow, None).await?),
            None => None,
        };
        let session = session.filter(|_| bindings.as_ref().is_some_and(|bindings| bindings.blocked.is_none()));
        let slot = session.and_then(|session| session.free_slot(&key));
        let origin = Origin {
            version: workflow.version.clone(),
            parent: parent.as_ref().map(|parent| parent.id.clone()),
            // Nobody starts a child a second time.
            input_digest: if parent.is_some() { uuid::Uuid::nil() } else { windlass_core::event::digest(&input) },
        };
        let identity = Identity {
            id: key.id.clone(),
            run: uuid::Uuid::new_v4(),
            workflow: workflow.definition.name.clone(),
            deployment: workflow.deployment.clone(),
            components: None,
            parent,
        };
        let instance = Instance::start(workflow.definition.clone(), identity, input, engine.clock.now());
        let mut driver = Driver::new(engine, tenant, key, workflow, instance, Expect::Absent(origin), slot);
        driver.bindings = bindings;
        // Shutdown may have told all the loaded just before this one joined them.
        driver.is_leaving = engine.draining.is_cancelled();
        Ok(driver)
    }
}
