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

use super::bare::{self, Bare};
use super::body::Turnstile;
use super::code::{Code, Forms};
use super::command;
use super::compiler::{self, Failure};
use super::engine::{Wasm, wasm};
use super::guest::Guest;
use super::imports::{self, BUILD_HELP, Provided};
use super::interface::Exports;
use super::limiter::{Capacity, LastUse};
use super::rewrite::{self, Form, Outline};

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
    pub(super) bare: Option<Bare>,
    pub(super) exports: Exports,
    pub interface: Interface,
    pub capacity: Arc<Capacity>,
    /// What its last call used, and so what the next one reserves.
    pub(super) memory_bytes: LastUse,
    /// The same for the bodies of its workflows.
    pub(super) body_memory_bytes: LastUse,
    pub(super) turnstile: Turnstile,
    /// What it is to run in place of what it was built with.
    pub(super) source: Option<Arc<str>>,
}

fn cache_file(wasm: &Wasm, folder: &Path, digest: &str, form: Form) -> Option<PathBuf> {
    let mut settings = DefaultHasher::new();
    (wasm.engine.precompile_compatibility_hash(), rewrite::VERSION, form).hash(&mut settings);
    digest
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit())
        .then(|| folder.join(format!("{digest}-{:016x}.cwasm", settings.finish())))
}

pub(super) async fn cached(folder: Option<PathBuf>, digest: Arc<str>) -> Option<Forms> {
    let load = move || {
        let (wasm, folder) = (wasm().ok()?, folder.filter(|folder| is_private(folder))?);
        let read = |form| {
            let file = cache_file(wasm, &folder, &digest, form)?;
            // SAFETY: wasmtime runs what this file holds. Only `keep` writes such files, whole and never in place, in
            // a folder that no other user can write to and that no grant may overlap.
            #[allow(unsafe_code)]
            let code = unsafe { Code::deserialize_file(&wasm.engine, &file) };
            code.ok()
        };
        Some(Forms { whole: read(Form::Whole)?, bare: read(Form::Bare) })
    };
    tokio::task::spawn_blocking(load).await.ok()?
}

pub(super) async fn compile(
    folder: Option<PathBuf>,
    digest: Arc<str>,
    bytes: Bytes,
    requester: &Requester,
) -> Result<Forms, Refusal> {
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
    let permits = Arc::new(Permits::wait(requester).await);
    let outlined = bytes.clone();
    let looked = blocking(move || {
        let outline = Outline::of(&outlined);
        let wants_bare = bare::is_worth_making(&outlined, &outline);
        imports::check_outline(&outlined, outline).map(|()| wants_bare)
    });
    let wants_bare = looked.await??;
    let wasm = wasm().map_err(|cause| Refusal::new(cause, "give the process more address space or threads"))?;

    let translate = |form| translate(wasm, bytes.clone(), form, requester, permits.clone());
    let whole = translate(Form::Whole).await?;
    let bare = if wants_bare { translate(Form::Bare).await.ok() } else { None };
    let forms = Forms { whole, bare };
    blocking(move || {
        if let Some(Err(error)) = folder.map(|folder| keep(wasm, &folder, &digest, &forms)) {
            tracing::debug!(%error, "compiled code is not kept");
        }
        forms
    })
    .await
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Refusal::new(format!("compiling it failed: {error}"), BUILD_HELP))
}

async fn translate(
    wasm: &'static Wasm,
    bytes: Bytes,
    form: Form,
    requester: &Requester,
    permits: Arc<Option<Permits>>,
) -> Result<Code, Refusal> {
    let invalid = |cause: String| Refusal::new(format!("it is not a valid component: {cause}"), BUILD_HELP);
    let precompiled = compiler::precompile(&bytes, wasm.layout, form, requester.is_trusted).await.transpose();
    let precompiled = precompiled.map_err(|failure| match failure {
        Failure::Invalid(cause) => invalid(cause),
        Failure::Other(refusal) => refusal,
    })?;
    let code = blocking(move || {
        let _permits = permits;
        match precompiled {
            // SAFETY: wasmtime runs these bytes. They are what this same program made with `precompile`.
            #[allow(unsafe_code)]
            Some(code) => unsafe { Code::deserialize(&wasm.engine, &code) },
            None => Code::compile(&wasm.engine, &bytes, form),
        }
    });
    code.await?.map_err(|error| invalid(format!("{error:#}")))
}

fn keep(wasm: &Wasm, folder: &Path, digest: &str, forms: &Forms) -> wasmtime::Result<()> {
    windlass_platform::files::create_private_folder(folder)?;
    // Whoever finds the whole form compiles nothing, so that comes last.
    let bare = forms.bare.iter().map(|code| (Form::Bare, code));
    for (form, code) in bare.chain([(Form::Whole, &forms.whole)]) {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&code.serialize()?)?;
        file.as_file().sync_all()?;
        file.persist(cache_file(wasm, folder, digest, form).unwrap_or_default())?;
    }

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
    pub(super) async fn link(forms: Forms, source: Option<Arc<str>>, capacity: Arc<Capacity>) -> Result<Self, Refusal> {
        let wasm = wasm().map_err(|cause| Refusal::new(cause, ""))?;
        let (linked, exports, interface, memory_bytes) = match forms.whole {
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
            bare: forms.bare.and_then(|code| Bare::link(wasm, &code)),
            exports,
            interface,
            capacity,
            memory_bytes: LastUse::new(memory_bytes),
            body_memory_bytes: LastUse::new(memory_bytes),
            turnstile: Turnstile::default(),
            source,
        })
    }
}
