//! What a call has to show before it ends.

use serde::Serialize;

use crate::function::to_json;
use crate::{Failure, flow, imports};

/// Adds a value, such as a model's token, to the instance's stream.
///
/// # Errors
/// A permanent failure if JSON cannot hold the value.
///
/// # Panics
/// In a workflow's code.
pub fn progress(value: &impl Serialize) -> Result<(), Failure> {
    flow::refuse("publish progress itself: `flow::call` an activity that does");
    imports::progress::publish(&to_json("progress", value)?);
    Ok(())
}
