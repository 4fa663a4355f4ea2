//! Ways to go on from each output of a term.

use std::slice;

use super::context::Context;
use super::flow::Flow;
use crate::Value;
use crate::expression::fault::{Fault, Outcome};
use crate::expression::meter;
use crate::expression::term::Term;

/// Takes the outputs of a term, except a final one that is returned.
pub type Sink<'a, T> = &'a mut dyn FnMut(T) -> Outcome<()>;
/// The final output, if it has not gone to the sink.
pub type Last<T> = Outcome<Option<T>>;

/// Hands on an output that was final only for a part of the work.
#[inline]
pub fn emit<T>(last: Option<T>, out: Sink<T>) -> Outcome<()> {
    last.map_or(Ok(()), out)
}

/// Hands on an output from within a term that catches faults. The term undoes the mark with [`Fault::passed`].
pub fn pass<T>(output: T, out: Sink<T>) -> Outcome<()> {
    meter::spend(1)?;
    out(output).map_err(Fault::passing)
}

/// Runs `next` on each output of `source`.
#[inline]
pub fn then<A, B>(
    source: impl FnOnce(Sink<A>) -> Last<A>,
    out: Sink<B>,
    mut next: impl FnMut(A, Sink<B>) -> Last<B>,
) -> Last<B> {
    match source(&mut |output| emit(next(output, out)?, out))? {
        Some(output) => next(output, out),
        None => Ok(None),
    }
}

/// Sends `state` through each stage in turn. It recurses only where a stage has more to give.
pub fn chain<T, S>(
    mut stages: impl Iterator<Item = T> + Clone,
    mut state: S,
    out: Sink<S>,
    apply: &impl Fn(T, S, Sink<S>) -> Last<S>,
) -> Last<S> {
    while let Some(stage) = stages.next() {
        match apply(stage, state, &mut |branch| emit(chain(stages.clone(), branch, out, apply)?, out))? {
            Some(next) => state = next,
            None => return Ok(None),
        }
    }
    Ok(Some(state))
}

/// The slots of a frame or the values of operands, before they are filled.
pub fn empty_slots(count: usize) -> Outcome<Vec<Value>> {
    meter::allocate_items(count)?;
    Ok(vec![Value::Null; count])
}

impl Context<'_> {
    /// Hands every output to `out`.
    pub fn drain<F: Flow>(&self, term: &Term, input: F, out: Sink<F>) -> Outcome<()> {
        emit(self.run(term, input, out)?, out)
    }

    pub fn first_output(&self, term: &Term, input: Value) -> Last<Value> {
        let mut first = None;
        let ended = self.run(term, input, &mut |output| {
            first.get_or_insert(output);
            Err(Fault::Enough)
        });
        match ended {
            Ok(last) => Ok(first.or(last)),
            Err(Fault::Enough) => Ok(first),
            Err(fault) => Err(fault),
        }
    }

    /// Runs `next` on each output of `term`, with a copy of `state`. The final output gets `state` itself.
    #[inline]
    pub fn with_each<S: Clone, B>(
        &self,
        term: &Term,
        input: Value,
        state: S,
        out: Sink<B>,
        mut next: impl FnMut(Value, S, Sink<B>) -> Last<B>,
    ) -> Last<B> {
        match self.run(term, input, &mut |output| emit(next(output, state.clone(), out)?, out))? {
            Some(output) => next(output, state, out),
            None => Ok(None),
        }
    }

    /// Runs `next` on each output that `term` makes of the input, and on that input.
    #[inline]
    pub fn with_operand<F: Flow>(
        &self,
        term: &Term,
        input: F,
        out: Sink<F>,
        next: impl FnMut(Value, F, Sink<F>) -> Last<F>,
    ) -> Last<F> {
        self.with_each(term, input.value().clone(), input, out, next)
    }

    /// Runs `next` on each combination of the outputs of `terms`. As in jq, the last varies slowest.
    #[inline]
    pub fn with_operands<F: Flow>(
        &self,
        terms: &[Term],
        input: F,
        out: Sink<F>,
        mut next: impl FnMut(&[Value], F, Sink<F>) -> Last<F>,
    ) -> Last<F> {
        match terms {
            [] => next(&[], input, out),
            [only] => {
                self.with_operand(only, input, out, |value, input, out| next(slice::from_ref(&value), input, out))
            }
            _ => self.with_combinations(terms, input, out, &mut next),
        }
    }

    fn with_combinations<F: Flow>(
        &self,
        terms: &[Term],
        input: F,
        out: Sink<F>,
        next: &mut impl FnMut(&[Value], F, Sink<F>) -> Last<F>,
    ) -> Last<F> {
        let fill = |slot: usize, (slots, input): (Vec<Value>, F), out: Sink<(Vec<Value>, F)>| {
            let last = self.fill_slot(&terms[slot], input.value().clone(), slots, slot, &mut |slots| {
                out((slots, input.clone()))
            })?;
            Ok(last.map(|slots| (slots, input)))
        };
        let start = (empty_slots(terms.len())?, input);
        let combinations = |out: Sink<(Vec<Value>, F)>| chain((0..terms.len()).rev(), start, out, &fill);
        then(combinations, out, |(slots, input), out| next(&slots, input, out))
    }

    /// Gives `slots` once for each output of `term`, with that output in `slot`.
    pub fn fill_slot(
        &self,
        term: &Term,
        input: Value,
        slots: Vec<Value>,
        slot: usize,
        out: Sink<Vec<Value>>,
    ) -> Last<Vec<Value>> {
        let filled = |mut slots: Vec<Value>, value| {
            slots[slot] = value;
            slots
        };
        let last = self.run(term, input, &mut |value| {
            meter::allocate_items(slots.len())?;
            out(filled(slots.clone(), value))
        })?;
        Ok(last.map(|value| filled(slots, value)))
    }
}
