//! A new instance that begins at a top-level task of one that has ended.

use std::sync::Arc;

use windlass_core::Value;
use windlass_core::instance::Entrance;
use windlass_deploy::names;
use windlass_store::{Expect, StoreError};

use super::InstanceHandle;
use super::starts::RETRY;
use crate::driver::{Destination, Driver, Opening};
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
    /// The paths of the tasks that the source had compensated. Those before the rerun's first task are not done again.
    pub undone: Vec<String>,
}

impl InstanceHandle {
    /// Starts an instance at a top-level task of this one, with the input and `$context` that this one had there. This
    /// one must have ended, and can then no longer be resumed.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if it has not ended, or its history no longer has that data.
    pub async fn rerun(&self, options: &RerunOptions) -> Result<Rerun> {
        options.id.as_deref().map_or(Ok(()), names::check_new_instance_id)?;
        let id: Arc<str> = options.id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string()).into();
        let instance = self.tenant.instance(&id);
        loop {
            match Box::pin(self.try_rerun(options, &id)).await {
                Ok(undone) => return Ok(Rerun { instance, is_new: true, undone }),
                Err(Error::Store(StoreError::Fenced)) => tokio::time::sleep(RETRY).await,
                Err(Error::Store(StoreError::Exists))
                    if instance.view().await?.rerun_of.as_deref() == Some(self.id()) =>
                {
                    return Ok(Rerun { instance, is_new: false, undone: Vec::new() });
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

    /// Returns the tasks that were undone.
    async fn try_rerun(&self, options: &RerunOptions, id: &Arc<str>) -> Result<Vec<String>> {
        let engine = self.tenant.engine();
        let tenant = self.tenant.state()?;
        let stored = self.load().await?;
        let summary = &stored.head.summary;
        if !summary.status().has_ended() || summary.has_unseen_mail() {
            let state = if summary.status().has_ended() {
                "has a command still to obey".into()
            } else {
                format!("is {}", summary.status())
            };
            return Err(Error::Conflict(format!(
                "instance `{}` {state}; only one that has ended can be rerun",
                self.id()
            )));
        }

        let mut source = Driver::restore(engine, &stored, Expect::Unowned(summary.revision)).await?;
        let workflow = source.workflow().clone();
        let entrance = self.find_entrance(Entrance::new(&workflow.definition, &options.task)?).await?;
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
        let _admitted = tenant.admit_exactly(engine).await?;
        source.rerun(&entrance, opening, destination.as_ref()).await.inspect_err(|_| tenant.count_ended())?;
        Ok(entrance.undone().iter().map(ToString::to_string).collect())
    }

    async fn find_entrance(&self, mut entrance: Entrance) -> Result<Entrance> {
        let mut from = 0;
        loop {
            let page = self.unmasked_history(from, u64::MAX).await?;
            if page.entries.is_empty() {
                break;
            }
            page.entries.iter().for_each(|entry| entrance.read(entry));
            from = page.next();
        }
        for entry in entrance.entries_mut() {
            self.fill_in(entry).await?;
        }
        Ok(entrance)
    }
}
