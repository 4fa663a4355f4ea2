//! Lets large bodies begin one at a time, so that those under way go first.
//!
//! An interpreter touches hundreds of pages in each round. When hundreds of bodies take their rounds in turn, each finds
//! the processor's caches cold, and takes up to twice as long. A host with time to spare lets a body pass at once.

use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use crate::POOL_SLOTS;

/// Smaller bodies gain less than is lost by saving fewer instances in each sync.
const LARGE_BYTES: usize = 4 << 20;
/// Other work may keep the host busy without end, and must not keep a component's bodies out.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Further bodies pass at once. Otherwise starts would outrun them, and fill the memory with instances that wait here.
const PLACES: usize = POOL_SLOTS;

pub(crate) struct Turnstile {
    turn: Mutex<()>,
    places: Semaphore,
}

impl Default for Turnstile {
    fn default() -> Self {
        Self { turn: Mutex::default(), places: Semaphore::new(PLACES) }
    }
}

impl Turnstile {
    pub async fn pass(&self, memory_bytes: usize) {
        if memory_bytes < LARGE_BYTES {
            return;
        }
        let Ok(_place) = self.places.try_acquire() else { return };
        let take_turn = async {
            let _turn = self.turn.lock().await;
            // It goes on after the tasks that are ready now.
            tokio::task::yield_now().await;
        };
        tokio::time::timeout(LONGEST_WAIT, take_turn).await.ok();
    }

    pub fn is_awaited(&self) -> bool {
        self.places.available_permits() < PLACES
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures_util::future::join_all;
    use tokio::task::JoinSet;
    use tokio::time::Instant;

    use super::*;

    const BURST: usize = 40;
    const ROUNDS: usize = 5;

    async fn most_at_once(memory_bytes: usize) -> usize {
        let shared = Arc::new((Turnstile::default(), AtomicUsize::new(0)));
        let body = |shared: Arc<(Turnstile, AtomicUsize)>| async move {
            let (turnstile, under_way) = &*shared;
            turnstile.pass(memory_bytes).await;
            let at_once = under_way.fetch_add(1, Relaxed) + 1;
            for _ in 0..ROUNDS {
                tokio::task::yield_now().await;
            }
            under_way.fetch_sub(1, Relaxed);
            at_once
        };
        let burst: JoinSet<_> = (0..BURST).map(|_| body(shared.clone())).collect();
        burst.join_all().await.into_iter().max().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn few_large_bodies_of_a_burst_are_under_way_at_once_and_none_waits_for_time_to_pass() {
        let began = Instant::now();
        assert!(most_at_once(LARGE_BYTES).await <= ROUNDS + 1);
        assert_eq!(most_at_once(LARGE_BYTES - 1).await, BURST);
        assert_eq!(began.elapsed(), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_gets_no_turn_or_no_place_begins_all_the_same() {
        let turnstile = Turnstile::default();
        let _endless_turn = turnstile.turn.lock().await;
        let began = Instant::now();
        let wait = async |_| {
            turnstile.pass(LARGE_BYTES).await;
            (began.elapsed(), turnstile.is_awaited())
        };
        let waits = join_all((0..=PLACES).map(wait)).await;
        assert!(waits[..PLACES].iter().all(|(waited, _)| *waited == LONGEST_WAIT));
        assert_eq!(waits[PLACES], (Duration::ZERO, true));
        assert!(!turnstile.is_awaited());
    }
}
