//! The store's time, between readings of it.

use chrono::SubsecRound;
use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_core::Time;

#[derive(Clone, Copy)]
struct Reading {
    time: Time,
    taken: Instant,
}

/// Counts on from a reading with tokio's monotonic clock, so the host's own wall clock never matters.
pub struct Clock(Mutex<Reading>);

impl Reading {
    /// To the microsecond that is stored.
    fn of(time: Time) -> Self {
        Self { time: time.trunc_subsecs(6), taken: Instant::now() }
    }
}

impl Clock {
    /// A clock that shows `now`.
    pub fn new(now: Time) -> Self {
        Self(Mutex::new(Reading::of(now)))
    }

    /// Takes a reading that was asked for at `asked` and has just arrived. The store's time now lies between it and
    /// that much later, and the clock moves only if it is outside that span: a slow answer does not set it back.
    pub fn correct(&self, reading: Time, asked: Instant) {
        let now = self.now().clamp(reading, reading + asked.elapsed());
        *self.0.lock() = Reading::of(now);
    }

    /// The time.
    pub fn now(&self) -> Time {
        let last = *self.0.lock();
        (last.time + last.taken.elapsed()).trunc_subsecs(6)
    }

    /// When tokio's clock gets to `time`.
    pub fn instant_of(&self, time: Time) -> Instant {
        let last = *self.0.lock();
        last.taken + (time - last.time).to_std().unwrap_or_default()
    }
}
