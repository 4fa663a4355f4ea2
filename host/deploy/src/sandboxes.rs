//! The sandboxes that this build has.

use std::path::PathBuf;
use std::sync::Arc;

use windlass_activity::components::{SandboxSettings, Sandboxes};

/// Where compiled components are kept unless a runtime says otherwise.
pub fn default_cache_folder() -> Option<PathBuf> {
    std::env::var_os("WINDLASS_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("windlass")))
}

#[cfg(feature = "sandbox")]
pub fn new_sandboxes(settings: SandboxSettings) -> Arc<dyn Sandboxes> {
    Arc::new(windlass_sandbox::WasmSandboxes::new(settings))
}

#[cfg(not(feature = "sandbox"))]
pub fn new_sandboxes(_: SandboxSettings) -> Arc<dyn Sandboxes> {
    use windlass_activity::components::{Compiled, Refusal, Requester, UnreadBytes};

    struct Absent;

    #[async_trait::async_trait]
    impl Sandboxes for Absent {
        async fn load(&self, _: &Arc<str>, _: &Requester, _: UnreadBytes<'_>) -> Result<Arc<dyn Compiled>, Refusal> {
            Err(Refusal::new("this host runs no components", "turn on the `sandbox` feature of the windlass crate"))
        }

        fn free(&self) -> usize {
            0
        }

        fn forget_unused(&self) {}
    }

    Arc::new(Absent)
}
