//! How a parameter's value is written in a path, query, header or cookie.

use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::{Parameter, Place};
use crate::Value;
use crate::definition::{ENCODED, scalar_text};
use crate::value::forms;

/// Under `allowReserved`. What would end the value, or change its meaning, is still encoded.
const ENCODED_IF_RESERVED: &AsciiSet = &ENCODED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b';');

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
    /// The parameter has JSON `content`.
    Json,
}

impl Style {
    /// What joins the items of a list that is not exploded.
    pub fn delimiter(self) -> char {
        match self {
            Self::SpaceDelimited => ' ',
            Self::PipeDelimited => '|',
            Self::TabDelimited => '\t',
            _ => ',',
        }
    }
}

/// An encoded value, with the encoded name of its own that an exploded member has.
type Field = (Option<String>, String);

impl Parameter {
    fn encoded(&self, text: &str) -> String {
        match self.place {
            Place::Header => text.into(),
            _ => utf8_percent_encode(text, if self.reserved { ENCODED_IF_RESERVED } else { ENCODED }).to_string(),
        }
    }

    fn scalar(&self, value: &Value) -> Result<String, String> {
        Ok(self.encoded(&scalar_text(value, false)?))
    }

    /// Nulls within are left out, and so an empty list or object has no field.
    fn fields(&self, value: &Value) -> Result<Vec<Field>, String> {
        let mut fields = Vec::new();
        match value {
            _ if self.style == Style::Json => return Ok(vec![(None, self.encoded(&value.to_json()))]),
            _ if self.style == Style::DeepObject => {
                let nested = forms::fields(&[(self.name.as_str(), value.clone())].into_iter().collect());
                return Ok(nested.iter().map(|(name, text)| (Some(self.encoded(name)), self.encoded(text))).collect());
            }
            Value::Array(items) => {
                for item in items.iter().filter(|item| !item.is_null()) {
                    fields.push((None, self.scalar(item)?));
                }
            }
            Value::Object(members) => {
                for (name, member) in members.iter().filter(|(_, member)| !member.is_null()) {
                    fields.push((Some(self.encoded(name)), self.scalar(member)?));
                }
            }
            _ => fields.push((None, self.scalar(value)?)),
        }
        if self.explode || fields.is_empty() {
            return Ok(fields);
        }
        let delimiter = match self.style.delimiter() {
            ',' => ",".into(),
            other => self.encoded(&other.to_string()),
        };
        let texts: Vec<_> = fields.into_iter().flat_map(|(name, text)| name.into_iter().chain([text])).collect();
        Ok(vec![(None, texts.join(&delimiter))])
    }

    /// For a query or cookie: each `name=value`.
    pub(super) fn pairs(&self, value: &Value) -> Result<Vec<String>, String> {
        let own = self.encoded(&self.name);
        let pair = |(name, text): Field| format!("{}={text}", name.as_ref().unwrap_or(&own));
        Ok(self.fields(value)?.into_iter().map(pair).collect())
    }

    /// For a path or header.
    pub(super) fn text(&self, value: &Value) -> Result<String, String> {
        let own = self.encoded(&self.name);
        let written = |(name, text): Field| match (self.style, name) {
            (Style::Matrix, name) if text.is_empty() => format!(";{}", name.as_ref().unwrap_or(&own)),
            (Style::Matrix, name) => format!(";{}={text}", name.as_ref().unwrap_or(&own)),
            (Style::Label, Some(name)) => format!(".{name}={text}"),
            (Style::Label, None) => format!(".{text}"),
            (_, Some(name)) => format!("{name}={text}"),
            (_, None) => text,
        };
        let separator = if matches!(self.style, Style::Matrix | Style::Label) { "" } else { "," };
        Ok(self.fields(value)?.into_iter().map(written).collect::<Vec<_>>().join(separator))
    }
}
