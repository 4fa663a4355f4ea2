//! The letters that a loaded instance has at hand.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::by_topic::ByTopic;
use super::mail::{Letter, Message};
use super::moment::Moment;
use super::state::FrameId;
use super::transition::Host;
use crate::Time;
use crate::history::Happening;

/// It asks for no more letters while it has this many unread, or this much.
const MOST_UNREAD: usize = 256;
const MOST_UNREAD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Inbox {
    pub commands: VecDeque<Letter>,
    unread: VecDeque<Letter>,
    unread_bytes: usize,
    /// The store has letters after `unread`.
    pub has_more: bool,
    /// Events that no listener has consumed yet, by number.
    pub kept: BTreeMap<u64, Letter>,
    pub kept_bytes: usize,
    pub kept_by_topic: ByTopic<u64>,
    /// Those of them that the store has filed.
    pub filed: BTreeSet<u64>,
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
    /// Listeners that must look among the filed letters first.
    pub searchers: BTreeSet<FrameId>,
}

impl Inbox {
    pub fn receive(&mut self, letter: Letter, kept_below: u64) {
        match letter.message {
            Message::Command(_) | Message::Redeployed | Message::Admitted | Message::Migrate { .. } => {
                self.commands.push_back(letter);
            }
            _ if letter.message.event().is_some() && letter.number < kept_below => self.restored.push(letter),
            _ => self.push_unread(letter),
        }
    }

    fn push_unread(&mut self, letter: Letter) {
        self.unread_bytes += letter.bytes();
        self.unread.push_back(letter);
    }

    fn pop_unread(&mut self) -> Option<Letter> {
        let letter = self.unread.pop_front()?;
        self.unread_bytes -= letter.bytes();
        Some(letter)
    }

    pub fn take_kept(&mut self, number: u64) -> Option<Letter> {
        self.kept_by_topic.remove(number);
        let letter = self.kept.remove(&number)?;
        self.kept_bytes -= letter.bytes();
        Some(letter)
    }

    pub fn is_backed_up(&self) -> bool {
        self.unread.len() >= MOST_UNREAD || self.unread_bytes >= MOST_UNREAD_BYTES
    }

    /// Whether what comes next is still in the store.
    pub fn awaits_a_page(&self) -> bool {
        self.has_more && self.unread.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.unread_bytes + self.kept_bytes
    }

    /// The events that nothing has consumed, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Letter> {
        self.kept.values().chain(&self.unread)
    }
}

impl Moment<'_> {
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
            if let Some(letter) = self.working.inbox.pop_unread() {
                self.keep(letter);
            }
        }
        false
    }

    /// Acts on the letter that [`has_letter`](Self::has_letter) found.
    pub fn read_letter(&mut self, host: &dyn Host) {
        let Some(letter) = self.working.inbox.pop_unread() else { return };
        match letter.message {
            Message::ChildEnded { frame, child, end } => {
                self.consume(letter.number);
                self.child_ended(frame, &child, end, letter.at, host);
            }
            Message::ChildLost { child, problem } => {
                self.consume(letter.number);
                self.child_lost(&child, problem, letter.at, host);
            }
            _ => self.offer_event(letter, host),
        }
    }

    /// An instance that reads no letters for now keeps a pile of events all the same, so that they can be filed.
    pub fn keep_backlog(&mut self) {
        if !self.working.inbox.is_backed_up() || self.definition.keeps_a_schedule() {
            return;
        }
        self.working.inbox.unread_bytes = 0;
        for letter in std::mem::take(&mut self.working.inbox.unread) {
            if letter.message.event().is_some() {
                self.keep(letter);
                self.working.inbox.has_returns = true;
            } else {
                self.working.inbox.push_unread(letter);
            }
        }
    }

    /// The instance has ended. Its events stay in the inbox, since a fault may be resumed.
    pub fn report_unread_events(&mut self) {
        let is_new = |letter: &&Letter| letter.number >= self.state.reported_below;
        for letter in self.working.inbox.waiting().filter(is_new).cloned().collect::<Vec<_>>() {
            if !self.working.inbox.filed.contains(&letter.number) && self.report_unread(&letter) {
                self.state.reported_below = letter.number.saturating_add(1);
            }
        }
    }

    /// Returns whether it is a letter whose sender was told that it had arrived.
    pub fn report_unread(&mut self, letter: &Letter) -> bool {
        let (Message::Event(event) | Message::Callback { event, .. }) = &letter.message else { return false };
        self.record_instance(Happening::EventUnread, Some(&event.summary()));
        self.credit(letter);
        self.working.must_save = true;
        true
    }

    pub fn consume(&mut self, letter: u64) {
        self.pass_point_of_no_return();
        self.note_removal(letter);
        self.working.effects.consumed.push(letter);
        self.working.must_save = true;
    }

    /// Removes an event that nothing will take.
    pub fn drop_letter(&mut self, letter: &Letter) {
        self.note_removal(letter.number);
        self.report_unread(letter);
        match letter.message {
            // The receipt may by now be that of the same request, sent again.
            Message::Request { .. } | Message::Callback { .. } => self.working.effects.consumed.push(letter.number),
            _ => self.working.effects.discarded.push(letter.number),
        }
    }

    pub fn send(&mut self, to: Arc<str>, message: Message) {
        self.pass_point_of_no_return();
        self.working.effects.messages.push((to, message));
        self.working.must_save = true;
    }
}
