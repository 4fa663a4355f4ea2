//! `hideData`: which inputs and outputs stay out of history.
//!
//! Hidden data stays hidden in the tasks that it passes through, until a call or an event replaces it.

use super::moment::Moment;
use super::state::{FrameId, Phase};
use crate::definition::TaskKind;
use crate::history::{self, Happening, with_member};
use crate::{Problem, Value};

fn concealed(event: Happening, data: &Value) -> Option<Value> {
    match (event, event.payload()) {
        (Happening::Started | Happening::Completed | Happening::Restarted, _) => Some(history::hidden()),
        // Its text may quote the data.
        (Happening::Faulted | Happening::Suspended, _) => Some(Problem::try_from(data.clone()).ok()?.brief().into()),
        (_, Some(payload)) if data.get(payload).is_some() => Some(with_member(data, payload, history::hidden())),
        _ => None,
    }
}

impl Moment<'_> {
    fn may_hide(&self) -> bool {
        self.definition.hides_data || self.state.hides_input
    }

    fn is_marked(&self, id: FrameId) -> bool {
        self.lineage(id).any(|(_, frame)| self.definition[frame.task].hides_data)
    }

    pub fn hides_input(&self, id: FrameId) -> bool {
        self.may_hide() && (self.frame(id).has_hidden_data || self.is_marked(id))
    }

    pub fn hides_output(&self, id: FrameId) -> bool {
        if !self.may_hide() {
            return false;
        }
        let frame = self.frame(id);
        let is_fresh = match (&frame.phase, &self.task(id).kind) {
            (Phase::Calling { .. } | Phase::AwaitingChild { .. }, _) => true,
            (Phase::Listening(_), TaskKind::Listen(listen)) => listen.foreach.is_none(),
            _ => false,
        };
        self.is_marked(id) || frame.has_hidden_data && !is_fresh
    }

    /// A frame below this one has returned.
    pub fn take_secrecy(&mut self, id: FrameId, is_hidden: bool) {
        let frame = self.frame(id);
        let passes_it_on = matches!(frame.phase, Phase::InSequence(_));
        if frame.has_hidden_data != is_hidden && (is_hidden || passes_it_on) {
            self.frame_mut(id).has_hidden_data = is_hidden;
        }
    }

    /// What history gets in place of `data`, if that is hidden.
    pub fn concealed(&self, id: FrameId, event: Happening, data: &Value) -> Option<Value> {
        let is_hidden = match event {
            _ if !self.may_hide() => false,
            Happening::Started if matches!(self.task(id).kind, TaskKind::Delay(_)) => false,
            Happening::Completed | Happening::EventConsumed => self.hides_output(id),
            _ => self.hides_input(id),
        };
        is_hidden.then(|| concealed(event, data)).flatten()
    }

    pub fn concealed_for_instance(&self, event: Happening, data: &Value) -> Option<Value> {
        let is_hidden = match event {
            _ if !self.may_hide() => false,
            _ if self.definition[crate::definition::Definition::ROOT].hides_data => true,
            Happening::Started => self.state.hides_input,
            Happening::Completed => self.working.hides_end,
            // Nothing tells whether it quotes hidden data, or is for a task that hides its own.
            _ => true,
        };
        is_hidden.then(|| concealed(event, data)).flatten()
    }
}
