//! Keeps a tenant's keys and values as named records.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use bytes::Bytes;
use windlass_activity::buckets::{Found, Shelves};
use windlass_store::{Clock, Commit, Register, Store, StoreError, Usage};

use super::TenantState;

/// The tally of what a tenant's buckets take.
pub(super) const BUCKET_BYTES: &str = "bucket-bytes";
/// Counted for each key, so that empty values are bounded too.
const KEY_OVERHEAD: usize = 64;

pub(super) fn prefix(tenant: &str) -> String {
    format!("bucket/{tenant}/")
}

pub(super) struct StoredShelves {
    pub store: Arc<dyn Store>,
    pub clock: Arc<Clock>,
    pub tenant: Weak<TenantState>,
    pub name: Arc<str>,
}

/// A guest is not told where the store is, or what is wrong with it.
fn unavailable(error: StoreError) -> String {
    tracing::warn!(%error, "a bucket cannot be reached");
    "the store is unavailable".into()
}

impl StoredShelves {
    fn record(&self, bucket: &str, key: &str) -> String {
        format!("{}{bucket}/{key}", prefix(&self.name))
    }
}

#[async_trait]
impl Shelves for StoredShelves {
    async fn find(&self, bucket: &str, key: &str) -> Result<Option<Found>, String> {
        let stored = self.store.read(&self.record(bucket, key)).await.map_err(unavailable)?;
        Ok(stored.map(|stored| Found { version: stored.version, value: stored.bytes }))
    }

    async fn replace(
        &self,
        bucket: &str,
        key: &str,
        found: Option<&Found>,
        new: Option<Bytes>,
    ) -> Result<bool, String> {
        let size = |value: Option<&Bytes>| value.map_or(0, |value| key.len() + value.len() + KEY_OVERHEAD) as i64;
        let growth = size(new.as_ref()) - size(found.map(|found| &found.value));
        let tenant = self.tenant.upgrade().ok_or("the host is shutting down")?;
        if growth > 0 {
            tenant.check_stored_bytes().map_err(|full| full.to_string())?;
        }

        let record = self.record(bucket, key);
        let written = match (found, new) {
            (Some(found), new) => self.store.write(&record, found.version, new).await,
            (None, Some(bytes)) => self.store.create(&record, Register::first(bytes, self.clock.now())).await,
            (None, None) => return Ok(true),
        };
        let is_written = written.map_err(unavailable)?;
        if is_written && growth != 0 {
            tenant.note_growth(growth);
            let usage = vec![Usage { tenant: self.name.clone(), name: BUCKET_BYTES.into(), amount: growth }];
            // The write has happened, so the guest must not be told that it failed.
            if let Err(error) = self.store.commit(None, Commit { usage, ..Commit::default() }.into()).await {
                tracing::warn!(%error, tenant = &*self.name, growth, "a write to a bucket is not counted");
            }
        }
        Ok(is_written)
    }

    async fn keys(&self, bucket: &str, after: &str, limit: usize) -> Result<Vec<String>, String> {
        let prefix = self.record(bucket, "");
        let names = self.store.names(&prefix, &self.record(bucket, after), limit).await.map_err(unavailable)?;
        Ok(names.into_iter().map(|(name, _)| name[prefix.len()..].into()).collect())
    }
}
