//! A tenant's life: creating, changing, metering and deleting it, and its plugins.

use serde::{Deserialize, Serialize};
use windlass_activity::components::Interface;
use windlass_core::Diagnostic;
use windlass_deploy::catalog::{Catalog, PLUGINS};
use windlass_deploy::{Bundle, Component, TenantSettings, Usage};

use super::{ComponentView, Deployed, Tenant};
use crate::tenants::{DEFAULT_TENANT, Effect};
use crate::{Error, Result};

/// A tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TenantView {
    /// Its name.
    pub name: String,
    /// Its stored settings, without the values of secrets.
    pub settings: Option<TenantSettings>,
    /// Its deletion has begun. If that was cut off, deleting it again ends it.
    pub is_being_deleted: bool,
}

impl Tenant {
    fn check_is_not_default(&self, what: &str) -> Result<()> {
        let refusal = || Error::Invalid(format!("the default tenant is the operator's own, and {what}"));
        if self.name() == DEFAULT_TENANT { Err(refusal()) } else { Ok(()) }
    }

    /// Creates it, with settings that are stored and reach every host. Earlier tokens for its name are revoked.
    ///
    /// # Errors
    /// [`Error::Conflict`] if it exists, and [`Error::Refused`] if the settings are not valid.
    pub async fn create(&self, settings: TenantSettings) -> Result<TenantView> {
        let taken = || Error::Conflict(format!("tenant `{}` exists", self.name()));
        let is_new = |catalog: &Catalog| *catalog == Catalog::default();
        if matches!(self.describe().await, Err(Error::NotFound(_))) {
            // They were made for somebody else.
            crate::records::revoke_tokens(&*self.engine().store, self.name()).await?;
        }
        self.store_settings(settings, |catalog| if is_new(catalog) { Ok(()) } else { Err(taken()) }).await
    }

    /// Replaces its stored settings. Calls that begin from now on, and within a second on other hosts, have the new ones.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such tenant, and [`Error::Refused`] if the settings are not valid.
    pub async fn change(&self, settings: TenantSettings) -> Result<TenantView> {
        self.describe().await?;
        let has_policy = self.state()?.has_policy();
        let exists = |catalog: &Catalog| has_policy || *catalog != Catalog::default();
        self.store_settings(settings, |catalog| if exists(catalog) { Ok(()) } else { Err(self.unknown()) }).await
    }

    async fn store_settings(
        &self,
        settings: TenantSettings,
        check: impl Fn(&Catalog) -> Result<()>,
    ) -> Result<TenantView> {
        self.check_is_not_default("is set up by the runtime's own settings")?;
        let engine = self.engine();
        let refusals = settings.check(&engine.tenant(DEFAULT_TENANT).policy());
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        let store = |catalog: &mut Catalog| {
            check(catalog)?;
            let mut settings = settings.clone();
            let earlier = std::mem::take(&mut catalog.sealed_secrets);
            for (name, secret) in &mut settings.secrets {
                let sealed = self.seal(name, secret.value.take(), earlier.get(name))?;
                catalog.sealed_secrets.extend(sealed.map(|sealed| (name.clone(), sealed)));
            }
            catalog.settings = Some(settings);
            Ok(())
        };
        let tenant = self.any_state()?;
        Box::pin(tenant.amend(engine, Effect::Real, store)).await?;
        tenant.renew_secrets(engine).await;
        self.describe().await
    }

    /// A value that stays is encrypted anew if this host can read it, which is how a key is replaced.
    fn seal(&self, name: &str, value: Option<String>, earlier: Option<&String>) -> Result<Option<String>> {
        let vault = &self.engine().vault;
        let Some(value) = value.or_else(|| vault.open(self.name(), name, earlier?)) else {
            let nowhere =
                || Diagnostic::new(format!("secret `{name}` has no value, and the host has no provider of secrets"));
            return if earlier.is_none() && vault.provider.is_none() {
                Err(nowhere().into())
            } else {
                Ok(earlier.cloned())
            };
        };
        let no_key = || {
            Diagnostic::new(format!("secret `{name}` cannot be stored: the host has no key to encrypt it with"))
                .help("give every host the same `secrets-key`, of at least 32 random characters")
        };
        Ok(Some(vault.seal(self.name(), name, &value).ok_or_else(no_key)?))
    }

    fn unknown(&self) -> Error {
        Error::NotFound(format!("no tenant `{}`", self.name()))
    }

    /// What is stored about it.
    ///
    /// # Errors
    /// [`Error::NotFound`] unless it was created, has deployed something, or has a policy on this host.
    pub async fn describe(&self) -> Result<TenantView> {
        let tenant = self.any_state()?;
        let view = tenant.refresh(self.engine()).await?;
        if view.version == 0 && !tenant.has_policy() {
            return Err(self.unknown());
        }
        let is_being_deleted = view.catalog.deletion.is_some();
        Ok(TenantView { name: self.name().into(), settings: view.catalog.settings.clone(), is_being_deleted })
    }

    #[doc(hidden)]
    pub async fn check_exists(&self) -> Result<()> {
        if self.name() == DEFAULT_TENANT { Ok(()) } else { self.describe().await.map(drop) }
    }

    /// What it has used since it was created.
    ///
    /// # Errors
    /// If there is no such tenant, or it is the default one, which is not metered.
    pub async fn usage(&self) -> Result<Usage> {
        self.check_is_not_default("is not metered")?;
        self.describe().await?;
        Ok(self.state()?.usage(self.engine()).await?)
    }

    /// Stops its work on every host, erases all that the store has of it, and returns its final usage. No compensation
    /// runs. Until this returns, the name is refused.
    ///
    /// # Errors
    /// If there is no such tenant, or the store or one of its databases fails. Then call it again.
    pub async fn delete(&self) -> Result<Usage> {
        self.check_is_not_default("cannot be deleted")?;
        self.describe().await?;
        Box::pin(self.any_state()?.delete(self.engine())).await
    }

    /// What a component offers and wants, for a consent screen. Installing it then finds it compiled.
    ///
    /// # Errors
    /// If it could not be deployed.
    pub async fn inspect(&self, component: &Component) -> Result<Interface> {
        component.inspect_in(&*self.engine().sandboxes, self.state()?.name.clone()).await
    }

    /// Installs a plugin, or upgrades the one of this name. Any of its workflows can call it, and new instances get
    /// this one.
    ///
    /// # Errors
    /// [`Error::Refused`], also if it would break a deployed workflow, and [`Error::NotFound`] if there is no such tenant.
    pub async fn install_plugin(&self, name: &str, component: Component) -> Result<Deployed> {
        self.check_exists().await?;
        self.deploy(Bundle::new().component(name, component)).await
    }

    /// The components that were installed by themselves.
    ///
    /// # Errors
    /// If there is no such tenant, or the store fails.
    pub async fn plugins(&self) -> Result<Vec<ComponentView>> {
        self.check_exists().await?;
        Ok(self.components().await?.into_iter().filter(|component| component.project == PLUGINS).collect())
    }
}
