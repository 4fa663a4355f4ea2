//! Gives back the memory of the slots that a burst has left idle.
//!
//! Wasmtime keeps a slot's pages for the next instance of the same module, and drops them only when another module takes
//! the slot. It hands out the slots that have been idle longest, so an empty module takes them for a moment.

use std::thread;

use wasmtime::{Engine, Instance, Module, Store};

use crate::POOL_SLOTS;

/// Below this many idle slots, the pool hands out fresh ones.
pub(crate) const WARM_SLOTS: u32 = 32;
const KEPT_BYTES: usize = 32 << 20;
/// How often in a row too much must be idle.
const LOOKS: u32 = 5;
/// `(module (memory 0))`
const EMPTY_MODULE: &[u8] = b"\0asm\x01\0\0\0\x05\x03\x01\0\0";

#[derive(Default)]
pub(crate) struct Sweeper {
    looks: u32,
}

fn surplus_slots(engine: &Engine) -> u32 {
    let pool = engine.pooling_allocator_metrics().filter(|pool| pool.unused_memory_bytes_resident() > KEPT_BYTES);
    pool.map_or(0, |pool| pool.unused_warm_memories().saturating_sub(WARM_SLOTS).min(POOL_SLOTS as u32))
}

impl Sweeper {
    /// Returns whether there was a surplus, and it should be asked again.
    pub fn look(&mut self, engine: &Engine) -> bool {
        let surplus = surplus_slots(engine);
        self.looks = if surplus > 0 { self.looks + 1 } else { 0 };
        if self.looks == LOOKS {
            self.looks = 0;
            let engine = engine.clone();
            thread::Builder::new().name("windlass-sweep".into()).spawn(move || sweep(&engine)).ok();
        }
        surplus > 0
    }
}

/// The pool has a shard for each core, and gives each new thread the next one.
fn sweep(engine: &Engine) {
    for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
        let take = || {
            if let Err(error) = take_slots(engine, surplus_slots(engine)) {
                tracing::debug!(%error, "idle sandboxes keep their memory");
            }
        };
        thread::scope(|scope| drop(thread::Builder::new().spawn_scoped(scope, take)));
    }
}

fn take_slots(engine: &Engine, count: u32) -> wasmtime::Result<()> {
    let module = Module::from_binary(engine, EMPTY_MODULE)?;
    let mut store = Store::new(engine, ());
    (0..count).try_for_each(|_| Instance::new(&mut store, &module, &[]).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Layout, config, pool};

    #[test]
    fn slots_that_stay_idle_lose_their_pages() {
        let engine = Engine::new(config(Layout::Roomy).allocation_strategy(pool())).unwrap();
        let text = r#"(module (memory (export "memory") 16) (data (i32.const 0) "x"))"#;
        let module = Module::new(&engine, wat::parse_str(text).unwrap()).unwrap();
        let mut burst = Store::new(&engine, ());
        for _ in 0..400 {
            let instance = Instance::new(&mut burst, &module, &[]).unwrap();
            instance.get_memory(&mut burst, "memory").unwrap().data_mut(&mut burst).fill(1);
        }
        drop(burst);
        let resident_bytes = || engine.pooling_allocator_metrics().unwrap().unused_memory_bytes_resident();
        assert!(resident_bytes() > 2 * KEPT_BYTES);

        // Other tests' threads may come between those of one sweep.
        (0..10).for_each(|_| sweep(&engine));
        assert!(resident_bytes() <= KEPT_BYTES);
    }
}
