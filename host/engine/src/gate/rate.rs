//! The rate limit: evenly spaced turns on the store's clock, which hosts book a few at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use windlass_core::Time;

use super::Gate;
use windlass_activity::units::Rate;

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
        self.engine().is_ok_and(|engine| engine.clock.now() > turn + tolerance(rate))
    }

    /// Waits for a turn, and returns its time.
    pub(super) async fn turn(&self, rate: Rate) -> Time {
        let (mut booked, mut lead) = (self.pacer.0.lock().await, Duration::ZERO);
        loop {
            match (booked.front().copied(), self.engine()) {
                (Some(turn), Ok(engine)) => {
                    if turn > engine.clock.now() {
                        sleep_until(engine.clock.instant_of(turn)).await;
                    }
                    booked.pop_front();
                    if !self.is_late(rate, turn) {
                        return turn;
                    }
                }
                _ => {
                    let asked = Instant::now();
                    match self.book(rate, lead).await {
                        Ok(turns) => *booked = turns,
                        Err(_) => sleep(BOOKING).await,
                    }
                    // With a slow store, turns that start now would all be over when it answers.
                    lead = asked.elapsed().min(Duration::from_secs(1));
                }
            }
        }
    }

    /// The first turn is at least `lead` away.
    async fn book(&self, rate: Rate, lead: Duration) -> windlass_store::StoreResult<VecDeque<Time>> {
        let spacing = spacing(rate);
        let count = (BOOKING.div_duration_f64(spacing) as u32).min(self.present[0].load(Relaxed) as u32).max(1);
        let book = |next_free_micros: &mut i64, engine: &crate::Engine| {
            let first =
                Time::from_timestamp_micros(*next_free_micros).unwrap_or_default().max(engine.clock.now() + lead);
            *next_free_micros = (first + spacing * count).timestamp_micros() + 1;
            (0..count).map(|index| first + spacing * index).collect()
        };
        // Turns that were booked at another rate must not hold up this one.
        self.agree(&format!("rate {}/{}", rate.calls, rate.per.as_micros()), book).await
    }
}
