//! jq expressions that cannot abort or hang the host.

use std::sync::Arc;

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

/// Why an evaluation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvaluationError(pub String);

/// A compiled jq program.
#[derive(Clone, Debug)]
pub struct Expression {
    source: Arc<str>,
    variables: Vec<Arc<str>>,
}

impl Expression {
    /// Compiles `source`, which has no `${ }` around it. `variables` are the names in scope, without `$`.
    ///
    /// # Errors
    /// If it is not jq, names something unknown, or defines a recursive function.
    pub fn compile(source: &str, _variables: &[&str]) -> Result<Self, CompileError> {
        Ok(Self { source: source.into(), variables: Vec::new() })
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The variables in scope that it uses.
    pub fn variables(&self) -> &[Arc<str>] {
        &self.variables
    }

    /// Runs it. No result is `null`.
    ///
    /// # Errors
    /// If it raises an error, has several results, or goes over a limit.
    pub fn evaluate(&self, _input: &Value, _scope: &dyn Scope) -> Result<Value, EvaluationError> {
        Err(EvaluationError("expressions are not implemented".into()))
    }
}
