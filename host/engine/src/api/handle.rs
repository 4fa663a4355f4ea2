//! One instance.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use windlass_core::event::CloudEvent;
use windlass_core::instance::{End, Message, Snapshot, Status};
use windlass_core::{Value, saved};

use super::{Action, HistoryPage, InstanceSummary, InstanceView, Tenant, names};
use crate::post;
use windlass_store::{Delivery, InstanceKey, StoredInstance, Summary};
use crate::{Error, Result};

/// An instance that another host runs is looked up this often at first, and less often later.
const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
const LARGEST_PAGE: u64 = 1000;

/// An instance. Dropping the handle does nothing to it.
pub struct InstanceHandle {
    tenant: Tenant,
    key: InstanceKey,
    /// Set before a start, so that an end that comes at once is not missed.
    news: parking_lot::Mutex<Option<oneshot::Receiver<Option<End>>>>,
    pub(super) is_new: bool,
}

impl InstanceHandle {
    pub(super) fn new(tenant: Tenant, key: InstanceKey) -> Self {
        Self { tenant, key, news: Default::default(), is_new: false }
    }

    pub(super) fn listen(&self) {
        *self.news.lock() = Some(self.tenant.engine().wait_for(&self.key));
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// Whether the start that returned this handle created the instance, rather than found it.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    fn not_found(&self) -> Error {
        Error::NotFound(format!("no instance `{}`", self.key.id))
    }

    fn checked_key(&self) -> Result<&InstanceKey> {
        names::check_tenant(&self.key.tenant).and_then(|()| names::check_instance_id(&self.key.id)).map(|()| &self.key)
    }

    async fn head(&self) -> Result<windlass_store::Head> {
        self.tenant.engine().store.head(self.checked_key()?).await?.ok_or_else(|| self.not_found())
    }

    async fn load(&self) -> Result<StoredInstance> {
        self.tenant.engine().store.load(self.checked_key()?).await?.ok_or_else(|| self.not_found())
    }

    /// Its status and owner, without reading its state.
    ///
    /// # Errors
    /// If there is no such instance, or the store fails. So for every method here.
    pub async fn summary(&self) -> Result<InstanceSummary> {
        Ok(self.head().await?.into())
    }

    /// All about it, as of its last save.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn view(&self) -> Result<InstanceView> {
        let (engine, tenant, stored) = (self.tenant.engine(), self.tenant.state()?, self.load().await?);
        let (snapshot, workflow) = tenant.open(engine, &stored).await?;
        let (identity, program) = (snapshot.identity(), stored.head.summary.program.clone());
        let mut summary = InstanceSummary::from(stored.head);
        // A host notes its reason on the first instance of a program that it finds, and then passes over the rest.
        if summary.owner_id.is_none()
            && !summary.status.is_settled()
            && engine.session().is_some_and(|session| session.blocked().contains(&program))
        {
            summary.blocked = summary.blocked.or(tenant
                .bindings(engine, &workflow, identity.components.as_ref())
                .await?
                .blocked
                .clone());
        }
        Ok(InstanceView {
            resumable: snapshot.can_resume_fault() || summary.status == Status::Suspended,
            summary,
            input: snapshot.input().clone(),
            output: if let Some(End::Completed(output)) = snapshot.end() { output.clone() } else { Value::Null },
            error: snapshot.problem().cloned(),
            waiting_for: snapshot.active_tasks(&workflow.definition),
            deployment: identity.deployment.to_string(),
            components: identity.components.as_ref().unwrap_or(&identity.deployment).to_string(),
        })
    }

    /// The document of the workflow that it runs.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn definition(&self) -> Result<Value> {
        let (engine, tenant) = (self.tenant.engine(), self.tenant.state()?);
        let (_, workflow) = tenant.open(engine, &self.load().await?).await?;
        Ok(tenant
            .workflow(engine, &workflow.deployment, &workflow.definition.name, false)
            .await?
            .definition
            .document
            .clone())
    }

    /// Up to `limit` entries of its history, at most 1,000, from index `from` on.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn history(&self, from: u64, limit: u64) -> Result<HistoryPage> {
        let total = self.head().await?.summary.history_len;
        let (from, mut entries) = (from.min(total), Vec::new());
        let wanted = from..(from + limit.min(LARGEST_PAGE)).min(total);
        for batch in self.tenant.engine().store.history(&self.key, from, wanted.end - from).await? {
            let mut bytes = &batch.bytes[..];
            for index in batch.first..wanted.end {
                if bytes.is_empty() {
                    break;
                }
                entries.extend(Some(saved::take(&mut bytes)?).filter(|_| index >= from));
            }
        }
        Ok(HistoryPage { entries, from, total })
    }

    /// Waits until it has ended or is suspended, with no command still to obey. Returns the end if that is at hand.
    async fn settled(&self) -> Result<Option<End>> {
        let engine = self.tenant.engine();
        let (mut news, mut poll) = (self.news.lock().take().filter(|_| self.is_new), FIRST_POLL);
        loop {
            let is_fresh = news.is_none();
            let listening = news.get_or_insert_with(|| engine.wait_for(&self.key));
            let is_loaded_here = || engine.session().is_some_and(|session| session.has_loaded(&self.key));
            if is_fresh || poll > FIRST_POLL && !is_loaded_here() {
                let summary = Box::pin(self.head()).await?.summary;
                if summary.status().is_settled() && !summary.has_unseen_mail() {
                    return Ok(None);
                }
                if engine.stopped.is_cancelled() {
                    return Err(Error::ShutDown);
                }
            }
            let pause = if is_loaded_here() { SLOWEST_POLL } else { poll };
            match tokio::time::timeout(engine.poll_interval(pause), listening).await {
                Ok(Ok(Some(end @ (End::Completed(_) | End::Cancelled(_))))) => return Ok(Some(end)),
                Ok(_) => news = None,
                Err(_) => poll = (poll * 3 / 2).min(SLOWEST_POLL),
            }
        }
    }

    /// Waits until it has ended or is suspended, on whichever host.
    ///
    /// # Errors
    /// Also if the runtime shuts down first.
    pub async fn wait(&self) -> Result<InstanceView> {
        self.settled().await?;
        self.view().await
    }

    /// Waits for its output.
    ///
    /// # Errors
    /// Also [`Error::NoOutput`] if it faults, is cancelled or is suspended, and [`Error::Invalid`] if the output is no
    /// `T`.
    pub async fn output<T: DeserializeOwned>(&self) -> Result<T> {
        let output = match self.settled().await? {
            Some(End::Completed(output)) => output,
            _ => match Box::pin(self.view()).await? {
                view if view.summary.status == Status::Completed => view.output,
                view => {
                    return Err(Error::NoOutput {
                        id: view.summary.id,
                        status: view.summary.status,
                        problem: view.error,
                    });
                }
            },
        };
        output
            .to_serde()
            .map_err(|error| Error::Invalid(format!("the output of `{}` does not fit: {error}", self.key.id)))
    }

    /// Puts an event into its inbox, where it waits until a `listen` takes it. It is durable when this returns.
    /// Returns false for a duplicate.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if it has ended.
    pub async fn send(&self, event: &CloudEvent) -> Result<bool> {
        self.post(&Message::Event(event.clone())).await
    }

    async fn post(&self, message: &Message) -> Result<bool> {
        match self.tenant.engine().store.post(post(self.checked_key()?.clone(), message)).await? {
            Delivery::Stored => Ok(true),
            Delivery::Duplicate => Ok(false),
            Delivery::Ended => Err(Error::Conflict(format!("instance `{}` has ended", self.key.id))),
            Delivery::NotFound => Err(self.not_found()),
        }
    }

    /// Asks for an action, or with `dry_run` only checks that it applies. The request is durable when this returns,
    /// and the instance's host carries it out.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if the action does not apply to it.
    pub async fn act(&self, action: Action, dry_run: bool) -> Result<()> {
        self.act_on(&self.head().await?.summary, action, dry_run).await
    }

    pub(super) async fn act_on(&self, summary: &Summary, action: Action, dry_run: bool) -> Result<()> {
        let (status, id) = (summary.status(), &self.key.id);
        let conflict = |cause: &str| Err(Error::Conflict(format!("instance `{id}` is {status}{cause}")));
        match action {
            Action::Purge if !status.has_ended() => return conflict("; cancel or terminate it first"),
            Action::Resume | Action::ResumeLatest if status == Status::Faulted => {
                let stored = self.load().await?;
                if !Snapshot::decode(&stored.state, &stored.parts)?.can_resume_fault() {
                    return conflict(
                        ", and cannot be resumed: something was undone, or its parent has taken its error",
                    );
                }
            }
            Action::Purge => {}
            _ if status.has_ended() => return conflict(""),
            _ => {}
        }
        match action.command() {
            _ if dry_run => Ok(()),
            Some(command) => self.post(&Message::Command(command)).await.map(drop),
            None if self.tenant.engine().store.purge(vec![self.key.clone()]).await?.is_empty() => {
                conflict(", and has a command still to obey")
            }
            None => Ok(()),
        }
    }

    /// Asks it to stop, compensate and end as `cancelled`, and so its awaited children.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn cancel(&self) -> Result<()> {
        self.act(Action::Cancel, false).await
    }

    /// Asks it to end as `cancelled` at once, without compensating.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn terminate(&self) -> Result<()> {
        self.act(Action::Terminate, false).await
    }

    /// Asks it to hold where it is.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn suspend(&self) -> Result<()> {
        self.act(Action::Suspend, false).await
    }

    /// Asks it to go on, repeating what failed.
    ///
    /// # Errors
    /// As for [`act`](Self::act).
    pub async fn resume(&self) -> Result<()> {
        self.act(Action::Resume, false).await
    }
}

impl Drop for InstanceHandle {
    fn drop(&mut self) {
        self.news.lock().take();
        self.tenant.engine().forget_waiters(&self.key);
    }
}

impl std::fmt::Debug for InstanceHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("InstanceHandle").field(&self.key).finish()
    }
}
