//! Turns the text of a workflow file into a [`Definition`], or into every reason why it is refused.

mod authentication;
mod call;
mod document;
mod endpoint;
mod events;
mod expressions;
mod filters;
mod http;
mod json;
mod metadata;
mod node;
mod openapi;
mod report;
mod retry;
mod reusable;
mod schedule;
mod shape;
mod stray;
mod task;
mod task_list;
#[cfg(test)]
pub(crate) mod tests;
mod yaml;

use std::collections::HashMap;
use std::sync::Arc;

use crate::definition::{Definition, Task, Template, WorkflowName};
use crate::diagnostic::Position;
use crate::expression::Expression;
use crate::{Diagnostic, Value, limits};
pub(crate) use expressions::embedded;
pub use openapi::OperationUse;
use report::Report;
pub(crate) use task_list::pointer;

/// What a workflow file holds.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// Its name, if that much could be read.
    pub name: Option<WorkflowName>,
    /// The workflow, if there are no diagnostics.
    pub definition: Option<Definition>,
    /// Why it is refused, in file order.
    pub diagnostics: Vec<Diagnostic>,
    /// What it needs from outside, in file order, even if it is refused.
    pub references: Vec<Reference>,
}

/// A place where a workflow names something outside its file.
#[derive(Clone, Debug)]
pub struct Reference {
    /// Where.
    pub position: Position,
    /// What.
    pub target: Target,
}

/// Something outside a workflow's file.
#[derive(Clone, Debug)]
pub enum Target {
    /// A component's function or a native activity.
    Activity {
        /// `COMPONENT.FUNCTION` or `NAME`
        name: Arc<str>,
        /// `with`, unless it is absent or has errors.
        with: Option<Template>,
    },
    /// A child whose namespace, name and version are written out.
    Workflow(WorkflowName),
    /// A child that an expression chooses.
    AnyWorkflow,
    /// An entry of `use.secrets`.
    Secret(Arc<str>),
    /// An origin written out in an HTTP call.
    Origin(String),
    /// An operation of an OpenAPI document.
    Operation(Box<OperationUse>),
    /// The origin of such an operation. The loader gives none, since it reads no document.
    Server(String),
    /// The clock, which a `cron` schedule needs to be ahead of.
    Clock,
}

/// Loads a workflow from YAML or JSON. `file` is only for messages.
pub fn load(file: &str, source: &str) -> Loaded {
    load_with(Report::default(), file, source)
}

/// Loads text that some release has deployed. What later releases refuse does not count against it.
///
/// # Errors
/// The first reason why it cannot be read at all.
pub fn load_stored(source: &str) -> Result<Definition, Diagnostic> {
    let Loaded { definition, diagnostics, .. } = load_with(Report::lenient(), "", source);
    definition.ok_or_else(|| diagnostics.into_iter().next().unwrap_or_else(|| Diagnostic::new("it is no workflow")))
}

fn load_with(report: Report, file: &str, source: &str) -> Loaded {
    let mut loader = Loader { report, ..Loader::default() };
    let root = yaml::read(source, limits::DEFINITION_BYTES, &mut loader.report);
    let (name, definition) = root.map_or((None, None), |root| loader.workflow(&root));
    let diagnostics = loader.report.into_diagnostics(file, source);
    loader.references.sort_by_key(|reference| reference.position);
    Loaded {
        name,
        definition: definition.filter(|_| diagnostics.is_empty()),
        diagnostics,
        references: loader.references,
    }
}

/// Reads a YAML or JSON data file. An empty one is `null`.
///
/// # Errors
/// The first fault in the file.
pub fn parse_data(file: &str, source: &str) -> Result<Value, Diagnostic> {
    let mut report = Report::default();
    let root = yaml::read(source, limits::VALUE_BYTES, &mut report);
    match report.into_diagnostics(file, source).into_iter().next() {
        Some(diagnostic) => Err(diagnostic),
        None => Ok(root.map(|root| root.value).unwrap_or_default()),
    }
}

/// Whether the file has a top-level `document` key. A broken file that evidently has one counts, so that it gets
/// reported.
pub fn is_workflow(source: &str) -> bool {
    if let Some(root) = yaml::read(source, limits::DEFINITION_BYTES, &mut Report::default()) {
        return root.get("document").is_some();
    }
    let mut lines = yaml::without_bom(source)
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#') && !line.starts_with(['%', '-']));
    let starts_with_key = |text: &str| {
        let rest = text.trim_start_matches(['"', '\'']).strip_prefix("document");
        rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
    };
    match lines.clone().next().map(str::trim_start) {
        Some(first) if first.starts_with('{') => {
            lines.flat_map(|line| line.split(['{', ','])).any(|part| starts_with_key(part.trim_start()))
        }
        first => first.is_some_and(starts_with_key) || lines.any(starts_with_key),
    }
}

/// One walk over a file. A method that finds a fault reports it and carries on with what it has, so `None` or a
/// stand-in always means that the file is already refused.
#[derive(Default)]
struct Loader {
    report: Report,
    references: Vec<Reference>,
    tasks: Vec<Task>,
    /// The tasks that the file names, which leaves out the implicit ones.
    named_tasks: usize,
    /// How many tasks are around the current one.
    depth: usize,
    /// The variables in scope.
    variables: Vec<Arc<str>>,
    compiled: HashMap<String, Expression>,
    reusable: reusable::Reusable,
    /// The text is that which [`crate::code`] makes for a workflow in code.
    is_code: bool,
}

impl Loader {
    fn refer(&mut self, position: Position, target: Target) {
        self.references.push(Reference { position, target });
    }
}
