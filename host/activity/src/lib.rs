//! What a workflow calls. Components, native functions and HTTP sit behind one trait, so keys, limits and history
//! are written once.

pub mod buckets;
pub mod cache;
pub mod components;
mod context;
pub mod dirs;
pub mod egress;
mod host_function;
mod http_call;
mod http_request;
mod native;
mod oauth;
pub mod origins;
pub mod pool;
pub mod scrubber;
pub mod secrets;
pub mod source_section;
mod throttle;
pub mod units;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use windlass_core::instance::{Call, Traits};
use windlass_core::{Problem, Value};

pub use self::context::{Caller, Context, Level, LogLine, Services};
pub use self::host_function::{HostCall, HostFunction};
pub use self::http_call::{HttpActivity, HttpGrants};
pub use self::native::Native;
use self::pool::Party;
pub use self::throttle::{Breaker, NamedThrottle, Passage, Throttle};

/// How long a call may take unless its activity says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a call may take, and the setting that says so.
pub struct TimeLimit {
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
pub type Reservation = Box<dyn Any + Send + Sync>;

#[async_trait]
pub trait Activity: Send + Sync {
    fn traits(&self) -> Traits;

    /// How long a call may take once it has begun.
    fn time_limit(&self, call: &Call) -> Option<TimeLimit>;

    /// The name and settings of the throttle that this call must pass.
    fn throttle(&self, input: &Value) -> Option<NamedThrottle>;

    /// What the call shares capacity as, if that is not the activity itself.
    fn target(&self, _input: &Value) -> Option<Arc<str>> {
        None
    }

    /// Waits for room to run. The wait is not the call's time.
    async fn reserve(&self, _: &Party, _: &Call) -> Option<Reservation> {
        None
    }

    async fn run(&self, context: &Context, input: Value) -> Result<Value, Problem>;

    /// Runs the call of `context` in the room that was reserved for it.
    fn run_reserved<'a>(
        &'a self,
        _: Option<&'a Reservation>,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Value, Problem>> {
        self.run(context, context.call().input.clone())
    }
}
