//! Expressions that take long, or much memory. A few run at once, and none holds up an async thread.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Handle, RuntimeFlavor};
use windlass_core::expression::{MOST_ALLOCATED_BYTES, run_heavy_evaluations_with};

use crate::engine::Engine;
use crate::{Error, Result};

/// One set for the process, as its cores and memory are.
static LANES: Mutex<Lanes> = Mutex::new(Lanes { memory_bytes: 0, count: 1, taken: 0 });
static FREED: Condvar = Condvar::new();

thread_local! {
    /// An application's own task may be one that tokio cannot take off its thread.
    static IS_OWN_TASK: Cell<bool> = const { Cell::new(false) };
}

tokio::task_local! {
    /// Of the workflow whose slice is under way.
    static PACE: Arc<Pace>;
}

/// Whether a workflow's slices hold up a thread or take much memory. Then its instances compute a few at a time, off
/// the async threads.
#[derive(Default)]
pub(crate) struct Pace(AtomicBool);

impl Pace {
    const SLOW: Duration = Duration::from_millis(25);
    const QUICK: Duration = Duration::from_micros(100);
    pub const GREEDY_BYTES: usize = 1 << 20;

    pub fn is_heavy(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// A slice that asks for a lane counts as heavy at once. By its end, hundreds more could have begun.
    pub fn watch<T>(self: Arc<Self>, slice: impl FnOnce() -> T) -> T {
        PACE.sync_scope(self, slice)
    }

    /// A slice between the two bounds changes nothing.
    pub fn record(&self, took: Duration, grown_bytes: usize) {
        let is_heavy = took > Self::SLOW || grown_bytes > Self::GREEDY_BYTES;
        let changes = if self.is_heavy() { !is_heavy && took < Self::QUICK } else { is_heavy };
        if changes {
            self.0.store(is_heavy, Relaxed);
        }
    }
}

struct Lanes {
    memory_bytes: usize,
    count: usize,
    taken: usize,
}

struct Lane {
    bytes: usize,
}

impl Lane {
    fn take() -> Self {
        let mut lanes = LANES.lock();
        FREED.wait_while(&mut lanes, |lanes| lanes.taken >= lanes.count);
        lanes.taken += 1;
        Self { bytes: MOST_ALLOCATED_BYTES.min(lanes.memory_bytes / lanes.count) }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        LANES.lock().taken -= 1;
        FREED.notify_one();
    }
}

/// Of several runtimes in one process, the one with the largest budget sets the limit.
pub(crate) fn limit_evaluations(memory_bytes: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut lanes = LANES.lock();
    lanes.memory_bytes = lanes.memory_bytes.max(memory_bytes);
    lanes.count = (lanes.memory_bytes / MOST_ALLOCATED_BYTES).clamp(1, cores);
    run_heavy_evaluations_with(run_in_a_lane);
}

fn run_in_a_lane(evaluate: &mut dyn FnMut(usize)) {
    PACE.try_with(|pace| pace.0.store(true, Relaxed)).ok();
    off_the_async_threads(|| {
        let lane = Lane::take();
        evaluate(lane.bytes);
    });
}

/// Hands the thread's other tasks to another thread meanwhile, where that can be done.
pub(crate) fn off_the_async_threads<T>(work: impl FnOnce() -> T) -> T {
    let has_other_threads =
        || Handle::try_current().is_ok_and(|executor| executor.runtime_flavor() == RuntimeFlavor::MultiThread);
    if IS_OWN_TASK.get() && has_other_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// For work in a task that the engine has spawned.
pub(crate) fn in_own_task<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_OWN_TASK.set(self.0);
        }
    }
    let _restore = Restore(IS_OWN_TASK.replace(true));
    work()
}

impl Engine {
    /// Evaluates a tenant's expressions for a caller, in a task of the engine's.
    pub(crate) async fn evaluate<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.executor.spawn(async { in_own_task(work) }).await.map_err(|_| Error::ShutDown)
    }
}
