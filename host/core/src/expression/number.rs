//! The one form that each number takes, and all that depends on how a number is held.

use std::cmp::Ordering;

use super::meter::{self, Metered};
use crate::Value;

/// The number `x`: an integer, if it stands for exactly one.
pub fn float(x: f64) -> Value {
    if x.is_finite() && Value::Float(x).has_irregular_float() { Value::Int(x as i64) } else { Value::Float(x) }
}

/// The number `n`: a float, if it needs more than 64 bits.
pub fn integer(n: i128) -> Value {
    i64::try_from(n).map(Value::Int).or_else(|_| u64::try_from(n).map(Value::Uint)).unwrap_or_else(|_| float(n as f64))
}

/// The integer that takes part in exact arithmetic. A large float stands for several, and so for none.
pub fn exact(value: &Value) -> Option<i128> {
    match value {
        Value::Float(_) if !value.has_irregular_float() => None,
        Value::Decimal(_) => None,
        _ => value.as_integer(),
    }
}

/// The quick way for the commonest arithmetic.
#[inline]
pub fn small_sum(left: &Value, right: &Value) -> Option<Value> {
    let (Value::Int(left), Value::Int(right)) = (left, right) else { return None };
    left.checked_add(*right).map(Value::Int)
}

/// Reads a number as jq does in a literal, `tonumber` and `fromjson`: also `+1`, `.5`, `1.`, `nan` and `Infinity`.
pub fn parse(text: &str) -> Option<Value> {
    let nearest = text.parse().map(integer).or_else(|_| text.parse().map(float)).ok()?;
    let written = Value::from_json(text.strip_prefix('+').unwrap_or(text));
    Some(written.ok().filter(|written| matches!(written, Value::Decimal(_))).unwrap_or(nearest))
}

pub fn negate(value: &Value) -> Option<Value> {
    if let Value::Decimal(number) = value {
        return Some(Value::Decimal(number.negated()));
    }
    exact(value).map(|n| integer(-n)).or_else(|| value.as_f64().map(|x| float(-x)))
}

pub fn absolute(value: &Value) -> Option<Value> {
    if value.as_f64()? < 0.0 { negate(value) } else { Some(value.clone()) }
}

/// `None` unless both are numbers. NaN is less than any number, even itself.
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let (x, y) = left.as_f64().zip(right.as_f64())?;
    let digits = |number: &Value, rounded: f64| number.as_integer().unwrap_or(rounded as i128);
    Some(match x.partial_cmp(&y) {
        // Numbers that differ can round to the same float.
        Some(Ordering::Equal) if matches!(left, Value::Decimal(_)) || matches!(right, Value::Decimal(_)) => {
            left.compare_digits(right).unwrap_or(Ordering::Equal)
        }
        Some(Ordering::Equal) => digits(left, x).cmp(&digits(right, y)),
        Some(unequal) => unequal,
        None if x.is_nan() => Ordering::Less,
        None => Ordering::Greater,
    })
}

/// The value as jq would print it: NaN is null, infinity is the largest float, and 2.0 is 2.
pub fn regular(value: &Value) -> Metered<Value> {
    match value {
        _ if !value.has_irregular_float() => Ok(value.clone()),
        Value::Float(x) if x.is_nan() => Ok(Value::Null),
        Value::Float(x) => Ok(float(x.clamp(f64::MIN, f64::MAX))),
        Value::Array(items) => meter::array(items.iter().map(regular)),
        Value::Object(members) => meter::object(members.iter().map(|(key, value)| Ok((key.clone(), regular(value)?)))),
        _ => Ok(value.clone()),
    }
}
