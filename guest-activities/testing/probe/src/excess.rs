//! Calls that want more time, memory, handles or output than they should have.

use std::hint::black_box;
use std::io::Write;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use wasip2::clocks::monotonic_clock;
use wasip2::http::types::Fields;
use windlass_guest::Failure;

const MIB: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Millis {
    ms: u64,
}

#[derive(Deserialize)]
pub struct Mebibytes {
    mib: usize,
}

#[derive(Deserialize)]
pub struct Bytes {
    bytes: u64,
}

pub fn spin(_: IgnoredAny) -> Result<(), Failure> {
    loop {
        black_box(());
    }
}

pub fn sleep(input: Millis) -> Result<(), Failure> {
    std::thread::sleep(Duration::from_millis(input.ms));
    Ok(())
}

/// Exhausts the engine's stack. The frames keep nothing in linear memory, whose stack would otherwise run out first.
pub fn recurse(_: IgnoredAny) -> Result<u64, Failure> {
    #[inline(never)]
    fn descend(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { descend(depth + 1).rotate_left(7) ^ depth }
    }
    Ok(descend(black_box(0)))
}

pub fn hoard_memory(input: Mebibytes) -> Result<usize, Failure> {
    let hoard: Vec<Vec<u8>> = (0..input.mib).map(|_| vec![1; MIB]).collect();
    Ok(black_box(hoard).len())
}

pub fn hoard_handles(_: IgnoredAny) -> Result<(), Failure> {
    loop {
        std::mem::forget(monotonic_clock::subscribe_duration(u64::from(u32::MAX)));
    }
}

pub fn hoard_headers(_: IgnoredAny) -> Result<(), Failure> {
    let value = vec![b'x'; 16 * 1024];
    loop {
        let fields = Fields::new();
        for name in ["x-a", "x-b", "x-c"] {
            fields.append(name, &value)?;
        }
        std::mem::forget(fields);
    }
}

pub fn random(input: Bytes) -> Result<usize, Failure> {
    Ok(wasip2::random::random::get_random_bytes(input.bytes).len())
}

pub fn flood(input: Mebibytes) -> Result<usize, Failure> {
    let lines = format!("{}\n", "x".repeat(1023)).repeat(1024);
    for _ in 0..input.mib {
        std::io::stdout().write_all(lines.as_bytes())?;
    }
    Ok(input.mib)
}

pub fn bad_bytes(_: IgnoredAny) -> Result<(), Failure> {
    Ok(std::io::stdout().write_all(b"before \xff\xfe after\n")?)
}

pub fn big(input: Bytes) -> Result<String, Failure> {
    Ok("x".repeat(input.bytes.try_into()?))
}
