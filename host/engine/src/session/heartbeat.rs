//! Joins the store and renews the lease, on a thread that no work can starve. After a lost lease it joins again.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use windlass_store::{Lease, StoreError, StoreResult};

use super::{Session, scheduler};
use crate::driver::Signal;
use crate::engine::Engine;
use crate::troubles::TroubleKind;

const RENEWALS_PER_TERM: u32 = 4;
const JOIN_RETRY: Duration = Duration::from_millis(25);
const LONGEST_RETRY: Duration = Duration::from_millis(500);
/// A process that was killed lets go of its id well within this time, or else with its lease.
const SHORTEST_ID_WAIT: Duration = Duration::from_secs(2);
const USUAL_ID_WAIT: Duration = Duration::from_secs(10);
/// Long enough to pass over the servers of a URL that do not answer.
const JOIN_ATTEMPT: Duration = Duration::from_secs(15);
const LAST_WORDS: Duration = Duration::from_secs(5);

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

struct Membership {
    lease: Box<dyn Lease>,
    session: Arc<Session>,
    /// When the last renewal was asked for.
    renewed: Instant,
}

impl Heartbeat {
    /// Returns once the host has its first lease.
    pub async fn start(engine: &Arc<Engine>) -> StoreResult<Self> {
        let done = CancellationToken::new();
        let leave = CancellationToken::new();
        let (joined, first) = oneshot::channel();

        let beat = Beat { engine: engine.clone(), host_id: OnceLock::new(), leave: leave.clone() };
        let stopped = engine.stopped.clone();
        let finished = done.clone().drop_guard();
        let run = async move {
            stopped.run_until_cancelled(beat.run(joined)).await;
            drop(beat);
            finished
        };
        if engine.has_virtual_time {
            tokio::spawn(async { drop(run.await) });
        } else {
            let on_own_thread = || {
                let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
                executor.map(|executor| executor.block_on(run)).map(drop)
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
        if let Some(session) = engine.session() {
            let emptied = || async {
                while session.seats.loaded() > 0 {
                    sleep(Duration::from_millis(1)).await;
                }
            };
            session.seats.tell_all(|| Signal::Drain);
            if timeout(engine.settings.shutdown_grace, emptied()).await.is_err() {
                session.seats.tell_all(|| Signal::Interrupt);
                // If the store does not answer, what was not saved is repeated, as after a crash.
                timeout(engine.settings.lease.min(LAST_WORDS), emptied()).await.ok();
            }
        }
        self.leave.cancel();
        self.done.cancelled().await;
    }
}

impl Beat {
    async fn run(&self, joined: oneshot::Sender<StoreResult<Arc<str>>>) {
        let engine = &self.engine;
        let mut membership = match self.first_join().await {
            Ok(membership) => membership,
            Err(error) => return drop(joined.send(Err(error))),
        };
        let host_id = self.host_id.get_or_init(|| membership.session.owner.host_id.clone());
        joined.send(Ok(host_id.clone())).ok();

        loop {
            let lost = self.leave.run_until_cancelled(self.hold(&mut membership)).await;
            engine.session.write().take();
            membership.session.stop.cancel();
            let Some(lost) = lost else {
                timeout(LAST_WORDS, membership.lease.leave()).await.ok();
                return;
            };
            engine.troubles.raise(TroubleKind::Lease, format_args!("{lost}; it drops what it holds, and joins again"));
            drop(membership);

            let Some(rejoined) = engine.draining.run_until_cancelled(self.rejoin()).await else { return };
            engine.troubles.clear(TroubleKind::Lease);
            membership = rejoined;
        }
    }

    /// Activities stop a fifth of a term before the store could give their instances to another host.
    fn safe_until(&self, asked: Instant) -> Instant {
        asked + self.engine.settings.lease * 4 / 5
    }

    async fn join(&self) -> StoreResult<Membership> {
        let engine = &self.engine;
        let host_id = self.host_id.get().map(|id| &**id).or(engine.settings.host_id.as_deref());
        let lease = engine.store.join(host_id, engine.settings.lease).await?;
        let asked = Instant::now();
        engine.clock.correct(lease.renew(engine.report()).await?, asked);

        let session = Session::new(engine, lease.owner().clone(), self.safe_until(asked));
        *engine.session.write() = Some(session.clone());
        engine.spawn(&session.stop, scheduler::run(engine.clone(), session.clone()));
        Ok(Membership { lease, session, renewed: asked })
    }

    async fn first_join(&self) -> StoreResult<Membership> {
        let began = Instant::now();
        let past_a_term = (self.engine.settings.lease + Duration::from_secs(1)).max(SHORTEST_ID_WAIT);
        let mut first_seen = None;
        loop {
            // A refusal that is slow to arrive says nothing of the time at which it does.
            let is_early = began.elapsed() < past_a_term;
            let id = match self.join().await {
                Err(StoreError::HostIdInUse(id)) if is_early => id,
                Err(StoreError::Unavailable(_)) if began.elapsed() < past_a_term => {
                    sleep(JOIN_RETRY).await;
                    continue;
                }
                outcome => return outcome,
            };
            if began.elapsed() < USUAL_ID_WAIT {
                sleep(JOIN_RETRY).await;
                continue;
            }
            // Behind a pooler, only a renewal tells a live holder from one that was killed.
            let (_, hosts) = self.engine.store.hosts().await?;
            let held_until = hosts.iter().find(|host| *host.id == id).map(|host| host.lease_until);
            if first_seen.is_none() {
                tracing::warn!(id, "this host id is held; waiting for that lease to end or to be renewed");
            }
            if held_until > *first_seen.get_or_insert(held_until) {
                return Err(StoreError::HostIdInUse(id));
            }
            sleep(LONGEST_RETRY).await;
        }
    }

    async fn rejoin(&self) -> Membership {
        let troubles = &self.engine.troubles;
        let mut wait = JOIN_RETRY;
        let mut patience = self.engine.settings.lease.max(SHORTEST_ID_WAIT);
        loop {
            match timeout(patience, self.join()).await {
                Ok(Ok(membership)) => return membership,
                Ok(Err(error)) => troubles.raise(TroubleKind::Lease, error),
                Err(_) => {
                    troubles.raise(TroubleKind::Lease, "the store does not answer");
                    patience = patience.max((patience * 2).min(JOIN_ATTEMPT));
                }
            }
            sleep(wait).await;
            wait = (wait * 2).min(LONGEST_RETRY);
        }
    }

    /// Renews for as long as it can be confirmed in time, and returns why it could not.
    async fn hold(&self, membership: &mut Membership) -> StoreError {
        let stop = membership.session.stop.clone();
        let renewing = async {
            loop {
                sleep_until(membership.renewed + self.engine.settings.lease / RENEWALS_PER_TERM).await;
                if let Err(error) = self.renew(membership).await {
                    return error;
                }
            }
        };
        stop.run_until_cancelled(renewing).await.unwrap_or(StoreError::LeaseLost)
    }

    async fn renew(&self, membership: &mut Membership) -> StoreResult<()> {
        let deadline = self.safe_until(membership.renewed);
        let mut last_error = StoreError::Unavailable("it did not confirm the lease in time".into());
        let trying = async {
            loop {
                let asked = Instant::now();
                match membership.lease.renew(self.engine.report()).await {
                    Err(error @ StoreError::Unavailable(_)) => last_error = error,
                    outcome => return outcome.map(|now| (now, asked)),
                }
                sleep(JOIN_RETRY).await;
            }
        };
        let (now, asked) = timeout_at(deadline, trying).await.map_err(|_| last_error)??;

        self.engine.clock.correct(now, asked);
        membership.renewed = asked;
        membership.session.extend(self.safe_until(asked));
        Ok(())
    }
}
