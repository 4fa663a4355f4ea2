//! Deploying, rolling back and undeploying.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::diagnostic::listed;
use windlass_core::{Diagnostic, Time};

use super::projects::earlier;
use super::{Catalog, Held, Keeping, PLUGINS, Project, Release, Scheduled, Stored, label};
use crate::bundle::Unnamed;
use crate::{Checked, Error, Result};

/// How many deployments of a project can be rolled back to.
const KEPT_DEPLOYMENTS: usize = 10;
/// The event filters of one tenant. Each broadcast is tested against them.
const MOST_PATTERNS: usize = 20_000;

/// When something was done, and by whose token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Act {
    pub at: Time,
    pub by: Option<Arc<str>>,
}

/// A deployment that was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub digest: Arc<str>,
    pub project: String,
    #[serde(flatten)]
    pub act: Act,
    /// What each project that it changed had after it.
    pub states: BTreeMap<String, State>,
    pub is_rolled_back: bool,
    /// The digest of what its bundle brought. Absent if it went back to an earlier deployment.
    #[serde(default)]
    pub files: Option<Arc<str>>,
}

/// What a project has in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub releases: Vec<Release>,
    pub components: BTreeMap<String, Held>,
    pub schedules: Vec<Scheduled>,
}

impl Catalog {
    /// The same deployment again changes nothing.
    ///
    /// # Errors
    /// If the tenant would have too many event filters.
    pub fn add(&mut self, checked: &Checked, act: &Act) -> Result<()> {
        self.log_earlier_state(act);
        let project = &checked.project;
        let unnamed = checked.bundle.unnamed.unwrap_or(Unnamed::Bundle);
        let unnamed = Some(unnamed).filter(|_| checked.bundle.name.is_none() && project != PLUGINS);
        self.projects.entry(project.clone()).or_insert_with(|| Project { unnamed, ..Project::default() });
        self.store(&checked.digest, Stored { project: Some(project.clone()), ..checked.contents.stored.clone() });

        let stopped = self.stopped_schedules();
        let mut changed = self.upgrade(checked);
        changed.insert(project.clone());
        changed.extend(self.add_components(checked));
        if checked.bundle.is_whole() {
            self.remove_what_is_gone(checked);
        }
        self.add_workflows(checked, act.at);
        self.keep_stopped(&stopped);
        self.add_to_log(&checked.digest, Some(&checked.files), project, &changed, act);
        self.retire_old_versions(project);
        if self.patterns().len() > MOST_PATTERNS {
            return Err(Diagnostic::new(format!("a tenant can have {MOST_PATTERNS} different event filters")).into());
        }
        Ok(())
    }

    fn store(&mut self, digest: &Arc<str>, stored: Stored) {
        self.stored_components.extend(stored.components.iter().cloned());
        self.stored.insert(digest.clone(), stored);
    }

    /// Points the workflows that get new components to their new deployments. Returns their projects.
    fn upgrade(&mut self, checked: &Checked) -> BTreeSet<String> {
        let mut projects = BTreeSet::new();
        for (old, manifest) in &checked.upgraded {
            let digest = manifest.digest();
            let components = manifest.components.values().map(|pinned| pinned.digest.clone()).collect();
            let stored = self.stored.get(old).cloned().unwrap_or_default();
            self.store(&digest, Stored { components, keeping: Keeping::Runnable, ..stored });
            let scheduled = self.schedules.values_mut().map(|scheduled| &mut scheduled.release);
            for release in
                self.workflows.values_mut().flatten().chain(scheduled).filter(|release| release.deployment == *old)
            {
                release.deployment = digest.clone();
                projects.insert(release.project.clone());
            }
        }
        projects
    }

    /// Returns the projects whose components have changed.
    fn add_components(&mut self, checked: &Checked) -> BTreeSet<String> {
        let source = &checked.project;
        let mut changed = BTreeSet::new();
        for (name, pinned) in &checked.manifest.components {
            let lender = checked.borrowed.get(name).filter(|lender| *lender != source).cloned();
            let is_brought = !checked.borrowed.contains_key(name);
            let follows = |project: &&String| is_brought && *project != source && self.follows(project, name, source);
            let followers: Vec<_> = self.projects.keys().filter(follows).cloned().collect();
            for follower in followers {
                if let Some(held) =
                    self.projects.get_mut(&follower).and_then(|project| project.components.get_mut(name))
                {
                    held.pinned.clone_from(pinned);
                    changed.insert(follower);
                }
            }
            let own = self.projects.entry(source.clone()).or_default();
            own.components.insert(name.clone(), Held { pinned: pinned.clone(), lender, is_removed: false });
        }
        changed
    }

    fn remove_what_is_gone(&mut self, checked: &Checked) {
        let project = &checked.project;
        let workflows = &checked.contents.workflows;
        let has = |release: &Release| workflows.iter().any(|workflow| label(&workflow.name) == label(&release.name));
        self.retire(|release| release.project == *project && project != PLUGINS && !has(release));
        for release in self.workflows.values_mut().flatten().filter(|release| has(release)) {
            release.is_superseded = true;
        }

        // Format 1 knew only which bundle had brought a schedule.
        let former_name = match checked.bundle.unnamed {
            Some(Unnamed::Application) if checked.bundle.name.is_none() => "application",
            _ => checked.bundle.name.as_deref().unwrap_or("project"),
        };
        let is_in_its_namespaces =
            |release: &Release| workflows.iter().any(|workflow| workflow.name.namespace == release.name.namespace);
        self.schedules.retain(|_, scheduled| {
            scheduled.bundle.as_deref() != Some(former_name) || !is_in_its_namespaces(&scheduled.release)
        });

        let own = self.projects.get_mut(project).filter(|_| project != PLUGINS);
        for (name, held) in own.into_iter().flat_map(|project| &mut project.components) {
            held.is_removed = !checked.manifest.components.contains_key(name);
        }
    }

    fn add_workflows(&mut self, checked: &Checked, now: Time) {
        for workflow in &checked.contents.workflows {
            let label = label(&workflow.name);
            let releases = self.workflows.entry(label.clone()).or_default();
            let old = releases.extract_if(.., |release| release.name == workflow.name).next();
            let release = Release {
                name: workflow.name.clone(),
                deployment: checked.digest.clone(),
                deployed_at: old.filter(|old| old.deployment == checked.digest).map_or(now, |old| old.deployed_at),
                project: checked.project.clone(),
                text: workflow.text.clone(),
                calls: workflow.calls.clone(),
                is_superseded: false,
            };
            releases.iter_mut().for_each(|older| older.project.clone_from(&checked.project));
            self.put_in_force(release.clone());
            if checked.bundle.without_schedules {
                continue;
            }
            match workflow.trigger.clone() {
                Some(trigger) => {
                    self.schedules.insert(label, Scheduled { release, bundle: None, trigger, is_stopped: false })
                }
                None => self.schedules.remove(&label),
            };
        }
    }

    /// Makes it the `latest`.
    fn put_in_force(&mut self, release: Release) {
        for shelf in [&mut self.workflows, &mut self.retired] {
            if let Some(releases) = shelf.get_mut(&label(&release.name)) {
                releases.retain(|other| other.name != release.name);
            }
        }
        self.retired.retain(|_, releases| !releases.is_empty());
        self.workflows.entry(label(&release.name)).or_default().push(release);
    }

    fn retire(&mut self, is_over: impl Fn(&Release) -> bool) {
        for (label, releases) in &mut self.workflows {
            let over: Vec<_> = releases.extract_if(.., |release| is_over(release)).collect();
            if !over.is_empty() {
                self.retired.entry(label.clone()).or_default().extend(over);
            }
        }
        self.workflows.retain(|_, releases| !releases.is_empty());
        self.schedules.retain(|label, _| self.workflows.contains_key(label));
    }

    /// A version that a project no longer has can be started for as long as its deployment can be rolled back to.
    fn retire_old_versions(&mut self, project: &str) {
        let logged = self.log.iter().flat_map(|event| event.states.values()).flat_map(|state| &state.releases);
        let logged: BTreeSet<_> = logged.map(|release| release.deployment.clone()).collect();
        self.retire(|release| {
            release.project == project && release.is_superseded && !logged.contains(&release.deployment)
        });
    }

    fn state_of(&self, project: &str) -> State {
        let releases =
            self.workflows.values().flatten().filter(|release| release.project == project && !release.is_superseded);
        let schedules = self.schedules.values().filter(|scheduled| scheduled.release.project == project);
        State {
            releases: releases.cloned().collect(),
            components: self.current_components(project).map(|(name, held)| (name.clone(), held.clone())).collect(),
            schedules: schedules.map(|scheduled| Scheduled { is_stopped: false, ..scheduled.clone() }).collect(),
        }
    }

    /// So that the first deployment after an upgrade can be rolled back too.
    fn log_earlier_state(&mut self, act: &Act) {
        let newest = self.workflows.values().flatten().max_by_key(|release| release.deployed_at);
        if let Some(newest) = newest.filter(|_| self.log.is_empty()).cloned() {
            let act = Act { at: newest.deployed_at.min(act.at), by: None };
            self.add_to_log(&newest.deployment, None, &earlier(), &BTreeSet::from([earlier()]), &act);
        }
    }

    fn add_to_log(
        &mut self,
        digest: &Arc<str>,
        files: Option<&Arc<str>>,
        project: &str,
        changed: &BTreeSet<String>,
        act: &Act,
    ) {
        let is_in_force = |name: &String| self.last_state(name).is_some_and(|state| *state == self.state_of(name));
        if changed.iter().all(is_in_force) {
            return;
        }
        let states = changed.iter().map(|name| (name.clone(), self.state_of(name))).collect();
        self.log.push(Event {
            digest: digest.clone(),
            project: project.into(),
            act: act.clone(),
            states,
            is_rolled_back: false,
            files: files.cloned(),
        });

        let mut counts = BTreeMap::<String, usize>::new();
        let total = self.log.len();
        for (age, event) in self.log.iter_mut().rev().enumerate() {
            event.states.retain(|project, _| {
                let count = counts.entry(project.clone()).or_default();
                *count += 1;
                // Nothing is deployed to what format 1 had, so it ages with the rest.
                *count <= KEPT_DEPLOYMENTS && (*project != earlier() || age + 1 < total || total <= KEPT_DEPLOYMENTS)
            });
        }
        self.log.retain(|event| !event.states.is_empty());
    }

    fn last_state(&self, project: &str) -> Option<&State> {
        self.log.iter().rev().filter(|event| !event.is_rolled_back).find_map(|event| event.states.get(project))
    }

    /// Whether a logged deployment is the newest of its project that was not rolled back.
    pub fn is_in_force(&self, event: &Event) -> bool {
        let last = self.log.iter().rfind(|other| !other.is_rolled_back && other.project == event.project);
        let has_workflows = || event.project != earlier() || !self.state_of(&event.project).releases.is_empty();
        last.is_some_and(|last| std::ptr::eq(last, event)) && has_workflows()
    }

    /// Goes back to the deployment whose digest starts so, or else to the one before the last of `project` or of any.
    /// Returns its digest.
    ///
    /// # Errors
    /// If there is no such deployment.
    pub fn roll_back(&mut self, digest: Option<&str>, project: Option<&str>, act: &Act) -> Result<Arc<str>> {
        if let Some(digest) = digest {
            return self.return_to(digest, act);
        }
        let is_meant = |event: &Event| !event.is_rolled_back && project.is_none_or(|project| event.project == project);
        let nothing = || Error::Conflict("there is no earlier deployment to go back to".into());
        let last = self.log.iter().rposition(is_meant).ok_or_else(nothing)?;
        self.log[last].is_rolled_back = true;
        let undone = self.log[last].clone();

        let is_before = |event: &&Event| !event.is_rolled_back && event.states.contains_key(&undone.project);
        let shares_a_workflow = |event: &&Event| {
            let mut own = undone.states.values().flat_map(|state| &state.releases).map(|release| label(&release.name));
            let theirs = || event.states.values().flat_map(|state| &state.releases);
            !event.is_rolled_back && own.any(|own| theirs().any(|release| label(&release.name) == own))
        };
        let earlier_events = || self.log[..last].iter().rev();
        let target = earlier_events()
            .find(is_before)
            .or_else(|| earlier_events().find(shares_a_workflow))
            .cloned()
            .ok_or_else(nothing)?;
        for project in undone.states.keys() {
            // Another project had the workflows before.
            let state = self
                .last_state(project)
                .or_else(|| target.states.get(&target.project).filter(|_| *project == undone.project));
            self.restore(project, &state.cloned().unwrap_or_default());
        }
        Ok(target.digest)
    }

    fn return_to(&mut self, digest: &str, act: &Act) -> Result<Arc<str>> {
        let mut fitting = self.log.iter().rev().filter(|event| !digest.is_empty() && event.digest.starts_with(digest));
        let Some(event) = fitting.next() else {
            let known = listed(self.log.iter().rev().map(|event| &event.digest[..12]));
            return Err(Error::NotFound(format!("no deployment `{digest}` to go back to; there is {known}")));
        };
        if fitting.any(|other| other.digest != event.digest) {
            return Err(Error::Invalid(format!("several deployments start with `{digest}`")));
        }
        let Some(state) = event.states.get(&event.project).filter(|_| event.project != PLUGINS).cloned() else {
            return Err(Error::Conflict("that deployment is of components alone; deploy them again".into()));
        };
        let (digest, project) = (event.digest.clone(), event.project.clone());
        self.restore(&project, &state);
        self.add_to_log(&digest, None, &project, &BTreeSet::from([project.clone()]), act);
        Ok(digest)
    }

    fn restore(&mut self, project: &str, state: &State) {
        let stopped = self.stopped_schedules();
        let labels: BTreeSet<_> = state.releases.iter().map(|release| label(&release.name)).collect();
        self.retire(|release| release.project == project || labels.contains(&label(&release.name)));
        for release in &state.releases {
            self.put_in_force(Release { project: project.into(), ..release.clone() });
        }
        for scheduled in &state.schedules {
            let label = label(&scheduled.release.name);
            let release = Release { project: project.into(), ..scheduled.release.clone() };
            self.schedules.insert(
                label.clone(),
                Scheduled { release, is_stopped: stopped.contains_key(&label), ..scheduled.clone() },
            );
        }
        let components = &mut self.projects.entry(project.into()).or_default().components;
        components.values_mut().for_each(|held| held.is_removed = true);
        components.extend(state.components.clone());
    }

    /// Removes a workflow for new starts: one version if `reference` names one, or else all.
    ///
    /// # Errors
    /// If there is no such workflow.
    pub fn undeploy(&mut self, reference: &str) -> Result<()> {
        let name = self.find(reference).map_err(|cause| Error::NotFound(cause.to_string()))?.name.clone();
        let is_meant = |release: &Release| {
            if reference.contains('@') { release.name == name } else { label(&release.name) == label(&name) }
        };
        self.schedules.retain(|_, scheduled| !is_meant(&scheduled.release));
        self.retire(is_meant);
        Ok(())
    }

    /// Removes a component that was deployed by itself, and the workflows that it exports.
    ///
    /// # Errors
    /// If there is no such plugin, or a workflow in force calls it.
    pub fn remove_plugin(&mut self, name: &str) -> Result<()> {
        let borrows_it = |project: &str| {
            self.current_components(project).any(|(held, from)| held == name && from.lender.as_deref() == Some(PLUGINS))
        };
        let callers = self
            .workflows
            .values()
            .flatten()
            .filter(|release| release.calls.iter().any(|called| called == name) && borrows_it(&release.project));
        let callers: BTreeSet<_> = callers.map(|release| label(&release.name)).collect();
        if !callers.is_empty() {
            return Err(Error::Conflict(format!(
                "plugin `{name}` is called by {}; undeploy or change that first",
                listed(callers)
            )));
        }
        let plugin = self.projects.get_mut(PLUGINS).and_then(|plugins| plugins.components.get_mut(name));
        plugin
            .filter(|held| !held.is_removed)
            .ok_or_else(|| Error::NotFound(format!("no plugin `{name}`")))?
            .is_removed = true;
        let namespace = windlass_core::code::as_name(name);
        let is_its_own = |release: &Release| release.project == PLUGINS && *release.name.namespace == namespace;
        self.schedules.retain(|_, scheduled| !is_its_own(&scheduled.release));
        self.retire(is_its_own);
        Ok(())
    }
}
