//! Binding parameters that are written as for PostgreSQL.
//!
//! To SQLite, `$2` is a name, numbered in the order in which it appears, and so is all of `$2::text`.

use std::borrow::Cow;

use rusqlite::Statement;
use rusqlite::types::ValueRef;

use crate::{SqlErrorKind, SqlResult, SqlValue, check_parameter_count, error};

const TEXT_TYPES: [&str; 5] = ["text", "varchar", "char", "character", "citext"];
const INTEGER_TYPES: [&str; 7] = ["int", "integer", "smallint", "bigint", "int2", "int4", "int8"];
const REAL_TYPES: [&str; 4] = ["real", "float", "float4", "float8"];
const DECIMAL_TYPES: [&str; 2] = ["numeric", "decimal"];
/// Above this, a real stands for several integers.
const EXACT_REALS: u64 = 1 << f64::MANTISSA_DIGITS;

/// The places in a statement that take a value.
pub(super) struct Slots(Vec<Slot>);

struct Slot {
    /// Which of the given values it takes, from 1.
    number: usize,
    /// What follows `::`, in lower case.
    cast: Option<String>,
}

impl Slot {
    fn read(name: Option<&str>, index: usize) -> Self {
        let name = name.unwrap_or_default();
        let (name, cast) = name.split_once("::").map_or((name, None), |(name, cast)| (name, Some(cast)));
        let number = name.strip_prefix(['$', ':', '@']).and_then(|number| number.parse().ok());
        Self { number: number.unwrap_or(index), cast: cast.map(str::to_ascii_lowercase) }
    }

    fn convert<'a>(&self, value: &'a SqlValue) -> SqlResult<Cow<'a, SqlValue>> {
        let refused = |cause: String| error(SqlErrorKind::Invalid, format!("parameter ${} {cause}", self.number));
        if matches!(value, SqlValue::Real(x) if x.is_nan()) {
            return Err(refused("is NaN, which SQLite would turn into NULL".into()));
        }
        let Some(kind) = &self.cast else { return Ok(Cow::Borrowed(value)) };
        cast(value, kind)
            .ok_or_else(|| refused(format!("cannot be cast with `::{kind}` on SQLite; write CAST(… AS …)")))
    }
}

fn plain(value: &SqlValue) -> ValueRef<'_> {
    match value {
        SqlValue::Null => ValueRef::Null,
        SqlValue::Boolean(flag) => ValueRef::Integer((*flag).into()),
        SqlValue::Integer(n) => ValueRef::Integer(*n),
        SqlValue::Real(x) => ValueRef::Real(*x),
        SqlValue::Text(text) | SqlValue::Decimal(text) | SqlValue::Json(text) => ValueRef::Text(text.as_bytes()),
        SqlValue::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

/// The value as that type, if nothing is lost on the way.
fn cast<'a>(value: &'a SqlValue, kind: &str) -> Option<Cow<'a, SqlValue>> {
    let (name, size) = kind.split_once('(').unwrap_or((kind, ""));
    let is_text = TEXT_TYPES.contains(&name);
    let is_integer = INTEGER_TYPES.contains(&name);
    let is_real = REAL_TYPES.contains(&name);
    let is_decimal = DECIMAL_TYPES.contains(&name);
    let converted = match value {
        SqlValue::Null => SqlValue::Null,
        _ if !size.is_empty() || name.contains("::") => return None,
        SqlValue::Boolean(flag) if is_text => SqlValue::Text(flag.to_string()),
        SqlValue::Integer(n) if is_text => SqlValue::Text(n.to_string()),
        SqlValue::Real(x) if is_text => SqlValue::Text(x.to_string()),
        SqlValue::Text(text) | SqlValue::Decimal(text) if is_integer => SqlValue::Integer(text.trim().parse().ok()?),
        SqlValue::Text(text) | SqlValue::Decimal(text) if is_real => {
            SqlValue::Real(text.trim().parse().ok().filter(|x: &f64| !x.is_nan())?)
        }
        SqlValue::Real(x) if is_integer && x.fract() == 0.0 && x.abs() <= EXACT_REALS as f64 => {
            SqlValue::Integer(*x as i64)
        }
        SqlValue::Integer(n) if is_real || is_decimal && n.unsigned_abs() <= EXACT_REALS => SqlValue::Real(*n as f64),
        SqlValue::Real(_) if is_integer => return None,
        SqlValue::Text(_) | SqlValue::Decimal(_) if is_decimal => return None,
        SqlValue::Text(_) if ["bool", "boolean"].contains(&name) => return None,
        // It has that type, or SQLite has no such type.
        _ => return Some(Cow::Borrowed(value)),
    };
    Some(Cow::Owned(converted))
}

impl Slots {
    pub fn of(statement: &Statement<'_>) -> SqlResult<Self> {
        let read = |index| Slot::read(statement.parameter_name(index), index);
        let slots: Vec<_> = (1..=statement.parameter_count()).map(read).collect();
        if slots.iter().any(|slot| slot.number == 0) {
            return Err(error(SqlErrorKind::Invalid, "parameters are numbered from $1"));
        }
        Ok(Self(slots))
    }

    pub fn bind(&self, statement: &mut Statement<'_>, values: &[SqlValue]) -> SqlResult<()> {
        check_parameter_count(self.0.iter().map(|slot| slot.number).max().unwrap_or(0), values.len())?;
        for (index, slot) in (1..).zip(&self.0) {
            statement.raw_bind_parameter(index, plain(&*slot.convert(&values[slot.number - 1])?))?;
        }
        Ok(())
    }
}
