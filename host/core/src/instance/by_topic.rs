//! An index that leads from an event to its listeners and back, so that a wide fork need not ask each of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::event::Topic;

/// Members that each have some topics.
pub(super) struct ByTopic<K> {
    topics: BTreeMap<K, Vec<Topic>>,
    members: BTreeSet<(Topic, K)>,
    /// Topics that have gained or lost a member, once someone has asked for them.
    changed: Option<BTreeSet<Topic>>,
}

impl<K> Default for ByTopic<K> {
    fn default() -> Self {
        Self { topics: BTreeMap::new(), members: BTreeSet::new(), changed: None }
    }
}

impl<K: Copy + Ord> ByTopic<K> {
    pub fn insert(&mut self, member: K, topics: Vec<Topic>) {
        self.remove(member);
        self.members.extend(topics.iter().map(|topic| (*topic, member)));
        if let Some(changed) = &mut self.changed {
            changed.extend(&topics);
        }
        self.topics.insert(member, topics);
    }

    pub fn remove(&mut self, member: K) {
        for topic in self.topics.remove(&member).unwrap_or_default() {
            self.members.remove(&(topic, member));
            if let Some(changed) = &mut self.changed {
                changed.insert(topic);
            }
        }
    }

    /// The topics whose members have changed since the last call; nothing at the first.
    pub fn take_changed(&mut self) -> Option<BTreeSet<Topic>> {
        self.changed.replace(BTreeSet::new())
    }

    pub fn members(&self) -> impl Iterator<Item = K> {
        self.topics.keys().copied()
    }

    pub fn topics_of(&self, member: K) -> &[Topic] {
        self.topics.get(&member).map_or(&[], Vec::as_slice)
    }

    /// The least member, from `from` on, that has one of `topics` and is `wanted`.
    pub fn first(&self, topics: &[Topic], from: K, wanted: impl Fn(K) -> bool) -> Option<K> {
        let first_under = |topic: &Topic| {
            let members = self.members.range((*topic, from)..).take_while(|(under, _)| under == topic);
            members.map(|(_, member)| *member).find(|member| wanted(*member))
        };
        topics.iter().filter_map(first_under).min()
    }
}
