//! What a workflow's calls reach on this host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use foldhash::HashMap;
use itertools::Itertools;
use windlass_activity::buckets::{Bucket, Shelves};
use windlass_activity::components::{Compiled, Grants};
use windlass_activity::origins::AllowList;
use windlass_activity::scrubber::Scrubber;
use windlass_activity::{Activity, HttpActivity, HttpGrants};
use windlass_core::definition::TaskKind;
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem};
use windlass_deploy::{Lack, Manifest, PinnedComponent, TenantPolicy, WorkerSettings};
use windlass_store::StoreResult;

use super::buckets::StoredShelves;
use super::{Loaded, TenantState};
use crate::engine::Engine;
use crate::workers::Remote;

/// The interpreter does these itself, unless a native activity has the name.
const BUILT_IN: [&str; 2] = ["reply", "callback"];

pub(crate) struct Bindings {
    pub program: Arc<str>,
    pub activities: HashMap<Arc<str>, Arc<dyn Activity>>,
    /// Those of them that workers supply.
    pub remote: HashMap<Arc<str>, Arc<Remote>>,
    /// Present if the workflow is in code.
    pub code: Option<Code>,
    /// Why this host cannot run it.
    pub blocked: Option<String>,
    pub(super) generation: u64,
}

impl Bindings {
    pub fn activity(&self, name: &str) -> Result<Arc<dyn Activity>, Problem> {
        self.activities.get(name).cloned().ok_or_else(|| {
            let known = || self.activities.keys().map(|known| &**known).filter(|known| *known != "http").sorted();
            let help = nearest(name, known())
                .map_or_else(|| format!("there is {}", listed(known())), |near| format!("did you mean `{near}`?"));
            Problem::new(ErrorKind::Defect, format!("no activity `{}`; {help}", shortened(name, 200)))
        })
    }
}

/// What makes the bodies of a workflow in code.
pub(crate) struct Code {
    pub compiled: Arc<dyn Compiled>,
    pub grants: Arc<Grants>,
}

/// The program, and whether it is that of an instance whose components were repinned.
pub(super) type BindingsKey = (Arc<str>, Option<Arc<str>>);

/// A binding under way.
struct Binder<'a> {
    engine: &'a Engine,
    tenant: &'a TenantState,
    policy: Arc<TenantPolicy>,
    workflow: &'a Loaded,
    activities: HashMap<Arc<str>, Arc<dyn Activity>>,
    remote: HashMap<Arc<str>, Arc<Remote>>,
    lacking: Vec<String>,
}

impl TenantState {
    /// `components` is the deployment that an instance's components were repinned to.
    pub async fn bindings(
        &self,
        engine: &Engine,
        workflow: &Loaded,
        components: Option<&Arc<str>>,
    ) -> StoreResult<Arc<Bindings>> {
        let key = (workflow.program(None), components.cloned());
        self.library.bindings.get_or_make(key, || self.bind(engine, workflow, components)).await
    }

    async fn bind(&self, engine: &Engine, workflow: &Loaded, components: Option<&Arc<str>>) -> StoreResult<Bindings> {
        let generation = self.library.generation.load(SeqCst);
        let mut binder = Binder {
            engine,
            tenant: self,
            policy: self.policy(),
            workflow,
            activities: HashMap::default(),
            remote: HashMap::default(),
            lacking: Vec::new(),
        };
        let mut code = None;
        if workflow.definition.keeps_a_schedule() {
            // It makes no calls, and all keepers are one program.
        } else if self.check_is_not_being_deleted().is_err() {
            binder.lacking.push(format!("tenant `{}`, which is being deleted", self.name));
        } else if self.catalog().catalog.has_policy && !self.has_policy() {
            binder.lacking.push(format!("the policy of tenant `{}`", self.name));
        } else {
            let repinned = match components {
                Some(digest) => self.manifest(engine, digest).await?,
                None => workflow.manifest.clone(),
            };
            match &workflow.definition.metadata.code {
                Some(source) => code = binder.bind_code(&source.component, &repinned).await?,
                None => binder.bind_calls(&repinned).await?,
            }
            binder.bind_http();
        }

        let lacking = binder.lacking.iter().unique().join(" and ");
        Ok(Bindings {
            program: workflow.program(components.map(|digest| &**digest)),
            activities: binder.activities,
            remote: binder.remote,
            code,
            blocked: (!lacking.is_empty()).then(|| format!("it waits for a host that has {lacking}")),
            generation,
        })
    }
}

impl Binder<'_> {
    async fn bind_calls(&mut self, repinned: &Manifest) -> StoreResult<()> {
        let workflow = self.workflow;
        let mut by_component = BTreeMap::<&str, BTreeSet<&Arc<str>>>::new();
        for task in &workflow.definition.tasks {
            let TaskKind::Call { activity: name, .. } = &task.kind else { continue };
            if let Some(native) = self.policy.natives.get(&**name) {
                self.activities.insert(name.clone(), Arc::new(native.clone()));
            } else if let Some(settings) = workflow.manifest.workers.get(&**name) {
                self.bind_remote(name, settings);
            } else if !BUILT_IN.contains(&&**name) {
                by_component.entry(split(name).0).or_default().insert(name);
            }
        }

        for (component, names) in by_component {
            match repinned.components.get(component).or_else(|| workflow.manifest.components.get(component)) {
                Some(pinned) => self.bind_component(component, pinned, &names).await?,
                None => self.lacking.extend(names.iter().map(|name| format!("activity `{name}`"))),
            }
        }
        Ok(())
    }

    fn bind_remote(&mut self, name: &str, settings: &WorkerSettings) {
        let remote = Arc::new(Remote::new(&self.engine.workers, &self.tenant.name, name, settings));
        self.activities.insert(name.into(), remote.clone());
        self.remote.insert(name.into(), remote);
    }

    async fn load(
        &mut self,
        component: &str,
        pinned: &PinnedComponent,
    ) -> StoreResult<Option<(Arc<dyn Compiled>, Grants)>> {
        let grants = self.grants(component, pinned);
        let compiled = self.tenant.compiled(self.engine, &pinned.digest).await?;
        if let Err(refusal) = &compiled {
            self.lacking.push(format!("component `{component}` ({})", refusal.cause));
        }
        Ok(compiled.ok().map(|compiled| (compiled, grants)))
    }

    async fn bind_component(
        &mut self,
        component: &str,
        pinned: &PinnedComponent,
        names: &BTreeSet<&Arc<str>>,
    ) -> StoreResult<()> {
        let Some((compiled, grants)) = self.load(component, pinned).await? else { return Ok(()) };
        let functions: Vec<_> = names.iter().map(|name| split(name).1).collect();
        self.activities.extend(names.iter().map(|name| Arc::clone(name)).zip(compiled.activities(&functions, grants)));
        Ok(())
    }

    /// Code can call all that there is. Its body stays with its own deployment, whatever is repinned.
    async fn bind_code(&mut self, own: &str, repinned: &Manifest) -> StoreResult<Option<Code>> {
        let workflow = self.workflow;
        let components: BTreeMap<_, _> = workflow.manifest.components.iter().chain(&repinned.components).collect();
        for (component, pinned) in components {
            let Some((compiled, grants)) = self.load(component, pinned).await? else { continue };
            let functions = compiled.callable();
            let names = functions.iter().map(|function| format!("{component}.{function}").into());
            self.activities.extend(names.zip(compiled.clone().activities(&functions, grants)));
        }
        for (name, settings) in workflow.manifest.workers.iter() {
            if !self.policy.natives.contains_key(name) {
                self.bind_remote(name, settings);
            }
        }
        for (name, native) in &self.policy.natives {
            self.activities.insert(name[..].into(), Arc::new(native.clone()));
        }
        let Some(pinned) = workflow.manifest.components.get(own) else { return Ok(None) };
        let loaded = self.load(own, pinned).await?;
        Ok(loaded.map(|(compiled, grants)| Code { compiled, grants: grants.of_a_body().into() }))
    }

    /// What was pinned, as far as the newest component of that name in its project, and the host, still give it.
    fn grants(&mut self, component: &str, pinned: &PinnedComponent) -> Grants {
        let (policy, asked) = (&self.policy, &pinned.settings);
        let view = self.tenant.catalog();
        let found = view.catalog.newest_component(&self.workflow.deployment, &self.workflow.label, component);
        let newest = found.map_or(asked, |(_, newest)| &newest.settings);
        let granted = policy.grant(asked, newest, &self.engine.protected);
        // A request to an origin that is no longer given is denied, which the workflow can catch.
        self.lacking
            .extend(granted.lacks.iter().filter(|lack| !matches!(lack, Lack::Origin(_))).map(ToString::to_string));

        // Projects that each have a component of this name have a throttle each.
        let shares_its_name = view.catalog.own_components().keys().filter(|(_, name)| *name == component).count() > 1;
        let project =
            found.filter(|_| shares_its_name).map(|(project, _)| format!(" of {project}")).unwrap_or_default();
        let shelves: Arc<dyn Shelves> = Arc::new(StoredShelves {
            store: self.engine.store.clone(),
            clock: self.engine.clock.clone(),
            tenant: Arc::downgrade(&self.engine.tenant(&self.tenant.name)),
            name: self.tenant.name.clone(),
        });
        Grants {
            component: component.into(),
            host_functions: granted.host_functions,
            buckets: granted.buckets.iter().map(|name| Bucket::new(name, shelves.clone())).collect(),
            http_mock: policy.natives.get("http").cloned(),
            is_metered: self.tenant.is_metered,
            origins: granted.origins,
            scrubber: Arc::new(Scrubber::of(granted.secrets.iter().map(|(_, secret)| secret))),
            secrets: granted.secrets,
            databases: granted.databases,
            dirs: granted.dirs,
            config: Arc::new(asked.config.clone()),
            timeout: asked.timeout.0.min(policy.longest_call),
            longest_task_timeout: asked.yields_to_task_timeout().then_some(policy.longest_call),
            memory_bytes: asked.memory.0.min(policy.call_memory_bytes),
            reuse: asked.reuse && newest.reuse,
            throttle: newest.throttle.named(|| format!("component {}/{component}{project}", self.tenant.name)),
            egress: self.engine.egress.clone(),
            store_id: self.engine.store_id.clone(),
        }
    }

    fn bind_http(&mut self) {
        let (policy, definition) = (&self.policy, &self.workflow.definition);
        let mut secrets = Vec::new();
        for name in &definition.secrets {
            match policy.secrets.get(&**name) {
                Some(secret) => secrets.push((name.clone(), secret.clone())),
                None => self.lacking.push(format!("secret `{name}`")),
            }
        }
        let written = definition.tasks.iter().flat_map(|task| match &task.kind {
            TaskKind::Http(http) => &http.written_origins[..],
            _ => &[],
        });
        let allowed = policy.http_allowance(&AllowList::of(written));
        let grants = HttpGrants { allowed, secrets, timeout: policy.http_timeout, longest_call: policy.longest_call };

        // Only the test kit can give a native activity this name.
        let http: Arc<dyn Activity> = match policy.natives.get("http") {
            Some(mock) => Arc::new(mock.clone()),
            None => Arc::new(HttpActivity::new(grants, self.engine.egress.clone())),
        };
        self.activities.insert("http".into(), http);
    }
}

/// A component and its function.
fn split(activity: &str) -> (&str, &str) {
    activity.split_once('.').unwrap_or((activity, ""))
}
