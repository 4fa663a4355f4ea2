//! Instance rows, their indexes, and the commit that changes them.

use windlass_core::saved::{self, Decoded, Format1};
use windlass_core::{Time, stored_struct};

use super::Database;
use super::keys::{self, Field, Key};
use crate::store::{Change, Commit, Expect, Group, InstanceKey, Notice, Origin, StoreError, StoreResult, Summary};

/// A batch of history grows up to the size that sled takes in one piece.
const HISTORY_BATCH_BYTES: usize = crate::store::sled::CHUNK_BYTES;

#[derive(Clone)]
pub(super) struct Row {
    pub serial: u64,
    pub summary: Summary,
    /// The epoch of the host that owns it, or did when it went down.
    pub owner: Option<u64>,
    /// The first index and the length in bytes of the last batch of history.
    pub last_batch: (u64, usize),
}

stored_struct!(Row { 1 serial, 2 summary, 3 owner, 4 last_batch });

impl saved::Record for Row {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self {
            serial: old.plain()?,
            summary: Summary::from_format_1(old)?,
            owner: old.plain()?,
            last_batch: old.plain()?,
        })
    }
}

impl Row {
    /// Its entry among the owned or the due.
    fn claim_key(&self) -> Option<Key> {
        let index = match self.owner {
            Some(epoch) => keys::owned().number(epoch),
            None if self.summary.has_unseen_mail() => keys::due().number(0),
            None => keys::due().time(self.summary.wake_at?.max(Time::from_timestamp_micros(1)?)),
        };
        Some(index.number(self.serial))
    }
}

impl Database {
    pub(super) fn find(&self, key: &InstanceKey) -> StoreResult<Option<Row>> {
        if let Some(row) = self.owned_rows.get(key) {
            return Ok(Some(row.clone()));
        }
        self.tables.record(&keys::name(key))?.map(|serial| self.row(serial)).transpose()
    }

    pub(super) fn row(&self, serial: u64) -> StoreResult<Row> {
        let missing = || saved::FormatError::Damaged(format!("an index names instance {serial}, which is missing"));
        Ok(self.tables.record(&keys::field(serial, Field::Row))?.ok_or_else(missing)?)
    }

    /// Stores, changes or removes a row, and keeps its indexes right.
    pub(super) fn replace_row(&mut self, old: Option<&Row>, new: Option<&Row>) -> StoreResult<()> {
        let (old_claim, new_claim) = (old.and_then(Row::claim_key), new.and_then(Row::claim_key));
        if old_claim != new_claim {
            old_claim.into_iter().for_each(|key| self.tables.remove(key));
            if let Some((key, row)) = new_claim.zip(new) {
                self.due_floors.lower_to(&key);
                self.tables.add(key, row.summary.program.as_bytes());
                if row.owner.is_none() {
                    self.notices.push(Notice::Due(row.summary.wake_at.filter(|_| !row.summary.has_unseen_mail())));
                }
            }
        } else if let Some(((key, new), old)) = new_claim.zip(new).zip(old)
            && new.summary.program != old.summary.program
        {
            self.tables.put(key, new.summary.program.as_bytes());
        }
        if old.map(|row| &row.summary.group) != new.map(|row| &row.summary.group) {
            old.into_iter().try_for_each(|row| self.set_membership(row, false))?;
            new.into_iter().try_for_each(|row| self.set_membership(row, true))?;
        }
        match (old, new) {
            (_, Some(row)) => self.tables.put_record(keys::field(row.serial, Field::Row), row),
            (Some(row), None) => self.tables.remove(keys::name(&row.summary.key)),
            (None, None) => {}
        }
        new.or(old).into_iter().for_each(|row| self.owned_rows.update(&row.summary.key, new));
        if let (None, Some(row)) = (old, new) {
            self.tables.add(keys::name(&row.summary.key), &saved::encode(&row.serial));
        }
        Ok(())
    }

    fn set_membership(&mut self, row: &Row, is_member: bool) -> StoreResult<()> {
        let Summary { key, group, created_at, .. } = &row.summary;
        let digest = group.digest(&key.tenant);
        let (member, counter) =
            (keys::members(digest).time(*created_at).number(row.serial), keys::groups(&key.tenant).uuid(digest));
        let size = self.tables.record::<(Group, u64)>(&counter)?.map_or(0, |(_, size)| size);
        if is_member {
            self.tables.add(member, &[]);
        } else {
            self.tables.remove(member);
        }
        match if is_member { size + 1 } else { size.saturating_sub(1) } {
            0 => self.tables.remove(counter),
            size => self.tables.put_record(counter, &(group.clone(), size)),
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, epoch: Option<u64>, commit: &Commit) -> StoreResult<()> {
        let now = self.hosts.now();
        epoch.into_iter().try_for_each(|epoch| self.hosts.check(epoch, now))?;
        let checked = commit.changes.iter().map(|change| match (&change.expect, self.find(&change.key)?) {
            (Expect::Absent(_), Some(_)) => Err(StoreError::Exists),
            (Expect::Absent(_), None) => Ok(None),
            (Expect::Revision(revision), Some(row))
                if epoch.is_some() && row.owner == epoch && row.summary.revision == *revision =>
            {
                Ok(Some(row))
            }
            (Expect::Revision(_), _) => Err(StoreError::Fenced),
        });
        let rows = checked.collect::<StoreResult<Vec<_>>>()?;
        commit.broadcasts.iter().try_for_each(|broadcast| self.check_routes(broadcast))?;

        for (change, old) in commit.changes.iter().zip(rows) {
            self.apply(change, old.as_ref(), epoch, now)?;
        }
        commit.posts.iter().try_for_each(|post| self.post(post).map(drop))?;
        commit.broadcasts.iter().try_for_each(|broadcast| self.broadcast(broadcast).map(drop))
    }

    fn new_row(&mut self, change: &Change, origin: &Origin, now: Time) -> StoreResult<Row> {
        let summary = Summary {
            key: change.key.clone(),
            origin: origin.clone(),
            group: change.group.clone(),
            program: change.program.clone(),
            created_at: now,
            updated_at: now,
            wake_at: None,
            revision: 0,
            posted: 0,
            seen: 0,
            history_len: 0,
            takeovers: 0,
            blocked: None,
        };
        Ok(Row { serial: self.next("serial")?, summary, owner: None, last_batch: (0, 0) })
    }

    fn apply(&mut self, change: &Change, old: Option<&Row>, epoch: Option<u64>, now: Time) -> StoreResult<()> {
        let mut row = match (&change.expect, old) {
            (Expect::Absent(origin), _) => self.new_row(change, origin, now)?,
            (Expect::Revision(_), old) => old.cloned().ok_or(StoreError::Fenced)?,
        };
        row.owner = epoch.filter(|_| !change.release);
        let summary = &mut row.summary;
        (summary.group, summary.program) = (change.group.clone(), change.program.clone());
        (summary.updated_at, summary.wake_at, summary.seen) = (now, change.wake_at, change.seen);
        (summary.revision, summary.takeovers, summary.blocked) = (summary.revision + 1, 0, None);

        self.tables.put(keys::field(row.serial, Field::State), &change.state);
        let part = |id: u64| keys::field(row.serial, Field::Part).number(id);
        change.added_parts.iter().for_each(|(id, bytes)| self.tables.add(part(*id), bytes));
        change.removed_parts.iter().for_each(|id| self.tables.remove(part(*id)));
        self.append_history(&mut row, change)?;
        self.settle_mail(&mut row, change)?;
        self.replace_row(old, Some(&row))
    }

    fn append_history(&mut self, row: &mut Row, change: &Change) -> StoreResult<()> {
        if change.history_count == 0 {
            return Ok(());
        }
        let (batch, (first, length)) = (keys::field(row.serial, Field::History), row.last_batch);
        if length > 0 && length + change.history.len() <= HISTORY_BATCH_BYTES {
            self.tables.extend(batch.number(first), length, &change.history)?;
            row.last_batch.1 += change.history.len();
        } else {
            row.last_batch = (row.summary.history_len, change.history.len());
            self.tables.add(batch.number(row.summary.history_len), &change.history);
        }
        row.summary.history_len += change.history_count;
        Ok(())
    }
}
