//! Which call this is.

pub use crate::bindings::windlass::activity::context::Call;

/// The tenant, workflow, instance, task, attempt and idempotency key of this call.
pub fn current() -> Call {
    crate::imports::context::current()
}
