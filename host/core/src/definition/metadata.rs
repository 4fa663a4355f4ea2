//! What `document.metadata` says about a workflow's instances.

use std::sync::Arc;

use super::Template;

/// The keys of `document.metadata` that are not about its schedule.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// `onFault` is `suspend`.
    pub suspend_on_fault: bool,
    /// `labels`
    pub labels: Vec<(Arc<str>, Template)>,
    /// `queries`
    pub queries: Vec<(Arc<str>, Template)>,
    /// `queue`
    pub queue: Option<Queue>,
    /// Present if the workflow is written in code.
    pub code: Option<CodeSource>,
}

/// How many instances with the same key run at once.
#[derive(Clone, Debug)]
pub struct Queue {
    /// Evaluated on the input.
    pub key: Template,
    /// At least 1.
    pub concurrency: u32,
}

/// Where the body of a workflow in code is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSource {
    /// The component.
    pub component: Arc<str>,
    /// What the component calls the workflow.
    pub workflow: Arc<str>,
}
