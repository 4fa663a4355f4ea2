//! The activities that a deployment leaves to workers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass_activity::Throttle;
use windlass_activity::units::Span;

/// The limits of an activity that workers supply. By default it has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WorkerSettings {
    /// How long a call may take, unless its task has a timeout.
    pub timeout: Option<Span>,
    /// How hard it may be called.
    pub throttle: Throttle,
}

impl WorkerSettings {
    /// No limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels a call that takes longer.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(Span(timeout)), ..self }
    }

    /// Limits its calls.
    #[must_use]
    pub fn throttle(self, throttle: Throttle) -> Self {
        Self { throttle, ..self }
    }
}
