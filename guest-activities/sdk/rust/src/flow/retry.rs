//! Repeating what has failed.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::command::to_json;
use super::{Step, body, kind, stretch, within_reach};
use crate::Failure;

/// When to repeat a step or a block. Permanent failures are never repeated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Retry {
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u32>,
    delay: f64,
    exponential: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_delay: Option<f64>,
    jitter: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<f64>,
}

impl Retry {
    /// Repeats it until it completes, a second apart.
    pub const fn forever() -> Self {
        Self { count: None, delay: 1.0, exponential: false, max_delay: None, jitter: 0.0, duration: None }
    }

    /// Repeats it up to this many times, a second apart. So it has one more attempt than that.
    pub const fn count(retries: u32) -> Self {
        Self { count: Some(retries), ..Self::forever() }
    }

    /// The wait before the first retry.
    pub const fn delay(self, wait: Duration) -> Self {
        Self { delay: within_reach(wait).as_secs_f64(), ..self }
    }

    /// Doubles the wait each time.
    pub const fn exponential(self) -> Self {
        Self { exponential: true, ..self }
    }

    /// The longest that an exponential wait gets.
    pub const fn max_delay(self, wait: Duration) -> Self {
        Self { max_delay: Some(within_reach(wait).as_secs_f64()), ..self }
    }

    /// Adds a random time of up to this much to each wait.
    pub const fn jitter(self, most: Duration) -> Self {
        Self { jitter: within_reach(most).as_secs_f64(), ..self }
    }

    /// Bounds all attempts together.
    pub const fn duration(self, limit: Duration) -> Self {
        Self { duration: Some(within_reach(limit).as_secs_f64()), ..self }
    }

    pub(super) fn has_deadline(&self) -> bool {
        self.duration.is_some()
    }
}

/// Runs a block of code, and runs it again when it fails. The handlers that a failed attempt has armed run first.
///
/// ```no_run
/// # use windlass_guest::{Failure, Retry, flow};
/// # async fn pay(sku: String) -> Result<(), Failure> {
/// let receipt = flow::retry(Retry::count(3), async || {
///     let quote = flow::call("prices.quote", &sku).await?;
///     flow::call("payments.charge", quote).await
/// })
/// .await?;
/// # Ok(())
/// # }
/// ```
#[track_caller]
pub fn retry<'a, T: Serialize + DeserializeOwned>(
    policy: Retry,
    mut block: impl AsyncFnMut() -> Result<T, Failure> + 'a,
) -> Step<T, kind::Block<'a>> {
    let attempts = async move {
        loop {
            let number = poll_fn(|_| announced_attempt()).await;
            stretch::run(number, async { to_json("block's output", &block().await?) }).await;
        }
    };
    Step::new("block", kind::Block(Box::pin(attempts))).retry(policy)
}

/// The number of the block that is being polled, once the host runs it. That news wakes the block's step.
fn announced_attempt() -> Poll<u32> {
    body::with(|body| match body.stretches.get(&body.stretch) {
        Some(stretch) if stretch.end.is_none() => Poll::Ready(body.stretch),
        _ => Poll::Pending,
    })
}
