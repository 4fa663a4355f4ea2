//! The circuit breaker: after failures in a row, calls wait, and then one goes ahead to try.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until};

use windlass_activity::Breaker;

use super::Gate;

#[derive(Default)]
pub(super) struct Circuit {
    state: Mutex<State>,
    /// Waiting calls line up here. The first is the one that tries.
    line: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    failures_in_a_row: u32,
    open_until: Option<Instant>,
}

/// Keeps the other calls waiting while one tries.
pub(super) type Trial = OwnedMutexGuard<()>;

impl Circuit {
    pub fn is_open(&self) -> bool {
        self.state.lock().open_until.is_some()
    }

    pub fn count(&self, breaker: Breaker, failed: bool, is_trial: bool) {
        let mut state = self.state.lock();
        // Calls from before it opened say nothing about how things are now.
        if state.open_until.is_some() && !is_trial {
            return;
        }
        state.failures_in_a_row = if failed { state.failures_in_a_row.saturating_add(1) } else { 0 };
        let opens = state.failures_in_a_row >= breaker.failures.get();
        state.open_until = opens.then(|| Instant::now() + breaker.pause.0);
    }
}

impl Gate {
    pub(super) async fn pass_circuit(&self) -> Option<Trial> {
        if !self.circuit.is_open() {
            return None;
        }
        let trial = self.circuit.line.clone().lock_owned().await;
        let open_until = self.circuit.state.lock().open_until?;
        sleep_until(open_until).await;
        Some(trial)
    }
}
