//! What the names in a term stand for. The frames form a chain on the stack.

use std::cell::Cell;

use super::flow::Flow;
use super::stream::{Last, Sink};
use crate::Value;
use crate::expression::builtins::Surroundings;
use crate::expression::meter::{self, Metered};
use crate::expression::term::{Address, Call, Term};

/// The state of one evaluation.
pub struct Machine {
    pub globals: Vec<Value>,
    pub surroundings: Surroundings,
    pub stack_base: usize,
    /// How many labels have been entered.
    pub labels: Cell<usize>,
}

/// One frame, and the way to those around it.
pub struct Context<'a> {
    pub machine: &'a Machine,
    outer: Option<&'a Context<'a>>,
    /// The slots of an `as` or a `label`.
    values: &'a [Value],
    /// The slots of a call, and the context in which they were written.
    arguments: Option<(&'a [Term], &'a Context<'a>)>,
}

impl<'a> Context<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, outer: None, values: &[], arguments: None }
    }

    pub fn with_values(&'a self, values: &'a [Value]) -> Self {
        Self { machine: self.machine, outer: Some(self), values, arguments: None }
    }

    #[inline]
    fn frame(&self, frames_up: usize) -> Metered<&Context<'a>> {
        meter::spend(frames_up / 16)?;
        Ok((0..frames_up).fold(self, |frame, _| frame.outer.expect("the parser counted the frames")))
    }

    pub fn value(&self, address: Address) -> Metered<&Value> {
        Ok(&self.frame(address.frames_up)?.values[address.slot])
    }

    pub fn variable<F: Flow>(&self, address: Address, input: F) -> Last<F> {
        Ok(Some(input.recall(self.value(address)?.clone())))
    }

    pub fn parameter<F: Flow>(&self, address: Address, input: F, out: Sink<F>) -> Last<F> {
        let (arguments, caller) = self.frame(address.frames_up)?.arguments.expect("a parameter is in a call's frame");
        caller.run(&arguments[address.slot], input, out)
    }

    pub fn call<F: Flow>(&self, call: &Call, input: F, out: Sink<F>) -> Last<F> {
        let at_definition = self.frame(call.frames_up)?;
        if call.arguments.is_empty() {
            return at_definition.run(&call.body, input, out);
        }
        let arguments = Some((call.arguments.as_slice(), self));
        let inside = Context { machine: self.machine, outer: Some(at_definition), values: &[], arguments };
        inside.run(&call.body, input, out)
    }
}
