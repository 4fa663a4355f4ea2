//! A new instance that begins at a top-level task of one that has ended.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::TryStreamExt;
use windlass_core::Value;
use windlass_core::history::Entry;
use windlass_core::instance::{Entrance, Message, Snapshot, Undone};
use windlass_deploy::names;
use windlass_store::{Expect, StoreError, Summary};

use super::InstanceHandle;
use super::starts::RETRY;
use crate::driver::{Destination, Driver, Handover, Opening};
use crate::unread::{letters_of, message_in};
use crate::{Error, Result};

/// How an instance is rerun.
#[derive(Clone, Debug)]
#[must_use]
pub struct RerunOptions {
    task: String,
    id: Option<String>,
    is_latest: bool,
}

impl RerunOptions {
    /// A rerun that begins at the top-level task of this name.
    pub fn from(task: impl Into<String>) -> Self {
        Self { task: task.into(), id: None, is_latest: false }
    }

    /// Gives the new instance an id of the caller's choosing, which makes the rerun safe to repeat.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Runs the newest deployment of the workflow, rather than the source's.
    pub fn latest(self) -> Self {
        Self { is_latest: true, ..self }
    }
}

/// A rerun that has been started.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rerun {
    /// The new instance.
    pub instance: InstanceHandle,
    /// Whether this call created it, rather than found it.
    pub is_new: bool,
    /// The paths of the tasks that the source, the instances that it continues or its earlier reruns had compensated.
    /// Those before the rerun's first task are not done again.
    pub undone: Vec<String>,
}

fn paths(undone: &Undone) -> Vec<String> {
    undone.tasks().iter().map(ToString::to_string).collect()
}

impl InstanceHandle {
    /// Starts an instance at a top-level task of this one, with the input and `$context` that this one had there. This
    /// one must have ended, and can then no longer be resumed. The events that it has not taken go to the new one.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if it has not ended, or its history no longer has that data.
    pub async fn rerun(&self, options: &RerunOptions) -> Result<Rerun> {
        options.id.as_deref().map_or(Ok(()), names::check_new_instance_id)?;
        let id: Arc<str> = options.id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string()).into();
        let instance = self.tenant.instance(&id);
        loop {
            match Box::pin(self.try_rerun(options, &id)).await {
                Ok(undone) => return Ok(Rerun { instance, is_new: true, undone: paths(&undone) }),
                Err(Error::Store(StoreError::Fenced)) => tokio::time::sleep(RETRY).await,
                Err(Error::Store(StoreError::Exists))
                    if instance.view().await?.rerun_of.as_deref() == Some(self.id()) =>
                {
                    let undone = paths(&Undone::before(&instance.snapshot().await?));
                    return Ok(Rerun { instance, is_new: false, undone });
                }
                Err(Error::Store(StoreError::Exists)) => {
                    return Err(Error::Conflict(format!("instance `{id}` exists; use another id")));
                }
                Err(Error::Store(StoreError::Outdated)) => {
                    let detail =
                        "the components of its deployment are no longer kept; rerun it with the latest deployment";
                    return Err(Error::Conflict(format!("instance `{}` cannot be rerun: {detail}", self.id())));
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn try_rerun(&self, options: &RerunOptions, id: &Arc<str>) -> Result<Undone> {
        let engine = self.tenant.engine();
        let tenant = self.tenant.state()?;
        let stored = self.load().await?;
        let summary = &stored.head.summary;
        if !summary.status().has_ended() {
            return Err(self.has_not_ended(&format!("is {}", summary.status())));
        }

        let mut source = Driver::restore(engine, &stored, Expect::CaughtUp(summary.revision)).await?;
        let workflow = source.workflow().clone();
        let (snapshot, _) = tenant.open(engine, &stored).await?;
        let entrance = self.find_entrance(Entrance::new(&workflow.definition, &options.task)?, &snapshot).await?;
        let mut destination = None;
        if options.is_latest {
            let view = tenant.refresh(engine).await?;
            let gone = || Error::NotFound(format!("workflow `{}` is no longer deployed", workflow.label));
            let release = view.catalog.successor(&workflow.definition.name).ok_or_else(gone)?;
            let newest =
                Destination::new(engine, &tenant, &workflow, (&release.deployment, &release.name), &[]).await?;
            destination = Some(newest).filter(|newest| *newest.deployment() != workflow.deployment);
        }

        let input: Value = source.instance().input().clone();
        let mut opening = Opening::new(tenant.clone(), id.clone(), workflow, input);
        opening.start.by.clone_from(&self.tenant.by);
        let handover = self.handover(summary).await?;
        let _admitted = tenant.admit_exactly(engine).await?;
        source.rerun(&entrance, handover, opening, destination.as_ref()).await.inspect_err(|_| tenant.count_ended())?;
        Ok(entrance.undone)
    }

    fn has_not_ended(&self, state: &str) -> Error {
        Error::Conflict(format!("instance `{}` {state}; only one that has ended can be rerun", self.id()))
    }

    /// Requests, callbacks and broadcasts stay behind, since they were meant for a wait of this very run.
    async fn handover(&self, summary: &Summary) -> Result<Handover> {
        let mut events = Vec::new();
        let mut letters = std::pin::pin!(letters_of(&*self.tenant.engine().store, summary));
        while let Some(letter) = letters.try_next().await? {
            let is_unseen = letter.number > summary.standing.seen;
            match message_in(&letter)? {
                Message::Event(_) => events.push(letter),
                _ if is_unseen => return Err(self.has_not_ended("has a command still to obey")),
                _ => {}
            }
        }
        events.sort_by_key(|letter| letter.number);
        Ok(Handover { events, posted: summary.posted })
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        let (snapshot, _) = self.tenant.state()?.open(self.tenant.engine(), &self.load().await?).await?;
        Ok(snapshot)
    }

    async fn read_history(&self, mut read: impl FnMut(&Entry)) -> Result<()> {
        let mut from = 0;
        loop {
            let page = self.unmasked_history(from, u64::MAX).await?;
            if page.entries.is_empty() {
                return Ok(());
            }
            page.entries.iter().for_each(&mut read);
            from = page.next();
        }
    }

    async fn find_entrance(&self, mut entrance: Entrance, snapshot: &Snapshot) -> Result<Entrance> {
        entrance.undone = Undone::before(snapshot);
        self.read_history(|entry| entrance.read(entry)).await?;
        entrance.undone.include(&self.undone_by_reruns(snapshot).await?);
        for entry in entrance.entries_mut() {
            self.fill_in(entry).await?;
        }
        Ok(entrance)
    }

    /// Armed compensations go to the first rerun, which may have run them or passed them on.
    async fn undone_by_reruns(&self, source: &Snapshot) -> Result<Undone> {
        let mut undone = Undone::default();
        let mut pending = source.reruns().to_vec();
        let mut family = HashSet::from([self.key.id.clone()]);
        while let Some(id) = pending.pop() {
            let rerun = self.tenant.instance(&id);
            let snapshot = match rerun.snapshot().await {
                // It was purged, or is damaged.
                Err(Error::NotFound(_) | Error::Store(StoreError::Format(_))) => continue,
                snapshot => snapshot?,
            };
            // Its id may have been used again.
            let is_related = snapshot.identity().rerun_of.as_ref().is_some_and(|source| family.contains(source));
            if is_related && family.insert(id) {
                let mut by_this_one = Undone::default();
                rerun.read_history(|entry| by_this_one.read(entry)).await?;
                undone.include(&by_this_one);
                pending.extend_from_slice(snapshot.reruns());
            }
        }
        Ok(undone)
    }
}
