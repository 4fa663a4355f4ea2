//! The sizes of groups, and tenants' tallies. Many commits change the same few, so they are written once for a group of
//! commits.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Database, keys};
use crate::{Group, STORED_BYTES, StoreResult, Summary, Tag, Usage};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Counter {
    Group(Group),
    Tag(Tag),
    StoredBytes,
    Named(Arc<str>),
}

/// What is yet to be added to each counter of each tenant.
#[derive(Default)]
pub(super) struct Unsettled(HashMap<(Arc<str>, Counter), i64>);

impl Unsettled {
    fn add(&mut self, tenant: &Arc<str>, counter: Counter, amount: i64) {
        if amount != 0 {
            let sum = self.0.entry((tenant.clone(), counter)).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    pub fn add_usage(&mut self, usage: &Usage) {
        self.add(&usage.tenant, Counter::Named(usage.name.clone()), usage.amount);
    }

    /// An instance was created, changed or removed.
    pub fn follow(&mut self, old: Option<&Summary>, new: Option<&Summary>) {
        let Some(tenant) = old.or(new).map(|summary| &summary.key.tenant) else { return };
        let bytes = |summary: &Summary| (summary.standing.stored_bytes + summary.mail_bytes) as i64;
        self.add(tenant, Counter::StoredBytes, new.map_or(0, bytes) - old.map_or(0, bytes));

        let old = old.map(|summary| &summary.standing);
        let new = new.map(|summary| &summary.standing);
        for (standing, other, amount) in [(old, new, -1), (new, old, 1)] {
            let Some(standing) = standing else { continue };
            if other.is_none_or(|other| other.group != standing.group) {
                self.add(tenant, Counter::Group(standing.group.clone()), amount);
            }
            for tag in standing.tags.iter().filter(|tag| other.is_none_or(|other| !other.tags.contains(tag))).unique() {
                self.add(tenant, Counter::Tag(*tag), amount);
            }
        }
    }
}

impl Database {
    pub(super) fn settle_tallies(&mut self) -> StoreResult<()> {
        if self.unsettled.0.is_empty() {
            return Ok(());
        }
        for ((tenant, counter), amount) in std::mem::take(&mut self.unsettled.0) {
            match counter {
                _ if amount == 0 => {}
                Counter::Group(group) => self.add_to_group(&tenant, group, amount)?,
                Counter::Tag(tag) => self.add_to_tally(&tenant, &tag.tally(), amount)?,
                Counter::StoredBytes => self.add_to_tally(&tenant, STORED_BYTES, amount)?,
                Counter::Named(name) => self.add_to_tally(&tenant, &name, amount)?,
            }
        }
        Ok(())
    }

    fn add_to_group(&mut self, tenant: &str, group: Group, amount: i64) -> StoreResult<()> {
        let key = keys::groups(tenant).uuid(group.digest(tenant));
        let size = self.tables.record::<(Group, u64)>(&key)?.map_or(0, |(_, size)| size);
        match size.saturating_add_signed(amount) {
            0 => self.tables.remove(key),
            size => self.tables.put_record(key, &(group, size)),
        }
        Ok(())
    }

    fn add_to_tally(&mut self, tenant: &str, name: &str, amount: i64) -> StoreResult<()> {
        let sum: i64 = self.tables.record(&keys::tallies().text(tenant).text(name))?.unwrap_or(0);
        self.set_tally(tenant, name, sum.saturating_add(amount));
        Ok(())
    }

    pub(super) fn set_tally(&mut self, tenant: &str, name: &str, sum: i64) {
        let key = keys::tallies().text(tenant).text(name);
        match sum {
            0 => self.tables.remove(key),
            sum => self.tables.put_record(key, &sum),
        }
    }

    pub(super) fn tallies(&self, tenant: &str, prefix: &str) -> StoreResult<Vec<(String, i64)>> {
        let found = self.tables.scan(keys::tallies().text(tenant).bytes(prefix.as_bytes()).all());
        found
            .map(|entry| entry.and_then(|(key, sum)| Ok((key.text_at(1), windlass_core::saved::decode(&sum)?))))
            .collect()
    }
}
