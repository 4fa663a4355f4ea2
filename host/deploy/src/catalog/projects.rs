//! Which project a workflow or component belongs to. A deployment changes only its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::definition::WorkflowName;

use super::contents::text_digest;
use super::{Catalog, Release, label};
use crate::bundle::Unnamed;
use crate::{Bundle, PinnedComponent};

/// The project of components that were deployed by themselves. Every other project can call them.
pub const PLUGINS: &str = "(plugins)";

/// The project of all that format 1 had, until other projects deploy it again.
pub(super) fn earlier() -> String {
    "(earlier)".into()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    /// Present if nobody has named it.
    pub(super) unnamed: Option<Unnamed>,
    /// The newest of each name. Its grants bound those of older ones, and its throttle holds for them too.
    pub components: BTreeMap<String, Held>,
    /// The digests of the files that hosts have started with, in the order of their first starts.
    pub(super) starts: Vec<Arc<str>>,
    /// Those that a start deployed last.
    pub(super) last_start: Option<Arc<str>>,
    /// What recent hosts started with.
    pub(super) hosts: Vec<(Arc<str>, Arc<str>)>,
}

/// A component of a project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    #[serde(flatten)]
    pub pinned: PinnedComponent,
    /// The project that it comes from, and follows.
    #[serde(default)]
    pub lender: Option<String>,
    /// Only older instances still have it.
    #[serde(default)]
    pub is_removed: bool,
}

impl Catalog {
    fn kind_of(&self, project: &str) -> Option<Unnamed> {
        self.projects.get(project)?.unnamed
    }

    fn has_a_name(&self, project: &str) -> bool {
        project != earlier() && project != PLUGINS && self.kind_of(project).is_none()
    }

    fn all_releases(&self) -> impl Iterator<Item = &Release> {
        self.workflows.values().chain(self.retired.values()).flatten()
    }

    /// The project that a bundle with these workflows belongs to. It may be new.
    pub fn project_of(&self, bundle: &Bundle, names: &[WorkflowName]) -> String {
        if let Some(name) = &bundle.name {
            return name.clone();
        }
        let kind = bundle.unnamed.unwrap_or(Unnamed::Bundle);
        let shares_a_workflow = |release: &&Release| names.iter().any(|name| label(name) == label(&release.name));
        let shares_a_namespace = |release: &&Release| names.iter().any(|name| name.namespace == release.name.namespace);
        let is_alike = |release: &&Release| self.kind_of(&release.project) == Some(kind);
        let found = match kind {
            _ if !bundle.is_whole() && names.is_empty() => return PLUGINS.into(),
            _ if !bundle.is_whole() => {
                let owner = self.all_releases().filter(|release| release.project != earlier()).find(shares_a_workflow);
                // Components alone are plugins, with the workflows that they export.
                if owner.is_none() && bundle.workflows.is_empty() && kind == Unnamed::Bundle {
                    return PLUGINS.into();
                }
                owner.or_else(|| self.all_releases().filter(is_alike).find(shares_a_namespace))
            }
            Unnamed::Application => self.all_releases().filter(is_alike).find(shares_a_workflow),
            _ => self.all_releases().filter(is_alike).find(shares_a_namespace),
        };
        found.map(|release| release.project.clone()).unwrap_or_else(|| match (kind, names.iter().min()) {
            (Unnamed::Application, Some(first)) => format!("(application with {})", label(first)),
            (Unnamed::Project, Some(first)) => format!("(project in {})", first.namespace),
            (Unnamed::Bundle, Some(first)) => format!("(bundles in {})", first.namespace),
            (_, None) => PLUGINS.into(),
        })
    }

    /// The other named project that has this workflow, with another text.
    pub(crate) fn rival_owner(&self, project: &str, name: &WorkflowName, text: &str) -> Option<&str> {
        let latest = self.workflows.get(&label(name))?.last()?;
        let is_rival =
            latest.project != project && self.has_a_name(&latest.project) && latest.text != text_digest(text);
        is_rival.then_some(&latest.project)
    }

    pub fn current_components(&self, project: &str) -> impl Iterator<Item = (&String, &Held)> {
        let components = self.projects.get(project).into_iter().flat_map(|project| &project.components);
        components.filter(|(_, held)| !held.is_removed)
    }

    fn current_component(&self, project: &str, name: &str) -> Option<&Held> {
        self.projects.get(project)?.components.get(name).filter(|held| !held.is_removed)
    }

    /// The projects, other than those of loose bundles, that bring a component of this name themselves.
    pub(crate) fn projects_with_own(&self, name: &str) -> Vec<&str> {
        let is_a_project = |project: &&String| {
            **project != PLUGINS && **project != earlier() && self.kind_of(project) != Some(Unnamed::Bundle)
        };
        let has_own =
            |project: &&String| self.current_component(project, name).is_some_and(|held| held.lender.is_none());
        self.projects.keys().filter(is_a_project).filter(has_own).map(String::as_str).collect()
    }

    /// Where a bundle gets a component that it does not bring: from its own project, from the plugins, or, for a loose
    /// bundle, from the one project that has it.
    pub(crate) fn lender(&self, project: &str, bundle: &Bundle, name: &str) -> Option<(&str, &PinnedComponent)> {
        let mut holders =
            self.projects.keys().filter_map(|holder| Some((holder.as_str(), self.current_component(holder, name)?)));
        let own = holders.clone().find(|(holder, _)| *holder == project && !bundle.is_whole());
        let plugin = holders.clone().find(|(holder, _)| *holder == PLUGINS);
        let only = || {
            let mut owners = holders.by_ref().filter(|(_, held)| held.lender.is_none());
            owners.next().filter(|_| owners.next().is_none() && bundle.name.is_none() && bundle.unnamed.is_none())
        };
        own.or(plugin).or_else(only).map(|(holder, held)| (held.lender.as_deref().unwrap_or(holder), &held.pinned))
    }

    /// Whether the component `name` of `project` is replaced when `source` deploys one of that name.
    pub(crate) fn follows(&self, project: &str, name: &str, source: &str) -> bool {
        let is_borrowed = |held: &Held| source == PLUGINS || held.lender.as_deref() == Some(source);
        project == source || self.current_component(project, name).is_some_and(is_borrowed)
    }

    /// The project of a deployment's workflow, and its newest component of this name.
    pub fn newest_component(&self, deployment: &str, workflow: &str, name: &str) -> Option<(&str, &PinnedComponent)> {
        let releases = self.workflows.get(workflow).or_else(|| self.retired.get(workflow));
        let owner = releases.and_then(|releases| releases.last()).map(|release| &*release.project);
        let deployer = self.stored.get(deployment).and_then(|stored| stored.project.as_deref());
        let earlier = earlier();
        [owner, deployer, Some(&earlier)].into_iter().flatten().find_map(|project| {
            let (project, found) = self.projects.get_key_value(project)?;
            let held = found.components.get(name)?;
            Some((held.lender.as_deref().unwrap_or(project), &held.pinned))
        })
    }
}
