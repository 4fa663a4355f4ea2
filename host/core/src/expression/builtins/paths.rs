//! Functions on paths, and those that can stand in the target of an assignment.

use std::iter;

use jaq_core::box_iter::box_once;
use jaq_core::native::bome;
use jaq_core::{Bind, Exn, Native};

use super::{Builtin, apply};
use crate::Value;
use crate::expression::access;
use crate::expression::fault::{Fault, Outcome, items};
use crate::expression::meter::{self, Metered};
use crate::expression::operand::Operand;
use crate::expression::program::Jq;

pub const FUNCTIONS: &[Builtin] = functions! {
    "setpath"(input, path, new) => access::change_path(input, items(&path)?, &mut |_| Ok(new.clone())),
    "delpaths"(input, paths) => delete(input, items(&paths)?),
};

pub const TARGETS: &[Builtin] = &[
    Builtin {
        name: "empty",
        parameters: &[],
        native: || Native::new(|_| Box::new(iter::empty())).with_paths(|_| Box::new(iter::empty())),
    },
    Builtin {
        name: "error",
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| bome(Err(Fault::new(input))))
                .with_paths(|(_, (input, _))| box_once(Err(Fault::new(input).into())))
        },
    },
    Builtin {
        name: "getpath",
        parameters: &[Bind::Var(())],
        native: || {
            Native::new(|call| apply(call, |input, [path]| follow(input, &path))).with_paths(
                |(mut context, (input, start))| {
                    let path = context.pop_var().0;
                    let found = follow(input.0, &path).and_then(|found| {
                        check_length(start.iter().count() + items(&path)?.len())?;
                        let path = items(&path)?.iter().fold(start, |path, key| path.cons(Operand(key.clone())));
                        Ok((Operand(found), path))
                    });
                    box_once(found.map_err(Exn::from))
                },
            )
        },
    },
    Builtin {
        name: "tostream",
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| {
                let mut events = Vec::new();
                match stream(&input.0, &mut Vec::new(), &mut events) {
                    Ok(()) => Box::new(events.into_iter().map(|event| Ok(Operand(event)))),
                    Err(limit) => box_once(Err(limit.into())),
                }
            })
        },
    },
];

pub fn check_length(keys: usize) -> Metered {
    meter::check_depth(keys).and_then(|()| meter::spend(keys / 8))
}

fn follow(input: Value, path: &Value) -> Outcome {
    let path = items(path)?;
    meter::spend_members(path.len())?;
    path.iter().try_fold(input, |value, key| access::index(&value, key))
}

pub fn delete(input: Value, paths: &[Value]) -> Outcome {
    meter::spend(paths.len())?;
    let paths = paths.iter().map(|path| Ok(items(path)?.as_slice())).collect::<Outcome<Vec<_>>>()?;
    if paths.is_empty() { Ok(input) } else { access::delete_paths(input, &paths) }
}

/// `[path, leaf]` for each leaf, and `[path]` after the last part of each container.
fn stream(value: &Value, path: &mut Vec<Value>, events: &mut Vec<Value>) -> Metered {
    let here = |path: &[Value]| meter::array_of(path.iter().cloned());
    let Some(count @ 1..) = access::count(value) else {
        events.push(meter::array_of([here(path)?, value.clone()])?);
        return Ok(());
    };
    let parts =
        access::keys(value.clone()).into_iter().flatten().zip(access::children(value.clone()).into_iter().flatten());
    for (at, (key, child)) in parts.enumerate() {
        path.push(key);
        stream(&child, path, events)?;
        if at + 1 == count {
            events.push(meter::array_of([here(path)?])?);
        }
        path.pop();
    }
    Ok(())
}
