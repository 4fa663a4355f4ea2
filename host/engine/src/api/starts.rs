//! Starting instances: with an id or without, again under an id that has ended, or by an event.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;
use windlass_core::event::{CloudEvent, digest};
use windlass_core::instance::{Answer, Message, traceparent};
use windlass_core::{Time, Value, saved};
use windlass_deploy::names;
use windlass_store::{Delivery, Postage, StoreError, Summary};

use super::{InstanceHandle, Tenant};
use crate::driver::{Opening, Succession};
use crate::saving::letter;
use crate::{Error, Result};

/// An ended run that a host still holds is let go of at once, or with the host's lease.
pub(super) const RETRY: Duration = Duration::from_millis(10);
const KEY_BYTES: usize = 255;

/// How an instance is started.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StartOptions {
    id: Option<String>,
    reuses_ended: bool,
    idempotency_key: Option<String>,
    at: Option<Time>,
    traceparent: Option<Arc<str>>,
    submission: Option<Uuid>,
}

impl StartOptions {
    /// A start at once, under a fresh id.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives it an id of the caller's choosing. The same id and input again is the same instance.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Begins a new run under the id, if its last one has ended and cannot be resumed.
    pub fn reuse_ended(self) -> Self {
        Self { reuses_ended: true, ..self }
    }

    /// Makes a start with no id, or one that reuses its id, safe to repeat.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// It does nothing before this time.
    pub fn at(self, time: Time) -> Self {
        Self { at: Some(time), ..self }
    }

    /// Makes it part of a W3C trace. A value that is no `traceparent` is ignored, as that standard asks.
    pub fn traceparent(self, header: &str) -> Self {
        Self { traceparent: traceparent(header), ..self }
    }

    pub(super) fn applying(self, submission: Uuid) -> Self {
        Self { submission: Some(submission), ..self }
    }

    fn key_identity(&self) -> Option<Uuid> {
        self.idempotency_key.as_ref().map(|key| Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("start/{key}").as_bytes()))
    }
}

/// What became of an event that may start its instance.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sent {
    /// It [is new](InstanceHandle::is_new) if the event started it.
    pub instance: InstanceHandle,
    /// This run of the id, or an earlier one, has had the event before.
    pub is_duplicate: bool,
}

fn to_value(input: &(impl Serialize + ?Sized)) -> Result<Value> {
    Value::from_serde(input).map_err(|error| Error::Invalid(format!("the input has no JSON form: {error}")))
}

fn is_over(summary: &Summary) -> bool {
    summary.status().has_ended() && !summary.standing.details.is_resumable
}

/// Checks that a start of `workflow`, as `NAMESPACE.NAME`, with this input would be a repeat of this instance's.
///
/// # Errors
/// [`Error::Conflict`], if it would not.
pub fn check_same_start(summary: &Summary, workflow: &str, input: Option<&Value>) -> Result<()> {
    let its_workflow = &summary.standing.group.workflow;
    let difference = if **its_workflow != *workflow {
        format!("as an instance of `{its_workflow}`")
    } else if input.is_some_and(|input| digest(input) != summary.origin.input_digest) {
        "with other input".into()
    } else {
        return Ok(());
    };
    Err(Error::Conflict(format!(
        "instance `{}` exists {difference}; use another id, or purge it once it has ended",
        summary.key.id
    )))
}

impl Tenant {
    /// Starts an instance of `workflow`, which is `NAME`, `NAMESPACE.NAME`, or either with `@VERSION`. It is durable
    /// when this returns.
    ///
    /// # Errors
    /// If there is no such workflow, the input does not fit its schema or the limits, a quota is used up, or the store
    /// fails. Only after the last may the instance exist all the same; [`start_with_id`](Self::start_with_id) can
    /// safely be repeated.
    pub async fn start(&self, workflow: &str, input: &(impl Serialize + ?Sized)) -> Result<InstanceHandle> {
        self.start_value(workflow, None, to_value(input)?).await
    }

    /// Like [`start`](Self::start), with an id of the caller's choosing. The same id and input again is the same
    /// instance.
    ///
    /// # Errors
    /// Also [`Error::Conflict`], if the id is that of an instance with other input or of another workflow.
    pub async fn start_with_id(
        &self,
        workflow: &str,
        id: &str,
        input: &(impl Serialize + ?Sized),
    ) -> Result<InstanceHandle> {
        self.start_value(workflow, Some(id), to_value(input)?).await
    }

    /// Like [`start_with_id`](Self::start_with_id), for input that is JSON already.
    ///
    /// # Errors
    /// As there.
    pub async fn start_value(&self, workflow: &str, id: Option<&str>, input: Value) -> Result<InstanceHandle> {
        self.start_value_with(workflow, input, &StartOptions { id: id.map(String::from), ..StartOptions::default() })
            .await
    }

    /// Like [`start`](Self::start), with options.
    ///
    /// # Errors
    /// As for [`start_with_id`](Self::start_with_id).
    pub async fn start_with(
        &self,
        workflow: &str,
        input: &(impl Serialize + ?Sized),
        options: &StartOptions,
    ) -> Result<InstanceHandle> {
        self.start_value_with(workflow, to_value(input)?, options).await
    }

    /// Like [`start_with`](Self::start_with), for input that is JSON already.
    ///
    /// # Errors
    /// As there.
    pub async fn start_value_with(
        &self,
        workflow: &str,
        input: Value,
        options: &StartOptions,
    ) -> Result<InstanceHandle> {
        options.id.as_deref().map_or(Ok(()), names::check_new_instance_id)?;
        if options.idempotency_key.as_ref().is_some_and(|key| !(1..=KEY_BYTES).contains(&key.len())) {
            return Err(Error::Invalid(format!("an idempotency key has 1 to {KEY_BYTES} bytes")));
        }
        let fresh_id = || options.key_identity().unwrap_or_else(Uuid::now_v7).to_string();
        let id: Arc<str> = options.id.clone().unwrap_or_else(fresh_id).into();

        loop {
            let mut opening = self.opening(workflow, &id, input.clone()).await?;
            opening.start.not_before = options.at;
            opening.submission = options.submission;
            opening.start.identity.trace.clone_from(&options.traceparent);
            let label = opening.workflow.label.clone();
            if options.reuses_ended
                && options.id.is_some()
                && let Some(earlier) = Box::pin(self.prepare_reuse(&mut opening, options)).await?
            {
                return Ok(earlier);
            }

            match self.create_instance(opening).await {
                Err(Error::Store(StoreError::Outdated)) => {}
                Err(Error::Store(StoreError::Exists | StoreError::Fenced))
                    if options.reuses_ended && options.id.is_some() =>
                {
                    tokio::time::sleep(RETRY).await;
                }
                // A repeated start stands, whatever would refuse a new one.
                Err(error @ (Error::Store(StoreError::Exists) | Error::Quota(_) | Error::Invalid(_)))
                    if !options.reuses_ended || options.id.is_none() =>
                {
                    let head = self.engine().store.head(&self.key(&id)).await?.ok_or(error)?;
                    check_same_start(&head.summary, &label, Some(&input))?;
                    return Ok(self.instance(&id));
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns the instance that this start is a repeat of, if it is one.
    async fn prepare_reuse(&self, opening: &mut Opening, options: &StartOptions) -> Result<Option<InstanceHandle>> {
        let store = &self.engine().store;
        let key = self.key(&opening.start.identity.id);
        let label = &opening.workflow.label;
        let last = store.head(&key).await?.map(|head| head.summary);
        let next_run = last.as_ref().map_or(0, |last| last.standing.details.earlier_runs + 1);
        opening.receipt = options.key_identity().map(|identity| (identity, next_run.into()));
        let Some(last) = last else { return Ok(None) };

        if let Some(identity) = options.key_identity()
            && let (_, Some(receipt)) = store.receipt(&key, identity).await?
            && let Answer::Reply(run) = saved::decode(&receipt.answer)?
        {
            let started = self.run_numbered(&key.id, run.as_integer().unwrap_or(0) as u32).await?;
            check_same_start(&started, label, Some(&opening.start.input))?;
            return Ok(Some(self.instance(&started.key.id)));
        }
        if is_over(&last) {
            opening.succession = Some(Succession::to(&last));
            return Ok(None);
        }
        if options.idempotency_key.is_some() || check_same_start(&last, label, Some(&opening.start.input)).is_err() {
            let state = if last.status().has_ended() {
                "faulted, and can still be resumed; rerun or purge it first".into()
            } else {
                last.status().to_string()
            };
            return Err(Error::Conflict(format!(
                "the id `{}` cannot be used again yet: its instance is {state}",
                key.id
            )));
        }
        Ok(Some(self.instance(&key.id)))
    }

    async fn run_numbered(&self, id: &str, earlier_runs: u32) -> Result<Summary> {
        let purged =
            || Error::Conflict(format!("a start of `{id}` has had this idempotency key, and its instance was purged"));
        let mut id: Arc<str> = id.into();
        loop {
            let summary = self.engine().store.head(&self.key(&id)).await?.ok_or_else(purged)?.summary;
            if summary.standing.details.earlier_runs <= earlier_runs {
                return Ok(summary);
            }
            id = summary.standing.details.previous.ok_or_else(purged)?;
        }
    }

    async fn opening(&self, workflow: &str, id: &Arc<str>, input: Value) -> Result<Opening> {
        let (found_in, workflow) = self.find_workflow(workflow).await?;
        let mut opening = Opening::new(self.state()?, id.clone(), workflow, input);
        opening.found_in = Some(found_in);
        opening.start.by.clone_from(&self.by);
        Ok(opening)
    }

    async fn create_instance(&self, opening: Opening) -> Result<InstanceHandle> {
        let engine = self.engine();
        if engine.stopped.is_cancelled() {
            return Err(Error::ShutDown);
        }
        let tenant = opening.tenant.clone();
        let _admitted = tenant.admit_exactly(engine).await?;

        let handle = InstanceHandle::of_new(self.clone(), self.key(&opening.start.identity.id));
        opening.start(engine).await.inspect_err(|_| tenant.count_ended())?;
        Ok(handle)
    }

    /// Delivers an event to the instance `id` of `workflow`. If the id is new, or its last run has ended and cannot be
    /// resumed, the same commit starts the instance, with the event's data as its input.
    ///
    /// # Errors
    /// As for [`start_with_id`](Self::start_with_id), and [`Error::Quota`] if the inbox is full.
    pub async fn send_or_start(&self, workflow: &str, id: &str, event: &CloudEvent) -> Result<Sent> {
        names::check_new_instance_id(id)?;
        let store = &self.engine().store;
        let key = self.key(id);
        let mut post = letter(key.clone(), &Message::Event(event.clone()), self.by.as_deref());
        let found = |is_duplicate| Ok(Sent { instance: self.instance(id), is_duplicate });
        loop {
            let mut opening =
                self.opening(workflow, &key.id, event.envelope().get("data").cloned().unwrap_or_default()).await?;
            if let Some(last) = store.head(&key).await?.map(|head| head.summary) {
                if !is_over(&last) {
                    check_same_start(&last, &opening.workflow.label, None)?;
                }
                // A fault that can be resumed keeps the event for then, unless a rerun comes first.
                let keeps_it = last.standing.details.is_resumable;
                post.postage = if keeps_it { Postage::Kept(last.revision) } else { Postage::Event };
                match store.post(post.clone()).await? {
                    Delivery::Stored => return found(false),
                    Delivery::Duplicate => return found(true),
                    Delivery::Full => return Err(self.instance(id).inbox_is_full()),
                    Delivery::Ended if is_over(&last) => opening.succession = Some(Succession::to(&last)),
                    Delivery::Ended | Delivery::NotFound => continue,
                }
            }

            opening.letter = Some(Box::new(post.clone()));
            opening.start.identity.trace = traceparent(event.text("traceparent"));
            match self.create_instance(opening).await {
                Ok(instance) => return Ok(Sent { instance, is_duplicate: false }),
                Err(Error::Store(StoreError::Exists | StoreError::Outdated)) => {}
                Err(Error::Store(StoreError::Fenced)) => tokio::time::sleep(RETRY).await,
                Err(error) => return Err(error),
            }
        }
    }
}
