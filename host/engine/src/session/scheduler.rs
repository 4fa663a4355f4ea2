//! Looks for due instances and expired leases for as long as the host runs, in pages, up to its free capacity.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use windlass_core::Time;
use windlass_store::{Claim, Group, Letters, StoreError, StoreResult, StoredInstance};

use super::Session;
use crate::driver::{Arrival, Signal};
use crate::engine::{Engine, Hosting};
use crate::troubles::TroubleKind;

const PAGE: usize = 128;
const PAGE_BYTES: usize = 4 << 20;
/// About how much more an instance takes in memory than in the store.
const SWELLING: usize = 4;
/// Notices can be lost, and not all that other hosts do is announced.
const POLL: Duration = Duration::from_millis(250);
const RECONCILE: Duration = Duration::from_secs(1);
/// The time between reconciliations grows by as much again with this many instances loaded.
const RECONCILED_AT_A_TIME: u32 = 5000;
const HEAD_START: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_millis(100);
const AFTER_STRAY: Duration = Duration::from_millis(10);

/// What wakes the scheduler.
#[derive(Default)]
pub(crate) struct Alarm {
    bell: Notify,
    looked: Notify,
    /// When it next looks for work, in microseconds.
    next_look: AtomicI64,
    /// The store may have more due instances than there was room for.
    has_backlog: AtomicBool,
    /// An instance was dropped without being released.
    has_strays: AtomicBool,
}

impl Alarm {
    /// Has the scheduler look for work at this time, or now.
    pub fn look_by(&self, time: Option<Time>) {
        let micros = time.map_or(0, |time| time.timestamp_micros());
        if self.next_look.fetch_min(micros, Relaxed) > micros {
            self.bell.notify_one();
        }
    }

    /// Returns when the look under way, or else a new one, is over.
    pub async fn look_now(&self) {
        let looked = self.looked.notified();
        self.look_by(None);
        looked.await;
    }

    pub fn has_backlog(&self) -> bool {
        self.has_backlog.load(Relaxed)
    }

    pub fn note_room(&self) {
        if self.has_backlog() {
            self.bell.notify_one();
        }
    }

    pub fn note_stray(&self) {
        if !self.has_strays.swap(true, Relaxed) {
            self.bell.notify_one();
        }
    }

    fn next_look(&self) -> Time {
        Time::from_timestamp_micros(self.next_look.load(Relaxed)).unwrap_or_default()
    }
}

pub(super) async fn run(engine: Arc<Engine>, session: Arc<Session>) {
    engine.ready.cancelled().await;
    let mut scheduler = Scheduler {
        engine: &engine,
        session: &session,
        reconciled: None,
        passed_over: Vec::new(),
        was_cut_short: false,
    };
    while !engine.draining.is_cancelled() {
        let outcome = scheduler.look().await;
        session.alarm.looked.notify_waiters();
        match outcome {
            Ok(()) => {
                engine.troubles.clear(TroubleKind::Claims);
                scheduler.rest().await;
            }
            Err(StoreError::LeaseLost) => return session.stop.cancel(),
            Err(error) => {
                engine.troubles.raise(TroubleKind::Claims, error);
                // A claim may have succeeded all the same.
                session.alarm.note_stray();
                sleep(AFTER_FAILURE).await;
            }
        }
    }
}

struct Scheduler<'a> {
    engine: &'a Arc<Engine>,
    session: &'a Arc<Session>,
    reconciled: Option<Instant>,
    /// The programs that had their share at the last claim.
    passed_over: Vec<Arc<str>>,
    /// The last claim left some that it could have had.
    was_cut_short: bool,
}

impl Scheduler<'_> {
    async fn look(&mut self) -> StoreResult<()> {
        let (engine, session) = (self.engine, self.session);
        if session.alarm.has_strays.swap(false, Relaxed) || self.is_time_to_reconcile() {
            self.reconcile().await?;
        }

        let poll = engine.clock.now() + engine.poll_interval(POLL);
        session.alarm.next_look.store(poll.timestamp_micros(), Relaxed);
        session.alarm.has_backlog.store(true, Relaxed);
        let claim = self.next_claim();
        self.was_cut_short = claim.limit == 0;
        if self.was_cut_short {
            return Ok(());
        }

        session.seats.begin_claim();
        let outcome = self.take_on(claim).await;
        session.seats.end_claim();
        outcome
    }

    fn next_claim(&mut self) -> Claim {
        let (engine, session) = (self.engine, self.session);
        let vacancy = session.seats.vacancy();
        self.passed_over = vacancy.except;

        let mut except =
            [session.blocked(), session.lines.full(), engine.workers.shut_lines(), self.passed_over.clone()].concat();
        if engine.settings.hosting != Hosting::Everything {
            except.push(Group::SCHEDULES.into());
        }
        // Smaller pages spread a burst over the hosts.
        let page = if session.peers.exist() { PAGE / 4 } else { PAGE };
        Claim {
            limit: vacancy.instances.min(page),
            // A part of what is free, so that no program gets far past its share in one claim.
            bytes: (vacancy.bytes / SWELLING / 4).clamp(1, PAGE_BYTES) as u64,
            except,
            mail_only: engine.settings.hosting == Hosting::Addressed,
        }
    }

    async fn take_on(&mut self, claim: Claim) -> StoreResult<()> {
        let session = self.session;
        let except = claim.except.clone();
        let claimed = self.engine.store.claim(&session.owner, claim).await?;

        self.was_cut_short = claimed.has_more;
        session.alarm.has_backlog.store(claimed.has_more || !self.passed_over.is_empty(), Relaxed);
        if claimed.next_due.is_some() {
            session.alarm.look_by(claimed.next_due);
        }
        for (stored, letters) in claimed.instances {
            self.seat(stored, letters);
        }
        if !claimed.has_more {
            session.lines.note_emptied(&except);
        }
        Ok(())
    }

    fn seat(&self, stored: StoredInstance, letters: Letters) {
        let (engine, session) = (self.engine, self.session);
        let summary = &stored.head.summary;
        let bytes = summary.claim_bytes() as usize * SWELLING;
        let seat = session.seat_claimed(&summary.key, &summary.standing.program, bytes, summary.posted);
        if engine.draining.is_cancelled() {
            seat.sender.send(Signal::Drain).ok();
        }
        let line = summary.standing.line.as_ref().filter(|_| !summary.has_unseen_mail());
        let ticket = line.map(|line| session.lines.expect(line.name.clone(), bytes));
        engine.spawn(&session.stop, Arrival { seat, stored, letters, ticket }.run(engine.clone()));
    }

    fn is_time_to_reconcile(&self) -> bool {
        let every = RECONCILE * (1 + self.session.seats.loaded() as u32 / RECONCILED_AT_A_TIME);
        self.reconciled.is_none_or(|last| last.elapsed() >= self.engine.poll_interval(every))
    }

    /// Gives up what the store has as this host's and it has not loaded, and passes on letters that nobody noticed.
    async fn reconcile(&mut self) -> StoreResult<()> {
        let (store, session) = (&self.engine.store, self.session);
        let mut strays = store.owned(&session.owner).await?;
        strays.retain(|(key, posted)| !session.seats.remind(key, *posted));
        for strays in strays.chunks(PAGE) {
            try_join_all(strays.iter().map(|(key, _)| store.release(&session.owner, key, None))).await?;
        }

        let (now, hosts) = store.hosts().await?;
        session.peers.learn(hosts.iter().filter(|host| host.lease_until > now && host.epoch != session.owner.epoch));
        self.reconciled = Some(Instant::now());
        Ok(())
    }

    /// A full host waits until a claim is worth its round trip.
    fn has_room(&self) -> bool {
        let worthwhile = PAGE.min(self.engine.settings.max_running.div_ceil(16));
        self.session.seats.room() >= if self.was_cut_short { worthwhile } else { 1 }
    }

    fn may_find_work(&self) -> bool {
        let session = self.session;
        self.was_cut_short
            || session.alarm.next_look() <= self.engine.clock.now()
            || self.passed_over.iter().any(|program| session.seats.has_room_for(program))
    }

    /// Waits until there may be work, and room for it.
    async fn rest(&self) {
        let (engine, session) = (self.engine, self.session);
        let latest = Instant::now() + engine.poll_interval(POLL);
        while !session.alarm.has_strays.load(Relaxed) {
            let has_room = self.has_room();
            if has_room && self.may_find_work() {
                // The others get the first go. What they leave, this host takes after all.
                if session.peers.have_less_than(session.seats.running()) {
                    sleep(HEAD_START).await;
                }
                return;
            }
            session.alarm.has_backlog.fetch_or(!has_room, Relaxed);
            let until = if has_room { engine.clock.instant_of(session.alarm.next_look()).min(latest) } else { latest };
            if timeout_at(until, session.alarm.bell.notified()).await.is_err() {
                return;
            }
        }
        // Often the store is failing, and then there is no hurry.
        sleep(AFTER_STRAY).await;
    }
}
