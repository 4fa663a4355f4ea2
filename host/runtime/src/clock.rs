//! The store's time, between readings of it.

use chrono::SubsecRound;
use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_core::Time;

/// The system's time, to the microsecond that is stored.
pub(crate) fn wall_time() -> Time {
    chrono::Utc::now().trunc_subsecs(6)
}

/// Counts on from a reading with tokio's monotonic clock, so the host's own wall clock never matters.
pub(crate) struct Clock(Mutex<(Time, Instant)>);

impl Clock {
    pub fn new(now: Time) -> Self {
        Self(Mutex::new((now.trunc_subsecs(6), Instant::now())))
    }

    /// Takes a reading that has just arrived. It is a little old by now, so no timer fires early.
    pub fn set(&self, now: Time) {
        *self.0.lock() = (now.trunc_subsecs(6), Instant::now());
    }

    pub fn now(&self) -> Time {
        let (reading, taken) = *self.0.lock();
        (reading + taken.elapsed()).trunc_subsecs(6)
    }

    /// When tokio's clock gets to `time`.
    pub fn instant_of(&self, time: Time) -> Instant {
        let (reading, taken) = *self.0.lock();
        taken + (time - reading).to_std().unwrap_or_default()
    }
}
