//! A tenant's policy on this host: what the application gave it here, under what the store says.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_activity::pool::Pool;
use windlass_activity::secrets::Secret;
use windlass_deploy::catalog::Catalog;
use windlass_deploy::{TenantPolicy, TenantSettings};

use super::{DEFAULT_TENANT, TenantState};
use crate::engine::Engine;

#[derive(Default)]
pub(super) struct Given {
    pub policy: Arc<TenantPolicy>,
    pub call_permits: Option<Arc<Pool>>,
    local: Option<Arc<TenantPolicy>>,
    stored: Option<Arc<Stored>>,
}

/// A tenant's settings, and what this host has for the names in them.
pub(super) struct Stored {
    settings: TenantSettings,
    secrets: BTreeMap<String, Secret>,
    operator: Arc<TenantPolicy>,
}

impl Given {
    fn new(local: Option<Arc<TenantPolicy>>, stored: Option<Arc<Stored>>, permits: Option<&Arc<Pool>>) -> Self {
        let mut policy = local.clone().unwrap_or_default();
        if let Some(stored) = &stored {
            let mut merged = stored.settings.over((*policy).clone(), &stored.operator);
            merged.secrets.extend(stored.secrets.clone());
            policy = merged.into();
        }
        // Calls under way keep their permits, and count against the new limit.
        let call_permits = policy.concurrent_calls.map(|calls| {
            let permits = permits.cloned().unwrap_or_else(|| Pool::new(calls));
            permits.resize(calls);
            permits
        });
        Self { policy, call_permits, local, stored }
    }

    pub fn of(local: Option<TenantPolicy>) -> Self {
        Self::new(local.map(Arc::new), None, None)
    }
}

impl Stored {
    fn has_the_secrets_of(&self, other: &Self) -> bool {
        let is_same =
            |(name, secret): (&String, &Secret)| other.secrets.get(name).is_some_and(|it| it.is_same_as(secret));
        self.secrets.len() == other.secrets.len() && self.secrets.iter().all(is_same)
    }
}

impl TenantState {
    pub fn policy(&self) -> Arc<TenantPolicy> {
        self.given.load().policy.clone()
    }

    /// Whether the application has given it one on this host.
    pub fn has_policy(&self) -> bool {
        self.given.load().local.is_some()
    }

    pub fn call_permits(&self) -> Option<Arc<Pool>> {
        self.given.load().call_permits.clone()
    }

    pub fn set_policy(&self, policy: Option<TenantPolicy>) {
        let local = policy.map(Arc::new);
        self.given.rcu(|given| Given::new(local.clone(), given.stored.clone(), given.call_permits.as_ref()));
        self.library.grants_have_changed();
    }

    pub(super) fn set_stored(&self, stored: Option<Arc<Stored>>) {
        self.given.rcu(|given| Given::new(given.local.clone(), stored.clone(), given.call_permits.as_ref()));
        self.library.grants_have_changed();
    }

    /// A secret that cannot be had is left out, so that instances which need it wait for another host.
    pub(super) async fn resolve(&self, engine: &Engine, catalog: &Catalog) -> Option<Arc<Stored>> {
        let settings = catalog.settings.clone()?;
        let known = self.given.load().stored.clone();
        let mut secrets = BTreeMap::new();
        for (name, secret) in settings.secrets.iter().filter(|_| catalog.deletion.is_none()) {
            let value = engine.vault.value(&self.name, name, catalog.sealed_secrets.get(name)).await;
            let usable =
                value.map(|value| secret.with_value(&value)).and_then(|secret| Ok(secret.check().map(|()| secret)?));
            let fault = match usable {
                Ok(secret) => secrets.insert(name.clone(), secret).and(None),
                Err(fault) => Some(fault),
            };
            let Some(fault) = fault else { continue };
            tracing::warn!(tenant = &*self.name, secret = name, "a secret cannot be had: {}", fault.cause);
            let earlier =
                known.as_ref().filter(|known| fault.may_pass && known.settings.secrets.get(name) == Some(secret));
            secrets
                .extend(earlier.and_then(|known| known.secrets.get(name)).map(|secret| (name.clone(), secret.clone())));
        }
        Some(Arc::new(Stored { settings, secrets, operator: engine.tenant(DEFAULT_TENANT).policy() }))
    }

    /// Asks the provider again, whose values may have changed.
    pub async fn renew_secrets(&self, engine: &Engine) {
        let view = self.catalog();
        let is_provided = |name: &String| !view.catalog.sealed_secrets.contains_key(name);
        if !view.catalog.settings.as_ref().is_some_and(|settings| settings.secrets.keys().any(is_provided)) {
            return;
        }
        let Some(fresh) = self.resolve(engine, &view.catalog).await else { return };
        let _installing = self.installing.lock();
        let has_changed = self.given.load().stored.as_ref().is_none_or(|known| !known.has_the_secrets_of(&fresh));
        if has_changed && self.catalog().version == view.version {
            self.set_stored(Some(fresh));
            engine.unblock();
        }
    }
}
