//! `listen`, and the filters that select events.

use std::sync::Arc;

use super::{AttributeTest, TaskId, Template};
use crate::expression::Expression;

/// A wait for events.
#[derive(Clone, Debug)]
pub struct Listen {
    /// `listen.to`
    pub to: Strategy,
    /// `listen.read`
    pub read: Read,
    /// `foreach`
    pub foreach: Option<Foreach>,
}

/// Which events are consumed, and when that ends.
#[derive(Clone, Debug)]
pub struct Strategy {
    /// `one` and `any` are both [`Quantity::Any`].
    pub quantity: Quantity,
    /// Never empty: `any: []` is one filter that selects everything.
    pub filters: Vec<EventFilter>,
    /// `until`
    pub until: Option<Until>,
}

/// How many of the filters must find an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// One of them.
    Any,
    /// Each of them, with an event of its own.
    All,
}

/// What ends a wait that consumes event after event.
#[derive(Clone, Debug)]
pub enum Until {
    /// This holds of the array consumed so far.
    Condition(Expression),
    /// These events arrive. They have no `until` of their own.
    Events(Box<Strategy>),
}

/// What a workflow gets of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// Its `data`.
    Data,
    /// The whole CloudEvent.
    Envelope,
    /// Its data as text.
    Raw,
}

/// Selects events.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    /// `with`
    pub attributes: Vec<(Arc<str>, AttributeTest)>,
    /// `correlate`
    pub correlations: Vec<Correlation>,
}

/// A value that ties events to an instance, or to each other.
#[derive(Clone, Debug)]
pub struct Correlation {
    /// Filters that share a name must agree on its value.
    pub name: Arc<str>,
    /// Reads the envelope. It has no variables in scope, so that the sender of an event can evaluate it.
    pub from: Expression,
    /// Evaluated on the task's input.
    pub expect: Option<Template>,
}

/// Tasks that run for each consumed event.
#[derive(Clone, Debug)]
pub struct Foreach {
    /// `item`, without `$`
    pub item: Arc<str>,
    /// `at`, without `$`
    pub index: Arc<str>,
    /// The implicit sequence of `do`, which also carries `foreach.output` and `foreach.export`.
    pub body: TaskId,
}
