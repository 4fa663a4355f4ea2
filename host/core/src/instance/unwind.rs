//! Errors and cancellation: how a part of the tree is taken down.

use super::identity::Tie;
use super::mail::Command;
use super::moment::Moment;
use super::state::{Closing, FrameId, Outcome, Phase};
use super::transition::Stop;
use crate::definition::Flow;
use crate::history::Happening;
use crate::{ErrorKind, Problem, Value};

/// Where an error would end up.
#[derive(PartialEq)]
pub(super) enum Destination {
    Handled,
    /// It suspends the instance.
    Operator,
    /// It ends the instance.
    Fault,
}

impl Moment<'_> {
    /// The frame, which has nothing below it, raises an error of its own.
    pub fn fail(&mut self, id: FrameId, problem: Problem) {
        self.fail_after(id, problem, None, None);
    }

    /// `output` is that of a body which completed all the same, and `call_input` that of a failed call.
    pub fn fail_after(
        &mut self,
        id: FrameId,
        problem: Problem,
        output: Option<(Value, Flow)>,
        call_input: Option<Value>,
    ) {
        let problem = problem.at(&self.path(id));
        self.note_secrecy_of_error(id);
        self.record(id, Happening::Faulted, Some(&problem.clone().into()));
        let destination = self.destination(id, &problem);
        let stalled =
            || Phase::Stalled { problem: problem.clone(), output: output.clone(), call_input: call_input.clone() };
        match destination {
            Destination::Handled => {}
            Destination::Operator => return self.stall(id, stalled()),
            Destination::Fault => self.remember_before_fault(id, stalled()),
        }
        self.abandon(id, &problem, output, call_input);
        self.finish(id, Outcome::Faulted(problem));
    }

    /// Keeps what a later compensation or repeat needs of a frame that failed.
    fn abandon(&mut self, id: FrameId, problem: &Problem, output: Option<(Value, Flow)>, call_input: Option<Value>) {
        match (output, call_input) {
            // Its body had its effect, whatever became of the output.
            (Some((output, _)), _) => self.arm(id, output),
            (None, Some(input)) if problem.outcome_is_unknown() => self.outcome_unknown(id, input),
            _ if self.task(id).is_call() => self.leave_key_open(id),
            _ => {}
        }
    }

    /// Looks ahead, because an uncaught defect must stop the instance before anything is undone.
    pub fn destination(&self, id: FrameId, problem: &Problem) -> Destination {
        let mut below = None;
        for (ancestor, frame) in self.lineage(id) {
            if matches!(frame.phase, Phase::Compensating { .. }) {
                return Destination::Operator;
            }
            let catches = below.is_some() && (frame.closing.is_some() || self.would_catch(ancestor, problem));
            let is_for_the_body = below.is_some() && matches!(frame.phase, Phase::InCode(_));
            let catches = catches || is_for_the_body && !problem.is(ErrorKind::Defect);
            if catches || self.definition[frame.task].background {
                return Destination::Handled;
            }
            below = Some(ancestor);
        }
        let suspends = problem.is(ErrorKind::Defect) || self.definition.metadata.suspend_on_fault;
        if suspends { Destination::Operator } else { Destination::Fault }
    }

    pub fn stall(&mut self, id: FrameId, stalled: Phase) {
        self.note_secrecy_of_error(id);
        if let Phase::Stalled { problem, .. } = &stalled {
            self.record_instance(Happening::Suspended, Some(&problem.clone().into()));
        }
        self.hand_compensations_up(id);
        self.stop_listening(id);
        self.working.must_save = true;
        self.frame_mut(id).phase = stalled;
        self.state.suspended = true;
    }

    fn remember_before_fault(&mut self, id: FrameId, stalled: Phase) {
        // For code, it was remembered before the body heard of the error.
        if matches!(self.frame(id).phase, Phase::InCode(_)) {
            return;
        }
        self.state.before_fault = None;
        if self.could_resume_a_fault() && !self.definition.is_code() {
            let mut tree = self.state.tree.clone();
            if let Some(frame) = tree.frames.get_mut(id) {
                frame.phase = stalled;
            }
            self.state.before_fault = Some(Box::new(tree));
        }
    }

    pub fn could_resume_a_fault(&self) -> bool {
        let awaited = self.state.identity.parent.as_ref().is_some_and(|parent| matches!(parent.tie, Tie::Awaits(..)));
        // A compensation in another branch runs on, and must not run twice.
        let undoes = self.state.tree.frames.values().any(|frame| matches!(frame.phase, Phase::Compensating { .. }));
        !awaited && !undoes
    }

    /// Stops everything below a frame, and then lets it meet its fate. A fate already decided stands.
    pub fn wind_up(&mut self, id: FrameId, closing: Closing, stop: Stop) {
        let mut pending = vec![(id, closing)];
        while let Some((id, closing)) = pending.pop() {
            if self.ask_body_to_stop(id, &closing) {
                continue;
            }
            let Some(frame) = self.state.tree.frames.get_mut(id) else { continue };
            if matches!(frame.phase, Phase::Compensating { .. }) {
                continue;
            }
            let is_first_request = frame.closing.is_none();
            frame.closing.get_or_insert(closing);
            pending.extend(frame.children.iter().rev().map(|child| (*child, Closing::Pass(Outcome::Cancelled))));
            match &frame.phase {
                Phase::Calling { .. } => self.stop_call(id, stop),
                Phase::AwaitingChild { id: child } if is_first_request => {
                    let child = child.clone();
                    self.command_child(child, Command::Cancel);
                }
                Phase::AwaitingChild { .. } => {}
                _ if frame.children.is_empty() => self.close(id),
                _ => {}
            }
            self.watch(id);
        }
    }

    /// Everything below a closing frame has stopped.
    pub fn close(&mut self, id: FrameId) {
        let is_root = self.frame(id).parent.is_none();
        if let Phase::Stalled { problem, output, call_input } = self.frame(id).phase.clone() {
            self.abandon(id, &problem, output, call_input);
        }
        match self.frame_mut(id).closing.take() {
            Some(Closing::Complete(output)) => self.complete(id, output),
            Some(Closing::Pass(Outcome::Ended(output))) if is_root => self.complete(id, output),
            Some(Closing::Raise(problem)) => self.fail(id, problem),
            Some(Closing::Pass(outcome)) => {
                match &outcome {
                    _ if matches!(self.frame(id).phase, Phase::New) => {}
                    Outcome::Faulted(problem) => self.record(id, Happening::Faulted, Some(&problem.brief().into())),
                    Outcome::Cancelled => self.record(id, Happening::Cancelled, None),
                    Outcome::Ended(_) | Outcome::Completed(..) => self.record(id, Happening::Completed, None),
                }
                self.finish(id, outcome);
            }
            None => {}
        }
    }
}
