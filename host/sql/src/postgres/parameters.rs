//! The values of the `sql` interface as PostgreSQL's parameters.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::BytesMut;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use super::columns::Converted;
use crate::SqlValue;

/// As many as PostgreSQL allows.
const DIMENSIONS: usize = 6;

/// It goes as text, which the server reads as the parameter's type. It is still bound, never part of the statement.
#[derive(Debug)]
pub(super) struct Parameter<'a>(pub &'a SqlValue);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blob {
    base64: String,
}

/// The type that a domain is over.
pub(super) fn underlying(kind: &Type) -> &Type {
    if let Kind::Domain(inner) = kind.kind() { underlying(inner) } else { kind }
}

fn hex(bytes: &[u8]) -> String {
    format!("\\x{:02x}", bytes.iter().format(""))
}

/// Numbers are not parsed, so they keep their digits.
fn array_literal(json: &str, element: &Type, dimensions_left: usize) -> Converted<String> {
    let dimensions_left = dimensions_left.checked_sub(1).ok_or("the array has more than 6 dimensions")?;
    let element = underlying(element);
    let is_document = matches!(*element, Type::JSON | Type::JSONB);
    let item = |item: &RawValue| -> Converted<String> {
        let item = item.get();
        let text = match (item.as_bytes().first(), element.kind()) {
            (Some(b'n'), _) => return Ok("NULL".into()),
            _ if is_document => item.into(),
            (Some(b'['), Kind::Array(inner)) => array_literal(item, inner, DIMENSIONS)?,
            (Some(b'['), _) => return array_literal(item, element, dimensions_left),
            (Some(b'{'), _) if *element == Type::BYTEA => {
                hex(&BASE64_STANDARD.decode(serde_json::from_str::<Blob>(item)?.base64)?)
            }
            (Some(b'"'), _) => serde_json::from_str(item)?,
            _ if matches!(*element, Type::INT2 | Type::INT4 | Type::INT8) => item.trim_end_matches(".0").into(),
            _ => item.into(),
        };
        Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
    };
    let items: Vec<&RawValue> = serde_json::from_str(json)?;
    let items: Vec<_> = items.into_iter().map(item).try_collect()?;
    Ok(format!("{{{}}}", items.join(",")))
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match (self.0, underlying(kind).kind()) {
            (SqlValue::Null, _) => return Ok(IsNull::Yes),
            (SqlValue::Boolean(flag), _) => write!(out, "{flag}")?,
            (SqlValue::Integer(n), _) => write!(out, "{n}")?,
            (SqlValue::Real(x), _) => write!(out, "{x}")?,
            (SqlValue::Blob(bytes), _) => out.extend_from_slice(bytes),
            (SqlValue::Json(text), Kind::Array(element)) if text.trim_start().starts_with('[') => {
                out.write_str(&array_literal(text, element, DIMENSIONS)?)?;
            }
            (SqlValue::Text(text) | SqlValue::Decimal(text) | SqlValue::Json(text), _) => out.write_str(text)?,
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, kind: &Type) -> Format {
        // As text, the server would read escapes in these bytes.
        let is_bytes = *underlying(kind) == Type::BYTEA && matches!(self.0, SqlValue::Blob(_));
        if is_bytes { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}
