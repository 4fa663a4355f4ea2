//! `+`, `-`, `*`, `/` and `%`.

use super::edit::{self, Edited};
use super::fault::{Fault, Outcome, describe, fault};
use super::meter::{self, Metered};
use super::number::{self, exact, float, integer};
use super::order;
use crate::Value;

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

/// Extends a string, array or object in place if nothing else holds it, which keeps `reduce` linear.
pub fn add(left: Value, right: Value) -> Outcome {
    if let Some(sum) = number::small_sum(&left, &right) {
        meter::spend(1)?;
        return Ok(sum);
    }
    match (left, right) {
        (Value::Null, other) | (other, Value::Null) => Ok(meter::spend(1).map(|()| other)?),
        (Value::String(mut left), Value::String(right)) => {
            meter::check_bytes(left.len() + right.len())?;
            let has_moved = left.append(&right);
            meter::allocate(if has_moved { 16 + left.len() } else { right.len() })?;
            Ok(left.into())
        }
        (Value::Array(mut left), Value::Array(right)) => {
            edit::pay_for_items(&left, right.len())?;
            left.extend_from_slice(&right);
            Ok(meter::bounded(left.into())?)
        }
        (Value::Object(mut left), Value::Object(right)) => {
            for (key, value) in right.iter() {
                edit::insert(&mut left, key, value.clone())?;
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
        (mut left @ Value::Object(_), right @ Value::Object(_)) => {
            merge(&mut left, &right)?;
            Ok(meter::bounded(left)?)
        }
        (Value::String(text), times) | (times, Value::String(text)) if times.as_f64().is_some() => {
            let Some(times) = times.as_f64().filter(|times| *times >= 0.0) else { return Ok(Value::Null) };
            meter::check_bytes(text.len().saturating_mul(times as usize))?;
            Ok(meter::string(&text.repeat(times as usize))?)
        }
        (left, right) => calculate((&left, &right), "multiplied", i128::checked_mul, |x, y| x * y),
    }
}

fn merge(old: &mut Value, new: &Value) -> Outcome<Edited> {
    let (Value::Object(_), Value::Object(members)) = (&*old, new) else {
        *old = new.clone();
        return Ok(Edited::Yes);
    };
    for (key, new) in members.iter() {
        edit::at_path(old, &[key.clone().into()], &mut |old| merge(old, new))?;
    }
    Ok(Edited::Yes)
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

/// Both sides are cut to integers first. A float beyond 63 bits counts as the nearest that fits.
pub fn remainder(left: Value, right: Value) -> Outcome {
    meter::spend(1)?;
    let (x, y) = left.as_f64().zip(right.as_f64()).ok_or_else(|| refusal(&left, &right, "divided"))?;
    if x.is_nan() || y.is_nan() {
        return Ok(f64::NAN.into());
    }
    let dividend = exact(&left).unwrap_or((x as i64).into());
    let divisor = exact(&right).unwrap_or((y as i64).into());
    let rest = dividend.checked_rem(divisor).ok_or_else(|| refusal(&left, &right, BY_ZERO))?;
    Ok(if exact(&left).is_some() { integer(rest) } else { float(rest as f64) })
}
