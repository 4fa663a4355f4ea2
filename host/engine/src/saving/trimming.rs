//! Keeps a live instance's history within its limit. Its first entries stay, and so does all of its state.

use std::ops::Range;

use windlass_core::history::{self, Entry};
use windlass_store::{Store, StoreResult};

use super::Books;

/// How an instance began stays readable.
const KEPT_AT_THE_START: u64 = 100;
/// The archive may have this many times what the entries may.
const ARCHIVE_FACTOR: u64 = 8;
const READ_AT_ONCE: u64 = 5000;

/// What the next commit drops.
#[derive(Clone, Default)]
pub(super) struct Trim {
    pub history: Range<u64>,
    pub parts: Vec<u64>,
}

impl Books {
    pub fn needs_trimming(&self, most_bytes: u64) -> bool {
        self.history_bytes > most_bytes || self.details.archive_bytes > most_bytes.saturating_mul(ARCHIVE_FACTOR)
    }

    /// Has the next commit drop the oldest quarter of what is too much.
    pub async fn trim(&mut self, store: &dyn Store, most_bytes: u64) -> StoreResult<()> {
        let drops_entries = self.history_bytes > most_bytes;
        let history_goal = most_bytes / 4 * 3;
        let archive_goal = history_goal.saturating_mul(ARCHIVE_FACTOR);
        let has_enough = |books: &Self| {
            if drops_entries {
                books.history_bytes <= history_goal
            } else {
                books.details.archive_bytes <= archive_goal
            }
        };

        let mut trim = Trim::default();
        let mut from = if drops_entries { self.details.history_kept_from } else { self.details.archive_kept_from };
        'reading: loop {
            let batches = store.history(&self.key, from, READ_AT_ONCE).await?;
            let began_at = from;
            for batch in batches.iter().filter(|batch| batch.first >= began_at) {
                let entries = history::decode(&batch.bytes)?;
                let end = batch.first + entries.len() as u64;
                // The store may still add to the last batch.
                if end >= self.history_len || has_enough(self) {
                    break 'reading;
                }
                if batch.first >= self.details.archive_kept_from {
                    self.retire_parts(&entries, &mut trim);
                    self.details.archive_kept_from = end;
                }
                if drops_entries && batch.first >= KEPT_AT_THE_START {
                    let start = if trim.history.is_empty() { batch.first } else { trim.history.start };
                    trim.history = start..end;
                    self.history_bytes = self.history_bytes.saturating_sub(batch.bytes.len() as u64);
                    self.details.history_kept_from = end;
                }
                from = end;
            }
            if from == began_at {
                break;
            }
        }
        self.trim = Some(Box::new(trim));
        Ok(())
    }

    fn retire_parts(&mut self, entries: &[Entry], trim: &mut Trim) {
        for archived in entries.iter().filter_map(|entry| entry.archived.as_ref()) {
            trim.parts.extend(&archived.retired);
            self.details.archive_bytes = self.details.archive_bytes.saturating_sub(archived.retired_bytes);
        }
    }
}
