//! jq expressions that cannot abort or hang the host.
//!
//! `jaq-core` parses and runs them, directly on [`Value`]. Around it, `syntax` and `resolve` refuse what would
//! overflow the stack, `meter` and `program` stop what runs too long, and `library` holds jq's functions.

mod access;
mod arithmetic;
mod builtins;
mod fault;
mod library;
mod meter;
mod operand;
mod order;
mod program;
mod reshape;
mod resolve;
mod syntax;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use self::program::Program;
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
    variables: Vec<Arc<str>>,
    program: Program,
}

impl Expression {
    /// Compiles `source`, which has no `${ }` around it. `variables` are the names in scope, without `$`.
    ///
    /// # Errors
    /// If it is not jq, names something unknown, defines a recursive function, or is too long or too deep.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, CompileError> {
        let mut term = syntax::parse(source)?;
        let uses = resolve::expression(&mut term, source, variables)?;
        let program = Program::compile(term, &uses)?;
        let variables = uses.variables.iter().map(|name| name[1..].into()).collect();
        Ok(Self(Arc::new(Compiled { source: source.into(), variables, program })))
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The variables in scope that it uses.
    pub fn variables(&self) -> &[Arc<str>] {
        &self.0.variables
    }

    /// Runs it. No result is `null`.
    ///
    /// # Errors
    /// If it raises an error, has several results, or goes over a limit.
    pub fn evaluate(&self, input: &Value, scope: &dyn Scope) -> Result<Value, EvaluationError> {
        self.0.program.run(input, self.variables(), scope).map_err(EvaluationError)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source()).finish()
    }
}
