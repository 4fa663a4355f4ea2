//! What the interpreter adds to history, and which activation each entry belongs to.

use std::sync::Arc;

use super::mail::Letter;
use super::moment::Moment;
use super::state::{FrameId, Phase};
use crate::Value;
use crate::definition::{Task, TaskKind};
use crate::history::{self, Archived, Entry, Happening};

/// How much history keeps of an input or output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// All of it.
    #[default]
    Full,
    /// Only the start of a large one.
    Brief,
}

/// What an entry holds of a value, and the part that holds the rest.
type Kept = (Option<Value>, Option<u64>);

impl Moment<'_> {
    /// Adds history about a frame's task.
    pub fn record(&mut self, id: FrameId, event: Happening, data: Option<&Value>) {
        if self.exists(id) && !self.task(id).implicit {
            self.record_as(id, self.task(id), event, data);
        }
    }

    /// Adds history about a frame that stands for `task`, as a compensation handler does for the task that it undoes.
    pub fn record_as(&mut self, id: FrameId, task: &Task, event: Happening, data: Option<&Value>) {
        let mut entry = Entry::new(self.now, event, None);
        entry.task = Some(self.state.tree.path_of(id, task, self.definition));
        entry.activity = Some(self.state.tree.activity_of(id, task));
        self.locate(id, &mut entry);

        let concealed = data.and_then(|data| self.concealed(id, event, data));
        let input = self.unrecorded_input(id, event);
        let context = self.unrecorded_context(id, event);
        self.add_entry(entry, concealed.as_ref().or(data), input.as_ref(), context.as_ref());
    }

    pub fn record_instance(&mut self, event: Happening, data: Option<&Value>) {
        // A schedule never ends, and its runs are its history.
        if !self.definition.keeps_a_schedule() {
            let concealed = data.and_then(|data| self.concealed_for_instance(event, data));
            self.add_entry(Entry::new(self.now, event, None), concealed.as_ref().or(data), None, None);
        }
    }

    /// The last entry is due to the sender of this letter.
    pub fn credit(&mut self, letter: &Letter) {
        if let Some(entry) = self.working.effects.history.last_mut() {
            entry.by.clone_from(&letter.by);
        }
    }

    pub fn add_entry(
        &mut self,
        mut entry: Entry,
        data: Option<&Value>,
        input: Option<&Value>,
        context: Option<&Value>,
    ) {
        let mut archived = Archived::default();
        (entry.data, archived.data) = self.keep_value(entry.event, data);
        (entry.input, archived.input) = self.keep_value(Happening::Started, input);
        (entry.context, archived.context) = self.keep_value(Happening::Started, context);
        entry.archived = (archived != Archived::default()).then(|| Box::new(archived));
        self.working.unsaved_bytes += size_of::<Entry>();
        self.working.effects.history.push(entry);
    }

    fn keep_value(&mut self, event: Happening, whole: Option<&Value>) -> Kept {
        let Some(whole) = whole else { return (None, None) };
        let cut = event.cut(whole);
        self.working.unsaved_bytes += cut.bytes();
        if whole.bytes() <= history::DATA_BYTES || cut.is_same(whole) {
            return (Some(cut), None);
        }
        if self.working.detail == Detail::Brief || event == Happening::Logged || self.definition.keeps_a_schedule() {
            // Only a save would tell how much of it is new.
            self.working.unsaved_bytes += if event == Happening::Completed { whole.bytes() / 16 } else { 0 };
            return (Some(cut), None);
        }
        let before = self.parts.memory_bytes();
        let part = self.parts.archive(whole);
        self.working.unsaved_bytes += self.parts.memory_bytes() - before;
        (Some(cut), Some(part))
    }

    /// The input of a task that has no entry whose data is that.
    fn unrecorded_input(&self, id: FrameId, event: Happening) -> Option<Value> {
        let frame = self.frame(id);
        let follows_a_task = || {
            let list = frame.parent.map(|parent| &self.frame(parent).phase);
            frame.shaped_input.is_none() && matches!(list, Some(Phase::InSequence(1..)))
        };
        let is_wanted = match event {
            _ if !matches!(frame.phase, Phase::New) => false,
            Happening::Started => matches!(self.task(id).kind, TaskKind::Delay(_)),
            Happening::Completed | Happening::Skipped => !follows_a_task(),
            Happening::Faulted => true,
            _ => false,
        };
        is_wanted.then(|| if self.hides_input(id) { history::hidden() } else { frame.input().clone() })
    }

    /// What a rerun from the next task needs.
    fn unrecorded_context(&mut self, id: FrameId, event: Happening) -> Option<Value> {
        let is_top_level = self.frame(id).parent == Some(FrameId(0));
        if event != Happening::Completed || !is_top_level || !std::mem::take(&mut self.state.tree.has_new_context) {
            return None;
        }
        Some(if self.state.hides_context { history::hidden() } else { self.state.tree.context.clone() })
    }

    /// The parent is the nearest frame that has history of its own, so the lists in between are passed over.
    fn locate(&self, id: FrameId, entry: &mut Entry) {
        entry.activation = Some(id.0);
        entry.parent = Some(0);
        let mut lineage = self.lineage(id);
        let Some(mut below) = lineage.next() else { return };
        for (ancestor, frame) in lineage {
            let task = &self.definition[frame.task];
            if matches!(frame.phase, Phase::InCode(_)) {
                entry.index = Some(below.1.ordinal);
            }
            if matches!(frame.phase, Phase::Compensating { .. }) && below.0 != id {
                entry.parent = Some(below.0.0);
                return;
            }
            if !task.implicit {
                entry.parent = Some(ancestor.0);
                match &frame.phase {
                    Phase::Trying(attempts) if attempts.may_run_again() => entry.attempt = Some(attempts.number),
                    _ if matches!(task.kind, TaskKind::ForEach(_) | TaskKind::Listen(_)) => {
                        entry.index = Some(below.1.ordinal);
                    }
                    _ => {}
                }
                return;
            }
            below = (ancestor, frame);
        }
    }
}

impl super::state::Tree {
    /// The name of the activity of `task`, which the frame stands for.
    pub fn activity_of(&self, id: FrameId, task: &Task) -> Arc<str> {
        match &task.kind {
            TaskKind::Call { activity, .. } if &**activity == crate::code::ANY_ACTIVITY => self.step_name(id).into(),
            TaskKind::Call { activity, .. } => activity.clone(),
            kind => kind.activity().into(),
        }
    }
}
