//! What the body's answer does.

use super::mark::Mark;
use super::unread::gives_an_event_back;
use super::{MAIN, Round, number, text};
use crate::definition::Flow;
use crate::history::with_member;
use crate::instance::moment::Moment;
use crate::instance::scope::limited;
use crate::instance::state::{Closing, FrameId, Outcome, Tree};
use crate::instance::transition::Stop;
use crate::instance::views::is_a_view_name;
use crate::instance::{Call, IdempotencyKey, Instance};
use crate::{ErrorKind, Problem, Time, Value, limits};

const TITLE: &str = "Defect in the workflow's code";

pub(super) fn defect(detail: impl AsRef<str>) -> Problem {
    Problem::new(ErrorKind::Defect, detail).with_text("title", TITLE)
}

/// The commands in an answer, or what the body has crashed with.
pub(super) fn commands_in(answer: &Value) -> Result<&[Value], Problem> {
    let commands = answer.as_array().ok_or_else(|| defect("its answer is not a list of commands"))?;
    match commands.iter().find(|command| text(command, "do") == "crash") {
        Some(crash) if text(crash, "traceback").is_empty() => Err(defect(text(crash, "detail"))),
        Some(crash) => Err(defect(text(crash, "detail")).with_text("traceback", text(crash, "traceback"))),
        None => Ok(commands),
    }
}

/// A step's error says where it arose, and stays as it came.
fn error_of(command: &Value) -> Problem {
    match limited("the error", command.get("error").cloned().unwrap_or_default()) {
        Ok(error) if error.get("instance").is_some() => {
            Problem::try_from(error.clone()).unwrap_or_else(|_| Problem::stated_by(&error))
        }
        Ok(error) => Problem::stated_by(&error),
        Err(excess) => excess,
    }
}

fn is_of_a_step(problem: &Problem) -> bool {
    Value::from(problem.clone()).get("instance").is_some()
}

impl Instance {
    /// What stands for a call in the context of its body.
    pub fn call_of_body(&self) -> Call {
        Call {
            frame: FrameId(0),
            activity: "".into(),
            input: Value::Null,
            task: "/".into(),
            attempt: 1,
            key: IdempotencyKey::of_root(self.state.identity.run),
            repeatable: false,
            has_own_timeout: false,
            credentials: None,
            progress: Value::Null,
            losses: 0,
        }
    }

    /// Hands it what the body answered to a round, or why it gave no answer.
    pub fn hear(&mut self, round: &Round, answer: Result<Value, Problem>, now: Time) {
        let mut moment = self.moment(now);
        moment.working.changed = true;
        moment.working.unsaved_bytes += round.news.bytes();
        let commands = answer.as_ref().map_err(Problem::clone).and_then(commands_in);
        if let Err(problem) = commands.and_then(|commands| moment.obey_body(round, commands)) {
            moment.suspend_body(problem);
        }
    }
}

impl Moment<'_> {
    fn suspend_body(&mut self, problem: Problem) {
        let is_its_own = problem.is(ErrorKind::Defect) && !is_of_a_step(&problem);
        let problem = if is_its_own { problem.with_text("title", TITLE) } else { problem };
        self.working.must_save = true;
        self.state.suspended = true;
        self.record_instance(crate::history::Happening::Suspended, Some(&problem.clone().into()));
        self.state.suspended_by = Some(problem);
    }

    /// An answer that is refused changes nothing, so the same news is handed over again after a resume.
    fn obey_body(&mut self, round: &Round, commands: &[Value]) -> Result<(), Problem> {
        self.check_commands(commands)?;
        let is_the_end = |command: &&Value| text(command, "do") == "raise" && number(command, "stretch") == Some(MAIN);
        let main = self.working.code.stretches.get(&MAIN).and_then(|id| self.stretch(*id));
        let decides_its_end = main.is_some_and(|main| main.fate.is_none());
        if let Some(problem) = commands.iter().find(is_the_end).filter(|_| decides_its_end).map(error_of) {
            if problem.is(ErrorKind::Defect) || self.definition.metadata.suspend_on_fault {
                self.state.tree = self.before_the_failure();
                self.frames_where(|_| true).into_iter().for_each(|id| self.index_step(id));
                return Err(problem);
            }
            let is_resumable = self.could_resume_a_fault() && !self.has_gone_on_after(&problem);
            self.state.before_fault = is_resumable.then(|| Box::new(self.before_the_failure()));
        }

        let Some(past) = &mut self.state.tree.past else { return Ok(()) };
        past.add(round, commands.iter().filter_map(Mark::of));
        past.news.drain(..round.news.as_array().map_or(0, |news| news.len()).min(past.news.len()));
        past.failed.clear();
        past.repeats_at = None;
        if commands.iter().any(gives_an_event_back) {
            let will_restart = decides_its_end && commands.iter().any(|command| text(command, "do") == "restart");
            self.take_back_events(commands, will_restart);
        }
        commands.iter().for_each(|command| self.obey_command(command));
        self.warn_of_a_long_past();
        Ok(())
    }

    fn check_commands(&self, commands: &[Value]) -> Result<(), Problem> {
        let ends_the_past = |command: &Value| ["restart", "return", "raise", "stopped"].contains(&text(command, "do"));
        if self.state.tree.past.as_ref().is_some_and(|past| past.is_full()) && !commands.iter().any(ends_the_past) {
            let detail = format!(
                "its past has reached the limit of {} rounds or {} MiB. Make it call `restart` when it is told that \
                 its past is long, and migrate the instance",
                limits::ROUNDS,
                limits::PAST_BYTES >> 20
            );
            return Err(Problem::new(ErrorKind::Limit, detail));
        }
        self.make_room(2 * commands.len())?;
        for command in commands {
            let is_sound = match text(command, "do") {
                "label" | "query" if !is_a_view_name(text(command, "name")) => {
                    return Err(defect(
                        "a label or query is named by up to 100 letters, digits, `-`, `_`, `.` and `/`",
                    ));
                }
                "label" | "query" | "unread" | "restart" | "cancel" | "return" | "raise" | "stopped" => true,
                _ => number(command, "step").is_some() && self.task_for(command).is_some(),
            };
            if !is_sound {
                return Err(defect(format!(
                    "it gave an unknown command: {}",
                    crate::problem::shortened(&command.to_json(), 200)
                )));
            }
            for member in ["input", "output", "value"].into_iter().filter_map(|name| command.get(name)) {
                limited("what the workflow's code gave", member.clone())?;
            }
        }
        Ok(())
    }

    /// Whether the body heard of this failure in an earlier round, so that no resume could repeat its step.
    fn has_gone_on_after(&self, problem: &Problem) -> bool {
        is_of_a_step(problem) && self.state.tree.past.as_ref().is_some_and(|past| past.failed.is_empty())
    }

    /// The tree in which the steps that the body has just heard to have failed wait for an operator instead.
    fn before_the_failure(&self) -> Tree {
        let mut tree = self.state.tree.clone();
        let Some(past) = &mut tree.past else { return tree };
        for (id, frame) in std::mem::take(&mut past.failed) {
            let Some(parent) = frame.parent.filter(|parent| tree.frames.contains_key(parent)) else { continue };
            past.news.retain(|news| number(news, "step") != Some(frame.ordinal));
            tree.frames.insert(id, frame);
            tree.frames.adopt(parent, id);
        }
        tree
    }

    fn obey_command(&mut self, command: &Value) {
        let member = |name| command.get(name).cloned().unwrap_or_default();
        match text(command, "do") {
            "label" | "query" => self.publish(command),
            "unread" => {}
            "cancel" => self.cancel_step(command),
            "return" => self.end_stretch(command, Closing::Complete(member("output"))),
            "raise" => self.end_stretch(command, Closing::Raise(error_of(command))),
            "stopped" => {
                self.end_stretch(command, Closing::Raise(Problem::new(ErrorKind::Cancelled, "the code was cancelled")))
            }
            // The function is the first task of the workflow.
            "restart" => self.end_stretch(command, Closing::Pass(Outcome::Completed(member("input"), Flow::Goto(0)))),
            _ => self.open_step(command),
        }
    }

    /// Labels and queries are the context of a workflow in code.
    pub(super) fn publish(&mut self, command: &Value) {
        let section = if text(command, "do") == "label" { "labels" } else { "queries" };
        let context = &self.state.tree.context;
        let value = command.get("value").cloned().unwrap_or_default();
        let members = with_member(context.get(section).unwrap_or(&Value::Null), text(command, "name"), value);
        match limited("its labels and queries", with_member(context, section, members)) {
            Ok(context) => self.state.tree.context = context,
            Err(problem) => self.warn(problem.detail()),
        }
    }

    fn cancel_step(&mut self, command: &Value) {
        let Some(&id) = number(command, "step").and_then(|step| self.working.code.steps.get(&step)) else { return };
        let stop = self.stop_within(id);
        self.wind_up(id, Closing::Pass(Outcome::Cancelled), stop);
    }

    /// A deadline that has passed does not wait for calls.
    fn stop_within(&self, id: FrameId) -> Stop {
        let is_overdue = self.lineage(id).any(|(id, frame)| {
            let fate = self.stretch(id).and_then(|stretch| stretch.fate.as_ref()).or(frame.closing.as_ref());
            matches!(fate, Some(Closing::Raise(problem)) if problem.is(ErrorKind::Timeout))
        });
        if is_overdue { Stop::Interrupt } else { Stop::IfQueued }
    }

    fn end_stretch(&mut self, command: &Value, end: Closing) {
        let Some(&id) = self.working.code.stretches.get(&number(command, "stretch").unwrap_or(MAIN)) else { return };
        let stop = self.stop_within(id);
        let Some(stretch) = self.stretch_mut(id).filter(|stretch| !stretch.has_ended) else { return };
        stretch.has_ended = true;
        let fate = stretch.fate.take().unwrap_or(end);
        self.wind_up(id, fate, stop);
    }

    fn warn_of_a_long_past(&mut self) {
        if let Some(past) = self.state.tree.past.as_mut().filter(|past| !past.was_warned && past.is_long()) {
            past.was_warned = true;
            self.tell([("is", "long".into())]);
            self.warn("the workflow's past is long, so it is slow to resume; let its code call `restart`");
        }
    }
}
