//! Deploying to a tenant, and seeing what it has.

use std::sync::Arc;

use windlass_core::Value;
use windlass_core::definition::Definition;

use super::{ComponentView, Deployed, Tenant, WorkflowView};
use windlass_deploy::Loaded;
use crate::{Bundle, Error, Result};

impl Tenant {
    /// Finds everything that would refuse a bundle, and writes nothing.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&self, bundle: Bundle) -> Result<Deployed> {
        Ok(Deployed::of(&self.state()?.check(self.engine(), bundle).await?))
    }

    /// Deploys a bundle as a whole, while instances run. New instances use it, and running ones keep their own
    /// deployment. Other hosts have it within a second.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons, or if the store fails.
    pub async fn deploy(&self, bundle: Bundle) -> Result<Deployed> {
        let (engine, tenant) = (self.engine(), self.state()?);
        let checked = tenant.check(engine, bundle).await?;
        tenant.install(engine, &checked).await?;
        engine.session().iter().for_each(|session| session.unblock());
        Ok(Deployed::of(&checked))
    }

    pub(super) async fn find_workflow(&self, reference: &str) -> Result<Arc<Loaded>> {
        let (engine, tenant) = (self.engine(), self.state()?);
        let mut view = tenant.catalog();
        if view.catalog.find(reference).is_err() {
            view = Box::pin(tenant.refresh(engine)).await?;
        }
        let release = view.catalog.find(reference).map_err(Error::NotFound)?;
        Ok(tenant.workflow(engine, &release.deployment, &release.name, false).await?)
    }

    /// Every version of every deployed workflow.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn workflows(&self) -> Result<Vec<WorkflowView>> {
        let (engine, tenant) = (self.engine(), self.state()?);
        let (view, mut workflows) = (tenant.refresh(engine).await?, Vec::new());
        for (label, releases) in &view.catalog.workflows {
            for (age, release) in releases.iter().rev().enumerate() {
                let definition = &tenant.workflow(engine, &release.deployment, &release.name, false).await?.definition;
                let about = |key| Some(definition.document.get("document")?.get(key)?.as_str()?.to_owned());
                let is_scheduled =
                    view.catalog.schedules.get(label).is_some_and(|scheduled| scheduled.release.name == release.name);
                workflows.push(WorkflowView {
                    namespace: release.name.namespace.clone(),
                    name: release.name.name.clone(),
                    version: release.name.version.clone(),
                    latest: age == 0,
                    deployment: release.deployment.to_string(),
                    deployed_at: release.deployed_at,
                    title: about("title"),
                    summary: about("summary"),
                    input_schema: definition[Definition::ROOT]
                        .input
                        .schema
                        .as_ref()
                        .map(|schema| schema.document.clone()),
                    schedule: definition.document.get("schedule").filter(|_| is_scheduled).cloned(),
                });
            }
        }
        Ok(workflows)
    }

    /// A deployed workflow's document.
    ///
    /// # Errors
    /// If there is no such workflow, or the store fails.
    pub async fn definition(&self, workflow: &str) -> Result<Value> {
        Ok(self.find_workflow(workflow).await?.definition.document.clone())
    }

    /// The newest component of each name.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn components(&self) -> Result<Vec<ComponentView>> {
        let (engine, tenant) = (self.engine(), self.state()?);
        let mut components = Vec::new();
        for (name, pinned) in &tenant.refresh(engine).await?.catalog.components {
            let interface = tenant
                .compiled(engine, &pinned.digest)
                .await?
                .map(|compiled| compiled.interface.clone())
                .unwrap_or_default();
            components.push(ComponentView {
                name: name.clone(),
                digest: pinned.digest.to_string(),
                settings: pinned.settings.clone(),
                interface,
            });
        }
        Ok(components)
    }
}

impl Deployed {
    fn of(checked: &windlass_deploy::Checked) -> Self {
        Self {
            digest: checked.digest.to_string(),
            workflows: checked.manifest.workflows.iter().map(|(name, _)| name.to_string()).collect(),
            components: checked.manifest.components.keys().cloned().collect(),
        }
    }
}
