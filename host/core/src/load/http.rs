//! `call: http`.

use std::sync::Arc;

use super::Loader;
use super::expressions::{is_expression, object_template};
use super::node::Node;
use super::report::quoted;
use crate::Value;
use crate::definition::{HttpCall, Template};

const FORM: &str = "with: {method: get, endpoint: 'https://example.com/pets/{id}'}";
const REQUEST_KEYS: [&str; 5] = ["method", "query", "body", "output", "redirect"];

/// Whether `text` can be a method or the name of a header.
fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

impl Loader {
    pub(super) fn http(&mut self, task: &Node) -> Option<HttpCall> {
        let with = self.required(task, "with", FORM)?;
        self.object(with, &[&REQUEST_KEYS[..], &["endpoint", "headers"]].concat(), FORM)?;
        let request = self.request(with);
        let mut credentials = Vec::new();
        if let Some(headers) = with.get("headers").and_then(|headers| self.headers(headers)) {
            credentials.push(("headers".into(), headers));
        }
        let mut uri = self.required(with, "endpoint", FORM)?;
        let mut authority = None;
        if uri.is_object() {
            self.object(uri, &["uri", "authentication"], FORM);
            if let Some(authentication) = uri.get("authentication").and_then(|node| self.authentication(node)) {
                credentials.push(("authentication".into(), authentication.template));
                authority = authentication.origin;
            }
            uri = self.required(uri, "uri", "endpoint: {uri: 'https://example.com/pets'}")?;
        }
        let (endpoint, origin) = self.endpoint(uri)?;
        let mut written_origins: Vec<_> = origin.into_iter().chain(authority).collect();
        written_origins.dedup();
        let credentials = (!credentials.is_empty()).then(|| Arc::new(object_template(credentials)));
        Some(HttpCall { endpoint, openapi: None, request, credentials, written_origins })
    }

    fn request(&mut self, with: &Node) -> Template {
        if let Some(method) = self.required(with, "method", FORM).filter(|method| !is_expression(method))
            && let Some(name) = self.text(method, "method: get").filter(|name| !is_token(name))
        {
            self.report.add(method.position, format!("{} is not an HTTP method", quoted(name)), "write `method: get`");
        }
        self.request_options(with, &REQUEST_KEYS)
    }

    /// An object with those of `keys` that `with` has.
    pub(super) fn request_options(&mut self, with: &Node, keys: &[&str]) -> Template {
        if let Some(output) = with.get("output") {
            self.word(output, &["content", "response", "raw"]);
        }
        self.flag(with, "redirect");
        let given = with.members().iter().filter(|member| keys.contains(&&*member.key));
        let members = given.filter_map(|member| {
            let template = if &*member.key == "query" { self.arguments(member)? } else { self.template(member) };
            Some((member.key.clone(), template))
        });
        object_template(members.collect())
    }

    fn headers(&mut self, node: &Node) -> Option<Template> {
        for header in node.members() {
            if !is_token(&header.key) {
                let message = format!("{} cannot name a header", header.label());
                self.refuse_key(header, message, "use ASCII letters, digits and hyphens");
            }
            if matches!(header.value, Value::Null | Value::Array(_) | Value::Object(_)) {
                self.text(header, "Accept: application/json");
            }
        }
        self.with_variables(&["secrets"], |loader| loader.arguments(node))
    }
}
