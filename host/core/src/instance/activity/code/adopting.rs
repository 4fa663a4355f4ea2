//! Going on with other code, after a migration.

use super::Round;
use super::commands::commands_in;
use super::mark::Mark;
use super::replay::difference;
use super::unread::gives_an_event_back;
use crate::code::STEP;
use crate::definition::{TaskId, TaskKind};
use crate::history::with_member;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};
use crate::{Problem, Value};

/// One more random draw would otherwise change, say, a token that a client has been given.
fn check_published(before: &Value, after: &Value) -> Result<(), String> {
    for (section, kind) in [("labels", "label"), ("queries", "query")] {
        for (name, value) in before.get(section).and_then(Value::as_object).iter().flat_map(|views| views.iter()) {
            if after.get(section).and_then(|views| views.get(name)) != Some(value) {
                return Err(format!("it would change the {kind} `{name}`, which is published"));
            }
        }
    }
    Ok(())
}

impl Moment<'_> {
    /// Goes on with other code, which gave these answers. The steps under way take its new settings.
    pub fn adopt_code(&mut self, answers: &[Value]) -> Result<(), String> {
        self.frames_where(|_| true).into_iter().for_each(|id| self.index_step(id));
        let Some(mut rounds) = self.state.tree.past.as_ref().map(|past| past.rounds()) else { return Ok(()) };
        let published = self.state.tree.context.clone();
        let mut has_changed = false;
        for (index, Round { marks, .. }) in rounds.iter_mut().enumerate() {
            let answer = answers.get(index).ok_or("the new code was not tried on all of its past")?;
            difference(self, marks, answer, |step| {
                self.open_step_numbered(step).is_some_and(|id| self.can_change(id))
            })?;
            let commands = commands_in(answer).unwrap_or_default();
            commands.iter().try_for_each(|command| self.adopt_command(command))?;
            let new_marks: Vec<_> = commands.iter().filter_map(Mark::of).collect();
            has_changed |= *marks != new_marks;
            *marks = new_marks;
        }
        if let Some(past) = self.state.tree.past.as_mut().filter(|_| has_changed) {
            past.replace_rounds(&rounds);
        }
        check_published(&published, &self.state.tree.context)
    }

    pub(super) fn open_step_numbered(&self, step: u32) -> Option<FrameId> {
        self.working.code.steps.get(&step).copied().filter(|id| self.frame(*id).closing.is_none())
    }

    /// It has not begun, has failed, or sleeps.
    fn can_change(&self, id: FrameId) -> bool {
        matches!(self.frame(id).phase, Phase::New | Phase::Delaying(_) | Phase::Stalled { output: None, .. })
    }

    fn adopt_command(&mut self, command: &Value) -> Result<(), String> {
        let Some(mark) = Mark::of(command) else {
            if !gives_an_event_back(command) {
                self.publish(command);
            }
            return Ok(());
        };
        let id = self.open_step_numbered(mark.number).filter(|_| mark.opens_a_step());
        let (Some(id), Some(task)) = (id, self.outer_task_for(command)) else { return Ok(()) };
        let old = self.state.tree.step_of(id).cloned().unwrap_or_default();
        let (mut step, input) = Self::split(command);
        if let Some(repeats) = old.get("repeats") {
            step = with_member(&step, "repeats", repeats.clone());
        }
        if self.can_change(id) {
            self.replace_step(id, task, step, input);
            return Ok(());
        }

        let refusal = |reason: &str| format!("step {} is under way, and {reason}", mark.number);
        if ["subject", "where"].iter().any(|filter| old.get(filter) != step.get(filter)) {
            return Err(refusal("would wait for other events"));
        }
        if self.frame(id).task != self.definition[task].key {
            return Err(refusal("would be retried in another way"));
        }
        self.retime_step(id, &old, step).map_err(|problem| refusal(problem.detail()))
    }

    fn replace_step(&mut self, id: FrameId, task: TaskId, step: Value, input: Value) {
        let task = self.definition[task].key;
        if self.frame(id).task != task && self.task(id).is_call() {
            self.keep_key_for_attempts(id);
        }
        let frame = self.frame_mut(id);
        let is_other_input = std::mem::replace(&mut frame.raw_input, input) != frame.raw_input;
        frame.bindings = vec![(STEP.into(), step)];
        frame.task = task;
        if matches!(frame.phase, Phase::Delaying(_)) && is_other_input {
            // A length that is no longer one leaves the sleep as it was.
            let _ = self.renew_delay(id);
        }
    }

    /// As in YAML, a changed timeout or retry policy counts from when the step began.
    fn retime_step(&mut self, id: FrameId, old: &Value, step: Value) -> Result<(), Problem> {
        let policy = match &self.task(id).kind {
            TaskKind::Try(attempt) if old.get("retry") != step.get("retry") => attempt.catch.retry.as_ref(),
            _ => None,
        };
        let old_pause = policy.and_then(|policy| self.pause_under(id, policy));
        let has_other_timeout = old.get("timeout") != step.get("timeout");
        self.frame_mut(id).bindings = vec![(STEP.into(), step)];
        if policy.is_some() {
            self.renew_retry(id, old_pause, policy)?;
        }
        if has_other_timeout {
            let is_retried = matches!(self.task(id).kind, TaskKind::Try(_));
            let attempts = if is_retried { self.living_children(id) } else { vec![id] };
            attempts.into_iter().try_for_each(|attempt| self.renew_deadline(attempt))?;
        }
        Ok(())
    }
}
