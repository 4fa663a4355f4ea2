//! Cleaning up with steps, which a `Drop` cannot await.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use super::body::{self, Boxed};
use super::stretch;
use crate::Failure;

type Cleanup = Boxed<'static, Result<(), Failure>>;

/// Awaits `work` and then `cleanup`, whether the work completes, fails or is cancelled.
///
/// If this future is dropped, even before it was first polled, the cleanup goes on by itself, after those within
/// `work`. The workflow, or the block around it, does not end before it has.
///
/// ```no_run
/// # use windlass_guest::{Failure, flow};
/// # async fn import(_: ()) -> Result<(), Failure> {
/// let machine = flow::call("cloud.rent", "large").await?;
/// flow::finally(flow::call("data.import", &machine), flow::call("cloud.release", &machine)).await?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// The failure of the cleanup, or else that of the work.
#[track_caller]
pub fn finally<T, Ignored>(
    work: impl Future<Output = Result<T, Failure>>,
    cleanup: impl Future<Output = Result<Ignored, Failure>> + 'static,
) -> impl Future<Output = Result<T, Failure>> {
    // Armed now, since `select!` drops a branch unpolled if it finds another one ready first.
    let guard = Guard {
        stretch: body::with(|body| body.stretch),
        work: Some(Box::pin(work)),
        cleanup: Some(Box::pin(async { cleanup.await.map(drop) })),
    };
    guard.run()
}

struct Guard<Work> {
    stretch: u32,
    work: Option<Work>,
    cleanup: Option<Cleanup>,
}

impl<T, Work: Future<Output = Result<T, Failure>> + Unpin> Guard<Work> {
    async fn run(mut self) -> Result<T, Failure> {
        let outcome = self.work.as_mut().expect("a guard begins with its work").await;
        self.work = None;
        let cleaned = self.cleanup.as_mut().expect("a guard begins with its cleanup").await;
        self.cleanup = None;
        if let (Err(replaced), Err(_)) = (&outcome, &cleaned) {
            crate::log::warn(format!("a cleanup has failed, after its work had failed with: {replaced}"));
        }
        cleaned.and(outcome)
    }
}

impl<Work> Drop for Guard<Work> {
    fn drop(&mut self) {
        let Some(cleanup) = self.cleanup.take().filter(|_| body::is_running()) else { return };
        let first_inner = body::with(|body| body.cleanups_begun);
        self.work = None;
        body::with(|body| {
            let own = body.cleanups_begun;
            body.cleanups_begun += 1;
            body.cleanups.insert(own, self.stretch);
            body.new_tasks.push(Box::pin(run_alone(cleanup, self.stretch, own, first_inner..own)));
        });
    }
}

async fn run_alone(mut cleanup: Cleanup, stretch: u32, own: u32, inner: Range<u32>) {
    let has_to_wait = || body::with(|body| body.cleanups.range(inner.clone()).next().is_some());
    let outcome =
        poll_fn(
            |context| {
                if has_to_wait() { Poll::Pending } else { stretch::poll_within(stretch, cleanup.as_mut(), context) }
            },
        );
    let failure = outcome.await.err();
    if let Some(failure) = &failure {
        // A stretch that is cancelled has no other way to tell.
        eprintln!("a cleanup has failed: {failure}");
    }
    body::with(|body| {
        body.cleanups.remove(&own);
        if let Some(stretch) = body.stretches.get_mut(&stretch) {
            stretch.failed_cleanup = stretch.failed_cleanup.take().or(failure);
        }
    });
}
