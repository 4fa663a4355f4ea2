//! Moves guests that compute for long off the application's async threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{Notify, Semaphore};
use wasmtime::UpdateDeadline;
use windlass_platform::limits::thread_time;

/// The first tick may come at once, so only the second shows that a guest is busy.
const TICKS_INLINE: u32 = 2;

/// Busy guests take turns on as many threads as there are cores.
static TURNS: LazyLock<Arc<Semaphore>> = LazyLock::new(one_for_each_core);

thread_local! {
    /// For an executor of one thread. Its clock may be virtual, and would jump while it waited for another executor.
    static OWN_TURNS: Arc<Semaphore> = one_for_each_core();
}

fn one_for_each_core() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)))
}

fn turns() -> Arc<Semaphore> {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => OWN_TURNS.with(Arc::clone),
        _ => TURNS.clone(),
    }
}

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// A short call that gave way would wait behind all others, and hold its sandbox meanwhile.
pub(super) fn tick(ticks: &AtomicU32) -> UpdateDeadline {
    let is_busy = ticks.fetch_add(1, Ordering::Relaxed) + 1 >= TICKS_INLINE;
    if is_busy { UpdateDeadline::Yield(1) } else { UpdateDeadline::Continue(1) }
}

/// Adds the processor time of `call` to `context` as it goes, so that one that is dropped has counted too.
pub(super) fn metered<T: 'static>(
    mut call: BoxFuture<'static, T>,
    context: windlass_activity::Context,
) -> BoxFuture<'static, T> {
    Box::pin(std::future::poll_fn(move |task| {
        let before = thread_time();
        let poll = call.as_mut().poll(task);
        context.add_processor_time(thread_time().saturating_sub(before));
        poll
    }))
}

/// Polls `call` in place until its guest has used `ticks`, and from then on one tick at a time on blocking threads.
pub(super) async fn run<T: Send + 'static>(mut call: BoxFuture<'static, T>, ticks: &AtomicU32) -> T {
    let inline = std::future::poll_fn(|task| match call.as_mut().poll(task) {
        Poll::Pending if ticks.load(Ordering::Relaxed) < TICKS_INLINE => Poll::Pending,
        poll => Poll::Ready(poll),
    });
    if let Poll::Ready(result) = inline.await {
        return result;
    }
    let woken = Arc::new(Woken::default());
    loop {
        let turn = turns().acquire_owned().await;
        let waker = Waker::from(woken.clone());
        let polled = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            (call.as_mut().poll(&mut Context::from_waker(&waker)), call)
        });
        call = match polled.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok((Poll::Ready(result), _)) => return result,
            Ok((Poll::Pending, call)) => call,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The async runtime is shutting down, and takes this task with it.
            Err(Err(_)) => return std::future::pending().await,
        };
        woken.0.notified().await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_virtual_clock_stands_still_while_other_executors_are_busy() {
        let _all = TURNS.acquire_many(TURNS.available_permits() as u32).await;
        let ticks = AtomicU32::new(TICKS_INLINE);
        let mut polls = 0..2;
        let busy = std::future::poll_fn(move |task| {
            task.waker().wake_by_ref();
            polls.next().map_or(Poll::Ready(()), |_| Poll::Pending)
        });
        assert!(tokio::time::timeout(Duration::from_secs(1), run(Box::pin(busy), &ticks)).await.is_ok());
    }
}
