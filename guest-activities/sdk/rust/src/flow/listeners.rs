//! Events that a `listen` has taken from the inbox, and that its code has dropped unread.

use std::collections::{BTreeMap, BTreeSet};

use super::Event;
use super::command::Json;
use super::filter::Filter;

#[derive(Default)]
pub(super) struct Listeners {
    /// Every step that was a listen, since its news can come after it is dropped.
    steps: BTreeSet<u32>,
    /// Those that the code still holds.
    held: BTreeMap<u32, Filter>,
    /// In the order of the steps that took them.
    unread: Vec<Unread>,
}

pub(super) struct Unread {
    step: u32,
    event: Event,
    pub output: Json,
}

impl Listeners {
    pub fn add(&mut self, step: u32, filter: Filter) {
        self.steps.insert(step);
        self.held.insert(step, filter);
    }

    pub fn release(&mut self, step: u32) {
        self.held.remove(&step);
    }

    /// The output of a step as an event, if the step was a listen.
    pub fn event_of(&self, step: u32, output: Json) -> Option<Unread> {
        self.steps.get(&step)?;
        Some(Unread { step, event: serde_json::from_str(output.get()).ok()?, output })
    }

    /// The steps that would take the event, the oldest first.
    pub fn selecting(&self, unread: &Unread) -> impl Iterator<Item = u32> {
        self.held.iter().filter(|(_, filter)| filter.selects(&unread.event)).map(|(step, _)| *step)
    }

    pub fn keep(&mut self, unread: Unread) {
        let index = self.unread.partition_point(|other| other.step <= unread.step);
        self.unread.insert(index, unread);
    }

    pub fn take(&mut self, filter: &Filter) -> Option<Json> {
        let index = self.unread.iter().position(|unread| filter.selects(&unread.event))?;
        Some(self.unread.remove(index).output)
    }

    /// The host has no way to take them back, so history at least names them.
    pub fn give_up(&mut self) {
        for Unread { event, .. } in self.unread.drain(..) {
            crate::log::warn(format!(
                "the event `{}` of type `{}` is lost: a `listen` took it, and was dropped before it was read",
                event.id, event.event_type
            ));
        }
    }
}
