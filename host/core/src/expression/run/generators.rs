//! The functions that run their arguments themselves, or have any number of outputs.

use super::context::Context;
use super::flow::{Flow, Traced};
use super::stream::{Last, Sink, emit, pass, then};
use super::{navigate, traverse};
use crate::Value;
use crate::expression::fault::{Fault, Outcome, expected, number};
use crate::expression::term::{Generator, Term};
use crate::expression::{arithmetic, meter, order};

impl Context<'_> {
    /// The parser has checked the number of `arguments`.
    pub fn generate<F: Flow>(&self, generator: Generator, arguments: &[Term], input: F, out: Sink<F>) -> Last<F> {
        match generator {
            Generator::Empty => Ok(None),
            Generator::First => self.limit(1.0, &arguments[0], input, out),
            Generator::Last => self.last(&arguments[0], input),
            Generator::Limit => self.with_operand(&arguments[0], input, out, |wanted, input, out| {
                self.limit(count(&wanted)?, &arguments[1], input, out)
            }),
            Generator::Skip => self.with_operand(&arguments[0], input, out, |unwanted, input, out| {
                self.skip(count(&unwanted)?, &arguments[1], input, out)
            }),
            Generator::Range => self.with_operand(&arguments[0], input, out, |start, input, out| {
                self.with_operand(&arguments[1], input, out, |end, input, out| range(&start, &end, input, out))
            }),
            Generator::RangeBy => self.with_operand(&arguments[0], input, out, |start, input, out| {
                self.with_operand(&arguments[1], input, out, |end, input, out| {
                    self.with_operand(&arguments[2], input, out, |step, input, out| {
                        range_by(&start, &end, &step, input, out)
                    })
                })
            }),
            Generator::Path => self.paths(&arguments[0], input, out),
            Generator::GetPath => self
                .with_operand(&arguments[0], input, out, |path, input, _| navigate::get_path(input, &path).map(Some)),
            Generator::Repeat => self.repeat(&arguments[0], input, out),
            Generator::Recurse => self.recurse(&arguments[0], input, out),
            Generator::While => self.repeat_while(&arguments[0], &arguments[1], input, out),
            Generator::Until => self.repeat_until(&arguments[0], &arguments[1], input, out),
            Generator::Descendants => traverse::descendants(input, out).map(|()| None),
            Generator::Walk => computed(input, out, |value, out| self.walk(&arguments[0], value, out)),
            Generator::ToStream => computed(input, out, |value, out| traverse::events(&value, out).map(|()| None)),
            Generator::Combinations => computed(input, out, traverse::combinations),
        }
    }

    fn limit<F: Flow>(&self, mut wanted: f64, source: &Term, input: F, out: Sink<F>) -> Last<F> {
        if wanted == 0.0 {
            return Ok(None);
        }
        let mut last = None;
        let ended = self.run(source, input, &mut |output| {
            // Only `?//` goes on after it was told to stop.
            emit(last.take(), &mut |earlier| pass(earlier, out))?;
            wanted -= 1.0;
            if wanted > 0.0 {
                return pass(output, out);
            }
            last = Some(output);
            Err(Fault::Enough)
        });
        if let Err(Fault::Enough) = ended {
            return Ok(last);
        }
        if !matches!(ended, Err(Fault::Limit(_))) {
            emit(last, out)?;
        }
        ended.map_err(Fault::passed)
    }

    fn skip<F: Flow>(&self, mut unwanted: f64, source: &Term, input: F, out: Sink<F>) -> Last<F> {
        then(
            |out| self.run(source, input, out),
            out,
            |output, _| {
                meter::spend(1)?;
                unwanted -= 1.0;
                Ok((unwanted < 0.0).then_some(output))
            },
        )
    }

    fn last<F: Flow>(&self, source: &Term, input: F) -> Last<F> {
        let mut last = None;
        self.drain(source, input.clone(), &mut |output| {
            last = Some(output);
            Ok(())
        })?;
        Ok(last.map(|last| input.stay_or_move_to(last)))
    }

    fn paths<F: Flow>(&self, target: &Term, mut input: F, out: Sink<F>) -> Last<F> {
        let root = Traced::root(input.take());
        then(
            |out| self.run(target, root, out),
            out,
            |found, _| {
                meter::allocate_items(2)?;
                let path = meter::bounded(found.into_path()?.into())?;
                Ok(Some(input.clone().with(path)))
            },
        )
    }
}

/// Runs a generator whose outputs have no path.
fn computed<F: Flow>(mut input: F, out: Sink<F>, generate: impl FnOnce(Value, Sink<Value>) -> Last<Value>) -> Last<F> {
    let value = input.take();
    then(
        |out| generate(value, out),
        out,
        |output, _| {
            meter::spend(1)?;
            Ok(Some(input.clone().with(output)))
        },
    )
}

fn count(value: &Value) -> Outcome<f64> {
    value.as_f64().filter(|count| *count >= 0.0).ok_or_else(|| expected("a count that is not negative", value))
}

fn range<F: Flow>(start: &Value, end: &Value, input: F, out: Sink<F>) -> Last<F> {
    // The input may be the state of a `reduce`, which could not be changed in place while it is held here.
    let input = input.with(Value::Null);
    // No number has reached an end that is NaN.
    let is_endless = number(start).and(number(end))?.is_nan();
    let is_inside = |value: &Value| order::compare(value, end).map(|order| order.is_lt() || is_endless);
    if !is_inside(start)? {
        return Ok(None);
    }
    let mut current = start.clone();
    loop {
        let next = arithmetic::add(current.clone(), 1.into())?;
        if !is_inside(&next)? {
            return Ok(Some(input.with(current)));
        }
        out(input.clone().with(current))?;
        current = next;
    }
}

/// Unlike [`range`], it takes any values that can be compared and added.
fn range_by<F: Flow>(start: &Value, end: &Value, step: &Value, input: F, out: Sink<F>) -> Last<F> {
    let input = input.with(Value::Null);
    let direction = order::compare(step, &0.into())?;
    let mut current = start.clone();
    while direction.is_ne() && order::compare(&current, end)? == direction.reverse() {
        out(input.clone().with(current.clone()))?;
        current = arithmetic::add(current, step.clone())?;
    }
    Ok(None)
}
