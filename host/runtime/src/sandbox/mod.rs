//! Runs components: a fresh instance for each call, from a tuned pool, within limits and with only what was granted.

pub(crate) mod bindings;
mod call;
mod compile;
mod engine;
mod exit;
mod guest;
mod interface;
mod lane;
mod limiter;
mod reflect;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use call::{ComponentActivity, Grants};
pub(crate) use compile::{Compiled, digest};
pub use interface::{Function, Interface};
pub(crate) use limiter::Capacity;

use crate::cache::Cache;

/// The largest component.
pub(crate) const COMPONENT_BYTES: usize = 128 << 20;
/// The calls that one process can have in sandboxes at once.
pub(crate) const POOL_SLOTS: usize = 512;

/// One runtime's share of the sandbox.
pub(crate) struct Sandbox {
    compiled: Cache<Arc<str>, Compiled>,
    cache_folder: Option<PathBuf>,
    pub capacity: Arc<Capacity>,
}

impl Sandbox {
    pub fn new(cache_folder: Option<PathBuf>, capacity: Capacity) -> Self {
        Self { compiled: Cache::default(), cache_folder, capacity: Arc::new(capacity) }
    }

    /// The component with this digest. `read` is called only if it must be compiled.
    ///
    /// The inner error says why the component is refused.
    pub async fn load<E, F>(
        &self,
        digest: &Arc<str>,
        read: impl FnOnce() -> F,
    ) -> Result<Result<Arc<Compiled>, Refusal>, E>
    where
        F: Future<Output = Result<Bytes, E>>,
    {
        let make = || async {
            let folder = self.cache_folder.clone();
            let component = match compile::cached(folder.clone(), digest.clone()).await {
                Some(component) => component,
                None => compile::compile(folder, digest.clone(), read().await.map_err(Err)?).await.map_err(Ok)?,
            };
            Compiled::link(component).await.map_err(Ok)
        };
        match self.compiled.get_or_make(digest.clone(), make).await {
            Ok(compiled) => Ok(Ok(compiled)),
            Err(refusal) => refusal.map(Err),
        }
    }

    pub fn forget_unused(&self) {
        self.compiled.forget_unused();
    }
}

/// Why a component cannot be used, and the way out.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub cause: String,
    pub help: String,
}

impl Refusal {
    fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }
}

/// Where compiled components are kept unless a runtime says otherwise.
pub(crate) fn default_cache_folder() -> Option<PathBuf> {
    std::env::var_os("WINDLASS_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("windlass")))
}
