//! How long the writer lets a group of commits gather.
//!
//! A sync costs processor time as well. With many instances at work, the processors have other things to do while a
//! larger group gathers; with few, waiting would only add to each one's time.

use std::time::{Duration, Instant};

const BUSY_INSTANCES: usize = 128;
const BUSY_JOBS: usize = 4;
/// A group should have one in so many of the running instances, so that the rest keep the processors at work.
const RUNNING_FOR_EACH_JOB: usize = 4;
const STEP: Duration = Duration::from_micros(250);
const LONGEST: Duration = Duration::from_millis(3);

#[derive(Default)]
pub(crate) struct Gathering {
    /// From the taking of one group to that of the next.
    period: Duration,
    last_taken_at: Option<Instant>,
}

impl Gathering {
    /// A group also gathers while the one before it is synced. After a slow sync, the processors are waiting for it.
    pub fn time_left(&self, now: Instant) -> Duration {
        self.last_taken_at.map_or(Duration::ZERO, |last| (last + self.period).saturating_duration_since(now))
    }

    pub fn note_group(&mut self, taken_at: Instant, jobs: usize, running_instances: usize) {
        self.last_taken_at = Some(taken_at);
        self.period = if running_instances < BUSY_INSTANCES {
            Duration::ZERO
        } else if jobs < BUSY_JOBS {
            self.period / 2
        } else if jobs < running_instances / RUNNING_FOR_EACH_JOB {
            (self.period + STEP).min(LONGEST)
        } else {
            self.period.saturating_sub(STEP)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where it comes to rest when so many commits arrive in each millisecond.
    fn settled(jobs_per_ms: f64, running_instances: usize) -> Duration {
        let mut gathering = Gathering { period: LONGEST, last_taken_at: None };
        for _ in 0..100 {
            let jobs = (gathering.period.as_secs_f64() * 1e3).max(0.5) * jobs_per_ms;
            gathering.note_group(Instant::now(), jobs as usize, running_instances);
        }
        gathering.period
    }

    #[test]
    fn only_a_busy_store_waits_and_longer_for_slower_steps() {
        assert_eq!(settled(40.0, 10), Duration::ZERO);
        assert_eq!(settled(0.5, 10_000), Duration::ZERO);
        assert!((STEP..=LONGEST / 2).contains(&settled(50.0, 256)));
        assert_eq!(settled(8.0, 256), LONGEST);
    }

    #[test]
    fn the_time_of_a_sync_counts_as_gathering() {
        let taken_at = Instant::now();
        let gathering = Gathering { period: LONGEST, last_taken_at: Some(taken_at) };
        assert_eq!(gathering.time_left(taken_at + STEP), LONGEST.saturating_sub(STEP));
        assert_eq!(gathering.time_left(taken_at + 2 * LONGEST), Duration::ZERO);
    }
}
