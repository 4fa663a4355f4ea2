//! How an HTTP call proves who is calling.

use super::Loader;
use super::expressions::is_expression;
use super::node::Node;
use crate::definition::Template;

const KINDS: [&str; 3] = ["basic", "bearer", "oauth2"];
const FORM: &str = "authentication: {bearer: {use: my-secret}}";
const OAUTH2_FORM: &str = "oauth2: {authority: 'https://id.example.com', grant: client_credentials, client: {id: shop, secret: '${ $secrets.shop }'}}";

pub(super) struct Authentication {
    pub template: Template,
    /// Of an OAuth2 `authority` that is written out.
    pub origin: Option<String>,
}

impl Loader {
    /// A policy, inline or as `{use: NAME}`.
    pub(super) fn authentication(&mut self, node: &Node) -> Option<Authentication> {
        let Some(name) = node.get("use") else { return self.inline_authentication(node) };
        self.object(node, &["use"], FORM);
        self.text(name, "use: myPolicy")?;
        let policy = self.inline_or_reused(name, "authentications")?;
        self.inline_authentication(&policy)
    }

    pub(super) fn inline_authentication(&mut self, node: &Node) -> Option<Authentication> {
        if let Some(other) = node.get("digest").or_else(|| node.get("oidc")) {
            let help = "use `basic`, `bearer`, or `oauth2` with `grant: client_credentials`";
            self.refuse_key(other, format!("`{}` authentication is not supported", other.key), help);
            return None;
        }
        self.object(node, &KINDS, FORM)?;
        let policy = self.one_of(node, &KINDS, FORM)?;
        let mut origin = None;
        match (policy.get("use"), &*policy.key) {
            (Some(secret), _) => {
                self.object(policy, &["use"], FORM);
                let name = self.text(secret, "use: my-secret")?;
                self.check_secret(secret, name);
            }
            (None, "basic") => {
                self.texts(policy, &["username", "password"], "basic: {username: me, password: '${ $secrets.mine }'}")
            }
            (None, "bearer") => self.texts(policy, &["token"], "bearer: {token: '${ $secrets.mine }'}"),
            (None, _) => origin = self.oauth2(policy),
        }
        Some(Authentication { template: self.with_variables(&["secrets"], |loader| loader.template(node)), origin })
    }

    /// An object of exactly these strings.
    fn texts(&mut self, node: &Node, keys: &[&str], form: &str) {
        if self.object(node, keys, form).is_some() {
            self.required_texts(node, keys, form);
        }
    }

    fn required_texts(&mut self, node: &Node, keys: &[&str], form: &str) {
        for key in keys {
            if let Some(member) = self.required(node, key, form) {
                self.text(member, &format!("{key}: 'some text'"));
            }
        }
    }

    /// Checks a client-credentials policy, and gives the origin of its authority if that is written out.
    fn oauth2(&mut self, node: &Node) -> Option<String> {
        self.members(node, OAUTH2_FORM)?;
        if let Some(grant) = self.required(node, "grant", "grant: client_credentials") {
            self.word(grant, &["client_credentials"])?;
        }
        self.object(
            node,
            &["authority", "grant", "client", "endpoints", "scopes", "audiences", "request"],
            OAUTH2_FORM,
        );
        if let Some(client) = self.required(node, "client", OAUTH2_FORM)
            && self.object(client, &["id", "secret", "authentication"], OAUTH2_FORM).is_some()
        {
            self.required_texts(client, &["id", "secret"], OAUTH2_FORM);
            if let Some(method) = client.get("authentication") {
                self.word(method, &["client_secret_post", "client_secret_basic"]);
            }
        }
        for list in ["scopes", "audiences"].iter().filter_map(|key| node.get(key)) {
            let form = format!("{}: [orders]", list.key);
            for item in self.items(list, &form).unwrap_or_default() {
                self.text(item, &form);
            }
        }
        if let Some(request) = node.get("request")
            && self.object(request, &["encoding"], "request: {encoding: application/json}").is_some()
            && let Some(encoding) = request.get("encoding")
        {
            self.word(encoding, &["application/x-www-form-urlencoded", "application/json"]);
        }
        if let Some(endpoints) = node.get("endpoints") {
            self.oauth2_endpoints(endpoints);
        }
        let authority = self.required(node, "authority", OAUTH2_FORM).filter(|authority| !is_expression(authority))?;
        let url = self.text(authority, "authority: 'https://id.example.com'")?;
        if url.contains(['{', '}']) {
            return self.refuse(authority, "`authority` takes no `{name}`", "write it out, or make it one `${ }`");
        }
        self.written_origin(authority, url)
    }

    fn oauth2_endpoints(&mut self, node: &Node) {
        const FORM: &str = "endpoints: {token: /oauth2/token}";
        self.object(node, &["token", "revocation", "introspection"], FORM);
        for endpoint in node.members().iter().filter(|endpoint| !is_expression(endpoint)) {
            if self.text(endpoint, FORM).is_some_and(|path| path.contains("://")) {
                let message = format!("{} must be a path under `authority`", endpoint.label());
                self.report.add(endpoint.position, message, format!("write `{FORM}`"));
            }
        }
    }
}
