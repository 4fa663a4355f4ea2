//! Deploying to a tenant, and seeing what it has.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_activity::components::Interface;
use windlass_core::definition::Definition;
use windlass_core::instance::Status;
use windlass_core::{Time, Value};
use windlass_deploy::catalog::{Act, Catalog, Change, Event, Release};
use windlass_deploy::{Bundle, ComponentSettings};
use windlass_store::Tag;

use super::Tenant;
use crate::tenants::{Effect, Loaded, keeper_id};
use crate::{Error, Result};

/// A deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Deployed {
    /// The same for the same content.
    pub digest: String,
    /// Its project. One that has no name is described in brackets.
    pub project: String,
    /// Its workflows, as `NAMESPACE.NAME@VERSION`.
    pub workflows: Vec<String>,
    /// The names of its components.
    pub components: Vec<String>,
    /// What it adds, changes and removes.
    pub changes: Vec<Change>,
    /// The ids of its schedules that an operator has stopped, and that stay so until they are resumed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped_schedules: Vec<String>,
}

/// A deployment that can be rolled back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeploymentView {
    /// The same for the same content.
    pub digest: String,
    /// Its project.
    pub project: String,
    /// When it was made.
    pub deployed_at: Time,
    /// Whose token made it.
    pub by: Option<String>,
    /// Whether it is what its project has now.
    pub in_force: bool,
    /// Whether it was rolled back.
    pub rolled_back: bool,
    /// Its workflows, as `NAMESPACE.NAME@VERSION`.
    pub workflows: Vec<String>,
    /// How many of its instances are unfinished, or can be resumed.
    pub live_instances: u64,
}

/// One version of a deployed workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowView {
    /// `document.namespace`
    pub namespace: String,
    /// `document.name`
    pub name: String,
    /// `document.version`
    pub version: String,
    /// Whether a start that names no version gets this one.
    pub latest: bool,
    /// Its project.
    pub project: String,
    /// The digest of its deployment.
    pub deployment: String,
    /// When that was deployed.
    pub deployed_at: Time,
    /// `document.title`
    pub title: Option<String>,
    /// `document.summary`
    pub summary: Option<String>,
    /// The JSON Schema of its input.
    pub input_schema: Option<Value>,
    /// Its `schedule`, if that is in force.
    pub schedule: Option<Value>,
}

/// Whether a schedule starts runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ScheduleState {
    /// It does.
    Active,
    /// It was suspended, and does again once it is resumed.
    Paused,
    /// It was cancelled, and does again once it is resumed, or a deployment changes it.
    Stopped,
}

/// A workflow's schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScheduleView {
    /// `NAMESPACE.NAME`
    pub workflow: String,
    /// The id of the instance that keeps it, which takes an operator's actions.
    pub id: String,
    /// Whether it starts runs.
    pub state: ScheduleState,
    /// The workflow's `schedule`.
    pub schedule: Value,
    /// The zone of its times.
    pub timezone: String,
    /// When it next looks at the clock.
    pub next_run: Option<Time>,
}

/// A deployed component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComponentView {
    /// Its name.
    pub name: String,
    /// Its project.
    pub project: String,
    /// The SHA-256 of its bytes.
    pub digest: String,
    /// Its limits and grants.
    pub settings: ComponentSettings,
    /// What it offers and needs.
    pub interface: Interface,
}

fn workflows_of(event: &Event) -> Vec<String> {
    let releases = event.states.get(&event.project).into_iter().flat_map(|state| &state.releases);
    releases.map(|release| release.name.to_string()).collect()
}

fn stopped_schedules_in(catalog: &Catalog, digest: &str) -> Vec<String> {
    let own = catalog.schedules.iter().filter(|(_, scheduled)| *scheduled.release.deployment == *digest);
    own.filter(|(_, scheduled)| scheduled.is_stopped).map(|(label, _)| keeper_id(label).to_string()).collect()
}

impl Tenant {
    fn act_now(&self) -> Act {
        Act { at: self.engine().clock.now(), by: self.by.clone() }
    }

    /// Finds everything that would refuse a bundle, or else what it would change, and writes nothing.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons.
    pub async fn check(&self, bundle: Bundle) -> Result<Deployed> {
        self.deploy_with(bundle, Effect::DryRun).await
    }

    /// Deploys a bundle as a whole, while instances run. New instances use it on every host, and running ones keep
    /// their own deployment.
    ///
    /// # Errors
    /// [`Error::Refused`], with all the reasons, or if the store fails.
    pub async fn deploy(&self, bundle: Bundle) -> Result<Deployed> {
        self.deploy_with(bundle, Effect::Real).await
    }

    async fn deploy_with(&self, bundle: Bundle, effect: Effect) -> Result<Deployed> {
        let (checked, changes, catalog) =
            Box::pin(self.state()?.deploy(self.engine(), bundle, &self.act_now(), effect)).await?;
        Ok(Deployed {
            digest: checked.digest.to_string(),
            project: checked.project,
            workflows: checked.manifest.workflows.iter().map(|(name, _)| name.to_string()).collect(),
            components: checked.manifest.components.into_keys().collect(),
            changes,
            stopped_schedules: stopped_schedules_in(&catalog, &checked.digest),
        })
    }

    /// Goes back to the deployment whose digest starts with `digest`. Without one, it undoes the last deployment of
    /// `project`, or of any. Running instances keep their own until they are migrated.
    ///
    /// # Errors
    /// If there is no such deployment, or the store fails.
    pub async fn roll_back(&self, digest: Option<&str>, project: Option<&str>, dry_run: bool) -> Result<Deployed> {
        let act = self.act_now();
        let go_back = |catalog: &mut Catalog| {
            let digest = catalog.roll_back(digest, project, &act)?;
            let Some(event) = catalog.log.iter().rfind(|event| event.digest == digest) else {
                return Ok(Deployed::default());
            };
            Ok(Deployed {
                digest: digest.to_string(),
                project: event.project.clone(),
                workflows: workflows_of(event),
                components: catalog.current_components(&event.project).map(|(name, _)| name.clone()).collect(),
                changes: Vec::new(),
                stopped_schedules: stopped_schedules_in(catalog, &digest),
            })
        };
        let (deployed, changes) =
            Box::pin(self.state()?.amend(self.engine(), Effect::unless(dry_run), go_back)).await?;
        Ok(Deployed { changes, ..deployed })
    }

    /// Removes a workflow for new starts, with its schedule: one version if `workflow` names one, or else all. Running
    /// instances go on, and still find it as a child.
    ///
    /// # Errors
    /// If there is no such workflow, or the store fails.
    pub async fn undeploy(&self, workflow: &str, dry_run: bool) -> Result<Vec<Change>> {
        let tenant = self.state()?;
        Ok(Box::pin(tenant.amend(self.engine(), Effect::unless(dry_run), |catalog| catalog.undeploy(workflow)))
            .await?
            .1)
    }

    /// Removes a component that was deployed by itself. Running instances keep it.
    ///
    /// # Errors
    /// If there is no such component, a deployed workflow calls it, or the store fails.
    pub async fn remove_plugin(&self, name: &str) -> Result<Vec<Change>> {
        let tenant = self.state()?;
        Ok(Box::pin(tenant.amend(self.engine(), Effect::Real, |catalog| catalog.remove_plugin(name))).await?.1)
    }

    /// The last ten deployments of each project, newest first.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn deployments(&self) -> Result<Vec<DeploymentView>> {
        let engine = self.engine();
        let view = self.state()?.refresh(engine).await?;
        let tallies: std::collections::HashMap<_, _> =
            engine.store.tallies(self.name(), "#").await?.into_iter().collect();
        let live_instances = |digest: &str| {
            let schedules = view.catalog.schedules.values().filter(|scheduled| !scheduled.is_stopped);
            let keepers = schedules.filter(|scheduled| *scheduled.release.deployment == *digest).count() as u64;
            tallies.get(&Tag::running(digest).tally()).map_or(0, |count| count.unsigned_abs()).saturating_sub(keepers)
        };
        let describe = |event: &Event| DeploymentView {
            digest: event.digest.to_string(),
            project: event.project.clone(),
            deployed_at: event.act.at,
            by: event.act.by.as_deref().map(String::from),
            in_force: view.catalog.is_in_force(event),
            rolled_back: event.is_rolled_back,
            workflows: workflows_of(event),
            live_instances: live_instances(&event.digest),
        };
        Ok(view.catalog.log.iter().rev().map(describe).collect())
    }

    /// The workflow, and the version of the catalog that has it.
    pub(super) async fn find_workflow(&self, reference: &str) -> Result<(u64, Arc<Loaded>)> {
        let engine = self.engine();
        let tenant = self.state()?;
        let mut view = tenant.catalog();
        if view.catalog.find(reference).is_err() {
            view = Box::pin(tenant.refresh(engine)).await?;
            tenant.check_is_not_being_deleted()?;
        }
        let release = view.catalog.find(reference).map_err(|cause| Error::NotFound(cause.to_string()))?;
        Ok((view.version, tenant.workflow(engine, &release.deployment, &release.name).await?))
    }

    /// `NAMESPACE.NAME` of the workflow that a start of `reference` would run.
    ///
    /// # Errors
    /// If there is no such workflow, or the store fails.
    pub async fn resolve(&self, reference: &str) -> Result<String> {
        Ok(self.find_workflow(reference).await?.1.label.to_string())
    }

    async fn load_release(&self, release: &Release) -> Result<Arc<Loaded>> {
        Ok(self.state()?.workflow(self.engine(), &release.deployment, &release.name).await?)
    }

    /// Every version of every deployed workflow.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn workflows(&self) -> Result<Vec<WorkflowView>> {
        let view = self.state()?.refresh(self.engine()).await?;
        let mut workflows = Vec::new();
        for (label, releases) in &view.catalog.workflows {
            let scheduled = view.catalog.schedules.get(label).filter(|scheduled| !scheduled.is_stopped);
            for (age, release) in releases.iter().rev().enumerate() {
                let definition = &self.load_release(release).await?.definition;
                let about = |key| Some(definition.document.get("document")?.get(key)?.as_str()?.to_owned());
                let is_scheduled = scheduled.is_some_and(|scheduled| scheduled.release.name == release.name);
                workflows.push(WorkflowView {
                    namespace: release.name.namespace.clone(),
                    name: release.name.name.clone(),
                    version: release.name.version.clone(),
                    latest: age == 0,
                    project: release.project.clone(),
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

    /// The schedules of the deployed workflows.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn schedules(&self) -> Result<Vec<ScheduleView>> {
        let engine = self.engine();
        let view = self.state()?.refresh(engine).await?;
        let mut schedules = Vec::new();
        for (label, scheduled) in &view.catalog.schedules {
            let workflow = self.load_release(&scheduled.release).await?;
            let id = keeper_id(label);
            let keeper = engine.store.head(&self.key(&id)).await?.map(|head| head.summary);
            let state = match keeper.as_ref().map(|keeper| keeper.status()) {
                _ if scheduled.is_stopped => ScheduleState::Stopped,
                Some(Status::Suspended) => ScheduleState::Paused,
                _ => ScheduleState::Active,
            };
            schedules.push(ScheduleView {
                workflow: label.to_string(),
                id: id.to_string(),
                state,
                schedule: workflow.definition.document.get("schedule").cloned().unwrap_or_default(),
                timezone: workflow.metadata("timezone").map_or_else(|| "UTC".into(), Value::to_plain_text),
                next_run: keeper.and_then(|keeper| keeper.standing.wake_at).filter(|_| state == ScheduleState::Active),
            });
        }
        Ok(schedules)
    }

    /// A deployed workflow's document.
    ///
    /// # Errors
    /// If there is no such workflow, or the store fails.
    pub async fn definition(&self, workflow: &str) -> Result<Value> {
        Ok(self.find_workflow(workflow).await?.1.definition.document.clone())
    }

    /// The newest component of each name in each project.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn components(&self) -> Result<Vec<ComponentView>> {
        let engine = self.engine();
        let tenant = self.state()?;
        let view = tenant.refresh(engine).await?;
        let mut components = Vec::new();
        for ((project, name), pinned) in view.catalog.own_components() {
            let compiled = tenant.compiled(engine, &pinned.digest).await?;
            components.push(ComponentView {
                name: name.into(),
                project: project.into(),
                digest: pinned.digest.to_string(),
                settings: pinned.settings.clone(),
                interface: compiled.map(|compiled| compiled.interface().clone()).unwrap_or_default(),
            });
        }
        components.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(components)
    }
}
