//! Moves an instance to another definition of its workflow, or says why it does not fit.
//!
//! The work is done on a copy of the state: `grafting` gives the frames their new tasks and parents, `adjusting` then
//! applies changed durations and filters, and `handlers` moves the compensations that are armed.

mod adjusting;
mod grafting;
mod handlers;
mod matching;
mod positions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use self::grafting::Graft;
pub use self::matching::Migration;
use super::Instance;
use super::moment::{Moment, Working};
use super::state::{FrameId, Phase, State};
use crate::definition::{Definition, Task, TaskKey};
use crate::history::Happening;
use crate::saved::Parts;
use crate::{ErrorKind, Time, Value};

const AFTER_A_CRASH: &str =
    ". If the old code has cleaned up after its bug, terminate the instance and `rerun` it with `--latest`";

/// Why an instance cannot move. Instances that stand alike have the same text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Misfit(String);

impl Misfit {
    /// A reason that the host has found.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    fn at(task: &Task, reason: &str) -> Self {
        Self(format!("`{}` {reason}", task.path))
    }
}

/// What a move has done to the frames of the live tree.
#[derive(Default)]
struct Changes {
    added: Vec<FrameId>,
    /// They begin again as another task.
    restarted: Vec<FrameId>,
    /// They listen for other events.
    relistening: Vec<FrameId>,
    /// Letters that listeners had set aside.
    given_back: Vec<u64>,
    removed: Vec<FrameId>,
}

impl Instance {
    /// Moves it. For a workflow in code, `answers` is what the new body answered to its past rounds.
    ///
    /// # Errors
    /// If it does not fit. Then it is unchanged.
    pub fn migrate(
        &mut self,
        migration: &Migration,
        answers: &[Value],
        by: Option<Arc<str>>,
        now: Time,
    ) -> Result<(), Misfit> {
        let now = self.moment(now).now;
        let under_way = self.working.in_flight.keys().copied().collect();
        let (state, changes) = migration.moved(self.state.clone(), &under_way, answers, now)?;

        let place = |state: &State| {
            let identity = &state.identity;
            Value::object([
                ("workflow", identity.workflow.to_string().into()),
                ("deployment", identity.deployment.clone().into()),
            ])
        };
        let entry = Value::object([("from", place(&self.state)), ("to", place(&state))]);
        let mut moment = self.moment(now);
        changes.removed.iter().for_each(|id| moment.record(*id, Happening::Cancelled, None));
        moment.record_instance(Happening::Migrated, Some(&entry));
        self.credit(by);

        self.state = state;
        self.definition = migration.new.clone();
        self.moment(now).take_up_changes(&changes);
        Ok(())
    }
}

impl Migration {
    fn moved(
        &self,
        mut state: State,
        under_way: &BTreeSet<FrameId>,
        answers: &[Value],
        now: Time,
    ) -> Result<(State, Changes), Misfit> {
        if state.final_end().is_some() && !state.is_resumable() {
            return Err(Misfit::new("it has ended, and cannot be resumed"));
        }
        if self.old.is_code() != self.new.is_code() {
            return Err(Misfit::new("one definition is in code, and the other is not"));
        }
        if state.legacy.is_some() {
            for_each_tree(&self.old, &mut state, now, |moment| {
                let unknown = "it has open keys of an earlier release, in a long loop; let its Retry end first";
                if moment.fix_keys() { Ok(()) } else { Err(Misfit::new(unknown)) }
            })?;
            state.legacy = None;
        }

        let has_ended = state.final_end().is_some();
        let has_crashed = state.suspended_by.as_ref().is_some_and(|problem| problem.is(ErrorKind::Defect));
        let way_out = if has_crashed { AFTER_A_CRASH } else { "" };
        let changes = for_each_tree(&self.new, &mut state, now, |moment| {
            let has_frames = !moment.state.tree.frames.is_empty();
            let changes = Graft::new(self, moment, under_way).apply()?;
            if has_frames {
                moment
                    .adopt_code(answers)
                    .map_err(|difference| Misfit(format!("the new code differs: {difference}{way_out}")))?;
            }
            Ok(changes)
        })?;
        state.former_keys = self.former_keys(&state);
        state.filing.is_stale |= state.filing.count > 0 && self.old.patterns() != self.new.patterns();
        state.identity.workflow = self.new.name.clone();
        state.identity.deployment = self.deployment.clone();
        state.identity.components = None;
        if !state.fits(&self.new) {
            return Err(Misfit::new("its state does not fit the new definition"));
        }
        Ok((state, if has_ended { Changes::default() } else { changes }))
    }

    /// Open keys are kept under digests of task keys, so each task goes on using the key that it had.
    fn former_keys(&self, state: &State) -> BTreeMap<TaskKey, TaskKey> {
        let mut trees = [&state.tree].into_iter().chain(state.before_fault.as_deref());
        if !trees.any(|tree| tree.open_keys.is_some() || tree.frames.values().any(|frame| frame.open_keys.is_some())) {
            return BTreeMap::new();
        }
        let in_use = |task: &Task| *state.former_keys.get(&task.key).unwrap_or(&task.key);
        let inherited = self.pairs().filter(|(old, _)| !self.is_replaced(*old));
        let mut keys: BTreeMap<_, _> =
            inherited.map(|(old, new)| (self.new[new].key, in_use(&self.old[old]))).collect();
        let taken: BTreeSet<_> = self.old.tasks.iter().map(in_use).collect();
        for task in self.new.tasks.iter().filter(|task| taken.contains(&task.key)) {
            keys.entry(task.key).or_insert_with(|| task.key.renewed(state.next_frame));
        }
        keys.retain(|key, former| key != former);
        keys
    }
}

/// Does `work` on the tree from before a fault, and then on the live one.
fn for_each_tree<T>(
    definition: &Definition,
    state: &mut State,
    now: Time,
    mut work: impl FnMut(&mut Moment<'_>) -> Result<T, Misfit>,
) -> Result<T, Misfit> {
    let mut on_tree = |state: &mut State| {
        work(&mut Moment { definition, state, working: &mut Working::default(), parts: &mut Parts::default(), now })
    };
    let mut before_fault = state.before_fault.take();
    if let Some(tree) = &mut before_fault {
        std::mem::swap(&mut state.tree, tree);
        on_tree(state)?;
        std::mem::swap(&mut state.tree, tree);
    }
    let result = on_tree(state)?;
    state.before_fault = before_fault;
    Ok(result)
}

impl Moment<'_> {
    /// Brings what is not saved into line with the moved state.
    fn take_up_changes(&mut self, changes: &Changes) {
        self.working.router = OnceLock::new();
        self.working.workflow_variable = OnceLock::new();
        self.working.labelling = Default::default();
        self.working.listeners_changed = true;
        self.working.changed = true;
        self.working.must_save = true;
        for id in &changes.restarted {
            self.working.unreleased.remove(id);
            self.working.repeated.remove(id);
            self.working.inbox.listeners.remove(*id);
        }
        changes.relistening.iter().for_each(|id| self.announce_listener(*id));
        changes.given_back.iter().for_each(|letter| self.give_back(*letter));
        for id in changes
            .added
            .iter()
            .filter(|id| !matches!(self.state.tree.frames[id].phase, Phase::New))
            .copied()
            .collect::<Vec<_>>()
        {
            self.record(id, Happening::Started, Some(&self.frame(id).input().clone()));
        }
        for id in self.frames_where(|_| true) {
            self.watch(id);
            self.index_links(id);
        }
        for letter in self.working.inbox.kept.values().cloned().collect::<Vec<_>>() {
            self.keep(letter);
        }
        self.working.inbox.has_returns = true;
    }
}
