//! Requests: events whose sender waits for an answer.

use std::time::Duration;

use tokio::sync::oneshot;
use uuid::Uuid;
use windlass_core::event::CloudEvent;
use windlass_core::instance::{Answer, Message};
use windlass_core::{Problem, Time, Value, saved};
use windlass_store::{InstanceKey, Receipt};

use super::InstanceHandle;
use super::handle::Polling;
use crate::engine::Engine;
use crate::{Error, Result};

/// The longest that a request can wait to be taken.
pub const LONGEST_ASK: Duration = Duration::from_secs(3600);
/// The store's clock must have passed a deadline for it to count.
const PAST_THE_DEADLINE: Duration = Duration::from_millis(2);

/// What became of a request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Asked {
    /// The workflow's answer, which is durable.
    Reply(Value),
    /// The workflow has refused it.
    Refused(Problem),
    /// A `listen` has taken it, and it has no answer yet. The same request again waits on.
    Taken,
    /// A `listen` took it, and the instance ended without answering.
    Unanswered,
    /// Nothing took it in time. It will never apply, and may be sent again.
    NotTaken,
}

/// Hears this host commit an answer.
pub(super) struct Ear<'a> {
    engine: &'a Engine,
    subject: (InstanceKey, Uuid),
    news: Option<oneshot::Receiver<Answer>>,
    polling: Polling,
}

/// What is known of a letter that is to be answered.
pub(super) enum Heard {
    Answer(Answer),
    /// The store's time, and the letter's receipt, which has no answer.
    Nothing(Time, Option<Receipt>),
}

impl<'a> Ear<'a> {
    /// To make before the letter is sent.
    pub fn new(engine: &'a Engine, key: &InstanceKey, identity: Uuid) -> Self {
        let subject = (key.clone(), identity);
        let news = Some(engine.waiters.answers.listen(&subject));
        Self { engine, subject, news, polling: Polling::new() }
    }

    /// Waits a little for an answer, no later than `until`, and otherwise looks in the store.
    pub async fn listen(&mut self, until: Time) -> Result<Heard> {
        let left = (until - self.engine.clock.now()).to_std().unwrap_or_default() + PAST_THE_DEADLINE;
        let pause = self.polling.next_pause(self.engine, &self.subject.0).min(left);
        let news = self.news.get_or_insert_with(|| self.engine.waiters.answers.listen(&self.subject));
        if let Ok(told) = tokio::time::timeout(pause, news).await {
            self.news = None;
            if let Ok(answer) = told {
                return Ok(Heard::Answer(answer));
            }
        }
        if self.engine.stopped.is_cancelled() {
            return Err(Error::ShutDown);
        }
        self.look().await
    }

    async fn look(&self) -> Result<Heard> {
        Ok(match self.engine.store.receipt(&self.subject.0, self.subject.1).await? {
            (_, Some(receipt)) if !receipt.answer.is_empty() => Heard::Answer(saved::decode(&receipt.answer)?),
            (now, receipt) => Heard::Nothing(now, receipt),
        })
    }
}

impl Drop for Ear<'_> {
    fn drop(&mut self) {
        self.news = None;
        self.engine.waiters.answers.forget(&self.subject);
    }
}

impl InstanceHandle {
    /// Sends an event that a `listen` must take within `wait`, and waits that long for the workflow's `reply`. The same
    /// `source` and `id` again gets the same answer.
    ///
    /// # Errors
    /// Also [`Error::Conflict`] if the instance has ended without taking it, and [`Error::Quota`] if its inbox is full.
    pub async fn ask(&self, event: &CloudEvent, wait: Duration) -> Result<Asked> {
        if wait > LONGEST_ASK {
            return Err(Error::Invalid("a request can wait up to 1h".into()));
        }
        let engine = self.tenant.engine();
        let deadline = engine.clock.now() + wait;
        let request = Message::Request { event: event.clone(), deadline };
        let mut ear = Ear::new(engine, &self.key, event.identity());

        let mut heard = if self.post(&request).await? { ear.listen(deadline).await? } else { ear.look().await? };
        loop {
            let until = match heard {
                Heard::Answer(Answer::Reply(reply)) => return Ok(Asked::Reply(reply)),
                Heard::Answer(Answer::Refusal(problem)) => return Ok(Asked::Refused(problem)),
                Heard::Answer(Answer::Taken) if engine.clock.now() > deadline => return Ok(Asked::Taken),
                Heard::Answer(Answer::Taken) => deadline,
                Heard::Answer(_) => return Ok(Asked::Unanswered),
                Heard::Nothing(_, Some(Receipt { expires: None, .. })) => {
                    return Err(Error::Conflict(
                        "an event with this `source` and `id` was sent before, and not as a request".into(),
                    ));
                }
                // It may be an earlier sending of the same request, with a deadline of its own.
                Heard::Nothing(now, Some(Receipt { expires: Some(expires), .. })) if now <= expires => {
                    self.check_can_take(&ear).await?;
                    expires
                }
                Heard::Nothing(now, _) if now > deadline => return Ok(Asked::NotTaken),
                Heard::Nothing(..) => self.post(&request).await.map(|_| deadline)?,
            };
            heard = ear.listen(until).await?;
        }
    }

    /// Spares the caller the rest of the wait if the instance is over.
    async fn check_can_take(&self, ear: &Ear<'_>) -> Result<()> {
        let summary = self.head().await?.summary;
        let is_over = summary.status().has_ended() && !summary.standing.details.is_resumable;
        if is_over && matches!(ear.look().await?, Heard::Nothing(..)) {
            return Err(Error::Conflict(format!("instance `{}` has ended without taking the request", self.key.id)));
        }
        Ok(())
    }
}
