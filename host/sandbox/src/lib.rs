//! Runs components: a fresh instance for each call, from a tuned pool, within limits and with only what was granted.

mod bare;
mod bindings;
mod body;
mod call;
mod capability;
mod code;
mod command;
mod compile;
mod compiler;
mod engine;
mod exit;
mod guest;
mod imports;
mod interface;
mod lane;
mod limiter;
mod reflect;
mod returned;
mod rewrite;
mod sweeping;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use windlass_activity::cache::Cache;
use windlass_activity::components::{
    self, Body, Grants, Interface, Refusal, Requester, SandboxSettings, Sandboxes, UnreadBytes,
};
use windlass_activity::{Activity, source_section};
use windlass_core::Problem;
use windlass_core::definition::Template;

use self::body::ComponentBody;
use self::call::{ComponentActivity, Target};
use self::code::Forms;
use self::compile::Compiled;
pub use self::compiler::compile_in_child_processes;
use self::limiter::Capacity;

/// The instances that the process's pool has room for.
const POOL_SLOTS: usize = 512;

/// One runtime's share of the sandbox.
pub struct WasmSandboxes {
    compiled: Cache<Arc<str>, Compiled>,
    cache_folder: Option<PathBuf>,
    capacity: Arc<Capacity>,
}

impl WasmSandboxes {
    pub fn new(settings: SandboxSettings) -> Self {
        let capacity = Arc::new(Capacity::new(settings.sandboxes, settings.memory_bytes));
        Self { compiled: Cache::default(), cache_folder: settings.cache_folder, capacity }
    }

    /// A component with appended source shares the code of the one that was built.
    async fn compile(
        &self,
        digest: &Arc<str>,
        requester: &Requester,
        bytes: Bytes,
    ) -> Result<(Forms, Option<Arc<str>>), Refusal> {
        let folder = self.cache_folder.clone();
        let Some((built, source)) = source_section::split(&bytes) else {
            return Ok((compile::compile(folder, digest.clone(), bytes, requester).await?, None));
        };
        let built = bytes.slice_ref(built);
        let hashed = built.clone();
        let digest = tokio::task::spawn_blocking(move || components::digest(&hashed)).await;
        let digest = digest.map_err(|error| Refusal::new(error.to_string(), "deploy it again"))?;
        let component = match compile::cached(folder.clone(), digest.clone()).await {
            Some(component) => component,
            None => compile::compile(folder, digest, built, requester).await?,
        };
        Ok((component, Some(source.into())))
    }
}

#[async_trait]
impl Sandboxes for WasmSandboxes {
    async fn load(
        &self,
        digest: &Arc<str>,
        requester: &Requester,
        bytes: UnreadBytes<'_>,
    ) -> Result<Arc<dyn components::Compiled>, Refusal> {
        let make = || async {
            let (component, source) = match compile::cached(self.cache_folder.clone(), digest.clone()).await {
                Some(component) => (component, None),
                None => {
                    let bytes =
                        bytes.await.ok_or_else(|| Refusal::new("its bytes cannot be read", "deploy it again"))?;
                    self.compile(digest, requester, bytes).await?
                }
            };
            Compiled::link(component, source, self.capacity.clone()).await
        };
        Ok(self.compiled.get_or_make(digest.clone(), make).await?)
    }

    fn free(&self) -> usize {
        self.capacity.free_sandboxes()
    }

    fn forget_unused(&self) {
        self.compiled.forget_unused();
    }
}

#[async_trait]
impl components::Compiled for Compiled {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn callable(&self) -> Vec<&str> {
        self.exports.by_name.keys().map(String::as_str).collect()
    }

    fn has(&self, function: &str) -> bool {
        self.exports.by_name.contains_key(function)
    }

    fn check_arguments(&self, function: &str, with: &Template) -> Result<(), String> {
        self.exports.check_arguments(function, with)
    }

    fn activities(self: Arc<Self>, functions: &[&str], grants: Grants) -> Vec<Arc<dyn Activity>> {
        let grants = Arc::new(grants);
        let resting = Arc::default();
        let activity = |function: &&str| -> Arc<dyn Activity> {
            Arc::new(ComponentActivity {
                target: Arc::new(Target {
                    compiled: self.clone(),
                    function: (*function).into(),
                    export: self.exports.by_name.get(*function).cloned(),
                }),
                grants: grants.clone(),
                resting: Arc::clone(&resting),
                misses: bare::Misses::default(),
                sql_habit: Arc::default(),
            })
        };
        functions.iter().map(activity).collect()
    }

    async fn body(self: Arc<Self>, tenant: &Arc<str>, grants: &Arc<Grants>) -> Result<Box<dyn Body>, Problem> {
        Ok(Box::new(ComponentBody::new(self, tenant, grants).await?))
    }
}
