//! The circuit breaker: after failures in a row, calls wait, and then one goes ahead to try.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until};

use super::Gate;
use windlass_activity::Breaker;

#[derive(Default)]
pub(super) struct Circuit {
    /// Failures in a row, and until when it is open.
    state: Mutex<(u32, Option<Instant>)>,
    /// Waiting calls line up here. The first is the one that tries.
    line: Arc<tokio::sync::Mutex<()>>,
}

/// Keeps the other calls waiting while one tries.
pub(super) type Trial = OwnedMutexGuard<()>;

impl Circuit {
    pub fn is_open(&self) -> bool {
        self.state.lock().1.is_some()
    }

    pub fn count(&self, breaker: Breaker, failed: bool, is_trial: bool) {
        let (failures, open_until) = &mut *self.state.lock();
        // Calls from before it opened say nothing about how things are now.
        if open_until.is_none() || is_trial {
            *failures = if failed { failures.saturating_add(1) } else { 0 };
            *open_until = (*failures >= breaker.failures.get()).then(|| Instant::now() + breaker.pause.0);
        }
    }
}

impl Gate {
    pub(super) async fn pass_circuit(&self) -> Option<Trial> {
        self.circuit.is_open().then_some(())?;
        let trial = self.circuit.line.clone().lock_owned().await;
        let open_until = self.circuit.state.lock().1?;
        sleep_until(open_until).await;
        Some(trial)
    }
}
