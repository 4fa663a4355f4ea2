//! A guest that ends with an exit status in place of a result, as commands do.

use wasmtime_wasi::I32Exit;
use windlass_core::{ErrorKind, Problem, Value};

use super::interface::Export;
use windlass_activity::Context;

/// What the call comes to, if `error` is the guest's exit.
pub(super) fn outcome(error: &wasmtime::Error, export: &Export, context: &Context) -> Option<Result<Value, Problem>> {
    let I32Exit(status) = error.downcast_ref()?;
    Some(match status {
        0 if owes_output(export) => Err(Problem::new(
            ErrorKind::Defect,
            "the component exited with status 0 without returning the output that it declares",
        )),
        0 => Ok(Value::Null),
        _ => Err(failure(*status, &context.last_words())),
    })
}

fn owes_output(export: &Export) -> bool {
    match export {
        Export::Command(_) => false,
        Export::Typed(_, signature) => signature.has_output(),
        Export::Described { output, .. } => {
            output.as_ref().is_some_and(|schema| schema.validate("", &Value::Null).is_err())
        }
    }
}

fn failure(status: i32, last_words: &[String]) -> Problem {
    let mut detail = format!("the component exited with status {status}");
    if !last_words.is_empty() {
        detail = format!("{detail}: {}", last_words.join("\n"));
    }
    Problem::new(ErrorKind::Runtime, detail)
}
