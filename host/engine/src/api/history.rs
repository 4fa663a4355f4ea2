//! Reading an instance's history.

use serde::{Deserialize, Serialize};
use windlass_core::Value;
use windlass_core::history::{self, Entry, Happening};
use windlass_core::saved::Archive;

use super::InstanceHandle;
use crate::Result;

const LARGEST_PAGE: u64 = 1000;
/// A page with whole data ends after the entry that takes it to this size.
const FULL_PAGE_BYTES: usize = 8 << 20;

/// Part of an instance's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryPage {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// The index of the first. Where entries were dropped, one entry stands for them, with the index of the last.
    pub from: u64,
    /// How many the whole history has had.
    pub total: u64,
}

impl HistoryPage {
    /// Where the next page starts.
    pub fn next(&self) -> u64 {
        self.from + self.entries.len() as u64
    }
}

fn data_bytes(entry: &Entry) -> usize {
    [&entry.data, &entry.input, &entry.context].into_iter().flatten().map(Value::bytes).sum()
}

impl InstanceHandle {
    /// Up to `limit` entries of its history, at most 1,000, from index `from` on. Large data is cut.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn history(&self, from: u64, limit: u64) -> Result<HistoryPage> {
        let page = self.unmasked_history(from, limit).await?;
        Ok(HistoryPage { entries: page.entries.into_iter().map(Entry::masked).collect(), ..page })
    }

    /// Like [`history`](Self::history), with all of each input and output that history has kept. A page of large ones
    /// has fewer entries.
    ///
    /// # Errors
    /// As for [`summary`](Self::summary).
    pub async fn full_history(&self, from: u64, limit: u64) -> Result<HistoryPage> {
        let page = self.unmasked_history(from, limit).await?;
        let mut entries = Vec::new();
        let mut bytes = 0;
        for mut entry in page.entries {
            if bytes >= FULL_PAGE_BYTES {
                break;
            }
            self.fill_in(&mut entry).await?;
            bytes += data_bytes(&entry);
            entries.push(entry.masked());
        }
        Ok(HistoryPage { entries, ..page })
    }

    pub(super) async fn fill_in(&self, entry: &mut Entry) -> Result<()> {
        let mut archive = Archive::default();
        entry.parts().for_each(|part| archive.want(part));
        loop {
            let wanted = archive.take_wanted();
            if wanted.is_empty() {
                entry.fill_in(&archive.into_values());
                return Ok(());
            }
            for part in self.tenant.engine().store.archived(&self.key, wanted).await? {
                archive.add(part.id, part.payload.bytes)?;
            }
        }
    }

    /// A page ends where entries were dropped, so that its indexes have no gap.
    pub(super) async fn unmasked_history(&self, from: u64, limit: u64) -> Result<HistoryPage> {
        let total = self.head().await?.summary.history_len;
        let limit = limit.min(LARGEST_PAGE);
        let mut page = HistoryPage { entries: Vec::new(), from: from.min(total), total };
        let wanted = limit.min(total - page.from);
        if wanted == 0 {
            return Ok(page);
        }

        for batch in self.tenant.engine().store.history(&self.key, page.from, wanted).await? {
            let entries = history::decode(&batch.bytes)?;
            if batch.first > page.next() {
                let Some(first) = entries.first().filter(|_| page.entries.is_empty()) else { break };
                let count = Value::object([("count", (batch.first - page.from).into())]);
                page.entries.push(Entry::new(first.at, Happening::Dropped, Some(&count)));
                page.from = batch.first - 1;
            }
            let known = (page.next() - batch.first) as usize;
            page.entries.extend(entries.into_iter().skip(known));
        }
        page.entries.truncate(limit.min(total.saturating_sub(page.from)) as usize);
        Ok(page)
    }
}
