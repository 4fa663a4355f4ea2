//! What a tenant has deployed. It is one stored record, so a deployment appears on every host as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::Time;
use windlass_core::definition::WorkflowName;
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::event::{Pattern, Router, lifecycle};
use windlass_core::problem::shortened;

use super::Checked;
use super::manifest::PinnedComponent;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Catalog {
    /// By `NAMESPACE.NAME`. The last is `latest`: the highest version in the newest deployment that has the name.
    pub workflows: BTreeMap<Arc<str>, Vec<Release>>,
    /// The newest of each name. Its grants bound those of older ones, and its throttle holds for them too.
    pub components: BTreeMap<String, PinnedComponent>,
    /// Of every deployment so far, since an instance of any may still listen.
    pub patterns: BTreeSet<Pattern>,
    /// By `NAMESPACE.NAME`: the workflows whose `latest` runs on a schedule.
    pub schedules: BTreeMap<Arc<str>, Scheduled>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Release {
    pub name: WorkflowName,
    pub deployment: Arc<str>,
    pub deployed_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scheduled {
    pub release: Release,
    /// The name of the bundle that brought it.
    pub bundle: Option<String>,
}

pub(crate) fn label(name: &WorkflowName) -> Arc<str> {
    format!("{}.{}", name.namespace, name.name).into()
}

impl Catalog {
    pub fn register(tenant: &str) -> String {
        format!("catalog/{tenant}")
    }

    /// The same deployment again changes nothing.
    pub fn add(&mut self, checked: &Checked, now: Time) {
        let mut definitions: Vec<_> = checked.definitions.iter().collect();
        definitions.sort_by_cached_key(|definition| semver::Version::parse(&definition.name.version).ok());
        if checked.bundle.name.is_some() && !checked.bundle.without_schedules {
            self.schedules.retain(|_, scheduled| scheduled.bundle != checked.bundle.name);
        }
        for definition in definitions {
            let releases = self.workflows.entry(label(&definition.name)).or_default();
            let old = releases.extract_if(.., |release| release.name == definition.name).next();
            let deployed_at = old.filter(|old| old.deployment == checked.digest).map_or(now, |old| old.deployed_at);
            let release = Release { name: definition.name.clone(), deployment: checked.digest.clone(), deployed_at };
            releases.push(release.clone());
            self.patterns.extend(definition.patterns());
            if !checked.bundle.without_schedules {
                self.schedules.remove(&label(&definition.name));
                let scheduled =
                    definition.schedule.as_ref().map(|_| Scheduled { release, bundle: checked.bundle.name.clone() });
                self.schedules.extend(scheduled.map(|scheduled| (label(&definition.name), scheduled)));
            }
        }
        self.components.extend(checked.manifest.components.clone());
    }

    /// The release with this exact version, or the `latest`.
    pub fn release(&self, name: &WorkflowName) -> Option<&Release> {
        pick(self.workflows.get(&label(name))?, &name.version)
    }

    /// Finds `NAME`, `NAMESPACE.NAME`, or either with `@VERSION`.
    pub fn find(&self, reference: &str) -> Result<&Release, String> {
        let (name, version) = reference.split_once('@').unwrap_or((reference, WorkflowName::LATEST));
        let bare = |label: &'_ str| label.split_once('.').is_some_and(|(_, bare)| bare == name);
        let mut found = self.workflows.iter().filter(|(label, _)| &***label == name || bare(label));
        match (found.next(), found.next()) {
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
        }
    }
}

fn pick<'a>(releases: &'a [Release], version: &str) -> Option<&'a Release> {
    releases.iter().rfind(|release| version == WorkflowName::LATEST || release.name.version == version)
}

/// One version of a catalog, ready for use.
#[derive(Default)]
pub(crate) struct CatalogView {
    pub version: u64,
    pub catalog: Catalog,
    pub router: Router,
    /// The types of lifecycle event that some workflow listens for.
    pub lifecycle_types: BTreeSet<Arc<str>>,
}

impl CatalogView {
    pub fn new(version: u64, catalog: Catalog) -> Self {
        let types = catalog.patterns.iter().filter_map(|pattern| pattern.event_type.clone());
        let lifecycle_types = types.filter(|event_type| event_type.starts_with(lifecycle::PREFIX)).collect();
        Self { version, router: Router::new(&catalog.patterns), lifecycle_types, catalog }
    }
}
