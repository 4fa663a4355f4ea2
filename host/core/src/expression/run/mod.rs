//! Evaluates a term.
//!
//! A term hands its outputs to a [`Sink`], except that it returns the final one if it knows that no more will come.
//! So a term with one output is a plain function call, the stack grows only with branches that are really open, and
//! the final output is not shared with its source, which lets the next term change it in place.

mod assign;
mod bind;
mod build;
mod context;
mod control;
mod flow;
mod generators;
mod loops;
mod navigate;
mod stream;
mod traverse;

use std::cell::Cell;

use self::context::{Context, Machine};
use self::flow::Flow;
use self::stream::{Last, Sink};
use super::builtins::Surroundings;
use super::fault::{Fault, Outcome, fault};
use super::meter::{self, Limit};
use super::syntax::Program;
use super::term::{Form, Term};
use super::{Scope, number};
use crate::{Time, Value};

/// The fuel for one term.
const STEP: usize = 2;
/// Half of a thread's usual stack. The rest is for the caller, and for code that recurses over a value.
const STACK_BYTES: usize = 1 << 20;

pub fn evaluate(program: &Program, input: &Value, scope: &dyn Scope) -> Result<Value, String> {
    let globals = program.variables.iter().map(|name| scope.variable(name)).collect();
    let now = if program.reads_clock { scope.now() } else { Time::UNIX_EPOCH };
    let machine =
        Machine { globals, surroundings: Surroundings::new(now), stack_base: stack_position(), labels: Cell::new(0) };

    let result = only_output(&program.term, input, &machine).map_err(Fault::report)?;

    let within_limits = |result: &Value| result.within_limits().map_err(|excess| format!("the result {excess}"));
    within_limits(&result)?;
    if !result.has_irregular_float() {
        return Ok(result);
    }
    // What is left to do is bounded by the size of the result.
    meter::start(meter::ALLOCATED_BYTES);
    let result = number::regular(&result).map_err(|limit| limit.to_string())?;
    within_limits(&result).map(|()| result)
}

fn only_output(term: &Term, input: &Value, machine: &Machine) -> Outcome {
    for value in machine.globals.iter().chain([input]) {
        meter::check_depth(value.depth())?;
    }
    let mut result = None;
    let mut has_several = false;
    let ended = Context::new(machine).drain(term, input.clone(), &mut |output| {
        has_several |= result.replace(output).is_some();
        if has_several { Err(Fault::Enough) } else { Ok(()) }
    });
    if has_several {
        return Err(fault("the expression has several results; `[...]` collects them"));
    }
    ended.map(|()| result.unwrap_or_default())
}

fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

impl Context<'_> {
    fn run<F: Flow>(&self, term: &Term, input: F, out: Sink<F>) -> Last<F> {
        meter::spend(STEP)?;
        if stack_position().abs_diff(self.machine.stack_base) > STACK_BYTES {
            return Err(Limit::Stack.into());
        }
        match &term.form {
            Form::Identity => Ok(Some(input)),
            Form::Literal(value) => Ok(Some(input.with(value.clone()))),
            Form::Global(place) => Ok(Some(input.recall(self.machine.globals[*place].clone()))),
            Form::Variable(address) => self.variable(*address, input),
            Form::Parameter(address) => self.parameter(*address, input, out),
            Form::Call(call) => self.call(call, input, out),
            Form::Path(path) => self.path(path, input, out),
            Form::Pipe(stages) => self.pipe(stages, input, out),
            Form::Comma(terms) => self.comma(terms, input, out),
            Form::Array(inner) => self.array(inner, input),
            Form::Object(members) => self.object(members, input, out),
            Form::Text(pieces) => self.text(pieces, input, out),
            Form::Operation(operator, operands) => self.operation(*operator, operands, input, out),
            Form::Builtin(builtin, arguments) => self.builtin(builtin, arguments, input, out),
            Form::And(operands) => self.logic(false, operands, input, out),
            Form::Or(operands) => self.logic(true, operands, input, out),
            Form::Alternative(operands) => self.alternative(operands, input, out),
            Form::If(parts) => self.conditional(parts, input, out),
            Form::Try(body, handler) => self.try_catch(body, handler.as_deref(), input, out),
            Form::Label(body) => self.label(body, input, out),
            Form::Break(address) => self.break_out(*address),
            Form::Bind(bind) => self.bind(bind, input, out),
            Form::Reduce(fold) => self.reduce(fold, input, out),
            Form::Foreach(fold, extract) => self.foreach(fold, extract, input, out),
            Form::Assignment(assignment) => self.assign(assignment, input, out),
            Form::Generator(generator, arguments) => self.generate(*generator, arguments, input, out),
        }
    }
}
