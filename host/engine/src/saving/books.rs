//! What a store is told of an instance besides its state: where it stands, what it takes, and what it counts under.

use std::sync::Arc;

use windlass_core::history;
use windlass_core::instance::{Effects, Family, Identity, Instance, Message, QueueChange, Save, Status};
use windlass_core::problem::shortened;
use windlass_core::saved::{self, PartChanges};
use windlass_store::{
    Change, Details, Edits, Expect, Group, InstanceKey, Line, Part, QueueEdit, Standing, Summary, Tag,
};

use super::trimming::Trim;
use super::{Draft, Staged, letter};
use crate::tenants::{Loaded, TenantState};

/// Families are counted from here on, so that ordinary children cost nothing.
const FIRST_COUNTED_GENERATION: u32 = 5;
const ERROR_TYPE_BYTES: usize = 500;

pub(crate) fn family_tag(family: Family) -> Option<Tag> {
    let founder = family.founder.filter(|_| family.generation >= FIRST_COUNTED_GENERATION)?;
    Some(Tag::named("family", &founder.to_string()))
}

/// What is carried from one commit of an instance to the next.
#[derive(Clone)]
pub(crate) struct Books {
    pub key: InstanceKey,
    pub expect: Expect,
    /// The number of the last letter taken into account.
    pub seen: u64,
    /// Its next parts are likely to be other instances' too.
    pub shares_parts: bool,
    pub(super) history_len: u64,
    pub(super) history_bytes: u64,
    pub(super) details: Details,
    pub(super) trim: Option<Box<Trim>>,
    stored_bytes: u64,
}

/// One save of an instance.
pub(crate) struct Saved<'a> {
    pub tenant: &'a TenantState,
    pub instance: &'a Instance,
    pub workflow: &'a Loaded,
    pub save: Save,
    pub release: bool,
}

impl Books {
    pub fn of_new(key: InstanceKey, expect: Expect, details: Details) -> Self {
        Self {
            key,
            expect,
            seen: 0,
            shares_parts: false,
            history_len: 0,
            history_bytes: 0,
            details,
            trim: None,
            stored_bytes: 0,
        }
    }

    pub fn of_stored(summary: &Summary, expect: Expect) -> Self {
        let Standing { seen, loaded_bytes, stored_bytes, details, .. } = &summary.standing;
        Self {
            seen: *seen,
            history_len: summary.history_len,
            history_bytes: stored_bytes.saturating_sub(loaded_bytes + details.archive_bytes),
            stored_bytes: *stored_bytes,
            ..Self::of_new(summary.key.clone(), expect, Details { damage: None, ..details.clone() })
        }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.expect, Expect::Absent(_) | Expect::Succeeds(..))
    }

    pub fn note_cancel(&mut self) {
        self.details.is_winding_up = true;
    }

    pub fn note_parent(&mut self, parent: &Self) {
        self.shares_parts = true;
        self.details.is_winding_up = parent.details.is_winding_up;
    }

    pub fn note_commit(&mut self) {
        self.shares_parts = false;
        self.expect = Expect::Revision(match self.expect {
            Expect::Revision(revision) | Expect::Unowned(revision) | Expect::CaughtUp(revision) => revision + 1,
            Expect::Absent(_) | Expect::Succeeds(..) => 1,
        });
    }
}

fn without_nul(text: &str) -> Arc<str> {
    text.replace('\0', "").into()
}

fn tags(identity: &Identity, workflow: &Loaded, save: &Save) -> Vec<Tag> {
    let mut tags = vec![workflow.text_tag];
    if !save.status.has_ended() || save.is_resumable {
        tags.push(workflow.running_tag);
        tags.extend(identity.components.as_deref().map(Tag::running));
    }
    if !save.status.has_ended() {
        tags.extend(family_tag(identity.family));
    }
    tags
}

impl Draft {
    /// Adds a save. Its children are the caller's to add.
    pub fn add(&mut self, books: &mut Books, saved: Saved<'_>) -> Staged {
        let Saved { tenant, instance, workflow, mut save, release } = saved;
        let mut effects = std::mem::take(&mut save.effects);

        let history = history::encode(&mut effects.history);
        books.history_len += effects.history.len() as u64;
        books.history_bytes += history.len() as u64;
        self.bytes += save.state.len() + history.len();

        let edits = self.edits(books, std::mem::take(&mut save.parts), &mut effects);
        let standing = Self::standing(tenant, books, instance, workflow, &mut save);
        let growth = standing.stored_bytes as i64 - books.stored_bytes as i64;
        books.stored_bytes = standing.stored_bytes;
        // Most commits have one, and it is large.
        self.commit.changes.reserve_exact(usize::from(self.commit.changes.is_empty()));
        self.commit.changes.push(Change {
            key: books.key.clone(),
            expect: books.expect.clone(),
            standing,
            state: save.state,
            history,
            history_count: effects.history.len() as u64,
            edits,
            release,
        });

        for (id, message) in &effects.messages {
            self.commit.posts.push(letter(
                InstanceKey { tenant: books.key.tenant.clone(), id: id.clone() },
                message,
                None,
            ));
        }
        let run = instance.identity().run;
        self.emitted.extend(effects.emitted.into_iter().map(|(frame, event)| (event, Some((run, frame)))));
        self.add_lifecycle_events(tenant, &books.key, &workflow.label, &effects.history);
        self.commit.not_after = self.commit.not_after.into_iter().chain(effects.not_after).min();
        Staged {
            history: effects.history,
            answers: effects.answers.into_iter().collect(),
            status: save.status,
            release,
            growth,
        }
    }

    fn edits(&mut self, books: &mut Books, parts: PartChanges, effects: &mut Effects) -> Edits {
        books.details.archive_bytes += parts.archived.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        let is_shared = books.shares_parts;
        let mut stored = |parts: Vec<(u64, Vec<u8>)>| -> Vec<Part> {
            parts
                .into_iter()
                .map(|(id, bytes)| Part { id, payload: self.payload(&books.key.tenant, bytes, is_shared) })
                .collect()
        };
        let trim = books.trim.take().unwrap_or_default();
        Edits {
            removed_parts: parts.removed,
            added_parts: stored(parts.added),
            archived_parts: stored(parts.archived),
            dropped_parts: trim.parts,
            dropped_history: trim.history,
            filed: std::mem::take(&mut effects.filed),
            consumed: std::mem::take(&mut effects.consumed),
            discarded: std::mem::take(&mut effects.discarded),
            answers: effects
                .answers
                .iter()
                .map(|(identity, answer)| (*identity, saved::encode(answer).into()))
                .collect(),
            unsubscribed: std::mem::take(&mut effects.unsubscribed),
            subscribed: std::mem::take(&mut effects.subscribed),
            queue: effects.queue.map(|change| Self::queue_edit(&books.key.tenant, change)),
        }
    }

    fn queue_edit(tenant: &str, change: QueueChange) -> QueueEdit {
        match change {
            QueueChange::Leave => QueueEdit::Leave,
            QueueChange::Join { queue, limit } => QueueEdit::Join {
                queue: uuid::Uuid::new_v5(&queue, tenant.as_bytes()),
                limit,
                letter: Message::Admitted.encode(None).into(),
            },
        }
    }

    fn standing(
        tenant: &TenantState,
        books: &mut Books,
        instance: &Instance,
        workflow: &Loaded,
        save: &mut Save,
    ) -> Standing {
        let mut group = Group {
            workflow: workflow.label.clone(),
            status: save.status,
            // It would move a running instance from group to group with each step.
            task: save.task.as_deref().filter(|_| !save.status.is_busy()).map(without_nul),
            error_type: save
                .error_type
                .as_deref()
                .map(|error_type| without_nul(&shortened(error_type, ERROR_TYPE_BYTES))),
        };
        let mut exact_group = None;
        if !tenant.groups.admit(&group) {
            let others = Group { task: None, error_type: Some(Group::OTHERS.into()), ..group.clone() };
            exact_group = Some(Box::new(std::mem::replace(&mut group, others)));
        }

        let loaded_bytes = (save.state.len() + instance.part_bytes()) as u64;
        let line = save.line.take().filter(|_| save.status != Status::Suspended);
        Standing {
            group,
            version: workflow.version.clone(),
            program: workflow.program(instance.identity().components.as_deref()),
            wake_at: save.wake_at,
            line: line.map(|(name, since)| Line { name, since }),
            seen: books.seen,
            loaded_bytes,
            stored_bytes: loaded_bytes + books.history_bytes + books.details.archive_bytes,
            tags: tags(instance.identity(), workflow, save),
            details: Details {
                labels: std::mem::take(&mut save.labels),
                exact_group,
                is_resumable: save.is_resumable,
                has_open_keys: save.has_open_keys,
                ..books.details.clone()
            },
        }
    }
}
