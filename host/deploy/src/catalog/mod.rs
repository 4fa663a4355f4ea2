//! What a tenant has deployed. It is one stored record, so a deployment appears on every host as a whole.

mod applying;
mod changes;
mod collecting;
mod contents;
mod projects;
mod starts;
mod stopped;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::definition::WorkflowName;
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::event::{Pattern, Router, lifecycle};
use windlass_core::problem::shortened;
use windlass_core::saved::FormatError;
use windlass_core::{Invalid, Time};

pub use self::applying::{Act, Event};
pub use self::changes::{Change, ChangeKind, Subject};
pub use self::collecting::{Freed, Keeping, Stored, Uses};
pub use self::contents::Contents;
pub use self::projects::{Held, PLUGINS, Project};
pub use self::starts::StartUp;
use crate::{PinnedComponent, TenantSettings, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// By `NAMESPACE.NAME`. The last is `latest`: the highest version in the newest deployment that has the name.
    pub workflows: BTreeMap<Arc<str>, Vec<Release>>,
    /// Workflows that only other workflows can still start.
    pub retired: BTreeMap<Arc<str>, Vec<Release>>,
    /// By `NAMESPACE.NAME`: the workflows whose `latest` runs on a schedule.
    pub schedules: BTreeMap<Arc<str>, Scheduled>,
    pub projects: BTreeMap<String, Project>,
    /// The last deployments of each project, oldest first.
    pub log: Vec<Event>,
    /// The deployments that the store has.
    pub stored: BTreeMap<Arc<str>, Stored>,
    /// The digests of the components that the store has.
    pub stored_components: BTreeSet<Arc<str>>,
    /// Their sizes, as far as they are known.
    pub component_sizes: BTreeMap<Arc<str>, u64>,
    /// The host that deployed last had a policy for the tenant.
    pub has_policy: bool,
    /// By `NAMESPACE.NAME`: children begin no sooner than this, while an operator ends those of a workflow that
    /// multiplies.
    pub held_children: BTreeMap<Arc<str>, Time>,
    /// What every host gives the tenant, without the values of secrets.
    pub settings: Option<TenantSettings>,
    /// Those values, encrypted.
    pub sealed_secrets: BTreeMap<String, String>,
    /// Present once the tenant is being deleted.
    pub deletion: Option<Deletion>,
    /// From format 1, which knew no projects. Reading moves them to one.
    components: BTreeMap<String, PinnedComponent>,
    /// From format 1, until its deployments are in `stored`.
    patterns: BTreeSet<Pattern>,
}

/// How far a tenant's deletion has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deletion {
    /// At first only what it had stored.
    pub usage: Usage,
    /// Its work has stopped, and `usage` is final.
    pub has_stopped: bool,
    /// Rises with each attempt, which fences the others out.
    pub attempts: u64,
}

/// One version of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: WorkflowName,
    pub deployment: Arc<str>,
    pub deployed_at: Time,
    #[serde(default = "projects::earlier")]
    pub project: String,
    /// The digest of its text.
    #[serde(default)]
    pub text: Arc<str>,
    /// The components that it calls.
    #[serde(default)]
    pub calls: Vec<String>,
    /// Its project has gone on to other versions.
    #[serde(default)]
    pub is_superseded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scheduled {
    pub release: Release,
    /// In format 1, the name of the bundle that brought it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bundle: Option<String>,
    /// When it fires, for people and to compare.
    #[serde(default)]
    pub trigger: String,
    /// An operator has ended it.
    #[serde(default)]
    pub is_stopped: bool,
}

/// `NAMESPACE.NAME`
pub fn label(name: &WorkflowName) -> Arc<str> {
    format!("{}.{}", name.namespace, name.name).into()
}

impl Catalog {
    pub fn register(tenant: &str) -> String {
        format!("catalog/{tenant}")
    }

    /// # Errors
    /// If it is damaged or of a newer format.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut catalog: Self = crate::decode_document(bytes)?;
        for (name, pinned) in std::mem::take(&mut catalog.components) {
            let earlier = catalog.projects.entry(projects::earlier()).or_default();
            earlier.components.insert(name, Held { pinned, lender: None, is_removed: false });
        }
        Ok(catalog)
    }

    /// The same tenant's, with nothing left to start.
    pub fn for_deletion(self, deletion: Deletion) -> Self {
        Self { settings: self.settings, deletion: Some(deletion), ..Self::default() }
    }

    /// The release with this exact version, or the `latest`.
    pub fn release(&self, name: &WorkflowName) -> Option<&Release> {
        pick(self.workflows.get(&label(name))?, &name.version)
    }

    /// The same among those that are retired.
    pub fn retired_release(&self, name: &WorkflowName) -> Option<&Release> {
        pick(self.retired.get(&label(name))?, &name.version)
    }

    /// What an instance of this version migrates to: the same version if the newest deployment has it, or else `latest`.
    pub fn successor(&self, name: &WorkflowName) -> Option<&Release> {
        let releases = self.workflows.get(&label(name))?;
        let latest = releases.last()?;
        pick(releases, &name.version).filter(|same| same.deployment == latest.deployment).or(Some(latest))
    }

    /// The event filters of every deployment that an instance may still run.
    pub fn patterns(&self) -> BTreeSet<&Pattern> {
        self.stored.values().flat_map(|stored| &stored.patterns).chain(&self.patterns).collect()
    }

    /// Finds `NAME`, `NAMESPACE.NAME`, or either with `@VERSION`.
    pub fn find(&self, reference: &str) -> Result<&Release, Invalid> {
        let (name, version) = reference.split_once('@').unwrap_or((reference, WorkflowName::LATEST));
        let name = &windlass_core::code::as_name(name)[..];
        let bare = |label: &'_ str| label.split_once('.').is_some_and(|(_, bare)| bare == name);
        let mut found = self.workflows.iter().filter(|(label, _)| &***label == name || bare(label));
        let release = match (found.next(), found.next()) {
            (Some((label, releases)), None) => pick(releases, version).ok_or_else(|| {
                let versions = listed(releases.iter().map(|release| &release.name.version));
                format!("`{label}` has no version `{}`; it has {versions}", shortened(version, 100))
            }),
            (Some((first, _)), Some((second, _))) => {
                Err(format!("`{name}` could be `{first}` or `{second}`; name the namespace too"))
            }
            (None, _) => {
                let names = || self.workflows.values().filter_map(|releases| Some(releases.last()?.name.name.as_str()));
                let help = nearest(name, names())
                    .map_or_else(|| format!("deployed: {}", listed(names())), |near| format!("did you mean `{near}`?"));
                Err(format!("no workflow `{}`; {help}", shortened(name, 100)))
            }
        };
        release.map_err(Invalid::new)
    }
}

fn pick<'a>(releases: &'a [Release], version: &str) -> Option<&'a Release> {
    releases.iter().rfind(|release| version == WorkflowName::LATEST || release.name.version == version)
}

/// One version of a catalog, ready for use.
#[derive(Default)]
pub struct CatalogView {
    pub version: u64,
    pub catalog: Catalog,
    pub router: Router,
    /// How many expressions the router has.
    pub routing_expressions: usize,
    /// The types of lifecycle event that some workflow listens for.
    pub lifecycle_types: BTreeSet<Arc<str>>,
}

impl CatalogView {
    pub fn new(version: u64, catalog: Catalog) -> Self {
        let patterns = catalog.patterns();
        let types = patterns.iter().filter_map(|pattern| pattern.event_type.clone());
        let lifecycle_types = types.filter(|event_type| event_type.starts_with(lifecycle::PREFIX)).collect();
        let routing_expressions = patterns.iter().map(|pattern| pattern.sources.len()).sum();
        Self { version, router: Router::new(patterns), routing_expressions, lifecycle_types, catalog }
    }
}
