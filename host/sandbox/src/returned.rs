//! What a guest's answer or trap means to a workflow.

use std::time::Duration;

use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use windlass_activity::Context;
use windlass_core::{ErrorKind, Problem, Value, limits};

use crate::bindings::exports::windlass::activity::activity::Failure;
use crate::guest::HANDLES;

/// What a guest returned.
pub(crate) enum Returned {
    Json(String),
    Typed(Value),
    Failed(Problem),
}

impl Returned {
    /// What `run` of the `activity` interface gave.
    pub fn of_run(returned: Result<String, Failure>) -> Self {
        returned.map_or_else(|failure| Self::Failed(failure_problem(failure)), Self::Json)
    }
}

pub(crate) fn defect(detail: impl AsRef<str>) -> Problem {
    Problem::new(ErrorKind::Defect, detail)
}

fn failure_problem(failure: Failure) -> Problem {
    let status = failure.status.unwrap_or(500);
    let problem = match failure.type_.as_str() {
        "" => Problem::new(ErrorKind::Runtime, &failure.detail).with_status(status),
        type_uri => Problem::custom(&windlass_core::problem::shortened(type_uri, 500), status)
            .with_text("detail", &failure.detail),
    };
    let problem = failure
        .retry_after_ms
        .map(Duration::from_millis)
        .into_iter()
        .fold(problem.permanent(failure.permanent), Problem::with_retry_after);
    failure.traceback.into_iter().fold(problem, |problem, traceback| problem.with_text("traceback", traceback))
}

pub(crate) fn trap_problem(error: &wasmtime::Error, context: &Context) -> Problem {
    let cause = error.root_cause().to_string();
    let problem = if let Some(problem) = error.downcast_ref::<Problem>() {
        problem.clone()
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        Problem::new(ErrorKind::Limit, format!("the component wanted more than its {HANDLES} handles"))
    } else if cause.contains("too much data") || cause.contains("exceeds limit") {
        Problem::new(ErrorKind::Limit, format!("the component went over a limit of the sandbox: {cause}"))
    } else if let Some(Trap::StackOverflow) = error.downcast_ref() {
        defect("the component trapped: its stack overflowed")
    } else {
        defect(format!("the component trapped: {}", cause.trim_start_matches("wasm trap: ")))
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string);
    problem.with_text("traceback", itertools::join(context.last_words().into_iter().chain(frames), "\n"))
}

pub(crate) fn parse_output(text: &str) -> Result<Value, Problem> {
    if text.len() > limits::VALUE_BYTES {
        return Err(Problem::new(
            ErrorKind::Limit,
            format!("the output is {} bytes; the limit is {}", text.len(), limits::VALUE_BYTES),
        ));
    }
    Value::from_json(text).map_err(|error| defect(format!("the component's output is not JSON: {error}")))
}
