//! A component that cannot reach outside, so the host tries its calls in a bare sandbox first.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::de::IgnoredAny;
use windlass_guest::{Failure, log};

windlass_guest::export!(count, tell, fail, hoard, compute, spin, recurse);

/// Returns 1 in a fresh instance.
fn count(_: IgnoredAny) -> Result<u64, Failure> {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    Ok(CALLS.fetch_add(1, Relaxed) + 1)
}

fn tell(input: IgnoredAny) -> Result<u64, Failure> {
    let count = count(input)?;
    log::info(format!("counted {count}"));
    print!("and ended no line");
    Ok(count)
}

fn fail(_: IgnoredAny) -> Result<(), Failure> {
    Err(Failure::new("failed as asked").with_type("urn:asked"))
}

fn hoard(mebibytes: usize) -> Result<usize, Failure> {
    Ok(black_box(Vec::<u8>::with_capacity(mebibytes << 20)).capacity() >> 20)
}

fn compute(steps: u64) -> Result<u64, Failure> {
    Ok((0..steps).map(black_box).sum())
}

fn spin(_: IgnoredAny) -> Result<(), Failure> {
    loop {
        black_box(());
    }
}

/// The frames keep nothing in linear memory, whose stack would otherwise run out first.
fn recurse(_: IgnoredAny) -> Result<u64, Failure> {
    #[inline(never)]
    fn descend(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { descend(depth + 1).rotate_left(7) ^ depth }
    }
    Ok(descend(black_box(0)))
}
