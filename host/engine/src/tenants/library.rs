//! One tenant's deployments, brought from the store and made ready to run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use windlass_activity::cache::Cache;
use windlass_activity::components::{self, Compiled, Refusal, Requester};
use windlass_core::definition::{Definition, WorkflowName};
use windlass_core::instance::Snapshot;
use windlass_core::{Value, load};
use windlass_deploy::catalog::label;
use windlass_deploy::{Manifest, decode_document};
use windlass_store::{Group, StoreError, StoreResult, StoredInstance, Tag};

use super::TenantState;
use super::binding::{Bindings, BindingsKey};
use crate::engine::Engine;
use crate::heavy::Pace;

/// A workflow of one deployment.
pub(crate) struct Loaded {
    pub definition: Arc<Definition>,
    pub deployment: Arc<str>,
    pub manifest: Arc<Manifest>,
    /// `NAMESPACE.NAME`, as stores group it.
    pub label: Arc<str>,
    pub version: Arc<str>,
    pub text_tag: Tag,
    pub running_tag: Tag,
    pub pace: Arc<Pace>,
    tenant: Arc<str>,
    /// Of instances that have their own deployment's components.
    program: Arc<str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Itself,
    KeeperOfItsSchedule,
}

#[derive(Default)]
pub(crate) struct Library {
    manifests: Cache<Arc<str>, Manifest>,
    /// By deployment.
    workflows: Cache<(Arc<str>, WorkflowName, Role), Loaded>,
    pub(super) bindings: Cache<BindingsKey, Bindings>,
    /// Rises whenever the catalog or the policy changes, since grants follow both.
    pub(super) generation: AtomicU64,
}

impl Library {
    pub fn grants_have_changed(&self) {
        self.generation.fetch_add(1, SeqCst);
        self.bindings.clear();
    }

    pub fn is_current(&self, bindings: &Bindings) -> bool {
        bindings.generation == self.generation.load(SeqCst)
    }

    pub fn clear(&self) {
        self.grants_have_changed();
        self.workflows.clear();
        self.manifests.clear();
    }

    pub fn forget_unused(&self) {
        self.bindings.forget_unused();
        self.workflows.forget_unused();
        self.manifests.forget_unused();
    }
}

fn program_of(tenant: &str, deployment: &str, definition: &Definition, components: &str) -> Arc<str> {
    if definition.keeps_a_schedule() {
        return Group::SCHEDULES.into();
    }
    let parts = [tenant, deployment, &definition.name.to_string(), components];
    components::digest(parts.join("/").as_bytes())[..16].into()
}

impl Loaded {
    /// The same for all instances that a host can run, or cannot, together.
    pub fn program(&self, components: Option<&str>) -> Arc<str> {
        match components {
            Some(components) => program_of(&self.tenant, &self.deployment, &self.definition, components),
            None => self.program.clone(),
        }
    }

    /// Whether they are written alike: in their documents, and in their code if they are in code.
    pub fn has_the_text_of(&self, other: &Self) -> bool {
        let wording = |loaded: &Self| loaded.manifest.wording(&loaded.definition.name);
        wording(self) == wording(other) && self.code_digest() == other.code_digest()
    }

    fn code_digest(&self) -> Option<&Arc<str>> {
        Some(&self.manifest.components.get(&*self.definition.metadata.code.as_ref()?.component)?.digest)
    }

    pub fn metadata(&self, key: &str) -> Option<&Value> {
        self.definition.document.get("document")?.get("metadata")?.get(key)
    }

    /// All that decides when its schedule fires.
    pub fn trigger(&self) -> [Option<&Value>; 3] {
        [self.definition.document.get("schedule"), self.metadata("timezone"), self.metadata("overlap")]
    }
}

impl TenantState {
    pub async fn manifest(&self, engine: &Engine, digest: &Arc<str>) -> StoreResult<Arc<Manifest>> {
        let read = || async {
            // Another host may have deployed it just now, with workflows and grants that this one has not heard of.
            self.refresh(engine).await?;
            let stored = engine.store.read(&Manifest::register(&self.name, digest)).await?;
            let stored = stored.ok_or_else(|| StoreError::damaged(format!("deployment {digest} is missing")))?;
            Ok(decode_document(&stored.bytes)?)
        };
        self.library.manifests.get_or_make(digest.clone(), read).await
    }

    pub async fn workflow(
        &self,
        engine: &Engine,
        deployment: &Arc<str>,
        name: &WorkflowName,
    ) -> StoreResult<Arc<Loaded>> {
        self.load(engine, deployment, name, Role::Itself).await
    }

    /// The definition that keeps a workflow's schedule.
    pub async fn keeper(
        &self,
        engine: &Engine,
        deployment: &Arc<str>,
        name: &WorkflowName,
    ) -> StoreResult<Arc<Loaded>> {
        self.load(engine, deployment, name, Role::KeeperOfItsSchedule).await
    }

    async fn load(
        &self,
        engine: &Engine,
        deployment: &Arc<str>,
        name: &WorkflowName,
        role: Role,
    ) -> StoreResult<Arc<Loaded>> {
        let read = || async {
            let unfit = |cause: &str| {
                StoreError::damaged(format!("workflow {name} of deployment {deployment} does not load: {cause}"))
            };
            let manifest = self.manifest(engine, deployment).await?;
            let text = self.stand_in(name).unwrap_or_else(|| manifest.text(name).unwrap_or_default().to_owned());
            let mut definition = parse(engine, text).await.map_err(|cause| unfit(&cause))?;
            if let Some(operations) = manifest.operations_of(name) {
                definition.bind(operations);
            }
            let (definition, label) = match role {
                Role::Itself => (definition, label(name)),
                Role::KeeperOfItsSchedule => {
                    (definition.schedule_keeper().ok_or_else(|| unfit("it has no schedule"))?, Group::SCHEDULES.into())
                }
            };
            Ok(Loaded {
                program: program_of(&self.name, deployment, &definition, ""),
                definition: definition.into(),
                deployment: deployment.clone(),
                manifest,
                label,
                version: name.version.as_str().into(),
                text_tag: Tag::text_of(deployment),
                running_tag: Tag::running(deployment),
                pace: Arc::default(),
                tenant: self.name.clone(),
            })
        };
        self.library.workflows.get_or_make((deployment.clone(), name.clone(), role), read).await
    }

    /// The text that takes the place of a workflow which a test has mocked.
    fn stand_in(&self, name: &WorkflowName) -> Option<String> {
        let mock = windlass_core::mock::activity_for(name);
        self.policy().natives.contains_key(&mock).then(|| windlass_core::mock::stand_in(name))
    }

    /// Decodes a save, and finds its workflow.
    pub async fn open(&self, engine: &Engine, stored: &StoredInstance) -> StoreResult<(Snapshot, Arc<Loaded>)> {
        let snapshot = Snapshot::decode(&stored.state, &stored.parts)?;
        let identity = snapshot.identity();
        let is_keeper = &*stored.head.summary.standing.group.workflow == Group::SCHEDULES;
        let role = if is_keeper { Role::KeeperOfItsSchedule } else { Role::Itself };
        let workflow = self.load(engine, &identity.deployment, &identity.workflow, role).await?;
        Ok((snapshot, workflow))
    }

    /// The exact name and the deployment of a child. An exact version is taken from the parent's own deployment if that
    /// has it, and `latest` is whatever is newest now. A workflow that has been removed is still found.
    pub fn resolve_child(&self, parent: &Loaded, requested: &WorkflowName) -> Option<(WorkflowName, Arc<str>)> {
        if parent.manifest.text(requested).is_some() {
            return Some((requested.clone(), parent.deployment.clone()));
        }
        let view = self.catalog();
        let release = view.catalog.release(requested).or_else(|| view.catalog.retired_release(requested));
        let beside_it = || Some((parent.manifest.find(requested)?.clone(), parent.deployment.clone()));
        release.map(|release| (release.name.clone(), release.deployment.clone())).or_else(beside_it)
    }

    pub async fn compiled(
        &self,
        engine: &Engine,
        digest: &Arc<str>,
    ) -> StoreResult<Result<Arc<dyn Compiled>, Refusal>> {
        let mut failure = None;
        let read = async {
            let stored = engine.store.read(&Manifest::component_register(&self.name, digest)).await;
            let missing = || StoreError::damaged(format!("component {digest} is missing"));
            stored
                .and_then(|stored| stored.ok_or_else(missing))
                .map_err(|error| failure = Some(error))
                .ok()
                .map(|stored| stored.bytes)
        };
        let requester = Requester { tenant: self.name.clone(), is_trusted: self.policy().is_operator };
        let compiled = engine.sandboxes.load(digest, &requester, Box::pin(read)).await;
        failure.map_or(Ok(compiled), Err)
    }
}

pub(super) async fn parse(engine: &Engine, text: String) -> Result<Definition, String> {
    let parse = move || load::load_stored(&text).map_err(|refusal| refusal.message);
    // Another thread would make a simulation's order of events a matter of chance.
    if engine.has_virtual_time {
        return parse();
    }
    tokio::task::spawn_blocking(parse).await.unwrap_or_else(|error| Err(error.to_string()))
}
