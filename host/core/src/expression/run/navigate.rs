//! `.a`, `.[key]`, `.[]` and `getpath`: the steps that lengthen a path.

use super::context::Context;
use super::flow::Flow;
use super::stream::{Last, Sink, emit, then};
use crate::Value;
use crate::expression::fault::{Fault, Outcome};
use crate::expression::term::{Access, Form, Path, Step};
use crate::expression::{access, edit, meter};

impl Context<'_> {
    /// As in jq, the keys are computed before the head.
    pub fn path<F: Flow>(&self, path: &Path, input: F, out: Sink<F>) -> Last<F> {
        self.with_operands(&path.keys, input, out, |keys, input, out| {
            if let Form::Identity = path.head.form {
                return follow(&path.steps, keys, input, 0, out);
            }
            then(|out| self.run(&path.head, input, out), out, |head, out| follow(&path.steps, keys, head, 0, out))
        })
    }
}

/// `open` counts the `[]` that have more to give. Each takes stack.
fn follow<F: Flow>(steps: &[Step], keys: &[Value], mut here: F, open: usize, out: Sink<F>) -> Last<F> {
    meter::check_depth(open)?;
    for (at, step) in steps.iter().enumerate() {
        here.check_path()?;
        let next = match (&step.access, &steps[at + 1..]) {
            (Access::Key(key), _) => index(&here, key, step.is_optional)?,
            (Access::ComputedKey(place), _) => index(&here, &keys[*place], step.is_optional)?,
            (Access::Each, _) if step.is_optional && access::count(here.value()).is_none() => None,
            (Access::Each, []) => each(here, out)?,
            (Access::Each, rest) => each(here, &mut |child| emit(follow(rest, keys, child, open + 1, out)?, out))?,
        };
        let Some(next) = next else { return Ok(None) };
        here = next;
    }
    Ok(Some(here))
}

#[inline]
fn index<F: Flow>(here: &F, key: &Value, is_optional: bool) -> Last<F> {
    match access::try_index(here.value(), key) {
        Ok(Some(child)) => Ok(Some(here.child(|| key.clone(), child)?)),
        Ok(None) | Err(Fault::Raised(_)) if is_optional => Ok(None),
        Ok(None) => Err(access::cannot_index(here.value(), key)),
        Err(fault) => Err(fault),
    }
}

/// `.[]`. The items of an array that nothing else holds are moved out, so that they can be changed in place.
pub fn each<F: Flow>(mut here: F, out: Sink<F>) -> Last<F> {
    match here.take() {
        Value::Array(items) if !items.is_shared() => visit(&here, items.into_vec().into_iter(), Value::from, out),
        Value::Array(items) => visit(&here, items.iter().cloned(), Value::from, out),
        Value::Object(members) => visit(&here, members.values().cloned(), |at| access::key_at(&members, at), out),
        scalar => Err(access::cannot_iterate(&scalar)),
    }
}

fn visit<F: Flow>(
    parent: &F,
    children: impl ExactSizeIterator<Item = Value>,
    key_at: impl Fn(usize) -> Value,
    out: Sink<F>,
) -> Last<F> {
    let count = children.len();
    for (at, child) in children.enumerate() {
        meter::spend(1)?;
        let child = parent.child(|| key_at(at), child)?;
        if at + 1 == count {
            return Ok(Some(child));
        }
        out(child)?;
    }
    Ok(None)
}

pub fn get_path<F: Flow>(mut here: F, path: &Value) -> Outcome<F> {
    for key in edit::keys_of(path)? {
        meter::spend(2)?;
        let child = access::index(here.value(), key)?;
        here = if here.is_at_path() { here.child(|| key.clone(), child)? } else { here.with(child) };
    }
    Ok(here)
}
