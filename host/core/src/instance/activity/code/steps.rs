//! The frames that the body's commands open.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::{MAIN, number, text};
use crate::code::STEP;
use crate::definition::{CodePart, Definition, Task, TaskId, TaskKind};
use crate::event::digest;
use crate::history::with_member;
use crate::instance::moment::Moment;
use crate::instance::state::{Frame, FrameId, Tree};
use crate::{Value, limits};

fn own_step(frame: &Frame) -> Option<&Value> {
    frame.bindings.iter().find(|(name, _)| &**name == STEP).map(|(_, step)| step)
}

/// What a step is, whatever its number.
fn content_of(step: &Value, input: &Value) -> Uuid {
    digest(&vec![text(step, "do").into(), text(step, "name").into(), input.clone()].into())
}

impl Tree {
    /// The command of the step that the frame is, or is part of.
    pub fn step_of(&self, id: FrameId) -> Option<&Value> {
        self.lineage(id).find_map(|(_, frame)| own_step(frame))
    }

    /// The activity, event type or workflow that the step names, or else its kind.
    pub fn step_name(&self, id: FrameId) -> &str {
        self.step_of(id).map_or("", |step| step.get("name").and_then(Value::as_str).unwrap_or(text(step, "do")))
    }

    /// The path of `task`, which the frame stands for. A step is named after what it does.
    pub fn path_of(&self, id: FrameId, task: &Task, definition: &Definition) -> Arc<str> {
        match &task.kind {
            _ if !definition.is_code() => task.path.clone(),
            TaskKind::Code(CodePart::Main) => "/".into(),
            _ if self.step_of(id).is_none() => task.path.clone(),
            _ => {
                crate::load::pointer("/do/0", &crate::problem::shortened(self.step_name(id), limits::NAME_BYTES)).into()
            }
        }
    }
}

impl Moment<'_> {
    pub fn path(&self, id: FrameId) -> Arc<str> {
        self.state.tree.path_of(id, self.task(id), self.definition)
    }

    fn named(&self, name: &str) -> Option<TaskId> {
        self.definition.top_level().iter().copied().find(|task| &*self.definition[*task].name == name)
    }

    /// The task for one attempt of a command.
    pub(super) fn task_for(&self, command: &Value) -> Option<TaskId> {
        let has_secrets = || command.get("input").is_some_and(|request| request.get("secretHeaders").is_some());
        self.named(match text(command, "do") {
            "call" => "activity",
            "listen" if command.get("subject").is_some_and(|subject| !subject.is_null()) => "listenForSubject",
            "http" if has_secrets() => "httpWithSecrets",
            "main" | "retry" | "retryExponentially" => return None,
            action => action,
        })
    }

    /// The task that stands for all attempts of a command.
    pub(super) fn outer_task_for(&self, command: &Value) -> Option<TaskId> {
        match command.get("retry").filter(|retry| !retry.is_null()) {
            None => self.task_for(command),
            Some(retry) if retry.get("exponential") == Some(&true.into()) => self.named("retryExponentially"),
            Some(_) => self.named("retry"),
        }
    }

    pub(super) fn open_step(&mut self, command: &Value) {
        let (Some(step), Some(task)) = (number(command, "step"), self.outer_task_for(command)) else { return };
        if let Some(past) = &mut self.state.tree.past
            && let Some(index) = past.known.iter().position(|news| number(news, "step") == Some(step))
        {
            return past.news.push(past.known.swap_remove(index));
        }
        let Some((stretch, parent)) = self.stretch_that_asks(command) else {
            return self.tell([("is", "cancelled".into()), ("step", step.into())]);
        };

        let (mut variable, input) = Self::split(command);
        if stretch != MAIN
            && let Some(block) = self.stretch_mut(parent)
        {
            let count = block.counts.entry(content_of(command, &input)).or_default();
            variable = with_member(&variable, "repeats", (*count).into());
            *count += 1;
        }
        let id = self.open(task, Some(parent), step, input);
        self.frame_mut(id).bindings = vec![(STEP.into(), variable)];
        self.working.code.steps.insert(step, id);
    }

    /// Nothing if it has ended. A sleep that blocks the whole body belongs to the outermost stretch that has not.
    fn stretch_that_asks(&self, command: &Value) -> Option<(u32, FrameId)> {
        let is_open = |(_, id): &(u32, FrameId)| self.stretch(*id).is_some_and(|stretch| !stretch.has_ended);
        let stretches = &self.working.code.stretches;
        if command.get("blocks").is_some() {
            return stretches.iter().map(|(stretch, id)| (*stretch, *id)).filter(is_open).min();
        }
        let stretch = number(command, "stretch").unwrap_or(MAIN);
        Some((stretch, *stretches.get(&stretch)?)).filter(is_open)
    }

    /// `$step`, and the input.
    pub(super) fn split(command: &Value) -> (Value, Value) {
        let members = command.as_object().into_iter().flat_map(|members| members.iter());
        let settings =
            members.filter(|(name, _)| &***name != "input").map(|(name, value)| (name.clone(), value.clone()));
        (Value::object(settings), command.get("input").cloned().unwrap_or_default())
    }

    /// If the frame is the Retry of a step, opens the step itself below it.
    pub fn open_attempt_of_step(&mut self, id: FrameId) -> bool {
        let step = own_step(self.frame(id)).filter(|_| self.definition.is_code());
        let Some(task) = step.and_then(|step| self.task_for(step)) else { return false };
        self.open(task, Some(id), 0, self.frame(id).input().clone());
        true
    }

    /// The command of a frame that does what it says, rather than repeating or undoing it.
    fn carried_out_by(&self, id: FrameId) -> Option<&Value> {
        let task = self.task(id);
        let carries_it_out = self.definition.is_code() && !task.implicit && !matches!(task.kind, TaskKind::Try(_));
        carries_it_out.then(|| self.state.tree.step_of(id)).flatten()
    }

    /// Whether the frame's command has this option.
    pub fn step_says(&self, id: FrameId, option: &str) -> bool {
        let option = self.carried_out_by(id).and_then(|step| step.get(option));
        option.is_some_and(|option| !matches!(option, Value::Null | Value::Bool(false)))
    }

    pub fn step_timeout(&self, id: FrameId) -> Option<Duration> {
        let seconds = self.carried_out_by(id)?.get("timeout")?.as_f64()?;
        Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
    }

    /// A step repeats the one that had the same name and input, since racing branches may come in another order.
    pub fn place_of_step(&self, id: FrameId) -> Option<Uuid> {
        let frame = self.frame(id);
        let step = own_step(frame).filter(|_| self.definition.is_code())?;
        let repeats = number(step, "repeats").unwrap_or_default();
        Some(Uuid::new_v5(&content_of(step, &frame.raw_input), &repeats.to_be_bytes()))
    }
}
