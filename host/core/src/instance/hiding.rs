//! `hideData`: which inputs and outputs stay out of history, and which errors out of views.
//!
//! Hidden data stays hidden in the tasks that it passes through, until a call or an event replaces it.

use super::identity::End;
use super::moment::Moment;
use super::snapshot::Snapshot;
use super::state::{FrameId, Phase, Tree};
use crate::definition::{Definition, TaskKind};
use crate::history::{self, Happening, with_member};
use crate::{Problem, Value};

fn concealed(event: Happening, data: &Value) -> Option<Value> {
    match (event, event.payload()) {
        (Happening::Started | Happening::Completed | Happening::Restarted | Happening::Progress, _) => {
            Some(history::hidden())
        }
        // Its text may quote the data.
        (Happening::Faulted | Happening::Suspended, _) => Some(Problem::try_from(data.clone()).ok()?.brief().into()),
        (_, Some(payload)) if data.get(payload).is_some() => Some(with_member(data, payload, history::hidden())),
        _ => None,
    }
}

impl Tree {
    fn is_marked(&self, id: FrameId, definition: &Definition) -> bool {
        self.lineage(id).any(|(_, frame)| definition[frame.task].hides_data)
    }

    pub fn hides_input(&self, id: FrameId, definition: &Definition) -> bool {
        self.frames[&id].has_hidden_data || self.is_marked(id, definition)
    }
}

impl Snapshot {
    /// The error that ended or suspended it, with no detail if that may quote hidden data.
    pub fn shown_problem(&self) -> Option<Problem> {
        let problem = self.problem()?;
        let is_hidden = self.state.hides_errors && !matches!(self.end(), Some(End::Cancelled(_)));
        Some(if is_hidden { problem.brief() } else { problem.clone() })
    }
}

impl Moment<'_> {
    pub fn may_hide(&self) -> bool {
        self.definition.hides_data || self.state.hides_input
    }

    pub fn hides_input(&self, id: FrameId) -> bool {
        self.may_hide() && self.state.tree.hides_input(id, self.definition)
    }

    /// An error arises in this frame.
    pub fn note_secrecy_of_error(&mut self, id: FrameId) {
        self.state.hides_errors |= self.state.hides_context || self.hides_input(id);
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
        self.state.tree.is_marked(id, self.definition) || frame.has_hidden_data && !is_fresh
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
            _ if self.definition[Definition::ROOT].hides_data => true,
            Happening::Started => self.state.hides_input,
            Happening::Completed => self.working.hides_end,
            // Nothing tells whether it quotes hidden data, or is for a task that hides its own.
            _ => true,
        };
        is_hidden.then(|| concealed(event, data)).flatten()
    }
}
