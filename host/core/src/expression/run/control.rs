//! The terms that decide what runs: `|`, `,`, `and`, `or`, `//`, `if`, `try` and `label`.

use std::slice;

use super::context::Context;
use super::flow::Flow;
use super::stream::{Last, Sink, pass, then};
use crate::Value;
use crate::expression::fault::Fault;
use crate::expression::meter::{self, Limit};
use crate::expression::order::truthy;
use crate::expression::term::{Address, Term};

/// In jq, `break` raises an object with its label's number under this key, and `try` can catch that.
const BREAK_KEY: &str = "__jq";

impl Context<'_> {
    pub fn pipe<F: Flow>(&self, [first, second]: &[Term; 2], input: F, out: Sink<F>) -> Last<F> {
        then(|out| self.run(first, input, out), out, |output, out| self.run(second, output, out))
    }

    pub fn comma<F: Flow>(&self, terms: &[Term], input: F, out: Sink<F>) -> Last<F> {
        let Some((last, earlier)) = terms.split_last() else { return Ok(None) };
        for term in earlier {
            self.drain(term, input.clone(), out)?;
        }
        self.run(last, input, out)
    }

    /// `and` and `or`. A left side that is `decisive` is the answer.
    pub fn logic<F: Flow>(&self, decisive: bool, [left, right]: &[Term; 2], input: F, out: Sink<F>) -> Last<F> {
        self.with_operand(left, input, out, |left, mut input, out| {
            if truthy(&left) == decisive {
                return Ok(Some(input.with(decisive.into())));
            }
            self.with_each(right, input.take(), input, out, |right, input, _| {
                meter::spend(1)?;
                Ok(Some(input.with(truthy(&right).into())))
            })
        })
    }

    pub fn alternative<F: Flow>(&self, [preferred, fallback]: &[Term; 2], input: F, out: Sink<F>) -> Last<F> {
        let mut has_output = false;
        let last = self.run(preferred, input.clone(), &mut |output| {
            meter::spend(1)?;
            if !truthy(output.value()) {
                return Ok(());
            }
            has_output = true;
            out(output)
        })?;
        match last.filter(|output| truthy(output.value())) {
            None if !has_output => self.run(fallback, input, out),
            last => Ok(last),
        }
    }

    pub fn conditional<F: Flow>(&self, [condition, then, otherwise]: &[Term; 3], input: F, out: Sink<F>) -> Last<F> {
        self.with_operand(condition, input, out, |condition, input, out| {
            let branch = if truthy(&condition) { then } else { otherwise };
            // The condition may be a part of the input, which the branch could then not change in place.
            drop(condition);
            self.run(branch, input, out)
        })
    }

    pub fn try_catch<F: Flow>(&self, body: &Term, handler: Option<&Term>, mut input: F, out: Sink<F>) -> Last<F> {
        let value = input.take();
        let ended = self.run(body, input.clone().recall(value), &mut |output| pass(output, out));
        match (ended, handler) {
            (Err(Fault::Raised(error)), Some(handler)) => self.run(handler, input.with(error), out),
            (Err(Fault::Raised(_)), None) => Ok(None),
            (ended, _) => ended.map_err(Fault::passed),
        }
    }

    pub fn label<F: Flow>(&self, body: &Term, input: F, out: Sink<F>) -> Last<F> {
        let labels = &self.machine.labels;
        let number = Value::from(labels.replace(labels.get() + 1));
        match self.with_values(slice::from_ref(&number)).run(body, input, out) {
            Err(Fault::Raised(error)) if error.get(BREAK_KEY) == Some(&number) => Ok(None),
            ended => ended,
        }
    }

    pub fn break_out<F: Flow>(&self, label: Address) -> Last<F> {
        let number = self.value(label)?.clone();
        Err(Fault::Raised(meter::object([Ok::<_, Limit>((BREAK_KEY, number))])?))
    }
}
