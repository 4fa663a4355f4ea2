//! Cancel, terminate, suspend and resume.

use std::sync::Arc;

use super::identity::End;
use super::mail::{Command, Message};
use super::moment::Moment;
use super::state::{Closing, Frame, FrameId, Outcome, Phase, Step};
use super::transition::Stop;
use crate::history::Happening;
use crate::{ErrorKind, Problem};

impl Moment<'_> {
    pub fn obey_commands(&mut self) {
        while let Some(letter) = self.working.inbox.commands.pop_front() {
            self.working.effects.discarded.push(letter.number);
            self.working.must_save = true;
            let first_entry = self.working.effects.history.len();
            match letter.message {
                Message::Admitted => self.admit(),
                Message::Command(command) => self.obey(command),
                Message::Redeployed => self.state.suspended_by = None,
                _ => {}
            }
            let caused = self.working.effects.history[first_entry..].iter_mut();
            caused.filter(|entry| entry.task.is_none()).for_each(|entry| entry.by.clone_from(&letter.by));
        }
    }

    fn obey(&mut self, command: Command) {
        self.state.suspended_by.take_if(|_| command != Command::Suspend);
        match command {
            Command::Resume { .. } => self.resume(command),
            _ if self.state.final_end().is_some() => {}
            Command::Cancel => self.cancel(),
            Command::Terminate => self.terminate(),
            Command::Suspend => self.suspend(),
        }
    }

    pub fn command_child(&mut self, child: Arc<str>, command: Command) {
        self.send(child, Message::Command(command));
    }

    fn command_children(&mut self, command: Command) {
        self.command_children_where(command, |_| true);
    }

    fn command_children_where(&mut self, command: Command, wanted: impl Fn(&Frame) -> bool) {
        for id in self.frames_where(wanted) {
            if let Phase::AwaitingChild { id: child } = &self.frame(id).phase {
                self.command_child(child.clone(), command);
            }
        }
    }

    fn cancel(&mut self) {
        self.record_instance(Happening::CancelRequested, None);
        self.state.suspended = false;
        self.state.hold = None;
        // A child that was cancelled before may since have been suspended.
        self.command_children_where(Command::Cancel, |frame| frame.closing.is_some());
        if let Some(&root) = self.frames_where(|frame| frame.parent.is_none()).first() {
            self.wind_up(root, Closing::Pass(Outcome::Cancelled), Stop::IfQueued);
        }
        // What is left standing is compensation, which a cancel wants finished.
        self.command_children_where(Command::Resume { latest: false }, |frame| frame.closing.is_none());
        self.restart_stalled();
    }

    fn terminate(&mut self) {
        self.command_children(Command::Terminate);
        let in_flight = std::mem::take(&mut self.working.in_flight);
        self.working.stops.extend(in_flight.keys().map(|id| (*id, Stop::Interrupt)));
        let unreleased = std::mem::take(&mut self.working.unreleased);
        for id in self.frames_where(|frame| matches!(frame.phase, Phase::Calling { outside: true, .. })) {
            if in_flight.contains_key(&id) || unreleased.contains(&id) {
                self.record(id, Happening::OutcomeUnknown, None);
                self.doubt_key(id);
            }
        }
        self.skip_compensation();
        for id in self.frames_where(|_| true) {
            self.salvage_keys(id);
            self.close_links(id, |_| true);
            self.leave_requests_unanswered(id);
            self.stop_listening(id);
        }
        self.working.listeners_changed = true;
        self.state.suspended = false;
        self.state.end = Some(End::Cancelled(Problem::new(ErrorKind::Cancelled, "the instance was terminated")));
        self.announce_end();
    }

    pub fn suspend(&mut self) {
        self.command_children(Command::Suspend);
        if !std::mem::replace(&mut self.state.suspended, true) {
            self.record_instance(Happening::Suspended, None);
        }
    }

    /// Stops at the first task under way, as if it had raised `problem`.
    pub fn suspend_with(&mut self, problem: Problem) {
        self.state.strikes = 0;
        self.working.must_save = true;
        let Some(id) = self.working.unreleased.pop_first() else {
            (self.state.suspended, self.state.suspended_by) = (true, Some(problem.clone()));
            return self.record_instance(Happening::Suspended, Some(&problem.into()));
        };
        self.stall_call(id, problem);
    }

    pub fn stall_call(&mut self, id: FrameId, problem: Problem) {
        self.end_put_off(id);
        let call_input = self.call_input(id);
        let problem = problem.at(&self.path(id));
        self.stall(id, Phase::Stalled { problem, output: None, call_input });
    }

    fn resume(&mut self, command: Command) {
        if self.state.final_end().is_some() {
            let Some(tree) = self.state.before_fault.take() else { return };
            self.state.tree = *tree;
            self.state.end = None;
            self.state.suspended = true;
            self.working.listeners_changed = true;
            self.take_up_frames();
            self.working.replays = self.topics();
            self.reopen_links();
            self.join_queue();
        }
        self.command_children(command);
        if std::mem::take(&mut self.state.suspended) {
            self.record_instance(Happening::Resumed, None);
            self.repeat_defective_calls();
            self.restart_stalled();
            self.restart_retry_clocks();
        }
    }

    /// Calls in other branches may have hit the same defect. They too get to run the mended component.
    fn repeat_defective_calls(&mut self) {
        let (frames, unreleased) = (&self.state.tree.frames, &mut self.working.unreleased);
        self.state.tree.agenda.retain(|step| match step {
            Step::Settle(id, Err(problem)) if problem.is(ErrorKind::Defect) => {
                let is_call = frames.get(id).is_some_and(|frame| matches!(frame.phase, Phase::Calling { .. }));
                !(is_call && unreleased.insert(*id))
            }
            _ => true,
        });
    }

    fn restart_stalled(&mut self) {
        for id in self.frames_where(|frame| matches!(frame.phase, Phase::Stalled { .. } | Phase::Suspended)) {
            let frame = self.frame_mut(id);
            frame.deadline = None;
            match std::mem::replace(&mut frame.phase, Phase::New) {
                Phase::Stalled { output: Some((output, flow)), .. } => self.complete_with(id, output, flow),
                Phase::Stalled { .. } => {
                    frame.shaped_input = None;
                    self.rewind_keys(id);
                    self.state.tree.agenda.push_back(Step::Enter(id));
                }
                _ => self.complete(id, self.frame(id).input().clone()),
            }
        }
    }

    /// Rebuilds what is not saved from frames that were.
    pub fn take_up_frames(&mut self) {
        let settled = self.state.tree.agenda.iter().filter_map(|step| match step {
            Step::Settle(id, _) => Some(*id),
            _ => None,
        });
        let settled: std::collections::BTreeSet<_> = settled.collect();
        for id in self.frames_where(|_| true) {
            match self.frame(id).phase {
                Phase::Calling { .. } if !settled.contains(&id) => self.repeat_call(id),
                Phase::Listening(_) => self.take_up_listener(id),
                _ => {}
            }
            self.index_links(id);
            self.index_step(id);
            self.watch(id);
        }
    }
}
