//! Events that nothing takes are filed in the store under their topics, so that they cost nothing until a listener asks.

use super::activity::Listening;
use super::mail::{Letter, Message};
use super::moment::Moment;
use super::state::FrameId;
use crate::event::Topic;
use crate::stored_struct;

/// An instance keeps up to this many events at hand, and up to this much.
const MOST_KEPT: usize = 200;
const MOST_KEPT_BYTES: usize = 512 << 10;

/// What an instance knows of its filed letters.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Filing {
    /// There are no more than this.
    pub count: u64,
    /// The number of the last.
    last: u64,
    /// Those with smaller numbers are in history as unread.
    reported_below: u64,
    /// Some were filed under the topics of another definition.
    pub is_stale: bool,
}

stored_struct!(Filing { 1 count, 2 last, 3 reported_below, 4 is_stale } or default);

/// Filed letters that an instance wants to see.
#[derive(Clone, Debug)]
pub struct Search {
    /// Those under one of these; without any, all.
    pub topics: Option<Vec<Topic>>,
    /// Those after this number.
    pub after: u64,
    /// Absent if they are to be reported as unread.
    listener: Option<FrameId>,
}

impl Moment<'_> {
    pub fn keeps_too_much(&self) -> bool {
        let inbox = &self.working.inbox;
        let loose = inbox.kept.len().saturating_sub(inbox.held.len());
        loose > MOST_KEPT || loose > 0 && inbox.kept_bytes > MOST_KEPT_BYTES
    }

    pub fn owes_reports(&self) -> bool {
        let filing = &self.state.filing;
        filing.count > 0 && filing.reported_below <= filing.last && self.state.final_end().is_some()
    }

    /// To call before a save.
    pub fn file_letters(&mut self) {
        if !self.keeps_too_much() || self.owes_reports() {
            return;
        }
        self.drop_unwanted_letters();
        self.next_offer();
        let inbox = &self.working.inbox;
        // A request is gone soon in any case.
        let is_loose = |letter: &&Letter| {
            !inbox.held.contains(&letter.number) && !matches!(letter.message, Message::Request { .. })
        };
        let loose: Vec<_> = inbox.kept.values().filter(is_loose).map(|letter| letter.number).collect();
        let (Some(&first), Some(&last)) = (loose.first(), loose.last()) else { return };

        let offered: Vec<_> = inbox.offers.iter().map(|(_, id)| *id).collect();
        let busy: Vec<_> = inbox.listeners.members().filter(|id| !self.is_ready(*id)).collect();
        let searchers: Vec<_> = inbox.searchers.iter().copied().collect();
        for id in [offered, busy, searchers].concat() {
            self.search_again(id, first);
        }
        loose.into_iter().for_each(|number| self.file(number));

        self.state.filing.last = self.state.filing.last.max(last);
        if self.state.final_end().is_some() {
            self.state.filing.reported_below = self.state.filing.last + 1;
        }
    }

    fn file(&mut self, number: u64) {
        let inbox = &mut self.working.inbox;
        if !inbox.filed.remove(&number) {
            self.working.effects.filed.push((number, inbox.kept_by_topic.topics_of(number).to_vec()));
            self.state.filing.count += 1;
        }
        inbox.take_kept(number);
    }

    /// A filed letter from this number on may be for the listener.
    pub fn search_again(&mut self, id: FrameId, from: u64) {
        let is_behind = |listening: &Listening| listening.unsearched_from.is_some_and(|earlier| earlier <= from);
        if self.listener(id).is_some_and(|(_, listening)| !is_behind(listening))
            && let Some(listening) = self.listening_mut(id)
        {
            listening.unsearched_from = Some(from);
            self.working.inbox.new_listeners.insert(id);
        }
    }

    /// A letter is about to leave the store.
    pub fn note_removal(&mut self, number: u64) {
        if self.working.inbox.filed.remove(&number) {
            self.state.filing.count = self.state.filing.count.saturating_sub(1);
            self.state.filing.is_stale &= self.state.filing.count > 0;
        }
    }

    pub fn next_search(&mut self) -> Option<Search> {
        if self.owes_reports() {
            return Some(Search {
                topics: None,
                after: self.state.filing.reported_below.saturating_sub(1),
                listener: None,
            });
        }
        if self.state.is_paused() {
            return None;
        }
        loop {
            let id = *self.working.inbox.searchers.first()?;
            let from = self.listener(id).and_then(|(_, listening)| listening.unsearched_from);
            if let Some(from) = from.filter(|_| self.is_ready(id)) {
                let topics = (!self.state.filing.is_stale).then(|| self.working.inbox.listeners.topics_of(id).to_vec());
                return Some(Search { topics, after: from.saturating_sub(1), listener: Some(id) });
            }
            self.working.inbox.searchers.remove(&id);
        }
    }

    pub fn found(&mut self, search: &Search, letters: Vec<Letter>, has_more: bool) {
        let next = letters.last().map(|letter| letter.number + 1).filter(|_| has_more);
        let Some(id) = search.listener else {
            letters.iter().for_each(|letter| _ = self.report_unread(letter));
            self.state.filing.reported_below = next.unwrap_or(self.state.filing.last + 1);
            self.working.must_save = true;
            return;
        };
        let effects = &self.working.effects;
        let is_gone = |number: &u64| effects.consumed.contains(number) || effects.discarded.contains(number);
        let is_wanted = |letter: &&Letter| !is_gone(&letter.number) && self.wants_filed(id, letter);
        let wanted = letters.iter().find(is_wanted).cloned();
        if let Some(listening) = self.listening_mut(id) {
            listening.unsearched_from = wanted.as_ref().map(|letter| letter.number).or(next);
        }
        if let Some(letter) = wanted {
            self.working.inbox.filed.insert(letter.number);
            self.keep(letter);
        }
        self.working.inbox.searchers.remove(&id);
        self.working.inbox.new_listeners.insert(id);
        self.working.changed = true;
    }

    /// A broadcast that was kept for an earlier listener is not for this one, unless it would have been retained.
    fn wants_filed(&self, id: FrameId, letter: &Letter) -> bool {
        let is_earlier =
            || matches!(letter.message, Message::Broadcast { .. }) && letter.at < self.frame(id).started_at;
        self.matching(id, letter).is_some_and(|found| found.is_expected() || !is_earlier())
    }
}
