//! Everything that can refuse a bundle, found at once and before anything is written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use windlass_core::Diagnostic;
use windlass_core::definition::{Definition, Template, WorkflowName};
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::load::{self, Target};

use super::manifest::PinnedComponent;
use super::{Bundle, Catalog, ComponentSettings, Manifest};
use crate::TenantPolicy;
use crate::capability::origins::{AllowList, Allowed};
use crate::sandbox::{Compiled, Sandbox};
use crate::units::{Size, Span};

/// The workflows, and the components, of one bundle.
const MOST_FILES: usize = 2000;
const BUILT_IN_CALLS: [&str; 3] = ["http", "persistencePoint", "suspend"];

/// A bundle that can be deployed.
pub(crate) struct Checked {
    pub bundle: Bundle,
    pub definitions: Vec<Definition>,
    pub manifest: Manifest,
    pub encoded: Vec<u8>,
    pub digest: Arc<str>,
}

pub(crate) struct Checker<'a> {
    pub policy: &'a TenantPolicy,
    pub catalog: &'a Catalog,
    pub sandbox: &'a Sandbox,
    pub now: windlass_core::Time,
    /// What no granted folder may overlap.
    pub protected: &'a [PathBuf],
}

/// The components of a bundle by name; absent for one that is refused.
type Components<'a> = BTreeMap<&'a str, Option<Arc<Compiled>>>;

impl Checker<'_> {
    pub async fn check(&self, bundle: Bundle) -> Result<Checked, Vec<Diagnostic>> {
        if bundle.workflows.len().max(bundle.components.len()) > MOST_FILES {
            return Err(vec![Diagnostic::new(format!(
                "a deployment can have {MOST_FILES} workflows and as many components"
            ))]);
        }
        let (mut refusals, mut manifest, mut components) = (Vec::new(), Manifest::default(), Components::new());
        for (name, component) in &bundle.components {
            let subject = format!("component `{}`", windlass_core::problem::shortened(name, 100));
            let exposures = self.check_databases(&component.settings).await;
            let faults = self.check_settings(name, &component.settings).into_iter().chain(exposures);
            refusals.extend(
                faults.map(|(cause, help)| component.located(Diagnostic::new(format!("{subject} {cause}")).help(help))),
            );
            let compiled =
                component.compile(&subject, self.sandbox).await.map_err(|refusal| refusals.push(refusal)).ok();
            let pinned = compiled
                .as_ref()
                .map(|(digest, _)| PinnedComponent { digest: digest.clone(), settings: component.settings.clone() });
            manifest.components.extend(pinned.map(|pinned| (name.clone(), pinned)));
            components.insert(name, compiled.map(|(_, compiled)| compiled));
        }

        let sources = bundle.workflows.clone();
        let loading = tokio::task::spawn_blocking(move || {
            sources.iter().map(|source| load::load(&source.file, &source.text)).collect()
        });
        let loaded: Vec<load::Loaded> =
            loading.await.map_err(|error| vec![Diagnostic::new(format!("loading failed: {error}"))])?;
        let names: Vec<_> = loaded.iter().filter_map(|loaded| loaded.name.clone()).collect();
        let (mut definitions, mut files) = (Vec::new(), BTreeMap::new());
        for (source, loaded) in bundle.workflows.iter().zip(loaded) {
            let mut found = loaded.diagnostics;
            let unmet = loaded.references.iter().filter_map(|reference| {
                Some(
                    self.check_reference(&reference.target, loaded.definition.as_ref(), &components, &names)
                        .err()?
                        .at(&source.file, reference.position),
                )
            });
            found.extend(unmet.take(100));
            found.sort_by_key(|diagnostic| diagnostic.position);
            refusals.append(&mut found);
            if let Some((name, first)) =
                loaded.name.and_then(|name| Some((name.clone(), files.insert(name, &source.file)?)))
            {
                let twice = Diagnostic::new(format!("workflow `{name}` is also defined in {first}"));
                refusals.push(twice.at(&source.file, None).help("give one of them another name or version"));
            }
            manifest
                .workflows
                .extend(loaded.definition.iter().map(|definition| (definition.name.clone(), source.text.clone())));
            definitions.extend(loaded.definition);
        }
        if !refusals.is_empty() {
            return Err(refusals);
        }
        manifest.workflows.sort();
        let encoded = super::encode_document(&manifest);
        Ok(Checked { bundle, definitions, manifest, digest: Manifest::digest_of(&encoded), encoded })
    }

    /// What is wrong with a component's name or settings, and the way out.
    fn check_settings(&self, name: &str, settings: &ComponentSettings) -> Vec<(String, String)> {
        let (policy, mut faults) = (self.policy, Vec::new());
        if name.is_empty()
            || name.len() > 64
            || !name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
        {
            faults.push((
                "has a name that no `call` can spell".into(),
                "use up to 64 letters, digits, `-` and `_`".into(),
            ));
        }
        if settings.timeout.0.is_zero() || settings.timeout.0 > policy.longest_call {
            faults.push((
                format!("has a timeout of {}", settings.timeout),
                format!("it must be above 0 and at most {}", Span(policy.longest_call)),
            ));
        }
        if settings.memory.0 > policy.call_memory_bytes {
            faults.push((
                format!("asks for {} of memory", settings.memory),
                format!("the most is {}", Size(policy.call_memory_bytes)),
            ));
        }
        for origin in &settings.allow_http {
            match origin.parse::<Allowed>() {
                Err(cause) => faults.push(("has a wrong entry in `allow-http`".into(), cause)),
                Ok(entry) if !policy.may_grant_origin(&entry) => {
                    faults.push((
                        format!("asks for HTTP to {origin}, which this tenant was not given"),
                        format!("it has {}", listed(policy.origins.iter().flatten())),
                    ));
                }
                Ok(_) => {}
            }
        }
        let unknown = |kind: &str, wanted: &[String], given: Vec<&String>| -> Vec<_> {
            let missing = wanted.iter().filter(|name| !given.contains(name));
            missing
                .map(|name| {
                    (
                        format!("asks for {kind} `{name}`, which the host does not give"),
                        format!("add it under `[{kind}s]`; there is {}", listed(&given)),
                    )
                })
                .collect()
        };
        faults.extend(unknown("secret", &settings.secrets, policy.secrets.keys().collect()));
        faults.extend(unknown("database", &settings.databases, policy.databases.keys().collect()));
        for dir in &settings.dirs {
            let path = dir.path.display();
            if policy.is_operator && !dir.path.is_dir() {
                faults.push((format!("asks for `{path}`, which is no folder"), "create it".into()));
            } else if !policy.dirs.iter().any(|given| given.covers(dir)) {
                faults.push((
                    format!("asks for folder `{path}`, which the host does not give"),
                    "a folder is granted in the host's own settings".into(),
                ));
            } else if let Some(protected) = self.protected.iter().find(|protected| dir.overlaps(protected)) {
                faults.push((
                    format!("asks for folder `{path}`, which overlaps `{}`", protected.display()),
                    "grant a folder apart from the host's own files".into(),
                ));
            }
        }
        faults
    }

    /// A store holds every tenant's instances, so only the operator may have a database that leads to one.
    async fn check_databases(&self, settings: &ComponentSettings) -> Vec<(String, String)> {
        let mut faults = Vec::new();
        let is_asked_for = |name: &String| !self.policy.is_operator && settings.databases.contains(name);
        for (name, database) in self.policy.databases.iter().filter(|(name, _)| is_asked_for(name)) {
            match database.can_use_a_store().await {
                Ok(false) => {}
                Ok(true) => faults.push((
                    format!("asks for database `{name}`, whose role can use the store's schema `windlass`"),
                    "give the tenant a role that is no superuser and has no rights on that schema".into(),
                )),
                Err(cause) => faults.push((
                    format!("asks for database `{name}`, whose role cannot be checked: {cause}"),
                    "deploy again when the database can be reached".into(),
                )),
            }
        }
        faults
    }

    fn check_reference(
        &self,
        target: &Target,
        definition: Option<&Definition>,
        components: &Components<'_>,
        names: &[WorkflowName],
    ) -> Result<(), Diagnostic> {
        match target {
            Target::Activity { name, with } => self.check_call(name, with.as_ref(), components),
            Target::Workflow(child) => self.check_child(child, names),
            Target::Secret(name) if !self.policy.secrets.contains_key(&**name) => {
                Err(Diagnostic::new(format!("no secret `{name}`"))
                    .help(format!("add it under `[secrets]`, which has {}", listed(self.policy.secrets.keys()))))
            }
            Target::Origin(origin) => {
                let written = AllowList::of([origin]);
                let allowed = self.policy.http_allowance(&written);
                let denied = || {
                    Diagnostic::new(format!("HTTP to {origin} is not allowed")).help("add the origin to `[http] allow`")
                };
                written.0.iter().all(|entry| allowed.covers(entry)).then_some(()).ok_or_else(denied)
            }
            Target::Clock => match definition.and_then(|definition| definition.schedule.as_ref()) {
                Some(schedule) if schedule.next_slot(self.now).is_none() => {
                    Err(Diagnostic::new("this schedule will never fire: its last time has passed")
                        .help("correct its year, or remove the schedule"))
                }
                _ => Ok(()),
            },
            Target::Secret(_) | Target::AnyWorkflow => Ok(()),
        }
    }

    fn check_call(&self, name: &str, with: Option<&Template>, components: &Components<'_>) -> Result<(), Diagnostic> {
        if self.policy.natives.contains_key(name) {
            return Ok(());
        }
        let unknown = Diagnostic::new(format!("no activity `{name}`"));
        let (component, function) = name.split_once('.').unwrap_or((name, ""));
        match components.get(component) {
            // Its refusal says enough.
            Some(None) => Ok(()),
            Some(Some(compiled)) if compiled.has(function) => {
                with.map_or(Ok(()), |with| compiled.check_arguments(function, with)).map_err(|cause| {
                    let signature = compiled
                        .interface
                        .functions
                        .iter()
                        .find(|found| function.ends_with(&found.name))
                        .and_then(|found| found.signature.as_ref());
                    let unfit = Diagnostic::new(format!("`with` does not fit `{name}`: {cause}"));
                    signature
                        .into_iter()
                        .fold(unfit, |unfit, signature| unfit.help(format!("it is `{function}{signature}`")))
                })
            }
            Some(Some(compiled)) => {
                let functions = &compiled.interface.functions;
                let unusable =
                    functions.iter().find(|found| found.name == function).and_then(|found| found.unusable.clone());
                let usable = functions.iter().filter(|found| found.unusable.is_none()).map(|found| &found.name);
                Err(unknown.help(unusable.unwrap_or_else(|| format!("`{component}` exports {}", listed(usable)))))
            }
            None => {
                let known = || {
                    components
                        .keys()
                        .copied()
                        .chain(self.policy.natives.keys().map(String::as_str))
                        .chain(BUILT_IN_CALLS)
                        .unique()
                };
                Err(unknown.help(match nearest(component, known()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!(
                        "add its component under `[activities.{component}]` in windlass.toml; there is {}",
                        listed(known())
                    ),
                }))
            }
        }
    }

    fn check_child(&self, child: &WorkflowName, names: &[WorkflowName]) -> Result<(), Diagnostic> {
        let deployed = self.catalog.workflows.values().flatten().map(|release| &release.name);
        let known = || names.iter().chain(deployed.clone());
        let is_named = |name: &&WorkflowName| name.namespace == child.namespace && name.name == child.name;
        if known().filter(is_named).any(|name| child.version == WorkflowName::LATEST || name.version == child.version) {
            return Ok(());
        }
        let near = nearest(&child.name, known().map(|name| name.name.as_str()));
        let similar: Vec<_> =
            known().filter(|name| Some(name.name.as_str()) == near).map(ToString::to_string).collect();
        let help = if similar.is_empty() {
            "put its file beside this one, or list it under `workflows` in windlass.toml".into()
        } else {
            format!("there is {}", listed(similar))
        };
        Err(Diagnostic::new(format!("no workflow `{child}`")).help(help))
    }
}
