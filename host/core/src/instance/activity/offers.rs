//! Which listener gets which event, and when an event leaves the inbox.

use crate::event::{Router, Topic};
use crate::history::Happening;
use crate::instance::identity::traceparent;
use crate::instance::mail::{Letter, Message};
use crate::instance::moment::Moment;
use crate::instance::state::FrameId;
use crate::instance::transition::Host;

impl Moment<'_> {
    fn topics_of_letter(&self, letter: &Letter) -> Vec<Topic> {
        let router = self.working.router.get_or_init(|| Router::of(self.definition));
        let routes = letter.message.event().into_iter().flat_map(|event| router.routes(event, self.now));
        routes.map(|route| route.topic).collect()
    }

    /// The first listener that wants this letter, among those that `counts`.
    fn listener_for(&self, letter: &Letter, counts: impl Fn(FrameId) -> bool) -> Option<FrameId> {
        let wants = |id| counts(id) && self.matching(id, letter).is_some();
        self.working.inbox.listeners.first(&self.topics_of_letter(letter), FrameId(0), wants)
    }

    /// Whether a listener may take this event later. A broadcast is only for those that listen already.
    fn is_awaited(&self, letter: &Letter) -> bool {
        match letter.message {
            Message::Event(_) => true,
            _ if self.working.inbox.held.contains(&letter.number) => true,
            Message::Request { .. } => self.is_in_time(letter),
            Message::Callback { link, .. } => self.working.links.contains_key(&link),
            _ => self.listener_for(letter, |_| true).is_some(),
        }
    }

    /// Whether this is an event that no listener can take now, and that one may take later.
    pub fn must_keep(&self, letter: &Letter) -> bool {
        letter.message.event().is_some()
            && !self.definition.keeps_a_schedule()
            && self.listener_for(letter, |id| self.is_ready(id)).is_none()
            && self.is_awaited(letter)
    }

    pub fn keep(&mut self, letter: Letter) {
        let topics = self.topics_of_letter(&letter);
        self.state.kept_below = self.state.kept_below.max(letter.number.saturating_add(1));
        let inbox = &mut self.working.inbox;
        let is_request = matches!(letter.message, Message::Request { .. });
        inbox.take_kept(letter.number);
        inbox.kept_by_topic.insert(letter.number, topics);
        inbox.kept_bytes += letter.bytes();
        inbox.kept.insert(letter.number, letter);
        // A letter that was found is about to be taken.
        self.working.must_save |= !is_request && self.keeps_too_much() && self.working.inbox.filed.is_empty();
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
        let Some(event) = letter.message.event().filter(|_| self.definition.keeps_a_schedule()) else {
            return self.drop_letter(&letter);
        };
        self.working.effects.discarded.push(letter.number);
        self.working.must_save = true;
        self.schedule_event(event, host);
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

    pub fn is_ready(&self, id: FrameId) -> bool {
        self.listener(id).is_some() && self.frame(id).children.is_empty()
    }

    fn look_through_kept(&mut self, id: FrameId, from: u64) {
        let Some((_, listening)) = self.listener(id).filter(|_| self.is_ready(id)) else { return };
        let inbox = &self.working.inbox;
        let is_wanted = |number| inbox.kept.get(&number).is_some_and(|letter| self.matching(id, letter).is_some());
        let first = inbox.kept_by_topic.first(inbox.listeners.topics_of(id), from, is_wanted);
        let unsearched_from = listening.unsearched_from;
        if unsearched_from.is_some_and(|unsearched| first.is_none_or(|first| first > unsearched)) {
            self.working.inbox.searchers.insert(id);
        } else if let Some(number) = first {
            self.working.inbox.offers.insert((number, id));
        }
    }

    /// Lets a listener take what [`next_offer`](Self::next_offer) found.
    pub fn offer_kept_event(&mut self, number: u64, id: FrameId) {
        if let Some(letter) = self.working.inbox.take_kept(number)
            && let Some(found) = self.matching(id, &letter)
        {
            self.take_event(id, &letter, found);
        }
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
        held.into_iter().for_each(|number| self.give_back(number));
    }

    /// A letter that was set aside is there for every listener again.
    pub fn give_back(&mut self, number: u64) {
        self.working.inbox.has_returns |= self.working.inbox.held.remove(&number);
        if self.state.filing.count > 0 {
            let listeners: Vec<_> = self.working.inbox.listeners.members().collect();
            listeners.into_iter().for_each(|id| self.search_again(id, number));
        }
    }

    /// Drops the requests whose time is over, and what was kept for a listener or link that has ended since.
    pub fn drop_unwanted_letters(&mut self) {
        let unwanted = self.working.inbox.kept.values().filter(|letter| !self.is_awaited(letter));
        for number in unwanted.map(|letter| letter.number).collect::<Vec<_>>() {
            let Some(letter) = self.working.inbox.take_kept(number) else { continue };
            // A fault may be resumed, which opens its links again.
            if matches!(letter.message, Message::Callback { .. }) && self.state.end.is_some() {
                self.keep(letter);
            } else {
                self.drop_letter(&letter);
            }
        }
    }

    /// Consumes an event, or sets it aside while the listener could still time out with nothing to show for it.
    pub(super) fn claim_event(&mut self, id: FrameId, letter: &Letter, is_for_good: bool) {
        let Some(listening) = self.listening_mut(id) else { return };
        // A request cannot wait for the rest of a set, since its deadline may pass.
        if !is_for_good && !matches!(letter.message, Message::Request { .. }) {
            listening.held.push(letter.number);
            self.working.inbox.held.insert(letter.number);
            return self.keep(letter.clone());
        }
        let set_aside = if is_for_good { std::mem::take(&mut listening.held) } else { Vec::new() };
        for number in set_aside {
            self.working.inbox.held.remove(&number);
            match self.working.inbox.take_kept(number) {
                Some(letter) => self.consume_event(id, &letter),
                None => self.consume(number),
            }
        }
        self.consume_event(id, letter);
    }

    fn consume_event(&mut self, id: FrameId, letter: &Letter) {
        let Some(event) = letter.message.event() else { return };
        self.consume(letter.number);
        self.record(id, Happening::EventConsumed, Some(&event.summary()));
        self.credit(letter);
        if self.state.identity.trace.is_none() {
            self.state.identity.trace = traceparent(event.text("traceparent"));
        }
        match letter.message {
            Message::Request { deadline, .. } => self.open_request(id, event, deadline),
            Message::Callback { link, .. } => self.close_link(link),
            _ => {}
        }
    }
}
