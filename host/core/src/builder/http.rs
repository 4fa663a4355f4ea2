//! HTTP requests.

use serde_json::{Value as Json, json};

use super::Step;

activity! {
    /// Sends an HTTP request. The output is the content of the response.
    ///
    /// ```
    /// # use windlass_core::builder::*;
    /// let pet = Http::get("https://pets.example/pets/{id}").query("fields", "name").bearer_secret("pets");
    /// let lookup = Workflow::new("lookup").secret("pets").then(pet);
    /// # assert!(windlass_core::load::load("lookup", &lookup.to_source()).definition.is_some());
    /// ```
    Http
}

impl Http {
    /// A request to `url`, in which `{name}` is a member of the task's input. It may also be one `${ }`.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        let with = json!({"method": method.into(), "endpoint": {"uri": url.into()}});
        Self(Step::new("http", json!({"call": "http", "with": with})))
    }

    /// A GET request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("get", url)
    }

    /// A POST request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("post", url)
    }

    /// A PUT request.
    pub fn put(url: impl Into<String>) -> Self {
        Self::new("put", url)
    }

    /// A PATCH request.
    pub fn patch(url: impl Into<String>) -> Self {
        Self::new("patch", url)
    }

    /// A DELETE request.
    pub fn delete(url: impl Into<String>) -> Self {
        Self::new("delete", url)
    }

    /// Sets a header. An expression here sees `$secrets`.
    pub fn header(self, name: &str, value: impl Into<String>) -> Self {
        self.option(&["with", "headers", name], value.into())
    }

    /// Sets a query parameter.
    pub fn query(self, name: &str, value: impl Into<String>) -> Self {
        self.option(&["with", "query", name], value.into())
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Json>) -> Self {
        self.option(&["with", "body"], body)
    }

    /// Makes the output the whole response, with its status and headers.
    pub fn response(self) -> Self {
        self.option(&["with", "output"], "response")
    }

    /// Makes the output the content in base64.
    pub fn raw(self) -> Self {
        self.option(&["with", "output"], "raw")
    }

    /// Takes a 3xx status as a success.
    pub fn redirect(self) -> Self {
        self.option(&["with", "redirect"], true)
    }

    /// Authenticates with a policy spelled as in YAML, such as `{"oauth2": {…}}`.
    pub fn authentication(self, policy: impl Into<Json>) -> Self {
        self.option(&["with", "endpoint", "authentication"], policy)
    }

    /// Authenticates with a user name and password. Expressions here see `$secrets`.
    pub fn basic(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        self.authentication(json!({"basic": {"username": username.into(), "password": password.into()}}))
    }

    /// Authenticates with a bearer token. An expression here sees `$secrets`.
    pub fn bearer(self, token: impl Into<String>) -> Self {
        self.authentication(json!({"bearer": {"token": token.into()}}))
    }

    /// Authenticates with the bearer token in a secret that the workflow declares.
    pub fn bearer_secret(self, secret: impl Into<String>) -> Self {
        self.authentication(json!({"bearer": {"use": secret.into()}}))
    }
}
