//! `call: openapi`. An [`Operation`] is read from a [`Document`] when a workflow is deployed, and is all that is stored
//! of it. Given a task's parameters, it makes the request of a `call: http`.

mod bodies;
mod document;
mod parameters;
mod request;
mod servers;
mod styles;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::document::Document;
use self::styles::Style;
use crate::definition::{Definition, TaskKind};

/// The operations that one workflow calls: by the document's endpoint as it is written there, and then by id.
pub type Operations = BTreeMap<String, BTreeMap<String, Arc<Operation>>>;

/// How to call one operation. Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    id: String,
    method: String,
    /// A URL with no `/` at its end.
    server: String,
    /// It starts with `/`, and each `{name}` in it is a parameter.
    path: String,
    parameters: Vec<Parameter>,
    body: Option<Body>,
    /// The JSON type that it answers with.
    accept: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parameter {
    name: String,
    place: Place,
    required: bool,
    style: Style,
    explode: bool,
    /// `allowReserved`
    reserved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// A body is given whole under `name`, or member by member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Body {
    name: String,
    media_type: String,
    required: bool,
    members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    name: String,
    required: bool,
    /// In a form: what joins a list, unless each item is a field.
    delimiter: Option<char>,
}

impl Operation {
    /// The origin of its server.
    pub fn origin(&self) -> String {
        url::Url::parse(&self.server).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }
}

impl Definition {
    /// Gives each `call: openapi` its operation. One that has none fails when it is run.
    pub fn bind(&mut self, operations: &Operations) {
        for task in &mut self.tasks {
            if let TaskKind::Http(http) = &mut task.kind
                && let Some(call) = &mut http.openapi
            {
                call.operation = operations.get(&call.document).and_then(|by_id| by_id.get(&call.id)).cloned();
            }
        }
    }
}
