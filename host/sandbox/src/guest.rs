//! The host's side of one sandbox.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use wasmtime::Store;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Value, limits};

use super::bindings::windlass::activity::{config, context, log, progress, wants};
use super::body::Scene;
use super::engine::Wasm;
use super::lane;
use super::limiter::Limiter;
use crate::capability::http::Hooks;
use crate::capability::stdio::{Console, Stream};
use windlass_activity::components::{Grants, Want, WantKind};
use windlass_activity::{Context, Level, source_section};
use windlass_sql::SqlSession;

pub(super) const HANDLES: usize = 1024;
pub(super) const RANDOM_BYTES: u64 = 1 << 20;
const MOST_WANTS: usize = 200;
const WANT_BYTES: usize = 1000;
const HEADER_BYTES: usize = 32 << 10;
/// What a guest can hand to the host at once. It is above the limit on data, so that the error can name the size.
pub(super) const TRANSFER_BYTES: usize = 4 * limits::VALUE_BYTES;

pub(super) struct Guest {
    /// Made when the guest first uses WASI, which many calls never do.
    wasi: Option<WasiCtx>,
    /// The same for a core module.
    wasi_1: Option<Box<WasiP1Ctx>>,
    pub table: ResourceTable,
    http: WasiHttpCtx,
    pub limiter: Limiter,
    pub console: Arc<Mutex<Console>>,
    pub ticks: Arc<AtomicU32>,
    /// Absent while it describes itself.
    pub grants: Option<Arc<Grants>>,
    pub context: Option<Context>,
    pub hooks: Hooks,
    pub sql: SqlSession,
    /// Present in the body of a workflow.
    pub scene: Option<Arc<Scene>>,
    source: Option<Arc<str>>,
    /// The standard input of a command.
    pub input: Option<String>,
    /// Present while it describes itself.
    pub wants: Option<Vec<Want>>,
    /// It has changed a bucket, or called a host function that is not pure.
    pub has_acted: bool,
    /// How often this call has called each host function.
    pub host_calls: BTreeMap<String, u32>,
    pub held_by_swaps: usize,
    /// The last cursor of a bucket's keys that is a number, and its key.
    pub last_listed: Option<(u64, String)>,
}

impl Guest {
    /// A sandbox with no grants.
    pub fn store(wasm: &Wasm, limiter: Limiter, source: Option<Arc<str>>) -> Store<Self> {
        let (mut table, mut http) = (ResourceTable::new(), WasiHttpCtx::new());
        table.set_max_capacity(HANDLES);
        http.set_field_size_limit(HEADER_BYTES);
        let guest = Self {
            wasi: None,
            wasi_1: None,
            table,
            http,
            limiter,
            console: Arc::default(),
            ticks: Arc::default(),
            grants: None,
            context: None,
            hooks: Hooks::default(),
            sql: SqlSession::default(),
            scene: None,
            source,
            input: None,
            wants: None,
            has_acted: false,
            host_calls: BTreeMap::new(),
            held_by_swaps: 0,
            last_listed: None,
        };
        let mut store = Store::new(&wasm.engine, guest);
        store.limiter(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(TRANSFER_BYTES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| Ok(lane::tick(&store.data().ticks)));
        store
    }

    pub fn wasi_1(&mut self) -> &mut WasiP1Ctx {
        self.wasi_1.get_or_insert_with(|| {
            let mut wasi = Box::new(wasi(&self.console, self.grants.as_deref(), self.input.take()).build_p1());
            wasi.ctx().table.set_max_capacity(HANDLES);
            wasi
        })
    }
}

fn wasi(console: &Arc<Mutex<Console>>, grants: Option<&Grants>, input: Option<String>) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    if let Some(input) = input {
        wasi.arg("activity").stdin(MemoryInputPipe::new(input));
    }
    wasi.stdout(Stream(console.clone(), 0)).stderr(Stream(console.clone(), 1)).max_random_size(RANDOM_BYTES);
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    for dir in grants.into_iter().flat_map(|grants| &grants.dirs) {
        if let Err(error) =
            wasi.preopened_dir(&dir.path, &dir.guest, if dir.write { FsPerms::ReadWrite } else { FsPerms::ReadOnly })
        {
            console.lock().log(Level::Error, &format!("the folder for `{}` cannot be opened: {error}", dir.guest));
        }
    }
    wasi
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: self
                .wasi
                .get_or_insert_with(|| wasi(&self.console, self.grants.as_deref(), self.input.take()).build()),
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.hooks, table: &mut self.table, ctx: &mut self.http }
    }
}

impl context::Host for Guest {
    fn current(&mut self) -> context::Call {
        let text = |read: fn(&Context) -> &str| self.context.as_ref().map(read).unwrap_or_default().into();
        context::Call {
            tenant: text(Context::tenant),
            workflow: text(Context::workflow),
            instance: text(Context::instance),
            task: text(Context::task),
            attempt: self.context.as_ref().map_or(1, Context::attempt),
            idempotency_key: self.context.as_ref().map(Context::idempotency_key).unwrap_or_default(),
        }
    }
}

impl log::Host for Guest {
    fn write(&mut self, level: log::Level, message: String) {
        self.console.lock().log([Level::Debug, Level::Info, Level::Warn, Level::Error][level as usize], &message);
    }
}

impl progress::Host for Guest {
    async fn publish(&mut self, text: String) -> wasmtime::Result<()> {
        // A body would publish again each time that it is rebuilt.
        let Some((context, grants)) = self.context.as_ref().zip(self.grants.as_ref()).filter(|_| self.scene.is_none())
        else {
            return Ok(());
        };
        let value = match Value::from_json(&text[..text.floor_char_boundary(8 * limits::PROGRESS_BYTES)]) {
            Ok(value) if grants.scrubber.is_empty() => value,
            Ok(value) => grants.scrubber.value(&value),
            Err(_) if text.len() > limits::PROGRESS_BYTES => text.into(),
            Err(error) => {
                return Err(Problem::new(ErrorKind::Defect, format!("its progress is not JSON: {error}")).into());
            }
        };
        Ok(context.progress(value).await?)
    }
}

impl wants::Host for Guest {
    fn declare(&mut self, kind: wants::Kind, name: String, reason: Option<String>) {
        use WantKind::{Database, HostFunction, Origin, Secret, Setting};
        let kind = [Origin, Secret, Database, Setting, HostFunction][kind as usize];
        let want = Want::new(kind, shortened(&name, WANT_BYTES), reason.map(|reason| shortened(&reason, WANT_BYTES)));
        if let Some(wants) = self.wants.as_mut().filter(|wants| wants.len() < MOST_WANTS && !wants.contains(&want)) {
            wants.push(want);
        }
    }
}

impl config::Host for Guest {
    fn get(&mut self, key: String) -> Option<String> {
        if key == source_section::NAME {
            return self.source.as_deref().map(String::from);
        }
        self.grants.as_ref()?.config.get(&key).cloned()
    }

    fn secret(&mut self, name: String) -> Result<String, String> {
        let granted = self.grants.iter().flat_map(|grants| &grants.secrets).find(|(granted, _)| **granted == name);
        let (_, secret) = granted.ok_or_else(|| format!("secret `{name}` is not granted to this component"))?;
        secret.revealed().map(String::from).ok_or_else(|| format!("secret `{name}` is not marked `reveal`"))
    }
}
