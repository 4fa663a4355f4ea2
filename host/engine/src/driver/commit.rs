//! Turns a save into one conditional commit, with the children, letters and events that belong to it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use windlass_core::event::CloudEvent;
use windlass_core::history::Entry;
use windlass_core::instance::{Command, FrameId, Message, Save, Status, Transition};
use windlass_core::saved;

use super::{Driver, Opening, opening};
use crate::Tracked;
use windlass_store::{Change, Commit, Expect, Group, InstanceKey, Post, StoreError};
use crate::{Error, Result};

/// An event, and the run and frame that emitted it.
type Emitted = (CloudEvent, Option<(uuid::Uuid, FrameId)>);

/// What is left to do for one instance once the commit is durable.
struct Staged {
    history: Vec<Entry>,
    status: Status,
    release: bool,
}

pub(crate) fn post(to: InstanceKey, message: &Message) -> Post {
    let identity = if let Message::Event(event) = message { Some(event.identity()) } else { None };
    let revives = matches!(message, Message::Command(Command::Resume { .. }));
    Post { to, identity, body: saved::encode(message).into(), revives }
}

impl Driver {
    /// Returns false, with nothing committed, if the state is over the tenant's limit.
    pub(super) async fn commit(&mut self, mut save: Save, release: bool) -> Result<bool> {
        if save.state.len() + self.instance.part_bytes() > self.tenant.policy().state_bytes && !save.status.is_settled()
        {
            return Ok(false);
        }
        let starts = std::mem::take(&mut save.effects.children);
        let (mut commit, mut emitted) = (Commit::default(), Vec::new());
        let staged = self.stage(save, release, &mut commit, &mut emitted);
        let mut children = Vec::with_capacity(starts.len());
        for start in starts {
            let unknown = || Error::NotFound(format!("no workflow `{}`", start.requested));
            let (name, deployment) =
                opening::resolve(&self.tenant, &self.workflow, &start.requested).ok_or_else(unknown)?;
            let workflow = self.tenant.workflow(&self.engine, &deployment, &name, false).await?;
            let key = InstanceKey { tenant: self.key.tenant.clone(), id: start.id };
            let opening =
                Opening { tenant: self.tenant.clone(), key, workflow, input: start.input, parent: Some(start.parent) };
            let session = self.slot.as_ref().map(|slot| slot.session.clone());
            let mut child = opening.driver(&self.engine, session).await?;
            let mut transition = child.advance(true);
            if let Some(save) = transition.save.take() {
                let release = child.may_release(&transition, &save);
                let staged = child.stage(save, release, &mut commit, &mut emitted);
                children.push((child, staged, transition));
            }
        }

        self.write(commit, &emitted).await?;
        self.committed(staged);
        for (mut child, staged, transition) in children {
            child.committed(staged);
            child.spawn(transition);
        }
        Ok(true)
    }

    async fn write(&mut self, commit: Commit, emitted: &[Emitted]) -> Result<()> {
        let (engine, mut commit) = (&self.engine, Arc::new(commit));
        loop {
            if !emitted.is_empty() {
                Arc::make_mut(&mut commit).broadcasts =
                    emitted.iter().map(|(event, emitter)| self.tenant.route(engine, event, *emitter)).collect();
            }
            match engine.store.commit(self.slot.as_ref().map(|slot| &slot.session.owner), commit.clone()).await {
                Err(StoreError::StaleRoutes) => drop(Box::pin(self.tenant.refresh(engine)).await?),
                Err(StoreError::Exists) => {
                    self.slot.iter_mut().for_each(|slot| slot.is_released |= matches!(self.expect, Expect::Absent(_)));
                    return Err(StoreError::Exists.into());
                }
                result => return Ok(result?),
            }
        }
    }

    fn stage(&mut self, save: Save, release: bool, commit: &mut Commit, emitted: &mut Vec<Emitted>) -> Staged {
        let Save { state, parts, status, wake_at, task, error_type, effects } = save;
        let status = if self.slot.is_none() && status == Status::Running { Status::Pending } else { status };
        let mut history = Vec::with_capacity(effects.history.len() * 256);
        effects.history.iter().for_each(|entry| saved::append(entry, &mut history));
        let bytes = state.len() + history.len() + parts.added.iter().map(|(_, part)| part.len()).sum::<usize>();
        self.engine.tracking.counters.saved_bytes.fetch_add(bytes as u64, Relaxed);
        commit.changes.push(Change {
            key: self.key.clone(),
            expect: self.expect.clone(),
            group: Group {
                workflow: self.workflow.label.clone(),
                status,
                // It would move a running instance from group to group with each step.
                task: task
                    .filter(|_| !status.is_busy())
                    .map(|task| if task.contains('\0') { task.replace('\0', "").into() } else { task }),
                error_type: error_type
                    .map(|error_type| windlass_core::problem::shortened(&error_type.replace('\0', ""), 500).into()),
            },
            program: self
                .bindings
                .as_ref()
                .map_or_else(|| self.workflow.program(&self.key.tenant, None), |bindings| bindings.program.clone()),
            wake_at,
            state,
            added_parts: parts.added,
            removed_parts: parts.removed,
            history,
            history_count: effects.history.len() as u64,
            seen: self.seen,
            consumed: effects.consumed,
            discarded: effects.discarded,
            subscribed: effects.subscribed,
            unsubscribed: effects.unsubscribed,
            release,
        });
        let to = |id| InstanceKey { tenant: self.key.tenant.clone(), id };
        commit.posts.extend(effects.messages.into_iter().map(|(id, message)| post(to(id), &message)));
        let run = self.instance.identity().run;
        emitted.extend(effects.emitted.into_iter().map(|(frame, event)| (event, Some((run, frame)))));
        self.add_lifecycle_events(&effects.history, emitted);
        Staged { history: effects.history, status, release }
    }

    /// Lifecycle events are broadcast only if a filter names their type.
    fn add_lifecycle_events(&self, history: &[Entry], emitted: &mut Vec<Emitted>) {
        let view = self.tenant.catalog();
        for entry in history.iter().filter(|_| !view.lifecycle_types.is_empty()) {
            let tracked =
                Tracked { key: self.key.clone(), workflow: self.workflow.label.clone(), entry: entry.clone() };
            if tracked.lifecycle_type().is_some_and(|event_type| view.lifecycle_types.contains(event_type.as_str())) {
                emitted.extend(tracked.lifecycle_event().map(|event| (event, None)));
            }
        }
    }

    fn committed(&mut self, staged: Staged) {
        self.expect = Expect::Revision(if let Expect::Revision(revision) = self.expect { revision + 1 } else { 1 });
        self.slot.iter_mut().for_each(|slot| slot.is_released = staged.release);
        self.engine.tracking.committed(&self.key, &self.workflow.label, staged.history);
        if staged.status.has_ended() {
            self.tenant.count_ended();
        }
        if staged.status.is_settled() {
            self.engine.wake_waiters(&self.key, self.instance.end());
        }
    }

    /// Gives the driver a task of its own, unless the instance is released already.
    pub(super) fn spawn(self, committed: Transition) {
        if let Some(slot) = self.slot.as_ref().filter(|slot| !slot.is_released) {
            let (engine, stop, span) = (self.engine.clone(), slot.session.stop.clone(), self.span());
            engine.spawn(
                &stop,
                tracing::Instrument::instrument(
                    Box::pin(self.run(committed)) as futures_util::future::BoxFuture<'static, ()>,
                    span,
                ),
            );
        }
    }

    pub(super) fn span(&self) -> tracing::Span {
        tracing::info_span!(parent: None, "instance", otel.name = &*self.workflow.label, tenant = &*self.key.tenant, id = &*self.key.id)
    }
}
