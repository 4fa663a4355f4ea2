//! Creating an instance.

use std::sync::Arc;

use tokio::sync::oneshot;
use tracing::Instrument;
use uuid::Uuid;
use windlass_core::Value;
use windlass_core::event::digest;
use windlass_core::instance::{Answer, Identity, Instance, Start, Transition};
use windlass_store::{Details, Expect, InstanceKey, Origin, Post, Predecessor, StoreError, Summary};

use super::Driver;
use super::commit::Fit;
use crate::engine::{Engine, Hosting};
use crate::heavy::{Pace, in_own_task, off_the_async_threads};
use crate::saving::{Books, Draft};
use crate::session::Session;
use crate::tenants::{Loaded, TenantState};
use crate::{Error, Result};

/// An instance that is about to be created.
#[derive(Clone)]
pub(crate) struct Opening {
    pub tenant: Arc<TenantState>,
    pub workflow: Arc<Loaded>,
    pub start: Start,
    /// The version of the catalog in which the workflow was found.
    pub found_in: Option<u64>,
    pub succession: Option<Box<Succession>>,
    /// It is in the inbox before the instance takes its first step.
    pub letter: Option<Box<Post>>,
    /// What tells a repeat of this start.
    pub receipt: Option<(Uuid, Value)>,
    /// What an application queued for this start. The first save removes it.
    pub submission: Option<Uuid>,
}

/// The earlier run whose id a new one takes.
#[derive(Clone)]
pub(crate) struct Succession {
    predecessor: Predecessor,
    earlier_runs: u32,
}

impl Succession {
    pub fn to(ended: &Summary) -> Box<Self> {
        let new_id = format!("${}@{}", ended.key.id, ended.created_at.timestamp_micros());
        Box::new(Self {
            predecessor: Predecessor { created_at: ended.created_at, revision: ended.revision, new_id: new_id.into() },
            earlier_runs: ended.standing.details.earlier_runs.saturating_add(1),
        })
    }
}

/// Takes work on a large input off the async threads.
fn working_on<T>(input_bytes: usize, work: impl FnOnce() -> T) -> T {
    in_own_task(|| if input_bytes > Pace::GREEDY_BYTES { off_the_async_threads(work) } else { work() })
}

impl Opening {
    pub fn new(tenant: Arc<TenantState>, id: Arc<str>, workflow: Arc<Loaded>, input: Value) -> Self {
        let identity = Identity::new(id, Uuid::new_v4(), workflow.definition.name.clone(), workflow.deployment.clone());
        Self {
            tenant,
            workflow,
            start: Start::new(identity, input),
            found_in: None,
            succession: None,
            letter: None,
            receipt: None,
            submission: None,
        }
    }

    /// Returns once the instance is durable. It is created even if the caller stops waiting.
    pub async fn start(self, engine: &Arc<Engine>) -> Result<()> {
        match self.clone().start_under(engine, engine.session()).await {
            // It is stored all the same, for whoever has a lease.
            Err(Error::Store(StoreError::LeaseLost)) => Box::pin(self.start_under(engine, None)).await,
            result => result,
        }
    }

    async fn start_under(self, engine: &Arc<Engine>, session: Option<Arc<Session>>) -> Result<()> {
        let stop = session.as_ref().map_or(&engine.stopped, |session| &session.stop).clone();
        let (reply, created) = oneshot::channel();
        let own_engine = engine.clone();
        let run = async move {
            match Box::pin(self.create(&own_engine, session)).await {
                Ok((mut driver, span, committed)) => {
                    reply.send(Ok(())).ok();
                    driver.run(committed).instrument(span).await;
                }
                Err(error) => drop(reply.send(Err(error))),
            }
        };
        engine.spawn(&stop, Box::pin(run));
        let interrupted = || if engine.stopped.is_cancelled() { Error::ShutDown } else { StoreError::LeaseLost.into() };
        created.await.unwrap_or_else(|_| Err(interrupted()))
    }

    /// Makes the first save. Pure steps up to the first call are part of it.
    async fn create(
        mut self,
        engine: &Arc<Engine>,
        session: Option<Arc<Session>>,
    ) -> Result<(Box<Driver>, tracing::Span, Transition)> {
        let check =
            || self.workflow.definition.check_input(&self.start.identity.id, &self.start.input, engine.clock.now());
        in_own_task(check).map_err(|problem| Error::Invalid(problem.detail().into()))?;

        let found_in = self.found_in;
        let letter = self.letter.take();
        let receipt = self.receipt.take();
        let submission = self.submission;
        let mut driver = Box::new(self.driver(engine, session).await?);
        let mut draft = Draft::default();
        draft.made_under = found_in;
        draft.commit.submission = submission;
        draft.needs(&driver.workflow.deployment);
        if let Some(letter) = letter {
            draft.commit.posts.push(*letter);
            driver.instance.save_first();
        }
        if let Some((identity, note)) = receipt {
            driver.instance.answer(identity, Answer::Reply(note));
        }
        let has_letter = !draft.commit.posts.is_empty();

        let span = driver.span();
        let mut transition = driver.advance_fairly(false).instrument(span.clone()).await;
        if let Some(save) = transition.save.take() {
            let release = driver.may_release(&transition, &save);
            if driver.commit_with(draft, save, release).await? == Fit::TooLarge {
                return Err(Error::Quota(driver.oversize().detail().into()));
            }
        }
        if has_letter {
            driver.hear_of_mail(None).await?;
        }
        Ok((driver, span, transition))
    }

    pub(super) fn books(&mut self) -> Books {
        let identity = &self.start.identity;
        let key = InstanceKey { tenant: self.tenant.name.clone(), id: identity.id.clone() };
        let parent = identity.parent.as_ref().map(|parent| parent.id.clone());
        // Nobody starts a child a second time.
        let input_digest = if parent.is_some() { Uuid::nil() } else { digest(&self.start.input) };
        let origin = Origin { parent, input_digest };

        let Some(succession) = self.succession.take() else {
            return Books::of_new(key, Expect::Absent(origin), Details::default());
        };
        let Succession { predecessor, earlier_runs } = *succession;
        let details = Details { earlier_runs, previous: Some(predecessor.new_id.clone()), ..Details::default() };
        Books::of_new(key, Expect::Succeeds(origin, predecessor), details)
    }

    /// A driver that has a seat if this host can run the instance now.
    pub(super) async fn driver(mut self, engine: &Arc<Engine>, session: Option<Arc<Session>>) -> Result<Driver> {
        let input_bytes = self.start.input.bytes();
        let books = working_on(input_bytes, || self.books());
        let Self { tenant, workflow, mut start, .. } = self;
        let may_host = engine.settings.hosting == Hosting::Everything || !workflow.definition.keeps_a_schedule();

        let mut seat = None;
        let mut bindings = None;
        if let Some(session) = session.filter(|_| may_host && !engine.draining.is_cancelled()) {
            let bound = tenant.bindings(engine, &workflow, None).await?;
            if bound.blocked.is_none() {
                seat = session.seat_new(&books.key, &bound.program, input_bytes);
            }
            bindings = Some(bound);
        }

        start.detail = engine.settings.detail;
        let instance =
            working_on(input_bytes, || Instance::start(workflow.definition.clone(), start, engine.clock.now()));
        let mut driver = Driver::new(engine, tenant, workflow, instance, books);
        driver.seat = seat;
        driver.bindings = bindings;
        // Shutdown may have told all the loaded just before this one joined them.
        driver.is_leaving = engine.draining.is_cancelled();
        Ok(driver)
    }
}
