//! The commit that changes instances.

use std::sync::Arc;

use uuid::Uuid;
use windlass_core::Time;

use super::keys::Field;
use super::rows::Row;
use super::{Database, Order, PIECE_BYTES};
use crate::{Change, Commit, Committed, Edits, Expect, Origin, StoreError, StoreResult, Summary};

impl Database {
    pub(super) fn commit(&mut self, epoch: Option<u64>, commit: &Commit) -> StoreResult<Committed> {
        if let Some(epoch) = epoch {
            self.hosts.check(epoch)?;
        }
        self.check_disk()?;
        let now = self.hosts.now();
        let checked = commit.changes.iter().map(|change| self.expected_row(change, epoch));
        let rows = checked.collect::<StoreResult<Vec<_>>>()?;
        if let Some(guard) = &commit.guard {
            self.check_guard(guard)?;
        }
        if commit.not_after.is_some_and(|last| now > last) {
            return Err(StoreError::TooLate);
        }

        let mut queues = Vec::new();
        for (change, found) in commit.changes.iter().zip(rows) {
            queues.extend(self.apply(change, found.as_deref(), epoch, now)?);
        }
        // Only now, since letting in changes rows that were read above.
        queues.into_iter().try_for_each(|queue| self.let_in(queue))?;
        for usage in &commit.usage {
            self.unsettled.add_usage(usage);
        }
        let deliveries = commit.posts.iter().map(|post| self.post(post)).collect::<StoreResult<_>>()?;
        let reached = commit.broadcasts.iter().map(|event| self.broadcast(event)).collect::<StoreResult<_>>()?;
        Ok(Committed { deliveries, reached })
    }

    pub(super) fn check_disk(&self) -> StoreResult<()> {
        if self.is_disk_full {
            return Err(StoreError::Refused(
                "its disk is full; make room, or purge instances and run `windlass compact`".into(),
            ));
        }
        Ok(())
    }

    fn expected_row(&self, change: &Change, epoch: Option<u64>) -> StoreResult<Option<Arc<Row>>> {
        let Some(row) = self.find(&change.key)? else {
            return if matches!(change.expect, Expect::Absent(_)) { Ok(None) } else { Err(StoreError::Fenced) };
        };
        let summary = &row.summary;
        let is_free = || row.owner.is_none_or(|owner| self.hosts.check(owner).is_err());
        let is_expected = match &change.expect {
            Expect::Absent(_) => return Err(StoreError::Exists),
            Expect::Revision(revision) => epoch.is_some() && row.owner == epoch && summary.revision == *revision,
            Expect::Unowned(revision) => is_free() && summary.revision == *revision,
            Expect::CaughtUp(revision) => {
                is_free() && summary.revision == *revision && summary.posted <= change.standing.seen
            }
            Expect::Succeeds(_, earlier) => {
                let is_at_rest = row.owner.is_none() && !summary.has_unseen_mail();
                is_at_rest && summary.created_at == earlier.created_at && summary.revision == earlier.revision
            }
        };
        if is_expected { Ok(Some(row)) } else { Err(StoreError::Fenced) }
    }

    /// Returns the queues that may now have room for someone.
    fn apply(&mut self, change: &Change, found: Option<&Row>, epoch: Option<u64>, now: Time) -> StoreResult<Vec<Uuid>> {
        let (old, mut row) = match (&change.expect, found) {
            (Expect::Absent(origin), _) => (None, self.new_row(change, origin, now)?),
            (Expect::Succeeds(origin, predecessor), Some(earlier)) => {
                let mut renamed = Row { mailbox: self.next_serial()?, ..earlier.clone() };
                renamed.summary.key.id = predecessor.new_id.clone();
                self.put_row(Some(earlier), renamed);
                (None, Row { mailbox: earlier.mailbox, ..self.new_row(change, origin, now)? })
            }
            (_, old) => (old, old.ok_or(StoreError::Fenced)?.with_standing(change.standing.clone())),
        };
        row.owner = epoch.filter(|_| !change.release);
        row.summary.updated_at = now;
        row.summary.revision += 1;
        row.summary.takeovers = 0;
        row.summary.blocked = None;

        self.tables.put(row.field(Field::State), &change.state[..]);
        self.edit_parts(&row, &change.edits)?;
        self.append_history(&mut row, change)?;
        self.edit_mail(&mut row, &change.edits)?;
        self.edit_subscriptions(&mut row, &change.edits)?;
        let queues = change.edits.queue.as_ref().map(|edit| self.edit_queue(&mut row, edit)).transpose()?;
        self.put_row(old, row);
        Ok(queues.unwrap_or_default())
    }

    fn new_row(&mut self, change: &Change, origin: &Origin, now: Time) -> StoreResult<Row> {
        let summary = Summary {
            key: change.key.clone(),
            origin: origin.clone(),
            standing: change.standing.clone(),
            created_at: now,
            updated_at: now,
            revision: 0,
            posted: 0,
            letters: 0,
            mail_bytes: 0,
            history_len: 0,
            takeovers: 0,
            blocked: None,
        };
        Ok(Row::new(self.next_serial()?, summary))
    }

    fn edit_parts(&mut self, row: &Row, edits: &Edits) -> StoreResult<()> {
        for id in &edits.removed_parts {
            self.remove_payload(row.field(Field::Part).number(*id))?;
        }
        for part in &edits.added_parts {
            self.add_payload(row.field(Field::Part).number(part.id), &part.payload)?;
        }
        for part in &edits.archived_parts {
            self.add_payload(row.field(Field::Archive).number(part.id), &part.payload)?;
        }
        for id in &edits.dropped_parts {
            self.remove_payload(row.field(Field::Archive).number(*id))?;
        }
        Ok(())
    }

    fn append_history(&mut self, row: &mut Row, change: &Change) -> StoreResult<()> {
        let history = row.field(Field::History);
        let batch = |first| history.clone().number(first);
        let dropped = &change.edits.dropped_history;
        if !dropped.is_empty() {
            // The batch that saves are joined to may hold entries from the end of the range on.
            let end = if row.last_batch.1 > 0 { dropped.end.min(row.last_batch.0) } else { dropped.end };
            let keys = self.tables.keys(batch(dropped.start)..batch(end), Order::Ascending);
            for key in keys.collect::<StoreResult<Vec<_>>>()? {
                self.tables.remove(key);
            }
        }
        if change.history_count == 0 {
            return Ok(());
        }
        let (first, length) = row.last_batch;
        if length > 0 && length + change.history.len() <= PIECE_BYTES {
            self.tables.extend(batch(first), length, &change.history)?;
            row.last_batch.1 += change.history.len();
        } else {
            row.last_batch = (row.summary.history_len, change.history.len());
            self.tables.add(batch(row.summary.history_len), &change.history[..]);
        }
        row.summary.history_len += change.history_count;
        Ok(())
    }
}
