//! What an instance waits for before it does anything: the time of its start, and its turn in a queue.

use uuid::Uuid;

use super::moment::Moment;
use super::state::{Closing, FrameId};
use super::transition::Stop;
use super::views::Outlook;
use crate::definition::Definition;
use crate::event::digest;
use crate::history::Happening;
use crate::{ErrorKind, Problem, Time, Value, limits, stored_enum};

#[derive(Clone, Copy)]
pub(super) enum Hold {
    Until(Time),
    InQueueSince(Time),
}

impl Hold {
    /// When it ends by itself.
    pub fn end(self) -> Option<Time> {
        if let Self::Until(time) = self { Some(time) } else { None }
    }
}

stored_enum!(Hold { 0 Until(1 time), 1 InQueueSince(1 time) });

/// What an instance does about its queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueChange {
    /// It goes to the end, and is sent [`Message::Admitted`](super::Message::Admitted) when its turn has come.
    Join {
        /// Stands for its workflow and key.
        queue: Uuid,
        /// How many of them may run at once.
        limit: u32,
    },
    /// It makes room for the next.
    Leave,
}

impl Definition {
    /// The queue that an instance joins. All versions of a workflow share theirs.
    pub(super) fn queue_of(&self, outlook: &Outlook<'_>) -> Result<Option<QueueChange>, Problem> {
        let Some(queue) = &self.metadata.queue else { return Ok(None) };
        let key = match queue.key.evaluate(outlook.input, outlook)? {
            Value::Null => {
                let detail = "the key of the workflow's queue is null; check that the input has what it reads";
                return Err(Problem::new(ErrorKind::Validation, detail));
            }
            key if key.bytes() > limits::LABEL_BYTES => {
                let detail =
                    format!("the key of the workflow's queue is over the limit of {} bytes", limits::LABEL_BYTES);
                return Err(Problem::new(ErrorKind::Limit, detail));
            }
            key @ (Value::Array(_) | Value::Object(_)) => key,
            key => key.to_plain_text().into(),
        };
        let name = vec![self.name.namespace.as_str().into(), self.name.name.as_str().into(), key];
        Ok(Some(QueueChange::Join { queue: digest(&name.into()), limit: queue.concurrency }))
    }
}

impl Moment<'_> {
    pub fn hold_until(&mut self, time: Option<Time>) {
        match time.filter(|time| *time > self.now) {
            Some(time) => self.state.hold = Some(Hold::Until(time)),
            None => self.join_queue(),
        }
    }

    pub fn end_due_hold(&mut self) {
        if matches!(self.state.hold, Some(Hold::Until(time)) if time <= self.now) && !self.state.suspended {
            self.state.hold = None;
            self.working.changed = true;
            self.join_queue();
        }
    }

    pub fn join_queue(&mut self) {
        match self.definition.queue_of(&self.state.outlook(self.definition, self.now)) {
            Ok(None) => {}
            Ok(join) => {
                self.working.effects.queue = join;
                self.working.must_save = true;
                self.state.is_in_queue = true;
                self.state.hold = Some(Hold::InQueueSince(self.now));
            }
            Err(problem) => {
                self.state.tree.agenda.clear();
                self.wind_up(FrameId(0), Closing::Raise(problem), Stop::IfQueued);
            }
        }
    }

    pub fn admit(&mut self) {
        if let Some(Hold::InQueueSince(since)) = self.state.hold {
            self.state.hold = None;
            self.working.changed = true;
            self.record_instance(Happening::Dequeued, Some(&self.waited(since)));
            self.restart_retry_clocks();
        }
    }

    pub fn leave_queue(&mut self) {
        self.state.hold = None;
        if std::mem::take(&mut self.state.is_in_queue) {
            self.working.effects.queue = Some(QueueChange::Leave);
        }
    }

    /// The data of [`Happening::Dequeued`].
    pub fn waited(&self, since: Time) -> Value {
        Value::object([("queuedMs", (self.now - since).num_milliseconds().max(0).into())])
    }
}
