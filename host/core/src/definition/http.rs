//! `call: http`.

use std::sync::Arc;

use super::Template;
use crate::expression::Expression;

/// An HTTP request that the host sends.
#[derive(Clone, Debug)]
pub struct HttpCall {
    /// Where it goes.
    pub endpoint: Endpoint,
    /// An object with those of `method`, `query`, `body`, `output` and `redirect` that the file gives.
    pub request: Template,
    /// An object with those of `headers` and `authentication` that the file gives; absent if it gives neither.
    /// Only here is `$secrets` in scope, and it is evaluated as the request is sent, so none of it is saved.
    ///
    /// `authentication` is spelled as in the file, with a reference to `use.authentications` replaced by its target.
    pub credentials: Option<Arc<Template>>,
    /// The origins written out in the endpoint and in an OAuth2 `authority`, such as `https://psp.example`.
    pub written_origins: Vec<String>,
}

/// A URL in parts, so that data put into it stays data.
#[derive(Clone, Debug)]
pub struct Endpoint(pub Vec<UriPart>);

/// One part of an [`Endpoint`].
#[derive(Clone, Debug)]
pub enum UriPart {
    /// Written out.
    Text(String),
    /// `{name}`: a member of the task's input, percent-encoded.
    Variable(String),
    /// `\(…)` in a path or query: percent-encoded.
    Data(Expression),
    /// An expression that gives the URL or its start, or encodes its own result.
    Verbatim(Expression),
}
