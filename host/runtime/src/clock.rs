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

    /// Takes a reading that was asked for at `asked` and has just arrived. The store's time now lies between it and
    /// that much later, and the clock moves only if it is outside that span: a slow answer does not set it back.
    pub fn correct(&self, reading: Time, asked: Instant) {
        let now = self.now().clamp(reading, reading + asked.elapsed());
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
