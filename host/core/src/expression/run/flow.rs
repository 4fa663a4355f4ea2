//! What flows from term to term: a plain value, or within `path(...)` a value and the way to it.

use std::mem;
use std::rc::Rc;

use crate::Value;
use crate::expression::fault::{Outcome, fault, quote};
use crate::expression::meter::{self, Metered};
use crate::expression::order;

pub trait Flow: Clone {
    fn value(&self) -> &Value;

    /// Moves the value out, and leaves null.
    fn take(&mut self) -> Value;

    /// Goes on with a value that was computed.
    fn with(self, value: Value) -> Self;

    /// Goes on with a value that was kept, and so may be the one at the path.
    fn recall(self, value: Value) -> Self {
        self.with(value)
    }

    /// Whether a step may be taken from here.
    fn is_at_path(&self) -> bool {
        true
    }

    /// Goes on with a part of the value.
    fn child(&self, key: impl FnOnce() -> Value, child: Value) -> Metered<Self>;

    /// jq forgets the steps that `reduce` and `last` take. So where they end at the very value that they began with,
    /// it stays there. Otherwise it fails, and we keep the steps.
    fn stay_or_move_to(self, end: Self) -> Self {
        end
    }

    fn check_path(&self) -> Outcome<()> {
        if self.is_at_path() {
            return Ok(());
        }
        Err(fault(format_args!("Invalid path expression with result {}", quote(self.value()))))
    }
}

impl Flow for Value {
    #[inline]
    fn value(&self) -> &Value {
        self
    }

    #[inline]
    fn take(&mut self) -> Value {
        mem::take(self)
    }

    #[inline]
    fn with(self, value: Value) -> Self {
        value
    }

    #[inline]
    fn child(&self, _: impl FnOnce() -> Value, child: Value) -> Metered<Self> {
        Ok(child)
    }
}

#[derive(Clone)]
pub struct Traced {
    value: Value,
    place: Rc<Place>,
    /// A computed value has no path, but is an error only once a path is needed.
    is_at_path: bool,
}

struct Place {
    content: Value,
    /// The place around this one, and the key that leads here.
    parent: Option<(Rc<Place>, Value)>,
    depth: usize,
}

impl Traced {
    pub fn root(value: Value) -> Self {
        let place = Rc::new(Place { content: value.clone(), parent: None, depth: 0 });
        Self { value, place, is_at_path: true }
    }

    pub fn into_path(self) -> Outcome<Vec<Value>> {
        self.check_path()?;
        meter::allocate_items(1 + self.place.depth)?;
        let mut keys = Vec::with_capacity(self.place.depth);
        let mut place = &self.place;
        while let Some((parent, key)) = &place.parent {
            keys.push(key.clone());
            place = parent;
        }
        keys.reverse();
        Ok(keys)
    }
}

impl Flow for Traced {
    fn value(&self) -> &Value {
        &self.value
    }

    fn take(&mut self) -> Value {
        self.is_at_path = self.place.content.is_null();
        mem::take(&mut self.value)
    }

    fn with(self, value: Value) -> Self {
        let is_at_path = order::identical(&value, &self.place.content);
        Self { value, place: self.place, is_at_path }
    }

    fn recall(self, value: Value) -> Self {
        let is_same_number = value.as_f64().is_some() && value == self.place.content;
        let is_at_path = is_same_number || order::identical(&value, &self.place.content);
        Self { value, place: self.place, is_at_path }
    }

    fn is_at_path(&self) -> bool {
        self.is_at_path
    }

    fn child(&self, key: impl FnOnce() -> Value, child: Value) -> Metered<Self> {
        // Null can be indexed without end, and a path is freed by recursion.
        let depth = self.place.depth + 1;
        meter::check_depth(depth)?;
        meter::spend(2)?;
        let place = Rc::new(Place { content: child.clone(), parent: Some((self.place.clone(), key())), depth });
        Ok(Self { value: child, place, is_at_path: true })
    }

    fn stay_or_move_to(self, end: Self) -> Self {
        if order::identical(&end.value, &self.place.content) { self.with(end.value) } else { end }
    }
}
