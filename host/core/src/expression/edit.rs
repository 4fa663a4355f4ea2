//! Changing and deleting the parts of a value, in place where nothing else holds it.
//!
//! After a fault, the value is of no use. Callers check its size when they are done.

use super::access::{self, cannot_index, position, span};
use super::fault::{Fault, Outcome, expected, fault, items};
use super::meter::{self, Metered};
use super::order;
use crate::value::{Array, Object};
use crate::{Text, Value};

/// A pass over so many is paid with any change.
const FEW_MEMBERS: usize = 16;

/// Whether an editor put a value into the slot that it was lent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edited {
    Yes,
    No,
}

pub type Editor<'a> = &'a mut dyn FnMut(&mut Value) -> Outcome<Edited>;

/// The keys of a path that an expression has given. jq takes only so many.
pub fn keys_of(path: &Value) -> Outcome<&[Value]> {
    const MOST_KEYS: usize = 10_000;
    let keys = items(path)?;
    if keys.len() > MOST_KEYS { Err(fault("Path too deep")) } else { Ok(keys) }
}

/// Lends `edit` what is at `path`. What is missing is lent as null, and made only if it is edited.
pub fn at_path(value: &mut Value, path: &[Value], edit: Editor) -> Outcome<Edited> {
    meter::check_depth(path.len())?;
    let Some((key, rest)) = path.split_first() else { return edit(value) };
    if let Some(at) = existing(value, key)? {
        return at_child(value, at, |child| at_path(child, rest, edit));
    }
    let mut part = access::index(value, key)?;
    let edited = at_path(&mut part, rest, edit)?;
    if edited == Edited::Yes {
        add_or_splice(value, key, part)?;
    }
    Ok(edited)
}

/// The position of the item or member that `key` names.
fn existing(container: &Value, key: &Value) -> Metered<Option<usize>> {
    Ok(match (container, key.as_str()) {
        (Value::Object(members), Some(name)) => {
            meter::spend_bytes(name.len())?;
            members.get_index_of(name)
        }
        (Value::Array(items), _) => {
            key.as_f64().and_then(|index| position(index, items.len())).filter(|at| *at < items.len())
        }
        _ => None,
    })
}

fn at_child(container: &mut Value, at: usize, edit: impl FnOnce(&mut Value) -> Outcome<Edited>) -> Outcome<Edited> {
    meter::spend(2)?;
    let depth = container.depth();
    let edited = match container {
        Value::Array(items) => {
            pay_for_items(items, 0)?;
            items.change(at, edit)?
        }
        Value::Object(members) => {
            pay_for_members(members, 0)?;
            members.change(at, edit)?
        }
        _ => Edited::No,
    };
    // A container that gets shallower looks at all its parts.
    if container.depth() < depth {
        meter::spend(access::count(container).unwrap_or(0))?;
    }
    Ok(edited)
}

/// Pays for `new` items, and for the copy that changing a shared array takes.
pub fn pay_for_items(items: &Array, new: usize) -> Metered {
    if items.is_shared() {
        meter::allocate(meter::ARRAY_BYTES)?;
        meter::allocate_items(items.len())?;
    }
    meter::allocate_items(new)
}

fn pay_for_members(members: &Object, new: usize) -> Metered {
    if members.is_shared() {
        meter::allocate(meter::OBJECT_BYTES)?;
        meter::allocate_members(members.len())?;
    }
    meter::allocate_members(new)
}

/// Sets a member. One that exists keeps its place.
pub fn insert(members: &mut Object, key: &Text, value: Value) -> Metered {
    meter::spend_bytes(key.len())?;
    pay_for_members(members, 1)?;
    // An object looks at all its members when its deepest gives way to a shallower one.
    if members.len() > FEW_MEMBERS && members.get(key).is_some_and(|old| old.depth() > value.depth()) {
        let depth_of = |members: &Object| Value::from(members.clone()).depth();
        let depth = depth_of(members);
        members.insert(key.clone(), value);
        return if depth_of(members) < depth { meter::spend(members.len()) } else { Ok(()) };
    }
    members.insert(key.clone(), value);
    Ok(())
}

/// Sets a part that [`existing`] does not find. Null becomes a container.
fn add_or_splice(container: &mut Value, key: &Value, new: Value) -> Outcome<()> {
    if container.is_null() {
        *container = if key.as_str().is_some() { meter::empty_object()?.into() } else { meter::array_of([])? };
    }
    match (&mut *container, key, key.as_f64()) {
        (Value::Object(members), Value::String(name), _) => insert(members, name, new)?,
        (Value::Array(_), _, Some(index)) if index.is_nan() => {
            return Err(fault("Cannot set array element at NaN index"));
        }
        (Value::Array(whole), _, Some(index)) => {
            let at = position(index, whole.len()).ok_or_else(|| fault("Out of bounds negative array index"))?;
            let gap = at - whole.len();
            meter::check_bytes(gap.saturating_mul("null,".len()))?;
            pay_for_items(whole, gap + 1)?;
            (0..gap).for_each(|_| whole.push(Value::Null));
            whole.push(new);
        }
        (Value::Array(whole), Value::Object(_), _) => {
            let span = span(key, whole.len())?;
            let spliced = whole[..span.start].iter().chain(items(&new)?.iter()).chain(&whole[span.end..]);
            *container = meter::array_of(spliced.cloned())?;
        }
        (Value::String(_), ..) => return Err(fault("Cannot update string slices")),
        _ => return Err(cannot_index(container, key)),
    }
    Ok(())
}

/// Lends `edit` each part, and deletes those that it does not edit.
pub fn each_child(container: &mut Value, edit: Editor) -> Outcome<()> {
    let count = access::count(container).ok_or_else(|| access::cannot_iterate(container))?;
    let mut is_deleted = Vec::new();
    for at in 0..count {
        if at_child(container, at, &mut *edit)? == Edited::No {
            is_deleted.resize(count, false);
            is_deleted[at] = true;
        }
    }
    if is_deleted.is_empty() { Ok(()) } else { remove(container, &is_deleted) }
}

fn remove(container: &mut Value, is_deleted: &[bool]) -> Outcome<()> {
    meter::spend(is_deleted.len())?;
    let is_kept = |at: &usize| !is_deleted[*at];
    let kept = (0..is_deleted.len()).filter(is_kept);
    *container = match &*container {
        Value::Object(members) => {
            let kept = kept.filter_map(|at| members.get_index(at));
            meter::object(kept.map(|(key, member)| Ok::<_, Fault>((key.clone(), member.clone()))))?
        }
        array => meter::array_of(kept.filter_map(|at| access::child_at(array, at)).cloned())?,
    };
    Ok(())
}

/// Deletes all `paths` at once, so that one deletion does not move the target of another.
pub fn delete(value: &mut Value, paths: &[Value]) -> Outcome<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let sorted = order::sorted_positions(paths)?.into_iter().map(|at| keys_of(&paths[at]));
    let sorted: Vec<&[Value]> = sorted.collect::<Outcome<_>>()?;
    if sorted.iter().any(|path| path.is_empty()) {
        *value = Value::Null;
        return Ok(());
    }
    delete_below(value, &sorted, 0)
}

/// The `paths` are sorted, and lead to `value` with their first `depth` keys. Each has more.
fn delete_below(value: &mut Value, mut paths: &[&[Value]], depth: usize) -> Outcome<()> {
    meter::check_depth(depth)?;
    let mut keys = Vec::new();
    while let Some(shortest) = paths.first() {
        let key = &shortest[depth];
        let mut alike = 1;
        while alike < paths.len() && order::equal(key, &paths[alike][depth])? {
            alike += 1;
        }
        let (group, rest) = paths.split_at(alike);
        paths = rest;
        if shortest.len() == depth + 1 {
            keys.push(key);
            continue;
        }
        at_path(value, std::slice::from_ref(key), &mut |part| {
            if part.is_null() { Ok(Edited::No) } else { delete_below(part, group, depth + 1).map(|()| Edited::Yes) }
        })?;
    }
    if keys.is_empty() || value.is_null() { Ok(()) } else { delete_keys(value, &keys) }
}

/// Such an index reads the first item. To delete it, jq drops the fraction and still counts from the end.
pub fn escapes_deletion(key: &Value) -> bool {
    key.as_f64().is_some_and(|index| -1.0 < index && index < 0.0)
}

fn delete_keys(container: &mut Value, keys: &[&Value]) -> Outcome<()> {
    let count = access::count(container).ok_or_else(|| expected("an array or object to delete from", container))?;
    meter::allocate(count)?;
    let mut is_deleted = vec![false; count];
    for key in keys {
        let single = |at: Option<usize>| at.map_or(0..0, |at| at..at + 1);
        let targets = match (&*container, key, key.as_f64()) {
            (Value::Array(_), ..) if escapes_deletion(key) => 0..0,
            (Value::Array(_), _, Some(_)) | (Value::Object(_), Value::String(_), _) => {
                single(existing(container, key)?)
            }
            (Value::Array(_), Value::Object(_), _) => span(key, count)?,
            _ => return Err(cannot_index(container, key)),
        };
        meter::spend_bytes(targets.len())?;
        is_deleted[targets].fill(true);
    }
    if is_deleted.contains(&true) { remove(container, &is_deleted) } else { Ok(()) }
}
