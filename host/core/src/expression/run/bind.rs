//! `as`, `reduce` and `foreach`.

use std::slice;

use super::context::Context;
use super::flow::Flow;
use super::stream::{Last, Sink, chain, emit, empty_slots, then};
use crate::Value;
use crate::expression::fault::{Fault, Outcome};
use crate::expression::term::{Bind, Extraction, Fold, Pattern, Term};
use crate::expression::{access, meter};

impl Context<'_> {
    pub fn bind<F: Flow>(&self, bind: &Bind, input: F, out: Sink<F>) -> Last<F> {
        self.with_operand(&bind.source, input, out, |value, input, out| {
            self.matching(&bind.pattern, value, input, out, |inside, input, out| inside.run(&bind.body, input, out))
        })
    }

    /// Runs `body` with the variables of `pattern`, and with `state` or a copy of it.
    #[inline]
    fn matching<S: Clone, B>(
        &self,
        pattern: &Pattern,
        value: Value,
        state: S,
        out: Sink<B>,
        mut body: impl FnMut(&Context, S, Sink<B>) -> Last<B>,
    ) -> Last<B> {
        let Some((last, earlier)) = pattern.alternatives.split_last() else {
            return body(&self.with_values(slice::from_ref(&value)), state, out);
        };
        let mut attempt = |extractions: &[Extraction], state: S, out: Sink<B>| {
            let mut slots = empty_slots(pattern.slots)?;
            slots[0] = value.clone();
            let extract = |extraction, slots, out: Sink<Vec<Value>>| self.extract(extraction, slots, out);
            let matched = chain(
                extractions.iter(),
                slots,
                &mut |slots| emit(body(&self.with_values(&slots), state.clone(), out)?, out),
                &extract,
            )?;
            matched.map_or(Ok(None), |slots| body(&self.with_values(&slots), state, out))
        };
        // In jq, `?//` tries the next pattern after any error, even of those who take its outputs.
        for extractions in earlier {
            match attempt(extractions, state.clone(), out).and_then(|last| emit(last, out)) {
                Ok(()) => return Ok(None),
                Err(limit @ Fault::Limit(_)) => return Err(limit),
                Err(_) => {}
            }
        }
        attempt(last, state, out)
    }

    fn extract(&self, extraction: &Extraction, mut slots: Vec<Value>, out: Sink<Vec<Value>>) -> Last<Vec<Value>> {
        let Extraction { from, key, to } = extraction;
        let Some(key) = key else {
            meter::spend(1)?;
            slots[*to] = slots[*from].clone();
            return Ok(Some(slots));
        };
        let keyed = |out: Sink<Vec<Value>>| self.fill_slot(key, slots[*from].clone(), slots, *to, out);
        then(keyed, out, |mut slots, _| {
            slots[*to] = access::index(&slots[*from], &slots[*to])?;
            Ok(Some(slots))
        })
    }

    /// The state is the update's last output, or null if it has none.
    pub fn reduce<F: Flow>(&self, fold: &Fold, input: F, out: Sink<F>) -> Last<F> {
        // In jq, the source has its input only for the first start, and null for the others.
        let mut source_input = input.value().clone();
        then(
            |out| self.run(&fold.start, input, out),
            out,
            |mut state, _| {
                let value = state.take();
                let origin = state.clone();
                state = state.recall(value);
                self.drain(&fold.source, source_input.take(), &mut |item| self.reduce_item(fold, item, &mut state))?;
                Ok(Some(origin.stay_or_move_to(state)))
            },
        )
    }

    fn reduce_item<F: Flow>(&self, fold: &Fold, item: Value, state: &mut F) -> Outcome<()> {
        let update = |inside: &Context, (), _: Sink<()>| {
            let value = state.take();
            let current = state.clone().recall(value);
            inside.drain(&fold.update, current, &mut |new| {
                *state = new;
                Ok(())
            })?;
            Ok(None)
        };
        self.matching(&fold.pattern, item, (), &mut |()| Ok(()), update).map(drop)
    }

    /// Each output of the update is extracted from. Within `path(...)`, the source's steps count.
    pub fn foreach<F: Flow>(&self, fold: &Fold, extract: &Term, input: F, out: Sink<F>) -> Last<F> {
        self.with_operand(&fold.start, input, out, |mut state, input, out| {
            then(
                |out| self.run(&fold.source, input, out),
                out,
                |mut item, out| {
                    self.matching(&fold.pattern, item.take(), item, out, |inside, item, out| {
                        let current = item.recall(state.take());
                        then(
                            |out| inside.run(&fold.update, current, out),
                            out,
                            |new, out| {
                                state = new.value().clone();
                                inside.run(extract, new, out)
                            },
                        )
                    })
                },
            )
        })
    }
}
