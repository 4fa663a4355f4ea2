//! Has the allocator give freed memory back at once while a host is short of it.
//!
//! Otherwise it keeps what was freed for a second, in which large values can take several times the budget.

use std::ffi::c_long;
use std::time::Duration;

use libmimalloc_sys::{mi_collect, mi_option_get, mi_option_set, mi_option_t};
use windlass::Runtime;
use windlass_platform::limits::resident_bytes;

/// `mi_option_purge_delay`, for which the crate has no name.
const PURGE_DELAY: mi_option_t = 15;
/// Faster than a host fills fresh pages.
const BYTES_PER_MILLISECOND: u64 = 2 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[allow(unsafe_code)]
fn purge_delay() -> c_long {
    // SAFETY: it reads a number.
    unsafe { mi_option_get(PURGE_DELAY) }
}

#[allow(unsafe_code)]
fn give_back() {
    // SAFETY: it touches only memory that is free.
    unsafe { mi_collect(true) }
}

#[allow(unsafe_code)]
fn set_purge_delay(milliseconds: c_long) {
    // SAFETY: the option is one word, and other threads do right with its old value or its new one.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
    give_back();
}

/// Gives back what the start has used, and then watches for as long as the process lives.
pub fn watch(host: &Runtime) {
    give_back();
    let threshold = host.load().memory_budget as u64 / 2;
    let watching = move || {
        let usual_delay = purge_delay();
        while let Some(resident) = resident_bytes() {
            if resident < threshold {
                let pause = Duration::from_millis((threshold - resident) / BYTES_PER_MILLISECOND);
                std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
                continue;
            }
            set_purge_delay(0);
            std::thread::sleep(LONGEST_PAUSE);
            while resident_bytes().is_some_and(|resident| resident > threshold / 2) {
                std::thread::sleep(LONGEST_PAUSE);
            }
            set_purge_delay(usual_delay);
        }
    };
    if let Err(error) = std::thread::Builder::new().name("windlass-memory".into()).spawn(watching) {
        tracing::warn!(%error, "freed memory will be given back late");
    }
}

#[test]
fn the_option_is_the_delay() {
    assert_eq!(purge_delay(), 1000, "mimalloc may have renumbered its options");
}
