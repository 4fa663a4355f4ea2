//! A deployment as it is stored. It never changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_core::definition::WorkflowName;

use super::ComponentSettings;

/// A workflow's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    /// For messages.
    pub file: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// In the order of their names.
    pub workflows: Vec<(WorkflowName, String)>,
    pub components: BTreeMap<String, PinnedComponent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PinnedComponent {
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
    pub fn digest_of(encoded: &[u8]) -> Arc<str> {
        crate::sandbox::digest(encoded)[..32].into()
    }

    pub fn text(&self, name: &WorkflowName) -> Option<&str> {
        self.workflows.iter().find(|(found, _)| found == name).map(|(_, text)| text.as_str())
    }
}
