//! Work that anybody can ask for, and that nobody may cause without bound.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// Runs one piece of work at a time, and at most one in each interval. All who waited for it share its result.
pub(crate) struct Paced<T> {
    interval: Duration,
    turns: Mutex<Turns<T>>,
}

struct Turns<T> {
    next: Instant,
    /// When the last work that finished began, and its result.
    last: Option<(Instant, T)>,
}

impl<T: Clone> Paced<T> {
    pub fn new(interval: Duration) -> Self {
        Self { interval, turns: Mutex::new(Turns { next: Instant::now(), last: None }) }
    }

    /// The result of work that began after this call, so it is never out of date.
    pub async fn fresh(&self, work: impl Future<Output = T>) -> T {
        let asked = Instant::now();
        let mut turns = self.turns.lock().await;
        if let Some((began, result)) = &turns.last
            && *began > asked
        {
            return result.clone();
        }
        tokio::time::sleep_until(turns.next).await;
        let began = Instant::now();
        // Before the work, since a caller that hangs up drops it.
        turns.next = began + self.interval;
        let result = work.await;
        turns.last = Some((began, result.clone()));
        result
    }
}
