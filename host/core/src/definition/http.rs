//! `call: http` and `call: openapi`.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Template;
use crate::expression::{Expression, Scope};
use crate::openapi::Operation;
use crate::{ErrorKind, Problem, Value, limits};

/// All but the unreserved characters of RFC 3986.
pub(crate) const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An HTTP request that the host sends.
#[derive(Clone, Debug)]
pub struct HttpCall {
    /// Where it goes, unless an operation says.
    pub endpoint: Endpoint,
    /// The operation that gives its method, URL, headers and body.
    pub openapi: Option<OpenApiCall>,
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

/// The part of a `call: openapi` that a `call: http` lacks.
#[derive(Clone, Debug)]
pub struct OpenApiCall {
    /// The document's endpoint, as it is written.
    pub document: String,
    /// `operationId`
    pub id: String,
    /// `parameters`
    pub parameters: Template,
    /// Absent until the definition is [bound](super::Definition::bind).
    pub operation: Option<Arc<Operation>>,
}

impl HttpCall {
    /// What the sender of `request` evaluates. It takes all headers from there, also those that an operation made.
    pub(crate) fn credentials_for(&self, request: &Value) -> Option<Arc<Template>> {
        let Some(headers) = request.get("headers").filter(|_| self.openapi.is_some()) else {
            return self.credentials.clone();
        };
        let mut members = match self.credentials.as_deref() {
            Some(Template::Object(members)) => members.clone(),
            Some(Template::Literal(Value::Object(members))) => {
                members.iter().map(|(key, value)| (Arc::from(&**key), Template::Literal(value.clone()))).collect()
            }
            _ => Vec::new(),
        };
        members.push(("headers".into(), Template::Literal(headers.clone())));
        Some(Arc::new(Template::Object(members)))
    }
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

impl Endpoint {
    /// The URL for a task's `input`.
    ///
    /// # Errors
    /// An expression error, also if a part is not a string, number, boolean or null in the query, or if data would make a path segment
    /// `.` or `..`.
    pub fn expand(&self, input: &Value, scope: &dyn Scope) -> Result<String, Problem> {
        let mut url = String::new();
        let mut data_offsets = Vec::new();
        let mut is_in_query = false;
        for part in &self.0 {
            let start = url.len();
            match part {
                UriPart::Text(text) => url.push_str(text),
                UriPart::Variable(name) => {
                    let text = member_text(input, name, is_in_query)?;
                    url.extend(utf8_percent_encode(&text, ENCODED));
                }
                UriPart::Data(data) => {
                    let text = computed_text(data, input, scope, is_in_query)?;
                    url.extend(utf8_percent_encode(&text, ENCODED));
                }
                UriPart::Verbatim(expression) => url.push_str(&computed_text(expression, input, scope, is_in_query)?),
            }
            is_in_query |= url[start..].contains(['?', '#']);
            if part.is_data() {
                data_offsets.push(start);
            }
            if url.len() > limits::VALUE_BYTES {
                return Err(Problem::new(ErrorKind::Limit, format!("the URL is over {} bytes", limits::VALUE_BYTES)));
            }
        }
        if has_dot_segment(&url, &data_offsets) {
            return Err(Problem::new(ErrorKind::Expression, "data would make a segment of the URL's path `.` or `..`"));
        }
        Ok(url)
    }
}

impl UriPart {
    fn is_data(&self) -> bool {
        match self {
            Self::Text(_) => false,
            Self::Variable(_) | Self::Data(_) => true,
            Self::Verbatim(expression) => encodes_itself(expression),
        }
    }
}

/// Whether an interpolation percent-encodes its own result.
pub(crate) fn encodes_itself(expression: &Expression) -> bool {
    expression.source().trim_end().ends_with("@uri")
}

/// Where the authority of `url` ends, if anything follows it. URL parsers read `\` as `/`.
pub(crate) fn path_start(url: &str) -> Option<usize> {
    const DELIMITERS: [char; 4] = ['/', '\\', '?', '#'];
    let first = url.find(DELIMITERS)?;
    if !(url[..first].ends_with(':') && url[first..].starts_with("//")) {
        return Some(first);
    }
    let authority = first + "//".len();
    Some(authority + url[authority..].find(DELIMITERS)?)
}

/// Whether one of the ascending `offsets` is in a path segment that means this folder or its parent.
pub(crate) fn has_dot_segment(url: &str, offsets: &[usize]) -> bool {
    let before_query = url.split(['?', '#']).next().unwrap_or_default();
    let mut start = 0;
    before_query.split(['/', '\\']).any(|segment| {
        let end = start + segment.len();
        let holds_data =
            offsets.get(offsets.partition_point(|offset| *offset < start)).is_some_and(|next| *next <= end);
        start = end + 1;
        holds_data && matches!(&*segment.to_ascii_lowercase().replace("%2e", "."), "." | "..")
    })
}

fn member_text(input: &Value, name: &str, is_in_query: bool) -> Result<String, Problem> {
    let text = match input.get(name) {
        None if !is_in_query => Err(format!("the input has no `{name}`")),
        member => scalar_text(member.unwrap_or(&Value::Null), is_in_query),
    };
    text.map_err(|cause| Problem::new(ErrorKind::Expression, format!("in `{{{name}}}` of the endpoint: {cause}")))
}

fn computed_text(
    expression: &Expression,
    input: &Value,
    scope: &dyn Scope,
    is_in_query: bool,
) -> Result<String, Problem> {
    scalar_text(&expression.value(input, scope)?, is_in_query).map_err(|cause| expression.problem(&cause))
}

/// Nothing is empty in a query. In a path it would name another resource.
pub(crate) fn scalar_text(value: &Value, is_in_query: bool) -> Result<String, String> {
    match value {
        Value::Null if is_in_query => Ok(String::new()),
        Value::String(text) => Ok(text.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => {
            Err(format!("a URL takes a string, number or boolean, not {}", value.type_name()))
        }
        _ => Ok(value.as_integer().map_or_else(|| value.to_json(), |whole| whole.to_string())),
    }
}
