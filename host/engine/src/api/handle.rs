//! One instance.

use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use windlass_core::event::CloudEvent;
use windlass_core::instance::{End, Letter, Message, Snapshot, Status};
use windlass_core::link::masked;
use windlass_core::{Problem, Value};
use windlass_deploy::names;
use windlass_store::{Commit, Delivery, Expect, Head, InstanceKey, Letters, StoreError, StoredInstance, Tray};

use super::{InstanceSummary, InstanceView, Tenant, WaitingLetter};
use crate::driver::Driver;
use crate::engine::Engine;
use crate::saving::letter;
use crate::tenants::Loaded;
use crate::{Error, Result};

/// An instance that another host runs is looked up this often at first, and less often later.
const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
const LETTERS_SHOWN: usize = 100;

/// An instance. Dropping the handle does nothing to it.
pub struct InstanceHandle {
    pub(super) tenant: Tenant,
    pub(super) key: InstanceKey,
    /// Set before a start, so that an end that comes at once is not missed.
    news: Mutex<Option<oneshot::Receiver<Option<End>>>>,
    is_new: bool,
}

/// The pauses between looks at the store.
pub(super) struct Polling(Duration);

impl Polling {
    pub fn new() -> Self {
        Self(FIRST_POLL)
    }

    /// This host hears of an instance that it has loaded, so it need hardly look.
    pub fn next_pause(&mut self, engine: &Engine, key: &InstanceKey) -> Duration {
        let pause = if engine.has_loaded(key) { SLOWEST_POLL } else { self.0 };
        self.0 = (self.0 * 3 / 2).min(SLOWEST_POLL);
        engine.poll_interval(pause)
    }
}

impl Engine {
    pub(super) fn has_loaded(&self, key: &InstanceKey) -> bool {
        self.session().is_some_and(|session| session.seats.has(key))
    }
}

impl InstanceHandle {
    pub(super) fn new(tenant: Tenant, key: InstanceKey) -> Self {
        Self { tenant, key, news: Mutex::default(), is_new: false }
    }

    /// For an instance that is about to be created.
    pub(super) fn of_new(tenant: Tenant, key: InstanceKey) -> Self {
        let news = Mutex::new(Some(tenant.engine().waiters.ends.listen(&key)));
        Self { tenant, key, news, is_new: true }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// Whether the start that returned this handle created the instance, rather than found it.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    pub(super) fn not_found(&self) -> Error {
        Error::NotFound(format!("no instance `{}`", self.key.id))
    }

    pub(super) fn inbox_is_full(&self) -> Error {
        Error::Quota(format!("the inbox of instance `{}` is full of events that it has not taken", self.key.id))
    }

    pub(super) fn checked_key(&self) -> Result<&InstanceKey> {
        names::check_tenant(&self.key.tenant)?;
        names::check_instance_id(&self.key.id)?;
        Ok(&self.key)
    }

    pub(super) async fn head(&self) -> Result<Head> {
        self.tenant.engine().store.head(self.checked_key()?).await?.ok_or_else(|| self.not_found())
    }

    pub(super) async fn load(&self) -> Result<StoredInstance> {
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
        let engine = self.tenant.engine();
        let tenant = self.tenant.state()?;
        let stored = self.load().await?;
        let (snapshot, workflow) = match tenant.open(engine, &stored).await {
            Err(error @ StoreError::Format(_)) => return Ok(InstanceView::of_unreadable(stored.head.into(), &error)),
            opened => opened?,
        };

        let view = tenant.catalog();
        let successor = view.catalog.successor(&workflow.definition.name);
        let is_outdated = successor.is_some_and(|newest| newest.deployment != workflow.deployment);
        let blocked = self.blocked_here(&stored.head, &snapshot, &workflow).await?;
        let mut summary = InstanceSummary::from(stored.head);
        summary.blocked = summary.blocked.or(blocked);
        Ok(InstanceView::of(summary, &snapshot, &workflow.definition, is_outdated))
    }

    /// A host notes its reason on the first instance of a program that it finds, and then passes over the rest.
    async fn blocked_here(&self, head: &Head, snapshot: &Snapshot, workflow: &Loaded) -> Result<Option<String>> {
        let engine = self.tenant.engine();
        let wants_a_host = head.owner.is_none() && !head.summary.status().is_settled();
        if !wants_a_host
            || !engine.session().is_some_and(|session| session.blocked().contains(&head.summary.standing.program))
        {
            return Ok(None);
        }
        let bindings = self.tenant.state()?.bindings(engine, workflow, snapshot.identity().components.as_ref()).await?;
        Ok(bindings.blocked.clone())
    }

    /// The document of the workflow that it runs.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn definition(&self) -> Result<Value> {
        let engine = self.tenant.engine();
        let tenant = self.tenant.state()?;
        let (_, runs) = tenant.open(engine, &self.load().await?).await?;
        // That of a schedule has no document of its own.
        let workflow = tenant.workflow(engine, &runs.deployment, &runs.definition.name).await?;
        Ok(workflow.definition.document.clone())
    }

    /// The value of one of its workflow's `queries`, as of its last save. This writes nothing and wakes nothing.
    ///
    /// # Errors
    /// Also if the workflow has no such query, or its expression fails.
    pub async fn query(&self, name: &str) -> Result<Value> {
        let engine = self.tenant.engine();
        let (snapshot, workflow) = self.tenant.state()?.open(engine, &self.load().await?).await?;
        let name = name.to_owned();
        let now = engine.clock.now();
        let evaluate = move || match snapshot.query(&workflow.definition, &name, now) {
            Some(Ok(value)) => Ok(masked(value)),
            Some(Err(problem)) => {
                Err(Error::Conflict(format!("query `{name}` fails: {}", Problem::masked(problem).detail())))
            }
            None => {
                let known = windlass_core::diagnostic::listed(snapshot.query_names(&workflow.definition));
                let name = windlass_core::problem::shortened(&name, 100);
                Err(Error::NotFound(format!("no query `{name}`; this instance's workflow has {known}")))
            }
        };
        engine.evaluate(evaluate).await?
    }

    /// The oldest 100 of the events and commands that wait for it, each event with why no `listen` takes it.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn inbox(&self) -> Result<Vec<WaitingLetter>> {
        let engine = self.tenant.engine();
        let stored = self.load().await?;
        let mut letters = Vec::new();
        for tray in [Tray::Inbox, Tray::Filed] {
            let Letters { letters: page, .. } = engine.store.letters(&self.key, tray, 0, LETTERS_SHOWN).await?;
            for stored in page {
                letters.push(Letter::decode(stored.number, stored.at, &stored.body.bytes)?);
            }
        }
        letters.sort_by_key(|letter| letter.number);
        letters.truncate(LETTERS_SHOWN);

        let mut driver = Driver::restore(engine, &stored, Expect::Unowned(0)).await?;
        let now = engine.clock.now();
        let describe = move || {
            letters
                .iter()
                .filter_map(|letter| WaitingLetter::of(letter, driver.instance().objections(letter, now)))
                .collect()
        };
        engine.evaluate(describe).await
    }

    /// Waits until it has ended or is suspended, with no command still to obey. Returns the end if that is at hand.
    async fn settled(&self) -> Result<Option<End>> {
        let engine = self.tenant.engine();
        let mut news = self.news.lock().take();
        let mut must_look = news.is_none();
        let mut polling = Polling::new();
        loop {
            let listening = news.get_or_insert_with(|| engine.waiters.ends.listen(&self.key));
            if must_look {
                let summary = Box::pin(self.head()).await?.summary;
                if summary.status().is_settled() && !summary.has_unseen_mail() {
                    return Ok(None);
                }
                if engine.stopped.is_cancelled() {
                    return Err(Error::ShutDown);
                }
            }
            must_look = match tokio::time::timeout(polling.next_pause(engine, &self.key), listening).await {
                Ok(Ok(Some(end @ (End::Completed(_) | End::Cancelled(_))))) => return Ok(Some(end)),
                Ok(_) => news.take().is_some(),
                Err(_) => !engine.has_loaded(&self.key),
            };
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
            Some(End::Completed(output)) => masked(output),
            _ => Box::pin(self.stored_output()).await?,
        };
        output
            .to_serde()
            .map_err(|error| Error::Invalid(format!("the output of `{}` does not fit: {error}", self.key.id)))
    }

    async fn stored_output(&self) -> Result<Value> {
        let view = self.view().await?;
        if view.status == Status::Completed && view.error.is_none() {
            return Ok(view.output);
        }
        Err(Error::NoOutput { id: view.summary.id, status: view.summary.status, problem: view.error })
    }

    /// Puts an event into its inbox, where it waits until a `listen` takes it. It is durable when this returns.
    /// Returns false for a duplicate.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if it has ended, and [`Error::Quota`] if its inbox is full.
    pub async fn send(&self, event: &CloudEvent) -> Result<bool> {
        self.post(&Message::Event(event.clone())).await
    }

    /// Returns false for a duplicate.
    pub(super) async fn post(&self, message: &Message) -> Result<bool> {
        self.post_for(message, None).await
    }

    /// The same, in a commit that removes `submission`.
    pub(super) async fn post_for(&self, message: &Message, submission: Option<uuid::Uuid>) -> Result<bool> {
        let post = letter(self.checked_key()?.clone(), message, self.tenant.by.as_deref());
        let commit = Commit { posts: vec![post], submission, ..Commit::default() };
        let committed = self.tenant.engine().store.commit(None, commit.into()).await?;
        match committed.deliveries.first().unwrap_or(&Delivery::NotFound) {
            Delivery::Stored => Ok(true),
            Delivery::Duplicate => Ok(false),
            Delivery::Ended => Err(self.takes_no_letters().await?),
            Delivery::Full => Err(self.inbox_is_full()),
            Delivery::NotFound => Err(self.not_found()),
        }
    }

    async fn takes_no_letters(&self) -> Result<Error> {
        let is_resumable = self.head().await?.summary.standing.details.is_resumable;
        let state = if is_resumable { "has faulted; resume it, and then send this again" } else { "has ended" };
        Ok(Error::Conflict(format!("instance `{}` {state}", self.key.id)))
    }
}

impl Drop for InstanceHandle {
    fn drop(&mut self) {
        self.news.lock().take();
        self.tenant.engine().waiters.ends.forget(&self.key);
    }
}

impl std::fmt::Debug for InstanceHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("InstanceHandle").field(&self.key).finish()
    }
}
