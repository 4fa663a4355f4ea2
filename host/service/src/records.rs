//! The service's named records, on which all hosts of a store agree.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::deploy::{decode_document, encode_document, rewrite_document};
use crate::store::Store;

pub(super) async fn read<T: Default + DeserializeOwned>(store: &dyn Store, name: &str) -> Result<T> {
    let stored = store.read(name).await?;
    Ok(stored.map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default())
}

/// Changes a record at one stroke: `change` runs again if another host came in between. If it gives nothing, nothing
/// is written.
pub(super) async fn update<T, R>(
    store: &dyn Store,
    name: &str,
    change: impl Fn(&mut T) -> Option<R>,
) -> Result<Option<R>>
where
    T: Default + Serialize + DeserializeOwned,
{
    loop {
        let (version, old) = match store.read(name).await? {
            Some(stored) => (stored.version, stored.bytes),
            None => (0, encode_document(&T::default()).into()),
        };
        let mut document = decode_document(&old)?;
        let Some(result) = change(&mut document) else { return Ok(None) };
        let new = rewrite_document(&old, &document)?;
        if store.write(name, version, new).await? {
            return Ok(Some(result));
        }
    }
}
