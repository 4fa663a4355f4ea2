//! What reaches an instance through its durable inbox.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use uuid::Uuid;

use super::by_topic::ByTopic;
use super::identity::End;
use super::state::FrameId;
use super::transition::Host;
use super::turn::Turn;
use crate::event::CloudEvent;
use crate::history::Happening;
use crate::{Time, stored_enum};

/// What an operator, or a parent, tells an instance. Each passes on to awaited children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The content of a letter.
#[derive(Clone, Debug, PartialEq)]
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

stored_enum!(Command { 0 Cancel, 1 Terminate, 2 Suspend, 3 Resume { 1 latest } });
stored_enum!(Message {
    0 Event(1 event),
    1 Broadcast { 1 event, 2 emitter },
    2 ChildEnded { 1 frame, 2 child, 3 end },
    3 Command(1 command),
    4 Redeployed,
});

/// A message in an inbox.
#[derive(Clone, Debug, PartialEq)]
pub struct Letter {
    /// Its number in this inbox. Later letters have greater numbers.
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
    /// Events that no listener has consumed yet, by number.
    pub kept: BTreeMap<u64, Letter>,
    pub kept_by_topic: ByTopic<u64>,
    /// Events that were kept before a restore, and have yet to be put back.
    pub restored: Vec<Letter>,
    /// Those that a listener has set aside until its set is complete.
    pub held: BTreeSet<u64>,
    /// Events have come back to `kept`, from the store or from a listener, so every listener must look again.
    pub has_returns: bool,
    /// The frames that listen.
    pub listeners: ByTopic<FrameId>,
    /// Listeners that have not yet looked through `kept`.
    pub new_listeners: BTreeSet<FrameId>,
    /// For each listener that has, the first kept event that it wanted.
    pub offers: BTreeSet<(u64, FrameId)>,
}

impl Inbox {
    pub fn receive(&mut self, letter: Letter, kept_below: u64) {
        match letter.message {
            Message::Command(_) | Message::Redeployed => self.commands.push_back(letter),
            Message::Event(_) | Message::Broadcast { .. } if letter.number < kept_below => {
                self.restored.push(letter);
            }
            _ => self.unread.push_back(letter),
        }
    }

    pub fn take_kept(&mut self, number: u64) -> Option<Letter> {
        self.kept_by_topic.remove(number);
        self.kept.remove(&number)
    }
}

impl Turn<'_> {
    /// Whether a letter stored by `deadline` would change something. Those that can only be kept are kept on the way,
    /// which needs no save.
    pub fn has_letter(&mut self, deadline: Option<Time>) -> bool {
        while let Some(letter) = self.working.inbox.unread.front() {
            if deadline.is_some_and(|deadline| letter.at > deadline) {
                break;
            }
            if !self.must_keep(letter) {
                return true;
            }
            if let Some(letter) = self.working.inbox.unread.pop_front() {
                self.keep(letter);
            }
        }
        false
    }

    /// Acts on the letter that [`has_letter`](Self::has_letter) found.
    pub fn read_letter(&mut self, host: &dyn Host) {
        let Some(letter) = self.working.inbox.unread.pop_front() else { return };
        if let Message::ChildEnded { frame, child, end } = letter.message {
            self.consume(letter.number);
            self.child_ended(frame, &child, end, letter.at, host);
        } else {
            self.offer_event(letter, host);
        }
    }

    /// The instance has ended. Its events stay in the inbox, since a fault may be resumed.
    pub fn report_unread_events(&mut self) {
        let inbox = &self.working.inbox;
        let waiting = inbox.kept.values().chain(&inbox.unread);
        let unread = waiting.filter_map(|letter| match &letter.message {
            Message::Event(event) if letter.number >= self.state.reported_below => Some((letter.number, event.clone())),
            _ => None,
        });
        for (number, event) in unread.collect::<Vec<_>>() {
            self.record_instance(Happening::EventUnread, Some(&event.summary()));
            self.state.reported_below = number.saturating_add(1);
            self.working.must_save = true;
        }
    }

    pub fn consume(&mut self, letter: u64) {
        self.pass_point_of_no_return();
        self.working.effects.consumed.push(letter);
        self.working.must_save = true;
    }

    pub fn send(&mut self, to: Arc<str>, message: Message) {
        self.pass_point_of_no_return();
        self.working.effects.messages.push((to, message));
        self.working.must_save = true;
    }
}
