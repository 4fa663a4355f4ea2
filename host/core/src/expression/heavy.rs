//! Keeps evaluations that take long, or much memory, from holding up their host.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::meter;

/// Runs a heavy evaluation once there is room for it, and tells it how many bytes it may allocate.
pub type HeavyRunner = fn(&mut dyn FnMut(usize));

/// The most that any evaluation may allocate.
pub const MOST_ALLOCATED_BYTES: usize = meter::ALLOCATED_BYTES;

static RUNNER: OnceLock<HeavyRunner> = OnceLock::new();

/// Hands the heavy evaluations of this process to `runner`. Only the first call counts.
pub fn run_heavy_evaluations_with(runner: HeavyRunner) {
    RUNNER.get_or_init(|| runner);
}

/// Whether an expression was heavy the last time.
#[derive(Default)]
pub(super) struct Weight(AtomicBool);

impl Weight {
    /// An evaluation has no effects, so one that turns out heavy can simply begin again.
    pub fn evaluate<T>(&self, evaluate: impl Fn() -> T) -> T {
        let Some(runner) = RUNNER.get() else {
            meter::start(MOST_ALLOCATED_BYTES);
            return evaluate();
        };
        if !self.0.load(Relaxed) {
            meter::start_light();
            let result = evaluate();
            if !meter::has_run_out() {
                return result;
            }
        }
        let mut result = None;
        runner(&mut |allowed_bytes| {
            meter::start(allowed_bytes);
            result = Some(evaluate());
            self.0.store(!meter::was_light(), Relaxed);
        });
        result.expect("a runner runs what it is given")
    }
}
