//! `repeat`, `recurse`, `while` and `until`. jq defines them by recursion, but here they take a bounded stack.

use super::context::Context;
use super::flow::Flow;
use super::stream::{Last, Sink, emit, then};
use crate::expression::fault::{Fault, Outcome};
use crate::expression::meter::{self, Limit, PENDING_BRANCHES};
use crate::expression::order::truthy;
use crate::expression::term::Term;

/// So many rounds with outputs still to come wait on the stack. Deeper ones run to their end and queue what they give.
const LAZY_ROUNDS: usize = 8;

/// What one round of a loop gives.
enum Next<F> {
    Output(F),
    Round(F),
}

impl Context<'_> {
    pub fn repeat<F: Flow>(&self, body: &Term, input: F, out: Sink<F>) -> Last<F> {
        loop {
            self.drain(body, input.clone(), out)?;
        }
    }

    pub fn recurse<F: Flow>(&self, update: &Term, input: F, out: Sink<F>) -> Last<F> {
        unfold(input, 0, out, &|current, out| {
            out(Next::Output(current.clone()))?;
            self.further_rounds(update, current, out)
        })
    }

    pub fn repeat_while<F: Flow>(&self, condition: &Term, update: &Term, input: F, out: Sink<F>) -> Last<F> {
        unfold(input, 0, out, &|current, out| {
            self.with_each(condition, current.value().clone(), current, out, |holds, current, out| {
                if !truthy(&holds) {
                    return Ok(None);
                }
                out(Next::Output(current.clone()))?;
                self.further_rounds(update, current, out)
            })
        })
    }

    pub fn repeat_until<F: Flow>(&self, condition: &Term, update: &Term, input: F, out: Sink<F>) -> Last<F> {
        unfold(input, 0, out, &|current, out| {
            self.with_each(condition, current.value().clone(), current, out, |holds, current, out| {
                if truthy(&holds) { Ok(Some(Next::Output(current))) } else { self.further_rounds(update, current, out) }
            })
        })
    }

    fn further_rounds<F: Flow>(&self, update: &Term, current: F, out: Sink<Next<F>>) -> Last<Next<F>> {
        then(|out| self.run(update, current, out), out, |next, _| Ok(Some(Next::Round(next))))
    }
}

type Round<'a, F> = &'a dyn Fn(F, Sink<Next<F>>) -> Last<Next<F>>;

/// Runs rounds depth first. `waiting` of them are on the stack already.
fn unfold<F>(mut current: F, waiting: usize, out: Sink<F>, round: Round<F>) -> Last<F> {
    if waiting == LAZY_ROUNDS {
        return unfold_queued(current, out, round).map(|()| None);
    }
    loop {
        let last = round(current, &mut |next| match next {
            Next::Output(output) => out(output),
            Next::Round(branch) => emit(unfold(branch, waiting + 1, out, round)?, out),
        })?;
        match last {
            Some(Next::Round(next)) => current = next,
            Some(Next::Output(output)) => return Ok(Some(output)),
            None => return Ok(None),
        }
    }
}

fn unfold_queued<F>(start: F, out: Sink<F>, round: Round<F>) -> Outcome<()> {
    // An error waits its turn too, behind the outputs that came before it.
    let mut pending = vec![Ok(Next::Round(start))];
    while let Some(next) = pending.pop() {
        let current = match next? {
            Next::Round(current) => current,
            Next::Output(output) => {
                out(output)?;
                continue;
            }
        };
        let earlier = pending.len();
        let mut queue = |next| {
            if pending.len() >= PENDING_BRANCHES {
                return Err(Limit::Branches.into());
            }
            meter::allocate(size_of::<Outcome<Next<F>>>())?;
            pending.push(Ok(next));
            Ok(())
        };
        match round(current, &mut queue).and_then(|last| emit(last, &mut queue)) {
            Ok(()) => {}
            Err(limit @ Fault::Limit(_)) => return Err(limit),
            Err(fault) => pending.push(Err(fault)),
        }
        pending[earlier..].reverse();
    }
    Ok(())
}
