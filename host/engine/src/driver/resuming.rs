//! Continuing an instance from its last save.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;
use windlass_core::history::{Entry, Happening};
use windlass_core::instance::{Command, Instance, Letter, Message, Transition};
use windlass_core::{ErrorKind, Problem, Value};
use windlass_store::{Blocked, Expect, Letters, StoreError, StoreResult, StoredInstance, StoredLetter, Summary, Tray};

use super::commit::Fit;
use super::failing::Failure;
use super::{Driver, Solo};
use crate::Result;
use crate::engine::{Engine, Hosting};
use crate::saving::Books;
use crate::session::{Seat, Ticket};

/// When a host has gone down this often during one call, the instance is run apart from other such instances.
const STRIKES_TO_SUSPECT: u32 = 5;
const STRIKES_TO_SUSPEND: u32 = 8;
/// For an instance that takes its host down before it can even save a strike.
const TAKEOVERS_TO_SUSPEND: u32 = 15;
/// A suspect whose call has not brought the host down by then lets the next one start.
const LONGEST_SOLO: Duration = Duration::from_secs(10);
/// Obeying a command takes far fewer.
const MOST_SLICES_WITHOUT_CALLS: usize = 100;

pub(super) fn command_in(letter: &StoredLetter) -> Option<Command> {
    match Letter::decode(letter.number, letter.at, &letter.body.bytes).ok()?.message {
        Message::Command(command) => Some(command),
        _ => None,
    }
}

/// An instance that this host has just claimed.
pub(crate) struct Arrival {
    pub seat: Seat,
    pub stored: StoredInstance,
    pub letters: Letters,
    pub ticket: Option<Ticket>,
}

impl Arrival {
    pub async fn run(self, engine: Arc<Engine>) {
        let Self { mut seat, stored, letters, ticket } = self;
        let expect = Expect::Revision(stored.head.summary.revision);
        let restored = Box::pin(Driver::restore(&engine, &stored, expect)).await;
        let summary = stored.head.summary;
        drop((stored.state, stored.parts));

        let mut driver = match restored {
            Ok(driver) => Box::new(driver),
            Err(error) => return Box::pin(Failure::Error(error.into()).handle(&engine, &mut seat, &summary.key)).await,
        };
        driver.seat = Some(seat);
        driver.ticket = ticket;
        let span = driver.span();
        match Box::pin(driver.take_over(&summary, letters)).await {
            Ok(()) => Box::pin(driver.run(Transition { more: true, ..Transition::default() }).instrument(span)).await,
            Err(error) => {
                if let Some(seat) = &mut driver.seat {
                    Box::pin(Failure::Error(error).handle(&engine, seat, &summary.key)).await;
                }
            }
        }
    }
}

impl Driver {
    /// It has no seat.
    pub async fn restore(engine: &Arc<Engine>, stored: &StoredInstance, expect: Expect) -> StoreResult<Self> {
        let summary = &stored.head.summary;
        let tenant = engine.tenant(&summary.key.tenant);
        let (snapshot, workflow) = tenant.open(engine, stored).await?;
        let instance = Instance::restore(workflow.definition.clone(), snapshot, engine.clock.now())?;
        Ok(Self::new(engine, tenant, workflow, instance, Books::of_stored(summary, expect)))
    }

    async fn take_over(&mut self, summary: &Summary, letters: Letters) -> Result<()> {
        self.bind().await?;
        if let Some(blocked) = self.reason_to_pass(summary, &letters) {
            return self.release(Some(blocked)).await;
        }

        if summary.takeovers > 0 || summary.status().is_busy() {
            self.note_owner(summary.takeovers > 0);
        }
        if summary.takeovers > 0 {
            self.count_crash(summary.takeovers).await;
        }
        self.deliver_first_page(letters, summary.posted).await?;
        // It also tells the store when the instance is next due, and who has taken it on.
        self.instance.request_save();
        if self.is_leaving {
            self.obey_without_calling().await?;
        }
        Ok(())
    }

    fn reason_to_pass(&self, summary: &Summary, letters: &Letters) -> Option<Blocked> {
        if let Some(reason) = self.blocked().filter(|_| !summary.has_unseen_mail()) {
            return Some(Blocked { reason: reason.clone(), retry_at: None });
        }
        // It was claimed for its mail. This host starts no runs, but can stop a schedule.
        let is_not_ours =
            self.workflow.definition.keeps_a_schedule() && self.engine.settings.hosting != Hosting::Everything;
        let is_stopped = || {
            matches!(
                letters.letters.last().and_then(command_in),
                Some(Command::Suspend | Command::Cancel | Command::Terminate)
            )
        };
        let reason = "it waits for a host that keeps schedules";
        (is_not_ours && !is_stopped())
            .then(|| Blocked { reason: reason.into(), retry_at: Some(self.engine.clock.now()) })
    }

    /// A host that cannot make an instance's calls can still pass on its letters, and cancel or terminate it.
    async fn obey_without_calling(&mut self) -> Result<()> {
        for _ in 0..MOST_SLICES_WITHOUT_CALLS {
            self.fetch_mail().await?;
            let mut transition = self.advance();
            if let Some(save) = transition.save.take()
                && self.commit(save, false).await? == Fit::TooLarge
            {
                return self.fall_back_from_oversize().await;
            }
            if !self.follow_up(transition).await? {
                break;
            }
        }
        Ok(())
    }

    fn note_owner(&mut self, after_crash: bool) {
        let Some(seat) = self.seat.as_ref().filter(|_| !self.workflow.definition.keeps_a_schedule()) else { return };
        let owner = &seat.session.owner;
        self.engine.tracking.counters.takeovers.fetch_add(after_crash.into(), Relaxed);
        let claim = Value::object([
            ("ownerId", owner.host_id.clone().into()),
            ("epoch", owner.epoch.into()),
            ("afterCrash", after_crash.into()),
        ]);
        self.instance.note(Entry::new(self.engine.clock.now(), Happening::Claimed, Some(&claim)));
    }

    async fn count_crash(&mut self, takeovers: u32) {
        let now = self.engine.clock.now();
        if self.instance.strikes() >= STRIKES_TO_SUSPEND || takeovers >= TAKEOVERS_TO_SUSPEND {
            let detail = "its host went down again and again while it ran, also when it ran alone";
            return self.instance.suspend_with(Problem::new(ErrorKind::Defect, detail), now);
        }
        if !self.instance.has_calls_to_repeat(now) {
            return;
        }
        if self.instance.strikes() < STRIKES_TO_SUSPECT {
            return self.instance.add_strike();
        }

        let Some(seat) = &mut self.seat else { return };
        seat.park();
        let permit = self.engine.draining.run_until_cancelled(seat.session.solo.clone().acquire_owned()).await;
        seat.unpark();
        if let Some(Ok(permit)) = permit {
            self.solo = Some(Solo { _permit: permit, until: Instant::now() + LONGEST_SOLO });
            self.instance.add_strike();
        }
    }

    /// Goes back to the last save, which was within the limit, and suspends the instance there.
    pub(super) async fn fall_back_from_oversize(&mut self) -> Result<()> {
        self.interrupt_calls();
        let store = &self.engine.store;
        let stored = store.load(&self.books.key).await?.ok_or(StoreError::Fenced)?;
        let mut earlier = Self::restore(&self.engine, &stored, self.books.expect.clone()).await?;
        earlier.books.seen = self.books.seen;
        earlier.instance.suspend_with(self.oversize(), self.engine.clock.now());
        let mut save = earlier.save_as_it_stands();

        // A command that led here would lead here again.
        let inbox = store.letters(&self.books.key, Tray::Inbox, 0, usize::MAX).await?;
        let commands =
            inbox.letters.iter().filter(|letter| letter.number <= self.books.seen && command_in(letter).is_some());
        save.effects.discarded.extend(commands.map(|letter| letter.number));

        earlier.seat = self.seat.take();
        let outcome = earlier.commit(save, true).await;
        self.seat = earlier.seat.take();
        outcome.map(drop)
    }
}
