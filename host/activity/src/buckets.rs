//! A tenant's durable keys and values.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};

const KEY_BYTES: usize = 512;
const VALUE_BYTES: usize = 1 << 20;
const KEYS_PER_PAGE: usize = 1000;
const WRITTEN_AT_ONCE: usize = 32;

/// A value, and what tells whether it has changed since.
#[derive(Clone)]
pub struct Found {
    pub version: u64,
    pub value: Bytes,
}

/// Where one tenant's buckets are kept. An error is its cause, for the guest.
#[async_trait]
pub trait Shelves: Send + Sync {
    async fn find(&self, bucket: &str, key: &str) -> Result<Option<Found>, String>;

    /// Returns false if the key no longer has what was `found`.
    async fn replace(&self, bucket: &str, key: &str, found: Option<&Found>, new: Option<Bytes>)
    -> Result<bool, String>;

    async fn keys(&self, bucket: &str, after: &str, limit: usize) -> Result<Vec<String>, String>;
}

/// A granted bucket.
#[derive(Clone)]
pub struct Bucket {
    name: Arc<str>,
    shelves: Arc<dyn Shelves>,
}

fn check_key(key: &str) -> Result<(), String> {
    let is_fit = (1..=KEY_BYTES).contains(&key.len()) && !key.contains('\0');
    if is_fit { Ok(()) } else { Err(format!("a key has 1 to {KEY_BYTES} bytes, and no NUL")) }
}

impl Bucket {
    pub fn new(name: &str, shelves: Arc<dyn Shelves>) -> Self {
        Self { name: name.into(), shelves }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn find(&self, key: &str) -> Result<Option<Found>, String> {
        check_key(key)?;
        self.shelves.find(&self.name, key).await
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(self.find(key).await?.map(|found| found.value.into()))
    }

    pub async fn replace(&self, key: &str, found: Option<&Found>, new: Option<Bytes>) -> Result<bool, String> {
        match &new {
            Some(value) if value.len() > VALUE_BYTES => {
                Err(format!("the value is {} bytes; the limit is {VALUE_BYTES}", value.len()))
            }
            _ => self.shelves.replace(&self.name, key, found, new).await,
        }
    }

    /// With no value, it removes the key.
    pub async fn set(&self, key: &str, value: Option<Bytes>) -> Result<(), String> {
        while !self.replace(key, self.find(key).await?.as_ref(), value.clone()).await? {}
        Ok(())
    }

    /// Of two changes to one key, the later stands.
    pub async fn set_many(&self, changes: Vec<(String, Option<Bytes>)>) -> Result<(), String> {
        let last: std::collections::BTreeMap<_, _> = changes.into_iter().collect();
        let set = |(key, value): (String, _)| async move { self.set(&key, value).await };
        futures_util::stream::iter(last).map(Ok).try_for_each_concurrent(WRITTEN_AT_ONCE, set).await
    }

    /// A counter is stored in decimal digits.
    pub async fn increment<T: TryFrom<i128>>(&self, key: &str, by: i128) -> Result<T, String> {
        loop {
            let found = self.find(key).await?;
            let before = match &found {
                Some(found) => str::from_utf8(&found.value).ok().and_then(|digits| digits.parse::<i128>().ok()),
                None => Some(0),
            };
            let after = before.ok_or("the value is no whole number")?.saturating_add(by);
            let fitting = T::try_from(after).map_err(|_| "the counter would overflow")?;
            if self.replace(key, found.as_ref(), Some(after.to_string().into())).await? {
                return Ok(fitting);
            }
        }
    }

    /// A page of the keys after `after`, and where the next begins.
    pub async fn keys(&self, after: &str) -> Result<(Vec<String>, Option<String>), String> {
        Some(after).filter(|after| !after.is_empty()).map_or(Ok(()), check_key)?;
        let keys = self.shelves.keys(&self.name, after, KEYS_PER_PAGE).await?;
        let next = keys.last().filter(|_| keys.len() == KEYS_PER_PAGE).cloned();
        Ok((keys, next))
    }
}
