//! Frees the deployments and components that nothing needs.
//!
//! A deployment is first *condemned*, after which no instance of it is created. Only what is still unused at a later
//! look is freed, so that freeing cannot race a start.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::event::Pattern;

use super::Catalog;
use super::projects::earlier;

/// A deployment in the store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    /// Absent for one that was only found there.
    pub project: Option<String>,
    pub keeping: Keeping,
    /// Their digests.
    pub components: BTreeSet<Arc<str>>,
    pub patterns: BTreeSet<Pattern>,
    /// The workflows that it starts, as `NAMESPACE.NAME`.
    pub children: BTreeSet<Arc<str>>,
    pub starts_any_child: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keeping {
    #[default]
    Runnable,
    Condemned,
    /// Its components are gone. Instances that have ended are still shown with its text.
    TextOnly,
}

/// Which deployments instances have.
pub trait Uses {
    /// Whether an unfinished or resumable instance runs something of it.
    fn is_running(&self, deployment: &str) -> bool;

    /// Whether any instance has its text from it.
    fn is_read(&self, deployment: &str) -> bool;
}

/// What a catalog no longer names.
#[derive(Debug, Default)]
pub struct Freed {
    pub deployments: Vec<Arc<str>>,
    pub components: Vec<Arc<str>>,
}

impl Catalog {
    /// Whether an instance of this deployment may be created.
    pub fn can_run(&self, deployment: &str) -> bool {
        match self.stored.get(deployment) {
            Some(stored) => stored.keeping == Keeping::Runnable,
            None => self.has_unlisted_deployments(),
        }
    }

    /// Format 1 did not list what it stored.
    fn has_unlisted_deployments(&self) -> bool {
        self.stored.is_empty()
            || self.projects.contains_key(&earlier())
            || !self.patterns.is_empty()
            || self.log.iter().any(|event| event.project == earlier())
    }

    /// Lists what the store was found to have. `deployments` must be all that the catalog did not list.
    pub fn take_stock(&mut self, deployments: Vec<(Arc<str>, Stored)>, components: impl Iterator<Item = Arc<str>>) {
        for (digest, stored) in deployments {
            self.stored.entry(digest).or_insert(stored);
        }
        self.stored_components.extend(components);
        self.patterns.clear();
    }

    /// Takes each unused deployment one step towards its end. `uses` must have been read after this catalog was.
    pub fn collect(&mut self, uses: &dyn Uses) -> Freed {
        let needed = self.needed(uses);
        self.retired.values_mut().for_each(|releases| releases.retain(|release| needed.contains(&release.deployment)));
        self.retired.retain(|_, releases| !releases.is_empty());

        let mut freed = Freed::default();
        self.stored.retain(|digest, stored| {
            stored.keeping = match stored.keeping {
                Keeping::Runnable | Keeping::Condemned if needed.contains(digest) => Keeping::Runnable,
                Keeping::Runnable => Keeping::Condemned,
                Keeping::Condemned | Keeping::TextOnly => Keeping::TextOnly,
            };
            if stored.keeping == Keeping::TextOnly {
                *stored = Stored { keeping: Keeping::TextOnly, project: stored.project.take(), ..Stored::default() };
            }
            let is_kept = stored.keeping != Keeping::TextOnly || uses.is_read(digest);
            freed.deployments.extend((!is_kept).then(|| digest.clone()));
            is_kept
        });

        let kept: BTreeSet<_> = self.stored.values().flat_map(|stored| &stored.components).collect();
        freed.components = self.stored_components.extract_if(.., |digest| !kept.contains(digest)).collect();
        self.forget_unused_components();
        freed
    }

    fn needed(&self, uses: &dyn Uses) -> BTreeSet<Arc<str>> {
        let states = self.log.iter().flat_map(|event| event.states.values());
        let schedules = self.schedules.values().chain(states.clone().flat_map(|state| &state.schedules));
        let releases = self.workflows.values().flatten().chain(states.flat_map(|state| &state.releases));
        let releases = releases.chain(schedules.map(|scheduled| &scheduled.release));
        let mut needed: BTreeSet<_> = releases.map(|release| release.deployment.clone()).collect();
        needed.extend(self.log.iter().map(|event| event.digest.clone()));
        needed.extend(self.stored.keys().filter(|digest| uses.is_running(digest)).cloned());
        needed.extend(self.holders_of_current_components(&needed));
        loop {
            let callers: Vec<_> = needed.iter().filter_map(|digest| self.stored.get(digest)).collect();
            let is_called = |label: &Arc<str>| {
                callers.iter().any(|caller| caller.starts_any_child || caller.children.contains(label))
            };
            let called = self.retired.iter().filter(|(label, _)| is_called(label)).flat_map(|(_, releases)| releases);
            let more: Vec<_> =
                called.map(|release| release.deployment.clone()).filter(|digest| !needed.contains(digest)).collect();
            if more.is_empty() {
                return needed;
            }
            needed.extend(more);
        }
    }

    /// A plugin stays installed although no workflow calls it.
    fn holders_of_current_components(&self, needed: &BTreeSet<Arc<str>>) -> Vec<Arc<str>> {
        let logged =
            self.log.iter().flat_map(|event| event.states.values()).flat_map(|state| state.components.values());
        let projects = self.projects.keys().filter(|project| **project != earlier());
        let current = projects.flat_map(|project| self.current_components(project)).map(|(_, held)| held);
        let holder = |held: &super::Held| {
            let holders = || self.stored.iter().filter(|(_, stored)| stored.components.contains(&held.pinned.digest));
            let is_held = holders().any(|(digest, _)| needed.contains(digest));
            holders().next().map(|(digest, _)| digest.clone()).filter(|_| !is_held)
        };
        current.chain(logged).filter_map(holder).collect()
    }

    fn forget_unused_components(&mut self) {
        let is_in_use = |project: &str| {
            let is_its = |stored: &Stored| stored.project.as_deref().unwrap_or(&earlier()) == project;
            self.stored.values().any(|stored| stored.keeping != Keeping::TextOnly && is_its(stored))
        };
        let unused: Vec<_> = self.projects.keys().filter(|project| !is_in_use(project)).cloned().collect();
        for name in unused {
            if let Some(project) = self.projects.get_mut(&name) {
                project
                    .components
                    .retain(|_, held| !held.is_removed && self.stored_components.contains(&held.pinned.digest));
            }
        }
        self.projects.retain(|name, project| *name != earlier() || !project.components.is_empty());
    }
}
