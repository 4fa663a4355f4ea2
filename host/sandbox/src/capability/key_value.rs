//! `wasi:keyvalue`, in its drafts `0.2.0-draft` and `0.2.0-draft2`.

use std::pin::Pin;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    ComponentNamedList, ComponentType, Lift, Linker, LinkerInstance, Lower, Resource, ResourceType,
};
use windlass_activity::buckets::{Bucket, Found};
use windlass_core::limits;

use crate::guest::Guest;
use crate::reflect::Signature;

const FIRST_DRAFT: &str = "0.2.0-draft";

#[derive(ComponentType, Lower)]
#[component(variant)]
#[allow(dead_code)]
enum Error {
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum SwapError {
    #[component(name = "store-error")]
    Store(Error),
    #[component(name = "cas-failed")]
    Changed(Resource<Swap>),
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Keys<Cursor> {
    keys: Vec<String>,
    cursor: Option<Cursor>,
}

/// A key as it was read, to be replaced only if it is still that.
struct Swap {
    bucket: Bucket,
    key: String,
    found: Option<Found>,
}

type Handle = Resource<Bucket>;
type Answer<'a, T, E = Error> = Pin<Box<dyn Future<Output = Result<T, E>> + Send + 'a>>;

fn broken(error: impl ToString) -> Error {
    Error::Other(error.to_string())
}

impl Guest {
    fn open_bucket(&mut self, name: &str) -> Result<Handle, Error> {
        let name = if name.is_empty() { "default" } else { name };
        let granted = self.grants.iter().flat_map(|grants| &grants.buckets).find(|bucket| bucket.name() == name);
        self.table.push(granted.ok_or(Error::AccessDenied)?.clone()).map_err(broken)
    }

    fn bucket(&self, handle: &Handle) -> Result<Bucket, Error> {
        self.table.get(handle).cloned().map_err(broken)
    }

    fn bucket_to_change(&mut self, handle: &Handle) -> Result<Bucket, Error> {
        self.has_acted = true;
        self.bucket(handle)
    }

    async fn values(&mut self, handle: &Handle, keys: Vec<String>) -> Result<Vec<(String, Option<Vec<u8>>)>, Error> {
        let bucket = self.bucket(handle)?;
        let mut values = Vec::new();
        let mut bytes = 0;
        for key in keys {
            let value = bucket.get(&key).await?;
            bytes += value.as_ref().map_or(0, Vec::len);
            if bytes > limits::VALUE_BYTES {
                return Err(format!("the values are over the limit of {} bytes", limits::VALUE_BYTES).into());
            }
            values.push((key, value));
        }
        Ok(values)
    }

    async fn begin_swap(&mut self, bucket: Bucket, key: String) -> Result<Resource<Swap>, Error> {
        let found = bucket.find(&key).await?;
        self.held_by_swaps += found.as_ref().map_or(0, |found| found.value.len());
        if self.held_by_swaps > 4 * limits::VALUE_BYTES {
            return Err(broken("this call has read too much for compare-and-swap"));
        }
        self.table.push(Swap { bucket, key, found }).map_err(broken)
    }

    async fn swap(&mut self, handle: Resource<Swap>, value: Vec<u8>) -> Result<(), SwapError> {
        let Swap { bucket, key, found } = self.table.delete(handle).map_err(|error| SwapError::Store(broken(error)))?;
        self.held_by_swaps -= found.as_ref().map_or(0, |found| found.value.len());
        self.has_acted = true;
        match bucket.replace(&key, found.as_ref(), Some(value.into())).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(self.begin_swap(bucket, key).await.map_or_else(SwapError::Store, SwapError::Changed)),
            Err(cause) => Err(SwapError::Store(cause.into())),
        }
    }

    /// The first draft's cursor is a number, so it stands for a key that the call remembers.
    async fn keys_by_number(&mut self, handle: &Handle, cursor: Option<u64>) -> Result<Keys<u64>, Error> {
        let after = match (cursor, &self.last_listed) {
            (None, _) => "",
            (Some(cursor), Some((number, key))) if cursor == *number => key,
            _ => return Err(broken("only the cursor that this call got last can be used")),
        };
        let (keys, next) = self.bucket(handle)?.keys(after).await?;
        self.last_listed = next.map(|key| (cursor.unwrap_or(0) + 1, key));
        Ok(Keys { keys, cursor: self.last_listed.as_ref().map(|(number, _)| *number) })
    }
}

fn add<P, T, E>(
    interface: &mut LinkerInstance<'_, Guest>,
    name: &str,
    function: for<'a> fn(&'a mut Guest, P) -> Answer<'a, T, E>,
) -> wasmtime::Result<()>
where
    P: ComponentNamedList + Lift + Send + 'static,
    (Result<T, E>,): ComponentNamedList + Lower + 'static,
    T: 'static,
    E: 'static,
{
    interface.func_wrap_async(name, move |mut store, parameters| {
        Box::new(async move { Ok((function(store.data_mut(), parameters).await,)) })
    })
}

fn link_store(store: &mut LinkerInstance<'_, Guest>, is_first_draft: bool) -> wasmtime::Result<()> {
    store.resource("bucket", ResourceType::host::<Bucket>(), |mut sandbox, handle| {
        Ok(sandbox.data_mut().table.delete(Handle::new_own(handle)).map(drop)?)
    })?;
    store.func_wrap("open", |mut sandbox, (name,): (String,)| Ok((sandbox.data_mut().open_bucket(&name),)))?;
    add::<(Handle, String), _, Error>(store, "[method]bucket.get", |guest, (bucket, key)| {
        Box::pin(async move { Ok(guest.bucket(&bucket)?.get(&key).await?) })
    })?;
    add::<(Handle, String), _, Error>(store, "[method]bucket.exists", |guest, (bucket, key)| {
        Box::pin(async move { Ok(guest.bucket(&bucket)?.find(&key).await?.is_some()) })
    })?;
    add::<(Handle, String, Vec<u8>), _, Error>(store, "[method]bucket.set", |guest, (bucket, key, value)| {
        Box::pin(async move { Ok(guest.bucket_to_change(&bucket)?.set(&key, Some(value.into())).await?) })
    })?;
    add::<(Handle, String), _, Error>(store, "[method]bucket.delete", |guest, (bucket, key)| {
        Box::pin(async move { Ok(guest.bucket_to_change(&bucket)?.set(&key, None).await?) })
    })?;
    if is_first_draft {
        return add::<(Handle, Option<u64>), _, Error>(store, "[method]bucket.list-keys", |guest, (bucket, cursor)| {
            Box::pin(async move { guest.keys_by_number(&bucket, cursor).await })
        });
    }
    add::<(Handle, Option<String>), _, Error>(store, "[method]bucket.list-keys", |guest, (bucket, cursor)| {
        Box::pin(async move {
            let (keys, cursor) = guest.bucket(&bucket)?.keys(&cursor.unwrap_or_default()).await?;
            Ok(Keys { keys, cursor })
        })
    })
}

fn link_atomics(atomics: &mut LinkerInstance<'_, Guest>, is_first_draft: bool) -> wasmtime::Result<()> {
    if is_first_draft {
        return add::<(Handle, String, u64), u64, Error>(atomics, "increment", |guest, (bucket, key, by)| {
            Box::pin(async move { Ok(guest.bucket_to_change(&bucket)?.increment(&key, by.into()).await?) })
        });
    }
    add::<(Handle, String, i64), i64, Error>(atomics, "increment", |guest, (bucket, key, by)| {
        Box::pin(async move { Ok(guest.bucket_to_change(&bucket)?.increment(&key, by.into()).await?) })
    })?;
    atomics.resource("cas", ResourceType::host::<Swap>(), |mut sandbox, handle| {
        let guest = sandbox.data_mut();
        let swap = guest.table.delete(Resource::<Swap>::new_own(handle))?;
        guest.held_by_swaps -= swap.found.map_or(0, |found| found.value.len());
        Ok(())
    })?;
    add::<(Handle, String), _, Error>(atomics, "[static]cas.new", |guest, (bucket, key)| {
        Box::pin(async move { guest.begin_swap(guest.bucket(&bucket)?, key).await })
    })?;
    atomics.func_wrap("[method]cas.current", |sandbox, (swap,): (Resource<Swap>,)| {
        let found = &sandbox.data().table.get(&swap)?.found;
        Ok((Ok::<_, Error>(found.as_ref().map(|found| found.value.to_vec())),))
    })?;
    add::<(Resource<Swap>, Vec<u8>), _, _>(atomics, "swap", |guest, (swap, value)| Box::pin(guest.swap(swap, value)))
}

fn link_batch(batch: &mut LinkerInstance<'_, Guest>, names_absent_keys: bool) -> wasmtime::Result<()> {
    add::<(Handle, Vec<(String, Vec<u8>)>), _, Error>(batch, "set-many", |guest, (bucket, pairs)| {
        Box::pin(async move {
            let changes = pairs.into_iter().map(|(key, value)| (key, Some(value.into())));
            Ok(guest.bucket_to_change(&bucket)?.set_many(changes.collect()).await?)
        })
    })?;
    add::<(Handle, Vec<String>), _, Error>(batch, "delete-many", |guest, (bucket, keys)| {
        Box::pin(async move {
            Ok(guest.bucket_to_change(&bucket)?.set_many(keys.into_iter().map(|key| (key, None)).collect()).await?)
        })
    })?;
    if names_absent_keys {
        return add::<(Handle, Vec<String>), _, Error>(batch, "get-many", |guest, (bucket, keys)| {
            Box::pin(async move { guest.values(&bucket, keys).await })
        });
    }
    add::<(Handle, Vec<String>), Vec<_>, Error>(batch, "get-many", |guest, (bucket, keys)| {
        Box::pin(async move {
            Ok(guest.values(&bucket, keys).await?.into_iter().map(|(key, value)| Some((key, value?))).collect())
        })
    })
}

/// Returns whether `import` is one of its interfaces.
pub(crate) fn link(linker: &mut Linker<Guest>, import: &str, kind: &ComponentItem) -> wasmtime::Result<bool> {
    let Some((name, version)) = import.strip_prefix("wasi:keyvalue/").and_then(|rest| rest.split_once('@')) else {
        return Ok(false);
    };
    // Platforms have two forms of `get-many` under the same version.
    let get_many = match kind {
        ComponentItem::ComponentInstance(instance) => instance.get_export(linker.engine(), "get-many"),
        _ => None,
    };
    let names_absent_keys = get_many.is_some_and(|export| match export.ty {
        ComponentItem::ComponentFunc(function) => Signature::of(&function).to_string().contains("-> result<list<tuple"),
        _ => false,
    });
    match name {
        "store" => link_store(&mut linker.instance(import)?, version == FIRST_DRAFT)?,
        "atomics" => link_atomics(&mut linker.instance(import)?, version == FIRST_DRAFT)?,
        "batch" => link_batch(&mut linker.instance(import)?, names_absent_keys)?,
        _ => return Ok(false),
    }
    Ok(true)
}
