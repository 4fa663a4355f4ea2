//! `call: openapi`. The document is read later, by whoever deploys the workflow.

use std::sync::Arc;

use super::expressions::{is_expression, object_template};
use super::node::Node;
use super::report::quoted;
use super::{Loader, Target};
use crate::Value;
use crate::definition::{Endpoint, HttpCall, OpenApiCall, Template};
use crate::diagnostic::Position;

const FORM: &str = "with: {document: {endpoint: pets.yaml}, operationId: getPet, parameters: {id: 7}}";
const KEYS: [&str; 6] = ["document", "operationId", "parameters", "authentication", "output", "redirect"];

/// What a `call: openapi` says of its operation. The reference's own position is that of the document.
#[derive(Clone, Debug)]
pub struct OperationUse {
    /// The document's endpoint, as it is written.
    pub document: String,
    /// `operationId`
    pub id: String,
    /// Where that is written.
    pub id_position: Position,
    /// The names of the parameters, unless one expression gives them all.
    pub parameters: Option<Vec<(Arc<str>, Position)>>,
}

impl Loader {
    pub(super) fn openapi(&mut self, task: &Node) -> Option<HttpCall> {
        let with = self.required(task, "with", FORM)?;
        self.object(with, &KEYS, FORM)?;
        let request = self.request_options(with, &["output", "redirect"]);
        let authentication = with.get("authentication").and_then(|node| self.authentication(node));
        let parameters = match with.get("parameters") {
            Some(node) => self.arguments(node),
            None => Some(Template::Literal(Value::object::<&str>([]))),
        };
        let document = self.required(with, "document", FORM).and_then(|node| self.document_endpoint(node));
        let id_node = self.required(with, "operationId", FORM)?;
        let id = self.written_out(id_node, "operationId: getPet")?.to_owned();
        let (document, position) = document?;
        let parameters = parameters?;

        let names =
            |node: &Node| node.members().iter().map(|member| (member.key.clone(), member.key_position)).collect();
        let named = with.get("parameters").map_or(Some(Vec::new()), |node| node.is_object().then(|| names(node)));
        let used = OperationUse {
            document: document.clone(),
            id: id.clone(),
            id_position: id_node.position,
            parameters: named,
        };
        self.refer(position, Target::Operation(Box::new(used)));

        let written_origins = authentication.iter().filter_map(|policy| policy.origin.clone()).collect();
        let credentials =
            authentication.map(|policy| object_template(vec![("authentication".into(), policy.template)]));
        Some(HttpCall {
            endpoint: Endpoint(Vec::new()),
            openapi: Some(OpenApiCall { document, id, parameters, operation: None }),
            request,
            credentials: credentials.map(Arc::new),
            written_origins,
        })
    }

    fn document_endpoint(&mut self, document: &Node) -> Option<(String, Position)> {
        const FORM: &str = "document: {endpoint: 'https://example.com/openapi.json'}";
        self.object(document, &["name", "endpoint"], FORM)?;
        if let Some(name) = document.get("name") {
            self.text(name, "name: pets");
        }
        let mut node = self.required(document, "endpoint", FORM)?;
        if node.is_object() {
            self.object(node, &["uri", "authentication"], FORM);
            if let Some(authentication) = node.get("authentication") {
                let help = "download the document, and name its file; `with.authentication` is for the operation";
                self.refuse_key(authentication, "a document is fetched with no `authentication`", help);
            }
            node = self.required(node, "uri", FORM)?;
        }
        let endpoint = self.written_out(node, FORM)?;
        let scheme = endpoint.split_once("://").map(|(scheme, _)| scheme);
        if endpoint.contains(['{', '}']) || scheme.is_some_and(|scheme| !["http", "https", "file"].contains(&scheme)) {
            let help = "write out a file's path, or a URL that starts with `https://`, `http://` or `file://`";
            return self.refuse(node, format!("{} names no document", quoted(endpoint)), help);
        }
        Some((endpoint.into(), node.position))
    }

    fn written_out<'n>(&mut self, node: &'n Node, form: &str) -> Option<&'n str> {
        let text = self.text(node, form)?;
        if is_expression(node) || text.is_empty() {
            let help = "the operation is looked up when the workflow is deployed; choose between calls with a `switch`";
            return self.refuse(node, format!("{} must be written out", node.label()), help);
        }
        Some(text)
    }
}
