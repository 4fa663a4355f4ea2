//! The functions in Rust that have one output. Each pays the meter for its work before or while it does it.

use super::fault::{Outcome, describe, fault};
use super::number;
use super::regex::Patterns;
use crate::{Time, Value};

/// A table of functions: `"name"(input, argument, ...) => outcome`. `in name` before the arrow binds the surroundings.
macro_rules! functions {
    ($($name:literal($input:pat $(, $argument:ident)*) $(in $surroundings:ident)? => $outcome:expr,)*) => {
        &[$(super::Builtin {
            name: $name,
            arity: <[&str]>::len(&[$(stringify!($argument)),*]),
            apply: |$input, arguments, _surroundings| {
                let [$($argument),*] = arguments else { unreachable!("the parser has counted the arguments") };
                $(let $surroundings = _surroundings;)?
                $outcome
            },
        }),*]
    };
}

mod collections;
mod formats;
mod numbers;
mod regex;
mod strings;
mod time;

pub use collections::length;

pub struct Builtin {
    pub name: &'static str,
    pub arity: usize,
    pub apply: fn(Value, &[Value], &Surroundings) -> Outcome,
}

/// What the functions of one evaluation share.
pub struct Surroundings {
    now: Time,
    patterns: Patterns,
}

impl Surroundings {
    pub fn new(now: Time) -> Self {
        Self { now, patterns: Patterns::default() }
    }
}

pub static NEGATE: Builtin = Builtin { name: "-", arity: 0, apply: |input, _, _| negate(&input) };

fn negate(value: &Value) -> Outcome {
    number::negate(value).ok_or_else(|| fault(format_args!("{} cannot be negated", describe(value))))
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    [
        collections::FUNCTIONS,
        formats::FUNCTIONS,
        numbers::FUNCTIONS,
        regex::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}
