//! Runs components: a fresh instance for each call, from a tuned pool, within limits and with only what was granted.

mod bindings;
mod call;
mod capability;
mod compile;
mod compiler;
mod engine;
mod exit;
mod guest;
mod interface;
mod lane;
mod limiter;
mod reflect;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use windlass_activity::Activity;
use windlass_activity::cache::Cache;
use windlass_activity::components::{
    self, Body, Grants, Interface, Refusal, Requester, SandboxSettings, Sandboxes, UnreadBytes,
};
use windlass_core::definition::Template;
use windlass_core::{ErrorKind, Problem};

use self::call::ComponentActivity;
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
            let folder = self.cache_folder.clone();
            let component = match compile::cached(folder.clone(), digest.clone()).await {
                Some(component) => component,
                None => {
                    let bytes =
                        bytes.await.ok_or_else(|| Refusal::new("its bytes cannot be read", "deploy it again"))?;
                    compile::compile(folder, digest.clone(), bytes, requester).await?
                }
            };
            Compiled::link(component, self.capacity.clone()).await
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
                compiled: self.clone(),
                function: (*function).into(),
                grants: grants.clone(),
                resting: Arc::clone(&resting),
                sql_habit: Arc::default(),
            })
        };
        functions.iter().map(activity).collect()
    }

    async fn body(self: Arc<Self>, _: &Arc<str>, _: &Grants) -> Result<Box<dyn Body>, Problem> {
        Err(Problem::new(ErrorKind::Defect, "the component has no workflows"))
    }
}
