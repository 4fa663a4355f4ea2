//! Frees the keys of an instance of format 1 from the numbers of its tasks, so that it can move to another definition.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{Change, Left, OpenKey, OpenKeys};
use crate::Value;
use crate::definition::{TaskId, TaskKind};
use crate::instance::moment::Moment;
use crate::instance::state::{Frame, FrameId};

/// A place is a digest, so it can only be found by trying: this many passes of a loop, and this many tasks in all.
const PASSES_TRIED: u32 = 100;
const TASKS_TRIED: usize = 100_000;

/// For each place of format 1 that was tried, today's and the number of its task.
type Places = BTreeMap<Uuid, (Uuid, u64)>;

impl Moment<'_> {
    /// To call for each tree, while the state is still marked as one of format 1. Returns whether every key was found.
    pub fn fix_keys(&mut self) -> bool {
        for id in self.frames_where(|_| true) {
            self.frame_mut(id).key = Some(self.open_key(id));
        }
        let holders = self.frames_where(|frame| frame.open_keys.is_some());
        if holders.is_empty() && self.state.tree.open_keys.is_none() {
            return true;
        }
        let mut places = Places::new();
        let mut tries = TASKS_TRIED;
        holders.iter().for_each(|id| self.try_places_below(*id, &mut places, &mut tries));
        if self.state.tree.open_keys.is_some() {
            self.try_place(crate::definition::Definition::ROOT, None, 0, &mut places, &mut tries);
        }

        let run = self.state.identity.run;
        let convert =
            |keys: &mut Option<Box<OpenKeys>>| keys.as_deref_mut().is_none_or(|keys| keys.convert(&places, run));
        convert(&mut self.state.tree.open_keys) && holders.iter().all(|id| convert(&mut self.frame_mut(*id).open_keys))
    }

    fn try_places_below(&mut self, id: FrameId, places: &mut Places, tries: &mut usize) {
        let task = self.task(id);
        let passes = |body: TaskId| (0..PASSES_TRIED).map(|pass| (body, pass)).collect();
        let below: Vec<_> = match &task.kind {
            TaskKind::Fork(fork) => fork.branches.iter().copied().zip(0..).collect(),
            TaskKind::ForEach(each) => passes(each.body),
            TaskKind::Listen(listen) if let Some(foreach) = &listen.foreach => passes(foreach.body),
            TaskKind::Function { body, .. } => vec![(*body, 0)],
            _ => task.children().into_iter().map(|child| (child, 0)).collect(),
        };
        below.into_iter().for_each(|(task, ordinal)| self.try_place(task, Some(id), ordinal, places, tries));
    }

    fn try_place(
        &mut self,
        task: TaskId,
        parent: Option<FrameId>,
        ordinal: u32,
        places: &mut Places,
        tries: &mut usize,
    ) {
        let Some(left) = tries.checked_sub(1) else { return };
        *tries = left;
        let id = FrameId(u64::MAX / 2 + left as u64);
        self.state
            .tree
            .frames
            .insert(id, Frame::new(self.definition[task].key, parent, ordinal, Value::Null, self.now));
        if self.definition[task].is_call() {
            let old = self.place(id);
            let legacy = self.state.legacy.take();
            places.insert(old, (self.place(id), task.0.into()));
            self.state.legacy = legacy;
        }
        self.try_places_below(id, places, tries);
        self.state.tree.frames.remove(id);
    }
}

impl OpenKeys {
    fn convert(&mut self, places: &Places, run: Uuid) -> bool {
        let leave = |(place, left): (&Uuid, &Left)| {
            let (place, task) = *places.get(place)?;
            let key = match *left {
                Left::Key(key) => key,
                Left::Frame(frame) => OpenKey::of_format_1(run, task, frame),
            };
            Some(Change::Leave(place, Left::Key(key)))
        };
        let changes = self.inherited.iter().map(leave).chain([Some(Change::Rewind)]).chain(self.left.iter().map(leave));
        let Some(changes) = changes.collect::<Option<Vec<_>>>() else { return false };
        *self = Self::default();
        changes.into_iter().for_each(|change| self.change(change));
        true
    }
}
