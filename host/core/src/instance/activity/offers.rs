//! Which listener gets which event, and when an event leaves the inbox.

use super::listen::event_of;
use crate::event::{Router, Topic};
use crate::history::Happening;
use crate::instance::mail::{Letter, Message};
use crate::instance::state::FrameId;
use crate::instance::transition::Host;
use crate::instance::turn::Turn;

impl Turn<'_> {
    fn topics_of_letter(&self, letter: &Letter) -> Vec<Topic> {
        let router = self.working.router.get_or_init(|| Router::of(self.definition));
        event_of(letter).into_iter().flat_map(|event| router.routes(event, self.now)).map(|route| route.topic).collect()
    }

    /// The first listener that wants this letter, among those that `counts`.
    fn listener_for(&self, letter: &Letter, counts: impl Fn(FrameId) -> bool) -> Option<FrameId> {
        let wants = |id| counts(id) && self.matching(id, letter).is_some();
        self.working.inbox.listeners.first(&self.topics_of_letter(letter), FrameId(0), wants)
    }

    /// Whether a listener may take this event later. A broadcast is only for those that listen already.
    fn is_awaited(&self, letter: &Letter) -> bool {
        matches!(letter.message, Message::Event(_))
            || self.working.inbox.held.contains(&letter.number)
            || self.listener_for(letter, |_| true).is_some()
    }

    /// Whether this is an event that no listener can take now, and that one may take later.
    pub fn must_keep(&self, letter: &Letter) -> bool {
        event_of(letter).is_some()
            && !self.definition.keeps_a_schedule()
            && self.listener_for(letter, |id| self.is_ready(id)).is_none()
            && self.is_awaited(letter)
    }

    pub fn keep(&mut self, letter: Letter) {
        let topics = self.topics_of_letter(&letter);
        self.state.kept_below = self.state.kept_below.max(letter.number.saturating_add(1));
        self.working.inbox.kept_by_topic.insert(letter.number, topics);
        self.working.inbox.kept.insert(letter.number, letter);
    }

    /// Puts back the events that were kept before a restore.
    pub fn keep_restored(&mut self) {
        for letter in std::mem::take(&mut self.working.inbox.restored) {
            self.keep(letter);
            self.working.inbox.has_returns = true;
        }
    }

    /// Gives an event that need not be kept to the first listener that wants it.
    pub fn offer_event(&mut self, letter: Letter, host: &dyn Host) {
        if let Some(id) = self.listener_for(&letter, |id| self.is_ready(id))
            && let Some(found) = self.matching(id, &letter)
        {
            return self.take_event(id, &letter, found);
        }
        self.working.effects.discarded.push(letter.number);
        if let Some(event) = event_of(&letter).filter(|_| self.definition.keeps_a_schedule()) {
            self.working.must_save = true;
            self.schedule_event(event, host);
        }
    }

    /// The oldest kept event that a ready listener wants.
    pub fn next_offer(&mut self) -> Option<(u64, FrameId)> {
        let inbox = &mut self.working.inbox;
        if std::mem::take(&mut inbox.has_returns) {
            inbox.new_listeners.extend(inbox.listeners.members());
        }
        while let Some(id) = self.working.inbox.new_listeners.pop_first() {
            self.look_through_kept(id, 0);
        }
        loop {
            let (number, id) = *self.working.inbox.offers.first()?;
            let letter = self.working.inbox.kept.get(&number);
            if self.is_ready(id) && letter.is_some_and(|letter| self.matching(id, letter).is_some()) {
                return Some((number, id));
            }
            self.working.inbox.offers.pop_first();
            self.look_through_kept(id, number);
        }
    }

    fn is_ready(&self, id: FrameId) -> bool {
        self.listener(id).is_some() && self.frame(id).children.is_empty()
    }

    fn look_through_kept(&mut self, id: FrameId, from: u64) {
        let inbox = &self.working.inbox;
        let is_wanted = |number| inbox.kept.get(&number).is_some_and(|letter| self.matching(id, letter).is_some());
        if self.is_ready(id)
            && let Some(number) = inbox.kept_by_topic.first(inbox.listeners.topics_of(id), from, is_wanted)
        {
            self.working.inbox.offers.insert((number, id));
        }
    }

    /// Lets a listener that has just become ready take a kept event. Returns whether one did.
    pub fn offer_kept_event(&mut self) -> bool {
        let Some((number, id)) = self.next_offer() else { return false };
        if let Some(letter) = self.working.inbox.take_kept(number)
            && let Some(found) = self.matching(id, &letter)
        {
            self.take_event(id, &letter, found);
        }
        true
    }

    /// Makes a listener known, when it begins or is restored.
    pub fn take_up_listener(&mut self, id: FrameId) {
        let held = self.listening_mut(id).map(|listening| listening.held.clone());
        self.working.inbox.held.extend(held.into_iter().flatten());
        let topics = self.topics_of(id).into_iter().map(|(topic, _)| topic).collect();
        self.working.inbox.listeners.insert(id, topics);
        self.working.inbox.new_listeners.insert(id);
    }

    /// The frame is ending. If it is a listener, what it had set aside is there for others again.
    pub fn stop_listening(&mut self, id: FrameId) {
        let Some(listening) = self.listening_mut(id) else { return };
        let held = std::mem::take(&mut listening.held);
        self.working.listeners_changed = true;
        self.working.inbox.listeners.remove(id);
        for number in held {
            self.working.inbox.has_returns |= self.working.inbox.held.remove(&number);
        }
    }

    /// Drops the broadcasts that were kept for a listener which has ended since.
    pub(super) fn discard_unwanted_broadcasts(&mut self) {
        let unwanted = self.working.inbox.kept.values().filter(|letter| !self.is_awaited(letter));
        for number in unwanted.map(|letter| letter.number).collect::<Vec<_>>() {
            self.working.inbox.take_kept(number);
            self.working.effects.discarded.push(number);
        }
    }

    /// Consumes an event, or sets it aside while the listener could still time out with nothing to show for it.
    pub(super) fn claim_event(&mut self, id: FrameId, letter: &Letter, is_for_good: bool) {
        let Some(listening) = self.listening_mut(id) else { return };
        listening.held.push(letter.number);
        let claimed = if is_for_good { std::mem::take(&mut listening.held) } else { Vec::new() };
        if !is_for_good {
            self.working.inbox.held.insert(letter.number);
            self.keep(letter.clone());
        }
        for number in claimed {
            self.consume(number);
            self.working.inbox.held.remove(&number);
            let set_aside = self.working.inbox.take_kept(number);
            if let Some(event) =
                if number == letter.number { Some(letter) } else { set_aside.as_ref() }.and_then(event_of)
            {
                self.record(id, Happening::EventConsumed, Some(&event.summary()));
            }
        }
    }
}
