//! PostgreSQL's types to and from the values of the `sql` interface.

use std::error::Error;
use std::fmt::Write;

use bytes::BytesMut;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};
use fallible_iterator::FallibleIterator;
use itertools::Itertools;
use tokio_postgres::Row;
use tokio_postgres::types::{Date, Format, FromSql, IsNull, Kind, Timestamp, ToSql, Type, to_sql_checked};
use windlass_core::{Time, Value};

use super::{SqlErrorKind, SqlResult, SqlValue, error};

type Converted<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A parameter goes as text, which the server reads as whatever type the statement expects. It is still bound, never
/// part of the statement.
#[derive(Debug)]
pub(super) struct Parameter<'a>(pub &'a SqlValue);

fn array_literal(value: &Value, element: &Type) -> String {
    let is_json = matches!(*element, Type::JSON | Type::JSONB);
    let item = |item: &Value| match item {
        Value::Null => "NULL".into(),
        Value::Array(_) if !is_json => array_literal(item, element),
        _ => {
            let text = item.as_str().filter(|_| !is_json).map_or_else(|| item.to_json(), String::from);
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
    };
    format!("{{{}}}", value.as_array().into_iter().flat_map(|items| items.iter()).map(item).join(","))
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match (self.0, kind.kind()) {
            (SqlValue::Null, _) => return Ok(IsNull::Yes),
            (SqlValue::Boolean(flag), _) => write!(out, "{flag}")?,
            (SqlValue::Integer(n), _) => write!(out, "{n}")?,
            (SqlValue::Real(x), _) => write!(out, "{x}")?,
            (SqlValue::Blob(bytes), _) => out.extend_from_slice(bytes),
            (SqlValue::Json(text), Kind::Array(element)) if text.trim_start().starts_with('[') => {
                out.write_str(&array_literal(&Value::from_json(text)?, element))?;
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
        if *kind == Type::BYTEA && matches!(self.0, SqlValue::Blob(_)) { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}

struct Column(SqlValue);

impl FromSql<'_> for Column {
    fn from_sql(kind: &Type, raw: &[u8]) -> Converted<Self> {
        decode(kind, raw).map(Self)
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self(SqlValue::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn column(row: &Row, index: usize) -> SqlResult<SqlValue> {
    row.try_get(index).map(|Column(value)| value).map_err(|cause| {
        let cause = cause.source().map(ToString::to_string).unwrap_or_default();
        error(SqlErrorKind::Invalid, format!("column `{}` cannot be read: {cause}", row.columns()[index].name()))
    })
}

fn stamp<T>(stamp: Timestamp<T>, spell: impl Fn(T) -> String) -> SqlValue {
    SqlValue::Text(match stamp {
        Timestamp::Value(value) => spell(value),
        Timestamp::PosInfinity => "infinity".into(),
        Timestamp::NegInfinity => "-infinity".into(),
    })
}

fn decode(kind: &Type, raw: &[u8]) -> Converted<SqlValue> {
    Ok(match *kind {
        Type::VOID => SqlValue::Null,
        Type::BOOL => SqlValue::Boolean(FromSql::from_sql(kind, raw)?),
        Type::INT2 => SqlValue::Integer(i16::from_sql(kind, raw)?.into()),
        Type::INT4 => SqlValue::Integer(i32::from_sql(kind, raw)?.into()),
        Type::INT8 => SqlValue::Integer(FromSql::from_sql(kind, raw)?),
        Type::OID => SqlValue::Integer(u32::from_sql(kind, raw)?.into()),
        Type::FLOAT4 => SqlValue::Real(f32::from_sql(kind, raw)?.to_string().parse()?),
        Type::FLOAT8 => SqlValue::Real(FromSql::from_sql(kind, raw)?),
        Type::NUMERIC => SqlValue::Decimal(numeric(raw).ok_or("the number is malformed")?),
        Type::BYTEA => SqlValue::Blob(raw.into()),
        Type::JSON => SqlValue::Json(str::from_utf8(raw)?.into()),
        Type::JSONB => SqlValue::Json(str::from_utf8(raw.get(1..).unwrap_or_default())?.into()),
        Type::UUID => SqlValue::Text(uuid::Uuid::from_sql(kind, raw)?.to_string()),
        Type::TIMESTAMPTZ => {
            stamp(FromSql::from_sql(kind, raw)?, |time: Time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
        }
        Type::TIMESTAMP => {
            stamp(FromSql::from_sql(kind, raw)?, |time: NaiveDateTime| time.format("%Y-%m-%dT%H:%M:%S%.f").to_string())
        }
        Type::TIME => SqlValue::Text(NaiveTime::from_sql(kind, raw)?.to_string()),
        Type::DATE => SqlValue::Text(match Date::<NaiveDate>::from_sql(kind, raw)? {
            Date::Value(date) => date.to_string(),
            Date::PosInfinity => "infinity".into(),
            Date::NegInfinity => "-infinity".into(),
        }),
        Type::INTERVAL => {
            let (micros, days, months) = (
                i64::from_be_bytes(raw[..8].try_into()?),
                i32::from_be_bytes(raw[8..12].try_into()?),
                i32::from_be_bytes(raw[12..].try_into()?),
            );
            SqlValue::Text(format!("P{months}M{days}DT{}S", micros as f64 / 1e6))
        }
        _ => match kind.kind() {
            Kind::Domain(inner) => decode(inner, raw)?,
            Kind::Array(element) => SqlValue::Json(array(element, raw)?.to_json()),
            Kind::Enum(_) => SqlValue::Text(str::from_utf8(raw)?.into()),
            _ if <String as FromSql>::accepts(kind) || matches!(*kind, Type::CHAR | Type::XML) => {
                SqlValue::Text(str::from_utf8(raw)?.into())
            }
            _ => return Err(format!("its type is {kind}; cast it to text").into()),
        },
    })
}

fn array(element: &Type, raw: &[u8]) -> Converted<Value> {
    let array = postgres_protocol::types::array_from_sql(raw)?;
    let as_json = |raw: Option<&[u8]>| {
        Ok(match raw.map(|raw| decode(element, raw)).transpose()?.unwrap_or(SqlValue::Null) {
            SqlValue::Null => Value::Null,
            SqlValue::Boolean(flag) => flag.into(),
            SqlValue::Integer(n) => n.into(),
            SqlValue::Real(x) => Some(x).filter(|x| x.is_finite()).into(),
            SqlValue::Text(text) | SqlValue::Decimal(text) => text.into(),
            SqlValue::Blob(bytes) => format!("\\x{:02x}", bytes.iter().format("")).into(),
            SqlValue::Json(text) => Value::from_json(text)?,
        })
    };
    let (mut items, lengths): (Vec<Value>, Vec<_>) =
        (array.values().map(as_json).collect()?, array.dimensions().collect()?);
    for dimension in lengths.iter().skip(1).rev() {
        items = items.chunks(dimension.len.max(1) as usize).map(|row| row.to_vec().into()).collect();
    }
    Ok(items.into())
}

/// The wire form is a count, the weight of the first digit, a sign and a scale, and then digits in base 10,000.
fn numeric(raw: &[u8]) -> Option<String> {
    let words: Vec<_> = raw.as_chunks().0.iter().map(|word| u16::from_be_bytes(*word)).collect();
    let (&[_, weight, sign, scale], digits) = words.split_first_chunk()?;
    let minus = match sign {
        0x0000 => "",
        0x4000 => "-",
        0xd000 => return Some("Infinity".into()),
        0xf000 => return Some("-Infinity".into()),
        _ => return Some("NaN".into()),
    };
    let weight = i32::from(weight.cast_signed());
    let group = |power: i32| {
        format!("{:04}", usize::try_from(weight - power).ok().and_then(|index| digits.get(index)).unwrap_or(&0))
    };
    let whole: String = (0..=weight).rev().map(group).collect();
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let fraction: String = (1..=i32::from(scale.div_ceil(4))).map(|power| group(-power)).collect();
    Some(format!("{minus}{whole}{}{}", if scale > 0 { "." } else { "" }, &fraction[..scale.into()]))
}
