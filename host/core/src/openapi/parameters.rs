//! Reads an operation's parameters, other than its body.

use indexmap::IndexMap;

use super::document::{Entry, Reader, flag, items, members, quoted, text};
use super::request::expand;
use super::styles::Style;
use super::{Parameter, Place};
use crate::Value;
use crate::value::forms::is_json;

/// The call has these without being given them, so no document can require them.
const SUPPLIED_HEADERS: [&str; 6] =
    ["accept", "authorization", "content-length", "content-type", "host", "idempotency-key"];

fn place_of(declared: &Value) -> Option<Place> {
    match text(declared, "in")? {
        "path" => Some(Place::Path),
        "query" => Some(Place::Query),
        "header" => Some(Place::Header),
        "cookie" => Some(Place::Cookie),
        _ => None,
    }
}

impl Parameter {
    fn plain(name: &str, place: Place) -> Self {
        let style = if matches!(place, Place::Path | Place::Header) { Style::Simple } else { Style::Form };
        let explode = style == Style::Form;
        Self { name: name.into(), place, required: place == Place::Path, style, explode, reserved: false }
    }
}

/// Swagger's `collectionFormat`, as a style and whether it explodes.
pub(super) fn collection_format(declared: &Value) -> Result<(Style, bool), String> {
    match text(declared, "collectionFormat").unwrap_or("csv") {
        "csv" => Ok((Style::Form, false)),
        "ssv" => Ok((Style::SpaceDelimited, false)),
        "tsv" => Ok((Style::TabDelimited, false)),
        "pipes" => Ok((Style::PipeDelimited, false)),
        "multi" => Ok((Style::Form, true)),
        other => Err(format!("{} is no `collectionFormat`", quoted(other))),
    }
}

/// OpenAPI's `style` and `explode`.
pub(super) fn style_of(declared: &Value, default: Style) -> Result<(Style, bool), String> {
    let style = match text(declared, "style") {
        None => default,
        Some("simple") => Style::Simple,
        Some("label") => Style::Label,
        Some("matrix") => Style::Matrix,
        Some("form") => Style::Form,
        Some("spaceDelimited") => Style::SpaceDelimited,
        Some("pipeDelimited") => Style::PipeDelimited,
        Some("deepObject") => Style::DeepObject,
        Some(other) => return Err(format!("the style {} is not supported", quoted(other))),
    };
    Ok((style, flag(declared, "explode").unwrap_or(style == Style::Form)))
}

impl<'a> Reader<'a> {
    /// Those of the path, and those of the operation, which replace them.
    pub fn declared_parameters(&self, entry: &'a Entry) -> Result<Vec<(&'a str, &'a Value)>, String> {
        let mut declared = IndexMap::new();
        for parameter in [&entry.item, &entry.operation].into_iter().flat_map(|holder| items(holder, "parameters")) {
            let parameter = self.follow(parameter)?;
            let name = text(parameter, "name").filter(|name| name.len() <= crate::limits::NAME_BYTES);
            let key = name.zip(text(parameter, "in")).ok_or("a parameter has no usable `name` or `in`")?;
            declared.insert(key, parameter);
        }
        Ok(declared.into_iter().map(|((name, _), parameter)| (name, parameter)).collect())
    }

    pub fn parameters(
        &self,
        entry: &'a Entry,
        path: &str,
        declared: &[(&'a str, &'a Value)],
    ) -> Result<Vec<Parameter>, String> {
        let mut found = IndexMap::new();
        // Documents often forget to declare these.
        expand(path, |name, _| {
            found.insert((name, Place::Path), Parameter::plain(name, Place::Path));
            self.step()
        })?;
        for &(name, parameter) in declared {
            match place_of(parameter) {
                Some(Place::Path) if !found.contains_key(&(name, Place::Path)) => {}
                Some(place) => drop(found.insert((name, place), self.parameter(name, place, parameter)?)),
                None if self.is_swagger() && matches!(text(parameter, "in"), Some("body" | "formData")) => {}
                None => return Err(format!("the `in` of its parameter {} is not supported", quoted(name))),
            }
        }
        for (name, place) in self.api_keys(entry) {
            self.step()?;
            found.entry((name, place)).or_insert_with(|| Parameter::plain(name, place));
        }
        Ok(found.into_values().collect())
    }

    fn parameter(&self, name: &str, place: Place, declared: &Value) -> Result<Parameter, String> {
        let plain = Parameter::plain(name, place);
        let (style, explode) = match members(declared, "content").next() {
            Some((media_type, _)) if is_json(&super::bodies::essence(media_type)) => (Style::Json, false),
            _ if self.is_swagger() => collection_format(declared)?,
            _ => style_of(declared, plain.style)?,
        };
        let is_supplied = place == Place::Header && SUPPLIED_HEADERS.contains(&&*name.to_ascii_lowercase());
        let required = plain.required || flag(declared, "required") == Some(true) && !is_supplied;
        let reserved = place == Place::Query && flag(declared, "allowReserved") == Some(true);
        Ok(Parameter { required, style, explode, reserved, ..plain })
    }

    /// They are optional, since a secret's `header` may supply them.
    fn api_keys(&self, entry: &'a Entry) -> impl Iterator<Item = (&'a str, Place)> {
        let in_components = || self.root.get("components")?.get("securitySchemes");
        let schemes = self.root.get("securityDefinitions").or_else(in_components);
        let requirements = self.inherited(entry, "security").iter().filter_map(Value::as_object);
        requirements.flat_map(|requirement| requirement.keys()).filter_map(move |name| {
            let scheme = self.follow(schemes?.get(name)?).ok()?;
            let place = place_of(scheme).filter(|place| *place != Place::Path)?;
            let name = text(scheme, "name").filter(|name| name.len() <= crate::limits::NAME_BYTES)?;
            (text(scheme, "type") == Some("apiKey")).then_some((name, place))
        })
    }
}
