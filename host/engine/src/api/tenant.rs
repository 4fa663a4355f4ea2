//! One tenant's instances and events.

use std::sync::Arc;

use serde::Serialize;
use windlass_core::Value;
use windlass_core::event::{CloudEvent, digest};

use super::runtime::Life;
use super::{InstanceHandle, names};
use crate::{Engine, Opening, TenantState};
use windlass_store::{InstanceKey, StoreError, Summary};
use crate::{Error, Result, TenantPolicy};

/// A tenant of a [`Runtime`](crate::Runtime): its own workflows, components, instances, events and quotas.
#[derive(Clone)]
pub struct Tenant {
    pub(super) life: Arc<Life>,
    name: Arc<str>,
}

impl Tenant {
    pub(super) fn new(life: Arc<Life>, name: &str) -> Self {
        Self { life, name: name.into() }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.life.engine
    }

    pub(super) fn state(&self) -> Result<Arc<TenantState>> {
        names::check_tenant(&self.name)?;
        Ok(self.engine().tenant(&self.name))
    }

    pub(super) fn key(&self, id: &str) -> InstanceKey {
        InstanceKey { tenant: self.name.clone(), id: id.into() }
    }

    /// Replaces what this host gives the tenant. Calls that begin from now on have the new grants.
    ///
    /// # Errors
    /// If the policy or the name is not valid, or this is the default tenant, which the runtime's settings set up.
    pub fn configure(&self, policy: TenantPolicy) -> Result<()> {
        let (state, refusals) = (self.state()?, policy.check());
        if state.policy().is_operator {
            return Err(Error::Invalid("the default tenant is set up by the runtime's own settings".into()));
        }
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        let tenants = self.engine().tenants.read();
        if let Some(twin) =
            tenants.values().find(|other| other.name != self.name && other.policy().shares_token_with(&policy))
        {
            return Err(Error::Invalid(format!("tenants `{}` and `{}` have the same token", twin.name, self.name)));
        }
        state.set_policy(policy);
        self.engine().session().iter().for_each(|session| session.unblock());
        Ok(())
    }

    /// Starts an instance of `workflow`, which is `NAME`, `NAMESPACE.NAME`, or either with `@VERSION`. It is durable
    /// when this returns.
    ///
    /// # Errors
    /// If there is no such workflow, the input does not fit its schema or the limits, a quota is used up, or the store
    /// fails. Only after the last may the instance exist all the same; [`start_with_id`](Self::start_with_id) can
    /// safely be repeated.
    pub async fn start(&self, workflow: &str, input: &(impl Serialize + ?Sized)) -> Result<InstanceHandle> {
        self.start_value(workflow, None, to_value(input)?).await
    }

    /// Like [`start`](Self::start), with an id of the caller's choosing. The same id and input again is the same
    /// instance.
    ///
    /// # Errors
    /// Also [`Error::Conflict`], if the id is that of an instance with other input or of another workflow.
    pub async fn start_with_id(
        &self,
        workflow: &str,
        id: &str,
        input: &(impl Serialize + ?Sized),
    ) -> Result<InstanceHandle> {
        self.start_value(workflow, Some(id), to_value(input)?).await
    }

    /// Like [`start_with_id`](Self::start_with_id), for input that is JSON already.
    ///
    /// # Errors
    /// As there.
    pub async fn start_value(&self, workflow: &str, id: Option<&str>, input: Value) -> Result<InstanceHandle> {
        id.into_iter().try_for_each(names::check_new_instance_id)?;
        let key = id.map_or_else(|| self.key(&uuid::Uuid::now_v7().to_string()), |id| self.key(id));
        let (engine, tenant, workflow) = (self.engine(), self.state()?, self.find_workflow(workflow).await?);
        let label = workflow.label.clone();
        let mut handle = InstanceHandle::new(self.clone(), key.clone());
        let create = async {
            workflow.definition.check_input(&input).map_err(|problem| Error::Invalid(problem.detail().into()))?;
            if engine.stopped.is_cancelled() {
                return Err(Error::ShutDown);
            }
            if tenant.admit().is_err() {
                Box::pin(tenant.recount(engine)).await?;
                tenant.admit().map_err(Error::Quota)?;
            }
            handle.listen();
            let opening =
                Opening { tenant: tenant.clone(), key: key.clone(), workflow, input: input.clone(), parent: None };
            opening.start(engine).await.inspect_err(|_| tenant.count_ended())
        };
        match create.await {
            Ok(()) => handle.is_new = true,
            // A repeated start stands, whatever would refuse a new one.
            Err(error @ (Error::Store(StoreError::Exists) | Error::Quota(_) | Error::Invalid(_))) => {
                engine.store.head(&key).await?.ok_or(error)?.summary.check_same_start(&label, Some(&input))?;
            }
            Err(error) => return Err(error),
        }
        Ok(handle)
    }

    /// The instance with this id. Whether there is one shows when the handle is used.
    pub fn instance(&self, id: &str) -> InstanceHandle {
        InstanceHandle::new(self.clone(), self.key(id))
    }

    /// Sends an event to every instance that listens for it. It is durable when this returns. Returns how many
    /// listeners it reached, or `None` for a duplicate.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn broadcast(&self, event: &CloudEvent) -> Result<Option<u64>> {
        let (engine, tenant) = (self.engine(), self.state()?);
        loop {
            match engine.store.broadcast(tenant.route(engine, event, None)).await {
                Err(StoreError::StaleRoutes) => drop(tenant.refresh(engine).await?),
                result => return Ok(result?),
            }
        }
    }
}

fn to_value(input: &(impl Serialize + ?Sized)) -> Result<Value> {
    Value::from_serde(input).map_err(|error| Error::Invalid(format!("the input has no JSON form: {error}")))
}

impl Summary {
    /// Checks that a start of `workflow`, as `NAMESPACE.NAME`, with this input would be a repeat of this instance's.
    ///
    /// # Errors
    /// [`Error::Conflict`], if it would not.
    pub fn check_same_start(&self, workflow: &str, input: Option<&Value>) -> Result<()> {
        let difference = if *self.group.workflow != *workflow {
            format!("as an instance of `{}`", self.group.workflow)
        } else if input.is_some_and(|input| digest(input) != self.origin.input_digest) {
            "with other input".into()
        } else {
            return Ok(());
        };
        Err(Error::Conflict(format!(
            "instance `{}` exists {difference}; use another id, or purge it once it has ended",
            self.key.id
        )))
    }
}

impl std::fmt::Debug for Tenant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tenant").field(&self.name).finish()
    }
}
