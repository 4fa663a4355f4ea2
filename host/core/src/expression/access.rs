//! Reading the parts of a value.

use std::ops::Range;

use super::fault::{Fault, Outcome, QUOTED, describe, expected, fault, quote};
use super::meter::{self, Metered};
use super::order;
use crate::Value;
use crate::value::Object;

pub fn cannot_index(value: &Value, key: &Value) -> Fault {
    match key.as_str() {
        Some(key) => fault(format_args!("Cannot index {} with \"{key:.QUOTED$}\"", value.type_name())),
        None => fault(format_args!("Cannot index {} with {}", value.type_name(), key.type_name())),
    }
}

pub fn cannot_iterate(value: &Value) -> Fault {
    match value {
        Value::Null => fault("Cannot iterate over null"),
        _ => fault(format_args!("cannot use {} as an array or object", quote(value))),
    }
}

/// How many parts an array or object has.
pub fn count(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) => Some(items.len()),
        Value::Object(members) => Some(members.len()),
        _ => None,
    }
}

pub fn child_at(container: &Value, at: usize) -> Option<&Value> {
    match container {
        Value::Array(items) => items.get(at),
        Value::Object(members) => members.get_index(at).map(|(_, member)| member),
        _ => None,
    }
}

pub fn key_at(members: &Object, at: usize) -> Value {
    members.get_index(at).map(|(key, _)| key.clone()).into()
}

/// The items of an array or the members of an object, with one pass over them paid for.
pub fn children(container: &Value) -> Outcome<impl Iterator<Item = &Value>> {
    let count = count(container).ok_or_else(|| cannot_iterate(container))?;
    meter::spend(count)?;
    Ok((0..count).filter_map(|at| child_at(container, at)))
}

/// The keys that go with [`children`].
pub fn keys(container: &Value) -> Outcome<impl Iterator<Item = Value>> {
    let count = count(container).ok_or_else(|| fault(format_args!("{} has no keys", describe(container))))?;
    Ok((0..count).map(|at| container.as_object().map_or(at.into(), |members| key_at(members, at))))
}

/// An index without its fraction, counted from the start. `None` if it lies before that, or is NaN.
pub fn position(index: f64, length: usize) -> Option<usize> {
    let whole = index as i64;
    let from_start = if whole < 0 { whole + length as i64 } else { whole };
    usize::try_from(from_start).ok().filter(|_| !index.is_nan())
}

/// What the slice `{start, end}` covers. A fraction widens it.
pub fn span(slice: &Value, length: usize) -> Outcome<Range<usize>> {
    let bound = |name, open: usize, round: fn(f64) -> f64| {
        let bound = slice.get(name).ok_or_else(|| expected("`start` and `end` in a slice", slice))?;
        let index = match bound.as_f64() {
            Some(index) if !index.is_nan() => index,
            None if !bound.is_null() => return Err(expected("a number as the bound of a slice", bound)),
            _ => return Ok(open),
        };
        let from_start = if index < 0.0 { index + length as f64 } else { index };
        Ok((round(from_start) as usize).min(length))
    };
    let start = bound("start", 0, f64::floor)?;
    let end = bound("end", length, f64::ceil)?;
    Ok(start..end.max(start))
}

/// `value[key]`
pub fn index(value: &Value, key: &Value) -> Outcome {
    try_index(value, key)?.ok_or_else(|| cannot_index(value, key))
}

/// `None` if the types do not go together. `.a?` meets that often, and needs no message.
#[inline]
pub fn try_index(value: &Value, key: &Value) -> Outcome<Option<Value>> {
    if let (Value::Object(members), Some(name)) = (value, key.as_str()) {
        meter::spend_bytes(name.len())?;
        return Ok(Some(members.get(name).cloned().into()));
    }
    meter::spend(1)?;
    Ok(Some(match (value, key, key.as_f64()) {
        (Value::Array(items), _, Some(index)) => {
            position(index, items.len()).and_then(|at| items.get(at)).cloned().into()
        }
        (Value::Array(items), Value::Object(_), _) => meter::array_of(items[span(key, items.len())?].iter().cloned())?,
        (Value::Array(items), Value::Array(part), _) => occurrences(items, part)?,
        (Value::String(text), Value::Object(_), _) => substring(text, key)?,
        (Value::Null, Value::String(_) | Value::Object(_), _) | (Value::Null, _, Some(_)) => Value::Null,
        _ => return Ok(None),
    }))
}

fn substring(text: &str, slice: &Value) -> Outcome {
    meter::spend_bytes(text.len())?;
    let span = span(slice, text.chars().count())?;
    let byte = |character| text.char_indices().nth(character).map_or(text.len(), |(byte, _)| byte);
    Ok(meter::string(&text[byte(span.start)..byte(span.end)])?)
}

/// The positions at which `part` starts in `items`.
pub fn occurrences(items: &[Value], part: &[Value]) -> Metered<Value> {
    if part.is_empty() {
        return meter::array_of([]);
    }
    meter::array(items.windows(part.len()).enumerate().filter_map(|(at, window)| {
        let found = order::all(window.iter().zip(part), |(item, wanted)| order::equal(item, wanted));
        found.map(|found| found.then(|| at.into())).transpose()
    }))
}
