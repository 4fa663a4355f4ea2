//! Events that a `listen` has taken from the inbox, and that its code has dropped unread.

use std::collections::{BTreeMap, BTreeSet};

use super::Event;
use super::command::Json;
use super::filter::Filter;

/// Stands for the step that took an event before a restart, and is below all of this body's.
const BEFORE_RESTART: u32 = 0;

#[derive(Default)]
pub(super) struct Listeners {
    /// Every step that was a listen, since its news can come after it is dropped.
    steps: BTreeSet<u32>,
    /// Those that the code still holds.
    held: BTreeMap<u32, Filter>,
    /// For each listen that was handed another's event, the step that took that from the inbox.
    takers: BTreeMap<u32, u32>,
    /// In the order of the steps that took them.
    unread: Vec<Unread>,
}

pub(super) struct Unread {
    step: u32,
    event: Event,
    pub output: Json,
}

impl Unread {
    fn new(step: u32, output: Json) -> Option<Self> {
        Some(Self { step, event: serde_json::from_str(output.get()).ok()?, output })
    }
}

impl Listeners {
    /// Keeps the events that the body before a restart left unread.
    pub fn inherit(&mut self, events: Vec<Json>) {
        self.unread.extend(events.into_iter().filter_map(|event| Unread::new(BEFORE_RESTART, event)));
    }

    pub fn add(&mut self, step: u32, filter: Filter) {
        self.steps.insert(step);
        self.held.insert(step, filter);
    }

    pub fn release(&mut self, step: u32) {
        self.held.remove(&step);
    }

    pub fn is_listen(&self, step: u32) -> bool {
        self.steps.contains(&step)
    }

    /// The step that took the event which this one holds.
    pub fn taker_for(&self, step: u32) -> u32 {
        self.takers.get(&step).copied().unwrap_or(step)
    }

    /// The event keeps its place in the order, in case the heir is dropped too.
    pub fn pass_on(&mut self, unread: Unread, heir: u32) -> Json {
        self.takers.insert(heir, unread.step);
        unread.output
    }

    /// The output of a step as an event, if the step was a listen.
    pub fn event_of(&self, step: u32, output: Json) -> Option<Unread> {
        self.steps.get(&step)?;
        Unread::new(step, output)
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

    pub fn take_all(&mut self) -> impl Iterator<Item = Json> {
        self.unread.drain(..).map(|unread| unread.output)
    }
}
