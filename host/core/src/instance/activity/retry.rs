//! Retry and TryCatch: run a whole sequence, and after an error undo it, run it again, or handle the error.

use std::time::Duration;

use super::{Progress, Progressed};
use crate::definition::{Backoff, Catch, Delay, RetryPolicy, TaskKind, Try};
use crate::expression::{Expression, Scope};
use crate::history::Happening;
use crate::instance::keys::derive;
use crate::instance::moment::Moment;
use crate::instance::scope::iso8601;
use crate::instance::state::{FrameId, Outcome, Phase};
use crate::instance::timers::{LONGEST_WAIT, after};
use crate::instance::unwind::Destination;
use crate::problem::short_type;
use crate::saved::Pile;
use crate::{Problem, Time, Value, stored_enum, stored_struct};

/// The state of a `try`.
#[derive(Clone)]
pub(crate) struct Attempts {
    /// The attempt under way or waited for, from 1.
    pub number: u32,
    pub stage: Stage,
    /// Present with a retry policy.
    pub limits: Option<Limits>,
    /// The compensations of the tasks that this attempt completed.
    pub armed: Pile,
}

#[derive(Clone)]
pub(crate) enum Stage {
    Body,
    Undoing(Problem),
    BackingOff(Time),
    Handler,
}

#[derive(Clone)]
pub(crate) struct Limits {
    pub retries: Option<u32>,
    pub each: Option<Duration>,
    pub total: Option<Duration>,
    pub attempt_ends: Option<Time>,
    pub all_end: Option<Time>,
    /// The calls that wait for a permit, and since when. The attempt's clock stands still meanwhile.
    pub queued: Option<(std::collections::BTreeSet<FrameId>, Time)>,
}

stored_struct!(Attempts { 1 number, 2 stage, 3 limits, 4 armed });
stored_enum!(Stage { 0 Body, 1 Undoing(1 problem), 2 BackingOff(1 due), 3 Handler });
stored_struct!(Limits { 1 retries, 2 each, 3 total, 4 attempt_ends, 5 all_end; queued });

impl Attempts {
    pub fn alarm(&self) -> Option<Time> {
        match (&self.stage, &self.limits) {
            (Stage::BackingOff(due), _) => Some(*due),
            (Stage::Body, Some(limits)) => {
                limits.attempt_ends.filter(|_| limits.queued.is_none()).into_iter().chain(limits.all_end).min()
            }
            _ => None,
        }
    }

    pub fn in_body(&self) -> bool {
        matches!(self.stage, Stage::Body)
    }

    pub fn bounds_each_attempt(&self) -> bool {
        self.in_body() && self.limits.as_ref().is_some_and(|limits| limits.each.is_some())
    }

    pub fn may_run_again(&self) -> bool {
        self.in_body() && self.limits.is_some()
    }
}

/// What a `try` does about an error.
enum Verdict {
    Retry(Time),
    Handle,
    Pass,
}

/// The wait before retry `retry`, counted from 1.
fn interval(backoff: &Backoff, delay: Duration, most: Duration, retry: u32) -> Duration {
    let grown = match backoff {
        Backoff::Constant => delay,
        Backoff::Linear => delay.saturating_mul(retry),
        Backoff::Exponential { .. } if delay.is_zero() => delay,
        Backoff::Exponential { factor, .. } => {
            let seconds = delay.as_secs_f64() * factor.powf(f64::from(retry.saturating_sub(1)));
            Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
        }
    };
    grown.min(most)
}

impl RetryPolicy {
    /// The wait before retry `retry`, apart from its jitter.
    pub(crate) fn interval(&self, retry: u32, input: &Value, scope: &dyn Scope) -> Result<Duration, Problem> {
        let length = |delay: &Delay| delay.evaluate(input, scope).map(|length| length.min(LONGEST_WAIT));
        let most = match &self.backoff {
            Backoff::Exponential { max: Some(most), .. } => length(most)?,
            _ => LONGEST_WAIT,
        };
        Ok(interval(&self.backoff, length(&self.delay)?, most, retry))
    }
}

fn selects(
    when: Option<&Expression>,
    except: Option<&Expression>,
    error: &Value,
    scope: &dyn Scope,
) -> Result<bool, Problem> {
    let holds = |condition: Option<&Expression>, absent| condition.map_or(Ok(absent), |test| test.holds(error, scope));
    Ok(holds(when, true)? && !holds(except, false)?)
}

fn passes_filter(catch: &Catch, error: &Value) -> bool {
    catch.filter.iter().all(|(member, wanted)| match (&**member, wanted, error.get(member)) {
        ("type", Value::String(wanted), Some(Value::String(found))) => short_type(wanted) == short_type(found),
        (_, wanted, found) => found == Some(wanted),
    })
}

impl Moment<'_> {
    pub fn attempts_mut(&mut self, id: FrameId) -> Option<&mut Attempts> {
        if let Phase::Trying(attempts) = &mut self.frame_mut(id).phase { Some(attempts) } else { None }
    }

    fn set_stage(&mut self, id: FrameId, stage: Stage) {
        if let Some(attempts) = self.attempts_mut(id) {
            attempts.stage = stage;
        }
    }

    pub(super) fn begin_try(&mut self, id: FrameId, attempt: &Try) -> Progressed {
        let limits = attempt.catch.retry.as_ref().map(|policy| self.limits(id, policy)).transpose()?;
        let attempts = Attempts { number: 1, stage: Stage::Body, limits, armed: Pile::default() };
        self.frame_mut(id).phase = Phase::Trying(Box::new(attempts));
        self.run_body(id, attempt);
        Ok(Progress::Pending)
    }

    pub fn limits(&self, id: FrameId, policy: &RetryPolicy) -> Result<Limits, Problem> {
        let length = |delay: &Option<Delay>| {
            delay.as_ref().map(|delay| delay.evaluate(self.frame(id).input(), &self.scope(id))).transpose()
        };
        let count = |count| self.count(id, "the retry count", count, 0..=u32::MAX);
        let total = length(&policy.total_duration)?;
        Ok(Limits {
            retries: policy.count.as_ref().map(count).transpose()?,
            each: length(&policy.attempt_duration)?,
            total,
            attempt_ends: None,
            all_end: total.map(|total| after(self.now, total)),
            queued: None,
        })
    }

    fn run_body(&mut self, id: FrameId, attempt: &Try) {
        self.set_stage(id, Stage::Body);
        self.restart_attempt_clock(id);
        if !self.open_attempt_of_step(id) {
            self.open(attempt.body, Some(id), 0, self.frame(id).input().clone());
        }
    }

    pub(super) fn continue_try(&mut self, id: FrameId, attempt: &Try, outcome: Outcome) -> Progressed {
        let Some(attempts) = self.attempts_mut(id) else { return Ok(Progress::Pass(outcome)) };
        match (attempts.stage.clone(), outcome) {
            (Stage::Body, Outcome::Faulted(problem)) => {
                let armed = std::mem::take(&mut attempts.armed);
                attempts.stage = Stage::Undoing(problem.clone());
                if self.compensate(Some(id), &armed) { Ok(Progress::Pending) } else { self.react(id, attempt, problem) }
            }
            (Stage::Undoing(problem), _) => self.react(id, attempt, problem),
            (Stage::Handler, Outcome::Completed(output, _)) => {
                Ok(Progress::Jump(output, attempt.catch.then.unwrap_or(self.task(id).then)))
            }
            (_, Outcome::Completed(output, _)) => Ok(Progress::Done(output)),
            (_, outcome) => Ok(Progress::Pass(outcome)),
        }
    }

    fn react(&mut self, id: FrameId, attempt: &Try, problem: Problem) -> Progressed {
        let (catch, input) = (&attempt.catch, self.frame(id).input().clone());
        match (self.verdict(id, catch, &problem)?, catch.handler) {
            // The error was expected to stop here, but time ran out while the attempt was wound up.
            (Verdict::Pass, _) if self.destination(id, &problem) == Destination::Operator => return Err(problem),
            (Verdict::Pass, _) => return Ok(Progress::Pass(Outcome::Faulted(problem))),
            (Verdict::Retry(due), _) => self.back_off(id, due),
            (Verdict::Handle, None) => return Ok(Progress::Jump(input, catch.then.unwrap_or(self.task(id).then))),
            (Verdict::Handle, Some(handler)) => {
                self.set_stage(id, Stage::Handler);
                let handler = self.open(handler, Some(id), 0, input);
                self.frame_mut(handler).bindings.push((catch.variable.clone(), problem.variable()));
            }
        }
        Ok(Progress::Pending)
    }

    fn back_off(&mut self, id: FrameId, due: Time) {
        let Some(attempts) = self.attempts_mut(id) else { return };
        attempts.number = attempts.number.saturating_add(1);
        attempts.stage = Stage::BackingOff(due);
        let (number, delay) = (attempts.number, (due - self.now).num_milliseconds());
        let retry = Value::object([("attempt", number.into()), ("dueAt", iso8601(due)), ("delayMs", delay.into())]);
        self.record(id, Happening::Retrying, Some(&retry));
        self.rewind_keys(id);
        self.working.must_save = true;
    }

    /// Whether this frame is a `try` that would stop `problem` on its way up.
    pub fn would_catch(&self, id: FrameId, problem: &Problem) -> bool {
        let (TaskKind::Try(attempt), Phase::Trying(attempts)) = (&self.task(id).kind, &self.frame(id).phase) else {
            return false;
        };
        attempts.in_body() && !matches!(self.verdict(id, &attempt.catch, problem), Ok(Verdict::Pass))
    }

    fn verdict(&self, id: FrameId, catch: &Catch, problem: &Problem) -> Result<Verdict, Problem> {
        let error = problem.variable();
        let extra = [(&*catch.variable, &error)];
        let mut scope = self.scope(id);
        scope.extra = &extra;
        if !passes_filter(catch, &error) || !selects(catch.when.as_ref(), catch.except_when.as_ref(), &error, &scope)? {
            return Ok(Verdict::Pass);
        }
        let Some(policy) = &catch.retry else { return Ok(Verdict::Handle) };
        let singled_out = !catch.filter.is_empty() || catch.when.is_some() || policy.when.is_some();
        if (singled_out || !problem.is_permanent())
            && selects(policy.when.as_ref(), policy.except_when.as_ref(), &error, &scope)?
            && let Some(due) = self.next_attempt(id, policy, problem, &scope)?
        {
            return Ok(Verdict::Retry(due));
        }
        Ok(if catch.handler.is_some() || catch.then.is_some() { Verdict::Handle } else { Verdict::Pass })
    }

    /// When the next attempt is due, if the limits allow one.
    fn next_attempt(
        &self,
        id: FrameId,
        policy: &RetryPolicy,
        problem: &Problem,
        scope: &dyn Scope,
    ) -> Result<Option<Time>, Problem> {
        let frame = self.frame(id);
        let Phase::Trying(attempts) = &frame.phase else { return Ok(None) };
        let Some(limits) = &attempts.limits else { return Ok(None) };
        if limits.retries.is_some_and(|retries| attempts.number > retries) {
            return Ok(None);
        }
        let length = |delay: &Delay| delay.evaluate(frame.input(), scope).map(|length| length.min(LONGEST_WAIT));
        let mut wait = policy.interval(attempts.number, frame.input(), scope)?;
        if let Some((from, to)) = &policy.jitter {
            let draw = derive(self.state.identity.run, "jitter", [id.0, attempts.number.into()]).as_fields().0;
            let (from, to) = (length(from)?, length(to)?);
            wait += from + to.saturating_sub(from).mul_f64(f64::from(draw) / f64::from(u32::MAX));
        }
        let due = after(self.now, wait.max(problem.retry_after().unwrap_or_default()));
        Ok(Some(due).filter(|due| limits.all_end.is_none_or(|end| *due < end)))
    }

    /// A wait between attempts is over, or an attempt has run out of time.
    pub fn retry_alarm(&mut self, id: FrameId) {
        let (TaskKind::Try(attempt), now) = (&self.task(id).kind, self.now) else { return };
        let Some(attempts) = self.attempts_mut(id) else { return };
        let (Stage::Body, Some(limits)) = (&attempts.stage, &mut attempts.limits) else {
            return self.run_body(id, attempt);
        };
        limits.attempt_ends = None;
        let detail = if limits.all_end.is_some_and(|end| end <= now) {
            limits.all_end = None;
            limits.retries = Some(0);
            format!(
                "the attempts did not succeed within their `limit.duration` of {:?}",
                limits.total.unwrap_or_default()
            )
        } else {
            format!(
                "the attempt did not end within its `limit.attempt.duration` of {:?}",
                limits.each.unwrap_or_default()
            )
        };
        if let Some(&body) = self.frame(id).children.first() {
            self.time_out(body, detail);
        }
    }

    /// The attempt that the nearest Retry is making.
    pub fn attempt(&self, id: FrameId) -> u32 {
        let nearest = self.lineage(id).find_map(|(_, frame)| match &frame.phase {
            Phase::Trying(attempts) if attempts.limits.is_some() => Some(attempts.number),
            _ => None,
        });
        nearest.unwrap_or(1)
    }

    fn change_limits(&mut self, id: FrameId, change: impl FnOnce(&mut Limits, Time)) {
        let now = self.now;
        if matches!(self.frame(id).phase, Phase::Trying(_))
            && let Some(Attempts { limits: Some(limits), .. }) = self.attempts_mut(id)
        {
            change(limits, now);
            self.watch(id);
        }
    }

    fn restart_attempt_clock(&mut self, id: FrameId) {
        self.change_limits(id, |limits, now| {
            limits.attempt_ends = limits.each.map(|each| after(now, each));
            limits.queued = None;
        });
    }

    fn ancestors(&self, id: FrameId) -> Vec<FrameId> {
        self.lineage(id).map(|(id, _)| id).collect()
    }

    /// A call that is repeated after a crash gets a whole attempt's time, so that the crash uses no attempt.
    pub(super) fn restart_attempt_clocks(&mut self, call: FrameId) {
        self.ancestors(call).into_iter().for_each(|id| self.restart_attempt_clock(id));
    }

    /// After a resume, the time spent suspended does not count against the attempts.
    pub fn restart_retry_clocks(&mut self) {
        for id in self.frames_where(|frame| matches!(frame.phase, Phase::Trying(_))) {
            self.change_limits(id, |limits, now| limits.all_end = limits.total.map(|total| after(now, total)));
            self.restart_attempt_clock(id);
        }
    }

    /// A call waits for its turn, or has got it.
    pub(super) fn stop_attempt_clocks(&mut self, call: FrameId, queued: bool) {
        for id in self.ancestors(call) {
            self.change_limits(id, |limits, now| {
                let (calls, since) = limits.queued.get_or_insert_with(|| (Default::default(), now));
                if queued {
                    calls.insert(call);
                } else {
                    calls.remove(&call);
                }
                if calls.is_empty() {
                    limits.attempt_ends =
                        limits.attempt_ends.map(|end| after(end, (now - *since).to_std().unwrap_or_default()));
                    limits.queued = None;
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOUBLING: Backoff = Backoff::Exponential { factor: 2.0, max: None };
    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn doubling_waits_512_seconds_before_the_tenth_retry() {
        let waits: Vec<_> = (1..=10).map(|retry| interval(&DOUBLING, SECOND, LONGEST_WAIT, retry).as_secs()).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]);
    }

    #[test]
    fn large_counters_give_the_cap() {
        let cap = Duration::from_secs(3600);
        for retry in [31, 32, 63, 64, 65, u32::MAX] {
            assert_eq!(interval(&DOUBLING, SECOND, cap, retry), cap);
            assert_eq!(interval(&Backoff::Linear, LONGEST_WAIT, cap, retry), cap);
        }
    }
}
