//! Finds an operation in an OpenAPI 3 or Swagger 2 document.

use std::cell::Cell;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use super::Operation;
use crate::diagnostic::{listed, nearest};
use crate::problem::shortened;
use crate::{Diagnostic, Value, limits};

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
/// The parameters, schemas and references that are looked at for one operation.
const MOST_STEPS: usize = 5000;
const MOST_REFERENCES_IN_A_ROW: usize = 32;

/// A document that has been read.
pub struct Document {
    root: Value,
    /// What relative servers refer to.
    url: Option<url::Url>,
    /// Ids should be unique, but a repeated one matters only if it is called.
    by_id: BTreeMap<String, Vec<Entry>>,
}

/// An operation as the document has it.
#[derive(Clone)]
pub(super) struct Entry {
    pub path: crate::Text,
    pub method: &'static str,
    pub item: Value,
    pub operation: Value,
}

/// One look at a document. It ends even if the document's references go round.
pub(super) struct Reader<'a> {
    pub root: &'a Value,
    pub url: Option<&'a url::Url>,
    steps: Cell<usize>,
}

pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 100))
}

pub(super) fn text<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

pub(super) fn flag(object: &Value, key: &str) -> Option<bool> {
    object.get(key)?.as_bool()
}

pub(super) fn items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object.get(key).and_then(Value::as_array).map_or(&[], |items| items)
}

pub(super) fn members<'a>(
    object: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a crate::Text, &'a Value)> + use<'a> {
    object.get(key).and_then(Value::as_object).into_iter().flat_map(|members| members.iter())
}

/// YAML reads `swagger: 2.0` as a number.
fn has_major_version(root: &Value, key: &str, major: &str) -> bool {
    root.get(key).is_some_and(|version| version.to_plain_text().split('.').next() == Some(major))
}

impl Document {
    /// Reads the JSON or YAML that a workflow names as `endpoint`.
    ///
    /// # Errors
    /// If it is no such document.
    pub fn read(endpoint: &str, source: &str) -> Result<Self, Diagnostic> {
        let root = crate::load::parse_data(endpoint, source)?;
        if !has_major_version(&root, "openapi", "3") && !has_major_version(&root, "swagger", "2") {
            let help = "it must have a key such as `openapi: 3.1.0` or `swagger: '2.0'`";
            return Err(Diagnostic::new("it is neither OpenAPI 3 nor Swagger 2").help(help));
        }
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        let mut spare_bytes = limits::VALUE_BYTES;
        for (path, item) in members(&root, "paths").filter(|(path, _)| !path.starts_with("x-")) {
            // A path that is described in another file has no operations here.
            let Ok(item) = Reader::new(&root, None).follow(item) else { continue };
            for method in METHODS {
                let Some(operation) = item.get(method) else { continue };
                let Some(id) = text(operation, "operationId") else { continue };
                let too_many = || Diagnostic::new("with its references followed, it is too large");
                spare_bytes = spare_bytes.checked_sub(id.len() + size_of::<Entry>()).ok_or_else(too_many)?;
                let entry = Entry { path: path.clone(), method, item: item.clone(), operation: operation.clone() };
                by_id.entry(id.to_owned()).or_default().push(entry);
            }
        }
        let url = url::Url::parse(endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        Ok(Self { root, url, by_id })
    }

    /// The operation with this `operationId`.
    ///
    /// # Errors
    /// If there is not exactly one, or it cannot be called.
    pub fn operation(&self, id: &str) -> Result<Operation, Diagnostic> {
        let unusable =
            |cause: String| Diagnostic::new(format!("the operation {} cannot be called: {cause}", quoted(id)));
        match self.by_id.get(id).map_or(&[][..], Vec::as_slice) {
            [] => Err(self.unknown(id)),
            [entry] => Reader::new(&self.root, self.url.as_ref())
                .operation(id, entry)
                .map_err(|cause| unusable(cause).help("correct a copy of the document, or use `call: http`")),
            [first, second, ..] => {
                let [first, second] =
                    [first, second].map(|entry| quoted(&format!("{} {}", entry.method, &*entry.path)));
                Err(unusable(format!("both {first} and {second} have that id")).help("rename one in the document"))
            }
        }
    }

    fn unknown(&self, id: &str) -> Diagnostic {
        let ids = self.by_id.keys().map(String::as_str).filter(|id| id.len() <= limits::NAME_BYTES);
        let help = match nearest(&shortened(id, limits::NAME_BYTES), ids.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("it has {}", listed(ids)),
        };
        Diagnostic::new(format!("the document has no operation {}", quoted(id))).help(help)
    }
}

impl<'a> Reader<'a> {
    fn new(root: &'a Value, url: Option<&'a url::Url>) -> Self {
        Self { root, url, steps: Cell::new(0) }
    }

    pub fn is_swagger(&self) -> bool {
        !has_major_version(self.root, "openapi", "3")
    }

    pub fn step(&self) -> Result<(), String> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MOST_STEPS {
            return Err(format!("it has over {MOST_STEPS} parameters, properties and references"));
        }
        Ok(())
    }

    /// What `value` refers to, or else itself.
    pub fn follow(&self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MOST_REFERENCES_IN_A_ROW {
            self.step()?;
            let Some(reference) = text(value, "$ref") else { return Ok(value) };
            let Some(pointer) = reference.strip_prefix("#/") else {
                return Err(format!("{} is in another file", quoted(reference)));
            };
            value = self.pointed_at(pointer).ok_or_else(|| format!("{} refers to nothing", quoted(reference)))?;
        }
        Err("its references go round in a circle".into())
    }

    fn pointed_at(&self, pointer: &str) -> Option<&'a Value> {
        const LONGEST: usize = 4096;
        let pointer = percent_decode_str(Some(pointer).filter(|pointer| pointer.len() <= LONGEST)?).decode_utf8_lossy();
        pointer.split('/').try_fold(self.root, |value, token| match value.as_array() {
            Some(items) => items.get(token.parse::<usize>().ok()?),
            None => value.get(&token.replace("~1", "/").replace("~0", "~")),
        })
    }

    fn operation(&self, id: &str, entry: &'a Entry) -> Result<Operation, String> {
        // Some documents tell operations on one path apart by a fragment.
        let path = entry.path.split('#').next().unwrap_or_default();
        if !path.starts_with('/') || path.contains(char::is_control) {
            return Err(format!("{} is no path", quoted(path)));
        }
        let declared = self.declared_parameters(entry)?;
        let parameters = self.parameters(entry, path, &declared)?;
        Ok(Operation {
            id: id.into(),
            method: entry.method.into(),
            server: self.server(entry)?,
            path: path.into(),
            body: self.body(entry, &declared, &parameters)?,
            parameters,
            accept: self.accept(entry),
        })
    }

    /// A list that the operation has, or else the document.
    pub fn inherited(&self, entry: &'a Entry, key: &str) -> &'a [Value] {
        items(if entry.operation.get(key).is_some() { &entry.operation } else { self.root }, key)
    }
}
