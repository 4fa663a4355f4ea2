//! Code: a workflow whose body is a function in a sandbox.
//!
//! In each *round* the body is handed news and answers with commands. A command opens a *step*, which is an ordinary
//! frame below the *stretch* of code that asked for it. The rounds are kept as the instance's *past*, so that a body
//! which is no longer in memory can be handed them again.

mod adopting;
mod commands;
mod mark;
mod past;
mod replay;
mod steps;
mod unread;

use std::collections::BTreeMap;

use foldhash::HashMap;
use uuid::Uuid;

pub(crate) use self::past::Past;
pub use self::past::Round;
use super::{Progress, Progressed};
use crate::definition::CodePart;
use crate::history::Happening;
use crate::instance::keys::derive;
use crate::instance::moment::Moment;
use crate::instance::state::{Closing, FrameId, Outcome, Phase};
use crate::{Value, stored_struct};

/// The number of the stretch that is the workflow's function.
const MAIN: u32 = 0;

/// The state of a stretch of code.
#[derive(Clone, Default)]
pub(crate) struct Stretch {
    /// What the body calls it.
    number: u32,
    /// It was told to stop, and this is its fate once it has.
    fate: Option<Closing>,
    /// The body is done with it.
    has_ended: bool,
    /// In a block: how often each step was asked for.
    counts: BTreeMap<Uuid, u32>,
}

stored_struct!(Stretch { 1 number, 2 fate, 3 has_ended, 4 counts });

/// The frames under way, by the body's numbers.
#[derive(Default)]
pub(crate) struct CodeIndex {
    steps: HashMap<u32, FrameId>,
    stretches: HashMap<u32, FrameId>,
}

fn number(object: &Value, name: &str) -> Option<u32> {
    object.get(name)?.as_integer()?.try_into().ok()
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

impl Moment<'_> {
    pub(super) fn begin_code(&mut self, id: FrameId, part: CodePart) -> Progressed {
        let input = self.frame(id).input().clone();
        let of_step = |name| self.state.tree.step_of(id).and_then(|step| number(step, name)).unwrap_or_default();
        let number = match part {
            CodePart::Main => MAIN,
            CodePart::Block => of_step("step"),
            CodePart::Undo => of_step("undo"),
        };
        if part == CodePart::Main {
            self.begin_past(id, input);
        } else {
            let attempt = self.attempt(id).into();
            self.tell([("is", "run".into()), ("stretch", number.into()), ("attempt", attempt), ("input", input)]);
        }
        self.frame_mut(id).phase = Phase::InCode(Box::new(Stretch { number, ..Stretch::default() }));
        self.working.code.stretches.insert(number, id);
        Ok(Progress::Pending)
    }

    fn begin_past(&mut self, id: FrameId, input: Value) {
        let former = self.state.tree.past.take();
        if former.is_some() {
            self.record_instance(Happening::Restarted, Some(&input));
            // Their handlers were closures of the former body.
            self.state.tree.armed = Default::default();
        }
        self.state.tree.past = Some(Box::new(Past::new(derive(self.state.identity.run, "code", [id.0, 0]))));
        let code = self.definition.metadata.code.as_ref();
        let start = [
            ("is", "start".into()),
            ("component", code.map(|code| code.component.clone()).into()),
            ("workflow", code.map(|code| code.workflow.clone()).into()),
            ("id", self.state.identity.id.clone().into()),
            ("input", input),
        ];
        let unread = former.map(|past| past.unread).filter(|events| !events.is_empty());
        self.tell(start.into_iter().chain(unread.map(|events| ("unread", events.into()))));
    }

    fn tell(&mut self, news: impl IntoIterator<Item = (&'static str, Value)>) {
        if let Some(past) = &mut self.state.tree.past {
            past.news.push(Value::object(news));
        }
    }

    pub fn has_news_for_the_body(&self) -> bool {
        let has_news = self.state.tree.past.as_ref().is_some_and(|past| !past.news.is_empty());
        has_news
            && self
                .working
                .code
                .stretches
                .values()
                .any(|id| self.stretch(*id).is_some_and(|stretch| !stretch.has_ended))
    }

    pub fn next_round(&self) -> Option<Round> {
        let is_due = self.has_news_for_the_body() && self.state.tree.agenda.is_empty() && !self.state.is_paused();
        self.state.tree.past.as_ref().filter(|_| is_due).map(|past| past.next_round(self.now))
    }

    fn stretch(&self, id: FrameId) -> Option<&Stretch> {
        if let Phase::InCode(stretch) = &self.state.tree.frames.get(&id)?.phase { Some(stretch) } else { None }
    }

    fn stretch_mut(&mut self, id: FrameId) -> Option<&mut Stretch> {
        if let Phase::InCode(stretch) = &mut self.frame_mut(id).phase { Some(stretch) } else { None }
    }

    pub(super) fn step_ended(&mut self, step: u32, outcome: Outcome) -> Progress {
        let step = ("step", step.into());
        match outcome {
            Outcome::Completed(output, _) | Outcome::Ended(output) => {
                self.tell([("is", "done".into()), step, ("output", output)])
            }
            Outcome::Faulted(problem) => self.tell([("is", "failed".into()), step, ("error", problem.variable())]),
            Outcome::Cancelled => self.tell([("is", "cancelled".into()), step]),
        }
        Progress::Pending
    }

    /// A stretch stops its own steps, so that it can clean up. Returns whether the frame is one that has yet to.
    pub fn ask_body_to_stop(&mut self, id: FrameId, fate: &Closing) -> bool {
        let has_begun = self.state.tree.past.as_ref().is_some_and(|past| past.count > 0);
        let Some(stretch) = self.stretch(id).filter(|stretch| !stretch.has_ended && has_begun) else { return false };
        if stretch.fate.is_none() {
            self.tell([("is", "cancel".into()), ("stretch", stretch.number.into())]);
            if let Some(stretch) = self.stretch_mut(id) {
                stretch.fate = Some(fate.clone());
            }
        }
        true
    }

    /// Makes a frame known by its number, when it begins or is restored.
    pub fn index_step(&mut self, id: FrameId) {
        if let Some(stretch) = self.stretch(id) {
            self.working.code.stretches.insert(stretch.number, id);
        }
        if self.is_a_step(id) {
            self.working.code.steps.insert(self.frame(id).ordinal, id);
        }
    }

    fn is_a_step(&self, id: FrameId) -> bool {
        self.definition.is_code() && self.frame(id).parent.is_some_and(|parent| self.stretch(parent).is_some())
    }

    /// The frame is ending. A step that failed is kept as it stood, in case the body lets the error through.
    pub fn note_end_of_step(&mut self, id: FrameId, outcome: &Outcome) {
        if let Some(stretch) = self.stretch(id) {
            self.working.code.stretches.remove(&stretch.number.clone());
        }
        if !self.is_a_step(id) {
            return;
        }
        self.working.code.steps.remove(&self.frame(id).ordinal.clone());
        if let Outcome::Faulted(problem) = outcome {
            let mut frame = self.frame(id).clone();
            frame.phase = Phase::Stalled { problem: problem.clone(), output: None, call_input: self.call_input(id) };
            frame.closing = None;
            frame.requests = Default::default();
            frame.links = Default::default();
            if let Some(past) = &mut self.state.tree.past {
                past.failed.push((id, frame));
            }
        }
    }
}
