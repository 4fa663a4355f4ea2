//! Calls of components, native activities and HTTP. The host makes them; this decides the saves around them.

use std::sync::Arc;

use super::{Progress, Progressed};
use crate::definition::{HttpCall, TaskKind, Template};
use crate::expression::Scope;
use crate::history::Happening;
use crate::instance::moment::Moment;
use crate::instance::state::{Closing, FrameId, Phase};
use crate::instance::transition::{Call, Host, Stop};
use crate::{ErrorKind, Problem, Time, Value};

/// The headers and authentication of an HTTP call, which only the sender may evaluate.
#[derive(Clone, Debug)]
pub struct Credentials {
    template: Arc<Template>,
    input: Value,
    variables: Vec<(Arc<str>, Value)>,
    now: Time,
}

impl Credentials {
    /// Evaluates them with `$secrets` bound.
    ///
    /// # Errors
    /// An expression error. It says little if secrets were in reach, since it is saved.
    pub fn open(&self, secrets: &Value) -> Result<Value, Problem> {
        struct Opened<'a>(&'a Credentials, &'a Value);
        impl Scope for Opened<'_> {
            fn variable(&self, name: &str) -> Value {
                let captured = self.0.variables.iter().find(|(captured, _)| &**captured == name);
                captured.map_or(self.1, |(_, value)| value).clone()
            }

            fn now(&self) -> Time {
                self.0.now
            }
        }
        self.template.evaluate(&self.input, &Opened(self, secrets)).map_err(|problem| {
            if !self.uses_secrets() {
                return problem;
            }
            Problem::new(ErrorKind::Expression, "an expression in headers or authentication that use `$secrets` failed")
        })
    }

    /// Whether an expression in them reads `$secrets`.
    pub fn uses_secrets(&self) -> bool {
        let mut found = false;
        self.template.for_each_expression(&mut |expression| {
            found |= expression.variables().iter().any(|name| &**name == "secrets");
        });
        found
    }
}

impl Moment<'_> {
    pub(super) fn begin_call(
        &mut self,
        id: FrameId,
        activity: &str,
        with: Option<&Template>,
        host: &dyn Host,
    ) -> Progressed {
        let is_built_in = || self.definition.is_code() || !host.supplies(activity);
        match activity {
            "reply" if is_built_in() => return self.reply(id, with),
            "callback" if is_built_in() => return self.make_link(id, with, host),
            _ => {}
        }
        let input = self.arguments(id, with)?;
        self.record(id, Happening::Started, Some(&input));
        Ok(self.await_call(id, input))
    }

    pub(super) fn begin_http(&mut self, id: FrameId, http: &HttpCall) -> Progressed {
        let mut request = self.evaluate(id, &http.request)?.as_object().cloned().unwrap_or_default();
        match &http.openapi {
            None => request.insert("uri", http.endpoint.expand(self.frame(id).input(), &self.scope(id))?.into()),
            Some(call) => {
                let unbound = || Problem::new(ErrorKind::Configuration, "the deployment lacks this OpenAPI operation");
                let operation = call.operation.as_ref().ok_or_else(unbound)?;
                let made = operation.request(&self.evaluate(id, &call.parameters)?)?;
                made.iter().for_each(|(part, value)| request.insert(part.clone(), value.clone()));
            }
        }
        let request = Value::from(request);
        self.record(id, Happening::Started, Some(&request));
        Ok(self.await_call(id, request))
    }

    fn await_call(&mut self, id: FrameId, input: Value) -> Progress {
        self.frame_mut(id).phase = Phase::Calling { input, outside: false, notes: None };
        self.take_up_progress(id);
        self.working.unreleased.insert(id);
        Progress::Pending
    }

    pub fn call_input(&self, id: FrameId) -> Option<Value> {
        if let Phase::Calling { input, .. } = &self.frame(id).phase { Some(input.clone()) } else { None }
    }

    /// The call may have been under way when the last owner stopped.
    pub fn repeat_call(&mut self, id: FrameId) {
        let Phase::Calling { outside, .. } = self.frame(id).phase else { return };
        let was_put_off = self.put_off_since(id).is_some();
        if !self.state.suspended && !was_put_off {
            self.record(id, Happening::Repeated, None);
        }
        self.working.unreleased.insert(id);
        if outside || !was_put_off {
            self.working.repeated.insert(id);
        }
        if outside {
            self.doubt_key(id);
        }
        self.restart_attempt_clocks(id);
    }

    /// Hands the waiting calls to the host, after a save if one of them can reach outside.
    pub fn release_calls(&mut self, host: &dyn Host, is_idle: bool) -> Vec<Call> {
        self.working.line = None;
        if self.state.is_paused() || is_idle && self.put_off_calls(host) {
            return Vec::new();
        }
        let waiting = std::mem::take(&mut self.working.unreleased);
        waiting.into_iter().filter_map(|id| self.release_call(id, host)).collect()
    }

    fn release_call(&mut self, id: FrameId, host: &dyn Host) -> Option<Call> {
        let task = &self.definition[self.state.tree.frames.get(&id)?.task];
        let activity = self.state.tree.activity_of(id, task);
        let credentials = match &task.kind {
            TaskKind::Http(http) => {
                http.credentials_for(&self.call_input(id)?).map(|template| self.seal(id, &template))
            }
            _ => None,
        };
        self.end_put_off(id);
        let reaches_outside = host.traits(&activity).reaches_outside;
        let repeatable = self.is_repeatable(id);
        let Phase::Calling { input, outside, notes } = &mut self.frame_mut(id).phase else { return None };
        let is_on_record = std::mem::replace(outside, reaches_outside);
        let input = input.clone();
        let progress = notes.as_ref().map(|notes| notes.progress.clone()).unwrap_or_default();
        let losses = notes.as_ref().map_or(0, |notes| notes.losses);
        let guarded = reaches_outside && !repeatable;
        self.working.must_save |= guarded && (self.working.changed || !is_on_record);
        self.working.in_flight.insert(id, guarded);
        Some(Call {
            frame: id,
            activity,
            input,
            task: self.path(id),
            attempt: self.attempt(id),
            key: self.key(id),
            repeatable,
            has_own_timeout: self.has_own_timeout(id),
            credentials,
            progress,
            losses,
        })
    }

    fn is_repeatable(&self, id: FrameId) -> bool {
        self.lineage(id).any(|(id, frame)| self.definition[frame.task].repeatable || self.step_says(id, "repeatable"))
    }

    /// Whether the call, a function that is nothing but the call, or each attempt around it has a time limit. A
    /// timeout on a whole block says nothing about one call.
    fn has_own_timeout(&self, id: FrameId) -> bool {
        let callers = self.lineage(id).skip(1).take_while(|(_, frame)| matches!(frame.phase, Phase::InFunction));
        self.frame(id).deadline.is_some()
            || callers.into_iter().any(|(_, frame)| frame.deadline.is_some())
            || self
                .lineage(id)
                .any(|(_, frame)| matches!(&frame.phase, Phase::Trying(each) if each.bounds_each_attempt()))
    }

    fn seal(&self, id: FrameId, template: &Arc<Template>) -> Credentials {
        let (mut variables, scope) = (Vec::new(), self.scope(id));
        template.for_each_expression(&mut |expression| {
            let names = expression.variables().iter().filter(|name| &***name != "secrets");
            variables.extend(names.map(|name| (name.clone(), scope.variable(name))));
        });
        Credentials { template: template.clone(), input: self.frame(id).input().clone(), variables, now: self.now }
    }

    /// The frame's call or child has ended.
    pub fn settled(&mut self, id: FrameId, result: Result<Value, Problem>, host: &dyn Host) {
        let call_input = self.call_input(id);
        self.forget_call(id);
        if let Err(problem) = &result {
            self.keep_progress(id);
            self.review_key(id, problem);
        }
        match result {
            Ok(output) => {
                let task = self.task(id);
                if task.is_call() && host.traits(&self.state.tree.activity_of(id, task)).persist_on_close {
                    self.save_after_call();
                }
                // Even if it was being cancelled: what it did must be compensated.
                self.frame_mut(id).closing = None;
                self.complete(id, output);
            }
            Err(problem) if self.frame(id).closing.is_none() => self.fail_after(id, problem, None, call_input),
            Err(problem) => match call_input {
                Some(input) => self.close_call(id, input, problem.outcome_is_unknown()),
                None => self.close(id),
            },
        }
    }

    /// The frame is closing while its call is open.
    pub fn stop_call(&mut self, id: FrameId, stop: Stop) {
        let Phase::Calling { input, outside, .. } = self.frame(id).phase.clone() else { return };
        if !self.working.in_flight.contains_key(&id) && !self.working.unreleased.contains(&id) {
            // Its result is on the agenda.
            return;
        }
        self.working.must_save |= outside;
        if outside && stop == Stop::IfQueued {
            // It is given time to settle. One from before a crash is repeated, to learn how it ended.
            if !self.working.repeated.contains(&id) {
                self.working.stops.push((id, stop));
            }
            return;
        }
        if self.working.in_flight.remove(&id).is_some() {
            self.working.stops.push((id, Stop::Interrupt));
        }
        self.forget_call(id);
        self.close_call(id, input, outside);
    }

    fn forget_call(&mut self, id: FrameId) {
        self.working.unreleased.remove(&id);
        self.working.repeated.remove(&id);
        self.set_queued(id, false);
        self.end_put_off(id);
    }

    /// Closes the frame of a call that did not complete.
    fn close_call(&mut self, id: FrameId, input: Value, outcome_is_unknown: bool) {
        if outcome_is_unknown {
            self.keep_progress(id);
            self.doubt_key(id);
        }
        let own_error = self.frame_mut(id).closing.take_if(|closing| matches!(closing, Closing::Raise(_)));
        if let Some(Closing::Raise(problem)) = own_error {
            let problem = if outcome_is_unknown { problem.with_unknown_outcome() } else { problem };
            return self.fail_after(id, problem, None, Some(input));
        }
        if outcome_is_unknown {
            self.outcome_unknown(id, input);
        } else {
            self.leave_key_open(id);
        }
        self.close(id);
    }

    /// A call that may or may not have had its effect.
    pub fn outcome_unknown(&mut self, id: FrameId, input: Value) {
        self.record(id, Happening::OutcomeUnknown, None);
        if self.is_undone_if_attempted(id) {
            // Once it is undone, a repeat under the old key would be taken for a duplicate and do nothing.
            self.arm(id, input);
        } else {
            self.leave_key_open(id);
        }
    }
}
