//! jq's equality and order. Both pay as they go, so they can fail.

use std::cmp::Ordering;

use super::meter::{self, Metered};
use super::number;
use crate::Value;
use crate::value::Object;

pub fn truthy(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

/// Whether these are one value, and not merely equal. Numbers never are.
pub fn identical(left: &Value, right: &Value) -> bool {
    left.as_f64().is_none() && left.is_same(right)
}

pub fn equal(left: &Value, right: &Value) -> Metered<bool> {
    match (left, right) {
        (Value::Array(_) | Value::Object(_), _) if identical(left, right) => Ok(true),
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            all(left.iter().zip(right.iter()), |(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) if left.len() == right.len() => all(left.iter(), |(key, left)| {
            meter::spend_bytes(key.len())?;
            right.get(key).map_or(Ok(false), |right| equal(left, right))
        }),
        (Value::Array(_) | Value::Object(_), _) => Ok(false),
        _ => Ok(compare(left, right)?.is_eq()),
    }
}

/// `Iterator::all` for a test that pays.
pub fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Metered<bool>) -> Metered<bool> {
    for item in items {
        meter::spend(1)?;
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn compare(left: &Value, right: &Value) -> Metered<Ordering> {
    meter::spend(1)?;
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Ok(left.cmp(right)),
        (Value::String(left), Value::String(right)) => compare_text(left, right),
        (Value::Array(left), Value::Array(right)) => lexicographic(left, right, compare),
        (Value::Object(left), Value::Object(right)) => {
            let (left, right) = (sorted_members(left)?, sorted_members(right)?);
            match lexicographic(&left, &right, |left, right| compare_text(left.0, right.0))? {
                Ordering::Equal => lexicographic(&left, &right, |left, right| compare(left.1, right.1)),
                unequal => Ok(unequal),
            }
        }
        _ => Ok(number::compare(left, right).unwrap_or_else(|| rank(left).cmp(&rank(right)))),
    }
}

fn rank(value: &Value) -> u8 {
    match value {
        Value::Null => 0,
        Value::Bool(flag) => 1 + u8::from(*flag),
        Value::String(_) => 4,
        Value::Array(_) => 5,
        Value::Object(_) => 6,
        _number => 3,
    }
}

fn compare_text(left: &str, right: &str) -> Metered<Ordering> {
    meter::spend(left.len().min(right.len()) / 128)?;
    Ok(left.cmp(right))
}

fn lexicographic<T>(left: &[T], right: &[T], compare: impl Fn(&T, &T) -> Metered<Ordering>) -> Metered<Ordering> {
    for (left, right) in left.iter().zip(right) {
        let order = compare(left, right)?;
        if order.is_ne() {
            return Ok(order);
        }
    }
    Ok(left.len().cmp(&right.len()))
}

pub fn sorted_members(object: &Object) -> Metered<Vec<(&str, &Value)>> {
    let key_bytes: usize = object.keys().map(|key| 4 + key.len() / 8).sum();
    meter::spend_bytes(key_bytes * (1 + object.len().max(1).ilog2() as usize))?;
    let mut members: Vec<_> = object.iter().map(|(key, value)| (&**key, value)).collect();
    members.sort_unstable_by_key(|(key, _)| *key);
    Ok(members)
}

/// The positions of `keys` in stable ascending order. The standard sort cannot be stopped half way.
pub fn sorted_positions(keys: &[Value]) -> Metered<Vec<usize>> {
    meter::allocate_items(keys.len())?;
    let mut sorted: Vec<usize> = (0..keys.len()).collect();
    let mut merged = Vec::with_capacity(keys.len());
    let mut width = 1;
    while width < keys.len() {
        for pair in sorted.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            // Paths and much other data come in order.
            if let (Some(&end), Some(&start), 4..) = (left.last(), right.first(), width)
                && compare(&keys[end], &keys[start])?.is_le()
            {
                merged.extend(pair);
                continue;
            }
            while let (Some(&first), Some(&second)) = (left.first(), right.first()) {
                let side = if compare(&keys[first], &keys[second])?.is_le() { &mut left } else { &mut right };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut sorted, &mut merged);
        merged.clear();
        width *= 2;
    }
    Ok(sorted)
}

/// Where `wanted` is, or would go, among `length` values in ascending order.
pub fn search<'a>(length: usize, at: impl Fn(usize) -> &'a Value, wanted: &Value) -> Metered<Result<usize, usize>> {
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low.midpoint(high);
        match compare(wanted, at(middle))? {
            Ordering::Greater => low = middle + 1,
            Ordering::Equal => return Ok(Ok(middle)),
            Ordering::Less => high = middle,
        }
    }
    Ok(Err(low))
}
