//! From a component's bytes to something that can be instantiated, with compiled code kept on disk.

use std::convert::Infallible;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use wasmtime::component::InstancePre;
use windlass_activity::cache::Cache;
use windlass_activity::components::{COMPONENT_BYTES, Interface, Refusal, Requester};
use windlass_platform::files::is_private;

use super::code::Code;
use super::command;
use super::compiler::{self, Failure};
use super::engine::{Wasm, wasm};
use super::guest::Guest;
use super::imports::{self, BUILD_HELP, Provided};
use super::interface::Exports;
use super::limiter::{Capacity, LastUse};
use super::rewrite;

/// The oldest compiled files are deleted when the folder has more.
const CACHE_BYTES: u64 = 2 << 30;

/// Each tenant compiles one component at a time, and so many tenants at once. The operator waits for none of them.
static TENANTS_COMPILING: Semaphore = Semaphore::const_new(2);
static QUEUES: LazyLock<Cache<Arc<str>, Semaphore>> = LazyLock::new(Cache::default);

/// Held for as long as a component compiles.
struct Permits {
    _of_tenant: OwnedSemaphorePermit,
    _of_process: Option<SemaphorePermit<'static>>,
}

impl Permits {
    async fn wait(requester: &Requester) -> Option<Self> {
        let fresh = || async { Ok::<_, Infallible>(Semaphore::new(1)) };
        let of_tenant = QUEUES.get_or_make(requester.tenant.clone(), fresh).await.ok()?.acquire_owned().await.ok()?;
        let of_process = if requester.is_trusted { None } else { TENANTS_COMPILING.acquire().await.ok() };
        Some(Self { _of_tenant: of_tenant, _of_process: of_process })
    }
}

pub(super) enum Linked {
    Component(InstancePre<Guest>),
    Module(wasmtime::InstancePre<Guest>),
}

/// A component that is ready to run.
pub(crate) struct Compiled {
    pub(super) wasm: &'static Wasm,
    pub(super) linked: Linked,
    pub(super) exports: Exports,
    pub interface: Interface,
    pub capacity: Arc<Capacity>,
    /// What its last call used, and so what the next one reserves.
    pub(super) memory_bytes: LastUse,
    /// The same for the bodies of its workflows.
    pub(super) body_memory_bytes: LastUse,
    /// What it is to run in place of what it was built with.
    pub(super) source: Option<Arc<str>>,
}

fn cache_file(wasm: &Wasm, folder: &Path, digest: &str) -> Option<PathBuf> {
    let mut settings = DefaultHasher::new();
    (wasm.engine.precompile_compatibility_hash(), rewrite::VERSION).hash(&mut settings);
    digest
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit())
        .then(|| folder.join(format!("{digest}-{:016x}.cwasm", settings.finish())))
}

pub(super) async fn cached(folder: Option<PathBuf>, digest: Arc<str>) -> Option<Code> {
    let load = move || {
        let (wasm, folder) = (wasm().ok()?, folder.filter(|folder| is_private(folder))?);
        let file = cache_file(wasm, &folder, &digest)?;
        // SAFETY: wasmtime runs what this file holds. Only `keep` writes such files, whole and never in place, in a
        // folder that no other user can write to and that no grant may overlap.
        #[allow(unsafe_code)]
        let component = unsafe { Code::deserialize_file(&wasm.engine, &file) };
        component.ok()
    };
    tokio::task::spawn_blocking(load).await.ok()?
}

pub(super) async fn compile(
    folder: Option<PathBuf>,
    digest: Arc<str>,
    bytes: Bytes,
    requester: &Requester,
) -> Result<Code, Refusal> {
    match bytes.get(..8) {
        _ if bytes.len() > COMPONENT_BYTES => {
            return Err(Refusal::new(
                format!("it is {} bytes; the limit is {COMPONENT_BYTES}", bytes.len()),
                "build it without debug information",
            ));
        }
        Some([0, b'a', b's', b'm', ..]) => {}
        _ => return Err(Refusal::new("it is not a WebAssembly component", BUILD_HELP)),
    }
    let permits = Permits::wait(requester).await;
    let outlined = bytes.clone();
    tokio::task::spawn_blocking(move || imports::check_outline(&outlined)).await.unwrap_or(Ok(()))?;
    let wasm = wasm().map_err(|cause| Refusal::new(cause, "give the process more address space or threads"))?;
    let invalid = |cause: String| Refusal::new(format!("it is not a valid component: {cause}"), BUILD_HELP);
    let code =
        compiler::precompile(&bytes, wasm.layout, requester.is_trusted).await.transpose().map_err(|failure| {
            match failure {
                Failure::Invalid(cause) => invalid(cause),
                Failure::Other(refusal) => refusal,
            }
        })?;

    let compile = move || {
        let _permits = permits;
        let component = match code {
            // SAFETY: wasmtime runs these bytes. They are what this same program made with `precompile`.
            #[allow(unsafe_code)]
            Some(code) => unsafe { Code::deserialize(&wasm.engine, &code) },
            None => Code::compile(&wasm.engine, &bytes),
        };
        let component = component.map_err(|error| invalid(format!("{error:#}")))?;
        if let Some(Err(error)) = folder.map(|folder| keep(wasm, &folder, &digest, &component)) {
            tracing::debug!(%error, "compiled code is not kept");
        }
        Ok(component)
    };
    tokio::task::spawn_blocking(compile)
        .await
        .map_err(|error| Refusal::new(format!("compiling it failed: {error}"), BUILD_HELP))?
}

fn keep(wasm: &Wasm, folder: &Path, digest: &str, component: &Code) -> wasmtime::Result<()> {
    windlass_platform::files::create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&component.serialize()?)?;
    file.as_file().sync_all()?;
    file.persist(cache_file(wasm, folder, digest).unwrap_or_default())?;

    let ours = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "cwasm"));
    let mut files: Vec<_> = ours.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    files.sort_by_key(|(found, _)| std::cmp::Reverse(found.modified().ok()));
    let mut bytes = 0;
    for (found, path) in files {
        bytes += found.len();
        if bytes > CACHE_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

impl Compiled {
    /// Checks the imports, and finds the functions.
    pub(super) async fn link(code: Code, source: Option<Arc<str>>, capacity: Arc<Capacity>) -> Result<Self, Refusal> {
        let wasm = wasm().map_err(|cause| Refusal::new(cause, ""))?;
        let (linked, exports, interface, memory_bytes) = match code {
            Code::Component(component) => {
                let provided = Provided::of(wasm, &component)?;
                let pre = provided.linker.instantiate_pre(&component).map_err(imports::mismatch)?;
                let (exports, interface, memory_bytes) =
                    Exports::discover(wasm, &provided, &pre, source.clone()).await?;
                (Linked::Component(pre), exports, interface, memory_bytes)
            }
            Code::Module(module) => {
                let (exports, interface) = Exports::of_module();
                (Linked::Module(command::link_module(&module).map_err(imports::mismatch)?), exports, interface, 0)
            }
        };
        Ok(Self {
            wasm,
            linked,
            exports,
            interface,
            capacity,
            memory_bytes: LastUse::new(memory_bytes),
            body_memory_bytes: LastUse::new(memory_bytes),
            source,
        })
    }
}
