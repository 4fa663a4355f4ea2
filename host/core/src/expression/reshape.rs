//! Forms of a term that jaq runs better than the one that was written.

use std::mem;

use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Path};

/// jaq nests the members of an object and the pieces of a string. More than this many are split into a tree.
const RUN: usize = 4;
/// At each step of a path, jaq copies the steps that remain.
const PATH_RUN: usize = 8;

/// Whether this term mostly has one output, but jaq cannot tell. jaq then keeps its input for a second one, and an
/// accumulator that is kept has to be copied before each change.
pub fn hides_its_count(term: &Term<&str>) -> bool {
    matches!(term, Term::TryCatch(..) | Term::Fold("reduce", ..) | Term::Call("until", _))
}

/// Whether this term may hand on the outputs of another one as they are.
pub fn passes_outputs_on(term: &Term<&str>) -> bool {
    matches!(
        term,
        Term::BinOp(_, BinaryOp::Pipe(_) | BinaryOp::Comma | BinaryOp::Alt | BinaryOp::And | BinaryOp::Or, _)
            | Term::Neg(_)
            | Term::Label(..)
            | Term::Fold(..)
            | Term::TryCatch(..)
            | Term::IfThenElse(..)
            | Term::Call(..)
    )
}

/// Whether jaq's update of this target, which is the faster, is sure to agree with jq's.
pub fn is_plain_path(target: &Term<&str>) -> bool {
    matches!(target, Term::Path(head, path)
        if matches!(**head, Term::Id) && path.0.iter().all(|(_, opt)| matches!(opt, Opt::Essential)))
}

/// Splits a long list, object, string or path, so that jaq's stack and time do not grow with its length.
pub fn balance(term: &mut Term<&str>) {
    let plus = BinaryOp::Math(Math::Add);
    match term {
        Term::Obj(members) if members.len() > RUN => {
            let back = Term::Obj(members.split_off(members.len() / 2));
            *term = Term::BinOp(mem::take(term).into(), plus, back.into());
        }
        Term::Str(format, parts) if parts.len() > RUN => {
            let back = Term::Str(*format, parts.split_off(parts.len() / 2));
            *term = Term::BinOp(mem::take(term).into(), plus, back.into());
        }
        Term::Path(head, path) if path.0.len() > PATH_RUN => {
            let last = path.0.split_off(path.0.len() - PATH_RUN);
            **head = Term::Path(mem::take(head), Path(mem::replace(&mut path.0, last)));
        }
        Term::BinOp(_, BinaryOp::Comma, right) if !matches!(**right, Term::BinOp(_, BinaryOp::Comma, _)) => {
            let (mut items, mut rest) = (Vec::new(), mem::take(term));
            while let Term::BinOp(left, BinaryOp::Comma, right) = rest {
                items.push(*right);
                rest = *left;
            }
            items.push(rest);
            items.reverse();
            *term = comma_tree(&mut items);
        }
        _ => {}
    }
}

fn comma_tree<'s>(items: &mut [Term<&'s str>]) -> Term<&'s str> {
    if let [only] = items {
        return mem::take(only);
    }
    let (front, back) = items.split_at_mut(items.len() / 2);
    Term::BinOp(comma_tree(front).into(), BinaryOp::Comma, comma_tree(back).into())
}
