//! What the names under `mocks` and `expect.calls` stand for.

use std::collections::{BTreeMap, BTreeSet};

use windlass::project::{Gathered, Project};
use windlass::testing::Outcome;
use windlass::{Bundle, Diagnostic, HostFunction};
use windlass_core::code::as_name;
use windlass_core::definition::WorkflowName;
use windlass_core::diagnostic::{listed, nearest};
use windlass_core::load::{self, Target};
use windlass_core::mock;

const BUILT_IN: [&str; 3] = ["http", "reply", "callback"];

/// What a workflow under test is known to be able to call.
#[derive(Clone, Default)]
pub struct Names {
    activities: BTreeSet<String>,
    /// By `NAMESPACE.NAME`.
    workflows: BTreeMap<String, WorkflowName>,
    /// The workflows that are not only named as children.
    present: BTreeSet<String>,
    /// Components of the project that were not read, and so may have any function.
    unread: BTreeSet<String>,
    /// The components' grants of host functions.
    grants: BTreeSet<String>,
    under_test: String,
}

fn label(name: &WorkflowName) -> String {
    format!("{}.{}", name.namespace, name.name)
}

impl Names {
    /// Components are looked into only if the files do not explain all of `used`.
    pub async fn of(project: &Project, gathered: &Gathered, used: &[&String]) -> Self {
        let bundle = &gathered.bundle;
        let wanted = gathered.wanted_name();
        let mut names = Self { under_test: wanted.split('@').next().unwrap_or_default().into(), ..Self::default() };
        names.activities.extend(BUILT_IN.into_iter().chain(project.workers()).map(String::from));
        names.unread.extend(project.activities().map(|(name, ..)| name.to_owned()));
        names.grants.extend(bundle.components.values().flat_map(|component| component.settings.host_functions.clone()));
        names.add_files(bundle);
        if used.iter().all(|name| names.activities.contains(*name)) {
            return names;
        }
        let mut builder = project.builder();
        for (name, component) in &bundle.components {
            // The run reports one that is refused.
            let Ok(interface) = builder.inspect(component).await else { continue };
            names.unread.remove(name);
            names.activities.extend(interface.functions.iter().map(|function| format!("{name}.{}", function.name)));
            let documents = interface.workflows.iter().flat_map(|found| windlass_core::code::document(name, found));
            documents.for_each(|(_, text)| names.add_workflow(&text));
        }
        names
    }

    pub fn add_files(&mut self, bundle: &Bundle) {
        bundle.workflows.iter().for_each(|source| self.add_workflow(&source.text));
    }

    fn add_workflow(&mut self, text: &str) {
        let loaded = load::load("", text);
        for reference in loaded.references {
            match reference.target {
                Target::Activity { name, .. } => drop(self.activities.insert(name.to_string())),
                Target::Workflow(child) => drop(self.workflows.entry(label(&child)).or_insert(child)),
                _ => {}
            }
        }
        if let Some(name) = loaded.name {
            self.present.insert(label(&name));
            self.workflows.insert(label(&name), name);
        }
    }

    /// The child that `name` stands for. An activity of the same name comes first, unless the prefix says otherwise.
    fn child(&self, name: &str) -> Option<&WorkflowName> {
        if self.activities.contains(name) {
            return None;
        }
        self.workflows.get(&as_name(name.strip_prefix(mock::PREFIX).unwrap_or(name)))
    }

    /// What the test kit calls it.
    pub fn activity(&self, name: &str) -> String {
        self.child(name).map_or_else(|| name.into(), mock::activity_for)
    }

    /// `bundle`, with a stand-in for a mocked child that it lacks.
    pub fn prepare(&self, bundle: Bundle, mocked: &str) -> Result<Bundle, Diagnostic> {
        let Some(child) = self.child(mocked) else { return Ok(bundle) };
        if label(child) == self.under_test {
            let refusal = Diagnostic::new(format!("`{mocked}` is the workflow under test, so it cannot be mocked"));
            return Err(refusal.help("mock the activities and children that it calls"));
        }
        if self.present.contains(&label(child)) {
            return Ok(bundle);
        }
        let version = if child.version == WorkflowName::LATEST { "1.0.0" } else { &child.version };
        let text = mock::stand_in(&WorkflowName { version: version.into(), ..child.clone() });
        Ok(bundle.source(format!("the mock of `{mocked}`"), text))
    }

    /// Why a test cannot mean `name`. Code may call what an application supplies, so being called is enough.
    pub fn objection(&self, name: &str, outcome: &Outcome) -> Option<String> {
        let may_be_unread = name.split_once('.').is_some_and(|(component, _)| self.unread.contains(component));
        let is_known = self.activities.contains(name) || self.child(name).is_some() || may_be_unread;
        let is_granted = self.grants.iter().any(|grant| HostFunction::is_covered(name, grant));
        if is_known || is_granted || outcome.calls_of(name).next().is_some() {
            return None;
        }
        let called = outcome.calls.iter().map(|call| &call.activity);
        let children = self.workflows.keys().filter(|child| **child != self.under_test);
        let known: BTreeSet<_> =
            self.activities.iter().chain(&self.grants).chain(children).chain(called).map(String::as_str).collect();
        let help = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("there is {}", listed(known)),
        };
        Some(format!("no activity or workflow `{name}`; {help}"))
    }
}
