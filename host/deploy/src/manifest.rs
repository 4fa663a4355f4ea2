//! A deployment as it is stored. It never changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::definition::WorkflowName;
use windlass_core::openapi::Operations;

use super::{ComponentSettings, WorkerSettings};

/// A workflow's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// For messages.
    pub file: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// In the order of their names.
    pub workflows: Vec<(WorkflowName, String)>,
    pub components: BTreeMap<String, PinnedComponent>,
    /// The activities that workers supply.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workers: BTreeMap<String, WorkerSettings>,
    /// What its workflows use of OpenAPI documents, by `NAMESPACE.NAME@VERSION`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operations: BTreeMap<String, Operations>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedComponent {
    pub digest: Arc<str>,
    pub settings: ComponentSettings,
}

impl Manifest {
    pub fn register(tenant: &str, digest: &str) -> String {
        format!("deployment/{tenant}/{digest}")
    }

    pub fn component_register(tenant: &str, digest: &str) -> String {
        format!("component/{tenant}/{digest}")
    }

    /// Every save names it, so it is half a SHA-256.
    pub fn digest(&self) -> Arc<str> {
        windlass_activity::components::digest(&crate::encode_document(self))[..32].into()
    }

    /// The name with the exact version, or with the highest for `latest`.
    pub fn find(&self, wanted: &WorkflowName) -> Option<&WorkflowName> {
        let names = self.workflows.iter().map(|(name, _)| name);
        let versions = names.filter(|name| name.namespace == wanted.namespace && name.name == wanted.name);
        let fitting = versions.filter(|name| wanted.version == WorkflowName::LATEST || name.version == wanted.version);
        fitting.max_by_key(|name| semver::Version::parse(&name.version).ok())
    }

    pub fn operations_of(&self, name: &WorkflowName) -> Option<&Operations> {
        self.operations.get(&name.to_string())
    }

    /// A workflow's text with its operations, since a change to either is a change to the workflow.
    pub fn wording(&self, name: &WorkflowName) -> String {
        let operations = self.operations_of(name).and_then(|operations| serde_json::to_string(operations).ok());
        [self.text(name).unwrap_or_default(), &operations.unwrap_or_default()].concat()
    }

    pub fn text(&self, name: &WorkflowName) -> Option<&str> {
        self.workflows.iter().find(|(found, _)| found == name).map(|(_, text)| text.as_str())
    }
}
