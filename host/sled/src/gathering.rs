//! How long the writer lets a group of commits gather.
//!
//! A sync costs processor time as well. With many instances at work, the processors have other things to do while a
//! larger group gathers; with few, waiting would only add to each one's time.

use std::time::Duration;

const BUSY_INSTANCES: usize = 128;
const BUSY_JOBS: usize = 4;
/// A group should have one in so many of the running instances, so that the rest keep the processors at work.
const RUNNING_FOR_EACH_JOB: usize = 4;
const STEP: Duration = Duration::from_micros(250);
const LONGEST: Duration = Duration::from_millis(3);

#[derive(Default)]
pub(crate) struct Gathering(Duration);

impl Gathering {
    pub fn time(&self) -> Duration {
        self.0
    }

    pub fn note_group(&mut self, jobs: usize, running_instances: usize) {
        self.0 = if running_instances < BUSY_INSTANCES {
            Duration::ZERO
        } else if jobs < BUSY_JOBS {
            self.0 / 2
        } else if jobs < running_instances / RUNNING_FOR_EACH_JOB {
            (self.0 + STEP).min(LONGEST)
        } else {
            self.0.saturating_sub(STEP)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where it comes to rest when so many commits arrive in each millisecond.
    fn settled(jobs_per_ms: f64, running_instances: usize) -> Duration {
        let mut gathering = Gathering(LONGEST);
        for _ in 0..100 {
            let jobs = (gathering.time().as_secs_f64() * 1e3 + 0.5) * jobs_per_ms;
            gathering.note_group(jobs as usize, running_instances);
        }
        gathering.time()
    }

    #[test]
    fn only_a_busy_store_waits_and_longer_for_slower_steps() {
        assert_eq!(settled(40.0, 10), Duration::ZERO);
        assert_eq!(settled(0.5, 10_000), Duration::ZERO);
        assert!((STEP..LONGEST / 2).contains(&settled(50.0, 256)));
        assert_eq!(settled(8.0, 256), LONGEST);
    }
}
