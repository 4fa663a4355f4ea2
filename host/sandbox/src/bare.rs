//! Calls that ask nothing of the host, and so need not pay for its functions.
//!
//! A third of what a fresh sandbox costs goes to wiring up imports, which Rust's standard library brings along whether
//! a call uses them or not. In a component's *bare* form each is a trap. A call that traps there has had no effect, so
//! it begins again in a whole sandbox, and only that run counts.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, InstancePre, Linker};

use crate::bindings::exports::windlass::activity::activity::Failure;
use crate::code::Code;
use crate::engine::{STACK_BYTES, Wasm};
use crate::guest::TRANSFER_BYTES;
use crate::interface::{ACTIVITY_INTERFACE, function_of};
use crate::limiter::Limiter;
use crate::rewrite::Outline;

/// A larger component is not worth compiling twice.
const LARGEST_BYTES: usize = 1 << 20;
/// The calls of a component with one of these mostly use it.
const WAYS_OUTSIDE: [&str; 4] = ["wasi:http/", "wasi:keyvalue/", "windlass:activity/sql", "windlass:activity/host"];
/// A longer call gains nothing, and would hold its thread. The first tick may come at once.
const MOST_TICKS: u64 = 2;
/// For wasmtime's own functions, which run on top of the guest's.
const SPARE_STACK_BYTES: usize = 256 << 10;

pub(crate) fn is_worth_making(bytes: &[u8], Outline { imports, exports }: &Outline) -> bool {
    let reaches_outside = imports.iter().any(|import| WAYS_OUTSIDE.iter().any(|way| import.starts_with(way)));
    let is_of_an_sdk = exports.iter().any(|export| export.starts_with(ACTIVITY_INTERFACE));
    bytes.len() <= LARGEST_BYTES && is_of_an_sdk && !reaches_outside
}

pub(crate) struct Bare {
    pre: InstancePre<Limiter>,
    run: ComponentExportIndex,
}

/// A call that has run to its end.
pub(crate) struct Ended {
    pub returned: Result<String, Failure>,
    pub memory_bytes: usize,
}

impl Bare {
    pub fn link(wasm: &Wasm, code: &Code) -> Option<Self> {
        let Code::Component(component) = code else { return None };
        let mut linker = Linker::new(&wasm.engine);
        linker.define_unknown_imports_as_traps(component).ok()?;
        let pre = linker.instantiate_pre(component).ok()?;
        Some(Self { run: function_of(&pre, ACTIVITY_INTERFACE, "run")?, pre })
    }

    /// It never waits, so it runs on the thread's own stack. Nothing if the call needs a whole sandbox, if only to
    /// say what went wrong.
    pub fn call(&self, wasm: &Wasm, limiter: Limiter, function: &str, input: &str) -> Option<Ended> {
        if stacker::remaining_stack()? < STACK_BYTES + SPARE_STACK_BYTES {
            return None;
        }
        let _ticking = wasm.ticking();
        let mut store = Store::new(&wasm.engine, limiter);
        store.limiter(|limiter| limiter);
        store.set_hostcall_fuel(TRANSFER_BYTES);
        store.set_epoch_deadline(MOST_TICKS);
        let instance = self.pre.instantiate(&mut store).ok()?;
        let run = instance.get_typed_func::<(&str, &str), (Result<String, Failure>,)>(&mut store, self.run).ok()?;
        let (returned,) = run.call(&mut store, (function, input)).ok()?;
        Some(Ended { returned, memory_bytes: store.data().used_bytes })
    }
}

/// Keeps a function that often needs a whole sandbox from trying a bare one first.
#[derive(Default)]
pub(crate) struct Misses {
    /// After a miss, two to the power of this many calls do not try.
    score: AtomicU32,
    calls_to_skip: AtomicU32,
}

impl Misses {
    /// A miss costs about as much as this many hits save.
    const WEIGHT: u32 = 4;
    const HIGHEST_SCORE: u32 = 12;

    pub fn allow_a_try(&self) -> bool {
        !count_down(&self.calls_to_skip)
    }

    pub fn note_hit(&self) {
        count_down(&self.score);
    }

    pub fn note_miss(&self) {
        let score = (self.score.load(Relaxed) + Self::WEIGHT).min(Self::HIGHEST_SCORE);
        self.score.store(score, Relaxed);
        self.calls_to_skip.store(1 << score, Relaxed);
    }
}

/// Returns whether it was above zero. At zero nothing is written, so the cores keep their copies.
fn count_down(counter: &AtomicU32) -> bool {
    counter.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::wasm;
    use crate::rewrite::Form;

    fn bytes_of(name: &str) -> Vec<u8> {
        std::fs::read(windlass_test_support::guest(name)).unwrap()
    }

    #[test]
    fn only_a_component_of_an_sdk_with_no_way_outside_is_compiled_twice() {
        let components = ["pure", "probe", "typed"].map(bytes_of);
        assert_eq!(components.map(|bytes| is_worth_making(&bytes, &Outline::of(&bytes))), [true, false, false]);
    }

    #[test]
    fn a_call_ends_in_a_bare_sandbox_unless_it_needs_the_host_time_or_stack() {
        let wasm = wasm().unwrap();
        let bare = Bare::link(wasm, &Code::compile(&wasm.engine, &bytes_of("pure"), Form::Bare).unwrap()).unwrap();
        // On a busy machine, any call may be held up for too long.
        let output = |function| {
            let call = |_| bare.call(wasm, Limiter::new(64 << 20, 0, None), function, "null");
            (0..50).find_map(call).map(|ended| ended.returned.unwrap())
        };
        assert_eq!(["count", "count"].map(output), [Some("1".into()), Some("1".into())]);
        assert_eq!(["tell", "spin", "recurse"].map(output), [None, None, None]);

        std::thread::scope(|scope| {
            let small = std::thread::Builder::new().stack_size(256 << 10);
            let outputs = small.spawn_scoped(scope, || ["count", "recurse"].map(output)).unwrap();
            assert_eq!(outputs.join().unwrap(), [None, None]);
        });
    }

    /// How many of 100,000 calls try, if each so-manieth try misses.
    fn tries(miss_every: u32) -> u32 {
        let misses = Misses::default();
        let mut tries = 0;
        for _ in (0..100_000).filter(|_| misses.allow_a_try()) {
            tries += 1;
            if tries % miss_every == 0 { misses.note_miss() } else { misses.note_hit() }
        }
        tries
    }

    #[test]
    fn a_function_that_misses_often_seldom_tries_and_a_rare_miss_costs_little() {
        assert!(tries(1) < 30);
        assert!(tries(3) < 100);
        assert!(tries(1000) > 98_000);
    }
}
