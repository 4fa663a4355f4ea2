//! Functions of the application that embeds the host.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::function::{from_json, to_json};
use crate::{Failure, flow, imports};

/// Calls a function that was granted to this component.
///
/// # Errors
/// The function's own failure, an authorization failure if it was not granted, and a validation failure if the result
/// does not fit `Out`.
///
/// # Panics
/// In a workflow's code.
pub fn call<Out: DeserializeOwned>(name: &str, input: &impl Serialize) -> Result<Out, Failure> {
    flow::refuse("call a host function itself: `flow::call` an activity that does");
    let result = imports::host::call(name, &to_json("input", input)?).map_err(|failure| Failure {
        problem_type: failure.type_,
        status: failure.status,
        permanent: failure.permanent,
        retry_after: failure.retry_after_ms.map(Duration::from_millis),
        ..Failure::new(failure.detail)
    })?;
    from_json(&format!("the result of `{name}`"), &result)
}
