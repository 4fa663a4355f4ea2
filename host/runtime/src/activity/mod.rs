//! What a workflow calls. Components, native functions and HTTP sit behind one trait, so keys, limits and history
//! are written once.

mod context;
mod http_call;
mod http_request;
mod native;
mod oauth;
mod throttle;

use std::time::Duration;

use async_trait::async_trait;
pub(crate) use context::CallFacts;
pub use context::{Context, Level};
pub(crate) use http_call::HttpActivity;
pub use native::Native;
pub(crate) use oauth::Tokens;
pub use throttle::{Breaker, Throttle};
use windlass_core::instance::{Call, Traits};
use windlass_core::{Problem, Value};

/// How long a call may take unless its activity says otherwise.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a call may take, and the setting that says so.
pub(crate) struct TimeLimit {
    pub length: Duration,
    pub setting: &'static str,
}

impl TimeLimit {
    /// For a call whose task has a timeout, which the interpreter sees to.
    pub fn of_tenant(length: Duration) -> Self {
        Self { length, setting: "the tenant's limit on a call" }
    }
}

/// Holds what an activity reserved for one call.
pub(crate) type Reservation = Box<dyn Send>;

#[async_trait]
pub(crate) trait Activity: Send + Sync {
    fn traits(&self) -> Traits;

    /// How long a call may take once it has begun.
    fn time_limit(&self, call: &Call) -> Option<TimeLimit>;

    /// The name and settings of the throttle that this call must pass.
    fn throttle(&self, input: &Value) -> Option<(String, Throttle)>;

    /// Waits for room to run. The wait is not the call's time.
    async fn reserve(&self) -> Option<Reservation> {
        None
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem>;
}
