//! The process's one wasmtime engine, and the tick that interrupts guests.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::Thread;
use std::time::Duration;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use super::POOL_SLOTS;
use super::bindings::windlass::activity::{config as settings, context, host, log, progress, sql, wants};
use super::guest::Guest;
use super::sweeping::{Sweeper, WARM_SLOTS};

/// From its second tick on, a guest yields its thread at each.
pub(super) const TICK: Duration = Duration::from_millis(2);
/// After each run of so many, the tick looks for idle memory, and stops if it has nothing to do.
const TICKS_IN_A_RUN: u32 = 100;

pub(super) const STACK_BYTES: usize = 1 << 20;
const MEMORIES: u32 = 4;
const TABLES: u32 = 16;
const CORE_INSTANCES: u32 = 200;
pub(super) const TABLE_ELEMENTS: usize = 200_000;

pub(super) struct Wasm {
    pub engine: Engine,
    pub layout: Layout,
    pub linker: Linker<Guest>,
    ticker: Thread,
}

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARKED: AtomicBool = AtomicBool::new(false);
static WASM: LazyLock<Result<Wasm, String>> = LazyLock::new(|| start().map_err(|error| format!("{error:#}")));

pub(super) fn wasm() -> Result<&'static Wasm, String> {
    WASM.as_ref().map_err(|error| format!("the sandbox cannot start: {error}"))
}

pub(crate) fn pool() -> PoolingAllocationConfig {
    let (mut pool, slots) = (PoolingAllocationConfig::new(), POOL_SLOTS as u32);
    // With the scan, resetting a slot costs only the pages that the call dirtied.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 8 << 20 } else { 256 << 10 };
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_memories(slots * MEMORIES)
        .total_tables(slots * TABLES)
        .total_core_instances(slots * CORE_INSTANCES)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .max_core_instances_per_component(CORE_INSTANCES)
        .max_core_instance_size(8 << 20)
        .max_component_instance_size(16 << 20)
        .table_elements(TABLE_ELEMENTS)
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(256 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// How guests' memories lie in the address space. Compiled code depends on it.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) enum Layout {
    Roomy,
    Tight,
}

pub(crate) fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_memory64(false).max_wasm_stack(STACK_BYTES).async_stack_size(3 << 20);
    if let Layout::Tight = layout {
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    config
}

fn start() -> wasmtime::Result<Wasm> {
    let pooled = Engine::new(config(Layout::Roomy).allocation_strategy(InstanceAllocationStrategy::Pooling(pool())));
    let (engine, layout) = match pooled {
        Ok(engine) => (engine, Layout::Roomy),
        Err(error) => {
            tracing::info!(%error, "the address space for a pool of sandboxes was refused; calls will be slower");
            (Engine::new(&config(Layout::Tight))?, Layout::Tight)
        }
    };

    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    crate::capability::random::link(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    context::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    settings::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    log::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    sql::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    progress::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;
    wants::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest: &mut Guest| guest)?;

    let ticked = engine.clone();
    let ticker = std::thread::Builder::new().name("windlass-tick".into()).spawn(move || tick(&ticked))?;
    Ok(Wasm { engine, layout, linker, ticker: ticker.thread().clone() })
}

fn tick(engine: &Engine) {
    let mut sweeper = Sweeper::default();
    loop {
        let mut was_needed = false;
        for _ in 0..TICKS_IN_A_RUN {
            std::thread::sleep(TICK);
            engine.increment_epoch();
            was_needed |= RUNNING.load(SeqCst) > 0;
        }
        if sweeper.look(engine) || was_needed {
            continue;
        }
        PARKED.store(true, SeqCst);
        if RUNNING.load(SeqCst) == 0 {
            std::thread::park();
        }
        PARKED.store(false, SeqCst);
    }
}

/// Keeps the tick going.
pub(super) struct Ticking(());

impl Wasm {
    pub fn ticking(&self) -> Ticking {
        RUNNING.fetch_add(1, SeqCst);
        if PARKED.load(SeqCst) {
            self.ticker.unpark();
        }
        Ticking(())
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}
