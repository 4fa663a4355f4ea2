//! PostgreSQL's types as the values of the `sql` interface.

use std::error::Error;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};
use fallible_iterator::FallibleIterator;
use serde_json::json;
use tokio_postgres::Row;
use tokio_postgres::types::{Date, FromSql, Kind, Timestamp, Type};
use windlass_core::Time;

use crate::{SqlErrorKind, SqlResult, SqlValue, error};

const MICROS_PER_SECOND: u64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub(super) type Converted<T> = Result<T, Box<dyn Error + Send + Sync>>;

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
        // The library would make this the day's start.
        Type::TIME if raw == MICROS_PER_DAY.to_be_bytes() => SqlValue::Text("24:00:00".into()),
        Type::TIME => SqlValue::Text(NaiveTime::from_sql(kind, raw)?.to_string()),
        Type::DATE => SqlValue::Text(match Date::<NaiveDate>::from_sql(kind, raw)? {
            Date::Value(date) => date.to_string(),
            Date::PosInfinity => "infinity".into(),
            Date::NegInfinity => "-infinity".into(),
        }),
        Type::INTERVAL => SqlValue::Text(interval(raw).ok_or("the interval is malformed")?),
        _ => match kind.kind() {
            Kind::Domain(inner) => decode(inner, raw)?,
            Kind::Array(element) => SqlValue::Json(array(element, raw)?),
            Kind::Enum(_) => SqlValue::Text(str::from_utf8(raw)?.into()),
            _ if <String as FromSql>::accepts(kind) || matches!(*kind, Type::CHAR | Type::XML) => {
                SqlValue::Text(String::from_sql(kind, raw)?)
            }
            _ => return Err(format!("its type is {kind}; cast it to text").into()),
        },
    })
}

/// As the SDKs spell each value in JSON. A document is not parsed, so its numbers keep their digits.
fn as_json(value: SqlValue) -> String {
    match value {
        SqlValue::Json(text) => return text,
        SqlValue::Null => json!(null),
        SqlValue::Boolean(flag) => json!(flag),
        SqlValue::Integer(n) => json!(n),
        SqlValue::Real(x) if x.is_finite() => json!(x),
        SqlValue::Real(x) => json!(x.to_string().replace("inf", "Infinity")),
        SqlValue::Text(text) | SqlValue::Decimal(text) => json!(text),
        SqlValue::Blob(bytes) => json!({"base64": BASE64_STANDARD.encode(bytes)}),
    }
    .to_string()
}

fn array(element: &Type, raw: &[u8]) -> Converted<String> {
    let array = postgres_protocol::types::array_from_sql(raw)?;
    let item = |raw: Option<&[u8]>| raw.map_or(Ok(SqlValue::Null), |raw| decode(element, raw)).map(as_json);
    let bracketed = |items: &[String]| format!("[{}]", items.join(","));
    let mut items: Vec<String> = array.values().map(item).collect()?;
    let dimensions: Vec<_> = array.dimensions().collect()?;
    for dimension in dimensions.iter().skip(1).rev() {
        items = items.chunks(dimension.len.max(1) as usize).map(bracketed).collect();
    }
    Ok(bracketed(&items))
}

/// The wire form is microseconds, days and months.
fn interval(raw: &[u8]) -> Option<String> {
    let (micros, rest) = raw.split_first_chunk()?;
    let (days, months) = rest.split_first_chunk()?;
    let micros = i64::from_be_bytes(*micros);
    let days = i32::from_be_bytes(*days);
    let months = i32::from_be_bytes(months.try_into().ok()?);
    match (micros, days, months) {
        (i64::MAX, i32::MAX, i32::MAX) => return Some("infinity".into()),
        (i64::MIN, i32::MIN, i32::MIN) => return Some("-infinity".into()),
        _ => {}
    }
    let minus = if micros < 0 { "-" } else { "" };
    let length = micros.unsigned_abs();
    let seconds = format!("{}.{:06}", length / MICROS_PER_SECOND, length % MICROS_PER_SECOND);
    Some(format!("P{months}M{days}DT{minus}{}S", seconds.trim_end_matches('0').trim_end_matches('.')))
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
