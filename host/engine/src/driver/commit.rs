//! Commits a save together with the children that it starts.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;
use windlass_activity::units::Size;
use windlass_core::history::Happening;
use windlass_core::instance::{Answer, ChildStart, End, Save, Status, Transition};
use windlass_core::{ErrorKind, Problem};
use windlass_store::{InstanceKey, StoreError};

use super::{Driver, Opening};
use crate::engine::Engine;
use crate::saving::{Draft, Saved, Staged, family_tag};
use crate::tenants::TenantState;
use crate::{Error, Result};

/// Once a commit's children hold this much data, further ones are only stored, and take their first steps later.
const INLINE_BYTES: usize = 4 << 20;
/// The same for the commit itself. The widest fan-out of small children fits, and so is not saved twice.
const INLINE_COMMIT_BYTES: usize = 8 << 20;
/// The unfinished descendants of one instance, before new ones begin suspended.
const LARGEST_FAMILY: u64 = 10_000;

/// Whether a state is within the tenant's limit. If not, nothing was committed.
#[derive(PartialEq)]
#[must_use]
pub(super) enum Fit {
    Committed,
    TooLarge,
}

/// A child whose first save is in its parent's commit.
struct Newborn {
    key: InstanceKey,
    workflow: Arc<str>,
    end: Option<End>,
    staged: Staged,
    /// Present if this host goes on with it.
    driver: Option<(Box<Driver>, Transition)>,
}

impl Staged {
    fn announce(
        self,
        engine: &Engine,
        tenant: &TenantState,
        key: &InstanceKey,
        workflow: &Arc<str>,
        end: Option<&End>,
    ) {
        let has_progress = self.history.iter().any(|entry| entry.event == Happening::Progress);
        if has_progress || self.status.is_settled() {
            engine.waiters.progress.tell(key, || ());
        }
        engine.tracking.committed(key, workflow, self.history);
        tenant.note_growth(self.growth);
        for (identity, answer) in self.answers.into_iter().filter(|(_, answer)| *answer != Answer::Taken) {
            engine.waiters.answers.tell(&(key.clone(), identity), || answer);
        }
        if self.status.has_ended() {
            tenant.count_ended();
        }
        if self.status.is_settled() {
            engine.waiters.ends.tell(key, || end.cloned());
        }
    }
}

impl Driver {
    pub(super) async fn commit(&mut self, save: Save, release: bool) -> Result<Fit> {
        self.commit_with(Draft::default(), save, release).await
    }

    pub(super) async fn commit_with(&mut self, mut draft: Draft, mut save: Save, release: bool) -> Result<Fit> {
        let _core = self.core.take();
        if save.state.len() + self.instance.part_bytes() > self.tenant.most_state_bytes() && !save.status.is_settled() {
            return Ok(Fit::TooLarge);
        }
        let history_bytes = self.engine.settings.history_bytes;
        if self.books.needs_trimming(history_bytes) {
            Box::pin(self.books.trim(&*self.engine.store, history_bytes)).await?;
        }

        if release {
            // A burst would otherwise hold a sandbox for each instance whose last save is on its way.
            self.body = None;
        }
        let starts = std::mem::take(&mut save.effects.children);
        let staged = self.stage(&mut draft, save, release);
        let children =
            if starts.is_empty() { Vec::new() } else { Box::pin(self.stage_children(&mut draft, starts)).await? };

        let owner = self.seat.as_ref().map(|seat| &seat.session.owner);
        if let Err(error) = draft.write(&self.engine, &self.tenant, owner).await {
            let was_never_ours =
                self.books.is_new() && matches!(error, StoreError::Exists | StoreError::Fenced | StoreError::Outdated);
            if let Some(seat) = &mut self.seat {
                seat.is_released |= was_never_ours;
            }
            return Err(error.into());
        }

        self.committed(staged);
        for child in children {
            match child.driver {
                Some((mut driver, transition)) => {
                    driver.committed(child.staged);
                    driver.spawn(transition);
                }
                None => {
                    child.staged.announce(&self.engine, &self.tenant, &child.key, &child.workflow, child.end.as_ref())
                }
            }
        }
        Ok(Fit::Committed)
    }

    pub(super) fn stage(&mut self, draft: &mut Draft, mut save: Save, release: bool) -> Staged {
        if self.seat.is_none() && self.books.is_new() && save.status == Status::Running {
            save.status = Status::Pending;
        }
        if let Some(meter) = &mut self.meter {
            draft.commit.usage.extend(meter.take(&self.tenant.name));
        }
        draft.add(
            &mut self.books,
            Saved { tenant: &self.tenant, instance: &self.instance, workflow: &self.workflow, save, release },
        )
    }

    async fn stage_children(&mut self, draft: &mut Draft, starts: Vec<ChildStart>) -> Result<Vec<Newborn>> {
        let is_runaway = match family_tag(self.instance.identity().next_generation()) {
            Some(family) => self.engine.store.tally(&self.tenant.name, &family.tally()).await? >= LARGEST_FAMILY,
            None => false,
        };
        let mut children = Vec::with_capacity(starts.len());
        let mut part_bytes = 0;
        for start in starts {
            let is_inline = draft.bytes < INLINE_COMMIT_BYTES && part_bytes < INLINE_BYTES && !is_runaway;
            let is_large = start.input.bytes() > INLINE_BYTES / 16;
            let mut child = Box::new(self.child(draft, start, is_inline).await?);
            if is_runaway {
                child.instance.suspend_with(runaway(), self.engine.clock.now());
            }
            if !is_inline {
                child.instance.save_first();
            }

            let mut transition = child.advance_within_parent();
            let Some(save) = transition.save.take() else { continue };
            part_bytes += child.instance.part_bytes();
            let release = child.may_release(&transition, &save);
            let staged = child.stage(draft, save, release);
            children.push(Newborn {
                key: child.books.key.clone(),
                workflow: child.workflow.label.clone(),
                end: child.instance.end().cloned(),
                staged,
                driver: child.seat.is_some().then_some((child, transition)),
            });
            if is_large {
                tokio::task::yield_now().await;
            }
        }
        Ok(children)
    }

    async fn child(&mut self, draft: &mut Draft, start: ChildStart, is_inline: bool) -> Result<Self> {
        let unknown = || Error::NotFound(format!("no workflow `{}`", start.requested));
        let (name, deployment) = self.tenant.resolve_child(&self.workflow, &start.requested).ok_or_else(unknown)?;
        // The parent itself keeps its own deployment from being freed.
        if deployment != self.workflow.deployment {
            draft.needs(&deployment);
        }
        let workflow = self.tenant.workflow(&self.engine, &deployment, &name).await?;

        let held_until = self.tenant.catalog().catalog.held_children.get(&workflow.label).copied();
        let mut opening = Opening::new(self.tenant.clone(), start.id, workflow, start.input);
        opening.start.not_before = held_until;
        let identity = &mut opening.start.identity;
        identity.parent = Some(start.parent);
        identity.family = self.instance.identity().next_generation();
        identity.trace.clone_from(&self.instance.identity().trace);
        opening.start.hides_input = start.hides_input;

        let session = self.seat.as_ref().filter(|_| is_inline).map(|seat| seat.session.clone());
        let mut child = opening.driver(&self.engine, session).await?;
        child.books.note_parent(&self.books);
        Ok(child)
    }

    pub(super) fn committed(&mut self, staged: Staged) {
        self.books.note_commit();
        if let Some(seat) = &mut self.seat {
            seat.is_released = staged.release;
        }
        if staged.growth > 0 && !staged.status.is_settled() && self.tenant.check_stored_bytes().is_err() {
            self.saves_over_quota += 1;
        }
        staged.announce(&self.engine, &self.tenant, &self.books.key, &self.workflow.label, self.instance.end());
    }

    /// Gives the driver a task of its own, unless the instance is released already.
    fn spawn(mut self: Box<Self>, committed: Transition) {
        let Some(seat) = self.held_seat() else { return };
        let stop = seat.session.stop.clone();
        let engine = self.engine.clone();
        let span = self.span();
        let running: BoxFuture<'static, ()> = Box::pin(async move { self.run(committed).await });
        engine.spawn(&stop, running.instrument(span));
    }

    pub(super) fn oversize(&self) -> Problem {
        let limit = Size(self.tenant.most_state_bytes());
        Problem::new(ErrorKind::Limit, format!("the instance's state is over its limit of {limit}"))
    }
}

fn runaway() -> Problem {
    let detail = format!(
        "one of its ancestors has {LARGEST_FAMILY} unfinished descendants, so the workflow may be starting itself without \
         end; terminate them, or resume them if this is meant"
    );
    Problem::new(ErrorKind::Limit, detail)
}
