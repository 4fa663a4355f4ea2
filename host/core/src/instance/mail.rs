//! What reaches an instance through its durable inbox.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::state::{End, FrameId};
use super::transition::Host;
use super::turn::Turn;
use crate::Time;
use crate::event::CloudEvent;

/// What an operator, or a parent, tells an instance. Each passes on to awaited children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Stop, compensate, and end as `cancelled`.
    Cancel,
    /// End as `cancelled` at once, without compensating.
    Terminate,
    /// Do nothing more until resumed.
    Suspend,
    /// Go on, repeating what failed.
    Resume {
        /// With the components of the newest deployment.
        latest: bool,
    },
}

/// The content of a letter. The order of variants is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// An event for this instance. It is kept until a `listen` takes it.
    Event(CloudEvent),
    /// An event for whoever listens.
    Broadcast {
        /// The event.
        event: CloudEvent,
        /// The run and frame that emitted it, if an instance did.
        emitter: Option<(Uuid, FrameId)>,
    },
    /// A child has ended.
    ChildEnded {
        /// The frame that started it.
        frame: FrameId,
        /// Its id.
        child: Arc<str>,
        /// How.
        end: End,
    },
    /// An order.
    Command(Command),
    /// For a schedule: its workflow was deployed again.
    Redeployed,
}

/// A message in an inbox.
#[derive(Clone, Debug, PartialEq)]
pub struct Letter {
    /// Its number in this inbox.
    pub number: u64,
    /// When it was stored.
    pub at: Time,
    /// Its content.
    pub message: Message,
}

#[derive(Default)]
pub(super) struct Inbox {
    pub commands: VecDeque<Letter>,
    unread: VecDeque<Letter>,
    /// Events that no listener has taken yet.
    pub kept: VecDeque<Letter>,
    /// Listeners that have not yet looked through `kept`.
    pub new_listeners: BTreeSet<FrameId>,
}

impl Inbox {
    pub fn receive(&mut self, letter: Letter) {
        match letter.message {
            Message::Command(_) | Message::Redeployed => self.commands.push_back(letter),
            _ => self.unread.push_back(letter),
        }
    }

    pub fn next_before(&mut self, deadline: Option<Time>) -> Option<Letter> {
        self.unread.pop_front_if(|letter| deadline.is_none_or(|deadline| letter.at <= deadline))
    }
}

impl Turn<'_> {
    pub fn read(&mut self, letter: Letter, host: &dyn Host) {
        if let Message::ChildEnded { frame, child, end } = letter.message {
            self.consume(letter.number);
            self.child_ended(frame, &child, end, host);
        } else {
            self.offer_event(letter, host);
        }
    }

    pub fn consume(&mut self, letter: u64) {
        self.working.effects.consumed.push(letter);
        self.working.must_save = true;
    }

    pub fn send(&mut self, to: Arc<str>, message: Message) {
        self.working.effects.messages.push((to, message));
        self.working.must_save = true;
    }
}
