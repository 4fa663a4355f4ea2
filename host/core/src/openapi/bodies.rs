//! Reads what an operation takes as its body, and what it answers with.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::document::{Entry, Reader, flag, items, members, text};
use super::parameters::{collection_format, style_of};
use super::styles::Style;
use super::{Body, Member, Parameter};
use crate::value::forms::is_json;
use crate::{Value, limits};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// A media type in lower case, with no parameters.
pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The type that carries a workflow's data best.
fn best<'t>(offered: impl Iterator<Item = &'t str>) -> Option<&'t str> {
    offered.min_by_key(|media_type| match essence(media_type).as_str() {
        JSON => 0,
        other if other.contains('*') => 5,
        other if is_json(other) => 1,
        FORM => 2,
        MULTIPART => 3,
        _ => 4,
    })
}

/// A range, such as `*/*`, cannot be sent.
fn concrete(media_type: Option<&str>) -> String {
    match media_type.unwrap_or(JSON) {
        "*/*" | "application/*" | "application/*+json" => JSON.into(),
        "text/*" => "text/plain".into(),
        range if range.contains('*') => "application/octet-stream".into(),
        media_type => media_type.into(),
    }
}

fn delimiter((style, explode): (Style, bool)) -> Option<char> {
    (!explode && style != Style::DeepObject).then(|| style.delimiter())
}

impl<'a> Reader<'a> {
    pub fn body(
        &self,
        entry: &'a Entry,
        declared: &[(&'a str, &'a Value)],
        parameters: &[Parameter],
    ) -> Result<Option<Body>, String> {
        let body = if self.is_swagger() { self.swagger_body(entry, declared)? } else { self.request_body(entry)? };
        let Some(mut body) = body else { return Ok(None) };
        let names = parameters.iter().map(|parameter| &parameter.name);
        if names.chain(body.members.iter().map(|member| &member.name)).any(|name| *name == body.name) {
            body.name = "requestBody".into();
        }
        Ok(Some(body))
    }

    fn request_body(&self, entry: &'a Entry) -> Result<Option<Body>, String> {
        let Some(declared) = entry.operation.get("requestBody") else { return Ok(None) };
        let declared = self.follow(declared)?;
        let media_type = best(members(declared, "content").map(|(media_type, _)| &**media_type));
        let content = media_type.and_then(|media_type| declared.get("content")?.get(media_type));
        let mut members = self.members_of(content.and_then(|content| content.get("schema")))?;
        for member in members.iter_mut().filter(|_| media_type.is_some_and(|given| essence(given) == FORM)) {
            if let Some(encoding) = content.and_then(|content| content.get("encoding")?.get(&member.name)) {
                member.delimiter = delimiter(style_of(encoding, Style::Form)?);
            }
        }
        let required = flag(declared, "required") == Some(true);
        Ok(Some(Body { name: "body".into(), media_type: concrete(media_type), required, members }))
    }

    fn swagger_body(&self, entry: &'a Entry, declared: &[(&'a str, &'a Value)]) -> Result<Option<Body>, String> {
        let consumed = || self.inherited(entry, "consumes").iter().filter_map(Value::as_str);
        let within = |place| declared.iter().filter(move |(_, parameter)| text(parameter, "in") == Some(place));
        let is_required = |parameter: &Value| flag(parameter, "required") == Some(true);
        if let Some(&(name, whole)) = within("body").next_back() {
            let members = self.members_of(whole.get("schema"))?;
            let media_type = concrete(best(consumed()));
            return Ok(Some(Body { name: name.into(), media_type, required: is_required(whole), members }));
        }

        let mut members = Vec::new();
        for &(name, field) in within("formData") {
            let delimiter = delimiter(collection_format(field)?).filter(|_| text(field, "type") == Some("array"));
            members.push(Member { name: name.into(), required: is_required(field), delimiter });
        }
        let consumes = |media_type| consumed().any(|given| essence(given) == media_type);
        let has_a_file = within("formData").any(|(_, field)| text(field, "type") == Some("file"));
        let media_type = if has_a_file || consumes(MULTIPART) && !consumes(FORM) { MULTIPART } else { FORM };
        let required = members.iter().any(|member| member.required);
        Ok((!members.is_empty()).then(|| Body {
            name: "body".into(),
            media_type: media_type.into(),
            required,
            members,
        }))
    }

    /// The properties of a schema and of its `allOf`. If part of it is elsewhere, the body can still be given whole.
    fn members_of(&self, schema: Option<&'a Value>) -> Result<Vec<Member>, String> {
        let mut pending = Vec::from_iter(schema);
        let mut seen = HashSet::new();
        let mut properties = IndexMap::new();
        let mut required = HashSet::new();
        while let Some(schema) = pending.pop() {
            self.step()?;
            let Ok(schema) = self.follow(schema) else { return Ok(Vec::new()) };
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            pending.extend(items(schema, "allOf").iter().rev());
            required.extend(items(schema, "required").iter().filter_map(Value::as_str));
            for (name, property) in members(schema, "properties").filter(|(name, _)| name.len() <= limits::NAME_BYTES) {
                self.step()?;
                let described = [property, self.follow(property).unwrap_or(property)];
                let is_read_only = described.iter().any(|schema| flag(schema, "readOnly") == Some(true));
                *properties.entry(&**name).or_insert(false) |= is_read_only;
            }
        }
        let member = |(name, is_read_only): (&str, bool)| Member {
            name: name.into(),
            required: required.contains(name) && !is_read_only,
            delimiter: None,
        };
        Ok(properties.into_iter().map(member).collect())
    }

    /// A server that also offers XML might otherwise choose that.
    pub fn accept(&self, entry: &'a Entry) -> Option<String> {
        let successes = members(&entry.operation, "responses").filter(|(status, _)| status.starts_with('2'));
        let contents =
            successes.flat_map(|(_, response)| self.follow(response)).flat_map(|found| members(found, "content"));
        let produced = self.inherited(entry, "produces").iter().filter_map(Value::as_str);
        let chosen = best(contents.map(|(media_type, _)| &**media_type).chain(produced))?;
        (is_json(&essence(chosen)) && !chosen.contains('*')).then(|| chosen.into())
    }
}
