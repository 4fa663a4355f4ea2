//! Functions that `resolve` puts into a term, where jaq alone would be slow, unbounded or unlike jq.

use std::iter;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::{Bind, Ctx, Exn, Native, ValT, ValX, ValXs};

use super::Builtin;
use super::paths::{check_length, delete};
use crate::expression::fault::{Outcome, items};
use crate::expression::operand::{Operand, first};
use crate::expression::program::Jq;
use crate::expression::{access, meter};

/// Wraps the target of an assignment, to update it as jq does: find every path first, then change each.
pub const BY_PATH: &str = "_by_path";
/// Follows each step that lengthens a path. Null can be indexed without end, and jaq frees a path by recursion.
pub const SHORT_PATH: &str = "_short_path";
/// Looks one output ahead, to tell jaq when there is only one.
pub const COUNTED: &str = "_counted";
/// Stands for `..`, which in jaq hands each output up through all the levels above it.
pub const DESCENDANTS: &str = "_descendants";
/// Pays for each output on its way up through nested terms, which jaq does not count as steps.
pub const TOLL: &str = "_toll";

pub const FUNCTIONS: &[Builtin] = &[
    Builtin {
        name: SHORT_PATH,
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| box_once(Ok(input))).with_paths(|(_, found)| {
                box_once(check_length(found.1.iter().count()).map(|()| found).map_err(Exn::from))
            })
        },
    },
    Builtin {
        name: COUNTED,
        parameters: &[Bind::Fun(())],
        native: || {
            Native::<Jq>::new(|(mut context, input)| {
                let (term, context) = context.pop_fun();
                let mut outputs = term.run((context, input)).fuse();
                match [outputs.next(), outputs.next()] {
                    [only, None] => Box::new(only.into_iter()),
                    ahead => Box::new(ahead.into_iter().flatten().chain(outputs)),
                }
            })
            .with_paths(|(mut context, found)| {
                let (term, context) = context.pop_fun();
                term.paths((context, found))
            })
        },
    },
    Builtin {
        name: DESCENDANTS,
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| Box::new(descendants((input, ()), |(), _| ()).map(|(found, ())| Ok(found))))
                .with_paths(|(_, start)| Box::new(descendants(start, |path, key| path.clone().cons(key)).map(Ok)))
        },
    },
    Builtin {
        name: BY_PATH,
        parameters: &[Bind::Fun(())],
        native: || {
            Native::<Jq>::new(|_| Box::new(iter::empty()))
                .with_update(|(context, input), edit| box_once(update(context, input, &edit)))
        },
    },
    Builtin {
        name: TOLL,
        parameters: &[Bind::Fun(())],
        native: || {
            Native::<Jq>::new(|(mut context, input)| {
                let (term, context) = context.pop_fun();
                Box::new(term.run((context, input)).inspect(pay_toll))
            })
            .with_paths(|(mut context, found)| {
                let (term, context) = context.pop_fun();
                Box::new(term.paths((context, found)).inspect(pay_toll))
            })
        },
    },
];

fn pay_toll<T>(_: &T) {
    // A stopped meter ends the source of the outputs.
    let _ = meter::spend(6);
}

/// A value and all that is in it, parents first, each with the path that `extend` makes.
fn descendants<P: Clone>(start: (Operand, P), extend: fn(&P, Operand) -> P) -> impl Iterator<Item = (Operand, P)> {
    let mut levels = Vec::new();
    let mut start = Some(start);
    iter::from_fn(move || {
        meter::spend(1).ok()?;
        let (value, path) = start.take().or_else(|| {
            loop {
                let (parts, path): &mut (BoxIter<Outcome<(Operand, Operand)>>, P) = levels.last_mut()?;
                match parts.next() {
                    Some(part) => return part.ok().map(|(key, child)| (child, extend(path, key))),
                    None => levels.pop(),
                };
            }
        })?;
        if access::count(&value.0).is_some() {
            meter::spend(2).ok()?;
            levels.push((value.clone().key_values(), path.clone()));
        }
        Some((value, path))
    })
}

fn update<'a>(
    mut context: Ctx<'a, Jq>,
    input: Operand,
    edit: &dyn Fn(Operand) -> ValXs<'a, Operand>,
) -> ValX<'a, Operand> {
    let (target, context) = context.pop_fun();
    let paths = target.paths((context, (input.clone(), Default::default()))).map(|found| {
        let keys: Vec<_> = found?.1.iter().map(|key| key.0.clone()).collect();
        Ok(meter::array_of(keys.into_iter().rev())?)
    });
    let paths = paths.collect::<Result<Vec<_>, Exn<_>>>()?;

    let (mut value, mut emptied) = (input.0, Vec::new());
    for path in &paths {
        value = access::change_path(value, items(path)?, &mut |old| {
            let new = first(edit(Operand(old)))?;
            emptied.extend(new.is_none().then(|| path.clone()));
            Ok::<_, Exn<_>>(new.unwrap_or_default())
        })?;
    }
    Ok(Operand(delete(value, &emptied)?))
}
