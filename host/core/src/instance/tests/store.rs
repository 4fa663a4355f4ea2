//! What a store holds for one instance, and what must be true of it after every commit.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::*;
use crate::event::Topic;

pub struct Stored {
    pub definition: Arc<Definition>,
    pub state: Vec<u8>,
    pub parts: BTreeMap<u64, Vec<u8>>,
    pub status: Status,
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
    if let Message::Event(event) | Message::Broadcast { event, .. } = message { Some(event.identity()) } else { None }
}

impl Stored {
    pub fn new(definition: Arc<Definition>) -> Self {
        Self {
            definition,
            state: Vec::new(),
            parts: BTreeMap::new(),
            status: Status::Pending,
            wake_at: None,
            history: Vec::new(),
            inbox: BTreeMap::new(),
            next_letter: 0,
            seen: BTreeSet::new(),
            topics: BTreeSet::new(),
            saves: Vec::new(),
        }
    }

    pub fn post(&mut self, message: Message, at: Time) {
        if event_identity(&message).is_none_or(|identity| self.seen.insert(identity)) {
            let message = crate::saved::decode(&crate::saved::encode(&message)).unwrap();
            self.inbox.insert(self.next_letter, Letter { number: self.next_letter, at, message });
            self.next_letter += 1;
        }
    }

    /// Applies what concerns this instance alone, and returns the rest.
    pub fn commit(&mut self, save: Save) -> Effects {
        let Save { state, parts, status, wake_at, mut effects, .. } = save;
        self.saves.push(state.len() + parts.added.iter().map(|(_, bytes)| bytes.len()).sum::<usize>());
        (self.state, self.status, self.wake_at) = (state, status, wake_at);
        parts.added.into_iter().for_each(|(id, bytes)| assert!(self.parts.insert(id, bytes).is_none()));
        parts.removed.iter().for_each(|id| assert!(self.parts.remove(id).is_some()));
        self.history.append(&mut effects.history);
        for number in &effects.consumed {
            self.inbox.remove(number);
        }
        for number in &effects.discarded {
            let letter = self.inbox.remove(number).expect("a letter is discarded once");
            event_identity(&letter.message).map(|identity| self.seen.remove(&identity));
        }
        effects.unsubscribed.iter().for_each(|topic| assert!(self.topics.remove(topic)));
        self.topics.extend(effects.subscribed.iter().map(|(topic, _)| *topic));
        effects
    }

    pub fn part_list(&self) -> Vec<(u64, Vec<u8>)> {
        self.parts.clone().into_iter().collect()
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
        let turn = instance.turn(now);
        assert!(turn.exists(call.frame), "{} was called before a save", call.task);
        assert!(
            matches!(&turn.frame(call.frame).phase, Phase::Calling { input, outside: true } if *input == call.input)
        );
        assert_eq!(turn.key(call.frame), call.key);
    }
}
