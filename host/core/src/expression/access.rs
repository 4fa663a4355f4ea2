//! Reading, changing and deleting the parts of a value.

use std::ops::Range;
use std::sync::Arc;

use super::fault::{Fault, Outcome, QUOTED, describe, expected, fault, items};
use super::meter::{self, Limit, Metered};
use super::operand::Operand;
use super::order;
use crate::Value;
use crate::value::{Array, Object};

fn cannot_index(value: &Value, key: &Value) -> Fault {
    match key {
        Value::String(key) => fault(format_args!("Cannot index {} with \"{key:.QUOTED$}\"", value.type_name())),
        _ => fault(format_args!("Cannot index {} with {}", value.type_name(), key.type_name())),
    }
}

/// `..` and `.[]?` raise and drop this for every scalar, so the value is quoted only if the message is read.
pub fn cannot_iterate(value: &Value) -> Fault {
    match value {
        Value::Null => fault("Cannot iterate over null"),
        _ => meter::spend(2).map_or_else(Fault::from, |()| Fault::typ(Operand(value.clone()), "an array or object")),
    }
}

/// The items of an array or the members of an object. They end early if the meter stops.
pub fn children(value: Value) -> Outcome<impl Iterator<Item = Value>> {
    let count = count(&value).ok_or_else(|| cannot_iterate(&value))?;
    Ok((0..count).map_while(move |at| {
        meter::spend(1).ok()?;
        value.as_array().map(|items| &items[at]).or_else(|| Some(&value.as_object()?[at])).cloned()
    }))
}

/// The keys that go with [`children`].
pub fn keys(value: Value) -> Outcome<impl Iterator<Item = Value>> {
    let count = count(&value).ok_or_else(|| fault(format_args!("{} has no keys", describe(&value))))?;
    Ok((0..count).map(move |at| match value.as_object().and_then(|members| members.get_index(at)) {
        Some((key, _)) => key.clone().into(),
        None => at.into(),
    }))
}

pub fn count(value: &Value) -> Option<usize> {
    value.as_array().map(|items| items.len()).or_else(|| Some(value.as_object()?.len()))
}

/// An index counted from the start. `None` if it lies before that.
fn position(index: f64, length: usize) -> Option<usize> {
    let index = index.floor() + if index < 0.0 { length as f64 } else { 0.0 };
    (index >= 0.0).then_some(index as usize)
}

/// In a path, a slice is the key `{start, end}`.
pub fn slice_key(start: Option<Value>, end: Option<Value>) -> Metered<Value> {
    meter::object([Ok(("start", start.into())), Ok(("end", end.into()))])
}

fn span(start: Option<&Value>, end: Option<&Value>, length: usize) -> Outcome<Range<usize>> {
    let bound = |bound: Option<&Value>, open: usize, round: fn(f64) -> f64| match bound {
        None | Some(Value::Null) => Ok(open),
        Some(bound) => match bound.as_f64() {
            Some(index) => Ok(position(round(index), length).unwrap_or(0).min(length)),
            None => Err(expected("a number as the bound of a slice", bound)),
        },
    };
    let start = bound(start, 0, f64::floor)?;
    Ok(start..bound(end, length, f64::ceil)?.max(start))
}

fn key_span(key: &Value, length: usize) -> Outcome<Range<usize>> {
    span(key.get("start"), key.get("end"), length)
}

fn is_slice(key: &Value) -> bool {
    key.get("start").or(key.get("end")).is_some()
}

/// `value[key]`
pub fn index(value: &Value, key: &Value) -> Outcome {
    match (value, key, key.as_f64()) {
        (Value::Object(members), Value::String(name), _) => {
            meter::spend_bytes(name.len())?;
            Ok(members.get(name).cloned().into())
        }
        (Value::Array(items), _, Some(index)) => {
            Ok(position(index, items.len()).and_then(|at| items.get(at)).cloned().into())
        }
        (Value::Null, Value::String(_), _) | (Value::Null, _, Some(_)) => Ok(Value::Null),
        (Value::Null | Value::Array(_) | Value::String(_), ..) if is_slice(key) => {
            slice(value, key.get("start"), key.get("end"))
        }
        (Value::Array(items), Value::Array(part), _) => Ok(occurrences(items, part)?),
        _ => Err(cannot_index(value, key)),
    }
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

/// `value[start:end]`
pub fn slice(value: &Value, start: Option<&Value>, end: Option<&Value>) -> Outcome {
    match value {
        Value::Null => Ok(Value::Null),
        Value::Array(items) => Ok(meter::array_of(items[span(start, end, items.len())?].iter().cloned())?),
        Value::String(text) => {
            meter::spend_bytes(text.len())?;
            let span = span(start, end, text.chars().count())?;
            let byte = |character| text.char_indices().nth(character).map_or(text.len(), |(byte, _)| byte);
            Ok(meter::string(&text[byte(span.start)..byte(span.end)])?)
        }
        _ => Err(fault(format_args!("{} cannot be sliced", describe(value)))),
    }
}

/// Why `value[key]` cannot be assigned to, if it cannot.
pub fn unchangeable(value: &Value, key: &Value) -> Option<Fault> {
    let fits = match value {
        Value::Object(_) => key.as_str().is_some(),
        Value::Array(_) => key.as_f64().is_some() || is_slice(key),
        Value::Null => key.as_str().is_some() || key.as_f64().is_some() || is_slice(key),
        _ => false,
    };
    (!fits).then(|| cannot_index(value, key))
}

/// Replaces `value[key]` by what `edit` makes of it, or deletes it if that is nothing. Null becomes a container.
pub fn change<E: From<Fault>>(
    value: Value,
    key: &Value,
    edit: impl FnOnce(Value) -> Result<Option<Value>, E>,
) -> Result<Value, E> {
    if let Some(refusal) = unchangeable(&value, key) {
        return Err(refusal.into());
    }
    // The editor's own error waits here, so that the code below has one type of error.
    let mut failure = None;
    let edit = |old| edit(old).map_err(|error| failure = Some(error)).map_err(|()| Fault::from(Limit::Fuel));
    let changed = match (value, key) {
        (value, Value::String(name)) => {
            let mut members = if let Value::Object(members) = value { members } else { Object::default() };
            change_member(&mut members, name, edit).map(|()| members.into())
        }
        (value, _) => {
            let items = if let Value::Array(items) = value { items } else { Array::default() };
            match key.as_f64() {
                Some(index) => change_item(items, index, edit),
                None => change_slice(&items, key, edit),
            }
        }
    };
    failure.map_or_else(|| Ok(meter::bounded(changed?).map_err(Fault::from)?), Err)
}

/// Hands the value in `slot` to `edit`, which can then change it in place. Tells whether it gave one back.
fn edit_slot<E>(slot: &mut Value, edit: impl FnOnce(Value) -> Result<Option<Value>, E>) -> Result<bool, E> {
    Ok(edit(std::mem::take(slot))?.map(|new| *slot = new).is_some())
}

pub fn change_member<E: From<Limit>>(
    members: &mut Object,
    key: &Arc<str>,
    edit: impl FnOnce(Value) -> Result<Option<Value>, E>,
) -> Result<(), E> {
    meter::spend_bytes(key.len())?;
    meter::spend_members(1 + if members.is_shared() { members.len() } else { 0 })?;
    let Some(at) = members.get_index_of(key) else {
        if let Some(new) = edit(Value::Null)? {
            members.insert(key.clone(), new);
        }
        return Ok(());
    };
    let depth = members[at].depth();
    let depth_of = |members: &Object| Value::Object(members.clone()).depth();
    let whole_depth = (depth > 0).then(|| depth_of(members));
    let kept = members.change(at, |slot| edit_slot(slot, edit));
    if whole_depth.is_some_and(|before| depth_of(members) < before) {
        meter::spend(members.len())?;
    }
    if !kept? {
        meter::spend(members.len())?;
        let mut rest = std::mem::take(members).into_members();
        rest.shift_remove_index(at);
        *members = rest.into();
    }
    Ok(())
}

fn change_item(mut items: Array, index: f64, edit: impl FnOnce(Value) -> Outcome<Option<Value>>) -> Outcome {
    let length = items.len();
    let at = position(index, length).ok_or_else(|| fault("Out of bounds negative array index"))?;
    meter::spend_items(if items.is_shared() { length } else { 0 })?;
    if at >= length {
        if let Some(new) = edit(Value::Null)? {
            meter::check_bytes((at - length).saturating_mul("null,".len()))?;
            meter::spend_items(at - length + 1)?;
            (length..at).for_each(|_| items.push(Value::Null));
            items.push(new);
        }
        return Ok(items.into());
    }
    let depth_of = |items: &Array| Value::Array(items.clone()).depth();
    let depth = depth_of(&items);
    let kept = items.change(at, |slot| edit_slot(slot, edit));
    if depth_of(&items) < depth {
        meter::spend(length)?;
    }
    if kept? {
        return Ok(items.into());
    }
    Ok(meter::array_of(items[..at].iter().chain(&items[at + 1..]).cloned())?)
}

fn change_slice(whole: &[Value], key: &Value, edit: impl FnOnce(Value) -> Outcome<Option<Value>>) -> Outcome {
    let span = key_span(key, whole.len())?;
    let new = edit(meter::array_of(whole[span.clone()].iter().cloned())?)?;
    let middle = new.as_ref().map(items).transpose()?.map_or(&[][..], |items| items);
    Ok(meter::array_of(whole[..span.start].iter().chain(middle).chain(&whole[span.end..]).cloned())?)
}

/// Replaces what is at `path` by what `edit` makes of it.
pub fn change_path<E: From<Fault>>(
    value: Value,
    path: &[Value],
    edit: &mut impl FnMut(Value) -> Result<Value, E>,
) -> Result<Value, E> {
    meter::check_depth(path.len()).map_err(Fault::from)?;
    match path.split_first() {
        None => edit(value),
        Some((key, rest)) => change(value, key, |old| change_path(old, rest, edit).map(Some)),
    }
}

/// Deletes all `paths` at once, so that one deletion does not move the target of another.
pub fn delete_paths(value: Value, paths: &[&[Value]]) -> Outcome {
    if value.is_null() || paths.iter().any(|path| path.is_empty()) {
        return Ok(Value::Null);
    }
    if paths.is_empty() {
        return Ok(value);
    }
    // For each position, the rest of every path that leads through it.
    let length = count(&value).unwrap_or(0);
    meter::spend_items(length)?;
    let mut below: Vec<Vec<&[Value]>> = vec![Vec::new(); length];
    for path in paths {
        let (key, rest) = (&path[0], &path[1..]);
        unchangeable(&value, key).map_or(Ok(()), Err)?;
        let single = |at: Option<usize>| at.filter(|at| *at < length).map_or(0..0, |at| at..at + 1);
        let targets = match (&value, key, key.as_f64()) {
            (Value::Object(members), Value::String(name), _) => {
                meter::spend_bytes(name.len())?;
                single(members.get_index_of(name))
            }
            (_, _, Some(index)) => single(position(index, length)),
            _ if rest.is_empty() => key_span(key, length)?,
            _ => return Err(fault("Cannot delete a part of a slice")),
        };
        meter::spend(1 + 4 * targets.len())?;
        below[targets].iter_mut().for_each(|paths| paths.push(rest));
    }
    let remaining = |child: &Value, paths: &[&[Value]]| {
        paths.iter().all(|path| !path.is_empty()).then(|| delete_paths(child.clone(), paths))
    };
    match &value {
        Value::Object(members) => meter::object(
            members
                .iter()
                .zip(&below)
                .filter_map(|((key, child), paths)| Some(remaining(child, paths)?.map(|child| (key.clone(), child)))),
        ),
        _ => meter::array(items(&value)?.iter().zip(&below).filter_map(|(child, paths)| remaining(child, paths))),
    }
}
