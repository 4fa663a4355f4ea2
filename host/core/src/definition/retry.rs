//! `try`, `catch` and retry policies.

use std::sync::Arc;

use super::{Delay, Flow, TaskId, Template};
use crate::Value;
use crate::expression::Expression;

/// A body and what happens when it fails.
#[derive(Clone, Debug)]
pub struct Try {
    /// The implicit sequence of `try`.
    pub body: TaskId,
    /// `catch`
    pub catch: Catch,
}

/// Which errors are caught, and how they are handled.
#[derive(Clone, Debug)]
pub struct Catch {
    /// `errors.with`: members that the problem must have.
    pub filter: Vec<(Arc<str>, Value)>,
    /// `as`, without `$`. In scope in the conditions here, in the retry policy, and in the handler.
    pub variable: Arc<str>,
    /// `when`
    pub when: Option<Expression>,
    /// `exceptWhen`
    pub except_when: Option<Expression>,
    /// `retry`
    pub retry: Option<RetryPolicy>,
    /// The implicit sequence of `do`.
    pub handler: Option<TaskId>,
    /// `then`, in the list that holds the `try`.
    pub then: Option<Flow>,
}

/// When and how often the body runs again.
#[derive(Clone, Debug, PartialEq)]
pub struct RetryPolicy {
    /// `when`
    pub when: Option<Expression>,
    /// `exceptWhen`
    pub except_when: Option<Expression>,
    /// `delay`; one second if the file gives none.
    pub delay: Delay,
    /// `backoff`
    pub backoff: Backoff,
    /// `metadata.retryCount` of the `try`, or else `limit.attempt.count`.
    pub count: Option<Template>,
    /// `limit.attempt.duration`
    pub attempt_duration: Option<Delay>,
    /// `limit.duration`
    pub total_duration: Option<Delay>,
    /// `jitter.from` and `jitter.to`
    pub jitter: Option<(Delay, Delay)>,
}

/// How the wait grows from one retry to the next.
#[derive(Clone, Debug, PartialEq)]
pub enum Backoff {
    /// `delay` each time.
    Constant,
    /// `delay × n`
    Linear,
    /// `delay × factor^(n-1)`, up to `max`.
    Exponential {
        /// At least 1; 2 if the file gives none.
        factor: f64,
        /// The longest wait, before jitter.
        max: Option<Delay>,
    },
}
