//! Moves guests that compute for long off the application's async threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, Semaphore};
use windlass_platform::limits::thread_time;

/// The first tick may come at once, so only the second shows that a guest is busy.
const TICKS_INLINE: u32 = 2;

/// Busy guests take turns on as many threads as there are cores.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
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
        let (turn, waker) = (TURNS.acquire().await, Waker::from(woken.clone()));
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
