//! One tenant's deployments, brought from the store and made ready to run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use windlass_core::definition::{Definition, TaskKind, WorkflowName};
use windlass_core::load;
use windlass_core::saved::FormatError;

use super::catalog::label;
use super::{ComponentSettings, Manifest};
use windlass_activity::{Activity, HttpActivity, Tokens};
use crate::cache::Cache;
use crate::capability::origins::AllowList;
use crate::capability::scrubber::Scrubber;
use crate::{Engine, TenantState};
use crate::sandbox::{Compiled, ComponentActivity, Grants};
use windlass_store::{Group, StoreError, StoreResult};

/// A workflow of one deployment.
pub(crate) struct Loaded {
    pub definition: Arc<Definition>,
    pub deployment: Arc<str>,
    pub manifest: Arc<Manifest>,
    /// `NAMESPACE.NAME`, as stores group it.
    pub label: Arc<str>,
    pub version: Arc<str>,
    /// Its expressions have held up a thread before.
    pub is_slow: AtomicBool,
}

/// What a workflow's calls reach on this host.
pub(crate) struct Bindings {
    /// The same for all instances that a host can run, or cannot, together.
    pub program: Arc<str>,
    pub activities: HashMap<Arc<str>, Arc<dyn Activity>>,
    /// Why this host cannot run it.
    pub blocked: Option<String>,
    generation: u64,
}

/// Deployment, name, and whether it is the keeper of the schedule.
type WorkflowKey = (Arc<str>, WorkflowName, bool);
/// Deployment, label, version, and the deployment of the components.
type BindingsKey = (Arc<str>, Arc<str>, Arc<str>, Option<Arc<str>>);

#[derive(Default)]
pub(crate) struct Library {
    manifests: Cache<Arc<str>, Manifest>,
    workflows: Cache<WorkflowKey, Loaded>,
    bindings: Cache<BindingsKey, Bindings>,
    /// Rises whenever the catalog or the policy changes, since grants follow both.
    generation: AtomicU64,
}

fn damaged(cause: String) -> StoreError {
    FormatError::Damaged(cause).into()
}

impl Library {
    pub fn grants_have_changed(&self) {
        self.generation.fetch_add(1, SeqCst);
        self.bindings.clear();
    }

    pub fn is_current(&self, bindings: &Bindings) -> bool {
        bindings.generation == self.generation.load(SeqCst)
    }

    pub fn forget_unused(&self) {
        self.bindings.forget_unused();
        self.workflows.forget_unused();
        self.manifests.forget_unused();
    }
}

impl Loaded {
    pub fn program(&self, tenant: &str, components: Option<&str>) -> Arc<str> {
        if self.definition.keeps_a_schedule() {
            return Group::SCHEDULES.into();
        }
        let parts = [tenant, &self.deployment, &self.definition.name.to_string(), components.unwrap_or_default()];
        crate::sandbox::digest(parts.join("/").as_bytes())[..16].into()
    }
}

impl TenantState {
    pub async fn manifest(&self, engine: &Engine, digest: &Arc<str>) -> StoreResult<Arc<Manifest>> {
        let read = || async {
            // Another host may have deployed it just now, with workflows and grants that this one has not heard of.
            self.refresh(engine).await?;
            let stored = engine.store.read(&Manifest::register(&self.name, digest)).await?;
            Ok(super::decode_document(
                &stored.ok_or_else(|| damaged(format!("deployment {digest} is missing")))?.bytes,
            )?)
        };
        self.library.manifests.get_or_make(digest.clone(), read).await
    }

    /// A workflow, or with `keeper` the definition that keeps its schedule.
    pub async fn workflow(
        &self,
        engine: &Engine,
        deployment: &Arc<str>,
        name: &WorkflowName,
        keeper: bool,
    ) -> StoreResult<Arc<Loaded>> {
        let read = || async {
            let manifest = self.manifest(engine, deployment).await?;
            let text = manifest.text(name).unwrap_or_default().to_owned();
            let load = move || load::load_stored(&text).map_err(|refusal| refusal.message);
            // Another thread would make a simulation's order of events a matter of chance.
            let loaded = if engine.store.has_virtual_time() {
                load()
            } else {
                tokio::task::spawn_blocking(load).await.unwrap_or_else(|error| Err(error.to_string()))
            };
            let definition = loaded.and_then(|definition| match keeper {
                true => definition.schedule_keeper().ok_or_else(|| "it has no schedule".into()),
                false => Ok(definition),
            });
            Ok(Loaded {
                definition: definition
                    .map_err(|cause| {
                        damaged(format!("workflow {name} of deployment {deployment} does not load: {cause}"))
                    })?
                    .into(),
                deployment: deployment.clone(),
                manifest,
                label: if keeper { Group::SCHEDULES.into() } else { label(name) },
                version: name.version.as_str().into(),
                is_slow: AtomicBool::new(false),
            })
        };
        self.library.workflows.get_or_make((deployment.clone(), name.clone(), keeper), read).await
    }

    pub async fn compiled(&self, engine: &Engine, digest: &Arc<str>) -> StoreResult<Result<Arc<Compiled>, String>> {
        let read = || async {
            // Another host may have deployed it just now, with workflows and grants that this one has not heard of.
            self.refresh(engine).await?;
            let stored = engine.store.read(&Manifest::component_register(&self.name, digest)).await?;
            stored.map(|stored| stored.bytes).ok_or_else(|| damaged(format!("component {digest} is missing")))
        };
        Ok(engine.sandbox.load(digest, read).await?.map_err(|refusal| refusal.cause))
    }

    /// `components` is the deployment that an instance's components were repinned to.
    pub async fn bindings(
        &self,
        engine: &Engine,
        workflow: &Loaded,
        components: Option<&Arc<str>>,
    ) -> StoreResult<Arc<Bindings>> {
        let key = (workflow.deployment.clone(), workflow.label.clone(), workflow.version.clone(), components.cloned());
        self.library.bindings.get_or_make(key, || self.bind(engine, workflow, components)).await
    }

    async fn bind(&self, engine: &Engine, workflow: &Loaded, components: Option<&Arc<str>>) -> StoreResult<Bindings> {
        let generation = self.library.generation.load(SeqCst);
        let (policy, definition) = (self.policy(), &workflow.definition);
        let repinned = match components {
            Some(digest) => self.manifest(engine, digest).await?,
            None => workflow.manifest.clone(),
        };
        let (mut activities, mut lacking) = (HashMap::<_, Arc<dyn Activity>>::new(), Vec::new());
        let (mut written, mut grants) = (Vec::new(), BTreeMap::new());
        for task in &definition.tasks {
            let name = match &task.kind {
                TaskKind::Call { activity, .. } if !activities.contains_key(activity) => activity,
                TaskKind::Http(http) => {
                    written.extend(&http.written_origins);
                    continue;
                }
                _ => continue,
            };
            if let Some(native) = policy.natives.get(&**name) {
                activities.insert(name.clone(), Arc::new(native.clone()));
                continue;
            }
            let (component, function) = name.split_once('.').unwrap_or((name, ""));
            let Some(pinned) =
                repinned.components.get(component).or_else(|| workflow.manifest.components.get(component))
            else {
                lacking.push(format!("activity `{name}`"));
                continue;
            };
            let granted = grants
                .entry(component)
                .or_insert_with(|| self.grants(engine, component, &pinned.settings, &mut lacking))
                .clone();
            match self.compiled(engine, &pinned.digest).await? {
                Ok(compiled) => {
                    let activity = ComponentActivity {
                        compiled,
                        function: function.into(),
                        grants: granted,
                        capacity: engine.sandbox.capacity.clone(),
                        egress: engine.egress.clone(),
                        store_id: engine.store_id.clone(),
                        sql_habit: Arc::default(),
                    };
                    activities.insert(name.clone(), Arc::new(activity));
                }
                Err(cause) => lacking.push(format!("component `{component}` ({cause})")),
            }
        }
        let secrets = definition.secrets.iter().filter(|name| !policy.secrets.contains_key(&***name));
        lacking.extend(secrets.map(|name| format!("secret `{name}`")));
        let (written, secrets) = (AllowList::of(written), definition.secrets.clone());
        let http = HttpActivity {
            policy: policy.clone(),
            egress: engine.egress.clone(),
            tokens: Tokens::default(),
            written,
            secrets,
        };
        // Only the test kit can give a native activity this name.
        let mock = policy.natives.get("http").map(|mock| Arc::new(mock.clone()) as Arc<dyn Activity>);
        activities.insert("http".into(), mock.unwrap_or(Arc::new(http)));
        lacking.dedup();
        let blocked = (!lacking.is_empty()).then(|| format!("it waits for a host that has {}", lacking.join(" and ")));
        Ok(Bindings {
            program: workflow.program(&self.name, components.map(|digest| &**digest)),
            activities,
            blocked,
            generation,
        })
    }

    /// What was pinned, as far as the newest component of that name and the host still give it.
    fn grants(
        &self,
        engine: &Engine,
        component: &str,
        pinned: &ComponentSettings,
        lacking: &mut Vec<String>,
    ) -> Arc<Grants> {
        fn given<T: Clone>(
            kind: &str,
            pinned: &[String],
            newest: &[String],
            host: &BTreeMap<String, T>,
            lacking: &mut Vec<String>,
        ) -> Vec<(Arc<str>, T)> {
            let wanted = pinned.iter().filter(|name| newest.contains(name));
            lacking
                .extend(wanted.clone().filter(|name| !host.contains_key(*name)).map(|name| format!("{kind} `{name}`")));
            wanted.filter_map(|name| Some((name.as_str().into(), host.get(name)?.clone()))).collect()
        }
        let (policy, view) = (self.policy(), self.catalog());
        let newest = view.catalog.components.get(component).map_or(pinned, |newest| &newest.settings);
        let secrets = given("secret", &pinned.secrets, &newest.secrets, &policy.secrets, lacking);
        let mut dirs: Vec<_> = pinned
            .dirs
            .iter()
            .filter(|dir| newest.dirs.iter().any(|newest| newest.covers(dir) || newest == *dir))
            .cloned()
            .collect();
        let is_given = |dir: &mut _| {
            policy.dirs.iter().any(|given| given.covers(dir))
                && !engine.protected.iter().any(|protected| crate::Dir::overlaps(dir, protected))
        };
        lacking.extend(dirs.extract_if(.., |dir| !is_given(dir)).map(|dir| format!("folder `{}`", dir.path.display())));
        Arc::new(Grants {
            origins: policy.bound_origins(AllowList::of(&pinned.allow_http).within(&AllowList::of(&newest.allow_http))),
            scrubber: Arc::new(Scrubber::of(secrets.iter().map(|(_, secret)| secret))),
            secrets,
            databases: given("database", &pinned.databases, &newest.databases, &policy.databases, lacking),
            dirs,
            config: Arc::new(pinned.config.clone()),
            timeout: pinned.timeout.0.min(policy.longest_call),
            longest_task_timeout: pinned.yields_to_task_timeout().then_some(policy.longest_call),
            memory_bytes: pinned.memory.0.min(policy.call_memory_bytes),
            reuse: pinned.reuse && newest.reuse,
            throttle: newest.throttle.named(|| format!("component {}/{component}", self.name)),
            resting: Default::default(),
        })
    }
}
