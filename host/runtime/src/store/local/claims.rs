//! Taking instances on, and giving them up.

use std::ops::Range;

use windlass_core::Time;

use super::commits::Row;
use super::keys::Key;
use super::tables::Order;
use super::{Database, keys};
use crate::store::{Blocked, Claim, Claimed, InstanceKey, StoreResult};

/// The two parts of the index of due instances.
#[derive(Clone, Copy, PartialEq)]
enum Queue {
    Mail,
    Timers,
}

impl Queue {
    fn keys(self) -> Range<Key> {
        match self {
            Self::Mail => keys::due()..keys::due().number(1),
            Self::Timers => keys::due().number(1)..keys::due().end(),
        }
    }
}

/// For each queue, a key that nothing is before. Without it, a claim would walk over all that earlier ones removed.
pub(super) struct DueFloors([Key; 2]);

impl Default for DueFloors {
    fn default() -> Self {
        Self([Queue::Mail, Queue::Timers].map(|queue| queue.keys().start))
    }
}

impl DueFloors {
    pub fn lower_to(&mut self, added: &Key) {
        for (floor, queue) in self.0.iter_mut().zip([Queue::Mail, Queue::Timers]) {
            if added < floor && queue.keys().contains(added) {
                floor.clone_from(added);
            }
        }
    }
}

impl Database {
    pub(super) fn claim(&mut self, epoch: u64, claim: &Claim) -> StoreResult<Claimed> {
        let now = self.hosts.now();
        self.hosts.check(epoch, now)?;
        let mut claimed = Claimed::default();
        let mut rows = self.orphans(epoch, claim, now, &mut claimed.next_due)?;
        self.due(Queue::Mail, claim, now, &mut rows, &mut claimed.next_due)?;
        if !claim.mail_only {
            self.due(Queue::Timers, claim, now, &mut rows, &mut claimed.next_due)?;
        }
        for old in rows {
            let mut row = Row { owner: Some(epoch), ..old.clone() };
            row.summary.revision += 1;
            row.summary.takeovers = row.summary.takeovers.saturating_add(old.owner.is_some().into());
            self.replace_row(Some(&old), Some(&row))?;
            let letters = self.letters(&row, 0)?;
            claimed.instances.push((self.load(row)?, letters));
        }
        Ok(claimed)
    }

    fn due(
        &mut self,
        queue: Queue,
        claim: &Claim,
        now: Time,
        rows: &mut Vec<Row>,
        next_due: &mut Option<Time>,
    ) -> StoreResult<()> {
        let (end, mut first) = (queue.keys().end, None);
        for entry in self.tables.scan(self.due_floors.0[queue as usize].clone()..end.clone()) {
            let (key, program) = entry?;
            first.get_or_insert_with(|| key.clone());
            if queue == Queue::Timers && !claim.accepts(&program) {
                continue;
            }
            let due = Time::from_timestamp_micros(key.number_before(8) as i64).unwrap_or(now);
            if due > now || rows.len() >= claim.limit {
                *next_due = next_due.iter().copied().chain([due]).min();
                break;
            }
            rows.push(self.row(key.last_number())?);
        }
        self.due_floors.0[queue as usize] = first.unwrap_or(end);
        Ok(())
    }

    /// Instances whose owner's lease is over.
    fn orphans(&self, claimant: u64, claim: &Claim, now: Time, next_due: &mut Option<Time>) -> StoreResult<Vec<Row>> {
        let (mut rows, mut from) = (Vec::new(), keys::owned());
        while let Some(key) = self.tables.keys(from..keys::owned().end(), Order::Ascending).next() {
            let epoch = key?.number_before(8);
            from = keys::owned().number(epoch).end();
            if let Some(until) = self.hosts.holds_until(epoch, now) {
                *next_due = next_due.iter().copied().chain(Some(until).filter(|_| epoch != claimant)).min();
                continue;
            }
            for key in self.tables.keys(keys::owned().number(epoch)..from.clone(), Order::Ascending) {
                let key = key?;
                if rows.len() >= claim.limit {
                    *next_due = Some(now);
                    return Ok(rows);
                }
                let row = self.row(key.last_number())?;
                if row.summary.has_unseen_mail() || !claim.mail_only && claim.accepts(row.summary.program.as_bytes()) {
                    rows.push(row);
                }
            }
        }
        Ok(rows)
    }

    pub(super) fn release(&mut self, epoch: u64, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        self.find(key)?.filter(|row| row.owner == Some(epoch)).map_or(Ok(()), |row| self.disown(&row, blocked))
    }

    pub(super) fn release_all(&mut self, epoch: u64) -> StoreResult<()> {
        self.owned_rows(epoch)?.iter().try_for_each(|row| self.disown(row, None))
    }

    fn disown(&mut self, old: &Row, blocked: Option<Blocked>) -> StoreResult<()> {
        let mut row = Row { owner: None, ..old.clone() };
        if let Some(retry_at) = blocked.as_ref().and_then(|blocked| blocked.retry_at) {
            (row.summary.wake_at, row.summary.seen) = (Some(retry_at), row.summary.posted);
        }
        row.summary.blocked = blocked.map(|blocked| blocked.reason);
        self.replace_row(Some(old), Some(&row))
    }

    pub(super) fn owned(&self, epoch: u64) -> StoreResult<Vec<(InstanceKey, u64)>> {
        Ok(self.owned_rows(epoch)?.into_iter().map(|row| (row.summary.key, row.summary.posted)).collect())
    }

    fn owned_rows(&self, epoch: u64) -> StoreResult<Vec<Row>> {
        self.tables.keys_under(keys::owned().number(epoch))?.iter().map(|key| self.row(key.last_number())).collect()
    }
}

impl Claim {
    fn accepts(&self, program: &[u8]) -> bool {
        !self.except.iter().any(|except| except.as_bytes() == program)
    }
}
