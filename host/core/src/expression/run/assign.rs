//! `=`, `|=`, `+=` and their like.
//!
//! jq finds the paths in the input as it was, changes one after the other, and at the end deletes those for which
//! the update had no output.

use std::mem;

use super::context::Context;
use super::flow::{Flow, Traced};
use super::stream::{Last, Sink};
use crate::Value;
use crate::expression::edit::{self, Edited};
use crate::expression::fault::{Fault, Outcome};
use crate::expression::meter;
use crate::expression::term::{Assignment, Operator, Term};

/// What becomes of each place.
#[derive(Clone, Copy)]
enum Change<'a> {
    /// Its value is the first output of this.
    Update(&'a Term),
    Combine(Operator, &'a Value),
}

impl Context<'_> {
    pub fn assign<F: Flow>(&self, assignment: &Assignment, input: F, out: Sink<F>) -> Last<F> {
        let apply = |change: Change, mut input: F| {
            let mut value = input.take();
            match &assignment.route {
                Some(route) => self.change_route(&mut value, route, change).map(drop)?,
                None => self.change_paths(&mut value, &assignment.target, change)?,
            }
            Ok(Some(input.with(meter::bounded(value)?)))
        };
        let Some(operator) = assignment.operator else { return apply(Change::Update(&assignment.right), input) };
        self.with_operand(&assignment.right, input, out, |right, input, _| {
            apply(Change::Combine(operator, &right), input)
        })
    }

    /// Hands the old value over, so that it can be changed in place. If there is no new one, null is left.
    fn change(&self, slot: &mut Value, change: Change) -> Outcome<Edited> {
        let old = mem::take(slot);
        *slot = match change {
            Change::Combine(operator, right) => operator(old, right.clone())?,
            Change::Update(update) => match self.first_output(update, old)? {
                Some(new) => new,
                None => return Ok(Edited::No),
            },
        };
        Ok(Edited::Yes)
    }

    /// Gives [`Edited::No`] if `value` itself is to be deleted.
    fn change_route(&self, value: &mut Value, route: &[Vec<Value>], change: Change) -> Outcome<Edited> {
        match route {
            [] => {}
            [keys] if keys.is_empty() => return self.change(value, change),
            [keys] => {
                if edit::at_path(value, keys, &mut |slot| self.change(slot, change))? == Edited::No {
                    edit::delete(value, &[meter::array_of(keys.iter().cloned())?])?;
                }
            }
            [keys, rest @ ..] => {
                edit::at_path(value, keys, &mut |container| {
                    edit::each_child(container, &mut |child| self.change_route(child, rest, change))?;
                    Ok(Edited::Yes)
                })?;
            }
        }
        Ok(Edited::Yes)
    }

    fn change_paths(&self, value: &mut Value, target: &Term, change: Change) -> Outcome<()> {
        // All paths are found first, since the search shares the value.
        let mut paths = Vec::new();
        let searched = self.drain(target, Traced::root(value.clone()), &mut |found| {
            paths.push(found.into_path()?);
            Ok(())
        });
        if let Err(Fault::Limit(_)) = searched {
            return searched;
        }
        let mut emptied = Vec::new();
        for (at, path) in paths.iter().enumerate() {
            let may_be_seen = || path.last().is_some_and(edit::escapes_deletion) || may_meet(path, &paths[at + 1..]);
            let must_keep_old = matches!(change, Change::Update(_)) && may_be_seen();
            let edited = edit::at_path(value, path, &mut |slot| {
                let old = must_keep_old.then(|| slot.clone());
                let edited = self.change(slot, change)?;
                if let (Edited::No, Some(old)) = (edited, old) {
                    *slot = old;
                }
                Ok(edited)
            })?;
            meter::check_size(value)?;
            if edited == Edited::No {
                emptied.push(meter::array_of(path.iter().cloned())?);
            }
        }
        searched?;
        edit::delete(value, &emptied)
    }
}

/// Whether one of the `later` paths may see what is at `path`. It says yes where finding out would take long.
fn may_meet(path: &[Value], later: &[Vec<Value>]) -> bool {
    const FEW: usize = 4;
    const SHORT_KEY_BYTES: usize = 256;
    let differ = |(one, other): (&Value, &Value)| match (one.as_str(), other.as_str()) {
        (Some(one), Some(other)) => one.len() <= SHORT_KEY_BYTES && one != other,
        _ => false,
    };
    let is_apart = |other: &Vec<Value>| path.iter().zip(other).take_while(|(key, _)| key.depth() == 0).any(differ);
    later.len() > FEW || !later.iter().all(is_apart)
}
