//! Gives the interpreter its slices of time, and tells it of its surroundings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use windlass_core::definition::WorkflowName;
use windlass_core::instance::{Host, Instance, Save, Traits, Transition};
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Time, Value};
use windlass_store::InstanceKey;

use super::Driver;
use crate::api::link_base;
use crate::dispatch::line_of;
use crate::engine::Engine;
use crate::heavy::{Pace, in_own_task, off_the_async_threads};
use crate::session::{Lines, Seat};
use crate::tenants::{Bindings, Loaded, TenantState};

/// The interpreter hands its thread back after this long.
pub(super) const SLICE: Duration = Duration::from_millis(1);
/// An instance that only computes is saved this often, which also holds it to the limit on its state.
const LONGEST_UNSAVED_WORK: Duration = Duration::from_millis(250);
/// Enough to finish a step, or to be cancelled.
const SAVES_ALLOWED_OVER_QUOTA: u32 = 3;
/// About what an entry of history takes until its save is written.
const ENTRY_BYTES: usize = 512;

/// What the interpreter sees of the host during one slice.
struct Surroundings<'a> {
    engine: &'a Engine,
    tenant: &'a TenantState,
    key: &'a InstanceKey,
    workflow: &'a Loaded,
    bindings: Option<&'a Bindings>,
    /// Absent if its calls may not be sent to wait in the store.
    lines: Option<&'a Lines>,
    /// Absent under a virtual clock, where a slice must not depend on real time.
    until: Option<Instant>,
    /// Without one, it takes a single step.
    has_a_seat: bool,
    runs_bodies: bool,
}

impl Host for Surroundings<'_> {
    fn traits(&self, activity: &str) -> Traits {
        let activity = self.bindings.and_then(|bindings| bindings.activities.get(activity));
        activity.map_or(Traits { reaches_outside: true, persist_on_close: false }, |activity| activity.traits())
    }

    fn admit_child(&self, requested: &WorkflowName) -> Result<WorkflowName, Problem> {
        let unknown = || {
            Problem::new(ErrorKind::Configuration, format!("no workflow `{}`", shortened(&requested.to_string(), 200)))
        };
        let (name, _) = self.tenant.resolve_child(self.workflow, requested).ok_or_else(unknown)?;
        self.tenant.admit().map_err(|full| Problem::new(ErrorKind::Runtime, full.to_string()).with_status(429))?;
        Ok(name)
    }

    fn event_window(&self) -> Duration {
        self.engine.settings.event_window
    }

    fn supplies(&self, activity: &str) -> bool {
        self.tenant.policy().natives.contains_key(activity)
    }

    fn link_base(&self) -> Result<String, Problem> {
        let unset = || {
            Problem::new(
                ErrorKind::Configuration,
                "callback links need the setting `public-url`, or a host that serves HTTP",
            )
        };
        Ok(link_base(self.engine.settings.public_url.as_deref().ok_or_else(unset)?, self.key))
    }

    fn line_for(&self, name: &str, input: &Value) -> Option<Arc<str>> {
        if let Some(remote) = self.bindings.filter(|_| self.has_a_seat)?.remote.get(name)
            && remote.sends_to_store(self.lines.is_none())
        {
            return Some(remote.line.clone());
        }
        let lines = self.lines.filter(|lines| lines.are_in_use())?;
        let line = line_of(&self.tenant.name, name, &**self.bindings?.activities.get(name)?, input);
        lines.sends_to_store(&line).then_some(line)
    }

    fn runs_bodies(&self) -> bool {
        self.runs_bodies
    }

    fn wants_a_break(&self) -> bool {
        !self.has_a_seat || self.until.is_some_and(|until| Instant::now() >= until)
    }
}

impl Driver {
    fn in_surroundings<T>(&mut self, began: Instant, work: impl FnOnce(&mut Instance, Time, &dyn Host) -> T) -> T {
        let host = Surroundings {
            engine: &self.engine,
            tenant: &self.tenant,
            key: &self.books.key,
            workflow: &self.workflow,
            bindings: self.bindings.as_deref(),
            lines: self.seat.as_ref().filter(|_| self.ticket.is_none()).map(|seat| &seat.session.lines),
            until: (!self.engine.has_virtual_time).then(|| began + SLICE),
            has_a_seat: self.seat.is_some(),
            // A start is not kept waiting for a sandbox, and an instance on its way out needs none.
            runs_bodies: !(self.books.is_new() || self.is_leaving && self.calls.is_empty()),
        };
        work(&mut self.instance, self.engine.clock.now(), &host)
    }

    fn slice(&mut self, advance: fn(&mut Instance, Time, &dyn Host) -> Transition) -> Transition {
        let began = Instant::now();
        let bytes_before = self.instance.memory_bytes();
        let pace = self.workflow.pace.clone();
        let is_heavy = pace.is_heavy() || self.books.is_new() && bytes_before > Pace::GREEDY_BYTES;
        let work = || pace.watch(|| self.in_surroundings(began, advance));
        let transition = in_own_task(|| if is_heavy { off_the_async_threads(work) } else { work() });

        let took = if self.engine.has_virtual_time { Duration::ZERO } else { began.elapsed() };
        let bytes = self.instance.memory_bytes();
        self.workflow.pace.record(took, bytes.saturating_sub(bytes_before));
        self.unsaved_work = if transition.save.is_some() { Duration::ZERO } else { self.unsaved_work + took };
        if let Some(seat) = &mut self.seat {
            let entries = transition.save.as_ref().map_or(0, |save| save.effects.history.len());
            seat.weigh(bytes + entries * ENTRY_BYTES);
        }
        transition
    }

    pub(super) fn advance(&mut self) -> Transition {
        self.slice(Instance::advance)
    }

    pub(super) fn advance_within_parent(&mut self) -> Transition {
        self.slice(Instance::advance_within_parent)
    }

    pub(super) fn save_as_it_stands(&mut self) -> Save {
        self.in_surroundings(Instant::now(), Instance::save_as_it_stands)
    }

    /// Instances that compute for long share their tenant's cores, so that they cannot crowd out another tenant's.
    pub(super) async fn advance_fairly(&mut self, is_continuing: bool) -> Transition {
        let has_computed = is_continuing && !self.unsaved_work.is_zero();
        if self.unsaved_work >= LONGEST_UNSAVED_WORK
            || has_computed && self.seat.as_ref().is_some_and(Seat::is_in_the_way)
        {
            self.instance.request_save();
        }
        if self.saves_over_quota >= SAVES_ALLOWED_OVER_QUOTA {
            self.suspend_over_quota();
        }
        if !has_computed && !self.workflow.pace.is_heavy() {
            return self.advance();
        }

        self.park();
        let core = self.tenant.cores.clone().acquire_owned().await.ok();
        tokio::task::yield_now().await;
        self.unpark();
        let transition = self.advance();
        // Otherwise saves would pile up in memory, as they are made faster than they are written.
        self.core =
            core.filter(|_| transition.save.is_some() && self.seat.as_ref().is_some_and(Seat::weighs_on_the_host));
        transition
    }

    fn suspend_over_quota(&mut self) {
        self.saves_over_quota = 0;
        if let Err(full) = self.tenant.check_stored_bytes() {
            self.instance.suspend_with(Problem::new(ErrorKind::Limit, full.to_string()), self.engine.clock.now());
        }
    }
}
