//! What a store holds for one instance, and what must be true of it after every commit.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::*;
use crate::event::Topic;
use crate::saved::{Archive, StoredPart};

pub struct Stored {
    pub definition: Arc<Definition>,
    pub state: Vec<u8>,
    pub parts: BTreeMap<u64, Vec<u8>>,
    pub archive: BTreeMap<u64, Vec<u8>>,
    pub status: Status,
    pub line: Option<Arc<str>>,
    pub labels: Vec<(Arc<str>, Arc<str>)>,
    pub answers: BTreeMap<Uuid, Answer>,
    pub filed: BTreeMap<u64, (Letter, Vec<Topic>)>,
    pub wake_at: Option<Time>,
    pub history: Vec<Entry>,
    pub inbox: BTreeMap<u64, Letter>,
    pub next_letter: u64,
    /// The events that are in the inbox or were consumed.
    seen: BTreeSet<Uuid>,
    pub topics: BTreeSet<Topic>,
    /// The bytes that each save wrote, history aside.
    pub saves: Vec<usize>,
}

fn event_identity(message: &Message) -> Option<Uuid> {
    message.event().map(crate::event::CloudEvent::identity)
}

impl Stored {
    pub fn new(definition: Arc<Definition>) -> Self {
        Self {
            definition,
            state: Vec::new(),
            parts: BTreeMap::new(),
            archive: BTreeMap::new(),
            status: Status::Pending,
            line: None,
            labels: Vec::new(),
            answers: BTreeMap::new(),
            filed: BTreeMap::new(),
            wake_at: None,
            history: Vec::new(),
            inbox: BTreeMap::new(),
            next_letter: 1,
            seen: BTreeSet::new(),
            topics: BTreeSet::new(),
            saves: Vec::new(),
        }
    }

    pub fn post(&mut self, message: Message, at: Time) {
        if event_identity(&message).is_none_or(|identity| self.seen.insert(identity)) {
            let letter = Letter::decode(self.next_letter, at, &message.encode(Some("ada"))).unwrap();
            self.inbox.insert(self.next_letter, letter);
            self.next_letter += 1;
        }
    }

    /// Applies what concerns this instance alone, and returns the rest.
    pub fn commit(&mut self, save: Save) -> Effects {
        let Save { state, parts, status, wake_at, line, labels, mut effects, .. } = save;
        self.saves
            .push(state.len() + parts.added.iter().chain(&parts.archived).map(|(_, bytes)| bytes.len()).sum::<usize>());
        (self.state, self.status, self.wake_at) = (state, status, wake_at);
        (self.line, self.labels) = (line.map(|(name, _)| name), labels);
        parts.removed.iter().for_each(|id| assert!(self.parts.remove(id).is_some()));
        parts.added.into_iter().for_each(|(id, bytes)| assert!(self.parts.insert(id, bytes).is_none()));
        parts.archived.into_iter().for_each(|(id, bytes)| assert!(self.archive.insert(id, bytes).is_none()));
        self.history.append(&mut effects.history);
        self.answers.append(&mut effects.answers);
        for (number, topics) in effects.filed.drain(..) {
            self.filed.insert(number, (self.inbox.remove(&number).expect("a letter is filed once"), topics));
        }
        for number in &effects.consumed {
            self.remove_letter(*number);
        }
        for number in &effects.discarded {
            let letter = self.remove_letter(*number);
            event_identity(&letter.message).map(|identity| self.seen.remove(&identity));
        }
        effects.unsubscribed.iter().for_each(|topic| assert!(self.topics.remove(topic)));
        self.topics.extend(effects.subscribed.iter().map(|(topic, _)| *topic));
        effects
    }

    fn remove_letter(&mut self, number: u64) -> Letter {
        let filed = self.filed.remove(&number).map(|(letter, _)| letter);
        filed.or_else(|| self.inbox.remove(&number)).expect("a letter is removed once")
    }

    /// A short page of what a search finds, and whether there is more.
    pub fn search(&self, search: &Search) -> (Vec<Letter>, bool) {
        let is_under = |topics: &[Topic]| {
            search.topics.as_ref().is_none_or(|wanted| topics.iter().any(|topic| wanted.contains(topic)))
        };
        let mut found = self.filed.range(search.after + 1..).filter(|(_, (_, topics))| is_under(topics));
        let page = found.by_ref().take(16).map(|(_, (letter, _))| letter.clone()).collect();
        (page, found.next().is_some())
    }

    pub fn part_list(&self) -> Vec<StoredPart> {
        let stored = |(id, bytes): (&u64, &Vec<u8>)| {
            let is_archived = bytes.is_empty();
            StoredPart {
                id: *id,
                bytes: if is_archived { &self.archive[id] } else { bytes }.clone().into(),
                is_archived,
            }
        };
        self.parts.iter().map(stored).collect()
    }

    /// Puts whole values in place of cut ones, as far as the archive has them.
    pub fn fill_in(&self, entry: &mut Entry) {
        let mut archive = Archive::default();
        entry.parts().for_each(|part| archive.want(part));
        while let wanted @ [_, ..] = &archive.take_wanted()[..] {
            let found = wanted.iter().filter_map(|id| self.archive.get_key_value(id));
            found.for_each(|(id, bytes)| archive.add(*id, bytes.clone().into()).unwrap());
        }
        entry.fill_in(&archive.into_values());
    }

    pub fn full_history(&self) -> Vec<Entry> {
        let mut history = self.history.clone();
        history.iter_mut().for_each(|entry| self.fill_in(entry));
        history
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::decode(&self.state, &self.part_list()).unwrap()
    }

    pub fn restore(&self, now: Time) -> Instance {
        Instance::restore(self.definition.clone(), self.snapshot(), now).unwrap()
    }

    /// The parts are exactly those referred to, and the subscriptions exactly the listeners'.
    pub fn audit(&self, now: Time) {
        let mut instance = self.restore(now);
        assert_eq!(instance.working.subscribed, self.topics);
        assert!(!self.status.has_ended() || self.topics.is_empty());
        assert_eq!(instance.end().is_some(), self.status.has_ended());
        let referred_to = BTreeSet::from_iter(instance.parts.encode(&mut Value::Null, |_, _| {}).1.removed);
        assert_eq!(referred_to, self.parts.keys().copied().collect());
    }

    /// A restore from here would make this very call again.
    pub fn assert_guards(&self, call: &Call, now: Time) {
        let mut instance = self.restore(now);
        let moment = instance.moment(now);
        assert!(moment.exists(call.frame), "{} was called before a save", call.task);
        assert!(
            matches!(&moment.frame(call.frame).phase, Phase::Calling { input, outside: true, .. } if *input == call.input)
        );
        assert_eq!(moment.key(call.frame), call.key);
    }
}
