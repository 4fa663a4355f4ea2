//! Makes one committed call: through its queues, within its time, and safe from its panics.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Poll;

use futures_util::FutureExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;
use windlass_activity::pool::Share;
use windlass_activity::units::Span;
use windlass_activity::{Activity, Caller, Context, Reservation};
use windlass_core::{ErrorKind, Problem, Value};

use crate::driver::Signal;
use crate::engine::Engine;
use crate::gate::Pass;
use crate::session::Session;
use crate::tenants::TenantState;

const QUEUED: u8 = 0;
const BEGUN: u8 = 1;
const WITHDRAWN: u8 = 2;

/// Decides whether a call begins or is withdrawn first.
#[derive(Default)]
pub(crate) struct Race(AtomicU8);

impl Race {
    /// Returns whether the call has not begun, and now never will.
    pub fn withdraw(&self) -> bool {
        self.0.compare_exchange(QUEUED, WITHDRAWN, SeqCst, SeqCst).is_ok()
    }

    pub fn has_begun(&self) -> bool {
        self.0.load(Relaxed) == BEGUN
    }

    fn begin(&self) -> bool {
        self.0.compare_exchange(QUEUED, BEGUN, SeqCst, SeqCst).is_ok()
    }
}

/// The line of the calls that wait for the same throttle, origin or activity as this one would.
pub(crate) fn line_of(tenant: &str, name: &str, activity: &dyn Activity, input: &Value) -> Arc<str> {
    let throttle = activity.throttle(input).map(|(throttle, _)| throttle.into());
    let awaited: Option<Arc<str>> = throttle.or_else(|| activity.target(input));
    line_named(tenant, awaited.as_deref().unwrap_or(name))
}

pub(crate) fn line_named(tenant: &str, awaited: &str) -> Arc<str> {
    format!("line/{tenant}/{awaited}").into()
}

/// Where one instance's calls are made. They share it, so that none counts references to what all instances share.
pub(crate) struct Station {
    pub engine: Arc<Engine>,
    pub session: Arc<Session>,
    pub tenant: Arc<TenantState>,
    pub caller: Arc<Caller>,
    pub driver: UnboundedSender<Signal>,
}

pub(crate) struct Dispatch {
    pub station: Arc<Station>,
    /// Code can call what is not there.
    pub activity: Result<Arc<dyn Activity>, Problem>,
    pub context: Context,
    pub race: Arc<Race>,
}

/// What a call holds while it runs.
struct Admission {
    pass: Option<Pass>,
    _of_tenant: Option<Share>,
    reservation: Option<Reservation>,
}

impl Dispatch {
    /// Returns what to tell the driver, unless the call was withdrawn.
    pub async fn run(self) -> Option<Signal> {
        let call = self.context.call();
        let result = match &self.activity {
            Ok(activity) => self.admit_and_run(&**activity).await?,
            Err(unknown) => Err(unknown.clone()),
        };
        Some(Signal::Settled(call.frame, self.race, result))
    }

    /// The throttle comes first, so that calls that wait for a failing system hold nothing that others need.
    async fn admit(&self, activity: &dyn Activity) -> Admission {
        let call = self.context.call();
        let pass = match activity.throttle(&call.input) {
            Some(throttle) => Some(Box::pin(self.station.session.gates.pass(throttle)).await),
            None => None,
        };
        let party = self.context.party(activity.target(&call.input).unwrap_or_else(|| call.activity.clone()));
        let of_tenant = match self.station.tenant.call_permits() {
            Some(permits) => Some(permits.take(&party, 1).await),
            None => None,
        };
        let reservation = activity.reserve(&party, call).await;
        if let Some(pass) = &pass {
            Box::pin(pass.stay_on_time()).await;
        }
        Admission { pass, _of_tenant: of_tenant, reservation }
    }

    /// Tells the driver if the call has to wait.
    async fn wait_for_admission(&self, activity: &dyn Activity) -> Admission {
        let frame = self.context.call().frame;
        let mut admitting = pin!(self.admit(activity));
        if let Some(admission) = tokio::task::unconstrained(admitting.as_mut()).now_or_never() {
            return admission;
        }
        self.station.driver.send(Signal::Queued(frame)).ok();
        let admission = admitting.await;
        self.station.driver.send(Signal::Dequeued(frame)).ok();
        admission
    }

    async fn admit_and_run(&self, activity: &dyn Activity) -> Option<Result<Value, Problem>> {
        let admission = self.wait_for_admission(activity).await;
        let began = Instant::now();
        if !self.station.session.is_safe_at(began) {
            self.station.session.stop.cancel();
            return None;
        }
        if !self.race.begin() {
            return None;
        }

        let call = self.context.call();
        let span = tracing::info_span!(
            "call",
            otel.name = &*call.activity,
            task = &*call.task,
            attempt = call.attempt,
            error = tracing::field::Empty
        );
        let result =
            self.run_within_limits(activity, admission.reservation.as_ref(), began).instrument(span.clone()).await;

        let counters = &self.station.engine.tracking.counters;
        counters.calls.fetch_add(1, Relaxed);
        counters.call_microseconds.fetch_add(began.elapsed().as_micros() as u64, Relaxed);
        if let Err(problem) = &result {
            counters.failed_calls.fetch_add(1, Relaxed);
            span.record("error", problem.type_uri());
        }
        if let Some(pass) = admission.pass {
            pass.end(result.as_ref().is_err_and(|problem| !problem.is_permanent()));
        }
        Some(result)
    }

    async fn run_within_limits(
        &self,
        activity: &dyn Activity,
        reservation: Option<&Reservation>,
        began: Instant,
    ) -> Result<Value, Problem> {
        let call = self.context.call();
        let in_doubt =
            |problem: Problem| if activity.traits().reaches_outside { problem.with_unknown_outcome() } else { problem };
        let mut running = AssertUnwindSafe(activity.run_reserved(reservation, &self.context)).catch_unwind();

        // Most calls end in their first poll, and need no timer.
        let first_poll = std::future::poll_fn(|task| Poll::Ready(running.poll_unpin(task))).await;
        let ended = match (first_poll, activity.time_limit(call)) {
            (Poll::Ready(ended), _) => ended,
            (Poll::Pending, None) => running.await,
            (Poll::Pending, Some(limit)) => {
                Box::pin(timeout_at(began + limit.length, running)).await.map_err(|_| {
                    let detail =
                        format!("`{}` did not end within {} of {}", call.activity, limit.setting, Span(limit.length));
                    in_doubt(Problem::new(ErrorKind::Timeout, detail))
                })?
            }
        };

        let panicked = |panic: Box<dyn Any + Send>| {
            Problem::new(ErrorKind::Defect, format!("`{}` panicked: {}", call.activity, message_of(&*panic)))
        };
        let output = ended.map_err(panicked)??;
        output
            .within_limits()
            .map_err(|excess| in_doubt(Problem::new(ErrorKind::Limit, format!("the output {excess}"))))?;
        Ok(output)
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
