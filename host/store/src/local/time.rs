//! The time of a store whose clock is this machine's.

use std::time::{Duration, Instant};

use chrono::SubsecRound;
use parking_lot::Mutex;
use windlass_core::Time;

use crate::Clock;

/// After the wall clock was set back, the store's time runs this much of its speed until the wall clock has caught up.
const CATCHING_UP_SPEED: f64 = 0.95;

pub(super) enum StoreTime {
    /// It follows the wall clock, but never goes back.
    Real {
        wall_clock: fn() -> Time,
        opened: Instant,
        latest: Mutex<(Time, Instant)>,
    },
    Virtual(Clock),
}

impl StoreTime {
    pub fn following(wall_clock: fn() -> Time) -> Self {
        let opened = Instant::now();
        Self::Real { wall_clock, opened, latest: Mutex::new((wall_clock(), opened)) }
    }

    pub fn now(&self) -> Time {
        match self {
            Self::Real { wall_clock, latest, .. } => {
                let mut latest = latest.lock();
                let (time, read) = *latest;
                let instant = Instant::now();
                let steady = time + (instant - read).mul_f64(CATCHING_UP_SPEED);
                *latest = (steady.max(wall_clock()), instant);
                latest.0.trunc_subsecs(6)
            }
            Self::Virtual(clock) => clock.now(),
        }
    }

    /// What leases are measured by, since no step of the wall clock changes it.
    pub fn uptime(&self) -> Duration {
        match self {
            Self::Real { opened, .. } => opened.elapsed(),
            Self::Virtual(clock) => (clock.now() - Time::MIN_UTC).to_std().unwrap_or_default(),
        }
    }
}
