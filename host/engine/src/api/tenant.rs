//! One tenant of a runtime.

use std::sync::Arc;

use windlass_core::event::CloudEvent;
use windlass_deploy::{TenantPolicy, names};
use windlass_store::{InstanceKey, StoreError};

use super::InstanceHandle;
use super::runtime::Life;
use crate::engine::Engine;
use crate::tenants::TenantState;
use crate::{Error, Result};

/// A tenant of a [`Runtime`](crate::Runtime): its own workflows, components, instances, events and quotas.
#[derive(Clone)]
pub struct Tenant {
    pub(super) life: Arc<Life>,
    name: Arc<str>,
    /// Whom history names for what is done through this handle.
    pub(super) by: Option<Arc<str>>,
}

impl Tenant {
    pub(super) fn new(life: Arc<Life>, name: &str) -> Self {
        Self { life, name: name.into(), by: None }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same tenant, with history naming `who` for each start, event, action and deployment.
    #[must_use]
    pub fn acting_as(&self, who: &str) -> Self {
        Self { by: Some(who.into()), ..self.clone() }
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.life.engine
    }

    pub(super) fn state(&self) -> Result<Arc<TenantState>> {
        let tenant = self.any_state()?;
        tenant.check_is_not_being_deleted()?;
        Ok(tenant)
    }

    /// Also of one that is being deleted.
    pub(super) fn any_state(&self) -> Result<Arc<TenantState>> {
        names::check_tenant(&self.name)?;
        Ok(self.engine().tenant(&self.name))
    }

    pub(super) fn key(&self, id: &str) -> InstanceKey {
        InstanceKey { tenant: self.name.clone(), id: id.into() }
    }

    /// Replaces what this host gives the tenant besides its [stored settings](Self::create). Calls that begin from now on have the new grants.
    ///
    /// # Errors
    /// If the policy or the name is not valid, or this is the default tenant, which the runtime's settings set up.
    pub fn configure(&self, policy: TenantPolicy) -> Result<()> {
        let state = self.state()?;
        if state.policy().is_operator {
            return Err(Error::Invalid("the default tenant is set up by the runtime's own settings".into()));
        }
        let refusals = policy.check();
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }

        let tenants = self.engine().tenants.read();
        let mut others = tenants.values().filter(|other| other.name != self.name);
        if let Some(twin) = others.find(|other| other.policy().shares_token_with(&policy)) {
            return Err(Error::Invalid(format!("tenants `{}` and `{}` have the same token", twin.name, self.name)));
        }
        state.set_policy(Some(policy));
        self.engine().unblock();
        Ok(())
    }

    /// What this host gives the tenant.
    #[doc(hidden)]
    pub fn policy(&self) -> Result<Arc<TenantPolicy>> {
        Ok(self.state()?.policy())
    }

    /// Runs a tenant's expressions where they hold up no async thread.
    #[doc(hidden)]
    pub async fn evaluate<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.engine().evaluate(work).await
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
        let engine = self.engine();
        let tenant = self.state()?;
        loop {
            let view = tenant.catalog();
            tenant.check_is_not_being_deleted()?;
            let guard = tenant.guard(&view);
            let has_expressions = view.routing_expressions > 0;
            let route = {
                let (tenant, event, by) = (tenant.clone(), event.clone(), self.by.clone());
                let now = engine.clock.now();
                move || tenant.route(&view, &event, None, by.as_deref(), now)
            };
            let broadcast = if has_expressions { engine.evaluate(route).await? } else { route() };
            match engine.store.broadcast(broadcast, guard).await {
                Err(StoreError::Outdated) => drop(tenant.refresh(engine).await?),
                result => return Ok(result?),
            }
        }
    }
}

impl std::fmt::Debug for Tenant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tenant").field(&self.name).finish()
    }
}
