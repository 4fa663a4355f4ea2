//! Makes one committed call: through its queues, within its time, and safe from its panics.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tracing::Instrument;
use windlass_core::{ErrorKind, Problem, Value};

use super::driver::Signal;
use super::{Engine, Session, TenantState};
use windlass_activity::{Activity, Context};
use windlass_activity::units::Span;

const QUEUED: u8 = 0;
const BEGUN: u8 = 1;
const WITHDRAWN: u8 = 2;

/// Decides whether a call begins or is withdrawn first.
#[derive(Default)]
pub(super) struct Race(AtomicU8);

impl Race {
    /// Returns whether the call has not begun, and now never will.
    pub fn withdraw(&self) -> bool {
        self.0.compare_exchange(QUEUED, WITHDRAWN, SeqCst, SeqCst).is_ok()
    }

    fn begin(&self) -> bool {
        self.0.compare_exchange(QUEUED, BEGUN, SeqCst, SeqCst).is_ok()
    }
}

pub(super) struct Dispatch {
    pub engine: Arc<Engine>,
    pub session: Arc<Session>,
    pub tenant: Arc<TenantState>,
    pub activity: Option<Arc<dyn Activity>>,
    pub context: Context,
    pub race: Arc<Race>,
    pub driver: UnboundedSender<Signal>,
}

impl Dispatch {
    pub async fn run(self) {
        let call = self.context.call();
        let result = match &self.activity {
            Some(activity) => self.admit_and_run(&**activity).await,
            None => Some(Err(Problem::new(ErrorKind::Defect, format!("no activity `{}`", call.activity)))),
        };
        if let Some(result) = result {
            drop(self.driver.send(Signal::Settled(call.frame, self.race.clone(), result)));
        }
    }

    async fn admit_and_run(&self, activity: &dyn Activity) -> Option<Result<Value, Problem>> {
        let call = self.context.call();
        // The throttle comes first, so that calls that wait for a failing system hold nothing that others need.
        let mut admission = pin!(async {
            let pass = OptionFuture::from(
                activity.throttle(&call.input).map(|throttle| Box::pin(self.session.gates.pass(throttle))),
            )
            .await;
            let permit = OptionFuture::from(self.tenant.call_permits().map(|permits| permits.acquire_owned())).await;
            let reservation = activity.reserve().await;
            // The turn that the rate gave it may have passed meanwhile.
            OptionFuture::from(pass.as_ref().map(|pass| Box::pin(pass.stay_on_time()))).await;
            (pass, permit, reservation)
        });
        let (pass, _permit, _reservation) = match tokio::task::unconstrained(admission.as_mut()).now_or_never() {
            Some(admitted) => admitted,
            None => {
                drop(self.driver.send(Signal::Queued(call.frame, true)));
                let admitted = admission.await;
                drop(self.driver.send(Signal::Queued(call.frame, false)));
                admitted
            }
        };
        if !self.session.is_safe() {
            self.session.stop.cancel();
            return None;
        }
        if !self.race.begin() {
            return None;
        }

        let began = Instant::now();
        let span = tracing::info_span!(
            "call",
            otel.name = &*call.activity,
            task = &*call.task,
            attempt = call.attempt,
            error = tracing::field::Empty
        );
        let result = self.run_within_limits(activity).instrument(span.clone()).await;
        let counters = &self.engine.tracking.counters;
        counters.calls.fetch_add(1, Relaxed);
        counters.call_microseconds.fetch_add(began.elapsed().as_micros() as u64, Relaxed);
        if let Err(problem) = &result {
            counters.failed_calls.fetch_add(1, Relaxed);
            span.record("error", problem.type_uri());
        }
        pass.into_iter().for_each(|pass| pass.finish(result.as_ref().is_err_and(|problem| !problem.is_permanent())));
        Some(result)
    }

    async fn run_within_limits(&self, activity: &dyn Activity) -> Result<Value, Problem> {
        let call = self.context.call();
        let mut running = AssertUnwindSafe(activity.run(&self.context, call.input.clone())).catch_unwind();
        let began = Instant::now();
        // Most calls end in their first poll, and need no timer.
        let ended =
            match (std::future::poll_fn(|task| running.poll_unpin(task).into()).await, activity.time_limit(call)) {
                (std::task::Poll::Ready(ended), _) => ended,
                (_, None) => running.await,
                (_, Some(limit)) => tokio::time::timeout_at(began + limit.length, running).await.map_err(|_| {
                    let problem = Problem::new(
                        ErrorKind::Timeout,
                        format!("`{}` did not end within {} of {}", call.activity, limit.setting, Span(limit.length)),
                    );
                    if activity.traits().reaches_outside { problem.with_unknown_outcome() } else { problem }
                })?,
            };
        let output = ended.map_err(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
            Problem::new(
                ErrorKind::Defect,
                format!("`{}` panicked: {}", call.activity, message.unwrap_or("no message")),
            )
        })??;
        output.within_limits().map_err(|excess| {
            let problem = Problem::new(ErrorKind::Limit, format!("the output {excess}"));
            if activity.traits().reaches_outside { problem.with_unknown_outcome() } else { problem }
        })?;
        Ok(output)
    }
}
