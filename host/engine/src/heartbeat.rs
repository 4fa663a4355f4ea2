//! Joins the store and renews the lease, on a thread that no work can starve. After a lost lease it joins again.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::driver::Signal;
use super::{Engine, Session, scheduler};
use windlass_store::{Lease, StoreError, StoreResult};

const RENEWALS_PER_TERM: u32 = 4;
const JOIN_RETRY: Duration = Duration::from_millis(25);
const LONGEST_RETRY: Duration = Duration::from_millis(500);
/// A process that was killed lets go of its id well within this time.
const ID_WAIT: Duration = Duration::from_secs(2);

/// The handle of a host's heartbeat.
pub(crate) struct Heartbeat {
    pub host_id: Arc<str>,
    /// Fires when the heartbeat has let go of everything.
    done: CancellationToken,
    leave: CancellationToken,
}

struct Beat {
    engine: Arc<Engine>,
    host_id: OnceLock<Arc<str>>,
    leave: CancellationToken,
}

impl Heartbeat {
    /// Returns once the host has its first lease.
    pub async fn start(engine: &Arc<Engine>) -> StoreResult<Self> {
        let (done, leave, (joined, first)) = (CancellationToken::new(), CancellationToken::new(), oneshot::channel());
        let (beat, stopped, finished) = (
            Beat { engine: engine.clone(), host_id: OnceLock::new(), leave: leave.clone() },
            engine.stopped.clone(),
            done.clone().drop_guard(),
        );
        let run = async move {
            stopped.run_until_cancelled(beat.run(joined)).await;
            drop(beat);
            finished
        };
        if engine.store.has_virtual_time() {
            tokio::spawn(async { drop(run.await) });
        } else {
            let on_own_thread = || {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .map(|executor| executor.block_on(run))
                    .map(drop)
            };
            let thread = std::thread::Builder::new().name("windlass-lease".into()).spawn(on_own_thread);
            thread.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        }
        let host_id = first.await.map_err(|_| StoreError::Unavailable("the heartbeat did not start".into()))??;
        Ok(Self { host_id, done, leave })
    }

    /// Stops claiming, lets calls under way settle while the lease is renewed, saves, and leaves.
    pub async fn drain(&self, engine: &Engine) {
        engine.draining.cancel();
        let deadline = Instant::now() + engine.settings.shutdown_grace;
        if let Some(session) = engine.session() {
            let emptied = || async {
                while session.loaded() > 0 {
                    sleep(Duration::from_millis(1)).await;
                }
            };
            session.tell_all(|| Signal::Drain);
            if timeout_at(deadline, emptied()).await.is_err() {
                session.tell_all(|| Signal::Interrupt);
                // If the store does not answer, what was not saved is repeated, as after a crash.
                let _ = timeout_at(Instant::now() + engine.settings.lease.min(Duration::from_secs(5)), emptied()).await;
            }
        }
        self.leave.cancel();
        self.done.cancelled().await;
    }
}

impl Beat {
    async fn run(&self, joined: oneshot::Sender<StoreResult<Arc<str>>>) {
        let give_up = Instant::now() + ID_WAIT.max(self.engine.settings.lease.min(Duration::from_secs(10)));
        let mut joining = loop {
            match self.join().await {
                Err(StoreError::HostIdInUse(_)) if Instant::now() < give_up => sleep(JOIN_RETRY).await,
                Err(error) => return drop(joined.send(Err(error))),
                Ok(joining) => break joining,
            }
        };
        drop(joined.send(Ok(self.host_id.get_or_init(|| joining.1.owner.host_id.clone()).clone())));
        loop {
            let (lease, session, renewed) = joining;
            let holding = async {
                let lost = session.stop.run_until_cancelled(self.renew(&*lease, &session, renewed)).await;
                lost.unwrap_or(StoreError::LeaseLost)
            };
            let lost = self.leave.run_until_cancelled(holding).await;
            self.engine.session.write().take();
            session.stop.cancel();
            let Some(lost) = lost else {
                return drop(timeout_at(Instant::now() + Duration::from_secs(5), lease.leave()).await);
            };
            tracing::warn!(error = %lost, host = &*session.owner.host_id, "this host drops what it holds, and joins again");
            drop((lease, session));
            let Some(rejoined) = self.engine.draining.run_until_cancelled(self.rejoin()).await else { return };
            joining = rejoined;
        }
    }

    /// Activities stop a fifth of a term before the store could give their instances to another host.
    fn safe_until(&self, asked: Instant) -> Instant {
        asked + self.engine.settings.lease * 4 / 5
    }

    async fn join(&self) -> StoreResult<(Box<dyn Lease>, Arc<Session>, Instant)> {
        let engine = &self.engine;
        let host_id = self.host_id.get().map(|id| &**id).or(engine.settings.host_id.as_deref());
        let lease = engine.store.join(host_id, engine.settings.lease).await?;
        let asked = Instant::now();
        engine.clock.correct(lease.renew(0).await?, asked);
        let session = Session::new(engine, lease.owner().clone(), self.safe_until(asked));
        *engine.session.write() = Some(session.clone());
        engine.spawn(&session.stop, scheduler::run(engine.clone(), session.clone()));
        Ok((lease, session, asked))
    }

    async fn rejoin(&self) -> (Box<dyn Lease>, Arc<Session>, Instant) {
        let mut wait = JOIN_RETRY;
        loop {
            match timeout_at(Instant::now() + self.engine.settings.lease.max(ID_WAIT), self.join()).await {
                Ok(Ok(joining)) => return joining,
                Ok(Err(error)) => tracing::debug!(%error, "cannot join yet"),
                Err(_) => tracing::debug!("joining timed out"),
            }
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }

    /// Renews for as long as it can be confirmed in time, and returns why it could not.
    async fn renew(&self, lease: &dyn Lease, session: &Session, mut renewed: Instant) -> StoreError {
        let term = self.engine.settings.lease;
        loop {
            sleep_until(renewed + term / RENEWALS_PER_TERM).await;
            let mut last_error = StoreError::Unavailable("it did not confirm the lease in time".into());
            let renewing = async {
                loop {
                    let asked = Instant::now();
                    match lease.renew(session.loaded() as u64).await {
                        Err(error @ StoreError::Unavailable(_)) => last_error = error,
                        result => return result.map(|now| (now, asked)),
                    }
                    sleep(JOIN_RETRY).await;
                }
            };
            match timeout_at(self.safe_until(renewed), renewing).await {
                Ok(Ok((now, asked))) => {
                    self.engine.clock.correct(now, asked);
                    renewed = asked;
                    session.extend(self.safe_until(renewed));
                }
                Ok(Err(error)) => return error,
                Err(_) => return last_error,
            }
        }
    }
}
