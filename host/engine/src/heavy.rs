//! Expressions that take long, or much memory. A few run at once, and none holds up an async thread.

use std::cell::Cell;
use std::sync::OnceLock;

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Handle, RuntimeFlavor};
use windlass_core::expression::{MOST_ALLOCATED_BYTES, run_heavy_evaluations_with};

use crate::engine::Engine;
use crate::{Error, Result};

/// One for the process, as its cores and memory are.
static LANES: OnceLock<Lanes> = OnceLock::new();

thread_local! {
    /// An application's own task may be one that tokio cannot take off its thread.
    static IS_OWN_TASK: Cell<bool> = const { Cell::new(false) };
}

struct Lanes {
    free: Mutex<usize>,
    freed: Condvar,
    bytes_each: usize,
}

struct Lane<'a>(&'a Lanes);

impl Lanes {
    fn take(&self) -> Lane<'_> {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Lane(self)
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.freed.notify_one();
    }
}

/// The first runtime of a process sets the limit.
pub(crate) fn limit_evaluations(memory_bytes: usize) {
    LANES.get_or_init(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = (memory_bytes / MOST_ALLOCATED_BYTES).clamp(1, cores);
        Lanes {
            free: Mutex::new(count),
            freed: Condvar::new(),
            bytes_each: MOST_ALLOCATED_BYTES.min(memory_bytes / count),
        }
    });
    run_heavy_evaluations_with(run_in_a_lane);
}

fn run_in_a_lane(evaluate: &mut dyn FnMut(usize)) {
    let Some(lanes) = LANES.get() else { return evaluate(MOST_ALLOCATED_BYTES) };
    off_the_async_threads(|| {
        let _lane = lanes.take();
        evaluate(lanes.bytes_each);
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
