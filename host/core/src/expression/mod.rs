//! jq expressions that give jq 1.8's values, and cannot abort or hang the host.
//!
//! `syntax` turns text into a `term`, and `run` evaluates that directly on [`Value`]. `library` names the functions,
//! which are in `builtins` and `library.jq`. All work is paid for at the `meter`.

mod access;
mod arithmetic;
mod builtins;
mod calendar;
mod edit;
mod fault;
mod heavy;
mod json;
mod library;
mod meter;
mod number;
mod order;
mod regex;
mod run;
mod syntax;
mod term;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use self::heavy::Weight;
pub use self::heavy::{HeavyRunner, MOST_ALLOCATED_BYTES, run_heavy_evaluations_with};
use self::syntax::Program;
use crate::{Time, Value};

/// What an expression can see besides its input.
pub trait Scope {
    /// The value of `$name`. Asked only for variables that the expression uses.
    fn variable(&self, name: &str) -> Value;
    /// What `now` returns.
    fn now(&self) -> Time;
}

/// Why an expression does not compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    /// The cause.
    pub message: String,
    /// The place in the source, in bytes.
    pub offset: usize,
    /// The way out.
    pub help: Option<String>,
}

impl CompileError {
    fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), offset, help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// Why an evaluation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvaluationError(pub String);

/// A compiled jq program. Cloning is O(1).
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: Box<str>,
    program: Program,
    weight: Weight,
}

impl Expression {
    /// Compiles `source`, which has no `${ }` around it. `variables` are the names in scope, without `$`.
    ///
    /// # Errors
    /// If it is not jq, names something unknown, defines a recursive function, or is too long or too deep.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, CompileError> {
        let program = syntax::program(source, variables)?;
        Ok(Self(Arc::new(Compiled { source: source.into(), program, weight: Weight::default() })))
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The variables in scope that it uses.
    pub fn variables(&self) -> &[Arc<str>] {
        &self.0.program.variables
    }

    /// Runs it. No result is `null`.
    ///
    /// # Errors
    /// If it raises an error, has several results, or goes over a limit.
    pub fn evaluate(&self, input: &Value, scope: &dyn Scope) -> Result<Value, EvaluationError> {
        self.0.weight.evaluate(|| run::evaluate(&self.0.program, input, scope)).map_err(EvaluationError)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source()).finish()
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}
