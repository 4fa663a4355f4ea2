//! Functions on arrays and objects, and on any value.

use std::cmp::Ordering;

use super::{Builtin, strings};
use crate::expression::edit::{self, Edited};
use crate::expression::fault::{Fault, Outcome, describe, expected, fault, items, text};
use crate::expression::meter::{self, Items, Metered};
use crate::expression::{access, arithmetic, number, order};
use crate::{Text, Value};

pub const FUNCTIONS: &[Builtin] = functions! {
    "error"(input) => Err(Fault::Raised(input)),
    "not"(input) => Ok((!order::truthy(&input)).into()),
    "type"(input) => Ok(meter::string(input.type_name())?),
    "_is"(input, type_name) => Ok((type_name.as_str() == Some(input.type_name())).into()),
    "_is_container"(input) => Ok(access::count(&input).is_some().into()),
    "length"(input) => length(&input),
    "keys"(input) => sort(&meter::array_of(access::keys(&input)?)?),
    "keys_unsorted"(input) => Ok(meter::array_of(access::keys(&input)?)?),
    "has"(input, key) => has(&input, key),
    "contains"(input, part) => {
        check_same_kind(&input, part)?;
        Ok(contains(&input, part)?.into())
    },
    "indices"(input, part) => match (&input, part) {
        (Value::String(whole), Value::String(part)) => Ok(strings::occurrences(whole, part)?),
        (Value::Array(whole), Value::Array(part)) => Ok(access::occurrences(whole, part)?),
        (Value::Array(whole), _) => Ok(access::occurrences(whole, std::slice::from_ref(part))?),
        _ => access::index(&input, part),
    },
    "bsearch"(input, wanted) => {
        let items = items(&input)?;
        let found = order::search(items.len(), |at| &items[at], wanted)?;
        Ok(found.map_or_else(|at| Value::from(-1 - at as i64), Value::from))
    },
    "add"(input) => sum(&input),
    "reverse"(input) => match &input {
        _ if length(&input)? == 0.into() => Ok(meter::array_of([])?),
        Value::String(_) => Ok(meter::string(&text(&input)?.chars().rev().collect::<String>())?),
        _ => Ok(meter::array_of(items(&input)?.iter().rev().cloned())?),
    },
    "flatten"(input, levels) => {
        if order::compare(levels, &0.into())?.is_lt() {
            return Err(fault("flatten depth must not be negative"));
        }
        let mut flat = Items::default();
        flatten(&input, levels, &mut flat)?;
        Ok(flat.finish()?)
    },
    "sort"(input) => sort(&input),
    "_sort_by"(input, keys) => sort_by(items(&input)?, items(keys)?),
    "_group_by"(input, keys) => group_by(items(&input)?, items(keys)?),
    "_min_by"(input, keys) => extreme(items(&input)?, items(keys)?, Ordering::is_lt),
    "_max_by"(input, keys) => extreme(items(&input)?, items(keys)?, Ordering::is_ge),
    "to_entries"(input) => entries(&input),
    "from_entries"(input) => meter::object(access::children(&input)?.map(member)),
    "setpath"(mut input, path, new) => {
        edit::at_path(&mut input, items(path)?, &mut |slot| {
            *slot = new.clone();
            Ok(Edited::Yes)
        })?;
        Ok(meter::bounded(input)?)
    },
    "delpaths"(mut input, paths) => edit::delete(&mut input, items(paths)?).map(|()| input),
};

pub fn length(value: &Value) -> Outcome {
    let length = match value {
        Value::Null => Some(0.into()),
        Value::String(_) => Some(text(value)?.chars().count().into()),
        _ => access::count(value).map(Value::from).or_else(|| number::absolute(value)),
    };
    length.ok_or_else(|| fault(format_args!("{} has no length", describe(value))))
}

fn has(container: &Value, key: &Value) -> Outcome {
    match (container, key, key.as_f64()) {
        (Value::Object(members), Value::String(_), _) => Ok(members.contains_key(text(key)?).into()),
        (Value::Array(items), _, Some(index)) => Ok((0.0..items.len() as f64).contains(&index.trunc()).into()),
        (Value::Null, ..) => Ok(false.into()),
        _ => Err(fault(format_args!("Cannot check whether {} has a {} key", container.type_name(), key.type_name()))),
    }
}

/// To jq, `true` and `false` are two kinds.
fn check_same_kind(whole: &Value, part: &Value) -> Outcome<()> {
    if whole.type_name() == part.type_name() && whole.as_bool() == part.as_bool() {
        return Ok(());
    }
    Err(fault(format_args!("{} and {} cannot have their containment checked", describe(whole), describe(part))))
}

fn contains(whole: &Value, part: &Value) -> Metered<bool> {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => {
            meter::spend_bytes(whole.len() + part.len())?;
            Ok(whole.contains(&**part))
        }
        (Value::Array(whole), Value::Array(parts)) => {
            order::all(parts.iter(), |part| Ok(!order::all(whole.iter(), |item| Ok(!contains(item, part)?))?))
        }
        (Value::Object(whole), Value::Object(parts)) => order::all(parts.iter(), |(key, part)| {
            meter::spend_bytes(key.len())?;
            whole.get(key).map_or(Ok(false), |member| contains(member, part))
        }),
        _ => order::equal(whole, part),
    }
}

/// Strings gather in one buffer, since adding them one by one would take quadratic time.
fn sum(container: &Value) -> Outcome {
    let mut parts = access::children(container)?.filter(|part| !part.is_null());
    let Some(first) = parts.next() else { return Ok(Value::Null) };
    let Some(start) = first.as_str() else { return parts.cloned().try_fold(first.clone(), arithmetic::add) };
    let mut joined = String::new();
    meter::append(&mut joined, start)?;
    for part in parts {
        match part.as_str() {
            Some(more) => meter::append(&mut joined, more)?,
            None => return arithmetic::add(joined.into(), part.clone()),
        }
    }
    Ok(meter::string(&joined)?)
}

/// `levels` counts down to exactly zero, so one with a fraction flattens all.
fn flatten(container: &Value, levels: &Value, flat: &mut Items) -> Outcome<()> {
    for child in access::children(container)? {
        if child.as_array().is_some() && levels.as_f64() != Some(0.0) {
            flatten(child, &arithmetic::subtract(levels.clone(), 1.into())?, flat)?;
        } else {
            flat.push(child.clone())?;
        }
    }
    Ok(())
}

fn sort(array: &Value) -> Outcome {
    items(array).and_then(|items| sort_by(items, items))
}

fn sort_by(items: &[Value], keys: &[Value]) -> Outcome {
    Ok(pick(items, &order::sorted_positions(keys)?)?)
}

fn pick(items: &[Value], positions: &[usize]) -> Metered<Value> {
    meter::array_of(positions.iter().filter_map(|at| items.get(*at).cloned()))
}

fn group_by(items: &[Value], keys: &[Value]) -> Outcome {
    let sorted = order::sorted_positions(keys)?;
    let mut groups = Items::default();
    let mut start = 0;
    for end in 1..=sorted.len() {
        if end == sorted.len() || !order::equal(&keys[sorted[start]], &keys[sorted[end]])? {
            groups.push(pick(items, &sorted[start..end])?)?;
            start = end;
        }
    }
    Ok(groups.finish()?)
}

fn extreme(items: &[Value], keys: &[Value], beats: fn(Ordering) -> bool) -> Outcome {
    let mut best = 0;
    for (at, key) in keys.iter().enumerate().skip(1) {
        if beats(order::compare(key, &keys[best])?) {
            best = at;
        }
    }
    Ok(items.get(best).cloned().into())
}

fn entries(container: &Value) -> Outcome {
    let key_name: Text = "key".into();
    let value_name: Text = "value".into();
    let pairs = access::keys(container)?.zip(access::children(container)?);
    meter::array(
        pairs.map(|(key, value)| meter::object([(key_name.clone(), key), (value_name.clone(), value.clone())].map(Ok))),
    )
}

fn member(entry: &Value) -> Outcome<(Text, Value)> {
    let key = ["key", "Key", "name", "Name"].iter().filter_map(|name| entry.get(name)).find(|key| order::truthy(key));
    let Some(Value::String(key)) = key else { return Err(expected("an object with a string as its `key`", entry)) };
    let value = entry.get("value").or_else(|| entry.get("Value"));
    Ok((key.clone(), value.cloned().into()))
}
