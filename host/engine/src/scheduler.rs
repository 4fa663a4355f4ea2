//! Looks for due instances and expired leases for as long as the host runs, in pages, up to its free capacity.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use windlass_core::Time;

use super::driver::{self, Signal};
use super::{Engine, Hosting, Session};
use windlass_store::{Claim, Group, StoreError, StoreResult};

const PAGE: usize = 128;
/// Notices can be lost, and not all that other hosts do is announced.
const POLL: Duration = Duration::from_millis(250);
const RECONCILE: Duration = Duration::from_secs(1);
const HEAD_START: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_millis(100);

pub(super) async fn run(engine: Arc<Engine>, session: Arc<Session>) {
    engine.ready.cancelled().await;
    // So that it learns of its peers at once.
    session.has_strays.store(true, Relaxed);
    let mut scheduler = Scheduler { engine: &engine, session: &session, reconciled: Instant::now() };
    while !engine.draining.is_cancelled() {
        match scheduler.look().await {
            Ok(()) => scheduler.rest().await,
            Err(StoreError::LeaseLost) => return session.stop.cancel(),
            Err(error) => {
                tracing::debug!(%error, "cannot look for work");
                // A claim may have succeeded all the same.
                session.has_strays.store(true, Relaxed);
                sleep(AFTER_FAILURE).await;
            }
        }
    }
}

struct Scheduler<'a> {
    engine: &'a Arc<Engine>,
    session: &'a Arc<Session>,
    reconciled: Instant,
}

impl Scheduler<'_> {
    async fn look(&mut self) -> StoreResult<()> {
        let (engine, session) = (self.engine, self.session);
        // The more there is to compare, the less often.
        let every = engine.poll_interval(RECONCILE * (1 + session.loaded() as u32 / 5000));
        if session.has_strays.swap(false, Relaxed) || self.reconciled.elapsed() >= every {
            self.reconcile().await?;
        }
        let poll = engine.clock.now() + engine.poll_interval(POLL);
        session.next_look.store(poll.timestamp_micros(), Relaxed);
        session.has_backlog.store(true, Relaxed);
        // Smaller pages spread a burst over the hosts.
        let limit = session.room().min(if session.peers.lock().0 > 0 { PAGE / 4 } else { PAGE });
        if limit == 0 {
            return Ok(());
        }
        let mut except = session.blocked();
        except.extend((engine.settings.hosting != Hosting::Everything).then(|| Group::SCHEDULES.into()));
        let claim = Claim { limit, except, mail_only: engine.settings.hosting == Hosting::Addressed };
        *session.mail_during_claim.lock() = Some(Default::default());
        let claimed = engine
            .store
            .claim(&session.owner, claim)
            .await
            .inspect_err(|_| *session.mail_during_claim.lock() = None)?;
        session.has_backlog.store(claimed.instances.len() == limit, Relaxed);
        claimed.next_due.into_iter().for_each(|due| session.look_by(Some(due)));
        for (stored, letters) in claimed.instances {
            let slot = session.slot(&stored.head.summary.key, stored.head.summary.posted);
            if session.mail_during_claim.lock().as_ref().is_some_and(|keys| keys.contains(&stored.head.summary.key)) {
                drop(slot.sender.send(Signal::Mail(None)));
            }
            if engine.draining.is_cancelled() {
                drop(slot.sender.send(Signal::Drain));
            }
            engine.spawn(&session.stop, driver::resume(engine.clone(), slot, stored, letters));
        }
        *session.mail_during_claim.lock() = None;
        Ok(())
    }

    /// Gives up what the store has as this host's and it has not loaded, and passes on letters that nobody noticed.
    async fn reconcile(&mut self) -> StoreResult<()> {
        let (store, session) = (&self.engine.store, self.session);
        let mut strays = store.owned(&session.owner).await?;
        strays.retain(|(key, posted)| !session.remind(key, *posted));
        for strays in strays.chunks(PAGE) {
            futures_util::future::try_join_all(strays.iter().map(|(key, _)| store.release(&session.owner, key, None)))
                .await?;
        }
        let (now, hosts) = store.hosts().await?;
        let peers = hosts.iter().filter(|host| host.lease_until > now && host.epoch != session.owner.epoch);
        *session.peers.lock() = (peers.clone().count(), peers.map(|host| host.loaded as usize).sum());
        self.reconciled = Instant::now();
        Ok(())
    }

    /// Waits until there may be work, and room for it.
    async fn rest(&self) {
        let (engine, session) = (self.engine, self.session);
        let latest = Instant::now() + engine.poll_interval(POLL);
        loop {
            let look = Time::from_timestamp_micros(session.next_look.load(Relaxed)).unwrap_or_default();
            let has_backlog = session.has_backlog.load(Relaxed);
            if session.has_strays.load(Relaxed) {
                // Often the store is failing, and then there is no hurry.
                return sleep(Duration::from_millis(10)).await;
            }
            // A full host waits until a claim is worth its round trip.
            let has_room =
                session.room() >= if has_backlog { PAGE.min(engine.settings.max_running.div_ceil(4)) } else { 1 };
            if has_room && (has_backlog || look <= engine.clock.now()) {
                // The others get the first go. What they leave, this host takes after all.
                return if session.is_above_its_share() {
                    sleep(HEAD_START).await
                };
            }
            session.has_backlog.fetch_or(!has_room, Relaxed);
            let until = if has_room { engine.clock.instant_of(look).min(latest) } else { latest };
            if timeout_at(until, session.wake_scheduler.notified()).await.is_err() {
                return;
            }
        }
    }
}
