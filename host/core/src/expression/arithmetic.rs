//! `+`, `-`, `*`, `/` and `%`, and the one form that each number takes.

use std::sync::Arc;

use super::fault::{Fault, Outcome, describe, fault};
use super::meter::{self, Metered};
use super::{access, order};
use crate::Value;
use crate::value::Object;

/// The number `x`: an integer, if it stands for exactly one.
pub fn float(x: f64) -> Value {
    if x.is_finite() && Value::Float(x).has_irregular_float() { Value::Int(x as i64) } else { Value::Float(x) }
}

/// The number `n`: a float, if it needs more than 64 bits.
pub fn integer(n: i128) -> Value {
    i64::try_from(n).map(Value::Int).or_else(|_| u64::try_from(n).map(Value::Uint)).unwrap_or(Value::Float(n as f64))
}

/// Reads a decimal number.
pub fn parse(text: &str) -> Option<Value> {
    let decimal = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
    text.parse().map(integer).or_else(|_| text.parse().map(float)).ok().filter(|_| decimal)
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

fn exact(value: &Value) -> Option<i128> {
    if let Value::Float(_) = value {
        value.as_integer().filter(|_| value.has_irregular_float())
    } else {
        value.as_integer()
    }
}

fn refusal(left: &Value, right: &Value, verb: &str) -> Fault {
    fault(format_args!("{} and {} cannot be {verb}", describe(left), describe(right)))
}

fn calculate(
    (left, right): (&Value, &Value),
    verb: &str,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Outcome {
    meter::spend(1)?;
    if let Some(n) = exact(left).zip(exact(right)).and_then(|(left, right)| on_integers(left, right)) {
        return Ok(integer(n));
    }
    let (x, y) = left.as_f64().zip(right.as_f64()).ok_or_else(|| refusal(left, right, verb))?;
    Ok(float(on_floats(x, y)))
}

/// Extends an array or object in place if nothing else holds it, which keeps `reduce` linear.
pub fn add(left: Value, right: Value) -> Outcome {
    match (left, right) {
        (Value::Null, other) | (other, Value::Null) => Ok(meter::spend(1).map(|()| other)?),
        (Value::String(left), Value::String(right)) => {
            meter::check_bytes(left.len() + right.len())?;
            // A string that is freed here costs the time to copy it, but no more memory.
            let kept = if Arc::strong_count(&left) == 1 { left.len() / 16 } else { left.len() };
            meter::spend_bytes(32 + kept + right.len())?;
            Ok([left, right].concat().into())
        }
        (Value::Array(mut left), Value::Array(right)) => {
            meter::spend_items(right.len() + if left.is_shared() { left.len() } else { 0 })?;
            right.iter().for_each(|item| left.push(item.clone()));
            Ok(meter::bounded(left.into())?)
        }
        (Value::Object(mut left), Value::Object(right)) => {
            for (key, value) in right.iter() {
                access::change_member(&mut left, key, |_| Ok::<_, Fault>(Some(value.clone())))?;
            }
            Ok(meter::bounded(left.into())?)
        }
        (left, right) => calculate((&left, &right), "added", i128::checked_add, |x, y| x + y),
    }
}

pub fn subtract(left: Value, right: Value) -> Outcome {
    let (Value::Array(items), Value::Array(unwanted)) = (&left, &right) else {
        return calculate((&left, &right), "subtracted", i128::checked_sub, |x, y| x - y);
    };
    let sorted = order::sorted_positions(unwanted)?;
    Ok(meter::array(items.iter().filter_map(|item| {
        let found = order::search(sorted.len(), |at| &unwanted[sorted[at]], item);
        found.map(|found| found.is_err().then(|| item.clone())).transpose()
    }))?)
}

pub fn multiply(left: Value, right: Value) -> Outcome {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => Ok(meter::bounded(merge(left, &right)?.into())?),
        (Value::String(text), times) | (times, Value::String(text)) if times.as_f64().is_some() => {
            let Some(times) = times.as_f64().filter(|times| *times >= 0.0) else { return Ok(Value::Null) };
            meter::check_bytes(text.len().saturating_mul(times as usize))?;
            Ok(meter::string(&text.repeat(times as usize))?)
        }
        (left, right) => calculate((&left, &right), "multiplied", i128::checked_mul, |x, y| x * y),
    }
}

fn merge(mut left: Object, right: &Object) -> Metered<Object> {
    for (key, new) in right.iter() {
        access::change_member(&mut left, key, |old| match (old, new) {
            (Value::Object(old), Value::Object(new)) => merge(old, new).map(|merged| Some(merged.into())),
            _ => Ok(Some(new.clone())),
        })?;
    }
    Ok(left)
}

const BY_ZERO: &str = "divided because the divisor is zero";

pub fn divide(left: Value, right: Value) -> Outcome {
    match (&left, &right) {
        (Value::String(text), Value::String(separator)) => Ok(split(text, separator)?),
        _ if left.as_f64().is_some() && right.as_f64() == Some(0.0) => Err(refusal(&left, &right, BY_ZERO)),
        operands => calculate(operands, "divided", |m, n| (m % n == 0).then(|| m / n), |x, y| x / y),
    }
}

pub fn split(text: &str, separator: &str) -> Metered<Value> {
    meter::spend_bytes(text.len() + separator.len())?;
    if text.is_empty() || separator.is_empty() {
        meter::array(text.split_inclusive(|_| true).map(meter::string))
    } else {
        meter::array(text.split(separator).map(meter::string))
    }
}

/// Both sides are cut to integers first.
pub fn remainder(left: Value, right: Value) -> Outcome {
    if left.as_f64().is_some() && right.as_f64().is_some_and(|y| y.abs() < 1.0) {
        return Err(refusal(&left, &right, BY_ZERO));
    }
    calculate((&left, &right), "divided", i128::checked_rem, |x, y| x.trunc() % y.trunc())
}

pub fn negate(value: &Value) -> Outcome {
    let negated = exact(value).map(|n| integer(-n)).or_else(|| value.as_f64().map(|x| float(-x)));
    negated.ok_or_else(|| fault(format_args!("{} cannot be negated", describe(value))))
}
