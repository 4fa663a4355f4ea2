//! Idempotency keys, and everything else that derives from an instance's random `run`.

mod format1;

use std::collections::BTreeMap;
use std::fmt;

use uuid::Uuid;

use super::moment::Moment;
use super::state::{Closing, Frame, FrameId, Phase};
use crate::definition::TaskKind;
use crate::saved::{Decoded, Pile, Reader, Stored, Writer};
use crate::{Problem, Value, stored_struct};

/// These ask for the same request again, so they do not use its key up.
const STATUSES_TO_REPEAT: [u16; 4] = [408, 409, 425, 429];

/// The same for every repeat of a call that did not complete, and for no other call.
#[derive(Clone, Copy, Debug)]
pub struct IdempotencyKey(Origin);

#[derive(Clone, Copy, Debug)]
enum Origin {
    /// Derived only when asked for, since most calls never ask.
    Fresh {
        run: Uuid,
        task: u64,
        frame: FrameId,
    },
    Kept(Uuid),
}

impl IdempotencyKey {
    /// No call has it.
    pub(crate) fn of_root(run: Uuid) -> Self {
        Self(Origin::Fresh { run, task: 0, frame: FrameId(0) })
    }

    pub(super) fn uuid(self) -> Uuid {
        match self.0 {
            Origin::Fresh { run, task, frame } => derive(run, "call", [task, frame.0]),
            Origin::Kept(key) => key,
        }
    }
}

impl PartialEq for IdempotencyKey {
    fn eq(&self, other: &Self) -> bool {
        self.uuid() == other.uuid()
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uuid().fmt(f)
    }
}

/// A UUID that only these arguments give.
pub(super) fn derive(run: Uuid, purpose: &str, numbers: [u64; 2]) -> Uuid {
    Uuid::new_v5(&run, &[purpose.as_bytes(), &numbers[0].to_be_bytes(), &numbers[1].to_be_bytes()].concat())
}

/// The key of a call that has not completed.
#[derive(Clone, Copy)]
pub(super) struct OpenKey {
    key: Uuid,
    /// A request under it may have had its effect.
    is_in_doubt: bool,
}

stored_struct!(OpenKey { 1 key, 2 is_in_doubt });

impl OpenKey {
    /// Format 1 did not record what became of the earlier attempts.
    pub fn of_format_1(run: Uuid, task: u64, frame: FrameId) -> Self {
        Self { key: derive(run, "call", [task, frame.0]), is_in_doubt: true }
    }
}

/// What a call left for its repeat.
#[derive(Clone, Copy)]
enum Left {
    Key(OpenKey),
    /// Format 1 kept the frame that the key derives from.
    Frame(FrameId),
}

/// The keys of calls that did not complete, by place, kept by the frame that may run them again.
#[derive(Clone, Default)]
pub(super) struct OpenKeys {
    /// From this attempt.
    left: BTreeMap<Uuid, Left>,
    /// From earlier attempts, for this one to take up.
    inherited: BTreeMap<Uuid, Left>,
    /// What is saved: the changes that led here, so that a long loop does not rewrite every key with each save.
    changes: Pile,
    change_count: usize,
}

/// Stored as an array of numbers, whose length tells the variant.
#[derive(Clone, Copy)]
enum Change {
    Leave(Uuid, Left),
    Take(Uuid),
    Rewind,
}

impl Change {
    fn to_value(self) -> Value {
        let halves = |id: Uuid| <[u64; 2]>::from(id.as_u64_pair());
        let numbers = match self {
            Self::Leave(place, Left::Key(open)) => {
                [&halves(place)[..], &halves(open.key), &[open.is_in_doubt.into()]].concat()
            }
            Self::Leave(place, Left::Frame(frame)) => [&halves(place)[..], &[frame.0]].concat(),
            Self::Take(place) => halves(place).into(),
            Self::Rewind => Vec::new(),
        };
        numbers.into_iter().map(Value::from).collect()
    }

    fn from_value(value: &Value) -> Self {
        let items = value.as_array().into_iter().flat_map(|items| items.iter());
        let numbers: Vec<u64> = items.filter_map(|item| item.as_integer()?.try_into().ok()).collect();
        let Some((&[high, low], rest)) = numbers.split_first_chunk() else { return Self::Rewind };
        let place = Uuid::from_u64_pair(high, low);
        match *rest {
            [high, low, doubt, ..] => {
                Self::Leave(place, Left::Key(OpenKey { key: Uuid::from_u64_pair(high, low), is_in_doubt: doubt != 0 }))
            }
            [frame] => Self::Leave(place, Left::Frame(FrameId(frame))),
            _ => Self::Take(place),
        }
    }
}

impl OpenKeys {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Leave(place, left) => drop(self.left.insert(place, left)),
            Change::Take(place) => drop(self.inherited.remove(&place)),
            Change::Rewind => self.inherited.append(&mut self.left),
        }
    }

    fn change(&mut self, change: Change) {
        self.apply(change);
        self.changes.push(change.to_value());
        self.change_count += 1;
        if self.change_count > 2 * (self.left.len() + self.inherited.len()) + 2 {
            let leave = |(place, left): (&Uuid, &Left)| Change::Leave(*place, *left);
            let fewest = self.inherited.iter().map(leave).chain([Change::Rewind]).chain(self.left.iter().map(leave));
            self.changes = Pile::default();
            fewest.for_each(|change| self.changes.push(change.to_value()));
            self.change_count = self.left.len() + self.inherited.len() + 1;
        }
    }

    /// Every key, for a call that repeats it to take up.
    pub fn rewound(mut self) -> Self {
        self.change(Change::Rewind);
        self
    }

    pub fn absorb(&mut self, other: Self) {
        other.into_entries().for_each(|(place, left)| self.change(Change::Leave(place, left)));
    }

    fn into_entries(self) -> impl Iterator<Item = (Uuid, Left)> {
        self.inherited.into_iter().chain(self.left)
    }

    fn take(&mut self, place: Uuid) -> Option<Left> {
        let left = *self.inherited.get(&place)?;
        self.change(Change::Take(place));
        Some(left)
    }
}

impl From<Pile> for OpenKeys {
    fn from(changes: Pile) -> Self {
        let stored = changes.to_vec();
        let mut keys = Self { changes, change_count: stored.len(), ..Self::default() };
        stored.iter().for_each(|change| keys.apply(Change::from_value(change)));
        keys
    }
}

impl Stored for OpenKeys {
    fn write(&self, writer: &mut Writer<'_, '_>) {
        self.changes.write(writer);
    }

    fn read(reader: &mut Reader<'_, '_>) -> Decoded<Self> {
        Pile::read(reader).map(Self::from)
    }
}

impl Moment<'_> {
    pub fn key(&self, id: FrameId) -> IdempotencyKey {
        let frame = self.frame(id);
        IdempotencyKey(match frame.key {
            Some(open) => Origin::Kept(open.key),
            None => Origin::Fresh { run: self.state.identity.run, task: self.number_in_keys(frame), frame: id },
        })
    }

    /// A frame's id alone makes a key unique. Instances of format 1 go on adding their task's number.
    fn number_in_keys(&self, frame: &Frame) -> u64 {
        let numbered = self.state.legacy.as_ref().and_then(|_| self.definition.find(frame.task));
        numbered.map_or(0, |task| task.0.into())
    }

    fn open_key(&self, id: FrameId) -> OpenKey {
        self.frame(id).key.unwrap_or_else(|| OpenKey { key: self.key(id).uuid(), is_in_doubt: false })
    }

    /// The same for a task and its repeat, and different for each item of a loop and each caller of a function.
    fn place(&self, id: FrameId) -> Uuid {
        let mut steps = Vec::new();
        for (ancestor, frame) in self.lineage(id) {
            let task = &self.definition[frame.task];
            let is_later_pass = task.implicit && frame.ordinal != 0;
            let key = self.state.former_keys.get(&task.key).unwrap_or(&task.key);
            if self.state.legacy.is_some() {
                steps.extend((self.number_in_keys(frame) as u32).to_be_bytes());
                steps.extend(frame.ordinal.to_be_bytes());
            } else if self.definition.is_code() {
                steps.extend(self.place_of_step(ancestor).iter().flat_map(Uuid::as_bytes));
            } else if is_later_pass {
                steps.extend(key.0.to_be_bytes());
                steps.extend(frame.ordinal.to_be_bytes());
            } else if ancestor == id || matches!(task.kind, TaskKind::Function { .. }) {
                steps.extend(key.0.to_be_bytes());
            }
        }
        Uuid::new_v5(&Uuid::nil(), &steps)
    }

    /// Gives a new call the key of the one that it repeats, if there is one.
    pub fn inherit_key(&mut self, id: FrameId) {
        let holders: Vec<_> =
            self.lineage(id).filter(|(_, frame)| frame.open_keys.is_some()).map(|(id, _)| id).collect();
        let has_brought_keys = self.state.tree.open_keys.as_ref().is_some_and(|keys| !keys.inherited.is_empty());
        if holders.is_empty() && !has_brought_keys {
            return;
        }
        let place = self.place(id);
        let held = holders.iter().find_map(|id| self.frame_mut(*id).open_keys.as_mut()?.take(place));
        let Some(left) = held.or_else(|| self.state.tree.open_keys.as_mut()?.take(place)) else { return };
        self.frame_mut(id).key = Some(match left {
            Left::Key(open) => open,
            Left::Frame(first) => {
                OpenKey::of_format_1(self.state.identity.run, self.number_in_keys(self.frame(id)), first)
            }
        });
    }

    /// A request of this frame may have had its effect, so its key must stay whatever later replies say.
    pub fn doubt_key(&mut self, id: FrameId) {
        self.frame_mut(id).key = Some(OpenKey { is_in_doubt: true, ..self.open_key(id) });
    }

    /// A server may answer a key for ever as it first did. So after a definite refusal, a repeat gets a new one.
    pub fn review_key(&mut self, id: FrameId, problem: &Problem) {
        if problem.outcome_is_unknown() && self.task(id).is_call() {
            return self.doubt_key(id);
        }
        if !matches!(self.task(id).kind, TaskKind::Http(_)) {
            return;
        }
        let answer = problem.get("response").map(|_| problem.status());
        let is_client_error = answer.is_some_and(|status| (400..500).contains(&status));
        if answer.is_some() && !is_client_error {
            return self.doubt_key(id);
        }
        let open = self.open_key(id);
        if is_client_error && !STATUSES_TO_REPEAT.contains(&problem.status()) && !open.is_in_doubt {
            let key = derive(self.state.identity.run, "renewal", open.key.as_u64_pair().into());
            self.frame_mut(id).key = Some(OpenKey { key, ..open });
        }
    }

    /// Keeps the key of a call that ends without completing.
    pub fn leave_key_open(&mut self, id: FrameId) {
        let left = (self.place(id), Left::Key(self.open_key(id)));
        self.hand_up(id, [left]);
    }

    /// Passes the keys that a closing frame holds to the next frame that may repeat them.
    pub fn hand_keys_up(&mut self, id: FrameId) {
        if let Some(keys) = self.frame_mut(id).open_keys.take() {
            self.hand_up(id, keys.into_entries());
        }
    }

    fn hand_up(&mut self, from: FrameId, keys: impl IntoIterator<Item = (Uuid, Left)>) {
        let holder = self.lineage(from).skip(1).find(|(_, frame)| {
            matches!(&frame.phase, Phase::Trying(attempts) if attempts.may_run_again())
                || matches!(frame.closing, Some(Closing::Raise(_)))
        });
        let Some((holder, _)) = holder else { return self.keep_for_a_rerun(keys) };
        let open = self.frame_mut(holder).open_keys.get_or_insert_default();
        keys.into_iter().for_each(|(place, left)| open.change(Change::Leave(place, left)));
    }

    fn keep_for_a_rerun(&mut self, keys: impl IntoIterator<Item = (Uuid, Left)>) {
        for (place, left) in keys {
            if !matches!(left, Left::Key(OpenKey { is_in_doubt: false, .. })) {
                self.state.tree.open_keys.get_or_insert_default().change(Change::Leave(place, left));
            }
        }
    }

    /// The instance is being terminated.
    pub fn salvage_keys(&mut self, id: FrameId) {
        let own = self.frame(id).key.filter(|_| self.task(id).is_call()).map(|key| (self.place(id), Left::Key(key)));
        let held = self.frame_mut(id).open_keys.take().into_iter().flat_map(|keys| keys.into_entries());
        self.keep_for_a_rerun(held.chain(own));
    }

    /// The frame of a call becomes the Retry around that call.
    pub fn keep_key_for_attempts(&mut self, id: FrameId) {
        let left = Change::Leave(self.place(id), Left::Key(self.open_key(id)));
        self.frame_mut(id).open_keys.get_or_insert_default().change(left);
    }

    /// The frame goes on as another call.
    pub fn renew_key(&mut self, id: FrameId) {
        let seed = self.fresh_frame_id();
        let key = derive(self.state.identity.run, "call", [0, seed.0]);
        self.frame_mut(id).key = Some(OpenKey { key, is_in_doubt: false });
    }

    /// The frame is about to run its body again.
    pub fn rewind_keys(&mut self, id: FrameId) {
        if let Some(keys) = &mut self.frame_mut(id).open_keys {
            keys.change(Change::Rewind);
        }
    }
}
