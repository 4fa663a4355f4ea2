//! What is deployed together.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use windlass_core::builder::Workflow;

use crate::{Component, Result, Source, WorkerSettings};

/// Workflows with the components that they call. It is deployed as a whole or not at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Bundle {
    #[doc(hidden)]
    pub workflows: Vec<Source>,
    #[doc(hidden)]
    pub components: BTreeMap<String, Component>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) workers: BTreeMap<String, WorkerSettings>,
    /// The texts of OpenAPI documents.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub documents: BTreeMap<String, String>,
    pub(crate) name: Option<String>,
    /// It is only some of its project.
    pub(crate) partial: bool,
    /// Where it comes from, if its project has no name.
    pub(crate) unnamed: Option<Unnamed>,
    pub(crate) without_schedules: bool,
}

/// How a project that has no name is told from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unnamed {
    /// A folder with a `windlass.toml`, by its namespaces.
    Project,
    /// What an application gives its runtime, by the names of its workflows.
    Application,
    /// Any other bundle, by its namespaces. It is never all of its project.
    Bundle,
}

impl Bundle {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a workflow built in Rust.
    #[must_use]
    pub fn workflow(self, workflow: Workflow) -> Self {
        self.source(format!("workflow `{}`", workflow.name()), workflow.to_source())
    }

    /// Adds a workflow in YAML or JSON. `file` is only for messages.
    #[must_use]
    pub fn source(mut self, file: impl Into<String>, text: impl Into<String>) -> Self {
        self.workflows.push(Source { file: file.into(), text: text.into() });
        self
    }

    /// Adds the workflow in a YAML or JSON file.
    ///
    /// # Errors
    /// If the file cannot be read as text.
    pub fn file(self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(self.source(path.display().to_string(), crate::files::read_text(path)?))
    }

    /// Adds a component, whose functions become `NAME.FUNCTION`.
    #[must_use]
    pub fn component(mut self, name: impl Into<String>, component: Component) -> Self {
        self.components.insert(name.into(), component);
        self
    }

    /// Adds the OpenAPI document, in JSON or YAML, that workflows name with this `endpoint`. A host fetches none.
    #[must_use]
    pub fn document(mut self, endpoint: impl Into<String>, text: impl Into<String>) -> Self {
        self.documents.insert(endpoint.into(), text.into());
        self
    }

    /// The name of the document that the workflow in `file` means by `endpoint`. It comes before `endpoint` itself,
    /// since workflows in two folders may mean different files by one relative path.
    #[doc(hidden)]
    pub fn document_name(file: &str, endpoint: &str) -> String {
        if endpoint.starts_with("http://") || endpoint.starts_with("https://") {
            return endpoint.into();
        }
        let path = endpoint.strip_prefix("file://").unwrap_or(endpoint);
        Path::new(file).parent().unwrap_or(Path::new("")).join(path).display().to_string()
    }

    /// Declares an activity that workers supply.
    #[must_use]
    pub fn worker(mut self, activity: impl Into<String>, settings: WorkerSettings) -> Self {
        self.workers.insert(activity.into(), settings);
        self
    }

    /// Makes it all of the project with this name. Deploying it removes the workflows and schedules that the project no
    /// longer has, and changes no other project.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Makes it only some of its project, so that deploying it removes nothing.
    #[must_use]
    pub fn partial(self) -> Self {
        Self { partial: true, ..self }
    }

    /// Makes it all of a project's folder that has no name.
    #[doc(hidden)]
    #[must_use]
    pub fn of_unnamed_project(self) -> Self {
        Self { unnamed: Some(Unnamed::Project), ..self }
    }

    /// Makes it all that an application has, unless it says what else it is.
    #[doc(hidden)]
    #[must_use]
    pub fn of_application(self) -> Self {
        Self { unnamed: self.unnamed.or(Some(Unnamed::Application)), ..self }
    }

    /// Whether deploying it removes what it lacks.
    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        (self.name.is_some() || self.unnamed.is_some()) && !self.partial && !self.without_schedules
    }

    /// Leaves all schedules as they are, and removes nothing.
    #[must_use]
    pub fn without_schedules(self) -> Self {
        Self { without_schedules: true, ..self }
    }

    /// How many workflows it has, and how many components.
    pub fn size(&self) -> (usize, usize) {
        (self.workflows.len(), self.components.len())
    }

    /// Whether it has no workflow and no component.
    pub fn is_empty(&self) -> bool {
        self.workflows.is_empty() && self.components.is_empty()
    }

    /// Both bundles as one.
    #[must_use]
    pub fn merge(mut self, mut other: Self) -> Self {
        self.workflows.append(&mut other.workflows);
        self.components.append(&mut other.components);
        self.workers.append(&mut other.workers);
        self.documents.append(&mut other.documents);
        Self {
            name: other.name.or(self.name),
            partial: self.partial || other.partial,
            unnamed: other.unnamed.or(self.unnamed),
            without_schedules: self.without_schedules || other.without_schedules,
            ..self
        }
    }
}
