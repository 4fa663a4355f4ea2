//! Data with expressions in it, and durations.

use std::sync::Arc;
use std::time::Duration;

use crate::expression::{Expression, Scope};
use crate::{ErrorKind, Problem, Value};

/// A value in which some strings are expressions.
#[derive(Clone, Debug, PartialEq)]
pub enum Template {
    /// It holds no expression at any depth.
    Literal(Value),
    /// It is one expression.
    Expression(Expression),
    /// An array that holds an expression.
    Array(Vec<Template>),
    /// An object that holds an expression.
    Object(Vec<(Arc<str>, Template)>),
}

impl Template {
    /// Evaluates every expression on `input`.
    ///
    /// # Errors
    /// An expression error.
    pub fn evaluate(&self, input: &Value, scope: &dyn Scope) -> Result<Value, Problem> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Expression(expression) => expression.value(input, scope),
            Self::Array(items) => items.iter().map(|item| item.evaluate(input, scope)).collect(),
            Self::Object(members) => members
                .iter()
                .map(|(key, member)| Ok((key.clone(), member.evaluate(input, scope)?)))
                .collect::<Result<_, _>>()
                .map(Value::Object),
        }
    }

    /// Visits every expression.
    pub fn for_each_expression(&self, visit: &mut dyn FnMut(&Expression)) {
        match self {
            Self::Literal(_) => {}
            Self::Expression(expression) => visit(expression),
            Self::Array(items) => items.iter().for_each(|item| item.for_each_expression(visit)),
            Self::Object(members) => members.iter().for_each(|(_, member)| member.for_each_expression(visit)),
        }
    }
}

impl Expression {
    /// Evaluates it for a task.
    ///
    /// # Errors
    /// An expression error that quotes the expression.
    pub fn value(&self, input: &Value, scope: &dyn Scope) -> Result<Value, Problem> {
        self.evaluate(input, scope).map_err(|error| self.problem(&error.0))
    }

    /// Evaluates it as a condition.
    ///
    /// # Errors
    /// An expression error, also if the result is not a boolean.
    pub fn holds(&self, input: &Value, scope: &dyn Scope) -> Result<bool, Problem> {
        let result = self.value(input, scope)?;
        let mistyped = || self.problem(&format!("a condition must be a boolean, not {}", result.type_name()));
        result.as_bool().ok_or_else(mistyped)
    }

    pub(crate) fn problem(&self, cause: &str) -> Problem {
        let source = crate::problem::shortened(self.source().trim(), 200);
        Problem::new(ErrorKind::Expression, format!("in `{source}`: {cause}"))
    }
}

/// A length of time.
#[derive(Clone, Debug, PartialEq)]
pub enum Delay {
    /// Known at load.
    Fixed(Duration),
    /// Evaluates to an ISO 8601 string or a duration object.
    Computed(Template),
}

impl Delay {
    /// The length.
    ///
    /// # Errors
    /// An expression error, also if the result is no duration.
    pub fn evaluate(&self, input: &Value, scope: &dyn Scope) -> Result<Duration, Problem> {
        match self {
            Self::Fixed(length) => Ok(*length),
            Self::Computed(template) => {
                crate::duration::from_value(&template.evaluate(input, scope)?).map_err(|cause| match template {
                    Template::Expression(expression) => expression.problem(&cause),
                    _ => Problem::new(ErrorKind::Expression, cause),
                })
            }
        }
    }
}
