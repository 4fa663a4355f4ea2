//! Named records in JSON, on which all hosts of a store agree.

use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_deploy::{decode_document, encode_document, rewrite_document};
use windlass_store::{Register, Store, StoreResult};

/// The tokens of the HTTP service. Exports leave out the records under `access/`.
pub const TOKENS: &str = "access/tokens";

/// Here, since a tenant can be deleted by a host that has no service.
pub(crate) async fn revoke_tokens(store: &dyn Store, tenant: &str) -> StoreResult<()> {
    let revoke = |record: &mut serde_json::Map<String, serde_json::Value>| {
        record.get_mut("tokens")?.as_object_mut()?.retain(|_, token| token["tenant"] != tenant);
        Some(())
    };
    update(store, TOKENS, revoke).await.map(drop)
}

pub async fn read<T: Default + DeserializeOwned>(store: &dyn Store, name: &str) -> StoreResult<T> {
    let stored = store.read(name).await?;
    Ok(stored.map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default())
}

/// Changes a record at one stroke: `change` runs again if another host came in between. If it gives nothing, nothing
/// is written.
pub async fn update<T, R>(store: &dyn Store, name: &str, change: impl Fn(&mut T) -> Option<R>) -> StoreResult<Option<R>>
where
    T: Default + Serialize + DeserializeOwned,
{
    loop {
        let stored = store.read(name).await?;
        let mut document =
            stored.as_ref().map(|stored| decode_document(&stored.bytes)).transpose()?.unwrap_or_default();
        let Some(result) = change(&mut document) else { return Ok(None) };
        if replace(store, name, stored.as_ref(), &document).await? {
            return Ok(Some(result));
        }
    }
}

/// Writes a document in place of `stored`. Returns false if the record is no longer that.
pub(crate) async fn replace<T>(
    store: &dyn Store,
    name: &str,
    stored: Option<&Register>,
    document: &T,
) -> StoreResult<bool>
where
    T: Serialize + DeserializeOwned,
{
    let Some(stored) = stored else { return store.write(name, 0, Some(encode_document(document).into())).await };
    let bytes = rewrite_document(&stored.bytes, document)?;
    Ok(stored.bytes == bytes || store.write(name, stored.version, Some(bytes.into())).await?)
}
