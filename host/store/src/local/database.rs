//! The tables, and what an operation needs besides.

use std::sync::Arc;

use foldhash::HashMap;

use super::lanes::Lanes;
use super::owned::OwnedRows;
use super::rows::Row;
use super::tallies::Unsettled;
use super::{Hosts, Tables, setting};
use crate::{Notice, StoreError, StoreResult};

/// The tables, and what an operation needs besides.
pub struct Database {
    /// All that is stored.
    pub tables: Tables,
    /// The executor's number for the latest changes.
    pub group: u64,
    /// An operation failed half way or found damage, so the tables must not be synced.
    pub spoiled: Option<StoreError>,
    /// What is left of the disk is for purging, so it takes no new work.
    pub is_disk_full: bool,
    pub(super) hosts: Arc<Hosts>,
    pub(super) notices: Vec<Notice>,
    pub(super) owned_rows: OwnedRows,
    pub(super) lanes: Lanes,
    pub(super) unsettled: Unsettled,
    /// The versions of the named records that have guarded a commit.
    pub(super) guards: HashMap<Arc<str>, u64>,
    last_serial: Option<u64>,
}

impl Database {
    /// Over tables that hold nothing.
    pub fn empty(tables: Tables, hosts: Arc<Hosts>) -> Self {
        Self {
            tables,
            group: 0,
            spoiled: None,
            is_disk_full: false,
            hosts,
            notices: Vec::new(),
            owned_rows: OwnedRows::default(),
            lanes: Lanes::default(),
            unsettled: Unsettled::default(),
            guards: HashMap::default(),
            last_serial: None,
        }
    }

    /// Over tables that were written earlier.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn open(tables: Tables, hosts: Arc<Hosts>) -> StoreResult<Self> {
        let mut database = Self::empty(tables, hosts);
        database.lanes = Lanes::read(&database.tables)?;
        database.recall_hosts()?;
        Ok(database)
    }

    /// The hosts, which outlive the tables when those are rebuilt.
    pub fn hosts(&self) -> &Arc<Hosts> {
        &self.hosts
    }

    /// Goes on in a rebuilt copy. The instances that have come through whole keep their owners.
    ///
    /// # Errors
    /// If the copy cannot be read.
    pub fn move_into(&mut self, fresh: Self) -> StoreResult<()> {
        let old = std::mem::replace(self, fresh);
        self.group = old.group;
        for owned in old.owned_rows.all() {
            if let Some(row) =
                self.find(&owned.summary.key)?.filter(|row| row.summary.standing.details.damage.is_none())
            {
                self.put_row(Some(&row), Row { owner: owned.owner, ..Row::clone(&row) });
            }
        }
        let inherited = self.tables.record(&setting("epoch"))?.unwrap_or(0);
        let epoch = self.hosts.records().iter().map(|host| host.epoch).fold(inherited, u64::max);
        self.tables.put_record(setting("epoch"), &epoch);
        self.settle()
    }

    /// How many instances have an owner, and were running at their last commit.
    pub fn running(&self) -> usize {
        self.owned_rows.running()
    }

    /// What to tell the watchers once the changes so far are durable.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub(super) fn attempt<T>(&mut self, operation: impl FnOnce(&mut Self) -> StoreResult<T>) -> StoreResult<T> {
        let edits = self.tables.unsynced.len();
        let result = operation(self);
        if let Err(error) = &result
            && (error.is_damage() || self.tables.unsynced.len() > edits)
        {
            self.spoiled.get_or_insert_with(|| error.clone());
        }
        result
    }

    /// Writes the counters that operations have only changed in memory.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn settle(&mut self) -> StoreResult<()> {
        if let Some(serial) = self.last_serial.take() {
            self.tables.put_record(setting("serial"), &serial);
        }
        self.settle_tallies()
    }

    pub(super) fn next_serial(&mut self) -> StoreResult<u64> {
        let last = match self.last_serial {
            Some(last) => last,
            None => self.tables.record(&setting("serial"))?.unwrap_or(0),
        };
        Ok(*self.last_serial.insert(last + 1))
    }
}
