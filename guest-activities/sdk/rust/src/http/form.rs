//! Forms and multipart bodies.

use std::hash::{BuildHasher, RandomState};

use indexmap::IndexMap;
use percent_encoding::utf8_percent_encode;
use serde_json::value::RawValue;

use super::QUERY_ESCAPES;
use crate::Failure;

pub(super) const URLENCODED: &str = "application/x-www-form-urlencoded";
pub(super) const MULTIPART: &str = "multipart/form-data";

/// A file in a multipart body.
#[derive(Clone, Debug)]
pub(super) struct File {
    pub field: String,
    pub name: String,
    pub content_type: String,
    pub content: Vec<u8>,
}

/// Names and values, in order.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    /// Flattens a JSON object: `tag=a&tag=b`, `metadata[order]=7`, `items[0][price]=5`. Numbers keep their digits.
    pub fn of(json: &[u8]) -> Result<Self, Failure> {
        Self::flatten(json).map_err(|_| Failure::validation("the fields of a form must be a struct or a map"))
    }

    fn flatten(json: &[u8]) -> serde_json::Result<Self> {
        let mut fields = Self::default();
        for (name, value) in serde_json::from_slice::<IndexMap<String, &RawValue>>(json)? {
            match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
                Ok(items) if !items.iter().any(|item| item.get().starts_with(['[', '{'])) => {
                    items.iter().try_for_each(|item| fields.add(name.clone(), item))?;
                }
                _ => fields.add(name, value)?,
            }
        }
        Ok(fields)
    }

    fn add(&mut self, name: String, value: &RawValue) -> serde_json::Result<()> {
        let text = value.get();
        match text.as_bytes() {
            b"null" => {}
            [b'{', ..] => {
                for (key, member) in serde_json::from_str::<IndexMap<String, &RawValue>>(text)? {
                    self.add(format!("{name}[{key}]"), member)?;
                }
            }
            [b'[', ..] => {
                for (index, item) in serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().enumerate() {
                    self.add(format!("{name}[{index}]"), item)?;
                }
            }
            [b'"', ..] => self.0.push((name, serde_json::from_str(text)?)),
            _ => self.0.push((name, text.into())),
        }
        Ok(())
    }

    pub fn urlencoded(&self) -> String {
        let escaped = |text| utf8_percent_encode(text, QUERY_ESCAPES);
        self.0.iter().map(|(name, value)| format!("{}={}", escaped(name), escaped(value))).collect::<Vec<_>>().join("&")
    }

    /// Returns the content type, which names the boundary, and the body.
    pub fn multipart(&self, files: &[File]) -> Result<(String, Vec<u8>), Failure> {
        let random = RandomState::new();
        let boundary = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
        let opening = |field| format!("--{boundary}\r\nContent-Disposition: form-data; name={}", quoted(field));

        let mut body = Vec::new();
        for (name, value) in &self.0 {
            body.extend(format!("{}\r\n\r\n{value}\r\n", opening(name)).bytes());
        }
        for File { field, name, content_type, content } in files {
            if content_type.contains(char::is_control) {
                return Err(Failure::validation(format!("the content type of file `{field}` is malformed")));
            }
            let head = format!("{}; filename={}\r\nContent-Type: {content_type}\r\n\r\n", opening(field), quoted(name));
            body.extend(head.bytes());
            body.extend(content);
            body.extend(b"\r\n");
        }
        body.extend(format!("--{boundary}--\r\n").bytes());
        Ok((format!("{MULTIPART}; boundary={boundary}"), body))
    }
}

/// As browsers do, so that a name cannot end its quotes or its header.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A"))
}
