//! The rate limit: evenly spaced turns on the store's clock, which hosts book a few at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use windlass_activity::units::Rate;
use windlass_core::Time;
use windlass_store::StoreResult;

use super::Gate;

/// A host books the turns of this long at once, if it has the calls for them.
const BOOKING: Duration = Duration::from_millis(50);

/// The turns that this host has booked. Waiting calls line up at the lock.
#[derive(Default)]
pub(super) struct Pacer(tokio::sync::Mutex<VecDeque<Time>>);

/// How late a call may still use its turn.
fn tolerance(rate: Rate) -> Duration {
    (rate.per / 40).clamp(Duration::from_millis(3), Duration::from_millis(100))
}

/// Wide enough that no stretch holds too many, even with calls that are late and as much delay again on their way.
fn spacing(rate: Rate) -> Duration {
    ((rate.per + 2 * tolerance(rate)) / rate.calls).max(Duration::from_micros(1))
}

impl Gate {
    pub(super) fn is_late(&self, rate: Rate, turn: Time) -> bool {
        self.shared.clock.now() > turn + tolerance(rate)
    }

    /// Waits for a turn, and returns its time.
    pub(super) async fn turn(&self, rate: Rate) -> Time {
        let clock = &self.shared.clock;
        let mut booked = self.pacer.0.lock().await;
        let mut lead = Duration::ZERO;
        loop {
            while let Some(turn) = booked.front().copied() {
                if turn > clock.now() {
                    sleep_until(clock.instant_of(turn)).await;
                }
                booked.pop_front();
                if !self.is_late(rate, turn) {
                    return turn;
                }
            }

            let asked = Instant::now();
            match self.book(rate, lead).await {
                Ok(turns) => *booked = turns,
                Err(error) => {
                    self.report(&error);
                    sleep(BOOKING).await;
                }
            }
            // With a slow store, turns that start now would all be over when it answers.
            lead = asked.elapsed().min(Duration::from_secs(1));
        }
    }

    /// The first turn is at least `lead` away.
    async fn book(&self, rate: Rate, lead: Duration) -> StoreResult<VecDeque<Time>> {
        let spacing = spacing(rate);
        let turns_in_a_booking = BOOKING.div_duration_f64(spacing) as u32;
        let count = turns_in_a_booking.min(self.waiting.load(Relaxed) as u32).max(1);
        let book = |next_free_micros: &mut i64| {
            let next_free = Time::from_timestamp_micros(*next_free_micros).unwrap_or_default();
            let first = next_free.max(self.shared.clock.now() + lead);
            *next_free_micros = (first + spacing * count).timestamp_micros() + 1;
            (0..count).map(|index| first + spacing * index).collect()
        };
        // Turns that were booked at another rate must not hold up this one.
        self.agree(&format!("rate {}/{}", rate.calls, rate.per.as_micros()), book).await
    }
}
