//! The functions that are written in Rust. Each pays the meter for its work before or while it does it.

use jaq_core::native::bome;
use jaq_core::{Bind, Cv, Native, ValXs};

use super::fault::Outcome;
use super::operand::Operand;
use super::program::Jq;
use crate::Value;

/// A table of functions with one output each: `"name"(input, argument, ...) => outcome`.
macro_rules! functions {
    ($($name:literal($input:pat $(, $argument:ident)*) => $outcome:expr,)*) => {
        &[$(super::Builtin {
            name: $name,
            parameters: &[$(functions!(@parameter $argument)),*],
            native: || jaq_core::Native::new(|call| super::apply(call, |$input, [$($argument),*]| $outcome)),
        }),*]
    };
    (@parameter $argument:ident) => {
        jaq_core::Bind::Var(())
    };
}

mod collections;
pub mod formats;
pub mod inserted;
mod matcher;
mod numbers;
mod paths;
pub mod regex;
mod strings;
mod time;

pub struct Builtin {
    pub name: &'static str,
    pub parameters: &'static [Bind],
    pub native: fn() -> Native<Jq>,
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    [
        collections::FUNCTIONS,
        formats::FUNCTIONS,
        inserted::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        paths::TARGETS,
        regex::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
        time::CLOCK,
    ]
    .into_iter()
    .flatten()
}

fn apply<'a, const N: usize>(
    (mut context, input): Cv<'a, Jq>,
    function: impl FnOnce(Value, [Value; N]) -> Outcome,
) -> ValXs<'a, Operand> {
    let mut arguments = std::array::from_fn(|_| context.pop_var().0);
    arguments.reverse();
    bome(function(input.0, arguments).map(Operand))
}
