//! Operations of OpenAPI documents.

use serde_json::{Value as Json, json};

use super::Step;

activity! {
    /// Calls an operation of an OpenAPI document, which the workflow's bundle must have.
    ///
    /// ```
    /// # use windlass_core::builder::*;
    /// let lookup = Workflow::new("lookup").then(OpenApi::new("pets.yaml", "getPet").parameter("id", "${ .id }"));
    /// # assert!(windlass_core::load::load("lookup", &lookup.to_source()).definition.is_some());
    /// ```
    OpenApi
}

impl OpenApi {
    /// The operation with this id, in the document that the bundle has under `document`.
    pub fn new(document: impl Into<String>, operation_id: impl Into<String>) -> Self {
        let with = json!({"document": {"endpoint": document.into()}, "operationId": operation_id.into()});
        Self(Step::new("openapi", json!({"call": "openapi", "with": with})))
    }

    /// Sets a parameter, or the body.
    pub fn parameter(self, name: &str, value: impl Into<Json>) -> Self {
        self.option(&["with", "parameters", name], value)
    }

    /// Makes the output the whole response, with its status and headers.
    pub fn response(self) -> Self {
        self.option(&["with", "output"], "response")
    }

    /// Makes the output the content in base64.
    pub fn raw(self) -> Self {
        self.option(&["with", "output"], "raw")
    }

    /// Follows redirects.
    pub fn redirect(self) -> Self {
        self.option(&["with", "redirect"], true)
    }

    /// Authenticates with a policy spelled as in YAML, such as `{"bearer": {"use": "pets"}}`.
    pub fn authentication(self, policy: impl Into<Json>) -> Self {
        self.option(&["with", "authentication"], policy)
    }
}
