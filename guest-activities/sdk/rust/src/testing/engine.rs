//! The host's side of the protocol, in brief: attempts, retries, cancellation and compensation on a virtual clock.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::workflow::{End, Run, Taken};
use super::world::World;
use crate::Failure;
use crate::flow::{Executor, Filter};

/// The workflow's function is kept like a block with this number.
const MAIN: u64 = 0;
const MOST_ATTEMPTS: usize = 100_000;

#[derive(Clone)]
enum Outcome {
    Done(Value),
    Failed(Failure),
    Cancelled,
    Restarted(Value),
}

#[derive(Default)]
enum Phase {
    /// Its next attempt begins at this time.
    Delayed(Duration),
    Answered(Duration, Outcome),
    Listening(Filter),
    #[default]
    InCode,
    /// Its code was told to stop, and it then ends this way.
    Stopping(Outcome),
    /// It ends this way, once its steps have ended and its handlers have run.
    Ending(Outcome),
}

/// A step or a stretch under way.
#[derive(Default)]
struct Frame {
    command: Value,
    parent: Option<u64>,
    is_handler: bool,
    /// It was cancelled, and goes on only to the end of this attempt.
    is_abandoned: bool,
    phase: Phase,
    attempts: u32,
    began: Duration,
    deadline: Option<Duration>,
    /// The number and input of each handler that was armed within it.
    armed: Vec<(u64, Value)>,
}

pub(super) struct Engine {
    world: World,
    workflow: String,
    body: Executor,
    rounds: u32,
    news: Vec<Value>,
    /// The events that the body has handed back, for the one after a restart.
    unread: Vec<Value>,
    frames: BTreeMap<u64, Frame>,
    run: Run,
}

fn seconds(value: &Value) -> Option<Duration> {
    Some(Duration::try_from_secs_f64(value.as_f64()?).unwrap_or(Duration::MAX))
}

impl Frame {
    /// The host lets such a call end when it is cancelled, so that its effect can be undone.
    fn is_an_undoable_call_under_way(&self) -> bool {
        let is_a_call = self.command["do"] == "call" || self.command["do"] == "http";
        is_a_call && self.command.get("undo").is_some() && matches!(self.phase, Phase::Answered(..))
    }

    fn end_of_retries(&self) -> Option<Duration> {
        Some(self.began.saturating_add(seconds(&self.command["retry"]["duration"])?))
    }

    fn time_of_retry(&self, failure: &Failure, now: Duration) -> Option<Duration> {
        let policy = self.command.get("retry").filter(|_| !failure.permanent && !self.is_abandoned)?;
        let factor = if policy["exponential"] == true { 2_u32.saturating_pow(self.attempts - 1) } else { 1 };
        let wait = seconds(&policy["delay"])?.saturating_mul(factor);
        let wait = wait.min(seconds(&policy["maxDelay"]).unwrap_or(wait));
        let at = now.saturating_add(wait.max(failure.retry_after.unwrap_or_default()));
        let has_retries = policy["count"].as_u64().is_none_or(|count| u64::from(self.attempts) <= count);
        (has_retries && self.end_of_retries().is_none_or(|end| at < end)).then_some(at)
    }
}

impl Engine {
    pub fn run(world: World, workflow: &str, input: Value) -> Run {
        let mut engine = Self {
            body: Executor::new(world.workflows),
            world,
            workflow: workflow.into(),
            rounds: 0,
            news: Vec::new(),
            unread: Vec::new(),
            frames: BTreeMap::new(),
            run: Run::default(),
        };
        engine.start(input);
        while engine.run.end == End::Waiting && engine.advance() {}
        engine.world.check_mocks();
        engine.run
    }

    fn start(&mut self, input: Value) {
        self.body = Executor::new(self.world.workflows);
        self.rounds = 0;
        self.frames.insert(MAIN, Frame::default());
        let component = &self.world.component;
        let mut start =
            json!({"is": "start", "component": component, "workflow": self.workflow, "id": "test", "input": input});
        if !self.unread.is_empty() {
            start["unread"] = std::mem::take(&mut self.unread).into();
        }
        self.news = vec![start];
    }

    fn frame(&mut self, number: u64) -> &mut Frame {
        self.frames.get_mut(&number).expect("the frame is under way")
    }

    /// Does the next thing, and says whether there was one.
    fn advance(&mut self) -> bool {
        let has_no_steps = |number: u64| self.frames.values().all(|frame| frame.parent != Some(number));
        let ending = self.frames.iter().find_map(|(&number, frame)| match &frame.phase {
            Phase::Ending(outcome) if has_no_steps(number) => Some((number, outcome.clone())),
            _ => None,
        });
        if let Some((number, outcome)) = ending {
            self.end_attempt(number, outcome);
        } else if !self.news.is_empty() {
            self.round();
        } else {
            return self.pass_time();
        }
        true
    }

    fn round(&mut self) {
        self.rounds += 1;
        if self.rounds == self.world.long_past_rounds {
            self.news.insert(0, json!({"is": "long"}));
        }
        let answer = self.body.round(&Value::from(std::mem::take(&mut self.news)).to_string());
        let commands: Vec<Value> = serde_json::from_str(&answer).expect("the body answers with commands");
        commands.into_iter().for_each(|command| self.obey(command));
    }

    fn obey(&mut self, command: Value) {
        let stretch = command["stretch"].as_u64().unwrap_or(MAIN);
        let step = command["step"].as_u64().unwrap_or_default();
        let text = |name: &str| command[name].as_str().unwrap_or_default();
        match text("do") {
            "crash" => panic!("{}", text("detail")),
            "label" if command["value"].is_null() => drop(self.run.labels.remove(text("name"))),
            "label" => drop(self.run.labels.insert(text("name").into(), command["value"].clone())),
            "query" => drop(self.run.queries.insert(text("name").into(), command["value"].clone())),
            "unread" => self.unread.push(command["input"].clone()),
            "cancel" => self.stop(step, Outcome::Cancelled),
            "return" => self.end_stretch(stretch, Outcome::Done(command["output"].clone())),
            "raise" => self.end_stretch(stretch, Outcome::Failed(Failure::of_problem(&command["error"].to_string()))),
            "stopped" => self.end_stretch(stretch, Outcome::Cancelled),
            "restart" => self.end_stretch(stretch, Outcome::Restarted(command["input"].clone())),
            _ if !self.frames.contains_key(&stretch) => self.news.push(json!({"is": "cancelled", "step": step})),
            _ => {
                self.frames.insert(
                    step,
                    Frame { command, parent: Some(stretch), began: self.run.elapsed, ..Frame::default() },
                );
                self.begin_attempt(step);
            }
        }
    }

    fn begin_attempt(&mut self, number: u64) {
        assert!(self.run.steps.len() < MOST_ATTEMPTS, "the workflow is still busy; set a nearer `horizon`");
        let now = self.run.elapsed;
        self.frame(number).attempts += 1;
        let command = self.frame(number).command.clone();
        self.run.steps.push(Taken { name: self.world.name_of(&command), input: command["input"].clone(), at: now });
        let phase = match command["do"].as_str() {
            Some("listen") => Phase::Listening(Filter::of(&command)),
            Some("block") => {
                self.news.push(json!({"is": "run", "stretch": number}));
                Phase::InCode
            }
            _ => {
                let (takes, outcome) = self.world.attempt(&command, self.attempt_of(number));
                Phase::Answered(now.saturating_add(takes), outcome.map_or_else(Outcome::Failed, Outcome::Done))
            }
        };
        let frame = self.frame(number);
        let timeout = seconds(&command["timeout"]).map(|timeout| now.saturating_add(timeout));
        frame.deadline = timeout.into_iter().chain(frame.end_of_retries()).min();
        frame.phase = phase;
    }

    /// Counts from 1 under the nearest Retry.
    fn attempt_of(&self, number: u64) -> u32 {
        self.lineage(number).find(|frame| frame.command.get("retry").is_some()).map_or(1, |frame| frame.attempts)
    }

    fn lineage(&self, number: u64) -> impl Iterator<Item = &Frame> {
        std::iter::successors(self.frames.get(&number), |frame| self.frames.get(&frame.parent?))
    }

    /// When the frame goes on by itself.
    fn due(&self, frame: &Frame) -> Option<Duration> {
        let own = match &frame.phase {
            Phase::Delayed(at) => return Some(*at),
            Phase::Stopping(_) | Phase::Ending(_) => return None,
            Phase::Answered(at, _) => Some(*at),
            Phase::Listening(filter) => self.world.time_of_event(filter),
            Phase::InCode => None,
        };
        own.into_iter().chain(frame.deadline).min()
    }

    /// Of what is due at the same time, events come first, in the order in which they were sent.
    fn turn(&self, number: Option<u64>) -> usize {
        match number.map(|number| &self.frames[&number].phase) {
            Some(Phase::Listening(filter)) => self.world.place_of_event(filter).unwrap_or(usize::MAX),
            _ => usize::MAX,
        }
    }

    fn pass_time(&mut self) -> bool {
        let of_frames = self.frames.iter().filter_map(|(&number, frame)| Some((self.due(frame)?, Some(number))));
        let next = of_frames
            .chain(self.world.cancel_at.map(|at| (at, None)))
            .min_by_key(|&(at, number)| (at, self.turn(number)));
        let Some((at, number)) = next.filter(|(at, _)| *at <= self.world.horizon) else { return false };
        self.run.elapsed = self.run.elapsed.max(at);
        match number {
            Some(number) => self.go_on(number, at),
            None => {
                self.world.cancel_at = None;
                self.stop(MAIN, Outcome::Cancelled);
            }
        }
        true
    }

    fn go_on(&mut self, number: u64, due: Duration) {
        let frame = &self.frames[&number];
        let outcome = match &frame.phase {
            Phase::Delayed(_) => return self.begin_attempt(number),
            Phase::Answered(at, outcome) if *at == due => outcome.clone(),
            Phase::Listening(filter) if self.world.time_of_event(filter) == Some(due) => {
                Outcome::Done(self.world.take_event(filter).unwrap_or_default())
            }
            _ => return self.stop(number, Outcome::Failed(Failure::timeout("the step has timed out"))),
        };
        self.frame(number).phase = Phase::Ending(outcome);
    }

    /// Whether the frame, or one around it, is being stopped by its deadline.
    fn is_overdue(&self, number: u64) -> bool {
        self.lineage(number).any(|frame| match &frame.phase {
            Phase::Stopping(Outcome::Failed(failure)) | Phase::Ending(Outcome::Failed(failure)) => failure.is_timeout(),
            _ => false,
        })
    }

    fn stop(&mut self, number: u64, fate: Outcome) {
        let may_finish = matches!(fate, Outcome::Cancelled) && !self.is_overdue(number);
        let Some(frame) = self.frames.get_mut(&number) else { return };
        if may_finish && frame.is_an_undoable_call_under_way() {
            frame.is_abandoned = true;
            return;
        }
        if matches!(frame.phase, Phase::Answered(..)) && frame.command["undoIfAttempted"] == true {
            frame.armed.extend(frame.command["undo"].as_u64().map(|handler| (handler, frame.command["input"].clone())));
        }
        frame.phase = match frame.phase {
            Phase::InCode => {
                self.news.push(json!({"is": "cancel", "stretch": number}));
                Phase::Stopping(fate)
            }
            Phase::Stopping(_) => Phase::Stopping(fate),
            _ => Phase::Ending(fate),
        };
    }

    fn end_stretch(&mut self, number: u64, outcome: Outcome) {
        let frame = self.frame(number);
        frame.phase = Phase::Ending(if let Phase::Stopping(fate) = &frame.phase { fate.clone() } else { outcome });
        let is_left_open = |frame: &Frame| frame.parent == Some(number) && !matches!(frame.phase, Phase::Ending(_));
        let left_open: Vec<_> =
            self.frames.iter().filter(|(_, frame)| is_left_open(frame)).map(|(step, _)| *step).collect();
        left_open.into_iter().for_each(|step| self.stop(step, Outcome::Cancelled));
    }

    /// Runs the next handler, or else retries, or else ends the frame.
    fn end_attempt(&mut self, number: u64, outcome: Outcome) {
        let now = self.run.elapsed;
        let frame = self.frame(number);
        let undoes = match outcome {
            Outcome::Failed(_) => number == MAIN || frame.command.get("retry").is_some(),
            Outcome::Cancelled => number == MAIN,
            Outcome::Done(_) | Outcome::Restarted(_) => false,
        };
        if let Some((handler, input)) = frame.armed.pop_if(|_| undoes) {
            self.frames.insert(handler, Frame { parent: Some(number), is_handler: true, ..Frame::default() });
            self.news.push(json!({"is": "run", "stretch": handler, "input": input}));
        } else if let Outcome::Failed(failure) = &outcome
            && let Some(at) = frame.time_of_retry(failure, now)
        {
            frame.phase = Phase::Delayed(at);
        } else if let Some(frame) = self.frames.remove(&number) {
            match (frame.parent, outcome) {
                (None, outcome) => self.end_workflow(outcome),
                (_, Outcome::Failed(failure)) if frame.is_handler => self.run.end = End::Suspended(failure),
                _ if frame.is_handler => {}
                (Some(parent), outcome) => self.end_step(number, frame, parent, outcome),
            }
        }
    }

    fn end_step(&mut self, step: u64, mut frame: Frame, parent: u64, outcome: Outcome) {
        self.news.push(match outcome {
            Outcome::Done(output) => {
                frame.armed.extend(frame.command["undo"].as_u64().map(|handler| (handler, output.clone())));
                json!({"is": "done", "step": step, "output": output})
            }
            Outcome::Failed(failure) => json!({"is": "failed", "step": step, "error": failure.problem()}),
            Outcome::Cancelled | Outcome::Restarted(_) => json!({"is": "cancelled", "step": step}),
        });
        self.frame(parent).armed.append(&mut frame.armed);
    }

    fn end_workflow(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Done(output) => self.run.end = End::Completed(output),
            Outcome::Failed(failure) => self.run.end = End::Faulted(failure),
            Outcome::Cancelled => self.run.end = End::Cancelled,
            Outcome::Restarted(input) => self.start(input),
        }
    }
}
