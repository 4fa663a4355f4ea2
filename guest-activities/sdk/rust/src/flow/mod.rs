//! Workflows as `async fn`s, and the steps that they take.
//!
//! ```
//! use std::time::Duration;
//! use windlass_guest::{Failure, Retry, flow};
//!
//! windlass_guest::export!(greet);
//! windlass_guest::workflows!(welcome);
//!
//! fn greet(name: String) -> Result<String, Failure> {
//!     Ok(format!("Hello, {name}!"))
//! }
//!
//! async fn welcome(name: String) -> Result<String, Failure> {
//!     flow::sleep(Duration::from_secs(3600)).await?;
//!     flow::call(greet, name).retry(Retry::count(3)).await
//! }
//! # fn main() {}
//! ```
//!
//! A [`Step`] is a future, so `join!`, `select!` and `FuturesUnordered` of the crate `futures` run several at once.
//! Cancelling is dropping: a dropped step is cancelled, and a cancelled workflow's future is dropped. To take steps
//! after that, use [`finally`], [`compensate`] or [`Step::undo`].
//!
//! Everything here panics outside a workflow.

mod body;
mod callee;
mod cleanup;
mod command;
mod event;
mod executor;
mod export;
mod filter;
mod http;
pub mod kind;
mod listeners;
mod problem;
mod retry;
mod step;
mod stretch;
pub(crate) mod workflow;

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use serde::Serialize;
use serde::de::IgnoredAny;

pub(crate) use self::body::refuse;
pub use self::callee::{Activity, Child, call, child, spawn};
pub use self::cleanup::finally;
use self::command::{Command, to_json};
pub use self::event::{Event, Link, callback, emit, listen};
pub(crate) use self::executor::Executor;
pub use self::export::Workflows;
#[cfg(not(target_family = "wasm"))]
pub(crate) use self::filter::Filter;
pub use self::http::{Response, http};
pub use self::retry::{Retry, retry};
pub use self::step::Step;
use self::stretch::{End, MAIN};
pub use self::workflow::Workflow;
use crate::Failure;

/// Waits, holding no sandbox if it is for long. `std::thread::sleep` is durable too, but holds up all branches.
#[track_caller]
pub fn sleep(duration: Duration) -> Step<()> {
    Step::without_output("sleep").set(&["input"], &within_reach(duration).as_secs_f64())
}

/// The host takes no wait of over 100 years, and `Duration::MAX` is how Rust says "never".
const fn within_reach(duration: Duration) -> Duration {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    if duration.as_secs() < CENTURY.as_secs() { duration } else { CENTURY }
}

/// A persistence point: it ends when the instance has been saved.
#[track_caller]
pub fn save() -> Step<()> {
    Step::without_output("save")
}

/// Arms a handler. Armed handlers run, latest first, when the workflow fails or is cancelled, or when the attempt of
/// the [`retry`](retry()) block that armed them fails.
#[track_caller]
pub fn compensate<Ignored>(handler: impl AsyncFn() -> Result<Ignored, Failure> + 'static) -> Step<()> {
    Step::without_output("compensation").with_handler(async move |_: IgnoredAny| handler().await)
}

/// Sets a label, by which the instance can be found. `None` removes it.
///
/// # Panics
/// If JSON cannot hold the value.
#[track_caller]
pub fn label(name: &str, value: impl Serialize) {
    publish("label", name, &value);
}

/// Sets the answer to a query.
///
/// # Panics
/// If JSON cannot hold the value.
#[track_caller]
pub fn query(name: &str, value: impl Serialize) {
    publish("query", name, &value);
}

#[track_caller]
fn publish(action: &'static str, name: &str, value: &impl Serialize) {
    let value = match to_json(action, value) {
        Ok(value) => value,
        Err(failure) => panic!("`{name}`: {failure}"),
    };
    body::with(|body| body.commands.push(Command::new(action).with("name", &name).with("value", &value)));
}

/// The instance's id.
#[track_caller]
pub fn id() -> String {
    body::with(|body| body.id.clone())
}

/// Whether the workflow has taken so many steps that it should [`restart`].
#[track_caller]
pub fn past_is_long() -> bool {
    body::with(|body| body.is_past_long)
}

/// Drops the workflow's future, and begins it again on this input, with no past and no armed handlers.
/// Write `return flow::restart(input).await`.
///
/// # Errors
/// If JSON cannot hold the input, or a compensation handler or a cleanup asks for it. Otherwise it never returns.
pub async fn restart<T>(input: impl Serialize) -> Result<T, Failure> {
    let input = to_json("input of the restart", &input)?;
    body::with(|body| {
        let main = body.stretches.get_mut(&MAIN).filter(|_| body.is_in_function);
        let main = main.ok_or_else(|| Failure::configuration("a handler or cleanup cannot restart the workflow"))?;
        main.interruption.get_or_insert(End::Restarted(input));
        Ok::<_, Failure>(())
    })?;
    // The next poll of the workflow's function sees the interruption, and so never gets here.
    poll_fn(|context| {
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
