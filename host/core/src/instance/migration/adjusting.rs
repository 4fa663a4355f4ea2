//! What an edit changes about the tasks that are under way.
//!
//! A changed wait, timeout or retry policy counts from when the task began, and a changed filter applies at once. What
//! has not changed is not evaluated again.

use std::time::Duration;

use chrono::TimeDelta;

use super::Misfit;
use super::grafting::Graft;
use crate::definition::{Listen, Quantity, RetryPolicy, Task, TaskKind, Try};
use crate::instance::activity::Stage;
use crate::instance::moment::Moment;
use crate::instance::state::{FrameId, Phase};
use crate::instance::timers::after;
use crate::{ErrorKind, Problem, limits};

impl Graft<'_, '_> {
    pub fn adjust_all(&mut self) -> Result<(), Misfit> {
        let migration = self.migration;
        let moved = self.moved.iter().map(|(id, old)| (*id, Some(&migration.old[*old])));
        let frames: Vec<_> = moved.chain(self.changes.added.iter().map(|id| (*id, None))).collect();
        for (id, old) in frames {
            self.adjust(id, old).map_err(|problem| {
                let reason = format!("cannot take its new settings: {}", problem.detail());
                Misfit::at(self.moment.task(id), &reason)
            })?;
        }
        Ok(())
    }

    fn adjust(&mut self, id: FrameId, old: Option<&Task>) -> Result<(), Problem> {
        let new = self.moment.task(id);
        let frame = self.moment.frame(id);
        if matches!(frame.phase, Phase::New | Phase::Stalled { .. }) {
            return Ok(());
        }
        if old.and_then(|old| old.timeout.as_ref()) != new.timeout.as_ref() && frame.closing.is_none() {
            self.moment.renew_deadline(id)?;
        }
        match (old.map(|old| &old.kind), &new.kind) {
            (Some(TaskKind::Delay(before)), TaskKind::Delay(after)) if before != after => self.moment.renew_delay(id),
            (Some(TaskKind::Try(before)), TaskKind::Try(after)) => self.adjust_try(id, Some(before), after),
            (None, TaskKind::Try(after)) => self.adjust_try(id, None, after),
            (Some(TaskKind::ForEach(before)), TaskKind::ForEach(each)) if before.concurrency != each.concurrency => {
                let width = |width| self.moment.count(id, "`concurrency`", width, 1..=limits::FAN_OUT as u32);
                let concurrency = each.concurrency.as_ref().map(width).transpose()?;
                self.moment.gathering_mut(id)?.concurrency = concurrency;
                Ok(())
            }
            (Some(TaskKind::Listen(before)), TaskKind::Listen(listen))
                if old.and_then(|old| old.definition.get("listen")) != new.definition.get("listen") =>
            {
                self.adjust_listener(id, before, listen)
            }
            _ => Ok(()),
        }
    }

    fn adjust_try(&mut self, id: FrameId, before: Option<&Try>, attempt: &Try) -> Result<(), Problem> {
        for child in self.moment.living_children(id) {
            if matches!(&self.moment.frame(id).phase, Phase::Trying(attempts) if matches!(attempts.stage, Stage::Handler))
                && let Some((name, _)) = self.moment.frame_mut(child).bindings.first_mut()
            {
                name.clone_from(&attempt.catch.variable);
            }
        }
        let old_policy = before.and_then(|before| before.catch.retry.as_ref());
        let policy = attempt.catch.retry.as_ref();
        if old_policy == policy {
            return Ok(());
        }

        let old_pause = old_policy.and_then(|policy| self.moment.pause_under(id, policy));
        self.moment.renew_retry(id, old_pause, policy)
    }

    /// Events that it has consumed stay in its output. Those that it had only set aside are there for the new filters.
    fn adjust_listener(&mut self, id: FrameId, before: &Listen, listen: &Listen) -> Result<(), Problem> {
        let Some(old) = self.moment.listening_mut(id).map(|listening| listening.clone()) else { return Ok(()) };
        if old.satisfied {
            return Ok(());
        }
        let has_consumed = old.count as usize > old.held.len();
        if has_consumed && (before.to.quantity == Quantity::All || listen.to.until.is_none()) {
            return Err(Problem::new(ErrorKind::Configuration, "it has consumed some of its events"));
        }
        self.moment.listen_afresh(id, listen)?;
        if let Some(listening) = self.moment.listening_mut(id).filter(|_| has_consumed) {
            listening.consumed = old.consumed;
            listening.count = old.count;
        }
        self.changes.given_back.extend(old.held);
        self.changes.relistening.push(id);
        Ok(())
    }
}

impl Moment<'_> {
    pub fn renew_deadline(&mut self, id: FrameId) -> Result<(), Problem> {
        let deadline = self.timeout(id)?.map(|allowed| after(self.frame(id).started_at, allowed));
        self.frame_mut(id).deadline = deadline;
        Ok(())
    }

    /// How long a Retry would pause before its present attempt. A policy that reads the error cannot say that now.
    pub fn pause_under(&self, id: FrameId, policy: &RetryPolicy) -> Option<Duration> {
        let frame = self.frame(id);
        let Phase::Trying(attempts) = &frame.phase else { return None };
        policy.interval(attempts.number.saturating_sub(1), frame.input(), &self.scope(id)).ok()
    }

    /// A Retry goes on under another policy. Its pause stays unless both lengths are known.
    pub fn renew_retry(
        &mut self,
        id: FrameId,
        old_pause: Option<Duration>,
        policy: Option<&RetryPolicy>,
    ) -> Result<(), Problem> {
        let frame = self.frame(id);
        let Phase::Trying(attempts) = &frame.phase else { return Ok(()) };
        let mut stage = attempts.stage.clone();
        let pauses = old_pause.zip(policy.and_then(|policy| self.pause_under(id, policy)));
        if let (Stage::BackingOff(due), Some((old, new))) = (&mut stage, pauses) {
            *due = after(due.checked_sub_signed(TimeDelta::from_std(old).unwrap_or_default()).unwrap_or(*due), new);
        }
        let attempt_began = attempts
            .limits
            .as_ref()
            .and_then(|limits| limits.attempt_ends?.checked_sub_signed(TimeDelta::from_std(limits.each?).ok()?));
        let mut limits = policy.map(|policy| self.limits(id, policy)).transpose()?;
        if let Some(limits) = &mut limits {
            limits.all_end = limits.total.map(|total| after(frame.started_at, total));
            limits.attempt_ends = limits.each.map(|each| after(attempt_began.unwrap_or(self.now), each));
        }
        if let Some(attempts) = self.attempts_mut(id) {
            attempts.stage = stage;
            attempts.limits = limits;
        }
        Ok(())
    }

    /// The frame waits as long as its task now says.
    pub fn renew_delay(&mut self, id: FrameId) -> Result<(), Problem> {
        if let TaskKind::Delay(delay) = &self.task(id).kind {
            let frame = self.frame(id);
            let due = after(frame.started_at, delay.evaluate(frame.input(), &self.scope(id))?);
            self.frame_mut(id).phase = Phase::Delaying(due);
        }
        Ok(())
    }
}
