//! Functions on arrays and objects, and on any value.

use std::cmp::Ordering;

use super::{Builtin, formats, numbers, strings};
use crate::Value;
use crate::expression::fault::{Fault, Outcome, describe, expected, fault, items, number, text};
use crate::expression::meter::{self, Metered};
use crate::expression::{access, arithmetic, order};

pub const FUNCTIONS: &[Builtin] = functions! {
    "null"(_) => Ok(Value::Null),
    "true"(_) => Ok(true.into()),
    "false"(_) => Ok(false.into()),
    "not"(input) => Ok((!order::truthy(&input)).into()),
    "type"(input) => Ok(meter::string(input.type_name())?),
    "_is_container"(input) => Ok(access::count(&input).is_some().into()),
    "length"(input) => length(&input),
    "keys"(input) => sort(&meter::array_of(access::keys(input)?)?),
    "keys_unsorted"(input) => Ok(meter::array_of(access::keys(input)?)?),
    "has"(input, key) => has(&input, &key),
    "contains"(input, part) => {
        if input.type_name() != part.type_name() {
            let (whole, part) = (describe(&input), describe(&part));
            return Err(fault(format_args!("{whole} and {part} cannot have their containment checked")));
        }
        Ok(contains(&input, &part)?.into())
    },
    "indices"(input, part) => match (&input, &part) {
        (Value::String(whole), Value::String(part)) => Ok(strings::occurrences(whole, part)?),
        (Value::Array(whole), Value::Array(part)) => Ok(access::occurrences(whole, part)?),
        (Value::Null, _) => Ok(Value::Null),
        _ => Ok(access::occurrences(items(&input)?, &[part])?),
    },
    "bsearch"(input, wanted) => {
        let items = items(&input)?;
        let found = order::search(items.len(), |at| &items[at], &wanted)?;
        Ok(found.map_or_else(|at| Value::Int(-1 - at as i64), Value::from))
    },
    "add"(input) => sum(input),
    "reverse"(input) => match &input {
        Value::Null => Ok(meter::array_of([])?),
        Value::String(_) => Ok(meter::string(&text(&input)?.chars().rev().collect::<String>())?),
        _ => Ok(meter::array_of(items(&input)?.iter().rev().cloned())?),
    },
    "flatten"(input, levels) => {
        let (mut flat, levels) = (Vec::new(), number(&levels)?);
        if levels < 0.0 {
            return Err(fault("flatten depth must not be negative"));
        }
        flatten(input, levels, &mut flat)?;
        Ok(meter::bounded(flat.into())?)
    },
    "sort"(input) => sort(&input),
    "_sort_by"(input, keys) => sort_by(items(&input)?, items(&keys)?),
    "_group_by"(input, keys) => group_by(items(&input)?, items(&keys)?),
    "_min_by"(input, keys) => extreme(items(&input)?, items(&keys)?, Ordering::is_lt),
    "_max_by"(input, keys) => extreme(items(&input)?, items(&keys)?, Ordering::is_ge),
    "to_entries"(input) => {
        let entries = access::keys(input.clone())?.zip(access::children(input)?);
        meter::array(entries.map(|(key, value)| meter::object([Ok(("key", key)), Ok(("value", value))])))
    },
    "from_entries"(input) => meter::object(access::children(input)?.map(|entry| member(&entry))),
};

fn length(value: &Value) -> Outcome {
    match value {
        Value::Null => Ok(0.into()),
        Value::Bool(_) => Err(fault(format_args!("{} has no length", describe(value)))),
        Value::String(_) => Ok(text(value)?.chars().count().into()),
        _ => access::count(value).map_or_else(|| numbers::absolute(value), |count| Ok(count.into())),
    }
}

fn has(container: &Value, key: &Value) -> Outcome {
    match (container, key, key.as_f64()) {
        (Value::Object(members), Value::String(_), _) => Ok(members.contains_key(text(key)?).into()),
        (Value::Array(items), _, Some(index)) => Ok((0.0..items.len() as f64).contains(&index).into()),
        (Value::Null, ..) => Ok(false.into()),
        _ => Err(fault(format_args!("Cannot check whether {} has a {} key", container.type_name(), key.type_name()))),
    }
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
fn sum(container: Value) -> Outcome {
    let mut parts = access::children(container)?.filter(|part| !part.is_null());
    match parts.next().unwrap_or_default() {
        Value::String(start) => {
            let mut joined = String::new();
            meter::append(&mut joined, &start)?;
            for part in parts {
                match &part {
                    Value::String(more) => meter::append(&mut joined, more)?,
                    _ => return arithmetic::add(joined.into(), part),
                }
            }
            Ok(meter::string(&joined)?)
        }
        start => parts.try_fold(start, arithmetic::add),
    }
}

fn flatten(container: Value, levels: f64, flat: &mut Vec<Value>) -> Outcome<()> {
    access::children(container)?.try_for_each(|child| match child {
        Value::Array(_) if levels >= 1.0 => flatten(child, levels - 1.0, flat),
        _ => Ok(meter::spend_items(1).map(|()| flat.push(child))?),
    })
}

fn sort(array: &Value) -> Outcome {
    items(array).and_then(|items| sort_by(items, items))
}

fn sort_by(items: &[Value], keys: &[Value]) -> Outcome {
    let sorted = order::sorted_positions(keys)?;
    Ok(meter::array_of(sorted.iter().filter_map(|at| items.get(*at).cloned()))?)
}

fn group_by(items: &[Value], keys: &[Value]) -> Outcome {
    let sorted = order::sorted_positions(keys)?;
    let groups = sorted.chunk_by(|left, right| order::equal(&keys[*left], &keys[*right]).unwrap_or(false));
    Ok(meter::array(groups.map(|group| meter::array_of(group.iter().filter_map(|at| items.get(*at).cloned()))))?)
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

fn member(entry: &Value) -> Result<(std::sync::Arc<str>, Value), Fault> {
    let named =
        |names: &[&str]| names.iter().find_map(|name| entry.get(name).filter(|found| !found.is_null())).cloned();
    let key = named(&["key", "k", "name", "Name", "Key", "K"]).map(formats::to_text).transpose()?;
    let Some(Value::String(key)) = key else { return Err(expected("an object with `key` and `value`", entry)) };
    Ok((key, named(&["value", "v", "Value", "V"]).into()))
}
