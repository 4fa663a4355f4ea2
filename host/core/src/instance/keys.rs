//! Idempotency keys, and everything else that derives from an instance's random `run`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use uuid::Uuid;

use super::state::{Closing, FrameId, Phase};
use super::turn::Turn;
use crate::Value;
use crate::definition::TaskId;
use crate::saved::Pile;

/// The same for every repeat of a call that did not complete, and for no other call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey {
    run: Uuid,
    task: TaskId,
    activation: FrameId,
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        derive(self.run, "call", [self.task.0.into(), self.activation.0]).fmt(f)
    }
}

/// A UUID that only these arguments give.
pub(super) fn derive(run: Uuid, purpose: &str, numbers: [u64; 2]) -> Uuid {
    Uuid::new_v5(&run, &[purpose.as_bytes(), &numbers[0].to_be_bytes(), &numbers[1].to_be_bytes()].concat())
}

/// The activations of calls that did not complete, by place, kept by the frame that may run them again.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Pile")]
pub(super) struct OpenKeys {
    /// From this attempt.
    left: BTreeMap<Uuid, FrameId>,
    /// From earlier attempts, for this one to take up.
    inherited: BTreeMap<Uuid, FrameId>,
    /// What is saved: the changes that led here, so that a long loop does not rewrite every key with each save.
    changes: Pile,
    change_count: usize,
}

/// Stored as an array of three, two or no numbers.
#[derive(Clone, Copy)]
enum Change {
    Leave(Uuid, FrameId),
    Take(Uuid),
    Rewind,
}

impl Change {
    fn to_value(self) -> Value {
        let numbers = match self {
            Self::Leave(place, activation) => vec![place.as_u64_pair().0, place.as_u64_pair().1, activation.0],
            Self::Take(place) => vec![place.as_u64_pair().0, place.as_u64_pair().1],
            Self::Rewind => Vec::new(),
        };
        numbers.into_iter().map(Value::from).collect()
    }

    fn from_value(value: &Value) -> Self {
        let items = value.as_array().into_iter().flat_map(|items| items.iter());
        match items.filter_map(|item| item.as_integer()?.try_into().ok()).collect::<Vec<u64>>()[..] {
            [high, low, activation] => Self::Leave(Uuid::from_u64_pair(high, low), FrameId(activation)),
            [high, low] => Self::Take(Uuid::from_u64_pair(high, low)),
            _ => Self::Rewind,
        }
    }
}

impl OpenKeys {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Leave(place, activation) => drop(self.left.insert(place, activation)),
            Change::Take(place) => drop(self.inherited.remove(&place)),
            Change::Rewind => self.inherited.append(&mut self.left),
        }
    }

    fn change(&mut self, change: Change) {
        self.apply(change);
        self.changes.push(change.to_value());
        self.change_count += 1;
        if self.change_count > 2 * (self.left.len() + self.inherited.len()) + 2 {
            let leave = |(place, activation): (&Uuid, &FrameId)| Change::Leave(*place, *activation);
            let fewest = self.inherited.iter().map(leave).chain([Change::Rewind]).chain(self.left.iter().map(leave));
            self.changes = Pile::default();
            fewest.for_each(|change| self.changes.push(change.to_value()));
            self.change_count = self.left.len() + self.inherited.len() + 1;
        }
    }

    fn take(&mut self, place: Uuid) -> Option<FrameId> {
        let activation = *self.inherited.get(&place)?;
        self.change(Change::Take(place));
        Some(activation)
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

impl Serialize for OpenKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.changes.serialize(serializer)
    }
}

impl Turn<'_> {
    pub fn key(&self, id: FrameId) -> IdempotencyKey {
        let frame = self.frame(id);
        IdempotencyKey { run: self.state.identity.run, task: frame.task, activation: frame.activation }
    }

    /// The same for a task and its repeat, and different for each item of a loop and each caller of a function.
    fn place(&self, id: FrameId) -> Uuid {
        let steps = self.lineage(id).flat_map(|(_, frame)| [frame.task.0, frame.slot]);
        Uuid::new_v5(&Uuid::nil(), &steps.flat_map(u32::to_be_bytes).collect::<Vec<_>>())
    }

    /// Gives a new call the key of the one that it repeats, if there is one.
    pub fn inherit_key(&mut self, id: FrameId) {
        let holders: Vec<_> =
            self.lineage(id).filter(|(_, frame)| frame.open_keys.is_some()).map(|(id, _)| id).collect();
        if holders.is_empty() {
            return;
        }
        let place = self.place(id);
        let inherited = holders.iter().find_map(|id| self.frame_mut(*id).open_keys.as_mut()?.take(place));
        if let Some(activation) = inherited {
            self.frame_mut(id).activation = activation;
        }
    }

    /// Keeps the key of a call that ends without completing.
    pub fn leave_key_open(&mut self, id: FrameId) {
        let key = (self.place(id), self.frame(id).activation);
        self.hand_up(id, [key]);
    }

    /// Passes the keys that a closing frame holds to the next frame that may repeat them.
    pub fn hand_keys_up(&mut self, id: FrameId) {
        if let Some(keys) = self.frame_mut(id).open_keys.take() {
            self.hand_up(id, keys.inherited.into_iter().chain(keys.left));
        }
    }

    fn hand_up(&mut self, from: FrameId, keys: impl IntoIterator<Item = (Uuid, FrameId)>) {
        let holder = self.lineage(from).skip(1).find(|(_, frame)| {
            matches!(&frame.phase, Phase::Trying(attempts) if attempts.may_run_again())
                || matches!(frame.closing, Some(Closing::Raise(_)))
        });
        if let Some((holder, _)) = holder {
            let open = self.frame_mut(holder).open_keys.get_or_insert_default();
            keys.into_iter().for_each(|(place, activation)| open.change(Change::Leave(place, activation)));
        }
    }

    /// The frame is about to run its body again.
    pub fn rewind_keys(&mut self, id: FrameId) {
        if let Some(keys) = &mut self.frame_mut(id).open_keys {
            keys.change(Change::Rewind);
        }
    }
}
