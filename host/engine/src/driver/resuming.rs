//! Continuing an instance from its last save.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;
use windlass_core::history::{Entry, Happening};
use windlass_core::instance::{Command, Instance, Message, Snapshot, Transition};
use windlass_core::{ErrorKind, Problem, Value, saved};

use super::Driver;
use windlass_deploy::Loaded;
use crate::session::Slot;
use crate::{Engine, Hosting, TenantState};
use windlass_store::{
    Blocked, Expect, Group, InstanceKey, StoreError, StoreResult, StoredInstance, StoredLetter, Summary,
};
use windlass_activity::units::Size;
use crate::{Error, Result};

/// When a host has gone down this often during one call, the instance is run apart from other such instances.
const STRIKES_TO_SUSPECT: u32 = 5;
const STRIKES_TO_SUSPEND: u32 = 8;
/// For an instance that takes its host down before it can even save a strike.
const TAKEOVERS_TO_SUSPEND: u32 = 15;
/// A suspect whose call has not brought the host down by then lets the next one start.
const LONGEST_SOLO: Duration = Duration::from_secs(10);
const SET_ASIDE_FOR: Duration = Duration::from_secs(60);

impl TenantState {
    /// Decodes a save, and finds its workflow.
    pub async fn open(&self, engine: &Engine, stored: &StoredInstance) -> StoreResult<(Snapshot, Arc<Loaded>)> {
        let snapshot = Snapshot::decode(&stored.state, &stored.parts)?;
        let (identity, is_keeper) = (snapshot.identity(), &*stored.head.summary.group.workflow == Group::SCHEDULES);
        let workflow = self.workflow(engine, &identity.deployment, &identity.workflow, is_keeper).await?;
        Ok((snapshot, workflow))
    }
}

/// Gives up an instance that cannot be run at all, so that hosts do not claim it again and again. Nothing is lost.
pub(super) async fn set_aside(engine: &Engine, slot: &mut Slot, key: &InstanceKey, cause: String) {
    tracing::error!(instance = %key, cause, "the instance cannot be run");
    let blocked =
        Blocked { reason: format!("it cannot be run: {cause}"), retry_at: Some(engine.clock.now() + SET_ASIDE_FOR) };
    slot.is_released = engine.store.release(&slot.session.owner, key, Some(blocked)).await.is_ok();
}

/// Runs a claimed instance.
pub(in crate::runtime) async fn resume(
    engine: Arc<Engine>,
    mut slot: Slot,
    stored: StoredInstance,
    letters: Vec<StoredLetter>,
) {
    let tenant = engine.tenant(&stored.head.summary.key.tenant);
    let restore = async {
        if tenant.catalog().version == 0 {
            tenant.refresh(&engine).await?;
        }
        let (snapshot, workflow) = tenant.open(&engine, &stored).await?;
        StoreResult::Ok((Instance::restore(workflow.definition.clone(), snapshot, engine.clock.now())?, workflow))
    };
    let restored = Box::pin(restore).await;
    let summary = stored.head.summary;
    drop((stored.state, stored.parts));
    match restored {
        Ok((instance, workflow)) => {
            let expect = Expect::Revision(summary.revision);
            let mut driver =
                Box::new(Driver::new(&engine, tenant, summary.key.clone(), workflow, instance, expect, Some(slot)));
            let span = driver.span();
            match Box::pin(driver.take_over(&summary, letters)).await {
                Ok(()) => {
                    Box::pin(driver.run(Transition { more: true, ..Transition::default() }).instrument(span)).await
                }
                Err(Error::Store(StoreError::Format(error))) => {
                    if let Some(slot) = &mut driver.slot {
                        set_aside(&engine, slot, &summary.key, error.to_string()).await;
                    }
                }
                Err(error) => tracing::debug!(instance = %summary.key, %error, "cannot load the instance"),
            }
        }
        Err(StoreError::Format(error)) => set_aside(&engine, &mut slot, &summary.key, error.to_string()).await,
        Err(error) => tracing::debug!(instance = %summary.key, %error, "cannot load the instance"),
    }
}

impl Driver {
    async fn take_over(&mut self, summary: &Summary, letters: Vec<StoredLetter>) -> Result<()> {
        self.seen = summary.seen;
        self.bind().await?;
        if self.is_blocked() && !summary.has_unseen_mail() {
            let reason = self.bindings.as_ref().and_then(|bindings| bindings.blocked.clone()).unwrap_or_default();
            return self.release(Some(Blocked { reason, retry_at: None })).await;
        }
        if self.workflow.definition.keeps_a_schedule() && self.engine.settings.hosting != Hosting::Everything {
            // It was claimed for its mail. This host starts no runs, but can stop a schedule.
            let stops = |letter: &StoredLetter| {
                matches!(
                    saved::decode(&letter.body),
                    Ok(Message::Command(Command::Suspend | Command::Cancel | Command::Terminate))
                )
            };
            if !letters.last().is_some_and(stops) {
                let (reason, retry_at) =
                    ("it waits for a host that keeps schedules".into(), Some(self.engine.clock.now()));
                return self.release(Some(Blocked { reason, retry_at })).await;
            }
        }
        if summary.takeovers > 0 || summary.status().is_busy() {
            self.note_owner(summary.takeovers > 0);
        }
        if summary.takeovers > 0 {
            self.count_crash(summary.takeovers).await;
        }
        for letter in letters {
            self.deliver(letter).await?;
        }
        self.seen = summary.posted;
        // It also tells the store when the instance is next due, and who has taken it on.
        self.instance.request_save();
        if self.is_leaving {
            self.obey_without_calling().await?;
        }
        Ok(())
    }

    /// A host that cannot make an instance's calls can still pass on its letters, and cancel or terminate it.
    async fn obey_without_calling(&mut self) -> Result<()> {
        for _ in 0..100 {
            let mut transition = self.advance(false);
            if let Some(save) = transition.save.take() {
                self.commit(save, false).await?;
            }
            if !transition.more {
                break;
            }
        }
        Ok(())
    }

    fn note_owner(&mut self, after_crash: bool) {
        let Some(Slot { session, .. }) = self.slot.as_ref().filter(|_| !self.workflow.definition.keeps_a_schedule())
        else {
            return;
        };
        self.engine.tracking.counters.takeovers.fetch_add(after_crash.into(), Relaxed);
        let claim = Value::object([
            ("ownerId", session.owner.host_id.clone().into()),
            ("epoch", session.owner.epoch.into()),
            ("afterCrash", after_crash.into()),
        ]);
        self.instance.note(Entry::new(self.engine.clock.now(), Happening::Claimed, Some(&claim)));
    }

    async fn count_crash(&mut self, takeovers: u32) {
        if self.instance.strikes() >= STRIKES_TO_SUSPEND || takeovers >= TAKEOVERS_TO_SUSPEND {
            let detail = "its host went down again and again while it ran, also when it ran alone";
            return self.instance.suspend_with(Problem::new(ErrorKind::Defect, detail), self.engine.clock.now());
        }
        if !self.instance.has_calls_to_repeat() {
            return;
        }
        if self.instance.strikes() < STRIKES_TO_SUSPECT {
            return self.instance.add_strike();
        }
        let Some(slot) = &mut self.slot else { return };
        slot.set_parked(true);
        let permit = self.engine.draining.run_until_cancelled(slot.session.solo.clone().acquire_owned()).await;
        slot.set_parked(false);
        if let Some(Ok(permit)) = permit {
            self.solo = Some((permit, Instant::now() + LONGEST_SOLO));
            self.instance.add_strike();
        }
    }

    pub(super) fn oversize(&self) -> Problem {
        Problem::new(
            ErrorKind::Limit,
            format!("the instance's state is over its limit of {}", Size(self.tenant.policy().state_bytes)),
        )
    }

    /// Goes back to the last save, which was within the limit, and suspends the instance there.
    pub(super) async fn fall_back_from_oversize(&mut self) -> Result<()> {
        self.begin_leaving(true);
        let stored = self.engine.store.load(&self.key).await?.ok_or(StoreError::Fenced)?;
        let (snapshot, workflow) = self.tenant.open(&self.engine, &stored).await?;
        self.instance = Instance::restore(workflow.definition.clone(), snapshot, self.engine.clock.now())?;
        self.instance.suspend_with(self.oversize(), self.engine.clock.now());
        // A command that led here would lead here again.
        let mut letters = self.engine.store.letters(&self.key, 0).await?;
        letters.retain(|letter| {
            letter.number <= self.seen && matches!(saved::decode(&letter.body), Ok(Message::Command(_)))
        });
        if let Some(mut save) = self.advance(false).save {
            save.effects.discarded.extend(letters.iter().map(|letter| letter.number));
            self.commit(save, true).await?;
        }
        Ok(())
    }
}
