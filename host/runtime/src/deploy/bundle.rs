//! What is deployed together.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use windlass_core::builder::Workflow;

use super::{Component, Source};
use crate::Result;

/// Workflows with the components that they call. It is deployed as a whole or not at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Bundle {
    pub(crate) workflows: Vec<Source>,
    pub(crate) components: BTreeMap<String, Component>,
    pub(crate) name: Option<String>,
    pub(crate) without_schedules: bool,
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
        Ok(self.source(path.display().to_string(), crate::project::read_text(path)?))
    }

    /// Adds a component, whose functions become `NAME.FUNCTION`.
    #[must_use]
    pub fn component(mut self, name: impl Into<String>, component: Component) -> Self {
        self.components.insert(name.into(), component);
        self
    }

    /// Names it. The next bundle of this name ends the schedules of the workflows that it no longer has.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Leaves all schedules as they are.
    #[must_use]
    pub fn without_schedules(self) -> Self {
        Self { without_schedules: true, ..self }
    }

    /// How many workflows it has, and how many components.
    pub fn size(&self) -> (usize, usize) {
        (self.workflows.len(), self.components.len())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.workflows.is_empty() && self.components.is_empty()
    }

    pub(crate) fn merge(mut self, mut other: Self) -> Self {
        self.workflows.append(&mut other.workflows);
        self.components.append(&mut other.components);
        Self {
            name: other.name.or(self.name),
            without_schedules: self.without_schedules || other.without_schedules,
            ..self
        }
    }
}
