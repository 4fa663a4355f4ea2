//! Limits that protect the system behind an activity or origin.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::{Rate, Span};

/// How hard an activity or origin may be called. A call that must wait uses no attempt and no attempt time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Throttle {
    /// Calls under way at once, over all hosts.
    pub concurrency: Option<NonZeroU32>,
    /// Calls begun, over all hosts.
    pub rate: Option<Rate>,
    /// Stops calling for a while when calls keep failing.
    pub breaker: Option<Breaker>,
}

/// A circuit breaker. Each host keeps its own count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breaker {
    /// It opens after this many transient failures in a row.
    pub failures: NonZeroU32,
    /// Then calls wait this long, and one goes ahead to try.
    pub pause: Span,
}

/// A throttle, and the name under which hosts share it.
pub type NamedThrottle = (String, Throttle);

/// Lets one call through a throttle.
pub trait Passage: Send + Sync {
    /// The call has ended.
    fn finish(self: Box<Self>, has_failed: bool);
}

fn at_least_one(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}

impl Throttle {
    /// No limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// At most this many calls at once; at least 1.
    #[must_use]
    pub fn concurrency(self, calls: u32) -> Self {
        Self { concurrency: Some(at_least_one(calls)), ..self }
    }

    /// At most `calls` in any stretch of length `per`; at least 1.
    #[must_use]
    pub fn rate(self, calls: u32, per: Duration) -> Self {
        Self { rate: Some(Rate { calls: calls.max(1), per: per.max(Duration::from_millis(1)) }), ..self }
    }

    /// Pauses after so many transient failures in a row.
    #[must_use]
    pub fn breaker(self, failures: u32, pause: Duration) -> Self {
        Self { breaker: Some(Breaker { failures: at_least_one(failures), pause: Span(pause) }), ..self }
    }

    #[doc(hidden)]
    pub fn named(self, name: impl FnOnce() -> String) -> Option<NamedThrottle> {
        (self != Self::default()).then(|| (name(), self))
    }
}
