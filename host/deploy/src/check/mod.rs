//! Everything that can refuse a bundle, found at once and before anything is written.

mod code;
mod dependents;
mod openapi;
mod references;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use windlass_activity::components::{Compiled, Requester, Sandboxes};
use windlass_core::definition::WorkflowName;
use windlass_core::load::{self, Target};
use windlass_core::problem::shortened;
use windlass_core::{Diagnostic, Time};

use crate::catalog::{Catalog, Contents, PLUGINS, label};
use crate::{Bundle, Error, Manifest, PinnedComponent, Result, Source, TenantPolicy};

/// The workflows, and the components, of one bundle.
const MOST_FILES: usize = 2000;
const MOST_REFUSALS_PER_FILE: usize = 100;

/// What a tenant has stored.
#[async_trait]
pub trait Shelf: Send + Sync {
    async fn manifest(&self, digest: &Arc<str>) -> Result<Arc<Manifest>>;

    async fn component(&self, digest: &Arc<str>) -> Result<Arc<dyn Compiled>>;
}

/// A bundle that can be deployed.
pub struct Checked {
    pub project: String,
    pub bundle: Bundle,
    pub digest: Arc<str>,
    pub manifest: Manifest,
    pub contents: Contents,
    /// The digest of what the bundle itself brings.
    pub files: Arc<str>,
    /// For each component that it calls and does not bring, the project that has it.
    pub borrowed: BTreeMap<String, String>,
    /// Deployments in force that get its components, by their old digests.
    pub upgraded: BTreeMap<Arc<str>, Manifest>,
    /// The bytes of its components, by digest.
    pub component_bytes: BTreeMap<Arc<str>, Bytes>,
}

pub struct Checker<'a> {
    pub tenant: &'a Arc<str>,
    pub policy: &'a TenantPolicy,
    pub catalog: &'a Catalog,
    pub sandboxes: &'a dyn Sandboxes,
    /// Absent if the catalog is empty.
    pub shelf: Option<&'a dyn Shelf>,
    pub now: Time,
    /// What no granted folder may overlap.
    pub protected: &'a [PathBuf],
}

/// The components that a bundle's workflows can call, by name; absent for one that is refused.
type Components = BTreeMap<String, Option<Arc<dyn Compiled>>>;

/// A check under way.
#[derive(Default)]
struct Findings {
    refusals: Vec<Diagnostic>,
    manifest: Manifest,
    components: Components,
    component_bytes: BTreeMap<Arc<str>, Bytes>,
    borrowed: BTreeMap<String, String>,
}

impl Checker<'_> {
    /// # Errors
    /// [`Error::Refused`], with all the reasons, or if the store fails.
    pub async fn check(&self, bundle: Bundle) -> Result<Checked> {
        if bundle.workflows.len().max(bundle.components.len()) > MOST_FILES {
            return Err(Diagnostic::new(format!(
                "a deployment can have {MOST_FILES} workflows and as many components"
            ))
            .into());
        }
        bundle.name.as_deref().map_or(Ok(()), crate::names::check_project)?;
        let mut findings = Findings::default();
        self.check_components(&bundle, &mut findings).await;
        findings.manifest.workers.clone_from(&bundle.workers);
        findings.refusals.extend(references::unusable_workers(&bundle, &findings.components));

        let mut sources = bundle.workflows.clone();
        sources.extend(self.workflows_in_code(&bundle, &mut findings));
        let loaded = load_all(sources).await?;
        let (loaded, operations) = openapi::look_up(loaded, &bundle).await?;
        findings.manifest.operations = operations;
        findings.refusals.extend(code::rivals_of_files(&loaded));
        let names: Vec<_> = loaded.iter().filter_map(|(_, loaded)| loaded.name.clone()).collect();
        let project = self.catalog.project_of(&bundle, &names);
        let texts = loaded.iter().filter_map(|(source, loaded)| Some((loaded.name.clone()?, source.text.clone())));
        findings.manifest.workflows = texts.collect();
        findings.manifest.workflows.sort();
        let files = findings.manifest.digest();

        self.borrow_components(&project, &bundle, &loaded, &mut findings).await?;
        self.check_workflows(&project, &bundle, &loaded, &names, &mut findings);
        let upgraded = self.upgrade_dependents(&project, &bundle, &names, &mut findings).await?;
        let Findings { refusals, manifest, component_bytes, borrowed, .. } = findings;
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        let contents = Contents::of(&manifest, loaded.iter().filter_map(|(_, loaded)| loaded.definition.as_ref()));
        Ok(Checked {
            project,
            bundle,
            digest: manifest.digest(),
            manifest,
            contents,
            files,
            borrowed,
            upgraded,
            component_bytes,
        })
    }

    async fn check_components(&self, bundle: &Bundle, findings: &mut Findings) {
        let requester = Requester { tenant: self.tenant.clone(), is_trusted: self.policy.is_operator };
        for (name, component) in &bundle.components {
            let subject = format!("component `{}`", shortened(name, 100));
            for (cause, help) in self.check_settings(name, &component.settings).await {
                findings.refusals.push(component.located(Diagnostic::new(format!("{subject} {cause}")).help(help)));
            }
            match component.compile(&subject, self.sandboxes, &requester).await {
                Ok((digest, compiled)) => {
                    if let Some((cause, help)) = self.check_imports(compiled.interface(), &component.settings) {
                        findings
                            .refusals
                            .push(component.located(Diagnostic::new(format!("{subject} {cause}")).help(help)));
                    }
                    findings.component_bytes.insert(digest.clone(), component.bytes.clone());
                    findings
                        .manifest
                        .components
                        .insert(name.clone(), PinnedComponent { digest, settings: component.settings.clone() });
                    findings.components.insert(name.clone(), Some(compiled));
                }
                Err(refusal) => {
                    findings.refusals.push(refusal);
                    findings.components.insert(name.clone(), None);
                }
            }
        }
    }

    /// Pins the components that the workflows call and an earlier deployment has installed. Code can call any plugin,
    /// and any component of its project.
    async fn borrow_components(
        &self,
        project: &str,
        bundle: &Bundle,
        loaded: &[(Source, load::Loaded)],
        findings: &mut Findings,
    ) -> Result<()> {
        let Some(shelf) = self.shelf else { return Ok(()) };
        let references = loaded.iter().flat_map(|(_, loaded)| &loaded.references);
        let mut called: BTreeSet<_> = references
            .filter_map(|reference| match &reference.target {
                Target::Activity { name, .. }
                    if !self.policy.natives.contains_key(&**name) && !bundle.workers.contains_key(&**name) =>
                {
                    Some(name.split_once('.')?.0)
                }
                _ => None,
            })
            .collect();
        if loaded.iter().any(|(_, loaded)| loaded.definition.as_ref().is_some_and(|definition| definition.is_code())) {
            let installed = [PLUGINS, project].into_iter().flat_map(|holder| self.catalog.current_components(holder));
            called.extend(installed.map(|(name, _)| name.as_str()));
        }
        for name in called.into_iter().filter(|name| !bundle.components.contains_key(*name)) {
            let Some((lender, pinned)) = self.catalog.lender(project, bundle, name) else { continue };
            findings.components.insert(name.into(), Some(shelf.component(&pinned.digest).await?));
            findings.manifest.components.insert(name.into(), pinned.clone());
            findings.borrowed.insert(name.into(), lender.into());
        }
        Ok(())
    }

    fn check_workflows(
        &self,
        project: &str,
        bundle: &Bundle,
        loaded: &[(Source, load::Loaded)],
        names: &[WorkflowName],
        findings: &mut Findings,
    ) {
        // What a whole project no longer has is about to go.
        let stays = |owner: &str| owner != project || !bundle.is_whole();
        let releases = self.catalog.workflows.values().flatten();
        let releases = releases
            .filter(|release| stays(&release.project) || names.iter().any(|name| label(name) == label(&release.name)));
        let known: Vec<_> = names.iter().chain(releases.map(|release| &release.name)).collect();

        let mut files = BTreeMap::new();
        for (source, loaded) in loaded {
            let unmet = loaded.references.iter().filter_map(|reference| {
                let checked = self.check_reference(&reference.target, loaded.definition.as_ref(), findings, &known);
                Some(checked.err()?.at(&source.file, reference.position))
            });
            let mut found: Vec<_> =
                loaded.diagnostics.iter().cloned().chain(unmet.take(MOST_REFUSALS_PER_FILE)).collect();
            found.sort_by_key(|diagnostic| diagnostic.position);
            findings.refusals.append(&mut found);

            let Some(name) = &loaded.name else { continue };
            if let Some(first) = files.insert(name, &source.file) {
                let twice = Diagnostic::new(format!("workflow `{name}` is also defined in {first}"));
                findings.refusals.push(twice.at(&source.file, None).help("give one of them another name or version"));
            }
            if let Some(owner) = self.catalog.rival_owner(project, name, &findings.manifest.wording(name)) {
                let taken = Diagnostic::new(format!("workflow `{}` belongs to the project `{owner}`", label(name)));
                let help = "give it another name or namespace, or undeploy the other one first";
                findings.refusals.push(taken.at(&source.file, None).help(help));
            }
        }
    }
}

async fn off_the_async_threads<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Diagnostic::new(format!("loading failed: {error}")).into())
}

async fn load_all(sources: Vec<Source>) -> Result<Vec<(Source, load::Loaded)>> {
    let load = |source: Source| {
        let loaded = load::load(&source.file, &source.text);
        (source, loaded)
    };
    off_the_async_threads(move || sources.into_iter().map(load).collect()).await
}
