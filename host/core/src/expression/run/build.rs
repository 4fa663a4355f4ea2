//! The terms that make new values: arrays, objects, strings, operators and builtins.

use super::context::Context;
use super::flow::Flow;
use super::stream::{Last, Sink, chain, then};
use crate::Value;
use crate::expression::builtins::Builtin;
use crate::expression::fault::{Outcome, expected};
use crate::expression::meter::{self, Items};
use crate::expression::term::{Member, Operator, Term};
use crate::expression::{access, edit, json};
use crate::value::Object;

/// An object that is being built, and the input of the members that are still to come.
type Unfinished = (Object, Value);

impl Context<'_> {
    pub fn array<F: Flow>(&self, inner: &Term, mut input: F) -> Last<F> {
        let mut items = Items::default();
        self.drain(inner, input.take(), &mut |item| Ok(items.push(item)?))?;
        Ok(Some(input.with(items.finish()?)))
    }

    /// The first member varies slowest.
    pub fn object<F: Flow>(&self, members: &[Member], mut input: F, out: Sink<F>) -> Last<F> {
        let start = (meter::empty_object()?, input.take());
        let add =
            |at: usize, object, out: Sink<Unfinished>| self.member(&members[at], at + 1 == members.len(), object, out);
        let objects = |out: Sink<Unfinished>| chain(0..members.len(), start, out, &add);
        then(objects, out, |(object, _), _| Ok(Some(input.clone().with(meter::bounded(object.into())?))))
    }

    fn member(
        &self,
        member: &Member,
        is_last: bool,
        unfinished: Unfinished,
        out: Sink<Unfinished>,
    ) -> Last<Unfinished> {
        let with_key = |key: &Value, (object, mut input): Unfinished, out: Sink<Unfinished>| {
            let Some(term) = &member.value else {
                let value = access::index(&input, key)?;
                return Ok(Some((with_member(object, key, value)?, input)));
            };
            let own_input = if is_last { input.take() } else { input.clone() };
            self.with_each(term, own_input, (object, input), out, |value, (object, input), _| {
                Ok(Some((with_member(object, key, value)?, input)))
            })
        };
        if let Some(key) = member.key.as_literal() {
            return with_key(key, unfinished, out);
        }
        let input = unfinished.1.clone();
        self.with_each(&member.key, input, unfinished, out, |key, unfinished, out| with_key(&key, unfinished, out))
    }

    pub fn text<F: Flow>(&self, pieces: &[Term], input: F, out: Sink<F>) -> Last<F> {
        self.with_operands(pieces, input, out, |pieces, input, _| {
            let mut text = String::new();
            for piece in pieces {
                json::append_text(&mut text, piece)?;
            }
            Ok(Some(input.with(meter::string(&text)?)))
        })
    }

    /// The right side varies slowest. It also runs first, so `. + [$x]` finds its input unshared.
    pub fn operation<F: Flow>(&self, operator: Operator, [left, right]: &[Term; 2], input: F, out: Sink<F>) -> Last<F> {
        self.with_operand(right, input, out, |right, mut input, out| {
            self.with_each(left, input.take(), (right, input), out, |left, (right, input), _| {
                Ok(Some(input.with(operator(left, right)?)))
            })
        })
    }

    pub fn builtin<F: Flow>(&self, builtin: &Builtin, arguments: &[Term], input: F, out: Sink<F>) -> Last<F> {
        self.with_operands(arguments, input, out, |arguments, mut input, _| {
            let output = (builtin.apply)(input.take(), arguments, &self.machine.surroundings)?;
            Ok(Some(input.with(output)))
        })
    }
}

fn with_member(mut object: Object, key: &Value, value: Value) -> Outcome<Object> {
    let Value::String(key) = key else { return Err(expected("a string as the key of an object", key)) };
    edit::insert(&mut object, key, value)?;
    Ok(object)
}
