//! The operations that workflows call, looked up in the documents that their bundle brings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use windlass_activity::origins::AllowList;
use windlass_core::diagnostic::{Position, listed};
use windlass_core::load::{Loaded, OperationUse, Reference, Target};
use windlass_core::openapi::{Document, Operation, Operations};
use windlass_core::problem::shortened;
use windlass_core::{Diagnostic, limits};

use super::{Checker, MOST_REFUSALS_PER_FILE, off_the_async_threads};
use crate::{Bundle, Result, Source};

type Files = Vec<(Source, Loaded)>;

fn uses(loaded: &Loaded) -> impl Iterator<Item = (Position, &OperationUse)> {
    loaded.references.iter().filter_map(|reference| match &reference.target {
        Target::Operation(used) => Some((reference.position, &**used)),
        _ => None,
    })
}

/// Gives each file a diagnostic for each call that does not fit, and a reference to each server.
pub(super) async fn look_up(mut files: Files, bundle: &Bundle) -> Result<(Files, BTreeMap<String, Operations>)> {
    if files.iter().all(|(_, loaded)| uses(loaded).next().is_none()) {
        return Ok((files, BTreeMap::new()));
    }
    let texts = bundle.documents.clone();
    off_the_async_threads(move || {
        let mut shelf = Documents { texts: &texts, read: HashMap::new(), spare_bytes: limits::VALUE_BYTES };
        let mut by_workflow = BTreeMap::new();
        for (source, loaded) in &mut files {
            let operations = shelf.look_up_for(&source.file, loaded);
            if let Some(name) = loaded.name.as_ref().filter(|_| !operations.is_empty()) {
                by_workflow.insert(name.to_string(), operations);
            }
        }
        (files, by_workflow)
    })
    .await
}

/// A bundle's documents. Each is read once, and only if it is used.
struct Documents<'a> {
    texts: &'a BTreeMap<String, String>,
    read: HashMap<&'a str, Result<Document, Diagnostic>>,
    /// For the operations that the deployment stores.
    spare_bytes: usize,
}

impl Documents<'_> {
    fn look_up_for(&mut self, file: &str, loaded: &mut Loaded) -> Operations {
        let mut operations = Operations::new();
        let mut refusals = Vec::new();
        let mut servers = Vec::new();
        for (position, used) in uses(loaded) {
            if refusals.len() >= MOST_REFUSALS_PER_FILE {
                break;
            }
            match self.operation(file, position, used, &mut operations) {
                Ok(operation) => {
                    refusals.extend(misfits(file, used, &operation));
                    servers.push(Reference { position, target: Target::Server(operation.origin()) });
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        loaded.diagnostics.append(&mut refusals);
        loaded.references.append(&mut servers);
        operations
    }

    fn operation(
        &mut self,
        file: &str,
        position: Position,
        used: &OperationUse,
        known: &mut Operations,
    ) -> Result<Arc<Operation>, Diagnostic> {
        if let Some(operation) = known.get(&used.document).and_then(|by_id| by_id.get(&used.id)) {
            return Ok(operation.clone());
        }
        let too_much = || {
            let cause = format!("the deployment's operations are over {} bytes", limits::VALUE_BYTES);
            Diagnostic::new(cause).at(file, used.id_position).help("split it into several projects")
        };
        if self.spare_bytes == 0 {
            return Err(too_much());
        }
        let document = self.document(file, &used.document).map_err(|refusal| refusal.at(file, position))?;
        let operation = Arc::new(document.operation(&used.id).map_err(|refusal| refusal.at(file, used.id_position))?);
        self.spare_bytes = self.spare_bytes.saturating_sub(serde_json::to_vec(&operation).map_or(0, |json| json.len()));
        known.entry(used.document.clone()).or_default().insert(used.id.clone(), operation.clone());
        Ok(operation)
    }

    fn document(&mut self, file: &str, endpoint: &str) -> Result<&Document, Diagnostic> {
        let subject = format!("the document `{}`", shortened(endpoint, 200));
        let found = self.texts.get_key_value(&Bundle::document_name(file, endpoint));
        let Some((name, text)) = found.or_else(|| self.texts.get_key_value(endpoint)) else {
            let help =
                "a host fetches none; `windlass deploy` brings it, as do `Bundle::document` and a bundle's `documents`";
            return Err(Diagnostic::new(format!("the deployment does not bring {subject}")).help(help));
        };
        self.read.entry(name).or_insert_with(|| Document::read(name, text)).as_ref().map_err(|fault| {
            let line = fault.position.map(|place| format!(" at line {}", place.line)).unwrap_or_default();
            let unreadable = Diagnostic::new(format!("{subject} cannot be read{line}: {}", fault.message));
            Diagnostic { help: fault.help.clone(), ..unreadable }
        })
    }
}

fn misfits(file: &str, used: &OperationUse, operation: &Operation) -> Vec<Diagnostic> {
    let Some(given) = &used.parameters else { return Vec::new() };
    let unknown =
        given.iter().filter_map(|(name, position)| Some(operation.check_name(name).err()?.at(file, *position)));
    let unknown: Vec<_> = unknown.take(MOST_REFUSALS_PER_FILE).collect();
    if !unknown.is_empty() {
        // What it lacks is likely what is misspelt.
        return unknown;
    }
    let lacking = operation.check_complete(&given.iter().map(|(name, _)| &**name).collect());
    Vec::from_iter(lacking.err().map(|refusal| refusal.at(file, used.id_position)))
}

impl Checker<'_> {
    /// A server is data, so unlike an origin that a workflow writes out it is never allowed by itself.
    pub(super) fn check_server(&self, origin: &str) -> Result<(), Diagnostic> {
        let allowed = self.policy.http_allowance(&AllowList(Vec::new()));
        let is_mocked = self.policy.natives.contains_key("http");
        if is_mocked || origin.parse().is_ok_and(|url| allowed.check(&url).is_ok()) {
            return Ok(());
        }
        let given = format!("this tenant has {}", listed(self.policy.origins.iter().flatten()));
        let help = self.policy.help("add the origin to `[http] allow`".into(), given);
        Err(Diagnostic::new(format!("HTTP to {origin}, the operation's server, is not allowed")).help(help))
    }
}
