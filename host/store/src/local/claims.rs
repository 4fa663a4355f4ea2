//! Taking instances on, and giving them up.

use std::sync::Arc;

use foldhash::HashSet;
use windlass_core::Time;

use super::rows::Row;
use super::{Database, Order, keys};
use crate::{Blocked, Claim, Claimed, InstanceKey, Letters, StoreResult, Tray};

/// A claim under way.
struct Taking<'a> {
    epoch: u64,
    claim: &'a Claim,
    except: HashSet<&'a str>,
    bytes: u64,
    claimed: Claimed,
}

impl Taking<'_> {
    fn room(&self) -> usize {
        if self.bytes < self.claim.bytes { self.claim.limit - self.claimed.instances.len() } else { 0 }
    }

    fn takes_timers(&self, lane: &str) -> bool {
        !self.claim.mail_only && !self.except.contains(lane)
    }

    fn look_again_by(&mut self, time: Option<Time>) {
        self.claimed.next_due = self.claimed.next_due.into_iter().chain(time).min();
    }
}

impl Database {
    pub(super) fn claim(&mut self, epoch: u64, claim: &Claim) -> StoreResult<Claimed> {
        self.hosts.check(epoch)?;
        self.check_disk()?;
        let except = claim.except.iter().map(|lane| &**lane).collect();
        let mut taking = Taking { epoch, claim, except, bytes: 0, claimed: Claimed::default() };
        self.take_orphans(&mut taking)?;
        self.take_due(&mut taking)?;
        taking.claimed.has_more = taking.room() == 0;
        taking.look_again_by(self.lanes.next_timer(|lane| taking.takes_timers(lane)));
        Ok(taking.claimed)
    }

    /// Goes round the lanes until none has anything, which also leaves their floors exact.
    fn take_due(&mut self, taking: &mut Taking<'_>) -> StoreResult<()> {
        let now = self.hosts.now();
        while taking.room() > 0 {
            let lanes = self.lanes.due(now, |lane| taking.takes_timers(lane));
            if lanes.is_empty() {
                break;
            }
            let share = (taking.room() / lanes.len()).max(1);
            for lane in lanes {
                self.take_from(&lane, share, now, taking)?;
            }
        }
        Ok(())
    }

    fn take_from(&mut self, lane: &Arc<str>, share: usize, now: Time, taking: &mut Taking<'_>) -> StoreResult<()> {
        if taking.room() == 0 {
            return Ok(());
        }
        let until = taking.takes_timers(lane).then_some(now);
        for serial in self.lanes.first(&self.tables, lane, until, share)? {
            if taking.room() > 0 {
                self.take(&self.row(serial)?, taking)?;
            }
        }
        Ok(())
    }

    /// Takes instances whose owner's lease is over.
    fn take_orphans(&mut self, taking: &mut Taking<'_>) -> StoreResult<()> {
        let mut from = keys::owned();
        while let Some(first) = self.tables.first_key(from..keys::owned().end())? {
            let epoch = first.number_before(8);
            from = keys::owned().number(epoch).end();
            match self.hosts.holds_until(epoch) {
                Some(_) if epoch == taking.epoch => {}
                Some(until) => taking.look_again_by(Some(until)),
                None => self.take_orphans_of(epoch, taking)?,
            }
        }
        Ok(())
    }

    fn take_orphans_of(&mut self, epoch: u64, taking: &mut Taking<'_>) -> StoreResult<()> {
        let mut rows = Vec::new();
        for key in self.tables.keys(keys::owned().number(epoch).all(), Order::Ascending) {
            if rows.len() >= taking.room() {
                break;
            }
            let row = self.row(key?.last_number())?;
            if row.summary.has_unseen_mail() || taking.takes_timers(&row.summary.standing.program) {
                rows.push(row);
            }
        }
        for row in rows {
            if taking.room() > 0 {
                self.take(&row, taking)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, old: &Row, taking: &mut Taking<'_>) -> StoreResult<()> {
        let mut row = Row { owner: Some(taking.epoch), ..old.clone() };
        row.summary.revision += 1;
        row.summary.takeovers = row.summary.takeovers.saturating_add(old.owner.is_some().into());
        let letters = self.letters(&row, &Tray::Inbox, 0, Letters::PAGE)?;
        taking.claimed.instances.push((self.load(&row)?, letters));
        taking.bytes += row.summary.claim_bytes();
        self.put_row(Some(old), row);
        Ok(())
    }

    pub(super) fn release(&mut self, epoch: u64, key: &InstanceKey, blocked: Option<Blocked>) -> StoreResult<()> {
        if let Some(row) = self.find(key)?.filter(|row| row.owner == Some(epoch)) {
            self.disown(&row, blocked);
        }
        Ok(())
    }

    pub(super) fn release_all(&mut self, epoch: u64) {
        for row in self.owned_rows.of(epoch).cloned().collect::<Vec<_>>() {
            self.disown(&row, None);
        }
    }

    fn disown(&mut self, old: &Row, blocked: Option<Blocked>) {
        let mut row = Row { owner: None, ..old.clone() };
        let summary = &mut row.summary;
        if let Some(Blocked { retry_at, .. }) = &blocked {
            // It is by its program that hosts pass over what they cannot run.
            let line = summary.standing.line.take();
            summary.standing.wake_at = retry_at.or(line.map(|line| line.since)).or(summary.standing.wake_at);
            if retry_at.is_some() {
                summary.standing.seen = summary.posted;
            }
        }
        summary.blocked = blocked.map(|blocked| blocked.reason);
        self.put_row(Some(old), row);
    }

    pub(super) fn owned(&self, epoch: u64) -> Vec<(InstanceKey, u64)> {
        self.owned_rows.of(epoch).map(|row| (row.summary.key.clone(), row.summary.posted)).collect()
    }
}
